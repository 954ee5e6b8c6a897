"""What a fit returns."""

from dataclasses import dataclass

import numpy as np

from svmcurves._core.rows import Matrix, dense
from svmcurves._core.types import Floats
from svmcurves._solver.gram.scaled import ScaledKernel, in_turn
from svmcurves._solver.gram.series import ScaledSeries
from svmcurves._solver.monomials import Polynomial
from svmcurves._solver.outcome import Outcome
from svmcurves._solver.precise.features import PreciseFunction

NOT_SEPARABLE = (
    "No polynomial surface of this kind separates the classes, so the hard margin does not exist. "
    "Use a finite C, or a higher degree."
)


@dataclass(frozen=True, eq=False)
class KernelSum:
    """Σ_r weights[r] K(rows[r], x) + intercept, on rows in the kernel's standard form."""

    kernel: ScaledKernel
    weights: Floats
    intercept: float
    rows: Matrix

    def __call__(self, X: Matrix) -> Floats:
        return self.kernel.weighted_sum(X, self.rows, self.weights, in_turn) + self.intercept

    def polynomial(self) -> Polynomial:
        """Without the intercept."""
        assert isinstance(self.kernel, ScaledSeries)
        return Polynomial.from_kernel_sum(dense(self.rows), self.weights, self.kernel.coefficients)

    def monomial_weights(self) -> Floats:
        weights = self.polynomial().monomial_weights()
        weights[0] += self.intercept
        return weights


DecisionFunction = KernelSum | PreciseFunction


@dataclass(frozen=True, eq=False)
class Solution:
    """In the user's units, but for `function` and `weights`, which are in the scaled kernel's."""

    dual: Floats  # β, with the labels' signs
    weights: Floats  # the same rows' weights in a `KernelSum`; zeros for a precise function
    function: DecisionFunction
    objective: float
    norm: float  # ‖w‖
    gap: float
    outcome: Outcome

    @property
    def intercept(self) -> float:
        return float(np.sum(self.function.intercept))

    @property
    def margin(self) -> float:
        return 1 / self.norm if self.norm else np.inf
