"""Spectra, mixtures and covariance matrices from tables."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tables.messages import excerpt
from svmcurves._tables.numerals import read_numbers
from svmcurves._tables.reader import as_table, read_file
from svmcurves._tables.reading import Hints, Reading
from svmcurves._tables.table import Table

# Each column's spellings. The first two columns are required.
_VARIANCE = ("variance", "variances")
_MULTIPLICITY = ("multiplicity", "multiplicities")
_SPECTRUM = _VARIANCE, ("teacher",), _MULTIPLICITY
_MIXTURE = ("mean", "means"), _VARIANCE, _MULTIPLICITY, ("negative_variance", "negative_variances")


def read_spectrum(path: Path, reading: Reading, note: Callable[[str], None]) -> list[Any]:
    return _read_columns(path, reading, note, "spectrum", _SPECTRUM)


def read_mixture(path: Path, reading: Reading, note: Callable[[str], None]) -> list[Any]:
    return _read_columns(path, reading, note, "mixture", _MIXTURE)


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
            f"a {subject} has the columns {first}, {second} and optionally {' and '.join(others)}; "
            f"found {table.names[:6]}.",
        )
    return [None if place is None else _full(table, place) for place in places]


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
    values = read_numbers(table, place).astype(float)
    if np.isnan(values).any():
        raise table.fault(
            int(np.isnan(values).argmax()), f"column {excerpt(table.names[place])} has an empty cell."
        )
    return values
