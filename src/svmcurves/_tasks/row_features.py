"""A table's rows in feature space: all features, the kernel matrix, or only the strongest modes."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import lapack, qr

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._pairs import Columns, RowPairs
from svmcurves.kernels._scales import Scales

# Of either form of the features: 10,000 rows as a kernel matrix. The theory holds three such arrays.
MOST_CELLS = 100_000_000
_FEATURES_A_ROW = 0.55  # an iteration costs 3.5 n p² on p features, and n³ on the matrix
_ROWS_AT_ONCE = 256  # of a kernel matrix, so that its temporary arrays stay small
_LANDMARKS_A_MODE = 2  # Nyström's method finds the stronger half of its modes well
_LEAST_MODE = 1e-10  # of the strongest; a weaker one is lost in the landmarks' rounding


@dataclass(frozen=True, eq=False)
class RowFeatures:
    values: Floats  # [row, feature], or [row, row]
    is_matrix: bool
    tail: Floats  # the part of each K(x, x) that the features leave out

    @classmethod
    def of(cls, X: Floats, kernel: Kernel) -> "RowFeatures":
        size, width = X.shape
        series = kernel.series(Scales(width))
        count = feature_count(width, kernel)
        if size * min(size, count) > MOST_CELLS:
            raise DataError(
                f"A table's spectrum takes up to {MOST_CELLS:,} cells of rows × features or, with more "
                f"features than rows, up to {math.isqrt(MOST_CELLS):,} rows. This one has {size:,} rows and "
                f"{'endless' if series is None else f'{count:,}'} features. Use a random part of the rows."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            is_matrix = count > _FEATURES_A_ROW * size and size**2 <= MOST_CELLS
            if is_matrix or series is None:
                values = _kernel_matrix(X, X, kernel)
            else:
                values = _monomials(X, [float(term) for term in series])
        check_finite(values)
        return cls(values if is_matrix else _independent(values), is_matrix, np.zeros(size))

    @classmethod
    def strongest(cls, X: Floats, kernel: Kernel, rank: int) -> "RowFeatures":
        """Keep `rank` modes, by Nyström's method on a fixed random choice of the rows."""
        chosen = np.random.default_rng(0).permutation(len(X))[: _LANDMARKS_A_MODE * rank]
        columns = _kernel_matrix(X, X[chosen], kernel)
        powers, vectors = np.linalg.eigh(columns[chosen])
        is_real = powers > _LEAST_MODE * powers[-1]
        values = columns @ (vectors[:, is_real] / np.sqrt(powers[is_real]))
        values = values @ np.linalg.eigh(values.T @ values)[1][:, -rank:]
        tail = kernel.diagonal(X, X.shape[1]) - np.sum(values**2, axis=1)
        return cls(values, False, np.maximum(tail, 0))

    @cached_property
    def diagonal(self) -> Floats:
        return self.values.diagonal().copy() if self.is_matrix else np.sum(self.values**2, axis=1) + self.tail

    def modes(self, labels: Floats, *, centred: bool) -> tuple[Floats, Floats]:
        """Return each mode's variance, strongest first, and its share of the power of the labels' columns."""
        values = self.values
        if centred:
            values = values - values.mean(axis=0)
            labels = labels - labels.mean(axis=0)
        if self.is_matrix:
            if centred:
                values = values - values.mean(axis=1)[:, None]
            powers, vectors = np.linalg.eigh(values)
            powers = powers[::-1]
            vectors = vectors[:, ::-1]
        else:
            vectors, roots, _ = np.linalg.svd(values, full_matrices=False)
            powers = roots**2
        if not powers[0] > 0:
            raise DataError("The kernel is the same on every row, so nothing can be learned.")
        real = powers > 1e-13 * powers[0]
        return powers[real] / len(labels), np.sum((labels.T @ vectors[:, real]) ** 2, axis=0) / np.sum(
            labels**2
        )


def feature_count(width: int, kernel: Kernel) -> float:
    series = kernel.series(Scales(width))
    if series is None:
        return math.inf
    return sum(math.comb(width + k - 1, k) for k, term in enumerate(series) if term)


def check_finite(values: Floats) -> None:
    if not np.abs(values).max() < 1e100:
        raise DataError("The kernel overflows on these rows. Standardize the columns.")


def _kernel_matrix(X: Floats, Y: Floats, kernel: Kernel) -> Floats:
    matrix = np.empty((len(X), len(Y)))
    columns = Columns(Y, Y.shape[1])
    for at in range(0, len(X), _ROWS_AT_ONCE):
        matrix[at : at + _ROWS_AT_ONCE] = kernel.values(RowPairs(X[at : at + _ROWS_AT_ONCE], columns))
    return matrix


def _monomials(X: Floats, series: list[float]) -> Floats:
    """The theory does not load the solver, which lists monomials for the simulations."""
    blocks = []
    for degree in np.flatnonzero(series).tolist():
        inputs = np.array(list(combinations_with_replacement(range(X.shape[1]), degree)), int)
        values = np.full((len(X), len(inputs)), math.sqrt(series[degree]))
        repeats = np.zeros(len(inputs))
        for k in range(degree):
            repeats = np.where(inputs[:, k] == inputs[:, k - 1], repeats + 1, 1)
            values *= X[:, inputs[:, k]] * np.sqrt((k + 1) / repeats)  # in all, the root of the orderings
        blocks.append(values)
    return np.hstack(blocks)


def _independent(features: Floats) -> Floats:
    """Return features with the same kernel, but without the exact dependencies that 0/1 columns bring."""
    gram = features.T @ features
    lengths = np.sqrt(gram.diagonal()) + 1e-150
    upper, order, rank, _ = lapack.dpstrf(gram / np.outer(lengths, lengths), tol=1e-13)
    if not 0 < rank < 0.9 * len(gram):
        return features
    span = np.triu(upper[:rank])[:, np.argsort(order)] * lengths
    basis = qr(span.T, mode="economic")[0]
    reduced = features @ basis
    # A dependency that was only near, as among columns with a large offset, must stay.
    exact = np.all(
        np.linalg.norm(features - reduced @ basis.T, axis=0) <= 1e-9 * lengths + 1e-14 * lengths.max()
    )
    return np.asarray(reduced) if exact else features
