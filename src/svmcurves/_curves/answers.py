"""Who answers at each size: the theory where it is sure of itself, and trained students elsewhere."""

import math
import warnings
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from svmcurves._core.errors import ConvergenceError, DataError, NotSeparableError
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._tasks.columns import in_order
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.task import Task, is_regression
from svmcurves._theory.choice import make_predictor
from svmcurves._theory.doubts import MOST_MISS, MOST_RELATIVE_MISS, caveats, span_of, total_doubt
from svmcurves._theory.example_step import CurveColumns
from svmcurves._theory.predictor import NoTheoryError, Predictor

if TYPE_CHECKING:
    from svmcurves._curves.trials import Trials

SIMULATION = "simulation"
MOST_DOUBT = 0.5  # at 1, a quarter of the wrong answers stay; below this, many more are simulated in vain
_QUICK_SECONDS = 1.0  # a theory that takes less is preferred to any trials, since it has no noise
_SEARCH_SECONDS = 5.0  # a search on trained students takes about as long
_EXACT = 1e-12  # a mean squared error below this is rounding
_FEW_SIZES = 12  # more are thinned out, and the rest interpolated
_KNOT_SPACING = 0.4  # along a curve, in log size; a straight line then misses it by about 0.001
_CLOSER = 4  # the factor by which the knots lie closer for a theory's spread, which is cheap
_ERROR_SCALE = 5.0  # a change of the error by 0.2 counts as a unit of that length


class Answers:
    """A task's learning curve at any sizes. Only the theory "auto" with a `seed` ever simulates."""

    def __init__(self, task: Task, learner: Learner, theory: str, seed: int | None) -> None:
        self.task = task
        self.learner = learner
        self.seed = seed if theory == "auto" else None
        self.caveats: list[str] = []  # on the last answer
        self.predictor: Predictor | None = None
        try:
            self.predictor = make_predictor(task, learner, theory)
        except NoTheoryError as refusal:
            if self.seed is None:
                raise
            self._refusal = refusal

    @property
    def name(self) -> str:
        return SIMULATION if self.predictor is None else self.predictor.name

    def at(self, sizes: Floats, *, nan_past_capacity: bool = False) -> CurveColumns:
        """Return the columns, with their `source` and `error_se`. `error_sd` is known only from trials."""
        columns: CurveColumns = {name: np.full(len(sizes), np.nan) for name in in_order([], self.task)}
        columns["error_se"] = np.zeros(len(sizes))
        columns["error_sd"] = np.full(len(sizes), np.nan)
        is_predicted = ~self._is_cheaper_to_train(sizes)
        doubts = np.full(len(sizes), np.inf)
        found: CurveColumns = {}
        if is_predicted.any():
            try:
                found = self._predict(sizes[is_predicted], nan_past_capacity)
            except (ConvergenceError, NoTheoryError):
                if not self.can_train(sizes).all():
                    raise
                is_predicted[:] = False
        if self.predictor is not None and found:
            _put(columns, is_predicted, found)
            doubts[is_predicted] = total_doubt(self.predictor, sizes[is_predicted], found)

        is_trained = np.zeros(len(sizes), bool)
        if (is_doubtful := doubts > MOST_DOUBT).any():
            is_trained[is_doubtful] = self.can_train(sizes[is_doubtful])
        if is_trained.any():
            is_trained[is_trained] = self._train(sizes, is_trained, columns)
        if (unanswered := ~is_predicted & ~is_trained).any():
            raise DataError(
                f"Nearly all trials with {sizes[unanswered][0]:.0f} examples fail. See why with simulate."
            )
        if (past := is_trained & np.isnan(columns["error"])).any() and not nan_past_capacity:
            raise NotSeparableError(
                f"Most training sets of {sizes[past].min():.0f} examples cannot be separated, so that is "
                "past the capacity. Use the learner 'hinge' with a finite C, or fewer examples."
            )

        self.caveats = []
        if self.predictor is not None and not is_trained.all():
            kept = {name: values[..., ~is_trained] for name, values in columns.items()}
            self.caveats = caveats(self.predictor, sizes[~is_trained], kept)
        wrong = MOST_RELATIVE_MISS * columns["error"] if is_regression(self.task) else MOST_MISS
        if (is_vague := columns["error_se"] > wrong + _EXACT).any():
            self.caveats.append(
                f"With {span_of(sizes[is_vague])} examples, training sets differ so widely that the trials "
                "do not settle the mean error. At an interpolation peak it has none. See error_se."
            )
        return columns | {"source": np.where(is_trained, SIMULATION, self.name)}

    def spreads(self, sizes: Floats, errors: Floats) -> Floats:
        """Return the error's standard deviation between training sets: the theory's, or else the trials'."""
        spreads = np.full(len(sizes), np.nan)
        heights = self._heights(errors)
        if self.predictor is not None:
            exact, firsts = np.unique(sizes, return_index=True)
            exact = exact[_thinned(exact, heights[firsts], _KNOT_SPACING / _CLOSER, _CLOSER * _FEW_SIZES)]
            spreads = _interpolated(sizes, exact, self.predictor.spread(exact))
        if self.seed is not None and (missing := np.isnan(spreads)).any():
            knots = _knots(sizes[missing], heights[missing])
            found = np.array([self._trials.spread(size) for size in knots.tolist()])
            spreads[missing] = _interpolated(sizes[missing].round(), knots, found)
        return spreads

    def can_train(self, sizes: Floats) -> Mask:
        return np.isfinite(self._training_seconds(sizes))

    def prefers_training(self, count: int) -> bool:
        """Tell whether a search over about `count` points should leave the theory aside."""
        if self.predictor is None:
            return True
        return self.seed is not None and self.predictor.seconds * count > _SEARCH_SECONDS

    def warn(self) -> None:
        """Warn of the last answer's doubts, at the line that called the public function."""
        for caveat in self.caveats:
            warnings.warn(caveat, stacklevel=3)

    @cached_property
    def _trials(self) -> "Trials":
        from svmcurves._curves.trials import Trials  # which loads the solver

        assert self.seed is not None
        return Trials(self.task, self.learner, self.seed)

    def _training_seconds(self, sizes: Floats) -> Floats:
        if self.seed is None or self.task.n_inputs is None:
            return np.full(len(sizes), np.inf)
        whole, places = np.unique(np.minimum(sizes, 1e15).round(), return_inverse=True)
        return np.array([self._trials.usual_seconds(int(size)) for size in whole])[places]

    def _is_cheaper_to_train(self, sizes: Floats) -> Mask:
        if self.predictor is None or self.predictor.seconds * len(sizes) < _QUICK_SECONDS:
            return np.zeros(len(sizes), bool)
        return self._training_seconds(sizes) < self.predictor.seconds * max(len(sizes) / _FEW_SIZES, 1)

    def _predict(self, sizes: Floats, nan_past_capacity: bool) -> CurveColumns:
        if self.predictor is None:
            raise NoTheoryError(f"{self._refusal} Its trials take too long to run here. Use simulate.")
        if self.predictor.seconds and self.seed is not None:
            self.predictor.rival_seconds = lambda size: float(self._training_seconds(np.array([size]))[0])
        return self.predictor.predict(sizes, nan_past_capacity=nan_past_capacity)

    def _heights(self, errors: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.nan_to_num(
                np.log(errors) if is_regression(self.task) else _ERROR_SCALE * errors, neginf=0.0
            )

    def _train(self, sizes: Floats, chosen: Mask, columns: CurveColumns) -> Mask:
        """Put trained students' means in the `chosen` places, and say in which of them that succeeded."""
        sizes = sizes.round()
        knots = _knots(sizes[chosen], self._heights(columns["error"][chosen]))
        means = [self._trials.means(size) for size in knots.tolist()]
        failures = np.array([math.nan if found is None else 0.0 for found in means])
        succeeded = _interpolated(sizes[chosen], knots, failures) == 0
        places = np.flatnonzero(chosen)[succeeded]
        names = dict.fromkeys([*columns, *(name for found in means for name in found or ())])
        for name in names:
            absent = (
                0.0 if name.startswith("_") else math.nan
            )  # a trial leaves out empty cells of its confusion
            values = np.array([(found or {}).get(name, absent) for found in means])
            _put(columns, places, {name: _interpolated(sizes[places], knots, values)})
        return np.asarray(succeeded)


def _put(columns: CurveColumns, places: Mask | Indices, found: CurveColumns) -> None:
    count = len(columns["error"])
    for name, values in found.items():
        columns.setdefault(name, np.full((*values.shape[:-1], count), np.nan))[..., places] = values


def _knots(sizes: Floats, heights: Floats) -> Indices:
    """Return the whole sizes to simulate."""
    whole, firsts = np.unique(sizes.round().astype(int), return_index=True)
    return np.asarray(whole[_thinned(np.maximum(whole, 1.0), heights[firsts], _KNOT_SPACING, _FEW_SIZES)])


def _thinned(sizes: Floats, heights: Floats, spacing: float, few: int) -> list[int]:
    """Choose among rising sizes, unless they are `few`.

    They crowd where the curve's `heights` change fast.
    """
    if len(sizes) <= few:
        return list(range(len(sizes)))
    lengths = np.r_[0, np.hypot(np.diff(np.log(sizes)), np.diff(heights)).cumsum()]
    kept = [0]
    for place in range(1, len(sizes) - 1):
        if lengths[place + 1] - lengths[kept[-1]] > spacing:
            kept.append(place)
    return [*kept, len(sizes) - 1]


def _interpolated(sizes: Floats, knots: Floats | Indices, values: Floats) -> Floats:
    """Join the knots' values by straight lines over the log of the size. A knot keeps its own exactly."""
    with np.errstate(all="ignore"):
        between = np.interp(np.log(sizes), np.log(knots), values)
    return np.where(np.isin(sizes, knots), values[np.searchsorted(knots, sizes)], between)
