"""Testing a user's kernel. If it is indefinite, a duality gap proves nothing and the theory is wrong."""

import math

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._core.records import is_ours
from svmcurves._core.rows import Matrix, canonical
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._pairs import Columns, RowPairs

PROBED_ROWS = 300  # a kernel's matrix on so many has its eigenvalues in a few milliseconds
_ROUNDING = 1e-6  # of the largest eigenvalue


def is_definite_on(fitted: Kernel, X: Matrix, width: int) -> bool:
    """Whether it is positive semidefinite on an evenly spread sample of the rows. Ours know the answer."""
    if is_ours(fitted) or not fitted.is_definite:
        return fitted.is_definite
    sample = canonical(X[:: math.ceil(X.shape[0] / PROBED_ROWS)])
    with np.errstate(all="ignore"):
        matrix = np.asarray(fitted.values(RowPairs(sample, Columns(sample, width))), float)
    if matrix.shape != (sample.shape[0],) * 2 or not np.isfinite(matrix).all():
        raise DataError(f"The kernel {fitted!r} must give a finite number for each pair of inputs.")
    values = np.linalg.eigvalsh(matrix)
    return bool(values[0] >= -_ROUNDING * values[-1])
