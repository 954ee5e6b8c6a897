"""The user's rows, checked and encoded, with warnings about them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from svmcurves._analysis.roles import leaks, relatives
from svmcurves._analysis.roles.columns import Values, subject_column
from svmcurves._analysis.training.dataset import Dataset
from svmcurves._analysis.training.judging import Judgement
from svmcurves._analysis.training.options import SvmOptions
from svmcurves._analysis.training.recipe import Recipe
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._svm.splits import Folds, equal_rows, fifths
from svmcurves._tables.cells import label_key
from svmcurves._tables.column import lookalikes
from svmcurves._tables.kinds import Level, Number, Text
from svmcurves._tables.kinds.level import MAX_LEVELS
from svmcurves._tables.labelled import Labelled
from svmcurves._tables.messages import excerpt, some
from svmcurves._tables.preparation import NO_FEATURES, Cells, Preparation, Standardizer, read_training
from svmcurves._tables.table import Table, as_frame

_MIN_ROWS = 20
MAX_ROWS = 200_000
_MIN_GROUPS = 10
FOR_QUANTITIES = option("metric", "mae")
_SPARSE = "A forecast needs dense rows. Pass X.toarray()."
REST = "the rest"  # the name of all classes but the positive one
_LARGEST_QUANTITY = 1e100  # so that no square overflows


class Fitted(NamedTuple):
    """What a model of `fit` keeps for a forecast. It holds training rows, so it is never stored."""

    examples: Dataset
    options: SvmOptions
    recipe: Recipe
    judgement: Judgement
    names: tuple[str, ...]
    is_grouped: bool  # whether new subjects were held out
    holding_out: str
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Pilot:
    """The rows in an order of their own, so that the file's order has no effect, and the model for them."""

    X: Floats  # encoded without the outcomes, with NaN where missing
    examples: Dataset
    names: tuple[str, ...]  # of the classes; a quantity has none
    is_grouped: bool
    sources: Sequence[str]  # the table's column for each of X
    options: SvmOptions
    fitted: Fitted | None = None  # for a tuned model, which `fit` has judged already
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def of_fit(cls, fitted: Fitted) -> "Pilot":
        check_rows(len(fitted.examples))
        pilot = cls._encoded(fitted.examples, fitted.names, fitted.is_grouped, fitted.options)[0]
        return replace(pilot, fitted=fitted if fitted.options.is_tuned else None, notes=fitted.notes)

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        options: SvmOptions,
        positive: object = None,
        groups: Any = None,
        *,
        has_classes: bool = True,
    ) -> "Pilot":
        """For an untuned model. Every column is a feature, and only the `groups` are held out together."""
        frame = dense_frame(X)
        labels = one_a_row("y", y, len(frame))
        outcomes, names = _classes(labels, positive) if has_classes else _quantities(labels, positive)
        notes: list[str] = []
        table = Table.of_frame("X", frame, notes.append)
        places = (j for j in range(len(table.names)) if j not in table.index_columns)
        kinds, cells = read_training(table, places)
        columns = {kind.name: Values(kind, cells.columns[kind.name]) for kind in kinds}
        content = equal_rows(np.column_stack([1.0 * one.ranks for one in columns.values()]))
        members = content if groups is None else _numbered(one_a_row("groups", groups, len(frame)))[0]
        order = np.lexsort((members, outcomes, content))
        examples = Dataset(kinds, cells[order], outcomes[order], np.arange(len(names)), members[order])
        pilot, blind = cls._encoded(examples, names, groups is not None, options)
        notes += [*blind.surprises(table, cells), *blind.routine(cells)]
        doubts = *_column_warnings(columns, examples, order, is_grouped=pilot.is_grouped), *lookalikes(names)
        return replace(pilot, notes=tuple(dict.fromkeys(notes)), warnings=doubts)

    @classmethod
    def _encoded(
        cls, examples: Dataset, names: tuple[str, ...], is_grouped: bool, options: SvmOptions
    ) -> tuple["Pilot", Preparation]:
        cells = examples.rows
        if not isinstance(cells, Cells):
            raise DataError(_SPARSE)
        examples = replace(examples, groups=np.unique(examples.groups, return_inverse=True)[1])
        kinds = [
            one.fitted(cells.columns[one.name], None, rescales=options.is_tuned) for one in examples.kinds
        ]
        blind = Preparation(tuple(kinds), Standardizer(np.zeros(0), np.zeros(0)))
        if not blind.names:
            raise DataError(NO_FEATURES)
        X = blind.raw_features(cells)
        # Encoding all rows at once is quicker. It leaks nothing, unless it learns from labels or from words:
        # a level that a split's training rows lack is a constant column there.
        learns = (
            isinstance(one, Text)
            or (isinstance(one, Level) and len(set(cells.columns[one.name])) > MAX_LEVELS)
            for one in kinds
        )
        if not options.is_tuned and not any(learns):
            examples = replace(examples, kinds=tuple(map(Number, blind.names)), rows=X)
        pilot = cls(X, examples, names, is_grouped, blind.sources, options)
        pilot._check_size()
        return pilot, blind

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.of(self.options, self.examples) if self.fitted is None else self.fitted.recipe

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
        return len(self.X) / self.distinct if self.is_grouped or self.fitted else 1.0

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

    def part(self, rows: Mask | Indices) -> "Pilot":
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
            f"{leaks.accusation(found)} If it is not known before the label is, the errors here are too good "
            "to be true: drop it."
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


def check_rows(count: int) -> None:
    if not _MIN_ROWS <= count <= MAX_ROWS:
        raise DataError(
            f"A pilot needs {_MIN_ROWS} to {MAX_ROWS:,} labelled rows, and this one has {count:,}."
        )


def pilot_labels(data: Labelled, positive: object) -> Labelled:
    """Refuse a table of the wrong size before it is fitted, and merge the classes that are not `positive`."""
    check_rows(len(data.labels))
    if positive is None:
        return data
    if not data.has_classes:
        _quantities(data.labels, positive)
    codes, names = _classes(data.labels, positive)
    return replace(data, labels=np.array(names, object)[codes])


def dense_frame(X: Any) -> pd.DataFrame:
    if sparse.issparse(X):
        raise DataError(f"X is sparse. {_SPARSE}")
    frame = as_frame("X", X)
    check_rows(len(frame))
    is_sparse = frame.size and all(isinstance(one, pd.SparseDtype) for one in frame.dtypes)
    return frame.sparse.to_dense() if is_sparse else frame


def one_a_row(name: str, given: Any, size: int) -> Any:
    values = np.asarray(given, dtype=object)
    if values.shape != (size,):
        raise DataError(
            f"{name} must hold one value for each of the {size} rows of X; it has shape {values.shape}."
        )
    if pd.isna(values).any():
        raise DataError(f"{name} has missing values. Leave those rows out.")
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
    rest = names[chosen.argmin()] if len(names) == 2 else REST
    return chosen[codes].astype(np.intp), (rest, names[chosen.argmax()])
