"""Any kernel of `svmcurves.kernels`, from the distances and angles between rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats
from svmcurves._solver.gram.scaled import ScaledKernel, Tiler
from svmcurves._solver.gram.series import ScaledSeries
from svmcurves.kernels import RBF
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._pairs import Columns, RowPairs
from svmcurves.kernels._scales import RowScales
from svmcurves.kernels._sigmoid import LibsvmSigmoid
from svmcurves.kernels._stored import model_record


@dataclass(frozen=True, eq=False, kw_only=True)
class GeometricKernel(ScaledKernel):
    kernel: Kernel  # fitted
    width: int  # of the user's rows, empty columns included

    rounding = 8 * float(np.finfo(float).eps)  # `RowPairs` lets the worst pairs lose 16 roundings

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
    largest = 1.0 if type(fitted) is RBF else float(np.abs(fitted.diagonal(scales.X, scales.width)).max())
    is_definite = series is None and not isinstance(kernel, LibsvmSigmoid)
    exponent = math.frexp(largest)[1] // 2 * 2
    return GeometricKernel(kernel=fitted, width=scales.width, exponent=exponent, is_definite=is_definite)
