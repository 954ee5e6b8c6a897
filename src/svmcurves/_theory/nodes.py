"""The fixed point at a few nodes: one example against the rest at each, and then the modes."""

import math
from abc import abstractmethod
from typing import Generic, Protocol, TypeVar

import numpy as np
from scipy.optimize import brentq

from svmcurves._core.types import Floats
from svmcurves._theory import symptoms
from svmcurves._theory.examples.residuals import Residuals
from svmcurves._theory.examples.step import Averages, Columns, Examples, Fields
from svmcurves._theory.newton import Equations

RESPONSE, SPREAD, SLOPE, MEAN = range(4)  # a node's unknowns
STIFFNESS, POWER, PULL, MEAN_PULL = range(4)  # its sums: a, b, γ and E[g] + a m
_FIRST_SIZE = 2.0  # so few examples are learned one by one, and plain iteration converges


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

    def __init__(self, examples: Examples, diagonal: Floats, root: Floats | None) -> None:
        """At each node, `diagonal` is K(x, x) and `root` is √ρ. None stands for no teacher's field."""
        self.examples, self.learner, self.weights = examples, examples.learner, examples.weights
        self.diagonal, self.root = diagonal, np.ones(len(diagonal)) if root is None else root
        self.moving = np.flatnonzero([True, True, root is not None, not examples.is_symmetric])
        self.is_regression = isinstance(examples, Residuals)
        self.origin = float(examples.force.is_hinged and examples.is_lopsided)  # m₀
        self._listed_origin = 0.0 if self.learner.fit_intercept else self.origin  # an intercept carries it

    @abstractmethod
    def modes(self, sizes: Floats, averages: Floats) -> Answer:
        """From the `sums` of one example at each node."""

    @abstractmethod
    def describe(self, sizes: Floats, fields: Fields, modes: Answer) -> tuple[Columns, Floats]:
        """The columns that the weights decide, and the variance at each node that moves all fields alike."""

    def start(self, smallest: float) -> tuple[float, Floats]:
        sizes = np.array([min(smallest, _FIRST_SIZE)])
        unknowns = np.zeros((1, 4, len(self.weights)))
        unknowns[0, RESPONSE] = np.log(self.diagonal)
        for _ in range(200):
            if self.learner.fit_intercept and MEAN in self.moving and not self.examples.are_alike:
                self._balance(unknowns)
            step = self.mapped(self.modes(sizes, self.averages(unknowns)[0])) - unknowns
            step = np.clip(np.nan_to_num(step, nan=1.0), -2, 2)[:, self.moving]
            unknowns[:, self.moving] += step / 2
            if np.abs(step).max() < 0.1:
                break
        return float(sizes[0]), np.r_[unknowns[0, self.moving].ravel(), 0]

    def residuals(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats]:
        unknowns = self.unknowns(states)
        averages, work = self.averages(unknowns)
        return self.misses(sizes, unknowns, self.modes(sizes, averages), work), states[:, -1]

    def observe(self, sizes: Floats, states: Floats) -> Columns:
        unknowns = self.unknowns(states)
        fields = self.fields(unknowns)
        columns, shared = self.describe(sizes, fields, self.modes(sizes, self.averages(unknowns)[0]))
        columns[symptoms.MEAN_FIELD_SHARE] = symptoms.mean_field_share(self.examples, fields, shared.ravel())
        return (
            self.examples.test_scores(fields, shared.ravel())
            | self.examples.training_scores(fields)
            | columns
        )

    def unknowns(self, states: Floats) -> Floats:
        """[point, 4, node]."""
        unknowns = np.zeros((len(states), 4, len(self.weights)))
        unknowns[:, self.moving] = states[:, :-1].reshape(len(states), len(self.moving), -1)
        return unknowns

    def fields(self, unknowns: Floats) -> Fields:
        log_response, log_spread, slope, excess = unknowns.transpose(1, 0, 2).reshape(4, -1)
        sine = 1 / np.cosh(slope)
        kappa = sine * np.exp(-log_spread)
        reach = (self.examples.target - self.origin) * kappa - np.sinh(excess) * sine
        return Fields(kappa, reach, np.tanh(slope), sine, (self.learner.C or 1) * np.exp(log_response))

    def averages(self, unknowns: Floats) -> tuple[Floats, Floats]:
        """The sums as [point, 4, node]. Then E[g × the learned field] and its size, as [point, 2, node]."""
        fields = self.fields(unknowns)
        found, response = self.examples.averages(fields), np.exp(unknowns[:, RESPONSE]).ravel()
        work = np.array([found.work, found.work_size]) / (fields.kappa**2 * response)
        sums = self._sums(unknowns, found, response, 1 / (fields.kappa * response))
        return sums, work.reshape(2, len(unknowns), -1).transpose(1, 0, 2)

    def excesses(self, modes: Answer) -> tuple[Floats, Floats]:
        """(β − β₀)√ρ and m − m₀."""
        return (modes.slope - self.is_regression) * self.root, modes.mean - self._listed_origin

    def mapped(self, modes: Answer) -> Floats:
        spread = np.sqrt(modes.variance)
        slope, mean = (np.arcsinh(excess / spread) for excess in self.excesses(modes))
        return np.stack([np.log(modes.response), np.log(spread), slope, mean], axis=1)

    def misses(self, sizes: Floats, unknowns: Floats, modes: Answer, work: Floats) -> Floats:
        misses = (self.mapped(modes) - unknowns)[:, self.moving].reshape(len(sizes), -1)
        if self.is_regression:  # the labels fix the weights' scale
            return np.asarray(misses)
        # |w|² = Σ dual × margin follows from the rest, but at large sizes only it fixes the weights' scale.
        done, size = (sizes[:, None] * (work @ self.weights)).T
        return np.column_stack([misses, np.log((modes.squared_norm + (size - done)) / size)])

    def _sums(self, unknowns: Floats, found: Averages, response: Floats, unit: Floats) -> Floats:
        """`unit` is the dual value g for each unit of F."""
        stiffness = found.stiffness / response
        pull = stiffness if self.is_regression else self.examples.fidelity * found.pull * unit
        mean = (np.exp(unknowns[:, SPREAD]) * np.sinh(unknowns[:, MEAN])).ravel() + self._listed_origin
        parts = stiffness, found.power * unit**2, pull, found.imbalance * unit + stiffness * mean
        return np.stack([part.reshape(len(unknowns), -1) for part in parts], axis=1)

    def _balance(self, unknowns: Floats) -> None:
        """Shift the mean field until the mean force vanishes, which plain iteration can overshoot."""
        spreads, responses = np.exp(unknowns[0, SPREAD]), np.exp(unknowns[0, RESPONSE])
        means, unit = spreads * np.sinh(unknowns[0, MEAN]), float(spreads @ self.weights)

        def imbalance(shift: float) -> float:
            unknowns[0, MEAN] = np.arcsinh((means + unit * math.sinh(shift)) / spreads)
            fields = self.fields(unknowns)
            return float(
                self.weights @ (self.examples.averages(fields).imbalance / (fields.kappa * responses))
            )

        far = math.asinh((10 + np.abs(means).max()) / unit)
        if imbalance(-far) > 0 > imbalance(far):
            imbalance(brentq(imbalance, -far, far, xtol=1e-3))
