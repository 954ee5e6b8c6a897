"""The inner loops of the special starts, which `starts/` explains."""

from math import sqrt
from typing import Any

import numpy as np

from svmcurves._solver.native.prelude import (
    ABSENT,
    Doubles,
    Memory,
    Numbers,
    Single,
    Singles,
    dot,
    entry,
    nogil,
    rough_dot,
)
from svmcurves._solver.native.variables import Variables
from svmcurves._solver.native.vectors import add_rough_multiple, back_substitute, forward_substitute

_ADMM_RELAXATION = 1.8  # the top of the usual range
_SWEEP_RELAXATION = 0.6  # short steps keep a sweep near a gradient step, which suits the acceleration


@entry
def admm_iterations(
    block: Any, factor: Any, frozen_push: Any, rows: Any, stiffness: Single, count: int
) -> Any:
    """Each iteration is one solve, and one pass that reads every row once. Return the weights.

    `rows` holds the rows' targets, tubes, low and high bounds, dual values and fits. The last two change.
    """
    memory = Memory()
    size: int = block.shape[0]
    width: int = block.shape[1]
    found = np.zeros(width, np.float32)
    weights = memory.singles(found)
    features = memory.singles(block)
    upper = memory.doubles(factor)
    frozen = memory.doubles(frozen_push)
    targets = memory.singles(rows[0])
    tubes = memory.singles(rows[1])
    low = memory.singles(rows[2])
    high = memory.singles(rows[3])
    dual = memory.singles(rows[4])
    fit = memory.singles(rows[5])
    pushed = memory.singles(np.zeros(width, np.float32))
    solved = memory.new_doubles(width)
    with nogil:
        for i in range(size):
            add_rough_multiple(stiffness * fit[i] + dual[i], features[i * width :], pushed, width)
        for _ in range(count):
            for j in range(width):
                solved[j] = pushed[j] + frozen[j]
                pushed[j] = 0
            forward_substitute(upper, width, solved, width)
            back_substitute(upper, width, solved, width, 0)
            for j in range(width):
                weights[j] = solved[j]
            for i in range(size):
                field = rough_dot(features[i * width :], weights, width)
                loose = fit[i] + Single(_ADMM_RELAXATION) * (field - fit[i]) - dual[i] / stiffness
                residual = targets[i] - loose
                beyond = residual - min(max(residual, -tubes[i]), tubes[i])
                dual[i] = min(max(stiffness * beyond, low[i]), high[i])
                fit[i] = loose + dual[i] / stiffness
                add_rough_multiple(stiffness * fit[i] + dual[i], features[i * width :], pushed, width)
    return found


class DenseSweeps:
    """Projected coordinate descent, for problems without an intercept.

    After each sweep it minimizes over the plane of that sweep's step and the one before, as conjugate
    gradients would. That needs no further product with the matrix, and gains a factor of about five.
    """

    variables: Variables
    matrix: Singles
    gradient: Singles
    step: Doubles  # the sweep's change of the variables
    turn: Doubles  # and of the gradient
    last_step: Doubles
    last_turn: Doubles

    def __init__(self, problem: Any, dual: Any, matrix: Any, gradient: Any) -> None:
        self.variables = Variables(problem, dual)
        memory = self.variables.memory
        self.matrix = memory.singles(matrix)
        self.gradient = memory.singles(gradient)
        self.step = memory.new_doubles(len(dual))
        self.turn = memory.new_doubles(len(dual))
        self.last_step = memory.doubles(np.zeros(len(dual)))
        self.last_turn = memory.doubles(np.zeros(len(dual)))

    def sweep(self, tolerance: float) -> bool:
        """Return False if no variable violates by more than the tolerance."""
        size = self.variables.size
        dual = self.variables.dual
        gradient = self.gradient
        violators = 0
        for k in range(size):
            self.step[k], self.turn[k] = dual[k], gradient[k]
            violators += (gradient[k] > tolerance) & (dual[k] > self.variables.low[k])
            violators += (gradient[k] < -tolerance) & (dual[k] < self.variables.high[k])
        if not violators:
            return False
        for i in range(size):
            self._move_to(i, dual[i] - _SWEEP_RELAXATION * gradient[i] / (self.matrix[i * size + i] + 1e-30))
        self._accelerate()
        for i in range(size):
            change = self._move_to(i, dual[i])
            if change != 0:
                self.last_step[i] += change
                for k in range(size):
                    self.last_turn[k] += change * self.matrix[i * size + k]
        return True

    def _move_to(self, i: int, target: float) -> float:
        """Go as near as the bounds allow, and return the change."""
        size = self.variables.size
        moved = min(max(target, self.variables.low[i]), self.variables.high[i])
        change = moved - self.variables.dual[i]
        if change != 0:
            add_rough_multiple(change, self.matrix[i * size :], self.gradient, size)
            self.variables.dual[i] = moved
        return change

    def _accelerate(self) -> None:
        size = self.variables.size
        dual = self.variables.dual
        new_slope = old_slope = 0.0
        for k in range(size):
            self.step[k] = dual[k] - self.step[k]
            self.turn[k] = self.gradient[k] - self.turn[k]
            if self.variables.low[k] < dual[k] < self.variables.high[k]:
                new_slope += self.step[k] * self.gradient[k]
                old_slope += self.last_step[k] * self.gradient[k]
        new = dot(self.step, self.turn, size)
        mixed = dot(self.step, self.last_turn, size)
        old = dot(self.last_step, self.last_turn, size)
        determinant = new * old - mixed * mixed
        along_new = along_old = 0.0
        if determinant > 1e-6 * new * old > 0 and new > 0:
            along_new = (old_slope * mixed - new_slope * old) / determinant
            along_old = (new_slope * mixed - old_slope * new) / determinant
        for k in range(size):
            dual[k] += along_new * self.step[k] + along_old * self.last_step[k]
            self.gradient[k] += along_new * self.turn[k] + along_old * self.last_turn[k]
            self.last_step[k] = (1 + along_new) * self.step[k] + along_old * self.last_step[k]
            self.last_turn[k] = (1 + along_new) * self.turn[k] + along_old * self.last_turn[k]


@entry
def dense_sweeps(problem: Any, dual: Any, matrix: Any, gradient: Any, count: int, tolerance: float) -> None:
    sweeps = DenseSweeps(problem, dual, matrix, gradient)
    with nogil:
        for _ in range(count):
            if not sweeps.sweep(tolerance):
                break


@entry
def sparse_sweep(
    problem: Any, duals: Any, features: Any, rows: Any, intercept: float, stiffness: float
) -> None:
    """Minimize over each of these rows' variables in turn.

    `features` is a `SparseFeatures`, whose weights follow.
    """
    variables = Variables(problem, duals)
    memory = variables.memory
    dual = variables.dual
    starts = memory.numbers(features.shared.indptr)
    numbers = memory.numbers(features.shared.indices)
    values = memory.doubles(features.shared.data)
    private = memory.doubles(features.private)
    diagonal = memory.doubles(features.diagonal)
    weights = memory.doubles(features.weights)
    order = memory.indices(rows)
    count: int = len(rows)
    imbalance: float = duals.sum()
    with nogil:
        for turn in range(count):
            row = order[turn]
            field = private[row] * dual[row] + intercept + stiffness * imbalance
            field += _gathered_sum(
                weights, numbers[starts[row] :], values[starts[row] :], starts[row + 1] - starts[row]
            )
            curvature = diagonal[row] + stiffness + 1e-300
            residual = variables.targets[row] - field + curvature * dual[row]  # without this row's own part
            beyond = residual - min(max(residual, -variables.tube), variables.tube)
            moved = min(max(beyond / curvature, variables.low[row]), variables.high[row])
            step = moved - dual[row]
            if step != 0:
                dual[row] = moved
                imbalance += step
                for at in range(starts[row], starts[row + 1]):
                    weights[numbers[at]] += step * values[at]


def _gathered_sum(weights: Doubles, numbers: Numbers, values: Doubles, count: int) -> float:
    """Two running totals, so that one addition need not wait for the last."""
    even = odd = 0.0
    for pair in range(count // 2):
        even += weights[numbers[2 * pair]] * values[2 * pair]
        odd += weights[numbers[2 * pair + 1]] * values[2 * pair + 1]
    return even + odd + (weights[numbers[count - 1]] * values[count - 1] if count % 2 else 0.0)


@entry
def number_monomials(X: Any, row_firsts: Any, is_linear: bool, is_quadratic: bool, out: Any) -> int:
    """Give each monomial that two rows share a number, and the others −1. Return how many are shared.

    A row lists, from its place in `row_firsts`, each entry and then its products with itself and the later
    ones. Going by a monomial's first column needs no hash.
    """
    memory = Memory()
    width: int = X.shape[1]
    starts = memory.indices(X.indptr.astype(np.int64))
    columns = memory.indices(X.indices.astype(np.int64))
    rows = memory.indices(np.repeat(np.arange(X.shape[0]), np.diff(X.indptr)))
    by_column = memory.indices(np.argsort(X.indices, kind="stable"))
    column_starts = memory.indices(np.append(0, np.cumsum(np.bincount(X.indices, minlength=width))))
    firsts = memory.indices(row_firsts)
    numbers = memory.numbers(out)
    seen_in = memory.indices(np.full(width, ABSENT))
    first_place = memory.new_indices(width)
    count: int = 0
    with nogil:
        for column in range(width):
            own = ABSENT
            if column_starts[column + 1] - column_starts[column] > 1 and is_linear:
                own = count
                count += 1
            for turn in range(column_starts[column], column_starts[column + 1]):
                at = by_column[turn]
                row = rows[at]
                before = at - starts[row]
                length = starts[row + 1] - starts[row]
                place = firsts[row] + before + is_quadratic * (before * length - before * (before - 1) // 2)
                numbers[place] = own
                for later in range(at, starts[row + 1] if is_quadratic else at):
                    other = columns[later]
                    place += 1
                    if seen_in[other] != column:
                        seen_in[other] = column
                        first_place[other] = place
                        numbers[place] = ABSENT
                        continue
                    if numbers[first_place[other]] == ABSENT:
                        numbers[first_place[other]] = count
                        count += 1
                    numbers[place] = numbers[first_place[other]]
    return count


@entry
def pack_monomials(X: Any, linear: float, quadratic: float, listed: Any) -> Any:
    """Close the gaps among the `listed` numbers. Return the values of those left, and where each row's end.

    `linear` and `quadratic` are the amplitudes of the two degrees.
    """
    memory = Memory()
    size: int = X.shape[0]
    found = np.empty(np.count_nonzero(np.greater_equal(listed, 0)))
    row_ends = np.zeros(size + 1, np.int32)
    starts = memory.indices(X.indptr.astype(np.int64))
    data = memory.doubles(X.data)
    numbers = memory.numbers(listed)
    values = memory.doubles(found)
    ends = memory.numbers(row_ends)
    place: int = 0
    kept: int = 0
    with nogil:
        for row in range(size):
            for at in range(starts[row], starts[row + 1]):
                for later in range(at - 1, starts[row + 1] if quadratic > 0 else at):
                    if numbers[place] != ABSENT:
                        factor = linear if later < at else quadratic * data[later]
                        values[kept] = data[at] * factor * (sqrt(2.0) if later > at else 1.0)
                        numbers[kept] = numbers[place]
                        kept += 1
                    place += 1
            ends[row + 1] = kept
    return found, row_ends
