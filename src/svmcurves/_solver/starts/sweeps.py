"""Accelerated coordinate descent on a working set's single-precision kernel matrix."""

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._solver.blas import add_multiple
from svmcurves._solver.jit import compiled

_SWEEP_RELAXATION = 0.6  # short steps keep a sweep near a gradient step, which suits the acceleration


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
                add_multiple(np.float32(moved - dual[i]), gram[i], gradient)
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
                add_multiple(np.float32(moved - dual[i]), gram[i], last_turn)
                add_multiple(np.float32(moved - dual[i]), gram[i], gradient)
                dual[i] = moved
