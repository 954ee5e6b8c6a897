"""`read_table`: a file as a DataFrame."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from svmcurves._storage.atomic import StrPath
from svmcurves._tables.reader import read_cells


def read_table(
    path: StrPath,
    *,
    header: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a table as the commands do. Numbers come as floats, with NaN where they are missing.

    Args:
        path: A CSV, TSV, xlsx or LIBSVM file, gzipped or not.
        header: Whether there is a header, where that is unclear.
        decimal: The decimal mark, "." or ",", where that is unclear.
        sheet: The workbook's sheet, if several hold tables.
        text: Columns of categories that look like numbers.
    """
    table = read_cells(Path(path), header=header, decimal=decimal, sheet=sheet, known_names=text)
    return table.frame(range(len(table.names)), {table.column(name, "text") for name in text})
