"""Spectra and covariance matrices from tables."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tables.messages import excerpt
from svmcurves._tables.numbers import NumberFormat
from svmcurves._tables.reader import as_table, read_file
from svmcurves._tables.reading import Reading
from svmcurves._tables.table import Table

_SPECTRUM_COLUMNS = (("variance", "variances"), ("teacher",), ("multiplicity", "multiplicities"))


def read_spectrum(
    path: Path, reading: Reading, note: Callable[[str], None]
) -> tuple[Floats, Floats, Floats | None]:
    """By name or, without a header, in the order variance, teacher, multiplicity."""
    table = as_table(read_file(path, reading, note, sum(_SPECTRUM_COLUMNS, ())), note)
    places: list[int | None] = [*range(len(table.names)), None, None][:3]
    if table.has_header:
        places = [
            next((j for j in map(table.find, names) if j is not None), None) for names in _SPECTRUM_COLUMNS
        ]
    variances, teacher, counts = places
    width = len(table.names) - len(table.index_columns)
    if variances is None or teacher is None or width > 2 + (counts is not None):
        raise table.fault(
            None,
            "a spectrum has the columns variance, teacher and optionally multiplicity; "
            f"found {table.names[:6]}.",
        )
    return _full(table, variances), _full(table, teacher), None if counts is None else _full(table, counts)


def read_covariance(path: Path, reading: Reading, note: Callable[[str], None]) -> tuple[Floats, Floats]:
    table = as_table(read_file(path, reading, note), note)
    places = [j for j in range(len(table.names)) if j not in table.index_columns]
    if len(places) != len(table.lines) + 1:
        raise table.fault(
            None,
            "expected a square matrix and one more column for the teacher; "
            f"found {len(table.lines)} rows of {len(places)}.",
        )
    values = np.column_stack([_full(table, j) for j in places])
    return values[:, :-1], values[:, -1]


def _full(table: Table, place: int) -> Floats:
    values = table.numbers(place, NumberFormat()).astype(float)
    if np.isnan(values).any():
        raise table.fault(
            int(np.isnan(values).argmax()), f"column {excerpt(table.names[place])} has an empty cell."
        )
    return values
