"""Equations with unknowns at each of a few nodes, which the radial theory and mixtures share.

A step takes one example against the rest at each node, and then the modes.
"""

import math
from abc import abstractmethod
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from scipy.optimize import brentq

from svmcurves._core.errors import ConvergenceError
from svmcurves._core.types import Floats
from svmcurves._tasks.spectrum import COUNTLESS
from svmcurves._tasks.task import Task, kind_of, random_feature_count
from svmcurves._theory.doubts import MEAN_FIELD_SHARE, mean_field_share
from svmcurves._theory.example_step import CurveColumns, ExampleModel, Fields, Residuals
from svmcurves._theory.newton import DIFFERENCE, Continuation, Equations, SaddlePoints
from svmcurves._theory.predictor import Predictor, intercept_freedom, interpolation_peak

RESPONSE, SPREAD, SLOPE, MEAN = range(4)  # a node's unknowns
STIFFNESS, POWER, PULL, MEAN_PULL = range(4)  # its averages that the modes feel: a, b, γ and E[g] + a m
WORK, WORK_SIZE, PUSH = range(4, 7)  # and the others: E[g × the learned field], its size, and E[label × g]
_FIRST_SIZE = 2.0  # so few examples are learned one by one, and plain iteration converges

_MOST_PER_FEATURE = 1e6  # a capacity beyond this counts as infinite
_OBSERVED_AT_ONCE = 32

_STAGE = 4.0  # in log V
_AT_REST = 0.003
_SPENT = 1e-8  # the share of the features that the penalty still holds; the size is then about this close


class NodeFields(Protocol):
    """The modes' answer to the examples, as [point, node]. The student's field is m + β (t − m*) + s ξ."""

    @property
    def response(self) -> Floats: ...  # V, without C
    @property
    def variance(self) -> Floats: ...  # s²
    @property
    def slope(self) -> Floats: ...  # β
    @property
    def mean(self) -> Floats: ...  # m
    @property
    def squared_norm(self) -> Floats: ...  # of the weights, at each point


Answer = TypeVar("Answer", bound=NodeFields)


class NodeStudent(Equations, Generic[Answer]):
    """Unknowns at each node: log V, log s, asinh((β − β₀)√ρ/s) and asinh((m − m₀)/s).

    Those that symmetry holds at zero are left out. The hinge loss can pin the heavier class's mean field at
    m₀ = 1 while s vanishes; otherwise m₀ is 0. With real labels the student nears the teacher, so β₀ is 1.
    """

    def __init__(self, examples: ExampleModel, diagonal: Floats, root: Floats | None) -> None:
        """At each node, `diagonal` is K(x, x) and `root` is √ρ. None stands for no teacher's field."""
        self.examples = examples
        self.tested = examples
        self.learner = examples.learner
        self.weights = examples.weights
        self.diagonal = diagonal
        self.root = np.ones(len(diagonal)) if root is None else root
        self.moving = np.flatnonzero([True, True, root is not None, not examples.is_symmetric])
        self.is_regression = isinstance(examples, Residuals)
        self.origin = float(examples.force.is_hinged and examples.is_lopsided)  # m₀

    @property
    def _listed_origin(self) -> float:
        """The part of m₀ that the modes must supply. An intercept carries all of it."""
        return 0.0 if self.learner.fit_intercept else self.origin

    @abstractmethod
    def respond(self, sums: Floats, freedom: Floats) -> Answer:
        """Return the modes' answer to all examples.

        `sums` is [point, 4, node]: M × the node's probability × (a, b, γ, E[g] + a m). `freedom` is how much
        of a whole degree of freedom the intercept's own fluctuation counts for.
        """

    @abstractmethod
    def describe(self, sizes: Floats, fields: Fields, modes: Answer) -> tuple[CurveColumns, Floats]:
        """Return the columns that the weights decide, and each node's variance that all fields share."""

    def modes(self, sizes: Floats, averages: Floats) -> Answer:
        """Return the modes' answer to the `averages` of one example at each node."""
        totals = sizes[:, None, None] * self.weights * averages
        return self.respond(totals[:, :WORK], self.freedom(sizes, averages))

    def freedom(self, sizes: Floats, averages: Floats) -> Floats:
        """Return how much of a whole degree of freedom the intercept's own fluctuation counts for."""
        push, power = (averages[:, [PUSH, POWER]] @ self.weights).T
        return intercept_freedom(sizes, self.examples) * self.examples.unbalanced_share(push, power)

    def start(self, smallest: float) -> tuple[float, Floats]:
        sizes = np.array([min(smallest, _FIRST_SIZE)])
        unknowns = np.zeros((1, 4, len(self.weights)))
        unknowns[0, RESPONSE] = np.log(self.diagonal)
        for _ in range(200):
            if self.learner.fit_intercept and MEAN in self.moving and not self.examples.are_alike:
                self._balance(unknowns)
            step = self.mapped(self.modes(sizes, self.averages(unknowns))) - unknowns
            step = np.clip(np.nan_to_num(step, nan=1.0), -2, 2)[:, self.moving]
            unknowns[:, self.moving] += step / 2
            if np.abs(step).max() < 0.1:
                break
        return float(sizes[0]), np.r_[unknowns[0, self.moving].ravel(), 0]

    def residuals(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats]:
        unknowns = self.unknowns(states)
        averages = self.averages(unknowns)
        return self.misses(sizes, unknowns, self.modes(sizes, averages), averages), states[:, -1]

    def observe(self, sizes: Floats, states: Floats) -> CurveColumns:
        unknowns = self.unknowns(states)
        fields = self.fields(unknowns)
        modes = self.modes(sizes, self.averages(unknowns))
        return self.examples.training_scores(fields) | self.test_columns(sizes, fields, modes)

    def test_columns(self, sizes: Floats, fields: Fields, modes: Answer) -> CurveColumns:
        columns, shared = self.describe(sizes, fields, modes)
        columns[MEAN_FIELD_SHARE] = mean_field_share(self.examples, fields, shared.ravel())
        return self.tested.test_scores(fields, shared.ravel()) | self.tested.test_loss(fields) | columns

    def unknowns(self, states: Floats) -> Floats:
        """Lay the states out as [point, 4, node]."""
        unknowns = np.zeros((len(states), 4, len(self.weights)))
        unknowns[:, self.moving] = states[:, :-1].reshape(len(states), len(self.moving), -1)
        return unknowns

    def fields(self, unknowns: Floats) -> Fields:
        log_response, log_spread, slope, excess = unknowns.transpose(1, 0, 2).reshape(4, -1)
        sine = 1 / np.cosh(slope)
        kappa = sine * np.exp(-log_spread)
        reach = (self.examples.target - self.origin) * kappa - np.sinh(excess) * sine
        return Fields(kappa, reach, np.tanh(slope), sine, (self.learner.C or 1) * np.exp(log_response))

    def averages(self, unknowns: Floats) -> Floats:
        """Return the averages over one example, as [point, average, node]."""
        fields = self.fields(unknowns)
        found = self.examples.averages(fields)
        response = np.exp(unknowns[:, RESPONSE]).ravel()
        unit = 1 / (fields.kappa * response)  # the dual value g for each unit of F
        stiffness = found.stiffness / response
        pull = stiffness if self.is_regression else self.examples.fidelity * found.pull * unit
        mean = (np.exp(unknowns[:, SPREAD]) * np.sinh(unknowns[:, MEAN])).ravel() + self._listed_origin
        parts = [
            stiffness,
            found.power * unit**2,
            pull,
            found.imbalance * unit + stiffness * mean,
            found.work * unit / fields.kappa,
            found.work_size * unit / fields.kappa,
            found.push * unit,
        ]
        return np.stack([part.reshape(len(unknowns), -1) for part in parts], axis=1)

    def excesses(self, modes: Answer) -> tuple[Floats, Floats]:
        """Return (β − β₀)√ρ and m − m₀."""
        return (modes.slope - self.is_regression) * self.root, modes.mean - self._listed_origin

    def mapped(self, modes: Answer) -> Floats:
        spread = np.sqrt(modes.variance)
        slope, mean = (np.arcsinh(excess / spread) for excess in self.excesses(modes))
        return np.stack([np.log(modes.response), np.log(spread), slope, mean], axis=1)

    def misses(self, sizes: Floats, unknowns: Floats, modes: Answer, averages: Floats) -> Floats:
        misses = (self.mapped(modes) - unknowns)[:, self.moving].reshape(len(sizes), -1)
        if self.is_regression:  # the labels fix the weights' scale
            return np.asarray(misses)
        # |w|² = Σ dual × margin follows from the rest, but at large sizes only it fixes the weights' scale.
        done, size = (sizes[:, None] * (averages[:, [WORK, WORK_SIZE]] @ self.weights)).T
        return np.column_stack([misses, np.log((modes.squared_norm + (size - done)) / size)])

    def _balance(self, unknowns: Floats) -> None:
        """Shift the mean field until the mean force vanishes, which plain iteration can overshoot."""
        spreads = np.exp(unknowns[0, SPREAD])
        responses = np.exp(unknowns[0, RESPONSE])
        means = spreads * np.sinh(unknowns[0, MEAN])
        unit = float(spreads @ self.weights)

        def imbalance(shift: float) -> float:
            unknowns[0, MEAN] = np.arcsinh((means + unit * math.sinh(shift)) / spreads)
            fields = self.fields(unknowns)
            return float(
                self.weights @ (self.examples.averages(fields).imbalance / (fields.kappa * responses))
            )

        far = math.asinh((10 + np.abs(means).max()) / unit)
        if imbalance(-far) > 0 > imbalance(far):
            imbalance(brentq(imbalance, -far, far, xtol=1e-3))


class NodePredictor(Predictor):
    def __init__(self, task: Task, student: NodeStudent[Any], *, is_realizable: bool) -> None:
        """A task `is_realizable` if some student makes no error on it."""
        super().__init__(task, student.examples, student.tested)
        self.student = student
        spectrum = (
            kind_of(task).spectrum(centred=self.learner.fit_intercept).projected(random_feature_count(task))
        )
        self.features = float(spectrum.multiplicities.sum())
        self._weakest = float(spectrum.variances.min())
        student.peak = interpolation_peak(self.learner, spectrum)
        can_end = not is_realizable and (self.learner.is_hard_margin or self.examples.can_collapse)
        self._end = math.inf
        self._searched = self.features if can_end else math.inf
        self._path: Continuation | None = None

    def end(self, largest: float = math.inf) -> float:
        most = _MOST_PER_FEATURE * self.features
        if self.features < COUNTLESS and min(largest, most) > self._searched and math.isinf(self._end):
            self._end, self._searched = _end_of_curve(
                self.student, self.features, self._weakest, min(4 * largest, most)
            )
            if math.isinf(self._end) and self._searched < min(largest, most):
                remedy = "Use fewer." if self.name == "gaussian" else "Use fewer, or theory='gaussian'."
                raise ConvergenceError(
                    f"The equations could not be followed past {self._searched:.6g} examples. {remedy}"
                )
        return self._end

    def saddle_points(self, sizes: Floats, end: float) -> SaddlePoints:
        if self._path is None or self._path.limit != end or self._path.smallest > sizes.min():
            self._path = Continuation(self.student, end, float(sizes.min()))
        return self._path.solve(sizes)

    def solve(self, sizes: Floats, end: float) -> CurveColumns:
        solution = self.saddle_points(sizes, end)
        self.require_converged(sizes, solution)
        parts = [slice(at, at + _OBSERVED_AT_ONCE) for at in range(0, len(sizes), _OBSERVED_AT_ONCE)]
        blocks = [self.student.observe(sizes[part], solution.states[part]) for part in parts]
        columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        return columns | {"residual": solution.residuals}


class _ByResponse(Equations):
    """A student's equations, followed in the response V to the end of the curve.

    V vanishes both at the hard margin's capacity and where the hinge's weights do. So the "size" here is 1/V,
    as a geometric mean over the nodes, and the last unknown is log M.
    """

    has_many_unknowns = True

    def __init__(self, student: NodeStudent[Any], size: float, state: Floats) -> None:
        self.student = student
        self.first = np.r_[state[:-1], math.log(size), 0]
        self.row = np.r_[student.weights, np.zeros(len(state) - len(student.weights))]

    def start(self, smallest: float) -> tuple[float, Floats]:
        return math.exp(-self.row @ self.first[:-1]), self.first

    def residuals(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats]:
        misses = self.student.residuals(np.exp(states[:, -2]), states[:, :-1])[0]
        return np.column_stack([misses, states[:, :-1] @ self.row + np.log(sizes)]), states[:, -1]

    def linearize(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats, Floats]:
        examples = np.exp(states[:, -2])
        misses, jacobian, _ = self.student.linearize(examples, states[:, :-1])
        by_size = (
            self.student.residuals(examples * math.exp(DIFFERENCE), states[:, :-1])[0] - misses
        ) / DIFFERENCE
        jacobian = np.concatenate([jacobian, by_size[..., None]], axis=2)
        jacobian = np.concatenate([jacobian, np.tile(self.row, (len(states), 1, 1))], axis=1)
        return np.column_stack([misses, states[:, :-1] @ self.row + np.log(sizes)]), jacobian, states[:, -1]


def _end_of_curve(
    student: NodeStudent[Any], features: float, weakest: float, horizon: float
) -> tuple[float, float]:
    """Return the limit, or infinity if none was met, and the size up to which it was looked for.

    That is `horizon`, unless the curve could not be followed so far. `weakest` is the smallest mode's
    variance.
    """
    size = features / 2  # no solution ends before there are as many examples as features
    first = Continuation(student, math.inf, size).solve(np.array([size]))
    path = Continuation(_ByResponse(student, size, first.states[0]), math.inf, math.inf)
    # V is the effective ridge times the number of features, once that ridge is far below every variance.
    last = -math.log(_SPENT * weakest * features)
    while path.extend(min(path.positions[-1] + _STAGE, last)):
        if path.states[-1][-2] > math.log(horizon):
            return math.inf, horizon
        if path.positions[-1] >= last:
            found = path.solve(np.exp([last]))
            if found.residuals[0] < 1e-6:
                return math.exp(found.states[0, -2]), horizon
            break
    # Where rounding stops the path, V may have fallen a long way already with the size at rest.
    logs = np.array(path.states)[:, -2]
    earlier = np.array(path.positions) < path.positions[-1] - _STAGE
    is_at_rest = earlier.any() and abs(logs[-1] - logs[earlier][-1]) < _AT_REST
    return math.exp(logs[-1]) if is_at_rest else math.inf, math.exp(logs[-1])
