"""All the small pairs of a fit: what the compiled solver requires, and its results in the user's units."""

import math
import threading
from collections.abc import Callable

import numpy as np
from scipy import sparse

from svmcurves._core.rows import Matrix, squared_norms
from svmcurves._core.types import Floats, Indices
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget
from svmcurves._solver.gram.geometric import GeometricKernel
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.gram.series import ScaledSeries
from svmcurves._solver.small.pairs import STEPS, solve_pairs
from svmcurves._solver.small.source import Source
from svmcurves._solver.small.space import PADDING, Space
from svmcurves.kernels import RBF

_SINGLE = float(np.finfo(np.float32).eps)
_NONE, _NONE_SINGLE = np.empty((0, 0)), np.empty((0, 0), np.float32)


def make_source(
    X: Matrix, kernel: ScaledKernel, largest: int, is_many: bool, budget: Budget
) -> Source | None:
    """It requires dense rows with a polynomial or RBF kernel, or else a whole matrix that fits.

    `largest` is the size of the largest pair that it will be asked for.
    """
    (size, width), room = X.shape, min(budget.cache, budget.memory)
    is_rbf = isinstance(kernel, GeometricKernel) and type(kernel.kernel) is RBF
    if kernel.ridge:
        return None
    if sparse.issparse(X) or not (is_rbf or isinstance(kernel, ScaledSeries)):
        if not (is_many and strategy.prefers_whole_matrix(size, 8, room)):
            return None
        matrix, tile = np.empty((size, size)), kernel.against(X)
        budget.each(
            lambda at: np.copyto(matrix[at : at + 128], tile(X[at : at + 128])),
            range(0, size, 128),
            timed=False,
        )
        return Source(
            np.empty((size, 0)),
            _NONE_SINGLE,
            np.empty(0),
            np.empty(0, np.float32),
            0.0,
            np.empty(0),
            np.empty(0),
            _NONE_SINGLE,
            matrix,
            kernel.diagonal(X),
            kernel.rounding,
            _SINGLE,
        )

    gamma, coefficients, centre, centred = 0.0, np.empty(0), np.zeros(width), X
    if isinstance(kernel, ScaledSeries):
        coefficients, growth = kernel.coefficients, kernel.degree * (width + 4.0)
    else:
        assert isinstance(kernel, GeometricKernel)
        assert isinstance(kernel.kernel, RBF)
        gamma, centre = float(kernel.kernel.gamma), X.mean(axis=0)
        centred = (X - centre) * math.sqrt(gamma)
        growth = 16 * (width + 4.0) + 2 * math.sqrt(squared_norms(centred).max())
        if not growth < 1e5:
            return None
    single, rough_matrix = _NONE_SINGLE, _NONE_SINGLE
    if strategy.prefers_lazy_rows(largest, width):
        single = np.zeros((-(-width // 4) * 4, size + PADDING), np.float32)
        single[:width, :size] = centred.T
    elif strategy.prefers_whole_matrix(size, 4, room):
        rough_matrix = np.empty((size, size), np.float32)
        kernel.fill_square(
            kernel.for_single_precision(X), rough_matrix, lambda *job: budget.each(*job, timed=False)
        )
    else:
        return None
    return Source(
        X,
        single,
        coefficients,
        coefficients.astype(np.float32),
        gamma,
        centre,
        squared_norms(centred) if gamma else np.empty(0),
        rough_matrix,
        _NONE,
        kernel.diagonal(X),
        kernel.rounding,
        growth * _SINGLE,
    )


class Batch:
    """Distinct rows sorted by class, with their costs and dual values in the scaled kernel's units."""

    def __init__(
        self, source: Source, edges: Indices, costs: Floats, duals: Floats, pairs: Indices, cache: float
    ) -> None:
        self.cache = cache
        self.source, self.edges, self.costs, self.duals, self.pairs = source, edges, costs, duals, pairs
        self.sizes = np.diff(edges)[pairs].sum(axis=1)
        self.results = np.zeros((len(pairs), STEPS + 1))

    def solve(
        self, chosen: Indices, most_steps: Indices, each: Callable[..., None], *, always_judge: bool
    ) -> None:
        """In calls short enough for Ctrl-C, the time limit and the other threads to get their turn."""
        sizes = self.sizes[chosen]
        starts = np.flatnonzero(np.diff(np.cumsum(strategy.small_pair_work(sizes)) // 1, prepend=-1))
        ends, largest = np.r_[starts[1:], len(chosen)], int(sizes.max())
        local = threading.local()

        def work(call: int) -> None:
            if not hasattr(local, "space"):
                local.space = Space.of(largest, self.source.X.shape[1], self.cache)
            part = slice(starts[call], ends[call])
            own = chosen[part]
            results = self.results[own]
            shared = self.source, self.edges, self.costs, self.pairs[own], most_steps[part], always_judge
            solve_pairs(*shared, local.space, self.duals, results)
            results[:, STEPS] += self.results[own, STEPS]
            self.results[own] = results

        each(work, range(len(starts)))
