"""The quadratic program, and the limits under which it is solved.

    primal:  minimize ‖w‖²/2 + Σ cost_i max(0, 1 − y_i (w·φ_i + b))
    dual:    maximize yᵀβ − βᵀKβ/2   with 0 ≤ y_i β_i ≤ cost_i, and Σ β_i = 0 if there is an intercept b

The dual variables β carry their labels' signs, so that w = Σ β_i φ_i. A row's `field` is w·φ_i.
"""

import math
import time
from dataclasses import dataclass, field

import numpy as np

from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._solver.rows import Rows


class LimitReachedError(Exception):
    """The user's limit on time or iterations. The solver catches it and reports what it has."""


@dataclass
class Budget:
    """What a fit may spend. An iteration is one round of a starter or of a finishing method."""

    tolerance: float = 1e-8
    memory: float = 2.0**30  # bytes of working arrays
    max_iterations: float = math.inf
    deadline: float = math.inf  # on the clock of time.monotonic
    iterations: int = field(default=0, init=False)

    def check(self) -> None:
        if time.monotonic() > self.deadline:
            raise LimitReachedError("The time limit was reached. Raise max_time.")

    def count_iteration(self) -> None:
        if self.iterations >= self.max_iterations:
            raise LimitReachedError("The iteration limit was reached. Raise max_iter.")
        self.check()
        self.iterations += 1


def middle(values: Floats) -> float:
    """The upper median, at a fifth of `np.median`'s cost on the short arrays of a small fit."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


class Problem:
    def __init__(self, rows: Rows, labels: Floats, costs: Floats, fit_intercept: bool) -> None:
        self.rows, self.labels, self.costs, self.fit_intercept = rows, labels, costs, fit_intercept
        self.low, self.high = np.where(labels > 0, 0, -costs), np.where(labels > 0, costs, 0)
        self.size = len(labels)
        self.is_hard = bool(np.isinf(costs[0]))
        self.typical_diagonal = middle(rows.diagonal) or float(rows.diagonal.mean()) or 1.0

    def is_free(self, dual: Floats) -> Mask:
        return (dual > self.low) & (dual < self.high)

    def count_free(self, dual: Floats) -> int:
        return int(np.count_nonzero(self.is_free(dual)))

    def violations(self, dual: Floats, gradient: Floats, among: Indices | slice = slice(None)) -> Floats:
        """How hard the gradient pulls each variable off its bound; negative where it holds it there."""
        return np.where(dual == self.low[among], -gradient, np.where(dual == self.high[among], gradient, 0))

    def balance(self, dual: Floats) -> None:
        """Restore Σ β = 0 by shrinking the heavier class: its free variables, if they suffice."""
        excess = float(dual.sum())
        if not self.fit_intercept or excess == 0:
            return
        heavier = dual * excess > 0
        for movable in (heavier & self.is_free(dual), heavier):
            total = float(dual[movable].sum())
            if abs(total) >= abs(excess):
                dual[movable] *= 1 - excess / total
                return
