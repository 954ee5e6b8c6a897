"""A kernel as the solver computes with it: scaled to about 1, and evaluated tile by tile."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats
from svmcurves._solver.jit import compiled
from svmcurves._solver.monomials import TILE_CELLS

Each = Callable[[Callable[[int], object], Sequence[int]], None]  # runs tiles, and raises when the time is up
Tiler = Callable[[Matrix], Floats]
_SOURCES_AT_ONCE = 1024


def in_turn(work: Callable[[int], object], items: Sequence[int]) -> None:
    for item in items:
        work(item)


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaledKernel(ABC):
    """K / 2^exponent, on rows in standard form. A power of two rounds nothing."""

    exponent: int

    rounding: ClassVar[float] = 2 * float(np.finfo(float).eps)  # of a value, relative to the diagonal
    is_costly: ClassVar[bool] = False  # a value takes longer to compute than to fetch from memory

    @abstractmethod
    def against(self, sources: Matrix, *, single: bool = False) -> Tiler:
        """A function from rows to their values with each source. `single` allows single precision."""

    @abstractmethod
    def diagonal(self, X: Matrix) -> Floats: ...

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """For a model file."""

    def standard_form(self, X: Matrix) -> Matrix:
        """The user's training rows as this kernel takes them."""
        return X

    def on_new_rows(self, X: Matrix) -> tuple["ScaledKernel", Matrix]:
        """The kernel and the rows with which to predict."""
        return self, self.standard_form(X)

    def without_data(self) -> "ScaledKernel":
        """What a fitted model keeps."""
        return self

    def for_single_precision(self, X: Matrix) -> Matrix:
        """The rows to pass with `single`."""
        return X

    def reduced(self, bits: int) -> Self:
        """The same kernel with values smaller by 2^bits, where `bits` is even."""
        return replace(self, exponent=self.exponent + bits)

    def dimension(self, width: int) -> float:
        """Of feature space."""
        return math.inf

    @property
    def ridge(self) -> float:
        """The share of the diagonal that was added to it, to make up for rounding in a given matrix."""
        return 0.0

    def weighted_sum(
        self, targets: Matrix, sources: Matrix, weights: Floats, each: Each, *, single: bool = False
    ) -> Floats:
        """Σ_r weights[r] K(sources[r], target) for each target."""
        values = np.zeros(targets.shape[0])

        def add(tile: Tiler, part: Floats, step: int, at: int) -> None:
            values[at : at + step] += tile(targets[at : at + step]) @ part

        for first in range(0, len(weights), _SOURCES_AT_ONCE):
            chunk = slice(first, first + _SOURCES_AT_ONCE)
            tile, step = self.against(sources[chunk], single=single), 2 * TILE_CELLS // len(weights[chunk])
            each(partial(add, tile, weights[chunk], step), range(0, len(values), step))
        return values

    def fill_square(self, X: Matrix, out: Floats, each: Each) -> None:
        """out ← K(X, X) in single precision, from its upper half."""
        step = 192

        def fill(at: int) -> None:
            out[at : at + step, at:] = self.against(X[at:], single=True)(X[at : at + step])
            _mirror(out, at, step)

        each(fill, range(0, X.shape[0], step))


@compiled
def _mirror(square: Floats, top: int, step: int) -> None:
    """Copy the strip right of one diagonal block to its place below."""
    size = len(square)
    for first in range(top + step, size, 16):
        for column in range(top, top + step, 16):
            for i in range(first, min(first + 16, size)):
                row = square[i, column : column + 16]
                for j in range(16):
                    row[j] = square[column + j, i]
