"""Dates as people write them, one cell at a time. `kinds/date.py` settles what a cell leaves open."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from svmcurves._core.types import Floats, Indices

YEARS = 1678, 2261  # every pandas holds these; others are typos, or stand for "never" as 9999-12-31 does
_EPOCH = date(1970, 1, 1).toordinal()
# In English, German, Spanish, French, Italian, Portuguese and Dutch. Any start of three letters or more will
# do.
_MONTHS = (
    "january januar janner enero janvier gennaio janeiro januari",
    "february februar febrero fevrier febbraio fevereiro februari",
    "march marz maerz mrz marzo mars marco maart mrt",
    "april abril avril aprile",
    "may mai mayo maggio maio mei",
    "june juni junio juin giugno junho",
    "july juli julio juillet luglio julho",
    "august agosto aout augustus",
    "september septiembre septembre settembre setembro",
    "october oktober octubre octobre ottobre outubro",
    "november noviembre novembre novembro",
    "december dezember diciembre decembre dicembre dezembro",
)
_MONTH_NUMBERS = {
    name[:length]: number
    for number, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}
_WEEKDAYS = (
    "monday tuesday wednesday thursday friday saturday sunday montag dienstag mittwoch donnerstag freitag "
    "samstag sonntag lunes martes miercoles jueves viernes sabado domingo lundi mardi mercredi jeudi "
    "vendredi samedi dimanche"
)
_IDLE_WORDS = {name[:length] for name in _WEEKDAYS.split() for length in range(2, len(name) + 1)}
_IDLE_WORDS |= {"t", "st", "nd", "rd", "th", "er", "of", "the", "at", "de", "del", "um", *"年月日년월일"}
_LONGEST_DAY = 45  # characters
_QUARTER = re.compile(r"(?P<year>\d{4})[-/ ]?q(?P<quarter>[1-4])|q(?P<early>[1-4])[-/ ]?(?P<late>\d{4})")
_WEEK = re.compile(r"(\d{4})-?w(\d\d)")
_COMPACT = r"^(\d{8})t?(\d\d)(\d\d)(\d\d)"
# A zone is skipped, since cycles follow the clock as written. The year may come last, as in C's ctime.
_CLOCK = (
    r"^(?P<day>|.*?\D)(?P<hours>\d\d?):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-6]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]\.? ?m\b\.?)? ?[a-z]{0,5} ?(?:[-+]\d\d?(?::?\d\d)?)?"
    r" ?(?:[a-z]{2,5}|[(\[].*[)\]]|[a-z]+/[a-z_/]+)?(?P<year> \d{4})?$"
)

NUMBERINGS = {
    "serial": "a spreadsheet's serial numbers",
    "months": "numbers such as 202403",
    "days": "numbers such as 20240331",
    **dict.fromkeys(("s", "ms", "us", "ns"), "Unix time"),
}
_SERIAL_EPOCH = 25_569  # 1970-01-01, as spreadsheets count days
_SECONDS_A_DAY = 86_400
_UNIX_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_SIZES = {  # of a column's median: from about 1920, or 1980 for Unix time, to 2050
    "serial": (7_306, 55_000),
    "months": (190_001, 205_012),
    "days": (19_000_101, 20_501_231),
    **{unit: (3e8 * factor, 2.6e9 * factor) for unit, factor in _UNIX_UNITS.items()},
}


@dataclass(frozen=True)
class Spelled:
    """A day as it is written. Its `readings` are a year, a month and a day for each order that it allows."""

    text: str
    readings: dict[str, tuple[int, int, int]]
    needs_order: bool = False

    def year(self, order: str) -> int:
        return self.readings[order][0]

    def number(self, order: str, first_year: int) -> float:
        """Days since 1970, or NaN. A year of two digits lies in the hundred from `first_year`."""
        try:
            year, month, day = self.readings[order]
            if year < 100:
                year = first_year + (year - first_year) % 100
            return date(year, month, day).toordinal() - _EPOCH if YEARS[0] <= year <= YEARS[1] else math.nan
        except (KeyError, ValueError):
            return math.nan

    def exists(self, order: str) -> bool:
        return not math.isnan(self.number(order, 2000))

    @property
    def has_points(self) -> bool:
        return "." in self.text

    @property
    def is_like_version(self) -> bool:
        return re.fullmatch(r"(\d|[1-9]\d)\.(\d|[1-9]\d)\.\d\d?", self.text) is not None


def split(texts: Sequence[str]) -> tuple[list[Spelled], Indices, Floats]:
    """The distinct days, each text's place among them, and its time as a share of the day."""
    cells = compute.utf8_lower(compute.utf8_normalize(pa.array(texts, pa.string()), "NFKC"))
    cells = compute.replace_substring_regex(cells, _COMPACT, r"\1 \2:\3:\4")
    clock = compute.extract_regex(cells, _CLOCK)
    day, hours, minutes, seconds, half, year = clock.flatten()
    hours, minutes, seconds = map(_as_numbers, (hours, minutes, seconds))
    halves = compute.utf8_slice_codeunits(half.fill_null(""), 0, 1).to_numpy(zero_copy_only=False)
    hours = np.where(halves == "", hours, hours % 12 + 12 * (halves == "p"))
    times = np.where(hours <= 24, (3600 * hours + 60 * minutes + seconds) / _SECONDS_A_DAY, np.nan)
    days = compute.coalesce(compute.binary_join_element_wise(day, year, ""), cells).dictionary_encode()
    return list(map(_spelled, days.dictionary.to_pylist())), days.indices.to_numpy(), times


def _as_numbers(digits: pa.Array) -> Floats:
    padded = compute.utf8_lpad(compute.replace_substring(digits.fill_null(""), ",", "."), 1, "0")
    return np.asarray(padded.cast(pa.float64()))


@lru_cache(maxsize=1 << 16)
def _spelled(text: str) -> Spelled:
    text = text.strip(" ,:_-")
    found = _read(text) if len(text) <= _LONGEST_DAY else None
    if isinstance(found, dict):
        return Spelled(text, found, needs_order=True)
    return Spelled(text, {} if found is None else dict.fromkeys(("dmy", "mdy", "ymd"), found))


def _read(text: str) -> tuple[int, int, int] | dict[str, tuple[int, int, int]] | None:
    """The year, the month and the day. Where they depend on the order, those of each order."""
    if quarter := _QUARTER.fullmatch(text):
        return int(quarter["year"] or quarter["late"]), 3 * int(quarter["quarter"] or quarter["early"]) - 2, 1
    if (week := _WEEK.fullmatch(text)) and int(week[1]) >= YEARS[0] and 1 <= int(week[2]) <= 53:
        monday = date.fromordinal(
            date.fromisocalendar(int(week[1]), 1, 1).toordinal() + 7 * (int(week[2]) - 1)
        )
        return monday.year, monday.month, monday.day
    plain = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)))
    words = re.findall(r"[^-/.,'’() \d]+", plain)
    digits = re.findall(r"\d+", plain)
    if not _IDLE_WORDS.issuperset(word for word in words if word not in _MONTH_NUMBERS):
        return None
    months = [_MONTH_NUMBERS[word] for word in words if word in _MONTH_NUMBERS]
    numbers = [int(one) for one in digits]
    widths = "".join(
        "Y" if len(one) == 4 and one[0] != "0" else "n" if len(one) <= 2 else "?" for one in digits
    )
    if months:  # the last, since "mar" is also a Tuesday
        is_month_first = not plain[0].isdigit()
        if widths == "Y" or (widths == "n" and is_month_first and len(digits[0]) == 2):
            return numbers[0], months[-1], 1
        if widths == "Yn":
            return numbers[0], months[-1], numbers[1]
        return (numbers[1], months[-1], numbers[0]) if widths in ("nY", "nn") else None
    if len(digits) == 1 and len(digits[0]) == 8 and numbers[0] >= 10**7:
        return numbers[0] // 10_000, numbers[0] // 100 % 100, numbers[0] % 100
    if widths in ("Yn", "nY") and "," not in plain:
        return max(numbers), min(numbers), 1
    if widths == "Ynn" or (widths == "nnn" and words[:1] in (["年"], ["년"])):
        return numbers[0], numbers[1], numbers[2]
    if (
        widths not in ("nnY", "nnn")
        or len(digits[2]) == 1 == len(digits[0])
        or "," in plain.rstrip(digits[2])[-4:]
    ):
        return None
    first, second, third = numbers
    readings = {"dmy": (third, second, first), "mdy": (third, first, second)} if len(digits[2]) > 1 else {}
    if widths == "nnn" and len(digits[0]) == 2:
        readings["ymd"] = first, second, third
    return readings


def numbering_of(numbers: Floats) -> str | None:
    """The one of `NUMBERINGS` in which numbers of this size are dates."""
    middle = np.median(numbers) if len(numbers) else math.nan
    return next((name for name, (low, high) in _SIZES.items() if low <= middle <= high), None)


def from_numbers(numbers: Floats, numbering: str) -> Floats:
    """Days since 1970, or NaN."""
    if numbering == "serial":
        days = np.where(numbers >= 1, numbers - _SERIAL_EPOCH, np.nan)
    elif numbering in _UNIX_UNITS:
        days = numbers / _UNIX_UNITS[numbering] / _SECONDS_A_DAY
    else:
        codes, distinct = pd.factorize(
            numbers if numbering == "days" else 100 * numbers + 1, use_na_sentinel=False
        )
        days = np.array([_spelled(f"{one:.10g}").number("ymd", 0) for one in distinct], float)[codes]
    first, last = (date(year, 1, 1).toordinal() - _EPOCH for year in (YEARS[0], YEARS[1] + 1))
    return np.where((first <= days) & (days < last), days, np.nan)
