"""A user's labelled table: which column is the label, and whether that is a class or a quantity."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._core.options import option
from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats, Mask
from svmcurves._tables.cells import is_missing_number, is_number
from svmcurves._tables.column import as_classes
from svmcurves._tables.libsvm import SparseRows
from svmcurves._tables.messages import excerpt, lines_named
from svmcurves._tables.numerals import Content, content_of, typed_frame, typed_values
from svmcurves._tables.reader import as_table, read_source
from svmcurves._tables.reading import Hints, Reading
from svmcurves._tables.table import Table, as_frame

KINDS_OF_OUTCOME = "classes", "regression"
_MOST_WHOLE_CLASSES = 10  # such as digits or grades
_MOST_CODES = 100
_UNBROKEN = 0.9  # the share of the whole numbers in their range that codes use


@dataclass(frozen=True, eq=False)
class Labelled:
    table: Table
    label: str
    layout: tuple[str, ...]  # the file's columns, in order
    places: list[int]  # of the columns that are neither the label nor dropped
    text: list[int]  # of those that were named as categories
    sparse_rows: Matrix | None  # in place of those columns
    has_classes: bool
    has_label: Mask
    labels: Any  # of the rows that have one

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The columns at `places`, in the rows that have a label."""
        return typed_frame(self.table, self.places, self.text)[self.has_label]


def read_labelled(
    source: Any,
    reading: Reading,
    note: Callable[[str], None],
    *,
    label: str | None = None,
    drop: Sequence[str] = (),
    text: Sequence[str] = (),
    kind: str | None = None,
    other_names: Sequence[str] = (),  # of columns that the caller has a use for
    keep_sparse: bool = False,
) -> Labelled:
    """Read a file or a frame. The `kind` is one of `KINDS_OF_OUTCOME`, or None to find it out."""
    is_frame = not isinstance(source, str | os.PathLike)
    source = as_frame("The table", source) if is_frame else source
    names = [*drop, *text, *other_names]
    found = read_source(source, reading, note, Hints([*filter(None, [label]), *names]))
    stays_sparse = keep_sparse and label in (None, "label") and not (drop or text)
    rows = found if isinstance(found, SparseRows) and found.stays_sparse and stays_sparse else None
    table = as_table(found, note, labels_only=rows is not None)
    place = table.label_column(label)
    name = excerpt(table.names[place])
    if not table.has_header:
        note(
            f"The file has no header, so its columns are numbered. If line {table.lines[0]} "
            f"is one, pass {option('header', True)}."
        )
    if label is None and not isinstance(found, SparseRows):
        note(f"The labels are taken from {name}. Choose another column with {option('label')}.")
    dropped = {place, *table.places(drop, "drop")}
    categories = table.places(text, "text")
    wanted = {*categories, *map(table.find, other_names)}
    for j in sorted(set(table.index_columns) - dropped - wanted):
        note(f"Column {j + 1} has no name and holds an index of the rows, so it is no feature.")
        dropped.add(j)
    kept = [j for j in range(len(table.names)) if j not in dropped]
    if not kept and rows is None:
        cause = f"there is no column besides the labels, {name}."
        raise table.fault(None, f"{cause} Name the separator with {option('separator')}.")

    has_classes = kind == "classes" or (
        kind is None and (place in categories or _holds_classes(table, place))
    )
    labels = table.labels(place) if has_classes else _quantities(table, place)
    has_label = pd.notna(labels)
    labels = labels[has_label]
    if has_classes:
        _check_classes(table, name, labels)
        labels = _as_given(labels, source.iloc[has_label, place]) if is_frame else as_classes(labels)
    if len(lines := table.lines[~has_label]):
        note(f"{len(lines):,} rows have no label and are left out: {lines_named(lines)}.")
    return Labelled(
        table=table,
        label=table.names[place],
        layout=tuple(table.names + ([] if rows is None else rows.names)),
        places=kept,
        text=categories,
        sparse_rows=None if rows is None else rows.values,
        has_classes=has_classes,
        has_label=has_label,
        labels=labels,
    )


def _holds_classes(table: Table, place: int) -> bool:
    """Fractions, or many whole numbers, are a quantity. It stops where they may as well be codes."""
    column = table.columns[place]
    if column.is_categorical:
        return True
    if not column.is_parsed:
        texts = [text for text in column.words[1] if not is_missing_number(text)]
        if len(texts) <= _MOST_WHOLE_CLASSES and not all(map(is_number, texts)):
            return True
        if content_of(column) not in (Content.NUMBERS, Content.AMOUNTS):
            return True
    values = pd.unique(typed_values(table, place))
    values = values[~np.isnan(values)]
    if are_fractions(values):
        return False
    if len(values) <= _MOST_WHOLE_CLASSES:
        return True
    if may_be_codes(values, len(table.lines)):
        raise table.fault(
            None,
            f"column {excerpt(table.names[place])} holds the whole numbers from {values.min():.0f} to "
            f"{values.max():.0f}, which may be a quantity or the codes of classes. Say which with "
            f"{option('kind', 'regression')} or {option('kind', 'classes')}.",
        )
    return False


def are_fractions(values: Any) -> bool:
    """Whether these distinct numbers must be a quantity. Two are classes, whatever they are."""
    return len(values) > 2 and bool(np.any(values != np.round(values)))


def may_be_codes(values: Any, rows: int) -> bool:
    """Whether these distinct numbers count up from 0 or 1, as the codes of classes do."""
    is_unbroken = values.min() in (0, 1) and len(values) >= _UNBROKEN * (np.ptp(values) + 1)
    return is_unbroken and not np.any(values % 1) and len(values) <= min(_MOST_CODES, _most_classes(rows))


def _quantities(table: Table, place: int) -> Floats:
    values = typed_values(table, place)
    name = excerpt(table.names[place])
    remedy = f"Choose the column with {option('label')}."
    if not (isinstance(values, np.ndarray) and values.dtype.kind in "fiu"):
        raise table.fault(None, f"column {name} holds text, and a regression needs numbers. {remedy}")
    if len(np.unique(values[pd.notna(values)])) < 2:
        raise table.fault(None, f"column {name} holds no two different numbers to learn from. {remedy}")
    return values.astype(float)


def _most_classes(rows: int) -> int:
    return max(20, rows // 3)


def _check_classes(table: Table, name: str, labels: Any) -> None:
    classes = set(labels)
    remedy = f"Choose the column with {option('label')}."
    if len(classes) < 2:
        found = f"only the label {excerpt(classes.pop())}" if classes else "no labels"
        raise table.fault(None, f"column {name} holds {found}, and two classes are needed. {remedy}")
    if len(classes) > _most_classes(len(labels)):
        raise table.fault(
            None,
            f"column {name} holds {len(classes):,} different values, so it is not a class label. {remedy} "
            f"For a quantity, pass {option('kind', 'regression')}.",
        )


def _as_given(labels: Any, column: pd.Series) -> Any:
    """Return a frame's labels in their own type, such as truth values. Text has its spellings merged."""
    given = pd.Series(column.to_numpy(object)).infer_objects().to_numpy()
    return given if given.dtype.kind in "biuf" else labels
