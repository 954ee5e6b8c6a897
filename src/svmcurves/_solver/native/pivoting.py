"""The steps of Householder's and Cholesky's factorizations in double-double, for `precise/basis.py`."""

from typing import Any

import numpy as np

from svmcurves._solver.native.double_double import (
    Wide,
    accumulate,
    add,
    divide,
    multiply,
    multiply_add,
    square_root,
)
from svmcurves._solver.native.prelude import Doubles, bits_of_double, double_of_bits, entry, nogil
from svmcurves._solver.native.vectors import copy


@entry
def scale_and_centre(array: Any, row_scales: Any, centre: bool) -> None:
    """Multiply each row by its scale. If it should `centre`, first take the row's first value from all."""
    matrix = Wide(array)
    scales = matrix.memory.doubles(row_scales)
    for j in range(matrix.height):
        high, low = matrix.high(j), matrix.low(j)
        origin = high[0] if centre else 0.0
        origin_low = low[0] if centre else 0.0
        for i in range(matrix.width):
            value, value_low = add(high[i], low[i], -origin, -origin_low)
            high[i], low[i] = multiply(value, value_low, scales[j], 0.0)


@entry
def reflect(array: Any, at: int, row_sizes: Any, row_noise: Any) -> Any:
    """Zero column `at` below the diagonal, and store the reflector there. Return its factor τ."""
    matrix = Wide(array)
    sums = Wide(np.empty((2, matrix.width)))
    sizes = matrix.memory.doubles(row_sizes)
    noise = matrix.memory.doubles(row_noise)
    with nogil:
        tau, tau_low = _reflect(matrix, at, sizes, noise, sums.high(0), sums.low(0))
    return tau, tau_low


def _reflect(
    matrix: Wide, at: int, sizes: Doubles, noise: Doubles, sums: Doubles, sums_low: Doubles
) -> tuple[float, float]:
    top, top_low = matrix.high(at)[at:], matrix.low(at)[at:]
    rest = matrix.width - at - 1
    squares = 1.0
    squares_low = 0.0
    for j in range(at + 1, matrix.height):  # relative to the pivot, so that no square underflows
        high, low = matrix.high(j)[at:], matrix.low(j)[at:]
        high[0], low[0] = divide(high[0], low[0], top[0], top_low[0])
        squares, squares_low = multiply_add(high[0], low[0], high[0], low[0], squares, squares_low)
    norm, norm_low = square_root(squares, squares_low)
    head, head_low = add(1.0, 0.0, norm, norm_low)
    tau, tau_low = divide(head, head_low, norm, norm_low)
    top[0], top_low[0] = multiply(-top[0], -top_low[0], norm, norm_low)

    copy(top[1:], sums, rest)
    copy(top_low[1:], sums_low, rest)
    for j in range(at + 1, matrix.height):
        high, low = matrix.high(j)[at:], matrix.low(j)[at:]
        if high[0] != 0:
            high[0], low[0] = divide(high[0], low[0], head, head_low)
            accumulate(high[0], low[0], high[1:], low[1:], sums, sums_low, rest)
    accumulate(-tau, -tau_low, sums, sums_low, top[1:], top_low[1:], rest)
    for j in range(at + 1, matrix.height):
        high, low = matrix.high(j)[at:], matrix.low(j)[at:]
        if high[0] != 0:
            weight, weight_low = multiply(-tau, -tau_low, high[0], low[0])
            accumulate(weight, weight_low, sums, sums_low, high[1:], low[1:], rest)
            noise[j] = max(noise[j], abs(weight) * noise[at])
        if sizes[j] > 0:
            sizes[j] = _largest(high[1:], rest)
    return tau, tau_low


def _largest(values: Doubles, count: int) -> float:
    """Return the largest magnitude, compared as integers because that vectorizes."""
    best: int = 0
    for i in range(count):
        best = max(best, bits_of_double(abs(values[i])))
    return double_of_bits(best)


@entry
def unreflect(array: Any, taus: Any, values: Any) -> None:
    """Apply the stored reflectors to a vector, the last first. `taus` holds each one's factor, as a pair."""
    matrix = Wide(array)
    vector = Wide(values)
    factors = matrix.memory.doubles(taus)
    high, low = vector.high(0), vector.low(0)
    count: int = len(taus)
    for at in range(count - 1, -1, -1):
        total, total_low = high[at], low[at]
        for j in range(at + 1, vector.width):
            total, total_low = multiply_add(
                matrix.high(j)[at], matrix.low(j)[at], high[j], low[j], total, total_low
            )
        total, total_low = multiply(total, total_low, -factors[2 * at], -factors[2 * at + 1])
        high[at], low[at] = add(high[at], low[at], total, total_low)
        for j in range(at + 1, vector.width):
            high[j], low[j] = multiply_add(
                matrix.high(j)[at], matrix.low(j)[at], total, total_low, high[j], low[j]
            )


@entry
def eliminate(array: Any, pivot_rows: Any, pivot: int, diagonal: Any) -> None:
    """Turn the kernel's column, stored after the finished directions, into the next one."""
    factor = Wide(array)
    remaining = Wide(diagonal)
    earlier = factor.memory.indices(pivot_rows)
    count: int = len(pivot_rows)
    with nogil:
        high, low = factor.high(count), factor.low(count)
        left, left_low = remaining.high(0), remaining.low(0)
        for j in range(count):
            own, own_low = factor.high(j), factor.low(j)
            accumulate(-own[pivot], -own_low[pivot], own, own_low, high, low, factor.width)
        for j in range(count):
            high[earlier[j]] = low[earlier[j]] = 0.0
        root, root_low = square_root(left[pivot], left_low[pivot])
        for i in range(factor.width):
            high[i], low[i] = divide(high[i], low[i], root, root_low)
            left[i], left_low[i] = multiply_add(-high[i], -low[i], high[i], low[i], left[i], left_low[i])
        left[pivot] = left_low[pivot] = 0.0


@entry
def to_pivot_weights(array: Any, pivot_rows: Any, weights: Any, centre: bool) -> None:
    """Turn weights on the directions into weights on the pivot rows and, last, on the origin."""
    factor = Wide(array)
    vector = Wide(weights)
    pivots = factor.memory.indices(pivot_rows)
    high, low = vector.high(0), vector.low(0)
    count: int = len(pivot_rows)
    for i in range(count - 1, -1, -1):
        row, row_low = factor.high(i), factor.low(i)
        for j in range(i + 1, count):
            high[i], low[i] = multiply_add(
                -row[pivots[j]], -row_low[pivots[j]], high[j], low[j], high[i], low[i]
            )
        high[i], low[i] = divide(high[i], low[i], row[pivots[i]], row_low[pivots[i]])
        if centre:
            high[count], low[count] = add(high[count], low[count], -high[i], -low[i])
