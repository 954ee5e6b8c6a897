"""A user's labelled table, as `fit` and `forecast` both read it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._cli.options import ColumnFlags, FileFlags
from svmcurves._cli.output import note
from svmcurves._core.types import Mask
from svmcurves._io.reader import read_table
from svmcurves._io.source import excerpt
from svmcurves._io.table import Table


@dataclass(frozen=True, eq=False)
class Labelled:
    table: Table
    label: str
    features: pd.DataFrame  # of all rows
    has_label: Mask
    labels: Any  # of the rows that have one


def read_labelled(path: Path, columns: ColumnFlags, file: FileFlags) -> Labelled:
    named = [name for name in (columns.label, *columns.drop, *columns.text) if name]
    table = read_table(path, known_names=named, **asdict(file))
    label = table.label_column(columns.label)
    name = excerpt(table.names[label])
    if not table.has_header and not table.is_libsvm:
        note(
            f"The file has no header, so its columns are numbered. If line {table.lines[0]} "
            "is one, pass --header."
        )
    if columns.label is None and not table.is_libsvm:
        note(f"The labels are taken from {name}. Choose another column with --label.")
    dropped = {label, *(table.column(name, "--drop") for name in columns.drop)}
    kept = [j for j in range(len(table.names)) if j not in dropped]
    if not kept:
        raise table.fault(None, f"there is no column besides the labels, {name}. Check the file's separator.")

    labels = table.labels(label)
    has_label = pd.notna(labels)
    classes = set(labels[has_label])
    if len(classes) < 2:
        found = f"only the label {excerpt(classes.pop())}" if classes else "no labels"
        raise table.fault(
            None, f"column {name} holds {found}, and two classes are needed. Choose the column with --label."
        )
    if len(classes) > max(20, int(has_label.sum()) // 3):
        raise table.fault(
            None,
            f"column {name} holds {len(classes):,} different values, so it is not a class label. "
            "Choose one with --label.",
        )
    features = table.frame(kept, {table.column(name, "--text") for name in columns.text})
    return Labelled(table, table.names[label], features, has_label, labels[has_label])


def refuse_missing(table: Table, frame: pd.DataFrame) -> None:
    rows, columns = np.nonzero(frame.isna().to_numpy())
    if len(rows):
        name = excerpt(frame.columns[columns[0]])
        cause = f"column {name} has a missing cell, one of {len(rows)} in the table."
        raise table.fault(rows[0], f"{cause} Complete them, or fit with --missing fill.")
