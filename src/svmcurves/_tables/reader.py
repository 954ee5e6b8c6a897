"""The one reader behind `read_table` and every command. A file's content says what it is."""

import io
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import chardet
import numpy as np
import pandas as pd
from scipy import sparse
from xopen import xopen

from svmcurves._core.errors import DataError
from svmcurves._core.files import StrPath
from svmcurves._core.options import option
from svmcurves._tables.cells import MISSING_WORDS
from svmcurves._tables.column import (
    Column,
    as_classes,
    commonest_spellings,
    describe_merges,
    lookalikes,
)
from svmcurves._tables.delimited import delimited_grid, is_arff, read_arff
from svmcurves._tables.grid import make_table
from svmcurves._tables.libsvm import SparseRows, is_libsvm, parse_libsvm
from svmcurves._tables.messages import excerpt, fault, some, warn_of
from svmcurves._tables.numerals import Content, content_of, typed_values
from svmcurves._tables.reading import NO_HINTS, Hints, Reading, check_bytes, check_size
from svmcurves._tables.table import Table, as_frame
from svmcurves._tables.workbook import workbook_grid

_MOST_MERGED = 5000  # distinct texts; a column with more holds names, and is left as typed


def read_table(
    path: StrPath,
    *,
    label: str | None = None,
    text: Sequence[str] = (),
    header: bool | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    skip_lines: Sequence[int] = (),
    exact_text: bool = False,
) -> pd.DataFrame:
    """Read a table as the commands do. Whatever is skipped, merged or guessed gives a warning.

    Numbers come as numbers, and missing cells as NaN. A label or level takes its commonest spelling. A first
    column of row numbers or names without a header becomes the index.

    Args:
        path: A CSV, TSV, workbook, ARFF, Parquet or LIBSVM file, compressed or not.
        label: The labels' column, in which "." is missing and `exact_text` keeps 007 apart from 7. The
            default is the one named label, class, target or outcome, or else the last.
        text: Columns of categories that look like numbers.
        header: Whether there is a header, where that is unclear.
        decimal: The decimal mark, "." or ",", where that is unclear.
        date_order: "dmy", "mdy" or "ymd". Dates stay text, and the frame passes this on to `TablePreparer`.
        sheet: The workbook's sheet, if several hold tables.
        encoding: The name of the encoding, where it is misjudged.
        separator: The character between cells.
        skip_lines: Lines to leave out, counted from 1.
        exact_text: Keep labels and levels as typed, and take only empty ones for missing.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("sales.csv").write_text("Sales\\n\\nshop;amount\\nNorth;1.200,50\\nSouth;980,25\\n")
        >>> read_table("sales.csv")["amount"].tolist()
        [1200.5, 980.25]
    """
    reading = Reading(
        header=header,
        decimal=decimal,
        date_order=date_order,
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        skip_lines=skip_lines,
        exact_text=exact_text,
    )
    notes: list[str] = []
    text = [text] if isinstance(text, str) else text
    found = read_file(Path(path), reading, notes.append, Hints([*text, *filter(None, [label])]))
    if isinstance(found, SparseRows) and found.stays_sparse:
        frame = pd.DataFrame.sparse.from_spmatrix(sparse.csc_matrix(found.values), columns=found.names)
        if pd.isna(frame.dtypes.iloc[0].fill_value):  # pandas 3.0 takes the absent cells for missing ones
            frame = frame.fillna(0)
        labels = as_classes(as_table(found, notes.append, labels_only=True).labels(0))
        frame = pd.concat([pd.Series(labels, name="label"), frame], axis=1)
    else:
        frame = _frame(as_table(found, notes.append), label, text)
    warn_of(notes)
    return frame


def _frame(table: Table, label: str | None, text: Sequence[str]) -> pd.DataFrame:
    categories = table.places(text, "text")
    index = table.index_columns[:1] if table.unnamed_first else []
    labels = table.usual_labels()[-1] if label is None else table.column(label, "label")
    columns = {}
    for j, name in enumerate(table.names):
        if j == labels and j not in categories and (label is not None or _holds_classes(table, j)):
            columns[name] = _labels(table, j)
        elif j not in index:
            columns[name] = _merged(table, j, typed_values(table, j, is_text=j in categories))
    frame = table.to_frame(columns)
    if index:
        column = table.columns[index[0]]
        frame.index = pd.Index(column.cells if column.is_parsed else column.typed)
    return frame


def _holds_classes(table: Table, place: int) -> bool:
    """Whether a column that only its name or place marks as labels can be. Numbers are read as numbers."""
    column = table.columns[place]
    is_as_typed = table.reading.exact_text or column.is_categorical
    if column.lists is not None:
        return False
    if not is_as_typed and (column.is_parsed or content_of(column) is not Content.WORDS):
        return False
    return not _holds_names(column) and len(column.words[1]) <= max(20, len(table.lines) // 3)


def _holds_names(column: Column) -> bool:
    return bool(column.typed[: 2 * _MOST_MERGED].nunique() > _MOST_MERGED)


def _labels(table: Table, place: int) -> Any:
    names = table.classes(place)
    if as_classes(np.array([name for name in names if name is not None], object)).dtype == object:
        return table.columns[place].renamed(names)
    return table.columns[place].renamed([np.nan if name is None else int(name) for name in names])


def _merged(table: Table, place: int, values: Any) -> Any:
    column = table.columns[place]
    if column.lists is not None:
        table.note(f"Column {excerpt(table.names[place])} holds lists, which are kept as they are.")
        return values
    if values.dtype.kind in "iuf" or _holds_names(column):
        return values
    shown, merged = commonest_spellings(column, MISSING_WORDS, exact=table.reading.exact_text)
    for doubt in lookalikes(filter(None, dict.fromkeys(shown)), table.names[place]):
        table.note(doubt)
    if merged:
        table.note(describe_merges(table.names[place], merged))
    words = column.renamed(shown)
    return pd.Categorical(words) if isinstance(values, pd.Categorical) else words


def read_file(
    path: Path, reading: Reading, note: Callable[[str], None], hints: Hints = NO_HINTS
) -> Table | SparseRows:
    """Read any format. A LIBSVM file stays sparse."""
    data = _read_bytes(path)
    if data.startswith((_ZIP, _OLD_WORKBOOK)):
        grid = workbook_grid(path, data, reading, note, is_archive=data.startswith(_ZIP))
        return make_table(path, grid, reading, note, hints)
    if data.startswith(_PARQUET) and b"\0" in data:
        return _read_parquet(path, data, reading, note)
    text = _decode(path, data, reading.encoding, note)
    del data
    if reading.skip_lines:  # emptied, so that the other lines keep their numbers
        skipped = set(reading.skip_lines)
        lines = text.split("\n", reading.skip_lines[-1])
        text = "\n".join("" if line in skipped else content for line, content in enumerate(lines, 1))
    if is_arff(text):
        return read_arff(path, text, reading, note)
    if reading.separator is None and is_libsvm(path, text):
        return parse_libsvm(path, text)
    grid = delimited_grid(path, text, reading.separator, reading.decimal, note, hints.only_column)
    del text
    return make_table(path, grid, reading, note, hints)


def read_source(
    source: Any, reading: Reading, note: Callable[[str], None], hints: Hints = NO_HINTS
) -> Table | SparseRows:
    """Read a file by its path, or take a pandas, polars or Arrow table."""
    if isinstance(source, str | os.PathLike):
        return read_file(Path(source), reading, note, hints)
    table = Table.of_frame("The table", as_frame("The table", source), note)
    table.reading = table.reading.overridden_by(reading)
    return table


def as_table(found: Table | SparseRows, note: Callable[[str], None], *, labels_only: bool = False) -> Table:
    """A LIBSVM file's labels become the first column, and its rows dense."""
    if isinstance(found, Table):
        return found
    names = ["label"]
    columns = [Column(found.labels)]
    if not labels_only:
        check_size(found.path, *found.values.shape)
        names = names + found.names
        columns = [*columns, *map(Column, found.values.toarray(order="F").T)]
    return Table(found.path, names, columns, found.lines, Reading(), note)


def _read_parquet(path: Path, data: bytes, reading: Reading, note: Callable[[str], None]) -> Table:
    from pyarrow import ArrowException, parquet

    try:
        about = parquet.read_metadata(io.BytesIO(data))
        check_size(path, about.num_rows, about.num_columns)
        check_bytes(path, sum(about.row_group(k).total_byte_size for k in range(about.num_row_groups)))
        # In nanoseconds, Spark's dates in the year 9999 would wrap round.
        found = parquet.read_table(io.BytesIO(data), coerce_int96_timestamp_unit="us")
        frame = found.to_pandas(integer_object_nulls=True)  # with all their digits
        frame = frame.reset_index([name for name in frame.index.names if name not in (None, *frame)])
    except DataError:
        raise
    except (ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise fault(path, None, f"the Parquet file is damaged ({error}). Write it again.") from None
    kept = ~np.isin(np.arange(1, len(frame) + 1), reading.skip_lines)
    if frame[kept].empty:
        raise fault(path, None, "no data: the file has no rows.")
    table = Table.of_frame(path, frame[kept], note)
    table.reading = reading
    table.lines = np.flatnonzero(kept) + 1
    return table


# The first bytes of each binary format.
_ZIP = b"PK\x03\x04"
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_PARQUET = b"PAR1"
# Those for Central Europe, Turkish and Traditional Chinese are left out: Western tables were taken for them.
_CODE_PAGES = "cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "gb18030", "cp932", "cp949"
_UNICODE = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "utf-32-le",
    "utf-32-be",
)
_CHUNK = 1 << 18  # bytes, which are counted within the processor's cache
_TRUSTED_BYTES = 1 << 27  # a larger content is measured before it is held in memory
_TITLE_LINES = 1000  # allowed beyond the limit on rows, before the rows themselves are counted


def _read_bytes(path: Path) -> bytes:
    """Return the unpacked content. A large one is measured first, so past a limit it takes no memory."""
    try:
        with open(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb") as file:  # without its name
            check_bytes(path, os.fstat(file.fileno()).st_size)
            packed = file if file.seekable() else io.BytesIO()
            if packed is not file:  # a pipe can be read only once
                _measure(path, iter(lambda: file.read(_CHUNK), b""), packed)
            with _unpacked(path, packed) as stream:
                if len(data := stream.read(_TRUSTED_BYTES + 1)) <= _TRUSTED_BYTES:
                    _measure(path, (data[at : at + _CHUNK] for at in range(0, len(data), _CHUNK)))
                    return data
            del data
            with _unpacked(path, packed) as stream:
                _measure(path, iter(lambda: stream.read(_CHUNK), b""))
            with _unpacked(path, packed) as stream:
                return stream.read()
    except (DataError, MemoryError):
        raise
    except Exception as error:  # each decompressor has its own
        if isinstance(error, OSError) and error.errno:
            raise fault(path, None, f"cannot read the file ({error.strerror}).") from None
        raise fault(
            path, None, f"the compressed data or workbook is damaged ({error}). Copy or save the file again."
        ) from None


def _measure(path: Path, chunks: Iterable[bytes], kept: IO[bytes] | None = None) -> None:
    size = 0
    lines = 0
    is_text = None
    for chunk in chunks:
        if is_text is None:
            is_text = not chunk.startswith((_ZIP, _OLD_WORKBOOK, _PARQUET))
        size += len(chunk)
        lines += is_text * int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        check_bytes(path, size)
        check_size(path, lines - _TITLE_LINES)
        if kept is not None:
            kept.write(chunk)


@contextmanager
def _unpacked(path: Path, packed: IO[bytes]) -> Iterator[IO[bytes]]:
    packed.seek(0)
    is_zip = packed.read(4) == _ZIP
    packed.seek(0)
    if not is_zip:
        stream = xopen(packed, "rb", threads=0)
        yield stream
        if stream is not packed:
            stream.close()
        return
    with zipfile.ZipFile(packed) as archive:
        names = archive.namelist()
        if {"[Content_Types].xml", "xl/workbook.xml", "content.xml"} & set(names):  # a workbook
            packed.seek(0)
            yield packed
            return
        # macOS adds a hidden twin of each file.
        members = [name for name in names if name[-1] != "/" and not Path(name).name.startswith(".")]
        if len(members) != 1:
            listed = some(map(excerpt, members))
            raise fault(path, None, f"the zip holds {len(members)} files ({listed}). Unpack the one to read.")
        with archive.open(members[0]) as member:
            yield member


def _decode(path: Path, data: bytes, encoding: str | None, note: Callable[[str], None]) -> str:
    """Return the text, with plain line feeds."""
    remedy = f"name its encoding with {option('encoding')}, such as cp1252, cp1250 or big5"
    name = encoding
    if name is None:
        data = data.removesuffix(b"\x1a")  # DOS's mark for the end of a file
        allowed = _UNICODE + _CODE_PAGES
        name = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=allowed, compat_names=False)[
            "encoding"
        ]
        if name is None:
            raise fault(path, None, f"this is binary data, not a table. If it is text, {remedy}.")
        if name not in _UNICODE:
            note(f"{path} is not Unicode, and was read as {name}. If letters look wrong, {remedy}.")
    try:
        text = data.decode(name)
    except LookupError:
        raise DataError(f"{option('encoding', name)} is not a known encoding of text.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise fault(
            path, line, f"this is binary data, or not valid {name}. If it is text, {remedy}."
        ) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise fault(path, line, f"this is binary data, not a table. If it is text, {remedy}.")
    return text.replace("\ufeff", "").rstrip("\x1a")
