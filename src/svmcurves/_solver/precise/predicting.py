"""A precise function's values in NumPy. That is slower than the compiled loops, but compiles nothing."""

import numpy as np

from svmcurves._core.rows import Matrix, dense
from svmcurves._core.types import Floats
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.monomials import monomials
from svmcurves._solver.precise.double_double import DoubleDouble, add, exponential, multiply, multiply_add
from svmcurves._solver.precise.features import PreciseFunction

_TILE_CELLS = 1 << 13  # each operation makes a dozen arrays, which should all stay in the cache


def predict_precisely(function: PreciseFunction, X: Matrix) -> Floats:
    values, step = np.empty(X.shape[0]), _TILE_CELLS // function.weights.shape[1] + 1
    (weights, weights_low), (intercept, intercept_low) = function.weights[:, :, None], function.intercept
    for at in range(0, len(values), step):
        columns = dense(X[at : at + step]).T
        if function.rows is None:
            terms = _monomials(columns, function.kernel)
        else:
            terms = _kernel_values(function.rows, columns, function.kernel)
        values[at : at + step] = add(
            *_total(*multiply(weights, weights_low, *terms)), intercept, intercept_low
        )[0]
    return values


def _monomials(columns: Floats, kernel: ScaledKernel) -> DoubleDouble:
    """[monomial, row]."""
    kernel = kernel.as_series()
    listed = monomials(len(columns), kernel.degree)
    high, low = np.ones((len(listed), columns.shape[1])), np.zeros((len(listed), columns.shape[1]))
    for degree in range(1, kernel.degree + 1):
        own = listed.degrees == degree
        high[own], low[own] = multiply(
            high[listed.parent[own]], low[listed.parent[own]], columns[listed.last[own]], 0.0
        )
    return high, low


def _kernel_values(sources: Floats, columns: Floats, kernel: ScaledKernel) -> DoubleDouble:
    """[source, row]."""
    total = value = 0.0, 0.0
    pairs = zip(sources.T[:, :, None], columns, strict=True)
    if gamma := kernel.gaussian_gamma:
        for own, inputs in pairs:
            step = add(own, 0.0, -inputs, 0.0)
            total = multiply_add(*step, *step, *total)
        return exponential(*multiply(*total, -gamma, 0.0))
    for own, inputs in pairs:
        total = multiply_add(own, 0.0, inputs, 0.0, *total)
    for coefficient in kernel.as_series().coefficients[::-1]:
        value = multiply_add(*value, *total, coefficient, 0.0)
    return value


def _total(high: Floats, low: Floats) -> DoubleDouble:
    """Over the first axis, by folding it in half again and again. It overwrites its arguments."""
    while len(high) > 1:
        half, kept = len(high) // 2, (len(high) + 1) // 2
        high[:half], low[:half] = add(high[:half], low[:half], high[kept:], low[kept:])
        high, low = high[:kept], low[:kept]
    return high[0], low[0]
