"""Checks and conversions of the classifier's inputs."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.kernel import Kernel, libsvm_series, paper_series
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.rows import Matrix
from svmcurves._solver.training_set import measure_rows, scale_rows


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


def compact(X: Matrix, memory: float) -> tuple[Matrix, Indices | None]:
    """Drop a sparse matrix's empty columns, and make it dense where that is faster and fits."""
    if not sparse.issparse(X):
        return X, None
    columns = np.unique(X.indices).astype(np.int64) if X.nnz else np.zeros(1, np.int64)
    X = take_columns(X, columns)
    cells = X.shape[0] * len(columns)
    worthwhile = len(columns) <= 100 or X.nnz > 0.02 * cells
    return (X.toarray() if worthwhile and 64 * cells < memory else X), columns


def kernel_and_cost(
    options: Mapping[str, Any], X: Matrix, weights: Floats, width: int
) -> tuple[Kernel, Fraction | None]:
    """The kernel and C (None for the hard margin) that the options mean on these rows, held exactly."""
    degree = checks.integer("degree", options["degree"], 1, checks.MAX_DEGREE)
    mapping, gamma, coef0 = checks.mapping(options["mapping"]), options["gamma"], options["coef0"]
    exponent, mean_square = measure_rows(X, weights)
    mean_square = mean_square or Fraction(1)
    if gamma is None:
        if coef0 is not None:
            raise DataError(
                "coef0 belongs to LIBSVM's kernel. Give gamma as well; SVC's default is gamma='scale'."
            )
        factors = {"normalized": 1 / mean_square, "unnormalized": Fraction(1)}
        series = paper_series(
            degree, factors[mapping] if isinstance(mapping, str) else Fraction(mapping) ** 2
        )
    else:
        if mapping != "normalized":
            raise DataError("gamma selects LIBSVM's kernel, and mapping the paper's. Give only one of them.")
        coef0 = 0.0 if coef0 is None else checks.number("coef0", coef0)
        gamma = _gamma(gamma, X, weights, width, exponent)
        series = libsvm_series(degree, gamma, coef0, fit_intercept=options["fit_intercept"])
    kernel = Kernel.scaled(series, exponent)
    if isinstance(options["C"], str):
        checks.choice("C, unless a number,", options["C"], ["auto"])
        return kernel, 1 / mean_square if gamma is None else Fraction(1)
    C = checks.positive("C", options["C"], allow_inf=True)
    return kernel, None if math.isinf(C) else Fraction(C)


def _gamma(gamma: object, X: Matrix, weights: Floats, width: int, exponent: int) -> Fraction:
    if not isinstance(gamma, str):
        return Fraction(checks.positive("gamma", gamma))
    if checks.choice("gamma, unless a number,", gamma, ["scale", "auto"]) == "auto":
        return Fraction(1, width)
    # The variance of all cells, with rows counted by their weights. Absent cells are zeros.
    X, shares = scale_rows(X, exponent), weights / weights.sum() / width
    if sparse.issparse(X):
        values, shares = X.data, np.repeat(shares, np.diff(X.indptr))
    else:
        values, shares = X.ravel(), np.repeat(shares, X.shape[1])
    mean = float(shares @ values)
    absent = max(1 - float(shares.sum()), 0) if values.size < width * len(weights) else 0
    variance = float(shares @ (values - mean) ** 2) + absent * mean**2
    constant = variance <= (1e-15 * mean) ** 2
    return Fraction(1) if constant else 1 / (width * Fraction(variance) * Fraction(4) ** exponent)
