"""Workbooks, through python-calamine."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._tables.grid import Grid
from svmcurves._tables.messages import excerpt, fault, some
from svmcurves._tables.reading import Reading, check_bytes, check_size

_COPIES = 4  # of each cell's text, which calamine and Python hold at once
_STRING_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")
_SHARED_STRING = re.compile(rb't="s"[^<]*<(?:\w+:)?v>(\d{1,9})<')
_FILLED_CELL = re.compile(rb'\br="([A-Z]{1,7})(\d{1,12})"[^<>]*(?<!/)>\s*<(?!/)')
# A cell's letters, its row, and a mark if it is an error. Otherwise it is a formula with no value.
_VALUELESS = re.compile(
    rb'<c r="([A-Z]{1,7})(\d{1,12})"'
    rb'(?:[^<>]*(t="e")|(?![^<>]*t="str")[^<>]*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>)'
)


def workbook_grid(
    path: Path, data: bytes, reading: Reading, note: Callable[[str], None], *, is_archive: bool
) -> Grid:
    try:
        valueless = _scan_archive(path, data) if is_archive else {}
        sheet = _sheet(path, data, reading.sheet)
        cells = _cells(path, sheet)
        top, left = sheet.start
    except (DataError, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in calamine is no Exception
        raise fault(
            path, None, f"this is not a readable workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    formulas = []
    for letters, line, is_error in sorted(valueless.get(sheet.name, ()), key=lambda cell: int(cell[1])):
        row = int(line) - 1 - top
        column = _number_of(letters) - 1 - left
        if 0 <= row < len(cells) and 0 <= column < cells.shape[1] and is_error:
            cells[row, column] = "#N/A"
        if not is_error:
            formulas.append((letters + line).decode())
    if formulas:
        note(
            f"The cells {some(formulas, 3)} hold formulas without stored results, so they count as missing. "
            "Open the workbook in a spreadsheet program, and save it."
        )
    lines = top + 1 + np.arange(len(cells))
    cells[np.isin(lines, reading.skip_lines)] = ""
    return Grid(list(cells.T), lines)


def _sheet(path: Path, data: bytes, name: str | None) -> Any:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
    if name is not None and name not in book.sheet_names:
        raise fault(path, None, f"there is no sheet {excerpt(name)}. The sheets are {names}.")
    sheets = [book.get_sheet_by_name(one) for one in (names if name is None else [name])]
    tables = [found for found in sheets if found.height > 1 and found.width > 1] or sheets[:1]
    if len(tables) != 1:
        listed = [found.name for found in tables]
        raise fault(path, None, f"the sheets {listed} all hold tables. Choose one with {option('sheet')}.")
    return tables[0]


def _cells(path: Path, sheet: Any) -> Any:
    """The used cells. A merged cell's value goes to all its rows."""
    if sheet.start is None:
        raise fault(path, None, "no data: the file has no rows.")
    check_size(path, sheet.height, sheet.width)
    cells = np.array(sheet.to_python(), object)
    top, left = sheet.start
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if 0 <= first - top < len(cells) and 0 <= column - left < cells.shape[1]:
            cells[first - top : last - top + 1, column - left] = cells[first - top, column - left]
    return np.frompyfunc(lambda cell: cell.strip() if isinstance(cell, str) else cell, 1, 1)(cells)


def _scan_archive(path: Path, data: bytes) -> dict[str, set[tuple[bytes, ...]]]:
    """calamine aborts the process when memory runs out, so the sheets are measured before it sees them.

    It fills the whole rectangle around the cells, and copies a shared string into each cell that uses it.
    It also reads errors and bare formulas as empty, so this gives each sheet's matches of `_VALUELESS`.
    """
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_bytes(path, sum(entry.file_size for entry in archive.infolist()))
        names = archive.namelist()
        text = 0
        valueless = defaultdict[str, set[tuple[bytes, ...]]](set)
        sheets = _sheet_names(archive)
        shared = b"".join(archive.read(name) for name in names if name.lower().endswith("sharedstrings.xml"))
        lengths = np.diff([0, *(end.start() for end in _STRING_END.finditer(shared)), len(shared)])
        for name in (name for name in names if "sheet" in name.lower() and name.endswith(".xml")):
            rows = set()
            columns = set()
            for chunk in _chunks(archive, name):
                used = np.array(_SHARED_STRING.findall(chunk)).astype(np.int64)
                text += int(lengths.take(used, mode="clip").sum())
                if b't="e"' in chunk or b"f>" in chunk:
                    valueless[sheets.get(Path(name).name, name)] |= set(_VALUELESS.findall(chunk))
                if filled := _FILLED_CELL.findall(chunk):
                    letters, numbers = map(set, zip(*filled, strict=True))
                    rows |= {min(map(int, numbers)), max(map(int, numbers))}
                    columns |= set(map(_number_of, letters))
                    check_size(path, max(rows) - min(rows), max(columns) - min(columns) + 1)
                check_bytes(path, _COPIES * text)
    return valueless


def _sheet_names(archive: zipfile.ZipFile) -> dict[str, str]:
    """By the name of each sheet's file."""
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.get("Id"): Path(link.get("Target", "")).name for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {
        files[link]: one.get("name", "") for one in sheets for key, link in one.items() if key.endswith("}id")
    }


def _number_of(letters: bytes) -> int:
    """A is column 1."""
    return sum((letter - ord("A") + 1) * 26**k for k, letter in enumerate(letters[::-1]))


def _chunks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Pieces that overlap by more than a cell's tag, so that none is cut in both."""
    with archive.open(name) as member:
        tail = b""
        while chunk := member.read(1 << 22):
            yield tail + chunk
            tail = chunk[-200:]
