"""A start for soft margins with many more rows than monomials: ADMM on listed features.

It splits the primal as fit = Z w. Its cost does not depend on C. Each stage freezes the rows that lie
far from the margin, which shrinks the work and improves the conditioning. With very many rows the first
stage takes only a sample, and no stage lists the features of more rows than that.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._solver.budget import Budget
from svmcurves._solver.builds import core
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.monomials import MonomialSum, count_up_to, monomials
from svmcurves._solver.problem import DualProblem

_FIRST_STIFFNESS = 0.3  # ρ, in units of C
_ITERATIONS = 35  # in a stage: enough to tell which rows lie far from the margin
_SHRINK = 0.35  # the share of a stage's rows that the next one keeps
_FEWEST_ROWS = 200  # in the last stage; fewer would save less than Python's overhead
_MAX_FEATURES = 3000  # beyond, each stage's factor costs more than SMO's whole start
_SAMPLE_ROWS, _SAMPLE_ROWS_A_FEATURE = 40_000, 100  # enough to place every row to a fraction of the margin
_BLOCK_CELLS = 1 << 23  # of one BLAS call, so that Ctrl-C and the time limit get their turn


def applies_to(gram: Gram, sizes: Indices, memory: float) -> Mask:
    """Beside finite costs and a polynomial on dense rows, it requires few enough monomials to list."""
    if (listed := monomial_count(gram)) > _MAX_FEATURES:
        return np.zeros(len(sizes), bool)
    return np.asarray((2 * listed < sizes) & (_room(listed, sizes, memory) >= np.minimum(sizes, 20 * listed)))


def monomial_count(gram: Gram) -> int:
    return count_up_to(gram.X.shape[1], gram.series.degree)


def _room(listed: int, sizes: Any, memory: float) -> Any:
    """The most rows whose monomials are listed at once."""
    sample = np.maximum(max(_SAMPLE_ROWS, _SAMPLE_ROWS_A_FEATURE * listed), sizes / 8)
    return np.minimum(memory / 8 / listed - 2.5 * listed, sample)


def start(gram: Gram, problem: DualProblem, dual: Floats, budget: Budget) -> bool:
    """Overwrite `dual` with a rough optimum, within its bounds. False if rounding defeats it."""
    room = int(_room(monomial_count(gram), problem.size, budget.memory))
    features = _Features(gram, problem.fit_intercept, stores_all=room >= problem.size)
    penalty, damping = features.penalty, features.damping
    unit = float(np.median(problem.costs))
    targets, tubes = (np.asarray(one * damping, np.float32) for one in (problem.targets, problem.tube))
    low, high = (
        np.clip(bound / unit / damping, -1e20, 1e20).astype(np.float32)
        for bound in (problem.low, problem.high)
    )
    scaled, fit = np.zeros((2, problem.size), np.float32)
    active = np.arange(min(problem.size, room))
    smallest = min(problem.size, max(int(2.5 * len(penalty)), _FEWEST_ROWS))

    def unscaled() -> Floats:
        inside = np.clip(scaled * damping * unit, problem.low, problem.high)
        return np.where(scaled == low, problem.low, np.where(scaled == high, problem.high, inside))

    for stage in range(14 if room >= problem.size else 20):
        budget.count_iteration()
        # The rows are in random order, so the first are a sample. Each then stands for several.
        weight = problem.size / len(active) if stage == 0 else 1.0
        stiffness = _FIRST_STIFFNESS * (problem.size / len(active) / weight) ** 0.75
        block = features.of(active)
        upper = _factorize(block, stiffness, penalty / unit / weight, budget)
        if upper is None:
            return False
        part, part_fit = scaled[active], fit[active]
        scaled[active] = 0
        frozen = features.pulled_by(scaled)
        own = targets[active], tubes[active], low[active], high[active], part, part_fit
        at_once = max(200 * _BLOCK_CELLS // (block.size + upper.size), 1)
        for done in range(0, _ITERATIONS, at_once):
            budget.check()
            weights = core.admm_iterations(
                block, upper, frozen, own, stiffness, min(at_once, _ITERATIONS - done)
            )
        if not np.isfinite(weights).all():
            return False
        fit, scaled[active] = features.fields(weights), part
        residuals = targets - fit
        if weight > 1:
            guesses = np.where(residuals > tubes, high, np.where(residuals < -tubes, low, 0))
            scaled[len(active) :] = guesses[len(active) :]
        pull = damping * problem.pulls(unscaled(), residuals / damping)
        pull[(scaled != 0) & (scaled > low) & (scaled < high)] = np.inf
        fit[active] = part_fit
        unsettled = int(np.count_nonzero(pull > 0))
        if weight == 1 and len(active) <= 1.3 * smallest and unsettled < 0.6 * smallest:
            break
        size = min(max(int(_SHRINK * weight * len(active)), smallest, 2 * unsettled), problem.size, room)
        active = np.sort(np.argpartition(-pull, size - 1)[:size])

    dual[:] = unscaled()
    return True


class _Features:
    """Plain monomials, with the `penalty` on each one's squared weight that reproduces the kernel.

    Shrinking an outlying row by its `damping` is the same as giving it a smaller ρ. It would dominate
    otherwise.
    """

    def __init__(self, gram: Gram, fit_intercept: bool, *, stores_all: bool) -> None:
        kernel, self.X = gram.series, gram.X.astype(np.float32)
        self.degree, self.listed = kernel.degree, monomials(self.X.shape[1], kernel.degree)
        weights = self.listed.orderings * kernel.coefficients[self.listed.degrees]
        if fit_intercept:
            weights[0] = np.inf
        self.used = weights > 1e-80
        self.penalty = 1 / weights[self.used]
        self.damping = np.sqrt(1 / np.maximum(gram.diagonal / (10 * gram.typical_diagonal), 1))
        self.stored = self._listed(np.arange(gram.size)) if stores_all else None

    def of(self, rows: Indices) -> Floats:
        if self.stored is None:
            return self._listed(rows)
        return self.stored if len(rows) == len(self.stored) else self.stored[rows]

    def pulled_by(self, dual: Floats) -> Floats:
        """Zᵀ · dual."""
        if self.stored is not None:
            return np.asarray(dual @ self.stored, float)
        rows = np.flatnonzero(dual)
        moments = MonomialSum.from_kernel_sum(
            self.X[rows].astype(float), dual[rows] * self.damping[rows], np.ones(self.degree + 1)
        )
        return np.asarray((moments.monomial_weights() / self.listed.orderings)[self.used])

    def fields(self, weights: Floats) -> Floats:
        """Z · weights."""
        if self.stored is not None:
            return np.asarray(self.stored @ weights)
        every = np.zeros(len(self.used))
        every[self.used] = weights
        polynomial = MonomialSum.from_monomial_weights(every, self.X.shape[1], self.degree)
        return np.asarray(
            replace(polynomial, table=polynomial.table.astype(np.float32))(self.X) * self.damping, np.float32
        )

    def _listed(self, rows: Indices) -> Floats:
        values = self.listed.of(self.X[rows])
        values *= self.damping[rows].astype(np.float32)[:, None]
        return values if self.used.all() else values.compress(self.used, axis=1)


def _factorize(block: Floats, stiffness: float, penalty: Floats, budget: Budget) -> Floats | None:
    """The upper Cholesky factor of diag(penalty) + ρ ZᵀZ."""
    normal = np.zeros((len(penalty), len(penalty)))
    step = _BLOCK_CELLS // len(penalty)
    for at in range(0, len(block), step):
        budget.check()
        normal += block[at : at + step].T @ block[at : at + step]
    normal *= stiffness
    for shift in (3e-7, 1e-5, 1e-3):  # covers single precision's rounding of the product
        upper = normal.copy()
        np.einsum("ii->i", upper)[:] += penalty + shift * normal.diagonal()
        if lapack.dpotrf(upper.T, lower=True, overwrite_a=True)[1] == 0:
            return upper
    return None
