"""Checks and conversions of the classifier's inputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix, take_columns
from svmcurves._core.types import Floats, Indices
from svmcurves._solver import strategy


def is_plain(X: Any, *labels: Any) -> bool:
    """Whether X is a finite float64 matrix, and the labels (if given) one whole number for each row."""
    if (
        type(X) is not np.ndarray
        or X.dtype != np.float64
        or X.ndim != 2
        or not X.size
        or not np.isfinite(X).all()
    ):
        return False
    return all(
        type(y) is np.ndarray
        and y.shape == X.shape[:1]
        and (
            y.dtype.kind in "biu" or (y.dtype.kind == "f" and np.isfinite(y).all() and (y == y.round()).all())
        )
        for y in labels
    )


def sample_weights(sample_weight: ArrayLike | None, size: int) -> Floats:
    if sample_weight is None:
        return np.ones(size)
    if isinstance(sample_weight, int | float):
        sample_weight = np.full(size, sample_weight)
    weights = checks.positive_array("sample_weight", np.asarray(sample_weight), allow_zero=True)
    if len(weights) != size:
        raise DataError(f"sample_weight has shape {weights.shape}, but there are {size} rows.")
    if not weights.any():
        raise DataError("Every sample weight is zero, so there is nothing to fit.")
    return weights


def class_weights(class_weight: Any, classes: Any, codes: Indices, weights: Floats) -> Floats:
    """The factor for each class. "balanced" counts a row as often as its weight says."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        unknown = set(class_weight) - set(classes.tolist())
        if unknown and not set(classes.tolist()) <= set(class_weight):
            raise DataError(
                f"class_weight names {sorted(map(str, unknown))}, which are not among the labels."
            )
        factors = [class_weight.get(label, 1.0) for label in classes.tolist()]
        return checks.positive_array("class_weight", factors, allow_zero=True)
    checks.choice("class_weight, unless a dictionary or None,", class_weight, ["balanced"])
    totals = np.bincount(codes, weights, len(classes))
    mean = totals.sum() / np.count_nonzero(totals)
    return np.asarray(np.divide(mean, totals, out=np.zeros(len(totals)), where=totals > 0))


def compact(X: Matrix, memory: float) -> tuple[Matrix, Indices | None]:
    """Drop a sparse matrix's empty columns, and make it dense where that is faster and fits."""
    if not sparse.issparse(X):
        return X, None
    columns = np.unique(X.indices).astype(np.int64) if X.nnz else np.zeros(1, np.int64)
    X = take_columns(X, columns)
    return (X.toarray() if strategy.prefers_dense(X, memory) else X), columns


def with_empty_column(X: Matrix) -> Matrix:
    """For the length that new rows have in the dropped columns."""
    if sparse.issparse(X):
        return sparse.csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], X.shape[1] + 1))
    return np.column_stack([X, np.zeros(len(X))])
