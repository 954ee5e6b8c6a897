"""From a table's columns to the numbers that a model is fitted on, and from new rows to the same numbers."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svmcurves._core.errors import DataError
from svmcurves._core.graph import Graph, Tensor
from svmcurves._core.options import option
from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats, Indices
from svmcurves._tables import relevance
from svmcurves._tables.cells import evident_mark
from svmcurves._tables.kinds import KINDS, ColumnKind, Level, Number
from svmcurves._tables.messages import excerpt, some
from svmcurves._tables.numerals import typed_values
from svmcurves._tables.reading import check_encoded_size
from svmcurves._tables.table import Table

_CHUNK_CELLS = 1 << 21  # of features at once: 16 MB, of which preparing makes a few copies
_NARROWEST = 100  # features; what a model makes of a row takes as much room
NO_FEATURES = "No column can serve as a feature: there are none, or only text that never repeats."
_TRIAL_CELLS = "", "1", "2.5", "2024-03-31", "1:30"


@dataclass(frozen=True, eq=False)
class Standardizer:
    """Fills a missing cell (NaN) with its column's mean, then gives each column mean 0 and variance 1.

    A constant column becomes 0 in new rows too, since the training rows say nothing about its effect.
    scikit-learn's imputer and scaler would add 3 ms to each of a forecast's hundred small fits.
    """

    means: Floats
    inverse_spreads: Floats

    @classmethod
    def of(cls, X: Floats) -> "Standardizer":
        highest, lowest = np.fmax.reduce(X), np.fmin.reduce(X)
        units = np.fmax(np.fmax(highest, -lowest), 1e-300)  # so that no square overflows
        scaled, known = X / units, ~np.isnan(X)
        means = np.sum(scaled, axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        spreads = np.sqrt(np.sum((scaled - means) ** 2, axis=0, where=known) / len(X)) * units
        return cls(means * units, np.divide(1, spreads, out=np.zeros(len(units)), where=highest > lowest))

    @classmethod
    def of_sparse(cls, X: Matrix) -> "Standardizer":
        """Centring would fill the rows, and a rare column's tiny spread would make it the largest."""
        sizes = abs(X).max(axis=0).toarray().ravel()
        return cls(np.zeros(len(sizes)), np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0))

    def __call__(self, X: Floats) -> Floats:
        return np.where(np.isnan(X), 0.0, (X - self.means) * self.inverse_spreads)


@dataclass(frozen=True, eq=False)
class Cells:
    """Some rows' values, by column, as each column's kind read them."""

    columns: Mapping[str, Any]
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, rows: Any) -> "Cells":
        count = np.broadcast_to(False, self.count)[rows].size
        return Cells({name: values[rows] for name, values in self.columns.items()}, count)

    def refuse_missing(self, table: Table) -> None:
        """Raise an error at the first missing cell of these columns, which were read from the whole table."""
        names = list(self.columns)
        gaps = [
            np.isnan(values).reshape(self.count, -1).any(axis=1)
            if isinstance(values, np.ndarray)
            else pd.isna(table.words(table.column(name, "text")))
            for name, values in self.columns.items()
        ]
        rows, columns = np.nonzero(np.transpose(gaps))
        if len(rows):
            cause = (
                f"column {excerpt(names[columns[0]])} has a missing cell, one of {len(rows)} in the table."
            )
            raise table.fault(rows[0], f"{cause} Complete them, or fit with {option('missing', 'fill')}.")


def read_training(
    table: Table, places: Iterable[int], text: Collection[int] = (), plain: Collection[int] = ()
) -> tuple[list[ColumnKind], Cells]:
    """Find the kind and the format of each of these columns, and read it.

    The columns in `text` are levels. The numbers in `plain` are taken as they stand, and not as dates or
    codes.
    """
    kinds = []
    values = {}
    for place in places:
        typed = typed_values(table, place, is_text=place in text)
        if place in plain and (number := Number.of(table, place, typed)):
            kind: ColumnKind = replace(number, codes=())
        else:
            offers = (one.of(table, place, typed) for one in ([Level] if place in text else KINDS))
            kind = next(filter(None, offers))
        kinds.append(kind)
        values[kind.name] = kind.read(table, place)
    return sorted(kinds, key=lambda kind: kind.rank), Cells(values, len(table.lines))


@dataclass(frozen=True, eq=False)
class Preparation:
    """The fitted kinds give the features, and the `scaling` then standardizes or weights them."""

    kinds: tuple[ColumnKind, ...]
    scaling: Standardizer
    only_fills: bool = False
    is_sparse: bool = False

    @classmethod
    def fit(
        cls, kinds: Sequence[ColumnKind], rows: Cells | Matrix, targets: Floats | None, method: str
    ) -> tuple["Preparation", Matrix]:
        """Return the preparation and the training rows' features. A matrix holds a number for each kind.

        The `method` is "standard", "learned", or "filled" for no scaling. `targets_of` gives the `targets`.
        """
        if not isinstance(rows, Cells):
            is_sparse = sparse.issparse(rows)
            scaling = Standardizer.of_sparse(rows) if is_sparse else Standardizer.of(rows)
            fitted = cls(tuple(kinds), scaling, method == "filled", is_sparse)
            return fitted, fitted.features(rows)
        rescales = method == "learned"
        fitted_kinds = tuple(
            kind.fitted(rows.columns[kind.name], targets, rescales=rescales) for kind in kinds
        )
        plain = cls(fitted_kinds, Standardizer(np.zeros(0), np.zeros(0)))
        X = plain.raw_features(rows, targets)
        if not plain.names:
            return plain, X
        if method == "learned":
            assert targets is not None
            sample = np.sort(np.random.default_rng(0).permutation(len(X))[: relevance.MOST_ROWS])
            weights = relevance.relevance(np.nan_to_num(X[sample]), targets[sample], plain.blocks)
            scaling = Standardizer(np.zeros(X.shape[1]), weights[plain.blocks])
        else:
            scaling = Standardizer.of(X)
            is_standardized = np.array([one for kind in plain.kinds for one in kind.standardized_blocks()])
            scaling.inverse_spreads[~is_standardized[plain.blocks]] = 1
        fitted = replace(plain, scaling=scaling, only_fills=method == "filled")
        return fitted, fitted._scaled(X)

    @classmethod
    def of_numbers(cls, names: Sequence[str]) -> "Preparation":
        """For columns that are taken as they are: in sparse rows, or by a model without a preparation."""
        return cls(tuple(map(Number, names)), Standardizer(np.zeros(len(names)), np.ones(len(names))))

    @cached_property
    def names(self) -> list[str]:
        """Of the features. A made-up one, such as "age is missing", may also be a column's own."""
        found: dict[str, None] = {}
        for name in (name for kind in self.kinds for block in kind.feature_names() for name in block):
            while name in found:
                name += "'"
            found[name] = None
        return list(found)

    @cached_property
    def sources(self) -> list[str]:
        """Each feature's column."""
        return [kind.name for kind in self.kinds for block in kind.feature_names() for _ in block]

    @cached_property
    def blocks(self) -> Indices:
        """Each feature's block."""
        widths = [len(block) for kind in self.kinds for block in kind.feature_names()]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def needed(self) -> list[str]:
        """The columns that new rows must have."""
        return [kind.name for kind in self.kinds if kind.is_used]

    def read(self, table: Table) -> Cells:
        """Read new rows by the stored formats, and warn of what the training rows had nothing like."""
        if absent := [excerpt(name) for name in self.needed if table.find(name) is None]:
            raise table.fault(None, f"the model needs the columns {some(absent, 10)}, which the table lacks.")
        values = {}
        for kind in self._with_marks_of(table):
            place = table.find(kind.name)
            if place is not None and kind.is_used:
                values[kind.name] = kind.read(table, place)
                for warning in kind.strangers(values[kind.name]):
                    table.note(warning)
            elif place is not None and kind.feature_names():  # it was constant, so its cells cannot be wrong
                with suppress(DataError):
                    values[kind.name] = kind.read(replace(table, note=lambda _: None), place)
        return Cells(values, len(table.lines))

    def _with_marks_of(self, table: Table) -> Sequence[ColumnKind]:
        """The kinds, with the other decimal mark if the new table's numbers plainly have it."""
        numbers = [kind for kind in self.kinds if isinstance(kind, Number) and kind.is_used]
        marks = {kind.decimal for kind in numbers} - {None}
        if len(marks) != 1 or table.reading.decimal:
            return self.kinds
        columns = (table.columns[table.column(kind.name, "text")] for kind in numbers)
        doubtful = (one for one in columns if not one.is_parsed or one.parsed_with not in (None, *marks))
        mark = evident_mark(text for column in doubtful for text in column.words[1])
        if mark is None or mark in marks:
            return self.kinds
        table.note(f"These rows have the decimal mark {mark!r}, unlike the training table, and are read so.")
        return [replace(kind, decimal=mark) if isinstance(kind, Number) else kind for kind in self.kinds]

    def features(self, rows: Cells | Matrix) -> Matrix:
        if sparse.issparse(rows):
            return rows if self.only_fills else rows @ sparse.diags_array(self.scaling.inverse_spreads)
        return self._scaled(self.raw_features(rows) if isinstance(rows, Cells) else rows)

    def chunks(self, rows: Cells | Matrix) -> Iterator[Cells | Matrix]:
        """Runs of rows whose features take little memory."""
        if not isinstance(rows, Cells):
            return iter([rows])
        return (rows[at : at + self.chunk_rows] for at in range(0, len(rows), self.chunk_rows))

    @property
    def chunk_rows(self) -> int:
        return _CHUNK_CELLS // max(len(self.scaling.means), _NARROWEST) + 1

    def raw_features(self, cells: Cells, targets: Floats | None = None) -> Floats:
        """Before the scaling, with NaN for a gap. Give the `targets` only with the training rows."""
        check_encoded_size(len(cells), len(self.names))
        X = np.full((len(cells), len(self.names)), np.nan)
        start = 0
        for kind in self.kinds:
            if kind.name not in cells.columns:  # it is ignored, so new rows may lack it
                start += sum(map(len, kind.feature_names()))
                continue
            for block in kind.training_features(cells.columns[kind.name], targets):
                X[:, start : start + block.shape[1]] = block
                start += block.shape[1]
        return X

    def exported(self, graph: Graph) -> Tensor:
        """Return the `features` in an ONNX graph. Sparse rows are one input, `X`, with their zeros."""
        if self.is_sparse:
            return self._scaled(graph.input("X", width=len(self.names)))
        used = [block for kind in self.kinds if kind.is_used for block in kind.exported(graph)]
        is_used = np.isin(self.sources, self.needed)
        features = np.column_stack(used).take(np.maximum(is_used.cumsum() - 1, 0), axis=1)
        return self._scaled(np.where(is_used, 0.0, np.nan) + features)

    def _scaled(self, X: Floats) -> Floats:
        return np.where(np.isnan(X), self.scaling.means, X) if self.only_fills else self.scaling(X)

    def gaps(self, cells: Cells) -> dict[str, int]:
        """The number of missing values in each column of numbers, dates or durations that has any."""
        arrays = {name: one for name, one in cells.columns.items() if isinstance(one, np.ndarray)}
        counts = {
            name: int(np.isnan(one).reshape(len(one), -1).any(axis=1).sum()) for name, one in arrays.items()
        }
        return {name: count for name, count in counts.items() if count}

    def surprises(self, table: Table, cells: Cells) -> Iterator[str]:
        """Notes on what was merged or left out in the training table."""
        for kind in self.kinds:
            yield from kind.surprises(table, table.column(kind.name, "text"), cells.columns[kind.name])

    def routine(self, cells: Cells | Matrix) -> Iterator[str]:
        """Notes on the steps that anyone who prepares a table expects."""
        if not isinstance(cells, Cells):
            if not self.only_fills:
                yield (
                    "The rows are sparse, so each column was scaled to a largest size of 1, and not centred."
                )
            return
        for treatment in dict.fromkeys(kind.treatment for kind in self.kinds if kind.treatment):
            if listed := [
                kind.listed() for kind in self.kinds if kind.treatment == treatment and kind.is_used
            ]:
                yield f"{treatment}: {some(listed)}."
        levels = (kind.name for kind in self.kinds if isinstance(kind, Level) and "" in kind.known)
        empty = {name: int(np.sum(cells.columns[name] == "")) for name in levels}
        for counts, treatment in (
            (self.gaps(cells), "filled with the column's mean"),
            (empty, "taken as a level of their own"),
        ):
            if listed := [f"{count:,} in {excerpt(name)}" for name, count in counts.items()]:
                yield f"Missing cells were {treatment}: {some(listed)}."

    def record(self) -> dict[str, Any]:
        """For a model file."""
        kinds = [{"kind": type(kind).__name__, "name": kind.name} for kind in self.kinds]
        for record, kind in (
            () if self.is_sparse else zip(kinds, self.kinds, strict=True)
        ):  # those have no more
            record |= {one.name: getattr(kind, one.name) for one in fields(kind)}
        flags = {"only_fills": self.only_fills, "is_sparse": self.is_sparse}
        return {"columns": kinds, **vars(self.scaling), **flags}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Preparation":
        """Some trial rows show whether it can work. A damaged record raises one of the usual errors."""
        classes = {kind.__name__: kind for kind in KINDS}
        entries = [dict(entry) for entry in record["columns"]]
        kinds = tuple(classes[entry.pop("kind")](**entry) for entry in entries)
        scaling = Standardizer(record["means"].astype(float), record["inverse_spreads"].astype(float))
        found = cls(kinds, scaling, record["only_fills"] is True, record["is_sparse"] is True)
        is_sound = all(isinstance(kind.name, str) and kind.describe() for kind in kinds)
        is_sound &= scaling.means.shape == scaling.inverse_spreads.shape == (len(found.names),)
        if is_sound and not found.is_sparse:
            frame = pd.DataFrame({"cells": _TRIAL_CELLS})
            table = Table.of_frame("The trial", frame, lambda _: None)
            table.names = [kind.name for kind in kinds]
            table.columns *= len(kinds)
            with np.errstate(all="ignore"):
                is_sound = bool(np.isfinite(found.features(found.read(table))).all())
        if not is_sound:
            raise ValueError("its columns disagree")
        return found
