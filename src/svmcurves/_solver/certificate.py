"""The duality gap: a proof of how far a solution's objective can be from the optimum.

The functions look only at the variables `among`. The caller vouches that the rest are zero and have no loss.
"""

import math
from typing import NamedTuple

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.intrinsics import mutable
from svmcurves._solver.jit import compiled_exactly, entry, inner, inner_exactly
from svmcurves._solver.problem import DualProblem, slopes

_FLAT = 1e-12  # of the costs' total; a smaller slope of the loss is rounding
# No rescaling can bring a function back inside a tube whose cost is infinite, so this much is forgiven.
_HARD_TUBE_SLACK = 1e-9
_LEEWAY = 1e-13  # a margin's shortfall that counts as rounding, however exact its field


class Certificate(NamedTuple):
    intercept: float
    squared_norm: float
    objective: float
    bound: float  # the dual objective
    gap: float  # relative; infinite if a hard margin's constraints cannot be met by scaling
    violation: float  # of the optimality conditions, as LIBSVM's `tol` measures it
    rounding: float  # of the field of a typical support vector
    worst_rounding: float  # of any field, relative to that field if it is above 1


def certify(
    problem: DualProblem, dual: Floats, fields: Floats, lengths: Floats, rounding: float
) -> Certificate:
    """Judge a feasible dual point, given K·dual computed afresh and each row's √K(x, x)."""
    among, knots = np.arange(problem.size), np.empty(4 * problem.size)
    return _certify(problem, among, dual, fields, lengths, rounding, knots)


@entry
def _certify(
    given: DualProblem,
    among: Indices,
    dual: Floats,
    fields: Floats,
    lengths: Floats,
    rounding: float,
    knots: Floats,
) -> Certificate:
    problem = mutable(given)
    least, most = best_intercepts(problem, among, fields, knots)
    return judge(problem, among, dual, fields, lengths, rounding, (least + most) / 2)


@inner_exactly
def judge(
    problem: DualProblem,
    among: Indices,
    dual: Floats,
    fields: Floats,
    lengths: Floats,
    rounding: float,
    intercept: float,
) -> Certificate:
    """The fields' own rounding counts against the solution, so that cancellation cannot pass as optimality.

    `rounding` is that of one kernel value, relative to the two rows' lengths.
    """
    largest = 1e-300
    for i in among:
        largest = max(largest, abs(dual[i]) * lengths[i])
    squares = squared_norm = linear = imbalance = support = support_length = worst = 0.0
    rising = falling = -math.inf if problem.fit_intercept else 0.0
    for i in among:
        squares += (dual[i] * lengths[i] / largest) * (dual[i] * lengths[i] / largest)
        squared_norm += dual[i] * fields[i]
        linear += dual[i] * problem.targets[i] - problem.tube * abs(dual[i])
        imbalance += dual[i]
        support += dual[i] != 0
        support_length += lengths[i] * (dual[i] != 0)
        worst = max(worst, lengths[i] / max(abs(fields[i] + intercept), 1.0))
        up, down = slopes(problem, i, dual[i], problem.targets[i] - fields[i] - intercept)
        rising, falling = max(rising, up), max(falling, down)
    terms = largest * math.sqrt(squares)  # the size of the sum that each field is, before it cancels
    error = rounding * terms
    bound = linear - squared_norm / 2 - abs(intercept * imbalance)
    squared_norm = max(squared_norm, 0.0)
    objective = primal_objective(problem, among, dual, fields, intercept, lengths, error, squared_norm)
    gap = relative_gap(objective, bound) + (error * terms / objective if 0 < objective < math.inf else 0.0)
    typical = error * support_length / max(support, 1.0)
    return Certificate(
        intercept, squared_norm, objective, bound, gap, rising + falling, typical, error * worst
    )


def objective_of(problem: DualProblem, dual: Floats, values: Floats, squared_norm: float) -> float:
    """The primal objective of a function whose values on the rows have no error."""
    return _objective_of(problem, np.arange(problem.size), dual, values, squared_norm)


@entry
def _objective_of(problem: DualProblem, among: Indices, dual: Floats, values: Floats, square: float) -> float:
    return primal_objective(mutable(problem), among, dual, values, 0.0, values, 0.0, square)


@inner_exactly
def primal_objective(
    problem: DualProblem,
    among: Indices,
    dual: Floats,
    fields: Floats,
    intercept: float,
    lengths: Floats,
    error: float,
    squared_norm: float,
) -> float:
    """The objective of (w, b) or, if lower, of the multiple that lifts every margin below its cost to 1.

    With a large cost, a margin that falls short by rounding alone would outweigh everything else. So a
    shortfall of that size may be lifted, and a hard margin's always. The objective is then the model's own.
    Each field is taken to be off by `error` times its row's length, in the worse direction.
    """
    targets, low, high, tube = problem.targets, problem.low, problem.high, problem.tube
    best, divisor, lowest, leeway = math.inf, 1.0, 1.0, _LEEWAY
    for _ in range(2):
        loss = 0.0
        for i in among:
            value, doubt = fields[i] + intercept, error * lengths[i]
            if math.isnan(value - doubt):
                return math.inf
            leeway = max(leeway, 20 * doubt)
            if math.isinf(low[i]) and math.isinf(high[i]):
                doubt -= _HARD_TUBE_SLACK
            under = (targets[i] - tube) * divisor - (value - doubt)
            over = (value + doubt) - (targets[i] + tube) * divisor
            loss += high[i] * under if under > 0 and high[i] else 0.0
            loss -= low[i] * over if over > 0 and low[i] else 0.0
            if low[i] == 0 and dual[i] < high[i]:
                lowest = min(lowest, value - doubt)
            if high[i] == 0 and dual[i] > low[i]:
                lowest = min(lowest, -value - doubt)
        best = min(best, (squared_norm / 2 / divisor + loss) / divisor)
        if not 1e-100 < lowest < 1 or (lowest < 1 - leeway and best < math.inf):
            break
        divisor = lowest
    return best


@compiled_exactly
def relative_gap(objective: float, bound: float) -> float:
    if objective == bound == 0:  # a constant fits every row
        return 0.0
    return (
        abs(objective - bound) / objective if 0 < objective < math.inf and abs(bound) < math.inf else math.inf
    )


@inner
def best_intercepts(
    problem: DualProblem, among: Indices, fields: Floats, scratch: Floats
) -> tuple[float, float]:
    """The ends of the interval of intercepts that minimize the loss. LIBSVM takes its middle, and so do we.

    The loss's slope rises by a row's cost at each knot, where that row meets an edge of the tube. This
    selects the knot at which it passes zero, in linear time. `scratch` has four cells for each variable.
    """
    if not problem.fit_intercept:
        return 0.0, 0.0
    knots, costs = scratch[: 2 * len(among)], scratch[2 * len(among) :]
    count, slope, total, least, most = 0, 0.0, 0.0, -math.inf, math.inf
    for i in among:
        centre, high, low = problem.targets[i] - fields[i], problem.high[i], problem.low[i]
        if high:
            knots[count], costs[count] = centre - problem.tube, high
            least = max(least, knots[count])
            count += 1
        if low:
            knots[count], costs[count] = centre + problem.tube, -low
            most = min(most, knots[count])
            count += 1
        slope -= high
        total += high - low
    if least <= most or math.isinf(total):  # no row need have a loss, or none may
        return min(least, most), max(least, most)
    below, above = -math.inf, math.inf
    while count:  # `slope` is the one just above `below`, and the knots that are left lie between the two
        pivot, passed = knots[count // 2], 0.0
        for k in range(count):
            passed += costs[k] * (knots[k] <= pivot)
        if slope + passed < -_FLAT * total:
            slope += passed
            below = pivot
        else:
            above = pivot
        kept = 0
        for k in range(count):
            knot = knots[k]
            knots[kept], costs[kept] = knot, costs[k]
            kept += (knot > below) & (knot < above)
        count = kept if kept < count else 0  # a NaN would never be dropped
    following = math.inf
    for i in among:
        centre = problem.targets[i] - fields[i]
        for knot, cost in (
            (centre - problem.tube, problem.high[i]),
            (centre + problem.tube, -problem.low[i]),
        ):
            slope += cost * (knot == above)
            following = min(following, knot) if cost and knot > above else following
    return above, following if slope < _FLAT * total and following < math.inf else above
