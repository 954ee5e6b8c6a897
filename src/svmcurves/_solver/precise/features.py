"""Monomials and kernel values in double-double, and the decision functions built on them.

Training uses the compiled loops. Predicting uses NumPy, which is slower but compiles nothing.
"""

from dataclasses import dataclass

import numpy as np

from svmcurves._core.rows import Matrix, dense
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.jit import compiled_exactly
from svmcurves._solver.monomials import TILE_CELLS, monomials
from svmcurves._solver.precise.double_double import (
    DoubleDouble,
    add,
    add_combination,
    exponential,
    multiply,
    multiply_add,
)


def monomial_values(X: Floats, degree: int) -> Floats:
    """[part, monomial, row]."""
    listed = monomials(X.shape[1], degree)
    values = np.empty((2, len(listed), len(X)))
    _fill_monomials(np.ascontiguousarray(X.T), listed.parent, listed.last, values)
    return values


def kernel_values(sources: Floats, columns: Floats, kernel: ScaledKernel) -> Floats:
    """[part, source, target], where `columns` holds the targets transposed."""
    values = np.zeros((2, len(sources), columns.shape[1]))
    if gamma := kernel.gaussian_gamma:
        _fill_rbf(sources, columns, gamma, values)
    else:
        _fill_series(sources, columns, kernel.as_series().coefficients, values)
    return values


@dataclass(frozen=True, eq=False)
class PreciseFunction:
    """Σ_j weights[j] term_j(x) + intercept. The terms are K(rows[j], x), or without rows all monomials."""

    kernel: ScaledKernel
    weights: Floats
    intercept: Floats
    rows: Floats | None = None

    def __call__(self, X: Matrix) -> Floats:
        """For training and simulations. A fitted estimator uses `predict_precisely`."""
        return np.asarray(self.in_double_double(X)[0])

    def scaled(self, bits: int, offset: float) -> "PreciseFunction":
        """2^bits times this function, plus the offset."""
        high, low = np.ldexp(self.intercept, bits)
        intercept = np.array(add(high, low, offset, 0.0))
        return PreciseFunction(self.kernel, np.ldexp(self.weights, bits), intercept, self.rows)

    def monomial_weights(self) -> Floats:
        if self.rows is None:
            weights = self.weights.copy()
        else:
            listed = monomials(self.rows.shape[1], self.kernel.as_series().degree)
            weights = np.zeros((2, len(listed)))
            for at, row in enumerate(self.rows):
                terms = monomial_values(row[None], self.kernel.as_series().degree).reshape(2, 1, -1)
                add_combination(self.weights[:, at : at + 1].copy(), terms, weights)
            weights *= listed.orderings * self.kernel.as_series().coefficients[listed.degrees]
        weights[:, 0] += self.intercept
        return np.asarray(weights.sum(axis=0))

    def in_double_double(self, X: Matrix) -> Floats:
        values = np.empty((2, X.shape[0]))
        step = max(16, TILE_CELLS // max(self.weights.shape[1], X.shape[1]))
        for at in range(0, X.shape[0], step):
            tile = dense(X[at : at + step])
            if self.rows is None:
                terms = monomial_values(tile, self.kernel.as_series().degree)
            else:
                terms = kernel_values(self.rows, np.ascontiguousarray(tile.T), self.kernel)
            sums = np.repeat(self.intercept[:, None], len(tile), axis=1)
            add_combination(self.weights, terms, sums)
            values[:, at : at + step] = sums
        return values


@compiled_exactly
def _fill_monomials(columns: Floats, parent: Indices, last: Indices, values: Floats) -> None:
    for i in range(values.shape[2]):
        values[0, 0, i], values[1, 0, i] = 1.0, 0.0
    for j in range(1, len(parent)):
        high = values[0, parent[j]]
        low = values[1, parent[j]]
        inputs = columns[last[j]]
        for i in range(len(inputs)):
            values[0, j, i], values[1, j, i] = multiply(high[i], low[i], inputs[i], 0.0)


@compiled_exactly
def _fill_series(sources: Floats, columns: Floats, coefficients: Floats, values: Floats) -> None:
    for j in range(len(sources)):
        high, low = values[0, j], values[1, j]
        for k in range(len(columns)):
            factor, inputs = sources[j, k], columns[k]
            for i in range(len(high)):
                high[i], low[i] = multiply_add(factor, 0.0, inputs[i], 0.0, high[i], low[i])
        for i in range(len(high)):
            value, value_low = 0.0, 0.0
            for k in range(len(coefficients) - 1, -1, -1):
                value, value_low = multiply_add(value, value_low, high[i], low[i], coefficients[k], 0.0)
            high[i], low[i] = value, value_low


@compiled_exactly
def _fill_rbf(sources: Floats, columns: Floats, gamma: float, values: Floats) -> None:
    for j in range(len(sources)):
        high, low = values[0, j], values[1, j]
        for k in range(len(columns)):
            own, inputs = sources[j, k], columns[k]
            for i in range(len(high)):
                step, step_low = add(own, 0.0, -inputs[i], 0.0)
                high[i], low[i] = multiply_add(step, step_low, step, step_low, high[i], low[i])
        for i in range(len(high)):
            exponent, exponent_low = multiply(high[i], low[i], -gamma, 0.0)
            high[i], low[i] = exponential(exponent, exponent_low)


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
