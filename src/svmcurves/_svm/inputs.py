"""Checks and conversions of an estimator's inputs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.rows import dense
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.gram.precomputed import check_size
from svmcurves._solver.training import TrainingSet

_LABELS_SHOWN = 6
_LARGEST_TARGET = 1e150  # the objective grows as its square


def is_plain(X: Any, *outcomes: Any, has_classes: bool) -> bool:
    """Whether X is a finite float64 matrix, and the outcomes (if given) one fitting number for each row."""
    is_csr = sparse.issparse(X) and X.format == "csr"
    if not (type(X) is np.ndarray or is_csr) or X.dtype != np.float64 or X.ndim != 2 or 0 in X.shape:
        return False
    for y in outcomes:
        if type(y) is not np.ndarray or y.shape != X.shape[:1] or y.dtype.kind not in "biuf":
            return False
        if y.dtype.kind == "f" and (not np.isfinite(y).all() or (has_classes and (y != y.round()).any())):
            return False
    with np.errstate(all="ignore"):  # a sum that overflows only sends the rows the slow way
        return math.isfinite((X.data if is_csr else X).sum())


def refuse_missing_outcomes(y: Any, *, has_classes: bool) -> None:
    """scikit-learn's messages for None, NA and NaN among text say neither what is wrong nor where."""
    if y is None or sparse.issparse(y):
        return
    is_missing = np.ravel(pd.isna(np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)))
    if is_missing.any():
        noun = "labels" if has_classes else "targets"
        raise DataError(
            f"y has missing {noun} (None, NA or NaN): {is_missing.sum():,} of them, the first in row "
            f"{is_missing.argmax()}. Drop those rows."
        )


def advice_on_text(X: Any) -> str:
    """For the message about rows that were refused. It is empty unless they are a raw table."""
    for name, column in X.items() if isinstance(X, pd.DataFrame) else ():
        try:
            column.dropna().astype(np.float64)
        except (TypeError, ValueError):
            return (
                f"\nColumn {name!r} does not hold numbers. For a raw table, use "
                "make_pipeline(svmcurves.TablePreparer(), model)."
            )
    return ""


def outcomes_of_any_rows(X: Any, y: Any, *, has_classes: bool) -> Any:
    """The checked outcomes, where the rows are whatever a kernel function takes, such as strings."""
    refuse_missing_outcomes(y, has_classes=has_classes)
    try:
        check_consistent_length(X, y)
        y = column_or_1d(y, warn=True)
        if has_classes:
            check_classification_targets(y)
    except ValueError as error:
        raise DataError(str(error)) from None
    check_size(len(y))
    return y


def kernel_matrix(function: Any, X: Any, training_rows: Any, training_size: int) -> Floats:
    """The checked values of a user's kernel function."""
    try:
        returned = function(X, training_rows)
    except TypeError as error:
        raise DataError(
            f"The kernel function must take two sets of rows, and return their matrix. It raised: {error}"
        ) from error
    values = np.asarray(dense(returned))
    expected = X.shape[0] if hasattr(X, "shape") else len(X), training_size
    if values.shape != expected or values.dtype.kind not in "biuf":
        raise DataError(
            f"The kernel function must return a matrix of real numbers with shape {expected}, one for "
            f"each pair of rows, which is square in fitting. It returned shape {values.shape} of "
            f"{values.dtype}."
        )
    if not np.isfinite(values).all():
        first, second = np.argwhere(~np.isfinite(values))[0]
        cause = "NaN" if np.isnan(values[first, second]) else "infinity"
        raise DataError(f"The kernel function returned {cause} for row {first} and training row {second}.")
    return values


def group_numbers(groups: Any, training: TrainingSet) -> Indices | None:
    """A number for each training row's group, if groups are given."""
    if groups is None:
        return None
    size = training.X.shape[0]
    if np.ndim(groups) != 1 or len(groups) != size:
        raise DataError(f"groups has shape {np.shape(groups)}, but there are {size} rows.")
    values = np.asarray(groups, object) if isinstance(groups, list) else np.asarray(groups)
    numbers = pd.factorize(values, sort=True)[0]
    if numbers.min() < 0:
        raise DataError(f"groups is missing in row {numbers.argmin()}. Give each row a group.")
    return np.asarray(numbers[training.kept])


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
                f"class_weight names {_listed(sorted(unknown, key=str))}, but the labels are "
                f"{_listed(classes.tolist())}. A key must equal a label, in its type too."
            )
        factors = [class_weight.get(label, 1.0) for label in classes.tolist()]
        return checks.positive_array("class_weight", factors, allow_zero=True)
    checks.choice("class_weight, unless a dictionary or None,", class_weight, ["balanced"])
    totals = np.bincount(codes, weights, len(classes))
    mean = totals.sum() / np.count_nonzero(totals)
    return np.asarray(np.divide(mean, totals, out=np.zeros(len(totals)), where=totals > 0))


def _listed(labels: list[Any]) -> str:
    """With their types, since the number 1 and the text "1" are easily mistaken for each other."""
    shown = [label.item() if isinstance(label, np.generic) else label for label in labels[:_LABELS_SHOWN]]
    kinds = sorted({"text" if isinstance(label, str) else type(label).__name__ for label in shown})
    more = ", ..." if len(labels) > _LABELS_SHOWN else ""
    return f"{', '.join(map(repr, shown))}{more} (of type {' and '.join(kinds)})"


def numeric_targets(y: Any) -> Floats:
    try:
        targets = np.asarray(y, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"y must hold numbers for a regression ({error}). For classes, use SVC.") from None
    if not np.abs(targets).max() < _LARGEST_TARGET:
        raise DataError(
            f"y must be finite and under {_LARGEST_TARGET:g} in size, but holds {np.abs(targets).max():g}."
        )
    return targets
