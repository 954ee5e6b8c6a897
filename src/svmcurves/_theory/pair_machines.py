"""One two-class machine on Gaussian clouds, as one of the many that vote.

A node is a cloud with a class. Its mean is a feature without noise, as an intercept is. An argmax teacher
has many nodes for each class: points in the teachers' own few dimensions, with no variance there.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmcurves._core.quadrature import normal_rule
from svmcurves._core.types import Floats, Indices
from svmcurves._tasks.learner import Learner
from svmcurves._theory.class_examples import GivenClasses
from svmcurves._theory.example_step import Fields
from svmcurves._theory.newton import anderson_mixture

_FREE = 1e7  # an intercept's prior variance, in units of its response to the examples
_LEAST_SPRING = 1e-3  # on an intercept, for each unit of the random pull
_MANY_NODES = 100  # their average smooths a coarse rule's errors out
_XI, _XI_MASSES = normal_rule(25, 5.0)
_TOLERANCE = 1e-4  # of the fields, in standard deviations; the draws that count the votes leave more
_ITERATIONS = 400
_DAMPING = 0.6  # the share of a step that is taken at first
_HISTORY = 5  # earlier steps that Anderson's extrapolation mixes
_PATIENCE = 25  # iterations without progress, after which the steps are halved
_LONGEST_STEP = 1.5  # in a logarithm, or in standard deviations
_PINNED = 1e-5  # of the margin; a field that scatters less has lost its weights, and names the heavier class


@dataclass(frozen=True, eq=False)
class Clouds:
    shares: Floats  # [node]
    classes: Indices  # [node]
    means: Floats  # [node, block]
    variances: Floats  # [node, block]
    counts: Floats  # [block]

    @cached_property
    def exact(self) -> Floats:
        """Φ, as [node, feature]: a constant, and each block's mean along its own direction."""
        return np.column_stack([np.ones(len(self.shares)), self.means * np.sqrt(self.counts)])

    def take(self, nodes: Indices) -> "Clouds":
        return Clouds(
            self.shares[nodes], self.classes[nodes], self.means[nodes], self.variances[nodes], self.counts
        )


@dataclass(frozen=True, eq=False)
class NodeAnswer:
    """A machine's field at some nodes, before an example there is learned."""

    response: Floats  # V, without C
    spread: Floats
    mean: Floats
    reach: Floats  # U = H⁻¹Φ, as [node, feature]: how a pull on each exact feature moves the field
    weights: Floats  # w̄, on the exact features
    shrinkage: Floats  # S, for each block


@dataclass(frozen=True, eq=False)
class PairMachine:
    """The modes' answer to one machine's examples. It is positive for the later of its two classes."""

    springs: Floats  # a matrix R, with RᵀR = ⟨aΦΦᵀ⟩
    powers: Floats  # the same for b
    pull: Floats  # ⟨Φ (E[g] + am)⟩
    shrinkage: Floats
    block_powers: Floats  # ⟨bλ⟩
    intercept_prior: float  # 0 without an intercept
    residual: float = math.inf

    def at(self, clouds: Clouds) -> NodeAnswer:
        """H is diagonal but for the springs, so Woodbury's identity keeps the cost low with many blocks."""
        prior = np.r_[self.intercept_prior, self.shrinkage]
        scaled = self.springs * prior
        core = np.linalg.solve(np.eye(len(scaled)) + scaled @ self.springs.T, scaled)
        weights = self.pull * prior - (scaled @ self.pull) @ core
        reach = clouds.exact * prior - (clouds.exact @ scaled.T) @ core
        scatter = clouds.counts * self.shrinkage**2 * self.block_powers
        variance = clouds.variances @ (weights[1:] ** 2 + scatter)
        variance += np.sum((reach @ self.powers.T) ** 2, axis=1) + reach[:, 1:] ** 2 @ self.block_powers
        response = clouds.variances @ (clouds.counts * self.shrinkage) + np.sum(reach * clouds.exact, axis=1)
        return NodeAnswer(response, np.sqrt(variance), clouds.exact @ weights, reach, weights, self.shrinkage)


class PairStudent:
    def __init__(
        self, clouds: Clouds, earlier: int, later: int, learner: Learner, class_weights: Floats
    ) -> None:
        self.nodes = np.flatnonzero(np.isin(clouds.classes, (earlier, later)))
        self.clouds = clouds.take(self.nodes)
        self.learner = replace(learner, class_weights=(class_weights[later], class_weights[earlier]))
        signs = np.where(self.clouds.classes == later, 1.0, -1.0)
        self.examples = GivenClasses(self.learner, self.clouds.shares / self.clouds.shares.sum(), signs)
        self.orientation = -1.0 if self.examples.is_mirrored else 1.0

    @np.errstate(all="ignore")
    def solve(self, size: float) -> PairMachine | None:
        """Iterate with damping and Anderson's extrapolation. Return None if that does not settle."""
        own = self.clouds
        response = own.variances @ own.counts + np.sum(own.exact[:, 1:] ** 2, axis=1)
        state = np.array([np.log(response), 0 * response, 0 * response])  # log V, log s and m
        damping = _DAMPING
        tried: list[tuple[Floats, Floats]] = []
        least = math.inf
        waited = 0
        for _ in range(_ITERATIONS):
            machine = self._machine(size, np.exp(state[0]), np.exp(state[1]), state[2])
            if machine is None:
                return None
            found = machine.at(own)
            units = np.array([np.ones(len(response)), np.ones(len(response)), np.exp(state[1])])
            misses = (np.array([np.log(found.response), np.log(found.spread), found.mean]) - state) / units
            residual = float(np.sqrt(np.mean(misses**2)))
            if residual < _TOLERANCE or (self.examples.can_collapse and found.spread.max() < _PINNED):
                return replace(machine, residual=residual)
            if not math.isfinite(residual):
                return None
            waited = 0 if residual < 0.9 * least else waited + 1
            least = min(least, residual) if not waited else least
            if waited == _PATIENCE:
                damping /= 2
                tried = []
                least = math.inf
            plain = state + damping * units * misses / max(np.abs(misses).max() / _LONGEST_STEP, 1)
            tried = [*tried[-_HISTORY:], (plain, misses.ravel())]
            jump = anderson_mixture(tried) - plain if residual < 0.5 else 0 * plain
            state = plain + jump / max(np.abs(jump / units).max() / _LONGEST_STEP, 1)
        return None

    def duals(self, response: Floats, spread: Floats, mean: Floats, signs: Floats, xi: Floats) -> Floats:
        """Return g at the fields mean + spread × ξ, as [node, ξ]."""
        costs = self.learner.weights_for(np.ones(2))[(signs < 0).astype(int)] * (self.learner.C or 1)
        shortfall = ((1 - signs * mean) / spread)[:, None] - np.outer(signs, xi)
        force = self.examples.force.anywhere(shortfall, 1 / spread, costs * response)
        return np.asarray(force * (signs * spread / response)[:, None])

    def _averages(self, response: Floats, spread: Floats, mean: Floats) -> Floats:
        """Return a, b and E[g] at each node."""
        if len(mean) > _MANY_NODES:
            duals = self.duals(response, spread, mean, self.orientation * self.examples.signs, _XI)
            return np.array([-duals @ (_XI * _XI_MASSES) / spread, duals**2 @ _XI_MASSES, duals @ _XI_MASSES])
        none = np.zeros(len(mean))
        reach = (1 - self.orientation * mean) / spread
        found = self.examples.averages(
            Fields(1 / spread, reach, none, none, (self.learner.C or 1) * response)
        )
        unit = spread / response  # of the dual value g
        return np.array(
            [found.stiffness / response, found.power * unit**2, self.orientation * found.imbalance * unit]
        )

    def _machine(self, size: float, response: Floats, spread: Floats, mean: Floats) -> PairMachine | None:
        own = self.clouds
        springs, powers, pulls = size * own.shares * self._averages(response, spread, mean)
        pulls += springs * mean
        if not np.isfinite([springs, powers, pulls]).all():
            return None
        least = _LEAST_SPRING * math.sqrt(powers.sum())  # a hinge can leave every example short of its margin
        return PairMachine(
            springs=_root(springs, own.exact),
            powers=_root(powers, own.exact),
            pull=pulls @ own.exact,
            shrinkage=1 / (1 + springs @ own.variances),
            block_powers=powers @ own.variances,
            intercept_prior=_FREE / max(springs.sum(), least) if self.learner.fit_intercept else 0.0,
        )


def _root(weights: Floats, exact: Floats) -> Floats:
    """Return a matrix R of few rows, with RᵀR = Σ weight × ΦΦᵀ."""
    return np.asarray(np.linalg.qr(np.sqrt(np.maximum(weights, 0))[:, None] * exact, mode="r"))
