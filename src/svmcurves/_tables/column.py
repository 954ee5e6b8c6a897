"""One column's cells: whether they hold numbers, and which of their spellings are one label or level."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices
from svmcurves._tables.cells import MISSING_NUMBERS, is_missing_number, is_number, label_key, split_unit
from svmcurves._tables.messages import excerpt, some

_GAPS = sorted({form for mark in MISSING_NUMBERS for form in (mark, mark.upper(), mark.title())} | {"NaN"})
_FIRST_CELLS = 100  # most columns of words show themselves by then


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
        if pd.api.types.infer_dtype(cells) in ("bytes", "mixed", "unknown-array"):
            cells = np.frompyfunc(_scalar, 1, 1)(cells)
        cells = np.where(pd.isna(cells), "", cells)
        values = np.where(cells == "", np.nan, cells)
        if pd.api.types.infer_dtype(values) in ("integer", "floating", "mixed-integer-float", "decimal"):
            return cls(whole_if_possible(values.astype(float)), spell=lambda: _as_text(cells))
        return cls(_as_text(cells, among_text=True))

    @classmethod
    def of_text(cls, text: pa.ChunkedArray, decimal: str) -> "Column":
        """As numbers if they are all plainly written."""
        try:
            if len(text) > 10 * _FIRST_CELLS:
                _plain_numbers(text[:_FIRST_CELLS], decimal)
            numbers = _plain_numbers(text, decimal)
        except ValueError:
            return cls(text.to_pandas().array)
        return cls(numbers, decimal if numbers.dtype.kind == "f" else None, lambda: text.to_pandas().array)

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


def _plain_numbers(text: pa.ChunkedArray, decimal: str) -> Any:
    plain = text if decimal == "." else pa.chunked_array(map(_with_points, text.chunks), text.type)
    try:
        plain[:_FIRST_CELLS].cast(pa.float64())
        numbers = np.array(plain.cast(pa.float64()))
    except ValueError:
        plain = compute.if_else(compute.is_in(text, pa.array(_GAPS)), None, plain)
        numbers = np.array(plain.cast(pa.float64()))
    if not np.any(numbers[:_FIRST_CELLS] != numbers[:_FIRST_CELLS].round()):
        with suppress(ValueError):
            return np.array(compute.ascii_ltrim(text, "+").cast(pa.int64()))
    return numbers


def _with_points(cells: pa.Array) -> pa.Array:
    """For decimal commas. A point among them groups thousands, and must not pass for a decimal one."""
    valid, offsets, letters = cells.buffers()
    letters = pa.py_buffer(letters.to_pybytes().translate(bytes.maketrans(b",.", b"._")))
    return pa.Array.from_buffers(cells.type, len(cells), [valid, offsets, letters], offset=cells.offset)


def _scalar(cell: object) -> object:
    if isinstance(cell, bytes):  # older writers of Parquet do not mark text as such
        return cell.decode(errors="backslashreplace")
    return str(cell) if isinstance(cell, np.ndarray | list | dict) else cell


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


_JUDGED_ROWS = 300  # evenly spread; they decide whether all of a column is worth parsing
_FEW_LEVELS = 12  # doses such as "5 mg" and "10 mg" are categories, and more are amounts
_CODE = re.compile(r"[A-Z].*\d.*")


@dataclass(frozen=True)
class NumberFormat:
    decimal: str | None = None  # None if no cell showed it
    unit: str = ""


class Content(Enum):
    NUMBERS = auto()  # but for typing errors
    AMOUNTS = auto()  # numbers with one unit
    SEVERAL_UNITS = auto()
    CODES = auto()  # categories, most of them numeric
    WORDS = auto()


def content_of(column: Column) -> Content:
    judged = [text for text in column.some_words(_JUDGED_ROWS) if not is_missing_number(text)]
    if judged and 5 * sum(is_number(split_unit(text)[0]) for text in judged) < len(judged):
        return Content.WORDS

    counts = Counter({text: count for text, count in column.counts().items() if not is_missing_number(text)})
    words = {text: count for text, count in counts.items() if not is_number(text)}
    if not words:
        return Content.NUMBERS
    is_varied = len(counts) > min(_FEW_LEVELS, counts.total() // 2)
    units = {split_unit(word)[1] for word in words}
    if 2 * sum(words.values()) >= counts.total():
        if "" in units or not is_varied:
            return Content.WORDS
        return Content.AMOUNTS if len(units) == 1 else Content.SEVERAL_UNITS
    if len(counts) <= _FEW_LEVELS and min(words.values()) >= max(3, counts.total() / 20):  # 0, 1, 2, "3+"
        return Content.CODES
    widths = {len(text) for text in counts if text not in words}
    is_coded = 2 * sum(_CODE.fullmatch(word) is not None for word in words) > len(words)
    is_regular = len(words) >= 3 or (len(widths) == 1 and min(widths) >= 3)
    return Content.CODES if is_coded and is_regular else Content.NUMBERS


_STOPS = re.compile(r"[.,;:!]+$|(?<=[^\W\d])\.")  # at the end, or after a letter as in "U.S."


def commonest_spellings(
    column: Column, missing: Collection[str], *, exact: bool
) -> tuple[list[str | None], list[list[str]]]:
    """For each of the column's texts its commonest spelling, or None. Also the spellings that were merged."""
    texts = column.words[1]
    counts = column.counts()
    if exact:
        return [text or None for text in texts], []
    groups = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        groups[label_key(text)].append(text)
    kept = {name: group for name, group in groups.items() if name not in missing}
    shown = {text: " ".join(group[0].split()) for group in kept.values() for text in group}
    return [shown.get(text) for text in texts], [group for group in kept.values() if len(group) > 1]


def describe_merges(name: str, merged: list[list[str]]) -> str:
    listed = some((" = ".join(map(excerpt, group[:4])) for group in merged), 5)
    return (
        f"In column {excerpt(name)} these spellings are taken as one: {listed}. "
        f"To keep them apart, pass {option('exact_text', True)}."
    )


def lookalikes(classes: Iterable[Any], column: str | None = None) -> list[str]:
    """A warning for classes, or a column's levels, that differ only in letter case or in full stops."""
    groups = defaultdict(list)
    for name in classes:
        groups[_STOPS.sub("", label_key(str(name))) or str(name)].append(excerpt(name))
    alike = [" and ".join(group) for group in groups.values() if len(group) > 1]
    subject, kind = (
        ("The labels", "class") if column is None else (f"In column {excerpt(column)}, the levels", "level")
    )
    return [f"{subject} {some(alike, 4)} may be one {kind}, but are taken as different."] if alike else []


def as_classes(labels: Any) -> Any:
    """Labels that are all whole numbers, as numbers."""
    is_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", name) for name in set(labels))
    return labels.astype(np.int64) if is_whole else labels
