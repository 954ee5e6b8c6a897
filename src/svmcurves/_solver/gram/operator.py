"""The Gram operator: the rows and their kernel, prepared once for any number of problems on them."""

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmcurves._core.rows import Matrix, centre_of, dense, squared_distances_from, squared_norms
from svmcurves._core.types import Floats, Indices
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget
from svmcurves._solver.certificate import Certificate, certify
from svmcurves._solver.gram.scaled import ScaledKernel, ScaledSeries
from svmcurves._solver.gram.sources import RoughSource, Source
from svmcurves._solver.monomials import MonomialSum
from svmcurves._solver.native.tiles import DENSE, MATRIX, PYTHON, SPARSE
from svmcurves._solver.problem import DualProblem
from svmcurves.kernels._pairs import Columns, RowPairs

_SINGLE = float(np.finfo(np.float32).eps)
_UNDERFLOW = 1e-21  # the most that a single-precision value loses by its floor
_FARTHEST = 1e4  # gamma times a squared distance from the centre; beyond, single precision cancels too much
_ROUGH_FLOOR = (
    1e4  # double precision's error at this distance is below single precision's at any gamma in use
)
_LARGEST_DISTANCE = 1e30  # it stays finite in single precision
_BATCH = 48  # rows from which a matrix product runs at full speed
_STRIP = 384  # rows of a whole matrix that are computed at once
_NO_FLOATS, _NO_ROUGH_MATRIX = np.empty(0), np.empty((0, 0), np.float32)


class Gram:
    """K(X, X), for rows in the kernel's standard form. It holds no kernel values unless told to."""

    def __init__(self, X: Matrix, kernel: ScaledKernel) -> None:
        self.X = X
        self.kernel = kernel
        self.size = X.shape[0]
        self.dimension = float(kernel.dimension(X.shape[1]))
        is_rbf = kernel.gaussian_gamma is not None
        self.diagonal = np.ones(self.size) if is_rbf else kernel.diagonal(X)
        self.longest_row = int(np.diff(X.indptr).max()) if sparse.issparse(X) else 0
        self.held_bytes = 0
        self.source = self._source(is_rbf)
        self.rough = self._rough_source(is_rbf)

    @property
    def series(self) -> ScaledSeries:
        """The kernel, for a method that requires a polynomial."""
        return self.kernel.as_series()

    @cached_property
    def typical_diagonal(self) -> float:
        return float(np.median(self.diagonal)) or float(self.diagonal.mean()) or 1.0

    def hold(self, budget: Budget) -> None:
        """Compute the whole matrix, so that many problems look their values up."""
        matrix = symmetric_matrix(self.X, self.kernel, budget)
        self.held_bytes += matrix.nbytes
        self.source = self.source._replace(**_matrix_fields(matrix, np.arange(self.size), 1.0))

    @property
    def may_hold_roughly(self) -> bool:
        """A linear kernel's rough rows are centred, which products of the given rows are not."""
        return self.source.form in (DENSE, SPARSE) and len(self.source.coefficients) != 2

    def hold_roughly(self, budget: Budget) -> None:
        """For SMO alone, in single precision: all products of rows, or for the RBF kernel their distances.

        Unlike the kernel's values, these serve every gamma.
        """
        X = self.X
        gamma = self.source.gamma
        width = self.X.shape[1]
        if len(self.source.coefficients):
            X = X if sparse.issparse(X) else X.astype(np.float32)
            matrix = _mirrored(X, np.float32, lambda rows, others: dense(rows @ others.T), budget)
        else:

            def distances(rows: Matrix, others: Matrix) -> Floats:
                found = RowPairs(rows, Columns(others, width)).squared_distances(gamma, floor=_ROUGH_FLOOR)
                return np.minimum(found, _LARGEST_DISTANCE, out=found)

            matrix = _mirrored(X, np.float32, distances, budget)
        self.held_bytes += matrix.nbytes
        self.rough = self.rough._replace(matrix=matrix)

    def with_kernel(self, kernel: ScaledKernel) -> "Gram":
        """A new operator on the same rows, for a kernel of the same kind. It shares what it can."""
        if kernel is self.kernel:
            return copy(self)
        other = Gram(self.X, kernel)
        if len(self.rough.matrix):
            factor = self.rough.factor * other.source.gamma / self.source.gamma
            other.rough = other.rough._replace(matrix=self.rough.matrix, factor=factor)
            other.held_bytes = self.rough.matrix.nbytes
        return other

    def sum_by_moments(self, sources: Indices, weights: Floats, targets: Indices) -> Floats:
        return MonomialSum.from_kernel_sum(self.X[sources], weights, self.series.coefficients)(
            self.X[targets]
        )

    def certify(self, problem: DualProblem, dual: Floats, fields: Floats) -> Certificate:
        return certify(problem, dual, fields, self.source.lengths[problem.rows], self.kernel.rounding)

    def _source(self, is_rbf: bool) -> Source:
        X = self.X
        kernel = self.kernel
        width = self.X.shape[1]
        cells = X.nnz / self.size if sparse.issparse(X) else width
        own: dict[str, Any] = {}
        if kernel.given_matrix is not None:
            unit = math.ldexp(1.0, -kernel.exponent)
            own = _matrix_fields(kernel.given_matrix, X[:, 0].astype(np.int64), unit)
        elif is_rbf or kernel.series:
            if sparse.issparse(X):
                own = {"form": SPARSE, "cost": 3 + 1.5 * is_rbf + 0.15 * cells, "entries": X.data}
                own |= {
                    "columns": X.indices.astype(np.int32, copy=False),
                    "starts": X.indptr.astype(np.int64),
                }
            else:
                own = {"form": DENSE, "cost": 1.5 + 1.5 * is_rbf + 0.07 * cells, "X": np.ascontiguousarray(X)}
                own["centre"] = centre_of(X) if is_rbf else np.zeros(width)
        if kernel.series:
            own |= {
                "coefficients": kernel.series.coefficients,
                "moment_count": strategy.moment_count(X, kernel.series.degree),
            }
        elif gamma := kernel.gaussian_gamma:
            squares = squared_norms(X) if sparse.issparse(X) else squared_distances_from(X, own["centre"])
            own |= {"gamma": gamma, "squares": gamma * squares}
        own |= {
            "lengths": np.sqrt(np.abs(self.diagonal)),
            "rounding": kernel.rounding,
            "dimension": self.dimension,
        }
        return Source(**{"form": PYTHON, "cost": 40 + 0.07 * cells} | own)

    def _rough_source(self, is_rbf: bool) -> RoughSource:
        source = self.source
        width = self.X.shape[1]
        lengths = self.source.lengths
        centre = source.centre
        diagonal = self.diagonal
        growth = np.float64(1)
        if source.form != DENSE or (is_rbf and not source.squares.max() < _FARTHEST):
            centre = _NO_FLOATS
        elif is_rbf:  # a far row's value with another counts only if that is about as far
            growth = (width + 6) * (6 * source.squares + 4)
        else:
            growth *= (len(source.coefficients) - 1) * (width + 4)
        errors = _SINGLE * (growth + 5) * lengths + _UNDERFLOW / lengths.min(where=lengths > 0, initial=1)
        if len(source.coefficients) == 2:  # a linear kernel's exact sums are cheaper than rough ones
            errors = _NO_FLOATS
        return RoughSource(centre, diagonal, errors, _NO_FLOATS, _NO_ROUGH_MATRIX, _BATCH)

    def rough_for(self, fit_intercept: bool) -> RoughSource:
        """An intercept makes a linear kernel ignore an offset, which would swamp single precision."""
        is_linear = self.source.form == DENSE and len(self.source.coefficients) == 2
        return self._centred_rough if is_linear and fit_intercept else self.rough

    @cached_property
    def _centred_rough(self) -> RoughSource:
        centre = centre_of(self.X)
        diagonal = self.series.of_products(squared_distances_from(self.X, centre))
        shifts = (self.diagonal - diagonal) / 2
        return self.rough._replace(centre=centre, diagonal=diagonal, shifts=shifts)


def symmetric_matrix(X: Matrix, kernel: ScaledKernel, budget: Budget) -> Floats:
    """K(X, X) in the precision of X."""
    return _mirrored(X, X.dtype, lambda rows, others: kernel.against(others)(rows), budget)


def _mirrored(X: Matrix, dtype: Any, block: Callable[[Matrix, Matrix], Floats], budget: Budget) -> Floats:
    """A symmetric matrix from the blocks of its upper half."""
    matrix = np.empty((X.shape[0], X.shape[0]), dtype)

    def fill(top: int) -> None:
        strip = slice(top, top + _STRIP)
        matrix[strip, top:] = block(X[strip], X[top:])
        for left in range(top + _STRIP, len(matrix), _STRIP):  # squares stay in the processor's cache
            matrix[left : left + _STRIP, strip] = matrix[strip, left : left + _STRIP].T

    budget.each(fill, range(0, len(matrix), _STRIP))
    return matrix


def _matrix_fields(matrix: Floats, places: Indices, unit: float) -> dict[str, Any]:
    return {
        "form": MATRIX,
        "cost": 1.5,
        "matrix": np.ascontiguousarray(matrix),
        "places": places,
        "unit": unit,
    }
