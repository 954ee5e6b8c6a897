"""The saddle-point equations of a student trained on Gaussian features; see docs/theory.md.

They hold the paper's equations 10-14 as the case of two blocks and the hard margin. They are written
with g_i = λ_i z/(λ_i + z) and τ = Σ n_i g_i, which stay finite where the effective ridge z does not.
"""

import math
from dataclasses import dataclass

import numpy as np

from svmcurves._core.geometry import sign_error
from svmcurves._core.learner import Learner
from svmcurves._core.types import Floats
from svmcurves._tasks.spectrum import Parts, SeparateParts, Spectrum
from svmcurves._tasks.task import Task
from svmcurves._theory.averages import Averages, Examples, Fields
from svmcurves._theory.channels import CHANNELS
from svmcurves._theory.newton import Equations
from svmcurves._theory.predictor import INTERCEPT_SHARE, NORMS, OVERLAPS

_CACHED_CELLS = 1 << 15


@dataclass(frozen=True)
class _Evaluation:
    """Both sides of the equations at a batch of states."""

    fields: Fields
    reach: Floats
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

    def __init__(self, task: Task, spectrum: Spectrum, learner: Learner) -> None:
        self.task, self.learner, self.spectrum = task, learner, spectrum
        self.examples = Examples(CHANNELS[learner.name], -abs(task.threshold), task.label_flip)
        self.is_gibbs = learner.name == "gibbs"
        self.has_intercept = learner.fit_intercept and task.threshold != 0  # else zero, by symmetry
        self.unit = float(spectrum.variances.max())
        pooled = spectrum.pooled()
        self.variances, self.counts = pooled.variances / self.unit, pooled.multiplicities
        self.shares = pooled.variances * pooled.teacher_weights / pooled.teacher_power  # p_i/(1 − η)
        self.margin = learner.margin / math.sqrt(self.unit)

    def start(self, smallest: float) -> tuple[float, Floats]:
        """With few examples each is learned alone, which gives equations 21-24."""
        trace, squares = float(self.counts @ self.variances), float(self.counts @ self.variances**2)
        size = min(smallest, 0.02 * squares)
        force = trace / math.sqrt(size * squares)
        overlap = 0.8 * math.sqrt(size / squares) * float(self.shares @ self.variances)
        if self.is_gibbs:
            modes = self.counts.sum() / trace
            thermal = force**2 / (0.64 + self.margin**2 * modes)
            return size, np.r_[np.log([math.sqrt(thermal * modes), overlap, trace, thermal]), 0]
        response = (self.learner.C or math.inf) * self.unit * trace
        return size, np.r_[np.log([force / min(response, 1), overlap, trace]), 0]

    def residuals(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats]:
        evaluation = self._evaluate(sizes, states)
        return evaluation.misses, evaluation.reach

    def observe(self, sizes: Floats, states: Floats, *, every_mode: bool = False) -> dict[str, Floats]:
        at = self._evaluate(sizes, states, with_loss=not self.is_gibbs)
        fields, missing = at.fields, np.full(len(sizes), np.nan)
        thermal = fields.response if self.is_gibbs else np.zeros(len(sizes))
        spread = np.sqrt(1 + thermal)  # of one student's field, against the version space's mean
        overlap, sine = fields.overlap / spread, np.sqrt(fields.sine**2 + thermal) / spread
        offset = (fields.kappa - at.reach) / spread
        columns = {
            "error": sign_error(overlap, sine, offset, self.examples.threshold, self.task.label_flip),
            "overlap": overlap,
            "margin": fields.kappa * np.sqrt(self.unit / at.squared_norm),  # equation 18
            "kappa_tilde": fields.kappa / spread,
            "sv_fraction": missing if self.is_gibbs else np.minimum(at.averages.support, 1),
            "train_error": self.examples.training_error(fields, at.reach),
            "train_loss": missing if at.averages.loss is None else at.averages.loss,
        }
        if self.learner.fit_intercept:  # its variance is B/(M A²), which these equations leave out
            columns[INTERCEPT_SHARE] = at.averages.power / (
                at.averages.power + sizes * at.averages.stiffness**2
            )
        if self.spectrum.parts is not None and (every_mode or isinstance(self.spectrum.parts, Parts)):
            columns |= self._observe_parts(at, self.spectrum.parts)
        return columns

    def _evaluate(self, sizes: Floats, states: Floats, *, with_loss: bool = False) -> _Evaluation:
        scale, odds, susceptibility = np.exp(states[:, :3].T)
        noise, kept = self.task.label_noise, 1 - 2 * self.task.label_flip
        tangent = kept * (1 - noise) * odds
        sine = 1 / np.hypot(1, tangent)
        if self.is_gibbs:
            fields = Fields(self.margin * scale, tangent * sine, sine, np.exp(states[:, 3]))
        else:
            fields = Fields(scale, tangent * sine, sine, (self.learner.C or 1) * self.unit * susceptibility)
        reach = self.examples.balance(fields, states[:, -1]) if self.has_intercept else fields.kappa
        averages = self.examples.averages(fields, reach, with_loss=with_loss)

        inverse_ridge = sizes * averages.stiffness / susceptibility
        boundary_gain = sizes * self.examples.boundary_force(fields, reach) / susceptibility
        signal_gain = kept * boundary_gain
        scatter_gain = sizes * averages.power / susceptibility**2
        thermal_gain = fields.response / susceptibility if self.is_gibbs else np.zeros(len(sizes))
        trace, mean, variance, squares, signal_norm, scatter_norm, thermal_norm = self._sums(inverse_ridge)
        signal = (1 - noise) * signal_gain**2
        mean_norm = signal * signal_norm + scatter_gain * scatter_norm
        squared_norm = mean_norm + thermal_gain * thermal_norm
        penalty = susceptibility * mean_norm / sizes
        misses = [
            np.log(trace / susceptibility),  # Σ n_i e_i = M A
            np.log(boundary_gain * mean / (odds * sine)),  # R = (G/A) ē
            np.log((signal * (variance + noise * mean**2) + scatter_gain * squares) / sine**2) / 2,
            # |w|² = Σ dual × margin (equation 12) follows from the three above. But at large α they
            # fix z only in their last digits, and this one fixes it in its first.
            np.log((penalty + (averages.work_size - averages.work)) / averages.work_size),
        ]
        if self.is_gibbs:
            misses.append(np.log(squared_norm / scale**2) / 2)  # the student lies on the sphere
        return _Evaluation(
            fields,
            reach,
            averages,
            inverse_ridge,
            signal_gain,
            scatter_gain,
            thermal_gain,
            squared_norm,
            np.column_stack(misses),
        )

    def _sums(self, inverse_ridge: Floats) -> Floats:
        """The spectrum's side of the equations, at a cost linear in its distinct variances."""
        sums = np.empty((7, len(inverse_ridge)))
        rows = max(1, _CACHED_CELLS // len(self.variances))
        for at in range(0, len(inverse_ridge), rows):
            shrinkage = 1 / (1 + inverse_ridge[at : at + rows, None] * self.variances)
            gain = self.variances * shrinkage
            mean = gain @ self.shares
            mixed = gain * shrinkage
            sums[:, at : at + rows] = (
                gain @ self.counts,
                mean,
                (gain - mean[:, None]) ** 2 @ self.shares,
                gain**2 @ self.counts,
                mixed @ self.shares,
                mixed @ self.counts,
                shrinkage @ self.counts,
            )
        return sums

    def _observe_parts(self, at: _Evaluation, parts: Parts | SeparateParts) -> dict[str, Floats]:
        """Norms and overlaps in each block or degree (equations 7-9)."""
        spectrum = self.spectrum
        variances = spectrum.variances / self.unit
        shrinkage = 1 / (1 + at.inverse_ridge[:, None] * variances)
        field_variance = spectrum.teacher_power / self.unit
        amplitude = at.signal_gain * math.sqrt((1 - self.task.label_noise) / field_variance)
        freedom = spectrum.multiplicities * shrinkage
        noise = freedom * (at.scatter_gain[:, None] * variances * shrinkage + at.thermal_gain[:, None])
        columns = part_columns(spectrum, amplitude[:, None] * variances * shrinkage, noise)
        if (
            self.learner.name == "hard_margin"
            and isinstance(parts, Parts)
            and len(parts.loadings) == 2
            and parts.loadings.any(axis=1).all()
        ):
            # The paper's x: the version space's last relative widths in the two parts.
            first, second = parts.loadings**2 @ freedom.T
            columns["x"] = first / columns["norm_1"] * columns["norm_2"] / second
        return columns


def part_columns(spectrum: Spectrum, gain: Floats, noise: Floats) -> dict[str, Floats]:
    """`norm_k` and `overlap_k` of a student with weights gain_i w*_i plus squared noise `noise_i`."""
    parts = spectrum.parts
    if isinstance(parts, SeparateParts):  # too many for columns of their own
        squares, signal = np.zeros((2, parts.count, len(gain)))
        signal[parts.places] = (gain**2 * spectrum.teacher_weights).T
        squares[parts.places] = signal[parts.places] + noise.T
        cosines = np.sqrt(np.divide(signal, squares, out=signal, where=squares > 0))
        return {NORMS: squares / squares.sum(axis=0), OVERLAPS: cosines}
    assert parts is not None
    norms, overlaps = [], []
    for loading in parts.loadings:
        signal = gain * loading
        weighted = signal @ parts.teacher_moments
        norm = np.sum(weighted * signal, axis=1) + noise @ loading**2
        teacher_norm = loading @ parts.teacher_moments @ loading
        # Where the teacher has no weight, rounding can leave a trace of it.
        absent = teacher_norm <= 1e-14 * (np.abs(loading) @ np.abs(parts.teacher_moments) @ np.abs(loading))
        scale = np.sqrt(norm * (0 if absent else teacher_norm))
        norms.append(norm)
        overlaps.append(np.divide(weighted @ loading, scale, out=np.zeros(len(norm)), where=scale > 0))
    total = np.sum(norms, axis=0)
    return {
        **{f"norm_{k}": norm / total for k, norm in enumerate(norms, 1)},
        **{f"overlap_{k}": np.minimum(overlap, 1) for k, overlap in enumerate(overlaps, 1)},
    }
