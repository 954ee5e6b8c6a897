"""A column of numbers, some of which may be codes for a missing cell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svmcurves._core.graph import Graph, Tensor
from svmcurves._core.types import Floats
from svmcurves._tables.cells import name_words
from svmcurves._tables.kinds.quantity import Quantity
from svmcurves._tables.messages import excerpt, some
from svmcurves._tables.numerals import read_new_numbers
from svmcurves._tables.table import NumberFormat, Table

_CODES = np.array([-9, *(sign * (10**digits - 1) for digits in range(2, 8) for sign in (-1, 1))], float)
# Among fewer values, a code could be an ordinary one by chance. -9 and 99 are the likeliest to be.
_FEWEST_VALUES = np.where(np.isin(_CODES, (-9, 99)), 50, 5)
_FEWEST_FOR_NEW_CODES = 20  # values, whose range then says what a new one cannot be
_IDENTIFIER_WORDS = {"id", "ids", "idx", "index", "key", "uuid", "row", "obs", "serial", "seqn", "record"}
_IDENTIFIER_WORDS |= {"rowname", "rownames", "rownum"}
_PERSON_WORDS = {"subject", "subj", "patient", "participant", "respondent", "case", "pid", "idno", "idnum"}
_NO_IDENTIFIER = re.compile(r"(aid|oid|acid|valid|brid|grid|mid|kid|uid|pid|olid|vid|bid|rid|did|lid)$")
YEAR_WORDS = {"date", "datum", "fecha", "year", "yr", "jahr", "time"}
TIME_WORDS = {*YEAR_WORDS, "month", "week", "day", "period", "quarter", "t"}
_FEWEST_NAMED_IDS, _FEWEST_IDS = 8, 50  # fewer whole numbers can all differ by chance
_FAR_WIDTHS = 2  # of the training range. A fresh row of a skewed column is seldom that far out
_FAR_FACTOR = 30  # below the least of a narrow positive column, as when 85 became 0.85


@dataclass(frozen=True, eq=False)
class Number(Quantity):
    decimal: str | None = None  # None if no cell showed it
    unit: str = ""
    codes: tuple[float, ...] = ()  # such as -999: all that would stand apart from the training values
    typical: float | None = None  # in size. It settles a new 1.200 where `decimal` cannot

    @classmethod
    def of(cls, table: Table, place: int, typed: Any) -> Self | None:
        if typed.dtype.kind not in "iuf":
            return None
        name = table.names[place]
        known = np.asarray(typed[~np.isnan(typed)], float)
        decimal, unit = table.formats.get(name, NumberFormat())
        typical = float(np.median(np.abs(known))) if decimal is None and len(known) else None
        return cls(name, decimal=decimal, unit=unit, codes=_missing_codes(known), typical=typical)

    def read(self, table: Table, place: int) -> Floats:
        values = read_new_numbers(table, place, NumberFormat(self.decimal, self.unit), self.typical)
        is_code = np.isin(values, self.codes)
        if not is_code.any():
            return values
        table.note(
            f"In column {excerpt(self.name)}, {some(f'{code:.0f}' for code in np.unique(values[is_code]))} "
            f"lies far from the other values, and is taken for a missing cell ({is_code.sum():,} of them)."
        )
        return np.where(is_code, np.nan, values)

    def exported_values(self, graph: Graph) -> Tensor:
        values = graph.input(self.name)
        return np.where(np.isin(values, self.codes), np.nan, values) if self.codes else values

    def describe(self) -> str:
        return f"a number in {self.unit}" if self.unit else "a number"

    def strangers(self, values: Floats) -> Iterator[str]:
        if self.span is None or self.span[0] == self.span[1]:
            return
        low, high = self.span
        reach = _FAR_WIDTHS * (high - low)
        is_far = (values > high + reach) | (values < low - reach)
        if 0 < high < _FAR_FACTOR * low:
            is_far |= (values > 0) & (values < low / _FAR_FACTOR)
        if is_far.any():
            yield (
                f"Column {excerpt(self.name)} has {values[is_far][0]:g}, far outside its training range of "
                f"{low:g} to {high:g} ({is_far.sum():,} of {len(values):,} rows). Those predictions are "
                "unreliable: check the units and the decimal mark."
            )


def _missing_codes(known: Floats) -> tuple[float, ...]:
    """The codes that stand apart from the other values, whether the column has them yet or not."""
    if not len(known):
        return ()
    others = known
    counts = np.zeros(len(_CODES))
    for extreme in {known.min(), known.max()}.intersection(_CODES):
        others = others[others != extreme]
        counts[extreme == _CODES] = np.count_nonzero(known == extreme)
    if not len(others) or others.min() == others.max():
        return ()
    low, high = others.min(), others.max()
    with np.errstate(over="ignore"):
        gaps = np.maximum(low - _CODES, _CODES - high) / (high - low)
    stands_apart = ((_CODES < 0) & (low >= 0)) | (gaps > 1) | ((counts >= 3) & (gaps > 0.25))
    is_judged = (len(known) >= _FEWEST_VALUES) & ((counts > 0) | (len(known) >= _FEWEST_FOR_NEW_CODES))
    return tuple(_CODES[stands_apart & is_judged].tolist())


def is_identifier_name(name: str) -> bool:
    """Such as id, subject, patid, CustomerID or "order no"."""
    words = name_words(name)
    if not words:
        return False
    if words[0] in ("id", "unnamed") or words[-1] in _IDENTIFIER_WORDS | _PERSON_WORDS:
        return True
    if len(words) > 1 and words[-1] in ("no", "nr", "num", "number"):
        return words[-1] in ("no", "nr") or words[0] in _IDENTIFIER_WORDS | _PERSON_WORDS
    return words[-1].endswith("id") and not _NO_IDENTIFIER.search(words[-1])


def numbers_the_rows(name: str, values: Floats) -> bool:
    """Whether whole numbers hardly repeat, and are named like an identifier or nearly consecutive."""
    known = values[~np.isnan(values)]
    if len(known) < _FEWEST_NAMED_IDS or np.any(known % 1) or len(np.unique(known)) < 0.9 * len(known):
        return False
    is_run = len(known) >= _FEWEST_IDS and np.ptp(known) < 1.2 * len(known)
    return is_identifier_name(name) or (is_run and not TIME_WORDS.intersection(name_words(name)))
