"""Curves from the radial theory, with or without the teacher's axis."""

import math

import numpy as np

from svmcurves._core.errors import ConvergenceError
from svmcurves._core.learner import Learner
from svmcurves._core.types import Floats
from svmcurves._tasks.radial_model import RadialModel
from svmcurves._tasks.spectrum import COUNTLESS
from svmcurves._tasks.task import Task, kind_of
from svmcurves._theory.newton import Path
from svmcurves._theory.predictor import AXIS_LEFT_OUT, SCATTER_ANGLE, Columns, Predictor
from svmcurves._theory.radial.equations import RadialStudent
from svmcurves._theory.radial.limits import end_of_curve
from svmcurves._theory.radial.observables import observe

_MOST_PER_FEATURE = 1e6  # a capacity beyond this counts as infinite
_OBSERVED_AT_ONCE = 64
# The axis model's nodes resolve a student's boundary while it scatters by this angle, in radians. They crowd
# at the teacher's, which a student can miss if there is a threshold.
_RESOLVED, _RESOLVED_ELSEWHERE = 0.06, 0.12
_MANY_INPUTS = 40


class RadialPredictor(Predictor):
    name = "radial"

    def __init__(self, task: Task, learner: Learner, model: RadialModel) -> None:
        super().__init__(task, learner)
        self.student = RadialStudent(task, model, learner)
        spectrum = kind_of(task).spectrum(centred=learner.fit_intercept)
        self.features, self._weakest = float(spectrum.multiplicities.sum()), float(spectrum.variances.min())
        self._end, self._searched = math.inf, self.features if _can_end(task, learner) else math.inf
        self._path: Path | None = None

    def end(self, largest: float = math.inf) -> float:
        most = _MOST_PER_FEATURE * self.features
        if self.features < COUNTLESS and min(largest, most) > self._searched and math.isinf(self._end):
            self._end, self._searched = end_of_curve(
                self.student, self.features, self._weakest, min(4 * largest, most)
            )
            if math.isinf(self._end) and self._searched < min(largest, most):
                raise ConvergenceError(
                    f"The radial equations could not be followed past {self._searched:.6g} examples. "
                    "Use fewer, or theory='gaussian'."
                )
        return self._end

    def solve(self, sizes: Floats, end: float) -> Columns:
        if self._path is None or self._path.limit != end or self._path.smallest > sizes.min():
            self._path = Path(self.student, end, float(sizes.min()))
        solution = self._path.solve(sizes)
        self.require_converged(sizes, solution)
        parts = [slice(at, at + _OBSERVED_AT_ONCE) for at in range(0, len(sizes), _OBSERVED_AT_ONCE)]
        blocks = [observe(self.student, sizes[part], solution.states[part]) for part in parts]
        columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        return columns | {"residual": solution.residuals}


class AxisPredictor(RadialPredictor):
    """The axis model while its nodes resolve the boundary, and then the plain radial one.

    The one gives way to the other while that angle halves.
    """

    def __init__(self, task: Task, learner: Learner, model: RadialModel, axis: RadialModel) -> None:
        super().__init__(task, learner, model)
        self.on_axis, self._is_axis_alone = RadialPredictor(task, learner, axis), False

    def end(self, largest: float = math.inf) -> float:
        """The two models end at slightly different sizes. If the axis is resolved there, it serves alone."""
        end = super().end(largest)
        if math.isfinite(end) and not self._is_axis_alone:
            near = np.array([0.9 * end])
            self._is_axis_alone = bool(self._weights(super().solve(near, end))[0] == 1)
        return self.on_axis.end(max(largest, end)) if self._is_axis_alone else end

    def solve(self, sizes: Floats, end: float) -> Columns:
        if self._is_axis_alone:
            return self.on_axis.solve(sizes, end)
        columns = super().solve(sizes, end)
        weights = self._weights(columns)
        if (used := weights > 0).any():
            for name, values in self.on_axis.solve(sizes[used], math.inf).items():
                columns[name][used] = weights[used] * values + (1 - weights[used]) * columns[name][used]
        return columns | {AXIS_LEFT_OUT: 1 - weights}

    def _weights(self, radial: Columns) -> Floats:
        resolved = _RESOLVED_ELSEWHERE if self.task.threshold else _RESOLVED
        return np.asarray(np.clip(1 + np.log2(radial[SCATTER_ANGLE] / resolved), 0, 1))


class _WithoutAxis(RadialPredictor):
    """For a task that needs the axis, and whose inputs have none."""

    def solve(self, sizes: Floats, end: float) -> Columns:
        return super().solve(sizes, end) | {AXIS_LEFT_OUT: np.ones(len(sizes))}


def radial_predictor(task: Task, learner: Learner, model: RadialModel) -> Predictor:
    if _needs_axis(task, learner):
        axis = kind_of(task).axis_model(-abs(task.threshold) / math.sqrt(1 - task.label_noise or 1))
        if axis is None:
            return _WithoutAxis(task, learner, model)
        return AxisPredictor(task, learner, model, axis)
    return RadialPredictor(task, learner, model)


def _needs_axis(task: Task, learner: Learner) -> bool:
    """A mostly linear teacher's labels correlate with the cube of its field and, with a threshold, its
    square.

    The axis costs five times as much, so it is left out where that moves the error by about 0.005 or less.
    """
    regime = kind_of(task).regime()
    if regime is None or not regime.is_mostly_linear or regime.degree == 1:
        return False
    if regime.degree == 2 and task.threshold == 0:
        return False
    return regime.is_curved or learner.name == "square" or (task.n_inputs or 0) < _MANY_INPUTS


def _can_end(task: Task, learner: Learner) -> bool:
    needs_constant = task.threshold != 0 and not learner.fit_intercept
    if not (task.label_flip or task.label_noise) and kind_of(task).is_realizable(
        needs_constant=needs_constant
    ):
        return False
    return learner.name == "hard_margin" or (
        learner.name == "hinge" and learner.fit_intercept and task.threshold != 0
    )
