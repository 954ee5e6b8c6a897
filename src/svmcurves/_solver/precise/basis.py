"""The rows' coordinates in an orthonormal basis of feature space, largest directions first.

Offsets and unequal scales make the features nearly dependent. Pivoting in double-double turns that
into coordinates that merely differ in size, which double precision handles. With an intercept the
first row is the origin.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.jit import compiled_exactly, inner_exactly
from svmcurves._solver.monomials import monomials
from svmcurves._solver.precise.double_double import (
    DoubleDouble,
    accumulate,
    add,
    divide,
    multiply,
    multiply_add,
    square_root,
)
from svmcurves._solver.precise.features import PreciseFunction, kernel_values, monomial_values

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
    _scale_and_centre(matrix, scales, centre)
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
        factors.append(_reflect(matrix, rank, sizes, noise))

    def function(weights: Floats) -> PreciseFunction:
        rotated = np.zeros((2, len(listed)))
        rotated[:, : len(factors)] = weights
        _unreflect(matrix, np.array(factors).reshape(-1, 2), rotated)
        by_monomial = np.ascontiguousarray(rotated[:, np.argsort(monomial_order), None])
        _scale_and_centre(by_monomial, scales, False)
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
    accumulate(-2.0, 0.0, origin[0], origin[1], remaining[0], remaining[1])
    accumulate(origin[0, 0], origin[1, 0], np.ones(size), np.zeros(size), remaining[0], remaining[1])
    factor = np.empty((2, size, size))
    pivots: list[int] = []
    while len(pivots) < size and np.any(remaining[0] > noise):
        check()
        pivot = int(np.argmax(np.where(remaining[0] > noise, remaining[0], 0)))
        column = kernel_values(X[pivot : pivot + 1], columns, kernel)
        accumulate(-1.0, 0.0, origin[0], origin[1], column[0, 0], column[1, 0])
        _scale_and_centre(column, np.ones(1), centre)
        factor[:, len(pivots)] = column[:, 0]
        _eliminate(factor, np.array(pivots, np.int64), pivot, remaining)
        pivots.append(pivot)

    def function(weights: Floats) -> PreciseFunction:
        dual = np.zeros((2, len(pivots) + 1))
        dual[:, :-1] = weights
        _back_substitute(factor, np.array(pivots, np.int64), dual, centre)
        return PreciseFunction(kernel, dual, np.zeros(2), X[[*pivots, 0]])

    return Basis(factor[:, : len(pivots)], np.sqrt(noise), function)


@compiled_exactly
def _scale_and_centre(matrix: Floats, scales: Floats, centre: bool) -> None:
    for j in range(len(scales)):
        high, low = matrix[0, j], matrix[1, j]
        origin, origin_low = (high[0], low[0]) if centre else (0.0, 0.0)
        for i in range(len(high)):
            value, value_low = add(high[i], low[i], -origin, -origin_low)
            high[i], low[i] = multiply(value, value_low, scales[j], 0.0)


@compiled_exactly
def _reflect(matrix: Floats, at: int, sizes: Floats, noise: Floats) -> DoubleDouble:
    """Zero column `at` below the diagonal, and store the reflector there. Returns its factor τ."""
    high, low = matrix[0], matrix[1]
    pivot, pivot_low = high[at, at], low[at, at]
    squares, squares_low = 1.0, 0.0
    for j in range(at + 1, len(high)):  # relative to the pivot, so that no square underflows
        ratio, ratio_low = divide(high[j, at], low[j, at], pivot, pivot_low)
        high[j, at], low[j, at] = ratio, ratio_low
        squares, squares_low = multiply_add(ratio, ratio_low, ratio, ratio_low, squares, squares_low)
    norm, norm_low = square_root(squares, squares_low)
    head, head_low = add(1.0, 0.0, norm, norm_low)
    tau, tau_low = divide(head, head_low, norm, norm_low)
    high[at, at], low[at, at] = multiply(-pivot, -pivot_low, norm, norm_low)

    sums, sums_low = high[at, at + 1 :].copy(), low[at, at + 1 :].copy()
    for j in range(at + 1, len(high)):
        if high[j, at] != 0:
            high[j, at], low[j, at] = divide(high[j, at], low[j, at], head, head_low)
            accumulate(high[j, at], low[j, at], high[j, at + 1 :], low[j, at + 1 :], sums, sums_low)
    accumulate(-tau, -tau_low, sums, sums_low, high[at, at + 1 :], low[at, at + 1 :])
    for j in range(at + 1, len(high)):
        if high[j, at] != 0:
            weight, weight_low = multiply(-tau, -tau_low, high[j, at], low[j, at])
            accumulate(weight, weight_low, sums, sums_low, high[j, at + 1 :], low[j, at + 1 :])
            noise[j] = max(noise[j], abs(weight) * noise[at])
        if sizes[j] > 0:
            sizes[j] = _largest(high[j, at + 1 :])
    return tau, tau_low


@inner_exactly
def _largest(values: Floats) -> float:
    """The largest magnitude, compared as integers because that vectorizes."""
    bits, best = values.view(np.int64), 0
    for i in range(len(bits)):
        best = max(best, bits[i] & 0x7FFFFFFFFFFFFFFF)
    return float(np.int64(best).view(np.float64))


@compiled_exactly
def _unreflect(matrix: Floats, factors: Floats, vector: Floats) -> None:
    high, low = vector[0], vector[1]
    for at in range(len(factors) - 1, -1, -1):
        dot, dot_low = high[at], low[at]
        for j in range(at + 1, len(high)):
            dot, dot_low = multiply_add(matrix[0, j, at], matrix[1, j, at], high[j], low[j], dot, dot_low)
        dot, dot_low = multiply(dot, dot_low, -factors[at, 0], -factors[at, 1])
        high[at], low[at] = add(high[at], low[at], dot, dot_low)
        for j in range(at + 1, len(high)):
            high[j], low[j] = multiply_add(matrix[0, j, at], matrix[1, j, at], dot, dot_low, high[j], low[j])


@compiled_exactly
def _eliminate(factor: Floats, earlier: Indices, pivot: int, remaining: Floats) -> None:
    """Turn the kernel's column, stored after the finished directions, into the next one."""
    high, low = factor[0, len(earlier)], factor[1, len(earlier)]
    for j in range(len(earlier)):
        accumulate(-factor[0, j, pivot], -factor[1, j, pivot], factor[0, j], factor[1, j], high, low)
    for row in earlier:
        high[row] = low[row] = 0.0
    root, root_low = square_root(remaining[0, pivot], remaining[1, pivot])
    for i in range(len(high)):
        a, a_low = divide(high[i], low[i], root, root_low)
        high[i], low[i] = a, a_low
        remaining[0, i], remaining[1, i] = multiply_add(
            -a, -a_low, a, a_low, remaining[0, i], remaining[1, i]
        )
    remaining[0, pivot] = remaining[1, pivot] = 0.0


@compiled_exactly
def _back_substitute(factor: Floats, pivots: Indices, vector: Floats, centre: bool) -> None:
    """Weights on the directions become weights on the pivot rows and, last, on the origin."""
    high, low = vector[0], vector[1]
    for i in range(len(pivots) - 1, -1, -1):
        for j in range(i + 1, len(pivots)):
            entry, entry_low = factor[0, i, pivots[j]], factor[1, i, pivots[j]]
            high[i], low[i] = multiply_add(-entry, -entry_low, high[j], low[j], high[i], low[i])
        high[i], low[i] = divide(high[i], low[i], factor[0, i, pivots[i]], factor[1, i, pivots[i]])
        if centre:
            high[-1], low[-1] = add(high[-1], low[-1], -high[i], -low[i])
