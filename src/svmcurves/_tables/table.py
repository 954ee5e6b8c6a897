"""A table from a file or a DataFrame: its columns by name, and its labels."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from scipy import sparse

from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Indices
from svmcurves._tables import cells
from svmcurves._tables.cells import evident_mark, is_missing_number, is_number, key, label_key
from svmcurves._tables.column import Column, commonest_spellings, describe_merges
from svmcurves._tables.messages import excerpt, fault, some
from svmcurves._tables.reading import Reading

_USUAL_LABELS = ("label", "class", "target", "outcome")
_UNNAMED = re.compile(r"unnamed: \d+(\.\d+)*")  # pandas' name for a column without one
_JUDGED_ROWS = 1000
_ORIGIN = "svmcurves"  # the key in a DataFrame's `attrs` for how its file was read


class NumberFormat(NamedTuple):
    decimal: str | None = None  # None if no cell showed it
    unit: str = ""


@dataclass(eq=False)
class Table:
    source: Path | str  # a file, or the name of an argument
    names: list[str]
    columns: list[Column]
    lines: Indices  # where each row stands in the source
    reading: Reading
    note: Callable[[str], None]
    has_header: bool = True
    unnamed_first: bool = False
    first_rows_mark: str | None = None
    separator: str | None = None
    formats: dict[str, NumberFormat] = field(default_factory=dict)  # of the columns read as numbers so far

    @classmethod
    def of_frame(cls, source: Path | str, frame: pd.DataFrame, note: Callable[[str], None]) -> "Table":
        names = [str(name) for name in frame.columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise DataError(f"{source} has two columns named {excerpt(repeated[0])}. Rename one.")
        origin = json.loads(frame.attrs.get(_ORIGIN, "{}"))
        if set(frame.dtypes) == {np.dtype(float)}:  # a Series for each column would take longer than a fit
            columns = list(map(Column, frame.to_numpy().T))
        else:
            columns = [Column.of_series(series) for _, series in frame.items()]
        for j, name in enumerate(names):
            if name in origin.get("declared", ()):
                columns[j] = replace(columns[j], is_declared=True)
        reading = Reading(**origin.get("reading", {}))
        formats = {name: NumberFormat(*parts) for name, parts in origin.get("formats", {}).items()}
        return cls(source, names, columns, np.arange(1, len(frame) + 1), reading, note, formats=formats)

    def fault(self, row: int | None, cause: str) -> DataError:
        if row is not None and isinstance(self.source, str):
            return DataError(f"{self.source}, row {self.lines[row]}: {cause}")
        return fault(self.source, None if row is None else int(self.lines[row]), cause)

    def find(self, name: str) -> int | None:
        """Letter case does not matter, and "Order Date" finds order_date."""
        return self._places.get(name, self._places.get(key(name), self._places.get(_spaced(name))))

    def column(self, name: str, given_as: str) -> int:
        """The place of a column given by name, or by number from 1."""
        found = self.find(name)
        if found is None and name.isdecimal() and 1 <= int(name) <= len(self.names):
            found = int(name) - 1
        if found is None:
            listed = some(map(excerpt, self.names), 20)
            raise self.fault(
                None, f"{option(given_as)} {excerpt(name)} is not a column. The columns are {listed}."
            )
        return found

    def places(self, names: Iterable[str], given_as: str) -> list[int]:
        """Like `column`, and "a,b" stands for two columns unless one has that name."""
        split = ([name] if self.find(name) is not None else name.split(",") for name in names)
        return list(dict.fromkeys(self.column(part.strip(), given_as) for parts in split for part in parts))

    def label_column(self, name: str | None) -> int:
        """The one named, else the only one with a usual name, else the last."""
        if name is not None:
            return self.column(name, "label")
        usual = self.usual_labels()
        if len(usual) > 1:
            listed = [self.names[j] for j in usual]
            raise self.fault(None, f"the label could be any of {listed}. Choose with {option('label')}.")
        return usual[0]

    def usual_labels(self) -> list[int]:
        usual = [place for word in _USUAL_LABELS if (place := self.find(word)) is not None]
        return usual or [len(self.names) - 1]

    @cached_property
    def index_columns(self) -> list[int]:
        """Those without a name that number or name the rows."""
        unnamed = [j for j, name in enumerate(self.names) if _UNNAMED.fullmatch(name.casefold())]
        if self.unnamed_first:
            unnamed.insert(0, 0)
        return [j for j in unnamed if _is_index(self.columns[j])]

    def labels(self, place: int) -> Any:
        """Labels as text, None where missing."""
        return np.array(self.classes(place), object)[self.columns[place].words[0]]

    def classes(self, place: int) -> list[str | None]:
        """The class of each of the column's words, in its commonest spelling."""
        column, exact = self.columns[place], self.reading.exact_text
        texts = column.words[1]
        others = {label_key(text) for text in texts if not is_missing_number(text)}
        is_numeric = len(others) > 1 and all(map(is_number, others))
        missing = cells.MISSING_LABELS | ({"-", "--", "–", "—"} if is_numeric else set())
        shown, merged = commonest_spellings(column, missing, exact=exact)
        if merged:
            self.note(describe_merges(self.names[place], merged))
        if marks := sorted({text for text, name in zip(texts, shown, strict=True) if text and name is None}):
            self.note(
                f"In column {excerpt(self.names[place])}, {some(map(excerpt, marks))} is taken for a missing "
                f"label. If it is a class, pass {option('exact_text', True)}."
            )
        numbers = {name: label_key(name) for name in shown if name and is_number(name) and not exact}
        if changed := [
            f"{excerpt(name)} as {number}"
            for name, number in numbers.items()
            if not re.fullmatch(rf"\+?{re.escape(number)}([.,]0+)?", name)
        ]:
            self.note(
                f"In column {excerpt(self.names[place])} labels are read as numbers: {some(changed, 4)}. "
                f"To keep them as typed, pass {option('exact_text', True)}."
            )
        return [numbers.get(name, name) if name else None for name in shown]

    def to_frame(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        """The frame remembers how its file was read, so that a model fitted on it can."""
        frame = pd.DataFrame(columns, index=pd.RangeIndex(len(self.lines)), copy=False)
        origin = {
            "reading": {"exact_text": self.reading.exact_text, "date_order": self.reading.date_order},
            "formats": {name: one for name, one in self.formats.items() if one != NumberFormat()},
            "declared": [name for name, one in zip(self.names, self.columns, strict=True) if one.is_declared],
        }
        frame.attrs[_ORIGIN] = json.dumps(
            origin
        )  # one string, since pandas copies `attrs` in every operation
        return frame

    def words(self, place: int) -> Any:
        typed = self.columns[place].typed
        marks = [""] if self.reading.exact_text else sorted(cells.MISSING_WORDS)
        is_missing = np.asarray(compute.is_in(compute.ascii_lower(pa.array(typed)), pa.array(marks)))
        return typed.mask(is_missing).array if is_missing.any() else typed.array

    @cached_property
    def file_mark(self) -> str | None:
        """The decimal mark that the first rows show, or else the later ones."""
        written = (column for column in self.columns if column.parsed_with or not column.is_parsed)
        later = (text for column in written for text in column.some_words(_JUDGED_ROWS))
        return self.first_rows_mark or evident_mark(later)

    @cached_property
    def _places(self) -> dict[str, int]:
        places = list(enumerate(self.names))
        return {form(name): place for form in (_spaced, key, str) for place, name in places}


def _spaced(name: str) -> str:
    return key(name.replace("_", " "))


def _is_index(column: Column) -> bool:
    """Whole numbers or names that hardly repeat, or counts that start again where files were joined."""
    values = column.cells
    if column.is_parsed and not (values == np.round(values)).all():
        return False
    counts_up = column.is_parsed and 2 * np.count_nonzero(np.diff(values) == 1) > len(values)
    return bool(counts_up or len(pd.unique(values)) >= 0.6 * len(values))


def as_frame(name: str, X: Any) -> pd.DataFrame:
    """A pandas, polars or Arrow table with its columns' names, or any other rows with numbered columns."""
    if isinstance(X, str | os.PathLike | dict):
        raise DataError(
            f"{name} must be a table, and not a {type(X).__name__}. A model's `apply` reads a file, and "
            "`pd.DataFrame([row])` makes a table of a dict."
        )
    if not isinstance(X, pd.DataFrame | pd.Series) and hasattr(X, "__arrow_c_stream__"):
        X = pa.table(X).to_pandas(integer_object_nulls=True)  # with all their digits
    try:
        if not isinstance(X, pd.DataFrame):
            X = X.toarray() if sparse.issparse(X) else X
            rows = np.asarray(X, object if isinstance(X, list) else None)  # a list's numbers stay numbers
            if rows.ndim != 2:
                raise ValueError(f"it has {rows.ndim} dimensions. Reshape your data")
            X = pd.DataFrame(rows)
    except ValueError as error:
        raise DataError(f"{name} must be a table with one row for each example ({error}).") from None
    if not len(X):
        raise DataError(f"{name} has no rows.")
    if not X.shape[1]:
        raise DataError(f"{name} has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    return X
