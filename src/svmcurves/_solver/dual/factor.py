"""A Cholesky factor that follows the free variables as they come and go, and Newton's steps on them."""

import math

from svmcurves._core.types import Floats
from svmcurves._solver import blas
from svmcurves._solver.blas import add_multiple, dot
from svmcurves._solver.dual.job import ABSENT, Factor, Job
from svmcurves._solver.jit import inner
from svmcurves._solver.meter import spend

_PANEL = 192  # columns that are factored at once: enough for BLAS, and few enough for Ctrl-C


@inner
def extend(job: Job, count: int) -> bool:
    """Factor the `count` slots after those in use, whose kernel rows the pool knows. False on a breakdown."""
    factor = job.factor
    pool = job.pool
    meter = job.tiles.meter
    upper = factor.upper
    slots = factor.slots
    last = factor.used + count
    constant = job.typical_diagonal * job.problem.fit_intercept
    columns = job.wanted
    while factor.used < last and not meter.is_late:
        old, new = factor.used, min(factor.used + _PANEL, last)
        for j in range(new - old):
            columns[j] = pool.places[slots[old + j]]
        for i in range(new):
            row = upper[i, old:new]
            known = pool.known[pool.known_at[pool.places[slots[i]]]]
            for j in range(len(row)):
                row[j] = known[columns[j]] + constant
        for i in range(old, new):
            upper[i, i] += factor.shift * max(upper[i, i], 1e-6 * job.typical_diagonal)
        spend(meter, (new - old) * new * (1 + new / 25))
        if not blas.extend_cholesky(upper, old, new):
            return False
        factor.used = new
    return True


@inner
def forward_substitute(upper: Floats, vector: Floats) -> None:
    """vector ← R⁻ᵀ vector."""
    for i in range(len(vector)):
        vector[i] /= upper[i, i]
        add_multiple(-vector[i], upper[i, i + 1 :], vector[i + 1 :])


@inner
def back_substitute(upper: Floats, vector: Floats, stop: int) -> None:
    """vector ← R⁻¹ vector, for the slots from `stop` on; they do not depend on earlier ones."""
    for i in range(len(vector) - 1, stop - 1, -1):
        vector[i] = (vector[i] - dot(upper[i, i + 1 :], vector[i + 1 :])) / upper[i, i]


@inner
def remove(factor: Factor, slot: int) -> None:
    """Rotate a member's row into those below it, and leave a unit row in its slot."""
    upper, size = factor.upper, factor.used
    spare = upper[slot]
    for i in range(slot + 1, size):
        if factor.slots[i] == ABSENT:
            continue
        pivot = math.sqrt(upper[i, i] * upper[i, i] + spare[i] * spare[i])
        cosine, sine = upper[i, i] / pivot, spare[i] / pivot
        row, rest = upper[i, i:size], spare[i:size]
        for j in range(len(row)):
            row[j], rest[j] = cosine * row[j] + sine * rest[j], cosine * rest[j] - sine * row[j]
        for solved in (factor.descent, factor.ones):
            own, other = solved[i], solved[slot]
            solved[i], solved[slot] = cosine * own + sine * other, cosine * other - sine * own
    for j in range(slot, size):
        spare[j] = j == slot
    factor.descent[slot] = factor.ones[slot] = 0.0
    factor.slots[slot] = ABSENT


@inner
def close_gaps(job: Job) -> None:
    factor = job.factor
    kept = job.wanted
    count = 0
    for i in range(factor.used):
        kept[count] = i
        count += factor.slots[i] != ABSENT
    first_moved = 0
    while first_moved < count and kept[first_moved] == first_moved:
        first_moved += 1
    for i in range(count):
        source, target = factor.upper[kept[i]], factor.upper[i]
        for j in range(max(i, first_moved), count):
            target[j] = source[kept[j]]
        factor.slots[i] = factor.slots[kept[i]]
    factor.used = count


@inner
def newton_steps(job: Job, first_newcomer: int) -> None:
    """Newton steps up to the first bound, each removing the member that blocks it."""
    factor = job.factor
    dual = job.dual
    meter = job.tiles.meter
    size = job.factor.used
    slots = factor.slots
    descent = factor.descent[:size]
    ones = factor.ones[:size]
    step = factor.step[:size]
    members = size
    while members > job.problem.fit_intercept and not meter.is_late:
        multiplier = dot(descent, ones) / dot(ones, ones) if job.problem.fit_intercept else 0.0
        for k in range(size):
            descent[k] -= multiplier * ones[k]
            step[k] = descent[k]

        # Newcomers that would leave their box show in the tail of the back-substitution alone.
        is_screening = first_newcomer < size
        back_substitute(factor.upper, step, first_newcomer if is_screening else 0)
        if is_screening:
            before = members
            for k in range(size - 1, first_newcomer - 1, -1):
                if slots[k] != ABSENT and dual[slots[k]] == _bound_ahead(job, slots[k], step[k]):
                    remove(factor, k)
                    members -= 1
            first_newcomer = size if members == before else first_newcomer
            continue

        share, blocker = 1.0, ABSENT
        for k in range(size):
            if slots[k] != ABSENT and step[k] != 0:
                room = (_bound_ahead(job, slots[k], step[k]) - dual[slots[k]]) / step[k]
                if room < share:
                    share, blocker = room, k
        for k in range(size):
            descent[k] *= 1 - share
            if slots[k] != ABSENT:
                moved, bound = dual[slots[k]] + share * step[k], _bound_ahead(job, slots[k], step[k])
                dual[slots[k]] = bound if k == blocker or (moved > bound) == (step[k] > 0) else moved
        spend(meter, size * (25 + 0.3 * size))
        if blocker == ABSENT:
            return
        remove(factor, blocker)
        members -= 1


@inner
def _bound_ahead(job: Job, i: int, step: float) -> float:
    if (step > 0) != (job.sides[i] > 0):
        return 0.0
    return float(job.problem.high[i] if step > 0 else job.problem.low[i])
