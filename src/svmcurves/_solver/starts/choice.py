"""Which special start a problem allows, and running it. `strategy.py` says what each one costs."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget, LimitReachedError, Status
from svmcurves._solver.certificate import Certificate
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.native.statuses import SMALL
from svmcurves._solver.native.tiles import SPARSE
from svmcurves._solver.problem import DualProblem
from svmcurves._solver.starts import admm, sparse_descent, working_sets
from svmcurves._solver.strategy import Start
from svmcurves._solver.workspace import Ledger


def choose_start(
    gram: Gram, problems: DualProblem, sizes: Indices, budget: Budget, named: Start | None = None
) -> tuple[Start, Floats]:
    """The start that suits these problems, and for each the work that SMO may spend before it takes over."""
    endless = np.full(len(sizes), math.inf)
    if named is not None:
        return named, endless if named is Start.SMO else np.zeros(len(sizes))
    if not gram.kernel.series or sizes.max() <= SMALL:
        return Start.SMO, endless
    if gram.source.form == SPARSE:
        patience = strategy.patience_before_sparse_descent(sizes, sparse_descent.monomials_a_row(gram))
        applies = sparse_descent.applies_to(gram, sizes, budget.memory)
        return Start.SPARSE_DESCENT, np.where(applies, patience, endless)
    if not problems.fit_intercept and problems.is_one_signed:
        return Start.WORKING_SETS, np.where(sizes > SMALL, 0.0, endless)
    applies = admm.applies_to(gram, sizes, budget.memory)
    if problems.is_hard or not applies.any():
        return Start.SMO, endless
    up = np.add.reduceat(problems.high, sizes.cumsum() - sizes)
    down = np.add.reduceat(-problems.low, sizes.cumsum() - sizes)
    rare_shares = np.minimum(up, down) / (up + down)
    patience = strategy.patience_before_admm(sizes, admm.monomial_count(gram), rare_shares)
    return Start.ADMM, np.where(applies, patience, endless)


def run_start(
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
        found, is_near = _STARTS[method](gram, problem, dual, budget)
    if dual.any():  # otherwise SMO must have the rounds, so that there is a model at all
        duals[places], ledger.rounds[k] = dual, budget.iterations
    if is_near:
        ledger.start_work[k] = strategy.start_work(problem.size, min(gram.dimension, problem.size))
    if found is not None:
        ledger.certificates[k] = found
        ledger.statuses[k] = _status(found, budget, may_settle=not is_near)


def _status(found: Certificate, budget: Budget, *, may_settle: bool) -> Status:
    """A start's own certificate is far cheaper than the compiled solver's, so it also serves at a limit."""
    if found.gap <= budget.tolerance:
        return Status.CERTIFIED
    if may_settle and found.gap <= budget.fair_gap and found.violation <= budget.fair_violation:
        return Status.SETTLED
    if budget.iterations >= budget.max_iterations:
        return Status.ITERATION_LIMIT
    return Status.TIME_LIMIT if budget.is_late() else Status.UNSOLVED


# A certificate if the start went on to one, and whether the active set can finish from where it ended.
_Attempt = tuple[Certificate | None, bool]


def _by_admm(gram: Gram, problem: DualProblem, dual: Floats, budget: Budget) -> _Attempt:
    return None, admm.start(gram, problem, dual, budget)


def _by_sparse_descent(gram: Gram, problem: DualProblem, dual: Floats, budget: Budget) -> _Attempt:
    return sparse_descent.descend(gram, problem, dual, budget), False


def _by_working_sets(gram: Gram, problem: DualProblem, dual: Floats, budget: Budget) -> _Attempt:
    has_admm = not problem.is_hard and bool(admm.applies_to(gram, np.array([problem.size]), budget.memory)[0])
    if crowded := strategy.most_free_variables(problem.size, gram.dimension, admm_follows=has_admm):
        sets = working_sets.WorkingSets(gram, problem, dual, budget)
        if sets.start(crowded) or not has_admm:
            return sets.refine(), True
        del sets  # its matrix makes room for the monomials
    return _by_admm(gram, problem, dual, budget)


_STARTS = {
    Start.ADMM: _by_admm,
    Start.SPARSE_DESCENT: _by_sparse_descent,
    Start.WORKING_SETS: _by_working_sets,
}
