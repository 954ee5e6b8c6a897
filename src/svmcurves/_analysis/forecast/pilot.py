"""The user's rows, checked and encoded, with warnings about them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from svmcurves._analysis.forecast.model import ModelSpec
from svmcurves._analysis.leaks import column_values, group_warnings, leak_warnings
from svmcurves._analysis.recipe import Dataset, fit_preparer
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._svm.splits import Folds, equal_rows, fifths
from svmcurves._tables.cells import label_key
from svmcurves._tables.column import as_classes, lookalikes
from svmcurves._tables.kinds import Level, Text
from svmcurves._tables.labelled import quantity_warnings
from svmcurves._tables.messages import TableWarning, excerpt, some
from svmcurves._tables.preparation import Standardizer
from svmcurves._tables.preparer import TablePreparer
from svmcurves._tables.table import as_frame

_MIN_ROWS = 20
MAX_ROWS = 200_000
_MIN_GROUPS = 10
FOR_QUANTITIES = option("metric", "mae")
_REST = "the rest"  # the name of all classes but the positive one
_NO_EFFECTS: dict[str, Any] = {"scored": (), "effects": np.zeros((0, 0))}
_LARGEST_QUANTITY = 1e100  # so that no square overflows


@dataclass(frozen=True, eq=False)
class Pilot:
    """The rows in an order of their own, so that the file's order has no effect.

    Filling and standardizing are fitted inside each split. A level that a split's training rows lack is a
    constant column there, which the standardizer silences, so encoding all rows at once leaks nothing. A
    preparation that uses the labels or learns words starts from the `frame` in each split.
    """

    X: Floats  # encoded, with NaN where missing
    frame: pd.DataFrame | None
    outcomes: Any  # class numbers, or quantities
    names: tuple[str, ...]  # of the classes; a quantity has none
    groups: Indices  # the user's, or else of equal rows
    is_grouped: bool
    sources: Sequence[str]  # the table's column for each of X
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    most_repeats: int = 5  # of each measurement; more would not make it steadier than the rows allow

    @classmethod
    def of(cls, X: Any, y: Any, setting: ModelSpec, positive: object = None, groups: Any = None) -> "Pilot":
        frame = _dense_frame(X)
        if not _MIN_ROWS <= len(frame) <= MAX_ROWS:
            raise DataError(
                f"A pilot needs {_MIN_ROWS} to {MAX_ROWS:,} labelled rows, and this one has {len(frame):,}."
            )
        labels = _one_a_row("y", y, len(frame), "Leave those rows out.")
        outcomes, names = _classes(labels, positive) if setting.has_classes else _quantities(labels, positive)
        if groups is not None:
            groups = _numbered(_one_a_row("groups", groups, len(frame), "Give each row a group."))[0]
        pilot = cls._encoded(frame, outcomes, names, groups, setting.is_tuned)
        pilot._check_size()
        return pilot

    @classmethod
    def _encoded(
        cls,
        frame: pd.DataFrame,
        outcomes: Any,
        names: tuple[str, ...],
        groups: Indices | None,
        is_tuned: bool,
    ) -> "Pilot":
        preparer = TablePreparer(method="learned" if is_tuned else "standard")
        with warnings.catch_warnings(action="ignore", category=TableWarning):  # they are among the notes
            fit_preparer(preparer, frame, outcomes, has_classes=bool(names))
        fitted = preparer._preparation
        cells = preparer._read(frame, lambda _: None)
        blind = [replace(kind, **_NO_EFFECTS) if isinstance(kind, Level) else kind for kind in fitted.kinds]
        without_labels = replace(fitted, kinds=tuple(blind))
        X = without_labels.raw_features(cells)
        if is_tuned:
            X = np.nan_to_num(X)
        needs_frame = (
            is_tuned or X.shape[1] < len(fitted.names) or any(isinstance(one, Text) for one in blind)
        )
        columns = column_values(preparer, frame)
        content = equal_rows(X)
        doubts = leak_warnings(columns, outcomes if names else fifths(outcomes))
        if names:
            doubts += [*lookalikes(names), *_quantity_warnings(names, outcomes)]
        if groups is None:
            named = group_warnings(columns, outcomes) if names else []
            doubts += named or _related_warnings(X, content)
        members = content if groups is None else groups
        order = np.lexsort((members, outcomes, content))
        return cls(
            X=X[order],
            frame=frame.iloc[order] if needs_frame else None,
            outcomes=outcomes[order],
            names=names,
            groups=members[order],
            is_grouped=groups is not None,
            sources=without_labels.sources,
            notes=preparer.notes_,
            warnings=tuple(doubts),
        )

    @cached_property
    def examples(self) -> Dataset:
        return Dataset(
            self.X if self.frame is None else self.frame, self.outcomes, len(self.names), self.groups
        )

    @cached_property
    def folds(self) -> Folds:
        return Folds(self.groups, self.outcomes if self.names else fifths(self.outcomes))

    @property
    def distinct(self) -> int:
        """Groups, or distinct rows. Sizes are counted in these."""
        return self.folds.distinct

    @property
    def rows_per_unit(self) -> float:
        return len(self.X) / self.distinct if self.is_grouped else 1.0

    @property
    def has_merged_classes(self) -> bool:
        return _REST in self.names[:1]

    @cached_property
    def class_counts(self) -> Indices:
        """The groups or distinct rows in which each class occurs."""
        pairs = np.unique(self.groups * len(self.names) + self.outcomes)
        return np.bincount(pairs % len(self.names), minlength=len(self.names))

    @property
    def is_learnable(self) -> bool:
        """Whether two classes, or two values, can each be both learned and tested."""
        if not self.names:
            return len(np.unique(self.groups[self.outcomes != np.median(self.outcomes)])) > 1
        return bool(np.count_nonzero(self.class_counts > 1) > 1)

    def part(self, rows: Mask) -> "Pilot":
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        frame = None if self.frame is None else self.frame[rows]
        return replace(self, X=self.X[rows], frame=frame, outcomes=self.outcomes[rows], groups=groups)

    def _check_size(self) -> None:
        unit, fewest = ("group", _MIN_GROUPS) if self.is_grouped else ("distinct row", _MIN_ROWS)
        if self.distinct < fewest:
            raise DataError(f"The pilot has only {self.distinct} {unit}s, and a forecast needs {fewest}.")
        if not self.is_learnable and not self.names:
            raise DataError(
                f"The outcome is the same in all {unit}s, or in all but one, so nothing can be learned."
            )
        if not self.is_learnable:
            raise DataError(
                f"One class has a single {unit}, so it cannot be both learned and tested. Label more of it."
            )
        if len(self.names) > max(20, len(self.X) // 3):
            raise DataError(
                f"y holds {len(self.names):,} different values, so it is not a class label. "
                f"For a quantity, pass {FOR_QUANTITIES}."
            )


def _quantity_warnings(names: Sequence[str], classes: Indices) -> list[str]:
    return quantity_warnings(
        "The label", as_classes(np.array(names, object)), np.bincount(classes), FOR_QUANTITIES
    )


def _quantities(labels: Any, positive: object) -> tuple[Floats, tuple[str, ...]]:
    if positive is not None:
        raise DataError(f"{option('positive')} names a class, and this metric is for a quantity.")
    values = pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(float)
    if not (is_usable := np.abs(values) < _LARGEST_QUANTITY).all():
        raise DataError(
            f"This metric needs numbers below {_LARGEST_QUANTITY:g} in y, which holds "
            f"{excerpt(str(labels[is_usable.argmin()]))}."
        )
    return values, ()


def _dense_frame(X: Any) -> pd.DataFrame:
    if sparse.issparse(X):
        raise DataError("X is sparse, but standardizing makes it dense. Pass X.toarray().")
    frame = as_frame("X", X)
    is_sparse = frame.size and all(isinstance(one, pd.SparseDtype) for one in frame.dtypes)
    return frame.sparse.to_dense() if is_sparse else frame


def _one_a_row(name: str, given: Any, size: int, remedy: str) -> Any:
    values = np.asarray(given, dtype=object)
    if values.shape != (size,):
        raise DataError(
            f"{name} must hold one value for each of the {size} rows of X; it has shape {values.shape}."
        )
    if pd.isna(values).any():
        raise DataError(f"{name} has missing values. {remedy}")
    return values


def _numbered(values: Any) -> tuple[Indices, list[str]]:
    """Number the values in the order of their texts, which does not depend on that of the rows."""
    codes, found = pd.factorize(values)
    texts = np.array([str(value) for value in found], object)
    order = np.argsort(texts, kind="stable")
    return np.argsort(order)[codes], texts[order].tolist()


def _classes(labels: Any, positive: object) -> tuple[Indices, tuple[str, ...]]:
    codes, names = _numbered(labels)
    listed = some(map(excerpt, names), 10)
    if len(names) < 2:
        raise DataError(f"The labels hold only one class, {listed}. A forecast needs two.")
    if positive is None:
        return codes, tuple(names)
    chosen = np.array([name == str(positive) for name in names])
    if not chosen.any():
        chosen = np.array([label_key(name) == label_key(str(positive)) for name in names])
    if not chosen.any() or chosen.all():
        raise DataError(f"{option('positive', positive)} does not single out one of the labels: {listed}.")
    rest = names[chosen.argmin()] if len(names) == 2 else _REST
    return chosen[codes].astype(np.intp), (rest, names[chosen.argmax()])


_JUDGED_ROWS = 500
_NEIGHBOURS = 20
_GAP = 3  # from one neighbour's distance to the next's. Independent rows have it at most half the time
_NEARBY = 5  # places in the file
_FEWEST_COLUMNS = 4  # that are not 0/1; with fewer, levels or sorting by one column look like relatives


def _related_warnings(X: Floats, content: Indices) -> list[str]:
    """Warn of nearly equal rows. X is in the file's order, and equal rows share a number in `content`."""
    rows = Standardizer.of(X)(X[np.sort(np.unique(content, return_index=True)[1])])
    measured = sum(len(np.unique(column[:_JUDGED_ROWS])) > 2 for column in rows.T)
    if len(rows) < 2 * _NEIGHBOURS or measured < 2:
        return []
    asked = np.arange(0, len(rows), len(rows) // _JUDGED_ROWS + 1)
    with threadpool_limits(1, "openmp"):  # once GNU OpenMP has used threads, it hangs in a forked process
        distances, places = NearestNeighbors(n_neighbors=_NEIGHBOURS + 1).fit(rows).kneighbors(rows[asked])
    share = np.mean((distances[:, 2:] > _GAP * distances[:, 1:-1]).any(axis=1))
    if measured >= _FEWEST_COLUMNS:
        by_chance = 4 * _NEARBY / len(rows)  # for a file that is sorted by two classes
        share = max(share, np.mean(np.abs(places[:, 1] - asked) <= _NEARBY) - by_chance)
    if share <= 0.5:
        return []
    return [
        "Many rows are nearly equal to others, as replicates or one patient's visits are. If they are "
        f"related, the errors here are too hopeful: name the groups with {option('groups')}."
    ]
