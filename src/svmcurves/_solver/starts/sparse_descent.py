"""For sparse rows at degree 1 or 2: coordinate descent on the weights of the monomials that occur.

A row with k entries has about k²/2 monomials, so a pass costs time in proportion to the rows. Most monomials
occur in one row only. They are left out, and act through that row's diagonal alone.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmcurves._core.rows import Matrix, squared_norms
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget, LimitReachedError
from svmcurves._solver.builds import core
from svmcurves._solver.certificate import Certificate
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.problem import DualProblem

_BYTES_A_MONOMIAL = 16
_STIFFNESS = 0.2  # of the constraint Σ β = 0, relative to the diagonal
_WORK_PER_CALL = 5e7  # monomials, so that Ctrl-C and the time limit get their turn
_PATIENCE = 8  # rounds in which the gap must halve


class SparseFeatures(NamedTuple):
    shared: Matrix  # [row, monomial]
    private: Floats  # each row's squared length in the monomials that only it has
    diagonal: Floats  # and in all but the constant
    weights: Floats  # of the shared monomials


def monomials_a_row(gram: Gram) -> float:
    lengths = np.diff(gram.X.indptr).astype(np.int64)
    return float((gram.X.nnz + (gram.series.degree == 2) * (lengths @ (lengths + 1) // 2)) / gram.size)


def applies_to(gram: Gram, sizes: Indices, memory: float) -> Mask:
    """Beside a polynomial on sparse rows, it requires degree 1 or 2, and room for each row's monomials."""
    fits = monomials_a_row(gram) * sizes < min(0.8 * memory / _BYTES_A_MONOMIAL, 2**30)
    return np.asarray(fits & (gram.series.degree <= 2))


def descend(gram: Gram, problem: DualProblem, dual: Floats, budget: Budget) -> Certificate:
    """Improve `dual` in place until the gap is met, or falls too slowly, or a limit is reached."""
    shared, constant = _shared_monomials(gram.X, gram.series.coefficients), gram.series.coefficients[0]
    private = np.maximum(gram.diagonal - constant - squared_norms(shared), 0)

    def judged(dual: Floats) -> tuple[Certificate, Floats]:
        problem.balance(dual)
        fields = shared @ (shared.T @ dual) + private * dual + constant * dual.sum()
        return gram.certify(problem, dual, fields), fields

    # An intercept is the multiplier of an augmented Lagrangian, whose penalty is one more constant feature.
    stiffness = constant + _STIFFNESS * gram.typical_diagonal * problem.fit_intercept
    random, intercept, gaps = np.random.default_rng(0), 0.0, [math.inf]
    active = np.arange(problem.size)
    features = SparseFeatures(shared, private, gram.diagonal - constant, shared.T @ dual)
    passes_left = strategy.most_sparse_passes(problem.size, monomials_a_row(gram))
    with suppress(LimitReachedError):
        while budget.iterations < budget.max_iterations:
            budget.iterations += 1
            passes = int(np.clip(3 * problem.size / len(active), 4, 12))
            passes_left -= 2 + passes * len(active) / problem.size  # judging takes two
            for _ in range(passes):
                for part in np.array_split(random.permutation(active), int(shared.nnz / _WORK_PER_CALL) + 1):
                    core.sparse_sweep(problem, dual, features, part, intercept, stiffness)
                    budget.check()
                intercept += (stiffness - constant) * dual.sum()
            feasible = dual.copy()
            found, fields = judged(feasible)
            gaps.append(min(found.gap, gaps[-1]))
            is_slow = len(gaps) > _PATIENCE and not gaps[-1] < gaps[-_PATIENCE] / 2
            if found.gap <= budget.tolerance or is_slow or passes_left < 0:
                dual[:] = feasible
                return found
            # Variables that their gradient holds firmly at a bound sit out the next round.
            pulls = problem.pulls(dual, problem.targets - fields - found.intercept)
            active = np.flatnonzero(pulls > -min(3 * math.sqrt(found.gap), 1))
            active = active if len(active) else np.arange(problem.size)
    return judged(dual)[0]


def _shared_monomials(X: Matrix, coefficients: Floats) -> Matrix:
    """[row, monomial], for the monomials that occur in two rows or more."""
    lengths = np.diff(X.indptr).astype(np.int64)
    linear, quadratic = np.sqrt(np.r_[coefficients[1:], 0.0])[:2]
    firsts = np.r_[0, np.cumsum(lengths + (quadratic > 0) * lengths * (lengths + 1) // 2)]
    numbers = np.empty(firsts[-1], np.int32)
    count = core.number_monomials(X, firsts, linear > 0, quadratic > 0, numbers)
    values, ends = core.pack_monomials(X, linear, quadratic, numbers)
    return sparse.csr_array((values, numbers[: len(values)], ends), shape=(X.shape[0], max(count, 1)))
