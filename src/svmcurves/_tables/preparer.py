"""`TablePreparer`: the preparation as one of scikit-learn's transformers."""

from collections.abc import Callable, Iterable, Sequence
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
from svmcurves._tables import relevance
from svmcurves._tables.kinds.number import Number, numbers_the_rows
from svmcurves._tables.messages import excerpt, warn_of
from svmcurves._tables.preparation import NO_FEATURES, Cells, Preparation, read_training
from svmcurves._tables.reading import Reading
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
        notes: list[str] = []
        features = self._preparation.features(self._read(X, notes.append))
        warn_of(notes)
        return features if self._preparation.is_sparse else self._framed(features, X)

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

    def _fit(self, X: Any, y: Any) -> Any:
        method = scaling_method(self.method, standardize=self.standardize)
        label = self.label or str(getattr(y, "name", None) or "")
        if (rows := sparse_rows(X)) is not None:
            names = list(map(str, getattr(X, "columns", [name for name in self.columns if name != label])))
            names = names or [f"x{j + 1}" for j in range(rows.shape[1])]
            preparation, features = Preparation.fit(list(map(Number, names)), rows, None, method)
            self._adopt(preparation, label, names, preparation.routine(rows), is_exact=False)
            return features
        surprises: list[str] = []
        table = self._table(X, surprises.append)
        text = table.places([self.text] if isinstance(self.text, str) else map(str, self.text), "text")
        indexes = sorted(set(table.index_columns) - set(text))
        for place in indexes:
            table.note(
                f"Column {excerpt(table.names[place])} holds an index of the rows, so it is no feature."
            )
        kinds, cells = read_training(table, (j for j in range(len(table.names)) if j not in indexes), text)
        outcomes = _checked_outcomes(y, len(cells), is_required=method == "learned")
        targets = None if outcomes is None else relevance.targets_of(outcomes)
        preparation, features = Preparation.fit(kinds, cells, targets, method)
        if not preparation.names:
            raise DataError(NO_FEATURES)
        surprises += preparation.surprises(table, cells)
        for kind in kinds:
            if isinstance(kind, Number) and numbers_the_rows(kind.name, cells.columns[kind.name]):
                table.note(
                    f"Column {excerpt(kind.name)} looks like a row identifier, and is used as a feature. "
                    "Drop it if it is one."
                )
        notes = [*surprises, *preparation.routine(cells)]
        self._adopt(preparation, label, table.names, notes, is_exact=table.reading.exact_text)
        self._check_gaps(cells)
        warn_of(surprises)
        return self._framed(features, X)

    def _adopt(
        self,
        preparation: Preparation,
        label: str,
        names: Sequence[str],
        notes: Iterable[str],
        *,
        is_exact: bool,
    ) -> Self:
        """Become the transformer of a preparation that was fitted to a table with these columns."""
        self._preparation = preparation
        self._label = label
        self._layout = tuple(self.columns or names)
        self._is_exact = is_exact
        self.notes_ = tuple(dict.fromkeys(notes))
        self.n_features_in_ = len(names)
        return self

    def _table(self, X: Any, note: Callable[[str], None]) -> Table:
        table = Table.of_frame("X", as_frame("X", X), note)
        given = Reading(decimal=self.decimal, date_order=self.date_order, exact_text=self.exact_text)
        table.reading = table.reading.overridden_by(given)
        return table

    def _read(self, X: Any, note: Callable[[str], None]) -> Cells | Matrix:
        if self._preparation.is_sparse:
            return self._read_sparse(X)
        table = self._table(X, note)
        has_names = hasattr(X, "columns")
        if not has_names and [name for name in self._layout if name != self._label] != list(
            map(str, range(self.n_features_in_))
        ):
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

    def _read_sparse(self, X: Any) -> Matrix:
        names = self._preparation.needed
        if isinstance(X, pd.DataFrame) and list(map(str, X.columns)) != names:
            # As in a LIBSVM file, a column that is absent is zero.
            places = pd.Index(names).get_indexer(X.columns.map(str))
            if places.max(initial=-1) < 0:
                raise DataError("X has none of the columns that the model was fitted on.")
            known = sparse_rows(X.loc[:, places >= 0], convert=True)
            X = sparse.csr_array(
                (known.data, places[places >= 0][known.indices], known.indptr), (len(X), len(names))
            )
        rows = sparse_rows(X, convert=True)
        self._check_width(rows.shape[1])
        return rows


def scaling_method(method: str, *, standardize: bool) -> str:
    """Return the method as `Preparation.fit` takes it."""
    checks.choice("method", method, ("standard", "learned"))
    if method == "learned" and not standardize:
        raise DataError(
            "The learned preparation of a tuned model scales the columns, so drop "
            f"{option('standardize', False)}."
        )
    return method if standardize else "filled"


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


def sparse_rows(X: Any, *, convert: bool = False) -> Matrix:
    """None for dense rows, unless they are to be converted."""
    if isinstance(X, pd.DataFrame) and X.size and all(map(_omits_zeros, X.dtypes)):
        X = X.sparse.to_coo()
    return sparse.csr_array(X, dtype=float) if convert or sparse.issparse(X) else None


def _omits_zeros(dtype: Any) -> bool:
    """A sparse column of pandas may instead omit its missing cells."""
    return isinstance(dtype, pd.SparseDtype) and pd.notna(dtype.fill_value) and dtype.fill_value == 0
