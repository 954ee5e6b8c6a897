"""One Gaussian mode against the rest: the sums over the modes, and each part's norm and overlap."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tasks.covariates import GaussianTest
from svmcurves._tasks.spectrum import Parts, SeparateParts, Spectrum
from svmcurves._theory.predictor import NORMS, OVERLAPS
from svmcurves._theory.random_features import extra_penalty

_CACHED_CELLS = 1 << 15  # arrays of this size stay in the processor's cache
_MOST_LUMPY = 100  # distinct variances


class ModeSums(NamedTuple):
    """Over the modes, with their counts n, the teacher's shares p, and the shrinkage g/λ = 1 − e."""

    trace: Floats  # Σ n g
    mean: Floats  # Σ p g
    variance: Floats  # Σ p (g − mean)²
    squares: Floats  # Σ n g²
    signal_norm: Floats  # Σ p g²/λ
    scatter_norm: Floats  # Σ n g²/λ
    thermal_norm: Floats  # Σ n g/λ
    bias: Floats  # Σ p (g/λ)²


class Weights(NamedTuple):
    """What decides the student's weights at one point, in the task's own units.

    With S = 1/(ν + aλ), a mode's mean weight is γλS times the teacher's. Its variance is bλS² from the
    examples' random pull, θS in a version space, and (νS)² |w|²/P from the draw of random features.
    """

    spring: float  # a
    pull: float  # γ
    power: float  # b
    thermal: float  # θ
    penalty: float  # ν
    centre: float  # |w|²/P

    def on(self, test: GaussianTest) -> tuple[Floats, Floats]:
        """Return each mode's mean weight, and its scatter's part of the test field's variance."""
        response = 1 / (self.penalty + self.spring * test.variances)
        scatter = (self.power * test.variances + self.centre * self.penalty**2) * response**2
        return self.pull * test.variances * response * test.teacher, (
            scatter + self.thermal * response
        ) * test.own


class PooledModes:
    """A spectrum's distinct variances, in units of the largest, or `n_features` random mixtures of them."""

    def __init__(self, spectrum: Spectrum, n_features: float = math.inf) -> None:
        pooled = spectrum.pooled()
        self.spectrum = spectrum if math.isinf(n_features) else replace(spectrum, parts=None)
        self.n_features = n_features
        self.unit = float(spectrum.variances.max())
        self.variances = pooled.variances / self.unit
        self.counts = pooled.multiplicities
        self.shares = pooled.variances * pooled.teacher_weights / pooled.teacher_power  # p_i/(1 − η)

    def penalty(self, inverse_ridge: Floats) -> Floats:
        """Return ν, the factor by which random features raise the penalty."""
        if math.isinf(self.n_features):
            return np.ones(len(inverse_ridge))
        return np.concatenate(
            [
                extra_penalty(inverse_ridge[part, None] * self.variances, self.counts, self.n_features)
                for part in self._slices(len(inverse_ridge))
            ]
        )

    def weights(
        self, inverse_ridge: Floats, pull: Floats, power: Floats, thermal: Floats, squared_norm: Floats
    ) -> list[Weights]:
        """Convert from these modes' units."""
        columns = [
            inverse_ridge / self.unit,
            pull / self.unit,
            power / self.unit**2,
            thermal / self.unit,
            self.penalty(inverse_ridge),
            squared_norm / self.unit / self.n_features,
        ]
        return [Weights(*point) for point in zip(*columns, strict=True)]

    def lumps(self, inverse_ridge: Floats) -> tuple[Floats, Floats]:
        """Return √(Σ n g⁴), and g² along the mean weights.

        Only the strongest modes can be so few as to count.
        """
        strongest = np.argsort(self.variances)[-_MOST_LUMPY:]
        squares = (
            self.penalty(inverse_ridge)[:, None] / self.variances[strongest] + inverse_ridge[:, None]
        ) ** -2
        signal = squares * self.shares[strongest]
        along = np.sum(signal * squares, axis=1) / (signal.sum(axis=1) + 1e-300)
        return np.sqrt(squares**2 @ self.counts[strongest]), along

    def sums(self, inverse_ridge: Floats) -> ModeSums:
        """Sum over the modes, at a cost that is linear in the number of variances."""
        penalty = self.penalty(inverse_ridge)
        parts = [self._sums(inverse_ridge[part], penalty[part]) for part in self._slices(len(inverse_ridge))]
        return ModeSums(*np.concatenate(parts, axis=1))

    def _slices(self, count: int) -> list[slice]:
        rows = max(1, _CACHED_CELLS // len(self.variances))
        return [slice(at, at + rows) for at in range(0, count, rows)]

    def _sums(self, inverse_ridge: Floats, penalty: Floats) -> ModeSums:
        shrinkage = 1 / (1 + (inverse_ridge / penalty)[:, None] * self.variances)
        gain = self.variances * shrinkage
        if math.isfinite(self.n_features):
            gain /= penalty[:, None]
        mean = gain @ self.shares
        mixed = gain * shrinkage
        sums = ModeSums(
            trace=gain @ self.counts,
            mean=mean,
            variance=(gain - mean[:, None]) ** 2 @ self.shares,
            squares=gain**2 @ self.counts,
            signal_norm=mixed @ self.shares,
            scatter_norm=mixed @ self.counts,
            thermal_norm=shrinkage @ self.counts,
            bias=shrinkage**2 @ self.shares,
        )
        if math.isinf(self.n_features):
            return sums
        # The penalty's centre is random, with the variance |w|²/P in each mode.
        unused = self.n_features / penalty  # P − d₁
        left = unused + inverse_ridge * sums.scatter_norm  # P − d₂
        return sums._replace(
            variance=sums.variance + sums.scatter_norm / left * sums.signal_norm,
            squares=sums.squares + sums.scatter_norm / left * sums.scatter_norm,
            signal_norm=unused / left * sums.signal_norm,
            scatter_norm=unused / left * sums.scatter_norm,
            bias=sums.bias + inverse_ridge**2 * sums.scatter_norm / left * sums.signal_norm,
        )


def reports_parts(spectrum: Spectrum, every_mode: bool) -> bool:
    """Tell whether to compute norms and overlaps. Those of very many parts wait to be asked for."""
    return isinstance(spectrum.parts, Parts) or (every_mode and spectrum.parts is not None)


def part_columns(spectrum: Spectrum, gain: Floats, noise: Floats) -> dict[str, Floats]:
    """Return `norm_k` and `overlap_k` of a student with weights gain_i w*_i plus squared noise `noise_i`."""
    parts = spectrum.parts
    if isinstance(parts, SeparateParts):  # too many for columns of their own
        squares, signal = np.zeros((2, parts.count, len(gain)))
        signal[parts.places] = (gain**2 * spectrum.teacher_weights).T
        squares[parts.places] = signal[parts.places] + noise.T
        cosines = np.sqrt(np.divide(signal, squares, out=signal, where=squares > 0))
        return {NORMS: _shares(squares), OVERLAPS: cosines}
    assert parts is not None
    norms = []
    overlaps = []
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
    return {
        **{f"norm_{k}": share for k, share in enumerate(_shares(np.array(norms)), 1)},
        **{f"overlap_{k}": np.minimum(overlap, 1) for k, overlap in enumerate(overlaps, 1)},
    }


def _shares(norms: Floats) -> Floats:
    """Return each part's share of the norm, as [part, point].

    A student without weights has none, as in a simulation.
    """
    total = norms.sum(axis=0)
    return np.asarray(norms / np.where(total > 0, total, np.nan))
