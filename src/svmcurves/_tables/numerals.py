"""Whether a column of text holds numbers, and which: its decimal mark and its unit."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._core.options import option
from svmcurves._core.types import Floats
from svmcurves._tables.cells import (
    as_known,
    currency_of,
    evident_mark,
    is_missing_number,
    is_number,
    mixed_signs,
    parse_number,
    split_multiple,
    split_unit,
)
from svmcurves._tables.column import Column, whole_if_possible
from svmcurves._tables.messages import excerpt, some
from svmcurves._tables.table import NumberFormat, Table

_OTHER_MARK = {".": ",", ",": "."}
_WITH_POINTS = re.compile(r"[-(]*(US)?[$£¥₹₩]")  # currencies whose countries write a decimal point
_FEWEST_ODD_TEXTS = 3  # in most of a column's cells, they show that it is another column, not a typing error
_JUDGED_ROWS = 300  # evenly spread; they decide whether all of a column is worth parsing
_FEW_LEVELS = 12  # doses such as "5 mg" and "10 mg" are categories, and more are amounts
_CODE = re.compile(r"[A-Z].*\d.*")


class Content(Enum):
    NUMBERS = auto()  # but for typing errors
    AMOUNTS = auto()  # numbers with one unit
    SEVERAL_UNITS = auto()
    CODES = auto()  # categories, most of them numeric
    WORDS = auto()


def content_of(column: Column) -> Content:
    judged = [text for text in column.some_words(_JUDGED_ROWS) if not is_missing_number(text)]
    if judged and 5 * sum(is_number(split_unit(split_multiple(text)[0])[0]) for text in judged) < len(judged):
        return Content.WORDS

    counts = Counter({text: count for text, count in column.counts().items() if not is_missing_number(text)})
    words = {text: count for text, count in counts.items() if not is_number(text)}
    if not words or _are_multiples(words):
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


def _are_multiples(words: Collection[str]) -> bool:
    """Whether all are like 10.2K or $3M. Without a K or a currency, 5M is molar and 12B a seat."""
    factors = {split_multiple(word)[1] for word in words}
    return 1 not in factors and (1e3 in factors or any(map(currency_of, words)))


def typed_frame(table: Table, places: Iterable[int], text: Collection[int] = ()) -> pd.DataFrame:
    """Those columns as a DataFrame. The ones in `text` are categories."""
    return table.to_frame({table.names[j]: typed_values(table, j, is_text=j in text) for j in places})


def typed_values(table: Table, place: int, *, is_text: bool = False) -> Any:
    """A column as numbers with NaN if it holds numbers, and otherwise as text or as its lists."""
    column = table.columns[place]
    name = excerpt(table.names[place])
    if is_text or column.is_categorical:
        return pd.Categorical(table.words(place))
    if column.lists is not None:
        return column.lists
    content = Content.NUMBERS if column.is_parsed else content_of(column)
    if content is Content.NUMBERS:
        numbers = read_numbers(table, place)
        if (
            not column.is_parsed
            and (word := max(map(currency_of, column.some_words(_JUDGED_ROWS)))).isalpha()
        ):
            table.note(_in_unit(name, word))
        if (code := _padded_code(column, numbers)) is not None:
            table.note(
                f"Column {name} has leading zeros, as in {excerpt(code)}, and is read as numbers. "
                f"If it holds codes, pass {option('text', table.names[place])}."
            )
        return numbers
    if content is Content.AMOUNTS:
        unit = max(split_unit(text)[1] for text in column.words[1])
        table.note(_in_unit(name, unit))
        return read_numbers(table, place, unit)
    if content is Content.SEVERAL_UNITS:
        table.note(f"Column {name} holds numbers in several units, so it is read as text. Convert them.")
    if content is Content.CODES:
        table.note(f"Column {name} holds numbers beside other codes, so it is read as categories.")
    # As categories, a part of the rows that has only the numbers is still text.
    is_mixed = any(map(is_number, column.some_words(_JUDGED_ROWS)))
    return pd.Categorical(table.words(place)) if is_mixed else table.words(place)


def _in_unit(name: str, unit: str) -> str:
    return f"Column {name} holds numbers in the unit {excerpt(unit)}, and is read as numbers."


def read_numbers(table: Table, place: int, unit: str = "") -> Floats:
    """Read a training column, and enter its format in the table. A cell that is no number is an error."""
    column = table.columns[place]
    name = table.names[place]
    mark = table.reading.decimal or table.first_rows_mark
    if _is_settled(column, mark):
        values = column.cells
        table.formats.setdefault(name, NumberFormat(mark))
    else:
        texts = _bare_texts(column, unit)
        mark = (
            table.reading.decimal
            or evident_mark(texts)
            or table.file_mark
            or _likely_mark(table, place, texts)
        )
        if table.reading.decimal is None and table.file_mark not in (None, mark):
            table.note(
                f"Column {excerpt(name)} is read with the decimal mark {mark!r}, unlike the other "
                f"columns. If it holds lists or codes, pass {option('text', name)}."
            )
        values, odd_rows = _parsed(table, place, texts, mark)
        if len(odd_rows):
            which = f"or empty the {len(odd_rows):,} such cells" if len(odd_rows) > 1 else "the cell"
            remedy = (
                f"Correct {which}, or pass {option('text', name)} if the column holds categories, or "
                f"{option('drop', name)} to do without it."
            )
            raise table.fault(odd_rows[0], f"{_no_number(table, place, odd_rows[0], unit)}. {remedy}")
        table.formats[name] = NumberFormat(mark, unit)
    if (is_infinite := np.isinf(values)).any():
        cause = f"column {excerpt(name)} holds a non-finite value. Correct or empty the cell."
        raise table.fault(int(is_infinite.argmax()), cause)
    return np.asarray(values)


def read_new_numbers(table: Table, place: int, known: NumberFormat, typical: float | None = None) -> Floats:
    """Read a column by a model's format, whose training values were of a `typical` size.

    A cell that is no number counts as missing.
    """
    column = table.columns[place]
    mark = table.reading.decimal or known.decimal or table.first_rows_mark
    if _is_settled(column, mark):
        values = column.cells
        odd_rows = np.flatnonzero(np.isinf(values))
    else:
        texts = [
            as_known(text.casefold(), "01") if text.isalpha() else text
            for text in _bare_texts(column, known.unit)
        ]
        mark = table.reading.decimal or evident_mark(texts) or known.decimal or table.file_mark
        if mark is None and (typical or any("," in text for text in texts)):
            mark = _likely_mark(table, place, texts, typical)
        values, odd_rows = _parsed(table, place, texts, mark)
        odd_rows = np.union1d(odd_rows, np.flatnonzero(np.isinf(values)))
    if not len(odd_rows):
        return np.asarray(values, float)
    cause = _no_number(table, place, odd_rows[0], known.unit)
    is_mostly_odd = len(odd_rows) > np.isfinite(values).sum()
    if is_mostly_odd and len(set(column.words[0][odd_rows])) >= _FEWEST_ODD_TEXTS:
        raise table.fault(
            odd_rows[0], f"{cause}, nor are most of its cells. Check the columns and their units."
        )
    table.note(f"{table.fault(odd_rows[0], cause)}. Such cells ({len(odd_rows):,}) count as missing.")
    return np.where(np.isinf(values), np.nan, values)


def _is_settled(column: Column, mark: str | None) -> bool:
    """Whether its cells are numbers already, which no other decimal mark could change."""
    if not column.is_parsed:
        return False
    if column.parsed_with in (None, mark):
        return True
    return mark is None and not column.typed.str.contains(".", regex=False).any()


def _bare_texts(column: Column, unit: str) -> list[str]:
    """The distinct texts without their unit, and "" for a missing one."""
    texts = ["" if is_missing_number(text) else text for text in column.words[1]]
    return [text.removeprefix(unit).removesuffix(unit).strip() for text in texts] if unit else texts


def _parsed(table: Table, place: int, texts: Sequence[str], mark: str | None) -> tuple[Floats, Any]:
    """Each row's value, and the rows that hold no number."""
    mark = mark or "."
    values = [_value(text, mark) for text in texts]
    if mixed := mixed_signs(text for text, value in zip(texts, values, strict=True) if value):
        table.note(
            f"Column {excerpt(table.names[place])} mixes cells such as {some(map(excerpt, mixed), 3)}. A "
            "percentage is divided by 100, and a currency is not converted. Write them all alike."
        )
    codes = table.columns[place].words[0]
    numbers = np.array(values, float)[codes]
    if not any(mark in text for text in texts):
        numbers = whole_if_possible(numbers)
    return numbers, np.flatnonzero(np.array([value is None for value in values])[codes])


def _value(text: str, mark: str) -> float | None:
    if not text:
        return np.nan
    if (value := parse_number(text, mark)) is not None:
        return value
    number, factor = split_multiple(text)
    value = parse_number(number, mark)
    return None if value is None else float(f"{value * factor:.15g}")  # 10.2K is 10,200 to the last bit


def _likely_mark(table: Table, place: int, texts: Sequence[str], typical: float | None = None) -> str | None:
    """The decimal mark of a column in which no cell proves one, as with 1.200. None if no cell has a mark."""
    numbers = [number for text in texts if is_number(number := split_multiple(text)[0])]
    marked = [text for text in numbers if "." in text or "," in text]
    if not marked:
        return None
    if shown := evident_mark(marked):
        return shown
    mark = "," if "," in "".join(marked) else "."
    if parse_number(marked[0], ".") == parse_number(marked[0], ","):  # a workbook's number among its text
        return "."
    fractions = np.abs([parse_number(text, mark) or 0.0 for text in marked])
    if typical:
        return _OTHER_MARK[mark] if typical > np.sqrt(1000) * np.median(fractions) else mark
    # Thousands go on from where the whole numbers end. 99 and 999 may only stand for missing cells.
    whole = {abs(parse_number(text, ".") or 0.0) for text in set(numbers).difference(marked)} - {0, 99, 999}
    if max(100, fractions.min()) <= max(whole, default=0) < 10_000 and np.median(fractions) < max(whole) / 3:
        return _OTHER_MARK[mark]
    if _WITH_POINTS.match(marked[0]) or (mark == "," and table.separator == ","):
        return "."
    if mark == "." and table.separator != ";" and not currency_of(marked[0]):
        return "."
    row = int(
        np.argmax(table.columns[place].words[0] == next(k for k, one in enumerate(texts) if mark in one))
    )
    raise table.fault(
        row,
        f"the {'point' if mark == '.' else 'comma'} in {excerpt(table.columns[place].typed[row])} (column "
        f"{excerpt(table.names[place])}) may be a decimal mark or group thousands. Name the decimal mark "
        f"with {option('decimal', ',')} or {option('decimal', '.')}.",
    )


def _no_number(table: Table, place: int, row: int, unit: str) -> str:
    kind = f"a number in {excerpt(unit)}" if unit else "a number"
    return f"{excerpt(table.columns[place].typed[row])} in column {excerpt(table.names[place])} is not {kind}"


def _padded_code(column: Column, numbers: Floats) -> str | None:
    """A cell such as the postcode 02134. Two digits, as in a month, are still a number."""
    if (column.is_parsed and column.spell is None) or np.any(numbers[:_JUDGED_ROWS] % 1 > 0):
        return None
    return next(filter(re.compile(r"0\d{2,}").fullmatch, column.some_words(_JUDGED_ROWS)), None)
