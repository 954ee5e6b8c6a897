"""The values that a search may try for each setting."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats

_MOST_VALUES = 1000  # of one setting


@dataclass(frozen=True)
class Span:
    """A default grid, in powers of ten of a unit that the data give."""

    first: float
    last: float
    count: int
    start: float  # of the walk
    lowest: float  # how far the walk may go past the ends
    highest: float


# Between them the first two hold the best point of nearly every standardized table. Past C = 1e5, single
# precision fails. Unscaled columns can need a gamma far above "scale".
C_SPAN = Span(first=-1, last=3, count=5, start=1, lowest=-4, highest=5)
GAMMA_SPAN = Span(first=-2, last=1, count=4, start=0, lowest=-5, highest=6)
EPSILON_SPAN = Span(first=-2, last=-0.5, count=4, start=-1, lowest=-3, highest=0)


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    values: Floats  # ascending
    grid: range  # their places; the values around a default grid are only for the walk
    start: int

    @classmethod
    def of(cls, name: str, given: Any, span: Span, unit: float) -> "Axis":
        """`given` is None for the default, a whole number of values across it, or the values themselves."""
        plural = f"{name}s"
        if given is None or isinstance(given, Integral):
            if not 1e-290 < unit < 1e290:
                raise DataError(
                    f"The data's scale is too extreme for default {plural}. Standardize the columns."
                )
            count = (
                span.count
                if given is None
                else checks.integer(f"{plural}, as a count,", given, 2, _MOST_VALUES)
            )
            step = (span.last - span.first) / (count - 1)
            below, above = int((span.first - span.lowest) / step), int((span.highest - span.last) / step)
            values = unit * 10.0 ** (span.first + step * np.arange(-below, count + above))
            grid = range(below, below + count)
        else:
            values = np.unique(checks.positive_array(plural, given, allow_zero=name == "epsilon"))
            grid = range(checks.integer(f"The number of {plural}", len(values), 1, _MOST_VALUES))
        start = grid.start + _nearest(values[grid.start : grid.stop], unit * 10.0**span.start)
        return cls(name, values, grid, start)

    def moved(self, place: int, direction: int, factor: float) -> int:
        """The place whose value is about this factor away, and at least the next. It may lie past the end."""
        if not direction:
            return place
        nearest = _nearest(self.values, self.values[place] * factor**direction)
        return max(nearest, place + 1) if direction > 0 else min(nearest, place - 1)

    def edge(self, place: int) -> str | None:
        """A word for the end at which this place lies, if the user's grid could go on beyond it."""
        is_default = len(self.grid) < len(self.values)
        if is_default or len(self.values) == 1 or not self.values[place]:
            return None
        return {0: "smallest", len(self.values) - 1: "largest"}.get(place)


def _nearest(values: Floats, wanted: float) -> int:
    tiny = np.finfo(float).tiny
    return int(np.abs(np.log(np.maximum(values, tiny)) - math.log(max(wanted, tiny))).argmin())
