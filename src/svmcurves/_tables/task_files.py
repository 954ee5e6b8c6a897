"""Spectra and covariance matrices from tables."""

from pathlib import Path

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tables.reader import read_cells

_SPECTRUM_COLUMNS = (("variance", "variances"), ("teacher",), ("multiplicity", "multiplicities"))


def read_spectrum(path: Path) -> tuple[Floats, Floats, Floats | None]:
    """By name or, without a header, in the order variance, teacher, multiplicity."""
    table = read_cells(path, known_names=[name for names in _SPECTRUM_COLUMNS for name in names])
    places: list[int | None] = [*range(len(table.names)), None, None][:3]
    if table.has_header:
        places = [
            next((j for j in map(table.find, names) if j is not None), None) for names in _SPECTRUM_COLUMNS
        ]
    variances, teacher, counts = places
    if variances is None or teacher is None or len(table.names) > 2 + (counts is not None):
        raise table.fault(
            None,
            "a spectrum has the columns variance, teacher and optionally multiplicity; "
            f"found {table.names[:6]}.",
        )
    return table.numbers(variances), table.numbers(teacher), None if counts is None else table.numbers(counts)


def read_covariance(path: Path) -> tuple[Floats, Floats]:
    table = read_cells(path)
    rows, columns = table.cells.shape
    if columns != rows + 1:
        raise table.fault(
            None,
            f"expected a square matrix and one more column for the teacher; found {rows} rows of {columns}.",
        )
    values = np.column_stack([table.numbers(column) for column in range(columns)])
    return values[:, :-1], values[:, -1]
