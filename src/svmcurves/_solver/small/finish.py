"""The active-set finish in double precision, on the rows near the margin."""

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.dual.active_set import newton_steps
from svmcurves._solver.dual.factor import GONE, SHIFT, forward_substitute
from svmcurves._solver.jit import inner
from svmcurves._solver.small.source import Source, exact_block, gather
from svmcurves._solver.small.space import BLOCK_ROWS, SPARE_SLOTS, Pair, Space

_ROUNDS = 60
_NEWCOMERS = 12


@inner
def finish(source: Source, pair: Pair, free: int, support: int, space: Space, improve: bool) -> None:
    """Optimize the dual values if told to, and compute the fields afresh.

    The rows are in order: `free` free variables, the rest of the `support` vectors, and then the others.
    """
    rows, labels, low, high, dual, fields = (
        pair.rows,
        pair.labels,
        pair.low,
        pair.high,
        pair.dual,
        pair.fields,
    )
    size, width, capacity = len(rows), source.X.shape[1], free + SPARE_SLOTS
    gathered = space.gathered[: size * width].reshape(size, width)
    known = space.known[: (min(capacity, size) + BLOCK_ROWS) * size].reshape(-1, size)
    first_fields, first_dual = space.floats[14, :size], space.floats[15, :size]
    known_at, entrants, is_member, slots = (
        space.integers[4],
        space.integers[5],
        space.integers[6],
        space.integers[7],
    )
    gather(source, rows, gathered)
    constant, count = 0.0, free
    for i in range(size):
        known_at[i], entrants[i], first_dual[i], first_fields[i] = i if i < free else -1, i, dual[i], 0.0
        constant += pair.diagonal[i] / size
    for at in range(0, support, BLOCK_ROWS):
        block = known[min(at, free) : min(at, free) + min(BLOCK_ROWS, support - at)]  # the free rows' stay
        exact_block(source, rows, at, gathered, block)
        for k in range(len(block)):
            _add(dual[at + k], block[k], first_fields)

    upper, solved = space.upper[: capacity * capacity].reshape(capacity, capacity), space.floats[16:]
    used, entering, clean_rounds = size - size, max(free, 1), 0 if improve and support else 2
    for round in range(_ROUNDS):
        for i in range(size):
            fields[i] = first_fields[i]
        for i in range(size):
            if dual[i] != first_dual[i]:
                _add(dual[i] - first_dual[i], known[known_at[i]], fields)
        if round:
            entering = _choose_entrants(pair, slots[:used], is_member, entrants)
            clean_rounds = 0 if entering else clean_rounds + 1
        # A second step without entrants takes out what the factor's shift left.
        if clean_rounds == 2 or used + entering > capacity or round == _ROUNDS - 1:
            return
        first_newcomer = used if round else entering
        for k in range(entering):
            i = entrants[k]
            if known_at[i] < 0:
                exact_block(source, rows, i, gathered, known[count : count + 1])
                known_at[i], count = count, count + 1
            if not _append(upper, slots, used, i, known[known_at[i]], constant, solved[0]):
                return
            used += 1
        for k in range(used):
            solved[0, k], solved[1, k] = labels[slots[k]] - fields[slots[k]], 1.0
        forward_substitute(upper, slots[:used], solved[0])
        forward_substitute(upper, slots[:used], solved[1])
        newton_steps(upper, slots[:used], solved, dual, low, high, first_newcomer, improve, used + 1)


@inner
def _choose_entrants(pair: Pair, slots: Indices, is_member: Indices, entrants: Indices) -> int:
    """The worst violators among the bound variables. Returns their count."""
    fields, labels, dual, low = pair.fields, pair.labels, pair.dual, pair.low
    intercept, members = 0.0, 0
    for i in range(len(fields)):
        is_member[i] = False
    for i in slots:
        if i != GONE:
            is_member[i], intercept, members = True, intercept + labels[i] - fields[i], members + 1
    intercept /= members
    for count in range(_NEWCOMERS):
        worst, chosen = 1e-12, -1
        for i in range(len(fields)):
            gradient = fields[i] + intercept - labels[i]
            pull = -gradient if dual[i] == low[i] else gradient
            if pull > worst and not is_member[i]:
                worst, chosen = pull, i
        if chosen < 0:
            return count
        entrants[count], is_member[chosen] = chosen, True
    return _NEWCOMERS


@inner
def _append(
    upper: Floats, slots: Indices, used: int, newcomer: int, row: Floats, constant: float, column: Floats
) -> bool:
    """One more column of the factor of K + constant. False if rounding has made that indefinite."""
    for k in range(used):
        column[k] = row[slots[k]] + constant
    forward_substitute(upper, slots[:used], column)
    rest = (row[newcomer] + constant) * (1 + SHIFT)
    for k in range(used):
        upper[k, used] = column[k]
        rest -= column[k] ** 2
    upper[used, used], slots[used] = np.sqrt(rest), newcomer
    return bool(rest > 0)


@inner
def _add(weight: float, row: Floats, total: Floats) -> None:
    for k in range(len(total)):
        total[k] += weight * row[k]
