"""Polynomial kernels, held in a form that cannot overflow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats


@dataclass(frozen=True)
class Kernel:
    """K(x, y) = 2^exponent · Σ_k amplitudes[k]² (x′·y′)^k, where x′ = x / 2^input_exponent.

    The scalings are powers of two, so they round nothing. The solver works on the inner sum, which
    is about 1 on the longest training row.
    """

    amplitudes: tuple[float, ...]
    input_exponent: int
    exponent: int

    @property
    def degree(self) -> int:
        return len(self.amplitudes) - 1

    @property
    def coefficients(self) -> Floats:
        return np.square(self.amplitudes)

    @classmethod
    def scaled(cls, series: Sequence[Fraction], input_exponent: int) -> "Kernel":
        """The kernel Σ_k series[k] (x·y)^k, for rows no longer than 2^input_exponent."""
        terms = [term * Fraction(4) ** (input_exponent * k) for k, term in enumerate(series)]
        total = sum(terms, Fraction(0))
        exponent = (total.numerator.bit_length() - total.denominator.bit_length()) // 2 * 2
        amplitudes = tuple(_square_root(term, -exponent // 2) for term in terms)
        if any(term and amplitude < 1e-250 for term, amplitude in zip(terms, amplitudes, strict=True)):
            raise DataError(
                "The kernel's terms differ in size by more than 1e500 on these inputs, which overflows. "
                "Standardize the columns, or bring gamma nearer to 1/E|x|²."
            )
        return cls(amplitudes, input_exponent, exponent)


def _square_root(value: Fraction, exponent: int) -> float:
    """√value · 2^exponent, where the value itself may be past the range of a float."""
    top, bottom = value.as_integer_ratio()
    half = (top.bit_length() - bottom.bit_length()) // 2
    reduced = top / (bottom << 2 * half) if half >= 0 else (top << -2 * half) / bottom
    return math.ldexp(math.sqrt(reduced), half + exponent)


def paper_series(degree: int, squared_factor: Fraction) -> list[Fraction]:
    """Coefficients of Σ_{k≥1} a^(2k−2) (x·y)^k."""
    return [Fraction(0)] + [squared_factor**k for k in range(degree)]


def libsvm_series(degree: int, gamma: Fraction, coef0: float, *, fit_intercept: bool) -> list[Fraction]:
    """Coefficients of (gamma x·y + coef0)^degree. An intercept makes the constant term idle."""
    series = [math.comb(degree, k) * gamma**k * Fraction(coef0) ** (degree - k) for k in range(degree + 1)]
    if fit_intercept:
        series[0] = Fraction(0)
    if min(series) < 0:
        raise DataError(
            f"coef0={coef0:g} gives an indefinite kernel, for which no weights or margin "
            "exist. Use coef0 >= 0."
        )
    return series
