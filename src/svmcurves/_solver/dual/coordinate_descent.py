"""Coordinate descent and SMO, on a working set's single-precision kernel matrix."""

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._solver.jit import compiled, compiled_in_place

INDEX_BITS = 14
_INDEX_MASK = (1 << INDEX_BITS) - 1
_SWEEP_RELAXATION = 0.6  # short steps keep a sweep near a gradient step, which suits the acceleration
_PAIR_RELAXATION = 1.4


@compiled
def sweep(
    gram: Floats, gradient: Floats, dual: Floats, low: Floats, high: Floats, sweeps: int, tolerance: float
) -> None:
    """Projected coordinate descent, for problems without an intercept.

    After each sweep it minimizes over the plane of that sweep's step and the one before, as conjugate
    gradients would. That needs no further product with the matrix, and gains a factor of about five.
    """
    size = len(dual)
    step, turn = np.zeros(size), np.zeros(size)  # the sweep's change of the variables and of the gradient
    last_step, last_turn = np.zeros(size), np.zeros(size)
    for _ in range(sweeps):
        violators = 0
        for k in range(size):
            step[k], turn[k] = dual[k], gradient[k]
            violators += (gradient[k] > tolerance) & (dual[k] > low[k])
            violators += (gradient[k] < -tolerance) & (dual[k] < high[k])
        if not violators:
            return
        for i in range(size):
            target = dual[i] - _SWEEP_RELAXATION * gradient[i] / (gram[i, i] + 1e-30)
            moved = min(max(target, low[i]), high[i])
            if moved != dual[i]:
                _add_multiple(np.float32(moved - dual[i]), gram[i], gradient)
                dual[i] = moved
        new = mixed = old = new_slope = old_slope = 0.0
        for k in range(size):
            step[k], turn[k] = dual[k] - step[k], gradient[k] - turn[k]
            new += step[k] * turn[k]
            mixed += step[k] * last_turn[k]
            old += last_step[k] * last_turn[k]
            if low[k] < dual[k] < high[k]:
                new_slope += step[k] * gradient[k]
                old_slope += last_step[k] * gradient[k]
        determinant, along_new, along_old = new * old - mixed * mixed, 0.0, 0.0
        if determinant > 1e-6 * new * old > 0 and new > 0:
            along_new = (old_slope * mixed - new_slope * old) / determinant
            along_old = (new_slope * mixed - old_slope * new) / determinant
        for k in range(size):
            dual[k] += along_new * step[k] + along_old * last_step[k]
            gradient[k] += along_new * turn[k] + along_old * last_turn[k]
            last_step[k] = (1 + along_new) * step[k] + along_old * last_step[k]
            last_turn[k] = (1 + along_new) * turn[k] + along_old * last_turn[k]
        for i in range(size):
            moved = min(max(dual[i], low[i]), high[i])
            if moved != dual[i]:
                last_step[i] += moved - dual[i]
                _add_multiple(np.float32(moved - dual[i]), gram[i], last_turn)
                _add_multiple(np.float32(moved - dual[i]), gram[i], gradient)
                dual[i] = moved


@compiled
def _add_multiple(factor: np.float32, row: Floats, target: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * row[k]


@compiled
def pair_steps(
    gram: Floats, gradient: Floats, dual: Floats, low: Floats, high: Floats, steps: int, tolerance: float
) -> None:
    """Over-relaxed SMO with the second-order choice of Fan, Chen and Lin, which keeps Σ β."""
    size, zero, closed = len(dual), np.float32(0), np.float32(1e30)
    diagonal, score = np.empty(size, np.float32), np.empty(size, np.float32)
    cannot_rise, cannot_fall = np.empty(size, np.float32), np.empty(size, np.float32)
    for k in range(size):
        diagonal[k] = gram[k, k] * 1.000001 + 1e-30
        cannot_rise[k], cannot_fall[k] = closed * (dual[k] >= high[k]), closed * (dual[k] <= low[k])
    i, j, step, threshold, level = 0, 0, zero, np.float32(tolerance), zero
    for _ in range(steps):
        risen, fallen = gram[i], gram[j]
        for k in range(size):
            gradient[k] += step * (risen[k] - fallen[k])
            score[k] = level - gradient[k] - cannot_rise[k]
        i = rough_argmax(score)
        row, level, own = gram[i], gradient[i], diagonal[i]
        for k in range(size):
            slope = gradient[k] - level - cannot_fall[k]
            slope = slope if slope > threshold else zero
            score[k] = slope * slope / (own + diagonal[k] - row[k] - row[k])
        j = rough_argmax(score)
        if not score[j] > 0 or cannot_rise[i] > 0:
            return
        up, down = high[i] - dual[i], dual[j] - low[j]
        move = min(_PAIR_RELAXATION * (gradient[j] - level) / (own + diagonal[j] - 2 * row[j]), up, down)
        dual[i] = high[i] if move == up else dual[i] + move
        dual[j] = low[j] if move == down else dual[j] - move
        step = np.float32(move)
        for k in (i, j):
            cannot_rise[k], cannot_fall[k] = closed * (dual[k] >= high[k]), closed * (dual[k] <= low[k])
    for k in range(size):
        gradient[k] += step * (gram[i, k] - gram[j, k])


@compiled_in_place
def rough_argmax(score: Floats) -> int:
    """A maximum to three digits. With the index in a score's last bits, one integer pass finds both."""
    bits, best = score.view(np.int32), np.int32(-(2**31))
    for k in range(len(bits)):
        ordered = np.int32(bits[k] ^ np.int32(np.int32(bits[k] >> 31) & 0x7FFFFFFF))
        best = max(best, np.int32(np.int32(ordered & ~_INDEX_MASK) | np.int32(k)))
    return int(best & _INDEX_MASK)
