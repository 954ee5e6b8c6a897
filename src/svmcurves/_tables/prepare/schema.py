"""What was learned from a training table: its columns, their types and formats, levels and ranges."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats, Indices
from svmcurves._tables.cells import MISSING_WORDS, as_known, evident_mark, is_missing_number, label_key
from svmcurves._tables.column import NumberFormat
from svmcurves._tables.messages import excerpt, some
from svmcurves._tables.prepare.dates import Order, are_dates, days_of, possible_orders
from svmcurves._tables.reading import check_encoded_size
from svmcurves._tables.table import Table

MAX_LEVELS = 50
_WORD = re.compile(r"[^\W\d_]{2,}")
_FEWEST_WORDS = 1.5  # in the mean, in free text; codes and single names have one
_JUDGED_TEXTS = 1000
_FAR_WIDTHS = 2  # of the training range. A fresh row of a skewed column is seldom that far out
_FAR_FACTOR = 30  # below the least of a narrow positive column, as when 85 became 0.85


@dataclass(frozen=True, eq=False)
class Schema:
    """The features are the numeric columns, then one 0/1 column for each kept level of a text column."""

    numeric: tuple[str, ...]
    levels: Mapping[str, tuple[str, ...]]  # a missing cell is the level ""; an ignored column has none
    formats: Mapping[str, NumberFormat] = field(default_factory=dict)
    ranges: Floats | None = None  # the numeric columns' least and greatest values
    exact_text: bool = False
    is_sparse: bool = False
    # Only the learned preparation reads these two.
    dates: Mapping[str, Order | None] = field(default_factory=dict)
    free_text: tuple[str, ...] = ()

    @classmethod
    def learn(cls, table: Table, text: Collection[int] = (), *, reads_all: bool = False) -> "Schema":
        """If it `reads_all`, dates and free text are not taken for categories."""
        dates, free_text = {}, []
        numbers, levels, exact = {}, {}, table.reading.exact_text
        for j, name in enumerate(table.names):
            if j in table.index_columns and j not in text:
                continue
            values = table.values(j, is_text=j in text)
            if values.dtype.kind in "iuf":
                numbers[name] = np.fmin.reduce(values), np.fmax.reduce(values)
                continue
            counts = Counter(levels_of(table, j, exact))
            if reads_all and j not in text and are_dates(counts):
                dates[name] = _order_in(table, j, None)
                continue
            ranked = sorted(counts, key=lambda level: (-counts[level], level))
            if reads_all and j not in text and is_free_text(ranked, len(values)):
                free_text.append(name)
                continue
            if len(ranked) > _most_levels(len(values)):
                repeated = [level for level in ranked[:MAX_LEVELS] if counts[level] > 1]
                # Two levels would share one column, and so merge the first with all the rare ones.
                ranked = [] if are_dates(ranked) else ranked[:3] if len(repeated) == 2 else repeated
            levels[name] = tuple(sorted(ranked))
        formats = {name: table.formats[name] for name in numbers if name in table.formats}
        ranges = np.array(list(numbers.values()), float).reshape(-1, 2).T
        schema = cls(tuple(numbers), levels, formats, ranges, exact, False, dates, tuple(free_text))
        if not schema.needed:
            raise DataError(
                "No column can serve as a feature: there are none, or only dates and text that never repeats."
            )
        return schema

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Schema":
        formats = {name: NumberFormat(*parts) for name, parts in record["formats"].items()}
        schema = cls(
            record["numeric"],
            record["levels"],
            formats,
            record["ranges"],
            exact_text=record["exact_text"] is True,
            is_sparse=record["is_sparse"] is True,
            dates=record["dates"],
            free_text=record["free_text"],
        )
        texts = [*schema.needed, *schema.names, *(one.unit for one in formats.values())]
        if (
            not all(isinstance(text, str) for text in texts)
            or not all(one.decimal in (None, ".", ",") for one in formats.values())
            or (schema.ranges is not None and schema.ranges.astype(float).shape != (2, len(schema.numeric)))
        ):
            raise ValueError("its columns disagree")
        return schema

    def record(self) -> dict[str, Any]:
        return vars(self) | {"formats": {name: astuple(one) for name, one in self.formats.items()}}

    @property
    def categories(self) -> list[str]:
        return [name for name, levels in self.levels.items() if levels]

    @property
    def needed(self) -> list[str]:
        return [*self.numeric, *self.categories, *self.dates, *self.free_text]

    @property
    def sources(self) -> list[str]:
        """The column of each of the `names`."""
        return [*self.numeric, *(name for name in self.levels for _ in self.columns_of(name))]

    @property
    def names(self) -> list[str]:
        return [
            *self.numeric,
            *(f"{name}={level}" for name in self.levels for level in self.columns_of(name)),
        ]

    def cells(self, table: Table) -> dict[str, Any]:
        """Each needed column: numbers or days with NaN for gaps, or each row's place in a list of texts."""
        places, formats = self.places(table), self.formats_for(table)
        cells: dict[str, Any] = {
            name: self.numbers(table, places[name], name, formats[name]).astype(float, copy=False)
            for name in self.numeric
        }
        for name in self.categories:
            cells[name] = _keyed(table, places[name], self.exact_text, self.levels[name])
        for name in self.free_text:
            cells[name] = _keyed(table, places[name], exact=False)
        return cells | {name: self._days(table, places[name], name) for name in self.dates}

    def numbers(self, table: Table, place: int, name: str, spelling: NumberFormat) -> Any:
        """A column that was empty in training taught nothing, not even that it holds numbers."""
        try:
            return table.numbers(place, spelling)
        except DataError:
            if self.ranges is None or not np.isnan(self.ranges[0, self.numeric.index(name)]):
                raise
            return np.full(len(table.lines), np.nan)

    def encode(self, cells: Mapping[str, Any], count: int) -> Floats:
        """The features of the `names`. A missing number is NaN, and a level that was not kept gets zeros."""
        check_encoded_size(count, len(self.names))
        parts = [np.empty((count, 0)), *(cells[name][:, None] for name in self.numeric)]
        for name in self.categories:
            codes, texts = cells[name]
            parts.append((np.array(texts, object)[:, None] == np.array(self.columns_of(name), object))[codes])
        return np.hstack(parts, dtype=float)

    def places(self, table: Table) -> dict[str, int]:
        places = {name: place for name in self.needed if (place := table.find(name)) is not None}
        if absent := [excerpt(name) for name in self.needed if name not in places]:
            raise table.fault(None, f"the model needs the columns {some(absent, 10)}, which the table lacks.")
        return places

    def formats_for(self, table: Table) -> dict[str, NumberFormat]:
        """The training table's formats, unless the new one's numbers plainly have the other decimal mark."""
        formats = {name: self.formats.get(name, NumberFormat()) for name in self.numeric}
        marks = {one.decimal for one in formats.values()} - {None}
        if len(marks) != 1 or table.reading.decimal:
            return formats
        columns = [table.columns[place] for name, place in self.places(table).items() if name in formats]
        doubtful = (one for one in columns if not one.is_parsed or one.parsed_with not in (None, *marks))
        mark = evident_mark(text for column in doubtful for text in column.words[1])
        if mark is None or mark in marks:
            return formats
        table.note(f"These rows have the decimal mark {mark!r}, unlike the training table, and are read so.")
        return {name: NumberFormat(mark, one.unit) for name, one in formats.items()}

    def report_strangers(self, table: Table, cells: Mapping[str, Any], warn: Callable[[str], None]) -> None:
        """Tell of levels and numbers in new rows that the training table had nothing like."""
        for name in self.categories:
            words = np.array(cells[name][1], object)[cells[name][0]]
            if len(others := words[~pd.Series(words).isin(self.levels[name])]):
                table.note(
                    f"Column {excerpt(name)} has levels that the model has not learned, such as "
                    f"{excerpt(others[0])}, in {len(others):,} of the rows."
                )
        if self.ranges is None or not self.numeric:
            return
        (low, high), numbers = self.ranges, np.column_stack([cells[name] for name in self.numeric])
        with np.errstate(over="ignore", invalid="ignore"):
            reach = np.where(high > low, _FAR_WIDTHS * (high - low), np.inf)
            far = (numbers > high + reach) | (numbers < low - reach)
            far |= (numbers > 0) & (numbers < low / _FAR_FACTOR) & (high < _FAR_FACTOR * low) & (high > low)
        if found := [
            f"{excerpt(self.numeric[j])} has {numbers[far[:, j].argmax(), j]:g} where training had "
            f"{low[j]:g} to {high[j]:g} ({far[:, j].sum():,} of {len(far):,} rows)"
            for j in np.flatnonzero(far.any(axis=0))
        ]:
            warn(
                f"Values lie far outside the training range, so their predictions are unreliable: "
                f"{some(found, 3)}. Check the units and the decimal mark."
            )

    def _days(self, table: Table, place: int, name: str) -> Floats:
        codes, texts = table.columns[place].words
        days = days_of(texts, _order_in(table, place, self.dates[name]))
        if others := [
            text
            for text, day in zip(texts, days, strict=True)
            if np.isnan(day) and not is_missing_number(text)
        ]:
            table.note(
                f"Column {excerpt(name)} has cells that are no dates, such as {excerpt(others[0])}. "
                "They count as missing."
            )
        return np.asarray(days[codes])

    def columns_of(self, name: str) -> tuple[str, ...]:
        levels = self.levels[name]
        return levels[1:] if len(levels) == 2 else levels  # of two levels, one says it all


def levels_of(table: Table, place: int, exact: bool) -> Any:
    """Each row's level, in the form in which levels are compared."""
    codes, texts = _keyed(table, place, exact)
    return np.array(texts, object)[codes]


def _keyed(table: Table, place: int, exact: bool, known: Collection[str] = ()) -> tuple[Indices, list[str]]:
    codes, texts = table.columns[place].words
    if not exact:
        texts = [
            "" if name in MISSING_WORDS and name not in known else as_known(name, known)
            for name in map(label_key, texts)
        ]
    return codes, texts


def _most_levels(rows: int) -> int:
    return min(MAX_LEVELS, max(rows // 2, 10))


def is_free_text(texts: Sequence[str], rows: int) -> bool:
    """Whether a column's distinct texts are too many for categories, and have several words each."""
    if len(texts) <= _most_levels(rows):
        return False
    judged = texts[:: len(texts) // _JUDGED_TEXTS + 1]
    return sum(len(_WORD.findall(text)) for text in judged) >= _FEWEST_WORDS * len(judged)


def _order_in(table: Table, place: int, learned: Order | None) -> Order | None:
    """Of day and month. What the cells leave open, the training table settles."""
    name, orders = excerpt(table.names[place]), possible_orders(table.columns[place].words[1])
    remedy = "Write dates as 2024-03-31."
    if orders is None or learned in orders:
        return learned
    if not orders:
        raise DataError(f"Column {name} has dates with the day first and with the month first. {remedy}")
    if learned is not None:
        table.note(f"Column {name} has the {orders[0]}, unlike in the training table, and is read so.")
    elif len(orders) > 1:
        table.note(
            f"In column {name} the order of day and month is ambiguous. It is read with the {orders[0]}. "
            + remedy
        )
    return orders[0]
