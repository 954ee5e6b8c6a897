"""The user's rows, checked and encoded, with warnings about them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svmcurves._analysis.forecast.model import ModelSpec
from svmcurves._analysis.roles import leaks, relatives
from svmcurves._analysis.roles.columns import Values, subject_column
from svmcurves._analysis.training.dataset import Dataset
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._svm.splits import Folds, equal_rows, fifths
from svmcurves._tables.cells import label_key
from svmcurves._tables.column import lookalikes
from svmcurves._tables.kinds import Level, Number, Text
from svmcurves._tables.kinds.level import MAX_LEVELS
from svmcurves._tables.messages import excerpt, some
from svmcurves._tables.preparation import NO_FEATURES, Preparation, read_training
from svmcurves._tables.table import Table, as_frame

_MIN_ROWS = 20
MAX_ROWS = 200_000
_MIN_GROUPS = 10
FOR_QUANTITIES = option("metric", "mae")
_REST = "the rest"  # the name of all classes but the positive one
_LARGEST_QUANTITY = 1e100  # so that no square overflows


@dataclass(frozen=True, eq=False)
class Pilot:
    """The rows in an order of their own, so that the file's order has no effect.

    Filling and standardizing are fitted inside each split. A level that a split's training rows lack is a
    constant column there, which the standardizer silences, so encoding all rows at once leaks nothing. A
    preparation that uses the labels or learns words starts from the cells in each split.
    """

    X: Floats  # encoded, with NaN where missing
    examples: Dataset
    names: tuple[str, ...]  # of the classes; a quantity has none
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
        notes: list[str] = []
        table = Table.of_frame("X", frame, notes.append)
        kinds, cells = read_training(
            table, (j for j in range(len(table.names)) if j not in table.index_columns)
        )
        columns = {kind.name: Values(kind, cells.columns[kind.name]) for kind in kinds}
        content = equal_rows(np.column_stack([1.0 * one.ranks for one in columns.values()]))
        members = content if groups is None else groups
        order = np.lexsort((members, outcomes, content))
        blind, _ = Preparation.fit(kinds, cells[order], None, "standard")
        if not blind.names:
            raise DataError(NO_FEATURES)
        notes += [*blind.surprises(table, cells), *blind.routine(cells)]
        if is_tuned:
            blind = replace(
                blind,
                kinds=tuple(one.fitted(cells.columns[one.name][order], None, rescales=True) for one in kinds),
            )
        X = blind.raw_features(cells[order])
        if is_tuned:
            X = np.nan_to_num(X)
        # Encoding all rows at once leaks nothing, unless it learns from the labels or from the words.
        many_levels = (
            isinstance(one.kind, Level) and len(one.counts) > MAX_LEVELS for one in columns.values()
        )
        needs_cells = is_tuned or any(many_levels) or any(isinstance(kind, Text) for kind in kinds)
        ranks = np.arange(len(names))
        examples = Dataset(kinds, cells[order], outcomes[order], ranks, members[order])
        if not needs_cells:
            examples = replace(examples, kinds=tuple(map(Number, blind.names)), rows=X)
        doubts = [
            *_column_warnings(columns, examples, order, is_grouped=groups is not None),
            *lookalikes(names),
        ]
        return cls(
            X, examples, names, groups is not None, blind.sources, tuple(dict.fromkeys(notes)), tuple(doubts)
        )

    @property
    def outcomes(self) -> Any:
        return self.examples.outcomes

    @property
    def groups(self) -> Indices:
        """The user's, or else of equal rows."""
        return self.examples.groups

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
        return replace(self, X=self.X[rows], examples=replace(self.examples[rows], groups=groups))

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


def _column_warnings(
    columns: dict[str, Values], examples: Dataset, order: Indices, *, is_grouped: bool
) -> Iterator[str]:
    first = slice(leaks.LEAK_ROWS)
    ranks = {name: one.ranks[order[first]] for name, one in columns.items()}
    classes = examples.outcomes if examples.class_count else fifths(examples.outcomes)
    if found := leaks.leaks(ranks, classes[first], examples.groups[first], None):
        yield (
            f"Column {some(map(excerpt, found), 4)} alone gives the label away. If it is not known before "
            "the label is, the errors here are too good to be true: drop it."
        )
    count = examples.class_count
    if not is_grouped and (
        subject_column(columns, columns, count) or relatives.near_copies(columns, count) is not None
    ):
        yield (
            "Many rows seem related to others, as replicates or one patient's visits are. If they are, the "
            f"errors here are too hopeful: name the groups with {option('groups')}."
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
