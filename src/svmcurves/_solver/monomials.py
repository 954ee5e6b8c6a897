"""Listed monomials, and polynomials stored so that one matrix product evaluates them."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from svmcurves._core.types import Floats, Indices

TILE_CELLS = 1 << 16  # of a block that should stay in the processor's cache


def count_up_to(n_inputs: int, degree: int) -> int:
    """The number of monomials of at most this degree, the constant included."""
    return math.comb(n_inputs + degree, degree)


@dataclass(frozen=True, eq=False)
class Monomials:
    """All monomials up to a degree, lowest first. Monomial j is monomial `parent[j]` times input `last[j]`.

    (x·y)^k = Σ orderings[j] x^j y^j over the monomials j of degree k.
    """

    parent: Indices
    last: Indices
    degrees: Indices
    orderings: Floats

    def __len__(self) -> int:
        return len(self.parent)

    def of(self, X: Floats) -> Floats:
        """Values on each row, in the type of X."""
        values, step = np.empty((len(X), len(self)), X.dtype), _tile_rows(len(self))
        for at in range(0, len(X), step):
            values[at : at + step] = self.by_monomial(X[at : at + step]).T
        return values

    def by_monomial(self, tile: Floats) -> Floats:
        """The same as [monomial, row], which is quicker."""
        values, columns = np.empty((len(self), len(tile)), tile.dtype), np.ascontiguousarray(tile.T)
        values[0] = 1
        if len(self) > 1:
            values[1 : len(columns) + 1] = columns
        for degree in range(2, self.degrees[-1] + 1):
            own = slice(count_up_to(len(columns), degree - 1), count_up_to(len(columns), degree))
            np.multiply(values[self.parent[own]], columns[self.last[own]], out=values[own])
        return values

    def inputs_of(self, index: int) -> list[int]:
        """The inputs that monomial `index` multiplies, with repeats."""
        return [] if index == 0 else [*self.inputs_of(self.parent[index]), int(self.last[index])]


@lru_cache(maxsize=4)
def monomials(n_inputs: int, degree: int) -> Monomials:
    levels = [(np.array([0]), np.array([0]), np.array([1.0]))]
    repeats, start = np.array([0]), 0  # how often each monomial's last input occurs in it
    for k in range(1, degree + 1):
        _, last, orderings = levels[-1]
        children = n_inputs - last
        parent = np.repeat(np.arange(len(last)), children)
        step = np.arange(len(parent)) - np.repeat(np.cumsum(children) - children, children)
        repeats = np.where(step == 0, repeats[parent] + 1, 1)
        levels.append((parent + start, last[parent] + step, orderings[parent] * k / repeats))
        start += len(last)
    parent, last, orderings = (np.concatenate(column) for column in zip(*levels, strict=True))
    degrees = np.repeat(np.arange(degree + 1), [len(level[0]) for level in levels])
    return Monomials(parent, last, degrees, orderings)


@dataclass(frozen=True, eq=False)
class MonomialSum:
    """f(x) = constant + Σ_j Σ_i monomial_j(x) table[j, i] x_i, over the monomials below the degree.

    Row j of degree k − 1 holds a slice of the symmetric tensor of degree k, times orderings[j].
    """

    degree: int
    table: Floats
    constant: float = 0.0

    @classmethod
    def from_kernel_sum(cls, X: Floats, weights: Floats, coefficients: Floats) -> "MonomialSum":
        """x ↦ Σ_r weights[r] Σ_k coefficients[k] (X[r]·x)^k."""
        lower = monomials(X.shape[1], len(coefficients) - 2)
        table = np.zeros((len(lower), X.shape[1]), X.dtype)
        step = _tile_rows(len(lower))
        for at in range(0, len(X), step):
            tile = X[at : at + step]
            table += lower.by_monomial(tile) @ (tile * weights[at : at + step, None])
        table *= (lower.orderings * coefficients[lower.degrees + 1])[:, None]
        return cls(len(coefficients) - 1, table, float(coefficients[0] * weights.sum()))

    @classmethod
    def from_monomial_weights(cls, weights: Floats, n_inputs: int, degree: int) -> "MonomialSum":
        """The inverse of `monomial_weights`."""
        entries = weights / monomials(n_inputs, degree).orderings
        table = entries[_product_index(n_inputs, degree)] * monomials(n_inputs, degree - 1).orderings[:, None]
        return cls(degree, table, float(weights[0]))

    @property
    def lower(self) -> Monomials:
        return monomials(self.table.shape[1], self.degree - 1)

    def __call__(self, X: Floats) -> Floats:
        values = np.empty(len(X))
        step = _tile_rows(max(self.table.shape))
        for at in range(0, len(X), step):
            tile = X[at : at + step]
            if self.degree == 1:
                values[at : at + step] = tile @ self.table[0]
            elif self.degree == 2:  # the monomials below are 1 and x itself
                values[at : at + step] = (
                    np.einsum("ij,ij->i", tile @ self.table[1:], tile) + tile @ self.table[0]
                )
            else:
                values[at : at + step] = np.einsum(
                    "ij,ij->i", self.lower.by_monomial(tile).T @ self.table, tile
                )
        return values + self.constant

    def inner_by_degree(self, other: "MonomialSum") -> Floats:
        """Inner products of the two polynomials' symmetric tensors, for degrees 1 and up."""
        products = np.einsum("ij,ij->i", self.table, other.table) / self.lower.orderings
        return np.bincount(self.lower.degrees, products)

    def monomial_weights(self) -> Floats:
        """The coefficient of each monomial of `monomials(n_inputs, degree)`."""
        listed = monomials(self.table.shape[1], self.degree)
        weights = self.table[listed.parent, listed.last] * listed.orderings / listed.orderings[listed.parent]
        weights[0] = self.constant
        return np.asarray(weights)


@lru_cache(maxsize=2)
def _product_index(n_inputs: int, degree: int) -> Indices:
    """[j, i]: the place, among all monomials, of monomial j times input i."""
    listed, lower = monomials(n_inputs, degree), monomials(n_inputs, degree - 1)
    index = np.zeros((len(lower), n_inputs), np.int64)
    index[listed.parent[1:], listed.last[1:]] = np.arange(1, len(listed))
    for k in range(1, degree):
        # Where i comes before the last input of j, multiply j's parent by i first.
        rows = np.flatnonzero(lower.degrees == k)
        last = lower.last[rows, None]
        reordered = index[index[lower.parent[rows]], last]
        index[rows] = np.where(np.arange(n_inputs) < last, reordered, index[rows])
    return index


def _tile_rows(width: int) -> int:
    return max(TILE_CELLS // width, min(128, 16 * TILE_CELLS // width), 1)
