"""A kernel as the solver computes with it: scaled to about 1, and evaluated tile by tile.

A polynomial has a fast form of its own. Any other kernel works from the distances and angles between rows.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix, dense, scale_rows, squared_norms
from svmcurves._core.types import Floats
from svmcurves._solver import strategy
from svmcurves._solver.monomials import TILE_CELLS, MonomialSum, count_up_to
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._pairs import Columns, RowPairs
from svmcurves.kernels._probing import is_definite_on
from svmcurves.kernels._scales import RowScales, times_power_of_four
from svmcurves.kernels._stored import model_record

Tiler = Callable[[Matrix], Floats]
_SOURCES_AT_ONCE = 1024


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaledKernel(ABC):
    """K / 2^exponent, on rows in standard form. A power of two rounds nothing."""

    exponent: int
    is_definite: bool = True  # positive semidefinite, as far as is known

    rounding: ClassVar[float] = 2 * float(np.finfo(float).eps)  # of a value, relative to the diagonal
    needs_lengths: ClassVar[bool] = (
        False  # so a new row's cells count even in columns that training left empty
    )

    @property
    def series(self) -> "ScaledSeries | None":
        """This kernel, if it is a polynomial with monomials that can be listed."""
        return None

    @property
    def gaussian_gamma(self) -> float | None:
        """Gamma, if this is the RBF kernel."""
        return None

    @property
    def given_matrix(self) -> Floats | None:
        """The matrix in which its values are looked up, if the user gave one."""
        return None

    @property
    def has_precise_values(self) -> bool:
        """Whether the precise path can compute it to 32 digits."""
        return self.series is not None or self.gaussian_gamma is not None

    def as_series(self) -> "ScaledSeries":
        """This kernel, for a method that requires a polynomial."""
        assert self.series is not None
        return self.series

    @abstractmethod
    def against(self, sources: Matrix) -> Tiler:
        """A function from rows to their values with each source."""

    @abstractmethod
    def diagonal(self, X: Matrix) -> Floats: ...

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """For a model file."""

    def standard_form(self, X: Matrix) -> Matrix:
        """The user's training rows as this kernel takes them."""
        return X

    def on_new_rows(self, X: Matrix) -> tuple["ScaledKernel", Matrix]:
        """The kernel and the rows with which to predict."""
        return self, self.standard_form(X)

    def without_data(self) -> "ScaledKernel":
        """What a fitted model keeps."""
        return self

    def intercept_shifts(self, X: Matrix) -> Floats | None:
        """If training uses a centred kernel: what each row's weight takes from the intercept."""
        return None

    def dimension(self, width: int) -> float:
        """Of feature space."""
        return math.inf

    def weighted_sum(self, targets: Matrix, sources: Matrix, weights: Floats) -> Floats:
        """Σ_r weights[r] K(sources[r], target) for each target, and for each column of the weights."""
        values = np.zeros((targets.shape[0], *weights.shape[1:]))
        for first in range(0, len(weights), _SOURCES_AT_ONCE):
            chunk = slice(first, first + _SOURCES_AT_ONCE)
            tile, step = self.against(sources[chunk]), 2 * TILE_CELLS // len(weights[chunk])
            for at in range(0, len(values), step):
                values[at : at + step] += tile(targets[at : at + step]) @ weights[chunk]
        return values


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaledSeries(ScaledKernel):
    """Σ_k amplitudes[k]² (x′·y′)^k, where x′ = x / 2^input_exponent. It is about 1 on the longest row."""

    amplitudes: tuple[float, ...]
    input_exponent: int

    @classmethod
    def of(cls, series: Sequence[Fraction], input_exponent: int) -> "ScaledSeries":
        """The kernel Σ_k series[k] (x·y)^k, for rows no longer than 2^input_exponent."""
        terms = [times_power_of_four(term, input_exponent * k) for k, term in enumerate(series)]
        total = sum(terms, Fraction(0))
        exponent = (total.numerator.bit_length() - total.denominator.bit_length()) // 2 * 2
        amplitudes = tuple(_square_root(term, -exponent // 2) for term in terms)
        if any(term and amplitude < 1e-250 for term, amplitude in zip(terms, amplitudes, strict=True)):
            raise DataError(
                "The kernel's terms differ in size by more than 1e500 on these inputs, which overflows. "
                "Standardize the columns, or bring gamma nearer to 1/E|x|²."
            )
        return cls(amplitudes=amplitudes, input_exponent=input_exponent, exponent=exponent)

    @property
    def series(self) -> "ScaledSeries":
        return self

    @property
    def degree(self) -> int:
        return len(self.amplitudes) - 1

    @cached_property
    def coefficients(self) -> Floats:
        return np.square(self.amplitudes)

    def record(self) -> dict[str, Any]:
        return {
            "amplitudes": self.amplitudes,
            "input_exponent": self.input_exponent,
            "exponent": self.exponent,
        }

    def standard_form(self, X: Matrix) -> Matrix:
        return scale_rows(X, self.input_exponent)

    def dimension(self, width: int) -> float:
        degrees = np.flatnonzero(self.coefficients).tolist()
        return min(sum(count_up_to(width - 1, k) for k in degrees), 10**300)

    def diagonal(self, X: Matrix) -> Floats:
        return self.of_products(squared_norms(X))

    def against(self, sources: Matrix) -> Tiler:
        columns = sources.T.tocsr() if sparse.issparse(sources) else sources.T
        return lambda X: self.of_products(dense(X @ columns))

    def weighted_sum(self, targets: Matrix, sources: Matrix, weights: Floats) -> Floats:
        """In the precision of the rows."""
        if weights.ndim == 1 and strategy.prefers_moments(sources, self.degree, targets.shape[0]):
            coefficients = self.coefficients.astype(sources.dtype)
            return MonomialSum.from_kernel_sum(sources, weights, coefficients)(targets)
        return super().weighted_sum(targets, sources, weights)

    def of_products(self, products: Floats) -> Floats:
        """By Horner's rule."""
        *lower, highest = self.coefficients.tolist()
        values = products * highest
        for power in reversed(range(self.degree)):
            if lower[power]:
                values += lower[power]
            if power:
                values *= products
        return np.asarray(values)


def _square_root(value: Fraction, exponent: int) -> float:
    """√value · 2^exponent, where the value itself may be past the range of a float."""
    top, bottom = value.as_integer_ratio()
    half = (top.bit_length() - bottom.bit_length()) // 2
    reduced = top / (bottom << 2 * half) if half >= 0 else (top << -2 * half) / bottom
    return math.ldexp(math.sqrt(reduced), half + exponent)


@dataclass(frozen=True, eq=False, kw_only=True)
class GeometricKernel(ScaledKernel):
    kernel: Kernel  # fitted
    width: int  # of the user's rows, empty columns included

    rounding = 8 * float(np.finfo(float).eps)  # `RowPairs` lets the worst pairs lose 16 roundings
    needs_lengths = True

    @property
    def gaussian_gamma(self) -> float | None:
        return self.kernel.gaussian_gamma

    def against(self, sources: Matrix) -> Tiler:
        columns = Columns(sources, self.width)
        return lambda X: self._scaled(self.kernel.values(RowPairs(X, columns)))

    def diagonal(self, X: Matrix) -> Floats:
        return self._scaled(self.kernel.diagonal(X, self.width))

    def record(self) -> dict[str, Any]:
        return {"kernel": model_record(self.kernel), "width": self.width, "exponent": self.exponent}

    def _scaled(self, values: Floats) -> Floats:
        if self.exponent:
            values *= np.ldexp(1.0, -self.exponent)
        return values


def scale_kernel(kernel: Kernel, scales: RowScales, *, fit_intercept: bool) -> ScaledKernel:
    """The kernel for these training rows, on the polynomials' fast path if it is one."""
    series = kernel.series(scales)
    if series is not None and fit_intercept:  # which makes the constant term idle
        series[0] *= 0
    if series is not None and min(series) >= 0:
        return ScaledSeries.of(series, scales.exponent)
    scales.check_range()
    fitted = kernel.fitted(scales)
    largest = 1.0 if fitted.gaussian_gamma else float(np.abs(fitted.diagonal(scales.X, scales.width)).max())
    is_definite = series is None and is_definite_on(fitted, scales.X, scales.width)
    exponent = math.frexp(largest)[1] // 2 * 2
    return GeometricKernel(kernel=fitted, width=scales.width, exponent=exponent, is_definite=is_definite)
