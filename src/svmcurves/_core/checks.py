"""Argument checks whose messages name the argument."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats

MAX_DEGREE = 20


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """Return a finite number in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise DataError(f"{name} must be a finite number, not {value!r}.")
    if not low <= float(value) <= high:
        allowed = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise DataError(f"{name} must be {allowed}, not {value}.")
    return float(value) + 0.0  # one zero, so that equal settings have equal keys


def positive(name: str, value: object, *, allow_inf: bool = False) -> float:
    """Return a number above zero."""
    if allow_inf and isinstance(value, Real) and float(value) == math.inf:
        return math.inf
    checked = number(name, value)
    if checked <= 0:
        raise DataError(f"{name} must be positive, not {value}.")
    return checked


def integer(name: str, value: object, low: int, high: float = math.inf) -> int:
    """Return a whole number in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise DataError(f"{name} must be a whole number, not {value!r}.")
    if not low <= int(value) <= high:
        allowed = f"at least {low}" if high == math.inf else f"between {low} and {high:,.0f}"
        raise DataError(f"{name} must be {allowed}, not {value}.")
    return int(value)


def flag(name: str, value: object) -> bool:
    """Return a real Boolean: the text "False" must not pass for True."""
    if not isinstance(value, bool | np.bool_):
        raise DataError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    """Return one of the options."""
    if not isinstance(value, str) or value not in options:
        raise DataError(f"{name} must be one of {', '.join(options)}; got {value!r}.")
    return value


def array(name: str, values: ArrayLike, ndim: int = 1) -> Floats:
    """Return a new, non-empty array of finite floats. A lone number counts as a list of one."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex values")
        result = np.array(values, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold real numbers only ({error}).") from None
    if result.ndim != ndim or result.size == 0:
        kind = "list of numbers" if ndim == 1 else "matrix"
        raise DataError(f"{name} must be a non-empty {kind}; got shape {result.shape}.")
    if not np.isfinite(result).all():
        raise DataError(f"{name} must be finite; it holds {result[~np.isfinite(result)][0]}.")
    return result


def positive_array(name: str, values: ArrayLike, *, allow_zero: bool = False) -> Floats:
    """Return a list of finite numbers above zero."""
    result = array(name, values)
    if result.min() < 0 or (result.min() == 0 and not allow_zero):
        rule = "must not be negative" if allow_zero else "must be positive"
        raise DataError(f"{name} {rule}; it holds {result.min():g}.")
    return result


def mapping(value: object) -> str | float:
    """Return the name of one of the paper's mappings, or its normalizing factor a."""
    if not isinstance(value, str):
        return positive("mapping", value)
    if value not in ("normalized", "unnormalized"):
        raise DataError(f"mapping must be 'normalized', 'unnormalized' or a positive number, not {value!r}.")
    return value
