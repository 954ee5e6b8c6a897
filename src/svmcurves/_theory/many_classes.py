"""Many classes: a machine for each pair of them, and their vote.

Two machines that share a class learn from the same examples, so their scatters correlate. With that
covariance the fields are drawn at each node, and the votes counted. For the machines α and β, and nodes c
with the exact features Φ_c = (1, √n μ_c), in the symbols of a mixture in docs/theory.md:

    H = diag(0, 1/S) + ⟨aΦΦᵀ⟩        w̄ = H⁻¹⟨Φ (E[g] + am)⟩        U_c = H⁻¹Φ_c        B = E[g^α g^β]
    Cov_c = Σ λ_ci (w̄ᵢ^α w̄ᵢ^β + nᵢ Sᵢ^α Sᵢ^β ⟨Bλᵢ⟩) + U_c^αᵀ (⟨BΦΦᵀ⟩ + diag(0, ⟨Bλ⟩)) U_c^β

B follows from the fields' correlation by Mehler's series.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations

import numpy as np
from scipy.special import eval_hermitenorm, factorial, ndtri

from svmcurves._core.errors import ConvergenceError
from svmcurves._core.quadrature import normal_rule
from svmcurves._core.types import Floats, Indices
from svmcurves._tasks.class_mixture import ClassMixture
from svmcurves._tasks.columns import confusion_columns, most_voted
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.task import Task, class_count, kind_of
from svmcurves._theory.doubts import LUMP_SHARE, MEAN_FIELD_SHARE, NODES_AT_BOUNDARY, RAREST_COUNT
from svmcurves._theory.example_step import CurveColumns
from svmcurves._theory.pair_machines import Clouds, NodeAnswer, PairStudent
from svmcurves._theory.predictor import NoTheoryError, Predictor

_TEACHER_NODES = 4096  # with an eighth as many, the error of five classes is 0.012 low
_MOST_CELLS = 2e7  # of the machines' covariances at all nodes
_DRAWS = 1 << 16  # of all machines' fields, which leaves about 0.001 in the error
_MOST_DRAWN = 1 << 22  # fields in all
_ORDERS = np.arange(9)  # of Mehler's series; its terms fall as the powers of a correlation near 1/2
_XI, _XI_MASSES = normal_rule(33, 5.6)
_HERMITE = eval_hermitenorm(_ORDERS, _XI[:, None]) * _XI_MASSES[:, None] / np.sqrt(factorial(_ORDERS))
_ROUNDS = 30  # of the correlations; they usually settle in eight
_SETTLED = 1e-3


@dataclass(frozen=True, eq=False)
class _Sharing:
    """The machines that train on one class, and how that class's examples make them scatter together."""

    machines: Indices
    answers: list[NodeAnswer]
    own: Clouds
    nodes: Indices

    @cached_property
    def _basis(self) -> tuple[Floats, Floats]:
        """The class's exact features, as coordinates in a basis that is no larger than it need be."""
        coordinates, basis = np.linalg.qr(self.own.exact)
        return coordinates, basis

    def covariance(self, products: Floats, clouds: Clouds, nodes: Indices | slice) -> Floats:
        """Return [machine, machine, node], given M × the probability × E[g g′] at the class's own nodes."""
        coordinates, basis = self._basis
        reach = np.array([answer.reach[nodes] for answer in self.answers])
        shrinkage = np.array([answer.shrinkage for answer in self.answers])
        block_powers = products @ self.own.variances
        found = (block_powers * shrinkage * shrinkage[:, None] * clouds.counts) @ clouds.variances[nodes].T
        along = reach @ basis.T
        pulls = coordinates.T * products[:, :, None] @ coordinates
        for machine in range(len(reach)):
            found[machine] += np.einsum("bcr,bcr->bc", along[machine] @ pulls[machine], along)
            found[machine] += ((reach[machine, :, 1:] * reach[:, :, 1:]) @ block_powers[machine, ..., None])[
                ..., 0
            ]
        return np.asarray(found)


class ManyClassPredictor(Predictor):
    name = "gaussian"

    def __init__(self, task: Task, learner: Learner) -> None:
        kind = kind_of(task)
        self.count = class_count(task)
        self.pairs = np.array(list(combinations(range(self.count), 2)))
        self.is_symmetric = not isinstance(kind, ClassMixture) and not isinstance(
            learner.class_weights, tuple
        )
        if (self.count if isinstance(kind, ClassMixture) else _TEACHER_NODES) * len(
            self.pairs
        ) ** 2 > _MOST_CELLS:
            raise NoTheoryError(
                f"The theory of many classes cannot hold the machines of {self.count} of them."
            )
        self.clouds = _clouds(task)
        self.shares = np.bincount(self.clouds.classes, self.clouds.shares)
        if math.inf == learner.C:
            learner = learner.with_least_ridge(kind.power_range(centred=False)[1])
        weights = learner.weights_for(self.shares)
        self.students = [
            PairStudent(self.clouds, earlier, later, learner, weights) for earlier, later in self.pairs
        ]
        super().__init__(task, self.students[0].examples, self.students[0].examples)
        self.learner = learner
        self.features = float(self.clouds.counts.sum())
        self.fewest_examples = 2.0 * self.count

    def end(self, largest: float = math.inf) -> float:
        """Return infinity, since a size past a pair's capacity shows only as equations without a solution."""
        return math.inf

    def solve(self, sizes: Floats, end: float) -> CurveColumns:
        points = [self._point(size) for size in sizes.tolist()]
        return {name: np.array([point[name] for point in points]) for name in points[0]}

    def _point(self, size: float) -> dict[str, float]:
        answers, residual = self._answers(size)
        confusion = self._confusion(
            np.array([answer.mean for answer in answers]).T, self._covariance(size, answers)
        )
        return confusion_columns(confusion) | {
            "error": float(1 - confusion.trace()),
            "balanced_error": float(1 - np.mean(confusion.diagonal() / self.shares)),
            "residual": residual,
            **self._symptoms(size, answers),
        }

    def _answers(self, size: float) -> tuple[list[NodeAnswer], float]:
        """Return each machine's answer at all nodes.

        An argmax teacher's machines are all the first, turned.
        """
        machines = []
        for student in self.students[: 1 if self.is_symmetric else None]:
            if (machine := student.solve(size)) is None:
                raise ConvergenceError(
                    f"The equations of a pair of classes have no solution at {self.describe(size)}. The pair "
                    "may be past its capacity, or C may be extreme."
                )
            machines.append(machine)
        residual = max(machine.residual for machine in machines)
        if not self.is_symmetric:
            return [machine.at(self.clouds) for machine in machines], residual
        answers = []
        for pair in self.pairs:
            order = np.r_[pair, np.setdiff1d(np.arange(self.count + 1), pair)]
            found = machines[0].at(replace(self.clouds, means=self.clouds.means[:, order]))
            back = np.argsort(np.r_[0, order + 1])
            answers.append(replace(found, reach=found.reach[:, back], weights=found.weights[back]))
        return answers, residual

    def _covariance(self, size: float, answers: list[NodeAnswer]) -> Floats:
        """Return the fields' covariance as [machine, machine, node]."""
        clouds = self.clouds
        weights = np.array([answer.weights[1:] for answer in answers])
        signal = (weights * weights[:, None]) @ clouds.variances.T
        covariance = signal.copy()
        for own_class in range(self.count):
            machines = np.flatnonzero((self.pairs == own_class).any(axis=1))
            nodes = np.flatnonzero(clouds.classes == own_class)
            sharing = _Sharing(
                machines, [answers[machine] for machine in machines], clouds.take(nodes), nodes
            )
            products = self._products(size, sharing, signal[np.ix_(machines, machines, nodes)])
            covariance[np.ix_(machines, machines)] += sharing.covariance(products, clouds, slice(None))
        return np.asarray(covariance)

    def _products(self, size: float, sharing: _Sharing, signal: Floats) -> Floats:
        """Iterate E[g g′] of the machines that share a class.

        Mehler's series gives it from the correlation.
        """
        duals = np.array([self._duals(sharing, place) for place in range(len(sharing.machines))])
        masses = size * sharing.own.shares
        series = np.moveaxis(duals @ _HERMITE, -1, 0)
        terms = masses * series[:, None] * series[:, :, None]
        spreads = np.array([answer.spread[sharing.nodes] for answer in sharing.answers])
        correlation = np.zeros(signal.shape)
        for _ in range(_ROUNDS):
            products = np.polynomial.polynomial.polyval(correlation, terms, tensor=False)
            np.einsum("aac->ac", products)[:] = masses * (duals**2 @ _XI_MASSES)
            covariance = signal + sharing.covariance(products, self.clouds, sharing.nodes)
            before = correlation
            correlation = np.clip(covariance / (spreads * spreads[:, None]), -1, 1)
            if np.abs(correlation - before).max() < _SETTLED:
                break
        return np.asarray(products)

    def _duals(self, sharing: _Sharing, place: int) -> Floats:
        """Return one machine's g on the shared class, as [node, ξ]."""
        machine = sharing.machines[place]
        answer = sharing.answers[place]
        signs = np.where(sharing.own.classes == self.pairs[machine, 1], 1.0, -1.0)
        nodes = sharing.nodes
        student: PairStudent = self.students[machine]
        return student.duals(answer.response[nodes], answer.spread[nodes], answer.mean[nodes], signs, _XI)

    def _confusion(self, means: Floats, covariance: Floats) -> Floats:
        """Return the joint probabilities, as [true class, named class]. `means` is [node, machine]."""
        nodes, machines = means.shape
        covariance = np.moveaxis(covariance, -1, 0)
        np.einsum("caa->ca", covariance)[:] *= 1 + 1e-6  # Mehler's series is cut short, and rounded
        roots = np.linalg.cholesky(covariance + 1e-300 * np.eye(machines))
        noise = _normal_points(machines, min(_DRAWS, 1 << int(math.log2(_MOST_DRAWN / machines))), seed=1)
        draws = len(noise) // nodes
        fields = means[:, None] + noise[: nodes * draws].reshape(nodes, draws, machines) @ roots.mT
        named = most_voted(fields.reshape(-1, machines) > 0, self.pairs)
        cells = self.clouds.classes.repeat(draws) * self.count + named
        return np.bincount(cells, self.clouds.shares.repeat(draws) / draws, self.count**2).reshape(
            self.count, -1
        )

    def _symptoms(self, size: float, answers: list[NodeAnswer]) -> dict[str, float]:
        """Average over the machines, on their own two classes."""
        shared = []
        lumps = []
        near = []
        for student, answer in zip(self.students, answers, strict=True):
            own = student.clouds
            shares = student.examples.weights
            mean = answer.mean[student.nodes]
            spread = answer.spread[student.nodes]
            # The intercept's scatter, and the weights' along the classes' means, move a whole cloud alike.
            modes = own.variances @ answer.weights[1:] ** 2
            scatter = answer.shrinkage**2 * (shares @ own.variances) ** 2
            mean_reach = shares @ answer.reach[student.nodes] @ (shares @ own.exact)
            shared.append(
                mean_reach / (shares @ answer.response[student.nodes]) * (1 - shares @ (modes / spread**2))
            )
            lumps.append(
                math.sqrt(scatter**2 @ own.counts)
                / (scatter @ own.counts)
                * (1 - shares @ (modes / spread**2))
            )
            near.append(np.sum(np.abs(mean) < 2 * spread))
        symptoms = {
            MEAN_FIELD_SHARE: float(np.mean(shared)),
            LUMP_SHARE: float(np.mean(lumps)),
            RAREST_COUNT: size * float(self.shares.min()),
        }
        return symptoms | (
            {NODES_AT_BOUNDARY: float(np.mean(near))} if len(self.clouds.shares) > self.count else {}
        )


def _clouds(task: Task) -> Clouds:
    kind = kind_of(task)
    count = class_count(task)
    if isinstance(kind, ClassMixture):
        arrays = np.array(kind.means), np.array(kind.variances), np.array(kind.multiplicities)
        return Clouds(kind.probabilities, np.arange(count), *arrays)
    variance = kind.common_variance
    assert variance is not None
    fields = _normal_points(count, _TEACHER_NODES, seed=0)
    classes = fields.argmax(axis=1)
    return Clouds(
        shares=1 / (count * np.bincount(classes)[classes]),
        classes=classes,
        means=np.column_stack([math.sqrt(variance) * fields, np.zeros(len(fields))]),
        variances=np.tile(np.r_[np.zeros(count), variance], (len(fields), 1)),
        counts=np.r_[np.ones(count), kind.input_count("An argmax teacher") - count],
    )


@lru_cache(maxsize=2)
def _normal_points(dimension: int, count: int, seed: int) -> Floats:
    """Return Sobol's points, as standard normal draws that fill the space evenly."""
    from scipy.stats import qmc  # which takes long to load

    return np.asarray(ndtri(qmc.Sobol(dimension, seed=seed).random(count).clip(1e-12, None)))
