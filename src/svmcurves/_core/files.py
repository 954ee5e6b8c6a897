"""Writing results: files that are either whole or untouched, and tables as CSV and JSON."""

import csv
import io
import json
import math
import os
import platform
import re
import sys
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from boltons.fileutils import atomic_save

from svmcurves._core.errors import DataError

StrPath = str | os.PathLike[str]
_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}
_MOST_LINKS = 40  # as in Linux


def check_writable(name: str, path: StrPath) -> None:
    """Refuse, before long work, an output file that could not be written."""
    path = Path(path)
    try:
        if path.is_dir():
            raise DataError(f"{name} must name a file, but {path} is a folder.")
        if not _is_stream(path):
            probe(path.resolve().parent)
    except OSError as error:
        raise DataError(
            f"{name}: cannot write {path} ({error.strerror}). Choose a folder that exists and is writable."
        ) from None


def is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second) and first.is_file()
    names = [str(path.resolve()) for path in (first, second)]
    ignores_case = sys.platform in ("darwin", "win32")  # unless the disk was formatted otherwise
    return names[0] == names[1] or (ignores_case and names[0].casefold() == names[1].casefold())


@contextmanager
def atomic_file(path: StrPath) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only once it is complete and on disk."""
    try:
        if _is_stream(Path(path)):  # renaming over it would destroy a device, or the log that it leads to
            yield (content := io.BytesIO())
            descriptor = _descriptor(Path(path))
            with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
                stream.write(content.getbuffer())
            return
        target = Path(path).resolve()
        draft = _draft_in(target.parent)
        try:
            with atomic_save(str(target), part_file=draft.name) as file:
                yield cast(IO[bytes], file)
        finally:  # boltons leaves the draft if the disk fills during the last flush
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(
            f"Cannot write {path} ({error.strerror}). Any earlier file there is unchanged."
        ) from None


def write_text(path: StrPath, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode(errors="replace"))  # a file's name may hold bytes that are no text


def _is_stream(path: Path) -> bool:
    return _descriptor(path) is not None or (path.exists() and not path.is_file() and not path.is_dir())


def _descriptor(path: Path) -> int | None:
    """The open file of this process that the path stands for. Opening it anew would empty it."""
    for _ in range(_MOST_LINKS):
        name = os.path.abspath(path)
        if numbered := re.fullmatch(rf"/(?:dev|proc/self|proc/{os.getpid()})/fd/(\d+)", name):
            return int(numbered[1])
        if name in _STANDARD_STREAMS or not path.is_symlink():
            return _STANDARD_STREAMS.get(name)
        path = path.parent / path.readlink()
    return None


def _draft_in(folder: Path) -> Path:
    """Return a new name, and remove the drafts of this machine's processes that were killed."""
    import psutil

    prefix = f".svmcurves-{zlib.crc32(os.fsencode(platform.node())):08x}-"
    for draft in folder.glob(f"{prefix}*-*.tmp"):
        with suppress(OSError, ValueError, OverflowError):
            if not psutil.pid_exists(int(draft.name.split("-")[2])):
                draft.unlink()
    return folder / f"{prefix}{os.getpid()}-{uuid.uuid4().hex}.tmp"


def probe(folder: Path) -> None:
    """Raises OSError unless a file can be made there. In a protected folder on Windows, `tempfile` hangs."""
    draft = _draft_in(folder)
    draft.touch(exist_ok=False)
    draft.unlink()


NamedColumns = Mapping[str, Any]  # a DataFrame, or arrays by name
_HARMLESS = re.compile(r"[-+]|[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def rows_of(columns: NamedColumns) -> list[tuple[Any, ...]]:
    lists = [
        values.tolist() if hasattr(values, "tolist") else values
        for values in (columns[name] for name in columns)
    ]
    return list(zip(*lists, strict=True))


def to_csv(columns: NamedColumns) -> str:
    """Numbers keep all their digits, and a missing one is an empty cell."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows([_cell(value) for value in row] for row in [tuple(columns), *rows_of(columns)])
    return buffer.getvalue()


def to_records(columns: NamedColumns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in rows_of(columns)]


def to_json(value: Any) -> str:
    """Strict JSON, in which a number that is not finite is null."""

    def clean(item: Any) -> Any:
        if isinstance(item, dict):
            return {name: clean(entry) for name, entry in item.items()}
        if isinstance(item, list | tuple):
            return [clean(entry) for entry in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(clean(value), indent=1) + "\n"


def _cell(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return ""
    # A spreadsheet would run text that starts like a formula. A leading apostrophe marks it as text.
    if (
        isinstance(value, str)
        and value.lstrip().startswith(("=", "+", "-", "@"))
        and not _HARMLESS.fullmatch(value)
    ):
        return "'" + value
    return value
