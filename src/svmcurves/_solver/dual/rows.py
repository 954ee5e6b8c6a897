"""Kernel rows in single precision, computed when SMO first needs them and kept while there is room."""

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver import blas
from svmcurves._solver.dual import costs
from svmcurves._solver.dual.job import ABSENT, PADDING, Job, WorkingSet
from svmcurves._solver.gram.tiles import DENSE, MATRIX, fill_rows, horner, rough_decay, tile
from svmcurves._solver.jit import inner, inner_view
from svmcurves._solver.meter import spend

RIDGE = 1e-6  # of the diagonal: it outweighs single precision's rounding, which could make K indefinite
_CACHED_INPUTS = 100_000  # cells that stay in the processor's second cache, where a row at a time is quick
_STREAMED_INPUTS = 1_000_000  # and in its third, which is quick enough for narrow rows
_SECOND_CHANCES = 8  # slots that are passed over because a free variable is sure to need its row again
_NARROW = 32  # columns
_STREAMED_USE, _LEAST_USE = (
    0.8,
    0.4,
)  # a batched row's cost over a single one's: within that cache, and beyond
_LEAST_BATCH = 8  # rows; a matrix product, or sorting sparse entries, costs as much as that many single ones
_LEAST_VALUE = 1e-30  # smaller ones would be subnormal, and slow every product tenfold


@inner
def reset(job: Job, working: WorkingSet, size: int) -> None:
    """Give the first `size` of the `members` an empty cache."""
    working.size = size
    working.stride = (size + PADDING - 1) // PADDING * PADDING
    working.capacity = min(len(working.cache) // working.stride, size)
    working.next_slot = working.computed = working.pinned = 0
    working.has_inputs, working.is_in_order = False, True
    for k in range(size):
        working.rows[k] = job.problem.rows[working.members[k]]
        working.is_in_order &= working.rows[k] == k
        working.diagonal[k] = job.rough.diagonal[working.rows[k]] * (1 + RIDGE)
        working.slots[k] = working.owners[k] = ABSENT
    for k in range(size, working.stride):
        working.rows[k], working.diagonal[k] = working.rows[0], 1


@inner
def evict(working: WorkingSet, first: int, last: int) -> None:
    for slot in range(first, last):
        if working.owners[slot] != ABSENT:
            working.slots[working.owners[slot]] = ABSENT
            working.owners[slot] = ABSENT


@inner_view
def cached_row(working: WorkingSet, k: int) -> Floats:
    start = working.slots[k] * working.stride
    return working.cache[start : start + working.stride]


@inner
def fetch(job: Job, working: WorkingSet, k: int, level: float) -> None:
    """Bring in member k's row. If rows are cheaper in bulk, add those whose gradient is far from `level`."""
    everyone, wanted = job.everyone, job.wanted
    wanted[0] = k
    if working.size < everyone.size and everyone.slots[working.members[k]] != ABSENT:
        _pick(
            cached_row(everyone, working.members[k]),
            working.members[: working.size],
            _take_slots(working, wanted[:1]),
        )
        spend(job.tiles.meter, float(working.size))
        return
    count, stretches = 1, _companions(job, working, level)
    for stretch in range(stretches):  # the worst violator of each stretch, which needs no sorting
        best, worst = ABSENT, 0.0
        for j in range(stretch * working.size // stretches, (stretch + 1) * working.size // stretches):
            pull = pull_at(working, j, level)
            if pull > worst and working.slots[j] == ABSENT and j != k:
                best, worst = j, pull
        wanted[count] = best
        count += best != ABSENT
    _compute(job, working, wanted[:count])


@inner
def _companions(job: Job, working: WorkingSet, level: float) -> int:
    """How many further rows to compute with a missing one. First it holds the whole matrix, if that pays."""
    everyone, support, violators = job.everyone, 0, 0
    if batch_size(job, working) == 1 and job.tiles.source.cost < costs.COSTLY_VALUE:
        return 0
    for j in range(everyone.size):
        support += job.dual[j] != 0
        violators += (job.dual[j] == 0) & (pull_at(everyone, j, level) > 0)
    if costs.holding_pays_for_rows(job, support, violators):
        hold_matrix(job)
    # A batch pays only if enough of its rows become support vectors, as the rows so far show.
    is_streamed = 0 < len(job.rough.centre) * working.size < _STREAMED_INPUTS
    least_use = _STREAMED_USE if is_streamed else _LEAST_USE
    likely = int(min(support / least_use - everyone.computed, support / 4))
    if working.computed > working.capacity and job.steps > support:  # they would push out rows as useful
        likely = 0
    if len(job.rough.centre):
        return min(batch_size(job, working) - 1, likely if likely >= 2 * _LEAST_BATCH else 0)
    return min(batch_size(job, working) - 1, max(likely, 0) + _LEAST_BATCH)


@inner
def pull_at(working: WorkingSet, k: int, level: float) -> float:
    offset = working.gradient[k] - level
    rising, falling = -offset - working.rise_prices[k], offset - working.fall_prices[k]
    return float(rising if rising > falling else falling)


@inner
def _pick(row: Floats, places: Indices, out: Floats) -> None:
    for j in range(len(places)):
        value = row[np.uint64(places[j])]
        out[j] = value if abs(value) > _LEAST_VALUE else 0


@inner
def batch_size(job: Job, working: WorkingSet) -> int:
    """A batch must leave the other row of a step in the cache."""
    width = len(job.rough.centre)
    is_quick = 0 < width * working.size < (_STREAMED_INPUTS if width < _NARROW else _CACHED_INPUTS)
    if is_quick or job.tiles.source.form == MATRIX or len(job.rough.matrix):
        return 1
    return max(min(job.rough.batch, working.capacity // 4), 1)


@inner
def add_rows(job: Job, weights: Floats, total: Floats) -> None:
    """total += K · weights, over all variables. It uses up the weights."""
    everyone, unit = job.everyone, 0.0
    for i in range(everyone.size):
        unit = abs(weights[i]) if abs(weights[i]) > unit else unit
    for computes in range(2 if unit else 0):  # cached rows go first, before new ones push them out
        count, batch = 0, batch_size(job, everyone) if computes else everyone.size
        for i in range(everyone.size):
            job.wanted[count] = i
            count += (weights[i] != 0) & (computes | (everyone.slots[i] != ABSENT))
        for at in range(0, count, batch):
            group = job.wanted[at : min(at + batch, count)]
            if computes:
                _compute(job, everyone, group)
            for first in range(0, len(group), 4):
                _add_four(everyone, group[first : first + 4], weights, unit, total)
            spend(job.tiles.meter, 0.25 * len(group) * len(total))


@inner
def _add_four(working: WorkingSet, group: Indices, weights: Floats, unit: float, total: Floats) -> None:
    """Up to four rows, since converting to double precision costs more than a product."""
    a, first = _use_up(working, group[0], weights, unit)
    b, second = _use_up(working, group[1 % len(group)], weights, unit)
    c, third = _use_up(working, group[2 % len(group)], weights, unit)
    d, fourth = _use_up(working, group[-1], weights, unit)
    for k in range(len(total)):
        total[k] += unit * (a * first[k] + b * second[k] + c * third[k] + d * fourth[k])


@inner_view
def _use_up(working: WorkingSet, i: int, weights: Floats, unit: float) -> tuple[np.float32, Floats]:
    weight, weights[i] = np.float32(weights[i] / unit), 0
    return weight, cached_row(working, i)


@inner_view
def _take_slots(working: WorkingSet, wanted: Indices) -> Floats:
    """Adjacent slots for these members' rows, with their padding cleared."""
    is_replacing = len(wanted) == 1 and working.computed > working.capacity
    for chance in range(_SECOND_CHANCES + 1 if is_replacing else 0):
        owner = working.owners[working.next_slot % working.capacity]
        is_free = owner != ABSENT and working.rise_prices[owner] + working.fall_prices[owner] == 0
        if owner != working.pinned and not (is_free and chance < _SECOND_CHANCES):
            break
        working.next_slot = working.next_slot % working.capacity + 1
    first = working.next_slot if working.next_slot + len(wanted) <= working.capacity else 0
    working.next_slot = first + len(wanted)
    evict(working, first, working.next_slot)
    for k in range(len(wanted)):
        working.slots[wanted[k]] = first + k
        working.owners[first + k] = wanted[k]
        padding = cached_row(working, wanted[k])[working.size :]
        for j in range(len(padding)):
            padding[j] = 0
    return working.cache[first * working.stride : working.next_slot * working.stride]


@inner
def _compute(job: Job, working: WorkingSet, wanted: Indices) -> None:
    size, tiles = job.everyone.size, job.tiles
    out = _take_slots(working, wanted)
    if len(job.rough.matrix):
        held = job.rough.matrix[working.rows[wanted[0]]]
        if working.is_in_order:
            blas.copy(held[: working.size], out)
        else:
            _pick(held, working.rows[: working.size], out)
        _apply_kernel(job, out, job.rough.factor)
        spend(tiles.meter, float(working.size))
    elif job.held_cells:
        exact, shifts = tiles.source.matrix[working.members[wanted[0]]], job.rough.shifts
        if len(shifts):
            own = shifts[working.rows[wanted[0]]]
            for j in range(working.size):
                out[j] = exact[working.members[j]] - own - shifts[working.rows[j]]
        else:
            _pick(exact, working.members[: working.size], out)
        spend(tiles.meter, float(working.size))
    elif tiles.source.form == DENSE and len(job.rough.centre):
        _compute_roughly(job, working, wanted, out)
    else:
        rows = job.picks[: len(wanted)]
        for k in range(len(wanted)):
            rows[k] = working.rows[wanted[k]]
        for left in range(0, working.size, tiles.side):
            block = tile(tiles, rows, working.rows[left : min(left + tiles.side, working.size)])
            for k in range(len(wanted)):
                exact, rounded = block[k], out[k * working.stride + left :]
                for j in range(len(exact)):
                    rounded[j] = exact[j] if abs(exact[j]) > _LEAST_VALUE else 0.0
    for k in range(len(wanted)):
        out[k * working.stride + wanted[k]] = working.diagonal[wanted[k]]
    working.computed += len(wanted)
    tiles.meter.reserve = tiles.source.cost * min(job.everyone.computed, size) * size / 2


@inner
def _compute_roughly(job: Job, working: WorkingSet, wanted: Indices, out: Floats) -> None:
    """With two more columns, one product gives the RBF kernel's |x|² + |y|² − 2 x·y."""
    source, centre, inputs, stride = job.tiles.source, job.rough.centre, working.inputs, working.stride
    is_rbf, scale = not len(source.coefficients), np.sqrt(source.gamma)
    width = len(centre) + 2 * is_rbf
    # The inputs are transposed in blocks, which stay in the processor's cache.
    for first in range(0, 0 if working.has_inputs else stride, PADDING):
        X, block = source.X, working.rows[first : first + PADDING]
        for c in range(len(centre)):
            column, offset = inputs[c * stride + first :], centre[c]
            for j in range(len(block)):
                column[j] = (X[np.uint64(block[j]), c] - offset) * scale
        for j in range(PADDING * is_rbf):
            inputs[(width - 2) * stride + first + j] = 1
            inputs[(width - 1) * stride + first + j] = source.squares[block[j]]
    working.has_inputs = True
    for k in range(len(wanted)):
        row = working.rows[wanted[k]]
        own, picked = source.X[row], job.picked[k * width :]
        for c in range(len(centre)):
            picked[c] = (own[c] - centre[c]) * (-2 * scale if is_rbf else scale)
        if is_rbf:
            picked[width - 2] = source.squares[row]
            picked[width - 1] = 1
    blas.rough_product(job.picked, len(wanted), inputs, stride, width, out)
    _apply_kernel(job, out, 1.0)
    spend(job.tiles.meter, costs.ROUGH_COST * source.cost * len(out))


@inner
def _apply_kernel(job: Job, arguments: Floats, factor: float) -> None:
    if len(job.rough.coefficients):
        horner(arguments, job.rough.coefficients)
    else:
        rough_decay(arguments, factor)


@inner
def hold_matrix(job: Job) -> None:
    """Compute the problem's whole matrix from its upper half, and look all further values up in it."""
    tiles, rows, size = job.tiles, job.problem.rows, job.everyone.size
    if 3 * size * size > len(job.room) or job.factor.used or tiles.source.form == MATRIX:
        return
    matrix = job.room[: size * size].reshape(size, size)
    if not fill_rows(tiles, rows, rows, matrix, True):
        return
    for i in range(size):
        job.places[rows[i]] = i
    job.held_cells = size * size
    source = tiles.source
    source.form, source.matrix, source.places = MATRIX, matrix, job.places
    source.unit = source.cost = 1.0
