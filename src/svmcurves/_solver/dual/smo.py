"""SMO in single precision, with the second-order choice of Fan, Chen and Lin (2005).

It runs in rounds: on all variables, or on the few that are still unsettled.
"""

import math
from typing import NamedTuple

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._solver.blas import add_multiple
from svmcurves._solver.dual import costs, rows
from svmcurves._solver.dual.job import ABSENT, Job, WorkingSet
from svmcurves._solver.dual.rows import cached_row, fetch
from svmcurves._solver.jit import inner
from svmcurves._solver.meter import is_stopped, spend
from svmcurves._solver.problem import balance, side_of

BARRED = np.float32(1e30)  # the price of moving past a bound
# So that there is a model at all, a late problem still gets one step, and more within both of these limits.
_LATE_MOVES, _LATE_WORK = 60, 2e6
_FLAT = np.float32(1e-30)  # the least curvature, for equal rows and indefinite kernels
_AT_BOUND = 1 - 1e-14  # of a variable's room; what a longer move leaves over is rounding


@inner
def take_steps(job: Job, working: WorkingSet, most_steps: int, tolerance: float) -> int:
    """Move one variable up and one down until no pair violates by more than `tolerance`. Returns the steps.

    Without an intercept Σ β is free, and a step moves a single variable.
    """
    stride = working.stride
    meter = job.tiles.meter
    is_paired = job.problem.fit_intercept
    gradient, diagonal = working.gradient[:stride], working.diagonal[:stride]
    rise_prices, fall_prices = working.rise_prices, working.fall_prices
    index_mask = _index_mask(stride)
    threshold = np.float32(tolerance if is_paired else tolerance / 2)
    level = middle = rise = fall = np.float32(0)
    risen = fallen = diagonal  # the rows of the last step, which the next pass adds to the gradient
    for steps in range(most_steps + 1):
        i = _update_and_choose(gradient, rise, risen, fall, fallen, rise_prices, level, index_mask)
        spend(meter, costs.step_work(stride))
        has_model = job.steps * (1 + is_paired) >= _LATE_MOVES or (job.steps > 0 and meter.work > _LATE_WORK)
        # The padding is chosen only if the gradient has overflown, as an indefinite kernel can make it.
        if steps == most_steps or (meter.is_late and has_model) or i >= working.size:
            return steps
        if is_paired:
            level = gradient[i] + rise_prices[i]
            if working.slots[i] == ABSENT:
                fetch(job, working, i, float(middle))
            risen = cached_row(working, i)
            j = _choose_partner(
                gradient, fall_prices, diagonal, risen, diagonal[i], level, threshold, index_mask
            )
            slope, curvature = gradient[j] - fall_prices[j] - level, diagonal[i] + diagonal[j] - 2 * risen[j]
            middle = level + slope / np.float32(2)
        else:
            i = j = _choose_single(gradient, rise_prices, fall_prices, diagonal, threshold, index_mask)
            slope, curvature = max(-gradient[i] - rise_prices[i], gradient[i] - fall_prices[i]), diagonal[i]
        if not slope > threshold or j >= working.size:
            return steps
        while working.slots[j] == ABSENT or working.slots[i] == ABSENT:
            missing, working.pinned = (j, i) if working.slots[j] == ABSENT else (i, j)
            fetch(job, working, missing, float(middle))
        risen, fallen = cached_row(working, i), cached_row(working, j)

        rises, falls = is_paired or gradient[i] < 0, is_paired or gradient[i] > 0
        up = _room(job, working.members[i], 1.0) if rises else np.inf
        down = _room(job, working.members[j], -1.0) if falls else np.inf
        move = min(slope / max(curvature, _FLAT), min(up, down))
        if rises:
            _move(job, working, i, 1.0, move, up)
        if falls:
            _move(job, working, j, -1.0, move, down)
        rise, fall = np.float32(move * rises), np.float32(move * falls)
        job.steps += 1
    return most_steps


@inner
def cancel_excess(job: Job, excess: float, rounding: float) -> None:
    """Take this much from Σ β, by moving one at a time the variables that gain most by it."""
    working, direction = job.everyone, -1.0 if excess > 0 else 1.0
    gradient, index_mask = working.gradient[: working.stride], _index_mask(working.stride)
    left, prices = abs(excess), working.fall_prices if excess > 0 else working.rise_prices
    while left > rounding:
        best = np.int32(-(2**31))
        for k in range(len(gradient)):
            best = max(best, _signed_rank(np.float32(-direction) * gradient[k] - prices[k], k, index_mask))
        k = int(best & index_mask)
        if prices[k] == BARRED:
            return
        if working.slots[k] == ABSENT:
            fetch(job, working, k, 0.0)
        room = _room(job, k, direction)
        move = min(room, left)
        _move(job, working, k, direction, move, room)
        add_multiple(np.float32(direction * move), cached_row(working, k), gradient)
        spend(job.tiles.meter, costs.step_work(working.stride))
        left -= move


@inner
def set_prices(job: Job, working: WorkingSet, k: int) -> None:
    problem, i = job.problem, working.members[k]
    value, crossing = job.dual[i], 2 * problem.tube * (job.dual[i] == 0)
    working.rise_prices[k] = crossing * (job.sides[i] < 0) if value < problem.high[i] else BARRED
    working.fall_prices[k] = crossing * (job.sides[i] > 0) if value > problem.low[i] else BARRED


@inner
def _room(job: Job, i: int, direction: float) -> float:
    """How far variable i can move before it meets a bound or zero, where the objective has a kink."""
    value = job.dual[i]
    if direction * value < 0:
        return float(abs(value))
    return float(job.problem.high[i] - value if direction > 0 else value - job.problem.low[i])


@inner
def _move(job: Job, working: WorkingSet, k: int, direction: float, move: float, room: float) -> None:
    problem, i = job.problem, working.members[k]
    value = job.dual[i]
    if value == 0:
        working.gradient[k] += (direction - job.sides[i]) * problem.tube
        job.sides[i] = direction
    if move < _AT_BOUND * room:
        job.dual[i] = value + direction * move
    elif direction * value < 0:
        job.dual[i] = 0
    else:
        job.dual[i] = problem.high[i] if direction > 0 else problem.low[i]
    set_prices(job, working, k)


@inner
def _index_mask(stride: int) -> np.int32:
    mask = np.int32(31)
    while mask < stride:
        mask = np.int32(2 * mask + 1)
    return mask


@inner
def _signed_rank(score: np.float32, k: int, index_mask: np.int32) -> np.int32:
    """As `_ranked`, for a score of either sign."""
    bits = np.float32(score).view(np.int32)
    ordered = np.int32(bits ^ np.int32(np.int32(bits >> 31) & 0x7FFFFFFF))  # as integers, like the floats
    return np.int32(np.int32(ordered & ~index_mask) | np.int32(k))


@inner
def _ranked(score: np.float32, k: int, index_mask: np.int32) -> np.int32:
    """A score with its index in its last bits, so that one pass of integer maxima finds both."""
    return np.int32(np.int32(np.float32(score).view(np.int32) & ~index_mask) | np.int32(k))


@inner
def _update_and_choose(
    gradient: Floats,
    rise: np.float32,
    risen: Floats,
    fall: np.float32,
    fallen: Floats,
    prices: Floats,
    level: np.float32,
    index_mask: np.int32,
) -> int:
    """The variable that gains most by rising. Scores count from the last `level`, to keep their digits."""
    best = np.int32(-(2**31))
    for k in range(len(gradient)):
        value = gradient[k] + (rise * risen[k] - fall * fallen[k])
        gradient[k] = value
        best = max(best, _signed_rank(level - value - prices[k], k, index_mask))
    return int(best & index_mask)


@inner
def _choose_partner(
    gradient: Floats,
    prices: Floats,
    diagonal: Floats,
    row: Floats,
    own: np.float32,
    level: np.float32,
    threshold: np.float32,
    index_mask: np.int32,
) -> int:
    best, zero = np.int32(0), np.float32(0)
    for k in range(len(gradient)):
        slope = gradient[k] - level - prices[k]
        slope = slope if slope > threshold else zero
        curvature = own + diagonal[k] - row[k] - row[k]
        best = max(best, _ranked(slope * slope / (curvature if curvature > _FLAT else _FLAT), k, index_mask))
    return int(best & index_mask)


@inner
def _choose_single(
    gradient: Floats,
    rise: Floats,
    fall: Floats,
    diagonal: Floats,
    threshold: np.float32,
    index_mask: np.int32,
) -> int:
    best, zero = np.int32(0), np.float32(0)
    for k in range(len(gradient)):
        slope = gradient[k] - fall[k] if gradient[k] > zero else -gradient[k] - rise[k]
        slope = slope if slope > threshold else zero
        best = max(best, _ranked(slope * slope / (abs(diagonal[k]) + _FLAT), k, index_mask))
    return int(best & index_mask)


_FIRST_TOLERANCE = 0.05  # an easy problem's support vectors are nearly known by then
_ROUND_GAIN = 5  # a round ends when the violation has fallen this many times, so the finish may take over
_FEWEST_STEPS = 100  # in a round; later ones grow with the steps so far, so that surveys stay cheap
_FAR = 0.3  # a pull of a good part of the margin
_NEAR = 0.5  # of the mean pull; a bound variable that is held more firmly than this counts as settled
_FEWEST_SPARED = 100  # variables beyond half of them, for shrinking to outweigh its own cost


CERTIFY, FACTOR, OTHER_START = range(3)  # what follows a descent


class Survey(NamedTuple):
    violation: float
    level: float  # the gradient of a free variable
    free: int
    violators: int  # among the others
    far_violators: int  # that have a partner as far on the other side
    mean_pull: float  # of the free variables and the violators


@inner
def descend(job: Job, floor: float, most_work: float, owed_work: float, patience: float) -> int:
    """From a loaded gradient to a violation under `floor`, or the reading `most_work`. Says what follows.

    The factor may not follow before SMO's total work is `owed_work`.
    """
    meter, everyone = job.tiles.meter, job.everyone
    state = survey(job)
    first_steps = job.steps
    last_steps = 0
    following = CERTIFY
    while state.violation > floor and meter.work < most_work and following == CERTIFY:
        if is_stopped(meter) and (job.steps or meter.rounds >= meter.most_rounds):
            break
        meter.rounds += 1
        tolerance = max(0.9 * floor, min(_FIRST_TOLERANCE, state.violation / _ROUND_GAIN))
        most_steps, touched = _FEWEST_STEPS + (job.steps - first_steps) // 3, state.free + state.violators
        # Shrinking gathers each row that it uses, which pays only once SMO keeps returning to the same ones.
        unsettled = _list_unsettled(job, state) if last_steps > touched else everyone.size
        if 2 * unsettled + _FEWEST_SPARED < everyone.size:
            last_steps = _step_on_unsettled(job, unsettled, most_steps, tolerance)
        else:
            last_steps = take_steps(job, everyone, most_steps, tolerance)
            job.step_work += last_steps * costs.step_work(everyone.stride)
            if last_steps == 0:
                break
        state = survey(job)
        if costs.outlasts_patience(job, patience, state.free, state.far_violators):
            following = OTHER_START
        elif job.step_work >= owed_work and costs.factor_pays(job, state.free, state.violators):
            following = FACTOR
    job.intercept -= state.level
    balance(job.problem, job.dual)
    return following


@inner
def survey(job: Job) -> Survey:
    everyone = job.everyone
    gradient = everyone.gradient
    rise_prices = everyone.rise_prices
    fall_prices = everyone.fall_prices
    lowest = math.inf
    highest = -math.inf
    total = 0.0
    free = 0
    for k in range(everyone.size):
        lowest = min(lowest, gradient[k] + rise_prices[k])
        highest = max(highest, gradient[k] - fall_prices[k])
        is_free = rise_prices[k] + fall_prices[k] == 0
        total += gradient[k] * is_free
        free += is_free
    level, violation = total / free if free else (lowest + highest) / 2, highest - lowest
    if not job.problem.fit_intercept:
        level, violation = 0.0, 2 * max(highest, -lowest)
    level = level if abs(level) < BARRED / 4 else 0.0
    pulled = 0
    far = 0
    far_below = 0
    total = 0.0
    for k in range(everyone.size):
        pull = rows.pull_at(everyone, k, level)
        pulled += pull >= 0
        far += pull > _FAR
        far_below += (pull > _FAR) & (gradient[k] < level)
        total += pull if pull > 0 else 0.0
    spend(job.tiles.meter, 2.0 * everyone.size)
    return Survey(
        violation, level, free, pulled - free, 2 * min(far_below, far - far_below), total / max(pulled, 1)
    )


@inner
def _list_unsettled(job: Job, state: Survey) -> int:
    """As the members of their working set. Returns their count."""
    count = 0
    for k in range(job.everyone.size):
        job.unsettled.members[count] = k
        count += rows.pull_at(job.everyone, k, state.level) > -_NEAR * state.mean_pull
    return count


@inner
def load_gradient(job: Job, fields: Floats) -> None:
    """With the intercept taken out, free variables' gradients are near zero, and keep their digits."""
    problem, everyone = job.problem, job.everyone
    for i in range(everyone.size):
        residual = problem.targets[i] - fields[i] - job.intercept
        job.sides[i] = side_of(problem, i, job.dual[i], residual)
        everyone.gradient[i] = job.sides[i] * problem.tube - residual
        set_prices(job, everyone, i)
    _bar_padding(everyone)


@inner
def _bar_padding(working: WorkingSet) -> None:
    for k in range(working.size, working.stride):
        working.gradient[k] = 0
        working.rise_prices[k] = working.fall_prices[k] = BARRED


@inner
def _step_on_unsettled(job: Job, count: int, most_steps: int, tolerance: float) -> int:
    """Their rows borrow the end of the cache, and all other gradients are brought up to date afterwards."""
    everyone = job.everyone
    few = job.unsettled
    meter = job.tiles.meter
    work, capacity = meter.work, everyone.capacity
    few.cache = everyone.cache
    rows.reset(job, few, count)
    kept_cells = len(few.cache) - few.capacity * few.stride
    few.cache = few.cache[kept_cells:]
    rows.evict(everyone, kept_cells // everyone.stride, capacity)
    changes, sums = job.changes[: everyone.size], job.keys[: everyone.size]
    for i in range(everyone.size):
        changes[i] = job.dual[i]
    for k in range(few.size):
        few.gradient[k] = everyone.gradient[few.members[k]]
        set_prices(job, few, k)
    _bar_padding(few)

    steps = take_steps(job, few, most_steps, tolerance)
    for i in range(everyone.size):
        changes[i] = job.dual[i] - changes[i]
        sums[i] = everyone.gradient[i]
    rows.add_rows(job, changes, sums)
    for k in range(few.size):
        sums[few.members[k]] = few.gradient[k]
        set_prices(job, everyone, few.members[k])
    for i in range(everyone.size):
        everyone.gradient[i] = sums[i]
    job.step_work += meter.work - work
    return steps
