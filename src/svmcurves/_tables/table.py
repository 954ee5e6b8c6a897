"""A table from a file or a DataFrame: columns that become numbers, words or labels on request."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import astuple, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices
from svmcurves._tables import cells
from svmcurves._tables.cells import (
    as_known,
    evident_mark,
    is_missing_number,
    is_number,
    key,
    label_key,
    parse_number,
)
from svmcurves._tables.column import (
    Column,
    Content,
    NumberFormat,
    commonest_spellings,
    content_of,
    describe_merges,
    whole_if_possible,
)
from svmcurves._tables.messages import excerpt, fault, some
from svmcurves._tables.reading import Reading

_USUAL_LABELS = ("label", "class", "target", "outcome")
_UNNAMED = re.compile(r"unnamed: \d+(\.\d+)*")  # pandas' name for a column without one
_JUDGED_ROWS = 1000
_ORIGIN = "svmcurves"  # the key in a DataFrame's `attrs` for how its file was read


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
    formats: dict[str, NumberFormat] = field(default_factory=dict)  # of the columns read as numbers so far

    @classmethod
    def of_frame(cls, source: Path | str, frame: pd.DataFrame, note: Callable[[str], None]) -> "Table":
        names = [str(name) for name in frame.columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise DataError(f"{source} has two columns named {excerpt(repeated[0])}. Rename one.")
        exact, formats = json.loads(frame.attrs.get(_ORIGIN, "[false, {}]"))
        if set(frame.dtypes) == {np.dtype(float)}:  # a Series for each column would take longer than a fit
            columns = list(map(Column, frame.to_numpy().T))
        else:
            columns = [Column.of_series(series) for _, series in frame.items()]
        table = cls(source, names, columns, np.arange(1, len(frame) + 1), Reading(exact_text=exact), note)
        table.formats = {name: NumberFormat(*parts) for name, parts in formats.items()}
        return table

    def fault(self, row: int | None, cause: str) -> DataError:
        if row is not None and isinstance(self.source, str):
            return DataError(f"{self.source}, row {self.lines[row]}: {cause}")
        return fault(self.source, None if row is None else int(self.lines[row]), cause)

    def find(self, name: str) -> int | None:
        return self._places.get(name, self._places.get(key(name)))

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
        return [j for j in [0] * self.unnamed_first + unnamed if _is_index(self.columns[j])]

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

    def frame(self, places: Iterable[int], text: Collection[int] = ()) -> pd.DataFrame:
        """Columns as numbers with NaN, or as text. Those in `text` are categories."""
        return self.to_frame({self.names[j]: self.values(j, is_text=j in text) for j in places})

    def to_frame(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        """The frame remembers how its numbers were written, so that a model fitted on it can."""
        frame = pd.DataFrame(columns, index=pd.RangeIndex(len(self.lines)), copy=False)
        formats = {name: astuple(one) for name, one in self.formats.items() if one != NumberFormat()}
        # As one string, since pandas copies `attrs` deeply in every operation.
        frame.attrs[_ORIGIN] = json.dumps([self.reading.exact_text, formats])
        return frame

    def values(self, place: int, *, is_text: bool = False) -> Any:
        column, name = self.columns[place], excerpt(self.names[place])
        if is_text or column.is_categorical:
            return pd.Categorical(self.words(place))
        content = Content.NUMBERS if column.is_parsed else content_of(column)
        if content is Content.NUMBERS:
            numbers = self.numbers(place)
            if (code := _padded_code(column, numbers)) is not None:
                self.note(
                    f"Column {name} has leading zeros, as in {excerpt(code)}, and is read as numbers. "
                    f"If it holds codes, pass {option('text', self.names[place])}."
                )
            return numbers
        if content is Content.AMOUNTS:
            unit = max(cells.split_unit(text)[1] for text in column.words[1])
            self.note(f"Column {name} holds numbers in the unit {excerpt(unit)}, and is read as numbers.")
            return self.numbers(place, NumberFormat(None, unit))
        if content is Content.SEVERAL_UNITS:
            self.note(f"Column {name} holds numbers in several units, so it is read as text. Convert them.")
        if content is Content.CODES:
            self.note(f"Column {name} holds numbers beside other codes, so it is read as categories.")
        # As categories, a part of the rows that has only the numbers is still text.
        is_mixed = any(map(is_number, column.some_words(_JUDGED_ROWS)))
        return pd.Categorical(self.words(place)) if is_mixed else self.words(place)

    def words(self, place: int) -> Any:
        typed = self.columns[place].typed
        is_missing = typed.str.lower().isin([""] if self.reading.exact_text else cells.MISSING_WORDS)
        return typed.mask(is_missing).array if is_missing.any() else typed.array

    def numbers(self, place: int, known: NumberFormat | None = None) -> Floats:
        """`known` is the training table's format, which settles what the column itself leaves open."""
        column, name = self.columns[place], self.names[place]
        mark = self.reading.decimal or (known.decimal if known else None) or self._file_mark
        if column.is_parsed and column.parsed_with in (None, mark or "."):
            values = column.cells
            if name not in self.formats:
                shows_point = (
                    mark is None
                    and column.parsed_with
                    and np.any(np.trunc(values) != values, where=~np.isnan(values))
                )
                self.formats[name] = NumberFormat("." if shows_point else mark)
        else:
            values = self._parse(place, known, mark)
        if np.isinf(values).any():
            raise self.fault(
                int(np.isinf(values).argmax()),
                f"column {excerpt(name)} holds a non-finite value. Correct or empty the cell.",
            )
        return np.asarray(values)

    def _parse(self, place: int, known: NumberFormat | None, mark: str | None) -> Floats:
        (codes, typed), name = self.columns[place].words, self.names[place]
        unit = known.unit if known else ""
        texts = ["" if is_missing_number(text) else text for text in typed]
        if unit:
            texts = [text.removeprefix(unit).removesuffix(unit).strip() for text in texts]
        if known is not None:
            texts = [as_known(text.casefold(), "01") if text.isalpha() else text for text in texts]
        own_mark = self.reading.decimal or evident_mark(texts)
        if known is None and mark and own_mark not in (None, mark):
            self.note(
                f"Column {excerpt(name)} is read with the decimal mark {own_mark!r}, unlike the other "
                f"columns. If it holds lists or codes, pass {option('text', name)}."
            )
        mark = own_mark or mark

        def refuse(at: int, cause: str) -> DataError:
            return self.fault(int(np.argmax(codes == at)), cause.replace("CELL", excerpt(typed[at]), 1))

        for at, text in enumerate(texts if mark is None else ()):
            if "," in text and is_number(text):
                raise refuse(
                    at,
                    f"the comma in CELL (column {excerpt(name)}) may be a decimal mark or group thousands. "
                    f"Name the decimal mark with {option('decimal', ',')} or {option('decimal', '.')}.",
                )
        values = [parse_number(text, mark or ".") if text else np.nan for text in texts]
        if None in values:
            remedy = f", or pass {option('text', name)} if the column holds categories" * (known is None)
            what = f"a number in {excerpt(unit)}" if unit else "a number"
            count = np.count_nonzero(np.array([value is None for value in values])[codes])
            which = f"or empty the {count:,} such cells" if count > 1 else "the cell"
            raise refuse(
                values.index(None), f"CELL in column {excerpt(name)} is not {what}. Correct {which}{remedy}."
            )
        if mixed := cells.mixed_signs(text for text, value in zip(texts, values, strict=True) if value):
            self.note(
                f"Column {excerpt(name)} mixes cells such as {some(map(excerpt, mixed), 3)}. A percentage "
                "is divided by 100, and a currency is not converted. Write them all alike."
            )
        self.formats[name] = NumberFormat(mark or ("." if any("." in text for text in texts) else None), unit)
        numbers = np.array(values, float)[codes]
        return np.asarray(
            numbers if any((mark or ".") in text for text in texts) else whole_if_possible(numbers)
        )

    @cached_property
    def _file_mark(self) -> str | None:
        """What the first rows show, or else the later ones."""
        worded = (column for column in self.columns if not column.is_parsed)
        later = (text for column in worded for text in column.some_words(_JUDGED_ROWS))
        return self.first_rows_mark or evident_mark(later)

    @cached_property
    def _places(self) -> dict[str, int]:
        places = list(enumerate(self.names))
        return {key(name): place for place, name in places} | {name: place for place, name in places}


def _padded_code(column: Column, numbers: Floats) -> str | None:
    """A cell such as the postcode 02134. Two digits, as in a month, are still a number."""
    if (column.is_parsed and column.spell is None) or np.any(numbers[:_JUDGED_ROWS] % 1 > 0):
        return None
    return next(filter(re.compile(r"0\d{2,}").fullmatch, column.some_words(_JUDGED_ROWS)), None)


def _is_index(column: Column) -> bool:
    """Whole numbers or names that hardly repeat, or counts that start again where files were joined."""
    values = column.cells
    if column.is_parsed and not (values == np.round(values)).all():
        return False
    counts_up = column.is_parsed and 2 * np.count_nonzero(np.diff(values) == 1) > len(values)
    return bool(counts_up or len(pd.unique(values)) >= 0.6 * len(values))
