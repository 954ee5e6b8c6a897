"""Spectra, mixtures and covariance matrices from tables."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._tables.messages import excerpt
from svmcurves._tables.numerals import read_numbers
from svmcurves._tables.reader import as_table, read_file
from svmcurves._tables.reading import Hints, Reading
from svmcurves._tables.table import Table

# Each column's spellings. The first two columns are required.
_VARIANCE = ("variance", "variances")
_MULTIPLICITY = ("multiplicity", "multiplicities")
_SPECTRUM = _VARIANCE, ("teacher",), _MULTIPLICITY, ("test_variance", "test_variances")
_MIXTURE = (
    ("mean", "means"),
    _VARIANCE,
    _MULTIPLICITY,
    ("negative_variance", "negative_variances"),
    ("class",),
)


def read_spectrum(path: Path, reading: Reading, note: Callable[[str], None]) -> list[Any]:
    return _read_columns(path, reading, note, "spectrum", _SPECTRUM)


def read_mixture(path: Path, reading: Reading, note: Callable[[str], None]) -> list[Any]:
    """With a column of classes, the means and the variances come as a row for each class."""
    *columns, classes = _read_columns(path, reading, note, "mixture", _MIXTURE)
    if classes is None:
        return columns
    sizes = np.unique(classes, return_counts=True)[1]
    if np.ptp(sizes):
        raise DataError(
            f"{path}: each class needs one row for each block, but they have {sizes.min()} to {sizes.max()}."
        )
    order = np.argsort(classes, kind="stable").reshape(len(sizes), -1)
    means, variances, counts, negative = (None if column is None else column[order] for column in columns)
    if counts is not None and np.ptp(counts, axis=0).any():
        raise DataError(f"{path}: a block must have the same multiplicity in every class.")
    return [means, variances, None if counts is None else counts[0], negative]


def _read_columns(
    path: Path,
    reading: Reading,
    note: Callable[[str], None],
    subject: str,
    columns: Sequence[tuple[str, ...]],
) -> list[Floats | None]:
    """By name or, without a header, in their order. None stands for one that is absent."""
    table = as_table(read_file(path, reading, note, Hints(sum(columns, ()))), note)
    places = [j if j < len(table.names) else None for j in range(len(columns))]
    if table.has_header:
        places = [next((j for j in map(table.find, names) if j is not None), None) for names in columns]
    width = len(table.names) - len(table.index_columns)
    if None in places[:2] or width > len(places) - places.count(None):
        first, second, *others = (names[0] for names in columns)
        raise table.fault(
            None,
            f"a {subject} has the columns {first}, {second} and optionally {', '.join(others)}; "
            f"found {table.names[:6]}.",
        )
    return [None if place is None else _full(table, place) for place in places]


def read_covariance(
    path: Path, reading: Reading, note: Callable[[str], None], *, has_teacher: bool
) -> Floats:
    """Return the matrix, and then any teacher as its last column."""
    table = as_table(read_file(path, reading, note), note)
    places = [j for j in range(len(table.names)) if j not in table.index_columns]
    if len(places) != len(table.lines) + has_teacher:
        teacher = " and one more column for the teacher" if has_teacher else ""
        raise table.fault(
            None, f"expected a square matrix{teacher}; found {len(table.lines)} rows of {len(places)}."
        )
    return np.column_stack([_full(table, j) for j in places])


def _full(table: Table, place: int) -> Floats:
    values = read_numbers(table, place).astype(float)
    if np.isnan(values).any():
        raise table.fault(
            int(np.isnan(values).argmax()), f"column {excerpt(table.names[place])} has an empty cell."
        )
    return values
