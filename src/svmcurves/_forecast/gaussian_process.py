"""A probit Gaussian process, fitted by expectation propagation."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.special import log_ndtr, ndtr

from svmcurves._core.types import Floats

_DAMPING = 0.2  # the share of the old site that an update keeps; parallel updates oscillate without it
_MOST_SWEEPS = 30


@dataclass(frozen=True, eq=False)
class Sites:
    """The Gaussian factors that stand in for the labels. The probit's noise has variance 1."""

    precisions: Floats
    shifts: Floats  # their precisions times their means
    log_evidence: float = 0.0
    held_out: Floats | None = None  # each row's leave-one-out probability of the positive label

    @classmethod
    def first_guess(cls, signs: Floats) -> "Sites":
        return cls(np.full(len(signs), 0.3), 0.4 * signs)

    def whitener(self, prior: Floats) -> tuple[Floats, float]:
        """W with WᵀW = (prior + site variances)⁻¹, and half the log-determinant of the evidence."""
        roots = np.sqrt(self.precisions)
        lower = cholesky(np.eye(len(roots)) + roots[:, None] * prior * roots, lower=True, check_finite=False)
        inverse, _ = lapack.dtrtri(lower, lower=1)
        return inverse * roots, np.log(lower.diagonal()).sum()

    def posterior(self, prior: Floats) -> tuple[Floats, Floats]:
        """Mean and covariance of the field on the labelled rows."""
        explained = self.whitener(prior)[0] @ prior
        covariance = prior - explained.T @ explained
        return covariance @ self.shifts, covariance

    def predict(self, prior: Floats, cross: Floats, own: Floats) -> Floats:
        """P(positive) for new rows, given their prior covariances with the labelled rows and variances."""
        whitener = self.whitener(prior)[0]
        explained = cross @ whitener.T
        variances = np.maximum(own - np.sum(explained**2, axis=1), 0)
        means = explained @ (whitener @ (self.shifts / self.precisions))
        return np.asarray(ndtr(means / np.sqrt(1 + variances)))


def propagate(prior: Floats, signs: Floats, sites: Sites, tolerance: float = 0.03) -> Sites:
    """Rasmussen and Williams's sites and evidence. It stops when the log evidence moves by `tolerance`."""
    precisions, shifts, previous = sites.precisions, sites.shifts, math.inf
    for _ in range(_MOST_SWEEPS):
        sites = Sites(precisions, shifts)
        whitener, half_log_determinant = sites.whitener(prior)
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
        if abs(log_evidence - previous) < tolerance:
            break
        previous = log_evidence
        hazard = np.exp(-(score**2) / 2 - log_likelihoods) / math.sqrt(2 * math.pi)
        slope, bend = signs * hazard / spread, hazard * (score + hazard) / spread**2
        precisions = _DAMPING * precisions + (1 - _DAMPING) * np.maximum(bend / (1 - variance * bend), 1e-7)
        shifts = _DAMPING * shifts + (1 - _DAMPING) * (slope + mean * bend) / (1 - variance * bend)
    return replace(sites, log_evidence=log_evidence, held_out=ndtr(mean / spread))
