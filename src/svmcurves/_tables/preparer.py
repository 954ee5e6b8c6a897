"""`TablePreparer`: the preparation as one of scikit-learn's transformers."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.rows import Matrix
from svmcurves._tables.messages import TableWarning
from svmcurves._tables.preparation import Cells, Preparation, Standardizer, read_training
from svmcurves._tables.table import Table, as_frame


class TablePreparer(TransformerMixin, BaseEstimator):
    """Turns a pandas, polars or Arrow table into numbers, and reads new rows by what it learned.

    Each column is read as numbers, levels, dates, durations, free text or vectors, as the commands read a
    file. New rows are matched by their columns' names. Sparse rows stay sparse, so they are scaled and not
    centred. Spellings that are merged, columns that are ignored, and new values far out of range give
    warnings.

    Args:
        method: How the features are scaled. "standard" standardizes them. "learned" prepares for the RBF
            kernel: it makes skewed numbers about normal, and weights each column by its relevance to y.
            Either uses y for a column of over 50 levels, so fit it inside the folds of any score.
        standardize: Give each feature mean 0 and variance 1; for sparse rows, a largest size of 1.
        refuse_missing: Raise an error for a missing number.
        text: Columns of categories that look like numbers. Those of pandas' `category` type need no mention.
        decimal: The decimal mark of numbers held as text, where that is unclear.
        date_order: "dmy", "mdy" or "ymd", where that is unclear.
        exact_text: Keep levels as typed. That is so already for a frame that `read_table` read with it.
        label: The name of the labels' column, for `svmcurves predict`. The default is the name of y.
        columns: The training file's columns in order, for `svmcurves predict` on a file without names.

    Attributes:
        notes_: Sentences on how the training table was treated.

    Example:
        >>> import pandas as pd
        >>> table = pd.DataFrame({"dose": ["1,5", "?", "2,5"], "ward": ["north", "south", "north"]})
        >>> TablePreparer(standardize=False).fit_transform(table)
           dose  dose is missing  ward=south
        0   1.5              0.0         0.0
        1   2.0              1.0         1.0
        2   2.5              0.0         0.0
    """

    _preparation: Preparation
    _label: str
    _layout: tuple[str, ...]  # the training file's columns, in order
    _is_exact = False  # by the argument, or as the training table was read

    def __init__(
        self,
        *,
        method: str = "standard",
        standardize: bool = True,
        refuse_missing: bool = False,
        text: Sequence[str] = (),
        decimal: str | None = None,
        date_order: str | None = None,
        exact_text: bool = False,
        label: str = "",
        columns: tuple[str, ...] = (),
    ) -> None:
        self.method = method
        self.standardize = standardize
        self.refuse_missing = refuse_missing
        self.text = text
        self.decimal = decimal
        self.date_order = date_order
        self.exact_text = exact_text
        self.label = label
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the columns' kinds, formats and scales, and with the method "learned" their weights."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and give the training rows.

        Unlike in `transform`, no row's level effect uses its own label.
        """
        return self._fit(X, y)

    def transform(self, X: Any) -> Any:
        """A DataFrame of numbers, or for sparse rows a sparse matrix."""
        check_is_fitted(self)
        if self._preparation.is_sparse:
            return self._transform_sparse(X)
        notes: list[str] = []
        cells = self._read(X, notes.append)
        _warn(notes)
        return self._framed(self._preparation.features(cells), X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the prepared columns, such as "dose" and "ward=south"."""
        check_is_fitted(self)
        return np.array(self._preparation.names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        tags.input_tags.allow_nan = not self.refuse_missing
        tags.target_tags.required = self.method == "learned"
        return tags

    @property
    def _method(self) -> str:
        """As `Preparation.fit` takes it."""
        method = checks.choice("method", self.method, ("standard", "learned"))
        if method == "learned" and not self.standardize:
            raise DataError(
                f"The learned preparation scales the columns, so drop {option('standardize', False)}."
            )
        return method if self.standardize else "filled"

    def _fit(self, X: Any, y: Any) -> Any:
        method = self._method
        self._label = self.label or str(getattr(y, "name", None) or "")
        if (rows := _sparse_rows(X)) is not None:
            self._fit_sparse(rows, getattr(X, "columns", None))
            return self._transform_sparse(rows)
        surprises: list[str] = []
        table = self._table(X, surprises.append)
        text = [self.text] if isinstance(self.text, str) else map(str, self.text)
        kinds, cells = read_training(table, table.places(text, "text"))
        outcomes = _checked_outcomes(y, len(cells), is_required=method == "learned")
        self._preparation, features = Preparation.fit(kinds, cells, outcomes, method)
        self._check_gaps(cells)
        for kind in self._preparation.kinds:
            surprises += kind.surprises(table, table.column(kind.name, "text"), cells.columns[kind.name])
        self.notes_ = (*dict.fromkeys(surprises), *self._preparation.routine(cells))
        self.n_features_in_ = len(table.names)
        self._layout = tuple(self.columns or table.names)
        self._is_exact = table.reading.exact_text
        _warn(surprises)
        return self._framed(features, X)

    def _table(self, X: Any, note: Callable[[str], None]) -> Table:
        table = Table.of_frame("X", as_frame("X", X), note)
        table.reading = replace(
            table.reading,
            decimal=self.decimal,
            date_order=self.date_order or table.reading.date_order,
            exact_text=self.exact_text or table.reading.exact_text,
        )
        return table

    def _read(self, X: Any, note: Callable[[str], None]) -> Cells:
        table = self._table(X, note)
        has_names = hasattr(X, "columns")
        if not has_names and self._layout != tuple(map(str, range(self.n_features_in_))):
            raise DataError(
                "This model was fitted on a table, and needs a DataFrame with that table's columns."
            )
        if not has_names:
            self._check_width(len(table.names))
        cells = self._preparation.read(table)
        self._check_gaps(cells)
        return cells

    def _check_width(self, width: int) -> None:
        if width != self.n_features_in_:
            raise DataError(
                f"X has {width} features, but TablePreparer is expecting {self.n_features_in_} features as "
                "input."
            )

    def _check_gaps(self, cells: Cells) -> None:
        if self.refuse_missing and self._preparation.gaps(cells):
            raise DataError("The table has missing numbers (NaN), and this model refuses them.")

    def _framed(self, features: Any, X: Any) -> pd.DataFrame:
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(features, index, self._preparation.names, copy=False)

    def _fit_sparse(self, rows: Matrix, names: Any) -> None:
        if names is None:
            names = [name for name in self.columns if name != self._label]
        names = tuple(map(str, names)) or tuple(f"x{j + 1}" for j in range(rows.shape[1]))
        plain = Preparation.of_numbers(names)
        scaling = Standardizer.of_sparse(rows)
        self._preparation = replace(plain, scaling=scaling, only_fills=not self.standardize, is_sparse=True)
        self._layout = tuple(self.columns or names)
        self.n_features_in_ = rows.shape[1]
        scaled = "The rows are sparse, so each column was scaled to a largest size of 1, and not centred."
        self.notes_ = (scaled,) if self.standardize else ()

    def _transform_sparse(self, X: Any) -> Matrix:
        names = self._preparation.needed
        if isinstance(X, pd.DataFrame) and list(map(str, X.columns)) != names:
            # As in a LIBSVM file, a column that is absent is zero.
            places = pd.Index(names).get_indexer(X.columns.map(str))
            if places.max(initial=-1) < 0:
                raise DataError("X has none of the columns that the model was fitted on.")
            known = _sparse_rows(X.loc[:, places >= 0], convert=True)
            X = sparse.csr_array(
                (known.data, places[places >= 0][known.indices], known.indptr), (len(X), len(names))
            )
        rows = _sparse_rows(X, convert=True)
        self._check_width(rows.shape[1])
        return (
            rows @ sparse.diags_array(self._preparation.scaling.inverse_spreads) if self.standardize else rows
        )


def _checked_outcomes(y: Any, count: int, *, is_required: bool) -> pd.Series | None:
    """The standard method does without outcomes that it cannot use, such as several for each row."""
    if y is None:
        cause = (
            "method='learned' weights the columns by the labels, so fit requires y to be passed, but the "
            "target y is None."
        )
    elif (size := np.asarray(y).size) != count:
        cause = f"X has {count:,} rows, but y has {size:,} values."
    else:
        outcomes = y if isinstance(y, pd.Series) else pd.Series(np.asarray(y).ravel()).infer_objects()
        if not outcomes.isna().any():
            return outcomes
        cause = f"y is missing in {outcomes.isna().sum():,} rows. Drop them."
    if is_required:
        raise DataError(cause)
    return None


def _sparse_rows(X: Any, *, convert: bool = False) -> Matrix:
    """None for dense rows, unless they are to be converted."""
    if isinstance(X, pd.DataFrame) and X.size and all(map(_omits_zeros, X.dtypes)):
        X = X.sparse.to_coo()
    return sparse.csr_array(X, dtype=float) if convert or sparse.issparse(X) else None


def _omits_zeros(dtype: Any) -> bool:
    """A sparse column of pandas may instead omit its missing cells."""
    return isinstance(dtype, pd.SparseDtype) and pd.notna(dtype.fill_value) and dtype.fill_value == 0


def _warn(messages: Sequence[str]) -> None:
    for message in dict.fromkeys(messages):
        warnings.warn(message, TableWarning, stacklevel=4)
