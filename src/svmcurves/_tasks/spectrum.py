"""The spectrum of the features and the teacher's place in it, which for monomials is known exactly."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag, lapack
from scipy.optimize import brentq
from scipy.special import expit

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats, Indices

MAX_REPORTED_PARTS = 32  # as columns
COUNTLESS = 1e15  # modes in the block that stands for all those too weak ever to be learned
MOST_LOG_SPREAD = 115  # of a feature's standard deviation, whose square is then within 1e±100
EXTREME_VARIANCES = (
    "The features' variances pass 1e±100 with this mapping, degree and n_inputs. "
    "Use mapping='normalized' or a lower degree."
)


@dataclass(frozen=True, eq=False)
class Parts:
    """How the parts that results report (blocks or degrees) lie among a spectrum's eigenspaces."""

    loadings: Floats  # [part, eigenspace]: components of the eigenvectors
    teacher_moments: Floats  # [eigenspace, eigenspace]: products of the teacher's weights


@dataclass(frozen=True, eq=False)
class SeparateParts:
    """Each eigenspace is a part of its own, at these places among `count` parts."""

    places: Indices
    count: int


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Eigenspaces of the features' second moment: λ_i, n_i and the teacher's squared weight T_i."""

    variances: Floats
    multiplicities: Floats
    teacher_weights: Floats
    parts: Parts | SeparateParts | None = None
    unlearnable: float = 0.0  # the share of the teacher's field that lies outside the features

    @property
    def teacher_power(self) -> float:
        """The variance of the teacher's field, before noise."""
        return float(self.variances @ self.teacher_weights)

    def noise_with(self, label_noise: float) -> float:
        """Return the share of the teacher's noisy field that the features cannot represent."""
        return label_noise + (1 - label_noise) * self.unlearnable

    def take(self, chosen: Any) -> "Spectrum":
        return Spectrum(self.variances[chosen], self.multiplicities[chosen], self.teacher_weights[chosen])

    def projected(self, n_features: float) -> "Spectrum":
        """Return a spectrum that a student without a ridge cannot tell from so many random features of this.

        They learn as much as a ridge κ does that leaves as many degrees of freedom.
        """
        if n_features >= self.multiplicities.sum():
            return self

        def learned(log_ridge: float) -> Floats:
            return np.asarray(expit(np.log(self.variances) - log_ridge))

        log_ridge = brentq(lambda log: learned(log) @ self.multiplicities - n_features, -700, 700, xtol=1e-13)
        seen = learned(log_ridge) @ (self.variances * self.teacher_weights) / (self.teacher_power or 1)
        unlearnable = 1 - (1 - self.unlearnable) * float(seen)
        return Spectrum(np.exp([log_ridge]), np.array([float(n_features)]), np.ones(1), None, unlearnable)

    def pooled(self, tolerance: float = 0.0) -> "Spectrum":
        """Merge eigenspaces of equal variance, strongest first."""
        order = np.argsort(-self.variances, kind="stable")
        variances = self.variances[order]
        first = np.flatnonzero(np.r_[True, variances[1:] < variances[:-1] * (1 - tolerance)])
        return Spectrum(
            variances[first],
            np.add.reduceat(self.multiplicities[order], first),
            np.add.reduceat(self.teacher_weights[order], first),
            unlearnable=self.unlearnable,
        )


def monomial_count(n_inputs: int, degree: int) -> int:
    """Return the number of distinct monomials of exactly this degree."""
    return math.comb(n_inputs + degree - 1, degree) if degree > 0 else int(degree == 0)


def monomial_spectrum(n_inputs: int, factor: float, shares: Floats, *, centred: bool) -> Spectrum:
    """Return the spectrum of the kernel Σ_k a^(2k−2) (x·y)^k for x ~ N(0, I).

    Spherical harmonics of level l occur in degrees l, l + 2, ..., which therefore mix. With an intercept the
    features' means do not matter, so `centred` leaves them out.
    """
    degree = len(shares)
    weight_per_mode = shares / [float(monomial_count(n_inputs, k)) for k in range(1, degree + 1)]
    variances = []
    multiplicities = []
    loadings = []
    moments = []
    for level in range(degree + 1):
        harmonics = float(monomial_count(n_inputs, level) - monomial_count(n_inputs, level - 2))
        orders = np.arange(level or 2, degree + 1, 2)
        if harmonics == 0 or len(orders) == 0:
            continue
        radial = _radial_factor(n_inputs, factor, level, orders.tolist())
        values, vectors = _graded_eigenpairs(radial[:, 1:] if centred and level == 0 else radial)
        loading = np.zeros((degree, len(values)))
        loading[orders - 1] = vectors
        variances.append(values)
        multiplicities.append(np.full(len(values), harmonics))
        loadings.append(loading)
        moments.append(harmonics * (loading.T * weight_per_mode) @ loading)
    parts = Parts(np.hstack(loadings), block_diag(*moments))
    return Spectrum(
        np.concatenate(variances), np.concatenate(multiplicities), np.diag(parts.teacher_moments), parts
    )


def _radial_factor(n_inputs: int, factor: float, level: int, orders: list[int]) -> Floats:
    """Return F with F Fᵀ = √(c_k μ_kl c_k′ μ_k′l) E|x|^(k+k′), from the Laguerre expansion of |x|^k.

    The product itself is singular to working precision at large N; its factor is not.
    """

    def log_rising(start: float, count: int) -> float:
        return sum(math.log(start + step) for step in range(count))

    half = n_inputs / 2
    logs = np.full((len(orders), (orders[-1] - level) // 2 + 1), -np.inf)
    for row, order in enumerate(orders):
        m = (order - level) // 2
        log_projection = math.lgamma(order + 1) - math.lgamma(m + 1) - log_rising(half + level, m)
        for j in range(m + 1):
            logs[row, j] = (
                (order - 1) * math.log(factor)
                + (log_projection + log_rising(half + level, j) + math.lgamma(j + 1)) / 2
                + math.log(math.comb(m, j))
                + log_rising(half + level + j, m - j)
            )
    if np.abs(logs[np.isfinite(logs)]).max() > MOST_LOG_SPREAD:
        raise DataError(EXTREME_VARIANCES)
    return np.asarray(np.exp(logs))


def _graded_eigenpairs(factor: Floats) -> tuple[Floats, Floats]:
    """Return eigenpairs of factor · factorᵀ. Jacobi's method keeps the small eigenvalues' own digits."""
    values, _, vectors, work, _, _ = lapack.dgejsv(factor.T, joba=2, jobu=0, jobv=0, jobr=0)
    return (values * work[0] / work[1]) ** 2, vectors
