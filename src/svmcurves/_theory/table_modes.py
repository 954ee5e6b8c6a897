"""The modes' side of a table's equations: how a force on one row moves the fields of the others.

With the springs A, that response is G = Z (I + ZᵀAZ)⁻¹ Zᵀ. An intercept is one more feature.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from svmcurves._core.types import Floats, Indices
from svmcurves._tasks.row_features import RowFeatures

LEAST_SLACK = 1e-9  # keeps the division by a row's slack finite
_LEAST_SPRING = 1e-9  # of 1/K(x, x). It changes no result, and keeps G's diagonal clear of cancellation
_MOST_LEVERAGE = 1e13  # of A × K(x, x), past which double precision has lost the penalty
# Of the largest response over the median. Within it the scatter needs only single precision; beyond it, a far
# row's would be lost in cancellation.
_MOST_SINGLE_RANGE = 1e4
_MOST_SAMPLED = 64  # rows of G from which the neighbourhood is judged
_SAMPLED_CELLS = 1 << 18  # and their cells


class SingularError(Exception):
    """The penalty is lost in rounding."""


class _Neighbourhood(NamedTuple):
    """How few other rows decide a row's field, in a sample of rows. The sums leave the row itself out."""

    concentration: float  # the median of Σ G⁴/(Σ G²)², which is 1/n for n equal neighbours
    crowding: float  # the mean of Σ (A G²)², over the square of the row's response


@dataclass(frozen=True, eq=False)
class RowResponse:
    own: Floats  # G's diagonal
    slack: Floats  # 1 − A × that
    mean: Floats  # G · pull
    variance: Floats  # (G ∘ G) · B
    neighbourhood: _Neighbourhood
    shared: Floats  # what a row's variance loses if each student's own mean field is taken from it


def respond(features: RowFeatures, sites: Floats, intercept_penalty: float | None) -> RowResponse:
    """`sites` is [3, row]: the springs A, the powers B of the random pulls, and the mean pulls."""
    if not np.max(sites[0] * features.diagonal) < _MOST_LEVERAGE:
        raise SingularError
    if features.is_matrix:
        return _from_matrix(features, sites, intercept_penalty)
    return _from_features(features, sites, intercept_penalty)


def mean_squared_norm(features: RowFeatures, sites: Floats, intercept_penalty: float | None) -> float:
    """Return E|w|² of listed features, as a sum of squares."""
    upper, U = _whitened(features.values, sites[0], intercept_penalty)
    first_weight = 0 if intercept_penalty is None else 1
    gain = blas.dtrsm(1.0, upper, U.T)[first_weight:]
    return float(np.sum((gain @ sites[2]) ** 2) + np.sum(gain**2 @ sites[1]))


def _whitened(Z: Floats, springs: Floats, intercept_penalty: float | None) -> tuple[Floats, Floats]:
    """Return R with RᵀR = I + ZᵀAZ, and U = Z R⁻¹. An intercept is the first feature."""
    penalty = np.ones(Z.shape[1])
    if intercept_penalty is not None:
        Z = np.column_stack([np.ones(len(Z)), Z])
        penalty = np.r_[intercept_penalty, penalty]
    stiff = springs > _LEAST_SPRING * springs.mean()
    weighted = Z[stiff] * np.sqrt(springs[stiff])[:, None]
    upper, failed = lapack.dpotrf(weighted.T @ weighted + np.diag(penalty))
    if failed:
        raise SingularError
    return upper, blas.dtrsm(1.0, upper, Z.T, trans_a=1).T


def _from_features(features: RowFeatures, sites: Floats, intercept_penalty: float | None) -> RowResponse:
    springs, powers, pulls = sites
    U = _whitened(features.values, springs, intercept_penalty)[1]
    own = np.einsum("ij,ij->i", U, U)
    mean = U @ (pulls @ U)
    precision = np.float32 if own.max() < _MOST_SINGLE_RANGE * np.median(own) else np.float64
    unit = np.sqrt(own.max())
    largest = powers.max() or 1.0
    pulling = powers > 1e-9 * powers.mean()
    slack = 1 - springs * own
    shared = _shared(lambda x: U @ (x @ U), own, slack, powers)
    U = (U / unit).astype(precision)
    weighted = U[pulling] * np.sqrt(powers[pulling] / largest).astype(precision)[:, None]
    variance = np.einsum("ij,ij->i", U @ (weighted.T @ weighted), U).astype(float) * largest * unit**4
    squares = np.square((U[_sampled(len(U))] @ U.T) * unit**2, dtype=float)
    return RowResponse(own, slack, mean, variance, _neighbourhood(squares, own, slack, springs), shared)


def _from_matrix(features: RowFeatures, sites: Floats, intercept_penalty: float | None) -> RowResponse:
    """With H = (I + A^½ K A^½)⁻¹, G is A^−½ (I − H) A^−½."""
    springs, powers, pulls = sites
    springs = np.maximum(springs, _LEAST_SPRING / (features.diagonal + 1e-3 * features.diagonal.mean()))
    roots = np.sqrt(springs)
    matrix = features.values * roots
    matrix *= roots[:, None]
    np.einsum("ii->i", matrix)[:] += 1
    factor, failed = lapack.dpotrf(matrix.T, overwrite_a=1)
    if failed:
        raise SingularError
    G = lapack.dpotri(factor, overwrite_c=1)[0]  # only its upper triangle is used, and the lower is zero
    slack = G.diagonal().copy()
    unexplained = blas.dsymv(1.0, G, roots) / roots
    np.einsum("ii->i", G)[:] -= 1
    G /= -roots
    G /= roots[:, None]
    if intercept_penalty is not None:
        stiffness = springs @ unexplained + intercept_penalty
        G = blas.dsyr(1 / stiffness, unexplained, a=G, overwrite_a=1)
        slack -= springs * unexplained**2 / stiffness
    own = G.diagonal().copy()
    mean = blas.dsymv(1.0, G, pulls)
    shared = _shared(lambda x: blas.dsymv(1.0, G, x), own, slack, powers)
    variance = blas.dsymv(1.0, np.square(G, out=G), powers)
    rows = _sampled(len(G))
    neighbourhood = _neighbourhood(G[rows] + G[:, rows].T, own, slack, springs)
    return RowResponse(own, slack, mean, variance, neighbourhood, shared)


def _sampled(count: int) -> Indices:
    """Return evenly spread rows, whose whole rows of G cost little."""
    return np.arange(0, count, math.ceil(count / min(_MOST_SAMPLED, _SAMPLED_CELLS // count + 1)))


def _neighbourhood(squares: Floats, own: Floats, slack: Floats, springs: Floats) -> _Neighbourhood:
    """Measure the neighbourhood from the sampled rows of G ∘ G, which it overwrites."""
    rows = _sampled(len(own))
    squares[np.arange(len(rows)), rows] = 0
    totals = squares.sum(axis=1) + 1e-300
    squares /= totals[:, None]
    squares *= squares
    scales = totals / (own[rows] * np.maximum(slack[rows], LEAST_SLACK) + 1e-300)
    return _Neighbourhood(
        float(np.median(squares.sum(axis=1))), float(np.mean(squares @ springs**2 * scales**2))
    )


def _shared(times_G: Callable[[Floats], Floats], own: Floats, slack: Floats, powers: Floats) -> Floats:
    """Return 2 Cov(h, mean h) − Var(mean h), where no row's own term counts in its field h."""
    gain = 1 / np.maximum(slack, LEAST_SLACK)
    on_mean = (times_G(gain) - own * gain) / len(own)  # of a unit force on each row
    pulls = powers * on_mean
    return np.asarray(2 * gain * (times_G(pulls) - own * pulls) - pulls @ on_mean)
