"""The options that settle how a file is read, and the limits on its size."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._tables.messages import fault

DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(kw_only=True)
class Reading:
    """The options of `read_table`, which describes each."""

    header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    skip_lines: Sequence[int] = ()
    exact_text: bool = False
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            checks.choice(option("decimal"), self.decimal, (".", ","))
        if self.date_order is not None:
            self.date_order = checks.choice(option("date_order"), str(self.date_order).lower(), DATE_ORDERS)
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(str(self.separator).lower(), str(self.separator))
            if len(self.separator) != 1 or self.separator in '"\r\n' or not self.separator.isascii():
                raise DataError(f"{option('separator')} must be one character such as ';', or 'tab'.")
        lines = [self.skip_lines] if isinstance(self.skip_lines, int | str) else self.skip_lines
        self.skip_lines = sorted({checks.integer(option("skip_lines"), line, 1) for line in lines})

    def overridden_by(self, given: "Reading") -> "Reading":
        """Return how to read the cells of a frame that remembers this reading of its file."""
        return replace(
            self,
            decimal=given.decimal,
            date_order=given.date_order or self.date_order,
            exact_text=given.exact_text or self.exact_text,
        )


@dataclass(frozen=True)
class Hints:
    """What the caller expects of a file. It helps to tell the header and the last row from other lines."""

    names: Collection[str] = ()
    levels: Collection[str] = ()  # that a model knows, in any of its columns
    only_column: str | None = None  # the name, if a model needs a single column


NO_HINTS = Hints()

# The largest tables that are read. docs/formats.md states them.
MAX_BYTES = 2 * 10**9
MAX_ROWS = 5_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 100_000_000


def check_size(path: Path | str, rows: int = 0, columns: int = 0, cells: int | None = None) -> None:
    """Refuse a table that passes a limit. Give `cells` for a sparse one."""
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns if cells is None else cells, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise fault(
                path, None, f"the table has more than {limit:,} {unit}, which is the limit. Use a part of it."
            )


def check_bytes(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise fault(
            path,
            None,
            f"the file holds more than {MAX_BYTES / 1e9:g} GB, which is the limit. Use a part of it.",
        )


def check_encoded_size(rows: int, features: int) -> None:
    if rows * features > 2 * MAX_CELLS:
        raise DataError(
            f"With its text encoded the table passes {2 * MAX_CELLS:,} cells. Use fewer rows at a time, or "
            "columns."
        )
