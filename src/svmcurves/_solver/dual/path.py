"""The fast path: a cheap start in single precision, then an exact finish."""

import math
from contextlib import suppress

from svmcurves._core.types import Floats
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget, LimitReachedError
from svmcurves._solver.dual import admm, sparse_descent
from svmcurves._solver.dual.active_set import finish
from svmcurves._solver.dual.certificate import Certificate, certify
from svmcurves._solver.dual.descent import Descent
from svmcurves._solver.dual.factor import BreakdownError, largest_factor
from svmcurves._solver.dual.problem import Problem
from svmcurves._solver.outcome import Outcome
from svmcurves._solver.strategy import Starter


def solve_dual(problem: Problem, dual: Floats, budget: Budget) -> tuple[Certificate, Outcome]:
    """Optimize `dual` in place; nonzero values are a warm start. The outcome holds if the gap is not met."""
    certificate = None
    try:
        certificate, outcome = _optimize(problem, dual, budget)
    except LimitReachedError as limit:
        outcome = limit.outcome
        if (
            outcome is Outcome.TIME_LIMIT and not dual.any()
        ):  # one short round, so that there is a model at all
            budget.deadline, deadline = math.inf, budget.deadline
            with suppress(LimitReachedError):
                Descent(problem, dual, Budget(max_iterations=1)).start(math.inf)
            budget.deadline = deadline
        problem.balance(dual)
    gram = problem.gram
    if certificate is None or gram.kernel.ridge:  # the gap is that of the matrix as it was given
        budget.deadline, deadline = math.inf, budget.deadline
        certificate = certify(problem, dual, gram.fields(dual) - gram.kernel.ridge * gram.diagonal * dual)
        budget.deadline = deadline
    return certificate, outcome


def _optimize(problem: Problem, dual: Floats, budget: Budget) -> tuple[Certificate, Outcome]:
    if sparse_descent.applies_to(problem, budget.memory) and strategy.prefers_sparse_descent(
        problem.size, sparse_descent.monomial_count(problem)
    ):
        certificate = sparse_descent.descend(problem, dual, budget)
        if certificate.gap <= budget.tolerance:
            return certificate, Outcome.ROUNDING
    descent, size, dimension = Descent(problem, dual, budget), problem.size, problem.gram.dimension
    if strategy.needs_start(problem.count_free(dual), is_warm=bool(dual.any())):
        _start(problem, descent, budget)
    free = problem.count_free(dual)
    if strategy.refining_pays(size, dimension, free, budget.tolerance, fit_intercept=problem.fit_intercept):
        certificate = descent.refine(persist=False)
        if certificate.gap <= budget.tolerance:
            return certificate, Outcome.ROUNDING
    del descent  # its matrix makes room for the factor
    if free > largest_factor(budget.memory) / 2:
        problem.gram.stop_caching()

    problem.balance(dual)
    try:
        return finish(problem, dual, budget, strategy.finishing_gap(size, budget.tolerance)), Outcome.ROUNDING
    except BreakdownError:
        pass
    out_of_memory = problem.count_free(dual) + 200 > largest_factor(budget.memory)
    certificate = Descent(problem, dual, budget).refine(persist=out_of_memory)
    return certificate, Outcome.MEMORY_LIMIT if out_of_memory else Outcome.ROUNDING


def _start(problem: Problem, descent: Descent, budget: Budget) -> None:
    size, dimension = problem.size, problem.gram.dimension
    starter = strategy.starter(size, dimension, admm_applies=admm.applies_to(problem, budget.memory))
    if starter is Starter.DESCENT_THEN_ADMM:
        if descent.start(strategy.most_free_variables(size, dimension, admm_follows=True)):
            return
        descent.release()
    if starter is not Starter.DESCENT:
        if admm.start(problem, descent.dual, budget):
            return
        problem.balance(descent.dual)
    descent.start(strategy.most_free_variables(size, dimension, admm_follows=False))
