"""A kernel as the solver computes with it: scaled to about 1, and evaluated tile by tile."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats
from svmcurves._solver.monomials import TILE_CELLS

Tiler = Callable[[Matrix], Floats]
_SOURCES_AT_ONCE = 1024


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaledKernel(ABC):
    """K / 2^exponent, on rows in standard form. A power of two rounds nothing."""

    exponent: int
    is_definite: bool = True  # positive semidefinite, as far as is known

    rounding: ClassVar[float] = 2 * float(np.finfo(float).eps)  # of a value, relative to the diagonal

    @abstractmethod
    def against(self, sources: Matrix) -> Tiler:
        """A function from rows to their values with each source."""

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

    def intercept_shifts(self, X: Matrix) -> Floats | None:
        """If training uses a centred kernel: what each row's weight takes from the intercept."""
        return None

    def dimension(self, width: int) -> float:
        """Of feature space."""
        return math.inf

    def weighted_sum(self, targets: Matrix, sources: Matrix, weights: Floats) -> Floats:
        """Σ_r weights[r] K(sources[r], target) for each target."""
        values = np.zeros(targets.shape[0])
        for first in range(0, len(weights), _SOURCES_AT_ONCE):
            chunk = slice(first, first + _SOURCES_AT_ONCE)
            tile, step = self.against(sources[chunk]), 2 * TILE_CELLS // len(weights[chunk])
            for at in range(0, len(values), step):
                values[at : at + step] += tile(targets[at : at + step]) @ weights[chunk]
        return values
