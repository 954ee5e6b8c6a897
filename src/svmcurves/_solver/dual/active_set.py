"""The exact finish: a feasible block active-set method in double precision.

Between two certificates it works on a pool: the factor's members, and the likeliest entrants. A free variable
need not be a member. So a degenerate optimum, with more of them than features, keeps the factor small.
"""

import math

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.blas import add_multiple, copy
from svmcurves._solver.dual import costs
from svmcurves._solver.dual.factor import close_gaps, extend, forward_substitute, newton_steps
from svmcurves._solver.dual.fields import CURRENT
from svmcurves._solver.dual.job import ABSENT, Job
from svmcurves._solver.gram.tiles import fill_rows
from svmcurves._solver.jit import inner
from svmcurves._solver.meter import is_stopped, spend
from svmcurves._solver.problem import is_free, pull, side_of

_ROUNDS = 40  # on one pool; by then a row outside it is likely to matter more
_MOST_NEWCOMERS = 64  # in a round; more would mostly be rejected again
_MOST_WATCHED = 1600  # variables in the pool beside the members
_LEAST_PULL = 1e-13  # below it, or below the fields' rounding, a pull is noise


@inner
def optimize_pool(job: Job, rounding: float, most_work: float) -> bool:
    """Improve the dual values, given up-to-date fields. False if the factor breaks down."""
    factor, pool, meter = job.factor, job.pool, job.tiles.meter
    entering = 0 if factor.used else _choose_founders(job)
    _choose_pool(job, entering)
    noise, last_miss, is_regular = max(_LEAST_PULL, rounding), math.inf, True
    for _ in range(_ROUNDS):
        if is_stopped(meter) or meter.work > most_work:
            break
        meter.rounds += 1
        if factor.used:
            miss = _update_intercept(job)
            entering = _choose_entrants(job, noise)
            # A further step without entrants takes out what the factor's shift left.
            if not entering and not rounding < miss < last_miss / 2:
                break
            last_miss = math.inf if entering else miss
        if factor.used + entering > len(factor.upper):
            factor.used = 0  # the next pool founds a larger one
            break
        if not _learn_rows(job, job.picks[:entering]):
            break
        first_newcomer = factor.used if factor.used else entering
        copy(job.picks[:entering], factor.slots[factor.used :])
        is_regular = extend(job, entering)
        if not is_regular:
            factor.used = 0
            break
        _load_gradient(job)
        newton_steps(job, first_newcomer)
        close_gaps(job)
        _update_fields(job)
        if not factor.used:
            break
    for k in range(pool.size):
        job.fields[pool.members[k]], job.states[pool.members[k]] = pool.fields[k], CURRENT
    return is_regular


@inner
def _choose_founders(job: Job) -> int:
    """Pick a new factor's members: free variables, with the likely leavers last, where removal is cheap."""
    problem, dual, count = job.problem, job.dual, 0
    worst, worst_pull = job.tracked[0], -math.inf
    for i in job.tracked[: job.tracked_count]:
        if is_free(problem, i, dual[i]):
            room = min(abs(dual[i]), min(problem.high[i] - dual[i], dual[i] - problem.low[i]))
            job.picks[count], job.keys[count] = i, room * job.lengths[i]
            count += 1
        own = pull(problem, i, dual[i], problem.targets[i] - job.fields[i] - job.intercept)
        if own > worst_pull:
            worst, worst_pull = i, own
    if count == 0:  # one member must define the intercept
        job.picks[0], count = worst, 1
    founders = costs.factor_size(job, count)
    _sort_largest(job.keys[:count], job.picks, founders)
    # An odd multiple of 8 keeps the rows from colliding in the processor's cache.
    capacity = min(int(1.15 * founders) + 200, len(dual) + 16) // 16 * 16 + 8
    capacity = min(capacity, costs.largest_factor(job))
    job.factor.upper = job.room[job.held_cells :][: capacity * capacity].reshape(capacity, capacity)
    return founders


@inner
def _choose_pool(job: Job, founders: int) -> None:
    """The members or the founders, and then the tracked variables that are pulled hardest."""
    problem, factor, pool = job.problem, job.factor, job.pool
    tracked = job.tracked[: job.tracked_count]
    first = job.picks[:founders] if founders else factor.slots[: factor.used]
    for i in tracked:
        pool.places[i] = ABSENT
    for k in range(len(first)):
        pool.members[k], pool.places[first[k]] = first[k], k
    others, count, violators = pool.members[len(first) :], 0, 0
    for i in tracked:
        if pool.places[i] == ABSENT:
            residual = problem.targets[i] - job.fields[i] - job.intercept
            others[count], job.keys[count] = i, pull(problem, i, job.dual[i], residual)
            violators += job.keys[count] > 0
            count += 1
    room = job.room[job.held_cells + factor.upper.size :]
    watched = min(min(count, 60 + len(first) // 3 + 3 * violators), _MOST_WATCHED)
    watched = min(watched, len(room) // len(factor.upper) - len(first))
    if watched < count:
        _sort_largest(job.keys[:count], others, watched)
    pool.size, pool.known_count = len(first) + watched, 0
    known_rows = min(pool.size, len(room) // pool.size)
    pool.known = room[: known_rows * pool.size].reshape(known_rows, pool.size)
    for k in range(pool.size):
        i = pool.members[k]
        pool.places[i], pool.rows[k], pool.known_at[k] = k, problem.rows[i], ABSENT
        pool.fields[k], pool.counted[k] = job.fields[i], job.dual[i]
    spend(job.tiles.meter, 10.0 * len(tracked))
    if not founders:
        _learn_rows(job, first)


@inner
def _learn_rows(job: Job, variables: Indices) -> bool:
    """Give these variables their sides, and their kernel rows against the pool. False if there is no room."""
    problem, pool, tiles, missing, count = job.problem, job.pool, job.tiles, job.wanted, 0
    if pool.known_count + len(variables) > len(pool.known) < pool.size:
        return False
    for i in variables:
        k = pool.places[i]
        job.sides[i] = side_of(problem, i, job.dual[i], problem.targets[i] - pool.fields[k] - job.intercept)
        if pool.known_at[k] == ABSENT:
            pool.known_at[k], missing[count] = pool.known_count + count, pool.rows[k]
            count += 1
    is_first = pool.known_count == 0  # the pool begins with the first variables whose rows it learns
    if not fill_rows(
        tiles, missing[:count], pool.rows[: pool.size], pool.known[pool.known_count :], is_first
    ):
        return False
    pool.known_count += count
    return True


@inner
def _residual(job: Job, i: int) -> float:
    """Of a member, from its own edge of the tube."""
    target = job.problem.targets[i] - job.sides[i] * job.problem.tube
    return float(target - job.pool.fields[job.pool.places[i]] - job.intercept)


@inner
def _update_intercept(job: Job) -> float:
    """Set it to what the members ask for. Returns the largest residual that they are left with."""
    members = job.factor.slots[: job.factor.used]
    total, lowest, highest = 0.0, math.inf, -math.inf
    for i in members:
        residual = _residual(job, i)
        total += residual
        lowest, highest = min(lowest, residual), max(highest, residual)
    shift = total / len(members) if job.problem.fit_intercept else 0.0
    job.intercept += shift
    return max(highest - shift, shift - lowest)


@inner
def _choose_entrants(job: Job, noise: float) -> int:
    """Pick the worst violators outside the factor, with each pull measured against its row's length."""
    problem, factor, pool, is_member, count = job.problem, job.factor, job.pool, job.wanted, 0
    for k in range(pool.size):
        is_member[k] = False
    for i in factor.slots[: factor.used]:
        is_member[pool.places[i]] = True
    for k in range(pool.size):
        i = pool.members[k]
        own = pull(problem, i, job.dual[i], problem.targets[i] - pool.fields[k] - job.intercept)
        if own > noise and not is_member[k]:
            job.picks[count] = i
            job.keys[count] = own / math.sqrt(job.lengths[i] * job.lengths[i] + 0.1 * job.typical_diagonal)
            count += 1
    entering = min(count, min(8 + factor.used // 4, _MOST_NEWCOMERS))
    entering = min(entering, max(costs.largest_factor(job) - factor.used, 1))
    _sort_largest(job.keys[:count], job.picks, entering)
    spend(job.tiles.meter, 10.0 * pool.size + 2000)
    return entering


@inner
def _load_gradient(job: Job) -> None:
    factor = job.factor
    for k in range(factor.used):
        factor.descent[k], factor.ones[k] = _residual(job, factor.slots[k]), 1.0
    forward_substitute(factor.upper, factor.descent[: factor.used])
    if job.problem.fit_intercept:
        forward_substitute(factor.upper, factor.ones[: factor.used])


@inner
def _update_fields(job: Job) -> None:
    pool = job.pool
    for k in range(pool.size):
        i = pool.members[k]
        change = job.dual[i] - pool.counted[k]
        if change:
            add_multiple(change, pool.known[pool.known_at[k]], pool.fields[: pool.size])
            pool.counted[k] = job.dual[i]
            job.drift += (change * job.lengths[i]) ** 2
    spend(job.tiles.meter, 0.4 * job.factor.used * (pool.size + job.factor.used))


@inner
def _sort_largest(keys: Floats, items: Indices, count: int) -> None:
    """Bring the `count` items with the largest keys to the front in order, by a partial quicksort."""
    first, last = 0, len(keys)
    while first < count:
        if last - first <= 1:  # the next stretch ends at the next pivot, which is marked
            first = last
            while first < count and keys[first] == math.inf:
                first += 1
            last = first
            while last < len(keys) and keys[last] != math.inf:
                last += 1
            continue
        middle = (first + last) // 2
        pivot, item, split = keys[middle], items[middle], first
        keys[middle], items[middle] = keys[last - 1], items[last - 1]
        for k in range(first, last - 1):
            if keys[k] > pivot or (keys[k] == pivot and k % 2):  # equal keys go to both sides
                keys[k], keys[split] = keys[split], keys[k]
                items[k], items[split] = items[split], items[k]
                split += 1
        keys[last - 1], items[last - 1] = keys[split], items[split]
        keys[split], items[split] = math.inf, item
        last = split
