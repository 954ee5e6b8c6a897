"""The features of a column whose values are numbers: of amounts, dates and durations alike."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import boxcox1p

from svmcurves._core.graph import Graph, Tensor
from svmcurves._core.types import Floats, Mask
from svmcurves._tables.kinds.kind import ColumnKind

_POWER_ROWS = 1000  # they fix one exponent well enough
_MOST_EXPONENT = 3.0  # in size; beyond it a transform only magnifies one end of the range
_EXPONENT_ERROR = 1e-3  # far below its scatter between samples
_FARTHEST = 1e30  # units from the origin, so that no power overflows
_GRID = np.linspace(0.02, 0.98, 13)  # quantiles; the extremes would squeeze the rest of an axis
PERIODS = {"year": 365.25, "week": 7.0, "day": 1.0}


class PowerScale(NamedTuple):
    """Yeo and Johnson's transform, which makes a column about normal, with mean 0 and variance 1.

    A new value is first brought into the training range, so that a typo cannot outweigh the other columns.
    """

    low: float
    high: float
    origin: float
    unit: float
    exponent: float = 1.0
    mean: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, known: Floats, *, is_linear: bool = False) -> "PowerScale":
        """`known` are the values that are not missing."""
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
        if low == high:
            return cls(low, high, origin=low, unit=1.0)
        scale = cls(low, high, origin=low, unit=high / 2 - low / 2)
        if np.all((known == low) | (known == high)):
            # Two values stay 1 apart, as levels are. Standardizing would blow a rare one up.
            return scale._replace(mean=float(scale._bent(known).mean()), spread=2.0)
        if not is_linear:
            # The transform depends on the origin and the unit, so they come from the bulk of the rows.
            origin = float(np.median(known))
            unit = float(np.median(np.abs(known - origin)[known != origin]))
            scale = scale._replace(origin=origin, unit=unit)
            sample = scale._bent(np.r_[known[:: len(known) // _POWER_ROWS + 1], low, high])
            scale = scale._replace(exponent=_likeliest_exponent(sample))
        bent = scale._bent(known)
        return scale._replace(mean=float(bent.mean()), spread=float(bent.std()) or 1.0)

    def __call__(self, values: Floats) -> Floats:
        return (self._bent(values) - self.mean) / self.spread

    def _bent(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scaled = (values.clip(self.low, self.high) - self.origin) / self.unit
        scaled = scaled.clip(-_FARTHEST, _FARTHEST)
        return _yeo_johnson(scaled, self.exponent) if self.exponent != 1 else scaled.astype(float)


@dataclass(frozen=True, eq=False)
class Quantity(ColumnKind):
    """Its `parts` are the value, its place in some of the `PERIODS`, and a mark for a gap."""

    parts: tuple[str, ...] = ("value",)
    span: tuple[float, float] | None = None  # the least and the greatest in training
    scale: PowerScale | None = None

    is_linear: ClassVar[bool] = False  # so that the transform must not bend it
    near: ClassVar[float] = 0.25  # of the training range: so far past it, a new value is still ordinary

    def __post_init__(self) -> None:
        if self.scale is not None:  # a model file gives a plain tuple
            object.__setattr__(self, "scale", PowerScale(*self.scale))

    @property
    def periods(self) -> tuple[str, ...]:
        return ()

    def fitted(self, values: Floats, targets: Floats | None, *, rescales: bool) -> Self:
        known = values[~np.isnan(values)]
        parts = ["value"]
        parts += [
            one for one in self.periods if len(known) and np.ptp(_circle(known, one), axis=0).max() > 1e-6
        ]
        if 0 < len(known) < len(values):  # that a cell is empty often says something itself
            parts.append("gap")
        span = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
        scale = PowerScale.of(known, is_linear=self.is_linear) if rescales else None
        return replace(self, parts=tuple(parts), span=span, scale=scale)

    def feature_names(self) -> list[list[str]]:
        names = {"value": [self.name], "gap": [f"{self.name} is missing"]}
        for period in PERIODS.keys() & self.parts:
            names[period] = [f"{self.name}: {function} of the {period}" for function in ("sine", "cosine")]
        return [names[part] for part in self.parts]

    def features(self, values: Floats) -> list[Floats]:
        return [self._part(part, values[:, None]) for part in self.parts]

    def exported(self, graph: Graph) -> list[Tensor]:
        values = self.exported_values(graph)
        return [self._part(part, values) for part in self.parts]

    def exported_values(self, graph: Graph) -> Tensor:
        """Return what `read` does. A date or a duration comes in seconds."""
        return graph.input(self.name) / 86_400

    def standardized_blocks(self) -> list[bool]:
        """One stray gap must not weigh as much as a whole column."""
        return [part != "gap" for part in self.parts]

    def outside(self, values: Floats) -> Mask:
        """Mark the values that lie clearly beyond the training range."""
        if self.span is None:
            return np.zeros(len(values), bool)
        low, high = self.span
        reach = self.near * (high - low)
        return (values < low - reach) | (values > high + reach)

    def oddities(self, values: Floats) -> Iterator[tuple[str, Mask]]:
        yield "is outside its training range", self.outside(values)
        if "gap" not in self.parts:
            yield "is missing", np.isnan(values)

    def ordered(self, values: Floats) -> Floats | None:
        return np.where(np.isnan(values), np.inf, values)

    def grid(self, values: Floats) -> tuple[Any, Any] | None:
        known = values[~np.isnan(values)]
        points = np.unique(np.quantile(known, _GRID, method="nearest")) if len(known) else known
        return (points, points) if len(points) > 1 else None

    def _part(self, part: str, values: Floats) -> Floats:
        """`values` is one column of an array or of a graph."""
        if part == "gap":
            return np.isnan(values).astype(float)
        if part == "value":
            return values if self.scale is None else self.scale(values)
        return _circle(values, part)

    @property
    def is_used(self) -> bool:
        return self.span is None or self.span[0] < self.span[1] or "gap" in self.parts


def _circle(days: Floats, period: str) -> Floats:
    """A moment's place in the period as a point on a circle, so that December is close to January."""
    angles = 2 * math.pi * (days / PERIODS[period] % 1)
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _likeliest_exponent(values: Floats) -> float:
    """What scikit-learn's `PowerTransformer` finds. That takes longer than all the rest of a tuned fit."""
    slope = np.mean(np.sign(values) * np.log1p(np.abs(values)))  # of the Jacobian's logarithm

    def loss(exponent: float) -> float:
        return float(np.log(_yeo_johnson(values, exponent).var()) / 2 - exponent * slope)

    bounds = -_MOST_EXPONENT, _MOST_EXPONENT
    return float(minimize_scalar(loss, bounds=bounds, options={"xatol": _EXPONENT_ERROR}).x)


def _yeo_johnson(values: Floats, exponent: float) -> Floats:
    exponents = np.where(values < 0, 2 - exponent, exponent)
    bent: Floats = np.sign(values) * boxcox1p(np.abs(values), exponents)
    return bent
