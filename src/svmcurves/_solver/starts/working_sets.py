"""For a polynomial on dense rows, in a classification without an intercept: sweeps over working sets.

Gradients outside the working set come through the monomials' moments, so no full kernel row is computed.
"""

import math

import numpy as np

from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget
from svmcurves._solver.builds import core
from svmcurves._solver.certificate import Certificate
from svmcurves._solver.gram.operator import Gram, symmetric_matrix
from svmcurves._solver.problem import DualProblem

_ENTRANTS = 400  # bound variables that join a working set; more would mostly leave it again
_WHOLE = 600  # a problem this small is its own working set, whose matrix fits in the processor's cache
_ROUNDS = 40  # the paper's largest problems take under thirty
_SETTLED = 150  # changes of status in a round, which the finish makes more cheaply than another round would
# Sweeps in one round. Beside each is the workload that it governs.
_SWEEPS_ON_ALL_ROWS = 22  # the paper's hard margin at M = 500, where the finish follows at once
_SWEEPS_WHILE_WRONG = 6  # all large problems: most of this working set will be replaced
_SWEEPS = 12  # the hard margin at M = 2,000
_SWEEPS_NEAR_SINGULARITY = ((0.97, 70), (0.8, 24))  # by free variables per feature: M = 20,000 and 5,000
_SINGLE_PRECISION = 1e-5  # a gradient this small is mostly rounding
_DIVERGED = 1e7  # a gradient, as inseparable rows can reach
_WORK_PER_CALL = 2e9  # of compiled code, so that Ctrl-C and the time limit get their turn


class WorkingSets:
    """Improves `dual` in place, and keeps it feasible."""

    def __init__(self, gram: Gram, problem: DualProblem, dual: Floats, budget: Budget) -> None:
        self.gram = gram
        self.problem = problem
        self.dual = dual
        self.budget = budget
        self.single = gram.X.astype(np.float32)
        self.largest = int(math.sqrt(0.8 * min(budget.cache, budget.memory) / 4))
        self.chosen: Indices = np.empty(0, np.int64)
        self.square: Floats = np.empty((0, 0), np.float32)

    def start(self, crowded: float) -> bool:
        """Run until few variables change their status. False once more than `crowded` are free."""
        problem, dual = self.problem, self.dual
        gradient = self._rough_fields(np.arange(problem.size), dual) - problem.targets
        was_free, is_settled = self._is_free(), False
        for _ in range(_ROUNDS + problem.size // 2000):
            self.budget.count_iteration()
            pulls = problem.pulls(dual, -gradient)
            violators = int(np.count_nonzero((pulls > 1e-3) & ~was_free))
            if is_settled and violators < _SETTLED / 3:
                break
            self._choose(pulls, was_free)
            change = self._improve(gradient, self._sweeps(was_free, violators), _SINGLE_PRECISION)
            is_free = self._is_free()
            if np.count_nonzero(is_free) > crowded:
                return False
            is_settled = bool(np.count_nonzero(is_free != was_free) < _SETTLED + 0.02 * len(change))
            if len(change) == problem.size or (is_settled and violators < _ENTRANTS):
                break
            gradient += self._rough_fields(self.chosen, change)
            was_free = is_free
        return True

    def refine(self) -> Certificate | None:
        """Alternate exact gradients with sweeps while the gap falls fast, if a factor would cost more."""
        gram = self.gram
        problem = self.problem
        dual = self.dual
        last_gap = math.inf
        if not strategy.sweeps_finish_sooner(int(self._is_free().sum()), gram.dimension):
            return None
        while True:
            fields = gram.kernel.weighted_sum(gram.X, gram.X[dual != 0], dual[dual != 0])
            found = gram.certify(problem, dual, fields)
            if found.gap <= self.budget.tolerance or not found.gap < last_gap / 10:
                return found
            self.budget.count_iteration()
            last_gap, is_free = found.gap, self._is_free()
            pulls = problem.pulls(dual, problem.targets - fields)
            is_missing = (pulls > 0) | is_free
            is_missing[self.chosen] = False
            if is_missing.any():
                self._choose(pulls, is_free)
            # Single precision gains five digits at best. Going past the tolerance would be wasted.
            digits = min(math.log10(found.gap / self.budget.tolerance) + 0.7, 5)
            sweeps = int(digits * max(6, math.sqrt(len(self.chosen)) / 3.5))
            self._improve(fields - problem.targets, sweeps, pulls.max() / 10**digits)

    def _is_free(self) -> Mask:
        return (self.dual > self.problem.low) & (self.dual < self.problem.high)

    def _rough_fields(self, sources: Indices, weights: Floats) -> Floats:
        unit, used = float(np.abs(weights).max(initial=1e-300)), weights != 0
        scaled = (weights[used] / unit).astype(np.float32)
        return unit * self.gram.kernel.weighted_sum(self.single, self.single[sources[used]], scaled)

    def _choose(self, pulls: Floats, is_free: Mask) -> None:
        """The free variables and the worst violators."""
        chosen = np.arange(self.problem.size)
        if len(chosen) > min(_WHOLE, self.largest):
            free, bound = chosen[is_free], chosen[~is_free]
            quota = _ENTRANTS
            if len(free) < 0.2 * self.gram.dimension:  # far from singular, so the set may grow quickly
                quota = max(quota, int(np.count_nonzero(self.dual)) // 2)
            quota = min(quota, 2 * int(np.count_nonzero(pulls[bound] > 0)) + 50, self.largest // 2)
            chosen = np.r_[_largest(free, pulls, self.largest - quota), _largest(bound, pulls, quota)]
        del self.square
        self.chosen, self.square = (
            chosen,
            symmetric_matrix(self.single[chosen], self.gram.kernel, self.budget),
        )

    def _sweeps(self, is_free: Mask, violators: int) -> int:
        """Few while the working set is still wrong, and many as its matrix nears singularity."""
        if len(self.chosen) == self.problem.size:
            return _SWEEPS_ON_ALL_ROWS
        for least_fill, sweeps in _SWEEPS_NEAR_SINGULARITY:
            if np.count_nonzero(is_free) > least_fill * self.gram.dimension:
                return sweeps
        return _SWEEPS_WHILE_WRONG if violators > _ENTRANTS else _SWEEPS

    def _improve(self, gradient: Floats, sweeps: int, tolerance: float) -> Floats:
        """Descend on the working set, and return its change."""
        chosen = self.chosen
        part, own_gradient = self.dual[chosen], gradient[chosen].astype(np.float32)
        problem = self.problem.part(chosen)
        at_once = max(int(_WORK_PER_CALL / len(chosen) ** 2), 1)
        for done in range(0, sweeps, at_once):
            self.budget.check()
            core.dense_sweeps(
                problem, part, self.square, own_gradient, min(at_once, sweeps - done), tolerance
            )
        if not np.abs(own_gradient).max() < _DIVERGED:
            return np.zeros(len(chosen))
        change = part - self.dual[chosen]
        self.dual[chosen] = part
        return np.asarray(change)


def _largest(candidates: Indices, scores: Floats, count: int) -> Indices:
    if len(candidates) <= count:
        return candidates
    return np.asarray(candidates[np.argpartition(-scores[candidates], count)[:count]])
