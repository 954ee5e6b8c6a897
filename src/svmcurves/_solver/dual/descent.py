"""Descent on working sets in single precision: the usual starter, and a finish without a factor."""

import math
from functools import cached_property

import numpy as np

from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._solver.budget import Budget
from svmcurves._solver.dual.certificate import Certificate, certify
from svmcurves._solver.dual.coordinate_descent import INDEX_BITS, pair_steps, sweep
from svmcurves._solver.dual.problem import Problem, middle

_ENTRANTS = 400  # bound variables that join a working set
_WHOLE = 600  # a problem this small is its own working set
_ROUNDS = 40
# Sweeps in one round. Beside each is the workload that it governs.
_SWEEPS_ON_ALL_ROWS = 22  # the paper's hard margin at M = 500, where the finish follows at once
_SWEEPS_WHILE_WRONG = 6  # all large problems: most of this working set will be replaced
_SWEEPS_OF_PAIR_STEPS = 14  # the noisy problem at degree 3
_SWEEPS_OF_COORDINATES = 12  # the hard margin at M = 2,000
_SWEEPS_NEAR_SINGULARITY = ((0.97, 70), (0.8, 24))  # by free variables per feature: M = 20,000 and 5,000
_SINGLE_PRECISION = 1e-5  # a gradient this small is mostly rounding
_WORK_PER_CALL = 2e9  # of compiled code, so that Ctrl-C and the time limit get their turn


class Descent:
    """Improves `dual` in place, and keeps it feasible."""

    def __init__(self, problem: Problem, dual: Floats, budget: Budget) -> None:
        self.problem, self.dual, self.budget = problem, dual, budget
        self.largest = min(problem.gram.largest_square, 1 << INDEX_BITS)
        self.release()

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def release(self) -> None:
        """Drop the working set and free its matrix."""
        self.chosen: Indices = np.empty(0, np.int64)
        self.square: Floats = np.empty((0, 0), np.float32)

    def start(self, crowded: float) -> bool:
        """Run until few variables change their status. False once more than `crowded` are free."""
        problem, dual = self.problem, self.dual
        support = np.flatnonzero(dual)
        gradient = problem.gram.rough_product(support, dual[support]) - problem.labels
        was_free, settled = problem.is_free(dual), False
        for _ in range(_ROUNDS + problem.size // 2000):
            self.budget.count_iteration()
            pull = self._pull(gradient, was_free)
            violators = int(np.count_nonzero(pull > 1e-3))
            if settled and violators < 50:
                break
            self._choose(pull, was_free, gradient)
            enough = min(0.02, 0.03 * pull.max()) + 1e-4 if problem.fit_intercept else _SINGLE_PRECISION
            change = self._improve(gradient, self._sweeps(was_free, violators), enough)
            is_free = problem.is_free(dual)
            if np.count_nonzero(is_free) > crowded:
                return False
            switched = int(np.count_nonzero(is_free != was_free))
            settled = switched < (50 if problem.fit_intercept else 150) + 0.02 * len(change)
            if len(change) == problem.size or (
                settled and violators < (200 if problem.fit_intercept else 400)
            ):
                break
            moved = change != 0
            gradient += problem.gram.rough_product(self.chosen[moved], change[moved])
            was_free = is_free
        return True

    def refine(self, *, persist: bool) -> Certificate:
        """Alternate exact gradients with descent until the gap is met.

        On a well-conditioned problem this is much cheaper than a Cholesky factor. It gives up when the
        gap falls slowly or, if told to persist, when it stops falling.
        """
        problem, dual = self.problem, self.dual
        gaps: list[float] = []
        while True:
            problem.balance(dual)
            fields = problem.gram.fields(dual)
            certificate = certify(problem, dual, fields)
            gaps.append(min([certificate.gap, *gaps[-1:]]))
            patience, gain = (50, 0.7) if persist else (1, 0.1)
            slow = len(gaps) > patience and not gaps[-1] < gain * gaps[-1 - patience]
            if certificate.gap <= self.budget.tolerance or slow:
                return certificate
            self.budget.count_iteration()
            gradient, is_free = fields - problem.labels, problem.is_free(dual)
            pull = self._pull(gradient, is_free)
            needed = (pull > 0) | is_free
            needed[self.chosen] = False
            if needed.any():
                self._choose(pull, is_free, gradient)
            # Single precision gains five digits at best. Going past the tolerance would be wasted.
            digits = min(math.log10(certificate.gap / self.budget.tolerance) + 0.7, 5)
            largest = max(np.abs(gradient[is_free]).max(initial=0), pull.max())
            self._improve(gradient, int(digits * max(6, len(self.chosen) ** 0.5 / 3.5)), largest / 10**digits)

    def _pull(self, gradient: Floats, is_free: Mask) -> Floats:
        """Violations of the bound variables. Moves the current intercept into `gradient`."""
        if self.problem.fit_intercept and is_free.any():
            gradient -= middle(gradient[is_free])
        return self.problem.violations(self.dual, gradient)

    def _choose(self, pull: Floats, is_free: Mask, gradient: Floats) -> None:
        """The free variables and the worst violators. Pair steps need violators from both bounds."""
        problem, dual = self.problem, self.dual
        if problem.size <= min(_WHOLE, self.largest):
            chosen = np.arange(problem.size)
        else:
            free = np.flatnonzero(is_free)
            growth = 0.5 if problem.fit_intercept or len(free) < 0.2 * problem.gram.dimension else 0.0
            quota = max(_ENTRANTS, int(growth * np.count_nonzero(dual)))
            quota = min(quota, 2 * int(np.count_nonzero(pull > 0)) + 50, self.largest // 2)
            sides = [dual == problem.low, dual == problem.high] if problem.fit_intercept else [~is_free]
            if problem.fit_intercept:  # the very worst tend to be alike, and one of them would do
                pull = pull * np.where(pull > 0, self.random.random(len(pull)), 1)
            groups = [_largest(np.flatnonzero(side), pull, quota // len(sides)) for side in sides]
            chosen = np.concatenate([_largest(free, np.abs(gradient), self.largest - quota), *groups])
        self.release()
        self.chosen, self.square = chosen, problem.gram.rough_square(chosen)

    def _sweeps(self, is_free: Mask, violators: int) -> int:
        """Few while the working set is still wrong, and many as its matrix nears singularity."""
        if len(self.chosen) == self.problem.size:
            return _SWEEPS_ON_ALL_ROWS
        if self.problem.fit_intercept:
            is_wrong = violators > max(_ENTRANTS, len(self.chosen) // 2)
            return _SWEEPS_WHILE_WRONG if is_wrong else _SWEEPS_OF_PAIR_STEPS
        fill = np.count_nonzero(is_free) / self.problem.gram.dimension
        for least_fill, sweeps in _SWEEPS_NEAR_SINGULARITY:
            if fill > least_fill:
                return sweeps
        return _SWEEPS_WHILE_WRONG if violators > _ENTRANTS else _SWEEPS_OF_COORDINATES

    def _improve(self, gradient: Floats, sweeps: int, tolerance: float) -> Floats:
        """Descend on the working set, and return its change. A pair step costs a third of a sweep's row."""
        problem, chosen = self.problem, self.chosen
        part = self.dual[chosen]
        arrays = (
            self.square,
            gradient[chosen].astype(np.float32),
            part,
            problem.low[chosen],
            problem.high[chosen],
        )
        at_once = max(int(_WORK_PER_CALL / len(chosen) ** 2), 1)
        for done in range(0, sweeps, at_once):
            self.budget.check()
            if problem.fit_intercept:
                pair_steps(*arrays, min(at_once, sweeps - done) * len(chosen) // 3, float(tolerance))
            else:
                sweep(*arrays, min(at_once, sweeps - done), float(tolerance))
        if not np.abs(arrays[1]).max() < 1e7:  # diverged, as inseparable rows can
            return np.zeros(len(chosen))
        change = part - self.dual[chosen]
        self.dual[chosen] = part
        return np.asarray(change)


def _largest(candidates: Indices, scores: Floats, count: int) -> Indices:
    if len(candidates) <= count:
        return candidates
    return np.asarray(candidates[np.argpartition(-scores[candidates], count)[:count]])
