"""A Cholesky factor of the free variables' kernel matrix, which follows them as they come and go."""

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
    factor, pool, meter = job.factor, job.pool, job.tiles.meter
    upper, slots, last = factor.upper, factor.slots, factor.used + count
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
    factor, kept, count = job.factor, job.wanted, 0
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
