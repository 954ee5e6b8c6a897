"""The grid of settings, and finding its best point by a walk or by trying them all."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._solver.budget import Budget

_MOST_VALUES = 1000  # of one setting
_SAME_VALUE = 0.01  # as "scale" and "auto" are on standardized columns


@dataclass(frozen=True)
class Span:
    """A default grid, in powers of ten of a unit that the data give."""

    first: float
    last: float
    count: int
    start: float  # of the walk
    lowest: float  # how far the walk may go past the ends
    highest: float
    moderate: float = math.inf  # the walk goes higher only after a gain above the noise


# Between them the first two hold the best point of nearly every standardized table. Past C = 1e5, single
# precision fails. Unscaled columns can need a gamma far above "scale".
C_SPAN = Span(first=-1, last=3, count=5, start=1, lowest=-4, highest=5, moderate=2)
GAMMA_SPAN = Span(first=-2, last=1, count=4, start=0, lowest=-5, highest=6)
EPSILON_SPAN = Span(first=-2, last=-0.5, count=4, start=-1, lowest=-3, highest=0)


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    values: Floats  # ascending
    grid: range  # their places; the values around a default grid are only for the walk
    start: int
    moderate: int  # the last place that the walk may try without a reason

    @classmethod
    def of(cls, name: str, given: Any, span: Span, unit: float) -> "Axis":
        """`given` is None for the default, a whole number of values across it, or the values themselves."""
        plural = f"{name}s"
        if given is None or isinstance(given, Integral):
            if not 1e-290 < unit < 1e290:
                raise DataError(
                    f"The data's scale is too extreme for default {plural}. Standardize the columns."
                )
            count = span.count
            if given is not None:
                count = checks.integer(f"{plural}, as a count,", given, 2, _MOST_VALUES)
            step = (span.last - span.first) / (count - 1)
            below, above = int((span.first - span.lowest) / step), int((span.highest - span.last) / step)
            values = unit * 10.0 ** (span.first + step * np.arange(-below, count + above))
            grid = range(below, below + count)
            moderate = _nearest(values, unit * 10.0 ** min(span.moderate, span.highest))
        else:
            values = np.unique(checks.positive_array(plural, given, allow_zero=name == "epsilon"))
            grid = range(checks.integer(f"The number of {plural}", len(values), 1, _MOST_VALUES))
            moderate = len(values) - 1
        start = grid.start + _nearest(values[grid.start : grid.stop], unit * 10.0**span.start)
        return cls(name, values, grid, start, moderate)

    def moved(self, place: int, direction: int, factor: float) -> int:
        """The place whose value is about this factor away, and at least the next. It may lie past the end."""
        if not direction:
            return place
        nearest = _nearest(self.values, self.values[place] * factor**direction)
        return max(nearest, place + 1) if direction > 0 else min(nearest, place - 1)

    def edge(self, place: int) -> str | None:
        """A word for the end at which this place lies, if the user's grid could go on beyond it."""
        is_default = len(self.grid) < len(self.values)
        is_one_value = math.isclose(self.values[0], self.values[-1], rel_tol=_SAME_VALUE)
        if is_default or is_one_value or not self.values[place]:
            return None
        return {0: "smallest", len(self.values) - 1: "largest"}.get(place)


def _nearest(values: Floats, wanted: float) -> int:
    tiny = np.finfo(float).tiny
    return int(np.abs(np.log(np.maximum(values, tiny)) - math.log(max(wanted, tiny))).argmin())


Point = tuple[int, ...]  # a place on each axis

# Good settings lie along a ridge on which C × gamma is constant, so the diagonals follow it. Without them
# the chosen models were 0.15 points worse.
_MOVES = (
    {"C": 1, "gamma": -1},
    {"C": -1},
    {"C": 1},
    {"gamma": -1},
    {"C": -1, "gamma": 1},
    {"gamma": 1},
    {"epsilon": 1},
    {"epsilon": -1},
)
# The factors by which a step changes a setting. On a fine grid, noise would stop a walk in short steps.
_STRIDES = 6, 2.4, 1.5, 1
EQUAL = 1e-12  # relative difference of two scores
# Past a default grid, the walk goes further only on a gain of this many standard errors. It would otherwise
# drift along the ridge to a nearly linear model, which is slow to fit and extrapolates wildly.
_CLEAR_GAIN = 0.25
_LEAST_CLEARER = 1e-3  # a smaller gain in the tie-break could lead on forever, and changes no prediction


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The cross-validation of one point."""

    score: float
    split_scores: Floats
    clearness: float  # a smooth measure of the margins, which orders equal scores
    has_signal: bool  # whether it beats a constant prediction, beyond luck
    seconds: float

    def beats(self, other: "Evaluation") -> bool:
        """An undefined score loses to any other."""
        if math.isnan(self.score) or math.isnan(other.score):
            return not math.isnan(self.score)
        if not math.isclose(self.score, other.score, rel_tol=EQUAL):
            return self.score > other.score
        return self.clearness > other.clearness + _LEAST_CLEARER

    def clearly_beats(self, other: "Evaluation") -> bool:
        scores = self.split_scores[np.isfinite(self.split_scores)]
        noise = scores.std() / math.sqrt(len(scores)) if len(scores) else 0.0
        return not self.score - other.score <= _CLEAR_GAIN * noise

    def surely_beats(self, other: "Evaluation") -> bool:
        """Whether it is clearly ahead, and split by split by more than the lead's own scatter."""
        leads = self.split_scores - other.split_scores
        leads = leads[np.isfinite(leads)]
        noise = leads.std(ddof=1) / math.sqrt(len(leads)) if len(leads) > 1 else 0.0
        return self.clearly_beats(other) and not self.score - other.score <= noise


# From a point and a neighbour's seed (or None), to its evaluation and its own seed.
Evaluate = Callable[[Point, Any, Budget], tuple[Evaluation, Any]]


class Search:
    """It keeps its `evaluations` and its `best` point when a limit ends it. Threads do not change them."""

    def __init__(self, axes: Sequence[Axis], evaluate: Evaluate, budget: Budget) -> None:
        self.axes = axes
        self.budget = budget
        self._evaluate = evaluate
        self.best: Point = tuple(axis.start for axis in axes)
        self.seed: Any = None  # of the best point
        self.evaluations: dict[Point, Evaluation] = {}
        self.threads = 1

    def begin(self) -> None:
        self._enter(self.best, *self._evaluate(self.best, None, self.budget))

    def walk(self) -> None:
        """To a point that no neighbour beats. Where there is no signal, it looks further along gamma."""
        self._climb()
        for number, axis in enumerate(self.axes):
            if axis.name == "gamma" and not self.evaluations[self.best].has_signal:
                places = range(axis.grid.start, min(axis.grid.stop + 2, len(axis.values)))
                sample = places[:: len(places) // 8 + 1]
                self._try([(*self.best[:number], place, *self.best[number + 1 :]) for place in sample])
                self._climb()

    def try_all(self) -> None:
        """Each line of ascending C seeds itself. The walk then goes on past the edge of a default grid."""
        lines = list(itertools.product(*(axis.grid for axis in self.axes[1:])))
        found: dict[Point, Evaluation] = {}
        leaders: dict[int, tuple[Point, Any]] = {}

        def follow(number: int, budget: Budget) -> None:
            seed = None
            for point in ((place, *lines[number]) for place in self.axes[0].grid):
                if point not in self.evaluations:
                    found[point], seed = self._evaluate(point, seed, budget)
                    if number not in leaders or found[point].beats(found[leaders[number][0]]):
                        leaders[number] = point, seed

        try:
            self.budget.apart(follow, len(lines), self.threads)
        finally:
            self.evaluations |= found
            for _, (point, seed) in sorted(leaders.items()):
                self._enter(point, found[point], seed)
        self._climb()

    def _climb(self) -> None:
        """Move at the first improvement. The move that gave it is tried first again."""
        names = {axis.name for axis in self.axes}
        moves = [move for move in _MOVES if names.issuperset(move)]
        farthest = math.inf
        for stride in _STRIDES:
            while True:
                before = self.evaluations[self.best]
                neighbours = [self._moved(move, stride) for move in moves]
                allowed = [
                    one for one in neighbours if self._beyond_grid(one) <= farthest and self._has_fair_C(one)
                ]
                if not self._try(allowed, stops=True):
                    break
                beyond = self._beyond_grid(self.best)
                is_idle = beyond and not self.evaluations[self.best].clearly_beats(before)
                farthest = beyond if is_idle else math.inf
                moves.insert(0, moves.pop(neighbours.index(self.best)))

    def _has_fair_C(self, point: Point) -> bool:
        """Whether C is moderate or no larger than the best's, or else the last rise in it clearly paid."""
        if point[0] <= max(self.axes[0].moderate, self.best[0]):
            return True
        lower = [one for place, one in self.evaluations.items() if place[0] < self.best[0]]
        return all(self.evaluations[self.best].surely_beats(one) for one in lower)

    def _moved(self, move: dict[str, int], stride: float) -> Point:
        places = zip(self.axes, self.best, strict=True)
        return tuple(axis.moved(place, move.get(axis.name, 0), stride) for axis, place in places)

    def _try(self, points: list[Point], *, stops: bool = False) -> bool:
        """Whether a new point is the best. If it `stops` there, other threads' later points are dropped."""
        points = [point for point in points if point not in self.evaluations and self._is_inside(point)]
        before, seed = self.best, self.seed
        found: dict[int, tuple[Evaluation, Any]] = {}
        for first in range(0, len(points), self.threads):
            batch = points[first : first + self.threads]

            def work(k: int, budget: Budget, batch: list[Point] = batch) -> None:
                found[k] = self._evaluate(batch[k], seed, budget)

            self.budget.apart(work, len(batch), self.threads)
            for k, point in enumerate(batch):
                self._enter(point, *found[k])
                if stops and self.best != before:
                    return True
        return self.best != before

    def _beyond_grid(self, point: Point) -> int:
        """In steps."""
        places = zip(self.axes, point, strict=True)
        return sum(max(axis.grid.start - place, place - axis.grid[-1], 0) for axis, place in places)

    def _is_inside(self, point: Point) -> bool:
        return all(0 <= place < len(axis.values) for axis, place in zip(self.axes, point, strict=True))

    def _enter(self, point: Point, evaluation: Evaluation, seed: Any) -> None:
        self.evaluations[point] = evaluation
        if self.seed is None or evaluation.beats(self.evaluations[self.best]):
            self.best, self.seed = point, seed
