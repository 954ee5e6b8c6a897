"""Turning a table with text columns and missing cells into standardized numbers."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._tables.cells import key, label_key
from svmcurves._tables.source import MAX_CELLS, excerpt
from svmcurves._tables.standardizer import Standardizer

MAX_LEVELS = 50
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]+(\d\d?|[a-z]{3,9})[-/. ]+\d\d(\d\d)?|[a-z]{3,9} \d\d?, \d{4})"
    r"($|[ t]\d\d?:)"
)
_IDENTIFIER = re.compile(r"(^|[^a-z])(id|index|key|uuid|row|no|nr|number|serial)$|^unnamed")


@dataclass(frozen=True)
class Encoding:
    """Numeric columns as they are, then one 0/1 column for each kept level of a text column."""

    numeric: tuple[str, ...]
    levels: dict[str, tuple[str, ...]]  # a missing cell is the level ""

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Encoding":
        numeric, levels = [], {}
        for name, dtype in frame.dtypes.items():
            if _is_numeric(frame, name, dtype):
                numeric.append(name)
                continue
            counts = Counter(_words(frame[name]))
            ranked = sorted(counts, key=lambda level: (-counts[level], level))
            if len(ranked) > min(MAX_LEVELS, max(len(frame) // 2, 10)):  # too many for categories
                repeated = [level for level in ranked[:MAX_LEVELS] if counts[level] > 1]
                ranked = [] if _are_dates(ranked) else repeated
            levels[name] = tuple(sorted(ranked))
        encoding = cls(tuple(numeric), levels)
        if not encoding.names:
            raise DataError(
                "No column can serve as a feature: there are none, or only dates and text that never repeats."
            )
        return encoding

    @property
    def names(self) -> list[str]:
        return [*self.numeric, *(f"{name}={level}" for name in self.levels for level in self._columns(name))]

    def __call__(self, frame: pd.DataFrame) -> Floats:
        """NaN stands for a missing number. A level that was not kept gets zeros."""
        absent = [name for name in (*self.numeric, *self.levels) if name not in frame]
        if absent:
            raise DataError(f"The table lacks the columns {absent[:10]}, which the model was fitted on.")
        if len(frame) * len(self.names) > 2 * MAX_CELLS:
            raise DataError(
                f"With its text columns encoded the table passes {2 * MAX_CELLS:,} cells. Drop some of them."
            )
        try:
            parts = [frame[list(self.numeric)].astype("float64").to_numpy()]
        except (TypeError, ValueError) as error:
            raise DataError(
                f"A column that held numbers in training holds something else ({error})."
            ) from None
        if np.isinf(parts[0]).any():
            raise DataError(
                f"Column {self.numeric[np.isinf(parts[0]).any(axis=0).argmax()]!r} holds an infinite value."
            )
        for name in self.levels:
            parts.append(
                np.array(_words(frame[name]), object)[:, None] == np.array(self._columns(name), object)
            )
        return np.ascontiguousarray(np.hstack(parts), float)

    def unseen(self, frame: pd.DataFrame) -> list[str]:
        """A note for each text column with levels that have no column of their own."""
        notes = []
        for name, levels in self.levels.items():
            others = [word for word in _words(frame[name]) if word not in levels] if levels else []
            if others:
                notes.append(
                    f"Column {excerpt(name)} has levels that the model has not learned, such as "
                    f"{excerpt(others[0])}, in {len(others):,} of the rows."
                )
        return notes

    def remarks(self, frame: pd.DataFrame) -> list[str]:
        """What a user should know about how the training table is treated."""
        notes = []
        if encoded := [
            f"{excerpt(name)} ({len(levels)} levels)" for name, levels in self.levels.items() if levels
        ]:
            notes.append(f"Text columns were encoded with one column a level: {_some(encoded)}.")
        missing = frame.isna().sum()
        for names, treatment in (
            (self.numeric, "filled with the column's mean"),
            (self.levels, "taken as a level of their own"),
        ):
            if gaps := [f"{missing[name]} in {excerpt(name)}" for name in names if missing[name]]:
                notes.append(f"Missing cells were {treatment}: {_some(gaps)}.")
        for name, levels in self.levels.items():
            found = set(_words(frame[name]))
            if not levels and _are_dates(found):
                notes.append(
                    f"Column {excerpt(name)} holds dates, and is ignored. To use it, give it as a number, "
                    "such as an age in days."
                )
            elif not levels:
                notes.append(
                    f"Column {excerpt(name)} looks like a row identifier: its text never "
                    "repeats. It is ignored."
                )
            elif len(levels) < len(found):
                notes.append(
                    f"Column {excerpt(name)} has {len(found):,} levels, and only the {len(levels)} commonest "
                    "are used. Drop it if it holds names or free text."
                )
        numbers = frame[list(self.numeric)].astype("float64").to_numpy()
        whole = np.flatnonzero((numbers == numbers.round()).all(axis=0))
        if identifiers := [
            excerpt(self.numeric[j]) for j in whole if _counts_rows(self.numeric[j], numbers[:, j])
        ]:
            notes.append(
                f"Column {_some(identifiers)} looks like a row identifier, and is used as a "
                "feature. Drop it if it is one."
            )
        return notes

    def _columns(self, name: str) -> tuple[str, ...]:
        levels = self.levels[name]
        return levels[1:] if len(levels) == 2 else levels  # of two levels, one says it all


class TablePreparer(TransformerMixin, BaseEstimator):
    """The first step of a model fitted on a file. `label` and `columns` recall that file's layout."""

    def __init__(
        self,
        *,
        standardize: bool = True,
        refuse_missing: bool = False,
        label: str = "",
        columns: tuple[str, ...] = (),
    ) -> None:
        self.standardize = standardize
        self.refuse_missing = refuse_missing
        self.label = label
        self.columns = columns

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.encoding_ = Encoding.of(X)
        self.standardizer_ = Standardizer.of(self.encoding_(X))
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            raise DataError(
                "This model was fitted on a table, and needs a DataFrame with that table's columns."
            )
        values = self.encoding_(X)
        if self.refuse_missing and np.isnan(values).any():
            raise DataError("The table has missing numbers, and this model was fitted to refuse them.")
        filled = (
            self.standardizer_(values)
            if self.standardize
            else np.where(np.isnan(values), self.standardizer_.means, values)
        )
        return pd.DataFrame(filled, columns=self.encoding_.names, copy=False)


def _is_numeric(frame: pd.DataFrame, name: str, dtype: Any) -> bool:
    if pd.api.types.is_numeric_dtype(dtype):
        return True
    return dtype == np.dtype(object) and pd.api.types.infer_dtype(frame[name]) in (
        "integer",
        "floating",
        "mixed-integer-float",
    )


def _words(column: pd.Series) -> list[str]:
    codes, values = pd.factorize(column)
    return list(np.array([*(label_key(str(value)) for value in values), ""], object)[codes])


def _are_dates(words: Collection[str]) -> bool:
    return sum(_DATE.match(word) is not None for word in words) > 0.8 * len(words)


def _counts_rows(name: str, values: Floats) -> bool:
    """Distinct whole numbers that are in order, nearly consecutive, or named like an identifier."""
    if len(values) < 8 or len(np.unique(values)) < len(values):
        return False
    steps = np.diff(values)
    return bool(
        (steps > 0).all()
        or (steps < 0).all()
        or np.ptp(values) < 2 * len(values)
        or _IDENTIFIER.search(key(str(name)))
    )


def _some(items: list[str]) -> str:
    return ", ".join(items[:8]) + f" and {len(items) - 8} more" * (len(items) > 8)
