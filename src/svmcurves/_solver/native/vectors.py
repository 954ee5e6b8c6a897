"""Loops over vectors, written so that they vectorize."""

from math import inf
from typing import Any

from svmcurves._solver.native.prelude import (
    Bits,
    Doubles,
    Indices,
    Memory,
    Single,
    Singles,
    bits_of_double,
    blas_inner_products,
    dot,
    double_of_bits,
    entry,
    single_of_bits,
)

_WORTH_A_CALL = 1000  # products; a loop takes fewer sooner than BLAS would start
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it rounds to a whole number, and leaves an exponent's bits


def copy(values: Doubles, out: Doubles, count: int) -> None:
    for k in range(count):
        out[k] = values[k]


def copy_indices(values: Indices, out: Indices, count: int) -> None:
    for k in range(count):
        out[k] = values[k]


def add_multiple(factor: float, row: Doubles, total: Doubles, count: int) -> None:
    for k in range(count):
        total[k] += factor * row[k]


def add_rough_multiple(factor: Single, row: Singles, total: Singles, count: int) -> None:
    for k in range(count):
        total[k] += factor * row[k]


def inner_products(left: Doubles, rows: int, right: Doubles, columns: int, width: int, out: Doubles) -> None:
    """out[rows, columns] ← left[rows, width] right[columns, width]ᵀ."""
    if rows * columns * (width + 8) >= _WORTH_A_CALL:
        blas_inner_products(left, rows, right, columns, width, out)
        return
    for i in range(rows):
        for j in range(columns):
            out[i * columns + j] = dot(left[i * width :], right[j * width :], width)


def horner(products: Doubles, count: int, coefficients: Doubles, degree: int) -> None:
    """Replace each product by the polynomial's value. Up to degree 4 the loop is unrolled."""
    if degree > 4:
        for i in range(count):
            value = 0.0
            for k in range(degree, -1, -1):
                value = value * products[i] + coefficients[k]
            products[i] = value
        return
    c0 = coefficients[0]
    c1 = coefficients[1]
    c2 = coefficients[2] if degree >= 2 else 0.0
    c3 = coefficients[3] if degree >= 3 else 0.0
    c4 = coefficients[4] if degree >= 4 else 0.0
    for i in range(count):
        t = products[i]
        products[i] = c0 + t * (c1 + t * (c2 + t * (c3 + t * c4)))


def rough_horner(products: Singles, count: int, coefficients: Doubles, degree: int) -> None:
    if degree > 4:
        for i in range(count):
            value: Single = 0
            for k in range(degree, -1, -1):
                value = value * products[i] + Single(coefficients[k])
            products[i] = value
        return
    c0 = Single(coefficients[0])
    c1 = Single(coefficients[1])
    c2 = Single(coefficients[2] if degree >= 2 else 0.0)
    c3 = Single(coefficients[3] if degree >= 3 else 0.0)
    c4 = Single(coefficients[4] if degree >= 4 else 0.0)
    for i in range(count):
        t = products[i]
        products[i] = c0 + t * (c1 + t * (c2 + t * (c3 + t * c4)))


def decay(values: Doubles, count: int) -> None:
    """values ← exp(−values), with a floor at 5e-131. The library's exp would not vectorize."""
    for i in range(count):
        exponent = max(-values[i], -300.0)
        rounded = exponent * 1.4426950408889634 + _ROUNDER
        whole = rounded - _ROUNDER
        r = (exponent - whole * 0.6931471803691238) - whole * 1.9082149292705877e-10  # log 2, in two parts
        square = r * r
        even = 1 / 40320 + square * (1 / 3628800 + square * (1 / 479001600))
        even = 1 / 2 + square * (1 / 24 + square * (1 / 720 + square * even))
        odd = 1 / 362880 + square * (1 / 39916800 + square * (1 / 6227020800))
        odd = 1 / 6 + square * (1 / 120 + square * (1 / 5040 + square * odd))
        power = double_of_bits((bits_of_double(rounded) & 0x7FF) << 52)
        values[i] = (1 + (r + square * (even + r * odd))) * power


def rough_decay(values: Singles, count: int, factor: float) -> None:
    """values ← exp(−factor × values) in single precision, with a floor at 2e-22."""
    to_bits = Single(-1.442695 * factor)
    for i in range(count):
        bits = min(max(to_bits * values[i], Single(-72)), Single(0))
        whole = Bits(bits - Single(0.5))  # the nearest; a floor would not vectorize on every processor
        r = (bits - Single(whole)) * Single(0.6931472)
        rest = Single(1 / 6) + r * (Single(1 / 24) + r * (Single(1 / 120) + r * Single(1 / 720)))
        rest = Single(1) + r * (Single(1) + r * (Single(0.5) + r * rest))
        values[i] = rest * single_of_bits(Bits(whole + Bits(127)) << 23)


def forward_substitute(upper: Doubles, stride: int, vector: Doubles, count: int) -> None:
    """vector ← R⁻ᵀ vector."""
    for i in range(count):
        row = upper[i * stride + i :]
        vector[i] /= row[0]
        add_multiple(-vector[i], row[1:], vector[i + 1 :], count - i - 1)


def back_substitute(upper: Doubles, stride: int, vector: Doubles, count: int, stop: int) -> None:
    """vector ← R⁻¹ vector, for the places from `stop` on. They do not depend on earlier ones."""
    for i in range(count - 1, stop - 1, -1):
        row = upper[i * stride + i :]
        vector[i] = (vector[i] - dot(row[1:], vector[i + 1 :], count - i - 1)) / row[0]


def sort_largest(keys: Doubles, items: Indices, size: int, count: int) -> None:
    """Bring the `count` items with the largest keys to the front in order, by a partial quicksort."""
    first = 0
    last = size
    while first < count:
        if last - first <= 1:  # the next stretch ends at the next pivot, which is marked
            first = last
            while first < count and keys[first] == inf:
                first += 1
            last = first
            while last < size and keys[last] != inf:
                last += 1
            continue
        middle = (first + last) // 2
        pivot = keys[middle]
        item = items[middle]
        split = first
        keys[middle], items[middle] = keys[last - 1], items[last - 1]
        for k in range(first, last - 1):
            if keys[k] > pivot or (keys[k] == pivot and k % 2 == 1):  # equal keys go to both sides
                keys[k], keys[split] = keys[split], keys[k]
                items[k], items[split] = items[split], items[k]
                split += 1
        keys[last - 1], items[last - 1] = keys[split], items[split]
        keys[split], items[split] = inf, item
        last = split


@entry
def exponentials(exact: Any, rough: Any) -> None:
    """Apply `decay` and `rough_decay` to these arrays, so that a test can check them."""
    memory = Memory()
    decay(memory.doubles(exact), len(exact))
    rough_decay(memory.singles(rough), len(rough), 1.0)


def rotate(first: Doubles, second: Doubles, count: int, cosine: float, sine: float) -> None:
    for j in range(count):
        first[j], second[j] = cosine * first[j] + sine * second[j], cosine * second[j] - sine * first[j]
