"""Keeping the fields K·β exact wherever they matter, and certifying them.

A row that is not a support vector, and clears its margin by more than single precision's worst error, adds
nothing to either objective. Its exact field is never computed.
"""

import math

from svmcurves._core.types import Floats
from svmcurves._solver.certificate import Certificate, best_intercepts, judge
from svmcurves._solver.dual import costs, rows
from svmcurves._solver.dual.job import Job
from svmcurves._solver.gram.tiles import add_sum
from svmcurves._solver.jit import inner
from svmcurves._solver.meter import spend
from svmcurves._solver.problem import is_free

ROUGH, BEHIND, CURRENT = range(3)  # a field is not tracked, awaits an update, or has had it
_NEAR = 0.05  # rows this near the margin are tracked too, since the finish may need them
_MOST_DRIFT = 0.25  # of a fresh sum's squared terms; updates this large would add to its rounding


@inner
def assess(job: Job) -> Certificate:
    problem, dual, lengths, size = job.problem, job.dual, job.lengths, len(job.dual)
    changes, terms, support, free = job.changes, 0.0, 0, 0
    for i in range(size):
        changes[i] = dual[i] - job.counted[i]
        job.drift += (changes[i] * lengths[i]) ** 2
        terms += (dual[i] * lengths[i]) ** 2
        support += dual[i] != 0
        free += is_free(problem, i, dual[i])
        job.counted[i] = dual[i]
    if job.tracked_count and job.drift <= _MOST_DRIFT * terms:
        _add_to_fields(job, changes)
    else:
        job.tracked_count, job.drift = 0, 0.0
        for i in range(size):
            job.states[i] = ROUGH
        if costs.holding_pays_for_fields(job, support, free):
            rows.hold_matrix(job)

    # Rough fields pay if the support vectors' rows are at hand, and they spare a good share of the rows.
    has_rows = 0 < job.everyone.computed <= job.everyone.capacity and len(job.rough.errors) > 0
    is_screened = has_rows and max(support, job.tracked_count) < 0.7 * size
    if is_screened:
        update_rough_fields(job)
    lowest, highest = job.intercept - _NEAR, job.intercept + _NEAR
    _track_doubtful(job, lowest, highest, job.rough_total if is_screened else math.inf)
    while True:
        tracked = job.tracked[: job.tracked_count]
        least, most = best_intercepts(problem, tracked, job.fields, job.knots)
        is_covered = len(tracked) == size or lowest <= least <= most <= highest
        if is_covered or not _track_doubtful(job, least, most, job.rough_total):
            break
    for i in tracked:
        job.states[i] = BEHIND
    job.intercept = (least + most) / 2
    spend(job.tiles.meter, 5.0 * size + 25.0 * len(tracked))
    return judge(problem, tracked, dual, job.fields, lengths, job.tiles.source.rounding, job.intercept)


@inner
def update_rough_fields(job: Job) -> None:
    for i in range(len(job.dual)):
        job.changes[i] = job.dual[i] - job.rough_counted[i]
        job.rough_counted[i] = job.dual[i]
        job.rough_total += abs(job.changes[i]) * job.lengths[i]
    rows.add_rows(job, job.changes, job.rough_fields[: len(job.dual)])


@inner
def _track_doubtful(job: Job, least: float, most: float, total: float) -> bool:
    """Track the rows that may have a loss at an intercept in this range. True if there were new ones.

    `total` is Σ |β| √K, which bounds what rough values can do to a field.
    """
    problem, dual, states, fields, before = job.problem, job.dual, job.states, job.fields, job.tracked_count
    errors, is_screened = job.rough.errors, total < math.inf
    for i in range(len(dual)):
        if states[i] != ROUGH:
            continue
        if is_screened:
            fields[i] = job.rough_fields[i]
            residual, slack = problem.targets[i] - fields[i], problem.tube - total * errors[problem.rows[i]]
            cannot_rise = (problem.high[i] == 0) | (residual - least < slack)
            cannot_fall = (problem.low[i] == 0) | (most - residual < slack)
            if (dual[i] == 0) & cannot_rise & cannot_fall:
                continue
        states[i], fields[i] = BEHIND, 0.0
        job.tracked[job.tracked_count] = i
        job.tracked_count += 1
    if job.tracked_count > before:
        _add_to_fields(job, dual)
    return job.tracked_count > before


@inner
def _add_to_fields(job: Job, weights: Floats) -> None:
    """Add K · weights to the fields that are behind. Where sources are among them, that part is symmetric."""
    terms, gram_rows, states, places = job.terms, job.problem.rows, job.states, job.picks
    sources, is_symmetric = 0, True
    for i in range(len(job.dual)):
        if weights[i]:
            terms.sources[sources], terms.weights[sources] = gram_rows[i], weights[i]
            sources += 1
            is_symmetric &= states[i] == BEHIND
    for own_block in (is_symmetric, False):
        targets = 0
        for i in range(len(job.dual)):
            if states[i] == BEHIND and (weights[i] != 0 or not own_block):
                terms.targets[targets], terms.values[targets], places[targets] = gram_rows[i], 0.0, i
                targets += 1
        if sources and targets:
            add_sum(job.tiles, terms, sources, targets, own_block)
        for k in range(targets):
            job.fields[places[k]] += terms.values[k]
            states[places[k]] = CURRENT
