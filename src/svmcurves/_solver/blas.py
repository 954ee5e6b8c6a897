"""BLAS and LAPACK for compiled code.

The matrices here have contiguous rows, so Fortran sees them transposed.
"""

from typing import Any

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._solver.intrinsics import fortran
from svmcurves._solver.jit import inner

_dgemm, _sgemm, _sgemv = (fortran("blas", name) for name in ("dgemm", "sgemm", "sgemv"))
_dtrsm, _dsyrk, _dpotrf = fortran("blas", "dtrsm"), fortran("blas", "dsyrk"), fortran("lapack", "dpotrf")
_PLAIN, _TRANSPOSED, _LOWER, _RIGHT = map(ord, "NTLR")
_WORTH_A_CALL = 1000  # products; a loop takes fewer sooner than BLAS would start


@inner
def copy(values: Floats, out: Floats) -> None:
    for k in range(len(values)):
        out[k] = values[k]


@inner
def add_multiple(factor: Any, row: Floats, total: Floats) -> None:
    for k in range(len(total)):
        total[k] += factor * row[k]


@inner
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for k in range(len(second)):
        total += first[k] * second[k]
    return total


@inner
def inner_products(left: Floats, rows: int, right: Floats, columns: int, width: int, out: Floats) -> None:
    """out[rows, columns] ← left[rows, width] right[columns, width]ᵀ, on flat arrays."""
    if rows * columns * (width + 8) < _WORTH_A_CALL:
        for i in range(rows):
            for j in range(columns):
                out[i * columns + j] = dot(left[i * width :], right[j * width : (j + 1) * width])
        return
    _dgemm((_TRANSPOSED, _PLAIN, columns, rows, width, 1.0, right, width, left, width, 0.0, out, columns))


@inner
def rough_product(left: Floats, rows: int, right: Floats, columns: int, width: int, out: Floats) -> None:
    """out[rows, columns] ← left[rows, width] right[width, columns], on flat arrays in single precision."""
    one, zero = np.float32(1), np.float32(0)
    if rows == 1 and columns * width < 2 * _WORTH_A_CALL:
        for j in range(columns):
            out[j] = 0
        for k in range(width):
            add_multiple(left[k], right[k * columns :], out[:columns])
    elif rows == 1:  # a matrix product would first copy `right`
        _sgemv((_PLAIN, columns, width, one, right, columns, left, 1, zero, out, 1))
    else:
        _sgemm((_PLAIN, _PLAIN, columns, rows, width, one, right, columns, left, width, zero, out, columns))


@inner
def extend_cholesky(upper: Floats, old: int, new: int) -> bool:
    """Given the factor of upper[:old, :old], turn the next columns up to `new` into the factor's, in place.

    False if the matrix is not positive definite.
    """
    stride, count = upper.shape[1], new - old
    strip, corner = upper[0, old:], upper[old, old:]
    if old:
        _dtrsm((_RIGHT, _LOWER, _TRANSPOSED, _PLAIN, count, old, 1.0, upper, stride, strip, stride))
        _dsyrk((_LOWER, _PLAIN, count, old, -1.0, strip, stride, 1.0, corner, stride))
    return bool(_dpotrf((_LOWER, count, corner, stride, 0)) == 0)
