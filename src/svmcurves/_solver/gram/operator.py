"""The Gram operator: all that the dual path sees of the rows and their kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.budget import Budget
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.jit import compiled
from svmcurves._solver.monomials import TILE_CELLS


class Gram:
    """K(X, X), never held whole unless it fits in the budget's cache.

    Rough results are in single precision.
    """

    def __init__(self, X: Matrix, kernel: ScaledKernel, budget: Budget) -> None:
        self.X, self.kernel, self.check, self.each = X, kernel, budget.check, budget.each
        cache = min(budget.cache, budget.memory)
        self.single = kernel.for_single_precision(X)
        self.diagonal = kernel.diagonal(X)
        self.dimension = kernel.dimension(X.shape[1])
        # A fifth of the budget is left for tiles. A costly kernel's columns get half of the rest.
        share = 0.4 if kernel.is_costly else 0.8
        self.largest_square = int((share * cache / 4) ** 0.5)
        self._column_count = min(int((0.8 - share) * cache / 4 / X.shape[0]), X.shape[0])
        self._columns: Floats | None = None
        self.shortcut: Callable[[Floats], Floats] | None = (
            None  # for `fields`, from a method that has a faster way
        )

    def stop_caching(self) -> None:
        """Free the cached columns, to make room for a factor."""
        self._column_count, self._columns = 0, None

    def block(self, rows: Indices, columns: Indices, constant: float, out: Floats) -> None:
        """out ← K[rows, columns] + constant."""
        tile, step = self.kernel.against(self.X[columns]), max(96, TILE_CELLS // len(columns))

        def fill(at: int) -> None:
            np.add(tile(self.X[rows[at : at + step]]), constant, out=out[at : at + step])

        self.each(fill, range(0, len(rows), step))

    def rough_square(self, chosen: Indices) -> Floats:
        """K[chosen, chosen], for at most `largest_square` rows."""
        square = np.empty((len(chosen), len(chosen)), np.float32)
        self.kernel.fill_square(self.single[chosen], square, self.each)
        return square

    def product(self, sources: Indices, weights: Floats, targets: Indices | None = None) -> Floats:
        """K[targets, sources] · weights."""
        rows = self.X if targets is None else self.X[targets]
        return self.kernel.weighted_sum(rows, self.X[sources], weights, self.each)

    def fields(self, dual: Floats) -> Floats:
        """K · dual, from scratch."""
        if self.shortcut is not None:
            return self.shortcut(dual)
        support = np.flatnonzero(dual)
        return self.product(support, dual[support])

    def rough_product(self, sources: Indices, weights: Floats) -> Floats:
        """K[:, sources] · weights, at about twice the speed of `product`, or more from cached columns."""
        unit = float(np.abs(weights).max(initial=1e-300))
        scaled, values = (weights / unit).astype(np.float32), np.zeros(self.X.shape[0])
        if self._column_count:
            slots = self._cached_columns(sources)
            _add_columns(self._columns, slots[slots >= 0], scaled[slots >= 0], values)
            sources, scaled = sources[slots < 0], scaled[slots < 0]
        if len(sources):
            values += self.kernel.weighted_sum(
                self.single, self.single[sources], scaled, self.each, single=True
            )
        return unit * values

    def _cached_columns(self, sources: Indices) -> Indices:
        """Each source's slot, or −1 if there is no room. Columns that are not asked for give way."""
        size = self.X.shape[0]
        if self._columns is None:
            self._columns = np.empty((self._column_count, size), np.float32)
            self._owners, self._slots = np.full(self._column_count, -1), np.full(size, -1)
            self._tile = self.kernel.against(self.single, single=True)
        slots = self._slots[sources]
        spare = np.ones(self._column_count, bool)
        spare[slots[slots >= 0]] = False
        missing = sources[slots < 0][: np.count_nonzero(spare)]
        taken = np.flatnonzero(spare)
        taken = taken[np.argsort(self._owners[taken] >= 0, kind="stable")[: len(missing)]]
        step = max(4 * TILE_CELLS // size, 8)
        columns, evicted = self._columns, self._owners[taken]
        self._slots[evicted[evicted >= 0]], self._owners[taken] = -1, -1

        def fill(at: int) -> None:
            columns[taken[at : at + step]] = self._tile(self.single[missing[at : at + step]])

        self.each(fill, range(0, len(missing), step))
        self._owners[taken], self._slots[missing] = missing, taken
        return np.asarray(self._slots[sources])


@compiled
def _add_columns(columns: Any, slots: Indices, weights: Floats, out: Floats) -> None:
    for k in range(len(slots)):
        column, weight = columns[slots[k]], weights[k]
        for i in range(len(out)):
            out[i] += weight * column[i]
