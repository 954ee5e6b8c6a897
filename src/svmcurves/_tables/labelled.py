"""A user's labelled table, as `fit` and `forecast` both read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._core.options import option
from svmcurves._core.types import Mask
from svmcurves._tables.reader import read_cells
from svmcurves._tables.source import excerpt
from svmcurves._tables.table import Table


@dataclass(frozen=True, eq=False)
class Labelled:
    table: Table
    label: str
    features: pd.DataFrame  # of all rows
    has_label: Mask
    labels: Any  # of the rows that have one


def read_labelled(
    path: Path,
    note: Callable[[str], None],
    *,
    label: str | None,
    drop: Sequence[str],
    text: Sequence[str],
    **reading: Any,
) -> Labelled:
    table = read_cells(path, known_names=[name for name in (label, *drop, *text) if name], **reading)
    place = table.label_column(label)
    name = excerpt(table.names[place])
    if not table.has_header and not table.is_libsvm:
        note(
            f"The file has no header, so its columns are numbered. If line {table.lines[0]} "
            f"is one, pass {option('header', True)}."
        )
    if label is None and not table.is_libsvm:
        note(f"The labels are taken from {name}. Choose another column with {option('label')}.")
    dropped = {place, *(table.column(name, "drop") for name in drop)}
    kept = [j for j in range(len(table.names)) if j not in dropped]
    if not kept:
        raise table.fault(None, f"there is no column besides the labels, {name}. Check the file's separator.")

    labels = table.labels(place)
    has_label = pd.notna(labels)
    classes = set(labels[has_label])
    if len(classes) < 2:
        found = f"only the label {excerpt(classes.pop())}" if classes else "no labels"
        raise table.fault(
            None,
            f"column {name} holds {found}, and two classes are needed. Choose the column with "
            f"{option('label')}.",
        )
    if len(classes) > max(20, int(has_label.sum()) // 3):
        raise table.fault(
            None,
            f"column {name} holds {len(classes):,} different values, so it is not a class label. "
            f"Choose one with {option('label')}.",
        )
    features = table.frame(kept, {table.column(name, "text") for name in text})
    return Labelled(table, table.names[place], features, has_label, labels[has_label])


def refuse_missing(table: Table, frame: pd.DataFrame) -> None:
    rows, columns = np.nonzero(frame.isna().to_numpy())
    if len(rows):
        name = excerpt(frame.columns[columns[0]])
        cause = f"column {name} has a missing cell, one of {len(rows)} in the table."
        raise table.fault(rows[0], f"{cause} Complete them, or fit with {option('missing', 'fill')}.")
