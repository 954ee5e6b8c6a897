"""What a fit returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._solver.monomials import Polynomial
from svmcurves._solver.precise.features import PreciseFunction
from svmcurves._solver.rows import Matrix, dense, kernel_sum, prefers_moments

NOT_SEPARABLE = (
    "No polynomial surface of this kind separates the classes, so the hard margin does not exist. "
    "Use a finite C, or a higher degree."
)


@dataclass(frozen=True, eq=False)
class KernelSum:
    """Σ_r weights[r] K(rows[r], x) + intercept, on inputs scaled as the kernel says."""

    coefficients: Floats
    weights: Floats
    intercept: float
    rows: Matrix

    @cached_property
    def polynomial(self) -> Polynomial:
        return Polynomial.from_kernel_sum(self.rows, self.weights, self.coefficients)

    def __call__(self, X: Matrix) -> Floats:
        # The choice ignores how many rows are asked for, so that a row's value does not depend on it.
        if prefers_moments(self.rows, len(self.coefficients) - 1, len(self.weights), 10 * len(self.weights)):
            return self.polynomial(X) + self.intercept
        return kernel_sum(X, self.rows, self.weights, self.coefficients, lambda: None) + self.intercept

    def monomial_weights(self) -> Floats:
        weights = Polynomial.from_kernel_sum(
            dense(self.rows), self.weights, self.coefficients
        ).monomial_weights()
        weights[0] += self.intercept
        return weights


DecisionFunction = KernelSum | PreciseFunction


@dataclass(frozen=True, eq=False)
class Solution:
    """In the user's units, but for `function`, which takes scaled inputs."""

    dual: Floats  # β, with the labels' signs
    function: DecisionFunction
    objective: float
    norm: float  # ‖w‖
    gap: float
    trouble: str = ""  # why the gap is above the tolerance, and a remedy

    @property
    def intercept(self) -> float:
        return float(np.sum(self.function.intercept))

    @property
    def margin(self) -> float:
        return 1 / self.norm if self.norm else np.inf
