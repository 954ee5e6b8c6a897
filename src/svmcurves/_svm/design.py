"""An estimator's checked options, and its training rows as the solver takes them."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy import sparse

from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix, canonical, take_columns
from svmcurves._core.types import Floats, Indices
from svmcurves._solver import strategy
from svmcurves._solver.distinct import row_keys
from svmcurves._solver.gram.precomputed import PrecomputedKernel, places
from svmcurves._solver.gram.scaled import ScaledKernel, scale_kernel
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._scales import RowScales


@dataclass(frozen=True)
class Options:
    """An estimator's arguments, checked. Those that `Budget` has too mean the same."""

    kernel: Kernel | None  # None for a precomputed matrix
    C: float | None  # None for 1/E‖x‖²
    tolerance: float
    memory: float
    cache: float = math.inf
    fair_gap: float = 0.0
    fair_violation: float = math.inf
    fewest_iterations: int = 1
    takes_indefinite: bool = False


@dataclass(frozen=True, eq=False)
class Design:
    """The training rows that have weight, as the solver takes them."""

    X: Matrix  # all of the user's rows
    kept: Indices
    rows: Matrix  # the kept ones, in the kernel's standard form
    columns: Indices | None  # in use, if sparse rows leave some empty
    scales: RowScales | None  # None for a precomputed matrix
    kernel: ScaledKernel
    C: Fraction | None  # None for an infinite one
    fit_intercept: bool

    @classmethod
    def of(cls, X: Matrix, kept: Indices, weights: Floats, options: Options, fit_intercept: bool) -> "Design":
        """`weights` are the kept rows' sample weights, which count in settings such as gamma="scale"."""
        C = None if options.C is None or math.isinf(options.C) else Fraction(options.C)
        if options.kernel is None:
            matrix = PrecomputedKernel.of(X, fit_intercept=fit_intercept)
            return cls(X, kept, places(len(X))[kept], None, None, matrix, C, fit_intercept)
        X = canonical(X)
        rows, columns = _compact(X if len(kept) == X.shape[0] else X[kept], options.memory)
        scales = RowScales(rows, weights, X.shape[1])
        kernel = scale_kernel(options.kernel, scales, fit_intercept=fit_intercept)
        if not (kernel.is_definite or options.takes_indefinite):
            raise DataError(
                "A negative coef0 gives an indefinite kernel, for which no weights or margin exist. Use "
                "coef0 >= 0, or SVC."
            )
        if columns is not None and kernel.needs_lengths:
            rows = _with_empty_column(rows)
        C = 1 / scales.mean_square if options.C is None else C
        return cls(X, kept, kernel.standard_form(rows), columns, scales, kernel, C, fit_intercept)

    @property
    def is_matrix(self) -> bool:
        return self.scales is None

    @cached_property
    def keys(self) -> Indices:
        """A hash of each kept row, which is the same for dense and for sparse rows."""
        if self.is_matrix:
            return row_keys(canonical(self.X))[self.kept]
        return row_keys(
            self.rows, None if self.columns is None else np.append(self.columns, 0)[: self.rows.shape[1]]
        )

    def at(self, kernel: Kernel | None, C: float) -> "Design":
        """With another C and, unless it is None, another kernel of the same kind."""
        scaled = self.kernel
        if kernel is not None and self.scales is not None:
            scaled = scale_kernel(kernel, self.scales, fit_intercept=self.fit_intercept)
        return replace(self, kernel=scaled, C=Fraction(C))


def _compact(X: Matrix, memory: float) -> tuple[Matrix, Indices | None]:
    """Drop a sparse matrix's empty columns, and make it dense where that is faster and fits."""
    if not sparse.issparse(X):
        return X, None
    columns = np.unique(X.indices).astype(np.int64) if X.nnz else np.zeros(1, np.int64)
    X = take_columns(X, columns)
    return (X.toarray() if strategy.prefers_dense(X, memory) else X), columns


def _with_empty_column(X: Matrix) -> Matrix:
    """For the length that new rows have in the dropped columns."""
    if sparse.issparse(X):
        return sparse.csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], X.shape[1] + 1))
    return np.column_stack([X, np.zeros(len(X))])
