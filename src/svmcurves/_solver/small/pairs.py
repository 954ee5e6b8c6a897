"""Solving and certifying a list of pairs of classes in one compiled call."""

import math

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.dual.certificate import judge
from svmcurves._solver.jit import compiled_in_place, inner
from svmcurves._solver.small.finish import finish
from svmcurves._solver.small.source import Source
from svmcurves._solver.small.space import MOST_FREE, PADDING, Pair, Space
from svmcurves._solver.small.start import smo, update_fields

INTERCEPT, SQUARED_NORM, OBJECTIVE, GAP, WORST_ROW, STEPS = range(6)  # the columns of the results
_NEAR = 0.1  # a row whose margin is further above 1 is left out of the finish, and checked afterwards


@compiled_in_place
def solve_pairs(
    source: Source,
    edges: Indices,
    costs: Floats,
    pairs: Indices,
    most_steps: Indices,
    always_judge: bool,
    space: Space,
    duals: Floats,
    results: Floats,
) -> None:
    """`duals` is [rival, row], and holds the start. A pair's gap is infinite if it was not judged."""
    f, integers = space.floats, space.integers
    for place in range(len(pairs)):
        first, second, spans, result = pairs[place, 0], pairs[place, 1], integers[3, -4:], results[place]
        spans[0], spans[1], spans[2], spans[3] = (
            edges[first],
            edges[first + 1],
            edges[second],
            edges[second + 1],
        )
        earlier = spans[1] - spans[0]
        n = earlier + spans[3] - spans[2]
        pair = Pair(integers[0, :n], f[0, :n], f[1, :n], f[2, :n], f[3, :n], f[4, :n], f[5, :n], f[6, :n])
        cache = space.cache[: len(space.cache) // (n + PADDING) * (n + PADDING)].reshape(-1, n + PADDING)
        slots, watched = integers[1, : n + 1], integers[3, :n]
        for i in range(n):
            row = pair.rows[i] = spans[0] + i if i < earlier else spans[2] + i - earlier
            pair.labels[i], pair.costs[i], pair.diagonal[i] = (
                -1.0 if i < earlier else 1.0,
                costs[row],
                source.diagonal[row],
            )
            pair.low[i], pair.high[i] = (-costs[row], 0.0) if i < earlier else (0.0, costs[row])
            pair.dual[i], slots[i] = duals[second - 1 if i < earlier else first, row], -1
        slots[n] = 0
        update_fields(source, pair, spans, cache, slots)
        result[STEPS], result[GAP] = (
            smo(source, pair, spans, cache, slots, space.singles, most_steps[place]),
            math.inf,
        )
        improve, count = result[STEPS] < most_steps[place], 0
        for attempt in range(4):
            update_fields(source, pair, spans, cache, slots)
            intercept = result[INTERCEPT] if attempt else _intercept(pair, improve)
            _to_surpluses(source, pair, intercept)
            if attempt and _others_are_clear(pair, watched[:count]):
                break
            result[GAP] = math.inf
            free, support, count = _watch(pair, _NEAR if attempt < 2 and improve else math.inf, watched)
            improve = improve and free <= MOST_FREE
            if not (improve or always_judge):
                break
            m = count
            near = Pair(
                integers[2, :m], f[7, :m], f[8, :m], f[9, :m], f[10, :m], f[11, :m], f[12, :m], f[13, :m]
            )
            for k in range(count):
                near.rows[k] = pair.rows[watched[k]]
                for vector in range(6):
                    f[7 + vector, k] = f[vector, watched[k]]
            finish(source, near, free if improve else 0, support, space, improve)
            intercept = result[INTERCEPT] = _intercept(near, improve)
            found = judge(
                near.dual, near.fields, near.labels, near.costs, near.diagonal, intercept, source.rounding
            )
            result[SQUARED_NORM], result[OBJECTIVE], result[GAP], result[WORST_ROW] = (
                found[0],
                found[1],
                found[2],
                found[4],
            )
            for k in range(count):
                pair.dual[watched[k]] = near.dual[k]
            if count == n:
                break
        for i in range(n):
            duals[second - 1 if i < earlier else first, pair.rows[i]] = pair.dual[i]


@inner
def _to_surpluses(source: Source, pair: Pair, intercept: float) -> None:
    """Replace each rough field with the least by which the row's margin passes 1, given its rounding."""
    error = 0.0
    for i in range(len(pair.dual)):
        error += source.rough_rounding * abs(pair.dual[i]) * math.sqrt(pair.diagonal[i])
    for i in range(len(pair.dual)):
        pair.fields[i] = (
            pair.labels[i] * (pair.fields[i] + intercept) - 1 - error * math.sqrt(pair.diagonal[i])
        )


@inner
def _others_are_clear(pair: Pair, watched: Indices) -> bool:
    """Whether the rows that were left out add nothing to the objective."""
    doubtful = 0
    for i in range(len(pair.dual)):
        doubtful += not pair.fields[i] > 0
    for i in watched:
        doubtful -= not pair.fields[i] > 0
    return doubtful == 0


@inner
def _watch(pair: Pair, near: float, watched: Indices) -> tuple[int, int, int]:
    """List the free variables, the other support vectors, and the rows with little surplus.

    Gives the three ends.
    """
    free = support = count = 0
    for group in range(3):
        free, support = support, count
        for i in range(len(pair.dual)):
            own = 0 if pair.low[i] < pair.dual[i] < pair.high[i] else 1 if pair.dual[i] else 2
            if own == group and (own < 2 or not pair.fields[i] > near):
                watched[count], count = i, count + 1
    return free, support, count


@inner
def _intercept(pair: Pair, is_optimal: bool) -> float:
    """As `best_intercept`, without sorting. At an optimum, the optimality conditions give it."""
    fields, labels, low, high, dual = pair.fields, pair.labels, pair.low, pair.high, pair.dual
    least, most, total, free = -math.inf, math.inf, 0.0, 0
    for i in range(len(dual)):
        target, near = labels[i] - fields[i], 1e-12 * (high[i] - low[i])
        near = near if abs(dual[i]) > 1e3 * near else 0.0  # a variable within rounding of its cost is at it
        can_rise, can_fall = high[i] - dual[i] > near, dual[i] - low[i] > near
        if math.isinf(high[i] - low[i]) and not is_optimal:
            can_rise, can_fall = labels[i] > 0, labels[i] < 0
        if can_rise and can_fall:
            total, free = total + target, free + 1
        least, most = max(least, target) if can_rise else least, min(most, target) if can_fall else most
    if is_optimal or math.isinf(high[0] - low[0]):
        return total / free if free else (least + most) / 2
    left, right = min(least, most), max(least, most)
    for _ in range(20):  # bisection on the loss's slope
        middle, slope = (left + right) / 2, 0.0
        for i in range(len(dual)):
            slope -= (high[i] + low[i]) * (labels[i] * (fields[i] + middle) < 1)
        left, right = (middle, right) if slope < 0 else (left, middle)
    return (left + right) / 2
