"""The theory that keeps each example's length exact, and if need be its height along the teacher's axis."""

import math

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.radial_model import RadialModel
from svmcurves._tasks.task import Task, is_realizable, kind_of, labels_of, random_feature_count
from svmcurves._theory.class_examples import (
    TeacherClasses,
    TeacherNodes,
    oriented_threshold,
    treats_classes_alike,
)
from svmcurves._theory.doubts import AXIS_LEFT_OUT, SCATTER_SHARE
from svmcurves._theory.example_step import CurveColumns, ExampleModel, Fields, Residuals
from svmcurves._theory.gaussian import GaussianPredictor
from svmcurves._theory.nodes import (
    MEAN,
    POWER,
    PUSH,
    RESPONSE,
    SLOPE,
    SPREAD,
    WORK,
    WORK_SIZE,
    NodePredictor,
    NodeStudent,
)
from svmcurves._theory.predictor import Predictor
from svmcurves._theory.radial_features import ProjectedModes
from svmcurves._theory.radial_modes import (
    SCATTER_ANGLE,
    Harmonics,
    RadialModes,
    degree_columns,
    margin_columns,
    shared_variance,
    training_symptoms,
)
from svmcurves.labels import Labels, Real
from svmcurves.labels._labels import TwoClasses
from svmcurves.losses._classic import Square

_DIFFERENCE = 1e-7  # the step by which a node's averages are differentiated

# The axis model's nodes resolve a student's boundary while it scatters by this angle, in radians. They crowd
# at the teacher's, which a student can miss if there is a threshold.
_RESOLVED = 0.06
_RESOLVED_ELSEWHERE = 0.12
_MANY_INPUTS = 40  # from here on, a weakly quadratic student needs no axis


class RadialStudent(NodeStudent[RadialModes]):
    has_many_unknowns = True
    harmonics: Harmonics

    def __init__(
        self,
        labels: Labels,
        model: RadialModel,
        learner: Learner,
        n_features: float = math.inf,
        trained: "RadialStudent | None" = None,
    ) -> None:
        """A student on the test inputs' nodes is never solved.

        It takes the answer of the one that is `trained`.
        """
        assert isinstance(labels, Real | TwoClasses)
        self.n_features = n_features
        unit = None if trained is None else trained.harmonics.unit
        harmonics = Harmonics(model, labels, fit_intercept=learner.fit_intercept, unit=unit)
        self.harmonics = harmonics
        root = np.sqrt(harmonics.teacher_variance)
        examples: ExampleModel
        if isinstance(labels, Real):
            examples = Residuals(learner, model.weights, labels.branches)
        else:
            examples = TeacherClasses(
                learner, labels, TeacherNodes(model.weights, harmonics.teacher_mean, root)
            )
        penalized = harmonics.student @ harmonics.penalty
        diagonal = model.tail + harmonics.counts @ np.sum(penalized**2, axis=2)
        super().__init__(examples, diagonal, root if harmonics.teacher.any() else None)
        if trained is not None:
            self.origin = trained.origin
        self.shifted = None
        if model.tested is not None:
            self.shifted = RadialStudent(labels, model.tested, learner, n_features, self)
            self.tested = self.shifted.examples

    def respond(self, sums: Floats, freedom: Floats) -> RadialModes:
        if math.isinf(self.n_features):
            return RadialModes(self.harmonics, sums, freedom)
        return ProjectedModes.of(self.harmonics, sums, freedom, self.n_features)

    def describe(self, sizes: Floats, fields: Fields, modes: RadialModes) -> tuple[CurveColumns, Floats]:
        if self.is_regression:
            columns = {SCATTER_SHARE: modes.scatter @ self.weights / self.examples.error(fields)}
        else:
            columns = margin_columns(modes)
        columns |= degree_columns(modes, with_widths=self.learner.is_hard_margin)
        return columns, shared_variance(modes)

    def observe(self, sizes: Floats, states: Floats) -> CurveColumns:
        unknowns = self.unknowns(states)
        fields = self.fields(unknowns)
        averages = self.averages(unknowns)
        modes = self.modes(sizes, averages)
        columns = self.examples.training_scores(fields)
        if not self.is_regression:
            columns |= training_symptoms(modes, sizes)
        if self.shifted is None:
            return columns | self.test_columns(sizes, fields, modes)
        sums = np.zeros((len(sizes), WORK, len(self.shifted.weights)))  # no example lies on a test node
        sums[..., : len(self.weights)] = sizes[:, None, None] * self.weights * averages[:, :WORK]
        modes = self.shifted.respond(sums, modes.freedom)
        return columns | self.shifted.test_columns(
            sizes, self.shifted.fields(self.shifted.mapped(modes)), modes
        )

    def linearize(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats, Floats]:
        """A node's averages depend on its own unknowns alone, so one difference serves all nodes."""
        unknowns = self.unknowns(states)
        moving = self.moving
        count = len(states)
        shifts = _DIFFERENCE * np.eye(5, 4, k=-1)[np.r_[0, moving + 1], None, :, None]
        shifted = self.averages((unknowns + shifts).reshape(-1, *unknowns.shape[1:]))
        shifted = shifted.reshape(len(shifts), count, *shifted.shape[1:])
        averages = shifted[0]
        averages_by = (shifted[1:] - averages) / _DIFFERENCE  # [unknown, point, average, node]
        modes = self.modes(sizes, averages)
        misses = self.misses(sizes, unknowns, modes, averages)
        mass = sizes[:, None, None] * self.weights
        sums_by = mass * averages_by[:, :, :WORK]

        mapped_by = modes.derivatives()
        spread = np.sqrt(modes.variance)
        mapped_by[:, RESPONSE] /= modes.response[:, None, :, None]
        mapped_by[:, SPREAD] /= 2 * modes.variance[:, None, :, None]
        for row, value, unit in zip((SLOPE, MEAN), self.excesses(modes), (self.root, 1.0), strict=True):
            ratio = (value / spread)[:, None, :, None]
            scaled = mapped_by[:, row] / (spread * unit)[:, None, :, None]
            mapped_by[:, row] = (scaled - ratio * mapped_by[:, SPREAD]) / np.hypot(1, ratio)
        width = states.shape[1] - 1
        square = np.einsum("pahjk,bphk->pajbk", mapped_by[:, moving], sums_by).reshape(count, width, width)
        jacobian = square - np.eye(width)

        if not self.is_regression:
            done, size = np.sum(mass * averages[:, [WORK, WORK_SIZE]], axis=2).T[:, :, None, None]
            top = modes.squared_norm[:, None, None] + (size - done)
            top_by = np.einsum("phk,bphk->pbk", modes.norm_derivatives(), sums_by)
            done_by, size_by = (mass * averages_by[:, :, [WORK, WORK_SIZE]]).transpose(2, 1, 0, 3)
            last = ((top_by + (size_by - done_by)) / top - size_by / size).reshape(count, 1, width)
            jacobian = np.concatenate([jacobian, last], axis=1)
        if self.learner.fit_intercept and self.learner.class_weights == "balanced":
            looser = self.respond(mass * averages[:, :WORK], modes.freedom * math.exp(_DIFFERENCE))
            by_freedom = (self.misses(sizes, unknowns, looser, averages) - misses) / _DIFFERENCE
            jacobian += by_freedom[..., None] * self._freedom_slopes(averages, averages_by)[:, None]
        return misses, jacobian, states[:, -1]

    def _freedom_slopes(self, averages: Floats, averages_by: Floats) -> Floats:
        """Differentiate the log of the `unbalanced_share`, 1 − c push²/power, by each unknown."""
        push, power = (averages[:, [PUSH, POWER]] @ self.weights).T[..., None]
        push_by, power_by = (self.weights * averages_by[:, :, [PUSH, POWER]]).transpose(2, 0, 1, 3)
        share = self.examples.unbalanced_share(push, power)
        slopes = (share - 1) / share * (2 * push_by / push - power_by / power)
        return np.asarray(slopes.transpose(1, 0, 2).reshape(len(averages), -1))


class RadialPredictor(NodePredictor):
    name = "radial"

    def __init__(self, task: Task, learner: Learner, model: RadialModel) -> None:
        student = RadialStudent(labels_of(task), model, learner, random_feature_count(task))
        super().__init__(task, student, is_realizable=is_realizable(task, learner.fit_intercept))

    def spread(self, sizes: Floats) -> Floats:
        """The Gaussian theory's spread serves, since the two differ by less than its own accuracy."""
        if kind_of(self.task).is_shifted:
            return super().spread(sizes)
        return GaussianPredictor(self.task, self.learner).spread(sizes)


class AxisPredictor(RadialPredictor):
    """The axis model while its nodes resolve the boundary, and then the plain radial one.

    The one gives way to the other while that angle halves.
    """

    def __init__(self, task: Task, learner: Learner, model: RadialModel, axis: RadialModel) -> None:
        super().__init__(task, learner, model)
        self.on_axis = RadialPredictor(task, learner, axis)
        self._is_axis_alone = False

    def end(self, largest: float = math.inf) -> float:
        """The two models end at slightly different sizes. If the axis is resolved there, it serves alone."""
        end = super().end(largest)
        if math.isfinite(end) and not self._is_axis_alone:
            near = np.array([0.9 * end])
            self._is_axis_alone = bool(self._weights(super().solve(near, end))[0] == 1)
        return self.on_axis.end(max(largest, end)) if self._is_axis_alone else end

    def solve(self, sizes: Floats, end: float) -> CurveColumns:
        if self._is_axis_alone:
            return self.on_axis.solve(sizes, end)
        columns = super().solve(sizes, end)
        weights = self._weights(columns)
        if (used := weights > 0).any():
            for name, values in self.on_axis.solve(sizes[used], math.inf).items():
                columns[name][used] = weights[used] * values + (1 - weights[used]) * columns[name][used]
        return columns | {AXIS_LEFT_OUT: 1 - weights}

    def _weights(self, radial: CurveColumns) -> Floats:
        resolved = _RESOLVED if self.examples.are_alike else _RESOLVED_ELSEWHERE
        return np.asarray(np.clip(1 + np.log2(radial[SCATTER_ANGLE] / resolved), 0, 1))


class _WithoutAxis(RadialPredictor):
    """For a task that needs the axis, and whose inputs have none."""

    def solve(self, sizes: Floats, end: float) -> CurveColumns:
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
    """Tell whether the labels correlate with powers of the teacher's field.

    A mostly linear teacher's do with its cube and, if there is a threshold, with its square.

    The axis costs five times as much, so it is left out where that moves the error by about 0.005 or less.
    """
    regime = kind_of(task).regime()
    if regime is None or not regime.is_mostly_linear or regime.degree == 1:
        return False
    if regime.degree == 2 and labels.threshold == 0:
        return False
    return regime.is_curved or isinstance(learner.loss, Square) or (task.n_inputs or 0) < _MANY_INPUTS
