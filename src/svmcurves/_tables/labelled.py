"""A user's labelled table, as the commands read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._tables.cells import is_number
from svmcurves._tables.column import as_classes
from svmcurves._tables.libsvm import SparseRows
from svmcurves._tables.messages import excerpt, lines_named
from svmcurves._tables.numerals import typed_frame, typed_values
from svmcurves._tables.reader import as_table, read_file
from svmcurves._tables.reading import Hints, Reading
from svmcurves._tables.table import Table

# So many different numbers can still be classes, such as half stars or digits.
_MOST_FRACTIONS = 5
_MOST_WHOLE_NUMBERS = 10
_REGRESSION = option("regression", True)


@dataclass(frozen=True, eq=False)
class Labelled:
    table: Table
    label: str
    layout: tuple[str, ...]  # the file's columns, in order
    features: Any  # of all rows: a DataFrame, or a sparse matrix
    has_label: Mask
    labels: Any  # of the rows that have one
    groups: Indices | None  # likewise
    text: tuple[str, ...]  # the features that were named as categories

    def refuse_missing(self) -> None:
        if isinstance(self.features, pd.DataFrame):
            refuse_missing(
                self.table, self.features.assign(**{self.label: np.where(self.has_label, 0, np.nan)})
            )

    def note_unlabelled(self) -> None:
        if len(lines := self.table.lines[~self.has_label]):
            self.table.note(f"{len(lines):,} rows have no label and are left out: {lines_named(lines)}.")


def read_labelled(
    path: Path,
    reading: Reading,
    note: Callable[[str], None],
    *,
    label: str | None = None,
    drop: Sequence[str] = (),
    text: Sequence[str] = (),
    group: str | None = None,
    keep_sparse: bool = False,
    is_quantity: bool = False,
    for_quantities: str = _REGRESSION,
) -> Labelled:
    """`for_quantities` is the option that a message names when the labels are too many for classes."""
    found = read_file(path, reading, note, Hints([name for name in (label, group, *drop, *text) if name]))
    is_whole = label in (None, "label") and not (drop or text or group)
    rows = (
        found if isinstance(found, SparseRows) and found.stays_sparse and keep_sparse and is_whole else None
    )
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
    grouping = [] if group is None else [table.column(group, "groups")]
    if place in grouping:
        raise table.fault(None, f"{option('groups')} names the labels' column, {name}. Choose another.")
    dropped = {place, *grouping, *table.places(drop, "drop")}
    categories = table.places(text, "text")
    for j in sorted(set(table.index_columns) - dropped - set(categories)):
        note(f"Column {j + 1} has no name and holds an index of the rows, so it is no feature.")
        dropped.add(j)
    kept = [j for j in range(len(table.names)) if j not in dropped]
    if not kept and rows is None:
        raise table.fault(
            None,
            f"there is no column besides the labels, {name}. Name the separator with {option('separator')}.",
        )

    labels = _quantities(table, place) if is_quantity else table.labels(place)
    has_label = pd.notna(labels)
    labels = labels[has_label]
    if not is_quantity:
        _check_classes(table, name, labels, for_quantities)
        labels = as_classes(labels)
    return Labelled(
        table,
        table.names[place],
        tuple(table.names + ([] if rows is None else rows.names)),
        typed_frame(table, kept, categories) if rows is None else rows.values,
        has_label,
        labels,
        _groups(table, grouping[0], has_label) if grouping else None,
        tuple(table.names[j] for j in categories if j in kept),
    )


def quantity_warnings(subject: str, classes: Any, counts: Indices, remedy: str = _REGRESSION) -> list[str]:
    """For classes that are many numbers. Codes are consecutive, and about equally common."""
    if len(classes) <= _MOST_FRACTIONS or not all(is_number(str(one)) for one in classes):
        return []
    if classes.dtype.kind == "i":
        are_codes = (
            classes.min() in (0, 1) and np.ptp(classes) < len(classes) and counts.min() > counts.max() / 4
        )
        if are_codes or len(classes) <= _MOST_WHOLE_NUMBERS:
            return []
    return [
        f"{subject} looks like a quantity, but its {len(classes)} values were taken as "
        f"unordered classes. To predict it as a number, pass {remedy}."
    ]


def refuse_missing(table: Table, frame: pd.DataFrame) -> None:
    rows, columns = np.nonzero(frame.isna().to_numpy())
    if len(rows):
        name = excerpt(frame.columns[columns[0]])
        cause = f"column {name} has a missing cell, one of {len(rows)} in the table."
        raise table.fault(rows[0], f"{cause} Complete them, or fit with {option('missing', 'fill')}.")


def _quantities(table: Table, place: int) -> Floats:
    values = typed_values(table, place)
    name = excerpt(table.names[place])
    remedy = f"Choose the column with {option('label')}."
    if not (isinstance(values, np.ndarray) and values.dtype.kind in "fiu"):
        raise table.fault(None, f"column {name} holds text, and a regression needs numbers. {remedy}")
    if len(np.unique(values[pd.notna(values)])) < 2:
        raise table.fault(None, f"column {name} holds no two different numbers to learn from. {remedy}")
    return values.astype(float)


def _check_classes(table: Table, name: str, labels: Any, for_quantities: str) -> None:
    classes = set(labels)
    remedy = f"Choose the column with {option('label')}."
    if len(classes) < 2:
        found = f"only the label {excerpt(classes.pop())}" if classes else "no labels"
        raise table.fault(None, f"column {name} holds {found}, and two classes are needed. {remedy}")
    if len(classes) > max(20, len(labels) // 3):
        raise table.fault(
            None,
            f"column {name} holds {len(classes):,} different values, so it is not a class label. {remedy} "
            f"For a quantity, pass {for_quantities}.",
        )


def _groups(table: Table, place: int, has_label: Mask) -> Indices:
    """Identifiers are compared as typed: 007 and 7 may be two patients."""
    names = table.words(place)
    if len(empty := np.flatnonzero(pd.isna(names) & has_label)):
        raise table.fault(empty[0], f"column {excerpt(table.names[place])} gives this row no group.")
    return np.asarray(pd.factorize(names[has_label], sort=True)[0])
