"""For sparse rows at degree 1 or 2: coordinate descent on the weights of the monomials that occur.

A row with k entries has about k²/2 monomials, so a pass costs time in proportion to the rows. Most monomials
occur in one row only. They are left out, and act through that row's diagonal alone.
"""

import math
from contextlib import suppress

import numpy as np
from scipy import sparse

from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget, LimitReachedError
from svmcurves._solver.certificate import Certificate
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.jit import compiled
from svmcurves._solver.problem import DualProblem

_BYTES_A_MONOMIAL = 16
_STIFFNESS = 0.2  # of the constraint Σ β = 0, relative to the diagonal
_WORK_PER_CALL = 5e7  # monomials, so that Ctrl-C and the time limit get their turn
_PATIENCE = 8  # rounds in which the gap must halve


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
    private = np.maximum(gram.diagonal - constant - _squared_lengths(shared.indptr, shared.data), 0)

    def judged(dual: Floats) -> tuple[Certificate, Floats]:
        problem.balance(dual)
        fields = shared @ (shared.T @ dual) + private * dual + constant * dual.sum()
        return gram.certify(problem, dual, fields), fields

    # An intercept is the multiplier of an augmented Lagrangian, whose penalty is one more constant feature.
    stiffness = constant + _STIFFNESS * gram.typical_diagonal * problem.fit_intercept
    random, intercept, gaps = np.random.default_rng(0), 0.0, [math.inf]
    active, weights = np.arange(problem.size), shared.T @ dual
    arrays = shared.indptr, shared.indices, shared.data, private, gram.diagonal - constant
    passes_left = strategy.most_sparse_passes(problem.size, monomials_a_row(gram))
    with suppress(LimitReachedError):
        while budget.iterations < budget.max_iterations:
            budget.iterations += 1
            passes = int(np.clip(3 * problem.size / len(active), 4, 12))
            passes_left -= 2 + passes * len(active) / problem.size  # judging takes two
            for _ in range(passes):
                for part in np.array_split(random.permutation(active), int(shared.nnz / _WORK_PER_CALL) + 1):
                    _sweep(*arrays, part, problem, dual, weights, intercept, dual.sum(), stiffness)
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
    starts, columns = X.indptr.astype(np.int64), X.indices.astype(np.int64)
    lengths, amplitudes = np.diff(starts), np.sqrt(np.r_[coefficients[1:], 0.0])
    firsts = np.r_[0, np.cumsum(lengths + (amplitudes[1] > 0) * lengths * (lengths + 1) // 2)]
    by_column = np.argsort(columns, kind="stable")
    column_starts = np.r_[0, np.cumsum(np.bincount(columns, minlength=X.shape[1]))]
    numbers, rows = np.empty(firsts[-1], np.int32), np.repeat(np.arange(X.shape[0]), lengths)
    count = _number(starts, columns, rows, by_column, column_starts, firsts, amplitudes, numbers)
    values, ends = np.empty(np.count_nonzero(numbers >= 0)), np.zeros(len(starts), np.int32)
    _pack(starts, X.data, amplitudes, numbers, values, ends)
    return sparse.csr_array((values, numbers[: len(values)], ends), shape=(X.shape[0], max(count, 1)))


@compiled
def _number(
    starts: Indices,
    columns: Indices,
    rows: Indices,
    by_column: Indices,
    column_starts: Indices,
    firsts: Indices,
    amplitudes: Floats,
    numbers: Indices,
) -> int:
    """Give each shared monomial a number, and the others −1. Going by a monomial's first column needs no
    hash.

    A row lists, for each of its entries, that entry and then its products with itself and the later ones.
    """
    width, is_quadratic = len(column_starts) - 1, amplitudes[1] > 0
    seen_in, first_place, count = np.full(width, -1, np.int64), np.empty(width, np.int64), 0
    for column in range(width):
        own = -1
        if column_starts[column + 1] - column_starts[column] > 1 and amplitudes[0] > 0:
            own, count = count, count + 1
        for entry in by_column[column_starts[column] : column_starts[column + 1]]:
            row = rows[entry]
            before, length = entry - starts[row], starts[row + 1] - starts[row]
            place = firsts[row] + before + is_quadratic * (before * length - before * (before - 1) // 2)
            numbers[place] = own
            for later in range(entry, starts[row + 1] if is_quadratic else entry):
                other, place = columns[later], place + 1
                if seen_in[other] != column:
                    seen_in[other], first_place[other], numbers[place] = column, place, -1
                    continue
                if numbers[first_place[other]] < 0:
                    numbers[first_place[other]], count = count, count + 1
                numbers[place] = numbers[first_place[other]]
    return count


@compiled
def _pack(
    starts: Indices, data: Floats, amplitudes: Floats, numbers: Indices, values: Floats, ends: Indices
) -> None:
    """Close the gaps in `numbers`, and give each monomial that is left its value."""
    place = kept = 0
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            for later in range(entry - 1, starts[row + 1] if amplitudes[1] > 0 else entry):
                if numbers[place] >= 0:
                    factor = amplitudes[0] if later < entry else amplitudes[1] * data[later]
                    values[kept] = data[entry] * factor * (math.sqrt(2) if later > entry else 1.0)
                    numbers[kept], kept = numbers[place], kept + 1
                place += 1
        ends[row + 1] = kept


@compiled
def _squared_lengths(starts: Indices, values: Floats) -> Floats:
    squares = np.zeros(len(starts) - 1)
    for row in range(len(squares)):
        for at in range(starts[row], starts[row + 1]):
            squares[row] += values[at] ** 2
    return squares


@compiled
def _sweep(
    starts: Indices,
    numbers: Indices,
    values: Floats,
    private: Floats,
    diagonal: Floats,
    order: Indices,
    problem: DualProblem,
    dual: Floats,
    weights: Floats,
    intercept: float,
    imbalance: float,
    stiffness: float,
) -> None:
    for row in order:
        own, own_values = numbers[starts[row] : starts[row + 1]], values[starts[row] : starts[row + 1]]
        field = private[row] * dual[row] + intercept + stiffness * imbalance
        for k in range(len(own)):
            field += weights[np.uint32(own[k])] * own_values[k]
        curvature = diagonal[row] + stiffness + 1e-300
        residual = problem.targets[row] - field + curvature * dual[row]  # without this row's own part
        beyond = residual - min(max(residual, -problem.tube), problem.tube)
        moved = min(max(beyond / curvature, problem.low[row]), problem.high[row])
        if moved != dual[row]:
            step, dual[row] = moved - dual[row], moved
            imbalance += step
            for k in range(len(own)):
                weights[np.uint32(own[k])] += step * own_values[k]
