"""CSV and its relatives, ARFF among them. Arrow's parser cuts the text into cells."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._tables.cells import MISSING_WORDS, is_number, key
from svmcurves._tables.column import Column
from svmcurves._tables.grid import Grid, make_table
from svmcurves._tables.messages import excerpt, fault, lines_named, some
from svmcurves._tables.reading import Reading, check_size
from svmcurves._tables.table import Table

_SEPARATORS = "\t;|, "  # of equally regular ones the first is taken, since the later are common in cells
_NO_SEPARATOR = "\x1f"  # a character that no text has, for a file of one column
_JUDGED_LINES = 80
_JUDGED_CHARACTERS = 100_000
_STRICT_LINES = 200
_QUOTED = r'"(?:[^"]|"")*+"'
_END = "\0"  # a last record, which an unmatched quotation mark would swallow
# Arrow's blocks, in bytes. The usual one stays in the processor's cache.
_BLOCK = 1 << 20
_LARGEST_BLOCK = 2**31 - 1


def delimited_grid(
    path: Path,
    text: str,
    separator: str | None,
    decimal: str | None,
    note: Callable[[str], None],
    only_column: str | None = None,
) -> Grid:
    """Cut the text into cells.

    A line that is just the name of the `only_column` shows that it has no others.
    """
    if hint := re.match(r'"?sep=(.)"?[,;]*\n', text):  # Excel's own way to name the separator
        text = text[hint.end() - 1 :]
        separator = separator or hint[1]
        if separator == '"' or not separator.isascii():
            raise fault(path, 1, f"{separator!r} cannot be a separator. Save the file with commas or tabs.")
    lines = _first_lines(path, text)
    if separator is None and only_column is not None:
        top = (line.strip('" ') for line in text.split("\n", _JUDGED_LINES)[:_JUDGED_LINES])
        separator = _NO_SEPARATOR if key(only_column) in map(key, top) else None
    separator = separator or _find_separator(lines, decimal)
    counts = [len(_split(line, separator)) for line in lines] or [1]
    usual = Counter(reversed(counts)).most_common(1)[0][0]
    text, separator, has_quotes = _without_padding(text, separator)
    if usual == 1 and has_quotes:  # pandas writes a lone column's missing cell so, and it is no empty row
        text = re.sub(r'(?m)^""$', "NA", text)
    # Blank lines at the end are no rows. Only a quotation mark needs the `_END`. Either step copies the text.
    if has_quotes or not text.endswith("\n") or text[-2:].isspace():
        text = text.rstrip(" \n") + "\n"
    data = (text + f"{_END}{separator * (usual - 1)}\n" if has_quotes else text).encode()
    line_count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) - has_quotes
    check_size(path, line_count // 2, usual)  # a first look, which allows for blank lines
    parts = _parse(data, separator, has_quotes, usual)
    del data
    may_be_padded = not text.isascii() or any(space in text for space in {" ", "\t", '"'} - {separator})
    grid, is_closed = _assemble(parts, max(counts) + 1, line_count, trims=may_be_padded)
    if has_quotes and not is_closed:
        raise _unmatched(path, int(grid.lines[-1]))
    if has_quotes:
        _check_quotes(path, text, line_count, grid, separator, note)
    return replace(grid, separator=separator)


def _first_lines(path: Path, text: str) -> list[str]:
    """Return the first lines that are not blank, with a letter in place of each quoted cell."""
    lines = [match[0] for match in islice(re.finditer(r"(?m)^.*\S.*", text), _JUDGED_LINES)]
    check_size(path, columns=max((line.count(one) + 1 for line in lines for one in "\t;,"), default=0))
    lines = lines[: max(_JUDGED_CHARACTERS * len(lines) // (sum(map(len, lines)) + 1), 2)]
    return re.sub(rf"(?<![^{_SEPARATORS}\n]){_QUOTED}", "q", "\n".join(lines)).splitlines()


def _split(line: str, separator: str) -> list[str]:
    return line.split() if separator == " " else line.split(separator)


def _find_separator(lines: list[str], decimal: str | None) -> str:
    """Return the separator that cuts most lines into equally many cells."""
    if decimal == "," and all(is_number(line) for line in lines if "," in line) and "," in "".join(lines):
        return ";"  # one column, whose commas are all decimal marks
    common = [
        one for one in _SEPARATORS if 2 * sum(len(_split(line, one)) > 1 for line in lines) >= len(lines) > 0
    ]
    if common[:1] in (["\t"], [";"], ["|"]):  # beside these, a comma between digits belongs to a number
        lines = [re.sub(r"(?<=\d),(?=\d)", ".", line) for line in lines]
    candidates = common[:-1] if " " in common[1:] else common
    best = max(candidates, key=partial(_regularity, lines), default=",")
    if best == " " and 2 * _regularity(lines, " ") <= len(lines) and len(lines[0].split()) == 1:
        return _NO_SEPARATOR  # one name above sentences of any length
    usual = lines[len(lines) // 2].count(best) if lines else 0
    has_header = best != "\t" and any(line.count(best) == usual and " " not in line for line in lines)
    if " " not in common[1:] or has_header:
        return best
    # Titles, remarks and cells have spaces too, so spaces must explain more than one broken row.
    body = [re.sub(r"\S*\d(?!\S)", _without_commas, line) for line in lines[len(lines) // 2 : -1]]
    return " " if _regularity(body, " ") > _regularity(body, best) + (best != "\t") else best


def _regularity(lines: list[str], separator: str) -> int:
    """Count the lines that the separator cuts into the commonest number of cells."""
    counts = Counter(len(_split(line, separator)) for line in lines)
    return max((count for cells, count in counts.items() if cells > 1), default=0)


def _without_commas(word: re.Match[str]) -> str:
    return "0" if is_number(word[0]) else word[0]


def _without_padding(text: str, separator: str) -> tuple[str, str, bool]:
    """Return the text unpadded, its separator, and whether a quotation mark can open a cell."""
    has_quotes = '"' in text
    if separator == " " and has_quotes:
        tabbed = re.sub(rf"[ \t]*({_QUOTED}|[^ \t\n]+)[ \t]*", "\\1\t", text + "\n")
        return tabbed.replace("\t\n", "\n")[:-1], "\t", True
    if separator == " ":
        return _without_tab_runs(text.replace(" ", "\t")), "\t", False
    if separator == "\t":
        if "\t\t" in text and not _is_even(text) and _is_even(joined := _without_tab_runs(text)):
            text = joined
        # Programs that write tabs seldom quote, so a mark that closes no cell is part of the text.
        is_stray = has_quotes and re.search(rf'(?m)(^|\t)(?!{_QUOTED} *(\t|$))"', text)
        if is_stray and text.count('"') < 2 * text.count("\n") and _is_even(text):
            return text, separator, False
    if has_quotes and ' "' in text and re.search(rf'[{re.escape(separator)}\n] +"', text):
        text = re.sub(rf"(?<![^{re.escape(separator)}\n]) *({_QUOTED})", r"\1", text)
    return text, separator, has_quotes


def _without_tab_runs(text: str) -> str:
    return re.sub(r"\t\t+", "\t", text).replace("\t\n", "\n").replace("\n\t", "\n").strip("\t")


def _is_even(text: str) -> bool:
    """Whether all lines that have tabs have as many."""
    return len({line.count("\t") for line in text.split("\n")} - {0}) == 1


_Records = tuple[pa.Table, np.ndarray]  # the records that have one number of cells, and their places


def _parse(data: bytes, separator: str, has_quotes: bool, width: int) -> list[_Records]:
    """Arrow takes records of one `width`, and hands the others back. Those are parsed by their own."""
    others = defaultdict(list)

    def set_aside(record: csv.InvalidRow) -> str:
        others[record.actual_columns].append((record.number - 1, record.text))
        return "skip"

    # Arrow needs each record within a block, and is quickest if that stays in the processor's cache.
    breaks = (data.find(b"\n", at, at + _BLOCK // 2) for at in range(0, len(data), _BLOCK // 2))
    block = min(len(data) + 1, _LARGEST_BLOCK) if has_quotes or -1 in breaks else _BLOCK
    names = list(map(str, range(width)))
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
        csv.ParseOptions(
            delimiter=separator,
            quote_char=has_quotes and '"',
            newlines_in_values=has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    parts = []
    for count, records in others.items():
        numbers, texts = zip(*records, strict=True)
        own_text = "\n".join(texts) + "\n"
        own_table, _ = _parse(own_text.encode(), separator, has_quotes, count)[0]
        parts.append((own_table, np.array(numbers)))
    is_usual = np.ones(len(table) + sum(len(places) for _, places in parts), bool)
    for _, places in parts:
        is_usual[places] = False
    return [(table, np.flatnonzero(is_usual)), *parts]


def _assemble(parts: list[_Records], most_columns: int, line_count: int, *, trims: bool) -> tuple[Grid, bool]:
    """Return the grid, and whether `_END` was a record. Cells past `most_columns` join the last."""
    order = np.argsort(np.concatenate([places for _, places in parts]), kind="stable")
    counts = np.concatenate([np.full(len(table), table.num_columns) for table, _ in parts])[order]
    is_in_order = bool(np.all(np.diff(order) == 1))
    columns = []
    for j in range(min(counts.max(), most_columns)):
        pieces = [_column(table, j, is_last=j == most_columns - 1) for table, _ in parts]
        column = pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pa.string())
        columns.append(column if is_in_order else column.take(order))
    is_closed = columns[0][-1].as_py() == _END
    spans = np.ones(len(order), np.int64)
    if len(order) - is_closed < line_count:  # some cells run over several lines
        for column in columns:
            spans += compute.count_substring(column, "\n").to_numpy()
    kept = slice(0, len(order) - is_closed)
    columns = [compute.utf8_trim_whitespace(column) if trims else column for column in columns]
    cells = [column[kept] for column in columns]
    return Grid(cells, (spans.cumsum() - spans + 1)[kept], counts[kept]), is_closed


def _column(table: pa.Table, j: int, *, is_last: bool) -> pa.ChunkedArray:
    if j >= table.num_columns:
        return pa.chunked_array([pa.repeat("", len(table))])
    return compute.binary_join_element_wise(*table.columns[j:], "") if is_last else table.column(j)


def _check_quotes(
    path: Path, text: str, line_count: int, grid: Grid, separator: str, note: Callable[[str], None]
) -> None:
    """Arrow lets stray marks pass. The first rows show a habit, and two strays make one cell of many rows."""
    between = re.escape(separator)
    suspects = []
    cell = rf'(?:{_QUOTED} *|[^"{between}\n][^{between}\n]*+|)'
    record = re.compile(rf"{cell}(?:{between}{cell})*+")
    ends = np.r_[grid.lines[1:] - 1, line_count]
    rows = np.flatnonzero((ends > grid.lines) | (grid.lines <= _STRICT_LINES))
    lines = text.split("\n", ends[rows[-1]])
    assert grid.counts is not None
    for row in rows:
        own = lines[grid.lines[row] - 1 : ends[row]]
        if not record.fullmatch("\n".join(own)):
            raise _unmatched(path, int(grid.lines[row]))
        if len(own) > 1 and all(line.count(separator) + 1 >= grid.counts[row] > 1 for line in own if line):
            suspects.append(grid.lines[row])
    if suspects:
        note(
            f"A quoted cell runs over several lines that look like rows, from {lines_named(suspects)}. If "
            "its quotation marks are stray ones, such as ditto marks, remove them: those rows are lost."
        )


def _unmatched(path: Path, line: int) -> DataError:
    remedy = f"Correct the line, or leave it out with {option('skip_lines', [line])}."
    return fault(path, line, f"a quotation mark is unmatched. {remedy}")


# Weka's ARFF format: declared columns, then CSV with quoting and comments of its own. SciPy's reader takes
# no strings and no letters beyond ASCII, and liac-arff's no dates and no unquoted spaces.
_ARFF_START = re.compile(r"(\s*+(%.*+)?+\n?)*+@relation\s", re.IGNORECASE)
_ARFF_DATA = re.compile(r"(?im)^[ \t]*@data\b.*")
_ARFF_QUOTED = r"""'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+\""""
_ARFF_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute\s+({_ARFF_QUOTED}|[^\s{{]+)\s*(\{{|\w+)")
_ARFF_CELL_OR_COMMENT = re.compile(
    rf"(?m)(?:(?<=[,\n])[ \t]*|(?<=\t) *)({_ARFF_QUOTED})|(?:^|(?<=[\s'\"]))%.*"
)


def is_arff(text: str) -> bool:
    return _ARFF_START.match(text) is not None


def read_arff(path: Path, text: str, reading: Reading, note: Callable[[str], None]) -> Table:
    data = _ARFF_DATA.search(text)
    declared = _ARFF_ATTRIBUTE.findall(text, 0, data.start()) if data else []
    if data is None or not declared:
        raise fault(path, None, "an ARFF file needs @attribute lines and then a @data line.")
    body = "\n" * text.count("\n", 0, data.end()) + _ARFF_CELL_OR_COMMENT.sub(_as_csv, text[data.end() :])
    if body.lstrip().startswith("{"):
        raise fault(path, None, "this is sparse ARFF, which is not read. Save it in the LIBSVM format.")
    grid = delimited_grid(path, body, "\t" if "," not in body and "\t" in body else ",", ".", note)
    names = [_unquoted(name) for name, _ in declared]
    table = make_table(path, grid, replace(reading, decimal="."), note, declared=names)
    for j, (_, kind) in enumerate(declared):
        if kind.lower() not in ("numeric", "real", "integer"):
            table.columns[j] = Column(
                table.columns[j].typed.replace("?", "").array,
                is_categorical=kind == "{",
                is_declared=kind == "{",
            )
            marks = [
                excerpt(word) for word in table.columns[j].words[1] if word and word.lower() in MISSING_WORDS
            ]
            if marks and not reading.exact_text:
                remedy = f"If it is a value, pass {option('exact_text', True)}."
                note(f"In column {excerpt(names[j])}, {some(marks)} is taken for a missing cell. {remedy}")
    return table


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text[0] in "'\"" else text


def _as_csv(match: re.Match[str]) -> str:
    return '"' + _unquoted(match[1]).replace('"', '""') + '"' if match[1] else ""
