"""Double-double arithmetic: a number is the unevaluated sum of two floats, good to about 32 digits.

Arrays of such numbers have a leading axis of length two, for the high and the low parts.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from svmcurves._core.types import Floats
from svmcurves._solver.jit import compiled_exactly

DoubleDouble = tuple[float, float]
_LOG_2, _LOG_2_LOW = 0.6931471805599453, 2.3190468138462996e-17


def _declare_fma(context: Any, a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    return a(a, b, c), lambda context, builder, signature, arguments: builder.fma(*arguments)


_fma = intrinsic(_declare_fma)


@compiled_exactly
def add(a: float, a_low: float, b: float, b_low: float) -> DoubleDouble:
    total = a + b
    virtual = total - a
    error = ((a - (total - virtual)) + (b - virtual)) + (a_low + b_low)
    high = total + error
    return high, error - (high - total)


@compiled_exactly
def multiply(a: float, a_low: float, b: float, b_low: float) -> DoubleDouble:
    product = a * b
    error = _fma(a, b, -product) + (a * b_low + a_low * b)
    high = product + error
    return high, error - (high - product)


@compiled_exactly
def multiply_add(a: float, a_low: float, b: float, b_low: float, c: float, c_low: float) -> DoubleDouble:
    product = a * b
    return add(product, _fma(a, b_low, _fma(a_low, b, _fma(a, b, -product))), c, c_low)


@compiled_exactly
def divide(a: float, a_low: float, b: float, b_low: float) -> DoubleDouble:
    quotient = a / b
    rest, _ = multiply_add(-quotient, 0.0, b, b_low, a, a_low)
    return add(quotient, 0.0, rest / b, 0.0)


@compiled_exactly
def square_root(a: float, a_low: float) -> DoubleDouble:
    root = np.sqrt(a)
    rest, _ = multiply_add(-root, 0.0, root, 0.0, a, a_low)
    return add(root, 0.0, rest / (2 * root), 0.0)


@compiled_exactly
def exponential(a: float, a_low: float) -> DoubleDouble:
    """exp(a) for a ≤ 0. Taylor's series gives exp(r) − 1 of a small rest r, and squaring restores it."""
    if not a > -700:
        return 0.0, 0.0
    twos = np.rint(a / _LOG_2)
    rest, rest_low = multiply_add(-twos, 0.0, _LOG_2, _LOG_2_LOW, a, a_low)
    rest, rest_low = rest / 256, rest_low / 256
    total, total_low = 0.0, 0.0
    for k in range(10, 0, -1):  # the first term left out is under 1e-36 of the sum
        total, total_low = multiply_add(total, total_low, rest, rest_low, rest, rest_low)
        total, total_low = divide(total, total_low, float(k), 0.0)
    for _ in range(8):
        total, total_low = multiply_add(total, total_low, total, total_low, 2 * total, 2 * total_low)
    total, total_low = add(1.0, 0.0, total, total_low)
    return total * 2.0**twos, total_low * 2.0**twos


@compiled_exactly
def accumulate(
    factor: float, factor_low: float, high: Floats, low: Floats, sums: Floats, sums_low: Floats
) -> None:
    """sums += factor × vector."""
    for i in range(len(high)):
        sums[i], sums_low[i] = multiply_add(factor, factor_low, high[i], low[i], sums[i], sums_low[i])


@compiled_exactly
def add_combination(weights: Floats, rows: Floats, sums: Floats) -> None:
    """sums += Σ_j weights[j] × rows[j]."""
    for j in range(rows.shape[1]):
        accumulate(weights[0, j], weights[1, j], rows[0, j], rows[1, j], sums[0], sums[1])


def widen(values: Floats) -> Floats:
    return np.stack([values, np.zeros_like(values)])
