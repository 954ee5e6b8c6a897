"""Polynomials of x·y. They have finitely many features, the monomials."""

import math
import sys
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._pairs import Pairs
from svmcurves.kernels._scales import Scales, check_gamma


class _Series(Kernel):
    @abstractmethod
    def series(self, scales: Scales) -> list[Fraction]: ...

    def values(self, pairs: Pairs) -> Floats:
        coefficients = [float(term) for term in self.series(Scales(pairs.width))]
        return np.polynomial.polynomial.polyval(pairs.products(), coefficients)


@dataclass(frozen=True)
class Polynomial(_Series):
    """The paper's kernel: the sum of a^(2k−2) (x·y)^k over k from 1 to `degree`.

    Args:
        degree: From 1 to 20.
        mapping: "normalized" (a² = 1/E‖x‖²), "unnormalized" (a = 1), or the number a.
    """

    degree: int = 3
    mapping: str | float = "normalized"

    def __post_init__(self) -> None:
        object.__setattr__(self, "degree", checks.integer("degree", self.degree, 1, checks.MAX_DEGREE))
        object.__setattr__(self, "mapping", checks.mapping(self.mapping))

    def fitted(self, scales: Scales) -> Kernel:
        return Polynomial(self.degree, math.sqrt(self._squared_factor(scales)))

    def series(self, scales: Scales) -> list[Fraction]:
        return [Fraction(0)] + [self._squared_factor(scales) ** k for k in range(self.degree)]

    def libsvm_arguments(self) -> dict[str, Any] | None:
        return {"kernel": "linear"} if self.series(Scales(1)) == [0, 1] else None

    def _squared_factor(self, scales: Scales) -> Fraction:
        if isinstance(self.mapping, str):
            return 1 / scales.mean_square if self.mapping == "normalized" else Fraction(1)
        return Fraction(self.mapping) ** 2


@dataclass(frozen=True)
class PowerSeries(_Series):
    """The sum of coefficients[k] (x·y)^k from k = 0, up to degree 20. No coefficient may be negative."""

    coefficients: Sequence[float]

    def __post_init__(self) -> None:
        values = np.trim_zeros(checks.array("coefficients", self.coefficients), "b") + 0.0
        if values.min(initial=0) < 0:
            raise DataError("coefficients must not be negative, or the kernel is indefinite.")
        checks.integer(
            "The degree of the last nonzero of coefficients", len(values) - 1, 1, checks.MAX_DEGREE
        )
        object.__setattr__(self, "coefficients", tuple(values.tolist()))

    def series(self, scales: Scales) -> list[Fraction]:
        return [Fraction(term) for term in self.coefficients]


@dataclass(frozen=True)
class LibsvmPolynomial(_Series):
    """(gamma x·y + coef0)^degree, which the classifiers build from their own arguments."""

    degree: int
    gamma: str | float
    coef0: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "degree", checks.integer("degree", self.degree, 1, checks.MAX_DEGREE))
        object.__setattr__(self, "gamma", check_gamma(self.gamma))
        object.__setattr__(self, "coef0", checks.number("coef0", self.coef0))

    def fitted(self, scales: Scales) -> Kernel:
        return LibsvmPolynomial(self.degree, float(scales.gamma(self.gamma)), self.coef0)

    @property
    def is_gamma_idle(self) -> bool:
        return self.coef0 == 0

    def gamma_on(self, scales: Scales) -> float:
        """The exact series also serves rows whose "scale" is past the range of a float."""
        gamma = scales.gamma(self.gamma)
        return float(gamma) if gamma <= sys.float_info.max else math.inf

    def libsvm_arguments(self) -> dict[str, Any]:
        return {"kernel": "poly", "degree": self.degree, "coef0": self.coef0}

    def series(self, scales: Scales) -> list[Fraction]:
        degree = self.degree
        (a, b), (c, d) = scales.gamma(self.gamma).as_integer_ratio(), self.coef0.as_integer_ratio()
        return [
            Fraction(math.comb(degree, k) * a**k * c ** (degree - k), b**k * d ** (degree - k))
            for k in range(degree + 1)
        ]
