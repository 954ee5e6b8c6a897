"""A file's bytes and text, whatever compression and encoding it was saved with."""

import codecs
import gzip
import io
import zlib
from pathlib import Path

from svmcurves._core.errors import DataError

MAX_BYTES = 2 * 10**9
MAX_ROWS = 5_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 100_000_000

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def fault(path: Path, line: int | None, cause: str) -> DataError:
    return DataError(f"{path}: {cause}" if line is None else f"{path}, line {line}: {cause}")


def excerpt(text: object) -> str:
    """A user's text, quoted and cut short for a message."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def check_size(path: Path, rows: int, columns: int) -> None:
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise fault(
                path, None, f"the table has more than {limit:,} {unit}, which is the limit. Use a part of it."
            )


def read_bytes(path: Path) -> bytes:
    too_large = fault(
        path, None, f"the file holds more than {MAX_BYTES / 1e9:g} GB, which is the limit. Use a part of it."
    )
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        with open(path, "rb") as file:
            parts, size = [], 0
            while size <= MAX_BYTES and (part := file.read(1 << 24)):  # a pipe has no size
                parts.append(part)
                size += len(part)
        data = b"".join(parts)
        if data[:2] == b"\x1f\x8b":
            with gzip.open(io.BytesIO(data)) as stream:  # measured first, without keeping it
                size = stream.seek(MAX_BYTES + 1)
            data = gzip.decompress(data) if size <= MAX_BYTES else b""
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise fault(
            path, None, f"the gzip data is damaged ({error}). Copy or compress the file again."
        ) from None
    except OSError as error:
        raise fault(path, None, f"cannot read the file ({error.strerror}).") from None
    if size > MAX_BYTES:
        raise too_large
    return data


def decode(path: Path, data: bytes) -> str:
    """Text with plain line feeds. An unmarked file is tried as UTF-16, UTF-8, then Windows-1252."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    even, odd = data[:2000:2], data[1:2000:2]
    if encoding is None and max(even.count(0), odd.count(0)) > 0.6 * len(even):
        encoding = "utf-16-le" if odd.count(0) > even.count(0) else "utf-16-be"
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding is not None:
            line = data.count(b"\n", 0, error.start) + 1
            raise fault(
                path, line, f"the text is not valid {encoding}. Save the file again as UTF-8."
            ) from None
        text = data.decode("cp1252", errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").rstrip("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise fault(path, line, "this is binary data, not a table. Use CSV, TSV, xlsx or the LIBSVM format.")
    return text
