"""Solve a problem again in a graded basis, and certify the function that will predict."""

import math
from dataclasses import dataclass, replace

import numpy as np

from svmcurves._core.errors import NotSeparableError
from svmcurves._core.rows import Matrix, dense
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.budget import Budget
from svmcurves._solver.builds import core
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.monomials import count_up_to, monomials
from svmcurves._solver.precise.basis import from_kernel, from_monomials
from svmcurves._solver.precise.features import PreciseFunction
from svmcurves._solver.precise.interior_point import InteriorPoint
from svmcurves._solver.problem import DualProblem
from svmcurves._solver.strategy import BasisSource

_COST_RANGE = 134  # bits by which the costs may pass the largest penalty before they act as infinite
_LEAST_MISS = 1e-6  # of the targets' spread; a hard tube that is missed by less is not called impossible
NO_SURFACE = (
    "No polynomial surface of this kind separates the classes, so the hard margin does not exist. "
    "Use a finite C, or a higher degree."
)


class InseparableError(NotSeparableError):
    """It carries the problem's rows, by which the caller names the classes."""

    def __init__(self, message: str, rows: Indices) -> None:
        super().__init__(message)
        self.rows = rows


@dataclass(frozen=True, eq=False)
class Candidate:
    function: PreciseFunction
    dual: Floats
    objective: float
    bits: float  # as in `Solution`
    norm: float
    gap: float


def solve_precisely(
    X: Matrix, kernel: ScaledKernel, problem: DualProblem, source: BasisSource, budget: Budget
) -> Candidate | None:
    """None if a hard margin is too small even for 32 digits."""
    X, make_basis = dense(X), from_monomials if source is BasisSource.MONOMIALS else from_kernel
    # The first row becomes the origin. An outlier there would swamp the others' differences.
    order = np.argsort(np.abs(X - np.median(X, axis=0)).max(axis=1))
    basis, places = make_basis(X[order], kernel, problem.fit_intercept, budget.check), np.argsort(order)
    _, exponents = np.frexp(np.abs(basis.coordinates[0]).max(axis=1, initial=0))
    columns = np.ldexp(basis.coordinates[:, :, places], -exponents[:, None])
    if problem.fit_intercept:
        columns = np.concatenate([columns, [[np.ones(len(X))], [np.zeros(len(X))]]], axis=1)

    # The objective is measured in units of 4^unit, midway between its penalty and its costs.
    relative_costs = np.ones(len(X)) if problem.is_hard else problem.costs / problem.costs.max()
    true_bits = math.log2(problem.costs.max()) + problem.excess_bits
    spare_bits = _COST_RANGE - 2 * int(exponents.min(initial=0)) - math.log2(relative_costs.min())
    cost_bits = min(true_bits, spare_bits)
    unit = round(cost_bits / 4)
    costs = relative_costs * 2.0 ** (cost_bits - 2 * unit)
    roots = np.r_[np.ldexp(1.0, -exponents - unit), [0.0] * problem.fit_intercept]

    # Each side on which a row has a loss is one constraint.
    rows, sides = np.nonzero(np.column_stack([problem.low, problem.high]))
    signs = 2.0 * sides - 1
    levels = signs * problem.targets[rows] - problem.tube
    method = InteriorPoint(np.ascontiguousarray(columns[:, :, rows] * signs), roots, levels, costs[rows])
    method.run(budget)
    best = method.best
    dual = np.bincount(rows, signs * best.dual, len(X))
    # Rows without a margin leave a loss that, at these costs, dwarfs any penalty.
    least_loss = 0.5 if len(rows) == len(X) else _LEAST_MISS  # classes that overlap lose at least 1
    loss_dominates = best.bound > least_loss * costs.min()
    if problem.is_hard and loss_dominates:
        if kernel.series and not basis.lost.any():
            raise InseparableError(NO_SURFACE, problem.rows)
        return None

    function = basis.function(np.ldexp(best.weights[:, : len(exponents)], -exponents))
    if problem.fit_intercept:
        origin = function.in_double_double(X[order[:1]])[:, 0]
        intercept = core.precise_sum(best.weights[0, -1], best.weights[1, -1], -origin[0], -origin[1])
        function = replace(function, intercept=np.array(intercept))
    norm = float(np.hypot.reduce(roots * best.weights[0]))
    if not problem.is_hard:
        problem = problem._replace(low=np.sign(problem.low) * costs, high=np.sign(problem.high) * costs)
    objective = core.objective_of(problem, dual, function(X), norm**2)
    hidden = float(np.ldexp(np.abs(dual) @ basis.lost[places], unit) ** 2 / 2)
    gap = core.relative_gap(objective, best.bound) + hidden / (objective or 1)
    bits = 2 * unit + (true_bits - cost_bits if loss_dominates else 0.0)
    return Candidate(function, dual, objective, bits, float(np.ldexp(norm, unit)), gap)


_MOST_PROOF_WORK = 2e11  # about ten seconds
_ZERO = 1e-13  # singular values below this are exact dependencies
_CLEAR = 1e-7  # and those above this are real


def proves_inseparable(
    X: Matrix, kernel: ScaledKernel, dual: Floats, fit_intercept: bool, memory: float
) -> bool:
    """Whether dual values near these, with the same signs, give w = 0 exactly (Gordan's alternative).

    The test is on features scaled to one size, so a small margin in the user's units cannot pass it.
    """
    support = np.flatnonzero(np.abs(dual) > 1e-7 * np.abs(dual).max())
    if not kernel.series or len(support) < 2:
        return False
    kernel = kernel.series
    count = count_up_to(X.shape[1], kernel.degree)
    if (
        len(support) * count * min(len(support), count) > _MOST_PROOF_WORK / 10
        or 40 * len(support) * count > memory
    ):
        return False
    listed = monomials(X.shape[1], kernel.degree)
    features = listed.of(dense(X[support]))[:, np.array(kernel.amplitudes)[listed.degrees] > 0]
    if fit_intercept:
        features = np.column_stack([features, np.ones(len(support))])
    # Each row is weighted by its dual value, so the combination to be cancelled is a vector of ones.
    features *= (dual[support] / np.abs(dual).max())[:, None]
    features /= np.abs(features).max(axis=0) + 1e-300
    lengths = np.linalg.norm(features, axis=1) + 1e-300
    vectors, values, _ = np.linalg.svd(features / lengths[:, None], full_matrices=False)
    is_real = values > _ZERO * values[0]
    if values[is_real].min() < _CLEAR * values[0]:
        return False
    change = vectors[:, is_real] @ (lengths @ vectors[:, is_real])
    return bool(np.all(change < 0.9 * lengths))
