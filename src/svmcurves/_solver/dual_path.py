"""The fast path: a cheap start in single precision, then an exact finish."""

import math

from svmcurves._core.types import Floats
from svmcurves._solver import admm
from svmcurves._solver.active_set import finish
from svmcurves._solver.certificate import Certificate, certify
from svmcurves._solver.descent import Descent
from svmcurves._solver.factor import BreakdownError, largest_factor
from svmcurves._solver.problem import Budget, LimitReachedError, Problem

SMALL = 300  # up to this many rows, full precision costs next to nothing
_COSTLY_FACTOR = 1500  # free variables
_OUT_OF_MEMORY = "The support vectors do not fit in the memory budget. Raise memory_mb."


def solve_dual(problem: Problem, dual: Floats, budget: Budget) -> tuple[Certificate, str]:
    """Optimize `dual` in place; nonzero values are a warm start. Also returns the limit that was hit."""
    try:
        return _optimize(problem, dual, budget)
    except LimitReachedError as limit:
        budget.deadline, deadline = math.inf, budget.deadline
        problem.balance(dual)
        certificate = certify(problem, dual, problem.rows.fields(dual))
        budget.deadline = deadline
        return certificate, str(limit)


def _optimize(problem: Problem, dual: Floats, budget: Budget) -> tuple[Certificate, str]:
    descent = Descent(problem, dual, budget)
    if not dual.any() or problem.count_free(dual) > _COSTLY_FACTOR:
        _start(problem, descent, budget)
    free = problem.count_free(dual)
    if _refining_pays(problem, free, budget):
        certificate = descent.refine(persist=False)
        if certificate.gap <= budget.tolerance:
            return certificate, ""
    del descent  # its matrix makes room for the factor

    problem.balance(dual)
    aim = min(budget.tolerance, 1e-13 if problem.size <= SMALL else 1e-9)
    try:
        return finish(problem, dual, budget, aim), ""
    except BreakdownError:
        pass
    out_of_memory = problem.count_free(dual) + 200 > largest_factor(budget.memory)
    certificate = Descent(problem, dual, budget).refine(persist=out_of_memory)
    return certificate, _OUT_OF_MEMORY if out_of_memory else ""


def _start(problem: Problem, descent: Descent, budget: Budget) -> None:
    dimension = problem.rows.dimension
    if admm.is_applicable(problem, budget.memory):
        # Descent is cheaper until the free variables outnumber the monomials and its matrix is singular.
        if 30 * dimension > problem.size and descent.start(crowded=1.1 * dimension):
            return
        descent.release()
        if admm.start(problem, descent.dual, budget):
            return
        problem.balance(descent.dual)
    descent.start(crowded=1.6 * min(dimension, problem.size) + 600)


def _refining_pays(problem: Problem, free: int, budget: Budget) -> bool:
    if problem.size <= SMALL or free > 0.85 * problem.rows.dimension:
        return False
    # Pair steps converge more slowly than accelerated sweeps, so they need a dearer factor to beat.
    return free > (_COSTLY_FACTOR if problem.fit_intercept and budget.tolerance < 1e-5 else 200)
