"""The rows' coordinates in an orthonormal basis of feature space, largest directions first.

Offsets and unequal scales make the features nearly dependent. Pivoting in double-double turns that
into coordinates that merely differ in size, which double precision handles. With an intercept the
first row is the origin.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._solver.builds import core
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.monomials import monomials
from svmcurves._solver.precise.features import (
    PreciseFunction,
    add_multiple,
    kernel_values,
    monomial_values,
    widen,
)

_NOISE = 1e-29  # of a double-double result, relative to the terms that it came from


@dataclass(frozen=True)
class Basis:
    coordinates: Floats  # [part, direction, row]
    lost: Floats  # a bound on the length of each row that rounding may have hidden
    function: Callable[[Floats], PreciseFunction]  # from weights on the directions, without intercept


def from_monomials(X: Floats, kernel: ScaledKernel, centre: bool, check: Callable[[], None]) -> Basis:
    """Householder QR of the listed monomials, with complete pivoting."""
    kernel = kernel.as_series()
    listed = monomials(X.shape[1], kernel.degree)
    scales = np.array(kernel.amplitudes)[listed.degrees] * np.sqrt(listed.orderings)
    matrix = monomial_values(X, kernel.degree)
    noise = _NOISE * scales * np.maximum(matrix[0].max(axis=1), -matrix[0].min(axis=1))
    core.scale_and_centre(matrix, scales, centre)
    sizes = np.maximum(matrix[0].max(axis=1), -matrix[0].min(axis=1))
    previous = noise / _NOISE
    monomial_order, row_order = np.arange(len(listed)), np.arange(len(X))
    factors, lost = [], 0.0
    for rank in range(min(matrix.shape[1:])):
        check()
        spent = rank + np.flatnonzero((sizes[rank:] <= noise[rank:]) & (previous[rank:] > 0))
        # A true dependency falls to noise in one step. One that sank there gradually may have been real.
        vanished = spent[previous[spent] < 1e14 * noise[spent]]
        lost = np.hypot(lost, np.hypot.reduce(noise[vanished], initial=0))
        matrix[:, spent, rank:], sizes[spent] = 0, 0
        previous = sizes.copy()
        pivot = rank + int(np.argmax(sizes[rank:]))
        if sizes[pivot] < 1e-280:
            break
        row = rank + int(np.argmax(np.abs(matrix[0, pivot, rank:])))
        for array in (matrix.transpose(1, 0, 2), sizes, previous, noise, monomial_order):
            array[[rank, pivot]] = array[[pivot, rank]]
        for array in (matrix.transpose(2, 0, 1), row_order):
            array[[rank, row]] = array[[row, rank]]
        factors.append(core.reflect(matrix, rank, sizes, noise))

    def function(weights: Floats) -> PreciseFunction:
        rotated = np.zeros((2, len(listed)))
        rotated[:, : len(factors)] = weights
        core.unreflect(matrix, np.array(factors).reshape(-1, 2), rotated)
        by_monomial = np.ascontiguousarray(rotated[:, np.argsort(monomial_order), None])
        core.scale_and_centre(by_monomial, scales, False)
        return PreciseFunction(kernel, by_monomial[:, :, 0].copy(), np.zeros(2))

    coordinates = np.triu(matrix[:, : len(factors)])[:, :, np.argsort(row_order)]
    return Basis(coordinates, np.full(len(X), lost), function)


def from_kernel(X: Floats, kernel: ScaledKernel, centre: bool, check: Callable[[], None]) -> Basis:
    """Pivoted Cholesky factorization of the kernel matrix, for features too many to list.

    The kernel squares the features' range, so this resolves only half as many digits.
    """
    size, columns = len(X), np.ascontiguousarray(X.T)
    origin = kernel_values(X[:1], columns, kernel)[:, 0] * centre
    remaining = np.hstack([kernel_values(row[None], row[:, None].copy(), kernel)[:, 0] for row in X])
    noise = _NOISE * (remaining[0] + origin[0, 0])
    add_multiple((-2.0, 0.0), origin, remaining)
    add_multiple(origin[:, 0], widen(np.ones(size)), remaining)
    factor = np.empty((2, size, size))
    pivots: list[int] = []
    while len(pivots) < size and np.any(remaining[0] > noise):
        check()
        pivot = int(np.argmax(np.where(remaining[0] > noise, remaining[0], 0)))
        column = kernel_values(X[pivot : pivot + 1], columns, kernel)
        add_multiple((-1.0, 0.0), origin, column)
        core.scale_and_centre(column, np.ones(1), centre)
        factor[:, len(pivots)] = column[:, 0]
        core.eliminate(factor, np.array(pivots, np.int64), pivot, remaining)
        pivots.append(pivot)

    def function(weights: Floats) -> PreciseFunction:
        dual = np.zeros((2, len(pivots) + 1))
        dual[:, :-1] = weights
        core.to_pivot_weights(factor, np.array(pivots, np.int64), dual, centre)
        return PreciseFunction(kernel, dual, np.zeros(2), X[[*pivots, 0]])

    return Basis(factor[:, : len(pivots)], np.sqrt(noise), function)
