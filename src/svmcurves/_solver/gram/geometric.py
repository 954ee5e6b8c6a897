"""Any kernel of `svmcurves.kernels`, from the distances and angles between rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats
from svmcurves._solver.gram.scaled import ScaledKernel, Tiler
from svmcurves._solver.gram.series import ScaledSeries
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._pairs import Columns, RowPairs
from svmcurves.kernels._scales import RowScales


@dataclass(frozen=True, eq=False, kw_only=True)
class GeometricKernel(ScaledKernel):
    kernel: Kernel  # fitted
    width: int  # of the user's rows, empty columns included

    rounding = 8 * float(np.finfo(float).eps)  # `RowPairs` lets the worst pairs lose 16 roundings
    is_costly = True

    def against(self, sources: Matrix, *, single: bool = False) -> Tiler:
        columns = Columns(sources, self.width, np.float32 if single else np.float64)
        return lambda X: self._scaled(self.kernel.values(RowPairs(X, columns)))

    def diagonal(self, X: Matrix) -> Floats:
        return self._scaled(self.kernel.diagonal(X, self.width))

    def record(self) -> dict[str, Any]:
        return {"kernel": self.kernel.record(), "width": self.width, "exponent": self.exponent}

    def _scaled(self, values: Floats) -> Floats:
        if self.exponent:
            values *= np.ldexp(1.0, -self.exponent)
        return values


def scale_kernel(kernel: Kernel, scales: RowScales, *, fit_intercept: bool) -> ScaledKernel:
    """The kernel for these training rows, on the polynomials' fast path if it is one."""
    series = kernel.series(scales)
    if series is None:
        scales.check_range()
        fitted = kernel.fitted(scales)
        largest = float(fitted.diagonal(scales.X, scales.width).max())
        return GeometricKernel(kernel=fitted, width=scales.width, exponent=math.frexp(largest)[1] // 2 * 2)
    if fit_intercept:  # which makes the constant term idle
        series[0] *= 0
    if min(series) < 0:
        raise DataError(
            "A negative coef0 gives an indefinite kernel, for which no weights or margin exist. Use coef0 "
            ">= 0."
        )
    return ScaledSeries.of(series, scales.exponent)
