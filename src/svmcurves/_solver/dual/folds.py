"""Cross-validation by SMO alone: a loose fit to all rows, from which each fold starts.

A held-out row keeps its variable, with both bounds at zero. SMO then keeps its field up to date for free.
"""

import math

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.blas import copy
from svmcurves._solver.budget import Status
from svmcurves._solver.dual import costs
from svmcurves._solver.dual.driver import begin
from svmcurves._solver.dual.fields import update_rough_fields
from svmcurves._solver.dual.job import Job
from svmcurves._solver.dual.smo import OTHER_START, cancel_excess, descend, load_gradient
from svmcurves._solver.intrinsics import Struct, mutable
from svmcurves._solver.jit import entry, inner
from svmcurves._solver.meter import is_stopped
from svmcurves._solver.problem import AT_BOUND, DualProblem

_SINGLE_ROUNDING = 1e-7  # of a kernel value, relative to its rows' lengths


class FoldLedger(Struct):
    """What the folds of problems that lie side by side are given, and what they leave."""

    starts: Indices  # where each problem's variables begin, and last where all end
    patience: Floats  # for each problem, the work of refitting one fold by the general solver
    shares: Floats  # [fold, row of the Gram operator]: the row's cost in the fold over its whole cost
    tolerance: float  # the violation at which SMO stops
    duals: Floats  # [fold, variable]
    values: Floats  # [fold, variable]: the field with the intercept
    intercepts: Floats  # [fold, problem]
    low: Floats  # this and the next are scratch, for a fold's bounds
    high: Floats


@entry
def solve_each_fold(given: Job, problems: DualProblem, duals: Floats, ledger: FoldLedger) -> int:
    """`duals` hold a start in any units, and end as the fits to all rows.

    The status is UNSOLVED as soon as a problem proves better left to the general solver.
    """
    job, status = mutable(given), Status.SETTLED.value
    problem, meter = job.problem, job.tiles.meter
    for k in range(len(ledger.patience)):
        own = slice(ledger.starts[k], ledger.starts[k + 1])
        begin(job, given.tiles.source, problems, duals, own)
        meter.work, meter.rounds = 0.0, 0
        most_work = len(ledger.shares) * ledger.patience[k]
        if not _fit_all_rows(job, ledger.tolerance, most_work):
            return Status.UNSOLVED.value
        whole, intercept = job.dual, job.intercept
        problem.low, problem.high = ledger.low[: len(whole)], ledger.high[: len(whole)]
        for fold in range(len(ledger.shares)):
            job.dual, job.intercept, meter.rounds = ledger.duals[fold, own], intercept, 0
            _seed(job, whole, problems.low[own], problems.high[own], ledger.shares[fold])
            _converge(job, ledger.tolerance, most_work, math.inf, ledger.values[fold, own])
            ledger.intercepts[fold, k] = job.intercept
            if meter.work >= most_work:
                return Status.UNSOLVED.value
            if is_stopped(meter):
                status = Status.ITERATION_LIMIT.value
    return status


@inner
def _fit_all_rows(job: Job, tolerance: float, most_work: float) -> bool:
    """Leaves the fields in `job.fields`. False if SMO is too slow, or single precision too coarse."""
    size, support = len(job.dual), 0
    for i in range(size):
        support += job.dual[i] != 0
    if costs.ROUGH_COST * job.tiles.source.cost * support * size > most_work:
        return False
    update_rough_fields(job)
    _rescale(job)
    load_gradient(job, job.rough_fields)
    if not _converge(job, tolerance, most_work / 2, most_work / 4, job.fields):
        return False
    terms = 0.0
    for i in range(size):
        job.fields[i] -= job.intercept
        terms += (job.dual[i] * job.everyone.diagonal[i]) ** 2
    return _SINGLE_ROUNDING * math.sqrt(terms) < tolerance


@inner
def _rescale(job: Job) -> None:
    """To the multiple of the start that has the best dual objective within the bounds."""
    problem, dual, fields = job.problem, job.dual, job.rough_fields
    linear, quadratic, factor = 0.0, 0.0, math.inf
    for i in range(len(dual)):
        if dual[i]:
            linear += dual[i] * problem.targets[i] - problem.tube * abs(dual[i])
            quadratic += dual[i] * fields[i]
            factor = min(factor, (problem.high[i] if dual[i] > 0 else problem.low[i]) / dual[i])
    if quadratic > 0:
        factor = min(factor, max(linear, 0.0) / quadratic)
    factor = factor if factor < math.inf else 0.0
    for i in range(len(dual)):
        fields[i] *= factor
        dual[i] = _within(factor * dual[i], problem.low[i], problem.high[i])


@inner
def _within(value: float, low: float, high: float) -> float:
    return high if value > high * AT_BOUND else low if value < low * AT_BOUND else value


@inner
def _seed(job: Job, whole: Floats, low: Floats, high: Floats, shares: Floats) -> None:
    """Give the fold its bounds, and as its start the nearest that they allow to the fit to all rows."""
    problem, dual, excess, total = job.problem, job.dual, 0.0, 0.0
    for i in range(len(dual)):
        share = shares[problem.rows[i]]
        problem.low[i] = share * low[i] if share else 0.0
        problem.high[i] = share * high[i] if share else 0.0
        dual[i] = _within(whole[i], problem.low[i], problem.high[i])
        excess += dual[i]
        total += abs(whole[i])
    copy(whole, job.rough_counted)
    copy(job.fields[: len(dual)], job.rough_fields)
    update_rough_fields(job)
    load_gradient(job, job.rough_fields)
    if problem.fit_intercept:
        cancel_excess(job, excess, (1 - AT_BOUND) * total)


@inner
def _converge(job: Job, tolerance: float, most_work: float, patience: float, values: Floats) -> bool:
    """Descend, and read each field with its intercept off the gradient. False if that took too long."""
    problem, before = job.problem, job.intercept
    following = descend(job, tolerance, most_work, math.inf, patience)
    for i in range(len(job.dual)):
        residual = job.sides[i] * problem.tube - job.everyone.gradient[i]
        values[i] = problem.targets[i] - residual + (job.intercept - before)
    return following != OTHER_START and job.tiles.meter.work < most_work
