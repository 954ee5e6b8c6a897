"""Solving dual problems: the compiled solver, after a special start or before the precise path if need be."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget, LimitReachedError
from svmcurves._solver.certificate import Certificate
from svmcurves._solver.dual.driver import Ledger
from svmcurves._solver.dual.job import Aims
from svmcurves._solver.dual.workspace import optimize
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.gram.series import ScaledSeries
from svmcurves._solver.gram.tiles import SPARSE
from svmcurves._solver.outcome import Outcome
from svmcurves._solver.problem import DualProblem
from svmcurves._solver.rescue import improve_precisely
from svmcurves._solver.solution import Solution
from svmcurves._solver.starts import admm, sparse_descent, working_sets
from svmcurves._solver.strategy import Finish, Start

_UNSOLVED = Outcome.UNSOLVED.value  # NumPy is slow to compare an array with an enum
_AT_BOUND = 1 - 1e-12  # a starting value that rounds to just inside its bound would pass for free
_UNUSED_BOUND = 1e-20  # of a capped cost; an objective below this proves that no variable reaches the cap


@dataclass(frozen=True)
class Route:
    """A path by name, for tests and benchmarks. What it leaves open, the solver chooses."""

    start: Start | None = None
    finish: Finish | None = None


@np.errstate(all="ignore")
def solve(
    gram: Gram,
    problem: DualProblem,
    budget: Budget,
    start: Floats | None = None,
    *,
    starts: Indices | None = None,
    largest: int = 0,
    route: Route = Route(),
) -> Solution:
    """Solve a problem, or several whose variables lie side by side and begin at `starts`.

    `start` holds dual values to start from. Working arrays are sized for problems up to `largest`, so that a
    problem's result need not depend on its company.

    A gap above the tolerance is not an error: the outcome explains it.
    """
    starts = np.array([0, problem.size]) if starts is None else starts
    sizes, dual = starts[1:] - starts[:-1], np.zeros(problem.size)
    method, patience = _plan(gram, problem, sizes, budget, route)
    if start is not None and np.isfinite(start).all():
        dual = np.where(start > problem.high * _AT_BOUND, problem.high, start)
        dual = np.where(start < problem.low * _AT_BOUND, problem.low, dual)
        if dual.any() and route.start is None:  # a special start would only undo it
            patience = np.maximum(patience, strategy.WARM_PATIENCE * sizes**2)
    count = len(sizes)
    outcomes, reports = np.full(count, _UNSOLVED), np.zeros((count, len(Certificate._fields)))
    ledger = Ledger(starts, patience, np.zeros(count), outcomes, np.zeros(count, np.int64), reports)
    aims = Aims(
        budget.tolerance,
        budget.fair_gap,
        budget.fair_violation,
        gram.kernel.is_definite,
        may_factor=route.finish is not Finish.STEPS,
        may_refine=route.finish is not Finish.FACTOR,
    )
    if patience.any():
        optimize(gram, problem, dual, ledger, aims, budget, largest or int(sizes.max()))
    for k in (outcomes == _UNSOLVED).nonzero()[0]:
        _start(method, gram, problem, dual, ledger, int(k), budget)
        patience[k] = math.inf
    if _UNSOLVED in outcomes:
        optimize(gram, problem, dual, ledger, aims, budget, largest or int(sizes.max()))

    found: Any = Certificate(*reports.T)  # each field is an array
    gaps = np.where(
        (outcomes == Outcome.INDEFINITE.value) | (not aims.is_definite), np.nan, np.fmin(found.gap, np.inf)
    )
    if problem.excess_bits:
        is_capped = ~(found.objective < _UNUSED_BOUND * problem.costs.min())
        gaps[is_capped], outcomes[is_capped & (outcomes <= Outcome.SETTLED)] = np.inf, Outcome.ROUNDING
    norms, bits = np.sqrt(found.squared_norm), np.zeros(count)
    solution = Solution(dual, found.intercept, found.objective, norms, gaps, ledger.rounds, outcomes, bits)
    if route.finish is Finish.PRECISE:
        gaps[:], outcomes[:] = np.inf, Outcome.ROUNDING
    is_doubtful = outcomes == Outcome.ROUNDING.value
    if not budget.fair_gap and route.finish is None:
        is_doubtful |= (outcomes == Outcome.CERTIFIED.value) & strategy.wants_more_digits(sizes, found)
    for k in is_doubtful.nonzero()[0]:
        own = slice(starts[k], starts[k + 1])
        improve_precisely(gram, problem, own, Certificate(*reports[k]), solution, int(k), budget)
    return solution


def _plan(
    gram: Gram, problem: DualProblem, sizes: Indices, budget: Budget, route: Route
) -> tuple[Start, Floats]:
    """The start that suits these problems, and for each the work that SMO may spend before it takes over."""
    if route.start is not None:
        return route.start, np.full(len(sizes), math.inf if route.start is Start.SMO else 0.0)
    if (
        isinstance(gram.kernel, ScaledSeries) and sizes.max() > strategy.SMALL
    ):  # they all require a polynomial
        if gram.source.form == SPARSE:
            patience = strategy.patience_before_sparse_descent(sizes, sparse_descent.monomials_a_row(gram))
            return Start.SPARSE_DESCENT, np.where(
                sparse_descent.applies_to(gram, sizes, budget.memory), patience, math.inf
            )
        if not (problem.fit_intercept or problem.tube):
            return Start.WORKING_SETS, np.where(sizes > strategy.SMALL, 0.0, math.inf)
        if not problem.is_hard and (applies := admm.applies_to(gram, sizes, budget.memory)).any():
            up, down = (
                np.add.reduceat(bound, sizes.cumsum() - sizes) for bound in (problem.high, -problem.low)
            )
            shares = np.minimum(up, down) / (up + down)
            patience = strategy.patience_before_admm(sizes, admm.monomial_count(gram), shares)
            return Start.ADMM, np.where(applies, patience, math.inf)
    return Start.SMO, np.full(len(sizes), math.inf)


def _start(
    method: Start, gram: Gram, problems: DualProblem, duals: Floats, ledger: Ledger, k: int, budget: Budget
) -> None:
    """Run a special start on problem k, and enter what it achieved in the ledger."""
    places = np.arange(ledger.starts[k], ledger.starts[k + 1])
    places = places[np.argsort(problems.rows[places], kind="stable")]  # the operator's order is random
    problem, dual = problems.part(places), duals[places]
    if problem.size < gram.size:
        gram = Gram(gram.X[problem.rows], gram.kernel)
        problem = problem._replace(rows=np.arange(problem.size))
    budget = replace(budget)
    budget.iterations = int(ledger.rounds[k])
    found, is_near = None, False
    with suppress(LimitReachedError):
        budget.check()
        if method is Start.SPARSE_DESCENT:
            found = sparse_descent.descend(gram, problem, dual, budget)
        elif method is Start.WORKING_SETS:
            found, is_near = _by_working_sets(gram, problem, dual, budget)
        else:
            is_near = admm.start(gram, problem, dual, budget)
    if dual.any():  # otherwise SMO must have the rounds, so that there is a model at all
        duals[places], ledger.rounds[k] = dual, budget.iterations
    ledger.start_work[k] = strategy.start_work(problem.size, min(gram.dimension, problem.size)) * is_near
    if found is not None:
        ledger.certificates[k] = found
        if found.gap <= budget.tolerance:
            ledger.outcomes[k] = Outcome.CERTIFIED
        elif found.gap <= budget.fair_gap and found.violation <= budget.fair_violation:
            ledger.outcomes[k] = Outcome.SETTLED if method is Start.SPARSE_DESCENT else Outcome.UNSOLVED
        elif method is Start.SPARSE_DESCENT and budget.iterations >= budget.max_iterations:
            ledger.outcomes[k] = Outcome.ITERATION_LIMIT
        elif method is Start.SPARSE_DESCENT and budget.is_late():  # its own certificate is far cheaper
            ledger.outcomes[k] = Outcome.TIME_LIMIT


def _by_working_sets(
    gram: Gram, problem: DualProblem, dual: Floats, budget: Budget
) -> tuple[Certificate | None, bool]:
    """A certificate if the sweeps went on to one, and whether `dual` is near the optimum."""
    has_admm = not problem.is_hard and bool(admm.applies_to(gram, np.array([problem.size]), budget.memory)[0])
    if crowded := strategy.most_free_variables(problem.size, gram.dimension, admm_follows=has_admm):
        sets = working_sets.WorkingSets(gram, problem, dual, budget)
        if sets.start(crowded) or not has_admm:
            return sets.refine(), True
        del sets  # its matrix makes room for the monomials
    return None, admm.start(gram, problem, dual, budget)
