"""The quadratic program.

    primal:  minimize ‖w‖²/2 + Σ cost_i max(0, 1 − y_i (w·φ_i + b))
    dual:    maximize yᵀβ − βᵀKβ/2   with 0 ≤ y_i β_i ≤ cost_i, and Σ β_i = 0 if there is an intercept b

The dual variables β carry their labels' signs, so that w = Σ β_i φ_i. A row's `field` is w·φ_i.
"""

import numpy as np

from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._solver.gram.operator import Gram


def middle(values: Floats) -> float:
    """The upper median, at a fifth of `np.median`'s cost on the short arrays of a small fit."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


class Problem:
    def __init__(self, gram: Gram, labels: Floats, costs: Floats, fit_intercept: bool) -> None:
        self.gram, self.labels, self.costs, self.fit_intercept = gram, labels, costs, fit_intercept
        self.low, self.high = np.where(labels > 0, 0, -costs), np.where(labels > 0, costs, 0)
        self.size = len(labels)
        self.is_hard = bool(np.isinf(costs[0]))
        self.typical_diagonal = middle(gram.diagonal) or float(gram.diagonal.mean()) or 1.0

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
