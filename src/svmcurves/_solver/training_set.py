"""Rows brought into the solver's standard form: scaled, merged and in a canonical order."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy import sparse

from svmcurves._core.rows import Matrix, squared_norms
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.jit import compiled


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Equal rows of one class are merged, so a weight is the same as repeating a row.

    Rows are sorted by a hash, which also gives the starters the random order that they like.
    """

    X: Matrix  # in the kernel's standard form
    labels: Floats
    costs: Floats  # times 2^cost_exponent; infinite for the hard margin
    cost_exponent: int
    kernel: ScaledKernel
    fit_intercept: bool
    origin: Indices  # for each of the user's rows, its place here
    shares: Floats  # and its share of that place's cost
    has_conflicts: bool  # some row occurs with both labels

    @property
    def is_hard(self) -> bool:
        return bool(np.isinf(self.costs[0]))

    @classmethod
    def build(
        cls,
        X: Matrix,
        labels: Floats,
        weights: Floats,
        C: Fraction | None,
        kernel: ScaledKernel,
        fit_intercept: bool,
    ) -> "TrainingSet":
        """X is in the kernel's standard form, `weights` are positive, and C is None for the hard margin."""
        keys = row_keys(X)
        order = np.argsort(keys & ~np.uint64(1) | (labels > 0))
        twins = _twins(X, keys, order)
        agree = labels[order[twins]] == labels[order[twins + 1]]
        kept, origin = _merged(order, twins[agree])
        totals = np.bincount(origin, weights)
        exponent = 0 if C is None else C.numerator.bit_length() - C.denominator.bit_length()
        costs = totals * (math.inf if C is None else float(C / Fraction(2) ** exponent))
        return cls(
            X[kept],
            labels[kept],
            costs,
            exponent,
            kernel,
            fit_intercept,
            origin,
            weights / totals[origin],
            not agree.all(),
        )


def distinct_rows(X: Matrix, classes: Indices) -> tuple[Indices, Indices]:
    """One of each class's equal rows, sorted by class and then by hash, and each row's place among those."""
    keys = row_keys(X)
    order = np.lexsort((keys, classes))
    twins = _twins(X, keys, order)
    return _merged(order, twins[classes[order[twins]] == classes[order[twins + 1]]])


def _twins(X: Matrix, keys: Indices, order: Indices) -> Indices:
    """The places in `order` whose row equals the next."""
    twins = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
    return twins[squared_norms(1.0 * (X[order[twins]] != X[order[twins + 1]])) == 0] if len(twins) else twins


def _merged(order: Indices, twins: Indices) -> tuple[Indices, Indices]:
    first = np.ones(len(order), bool)
    first[twins + 1] = False
    origin = np.empty(len(order), np.int64)
    origin[order] = np.cumsum(first) - 1
    return order[first], origin


def row_keys(X: Matrix) -> Indices:
    """A 64-bit hash of each row."""
    if sparse.issparse(X):
        return _hash_sparse(X.data.view(np.uint64), X.indices.astype(np.int64), X.indptr.astype(np.int64))
    return _hash_dense(X.view(np.uint64))


@compiled
def _mix(bits: np.uint64, column: int) -> np.uint64:
    """SplitMix64's finalizer, with ±0 mapped to zero so that sparse and dense rows agree."""
    value = bits + np.uint64(column) * np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31)) if bits << np.uint64(1) else np.uint64(0)


@compiled
def _hash_dense(bits: Indices) -> Indices:
    keys = np.zeros(len(bits), np.uint64)
    for row in range(len(bits)):
        key = np.uint64(0)
        for column in range(bits.shape[1]):
            key += _mix(bits[row, column], column)
        keys[row] = key
    return keys


@compiled
def _hash_sparse(bits: Indices, columns: Indices, starts: Indices) -> Indices:
    keys = np.zeros(len(starts) - 1, np.uint64)
    for row in range(len(keys)):
        for at in range(starts[row], starts[row + 1]):
            keys[row] += _mix(bits[at], columns[at])
    return keys
