"""Finding equal rows, by a hash that sparse and dense rows agree on."""

import numpy as np
from scipy import sparse

from svmcurves._core.rows import Matrix, squared_norms
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.builds import core


def distinct_rows(X: Matrix, keys: Indices, outcomes: Floats) -> tuple[Indices, Indices, Indices]:
    """One of each set of rows that agree in their outcome too, and each row's place among those.

    They are sorted by hash, which gives the solver the same random order however the user's rows came. The
    third result lists the places whose row equals the next but for its outcome.
    """
    order = keys.argsort()
    ordered = keys[order]
    twins = (ordered[1:] == ordered[:-1]).nonzero()[0]
    is_first, conflicts = np.ones(len(order), bool), twins
    if len(twins):
        order = np.lexsort((outcomes, keys))
        twins = twins[squared_norms(1.0 * (X[order[twins]] != X[order[twins + 1]])) == 0]
        agree = outcomes[order[twins]] == outcomes[order[twins + 1]]
        is_first[twins[agree] + 1], conflicts = False, twins[~agree]
    origin = np.empty(len(order), np.int64)
    origin[order] = is_first.cumsum() - 1
    return order[is_first], origin, origin[order[conflicts]]


def row_keys(X: Matrix, columns: Indices | None = None) -> Indices:
    """A 64-bit hash of each row. Given the `columns`' numbers, dropping empty ones changes no hash."""
    if sparse.issparse(X):
        numbers = X.indices if columns is None else columns[X.indices]
        return np.asarray(core.hash_rows(X.data, numbers, X.indptr, False))
    numbers = np.arange(X.shape[1]) if columns is None else columns
    return np.asarray(core.hash_rows(X, numbers, X.shape[1] * np.arange(len(X) + 1), True))
