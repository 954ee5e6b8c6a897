"""A labelled table with no teacher.

A training set is a subset of the rows, and the others are the test set, unless that is given apart.
"""

import hashlib
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.records import is_ours
from svmcurves._core.types import Floats
from svmcurves._tasks.covariates import hash_of
from svmcurves._tasks.kind import Kind, LabelledRows, check_definite
from svmcurves._tasks.row_features import RowFeatures
from svmcurves._tasks.spectrum import Spectrum
from svmcurves.kernels import Polynomial
from svmcurves.kernels._kernel import Kernel, check_kernel
from svmcurves.kernels._scales import RowScales, Scales
from svmcurves.kernels._stored import kernel_from_store, store_record
from svmcurves.labels._labels import MOST_CLASSES

_FEWEST_ROWS = 10  # they must make a training set and a test set
_FEWEST_A_CLASS = 5  # rows on average; labels that repeat less are a quantity, or names
_LARGEST_LABEL = 1e50  # so that fourth powers stay finite
_SAMPLED_ROWS = 1000  # their spectrum takes a fifth of a second
_MOST_REPEATS = 0.02  # of the rows

_MOST_MATRIX_ROWS = 10_000  # their kernel matrix takes 800 MB
# Of the largest K(x, x). Pivots below the first are rounding; single precision needs the second.
_LEAST_PIVOTS = 1e-13, 1e-6
_MOST_MISS = 1e-4  # of the largest value, by which the features' products may differ from the matrix
_ROWS_AT_ONCE = 512  # so that checking a matrix needs no second one


@dataclass(frozen=True, kw_only=True)
class DataSet(Kind):
    """With a precomputed or callable kernel, the rows are features that give its values as their products."""

    n_inputs: int
    n_rows: int
    digest: str
    kernel: Kernel
    arrays: tuple[Floats, Floats] | None = field(compare=False, repr=False)  # test rows last; not in a store
    is_real: bool = False
    first: int = 1  # the first row's label, if it is ±1
    names: tuple[Any, ...] = field(default=(1, -1), compare=False)
    matrix_digest: str | None = None  # of a precomputed or callable kernel's values
    test_digest: str | None = None  # of the test rows, if they are given apart

    has_teacher = False

    @classmethod
    def of(cls, X: Any, y: ArrayLike, kernel: Any, X_test: Any, y_test: Any, *, is_real: bool) -> "DataSet":
        is_matrix = isinstance(kernel, str) and kernel == "precomputed"
        is_function = callable(kernel) and not isinstance(kernel, Kernel | type)
        if is_matrix and np.ndim(X):
            _check_row_count(np.shape(X)[0])
        rows = _checked_rows("X", X, _FEWEST_ROWS)
        count, width = rows.shape
        names = (1, -1) if is_real else _class_names(y, count)
        labels = _checked_labels("y", y, count, None if is_real else names)
        if not np.ptp(labels):
            raise DataError("y is the same in every row, so nothing can be learned.")
        if is_real:
            checks.number("The largest size in y", np.abs(labels).max(), 1 / _LARGEST_LABEL, _LARGEST_LABEL)
        _warn_of_repeats(rows)
        is_signed = not is_real and len(names) == 2
        digest = hashlib.sha256(rows.astype("<f8").data)
        digest.update(np.packbits(labels == labels[0]).data if is_signed else labels.astype("<f8").data)

        test_rows = np.empty((0, width))
        test_digest = None
        if X_test is not None or y_test is not None:
            test_rows = _checked_test_rows(X_test, y_test, width)
            test_labels = _checked_labels("y_test", y_test, len(test_rows), None if is_real else names)
            test_digest = hash_of(test_rows, labels[0] * test_labels if is_signed else test_labels)
            labels = np.r_[labels, test_labels]
        matrix_digest = None
        if is_matrix or is_function:
            matrix = rows if is_matrix else _function_matrix(kernel, rows, rows)
            if is_function:
                test_rows = _function_matrix(kernel, test_rows, rows) if test_digest else np.empty((0, count))
            matrix_digest = hashlib.sha256(np.ascontiguousarray(matrix, "<f8").data).hexdigest()
            rows = _features_of_matrix(matrix, test_rows, count)
            kernel = Polynomial(1)
        elif test_digest:
            rows = np.vstack([rows, test_rows])
        _check_on_rows(check_kernel(kernel), rows)
        return cls(
            n_inputs=width,
            n_rows=count,
            digest=digest.hexdigest(),
            kernel=kernel,
            arrays=(rows, labels),
            is_real=is_real,
            first=int(labels[0]) if is_signed else 1,
            names=names,
            matrix_digest=matrix_digest,
            test_digest=test_digest,
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "DataSet":
        return cls(
            n_inputs=record["n_inputs"],
            n_rows=record["n_rows"],
            digest=record["data"],
            kernel=kernel_from_store(record["kernel"]),
            arrays=None,
            is_real=record.get("regression", False),
            first=record.get("first_sign", 1),
            names=tuple(range(record["n_classes"])) if "n_classes" in record else (1, -1),
            matrix_digest=record.get("matrix"),
            test_digest=record.get("test_digest"),
        )

    def record(self) -> dict[str, Any]:
        return self.identity() | ({"first_sign": self.first} if self.first < 0 else {})

    def identity(self) -> dict[str, Any]:
        matrix = {"matrix": self.matrix_digest} if self.matrix_digest else {}
        return (
            self.seed_record() | {"kernel": store_record(self.kernel)} | matrix | self._given("test_digest")
        )

    def seed_record(self) -> dict[str, Any]:
        regression = {"regression": True} if self.is_real else {}
        return {"data": self.digest, "n_rows": self.n_rows} | regression | self._given("n_classes")

    def describe(self) -> str:
        kernel = f"a matrix with hash {self.matrix_digest[:8]}" if self.matrix_digest else repr(self.kernel)
        parts = [f"{self.n_rows:,} rows with hash {self.digest[:8]}", f"kernel={kernel}"]
        if self.is_real:
            parts.append("regression=True")
        if self.n_classes:
            parts.append(f"{self.n_classes} classes")
        if self.test_digest:
            parts.append(f"test rows with hash {self.test_digest[:8]}")
        return ", ".join(parts)

    @property
    def n_classes(self) -> int | None:
        return len(self.names) if len(self.names) > 2 else None

    @property
    def is_shifted(self) -> bool:
        return self.test_digest is not None

    @property
    def has_real_labels(self) -> bool:
        return self.is_real

    @property
    def class_names(self) -> tuple[Any, ...]:
        return self.names

    @property
    def first_sign(self) -> int:
        return self.first

    @property
    def width(self) -> int:
        """The width of the rows that are trained on, or a bound on it."""
        return self.n_rows if self.matrix_digest else self.n_inputs

    def labelled_rows(self) -> LabelledRows:
        if self.arrays is None:
            raise DataError(
                "A store keeps only the hash of a task's rows. Build the task again with Task.from_data."
            )
        return LabelledRows(*self.arrays, self._fitted_kernel, self.n_rows)

    def check_complete(self) -> None:
        self.labelled_rows()

    @cached_property
    def _fitted_kernel(self) -> Kernel:
        assert self.arrays is not None
        scales = RowScales(self.arrays[0][: self.n_rows])
        scales.check_range()
        return self.kernel.fitted(scales)

    def spectrum(self, *, centred: bool = False) -> Spectrum:
        """The labels stand in for the teacher's field."""
        variances, powers = self._modes(1, centred=centred)
        return Spectrum(
            variances, np.ones(len(variances)), powers / variances, None, max(1 - powers.sum(), 0)
        )

    def listed_modes(self) -> Spectrum:
        return self.spectrum()

    def with_kernel(self, kernel: Kernel) -> Kind:
        if self.matrix_digest:
            raise DataError("This task keeps only its kernel's values. Build another with Task.from_data.")
        if self.arrays is not None:
            _check_on_rows(kernel, self.arrays[0])
        return replace(self, kernel=kernel)

    @property
    def payload(self) -> Any:
        return self.arrays

    def with_payload(self, payload: Any) -> Kind:
        return replace(self, arrays=payload)

    @property
    def has_random_features(self) -> bool:
        return self.kernel.has_random_features

    @property
    def has_endless_features(self) -> bool:
        return self.kernel.series(Scales(1)) is None

    def power_range(self, *, centred: bool) -> tuple[float, float]:
        """Judge by a sample of the rows, since the whole spectrum costs the cube of their number."""
        variances, _ = self._modes(math.ceil(self.n_rows / _SAMPLED_ROWS), centred=centred)
        return float(variances.sum()), float(variances.min())

    def _modes(self, step: int, *, centred: bool) -> tuple[Floats, Floats]:
        """Use each `step`th row. Many classes count as a column of 0 and 1 for each."""
        rows = self.labelled_rows()
        chosen = slice(0, self.n_rows, step)
        labels = rows.labels[chosen, None]
        if self.n_classes:
            labels = 1.0 * (labels == np.arange(self.n_classes))
        return RowFeatures.of(rows.X[chosen], rows.kernel).modes(labels, centred=centred)

    @property
    def most_examples(self) -> float:
        return self.n_rows if self.is_shifted else self.n_rows - 1

    def check_sizes(self, sizes: Floats) -> None:
        if sizes.max().round() > self.most_examples:
            tested = "" if self.is_shifted else ", and some must be left to test on"
            raise DataError(
                f"A training set is a subset of the {self.n_rows:,} rows{tested}, "
                f"so {sizes.max():,.0f} examples are too many. For sizes beyond the table, use forecast."
            )


def _checked_rows(name: str, X: Any, fewest: int) -> Floats:
    remedy = "TablePreparer fills missing cells and encodes text."
    if sparse.issparse(X):
        raise DataError(f"{name} is sparse. Pass {name}.toarray().")
    try:
        if np.iscomplexobj(X):
            raise TypeError("complex values")
        rows = np.array(X, np.float64, order="C") + 0.0
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold real numbers only ({error}). {remedy}") from None
    if rows.ndim != 2 or len(rows) < fewest or not rows.size:
        raise DataError(f"{name} must be a table of at least {fewest} rows; it has shape {rows.shape}.")
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        found = "NaN" if np.isnan(rows[row, column]) else "infinity"
        raise DataError(f"{name} must be finite, but row {row}, column {column} holds {found}. {remedy}")
    rows.flags.writeable = False
    return rows


def _checked_test_rows(X_test: Any, y_test: Any, width: int) -> Floats:
    if X_test is None or y_test is None:
        raise DataError("X_test and y_test go together. Give both, or neither.")
    rows = _checked_rows("X_test", X_test, 1)
    if rows.shape[1] != width:
        raise DataError(f"X_test has {rows.shape[1]:,} columns, but X has {width:,}.")
    return rows


def _check_on_rows(kernel: Kernel, X: Floats) -> None:
    if is_ours(kernel):
        return
    scales = RowScales(X)
    scales.check_range()
    check_definite(kernel, X, scales)


def _warn_of_repeats(rows: Floats) -> None:
    repeats = len(rows) - len(np.unique(rows.view(f"V{8 * rows.shape[1]}")))
    if repeats > _MOST_REPEATS * len(rows):
        warnings.warn(
            f"{repeats:,} of the {len(rows):,} rows repeat others. A test row's twin can then be in the "
            "training set, which flatters the error, and the theory allows for that only roughly. "
            "Drop the repeats for the error on new rows.",
            stacklevel=4,
        )


def _one_for_each_row(name: str, y: ArrayLike, size: int) -> Any:
    labels = np.asarray(y, dtype=object)
    if labels.shape != (size,):
        raise DataError(
            f"{name} must hold one label for each of the {size:,} rows of {name.replace('y', 'X')}; it has "
            f"shape {labels.shape}."
        )
    if any(label is None or str(label) in ("nan", "<NA>", "NaT") for label in set(labels.tolist())):
        raise DataError(f"{name} has missing labels (NaN or None). Drop those rows.")
    return labels


def _class_names(y: ArrayLike, size: int) -> tuple[Any, ...]:
    """Return the classes in order or, of two, the positive one first.

    As in scikit-learn, that is the later.
    """
    classes = set(_one_for_each_row("y", y, size).tolist())
    if len(classes) == 1:
        raise DataError("y holds only one class, so nothing can be learned.")
    has_fractions = any(isinstance(label, float) and not label.is_integer() for label in classes)
    if len(classes) > 2 and (has_fractions or len(classes) > min(MOST_CLASSES, size / _FEWEST_A_CLASS)):
        raise DataError(
            f"y holds {len(classes):,} classes in {size:,} "
            f"rows{', with fractions' if has_fractions else ''}. If it is a quantity, pass regression=True. "
            f"Otherwise use at most {MOST_CLASSES} classes, with {_FEWEST_A_CLASS} rows each on average."
        )
    names = tuple(sorted(classes, key=lambda label: (isinstance(label, str), label)))
    return names[::-1] if len(names) == 2 else names


def _checked_labels(name: str, y: ArrayLike, size: int, names: tuple[Any, ...] | None) -> Floats:
    """Return real numbers, or with the classes' `names` ±1 for two and 0, 1, 2, ... for more."""
    labels = _one_for_each_row(name, y, size)
    if names is None:
        return checks.array(f"With regression=True, {name}", labels) + 0.0
    codes = dict(zip(names, (1, -1) if len(names) == 2 else range(len(names)), strict=True))
    if unknown := [label for label in labels.tolist() if label not in codes]:
        raise DataError(f"{name} holds the class {unknown[0]!r}, which y lacks.")
    return np.array([codes[label] for label in labels.tolist()], float)


def _check_row_count(size: int) -> None:
    if size > _MOST_MATRIX_ROWS:
        raise DataError(
            f"A task with a precomputed or callable kernel takes up to {_MOST_MATRIX_ROWS:,} rows, "
            f"not {size:,}. Use a random part of the rows."
        )


def _function_matrix(function: Callable[[Floats, Floats], Any], X: Floats, Y: Floats) -> Floats:
    _check_row_count(max(len(X), len(Y)))
    return checks.array("The kernel function's result", function(X.copy(), Y.copy()), ndim=2)


def _features_of_matrix(matrix: Floats, tested: Floats, size: int) -> Floats:
    """Return rows whose products are the matrix's values, by Cholesky's method with pivoting.

    The test rows follow. `tested` holds their values against the others.
    """
    if matrix.shape != (size, size):
        raise DataError(
            f"The kernel matrix must have a row and a column for each of the {size:,} rows; it has shape "
            f"{matrix.shape}."
        )
    largest = max(matrix.max(), -matrix.min())
    parts = [slice(at, at + _ROWS_AT_ONCE) for at in range(0, size, _ROWS_AT_ONCE)]
    if not largest:
        raise DataError("The kernel is zero on every row, so nothing can be learned.")
    if any(np.abs(matrix[part] - matrix[:, part].T).max() > _MOST_MISS * largest for part in parts):
        raise DataError("The kernel matrix must be symmetric.")
    for least in _LEAST_PIVOTS:
        upper, order, rank, _ = lapack.dpstrf(matrix, tol=least * largest)
        features = np.ascontiguousarray(np.triu(upper[:rank]).T[np.argsort(order)])
        misses = (np.abs(matrix[part] - features[part] @ features.T).max() for part in parts)
        if all(miss <= _MOST_MISS * largest for miss in misses):
            projected = solve_triangular(upper[:rank, :rank], tested[:, order[:rank] - 1].T, trans="T")
            return np.vstack([features, projected.T])
    raise DataError("The kernel matrix is not positive semidefinite, and the theory needs one that is.")
