"""A column of dates, with or without a time. Its values are days since 1970, by the clock as written."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svmcurves._core.options import option
from svmcurves._core.types import Floats
from svmcurves._tables import calendar
from svmcurves._tables.calendar import Spelled
from svmcurves._tables.cells import is_missing_number, name_words, parse_number
from svmcurves._tables.kinds.quantity import PERIODS, Quantity
from svmcurves._tables.messages import excerpt
from svmcurves._tables.reading import DATE_ORDERS
from svmcurves._tables.table import Table

_LEAST_SHARE = 0.8  # of a column's distinct cells; the others may be remarks such as "unknown"
_FIRST_CELLS = 50  # most columns that hold no dates show it by then
_BIRTH_WORDS = {"dob", "born", "birth", "birthday", "birthdate"}
_DAY_WORDS = {"date", "datum", "fecha", "datetime", "timestamp", "created", "updated", *_BIRTH_WORDS}
_LAST_DAY_WORDS = {"day", "on", "at", "since", "start", "end", "month", "when"}
_MOMENT_WORDS = {"time", "ts", "epoch", "unix", "period"}  # too vague for serial numbers, which are small
_VERSION_WORDS = {"version", "ver", "firmware", "build"}
# Two digits never mean a later year than this. It is fixed, so that no reading depends on today's date.
_LATEST_YEAR, _LATEST_BIRTH = 2045, 2030
_DECISIVE = 7.0  # a lead in log likelihood: one order is then a thousand times as likely as the next
_MISFIT = 12.0  # the cost of a cell that an order cannot read, on the same scale
_ROWS_FOR_A_TYPO = 50


@dataclass(frozen=True, eq=False)
class Date(Quantity):
    order: str | None = None  # one of `DATE_ORDERS`, if the cells needed one
    first_year: int = _LATEST_YEAR - 99  # of the hundred that two digits can mean
    numbering: str | None = None  # of `calendar.NUMBERINGS`, if the cells were bare numbers

    treatment = "Dates were read as a trend and as cycles"
    is_linear = True
    near = 1.0  # new rows are expected to be later
    rank = 1

    @classmethod
    def of(cls, table: Table, place: int, typed: Any) -> Self | None:
        name = table.names[place]
        words = name_words(name)
        column = table.columns[place]
        if typed.dtype.kind in "iuf":
            return cls._of_numbers(name, words, np.asarray(typed, float))
        if column.lists is not None or _VERSION_WORDS.intersection(words):
            return None
        if not any(day.readings for day in calendar.split(column.some_words(_FIRST_CELLS))[0]):
            return None
        days, owners, _ = calendar.split([text for text in column.words[1] if not is_missing_number(text)])
        is_date = np.array([any(map(day.exists, DATE_ORDERS)) for day in days])
        if is_date[owners].mean() < _LEAST_SHARE or (_are_versions(days) and not _is_named(words)):
            return None
        latest = _LATEST_BIRTH if _BIRTH_WORDS.intersection(words) else _LATEST_YEAR
        first_years = {order: _first_year(days, order, latest) for order in DATE_ORDERS}
        order = table.reading.date_order or _order(table, place, days, first_years, None)
        return cls(name, order=order, first_year=first_years[order or "dmy"])

    @classmethod
    def _of_numbers(cls, name: str, words: list[str], values: Floats) -> Self | None:
        """Bare numbers must also be named like a date."""
        is_named = _is_named(words)
        if not is_named and not _MOMENT_WORDS.intersection(words):
            return None
        known = values[~np.isnan(values)]
        numbering = calendar.numbering_of(known)
        if numbering is None or (numbering == "serial" and not is_named):
            return None
        days = calendar.from_numbers(known, numbering)
        if np.isnan(days).mean() > 1 - _LEAST_SHARE:
            return None
        years = 1970 + np.array([np.nanmin(days), np.nanmax(days)]) // PERIODS["year"]
        return cls(name, first_year=_window(*years.astype(int).tolist()), numbering=numbering)

    def read(self, table: Table, place: int) -> Floats:
        column = table.columns[place]
        if column.is_parsed:
            values = self._from_numbers(column.cells.astype(float))
            is_odd = np.isnan(values) & ~np.isnan(column.cells)
        else:
            codes, texts = column.words
            distinct = self._from_texts(table, place, texts)
            unread = [k for k in np.flatnonzero(np.isnan(distinct)) if not is_missing_number(texts[k])]
            numbers = np.array([parse_number(texts[k], table.file_mark or ".") for k in unread], float)
            distinct[unread] = self._from_numbers(numbers)  # a spreadsheet leaves some dates as numbers
            values = distinct[codes]
            is_odd = np.isin(codes, unread) & np.isnan(values)
        if is_odd.any():
            table.note(
                f"Column {excerpt(self.name)} has cells that are no dates, such as "
                f"{excerpt(column.typed[is_odd.argmax()])}. They count as missing ({is_odd.sum():,} of them)."
            )
        return values

    def _from_numbers(self, numbers: Floats) -> Floats:
        numbering = calendar.numbering_of(numbers[~np.isnan(numbers)]) or self.numbering
        return calendar.from_numbers(numbers, numbering) if numbering else np.full(len(numbers), np.nan)

    def _from_texts(self, table: Table, place: int, texts: Sequence[str]) -> Floats:
        days, owners, times = calendar.split(texts)
        first_years = dict.fromkeys(DATE_ORDERS, self.first_year)
        order = table.reading.date_order or _order(table, place, days, first_years, self)
        if self.order is not None and order not in (None, self.order):
            table.note(
                f"Column {excerpt(self.name)} has the {DATE_ORDERS[str(order)]}, unlike in the training "
                "table, and is read so."
            )
        numbers = np.array([day.number(order or "dmy", self.first_year) for day in days])
        return np.asarray(numbers[owners] + times)

    @property
    def periods(self) -> tuple[str, ...]:
        return tuple(PERIODS)

    def ordered(self, values: Floats) -> None:
        """New rows are expected to be later."""

    def grid(self, values: Floats) -> tuple[Any, Any] | None:
        if (found := super().grid(values)) is None:
            return None
        days = found[0]
        if np.ptp(days) > PERIODS["year"] / 4:  # one day of the week, whose cycle would look like noise
            days = np.unique(days[0] + np.round((days - days[0]) / 7) * 7)
        return days, (86_400 * days).astype("datetime64[s]")

    def describe(self) -> str:
        if self.numbering is not None:
            return f"a date, from {calendar.NUMBERINGS[self.numbering]}"
        return "a date" if self.order is None else f"a date, {DATE_ORDERS[self.order]}"

    def listed(self) -> str:
        return super().listed() + (f" (from {calendar.NUMBERINGS[self.numbering]})" if self.numbering else "")


def _is_named(words: list[str]) -> bool:
    if any(word in _DAY_WORDS or word.endswith(("datum", "timestamp")) for word in words):
        return True
    return bool(words) and words[-1] in _LAST_DAY_WORDS and "per" not in words and "by" not in words


def _are_versions(days: Sequence[Spelled]) -> bool:
    """Codes such as 1.3.12 keep to a few small first numbers, or have some that are no date."""
    short = [day for day in days if day.is_like_version]
    if 2 * len(short) <= len(days):
        return False
    return not all(day.exists("dmy") for day in short) or all(day.exists("mdy") for day in short)


def _order(
    table: Table, place: int, days: Sequence[Spelled], first_years: Mapping[str, int], known: Date | None
) -> str | None:
    """The order of day, month and year, or None if it makes no difference. A `known` order has precedence."""
    days = [day for day in days if day.needs_order and any(map(day.exists, DATE_ORDERS))]
    if not days:
        return None
    numbers = {
        order: np.array([day.number(order, first_years[order]) for day in days]) for order in DATE_ORDERS
    }
    misfits = {order: int(np.isnan(found).sum()) for order, found in numbers.items()}
    typos = len(days) // _ROWS_FOR_A_TYPO
    if known is not None and known.order is not None and misfits[known.order] <= max(typos, len(days) > 2):
        return known.order
    where = f"column {excerpt(table.names[place])}"
    if min(misfits.values()) > max(typos, 1):
        raise table.fault(
            None, f"{where} has dates with the day first and with the month first. Write them as 2024-03-31."
        )
    orders = [order for order in DATE_ORDERS if misfits[order] <= min(misfits.values()) + typos]
    if (
        "dmy" in orders
        and "mdy" in orders
        and (days[0].has_points or _are_equal(numbers["dmy"], numbers["mdy"]))
    ):
        orders.remove("mdy")  # full stops are a European habit
    costs = {order: _spread_cost(numbers[order], known) + _MISFIT * misfits[order] for order in orders}
    if known is not None and "ymd" in costs and costs["ymd"] > min(costs.values()):
        del costs["ymd"]  # a few new rows cannot rule out this rare order, but the training range can
    likely = [order for order, cost in costs.items() if cost < min(costs.values()) + _DECISIVE]
    if len(likely) > 1:
        meanings = " or ".join(f"the {DATE_ORDERS[order]}" for order in likely)
        flags = " or ".join(option("date_order", order) for order in likely)
        cause = (
            f"the dates in {where}, such as {excerpt(days[0].text)}, are ambiguous: they may have {meanings}"
        )
        raise table.fault(None, f"{cause}. Say which with {flags}.")
    return likely[0]


def _are_equal(first: Floats, second: Floats) -> bool:
    return bool(np.array_equal(first, second, equal_nan=True))


def _spread_cost(numbers: Floats, known: Date | None) -> float:
    """Minus the log likelihood of dates that are spread evenly. The right order keeps them together."""
    numbers = numbers[~np.isnan(numbers)]
    width = np.ptp(np.r_[numbers, known.span if known and known.span else ()]) + 1
    dates = numbers.astype("datetime64[D]")
    is_monthly = len(numbers) > 1 and np.ptp(dates - dates.astype("datetime64[M]")) == np.timedelta64(0)
    return len(numbers) * math.log(width / 30.4 + 1 if is_monthly else width)


def _first_year(days: Sequence[Spelled], order: str, latest: int) -> int:
    """Of the century that keeps the column together, and out of the far future."""
    years = {day.year(order) for day in days if day.exists(order)}
    if whole := [year for year in years if year >= 100]:
        return _window(min(whole), max(whole))
    short = sorted(years) or [0]
    gaps = np.diff([*short, short[0] + 100])
    last = latest - (latest - short[gaps.argmax()]) % 100  # the year before the widest gap
    return _window(last - 100 + int(gaps.max()), last)


def _window(first: int, last: int) -> int:
    """The start of a century around these years. New rows tend to be later, so most room is left there."""
    room = 99 - (last - first)
    return first - room // 3 if room >= 0 else last - 99
