"""A trained student, and the two ways in which a sampler can hold one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from svmcurves._core.types import Floats
from svmcurves._solver.gram.geometric import scale_kernel
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.gram.series import ScaledSeries
from svmcurves._solver.monomials import Polynomial, count_up_to, monomials
from svmcurves._solver.precise.features import PreciseFunction
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._scales import RowScales, Scales


@dataclass(frozen=True, eq=False)
class KernelSum:
    """Σ_r weights[r] K(rows[r], x) + intercept, on rows in the kernel's standard form."""

    kernel: ScaledKernel
    weights: Floats
    intercept: float
    rows: Floats

    def __call__(self, X: Floats) -> Floats:
        return self.kernel.weighted_sum(X, self.rows, self.weights) + self.intercept

    def polynomial(self) -> Polynomial:
        """Without the intercept."""
        assert isinstance(self.kernel, ScaledSeries)
        return Polynomial.from_kernel_sum(self.rows, self.weights, self.kernel.coefficients)

    def monomial_weights(self) -> Floats:
        weights = self.polynomial().monomial_weights()
        weights[0] += self.intercept
        return weights


@dataclass(frozen=True, eq=False)
class Solution:
    """A trained SVM."""

    function: KernelSum | PreciseFunction
    intercept: float
    norm: float
    gap: float
    support_count: int


@dataclass(frozen=True, eq=False)
class Student:
    field: Callable[[Floats], Floats]  # without the intercept; a `Polynomial` where the sampler lists weights
    intercept: float
    norm: float


@dataclass(frozen=True, eq=False)
class Features:
    """Of the training rows, with the field that any weights on them give."""

    values: Floats
    field: Callable[[Floats], Callable[[Floats], Floats]]


def as_polynomial(solution: Solution, width: int) -> Student:
    function, kernel = solution.function, solution.function.kernel
    assert isinstance(kernel, ScaledSeries)
    if isinstance(function, KernelSum):
        scaled = function.polynomial()
    else:  # the precise path: its dual values cancel too much to be summed
        scaled = Polynomial.from_monomial_weights(function.monomial_weights(), width, kernel.degree)
    table = np.ldexp(scaled.table, -kernel.input_exponent * (scaled.lower.degrees[:, None] + 1))
    return Student(Polynomial(kernel.degree, table), solution.intercept, solution.norm)


def as_kernel_sum(solution: Solution) -> Student:
    function, intercept = solution.function, solution.intercept
    return Student(lambda X: function(function.kernel.standard_form(X)) - intercept, intercept, solution.norm)


def kernel_features(kernel: Kernel, X: Floats, *, complete: bool) -> Features:
    """The monomials if they are few, or if all of feature space is needed.

    Otherwise a basis of the rows' span.
    """
    series = kernel.series(Scales(X.shape[1]))
    if series is not None and (complete or count_up_to(X.shape[1], len(series) - 1) <= len(X)):
        listed = monomials(X.shape[1], len(series) - 1)
        scales = np.sqrt(listed.orderings * np.array(series, float)[listed.degrees])
        used = scales > 0

        def polynomial(weights: Floats) -> Polynomial:
            every = np.zeros(len(used))
            every[used] = weights * scales[used]
            return Polynomial.from_monomial_weights(every, X.shape[1], len(series) - 1)

        return Features(listed.of(X)[:, used] * scales[used], polynomial)

    scaled = scale_kernel(kernel, RowScales(X), fit_intercept=False)
    rows, root = scaled.standard_form(X), math.ldexp(1.0, scaled.exponent // 2)
    upper, order, rank, _ = lapack.dpstrf(scaled.against(rows)(rows))  # Cholesky's method, up to the rank
    upper, pivots = np.triu(upper[:rank]), rows[order[:rank] - 1]

    def kernel_sum(weights: Floats) -> Callable[[Floats], Floats]:
        function = KernelSum(scaled, root * solve_triangular(upper[:, :rank], weights), 0.0, pivots)
        return lambda Z: function(scaled.standard_form(Z))

    return Features(root * upper[:, np.argsort(order)].T, kernel_sum)
