"""The compiled solver from the top: start, certify, and improve by whichever finish is cheaper."""

import math

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.budget import Status
from svmcurves._solver.certificate import Certificate
from svmcurves._solver.dual import costs, rows
from svmcurves._solver.dual.active_set import optimize_pool
from svmcurves._solver.dual.fields import assess, update_rough_fields
from svmcurves._solver.dual.job import Job
from svmcurves._solver.dual.smo import FACTOR, OTHER_START, descend, load_gradient
from svmcurves._solver.gram.tiles import Source
from svmcurves._solver.intrinsics import Struct, mutable
from svmcurves._solver.jit import entry, inner
from svmcurves._solver.meter import is_stopped
from svmcurves._solver.problem import DualProblem, balance, is_free, pull

_FIRST_SHIFT = 1e-12  # makes a singular matrix factorable; the null directions then run to a bound
_LAST_SHIFT = 1e-4  # covers a matrix from single precision; one that needs more is indefinite
_SINGLE_DIGITS = 1e-5  # the most by which SMO can cut the violation before its gradient is rounding
_HOPELESS_ROUNDING = 1e-5  # of a field; the precise path must take over
_HOPELESS_BOUND = 1e10  # a hard margin is then under 1e-5 of a row's length
_MISLED = 1e-5  # of the dual objective; if SMO loses this much, single precision has misled it
_STALLS = 4  # rounds without progress after which a method is given up
_GAP_GAIN, _VIOLATION_GAIN = 0.7, 0.3  # a round has made progress if it cuts either to this share
_SHIFT_GROWTH = 100  # after a breakdown, so that four more tries reach the last shift
_OVERSHOOT = 0.2  # SMO aims this far below the gap, since another certificate costs more than its steps


class Ledger(Struct):
    """One entry for each problem of a call. A problem is solved if its status is UNSOLVED."""

    starts: Indices  # where its variables begin, and last where all end
    patience: Floats  # the cost of another start, to which SMO hands it if that seems cheaper
    start_work: Floats  # that another start has spent on it
    statuses: Indices
    rounds: Indices
    certificates: Floats


@entry
def solve_each(given: Job, problems: DualProblem, duals: Floats, ledger: Ledger) -> None:
    """Optimize problems whose variables lie side by side, in place. Nonzero values are a warm start."""
    job = mutable(given)
    meter = job.tiles.meter
    for k in range(len(ledger.statuses)):
        if ledger.statuses[k] != Status.UNSOLVED.value or not ledger.patience[k]:
            continue
        job.aims.is_definite = given.aims.is_definite
        begin(job, given.tiles.source, problems, duals, slice(ledger.starts[k], ledger.starts[k + 1]))
        meter.rounds, meter.work = ledger.rounds[k], ledger.start_work[k]
        ledger.statuses[k] = _optimize(job, ledger.patience[k], ledger.certificates[k]).value
        ledger.rounds[k] = meter.rounds


@inner
def begin(job: Job, source: Source, problems: DualProblem, duals: Floats, part: slice) -> None:
    """Turn the job to the problem whose variables are this `part` of all."""
    problem = job.problem
    problem.rows, problem.targets = problems.rows[part], problems.targets[part]
    problem.low, problem.high, job.dual = problems.low[part], problems.high[part], duals[part]
    own, size, total = job.tiles.source, len(job.dual), 0.0
    own.form, own.cost, own.unit = source.form, source.cost, source.unit
    own.matrix, own.places = source.matrix, source.places
    for i in range(size):
        job.everyone.members[i] = i
        job.lengths[i] = source.lengths[job.problem.rows[i]]
        job.counted[i] = job.rough_counted[i] = job.rough_fields[i] = 0.0
        total += math.sqrt(job.lengths[i])
    job.typical_diagonal = (total / size) ** 4.0 if total else 1.0  # a mean that outliers hardly move
    job.tracked_count = job.held_cells = job.steps = job.factor.used = 0
    job.intercept = job.drift = job.rough_total = 0.0
    job.step_work = job.factor_work = job.tiles.meter.reserve = 0.0
    job.factor.shift = _FIRST_SHIFT
    record = job.record
    record.shortfall, record.violation, record.bound = math.inf, math.inf, -math.inf
    record.factor_stalls = record.step_stalls = 0
    rows.reset(job, job.everyone, size)
    balance(job.problem, job.dual)


@inner
def _optimize(job: Job, patience: float, report: Floats) -> Status:
    """Leaves the last certificate in `report`."""
    aims, meter = job.aims, job.tiles.meter
    job.step_work = meter.work
    uses_factor = has_start = meter.work > 0
    if not has_start:
        update_rough_fields(job)
        floor, most_work = costs.first_floor(job), costs.longest_descent(job)
        load_gradient(job, job.rough_fields)
        following = descend(job, floor, most_work, 0.0, patience)
        if following == OTHER_START and not is_stopped(meter):
            return Status.UNSOLVED
        uses_factor = following == FACTOR

    allowance, quota = math.inf, costs.factor_quota(job)
    while True:
        found = assess(job)
        for slot in range(len(report)):
            report[slot] = found[slot]
        is_accurate = found.violation <= aims.fair_violation
        is_certified = found.gap <= aims.gap and aims.is_definite
        if is_accurate and (_shortfall(job, found) <= costs.finishing_gap(job) or not aims.is_definite):
            return Status.CERTIFIED if aims.is_definite else Status.INDEFINITE

        has_stalled = _note_progress(job, found, uses_factor)
        free, violators = _count_unsettled(job)
        fits = costs.factor_fits(job, free)
        can_factor = fits and aims.may_factor and aims.is_definite and job.record.factor_stalls < _STALLS
        # Rounding that stops the factor would stop SMO too.
        can_step = aims.may_refine and max(job.record.step_stalls, job.record.factor_stalls) < _STALLS
        is_stuck = (has_stalled and is_certified) or _is_hopeless(job, found) or not (can_factor or can_step)
        if is_stuck or is_stopped(meter):
            return _status(job, found, fits)

        if uses_factor:
            uses_factor = can_factor and (meter.work < quota or not can_step)
        else:
            uses_factor = can_factor and (
                has_stalled or not can_step or costs.factor_pays(job, free, violators)
            )
            quota = costs.factor_quota(job)
        if is_accurate and found.gap <= aims.fair_gap:
            allowance = min(allowance, costs.finishing_allowance(job))
            if meter.work + uses_factor * costs.factor_work(job, free, violators) > allowance:
                return Status.CERTIFIED if is_certified else Status.SETTLED
        if uses_factor:
            _by_factor(job, found, free, min(allowance, quota) if can_step else allowance)
        else:
            _by_steps(job, found, allowance, job.factor_work / 2 if can_factor else math.inf)


@inner
def _by_factor(job: Job, found: Certificate, free: int, most_work: float) -> None:
    meter = job.tiles.meter
    before, meter.reserve = meter.work, job.tiles.source.cost * free * job.tracked_count
    if not optimize_pool(job, found.rounding, most_work):
        job.factor.shift *= _SHIFT_GROWTH
        job.record.bound = -math.inf  # a breakdown is no stall
        job.aims.is_definite = job.factor.shift < 2 * _LAST_SHIFT
    job.factor_work += meter.work - before


@inner
def _by_steps(job: Job, found: Certificate, most_work: float, owed_work: float) -> None:
    """SMO from the exact gradient. The gap falls about as the violation does."""
    job.factor.used = 0
    floor = found.violation * min(_OVERSHOOT * costs.finishing_gap(job) / _shortfall(job, found), 0.1)
    floor = max(
        floor if job.aims.is_definite else job.aims.fair_violation / 2, _SINGLE_DIGITS * found.violation
    )
    load_gradient(job, job.fields)
    descend(job, floor, min(most_work, costs.longest_descent(job)), owed_work, math.inf)


@inner
def _note_progress(job: Job, found: Certificate, by_factor: bool) -> bool:
    """Enter a certificate in the record. True if the finish that led to it has stalled."""
    record, shortfall = job.record, _shortfall(job, found)
    noise = 1e-13 * abs(found.bound) + found.rounding * found.rounding / job.tiles.source.rounding
    has_gained = shortfall < _GAP_GAIN * record.shortfall
    has_gained |= 0 < found.violation < _VIOLATION_GAIN * record.violation
    if by_factor:  # the gap can wander while an active set climbs
        has_gained |= found.bound > record.bound + noise
        record.factor_stalls = 0 if has_gained else record.factor_stalls + 1
    else:
        has_gained |= record.bound == -math.inf
        record.step_stalls = 0 if has_gained else record.step_stalls + 1
        if not found.bound >= max(record.bound, 0.0) * (1 - _MISLED):
            record.step_stalls = _STALLS
    record.shortfall = min(record.shortfall, shortfall)
    record.violation = min(record.violation, found.violation)
    record.bound = max(record.bound, found.bound)
    return not has_gained


@inner
def _count_unsettled(job: Job) -> tuple[int, int]:
    """The free variables, and the others that violate the optimality conditions."""
    problem, free, violators = job.problem, 0, 0
    for i in job.tracked[: job.tracked_count]:
        if is_free(problem, i, job.dual[i]):
            free += 1
        else:
            violators += pull(problem, i, job.dual[i], problem.targets[i] - job.fields[i] - job.intercept) > 0
    return free, violators


@inner
def _is_hard(job: Job) -> bool:
    return math.isinf(job.problem.high[0] - job.problem.low[0])


@inner
def _shortfall(job: Job, found: Certificate) -> float:
    """A hard margin's gap is that of a multiple of the model, so the model's own margins count too."""
    return max(found.gap, found.violation / 10 * _is_hard(job))


@inner
def _is_hopeless(job: Job, found: Certificate) -> bool:
    has_diverged = _is_hard(job) and found.bound * job.typical_diagonal > _HOPELESS_BOUND
    return has_diverged or not found.rounding < max(_HOPELESS_ROUNDING, job.aims.fair_gap)


@inner
def _status(job: Job, found: Certificate, factor_fits: bool) -> Status:
    """Of a problem that can be taken no further."""
    aims, meter = job.aims, job.tiles.meter
    if found.gap <= aims.gap and aims.is_definite:
        return Status.CERTIFIED
    if is_stopped(meter):
        return Status.TIME_LIMIT if meter.is_late else Status.ITERATION_LIMIT
    if not aims.is_definite:
        return Status.INDEFINITE
    if found.gap <= aims.fair_gap:
        return Status.SETTLED
    return Status.ROUNDING if factor_fits else Status.MEMORY_LIMIT
