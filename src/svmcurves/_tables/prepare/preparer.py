"""Turning a table with text columns and missing cells into numbers."""

import warnings
from collections.abc import Callable, Mapping, Sequence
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
from svmcurves._tables.prepare import remarks
from svmcurves._tables.prepare.learned import Learned
from svmcurves._tables.prepare.schema import Schema, is_free_text
from svmcurves._tables.prepare.standardizer import Standardizer
from svmcurves._tables.table import Table


class TablePreparer(TransformerMixin, BaseEstimator):
    """Prepares a DataFrame as the commands prepare a file, and reads new rows by what it learned.

    Numbers held as text become numbers, and a missing one its column's mean. A text column becomes one 0/1
    column for each of its 50 commonest levels. Sparse rows stay sparse, so they are scaled and not centred.
    Spellings that are merged, columns that are ignored, and new values far out of range give warnings.

    Args:
        method: "standard" does only the above. "learned" prepares for the RBF kernel: it also makes skewed
            numbers about normal, reads dates and free text, and weights each column by its relevance to y.
            Since it uses y, it must be fitted inside the folds of any score that you report.
        standardize: Give each column mean 0 and variance 1; for sparse rows, a largest size of 1.
        refuse_missing: Raise an error for a missing number.
        text: Columns of categories that look like numbers. Those of pandas' `category` type need no mention.
        decimal: The decimal mark of numbers held as text, where that is unclear.
        exact_text: Keep levels as typed. That is so already for a frame that `read_table` read with it.
        label: The name of the labels' column, for `svmcurves predict`. The default is the name of y.
        columns: The training file's columns in order, for `svmcurves predict` on a file without names.

    Attributes:
        notes_: Sentences on how the training table was treated.

    Example:
        >>> import pandas as pd
        >>> table = pd.DataFrame({"dose": ["1,5", "?", "2,5"], "ward": ["north", "south", "north"]})
        >>> TablePreparer(standardize=False).fit_transform(table)
           dose  ward=south
        0   1.5         0.0
        1   2.0         1.0
        2   2.5         0.0
    """

    _learned: Learned | None

    def __init__(
        self,
        *,
        method: str = "standard",
        standardize: bool = True,
        refuse_missing: bool = False,
        text: Sequence[str] = (),
        decimal: str | None = None,
        exact_text: bool = False,
        label: str = "",
        columns: tuple[str, ...] = (),
    ) -> None:
        self.method = method
        self.standardize = standardize
        self.refuse_missing = refuse_missing
        self.text = text
        self.decimal = decimal
        self.exact_text = exact_text
        self.label = label
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the columns' types, levels and scales, and with the method "learned" their weights."""
        is_learned = checks.choice("method", self.method, ("standard", "learned")) == "learned"
        if is_learned and not self.standardize:
            raise DataError(
                f"The learned preparation scales the columns, so drop {option('standardize', False)}."
            )
        self._label, self._learned = self.label or str(getattr(y, "name", None) or ""), None
        if (rows := _sparse_rows(X)) is not None:
            return self._fit_sparse(rows, getattr(X, "columns", None))
        surprises: list[str] = []
        table = self._table(X, surprises.append)
        text = [self.text] if isinstance(self.text, str) else map(str, self.text)
        self.schema_ = Schema.learn(table, table.places(text, "text"), reads_all=is_learned)
        cells = self.schema_.cells(table)
        if is_learned:
            self._learned = Learned.of(self.schema_, cells, _checked_outcomes(y, len(table.lines)))
        else:
            self.standardizer_ = Standardizer.of(self.schema_.encode(cells, len(table.lines)))
        surprises = [
            *dict.fromkeys(surprises),
            *remarks.surprises(self.schema_, table, cells, is_learned=is_learned),
        ]
        self.notes_ = (*surprises, *remarks.routine(self.schema_, cells))
        self._layout, self.n_features_in_ = tuple(self.columns or table.names), len(table.names)
        for surprise in surprises:
            _warn(surprise)
        return self

    def transform(self, X: Any) -> Any:
        """A DataFrame of numbers, or for sparse rows a sparse matrix."""
        check_is_fitted(self)
        if self.schema_.is_sparse:
            return self._transform_sparse(X)
        table = self._table(X, _warn)
        if not isinstance(X, pd.DataFrame) and self._layout != tuple(table.names):
            raise DataError(
                "This model was fitted on a table, and needs a DataFrame with that table's columns."
            )
        cells, count = self.schema_.cells(table), len(table.lines)
        self.schema_.report_strangers(table, cells, _warn)
        if self.refuse_missing and any(np.isnan(cells[name]).any() for name in self.schema_.numeric):
            raise DataError("The table has missing numbers, and this model was fitted to refuse them.")
        if self._learned is not None:
            values = self._learned.encode(cells, count)
        elif self.standardize:
            values = self.standardizer_(self.schema_.encode(cells, count))
        else:
            values = self.schema_.encode(cells, count)
            values = np.where(np.isnan(values), self.standardizer_.means, values)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(values, index, _distinct(self._features.names), copy=False)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the prepared columns, such as "dose" and "ward=south"."""
        check_is_fitted(self)
        return np.array(_distinct(self._features.names), object)

    @property
    def _features(self) -> Schema | Learned:
        return self.schema_ if self._learned is None else self._learned

    def _table(self, X: Any, note: Callable[[str], None]) -> Table:
        table = Table.of_frame("X", as_frame("X", X), note)
        exact = self.exact_text or table.reading.exact_text
        table.reading = replace(table.reading, decimal=self.decimal, exact_text=exact)
        return table

    def _fit_sparse(self, rows: Matrix, names: Any) -> Self:
        if names is None:
            names = [name for name in self.columns if name != self._label]
        names = tuple(map(str, names)) or tuple(f"x{j + 1}" for j in range(rows.shape[1]))
        self.schema_, self._layout = Schema(names, {}, is_sparse=True), tuple(self.columns or names)
        self.standardizer_, self.n_features_in_ = Standardizer.of_sparse(rows), rows.shape[1]
        scaled = "The rows are sparse, so each column was scaled to a largest size of 1, and not centred."
        self.notes_ = (scaled,) * bool(self.standardize)
        return self

    def _transform_sparse(self, X: Any) -> Matrix:
        if isinstance(X, pd.DataFrame) and tuple(map(str, X.columns)) != self.schema_.numeric:
            if not set(self.schema_.numeric) & set(map(str, X.columns)):
                raise DataError("X has none of the columns that the model was fitted on.")
            # As in a LIBSVM file, a column that is absent is zero.
            places = pd.Index(self.schema_.numeric).get_indexer(X.columns.map(str))
            known = _sparse_rows(X.loc[:, places >= 0], convert=True)
            shape = len(X), len(self.schema_.numeric)
            X = sparse.csr_array((known.data, places[places >= 0][known.indices], known.indptr), shape)
        rows = _sparse_rows(X, convert=True)
        if rows.shape[1] != len(self.schema_.numeric):
            raise DataError(
                f"X has {rows.shape[1]} columns, and the model needs {len(self.schema_.numeric)}."
            )
        return rows @ sparse.diags_array(self.standardizer_.inverse_spreads) if self.standardize else rows


def encoded(preparer: TablePreparer, X: Any) -> Matrix:
    """The rows' numbers and levels, before they are filled and scaled."""
    if sparse.issparse(X):
        return X
    table = preparer._table(X, lambda _: None)
    return preparer.schema_.encode(preparer.schema_.cells(table), len(table.lines))


def unweighted(preparer: TablePreparer, X: Any) -> Matrix:
    """The features without what the labels taught, so that held-out rows leak nothing into them."""
    if (learned := preparer._learned) is None:
        return encoded(preparer, X)
    table = preparer._table(X, lambda _: None)
    plain = replace(learned, weights=np.ones_like(learned.weights))
    return plain.encode(preparer.schema_.cells(table), len(table.lines))


def free_text_columns(X: Any) -> list[str]:
    """Those whose words only the learned preparation reads."""
    table = TablePreparer()._table(X, lambda _: None)
    texts = {
        name: table.columns[j]
        for j, name in enumerate(table.names)
        if table.values(j).dtype.kind not in "iuf"
    }
    return [name for name, column in texts.items() if is_free_text(column.words[1], len(table.lines))]


def feature_sources(preparer: TablePreparer) -> list[str]:
    """The table's column that each prepared one comes from."""
    return preparer._features.sources


def preparer_record(preparer: TablePreparer) -> dict[str, Any]:
    """What a model file keeps, besides the arguments."""
    scaling = vars(preparer.standardizer_) if preparer._learned is None else preparer._learned.record()
    return preparer.schema_.record() | scaling | {"label": preparer._label, "layout": preparer._layout}


def restore_preparer(preparer: TablePreparer, record: Mapping[str, Any]) -> None:
    preparer.schema_ = Schema.from_record(record)
    preparer._learned = Learned.from_record(preparer.schema_, record) if "blocks" in record else None
    if preparer._learned is None:
        preparer.standardizer_ = Standardizer(record["means"], record["inverse_spreads"])
    preparer._label = str(record["label"])
    preparer._layout = tuple(map(str, record["layout"]))


def _distinct(names: Sequence[str]) -> list[str]:
    """A made-up name, such as "age is missing", may also be a column's own."""
    found: dict[str, None] = {}
    for name in names:
        free = name
        while free in found:
            free += "'"
        found[free] = None
    return list(found)


def _checked_outcomes(y: Any, count: int) -> pd.Series:
    if y is None:
        raise DataError("method='learned' weights the columns by the labels, so fit requires y to be passed.")
    if np.size(y) != count:
        raise DataError(f"X has {count:,} rows, but y has {np.size(y):,} values.")
    outcomes = y if isinstance(y, pd.Series) else pd.Series(np.ravel(y)).infer_objects()
    if outcomes.isna().any():
        raise DataError(f"y is missing in {outcomes.isna().sum():,} rows. Drop them.")
    return outcomes


def as_frame(name: str, X: Any) -> pd.DataFrame:
    try:
        if np.ndim(X) != 2:
            raise ValueError(f"it has {np.ndim(X)} dimensions")
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
    except ValueError as error:
        raise DataError(f"{name} must be a table with one row for each example ({error}).") from None
    if not len(frame):
        raise DataError(f"{name} has no rows.")
    return frame


def _sparse_rows(X: Any, *, convert: bool = False) -> Matrix:
    """None for dense rows, unless they are to be converted."""
    if isinstance(X, pd.DataFrame) and X.size and all(map(_omits_zeros, X.dtypes)):
        X = X.sparse.to_coo()
    return sparse.csr_array(X, dtype=float) if convert or sparse.issparse(X) else None


def _omits_zeros(dtype: Any) -> bool:
    """A sparse column of pandas may instead omit its missing cells."""
    return isinstance(dtype, pd.SparseDtype) and pd.notna(dtype.fill_value) and dtype.fill_value == 0


def _warn(message: str) -> None:
    warnings.warn(message, TableWarning, stacklevel=4)
