"""The saddle-point equations of a student trained on Gaussian features; see docs/theory.md.

They hold the paper's equations 10-14 as the case of two blocks and the hard margin. In place of the effective
ridge z they use τ = Σ n_i g_i, with the modes' gains g_i.
"""

import math
from dataclasses import dataclass

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tasks.learner import Rule
from svmcurves._tasks.spectrum import Parts, SeparateParts, Spectrum
from svmcurves._theory import symptoms
from svmcurves._theory.examples.step import Averages, Columns, Fields
from svmcurves._theory.examples.teacher import TeacherClasses, standard_fields
from svmcurves._theory.gaussian.modes import PooledModes, part_columns
from svmcurves._theory.newton import Equations


@dataclass(frozen=True)
class _Evaluation:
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
    """Unknowns: log κ̃, log R/s and log τ, and for Gibbs learning log V.

    For Gibbs learning the first is log |w| = log κ̃/κ, which survives κ = 0. R/s is divided by the
    labels' signal (1 − 2f)(1 − η), so that it survives random labels.
    """

    def __init__(self, examples: TeacherClasses, spectrum: Spectrum, noise: float) -> None:
        """`noise` is η: the share of the teacher's noisy field that the features cannot represent."""
        self.examples, self.learner, self.spectrum, self.noise = examples, examples.learner, spectrum, noise
        self.is_gibbs = self.learner.rule is Rule.GIBBS
        self.has_intercept = self.learner.fit_intercept and not examples.is_symmetric
        self.modes = PooledModes(spectrum)
        self.unit = self.modes.unit
        self.margin = self.learner.margin / math.sqrt(self.unit)

    def start(self, smallest: float) -> tuple[float, Floats]:
        """With few examples each is learned alone, which gives equations 21-24."""
        counts, variances = self.modes.counts, self.modes.variances
        trace, squares = float(counts @ variances), float(counts @ variances**2)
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
        evaluation = self._evaluate(sizes, states)
        return evaluation.misses, evaluation.fields.reach

    def observe(self, sizes: Floats, states: Floats, *, every_mode: bool = False) -> Columns:
        at = self._evaluate(sizes, states)
        fields = at.fields
        thermal = fields.response if self.is_gibbs else np.zeros(len(sizes))
        spread = np.sqrt(1 + thermal)  # of one student's field, against the version space's mean
        overlap, sine = fields.overlap / spread, np.sqrt(fields.sine**2 + thermal) / spread
        tested = standard_fields(overlap, sine, (fields.kappa - fields.reach) / spread)
        lump, along = at.scatter_gain * np.array(self.modes.lumps(at.inverse_ridge)) / spread**2
        columns = self.examples.test_scores(tested) | {
            symptoms.LUMP_EFFECT: symptoms.lump_effect(self.examples, tested, lump),
            symptoms.ALONG_EFFECT: symptoms.scatter_effect(self.examples, tested, -along),
            "overlap": overlap,
            "margin": fields.kappa * np.sqrt(self.unit / at.squared_norm),  # equation 18
            "kappa_tilde": fields.kappa / spread,
            **self.examples.training_scores(fields),
        }
        if self.learner.fit_intercept:  # its variance is B/(M A²), which these equations leave out
            variance = at.averages.power / (1e-12 * at.averages.power + sizes * at.averages.stiffness**2)
            columns[symptoms.INTERCEPT_EFFECT] = symptoms.scatter_effect(
                self.examples, tested, variance / spread**2
            )
        if self.spectrum.parts is not None and (every_mode or isinstance(self.spectrum.parts, Parts)):
            columns |= self._observe_parts(at, self.spectrum.parts)
        return columns

    def _evaluate(self, sizes: Floats, states: Floats) -> _Evaluation:
        scale, odds, susceptibility = np.exp(states[:, :3].T)
        noise, kept = self.noise, self.examples.fidelity
        tangent = kept * (1 - noise) * odds
        sine = 1 / np.hypot(1, tangent)
        if self.is_gibbs:
            kappa, response = self.margin * scale, np.exp(states[:, 3])
        else:
            kappa, response = scale, (self.learner.C or 1) * self.unit * susceptibility
        fields = Fields(kappa, states[:, -1] if self.has_intercept else kappa, tangent * sine, sine, response)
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
        return _Evaluation(
            fields,
            averages,
            inverse_ridge,
            signal_gain,
            scatter_gain,
            thermal_gain,
            squared_norm,
            np.column_stack(misses),
        )

    def _observe_parts(self, at: _Evaluation, parts: Parts | SeparateParts) -> dict[str, Floats]:
        """Norms and overlaps in each block or degree (equations 7-9)."""
        spectrum = self.spectrum
        variances = spectrum.variances / self.unit
        shrinkage = 1 / (1 + at.inverse_ridge[:, None] * variances)
        field_variance = spectrum.teacher_power / self.unit
        amplitude = at.signal_gain * math.sqrt((1 - self.noise) / field_variance)
        freedom = spectrum.multiplicities * shrinkage
        noise = freedom * (at.scatter_gain[:, None] * variances * shrinkage + at.thermal_gain[:, None])
        columns = part_columns(spectrum, amplitude[:, None] * variances * shrinkage, noise)
        if (
            self.learner.is_hard_margin
            and isinstance(parts, Parts)
            and len(parts.loadings) == 2
            and parts.loadings.any(axis=1).all()
        ):
            # The paper's x: the version space's last relative widths in the two parts.
            first, second = parts.loadings**2 @ freedom.T
            columns["x"] = first / columns["norm_1"] * columns["norm_2"] / second
        return columns
