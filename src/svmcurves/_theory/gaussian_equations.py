"""The saddle-point equations on Gaussian features; see docs/theory.md.

There is a set for two classes, one for real labels, and one for the Bayes bound. In place of the effective
ridge z they use τ = Σ n_i g_i, with the modes' gains g_i = λ_i z/(λ_i + z), which stay finite where z does
not.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmcurves._core.quadrature import Panels
from svmcurves._core.types import Floats
from svmcurves._tasks.covariates import GaussianTest
from svmcurves._tasks.learner import Learner, Rule
from svmcurves._tasks.spectrum import Parts, Spectrum
from svmcurves._theory.class_examples import TeacherClasses, TeacherNodes, standard_fields
from svmcurves._theory.doubts import (
    ALONG_EFFECT,
    INTERCEPT_EFFECT,
    LUMP_EFFECT,
    SCATTER_SHARE,
    lump_effect,
    scatter_effect,
)
from svmcurves._theory.example_step import LEAST_VARIANCE, Averages, CurveColumns, Fields, Residuals
from svmcurves._theory.gaussian_modes import PooledModes, Weights, part_columns, reports_parts
from svmcurves._theory.newton import Equations
from svmcurves._theory.predictor import intercept_freedom
from svmcurves._theory.spread import Solution
from svmcurves.labels import Real

_BOUNDARY_EDGES = np.linspace(-10, 10, 11)  # of panels about the teacher's boundary, in its own widths
_EQUAL_VARIANCES = 1e-10  # relative; modes this close are one eigenspace of the Bayes prior


@dataclass(frozen=True)
class _ClassEvaluation:
    """Both sides of the equations at a batch of states."""

    fields: Fields
    averages: Averages
    inverse_ridge: Floats  # 1/z = M A/τ
    signal_gain: Floats  # M G/τ: the student's mean weight on mode i is this times g_i w*_i/√ρ
    scatter_gain: Floats  # M B/τ²: its variance from sample to sample is this times g_i²/λ_i
    thermal_gain: Floats  # V/τ for Gibbs learning: its variance in the version space is this times g_i/λ_i
    squared_norm: Floats
    misses: Floats


class TrainedStudent(Equations):
    """The equations for two classes. With two blocks and the hard margin they are the paper's 10-14.

    The unknowns are log κ̃, log R/s and log τ, and for Gibbs learning log V.
    For Gibbs learning the first is log |w| = log κ̃/κ, which survives κ = 0. R/s is divided by the
    labels' signal (1 − 2f)(1 − η), so that it survives random labels.
    """

    def __init__(
        self, examples: TeacherClasses, modes: PooledModes, test: GaussianTest | None = None
    ) -> None:
        """`test` gives the test inputs, if they differ."""
        self.examples = examples
        self.test = test
        self.tested = examples
        if test is not None:
            noise = examples.labels.noise
            spread = math.sqrt((1 - noise) * test.product(test.teacher, test.teacher) + noise) or 1e-100
            nodes = TeacherNodes(np.ones(1), np.zeros(1), np.array([spread]))
            self.tested = TeacherClasses(examples.learner, examples.labels, nodes)
        self.learner = examples.learner
        self.spectrum = modes.spectrum
        self.noise = modes.spectrum.noise_with(examples.labels.noise)  # η
        self.is_gibbs = self.learner.rule is Rule.GIBBS
        self.has_intercept = self.learner.fit_intercept and not examples.is_symmetric
        self.modes = modes
        self.unit = self.modes.unit
        self.margin = self.learner.margin / math.sqrt(self.unit)

    def start(self, smallest: float) -> tuple[float, Floats]:
        """With few examples each is learned alone, which gives equations 21-24."""
        counts = self.modes.counts
        variances = self.modes.variances
        trace = float(counts @ variances)
        squares = float(counts @ variances**2)
        size = min(smallest, 0.02 * squares)
        force = trace / math.sqrt(size * squares)
        overlap = 0.8 * math.sqrt(size / squares) * float(self.modes.shares @ variances)
        if self.is_gibbs:
            modes = counts.sum() / trace
            thermal = force**2 / (0.64 + self.margin**2 * modes)
            return size, np.r_[np.log([math.sqrt(thermal * modes), overlap, trace, thermal]), 0]
        response = (self.learner.C or math.inf) * self.unit * trace
        return size, np.r_[np.log([force / min(response, 1), overlap, trace]), 0]

    def residuals(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats]:
        evaluation = self.evaluate(sizes, states)
        return evaluation.misses, evaluation.fields.reach

    def observe(self, sizes: Floats, states: Floats, *, every_mode: bool = False) -> CurveColumns:
        at = self.evaluate(sizes, states)
        fields = at.fields
        explained, unexplained, lump, along = self._test_field(at)
        spread = np.hypot(explained, unexplained)
        tested = standard_fields(
            explained / spread, unexplained / spread, (fields.kappa - fields.reach) / spread
        )
        shared = self._intercept_variance(sizes, at.averages) / spread**2
        scattered = tested.widened(shared)
        columns = self.tested.test_scores(scattered, shared) | {
            LUMP_EFFECT: lump_effect(self.tested, tested, lump / spread**2),
            ALONG_EFFECT: scatter_effect(self.tested, tested, -along / spread**2),
            "overlap": tested.overlap,
            "margin": fields.kappa * np.sqrt(self.unit / at.squared_norm),  # equation 18
            "kappa_tilde": fields.kappa / spread,
            **self.examples.training_scores(fields),
            **self.tested.test_loss(scattered.divided(fields.kappa / spread)),
        }
        if self.learner.fit_intercept:
            columns[INTERCEPT_EFFECT] = scatter_effect(self.tested, tested, shared)
        if reports_parts(self.spectrum, every_mode):
            columns |= self._observe_parts(at)
        return columns

    def weights(self, at: _ClassEvaluation) -> list[Weights]:
        pull = math.sqrt(1 - self.examples.labels.noise) * at.signal_gain
        return self.modes.weights(at.inverse_ridge, pull, at.scatter_gain, at.thermal_gain, at.squared_norm)

    def solutions(self, sizes: Floats, states: Floats) -> Iterator[Solution]:
        at = self.evaluate(sizes, states)
        fields = at.fields
        kept = math.sqrt(1 - self.examples.labels.noise)
        for point, weights in enumerate(self.weights(at)):
            slope = fields.overlap[point] / (kept or 1)  # against the teacher's field without its noise
            yield Solution(
                size=sizes[point],
                kappa=fields.kappa[point],
                reach=fields.reach[point],
                slope=slope,
                scatter=math.sqrt(max(fields.sine[point] ** 2 - (1 - kept**2) * slope**2, 1e-300)),
                response=fields.response[point] / (self.learner.C or 1),
                penalty=weights.penalty,
                centre=weights.centre,
            )

    def _test_field(self, at: _ClassEvaluation) -> Floats:
        """Return a student's test field's deviations along the teacher's and across it, and its lumps."""
        lump, along = at.scatter_gain * np.array(self.modes.lumps(at.inverse_ridge))
        if (test := self.test) is None:
            thermal = at.fields.response if self.is_gibbs else 0.0
            return np.array([at.fields.overlap, np.sqrt(at.fields.sine**2 + thermal), lump, along])
        noise = self.examples.labels.noise
        found = []
        for weights in self.weights(at):
            mean, scatter = weights.on(test)
            slope = math.sqrt(1 - noise) * test.product(mean, test.teacher) / self.tested.nodes.spread[0] ** 2
            misfit = mean - slope * math.sqrt(1 - noise) * test.teacher
            across = test.product(misfit, misfit) + noise * slope**2 + scatter @ test.counts
            found.append(
                [slope * self.tested.nodes.spread[0], math.sqrt(across), math.sqrt(scatter**2 @ test.counts)]
            )
        return np.vstack([np.transpose(found), along])

    def _intercept_variance(self, sizes: Floats, averages: Averages) -> Floats:
        """Return B/(M A²), the intercept's variance between training sets. It vanishes with many inputs."""
        if not self.learner.fit_intercept or self.is_limit:
            return np.zeros(len(sizes))
        power = averages.power * self.examples.unbalanced_share(averages.push, averages.power)
        return np.asarray(power / (1e-12 * power + sizes * averages.stiffness**2))

    def evaluate(self, sizes: Floats, states: Floats) -> _ClassEvaluation:
        scale, odds, susceptibility = np.exp(states[:, :3].T)
        noise = self.noise
        kept = self.examples.fidelity
        tangent = kept * (1 - noise) * odds
        sine = 1 / np.hypot(1, tangent)
        if self.is_gibbs:
            kappa = self.margin * scale
            response = np.exp(states[:, 3])
        else:
            kappa = scale
            response = (self.learner.C or 1) * self.unit * susceptibility
        reach = states[:, -1] if self.has_intercept else kappa
        fields = Fields(kappa, reach, tangent * sine, sine, response)
        if self.has_intercept:
            fields = self.examples.balanced(fields)
        averages = self.examples.averages(fields)

        inverse_ridge = sizes * averages.stiffness / susceptibility
        boundary_gain = sizes * averages.pull / susceptibility
        signal_gain = kept * boundary_gain
        scatter_gain = sizes * averages.power / susceptibility**2
        thermal_gain = fields.response / susceptibility if self.is_gibbs else np.zeros(len(sizes))
        sums = self.modes.sums(inverse_ridge)
        signal = (1 - noise) * signal_gain**2
        mean_norm = signal * sums.signal_norm + scatter_gain * sums.scatter_norm
        squared_norm = mean_norm + thermal_gain * sums.thermal_norm
        penalty = susceptibility * mean_norm / sizes
        across = signal * (sums.variance + noise * sums.mean**2) + scatter_gain * sums.squares
        misses = [
            np.log(sums.trace / susceptibility),  # Σ n_i e_i = M A
            np.log(boundary_gain * sums.mean / (odds * sine)),  # R = (G/A) ē
            np.log(across / sine**2) / 2,
            # |w|² = Σ dual × margin (equation 12) follows from the three above. But at large α they
            # fix z only in their last digits, and this one fixes it in its first.
            np.log((penalty + (averages.work_size - averages.work)) / averages.work_size),
        ]
        if self.is_gibbs:
            misses.append(np.log(squared_norm / scale**2) / 2)  # the student lies on the sphere
        return _ClassEvaluation(
            fields,
            averages,
            inverse_ridge,
            signal_gain,
            scatter_gain,
            thermal_gain,
            squared_norm,
            np.column_stack(misses),
        )

    def _observe_parts(self, at: _ClassEvaluation) -> dict[str, Floats]:
        """Return norms and overlaps in each block or degree (equations 7-9)."""
        spectrum = self.spectrum
        variances = spectrum.variances / self.unit
        shrinkage = 1 / (1 + at.inverse_ridge[:, None] * variances)
        field_variance = spectrum.teacher_power / self.unit
        amplitude = at.signal_gain * math.sqrt((1 - self.noise) / field_variance)
        freedom = spectrum.multiplicities * shrinkage
        noise = freedom * (at.scatter_gain[:, None] * variances * shrinkage + at.thermal_gain[:, None])
        columns = part_columns(spectrum, amplitude[:, None] * variances * shrinkage, noise)
        parts = spectrum.parts
        if not (self.learner.is_hard_margin and isinstance(parts, Parts)):
            return columns
        if len(parts.loadings) == 2 and parts.loadings.any(axis=1).all():
            # The paper's x: the version space's last relative widths in the two parts.
            first, second = parts.loadings**2 @ freedom.T
            columns["x"] = first / columns["norm_1"] * columns["norm_2"] / second
        return columns


@dataclass(frozen=True)
class _RegressionEvaluation:
    fields: Fields
    inverse_ridge: Floats  # 1/z = M A/τ
    scatter_gain: Floats  # M B/τ²
    scatter: Floats  # the residuals' variance that comes from that of the weights and the intercept
    intercept_variance: Floats
    squared_norm: Floats
    misses: Floats


class RegressionStudent(Equations):
    """The equations for real labels. For the square loss they are Bordelon, Canatar and Pehlevan's (2020).

    The unknowns are the log of the standard deviation of the student's field less the teacher's, and log τ.
    """

    def __init__(
        self, learner: Learner, labels: Real, modes: PooledModes, power: float, test: GaussianTest | None
    ) -> None:
        """`power` is the mean square of the teacher's field, less what an intercept takes."""
        spectrum = modes.spectrum
        self.learner = learner
        self.spectrum = spectrum
        self.modes = modes
        self.examples = Residuals(learner, np.ones(1), labels.branches)
        self.tested = self.examples
        self.test = test
        self.power = power
        self.kept = math.sqrt((1 - labels.noise) * power)
        self.signal = (1 - labels.noise) * power * (1 - spectrum.unlearnable)
        self.unlearnable = (1 - labels.noise) * power * spectrum.unlearnable + LEAST_VARIANCE
        self.has_intercept = learner.fit_intercept and not self.examples.is_symmetric

    def start(self, smallest: float) -> tuple[float, Floats]:
        """With few examples, nearly nothing is learned."""
        modes = self.modes
        size = min(smallest, 0.02 * float(modes.counts @ modes.variances**2), 0.1)
        spread = math.sqrt(self.signal + self.unlearnable + 0.01 * size)
        return size, np.array([math.log(spread), math.log(modes.counts @ modes.variances), 0])

    def residuals(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats]:
        at = self.evaluate(sizes, states)
        return at.misses, at.fields.reach

    def observe(self, sizes: Floats, states: Floats, *, every_mode: bool = False) -> CurveColumns:
        at = self.evaluate(sizes, states)
        spectrum = self.spectrum
        tested = at.fields if self.test is None else self._shifted(at, self.test)
        columns = self.examples.training_scores(at.fields)
        columns |= self.examples.test_scores(tested) | self.examples.test_loss(tested)
        columns[SCATTER_SHARE] = at.scatter / self.examples.error(at.fields)
        if reports_parts(spectrum, every_mode):
            variances = spectrum.variances / self.modes.unit
            gain = variances / (1 + at.inverse_ridge[:, None] * variances)
            amplitude = math.sqrt(self.signal * self.modes.unit / spectrum.teacher_power)
            noise = spectrum.multiplicities * at.scatter_gain[:, None] * gain**2 / variances
            columns |= part_columns(spectrum, amplitude * at.inverse_ridge[:, None] * gain, noise)
        return columns

    def weights(self, at: _RegressionEvaluation) -> list[Weights]:
        pull = self.kept * at.inverse_ridge
        return self.modes.weights(at.inverse_ridge, pull, at.scatter_gain, 0 * pull, at.squared_norm)

    def solutions(self, sizes: Floats, states: Floats) -> Iterator[Solution]:
        at = self.evaluate(sizes, states)
        fields = at.fields
        learned = (1 - self.spectrum.unlearnable) * at.inverse_ridge * self.modes.sums(at.inverse_ridge).mean
        for point, weights in enumerate(self.weights(at)):
            missed = self.kept * (1 - learned[point])
            yield Solution(
                size=sizes[point],
                kappa=1.0,
                reach=fields.reach[point] / fields.kappa[point],
                slope=self.kept - missed,
                scatter=math.sqrt(max(fields.kappa[point] ** -2 - missed**2, 1e-300)),
                response=fields.response[point] / (self.learner.C or 1),
                penalty=weights.penalty,
                centre=weights.centre,
            )

    def _shifted(self, at: _RegressionEvaluation, test: GaussianTest) -> Fields:
        variances = at.intercept_variance + LEAST_VARIANCE
        for point, weights in enumerate(self.weights(at)):
            mean, scatter = weights.on(test)
            misfit = mean - self.kept * test.teacher
            variances[point] += test.product(misfit, misfit) + scatter @ test.counts
        kappa = 1 / np.sqrt(variances)
        return replace(at.fields, kappa=kappa, reach=at.fields.reach * kappa / at.fields.kappa)

    def evaluate(self, sizes: Floats, states: Floats) -> _RegressionEvaluation:
        spread, susceptibility = np.exp(states[:, :2].T)
        none = np.zeros(len(spread))
        response = (self.learner.C or 1) * self.modes.unit * susceptibility
        reach = states[:, -1] if self.has_intercept else none
        fields = Fields(1 / spread, reach, none, none, response)
        if self.has_intercept:
            fields = self.examples.balanced(fields)
        averages = self.examples.averages(fields)

        inverse_ridge = sizes * averages.stiffness / susceptibility
        scatter_gain = sizes * averages.power * (spread / susceptibility) ** 2
        sums = self.modes.sums(inverse_ridge)
        trace = sums.trace
        intercept_variance = none
        if self.learner.fit_intercept:  # a mode without a penalty
            freedom = intercept_freedom(sizes, self.examples)
            trace = trace + freedom / inverse_ridge
            intercept_variance = freedom * scatter_gain / inverse_ridge**2
        scatter = scatter_gain * sums.squares + intercept_variance
        variance = self.signal * sums.bias + self.unlearnable + scatter
        misses = np.log(trace / susceptibility), np.log(variance / spread**2) / 2
        squared_norm = self.signal * inverse_ridge**2 * sums.signal_norm + scatter_gain * sums.scatter_norm
        return _RegressionEvaluation(
            fields,
            inverse_ridge,
            scatter_gain,
            scatter,
            intercept_variance,
            squared_norm,
            np.column_stack(misses),
        )


class BayesStudent(Equations):
    """The Bayes bound. Its unknown is the log of the precision that the examples give about the teacher.

    In its prior the teacher's weights are independent, centred Gaussians. Each eigenspace of the features has
    one variance, which is the task's mean squared weight there. It knows how the labels are drawn.
    """

    def __init__(self, examples: TeacherClasses, spectrum: Spectrum) -> None:
        noise = spectrum.noise_with(examples.labels.noise)
        self.examples = examples
        self.tested = examples
        self.spectrum = spectrum
        self.noise = noise
        self.pooled = spectrum.pooled(_EQUAL_VARIANCES)
        weights = self.pooled.variances * self.pooled.teacher_weights / self.pooled.teacher_power
        self.shares = (1 - noise) * weights  # p_i
        self.priors = self.shares / self.pooled.multiplicities  # of one mode's part in the field

    def start(self, smallest: float) -> tuple[float, Floats]:
        size = min(smallest, 0.02 / max(self.priors.max(), 1e-100))
        return size, np.array([np.log(0.6 * size), 0])

    def residuals(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats]:
        overlap, sine = self._angle(states)
        labels = self.examples.labels
        threshold = self.examples.threshold
        widths = np.hypot(sine, labels.blur)[:, None]
        rule = Panels.around((threshold + widths * _BOUNDARY_EDGES) / np.maximum(overlap, 1e-100)[:, None])
        excess = -np.abs(rule.spread(overlap) * rule.nodes - threshold)  # of the rarer label
        rarer = labels.chance(excess, rule.spread(sine))
        tilt = labels.tilt(excess, rule.spread(sine))
        fisher = tilt**2 / (rarer * (1 - rarer) + 1e-300)  # of one label
        precision = sizes * rule.total(rule.weights, fisher)
        return (np.log(precision) - states[:, 0])[:, None], states[:, -1]

    def observe(self, sizes: Floats, states: Floats, *, every_mode: bool = False) -> dict[str, Floats]:
        overlap, sine = self._angle(states)
        offset = -self.examples.threshold / np.maximum(overlap, 1e-100)
        columns = self.examples.test_scores(standard_fields(overlap, sine, offset)) | {"overlap": overlap}
        columns |= {
            name: np.full(len(sizes), np.nan)
            for name in ("margin", "kappa_tilde", "sv_fraction", "train_error", "train_loss", "test_loss")
        }
        if reports_parts(self.spectrum, every_mode) and overlap.all():
            eigenspace = np.searchsorted(-self.pooled.variances, -self.spectrum.variances, side="right") - 1
            evidence = np.outer(self._precision(states), self.priors[eigenspace])
            gain = evidence / (1 + evidence)
            mean_weight = (self.pooled.teacher_weights / self.pooled.multiplicities)[eigenspace]
            noise = gain / (1 + evidence) * mean_weight * self.spectrum.multiplicities
            columns |= part_columns(self.spectrum, gain, noise)
        return columns

    def _precision(self, states: Floats) -> Floats:
        return np.asarray(self.examples.fidelity**2 * np.exp(states[:, 0]))

    def _angle(self, states: Floats) -> tuple[Floats, Floats]:
        """Return R and √(1 − R²), each from its own sum so that neither cancels."""
        known, unknown = np.empty((2, len(states)))
        for point, precision in enumerate(self._precision(states)):
            shrinkage = 1 / (1 + precision * self.priors)
            known[point] = precision * (self.shares @ (self.priors * shrinkage))
            unknown[point] = self.noise + self.shares @ shrinkage
        return np.sqrt(known), np.sqrt(unknown)
