"""The error's standard deviation between training sets, in the Gaussian theory.

Each equation is a sum of independent terms, over the examples or over the modes. To first order the error
responds linearly to those sums, so its variance follows from the terms' own. Let x = T(x, d) be the
equations, where d disturbs the sums. Then

    o = ∇error · (I − ∂T/∂x)⁻¹ · ∂T/∂d
    variance = M Var(o · an example's terms) + Σ nᵢ Var(o · a mode's terms) + 2 o_χ²/P − o_z² − o_z′²

χ is the random features' mean square. Gordon's comparison adds z for the data, and z′ for the features.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from svmcurves._core.quadrature import Panels, graded_edges, normal_rule
from svmcurves._core.types import Floats
from svmcurves._tasks.covariates import GaussianTest
from svmcurves._theory.class_examples import ClassExamples, TeacherClasses
from svmcurves._theory.example_step import ExampleModel
from svmcurves.labels import Real

_XI, _XI_MASSES = normal_rule(
    129, 8.0
)  # a kink between two nodes leaves about 1e-3, which the teacher's average out
_REAL_NODES, _REAL_MASSES = normal_rule(
    21, 6.0
)  # for the teacher's field and for the noise, with real labels
# A mode's random pull η and random centre ζ. Three nodes each are exact for the variance of a quadratic.
_ETA, _ZETA = math.sqrt(3) * (np.indices((3, 3)).reshape(2, 9, 1) - 1)
_MODE_MASSES = np.outer([1, 4, 1], [1, 4, 1]).ravel() / 36
_UNKNOWNS = 6  # log V, log s, m, b, log ν and log |w|
# The disturbances: of four sums over the examples, of seven over the modes, and Gordon's three terms.
_EXAMPLES, _MODES, _CHI, _DATA, _FEATURES = slice(0, 4), slice(4, 11), 11, 12, 13
_STEP = 1e-30  # along the imaginary axis, where a difference loses no digits whatever the scale


@dataclass(frozen=True)
class Labelled:
    """A rule over the teacher's field t and the label.

    The loss sees sign × (m t + s ξ) − gap as its excess.
    """

    masses: Floats
    fields: Floats
    signs: Floats
    gaps: Floats
    costs: Floats


@dataclass(frozen=True)
class Solution:
    """A student at one size. Its field is b + m t + s ξ, in units in which the loss's 1 is `kappa`."""

    size: float
    kappa: float
    reach: float  # of the loss's target above b
    slope: float  # m
    scatter: float  # s
    response: float  # V, without C
    penalty: float  # ν
    centre: float  # |w|²/P


def class_rule(examples: ClassExamples, at: Solution, masses: Floats, fields: Floats) -> Labelled:
    """`masses` and `fields` are [class, node], with the heavier class first."""
    count = masses.shape[1]
    is_drawn = masses.ravel() > 1e-14 * masses.max()
    columns = [
        masses.ravel() / masses.sum(),
        fields.ravel(),
        np.repeat([1.0, -1.0], count),
        np.repeat([at.reach, 2 * at.kappa - at.reach], count),
        examples.class_weights.repeat(count),
    ]
    return Labelled(*(column[is_drawn] for column in columns))


def teacher_rule(examples: TeacherClasses, at: Solution, deviation: float = 1.0) -> Labelled:
    """The nodes crowd at the labels' steps, as closely as the student's boundary scatters."""
    labels = examples.labels
    kept = math.sqrt(1 - labels.noise)
    steps = examples.threshold + np.array([*{labels.width, -labels.width}])
    width = min(at.scatter / (abs(at.slope) or 1), 1) / 2
    edges = steps[:, None] / (kept * deviation or 1) + graded_edges(np.array([width]), 3.0)
    rule = Panels.around(edges.reshape(1, -1))
    fields = deviation * rule.nodes.ravel()
    excess = kept * fields - examples.threshold
    chances = labels.chance(np.array([excess, -excess]), math.sqrt(labels.noise) or 1e-100)
    return class_rule(examples, at, chances * rule.weights.ravel(), np.array([fields, fields]))


def real_rule(labels: Real, kept: float, at: Solution) -> Labelled:
    """The label is kept × t, and noise."""
    shares, variances = np.transpose(labels.branches)
    noise = np.outer(np.sqrt(variances), _REAL_NODES).ravel()
    masses = np.outer(_REAL_MASSES, np.outer(shares, _REAL_MASSES)).ravel()
    gaps = at.reach + np.add.outer(kept * _REAL_NODES, noise).ravel()
    ones = np.ones(len(masses))
    return Labelled(masses, _REAL_NODES.repeat(len(noise)), ones, gaps, ones)


def class_error(tested: Labelled, intercept: Any, slope: Any, variance: Any) -> Any:
    """Return the error of the field intercept + slope × t + a Gaussian of that variance."""
    return tested.masses @ ndtr(-tested.signs * (intercept + slope * tested.fields) / np.sqrt(variance))


@dataclass(frozen=True)
class Fluctuations:
    """`error` takes the intercept's change, and the test field's covariance with t and its variance."""

    examples: ExampleModel
    at: Solution
    rule: Labelled
    test: GaussianTest
    error: Callable[[Any, Any, Any], Any]
    n_features: float = math.inf
    has_teacher: bool = True  # or else t is the label, and the features' means are not random

    @np.errstate(all="ignore")
    def deviation(self) -> float:
        """Return NaN where the first order fails, as for a student that has become exact."""
        terms, masses, slopes = self._over_examples()
        sums = self.at.size * np.sum(terms * masses, axis=(1, 2))
        steps = 1j * _STEP * np.eye(_UNKNOWNS + _FEATURES + 1)
        changes = [self._equations(step[:_UNKNOWNS], step[_UNKNOWNS:], sums, slopes) for step in steps]
        by_unknown, by_sum = np.split(np.imag(changes) / _STEP, [_UNKNOWNS])
        try:
            adjoint = np.linalg.solve(by_unknown[:, :-1], by_unknown[:, -1])
        except np.linalg.LinAlgError:
            return math.nan
        effects = by_sum[:, -1] - by_sum[:, :-1] @ adjoint  # on the error, of each disturbance

        variance = self.at.size * self._example_variance(np.tensordot(effects[_EXAMPLES], terms, 1), masses)
        variance += self._mode_variance(effects[_MODES], sums)
        variance += 2 * effects[_CHI] ** 2 / self.n_features - effects[_DATA] ** 2 - effects[_FEATURES] ** 2
        return float(np.sqrt(variance))

    def _over_examples(self) -> tuple[Floats, Floats, Floats]:
        """Return the terms gξ, g², gt and g at each node, their masses, and their sums' derivatives.

        Those are by log V, log s, m and b. Stein's lemma moves each onto ξ's density, so no kink is
        differentiated. It serves for V too, since ∂g/∂V = g ∂g/∂h.
        """
        at = self.at
        rule = self.rule
        t = rule.fields[:, None]
        signs = rule.signs[:, None]
        shortfall = rule.gaps[:, None] - signs * (at.slope * t + at.scatter * _XI)
        response = (self.examples.learner.C or 1) * at.response * rule.costs
        g = signs * self.examples.force.anywhere(shortfall, np.full(len(t), at.kappa), response) / at.response
        masses = np.outer(rule.masses, _XI_MASSES)
        terms = np.array([g * _XI, g**2, g * t, g])
        own = np.array([g, 0 * g, 0 * g, 0 * g])  # each term's derivative by ξ, at a fixed g
        by_field = (terms * _XI - own) / at.scatter
        by_response = at.response * g * by_field * np.array([1 / 2, 2 / 3, 1 / 2, 1 / 2])[:, None, None]
        by_scatter = terms * (_XI**2 - 1) - own * _XI
        derivatives = np.array([by_response, by_scatter, by_field * t, by_field])
        return terms, masses, at.size * np.sum(derivatives * masses, axis=(2, 3))

    def _mode_terms(self, change: Any, spring: Any, power: Any, pull: Any) -> Any:
        """Return [term, node, mode].

        With w a mode's weight and h its pull by the penalty, they are η√λw, λw*w,
        λw², ζh and h², and then its parts of the test field's covariance with t and of its variance.
        """
        test = self.test
        variances = test.variances
        penalty = self.at.penalty * np.exp(change[4])
        centre = (
            math.sqrt(self.at.centre) * np.exp(change[5]) * _ZETA * (np.arange(len(variances), 0, -1) > 1)
        )
        response = 1 / (penalty + spring * variances)
        mean = pull * variances * test.teacher * response
        noise = (np.sqrt(power * variances) * _ETA + penalty * centre) * response
        weights = mean + noise
        held = penalty * (mean + (np.sqrt(power * variances) * _ETA - spring * variances * centre) * response)
        return np.array(
            [
                _ETA * np.sqrt(variances) * weights,
                variances * test.teacher * weights,
                variances * weights**2,
                _ZETA * held,
                held**2,
                test.times(test.teacher) * weights,
                test.times(mean) * (mean + 2 * noise) + test.own * noise**2,
            ]
        )

    def _pulls(self, change: Any, sums: Any, data: Any) -> tuple[Any, Any, Any]:
        """Return the examples' summed spring, power and pull."""
        along, power, pull, _ = sums
        spring = -(along + data * np.sqrt(power)) / (self.at.scatter * np.exp(change[1]))
        return spring, power, pull + self.has_teacher * spring * (self.at.slope + change[2])

    def _equations(self, change: Any, disturbance: Any, sums: Floats, slopes: Floats) -> list[Any]:
        """Return each equation's miss, but for a constant, and last the error."""
        disturbed = sums + change[:4] @ slopes + disturbance[_EXAMPLES]
        spring, power, pull = self._pulls(change, disturbed, disturbance[_DATA])
        totals = _MODE_MASSES @ self._mode_terms(change, spring, power, pull) @ self.test.counts
        along, slope, variance, centred, held, *tested = totals + disturbance[_MODES]
        response = along + disturbance[_DATA] * self.at.scatter
        is_free = self.examples.learner.fit_intercept
        misses = [
            np.log(response / np.sqrt(power)) - change[0],
            np.log(variance - self.has_teacher * slope**2) / 2 - change[1],
            slope - change[2],
            disturbed[3] if is_free else change[3],
            change[4],
            change[5],
        ]
        if math.isfinite(self.n_features):
            norm = math.sqrt(self.at.centre) * self.n_features * np.exp(change[5])  # √P |w|
            penalty = 1 - (centred + disturbance[_FEATURES] * np.sqrt(held)) / norm
            chi = 1 + disturbance[_CHI]
            misses[4] -= np.log(penalty / (chi + disturbance[_FEATURES] / math.sqrt(self.n_features)))
            misses[5] -= np.log(np.sqrt(held * chi) / penalty)
        return [*misses, self.error(change[3], *tested)]

    def _example_variance(self, effects: Floats, masses: Floats) -> float:
        """Balanced weights undo a change in the classes' counts, so only the variance within each is left."""
        groups = np.zeros(len(masses), int)
        if self.examples.learner.class_weights == "balanced":
            groups[self.rule.signs < 0] = 1
        means = np.bincount(groups, np.sum(effects * masses, axis=1)) / np.bincount(groups, self.rule.masses)
        return float(np.sum((effects - means[groups, None]) ** 2 * masses))

    def _mode_variance(self, effects: Floats, sums: Floats) -> float:
        """The random pull has no part along the teacher, where the examples' own sum holds all of it."""
        test = self.test
        unchanged = np.zeros(_UNKNOWNS)
        own = np.tensordot(effects, self._mode_terms(unchanged, *self._pulls(unchanged, sums, 0.0)), 1)
        variance = _MODE_MASSES @ (own - _MODE_MASSES @ own) ** 2 @ test.counts
        along = _MODE_MASSES @ (own * _ETA) @ (test.counts * np.sqrt(test.variances) * test.teacher)
        # Correlated test inputs also multiply different modes' scatters, which nothing else depends on.
        if test.covariance.ndim == 2:
            spring, power, _ = self._pulls(unchanged, sums, 0.0)
            scatter = power * test.variances + self.at.centre * self.at.penalty**2 * (test.own > 0)
            scatter /= (self.at.penalty + spring * test.variances) ** 2
            variance += (
                2 * effects[-1] ** 2 * (scatter @ test.covariance**2 @ scatter - scatter**2 @ test.own**2)
            )
        return float(variance - self.has_teacher * along**2)
