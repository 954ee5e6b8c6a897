"""Whether a column of text holds numbers, and which."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto

from svmcurves._tables.cells import is_missing_number, is_number, split_unit
from svmcurves._tables.column import Column

_JUDGED_ROWS = 300  # evenly spread; they decide whether all of a column is worth parsing
_FEW_LEVELS = 12  # doses such as "5 mg" and "10 mg" are categories, and more are amounts
_CODE = re.compile(r"[A-Z].*\d.*")


@dataclass(frozen=True)
class NumberFormat:
    decimal: str | None = None  # None if no cell showed it
    unit: str = ""


class Content(Enum):
    NUMBERS = auto()  # but for typing errors
    AMOUNTS = auto()  # numbers with one unit
    SEVERAL_UNITS = auto()
    CODES = auto()  # categories, most of them numeric
    WORDS = auto()


def content_of(column: Column) -> Content:
    judged = [text for text in column.some_words(_JUDGED_ROWS) if not is_missing_number(text)]
    if judged and 5 * sum(is_number(split_unit(text)[0]) for text in judged) < len(judged):
        return Content.WORDS

    counts = Counter({text: count for text, count in column.counts().items() if not is_missing_number(text)})
    words = {text: count for text, count in counts.items() if not is_number(text)}
    if not words:
        return Content.NUMBERS
    is_varied = len(counts) > min(_FEW_LEVELS, counts.total() // 2)
    units = {split_unit(word)[1] for word in words}
    if 2 * sum(words.values()) >= counts.total():
        if "" in units or not is_varied:
            return Content.WORDS
        return Content.AMOUNTS if len(units) == 1 else Content.SEVERAL_UNITS
    if len(counts) <= _FEW_LEVELS and min(words.values()) >= max(3, counts.total() / 20):  # 0, 1, 2, "3+"
        return Content.CODES
    widths = {len(text) for text in counts if text not in words}
    is_coded = 2 * sum(_CODE.fullmatch(word) is not None for word in words) > len(words)
    is_regular = len(words) >= 3 or (len(widths) == 1 and min(widths) >= 3)
    return Content.CODES if is_coded and is_regular else Content.NUMBERS
