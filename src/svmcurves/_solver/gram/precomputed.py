"""A kernel matrix that the user supplies. A row in standard form is its place in that matrix."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats
from svmcurves._solver.gram.scaled import ScaledKernel, Tiler

MAX_ROWS = 30_000  # the matrix and a copy then take 14 GB
_TESTED_ROWS = 500  # the test for definiteness grows as their cube, and would soon cost more than a fit
_PANEL = 384  # rows that are compared with their columns at once
_ASYMMETRY = 1e-3  # of the largest value: what rounding to a few decimals can leave
# Of the diagonal: a negative eigenvalue as in a centred matrix, or one from |x|² + |y|² − 2 x·y.
_CANCELLED = 1e-9
_SINGLE = 4 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True, eq=False, kw_only=True)
class PrecomputedKernel(ScaledKernel):
    matrix: Floats = field(default_factory=lambda: np.empty((0, 0)))  # a fitted model keeps none
    offsets: Floats | None = None  # what centring took from each row and column of the user's matrix

    @classmethod
    def of(cls, matrix: Floats, *, fit_intercept: bool) -> "PrecomputedKernel":
        """A duality gap proves nothing about an indefinite matrix, so an evenly spread sample is tested.

        With an intercept Σ β = 0, and it suffices that the centred matrix be positive semidefinite.
        """
        if matrix.shape[0] != matrix.shape[1]:
            raise DataError(
                f"A precomputed kernel matrix must be square, but its shape is {matrix.shape}. Pass the "
                "kernel's values between all training rows."
            )
        check_size(len(matrix))
        matrix = np.ascontiguousarray(matrix, np.float64)
        chosen = np.linspace(0, len(matrix) - 1, min(len(matrix), _TESTED_ROWS)).astype(np.int64)
        sample = matrix[chosen].take(chosen, axis=1)
        largest = max(float(np.abs(sample).max()), float(np.abs(matrix.diagonal()).max()))
        exponent = math.frexp(largest)[1] // 2 * 2
        matrix = _symmetric(matrix, largest)
        with np.errstate(over="ignore"):
            is_single = np.array_equal(sample.astype(np.float32), sample)
        ridge = _SINGLE * math.sqrt(len(sample)) if is_single else _CANCELLED
        sample = np.ldexp(sample, -exponent)
        if _is_positive_definite(sample, ridge):
            return cls(matrix=matrix, exponent=exponent)
        if fit_intercept and _is_positive_definite(_centred(sample)[0], ridge):
            matrix, offsets = _centred(matrix)
            return cls(matrix=matrix, offsets=offsets, exponent=exponent)
        return cls(matrix=matrix, exponent=exponent, is_definite=False)

    @property
    def given_matrix(self) -> Floats:
        return self.matrix

    def intercept_shifts(self, X: Matrix) -> Floats | None:
        if self.offsets is None:
            return None
        return np.asarray(np.ldexp(self.offsets[X[:, 0].astype(np.int64)], -self.exponent))

    def without_data(self) -> ScaledKernel:
        return PrecomputedKernel(exponent=self.exponent)

    def on_new_rows(self, X: Matrix) -> tuple[ScaledKernel, Matrix]:
        return replace(self, matrix=X), places(len(X))

    def against(self, sources: Matrix) -> Tiler:
        columns, unit = sources[:, 0].astype(np.int64), math.ldexp(1.0, -self.exponent)

        return lambda X: unit * self.matrix[X[:, 0].astype(np.int64)].take(columns, axis=1)

    def diagonal(self, X: Matrix) -> Floats:
        own = self.matrix.diagonal()[X[:, 0].astype(np.int64)]
        return np.asarray(np.ldexp(own, -self.exponent))

    def record(self) -> dict[str, Any]:
        return {"precomputed": True, "exponent": self.exponent}


def places(count: int) -> Floats:
    return np.arange(count, dtype=np.float64)[:, None]


def check_size(rows: int) -> None:
    if rows > MAX_ROWS:
        raise DataError(
            f"A precomputed or callable kernel takes at most {MAX_ROWS:,} rows, not {rows:,}. "
            "Use one of svmcurves.kernels, which need no matrix."
        )


def _symmetric(matrix: Floats, largest: float) -> Floats:
    """uᵀKv = vᵀKu for random vectors shows symmetry in one pass. Comparing all cells takes several."""
    probes = np.random.default_rng(0).standard_normal((2, len(matrix))) / len(matrix)
    products = probes @ matrix @ probes.T
    if abs(products[0, 1] - products[1, 0]) <= 1e-14 * largest / len(matrix):
        return matrix
    strips = (slice(at, at + _PANEL) for at in range(0, len(matrix), _PANEL))
    asymmetry = max(float(np.abs(matrix[strip] - matrix[:, strip].T).max()) for strip in strips)
    if asymmetry > _ASYMMETRY * largest:
        raise DataError(
            f"The kernel matrix is not symmetric: K[i, j] and K[j, i] differ by up to {asymmetry:.3g}. "
            "Its rows and columns must be the same examples, in the same order."
        )
    return matrix / 2 + matrix.T / 2 if asymmetry > 1e-14 * largest else matrix


def _centred(matrix: Floats) -> tuple[Floats, Floats]:
    """K[i, j] − offsets[i] − offsets[j], whose rows sum to zero, and the offsets."""
    means = matrix.mean(axis=1)
    offsets = means - means.mean() / 2
    centred = matrix - offsets
    centred -= offsets[:, None]
    return centred, offsets


def _is_positive_definite(matrix: Floats, ridge: float) -> bool:
    """Of a matrix whose largest value is about 1."""
    shifted = matrix + np.diag(ridge * np.maximum(matrix.diagonal(), 1e-3))
    return bool(lapack.dpotrf(shifted.T, overwrite_a=True)[1] == 0)
