"""Operations on rows that may be dense or sparse."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from svmcurves._core.types import Floats, Indices

Matrix: TypeAlias = Any  # a C-ordered array, or a canonical CSR array


def squared_norms(X: Matrix) -> Floats:
    if sparse.issparse(X):
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.asarray(np.einsum("ij,ij->i", X, X))


def dense(X: Matrix) -> Floats:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def scale_rows(X: Matrix, exponent: int) -> Matrix:
    """X / 2^exponent, exactly."""
    if sparse.issparse(X):
        return sparse.csr_array((scale_rows(X.data, exponent), X.indices, X.indptr), shape=X.shape)
    return X * 2.0**-exponent if abs(exponent) < 1000 else np.ldexp(X, -exponent)


def canonical(X: Matrix) -> Matrix:
    """Float64 rows. Sparse ones are copied with sorted indices, repeats summed and no stored zeros."""
    if not sparse.issparse(X):
        return np.ascontiguousarray(X, np.float64)
    X = sparse.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


def take_columns(X: Matrix, columns: Indices) -> Matrix:
    """Sorted columns of canonical rows, at a cost that does not depend on a sparse matrix's width."""
    if not sparse.issparse(X):
        return X.take(columns, axis=1)
    places = np.minimum(np.searchsorted(columns, X.indices), len(columns) - 1)
    kept = columns[places] == X.indices
    starts = np.r_[0, np.cumsum(kept)][X.indptr]
    return sparse.csr_array((X.data[kept], places[kept], starts), shape=(X.shape[0], len(columns)))
