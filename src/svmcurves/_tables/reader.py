"""The one reader behind `read_table` and every command."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from svmcurves._core import checks
from svmcurves._core.options import option
from svmcurves._tables.cells import key
from svmcurves._tables.layout import Layout, find_layout
from svmcurves._tables.libsvm import is_libsvm, parse_libsvm
from svmcurves._tables.records import Record, delimited_records, is_workbook, workbook_records
from svmcurves._tables.source import check_size, decode, excerpt, fault, read_bytes
from svmcurves._tables.table import Table

_SAMPLE_CELLS = 40_000
_CHUNK_CELLS = 200_000


def read_cells(
    path: Path,
    *,
    header: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    known_names: Collection[str] = (),
) -> Table:
    """Read CSV, TSV, a workbook or the LIBSVM format, gzipped or not. The options settle ambiguities."""
    if decimal is not None:
        checks.choice(option("decimal"), decimal, (".", ","))
    data = read_bytes(path)
    if is_workbook(data):
        records, line_count = workbook_records(path, data, sheet), 0
    else:
        text = decode(path, data)
        line_count = text.count("\n")
        check_size(path, line_count - 100, 1)  # titles and the header are not rows
        if is_libsvm(path, text):
            rows = parse_libsvm(path, text)
            names = ["label", *(f"x{rows.first_index + j}" for j in range(rows.values.shape[1]))]
            return Table(
                path, names, np.column_stack([rows.labels, rows.values]), rows.lines, has_header=False
            )
        records = delimited_records(path, text)
    del data

    records = _without_blanks(records)
    sample = list(islice(records, 40))
    if not sample:
        raise fault(path, None, "no data: the file has no rows.")
    widest = max(len(cells) for _, cells in sample)
    check_size(path, 1, widest)
    sample += islice(records, min(_SAMPLE_CELLS // widest, 500))
    layout = find_layout(path, sample, header, known_names)
    check_size(path, line_count // 2, layout.width)  # a first look, which allows for blank lines
    return _collect(path, layout, chain(sample[layout.first_row :], records), decimal)


def _without_blanks(records: Iterator[Record]) -> Iterator[Record]:
    for line, cells in records:
        stripped = [cell.strip() for cell in cells]
        if any(stripped):
            yield line, stripped


def _collect(path: Path, layout: Layout, records: Iterator[Record], decimal: str | None) -> Table:
    header = layout.header or []
    named = max((j + 1 for j, name in enumerate(header) if name), default=0)
    width = max(layout.width, named)
    chunks, lines = [], []
    while chunk := list(islice(records, _CHUNK_CELLS // width + 1)):
        rows = []
        for line, cells in chunk:
            if cells == header:  # two files were joined
                continue
            if len(cells) < (named or width) or any(cells[named or width :]):
                count = (
                    len(cells)
                    if len(cells) < (named or width)
                    else max(j + 1 for j, cell in enumerate(cells) if cell)
                )
                raise fault(
                    path,
                    line,
                    f"this row has {count} cells, and the {'header has' if named else 'others have'} "
                    f"{named or width}. Look "
                    "for a lost cell, a note below the table, or a separator in text that is not quoted.",
                )
            rows.append(cells[: named or width])
            lines.append(line)
        check_size(path, len(lines), width)
        chunks.append(np.array(rows, np.dtypes.StringDType()).reshape(len(rows), named or width))
    if not lines:
        raise fault(path, None, "no data: the file has a header but no rows.")

    grid = np.concatenate(chunks)
    titles = [" ".join(name.split()) for name in header[:named]] or [""] * width
    kept = [j for j, title in enumerate(titles) if title or np.any(grid[:, j] != "")]
    names = [titles[j] or f"column {place}" for place, j in enumerate(kept, 1)]
    name, count = Counter(map(key, names)).most_common(1)[0]
    if count > 1:
        raise fault(path, None, f"{count} columns are named {excerpt(name)}. Give each its own name.")
    return Table(
        path,
        names,
        grid if len(kept) == len(titles) else grid[:, kept],
        np.array(lines),
        bool(named),
        decimal,
    )
