"""The theory of two Gaussian clouds. Each class is a node, and its mean is a feature without noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tasks.covariates import GaussianTest
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.mixture import Mixture
from svmcurves._tasks.task import Task
from svmcurves._theory.class_examples import GivenClasses
from svmcurves._theory.doubts import LUMP_EFFECT, lump_effect
from svmcurves._theory.example_step import CurveColumns, Fields
from svmcurves._theory.nodes import MEAN_PULL, POWER, STIFFNESS, NodePredictor, NodeStudent
from svmcurves._theory.spread import Fluctuations, Solution, class_error, class_rule

_SIGNS = np.array([1.0, -1.0])  # the two nodes' labels
_CACHED_CELLS = 1 << 17  # arrays of this size stay in the processor's cache


@dataclass(frozen=True, eq=False)
class MixtureModes:
    response: Floats
    variance: Floats
    slope: Floats  # zero, since there is no teacher
    mean: Floats
    squared_norm: Floats
    intercept_variance: Floats
    lump: Floats  # as `lump_effect` takes it


class MixtureStudent(NodeStudent[MixtureModes]):
    """Mirroring the classes flips the features too, so either node's mean is its own sign × μ."""

    def __init__(self, mixture: Mixture, learner: Learner) -> None:
        examples = GivenClasses(learner, mixture.shares, _SIGNS)
        self.signs = examples.signs
        self.variances = mixture.class_variances
        self.counts = np.array(mixture.multiplicities)
        self.signal = self.counts * np.square(mixture.means)  # n μ²
        super().__init__(examples, self.variances @ self.counts + self.signal.sum(), None)
        if mixture.is_shifted:
            self.tested = GivenClasses(learner, mixture.test_shares, _SIGNS, examples)

    def respond(self, sums: Floats, freedom: Floats) -> MixtureModes:
        springs = sums[:, STIFFNESS]
        powers = sums[:, POWER]
        pulls = sums[:, MEAN_PULL]
        step = _CACHED_CELLS // len(self.counts) + 1
        parts = [
            self._over_blocks(springs[at : at + step], powers[at : at + step])
            for at in range(0, len(sums), step)
        ]
        strength, response, aligned, scatter, lump = (
            np.concatenate(part) for part in zip(*parts, strict=True)
        )

        # The mean weights are pull × S μ. With the intercept, that is a ridge regression on two features.
        spring = springs.sum(axis=1)
        intercept = 0.0
        own = 0.0 * spring
        own_variance = 0.0 * spring
        if self.learner.fit_intercept:
            both = 4 * springs.prod(axis=1) / spring
            pull = 2 * (springs[:, ::-1] * pulls) @ self.signs / spring / (1 + strength * both)
            intercept = (pulls.sum(axis=1) - strength * pull * (springs @ self.signs)) / spring
            own = freedom / spring
            own_variance = own * powers.sum(axis=1) / spring
        else:
            pull = pulls @ self.signs / (1 + strength * spring)
        mean = np.reshape(intercept, (-1, 1)) + (strength * pull)[:, None] * self.signs
        squares = pull[:, None] ** 2 * aligned + scatter
        variance = squares[:, :2] + own_variance[:, None]
        lump = np.hypot(lump, own_variance)
        return MixtureModes(
            response + own[:, None], variance, 0 * mean, mean, squares[:, 2], own_variance, lump
        )

    def describe(self, sizes: Floats, fields: Fields, modes: MixtureModes) -> tuple[CurveColumns, Floats]:
        mean = modes.mean
        shared = modes.intercept_variance[:, None]
        if self.learner.fit_intercept:
            mean = mean - (mean @ self.weights)[:, None]
        variance = (modes.variance - shared + mean**2) @ self.weights
        columns = {
            "overlap": np.full(len(sizes), np.nan),
            "margin": 1 / np.sqrt(modes.squared_norm),
            "kappa_tilde": 1 / np.sqrt(variance),
            LUMP_EFFECT: lump_effect(self.tested, fields, modes.lump.repeat(2)),
        }
        return columns, shared.repeat(2, axis=1)

    def _over_blocks(self, springs: Floats, powers: Floats) -> tuple[Floats, ...]:
        """Sum over the blocks.

        The results are Σ n μ² S and Σ n λ S; then Σ n μ² S² and Σ n Ω, each with either class's λ and without
        it; and last the lump.
        """
        S = 1 / (1 + springs @ self.variances)
        metrics = np.vstack([self.variances, np.ones(len(self.counts))]).T
        aligned = self.signal * S**2
        scatter = self.counts * S**2 * (powers @ self.variances)
        lump = np.sqrt((scatter * (self.weights @ self.variances)) ** 2 @ (1 / self.counts))
        return (
            S @ self.signal,
            (self.counts * S) @ self.variances.T,
            aligned @ metrics,
            scatter @ metrics,
            lump,
        )


class MixturePredictor(NodePredictor):
    name = "gaussian"

    def __init__(self, task: Task, learner: Learner, mixture: Mixture) -> None:
        super().__init__(task, MixtureStudent(mixture, learner), is_realizable=False)
        self.mixture = mixture

    def spread(self, sizes: Floats) -> Floats:
        """It has an equation where both classes have the same variances."""
        spreads = super().spread(sizes)
        end = self.end(float(sizes.max()))
        if self.mixture.variances != self.mixture.negative_variances or not (sizes < end).any():
            return spreads
        solution = self.saddle_points(sizes[sizes < end], end)
        for place, state in zip(np.flatnonzero(sizes < end), solution.states, strict=True):
            spreads[place] = self._deviation(float(sizes[place]), state)
        return spreads

    def _deviation(self, size: float, state: Floats) -> float:
        """The label stands in for the teacher's field, and Fisher's discriminant for its weights."""
        examples = self.examples
        tested = self.tested
        assert isinstance(examples, GivenClasses)
        assert isinstance(tested, GivenClasses)
        fields = self.student.fields(self.student.unknowns(state[None])).take(np.argsort(-examples.signs))
        kappa = float(fields.kappa[0])
        response = float(fields.response[0]) / (self.learner.C or 1)
        slope = float(np.diff(fields.reach)[0]) / 2
        at = Solution(size, kappa, float(fields.reach.mean()), slope, 1.0, response, penalty=1.0, centre=0.0)
        variances = np.r_[self.mixture.variances, 0]
        discriminant = np.r_[np.divide(self.mixture.means, self.mixture.variances), 0]
        test = GaussianTest(variances, np.r_[self.mixture.multiplicities, 1], discriminant, variances)
        rule = class_rule(examples, at, examples.shares[:, None], _SIGNS[:, None])
        scored = class_rule(examples, at, tested.shares[:, None], _SIGNS[:, None])

        def error(change: Any, slope: Any, variance: Any) -> Any:
            return class_error(scored, at.kappa - at.reach + change, slope, variance)

        return Fluctuations(examples, at, rule, test, error, has_teacher=False).deviation()
