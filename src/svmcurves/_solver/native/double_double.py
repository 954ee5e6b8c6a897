"""Double-double arithmetic: a number is the unevaluated sum of two floats, good to about 32 digits.

An array of such numbers has a leading axis of length two, for the high and the low parts. A compiler may fuse
a product with a sum only within one expression, so each rounding that matters has its own statement.
"""

from math import ldexp, sqrt
from typing import Any

import numpy as np

from svmcurves._solver.native.prelude import Doubles, Memory, entry, nogil, product_error

_LOG_2 = 0.6931471805599453
_LOG_2_LOW = 2.3190468138462996e-17
_LEAST_EXPONENT = -700.0  # below it, exp is taken for zero


def add(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    total = a + b
    virtual = total - a
    error = ((a - (total - virtual)) + (b - virtual)) + (a_low + b_low)
    high = total + error
    return high, error - (high - total)


def multiply(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    product = a * b
    error = product_error(a, b, product) + (a * b_low + a_low * b)
    high = product + error
    return high, error - (high - product)


def multiply_add(
    a: float, a_low: float, b: float, b_low: float, c: float, c_low: float
) -> tuple[float, float]:
    product = a * b
    return add(product, product_error(a, b, product) + (a * b_low + a_low * b), c, c_low)


def divide(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    quotient = a / b
    rest = multiply_add(-quotient, 0.0, b, b_low, a, a_low)[0]
    return add(quotient, 0.0, rest / b, 0.0)


def square_root(a: float, a_low: float) -> tuple[float, float]:
    root = sqrt(a)
    rest = multiply_add(-root, 0.0, root, 0.0, a, a_low)[0]
    return add(root, 0.0, rest / (2 * root), 0.0)


def exponential(a: float, a_low: float) -> tuple[float, float]:
    """Return exp(a) for a ≤ 0.

    Taylor's series gives exp(r) − 1 of a small rest r, and squaring restores it.
    """
    if not a > _LEAST_EXPONENT:
        return 0.0, 0.0
    twos = int(a / _LOG_2 - 0.5)
    rest, rest_low = multiply_add(-twos, 0.0, _LOG_2, _LOG_2_LOW, a, a_low)
    rest, rest_low = rest / 256, rest_low / 256
    total = total_low = 0.0
    for k in range(10, 0, -1):  # the first term left out is under 1e-36 of the sum
        total, total_low = multiply_add(total, total_low, rest, rest_low, rest, rest_low)
        total, total_low = divide(total, total_low, k, 0.0)
    for _ in range(8):
        total, total_low = multiply_add(total, total_low, total, total_low, 2 * total, 2 * total_low)
    total, total_low = add(1.0, 0.0, total, total_low)
    return ldexp(total, twos), ldexp(total_low, twos)


def accumulate(
    factor: float,
    factor_low: float,
    high: Doubles,
    low: Doubles,
    sums: Doubles,
    sums_low: Doubles,
    count: int,
) -> None:
    """sums += factor × vector."""
    for i in range(count):
        sums[i], sums_low[i] = multiply_add(factor, factor_low, high[i], low[i], sums[i], sums_low[i])


class Wide:
    """A matrix of double-doubles, from an array of the shape [part, row, column] or [part, column]."""

    memory: Memory
    cells: Doubles
    height: int
    width: int

    def __init__(self, array: Any) -> None:
        self.memory = Memory()
        self.cells = self.memory.doubles(array)
        self.height = array.shape[1] if array.ndim == 3 else 1
        self.width = array.shape[array.ndim - 1]

    def high(self, row: int) -> Doubles:
        return self.cells[row * self.width :]

    def low(self, row: int) -> Doubles:
        return self.cells[(self.height + row) * self.width :]


@entry
def precise_sum(a: float, a_low: float, b: float, b_low: float) -> Any:
    return add(a, a_low, b, b_low)


@entry
def add_combination(factors: Any, vectors: Any, totals: Any) -> None:
    """totals += Σ_j factors[j] × vectors[j]."""
    weights = Wide(np.ascontiguousarray(factors))
    rows = Wide(np.ascontiguousarray(vectors))
    sums = Wide(totals)
    with nogil:
        for j in range(rows.height):
            accumulate(
                weights.high(0)[j],
                weights.low(0)[j],
                rows.high(j),
                rows.low(j),
                sums.high(0),
                sums.low(0),
                rows.width,
            )


@entry
def monomial_values(X: Any, listed: Any) -> Any:
    """Return [part, monomial, row] for the `listed` monomials."""
    found = np.zeros((2, len(listed), len(X)))
    found[0, 0] = 1
    values = Wide(found)
    columns = values.memory.doubles(np.ascontiguousarray(X.T, np.float64))
    parent = values.memory.indices(listed.parent.astype(np.int64))
    last = values.memory.indices(listed.last.astype(np.int64))
    with nogil:
        for j in range(1, values.height):
            high, low = values.high(j), values.low(j)
            lower, lower_low = values.high(parent[j]), values.low(parent[j])
            inputs = columns[last[j] * values.width :]
            for i in range(values.width):
                high[i], low[i] = multiply(lower[i], lower_low[i], inputs[i], 0.0)
    return found


@entry
def precise_kernel_values(source_rows: Any, target_columns: Any, series: Any, gamma: float) -> Any:
    """Return [part, source, target] for a polynomial's `series`, or if that is empty for the RBF kernel."""
    found = np.zeros((2, len(source_rows), target_columns.shape[1]))
    values = Wide(found)
    sources = values.memory.doubles(np.ascontiguousarray(source_rows, np.float64))
    columns = values.memory.doubles(np.ascontiguousarray(target_columns, np.float64))
    coefficients = values.memory.doubles(series)
    degree: int = len(series) - 1
    width: int = len(target_columns)
    with nogil:
        for j in range(values.height):
            if degree > 0:
                _fill_series(sources[j * width :], columns, width, coefficients, degree, values, j)
            else:
                _fill_rbf(sources[j * width :], columns, width, gamma, values, j)
    return found


def _fill_series(
    source: Doubles, columns: Doubles, width: int, coefficients: Doubles, degree: int, values: Wide, row: int
) -> None:
    high, low = values.high(row), values.low(row)
    for k in range(width):
        factor = source[k]
        inputs = columns[k * values.width :]
        for i in range(values.width):
            high[i], low[i] = multiply_add(factor, 0.0, inputs[i], 0.0, high[i], low[i])
    for i in range(values.width):
        value = value_low = 0.0
        for k in range(degree, -1, -1):
            value, value_low = multiply_add(value, value_low, high[i], low[i], coefficients[k], 0.0)
        high[i], low[i] = value, value_low


def _fill_rbf(source: Doubles, columns: Doubles, width: int, gamma: float, values: Wide, row: int) -> None:
    high, low = values.high(row), values.low(row)
    for k in range(width):
        own = source[k]
        inputs = columns[k * values.width :]
        for i in range(values.width):
            step, step_low = add(own, 0.0, -inputs[i], 0.0)
            high[i], low[i] = multiply_add(step, step_low, step, step_low, high[i], low[i])
    for i in range(values.width):
        exponent, exponent_low = multiply(high[i], low[i], -gamma, 0.0)
        high[i], low[i] = exponential(exponent, exponent_low)
