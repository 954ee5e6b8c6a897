"""A starter for soft margins with many more rows than monomials: ADMM on listed features.

It splits the primal as fit = Z w. Its cost does not depend on C. Each stage freezes the rows that lie
far from the margin, which shrinks the work and improves the conditioning. With very many rows the first
stage takes only a sample, and no stage lists the features of more rows than that.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from svmcurves._core.types import Floats, Indices
from svmcurves._solver import blas
from svmcurves._solver.budget import Budget
from svmcurves._solver.dual.factor import back_substitute, forward_substitute
from svmcurves._solver.dual.problem import Problem
from svmcurves._solver.gram.series import ScaledSeries
from svmcurves._solver.jit import compiled
from svmcurves._solver.monomials import Polynomial, count_up_to, monomials

_FIRST_STIFFNESS = 0.3  # ρ, in units of C
_RELAXATION = 1.8
_ITERATIONS = 35
_SHRINK = 0.35
_MAX_FEATURES = 3000
_SAMPLE_ROWS, _SAMPLE_ROWS_A_FEATURE = 40_000, 100  # enough to place every row to a fraction of the margin
_BLOCK_CELLS = 1 << 23


def applies_to(problem: Problem, memory: float) -> bool:
    """It requires a polynomial kernel, dense rows, finite costs, and few enough monomials to list."""
    kernel, X = problem.gram.kernel, problem.gram.X
    if not isinstance(kernel, ScaledSeries) or sparse.issparse(X) or problem.is_hard:
        return False
    listed = count_up_to(X.shape[1], kernel.degree)
    return (
        listed <= _MAX_FEATURES
        and 2 * listed < problem.size
        and _room(problem, memory) >= min(problem.size, 20 * listed)
    )


def _room(problem: Problem, memory: float) -> int:
    """The most rows whose monomials are listed at once."""
    listed = count_up_to(problem.gram.X.shape[1], _series(problem).degree)
    return int(
        min(
            memory / 8 / listed - 2.5 * listed,
            max(_SAMPLE_ROWS, _SAMPLE_ROWS_A_FEATURE * listed, problem.size / 8),
        )
    )


def _series(problem: Problem) -> ScaledSeries:
    assert isinstance(problem.gram.kernel, ScaledSeries)
    return problem.gram.kernel


def start(problem: Problem, dual: Floats, budget: Budget) -> bool:
    """Overwrite `dual` with a rough optimum, within its bounds. True if few rows still violate."""
    room = _room(problem, budget.memory)
    features = _Features(problem, stores_all=room >= problem.size)
    penalty, damping = features.penalty, features.damping
    unit = float(np.median(problem.costs))
    targets = (problem.labels * damping).astype(np.float32)
    low, high = (
        np.clip(bound / unit / damping, -1e20, 1e20).astype(np.float32)
        for bound in (problem.low, problem.high)
    )
    scaled, fit = np.zeros((2, problem.size), np.float32)
    active, smallest = (
        np.arange(min(problem.size, room)),
        min(problem.size, max(int(2.5 * len(penalty)), 200)),
    )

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
        arrays = block, upper, frozen, targets[active], low[active], high[active], part, part_fit
        at_once = max(200 * _BLOCK_CELLS // (block.size + upper.size), 1)
        for done in range(0, _ITERATIONS, at_once):
            budget.check()
            weights = _iterate(*arrays, np.float32(stiffness), min(at_once, _ITERATIONS - done))
        if not np.isfinite(weights).all():
            return False
        fit, scaled[active] = features.fields(weights), part
        if weight > 1:
            scaled[len(active) :] = np.where(targets > fit, high, low)[len(active) :]
        pull = np.where(scaled == low, targets - fit, np.where(scaled == high, fit - targets, np.inf))
        fit[active] = part_fit
        unsettled = int(np.count_nonzero(pull > 0))
        finished = weight == 1 and len(active) <= 1.3 * smallest and unsettled < 0.6 * smallest
        if finished:
            break
        size = min(max(int(_SHRINK * weight * len(active)), smallest, 2 * unsettled), problem.size, room)
        active = np.sort(np.argpartition(-pull, size - 1)[:size])

    inside = np.clip(scaled * damping * unit, problem.low, problem.high)
    dual[:] = np.where(scaled == low, problem.low, np.where(scaled == high, problem.high, inside))
    return bool(finished)


class _Features:
    """Plain monomials, with the `penalty` on each one's squared weight that reproduces the kernel.

    Shrinking an outlying row by its `damping` is the same as giving it a smaller ρ. It would dominate
    otherwise.
    """

    def __init__(self, problem: Problem, *, stores_all: bool) -> None:
        kernel, self.X = _series(problem), problem.gram.single
        self.degree, self.listed = kernel.degree, monomials(self.X.shape[1], kernel.degree)
        weights = self.listed.orderings * kernel.coefficients[self.listed.degrees]
        if problem.fit_intercept:
            weights[0] = np.inf
        self.used = weights > 1e-80
        self.penalty = 1 / weights[self.used]
        self.damping = np.sqrt(1 / np.maximum(problem.gram.diagonal / (10 * problem.typical_diagonal), 1))
        self.stored = self._listed(np.arange(problem.size)) if stores_all else None

    def of(self, rows: Indices) -> Floats:
        if self.stored is None:
            return self._listed(rows)
        return self.stored if len(rows) == len(self.stored) else self.stored[rows]

    def pulled_by(self, dual: Floats) -> Floats:
        """Zᵀ · dual."""
        if self.stored is not None:
            return np.asarray(dual @ self.stored, float)
        rows = np.flatnonzero(dual)
        moments = Polynomial.from_kernel_sum(
            self.X[rows].astype(float), dual[rows] * self.damping[rows], np.ones(self.degree + 1)
        )
        return np.asarray((moments.monomial_weights() / self.listed.orderings)[self.used])

    def fields(self, weights: Floats) -> Floats:
        """Z · weights."""
        if self.stored is not None:
            return np.asarray(self.stored @ weights)
        every = np.zeros(len(self.used))
        every[self.used] = weights
        polynomial = Polynomial.from_monomial_weights(every, self.X.shape[1], self.degree)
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
        if blas.cholesky(upper):
            return upper
    return None


@compiled
def _iterate(
    features: Floats,
    upper: Floats,
    frozen: Floats,
    targets: Floats,
    low: Floats,
    high: Floats,
    dual: Floats,
    fit: Floats,
    stiffness: np.float32,
    iterations: int,
) -> Floats:
    """Each iteration is one solve, and one pass that reads every row once. Returns the weights."""
    size, width = features.shape
    pushed, weights, solved = np.zeros(width, np.float32), np.zeros(width, np.float32), np.zeros(width)
    slots, relaxation = np.arange(width), np.float32(_RELAXATION)
    for iteration in range(iterations + 1):
        if iteration:
            for j in range(width):
                solved[j], pushed[j] = pushed[j] + frozen[j], 0
            forward_substitute(upper, slots, solved)
            back_substitute(upper, width, 0, solved)
            for j in range(width):
                weights[j] = solved[j]
        for i in range(size):
            row = features[i]
            if iteration:
                field = np.float32(0)
                for j in range(width):
                    field += row[j] * weights[j]
                loose = fit[i] + relaxation * (field - fit[i]) - dual[i] / stiffness
                dual[i] = min(max(stiffness * (targets[i] - loose), low[i]), high[i])
                fit[i] = loose + dual[i] / stiffness
            push = stiffness * fit[i] + dual[i]
            for j in range(width):
                pushed[j] += push * row[j]
    return weights
