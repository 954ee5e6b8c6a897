"""A posterior over teachers: a probit Gaussian process, fitted by expectation propagation."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.special import log_ndtr, ndtr

from svmcurves._core.types import Floats

_STRENGTHS = 3.7 ** np.arange(-3, 7)  # from labels that are all but noise to labels with none
_CURVATURES = (0.0, 0.1, 1.0)


@dataclass(frozen=True, eq=False)
class ProbitPosterior:
    """The posterior under one prior: covariance s Σ_k r^(k−1) (x·y/N)^k + 1 + s/4, and unit noise."""

    strength: float  # s
    curvature: float  # r
    degree: int
    precisions: Floats  # of the Gaussian sites that stand in for the labels
    shifts: Floats  # their precisions times their means
    log_evidence: float = 0.0
    # Each row's leave-one-out probability of the label that it does not have.
    misses: Floats = field(default_factory=lambda: np.empty(0))

    def prior(self, dots: Floats) -> Floats:
        total = np.zeros_like(dots)
        for _ in range(self.degree):
            total = dots * (1 + self.curvature * total)
        return self.strength * total + 1 + self.strength / 4

    def whitener(self, prior: Floats) -> tuple[Floats, float]:
        """W with WᵀW = (prior + site variances)⁻¹, and half the log-determinant of the evidence."""
        roots = np.sqrt(self.precisions)
        lower = cholesky(np.eye(len(roots)) + roots[:, None] * prior * roots, lower=True, check_finite=False)
        inverse, _ = lapack.dtrtri(lower, lower=1)
        return inverse * roots, np.log(lower.diagonal()).sum()

    def posterior(self, dots: Floats) -> tuple[Floats, Floats]:
        """Mean and covariance of the field on the pilot's rows."""
        prior = self.prior(dots)
        explained = self.whitener(prior)[0] @ prior
        covariance = prior - explained.T @ explained
        return covariance @ self.shifts, covariance

    def predict(self, dots: Floats, cross: Floats, own: Floats) -> Floats:
        """P(positive) for new rows, given their scaled products with the pilot's rows and with themselves."""
        whitener = self.whitener(self.prior(dots))[0]
        explained = self.prior(cross) @ whitener.T
        variances = np.maximum(self.prior(own) - np.sum(explained**2, axis=1), 0)
        return np.asarray(
            ndtr(explained @ (whitener @ (self.shifts / self.precisions)) / np.sqrt(1 + variances))
        )


def fit_posteriors(dots: Floats, signs: Floats, degree: int) -> tuple[list[ProbitPosterior], Floats]:
    """Fits on a grid of priors, and their posterior weights. `dots` holds x·y/N."""
    fits = []
    for curvature in _CURVATURES if degree > 1 else (0.0,):
        precisions, shifts, best = np.full(len(signs), 0.3), 0.4 * signs, -math.inf
        for strength in _STRENGTHS:
            fits.append(
                _propagate(
                    ProbitPosterior(float(strength), curvature, degree, precisions, shifts), dots, signs
                )
            )
            precisions, shifts, best = fits[-1].precisions, fits[-1].shifts, max(best, fits[-1].log_evidence)
            if fits[-1].log_evidence < best - 4:  # the evidence has one peak in s
                break
    logs = np.array([fit.log_evidence for fit in fits])
    weights = np.exp(logs - logs.max())
    kept = np.flatnonzero(weights > 0.02)
    return [fits[index] for index in kept], weights[kept] / weights[kept].sum()


def _propagate(fit: ProbitPosterior, dots: Floats, signs: Floats) -> ProbitPosterior:
    """Damped parallel updates; Rasmussen and Williams's sites and evidence."""
    prior, precisions, shifts = fit.prior(dots), fit.precisions, fit.shifts
    previous = math.inf
    for _ in range(30):
        fit = replace(fit, precisions=precisions, shifts=shifts)
        whitener, half_log_determinant = fit.whitener(prior)
        # Leave-one-out means and variances, from the inverse of prior + site variances.
        whitened = whitener @ (shifts / precisions)
        inverse_diagonal = np.einsum("ij,ij->j", whitener, whitener)
        surprise = whitener.T @ whitened / inverse_diagonal
        mean = shifts / precisions - surprise
        variance = np.maximum(1 / inverse_diagonal - 1 / precisions, 1e-6)
        spread = np.sqrt(1 + variance)
        score = signs * mean / spread
        log_likelihoods = log_ndtr(score)
        log_evidence = float(
            log_likelihoods.sum()
            + (np.log1p(variance * precisions).sum() + surprise**2 @ inverse_diagonal - whitened @ whitened)
            / 2
            - half_log_determinant
        )
        if abs(log_evidence - previous) < 0.03:
            break
        previous = log_evidence
        hazard = np.exp(-(score**2) / 2 - log_likelihoods) / math.sqrt(2 * math.pi)
        slope, bend = signs * hazard / spread, hazard * (score + hazard) / spread**2
        precisions = 0.2 * precisions + 0.8 * np.maximum(bend / (1 - variance * bend), 1e-7)
        shifts = 0.2 * shifts + 0.8 * (slope + mean * bend) / (1 - variance * bend)
    return replace(fit, log_evidence=log_evidence, misses=ndtr(-score))
