"""Minimizing over the factor's members, each of which stays on its side of zero."""

from svmcurves._solver.blas import dot
from svmcurves._solver.dual.factor import back_substitute, remove
from svmcurves._solver.dual.job import ABSENT, Job
from svmcurves._solver.jit import inner
from svmcurves._solver.meter import spend


@inner
def newton_steps(job: Job, first_newcomer: int) -> None:
    """Newton steps up to the first bound, each removing the member that blocks it."""
    factor, dual, meter, size = job.factor, job.dual, job.tiles.meter, job.factor.used
    slots, descent, ones, step = factor.slots, factor.descent[:size], factor.ones[:size], factor.step[:size]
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
