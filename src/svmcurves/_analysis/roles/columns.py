"""Finding the columns that identify rows, name subjects or give the time. None of it looks at the labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._core.types import Floats, Indices
from svmcurves._tables.cells import name_words
from svmcurves._tables.kinds import ColumnKind, Date, Level, Number, Text
from svmcurves._tables.kinds.number import TIME_WORDS, YEAR_WORDS, is_identifier_name, numbers_the_rows

_DISTINCT_IDS = 0.9  # of the rows
_FEWEST_TIMES = 5
_MOST_GAPS = 0.1  # the share of the rows that may lack a time or a subject
_YEARS = 1800, 2100
# A year of birth or of manufacture describes the row, and does not say when it was recorded.
_TRAIT_WORDS = {"birth", "born", "dob", "birthday", "birthdate", "b", "built", "build", "model", "founded"}
_TRAIT_WORDS |= {"remod", "remodeled", "renovated", "manufacture", "manufactured", "made", "blt", "veh"}
_SUBJECT_WORDS = {"customer", "client", "user", "person", "student", "member", "animal", "donor", "speaker"}
# Where such a column repeats, it counts within something.
_PLACE_WORDS = {"row", "rowname", "rownames", "rownum", "index", "idx", "obs"}
_WIDEST_CODES = 30  # times their number. Whole numbers that spread wider are amounts, such as incomes
_FEWEST_SUBJECTS = 15  # a column with fewer values is a category
_FEWEST_NAMED_SUBJECTS = 8
_FEWEST_ROWS_A_SUBJECT = 1.5
_LARGEST_SUBJECT = 0.2  # of the rows
_MOST_RUNS = 1.1  # of equal values, for each value
_SPARSEST_PANEL = 3  # pairs of a subject and a time, for each row
_MOST_TRAITS = 40  # columns that are tried for being constant within a subject
_FEWEST_TURNS = 3  # of a trait along the subjects' numbers; with fewer it is their square, logarithm or band


@dataclass(frozen=True, eq=False)
class Values:
    """One column, as the rules look at it."""

    kind: ColumnKind
    cells: Any

    @cached_property
    def ranks(self) -> Indices:
        """Each row's place among the sorted distinct values. A gap comes last."""
        if isinstance(self.cells, pd.Categorical):
            return np.asarray(pd.factorize(self.cells.codes, sort=True)[0])
        if np.ndim(self.cells) == 2:
            return np.unique(np.nan_to_num(self.cells), axis=0, return_inverse=True)[1].ravel()
        return np.asarray(pd.Series(self.cells).factorize(sort=True, use_na_sentinel=False)[0])

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.ranks)

    @cached_property
    def words(self) -> set[str]:
        return set(name_words(self.kind.name))

    @cached_property
    def numbers(self) -> Floats | None:
        """The values that are not missing, if the column holds plain numbers."""
        return self.cells[~np.isnan(self.cells)] if isinstance(self.kind, Number) else None

    @property
    def gap_share(self) -> float:
        return float(
            np.mean(np.isnan(self.cells) if isinstance(self.cells, np.ndarray) else self.cells == "")
        )

    @property
    def is_about_time(self) -> bool:
        return isinstance(self.kind, Date) or bool(TIME_WORDS & self.words)


def identifier_reason(column: Values) -> str | None:
    name = column.kind.name
    if column.numbers is not None:
        return "it numbers the rows" if numbers_the_rows(name, column.cells) else None
    share = len(column.counts) / len(column.ranks)
    if not isinstance(column.kind, Level | Text) or share < _DISTINCT_IDS or len(column.counts) <= 10:
        return None
    is_identifier = is_identifier_name(name) or (share == 1 and isinstance(column.kind, Level))
    return "it names the rows" if is_identifier else None


def time_column(columns: Mapping[str, Values]) -> str | None:
    """Return the column that says when each row was recorded: the fullest, and of those the finest."""
    times = [name for name, column in columns.items() if _is_time(column)]
    return min(times, key=lambda one: (columns[one].gap_share, -len(columns[one].counts), one), default=None)


def _is_time(column: Values) -> bool:
    if _TRAIT_WORDS & column.words or not (isinstance(column.kind, Date) or YEAR_WORDS & column.words):
        return False
    if len(column.counts) < _FEWEST_TIMES or column.gap_share > _MOST_GAPS:
        return False
    years = column.numbers
    return isinstance(column.kind, Date) or (
        years is not None and _YEARS[0] <= years.min() <= years.max() <= _YEARS[1]
    )


def subject_column(
    columns: Mapping[str, Values], names: Iterable[str], class_count: int
) -> tuple[str, str] | None:
    """Return the one of `names` whose equal values mark one patient, store or the like, and the reason.

    One that is named like an identifier goes first. Else it is the coarsest, which holds out the most.
    """
    found = []
    for name in names:
        column = columns[name]
        is_named = is_identifier_name(name) and not column.words & _PLACE_WORDS
        is_named |= len(column.words) == 1 and bool(column.words & _SUBJECT_WORDS)
        # With about one value for each class, whole classes would be held out.
        fewest = max(_FEWEST_NAMED_SUBJECTS if is_named else _FEWEST_SUBJECTS, 2 * class_count)
        if not _may_name_subjects(column, fewest, is_named):
            continue
        others = [other for other in columns.values() if other is not column]
        if (
            reason := "it is named like an identifier, and repeats"
            if is_named
            else _subject_reason(column, others)
        ):
            found.append((not is_named, len(column.counts), name, reason))
    return min(found)[2:] if found else None


def _may_name_subjects(column: Values, fewest: int, is_named: bool) -> bool:
    size = len(column.ranks)
    most = size * _DISTINCT_IDS if is_named else size / _FEWEST_ROWS_A_SUBJECT
    if not fewest <= len(column.counts) <= most or column.counts.max() > _LARGEST_SUBJECT * size:
        return False
    is_whole = column.numbers is not None and not np.any(column.numbers % 1)
    is_code = is_whole or isinstance(column.kind, Level | Text)
    return is_code and not column.is_about_time and column.gap_share <= _MOST_GAPS


def _subject_reason(column: Values, others: Sequence[Values]) -> str | None:
    count = len(column.counts)
    size = len(column.ranks)
    for time in (other for other in others if other.is_about_time):
        pairs = column.ranks * len(time.counts) + time.ranks
        if count * len(time.counts) <= _SPARSEST_PANEL * size and len(pd.unique(pairs)) == size:
            return f"it and {time.kind.name!r} identify each row"
    if column.numbers is not None and np.ptp(column.numbers) > _WIDEST_CODES * count:
        return None
    is_in_runs = np.count_nonzero(np.diff(column.ranks)) + 1 <= _MOST_RUNS * count
    if is_in_runs and column.numbers is None:
        return "the rows of each value stand together"
    traits = [other for other in others if 1 < len(other.counts) <= count][:_MOST_TRAITS]
    traits = [other for other in traits if _is_trait(other, column)]
    if is_in_runs and traits:
        return f"the rows of each value stand together, and share their {traits[0].kind.name!r}"
    measured = [
        trait.kind.name for trait in traits if trait.numbers is not None and len(trait.counts) > count / 4
    ]
    if len(measured) >= 2:
        return f"the rows of each value share their {measured[0]!r} and {measured[1]!r}"
    return None


def _is_trait(trait: Values, subject: Values) -> bool:
    """Whether the column is constant within each subject, without being a plain function of its number."""
    by_subject = np.empty(len(subject.counts), np.intp)
    by_subject[subject.ranks] = trait.ranks
    if trait.counts.max() >= _DISTINCT_IDS * len(trait.ranks) or np.any(
        by_subject[subject.ranks] != trait.ranks
    ):
        return False
    steps = np.sign(np.diff(by_subject))
    return subject.numbers is None or int(np.count_nonzero(np.diff(steps[steps != 0]))) >= _FEWEST_TURNS
