"""One column's cells, and which of their spellings are one label or level."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices
from svmcurves._tables.cells import MISSING_NUMBERS, label_key, tidy
from svmcurves._tables.messages import excerpt, some

_MARKS = pa.array(
    {form for mark in MISSING_NUMBERS for form in (mark, mark.upper(), mark.title())} - {""} | {"NaN"}
)
_FIRST_CELLS = 100  # most columns of words show themselves by then


@dataclass(frozen=True, eq=False)
class Column:
    cells: Any  # an array of numbers with NaN, or any of pandas' arrays of strings with "", where empty
    parsed_with: str | None = None  # the decimal mark, if the numbers were text and could depend on it
    spell: Callable[[], Any] | None = None  # reads those numbers again, as text
    is_categorical: bool = False  # by its type, whatever it holds
    is_declared: bool = False  # its file lists its levels, so letter case tells them apart
    is_trimmed: bool = False  # of stray spaces
    lists: Any = None  # the cells as they were, if they hold lists of numbers

    @classmethod
    def of_series(cls, series: pd.Series) -> "Column":
        if isinstance(series.dtype, pd.CategoricalDtype):
            return cls(_as_text(series.astype(object).to_numpy()), is_categorical=True)
        if isinstance(series.dtype, pd.StringDtype):
            return cls(series.fillna("").array)
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
            return cls(series.to_numpy())
        if series.dtype.kind in "Mm":  # spelling each distinct moment once is far quicker
            codes, moments = pd.factorize(series)
            return cls(np.array([*map(str, moments), ""], object)[codes])
        return cls.of_objects(series.astype(object).to_numpy())

    @classmethod
    def of_objects(cls, cells: Any) -> "Column":
        """None, NaN and "" are empty."""
        first = cells[pd.notna(cells).argmax()]
        if isinstance(first, list | tuple | np.ndarray) and len(first) and isinstance(first[0], Real):
            return cls(np.full(len(cells), ""), lists=cells)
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
            return cls(text.combine_chunks().to_pandas().array, is_trimmed=True)
        return cls(numbers, decimal if numbers.dtype.kind == "f" else None, lambda: text.to_pandas().array)

    @property
    def is_parsed(self) -> bool:
        return bool(self.cells.dtype.kind in "iuf")

    @cached_property
    def typed(self) -> pd.Series:
        """The cells as typed, without stray spaces."""
        cells = self.cells
        if self.lists is not None:
            cells = _as_text(np.frompyfunc(_scalar, 1, 1)(self.lists))
        elif self.is_parsed:
            cells = _as_text(cells) if self.spell is None else self.spell()
        return pd.Series(cells, copy=False) if self.is_trimmed else pd.Series(cells).str.strip()

    def typed_at(self, rows: Indices) -> list[str]:
        """Some of the cells as typed. Spelling a whole column of numbers takes long."""
        is_plain = self.is_parsed and self.spell is None and self.lists is None
        return list(
            (replace(self, cells=self.cells[rows]).typed if is_plain else self.typed.iloc[rows]).to_numpy()
        )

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
        chunks = map(_without_gaps, plain.chunks, text.chunks)
        numbers = np.array(pa.chunked_array(chunks, text.type).cast(pa.float64()))
    if not np.any(numbers[:_FIRST_CELLS] != numbers[:_FIRST_CELLS].round()):
        with suppress(ValueError):
            return np.array(compute.ascii_ltrim(text, "+").cast(pa.int64()))
    return numbers


def _without_gaps(cells: pa.Array, typed: pa.Array) -> pa.Array:
    """The marks of missing cells become nulls, with no copy of the text.

    Empty ones are the quickest to find.
    """
    is_filled = compute.binary_length(typed).to_numpy() > 0
    if is_filled[:_FIRST_CELLS].all() or compute.is_in(typed[:_FIRST_CELLS], _MARKS).true_count:
        is_filled &= ~np.asarray(compute.is_in(typed, _MARKS))
    valid = pa.py_buffer(np.packbits(np.r_[np.zeros(cells.offset, bool), is_filled], bitorder="little"))
    return pa.Array.from_buffers(cells.type, len(cells), [valid, *cells.buffers()[1:]], offset=cells.offset)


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


_STOPS = re.compile(r"[.,;:!]+$|(?<=[^\W\d])\.")  # at the end, or after a letter as in "U.S."


def kept_apart(column: Column) -> set[str]:
    """The spellings whose letter case means something: hId beside hid, or any that a file declares."""
    groups = defaultdict(set)
    for text in column.words[1]:
        spelling = tidy(text)
        groups[spelling.casefold()].add(spelling)
    rivals = (spelling for group in groups.values() if len(group) > 1 for spelling in group)
    return {spelling for spelling in rivals if column.is_declared or not _has_usual_case(spelling)}


def _has_usual_case(text: str) -> bool:
    return all(word in (word.lower(), word.upper(), word.title(), word.capitalize()) for word in text.split())


def level_key(text: str, apart: Collection[str]) -> str:
    """The form in which a level is compared."""
    return tidy(text) if apart and tidy(text) in apart else label_key(text)


def commonest_spellings(
    column: Column, missing: Collection[str], *, exact: bool
) -> tuple[list[str | None], list[list[str]]]:
    """For each of the column's texts its commonest spelling, or None. Also the spellings that were merged."""
    texts = column.words[1]
    counts = column.counts()
    if exact:
        return [text or None for text in texts], []
    groups = defaultdict(list)
    apart = kept_apart(column)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        groups[level_key(text, apart)].append(text)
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
