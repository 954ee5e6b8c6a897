"""Kernels, losses and labels as JSON values, and the way back to their classes.

A record holds a class's `name` and an object's settings. That identifies any of this package's classes. A
name does not say what a user's class computes, so its record also holds a `fingerprint`: a hash of its values
at fixed points. A fingerprint of None stands for a user's class whose values were not recorded.
"""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from numbers import Integral, Real
from typing import Any, Generic, TypeVar

import numpy as np

from svmcurves._core.types import Floats

FINGERPRINT = "fingerprint"
T = TypeVar("T")


@dataclass(frozen=True)
class Family(Generic[T]):
    """The subclasses of `base`, as files identify them. `probe` gives an object's values at fixed points."""

    base: type
    probe: Callable[[T], Floats]

    def record(self, thing: T) -> dict[str, Any]:
        """Return the record by which `find` knows the object again."""
        if is_ours(thing):
            return record_of(thing)
        return record_of(thing) | {FINGERPRINT: self.fingerprint(thing)}

    def fingerprint(self, thing: T) -> str:
        """Hash the object's values. They are rounded, since processors differ in the last digits."""
        with np.errstate(all="ignore"):
            values = np.ravel(self.probe(thing)) + 0.0  # which turns −0.0 into 0.0
        digits = " ".join(f"{value:.7e}" for value in values)
        return hashlib.sha256(digits.encode()).hexdigest()[:16]

    def find(self, record: Mapping[str, Any]) -> T | None:
        """Return the object that the record stands for, or None if its class is not defined here."""
        if FINGERPRINT not in record:
            return next(filter(is_ours, rebuilt(self.base, record)), None)
        namesakes: list[T] = [thing for thing in rebuilt(self.base, record) if not is_ours(thing)]
        if record[FINGERPRINT] is None:
            is_certain = len({class_path(thing) for thing in namesakes}) == 1
            return namesakes[-1] if is_certain else None
        for thing in reversed(namesakes):  # a class that was defined again comes before its earlier self
            with suppress(TypeError, ValueError):  # a namesake may not work with these settings
                if self.fingerprint(thing) == record[FINGERPRINT]:
                    return thing
        return None


def is_ours(thing: object) -> bool:
    """Say whether the object's class belongs to this package."""
    return type(thing).__module__.startswith("svmcurves.")


def class_path(thing: object) -> str:
    """Return the module and the name of the object's class."""
    return f"{type(thing).__module__}.{type(thing).__qualname__}"


def settings_of(thing: object) -> dict[str, Any]:
    """Return a dataclass's fields, or else the object's public attributes."""
    if is_dataclass(thing) and fields(thing):
        return {one.name: getattr(thing, one.name) for one in fields(thing)}
    return {name: value for name, value in vars(thing).items() if not name.startswith("_")}


def record_of(thing: object) -> dict[str, Any]:
    """Return the name of the object's class, and its settings."""
    return {"name": type(thing).__name__} | settings_of(thing)


def rebuilt(base: type, record: Mapping[str, Any]) -> Iterator[Any]:
    """Yield an object of each subclass that has the record's name and takes its settings."""
    subclasses: list[type] = base.__subclasses__()
    for cls in subclasses:
        if cls.__name__ == record["name"]:
            with suppress(TypeError, ValueError):
                yield cls(**_settings_in(record))
        yield from rebuilt(cls, record)


def describe(record: Mapping[str, Any]) -> str:
    """Write the record as the call that makes its object."""
    settings = ", ".join(f"{name}={value!r}" for name, value in _settings_in(record).items())
    return f"{record['name']}({settings})"


def as_json(record: Mapping[str, Any]) -> dict[str, Any]:
    """Put None for each setting that JSON cannot hold, such as a function. The fingerprint covers those."""
    return {name: _json_value(value) for name, value in record.items()}


def digest(record: Mapping[str, Any]) -> str:
    """Hash a record, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


def checksum(*cells: object) -> int:
    """Hash the cells of a row in a trial store. Seven bytes fit SQLite's signed integers."""
    return int.from_bytes(hashlib.sha256(json.dumps(cells).encode()).digest()[:7])


def _settings_in(record: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name not in ("name", FINGERPRINT)}


def _json_value(value: Any) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple) or np.ndim(value):
        return [_json_value(one) for one in value]
    return None
