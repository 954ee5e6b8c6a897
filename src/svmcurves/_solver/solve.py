"""Solve one two-class problem: the dual path first, and the precise path where rounding defeats it."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from svmcurves._core.errors import NotSeparableError
from svmcurves._core.types import Floats
from svmcurves._solver.certificate import Certificate
from svmcurves._solver.dual_path import SMALL, solve_dual
from svmcurves._solver.precise.path import affordable_bases, solve_precisely
from svmcurves._solver.problem import Budget, LimitReachedError, Problem
from svmcurves._solver.rows import Rows, squared_norms
from svmcurves._solver.solution import NOT_SEPARABLE, KernelSum, Solution
from svmcurves._solver.training_set import TrainingSet

_COST_BITS = 400  # scaled costs stay within 2^±this, so that their squares are finite
_PROMPT_WORK = 3e8
_ILL_CONDITIONED = (
    "Rounding errors stopped the progress. Standardize the columns, or lower C, gamma or the degree."
)


def solve(data: TrainingSet, budget: Budget, warm_start: Floats | None = None) -> Solution:
    """Minimize ‖w‖²/2 + Σ cost × hinge. The dual values, given and returned, follow the user's rows.

    A gap above the tolerance is not an error here: `Solution.trouble` then explains it.
    """
    if data.is_hard and data.has_conflicts:
        raise NotSeparableError(
            "Two identical rows have different labels, so no margin exists. Use a finite C."
        )
    with np.errstate(over="ignore", under="ignore", invalid="ignore", divide="ignore"):
        solution = _best_solution(data, budget, warm_start)
    trouble = "" if solution.gap <= budget.tolerance else solution.trouble or _ILL_CONDITIONED
    return replace(solution, dual=solution.dual[data.origin] * data.shares, trouble=trouble)


def _best_solution(data: TrainingSet, budget: Budget, warm_start: Floats | None) -> Solution:
    best, certificate, margin_bound = _by_dual_path(data, budget, warm_start)
    # A small gap does not pin down every decision value, so small problems are held to more.
    exact = len(data.labels) > SMALL or max(certificate.gap, certificate.worst_row) < 1e-10
    if (best.gap <= budget.tolerance and exact) or best.trouble:
        return best
    options = affordable_bases(data, budget.memory)
    prompt = bool(options) and options[0][0] < _PROMPT_WORK
    if data.is_hard and margin_bound < 1e-6 and not prompt and _is_well_scaled(data):
        raise NotSeparableError(
            f"{NOT_SEPARABLE} (Any margin is under {margin_bound:.0e} of a row's length.)"
        )
    for _, make_basis in options:
        try:
            candidate = solve_precisely(data, make_basis, budget, last_resort=make_basis is options[-1][1])
        except LimitReachedError as limit:
            return replace(best, trouble=str(limit))
        if candidate.gap <= budget.tolerance:
            return candidate
        best = replace(candidate if candidate.gap < best.gap else best, trouble=candidate.trouble)
    return best


def _by_dual_path(
    data: TrainingSet, budget: Budget, warm_start: Floats | None
) -> tuple[Solution, Certificate, float]:
    """Also returns an upper bound on the hard margin, relative to a typical row's length in feature space."""
    kernel = data.kernel
    # With a tiny C the kernel is scaled down, not the costs. Huge costs are capped, and must go unused.
    shift = max(0, -_COST_BITS - data.cost_exponent - kernel.exponent) // 2 * 2
    exponent = kernel.exponent + shift
    costs = np.ldexp(data.costs, min(data.cost_exponent + exponent, _COST_BITS))
    rows = Rows(data.X, np.ldexp(kernel.coefficients, -shift), budget.check)
    problem = Problem(rows, data.labels, costs, data.fit_intercept)
    if data.is_hard and not data.fit_intercept and not rows.diagonal.all() and _has_zero_row(data):
        raise NotSeparableError(
            "A row of zeros lies on every boundary through the origin. Use an intercept or a finite C."
        )

    dual = np.zeros(problem.size)
    if warm_start is not None:
        dual = np.ldexp(np.bincount(data.origin, warm_start), exponent)
        dual = np.where(np.abs(dual) > costs * (1 - 1e-12), data.labels * costs, dual)
        dual = np.clip(dual, problem.low, problem.high) if np.isfinite(dual).all() else np.zeros(problem.size)
    certificate, trouble = solve_dual(problem, dual, budget)
    capped = data.cost_exponent + exponent > _COST_BITS and certificate.objective > 1e-20 * costs.min()
    support = np.flatnonzero(dual)
    solution = Solution(
        dual=np.ldexp(dual, -exponent),
        function=KernelSum(
            kernel.coefficients, np.ldexp(dual[support], -shift), certificate.intercept, data.X[support]
        ),
        objective=float(np.ldexp(certificate.objective, -exponent)),
        norm=float(np.ldexp(math.sqrt(certificate.squared_norm), -exponent // 2)),
        gap=math.inf if capped or math.isnan(certificate.gap) else certificate.gap,
        trouble=trouble,
    )
    blur = certificate.rounding * float(np.abs(dual).sum())
    length = float(np.abs(dual).sum()) * math.sqrt(problem.typical_diagonal)
    return solution, certificate, math.sqrt(certificate.squared_norm + blur) / length if length else math.inf


def _has_zero_row(data: TrainingSet) -> bool:
    """In feature space. A diagonal entry of zero is no proof, since it may have underflowed."""
    return data.kernel.amplitudes[0] == 0 and bool(np.any(squared_norms(1.0 * (data.X != 0)) == 0))


def _is_well_scaled(data: TrainingSet) -> bool:
    """Whether all features are of one size, so that a vanishing margin cannot be a matter of units."""
    if sparse.issparse(data.X):
        means, squares = (np.asarray(part.mean(axis=0)).ravel() for part in (data.X, data.X.multiply(data.X)))
        variances = squares - means**2
    else:
        squares, variances = np.mean(data.X**2, axis=0), np.var(data.X, axis=0)
    if not np.any(variances > 0):
        return True
    amplitudes = np.array(data.kernel.amplitudes)
    degrees = np.flatnonzero(amplitudes)
    weakest = amplitudes[degrees] * variances[variances > 0].min() ** (degrees / 2)
    strongest = amplitudes[degrees] * squares.max() ** (degrees / 2)
    return bool(weakest.min() > 1e-3 * strongest.max())
