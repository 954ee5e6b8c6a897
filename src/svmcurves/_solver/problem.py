"""The quadratic program behind every estimator.

    dual:    maximize targets·β − tube ‖β‖₁ − βᵀKβ/2,   with low ≤ β ≤ high, and Σ β = 0 for an intercept b
    primal:  minimize ‖w‖²/2 + Σ high_i max(0, r_i − tube) + Σ |low_i| max(0, −r_i − tube)

Here w = Σ β_i φ_i. A row's field is w·φ_i, and its residual r_i is its target less its field and b.
"""

import math
from typing import NamedTuple

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.builds import core


class DualProblem(NamedTuple):
    """One variable for each of the Gram operator's `rows`, in units in which targets are about 1."""

    rows: Indices
    targets: Floats
    low: Floats  # at most 0; infinite for a hard margin
    high: Floats  # at least 0
    tube: float
    fit_intercept: bool
    excess_bits: int = 0  # the true bounds are 2^this times as wide, which would overflow

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def costs(self) -> Floats:
        return np.maximum(self.high, -self.low)

    @property
    def is_hard(self) -> bool:
        return math.isinf(self.high[0] - self.low[0])

    @property
    def is_one_signed(self) -> bool:
        """Whether zero is a bound of each variable, as in a classification."""
        return not np.any((self.low < 0) & (self.high > 0))

    def part(self, chosen: Indices | slice) -> "DualProblem":
        arrays = self.rows[chosen], self.targets[chosen], self.low[chosen], self.high[chosen]
        return DualProblem(*arrays, self.tube, self.fit_intercept, self.excess_bits)

    def pulls(self, dual: Floats, residuals: Floats) -> Floats:
        """Return each variable's violation of the KKT conditions. It is negative where they hold it still."""
        return np.asarray(core.violations(self, dual, residuals))

    def balance(self, dual: Floats) -> None:
        """Restore Σ β = 0, in place."""
        core.balance(self, dual)
