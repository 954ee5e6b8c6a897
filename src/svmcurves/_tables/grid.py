"""From a file's cells to a table: where its header is, which rows are data, and the columns' names."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Indices, Mask
from svmcurves._tables.cells import currency_of, evident_mark, is_missing_number, is_number, key
from svmcurves._tables.column import Column, text_of
from svmcurves._tables.messages import excerpt, fault, lines_named
from svmcurves._tables.reading import NO_HINTS, Hints, Reading, check_size
from svmcurves._tables.table import Table

_Record = tuple[int, list[str]]  # a line's number, and its cells without stray spaces
_MOST_TITLES = 30
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt|average|mean)\W*")
_REMARK = re.compile(r"(notes?|sources?|quelle|fuente|remarks?)\b|[*†]|.*:$")
_UNIT = re.compile(r"%|°[CF]?|\[\D+\]")
_BOUND = re.compile(r"[<>≤≥~]=? ?[\d.,]+")  # a measurement such as <5, which no unit looks like
_MOST_FOOTERS = 10
_SAMPLE_ROWS = 200
_FEWEST_SAMPLE_ROWS = 40
_SAMPLE_CELLS = 40_000


@dataclass(frozen=True, eq=False)
class Grid:
    """Every record of a file, without stray spaces. An empty cell is ""."""

    columns: list[Any]  # Arrow's arrays of text, or for a workbook NumPy's of objects
    lines: Indices
    counts: Indices | None = None  # of each record's cells, if it is text
    separator: str | None = None

    def records(self, rows: Indices) -> list[_Record]:
        cells = zip(
            *(map(text_of, np.asarray(self.cells(j, rows))) for j in range(len(self.columns))), strict=True
        )
        counts = [None] * len(rows) if self.counts is None else self.counts[rows]
        return [
            (int(line), list(row[:count]))
            for line, row, count in zip(self.lines[rows], cells, counts, strict=True)
        ]

    def cells(self, j: int, rows: Indices) -> Any:
        """Return column j's cells in these rows, which must rise. A slice copies nothing."""
        span = self.columns[j][rows[0] : rows[-1] + 1]
        return span if len(span) == len(rows) else span.take(rows - rows[0])

    def holds(self, j: int, text: str, rows: Indices) -> Mask:
        cells = self.cells(j, rows)
        return np.asarray(cells == text if self.counts is None else compute.equal(cells, text), bool)

    def rows_like(self, texts: Sequence[str]) -> Indices:
        """Return the rows that hold these texts, and nothing after them."""
        rows = np.arange(len(self.lines))
        for j in range(len(self.columns)):
            if len(rows):
                rows = rows[self.holds(j, texts[j] if j < len(texts) else "", rows)]
        return rows


@dataclass(frozen=True)
class _Layout:
    """Where a table's header and data stand in its file."""

    header: list[str] | None
    header_line: int  # or the data's first
    first_line: int  # of the data
    width: int
    numeric: list[int]  # the columns that hold numbers


def make_table(
    path: Path,
    grid: Grid,
    reading: Reading,
    note: Callable[[str], None],
    hints: Hints = NO_HINTS,
    declared: list[str] | None = None,
) -> Table:
    """Make the table. Its header is found, unless the format has `declared` it."""
    is_blank = np.zeros(len(grid.lines), bool)
    is_blank[grid.rows_like([])] = True
    size = np.clip(_SAMPLE_CELLS // len(grid.columns), _FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS)
    if is_blank.all():
        raise fault(path, None, "no data: the file has no rows.")
    sample = grid.records(np.flatnonzero(~is_blank)[:size])
    if declared is None:
        layout = _find_layout(path, sample, reading.header, hints.names, note)
    else:
        layout = _Layout(declared, sample[0][0], sample[0][0], len(declared), numeric=[])
    rows = _data_rows(grid, layout, is_blank, reading, hints, note)
    header = layout.header or []
    if not len(rows):
        raise fault(path, None, "no data: the file has a header but no rows.")
    named = max((j + 1 for j, name in enumerate(header) if name), default=0)
    check_size(path, len(rows), named or layout.width)
    _check_widths(path, grid, rows, named, layout)

    titles = [" ".join(name.split()) for name in header[:named]] or [""] * layout.width
    kept = [j for j, title in enumerate(titles) if title or not grid.holds(j, "", rows).all()]
    names = [titles[j] or f"column {place}" for place, j in enumerate(kept, 1)]
    name, count = Counter(names if reading.exact_text else map(key, names)).most_common(1)[0]
    if count > 1:
        cause = f"{count} columns are named {excerpt(name)}"
        if not reading.exact_text:
            cause += ", letter case aside"
        raise fault(path, None, f"{cause}. Give each its own name.")
    if grid.counts is None:
        mark = None
        columns = [Column.of_objects(grid.cells(j, rows)) for j in kept]
    else:
        mark = reading.decimal or evident_mark(cell for _, cells in sample for cell in cells)
        with ThreadPoolExecutor(pa.cpu_count()) as threads:  # Arrow releases the interpreter's lock
            columns = list(threads.map(lambda j: Column.of_text(grid.cells(j, rows), mark or "."), kept))
    unnamed_first = bool(named) and not titles[kept[0]]
    return Table(
        path,
        names,
        columns,
        grid.lines[rows],
        reading,
        note,
        bool(named),
        unnamed_first,
        mark,
        grid.separator,
    )


def _data_rows(
    grid: Grid, layout: _Layout, is_blank: Mask, reading: Reading, hints: Hints, note: Callable[[str], None]
) -> Indices:
    is_data = ~is_blank & (grid.lines >= layout.first_line)
    if layout.header and len(again := [row for row in grid.rows_like(layout.header) if is_data[row]]):
        is_data[again] = False
        note(f"The header comes again ({lines_named(grid.lines[again])}), and is skipped there.")
    rows = np.flatnonzero(is_data)
    footers = _notes_below(grid, rows, layout, is_blank)
    rows = rows[: len(rows) - len(footers)]
    while len(rows) > 2 and len(footers) < _MOST_FOOTERS and _is_footer(grid, rows, layout, hints):
        footers.insert(0, grid.lines[rows[-1]])
        rows = rows[:-1]
    if footers:
        note(f"The totals or remarks below the table ({lines_named(footers)}) are skipped.")
    empty = grid.lines[is_blank & (grid.lines > layout.header_line)]
    if len(lines := np.setdiff1d(empty[empty < min(footers, default=np.inf)], reading.skip_lines)):
        note(f"The empty rows ({lines_named(lines)}) are skipped.")
    return rows


def _notes_below(grid: Grid, rows: Indices, layout: _Layout, is_blank: Mask) -> list[int]:
    """The last lines, if an empty row sets them off and none has a number where the table has numbers."""
    last = rows[2:][-_MOST_FOOTERS:]
    if not layout.numeric or not is_blank[last - 1].any():
        return []
    notes: list[int] = []
    lines: list[int] = []
    for row, (line, cells) in zip(last[::-1], grid.records(last)[::-1], strict=True):
        own = [cells[j] for j in layout.numeric if j < len(cells)]
        is_worded = not all(map(is_missing_number, own))
        if any(map(is_number, own)) or not (is_worded or 2 * _filled(cells) <= layout.width + 1):
            break
        lines.insert(0, line)
        if is_blank[row - 1]:
            notes = list(lines)
    return notes


def _is_footer(grid: Grid, rows: Indices, layout: _Layout, hints: Hints) -> bool:
    cells = grid.records(rows[-1:])[0][1]
    first = next(j for j, cell in enumerate(cells) if cell)
    if cells[first] in hints.levels or key(cells[first]) in hints.levels:
        return False
    return _holds_totals_or_remark(cells, layout) and not grid.holds(first, cells[first], rows[:-1]).any()


def _check_widths(path: Path, grid: Grid, rows: Indices, named: int, layout: _Layout) -> None:
    """A row may have more cells than the header if they are empty."""
    width = named or layout.width
    is_long = np.zeros(len(rows), bool)
    for j in range(width, len(grid.columns)):
        is_long |= ~grid.holds(j, "", rows)
    if named and len(rows) > 2 and is_long.all():
        cause = f"every row has more cells than the header's {named} names, so a column has no name"
        raise fault(path, layout.header_line, f"{cause}. Add it, or look for a separator in text or numbers.")
    is_uneven = is_long if grid.counts is None else is_long | (grid.counts[rows] < width)
    if is_uneven.any():
        row = rows[is_uneven][0]
        line, cells = grid.records(row[None])[0]
        count = (
            max(j + 1 for j, cell in enumerate(cells) if cell) if grid.counts is None else grid.counts[row]
        )
        raise _uneven(path, line, count, f"the {'header has' if named else 'others have'} {width}")


def _uneven(path: Path, line: int, count: int, expected: str) -> DataError:
    return fault(
        path,
        line,
        f"this row has {count} cells, and {expected}. Look for a lost cell, a stray quotation mark, or a "
        f"separator in text that is not quoted. Leave the line out with {option('skip_lines', [line])}, or "
        f"name another separator with {option('separator')}.",
    )


def _find_layout(
    path: Path,
    sample: list[_Record],
    header: bool | None,
    known_names: Collection[str],
    note: Callable[[str], None],
) -> _Layout:
    """Find the header in `sample`, the first records that are not blank. It may hold `known_names`."""
    rows = _Rows([cells for _, cells in sample])
    at = rows.first_after_titles()
    if header is None:
        expected = {key(name) for name in known_names if not is_number(name)}
        header = bool(expected & set(map(key, rows.cells[at]))) or rows.is_header(at)
        if not header and rows.may_be_header(at):
            raise fault(
                path,
                sample[at][0],
                "this line may be a header with numbers for names, or data. Say which with "
                f"{option('header', True)} or {option('header', False)}.",
            )
    while not header and at and rows.is_gappy_data(at - 1):
        at -= 1
    if at:
        note(f"The text above the table ({lines_named(line for line, _ in sample[:at])}) is skipped.")
    if not header:
        return _Layout(None, sample[at][0], sample[at][0], rows.width, rows.numeric)

    names = [rows.cells[at][0].removeprefix("# "), *rows.cells[at][1:]]
    start = at + 1
    if len(names) == rows.width - 1 and rows.has_row_names(at):
        names.insert(0, "")
        note("The rows have one cell more than the header, so each first cell is taken for its row's name.")
    while start < min(at + 4, len(sample) - 1) and rows.describes_columns(start, is_first=start == at + 1):
        start += 1
    if start == len(sample):
        raise fault(path, None, "no data: the file has a header but no rows.")
    if skipped := [line for line, _ in sample[at + 1 : start]]:
        note(
            f"The types or units under the header ({lines_named(skipped)}) are skipped. If line "
            f"{sample[at][0]} is a title and no header, pass {option('skip_lines', [sample[at][0]])}."
        )
    return _Layout(names, sample[at][0], sample[start][0], rows.width, rows.numeric)


def _holds_totals_or_remark(cells: list[str], layout: _Layout) -> bool:
    """Whether a row at the end, whose first word no other row has, holds totals or a remark."""
    filled = [cell for cell in cells if cell]
    if is_number(filled[0]) or not layout.numeric:
        return False
    if len(filled) == 1:
        return layout.width > 2 and bool(cells[0]) and re.search(r"^\W|\s", cells[0]) is not None
    is_measured = any(j < len(cells) and is_number(cells[j]) for j in layout.numeric)
    is_remark = _REMARK.match(key(filled[0])) is not None and not is_measured
    return is_remark or _TOTAL.fullmatch(key(filled[0])) is not None


class _Rows:
    """The first rows of a file, judged against the later half of them, which is surely data."""

    def __init__(self, cells: list[list[str]]) -> None:
        self.cells = cells
        # The later of two equally common widths is the data's; the earlier is a title's.
        self.width = Counter(map(len, reversed(cells))).most_common(1)[0][0]
        body = [row for row in cells[len(cells) // 2 :] if len(row) == self.width]
        columns = [[row[j] for row in body] for j in range(self.width)]
        self.numeric = [
            j
            for j, column in enumerate(columns)
            if 2 * sum(map(is_number, column)) > sum(not is_missing_number(cell) for cell in column)
        ]
        self.worded = sorted(set(range(self.width)) - set(self.numeric))
        self.used = sum(map(any, columns))

    def first_after_titles(self) -> int:
        """Titles and notes come first, and fill fewer cells than the header does."""
        top = self.cells[:_MOST_TITLES]
        lead = next((at for at in range(len(top)) if self._is_data(at)), len(top))
        fills = [
            # The name of an index is often left empty, or left out.
            min(_filled(row) + 0.5 * (not row[0]), self.used) - 0.25 * (len(row) < self.width)
            if len(row) >= self.width - 1
            else 0
            for row in top[:lead]
        ]
        if fills and 2 * max(fills) > self.used:
            return fills.index(max(fills))
        return lead if lead < len(self.cells) else 0

    def is_header(self, at: int) -> bool:
        first = self.cells[at]
        numbers, words = self._among_numbers(at)
        if words:
            return words >= numbers or not any(self._recurs(at))
        if not self._below(at):
            return not any(map(is_number, first))
        counting = [cell for cell in first if is_number(cell)]
        if len(counting) > 2 and counting == [str(j) for j in range(len(counting))]:  # pandas' default names
            return True
        return not self.numeric and not any(self._recurs(at))

    def may_be_header(self, at: int) -> bool:
        """In a column of few distinct words, a name is the word that never comes again."""
        first = self.cells[at]
        below = self._below(at)
        seen = {j: {key(row[j]) for row in below} for j in self.worded if j < len(first)}
        unique = [
            key(first[j]) not in words
            for j, words in seen.items()
            if 3 * len(words) <= len(below) and words != {""}
        ]
        is_distinct = len(set(first)) == len(first)
        return bool(self.numeric and unique) and all(unique) and len(below) >= 20 and is_distinct

    def is_gappy_data(self, at: int) -> bool:
        numbers, words = self._among_numbers(at)
        return len(self.cells[at]) == self.width and not words and (numbers > 0 or any(self._recurs(at)))

    def has_row_names(self, at: int) -> bool:
        """R gives them no place in the header."""
        below = self._below(at)
        follows = bool(below) and below[0] is self.cells[at + 1]
        return follows and any(row[-1] for row in below) and len({row[0] for row in below}) == len(below)

    def describes_columns(self, at: int, *, is_first: bool) -> bool:
        """Whether a row under the header holds types, units or roles."""
        numbers, words = self._among_numbers(at)
        is_ruled = not "".join(self.cells[at]).strip("-–—")  # dashes stand for no unit
        has_sign = any(_UNIT.fullmatch(cell) or cell == currency_of(cell) != "" for cell in self.cells[at])
        is_worded = is_ruled or has_sign or (words > 0 and 2 * words >= len(self.numeric))
        is_measured = numbers or any(_BOUND.fullmatch(cell) for cell in self.cells[at])
        return not is_measured and (is_worded or not is_first) and not any(self._recurs(at))

    def _is_data(self, at: int) -> bool:
        numbers, words = self._among_numbers(at)
        return 2 * _filled(self.cells[at]) > self.used and numbers > words

    def _among_numbers(self, at: int) -> tuple[int, int]:
        """How many numbers and how many words the row has in the numeric columns."""
        row = self.cells[at]
        present = [row[j] for j in self.numeric if j < len(row) and not is_missing_number(row[j])]
        numbers = sum(map(is_number, present))
        return numbers, len(present) - numbers

    def _below(self, at: int) -> list[list[str]]:
        return [row for row in self.cells[at + 1 :] if len(row) == self.width and row != self.cells[at]]

    def _recurs(self, at: int) -> list[bool]:
        """For each of the row's words, whether its column has it again."""
        row = self.cells[at]
        below = self._below(at)
        return [
            key(row[j]) in {key(other[j]) for other in below} for j in self.worded if j < len(row) and row[j]
        ]


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))
