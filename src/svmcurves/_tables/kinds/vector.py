"""A column whose cells are lists of equally many numbers, such as embeddings."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from svmcurves._core.graph import Graph, Tensor
from svmcurves._core.types import Floats
from svmcurves._tables.cells import is_missing_number
from svmcurves._tables.column import Column
from svmcurves._tables.kinds.kind import ColumnKind
from svmcurves._tables.messages import excerpt
from svmcurves._tables.reading import check_encoded_size
from svmcurves._tables.table import Table

_JUDGED_ROWS = 100
_LEAST_SHARE = 0.8  # of the cells that have the usual length; lists of any length are text


@dataclass(frozen=True, eq=False)
class Vector(ColumnKind):
    """Each place is a feature. They share one scale, which keeps the distances between the vectors."""

    width: int = 0
    means: tuple[float, ...] = ()  # none, unless it rescales
    spread: float = 1.0

    treatment = "Lists were read as one number for each place"
    rank = 1

    @classmethod
    def of(cls, table: Table, place: int, typed: Any) -> Self | None:
        cells = _cells(table.columns[place])
        sample = [cell for cell in cells[:: len(cells) // _JUDGED_ROWS + 1] if not _is_missing(cell)]
        counts = np.bincount([len(_numbers(cell)) for cell in sample], minlength=1)
        width = int(counts.argmax())
        return (
            cls(table.names[place], width) if width and counts[width] >= _LEAST_SHARE * len(sample) else None
        )

    def read(self, table: Table, place: int) -> Floats:
        cells = _cells(table.columns[place])
        check_encoded_size(len(cells), self.width)
        values = np.full((len(cells), self.width), np.nan)
        odd = 0
        for row, cell in enumerate(cells):
            if len(numbers := _numbers(cell)) == self.width:
                values[row] = np.where(np.isinf(numbers), np.nan, numbers)
            else:
                odd += not _is_missing(cell)
        if odd:
            table.note(
                f"Column {excerpt(self.name)} has cells that are no lists of {self.width} numbers. They "
                f"count as missing ({odd:,} of them)."
            )
        return values

    def fitted(self, values: Floats, targets: Floats | None, *, rescales: bool) -> Self:
        """The total variance becomes √width: more than one number's, and less than that of so many."""
        if not rescales:
            return self
        known = np.ma.masked_invalid(values)
        spread = np.sqrt(known.var(axis=0).filled(0).sum() / np.sqrt(self.width))
        return replace(self, means=tuple(known.mean(axis=0).filled(0).tolist()), spread=float(spread) or 1.0)

    def feature_names(self) -> list[list[str]]:
        return [[f"{self.name}[{place}]" for place in range(self.width)]]

    def features(self, values: Floats) -> list[Floats]:
        return [(values - self.means) / self.spread if self.means else values]

    def exported(self, graph: Graph) -> list[Tensor]:
        return self.features(graph.input(self.name, width=self.width))

    def describe(self) -> str:
        return f"a list of {self.width} numbers"


def _cells(column: Column) -> Any:
    return column.typed.array if column.lists is None else column.lists


def _is_missing(cell: Any) -> bool:
    return is_missing_number(cell) if isinstance(cell, str) else np.ndim(cell) == 0


def _numbers(cell: Any) -> Floats:
    """None of them, unless the cell is a list of numbers or, as in a CSV file, its text."""
    if isinstance(cell, str):
        cell = cell[1:-1].replace(",", " ").split() if cell[:1] + cell[-1:] == "[]" else ()
    try:
        numbers = np.asarray(cell, float)
    except (TypeError, ValueError):
        return np.empty(0)
    return numbers if numbers.ndim == 1 else np.empty(0)
