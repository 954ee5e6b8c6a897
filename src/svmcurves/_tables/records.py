"""Delimited text and workbooks as one stream of records: a line number and its cells."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from svmcurves._core.options import option
from svmcurves._tables.source import MAX_BYTES, check_size, excerpt, fault

Record = tuple[int, list[str]]
# Where two separators both give even rows, the first wins: the commas are then decimal marks or prose.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_LINES = 300


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def delimited_records(path: Path, text: str) -> Iterator[Record]:
    hint = re.match(r'"?sep=(.)"?[,;]*\n', text)  # Excel's own way to name the separator
    if hint:
        text = text[hint.end() - 1 :]
    separator = hint.group(1) if hint else _find_separator(text)
    return _split(path, text, separator)


def _reader(lines: Iterator[str], separator: str, *, strict: bool) -> Any:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    elif strict:  # spaces after a closing quote are harmless
        padding = re.compile(f'(?<=") +(?={re.escape(separator)}|$)')
        lines = (padding.sub("", line) if '" ' in line else line for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _lines(text: str) -> Iterator[str]:
    """Unlike StringIO, this does not copy the text."""
    return (match.group() for match in re.finditer(r".*\n|.+", text))


def _find_separator(text: str) -> str:
    """The separator that cuts the most of the first lines into one same number of cells."""
    sample = list(islice((line for line in _lines(text) if line.strip()), _SAMPLE_LINES))
    agreement = {}
    for separator in _SEPARATORS:
        try:
            widths = Counter(
                len(row) for row in _reader(iter(sample), separator, strict=False) if len(row) > 1
            )
        except csv.Error:
            continue
        agreement[separator] = max(widths.values(), default=0)
    punctuation = max((count for separator, count in agreement.items() if separator != " "), default=0)
    if agreement.get(" ", 0) > max(2 * punctuation, 0.8 * len(sample) - 2):
        return " "
    # A title may hold commas too, so a slight lead does not count.
    enough = max(0.8 * punctuation - 1, 0.5 * punctuation, 0.5)
    return next(
        (separator for separator, count in agreement.items() if count > enough and separator != " "), ","
    )


def _split(path: Path, text: str, separator: str) -> Iterator[Record]:
    reader, line = _reader(_lines(text), separator, strict=True), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise fault(path, line, f"a quotation mark is unmatched or a cell is too long ({error}).") from None


def workbook_records(path: Path, data: bytes, sheet: str | None) -> Iterator[Record]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_archive(path, data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
        if sheet is not None and sheet not in book.sheet_names:
            raise fault(path, None, f"there is no sheet {excerpt(sheet)}. The sheets are {names}.")
        sheets = [book.get_sheet_by_name(name) for name in (names if sheet is None else [sheet])]
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise fault(
            path, None, f"this is not a readable workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    tables = [found for found in sheets if found.height > 1 and found.width > 1] or sheets[:1]
    if len(tables) != 1:
        raise fault(
            path,
            None,
            f"the sheets {[found.name for found in tables]} all hold tables. Choose one with "
            f"{option('sheet')}.",
        )
    check_size(path, tables[0].height, tables[0].width)
    rows = tables[0].to_python(skip_empty_area=False)
    return ((line, [_cell_text(cell) for cell in row]) for line, row in enumerate(rows, 1))


def _check_archive(path: Path, data: bytes) -> None:
    """Refuse, before it is loaded, a workbook that unpacks or spreads past the limits."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise fault(
                path, None, f"the workbook unpacks to more than {MAX_BYTES / 1e9:g} GB, which is the limit."
            )
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = re.search(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"', member.read(4096))
            if extent:
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(extent[1])))
                check_size(path, int(extent[2]), columns)


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):  # with an exponent, so that 1.234 cannot be read as a thousand
        return (
            str(int(cell))
            if cell.is_integer() and abs(cell) < 1e15
            else repr(cell) + "e0" * ("e" not in repr(cell))
        )
    return str(cell)
