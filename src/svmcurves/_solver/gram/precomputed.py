"""A kernel matrix that the user supplies. A row in standard form is its place in that matrix."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats, Indices
from svmcurves._solver import blas
from svmcurves._solver.gram.scaled import ScaledKernel, Tiler
from svmcurves._solver.jit import compiled

MAX_ROWS = 30_000  # the matrix and its factor then take 14 GB, and the factor several minutes
_PANEL = 384
_ROUNDED = (
    1e-12  # negative eigenvalues up to this share of the diagonal are within the active set's own shift
)
_CANCELLED = 1e-9  # as in a centred matrix, or distances from |x|² + |y|² − 2 x·y
_SINGLE = 4 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True, eq=False, kw_only=True)
class PrecomputedKernel(ScaledKernel):
    matrix: Floats = field(default_factory=lambda: np.empty((0, 0)))  # a fitted model keeps none
    added: float = 0.0

    @classmethod
    def of(cls, matrix: Floats) -> "PrecomputedKernel":
        """Checks a finite matrix in full, since a duality gap proves nothing about an indefinite one."""
        if matrix.shape[0] != matrix.shape[1]:
            raise DataError(
                f"A precomputed kernel matrix must be square, but its shape is {matrix.shape}. Pass the "
                "kernel's values between all training rows."
            )
        check_size(len(matrix))
        largest = max(float(matrix.max()), -float(matrix.min()))
        exponent = math.frexp(largest)[1] // 2 * 2
        asymmetry, is_single = _inspect(matrix)
        if asymmetry > (_SINGLE * 8 if is_single else 1e-8) * largest:
            raise DataError(
                f"The kernel matrix is not symmetric: K[i, j] and K[j, i] differ by up to {asymmetry:.3g}. "
                "Its rows and columns must be the same examples, in the same order."
            )
        if asymmetry > 1e-14 * largest:
            matrix = matrix / 2 + matrix.T / 2
        for ridge in (_ROUNDED, _CANCELLED, *[_SINGLE * math.sqrt(len(matrix))] * is_single):
            if _is_positive_definite(matrix, exponent, ridge):
                return cls(matrix=matrix, exponent=exponent, added=0.0 if ridge == _ROUNDED else ridge)
        raise DataError(
            "The kernel matrix is indefinite: it has a negative eigenvalue beyond its rounding error, so no "
            "margin or optimum exists. Use a positive semidefinite kernel, or set those eigenvalues to zero."
        )

    @property
    def ridge(self) -> float:
        return self.added

    def without_data(self) -> ScaledKernel:
        return PrecomputedKernel(exponent=self.exponent)

    def on_new_rows(self, X: Matrix) -> tuple[ScaledKernel, Matrix]:
        return replace(self, matrix=X), places(len(X))

    def against(self, sources: Matrix, *, single: bool = False) -> Tiler:
        columns, unit = sources[:, 0].astype(np.int64), math.ldexp(1.0, -self.exponent)

        def tile(X: Matrix) -> Floats:
            out = np.empty((len(X), len(columns)))
            _gather(self.matrix, X[:, 0].astype(np.int64), columns, unit, self.added, out)
            return out

        return tile

    def diagonal(self, X: Matrix) -> Floats:
        own = self.matrix.diagonal()[X[:, 0].astype(np.int64)]
        return np.asarray(np.ldexp(np.maximum(own, 0) * (1 + self.added), -self.exponent))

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


def _inspect(matrix: Floats) -> tuple[float, bool]:
    """The largest asymmetry, and whether the values were computed in single precision."""
    asymmetry, is_single = 0.0, True
    with np.errstate(over="ignore"):
        for at in range(0, len(matrix), _PANEL):
            strip = matrix[at : at + _PANEL, at:]
            asymmetry = max(asymmetry, float(np.abs(strip - matrix[at:, at : at + _PANEL].T).max()))
            is_single = is_single and bool(np.all(strip.astype(np.float32) == strip))
    return asymmetry, is_single


def _is_positive_definite(matrix: Floats, exponent: int, ridge: float) -> bool:
    """Cholesky's method with the ridge added, in panels so that Ctrl-C gets its turn."""
    upper = np.ldexp(matrix, -exponent)
    np.einsum("ii->i", upper)[:] += ridge * np.maximum(upper.diagonal(), 1e-6)
    for at in range(0, len(upper), _PANEL):
        strip, corner = upper[:at, at : at + _PANEL], upper[at : at + _PANEL, at : at + _PANEL]
        if at:
            blas.solve_transposed(upper[:at, :at], strip)
            blas.subtract_gram(corner, strip)
        if not blas.cholesky(corner):
            return False
    return True


@compiled
def _gather(matrix: Floats, rows: Indices, columns: Indices, unit: float, ridge: float, out: Floats) -> None:
    for i in range(len(rows)):
        row = matrix[rows[i]]
        for j in range(len(columns)):
            out[i, j] = row[columns[j]] * (unit + unit * ridge * (rows[i] == columns[j]))
