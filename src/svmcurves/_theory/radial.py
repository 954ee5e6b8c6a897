"""Curves from the radial theory, with or without the teacher's axis."""

import math

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.radial_model import RadialModel
from svmcurves._tasks.task import Task, kind_of, labels_of
from svmcurves._theory.examples.step import Columns
from svmcurves._theory.examples.teacher import oriented_threshold, treats_classes_alike
from svmcurves._theory.nodes.predictor import NodePredictor
from svmcurves._theory.predictor import Predictor
from svmcurves._theory.radial.equations import RadialStudent
from svmcurves._theory.radial.observables import SCATTER_ANGLE
from svmcurves._theory.symptoms import AXIS_LEFT_OUT
from svmcurves.labels._labels import TwoClasses
from svmcurves.losses._classic import Square

# The axis model's nodes resolve a student's boundary while it scatters by this angle, in radians. They crowd
# at the teacher's, which a student can miss if there is a threshold.
_RESOLVED, _RESOLVED_ELSEWHERE = 0.06, 0.12
_MANY_INPUTS = 40


class RadialPredictor(NodePredictor):
    name = "radial"

    def __init__(self, task: Task, learner: Learner, model: RadialModel) -> None:
        labels, is_realizable = labels_of(task), False
        if isinstance(labels, TwoClasses) and labels.is_certain:
            needs_constant = labels.needs_constant and not learner.fit_intercept
            is_realizable = kind_of(task).is_realizable(needs_constant=needs_constant)
        super().__init__(task, RadialStudent(labels, model, learner), is_realizable=is_realizable)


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
        resolved = _RESOLVED if self.examples.are_alike else _RESOLVED_ELSEWHERE
        return np.asarray(np.clip(1 + np.log2(radial[SCATTER_ANGLE] / resolved), 0, 1))


class _WithoutAxis(RadialPredictor):
    """For a task that needs the axis, and whose inputs have none."""

    def solve(self, sizes: Floats, end: float) -> Columns:
        return super().solve(sizes, end) | {AXIS_LEFT_OUT: np.ones(len(sizes))}


def radial_predictor(task: Task, learner: Learner, model: RadialModel) -> Predictor:
    labels = labels_of(task)
    if not (isinstance(labels, TwoClasses) and _needs_axis(task, labels, learner)):
        return RadialPredictor(task, learner, model)
    threshold = oriented_threshold(labels, learner) / math.sqrt(1 - labels.noise or 1)
    axis = kind_of(task).axis_model(threshold, is_symmetric=treats_classes_alike(labels, learner))
    if axis is None or labels.width:  # the nodes crowd at the threshold, and would miss a gap's edges
        return _WithoutAxis(task, learner, model)
    return AxisPredictor(task, learner, model, axis)


def _needs_axis(task: Task, labels: TwoClasses, learner: Learner) -> bool:
    """A mostly linear teacher's labels correlate with the cube of its field and, with a threshold, its
    square.

    The axis costs five times as much, so it is left out where that moves the error by about 0.005 or less.
    """
    regime = kind_of(task).regime()
    if regime is None or not regime.is_mostly_linear or regime.degree == 1:
        return False
    if regime.degree == 2 and labels.threshold == 0:
        return False
    return regime.is_curved or isinstance(learner.loss, Square) or (task.n_inputs or 0) < _MANY_INPUTS
