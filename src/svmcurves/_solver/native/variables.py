"""One dual problem's variables, with their bounds and their present values. problem.py states the problem."""

from math import inf, isinf
from typing import Any

import numpy as np

from svmcurves._solver.native.prelude import Doubles, Indices, Memory, entry

AT_BOUND = 1 - 1e-12  # a starting value that rounds to just inside its bound would pass for free
_BALANCED = 1e-14  # of Σ |β|; a smaller sum is rounding, and is not worth moving a variable off its bound


class Variables:
    memory: Memory
    size: int
    rows: Indices  # of the Gram operator
    targets: Doubles
    low: Doubles
    high: Doubles
    dual: Doubles
    tube: float
    fit_intercept: bool
    intercept: float  # the latest estimate
    # The solver's own, which it sets for each problem.
    lengths: Doubles  # √K(x, x)
    sides: Doubles  # the sign that each variable has, or is next to take
    typical_diagonal: float

    def __init__(self, problem: Any, dual: Any) -> None:
        self.memory = Memory()
        self.size = len(dual)
        self.rows = self.memory.indices(np.ascontiguousarray(problem.rows, np.int64))
        self.targets = self.memory.doubles(np.ascontiguousarray(problem.targets, np.float64))
        self.low = self.memory.doubles(np.ascontiguousarray(problem.low, np.float64))
        self.high = self.memory.doubles(np.ascontiguousarray(problem.high, np.float64))
        self.dual = self.memory.doubles(dual)
        self.tube = problem.tube
        self.fit_intercept = problem.fit_intercept
        self.intercept = 0.0

    def become_part(self, whole: "Variables", start: int, end: int) -> None:
        self.size = end - start
        self.rows = whole.rows[start:]
        self.targets = whole.targets[start:]
        self.low = whole.low[start:]
        self.high = whole.high[start:]
        self.dual = whole.dual[start:]

    def is_hard(self) -> bool:
        return isinf(self.high[0] - self.low[0])

    def is_free(self, i: int) -> bool:
        """Whether the objective is smooth in variable i: it is neither at a bound nor at zero."""
        value = self.dual[i]
        return (value != 0) & (value > self.low[i]) & (value < self.high[i])

    def residual(self, i: int, field: float) -> float:
        return self.targets[i] - field - self.intercept

    def rising_slope(self, i: int, residual: float) -> float:
        """Return how fast the dual objective grows as variable i rises. A bound makes that −∞."""
        tube = self.tube if self.dual[i] >= 0 else -self.tube
        return residual - tube if self.dual[i] < self.high[i] else -inf

    def falling_slope(self, i: int, residual: float) -> float:
        tube = self.tube if self.dual[i] <= 0 else -self.tube
        return -residual - tube if self.dual[i] > self.low[i] else -inf

    def violation(self, i: int, residual: float) -> float:
        """Return variable i's violation of the KKT conditions. It is negative where they hold it still."""
        return max(self.falling_slope(i, residual), self.rising_slope(i, residual))

    def choose_side(self, i: int, residual: float) -> None:
        """Give variable i the sign that it has or, if it is zero, would sooner take."""
        would_rise = self.rising_slope(i, residual) >= self.falling_slope(i, residual)
        self.sides[i] = 1.0 if self.dual[i] > 0 or (self.dual[i] == 0 and would_rise) else -1.0

    def balance(self) -> None:
        """Restore Σ β = 0 by shrinking the variables of the heavier sign: the free ones, if they suffice."""
        dual = self.dual
        excess = 0.0
        total = 0.0
        for i in range(self.size):
            excess += dual[i]
            total += abs(dual[i])
        if not self.fit_intercept or abs(excess) <= _BALANCED * total:
            return
        free = 0.0
        for i in range(self.size):
            if (dual[i] > 0) == (excess > 0) and self.is_free(i):
                free += dual[i]
        takes_all = abs(free) < abs(excess)
        factor = 1 - abs(excess) / ((total + abs(excess)) / 2 if takes_all else abs(free))
        for i in range(self.size):
            if (dual[i] > 0) == (excess > 0) and (takes_all or self.is_free(i)):
                dual[i] *= factor


@entry
def balance(problem: Any, dual: Any) -> None:
    variables = Variables(problem, dual)
    variables.balance()


@entry
def violations(problem: Any, dual: Any, residuals: Any) -> Any:
    variables = Variables(problem, np.ascontiguousarray(dual, np.float64))
    found = np.array(residuals, np.float64)
    values = variables.memory.doubles(found)
    for i in range(variables.size):
        values[i] = variables.violation(i, values[i])
    return found
