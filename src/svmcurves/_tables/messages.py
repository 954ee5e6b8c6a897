"""How messages about a table point into it."""

import warnings
from collections.abc import Iterable
from pathlib import Path

from svmcurves._core.errors import DataError


class TableWarning(UserWarning):
    """Rows were skipped, or cells taken in a way that their owner may not expect."""


def warn_of(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        warnings.warn(note, TableWarning, stacklevel=3)


def fault(path: Path | str, line: int | None, cause: str) -> DataError:
    return DataError(f"{path}: {cause}" if line is None else f"{path}, line {line}: {cause}")


def excerpt(text: object) -> str:
    """A user's text, quoted and cut short for a message."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def some(items: Iterable[object], most: int = 8) -> str:
    listed = list(items)
    shown = ", ".join(map(str, listed[:most]))
    return f"{shown} and {len(listed) - most:,} more" if len(listed) > most else shown


def lines_named(lines: Iterable[int]) -> str:
    listed = list(lines)
    noun = "lines" if len(listed) > 1 else "line"
    return f"{noun} {some(listed, 12)}"


def amount(value: float) -> str:
    """Three digits, or the whole number where that has more."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e15 else f"{value:.3g}"
