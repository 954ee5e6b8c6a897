"""Monomials and kernel values in double-double, and the decision functions built on them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from svmcurves._core.rows import Matrix, dense
from svmcurves._core.types import Floats
from svmcurves._solver.builds import core
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.monomials import TILE_CELLS, monomials


def monomial_values(X: Floats, degree: int) -> Floats:
    """[part, monomial, row]."""
    return np.asarray(core.monomial_values(X, monomials(X.shape[1], degree)))


def kernel_values(sources: Floats, columns: Floats, kernel: ScaledKernel) -> Floats:
    """[part, source, target], where `columns` holds the targets transposed."""
    gamma = kernel.gaussian_gamma or 0.0
    series = np.empty(0) if gamma else kernel.as_series().coefficients
    return np.asarray(core.precise_kernel_values(sources, columns, series, gamma))


def widen(values: Floats) -> Floats:
    return np.stack([values, np.zeros_like(values)])


def add_multiple(factor: ArrayLike, vector: Floats, total: Floats) -> None:
    """total += factor × vector. Each has a high and a low part."""
    core.add_combination(np.reshape(factor, (2, 1)), vector, total)


@dataclass(frozen=True, eq=False)
class PreciseFunction:
    """Σ_j weights[j] term_j(x) + intercept. The terms are K(rows[j], x), or without rows all monomials."""

    kernel: ScaledKernel
    weights: Floats
    intercept: Floats
    rows: Floats | None = None

    def __call__(self, X: Matrix) -> Floats:
        return np.asarray(self.in_double_double(X)[0])

    def scaled(self, bits: int, offset: float) -> "PreciseFunction":
        """2^bits times this function, plus the offset."""
        high, low = np.ldexp(self.intercept, bits)
        intercept = np.array(core.precise_sum(high, low, offset, 0.0))
        return PreciseFunction(self.kernel, np.ldexp(self.weights, bits), intercept, self.rows)

    def monomial_weights(self) -> Floats:
        if self.rows is None:
            weights = self.weights.copy()
        else:
            listed = monomials(self.rows.shape[1], self.kernel.as_series().degree)
            weights = np.zeros((2, len(listed)))
            for at, row in enumerate(self.rows):
                terms = monomial_values(row[None], self.kernel.as_series().degree).reshape(2, 1, -1)
                add_multiple(self.weights[:, at], terms, weights)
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
                terms = kernel_values(self.rows, tile.T, self.kernel)
            sums = np.repeat(self.intercept[:, None], len(tile), axis=1)
            core.add_combination(self.weights, terms, sums)
            values[:, at : at + step] = sums
        return values
