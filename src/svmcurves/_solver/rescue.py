"""What happens when rounding defeats double precision: the precise path, or a proof that no margin exists."""

import math
from dataclasses import replace

import numpy as np

from svmcurves._core.rows import Matrix, squared_norms
from svmcurves._core.types import Floats
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget, LimitReachedError
from svmcurves._solver.certificate import Certificate
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.monomials import count_up_to
from svmcurves._solver.outcome import Outcome
from svmcurves._solver.precise.path import NO_SURFACE, InseparableError, solve_precisely
from svmcurves._solver.precise.separability import proves_inseparable
from svmcurves._solver.problem import DualProblem
from svmcurves._solver.solution import Solution

_UNRESOLVED_MARGIN = 1e-6  # of a row's length: its square is then within 1e4 roundings of a kernel value


def improve_precisely(
    gram: Gram,
    problems: DualProblem,
    own: slice,
    found: Certificate,
    solution: Solution,
    k: int,
    budget: Budget,
) -> None:
    """Replace problem k's solution, whose variables are `own`, if 32 digits give a better one."""
    problem, kernel, X = problems.part(own), gram.kernel, gram.X[problems.rows[own]]
    was_certified, bases = solution.outcomes[k] == Outcome.CERTIFIED, {}
    if kernel.has_precise_values:
        listed = count_up_to(X.shape[1], kernel.series.degree) if kernel.series else None
        bases = strategy.precise_bases(X.shape[0], X.shape[1], listed, budget.memory)
    is_open, is_quick = problem.is_hard and not was_certified, strategy.is_quick(bases)
    if is_open and _is_unresolved(gram, X, problem, solution.dual[own], found, is_quick, budget):
        solution.outcomes[k] = Outcome.MARGIN_UNRESOLVED
    budget = replace(budget)
    budget.iterations = int(solution.rounds[k])
    for source in bases:
        try:
            candidate = solve_precisely(X, kernel, problem, source, budget)
        except LimitReachedError as limit:  # an unfinished interior point's dual values fit no function
            solution.outcomes[k] = Outcome.CERTIFIED if was_certified else limit.outcome
            break
        if candidate is None:
            solution.outcomes[k] = Outcome.MARGIN_UNRESOLVED
        elif candidate.gap <= budget.tolerance or candidate.gap < solution.gaps[k]:
            solution.dual[own], solution.precise[k] = candidate.dual, candidate.function
            solution.intercepts[k], solution.bits[k] = candidate.function.intercept.sum(), candidate.bits
            solution.objectives[k], solution.norms[k] = candidate.objective, candidate.norm
            solution.gaps[k] = candidate.gap
            if candidate.gap <= max(budget.tolerance, budget.fair_gap):
                solution.outcomes[k] = (
                    Outcome.CERTIFIED if candidate.gap <= budget.tolerance else Outcome.SETTLED
                )
                break
    solution.rounds[k] = budget.iterations


def _is_unresolved(
    gram: Gram,
    X: Matrix,
    problem: DualProblem,
    dual: Floats,
    found: Certificate,
    is_quick: bool,
    budget: Budget,
) -> bool:
    """For a hard margin that double precision did not find. It raises if it can show that there is none."""
    kernel = gram.kernel
    if not problem.fit_intercept and _has_zero_row(X[np.abs(problem.targets) > problem.tube], kernel):
        message = "Without an intercept, a row of zeros always gets the value 0. Use one, or a finite C."
        raise InseparableError(message, problem.rows)
    total = float(np.abs(dual).sum())
    margin = math.sqrt(found.squared_norm + found.rounding * total) / (total or math.nan)
    margin /= math.sqrt(gram.typical_diagonal)
    if math.isfinite(found.gap) and not margin < _UNRESOLVED_MARGIN:
        return False
    if kernel.given_matrix is not None and margin < _UNRESOLVED_MARGIN:
        raise InseparableError(
            "The kernel matrix leaves no margin above its rounding. Use a finite C. "
            f"(Any margin is under {margin:.0e} of a row's length.)",
            problem.rows,
        )
    may_be_proved = problem.is_one_signed and not is_quick
    if may_be_proved and proves_inseparable(X, kernel, dual, problem.fit_intercept, budget.memory):
        raise InseparableError(NO_SURFACE, problem.rows)
    return True


def _has_zero_row(X: Matrix, kernel: ScaledKernel) -> bool:
    """In feature space. A diagonal entry of zero is no proof, since it may have underflowed."""
    if kernel.given_matrix is not None:
        return not kernel.diagonal(X).all()
    if kernel.series and kernel.series.amplitudes[0]:
        return False
    return not kernel.diagonal(X[squared_norms(1.0 * (X != 0)) == 0]).all()
