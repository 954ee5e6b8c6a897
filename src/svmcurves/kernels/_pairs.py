"""The geometry of pairs of inputs, which is all that a kernel sees.

Distances and angles come from one matrix product, which cancels where two rows are close. Those pairs are
computed again from their differences, so that every kernel value is right to a few roundings.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from svmcurves._core.rows import Matrix, centre_of, dense, squared_norms
from svmcurves._core.types import Floats, Indices

_DIGITS_LOST = 16  # a result this many times smaller than its terms is computed again
_NEARLY_PARALLEL = 0.995  # beyond this cosine, arccos multiplies its rounding by more than 10
_CELLS_AT_ONCE = 1 << 18


class Pairs(ABC):
    """Each result is a new array with an entry for every pair (x, y), which the kernel may overwrite."""

    width: int  # the number of inputs, N

    @abstractmethod
    def products(self) -> Floats:
        """x·y."""

    @abstractmethod
    def lengths(self) -> Floats:
        """|x||y|."""

    @abstractmethod
    def angles(self) -> Floats:
        """The angle between x and y, from 0 to π."""

    @abstractmethod
    def squared_distances(self, factor: float = 1.0, *, floor: float = 0.0) -> Floats:
        """factor × |x − y|², accurate relative to itself or, if that is larger, to `floor`."""


@dataclass(frozen=True, eq=False)
class PolarPairs(Pairs):
    """Pairs given by their two lengths and their angle, as arrays that broadcast."""

    first: Floats
    second: Floats
    angle: Floats
    width: int

    def products(self) -> Floats:
        return np.asarray(self.first * self.second * np.cos(self.angle))

    def lengths(self) -> Floats:
        return np.asarray(self.first * self.second * np.ones_like(self.angle))

    def angles(self) -> Floats:
        return np.asarray(self.angle * np.ones_like(self.first * self.second))

    def squared_distances(self, factor: float = 1.0, *, floor: float = 0.0) -> Floats:
        across = 4 * self.first * self.second * np.sin(self.angle / 2) ** 2
        return np.asarray(factor * ((self.first - self.second) ** 2 + across))


class Columns:
    """The rows on a block's second axis, with what all of its tiles share. X is in double precision."""

    def __init__(self, X: Matrix, width: int) -> None:
        self.X, self.width = X, width

    @cached_property
    def centre(self) -> Floats:
        """Distances ignore an offset, so it is taken out before it can cancel. Sparse rows keep theirs."""
        return np.zeros(0) if sparse.issparse(self.X) else centre_of(self.X)

    @cached_property
    def centred(self) -> tuple[Matrix, Floats]:
        """[y − centre, 1, |y − centre|²] transposed, and the last of these alone."""
        if sparse.issparse(self.X):
            return self.X.T.tocsr(), squared_norms(self.X)
        X = self.X - self.centre
        squares = squared_norms(X)
        return np.vstack([X.T, np.ones(len(X)), squares]), squares

    @cached_property
    def directions(self) -> tuple[Matrix, Floats]:
        return _directions(self.X)


class RowPairs(Pairs):
    """Every row of X with every one of `columns`. Both are dense, or both sparse."""

    def __init__(self, X: Matrix, columns: Columns) -> None:
        self.X = X
        self.columns = columns
        self.width = columns.width

    def products(self) -> Floats:
        return dense(self.X @ self.columns.X.T)

    def lengths(self) -> Floats:
        return np.outer(self._directions[1], self.columns.directions[1])

    def angles(self) -> Floats:
        mine, theirs = self._directions[0], self.columns.directions[0]
        cosines = dense(mine @ theirs.T)
        first, second = np.nonzero(np.abs(cosines) > _NEARLY_PARALLEL)
        angles = np.arccos(np.clip(cosines, -1, 1, out=cosines), out=cosines)
        for i, j in _chunks(first, second, mine):
            apart, together = squared_norms(mine[i] - theirs[j]), squared_norms(mine[i] + theirs[j])
            angles[i, j] = 2 * np.arctan2(np.sqrt(apart), np.sqrt(together))
        return np.asarray(angles)

    def squared_distances(self, factor: float = 1.0, *, floor: float = 0.0) -> Floats:
        X = self.X
        columns = self.columns
        size = abs(factor)
        theirs, their_squares = columns.centred
        if sparse.issparse(X):
            squares = squared_norms(X)
            result = factor * (squares[:, None] + their_squares - 2 * dense(X @ theirs))
        else:
            X = X - columns.centre
            squares = squared_norms(X)
            mine = np.column_stack([-2 * X, squares, np.ones(len(X))])
            largest = max(squares.max(initial=0), their_squares.max(initial=0))
            result = (factor * mine) @ theirs if size * largest < 1e300 else factor * (mine @ theirs)

        # The product's error is a rounding of |x|² + |y|². Only two long rows can be close and pass the
        # floor.
        long_enough = _DIGITS_LOST / 4 * floor / size
        far, their_far = np.flatnonzero(squares >= long_enough), np.flatnonzero(their_squares >= long_enough)
        if len(far) and len(their_far):
            terms = squares[far, None] + their_squares[their_far]
            first, second = np.nonzero(~(result[far][:, their_far] / factor > terms / _DIGITS_LOST))
            for i, j in _chunks(far[first], their_far[second], X):
                result[i, j] = factor * squared_norms(self.X[i] - columns.X[j])
        return np.asarray(result)

    @cached_property
    def _directions(self) -> tuple[Matrix, Floats]:
        return _directions(self.X)


def _directions(X: Matrix) -> tuple[Matrix, Floats]:
    """Unit vectors and lengths. A row of zeros stays as it is."""
    lengths = np.sqrt(squared_norms(X))
    inverse = 1 / np.where(lengths > 0, lengths, 1)
    return (sparse.diags_array(inverse) @ X if sparse.issparse(X) else X * inverse[:, None]), lengths


def _chunks(first: Indices, second: Indices, X: Matrix) -> Iterator[tuple[Indices, Indices]]:
    step = _CELLS_AT_ONCE // (X.size // max(X.shape[0], 1) + 1) + 1
    for at in range(0, len(first), step):
        yield first[at : at + step], second[at : at + step]
