"""SMO in single precision, with each kernel row computed when it is first needed."""

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.dual.coordinate_descent import rough_argmax
from svmcurves._solver.jit import inner
from svmcurves._solver.small.source import Source, rough_row
from svmcurves._solver.small.space import Pair

# Of the gradient. The finish moves a few variables cheaply, but each move costs the square of their number.
_LOOSE, _TIGHT = np.float32(5e-2), np.float32(3e-3)
_FEW_FREE = 100


@inner
def _slot(source: Source, pair: Pair, spans: Indices, cache: Floats, slots: Indices, i: int) -> int:
    """Of row i in the cache. `slots` holds each row's or −1, and last the count of those computed.

    Once the cache is full its last two slots take turns, since a step needs two rows.
    """
    slot = slots[i]
    if slot < 0:
        slot = slots[-1]
        slots[-1] += 1
        if slot < len(cache) - 2:
            slots[i] = slot
        else:
            slot = len(cache) - 1 - slot % 2
        rough_row(source, pair.rows[i], spans, cache[slot])
    return int(slot)


@inner
def update_fields(source: Source, pair: Pair, spans: Indices, cache: Floats, slots: Indices) -> None:
    fields, dual = pair.fields, pair.dual
    for i in range(len(dual)):
        fields[i] = 0
    for i in range(len(dual)):
        if dual[i]:
            row, weight = cache[_slot(source, pair, spans, cache, slots, i)], dual[i]
            for k in range(len(fields)):
                fields[k] += weight * row[k]


@inner
def smo(
    source: Source, pair: Pair, spans: Indices, cache: Floats, slots: Indices, work: Floats, most_steps: int
) -> int:
    """As `pair_steps`, but not over-relaxed, which makes outlying rows oscillate.

    Returns the steps taken, which are fewer than `most_steps` if the tolerance was met.
    """
    dual, low, high, size = pair.dual, pair.low, pair.high, len(pair.dual)
    zero, closed = np.float32(0), np.float32(1e30)
    gradient, diagonal, score, barred = work[0, :size], work[1, :size], work[2, :size], work[3, :size]
    for k in range(size):
        gradient[k], diagonal[k] = pair.fields[k] - pair.labels[k], pair.diagonal[k] * 1.000001 + 1e-30
        barred[k] = closed * (dual[k] >= high[k]) - closed * (dual[k] <= low[k])  # from rising if positive
    risen, fallen, step, level, tolerance = diagonal, diagonal, zero, zero, _LOOSE
    for steps in range(most_steps):
        for k in range(size):
            gradient[k] += step * (risen[k] - fallen[k])
            score[k] = level - gradient[k] - (barred[k] if barred[k] > zero else zero)
        i = rough_argmax(score)
        risen, level, own = cache[_slot(source, pair, spans, cache, slots, i)], gradient[i], diagonal[i]
        for k in range(size):
            slope = gradient[k] - level + (barred[k] if barred[k] < zero else zero)
            slope = slope if slope > tolerance else zero
            score[k] = slope * slope / (own + diagonal[k] - risen[k] - risen[k])
        j = rough_argmax(score)
        if not score[j] > 0 or barred[i] > 0:
            free = 0
            for k in range(size):
                free += barred[k] == 0
            if tolerance == _TIGHT or free <= _FEW_FREE:
                return steps
            tolerance, step = _TIGHT, zero
            continue
        fallen, up, down = (
            cache[_slot(source, pair, spans, cache, slots, j)],
            high[i] - dual[i],
            dual[j] - low[j],
        )
        move = min(min(up, down), (gradient[j] - level) / (own + diagonal[j] - 2 * risen[j]))
        dual[i] = high[i] if move == up else dual[i] + move
        dual[j] = low[j] if move == down else dual[j] - move
        step = np.float32(move)
        for k in (i, j):
            barred[k] = closed * (dual[k] >= high[k]) - closed * (dual[k] <= low[k])
    return most_steps
