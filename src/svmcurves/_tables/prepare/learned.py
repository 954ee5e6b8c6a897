"""The learned preparation: blocks of features, each weighted by its relevance to the labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats, Indices
from svmcurves._tables.prepare import relevance
from svmcurves._tables.prepare.blocks import KINDS, Block, Levels, Words, number_blocks
from svmcurves._tables.prepare.schema import Schema
from svmcurves._tables.reading import check_encoded_size


@dataclass(frozen=True, eq=False)
class Learned:
    """Its methods take each column's `cells`, as `Schema.cells` gives them."""

    blocks: tuple[Block, ...]
    weights: Floats  # of each block

    @classmethod
    def of(cls, schema: Schema, cells: Mapping[str, Any], y: Any) -> "Learned":
        blocks: list[Block] = []
        for name in (*schema.numeric, *schema.dates):
            blocks += number_blocks(name, cells[name], is_date=name in schema.dates)
        blocks += [Levels(name, schema.levels[name]) for name in schema.categories]
        for name in schema.free_text:
            blocks += Words.learn(name, cells[name])
        if not blocks:
            raise DataError("No column can serve as a feature: each is constant, or text that never repeats.")
        plain = cls(tuple(blocks), np.ones(len(blocks)))
        check_encoded_size(len(y), len(plain.names))
        rows = np.sort(np.random.default_rng(0).permutation(len(y))[: relevance.MOST_ROWS])
        sample = plain.encode({name: _rows_of(column, rows) for name, column in cells.items()}, len(rows))
        return replace(
            plain, weights=relevance.relevance(sample, relevance.targets_of(y)[rows], plain._owners)
        )

    @classmethod
    def from_record(cls, schema: Schema, record: Mapping[str, Any]) -> "Learned":
        """A trial row shows whether the blocks can work."""
        blocks = tuple(KINDS[kind](**fields) for kind, fields in record["blocks"])
        learned = cls(blocks, record["weights"])
        cells: dict[str, Any] = dict.fromkeys(schema.needed, (np.zeros(1, int), [""]))
        cells |= dict.fromkeys([*schema.numeric, *schema.dates], np.zeros(1))
        with np.errstate(all="ignore"):
            if learned.weights.shape != (len(blocks),) or not np.isfinite(learned.encode(cells, 1)).all():
                raise ValueError("its columns disagree")
        return learned

    def record(self) -> dict[str, Any]:
        return {
            "blocks": [(type(block).__name__, vars(block)) for block in self.blocks],
            "weights": self.weights,
        }

    @property
    def names(self) -> list[str]:
        return [name for block in self.blocks for name in block.names]

    @property
    def sources(self) -> list[str]:
        """Each feature's column."""
        return [self.blocks[owner].column for owner in self._owners]

    def encode(self, cells: Mapping[str, Any], count: int) -> Floats:
        check_encoded_size(count, len(self.names))
        values, start = np.empty((count, len(self.names))), 0
        for block, weight in zip(self.blocks, self.weights, strict=True):
            part = block.encode(cells[block.column])
            np.multiply(part, weight, out=values[:, start : start + part.shape[1]])
            start += part.shape[1]
        return values

    @property
    def _owners(self) -> Indices:
        """Each feature's block."""
        return np.repeat(np.arange(len(self.blocks)), [len(block.names) for block in self.blocks])


def _rows_of(cells: Any, rows: Indices) -> Any:
    if isinstance(cells, np.ndarray):
        return cells[rows]
    used, codes = np.unique(cells[0][rows], return_inverse=True)
    return codes, [cells[1][place] for place in used]
