"""Kernel blocks and kernel products of a set of rows, without an n-by-n matrix."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.jit import compiled
from svmcurves._solver.monomials import TILE_CELLS, Polynomial, count_up_to

Matrix: TypeAlias = Any  # a C-ordered array, or a canonical CSR array
_MAX_TABLE_CELLS = 1 << 23


def squared_norms(X: Matrix) -> Floats:
    if sparse.issparse(X):
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.asarray(np.einsum("ij,ij->i", X, X))


def dense(X: Matrix) -> Floats:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def kernel_block(left: Matrix, right: Matrix, coefficients: Floats, out: Floats) -> None:
    """out ← K(left, right). Each tile meets the polynomial while it is still in the cache."""
    step = max(96, TILE_CELLS // max(right.shape[0], 1))
    for at in range(0, left.shape[0], step):
        _apply_polynomial(dense(left[at : at + step] @ right.T), coefficients, out[at : at + step])


def fill_gram(X: Matrix, coefficients: Floats, out: Floats, check: Callable[[], None]) -> None:
    """out ← K(X, X), from its upper half."""
    size, step = X.shape[0], 192
    if size <= 640 and not sparse.issparse(X):  # it fits in the cache, and computing beats mirroring
        np.matmul(X, X.T.copy(), out=out)
        _horner(out.reshape(-1), coefficients)
        return
    for at in range(0, size, step):
        check()
        _apply_polynomial(dense(X[at : at + step] @ X[at:].T), coefficients, out[at : at + step, at:])
    _mirror(out, step)


def prefers_moments(X: Matrix, degree: int, sources: int, targets: int) -> bool:
    """Whether summing the sources into one polynomial is cheaper than a kernel block."""
    lower = count_up_to(X.shape[1], degree - 1)
    fits = not sparse.issparse(X) and lower * X.shape[1] <= _MAX_TABLE_CELLS
    return fits and lower * (sources + targets) < sources * targets


def kernel_sum(
    targets: Matrix, sources: Matrix, weights: Floats, coefficients: Floats, check: Callable[[], None]
) -> Floats:
    """Σ_r weights[r] K(sources[r], target) for each target. `check` is called between tiles."""
    count, values = sources.shape[0], np.zeros(targets.shape[0])
    if prefers_moments(sources, len(coefficients) - 1, count, len(values)):
        return Polynomial.from_kernel_sum(sources, weights, coefficients)(targets)
    for first in range(0, count, 1024):
        columns, part = sources[first : first + 1024].T, weights[first : first + 1024]
        step = 2 * TILE_CELLS // len(part)
        for at in range(0, len(values), step):
            check()
            _add_weighted_sums(
                dense(targets[at : at + step] @ columns), coefficients, part, values[at : at + step]
            )
    return values


class Rows:
    """Training rows and their kernel, in double precision and in a single-precision copy."""

    def __init__(self, X: Matrix, coefficients: Floats, check: Callable[[], None]) -> None:
        self.X, self.coefficients, self.check = X, coefficients, check
        self.single = X.astype(np.float32)
        self.single_coefficients = coefficients.astype(np.float32)
        self.diagonal = squared_norms(X)
        _horner(self.diagonal, coefficients)
        degrees = np.flatnonzero(coefficients)
        below = [count_up_to(X.shape[1], k - 1) if k else 0 for k in degrees.tolist()]
        self.dimension = sum(count_up_to(X.shape[1], k) for k in degrees.tolist()) - sum(below)

    def product(self, sources: Indices, weights: Floats, targets: Indices | None = None) -> Floats:
        """K[targets, sources] · weights."""
        rows = self.X if targets is None else self.X[targets]
        return kernel_sum(rows, self.X[sources], weights, self.coefficients, self.check)

    def rough_product(self, sources: Indices, weights: Floats, targets: Indices | None = None) -> Floats:
        """The same in single precision, at about twice the speed."""
        rows = self.single if targets is None else self.single[targets]
        unit = float(np.abs(weights).max(initial=1e-300))
        scaled = (weights / unit).astype(np.float32)
        return unit * kernel_sum(rows, self.single[sources], scaled, self.single_coefficients, self.check)

    def fields(self, dual: Floats) -> Floats:
        """K · dual, from scratch."""
        support = np.flatnonzero(dual)
        return self.product(support, dual[support])


@compiled
def _horner(products: Floats, coefficients: Floats) -> None:
    degree = len(coefficients) - 1
    if degree <= 3:  # unrolled, so that the loop vectorizes
        c0, c1 = coefficients[0], coefficients[1]
        c2 = coefficients[2] if degree >= 2 else c0 - c0
        c3 = coefficients[3] if degree == 3 else c0 - c0
        for i in range(len(products)):
            t = products[i]
            products[i] = c0 + t * (c1 + t * (c2 + t * c3))
        return
    base = products.copy()
    for i in range(len(products)):
        products[i] = coefficients[degree]
    for k in range(degree - 1, -1, -1):
        term = coefficients[k]
        for i in range(len(products)):
            products[i] = products[i] * base[i] + term


def _apply_polynomial(products: Floats, coefficients: Floats, out: Floats) -> None:
    products = np.ascontiguousarray(products)
    _horner(products.reshape(-1), coefficients)
    out[...] = products


def _add_weighted_sums(products: Floats, coefficients: Floats, weights: Floats, out: Floats) -> None:
    products = np.ascontiguousarray(products)
    _horner(products.reshape(-1), coefficients)
    out += products @ weights


@compiled
def _mirror(square: Floats, step: int) -> None:
    """Copy the blocks right of the diagonal blocks to their places below."""
    size = len(square)
    for top in range(0, size - step, step):
        for first in range(top + step, size, 16):
            for column in range(top, top + step, 16):
                for i in range(first, min(first + 16, size)):
                    row = square[i, column : column + 16]
                    for j in range(16):
                        row[j] = square[column + j, i]
