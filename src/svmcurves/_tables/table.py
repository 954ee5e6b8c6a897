"""A table as read from a file: cells that become numbers, words or labels on request."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices
from svmcurves._tables.cells import MISSING_LABELS, MISSING_NUMBERS, is_number, key, label_key, parse_number
from svmcurves._tables.source import excerpt, fault

_USUAL_LABELS = ("label", "class", "target", "outcome")


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    names: list[str]
    cells: Any  # [row, column]: text, or numbers for the LIBSVM format, whose first column is the label
    lines: Indices  # where each row stands in the file
    has_header: bool
    decimal: str | None = None

    @property
    def is_libsvm(self) -> bool:
        return bool(self.cells.dtype.kind == "f")

    def fault(self, row: int | None, cause: str) -> DataError:
        return fault(self.path, None if row is None else int(self.lines[row]), cause)

    def find(self, name: str) -> int | None:
        return self._places.get(key(name))

    def column(self, name: str, given_as: str) -> int:
        """The place of a column given by name, or by number from 1."""
        found = self.find(name)
        if found is None and name.isdecimal() and 1 <= int(name) <= len(self.names):
            found = int(name) - 1
        if found is None:
            listed = ", ".join(map(excerpt, self.names[:20])) + ", ..." * (len(self.names) > 20)
            raise self.fault(
                None, f"{option(given_as)} {excerpt(name)} is not a column. The columns are {listed}."
            )
        return found

    def label_column(self, name: str | None) -> int:
        """The one named, else the only one with a usual name, else the last."""
        if name is not None:
            return self.column(name, "label")
        usual = [place for word in _USUAL_LABELS if (place := self.find(word)) is not None]
        if len(usual) > 1:
            raise self.fault(
                None,
                f"the label could be any of {[self.names[j] for j in usual]}. Choose with {option('label')}.",
            )
        return usual[0] if usual else len(self.names) - 1

    def labels(self, column: int) -> Any:
        """Labels as text, None where missing. Each class takes its most common spelling."""
        texts = [str(cell) for cell in self.cells[:, column].tolist()]
        spellings: dict[str, str | None] = {}
        shown = {}
        for text, _ in sorted(Counter(texts).items(), key=lambda item: (-item[1], item[0])):
            name = label_key(text)
            spelling = name if is_number(text) else " ".join(text.split())
            shown[text] = spellings.setdefault(name, None if name in MISSING_LABELS else spelling)
        return np.array([shown[text] for text in texts], dtype=object)

    def frame(
        self, columns: Sequence[int], text: Collection[int] = (), *, infer: bool = True
    ) -> pd.DataFrame:
        """Columns as floats, with NaN where missing. Those in `text`, or that hold words, stay words."""
        names = [self.names[j] for j in columns]
        if self.is_libsvm:
            return pd.DataFrame(self.cells[:, list(columns)], columns=names)
        converted = {}
        for name, column in zip(names, columns, strict=True):
            numbers = None if column in text else self._numbers(column, infer)
            converted[name] = pd.Series(self._words(column), dtype=object) if numbers is None else numbers
        return pd.DataFrame(converted)

    def numbers(self, column: int) -> Floats:
        """A column that must be all numbers."""
        values = self.frame([column], infer=False).iloc[:, 0].to_numpy()
        if np.isnan(values).any():
            raise self.fault(
                int(np.isnan(values).argmax()), f"column {excerpt(self.names[column])} has an empty cell."
            )
        return np.asarray(values)

    def _words(self, column: int) -> list[str | None]:
        cells = self.cells[:, column].tolist()
        words = {cell: None if key(cell) in MISSING_LABELS else label_key(cell) for cell in set(cells)}
        return [words[cell] for cell in cells]

    def _numbers(self, column: int, infer: bool) -> Floats | None:
        cells, name = self.cells[:, column], excerpt(self.names[column])
        values = self._plain_numbers(cells)
        if values is None:
            texts = cells.tolist()
            present = [text for text in dict.fromkeys(texts) if key(text) not in MISSING_NUMBERS]
            counts = Counter(texts)
            if (
                infer
                and 2 * sum(counts[text] for text in present if is_number(text))
                <= sum(counts[text] for text in present)
                and present
            ):
                return None
            decimal = self._decimal_mark(column, present)
            parsed = {text: parse_number(text, decimal) for text in present}
            for text in present:
                if parsed[text] is None:
                    remedy = (
                        "Correct the cell"
                        + f", or pass {option('text', self.names[column])} if the column holds categories"
                        * infer
                    )
                    raise self.fault(
                        texts.index(text), f"{excerpt(text)} in column {name} is not a number. {remedy}."
                    )
            values = np.array([parsed.get(text, np.nan) for text in texts], float)
        if np.isinf(values).any():
            raise self.fault(
                int(np.isinf(values).argmax()),
                f"column {name} holds a non-finite value. Correct or empty the cell.",
            )
        return values

    def _plain_numbers(self, cells: Any) -> Floats | None:
        """The fast way, for numbers as a program writes them."""
        if (self.decimal or self._file_mark) == "," or np.any(np.strings.find(cells, "_") >= 0):
            return None
        try:
            with np.errstate(over="ignore"):
                return np.asarray(np.where(cells == "", "nan", cells).astype(np.float64))
        except ValueError:
            return None

    def _decimal_mark(self, column: int, texts: list[str]) -> str:
        """The user's choice, else what the column shows, else what the rest of the file shows."""
        mark = self.decimal or _evident_mark(texts) or self._file_mark
        unclear = next((text for text in texts if "," in text and is_number(text)), None)
        if mark is None and unclear is not None:
            raise self.fault(
                self.cells[:, column].tolist().index(unclear),
                f"the comma in {excerpt(unclear)} (column {excerpt(self.names[column])}) "
                "may be a decimal mark or "
                f"group thousands. Name the decimal mark with {option('decimal', ',')} or "
                f"{option('decimal', '.')}.",
            )
        return mark or "."

    @cached_property
    def _file_mark(self) -> str | None:
        return _evident_mark(self.cells[: max(20_000 // len(self.names), 20)].ravel().tolist())

    @cached_property
    def _places(self) -> dict[str, int]:
        return {key(name): place for place, name in enumerate(self.names)}


def _evident_mark(texts: list[str]) -> str | None:
    """The decimal mark that more cells can be read with alone."""
    lead = sum(
        (parse_number(text, ".") is not None) - (parse_number(text, ",") is not None)
        for text in texts
        if "." in text or "," in text
    )
    return None if lead == 0 else "." if lead > 0 else ","
