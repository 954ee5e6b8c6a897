"""Workbooks, through python-calamine."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, time, timedelta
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
# The cells that calamine misreads. Each match has a cell's letters, its row, and any value.
_CELL = rb'<c r="([A-Z]{1,7})(\d{1,12})"'
_ERROR = re.compile(_CELL + rb'[^<>]*t="e"()')
_FORMULA = re.compile(_CELL + rb'(?![^<>]*t="(?:str|e)")[^<>]*><f[^<]*</f>(?:<v ?/>|<v>([^<]*)</v>)?</c>')
_NEGATIVE = re.compile(_CELL + rb"[^<>]*><v>(-[\d.]+)</v>")
_OPEN_DOCUMENT = "application/vnd.oasis.opendocument.spreadsheet"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

_Matches = dict[re.Pattern[bytes], set[tuple[bytes, bytes, bytes]]]
_Span = tuple[int, int, int]  # of a merged cell: its first row, its last row and its column, from 0


def workbook_grid(
    path: Path, data: bytes, reading: Reading, note: Callable[[str], None], *, is_archive: bool
) -> Grid:
    try:
        is_open_document = is_archive and "content.xml" in _names(data)
        data = _with_mimetype(data) if is_open_document else data
        matches = _scan_archive(path, data) if is_archive else {}
        sheet = _sheet(path, data, reading.sheet, with_spans=not is_open_document)
        if is_open_document:
            spans = list(_open_document_spans(data, sheet.name))
        else:
            spans = [(first, last, column) for (first, column), (last, _) in sheet.merged_cell_ranges]
        cells = _cells(path, sheet, spans)
        if sheet.name in matches:
            _mend(cells, sheet.start, matches[sheet.name], _member(data, "xl/workbook.xml"), note)
    except (DataError, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in calamine is no Exception
        raise fault(
            path, None, f"this is not a readable workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    lines = sheet.start[0] + 1 + np.arange(len(cells))
    cells[np.isin(lines, reading.skip_lines)] = ""
    return Grid(list(cells.T), lines)


def _mend(
    cells: Any, start: tuple[int, int], matches: _Matches, book: bytes, note: Callable[[str], None]
) -> None:
    """calamine reads errors as empty, uncomputed formulas as empty or 0, and dates before 1900 as 00:00."""

    def inside(pattern: re.Pattern[bytes]) -> Iterator[tuple[tuple[int, int], bytes]]:
        for letters, line, value in matches[pattern]:
            place = int(line) - 1 - start[0], _number_of(letters) - 1 - start[1]
            if 0 <= place[0] < cells.shape[0] and 0 <= place[1] < cells.shape[1]:
                yield place, value

    for place, _ in inside(_ERROR):
        cells[place] = "#N/A"
    epoch = datetime(1904, 1, 1) if re.search(rb'date1904="(1|true)"', book) else datetime(1899, 12, 30)
    for place, days in inside(_NEGATIVE):
        if isinstance(cells[place], time):
            moment = epoch + timedelta(seconds=round(86_400 * float(days)))
            cells[place] = moment if moment.time() != time() else moment.date()
    # XlsxWriter stores 0 for each formula, and asks the spreadsheet program to compute them all.
    uncomputed = {b""}
    if re.search(rb'fullCalcOnLoad="(1|true)"', book) and {value for *_, value in matches[_FORMULA]} <= {
        b"",
        b"0",
    }:
        uncomputed.add(b"0")
    for place, value in inside(_FORMULA):
        if value in uncomputed:
            cells[place] = ""
    formulas = sorted(
        (int(line), letters) for letters, line, value in matches[_FORMULA] if value in uncomputed
    )
    if formulas:
        note(
            f"The cells {some((f'{letters.decode()}{line}' for line, letters in formulas), 3)} hold formulas "
            "without stored results, so they count as missing. Open the workbook in a spreadsheet program, "
            "and save it."
        )


def _names(data: bytes) -> list[str]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return archive.namelist()


def _member(data: bytes, name: str) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return archive.read(name) if name in archive.namelist() else b""


def _with_mimetype(data: bytes) -> bytes:
    """calamine requires it of an OpenDocument file, and some programs leave it out."""
    if "mimetype" in _names(data):
        return data
    with zipfile.ZipFile(stream := io.BytesIO(data), "a") as archive:
        archive.writestr("mimetype", _OPEN_DOCUMENT)
    return stream.getvalue()


def _open_document_spans(data: bytes, sheet: str) -> Iterator[_Span]:
    """calamine reports no merged cells for this format."""
    content = _member(data, "content.xml")
    if b"number-rows-spanned" not in content:
        return
    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    row = 0
    for line in next(one for one in tables if one.get(f"{_TABLE}name") == sheet).iter(f"{_TABLE}table-row"):
        column = 0
        for cell in line:
            if (count := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                yield row, row + count - 1, column
            column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        row += int(line.get(f"{_TABLE}number-rows-repeated", 1))


def _sheet(path: Path, data: bytes, name: str | None, *, with_spans: bool) -> Any:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
    if name is not None and name not in book.sheet_names:
        raise fault(path, None, f"there is no sheet {excerpt(name)}. The sheets are {names}.")
    chosen = names if name is None else [name]
    sheets = [book.get_sheet_by_name(one, load_merged_cells=with_spans) for one in chosen]
    tables = [found for found in sheets if found.height > 1 and found.width > 1] or sheets[:1]
    if len(tables) != 1:
        listed = [found.name for found in tables]
        raise fault(path, None, f"the sheets {listed} all hold tables. Choose one with {option('sheet')}.")
    return tables[0]


def _cells(path: Path, sheet: Any, spans: list[_Span]) -> Any:
    """The used cells. A merged cell's value goes to all its rows."""
    if sheet.start is None:
        raise fault(path, None, "no data: the file has no rows.")
    check_size(path, sheet.height, sheet.width)
    cells = np.array(sheet.to_python(), object)
    top, left = sheet.start
    for first, last, column in spans:
        if 0 <= first - top < len(cells) and 0 <= column - left < cells.shape[1]:
            cells[first - top : last - top + 1, column - left] = cells[first - top, column - left]
    return np.frompyfunc(lambda cell: cell.strip() if isinstance(cell, str) else cell, 1, 1)(cells)


def _scan_archive(path: Path, data: bytes) -> dict[str, _Matches]:
    """calamine aborts the process when memory runs out, so the sheets are measured before it sees them.

    It fills the whole rectangle around the cells, and copies a shared string into each cell that uses it.
    The same pass finds each sheet's cells that it misreads.
    """
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_bytes(path, sum(entry.file_size for entry in archive.infolist()))
        names = archive.namelist()
        text = 0
        matches = defaultdict[str, _Matches](lambda: defaultdict(set))
        sheets = _sheet_names(archive)
        shared = b"".join(archive.read(name) for name in names if name.lower().endswith("sharedstrings.xml"))
        lengths = np.diff([0, *(end.start() for end in _STRING_END.finditer(shared)), len(shared)])
        for name in (name for name in names if "sheet" in name.lower() and name.endswith(".xml")):
            rows = set()
            columns = set()
            for chunk in _chunks(archive, name):
                used = np.array(_SHARED_STRING.findall(chunk)).astype(np.int64)
                text += int(lengths.take(used, mode="clip").sum())
                for pattern, sign in ((_ERROR, b't="e"'), (_FORMULA, b"f>"), (_NEGATIVE, b"<v>-")):
                    if sign in chunk:
                        matches[sheets.get(Path(name).name, name)][pattern].update(pattern.findall(chunk))
                if filled := _FILLED_CELL.findall(chunk):
                    letters, numbers = map(set, zip(*filled, strict=True))
                    rows |= {min(map(int, numbers)), max(map(int, numbers))}
                    columns |= set(map(_number_of, letters))
                    check_size(path, max(rows) - min(rows), max(columns) - min(columns) + 1)
                check_bytes(path, _COPIES * text)
    return matches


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
