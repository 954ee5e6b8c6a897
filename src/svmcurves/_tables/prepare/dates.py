"""Dates as people write them, as days since 1970. Times and durations count in days too."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from svmcurves._core.types import Floats

Order = Literal["day first", "month first"]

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
_LEAST_SHARE = 0.8  # of a column's distinct texts; the others may be remarks such as "unknown"
_JUDGED_TEXTS = 1000
_YEARS = 1678, 2261  # every pandas holds these; others are typos, or stand for "never" as 9999-12-31 does


def are_dates(texts: Collection[str]) -> bool:
    filled = [text for text in list(texts)[:_JUDGED_TEXTS] if text]
    return sum(bool(_DATE.match(text) or _TIME.fullmatch(text)) for text in filled) > _LEAST_SHARE * len(
        filled
    )


def possible_orders(texts: Sequence[str]) -> list[Order] | None:
    """Those in which every date exists, the likelier first. None if the order makes no difference."""
    found = [match for text in texts if (match := _TWO_NUMBERS.match(text))]
    if not found:
        return None
    first, second = np.array([(int(match[1]), int(match[3])) for match in found]).T
    exists = (np.minimum(first, second) <= 12) & (np.maximum(first, second) <= 31) & (first * second > 0)
    first, second = first[exists], second[exists]  # a typo that fits neither order says nothing
    if np.all(first == second):
        return None
    # Full stops are a European habit, and monthly data keep to one day.
    is_european = found[0][2] == "." or np.ptp(first) == 0 < np.ptp(second)
    months: dict[Order, Floats] = {"day first": second, "month first": first}
    orders = [order for order, numbers in months.items() if numbers.max() <= 12]
    return orders if is_european else orders[::-1]


def days_of(texts: Sequence[str], order: Order | None) -> Floats:
    """NaN for what is no date. A time with a zone is converted to UTC."""
    month_first = r"\3/\1/" if order == "day first" else r"\1/\3/"
    spelled = [
        (match.expand(month_first) + text[match.end() :] if (match := _TWO_NUMBERS.match(text)) else text)
        if _DATE.match(text)
        else None
        for text in texts
    ]
    moments = pd.to_datetime(pd.Series(spelled, dtype=object), errors="coerce", utc=True, format="mixed")
    moments = moments.where(moments.dt.year.between(*_YEARS))
    days = np.array((moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds() / 86_400, float)
    for place in np.flatnonzero(np.isnan(days)).tolist():
        if time := _TIME.fullmatch(texts[place]):
            days[place] = _days_in(time)
    return days


def _days_in(time: re.Match[str]) -> float:
    days, hours, minutes, seconds = map(float, time.groups("0")[:4])
    if half := time[5]:  # on a 12-hour clock, 12 comes before 1
        hours = hours % 12 + (12 if half.lower() == "p" else 0)
    return days + hours / 24 + minutes / 1440 + seconds / 86_400
