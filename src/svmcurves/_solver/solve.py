"""Solve one two-class problem: the dual path first, and the precise path where rounding defeats it."""

import math
from dataclasses import replace

import numpy as np

from svmcurves._core.errors import NotSeparableError
from svmcurves._core.rows import squared_norms
from svmcurves._core.types import Floats
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget, LimitReachedError
from svmcurves._solver.dual.certificate import Certificate
from svmcurves._solver.dual.path import solve_dual
from svmcurves._solver.dual.problem import Problem
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.gram.precomputed import PrecomputedKernel
from svmcurves._solver.gram.series import ScaledSeries
from svmcurves._solver.outcome import Outcome
from svmcurves._solver.precise.path import affordable_bases, solve_precisely
from svmcurves._solver.separability import proves_inseparable
from svmcurves._solver.solution import NOT_SEPARABLE, KernelSum, Solution
from svmcurves._solver.training_set import TrainingSet

_COST_BITS = 400  # scaled costs stay within 2^±this, so that their squares are finite
_UNRESOLVED_MARGIN = 1e-6  # of a row's length: its square is then within 1e4 roundings of a kernel value


def solve(data: TrainingSet, budget: Budget, warm_start: Floats | None = None) -> Solution:
    """Minimize ‖w‖²/2 + Σ cost × hinge. The dual values, given and returned, follow the user's rows.

    A gap above the tolerance is not an error here: `Solution.outcome` then explains it.
    """
    if data.is_hard and data.has_conflicts:
        raise NotSeparableError(
            "Two identical rows have different labels, so no margin exists. Use a finite C."
        )
    with np.errstate(over="ignore", under="ignore", invalid="ignore", divide="ignore"):
        solution = _best_solution(data, budget, warm_start)
    return replace(
        solution,
        dual=solution.dual[data.origin] * data.shares,
        weights=solution.weights[data.origin] * data.shares,
        outcome=Outcome.CERTIFIED if solution.gap <= budget.tolerance else solution.outcome,
    )


def _best_solution(data: TrainingSet, budget: Budget, warm_start: Floats | None) -> Solution:
    best, certificate, margin_bound = _by_dual_path(data, budget, warm_start)
    is_certified = best.gap <= budget.tolerance
    more_digits = strategy.wants_more_digits(len(data.labels), certificate.gap, certificate.worst_row)
    if (is_certified and not more_digits) or best.outcome.is_limit:
        return best
    bases = affordable_bases(data, budget.memory)
    unresolved = data.is_hard and margin_bound < _UNRESOLVED_MARGIN and not is_certified
    if unresolved and not strategy.is_quick(bases):
        _refuse_if_inseparable(data, best, margin_bound, budget)
    for source in bases:
        try:
            candidate = solve_precisely(data, source, budget)
        except LimitReachedError as limit:
            return replace(best, outcome=limit.outcome)
        if candidate.gap <= budget.tolerance:
            return candidate
        best = replace(candidate if candidate.gap < best.gap else best, outcome=candidate.outcome)
    return (
        replace(best, outcome=Outcome.MARGIN_UNRESOLVED) if unresolved and not best.outcome.is_limit else best
    )


def _refuse_if_inseparable(data: TrainingSet, found: Solution, margin_bound: float, budget: Budget) -> None:
    bound = f"(Any margin is under {margin_bound:.0e} of a row's length.)"
    if isinstance(data.kernel, PrecomputedKernel):
        raise NotSeparableError(
            f"The kernel matrix leaves no margin above its rounding. Use a finite C. {bound}"
        )
    if proves_inseparable(data, found.weights, budget.memory):
        raise NotSeparableError(NOT_SEPARABLE)


def _by_dual_path(
    data: TrainingSet, budget: Budget, warm_start: Floats | None
) -> tuple[Solution, Certificate, float]:
    """Also returns an upper bound on the hard margin, relative to a typical row's length in feature space."""
    kernel = data.kernel
    # With a tiny C the kernel is scaled down, not the costs. Huge costs are capped, and must go unused.
    shift = max(0, -_COST_BITS - data.cost_exponent - kernel.exponent) // 2 * 2
    exponent = kernel.exponent + shift
    costs = np.ldexp(data.costs, min(data.cost_exponent + exponent, _COST_BITS))
    gram = Gram(data.X, kernel.reduced(shift) if shift else kernel, budget)
    problem = Problem(gram, data.labels, costs, data.fit_intercept)
    if data.is_hard and not data.fit_intercept and not gram.diagonal.all() and _has_zero_row(data):
        raise NotSeparableError(
            "A row of zeros lies on every boundary through the origin. Use an intercept or a finite C."
        )

    dual = np.zeros(problem.size)
    if warm_start is not None:
        dual = np.ldexp(np.bincount(data.origin, warm_start), exponent)
        dual = np.where(np.abs(dual) > costs * (1 - 1e-12), data.labels * costs, dual)
        dual = np.clip(dual, problem.low, problem.high) if np.isfinite(dual).all() else np.zeros(problem.size)
    certificate, outcome = solve_dual(problem, dual, budget)
    capped = data.cost_exponent + exponent > _COST_BITS and certificate.objective > 1e-20 * costs.min()
    weights = np.ldexp(dual, -shift)
    support = np.flatnonzero(dual)
    solution = Solution(
        dual=np.ldexp(dual, -exponent),
        weights=weights,
        function=KernelSum(kernel, weights[support], certificate.intercept, data.X[support]),
        objective=float(np.ldexp(certificate.objective, -exponent)),
        norm=float(np.ldexp(math.sqrt(certificate.squared_norm), -exponent // 2)),
        gap=math.inf if capped or math.isnan(certificate.gap) else certificate.gap,
        outcome=outcome,
    )
    norm_error = certificate.rounding * float(np.abs(dual).sum())
    length = float(np.abs(dual).sum()) * math.sqrt(problem.typical_diagonal)
    return (
        solution,
        certificate,
        math.sqrt(certificate.squared_norm + norm_error) / length if length else math.inf,
    )


def _has_zero_row(data: TrainingSet) -> bool:
    """In feature space. A diagonal entry of zero is no proof, since it may have underflowed."""
    if isinstance(data.kernel, ScaledSeries) and data.kernel.amplitudes[0]:
        return False
    return not data.kernel.diagonal(data.X[squared_norms(1.0 * (data.X != 0)) == 0]).all()
