"""`read_table`: a file as a DataFrame."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svmcurves._core.files import StrPath
from svmcurves._tables.cells import MISSING_WORDS
from svmcurves._tables.column import Column
from svmcurves._tables.labelled import as_classes
from svmcurves._tables.messages import TableWarning
from svmcurves._tables.numbers import Content, content_of
from svmcurves._tables.read.libsvm import SparseRows
from svmcurves._tables.read.reader import as_table, read_file
from svmcurves._tables.reading import Reading
from svmcurves._tables.spellings import commonest_spellings, describe_merges, lookalikes
from svmcurves._tables.table import Table

_MOST_MERGED = 5000  # distinct texts; a column with more holds names, and is left as typed


def read_table(
    path: StrPath,
    *,
    label: str | None = None,
    text: Sequence[str] = (),
    header: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    skip_lines: Sequence[int] = (),
    exact_text: bool = False,
) -> pd.DataFrame:
    """Read a table as the commands do. Whatever is skipped, merged or guessed gives a warning.

    Numbers come as numbers, and missing cells as NaN. A label or level takes its commonest spelling. A first
    column of row numbers or names without a header becomes the index.

    Args:
        path: A CSV, TSV, workbook, ARFF, Parquet or LIBSVM file, compressed or not.
        label: The labels' column, in which "." is missing and `exact_text` keeps 007 apart from 7. The
            default is the one named label, class, target or outcome, or else the last.
        text: Columns of categories that look like numbers.
        header: Whether there is a header, where that is unclear.
        decimal: The decimal mark, "." or ",", where that is unclear.
        sheet: The workbook's sheet, if several hold tables.
        encoding: The name of the encoding, for text that is neither Unicode nor Windows-1252.
        separator: The character between cells.
        skip_lines: Lines to leave out, counted from 1.
        exact_text: Keep labels and levels as typed, and take only empty ones for missing.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("sales.csv").write_text("Sales\\n\\nshop;amount\\nNorth;1.200,50\\nSouth;980,25\\n")
        >>> read_table("sales.csv")["amount"].tolist()
        [1200.5, 980.25]
    """
    reading = Reading(
        header=header,
        decimal=decimal,
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        skip_lines=skip_lines,
        exact_text=exact_text,
    )
    notes: list[str] = []
    text = [text] if isinstance(text, str) else text
    found = read_file(Path(path), reading, notes.append, [*text, *filter(None, [label])])
    if isinstance(found, SparseRows) and found.stays_sparse:
        frame = pd.DataFrame.sparse.from_spmatrix(sparse.csc_matrix(found.values), columns=found.names)
        if pd.isna(frame.dtypes.iloc[0].fill_value):  # pandas 3.0 takes the absent cells for missing ones
            frame = frame.fillna(0)
        labels = as_classes(as_table(found, notes.append, labels_only=True).labels(0))
        frame = pd.concat([pd.Series(labels, name="label"), frame], axis=1)
    else:
        frame = _frame(as_table(found, notes.append), label, text)
    for note in notes:
        warnings.warn(note, TableWarning, stacklevel=2)
    return frame


def _frame(table: Table, label: str | None, text: Sequence[str]) -> pd.DataFrame:
    categories, index = table.places(text, "text"), table.index_columns[:1] if table.unnamed_first else []
    labels = table.usual_labels()[-1] if label is None else table.column(label, "label")
    columns = {}
    for j, name in enumerate(table.names):
        if j == labels and j not in categories and (label is not None or _holds_classes(table, j)):
            columns[name] = _labels(table, j)
        elif j not in index:
            columns[name] = _merged(table, j, table.values(j, is_text=j in categories))
    frame = table.to_frame(columns)
    if index:
        column = table.columns[index[0]]
        frame.index = pd.Index(column.cells if column.is_parsed else column.typed)
    return frame


def _holds_classes(table: Table, place: int) -> bool:
    """Whether a column that only its name or place marks as labels can be. Numbers are read as numbers."""
    column = table.columns[place]
    is_as_typed = table.reading.exact_text or column.is_categorical
    if not is_as_typed and (column.is_parsed or content_of(column) is not Content.WORDS):
        return False
    return not _holds_names(column) and len(column.words[1]) <= max(20, len(table.lines) // 3)


def _holds_names(column: Column) -> bool:
    return bool(column.typed[: 2 * _MOST_MERGED].nunique() > _MOST_MERGED)


def _labels(table: Table, place: int) -> Any:
    names = table.classes(place)
    if as_classes(np.array([name for name in names if name is not None], object)).dtype == object:
        return table.columns[place].renamed(names)
    return table.columns[place].renamed([np.nan if name is None else int(name) for name in names])


def _merged(table: Table, place: int, values: Any) -> Any:
    column = table.columns[place]
    if values.dtype.kind in "iuf" or _holds_names(column):
        return values
    shown, merged = commonest_spellings(column, MISSING_WORDS, exact=table.reading.exact_text)
    for doubt in lookalikes(filter(None, dict.fromkeys(shown)), table.names[place]):
        table.note(doubt)
    if merged:
        table.note(describe_merges(table.names[place], merged))
    words = column.renamed(shown)
    return pd.Categorical(words) if isinstance(values, pd.Categorical) else words
