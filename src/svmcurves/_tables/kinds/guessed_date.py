"""Dates and times whose format pandas guesses cell by cell, with any zone converted to UTC."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._core.types import Floats
from svmcurves._tables.calendar import YEARS
from svmcurves._tables.cells import is_missing_number
from svmcurves._tables.kinds.quantity import Quantity
from svmcurves._tables.messages import excerpt
from svmcurves._tables.table import Table

_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?"  # 2024-03-31
    r"|\d\d?[-/. ]+(\d\d?|[a-z]{3,9})[-/. ]+\d\d(\d\d)?"  # 31.3.24, 3/31/2024 or 31 March 2024
    r"|[a-z]{3,9}\.? \d\d?,? \d{4})"  # March 31, 2024
    r"($|,? \d\d?:|t\d\d?:)",
    re.IGNORECASE,
)
_TIME = re.compile(  # of day, or a duration
    r"(?:(-?\d+) days?,? \+?)?(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?(?: ?([ap])\.?m\.?)?", re.IGNORECASE
)
_TWO_NUMBERS = re.compile(r"(\d\d?)([-/. ])+(\d\d?)[-/. ]+(?=\d\d)")  # a day and a month, in either order
_LATEST_YEAR = 2075  # that two digits mean. pandas' own limit moves with the computer's clock


@dataclass(frozen=True, eq=False)
class GuessedDate(Quantity):
    """It accepts no new column. Stored models that were fitted on such values must go on getting them."""

    is_day_first: bool | None = None

    @classmethod
    def of(cls, table: Table, place: int, typed: Any) -> None:
        return None

    def read(self, table: Table, place: int) -> Floats:
        codes, texts = table.columns[place].words
        is_day_first = self._is_day_first(table, texts)
        spelled = [_with_month_first(text, is_day_first) if _DATE.match(text) else None for text in texts]
        moments = pd.to_datetime(pd.Series(spelled, dtype=object), errors="coerce", utc=True, format="mixed")
        has_century = np.array(
            [re.search(r"(?<![-+:.\d])\d{4}|[-./]\d{4}($|[ ,tT])", text) is not None for text in texts]
        )
        for years, shift in (
            (moments.dt.year > _LATEST_YEAR, -100),
            (moments.dt.year <= _LATEST_YEAR - 100, 100),
        ):
            moments[years & ~has_century] += pd.DateOffset(years=shift)
        moments = moments.where(moments.dt.year.between(*YEARS))
        days = np.array((moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds() / 86_400, float)
        for k in np.flatnonzero(np.isnan(days)).tolist():
            if time := _TIME.fullmatch(texts[k]):
                days[k] = _days_in(time)
            elif not is_missing_number(texts[k]):
                table.note(f"Column {excerpt(self.name)} has cells that are no dates. They count as missing.")
        return np.asarray(days[codes])

    def _is_day_first(self, table: Table, texts: Sequence[str]) -> bool:
        if table.reading.date_order is not None:
            return table.reading.date_order == "dmy"
        found = [match for text in texts if (match := _TWO_NUMBERS.match(text))]
        first, second = np.array([(int(match[1]), int(match[3])) for match in found]).reshape(-1, 2).T
        exists = (np.minimum(first, second) <= 12) & (np.maximum(first, second) <= 31) & (first * second > 0)
        first, second = first[exists], second[exists]
        fits = {True: bool(np.all(second <= 12)), False: bool(np.all(first <= 12))}
        if np.all(first == second) or (self.is_day_first is not None and fits[self.is_day_first]):
            return bool(self.is_day_first)
        if not any(fits.values()):
            raise table.fault(None, f"column {excerpt(self.name)} mixes two orders of day and month.")
        is_european = found[0][2] == "." or np.ptp(first) == 0 < np.ptp(second)
        is_day_first = bool(fits[True] and (is_european or not fits[False]))
        table.note(
            f"Column {excerpt(self.name)} is read with the {'day' if is_day_first else 'month'} first."
        )
        return is_day_first

    def describe(self) -> str:
        return "a date"


def _with_month_first(text: str, is_day_first: bool) -> str:
    match = _TWO_NUMBERS.match(text)
    return match.expand(r"\3/\1/" if is_day_first else r"\1/\3/") + text[match.end() :] if match else text


def _days_in(time: re.Match[str]) -> float:
    days, hours, minutes, seconds = map(float, time.groups("0")[:4])
    if half := time[5]:  # on a 12-hour clock, 12 comes before 1
        hours = hours % 12 + (12 if half.lower() == "p" else 0)
    return days + hours / 24 + minutes / 1440 + seconds / 86_400
