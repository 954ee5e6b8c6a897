"""What a user should know about how a training table is treated."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from svmcurves._core.options import option
from svmcurves._core.types import Floats
from svmcurves._tables.cells import MISSING_WORDS, key
from svmcurves._tables.column import commonest_spellings, describe_merges, lookalikes
from svmcurves._tables.messages import excerpt, some
from svmcurves._tables.prepare.dates import are_dates
from svmcurves._tables.prepare.schema import Schema, levels_of
from svmcurves._tables.table import Table

_IDENTIFIER = re.compile(
    r"(^|[^a-z])(index|key|uuid|row|no|nr|number|serial)$|(^|[^a-z])id($|[^a-z])|^unnamed"
)
_DATE_NAME = re.compile(
    r"(^|[^a-z])(date|datum|fecha|day|dob|born|birth|since|start|end|created|time|at|on)($|[^a-z])"
)
_SERIAL_DAYS = 7_306, 54_789  # 1920 to 2050, as Excel counts days
_RECENT_DAYS = 40_179, 47_848  # 2010 to 2030; few other quantities keep to so odd a range
_CODES_FOR_MISSING = frozenset(sign * (10.0**digits - 1) for sign in (-1, 1) for digits in range(2, 8))


def routine(schema: Schema, cells: Mapping[str, Any]) -> Iterator[str]:
    """The steps that anyone who prepares a table expects."""
    if encoded := [f"{excerpt(name)} ({len(schema.levels[name])} levels)" for name in schema.categories]:
        yield f"Text columns were encoded with one column a level: {some(encoded)}."
    if schema.dates:
        yield f"Dates were read as a trend and as cycles: {some(map(excerpt, schema.dates))}."
    if schema.free_text:
        yield f"Free text was read by its commonest words: {some(map(excerpt, schema.free_text))}."
    numbers = {name: np.isnan(cells[name]).sum() for name in (*schema.numeric, *schema.dates)}
    words = {
        name: np.sum((np.array(cells[name][1], object) == "")[cells[name][0]]) for name in schema.categories
    }
    for counts, treatment in (
        (numbers, "filled with the column's mean"),
        (words, "taken as a level of their own"),
    ):
        if gaps := [f"{count} in {excerpt(name)}" for name, count in counts.items() if count]:
            yield f"Missing cells were {treatment}: {some(gaps)}."


def surprises(schema: Schema, table: Table, cells: Mapping[str, Any], *, is_learned: bool) -> Iterator[str]:
    """What is merged or left out, and what perhaps should be."""
    learned = option("method", "learned")
    for_dates = f"leave it out of {option('text')}" if is_learned else f"use {learned}"
    for_words = "" if is_learned else f" For free text, use {learned}."
    for j in table.index_columns:
        if table.names[j] not in schema.levels:
            yield f"Column {excerpt(table.names[j])} holds an index of the rows, so it is no feature."
    for name, levels in schema.levels.items():
        place = table.column(name, "text")
        found = set(levels_of(table, place, schema.exact_text))
        if not levels and are_dates(found):
            yield (
                f"Column {excerpt(name)} holds dates, times or durations, and is ignored. To use it, give "
                f"it as a number, such as an age in days, or {for_dates}."
            )
        elif are_dates(found):
            yield (
                f"Column {excerpt(name)} holds dates or times of day, which are used as mere categories. "
                f"Give it as a number, or {for_dates}."
            )
        elif not levels:
            yield (
                f"Column {excerpt(name)} looks like a row identifier: its text never repeats. It is ignored."
            )
        elif len(levels) < len(found):
            yield (
                f"Column {excerpt(name)} has {len(found):,} levels, and only the {len(levels)} commonest "
                f"are used. Drop it if it holds names.{for_words}"
            )
        shown, merged = commonest_spellings(
            table.columns[place], MISSING_WORDS, exact=schema.exact_text or not levels
        )
        yield from lookalikes(filter(None, dict.fromkeys(shown)), name) if levels else ()
        if merged:
            yield describe_merges(name, merged)
    numbers = {name: cells[name] for name in schema.numeric}
    if coded := [
        f"{excerpt(name)} ({code:g})"
        for name, column in numbers.items()
        for code in _CODES_FOR_MISSING.intersection([np.fmin.reduce(column), np.fmax.reduce(column)])
        if _stands_apart(code, column)
    ]:
        yield (
            f"Column {some(coded)} has a value far from all others, which is used as a number. If it marks "
            "missing cells, empty them."
        )
    if serials := [excerpt(name) for name, column in numbers.items() if _are_serial_dates(name, column)]:
        yield (
            f"Column {some(serials)} may hold dates that Excel saved as serial numbers, and is used as a "
            "plain number. If so, format it as dates and save the table again."
        )
    if counters := [excerpt(name) for name, column in numbers.items() if _counts_rows(name, column)]:
        yield (
            f"Column {some(counters)} looks like a row identifier, and is used as a feature. "
            "Drop it if it is one."
        )


def _words_of(name: str) -> str:
    """ "customer id" for CustomerID."""
    return key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _are_serial_dates(name: str, values: Floats) -> bool:
    known = values[~np.isnan(values)]
    first, last = _SERIAL_DAYS if _DATE_NAME.search(_words_of(name)) else _RECENT_DAYS
    is_within = len(known) > 0 and first <= known.min() and known.max() <= last
    return bool(is_within and np.mean(known % 5 == 0) < 0.5)  # amounts are mostly round


def _stands_apart(code: float, values: Floats) -> bool:
    """Whether the other values are further from it than they are wide."""
    others = values[(values != code) & ~np.isnan(values)]
    return len(others) > 0 and bool(0 < np.ptp(others) < np.abs(others - code).min())


def _counts_rows(name: str, values: Floats) -> bool:
    """Distinct whole numbers that are in order, nearly consecutive, or named like an identifier."""
    if len(values) < 8 or np.any(values != values.round()) or len(np.unique(values)) < len(values):
        return False
    steps = np.diff(values)
    is_in_order = (steps > 0).all() or (steps < 0).all()
    return bool(is_in_order or np.ptp(values) < 2 * len(values) or _IDENTIFIER.search(_words_of(name)))
