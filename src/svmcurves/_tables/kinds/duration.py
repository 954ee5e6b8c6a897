"""A column of durations, or of times of day. Its values are in days."""

import math
import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tables.cells import is_missing_number, key
from svmcurves._tables.kinds.quantity import Quantity
from svmcurves._tables.messages import excerpt
from svmcurves._tables.table import Table

_CLOCK = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<sign>-)?(?P<first>\d+):(?P<second>[0-5]\d(?:[.,]\d+)?)"
    r"(?::(?P<third>[0-6]\d(?:[.,]\d+)?))?(?: ?(?P<half>[ap])\.?m\.?)?"
)
_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?) ?(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)"
_WORDED = re.compile(rf"(?:pt?)?(?:{_PART}[ ,t]*)+")  # 1h 30m, or ISO's PT1H30M
_LEAST_SHARE = 0.8  # of a column's distinct cells; the others may be remarks such as "DNF"
_FIRST_CELLS = 50  # most columns that hold no durations show it by then


@dataclass(frozen=True, eq=False)
class Duration(Quantity):
    pair_unit: str | None = None  # "h" or "m": of the 58 in 58:12, if a cell had that form
    typical: float = 0.0  # the median, which settles that for new cells otherwise
    is_clock: bool = False

    treatment = "Durations and times of day were read as numbers"
    rank = 1

    @classmethod
    def of(cls, table: Table, place: int, typed: Any) -> Self | None:
        column = table.columns[place]
        if all(math.isnan(_days(text, "h")) for text in column.some_words(_FIRST_CELLS)):
            return None
        texts = [text for text in column.words[1] if not is_missing_number(text)]
        as_hours, as_minutes = (np.array([_days(text, unit) for text in texts]) for unit in "hm")
        is_read = ~np.isnan(as_hours)
        has_parts = any(
            ":" in text or len(re.findall(_PART, key(text))) > 1 for text in texts
        )  # 5m is a length
        if is_read.mean() < _LEAST_SHARE or not has_parts:
            return None
        is_pair = is_read & (as_hours != as_minutes)
        others = as_hours[is_read & ~is_pair & (as_hours != 0)]
        unit = None
        if is_pair.any() and len(others):
            unit = _nearer_unit(as_hours[is_pair], float(np.median(np.abs(others))))
        elif is_pair.any():
            unit = "h" if as_hours[is_pair].max() <= 1 else "m"  # a clock stops at 24:00
        values = (as_minutes if unit == "m" else as_hours)[is_read]
        is_clock = unit != "m" and values.min() >= 0 and 0.5 <= values.max() <= 1
        return cls(
            table.names[place],
            pair_unit=unit,
            typical=float(np.median(np.abs(values))),
            is_clock=bool(is_clock),
        )

    def read(self, table: Table, place: int) -> Floats:
        codes, texts = table.columns[place].words
        unit = self.pair_unit
        if unit is None:
            pairs = [hours for text in texts if (hours := _days(text, "h")) > _days(text, "m")]
            unit = "h" if self.is_clock or not pairs else _nearer_unit(np.array(pairs), self.typical)
        days = np.array([_days(text, unit) for text in texts])
        if odd := [texts[k] for k in np.flatnonzero(np.isnan(days)) if not is_missing_number(texts[k])]:
            table.note(
                f"Column {excerpt(self.name)} has cells that are no times, such as {excerpt(odd[0])}. "
                "They count as missing."
            )
        return np.asarray(days[codes])

    @property
    def periods(self) -> tuple[str, ...]:
        return ("day",) if self.is_clock else ()

    def grid(self, values: Floats) -> tuple[Any, Any] | None:
        found = super().grid(values)
        return found and (found[0], np.round(86_400 * found[0]).astype("timedelta64[s]"))

    def describe(self) -> str:
        return "a time of day" if self.is_clock else "a duration"


def _nearer_unit(as_hours: Floats, typical: float) -> str:
    """Of cells such as 58:12: the unit that puts them nearer to the typical value, by ratio."""
    return "m" if np.median(np.abs(as_hours)) > math.sqrt(60) * typical else "h"


def _days(text: str, pair_unit: str) -> float:
    """NaN for what is no duration."""
    text = key(text)
    if _WORDED.fullmatch(text):
        return (
            sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_PART, text)) / _SECONDS["d"]
        )
    match = _CLOCK.fullmatch(text)
    if match is None:
        return math.nan
    days, first, second, third = (
        float((match[name] or "0").replace(",", ".")) for name in ("days", "first", "second", "third")
    )
    if match["half"]:  # on a 12-hour clock, 12 comes before 1
        first = first % 12 + (12 if match["half"] == "p" else 0)
    seconds = 3600 * first + 60 * second + third
    is_pair = not (match["third"] or match["half"] or match["days"])
    if is_pair and (pair_unit == "m" or not match["second"].isdigit()):  # only seconds have fractions
        seconds /= 60
    return days + (-seconds if match["sign"] else seconds) / _SECONDS["d"]
