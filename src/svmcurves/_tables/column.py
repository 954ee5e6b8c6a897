"""One column's cells, as numbers where the file's parser found only numbers, and otherwise as text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._core.types import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class Column:
    cells: Any  # an array of numbers with NaN, or any of pandas' arrays of strings with "", where empty
    parsed_with: str | None = None  # the decimal mark, if the numbers were text and could depend on it
    spell: Callable[[], Any] | None = None  # reads those numbers again, as text
    is_categorical: bool = False  # declared so, whatever it holds

    @classmethod
    def of_series(cls, series: pd.Series) -> "Column":
        if isinstance(series.dtype, pd.CategoricalDtype):
            return cls(_as_text(series.astype(object).to_numpy()), is_categorical=True)
        if isinstance(series.dtype, pd.StringDtype):
            return cls(series.fillna("").array)
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
            return cls(series.to_numpy())
        return cls.of_objects(series.astype(object).to_numpy())

    @classmethod
    def of_objects(cls, cells: Any) -> "Column":
        """None, NaN and "" are empty."""
        cells = np.where(pd.isna(cells), "", cells)
        values = np.where(cells == "", np.nan, cells)
        if pd.api.types.infer_dtype(values) in ("integer", "floating", "mixed-integer-float", "decimal"):
            return cls(whole_if_possible(values.astype(float)), spell=lambda: _as_text(cells))
        return cls(_as_text(cells, among_text=True))

    @property
    def is_parsed(self) -> bool:
        return bool(self.cells.dtype.kind in "iuf")

    @cached_property
    def typed(self) -> pd.Series:
        """The cells as typed, without stray spaces."""
        cells = self.cells
        if self.is_parsed:
            cells = _as_text(cells) if self.spell is None else self.spell()
        return pd.Series(cells).str.strip()

    @cached_property
    def words(self) -> tuple[Indices, list[str]]:
        """Each row's place in the list of distinct texts, and that list."""
        codes, texts = pd.factorize(self.typed)
        return codes, texts.tolist()

    def counts(self) -> dict[str, int]:
        codes, texts = self.words
        return dict(zip(texts, np.bincount(codes).tolist(), strict=True))

    def some_words(self, count: int) -> list[str]:
        """From rows that are spread evenly."""
        rows = np.arange(0, len(self.cells), len(self.cells) // count + 1)
        return list(self.typed.array.take(rows).to_numpy())

    def renamed(self, names: Sequence[Any]) -> Any:
        """With each of `words` replaced by its name."""
        return pd.Series(names).array.take(self.words[0])

    def shown(self, row: int) -> str:
        return text_of(self.cells[row]).strip()

    def is_empty(self, rows: Indices) -> Mask:
        return self.equals("", rows)

    def equals(self, text: str, rows: Indices) -> Mask:
        """Parsed numbers equal no text but the empty one."""
        if self.is_parsed:
            return np.asarray(np.isnan(self.cells[rows])) if not text else np.zeros(len(rows), bool)
        return np.asarray(self.typed == text)[rows]

    def take(self, rows: Indices) -> "Column":
        cells, spell = self.cells[rows], self.spell
        if cells.dtype.kind == "f" and np.isnan(self.cells).any():  # empty rows made floats of whole numbers
            cells = whole_if_possible(cells)
        return replace(self, cells=cells, spell=None if spell is None else lambda: spell()[rows])


def whole_if_possible(numbers: Floats) -> Any:
    is_whole = (np.abs(numbers) < 2**53).all() and (numbers == numbers.round()).all()
    return numbers.astype(np.int64) if is_whole else numbers


def text_of(cell: object, *, among_text: bool = False) -> str:
    if cell is None or cell is pd.NA or cell != cell:
        return ""
    if not isinstance(cell, float):
        return str(cell)
    if cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    text = repr(float(cell))
    # With an exponent, 1.234 cannot be taken for a thousand beside cells that have decimal commas.
    return text + "e0" if among_text and "e" not in text else text


def _as_text(cells: Any, *, among_text: bool = False) -> Any:
    if pd.api.types.infer_dtype(cells, skipna=False) == "string":
        return cells
    return np.array([text_of(cell, among_text=among_text) for cell in cells.tolist()], object)
