"""Monomials and kernel values in double-double, and the decision functions built on them."""

from dataclasses import dataclass

import numpy as np

from svmcurves._core.rows import Matrix, dense
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.jit import compiled_exactly
from svmcurves._solver.monomials import TILE_CELLS, monomials
from svmcurves._solver.precise.double_double import add, add_combination, exponential, multiply, multiply_add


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
        high, low, inputs = values[0, parent[j]], values[1, parent[j]], columns[last[j]]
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
