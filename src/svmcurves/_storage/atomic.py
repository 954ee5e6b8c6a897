"""Writing a file so that it is either whole or untouched."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from svmcurves._core.errors import DataError

StrPath = str | os.PathLike[str]


def check_writable(name: str, path: StrPath) -> None:
    """Refuse, before long work, an output file that could not be written."""
    path = Path(path)
    try:
        if path.is_dir():
            raise DataError(f"{name} must name a file, but {path} is a folder.")
        if not _is_stream(path):
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise DataError(
            f"{name}: cannot write {path} ({error.strerror}). Choose a folder that exists and is writable."
        ) from None


@contextmanager
def atomic_file(path: StrPath) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only once it is complete and on disk."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if _is_stream(Path(path)):  # renaming over a device or a pipe would destroy it
            with open(path, "wb") as stream:
                yield stream
            return
        try:
            with open(draft, "xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(
            f"Cannot write {path} ({error.strerror}). Any earlier file there is unchanged."
        ) from None


def write_text(path: StrPath, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()
