"""Every choice of path, with its reason. The methods themselves only say what they require.

The thresholds were set on the workloads of `benchmarks/`: the paper's hard margin, the noisy quadratic
problem and the public tables.
"""

import math
from enum import Enum, auto
from typing import Any

import numpy as np
from scipy import sparse

from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._solver.monomials import count_up_to
from svmcurves._solver.small.space import space_bytes

SMALL = 300  # up to this many rows, full precision costs next to nothing
_COSTLY_FACTOR = 1500  # free variables, from which a Cholesky factor takes longer than a whole start
_LARGEST_TABLE = 1 << 23  # cells of a polynomial's table: 64 MB
_QUICK_WORK = 3e8  # double-double operations: under a second
_MOST_WORK = 3e10  # about a minute


# How rows are held, and how kernel sums are computed


def prefers_dense(X: Matrix, memory: float) -> bool:
    """SciPy's sparse product beats BLAS only on wide rows that are under 2% full. Eight copies must fit."""
    cells = X.shape[0] * X.shape[1]
    return bool((X.shape[1] <= 100 or X.nnz > 0.02 * cells) and 64 * cells < memory)


def prefers_moments(sources: Matrix, degree: int, targets: int) -> bool:
    """Whether summing the sources into one polynomial takes fewer products than a kernel block."""
    count, width = sources.shape
    lower = count_up_to(width, degree - 1)
    fits = not sparse.issparse(sources) and lower * width <= _LARGEST_TABLE
    return bool(fits and lower * (count + targets) < count * targets)


def prefers_listed_weights(support: Matrix, degree: int, classes: int, pairs: int) -> bool:
    """The same for many classes, where a row's monomials serve all pairs as its kernel values would."""
    count, width = support.shape
    cells = count_up_to(width, degree) * (pairs + 8)  # listing a monomial costs about eight products
    return bool(not sparse.issparse(support) and cells < min(count * (width + classes + 8), _LARGEST_TABLE))


# Small problems, in one compiled call


def is_small_pair(sizes: Indices, width: int, cache: float, memory: float, *, is_easy: bool) -> Mask:
    """The general path costs 2 ms of Python a pair, and computes rows that SMO never asks for.

    Its working sets and ADMM win on large problems that are not easy. Half of the rows must fit the cache.
    """
    fits = (2.0 * sizes**2 < cache) & (space_bytes(sizes, width, cache) < 0.45 * memory)
    return np.asarray(fits & (sizes <= (9000 if is_easy else 1000)))


def is_easy(classes: int, dimension: float, C: float) -> bool:
    """For SMO. Most pairs of many classes are far apart, and a small C tames a kernel of full rank."""
    return classes > 2 or (math.isinf(dimension) and C <= 10)


def most_smo_steps(sizes: Indices) -> Indices:
    """An easy pair takes under one step a row. Past this, the general path does better."""
    return np.asarray(3000 + 5 * sizes)


def small_pair_work(sizes: Indices) -> Floats:
    """In calls of about 10 ms."""
    return np.asarray((sizes + 50.0) ** 2 / 1e7)


def prefers_lazy_rows(size: int, width: int) -> bool:
    """Computing a row reads all of the pair's inputs, which is fast only while they fit in the cache."""
    return 4 * size * width < 4e6


def prefers_whole_matrix(size: int, itemsize: int, memory: float) -> bool:
    return size <= 12_000 and itemsize * size**2 < 0.6 * memory


# The dual path


def prefers_sparse_descent(size: int, monomials: int) -> bool:
    """About thirty passes over the monomials, against a few kernel matrices, which suit long rows."""
    return size > SMALL and 5 * monomials < size**2


class Starter(Enum):
    DESCENT = auto()
    DESCENT_THEN_ADMM = auto()  # descent, until the free variables outnumber the features
    ADMM = auto()


def needs_start(free: int, *, is_warm: bool) -> bool:
    """A warm start goes straight to the finish, unless each wrong guess there would cost a large update."""
    return not is_warm or free > _COSTLY_FACTOR


def starter(size: int, dimension: float, *, admm_applies: bool) -> Starter:
    """ADMM's cost does not depend on C, but descent is cheaper while its matrix is far from singular.

    With 30 rows or more to a feature, descent's first working sets are singular already.
    """
    if not admm_applies:
        return Starter.DESCENT
    return Starter.DESCENT_THEN_ADMM if size < 30 * dimension else Starter.ADMM


def most_free_variables(size: int, dimension: float, *, admm_follows: bool) -> float:
    """Where descent gives up.

    An optimum has no more free variables than features, so the rest are stalled.
    """
    return 1.1 * dimension if admm_follows else 1.6 * min(dimension, size) + 600


def refining_pays(size: int, dimension: float, free: int, tolerance: float, *, fit_intercept: bool) -> bool:
    """Whether descent with exact gradients is likely to reach the gap sooner than a factor would."""
    if size <= SMALL or free > 0.85 * dimension:  # the free variables' matrix is then nearly singular
        return False
    # Pair steps converge more slowly than accelerated sweeps, so they need a dearer factor to beat.
    return free > (_COSTLY_FACTOR if fit_intercept and tolerance < 1e-5 else 200)


def finishing_gap(size: int, tolerance: float) -> float:
    """Once the factor exists, further digits are nearly free."""
    return min(tolerance, 1e-13 if size <= SMALL else 1e-9)


# The precise path


class BasisSource(Enum):
    MONOMIALS = auto()
    KERNEL = auto()


def wants_more_digits(size: Any, gap: Any, worst_row: Any) -> Any:
    """A small gap does not pin down every decision value, so small problems are held to more than asked."""
    return (size <= SMALL) & ~(np.maximum(gap, worst_row) < 1e-10)


def precise_bases(size: int, width: int, listed: int | None, memory: float) -> dict[BasisSource, float]:
    """The affordable sources of a basis with their work, in the order to try them.

    `listed` counts the monomials, if the kernel has any. They resolve twice the digits that the kernel's
    values do, so they come first unless they far outnumber the rows.
    """
    rank = size if listed is None else min(size, listed)
    options = []
    if listed is not None:
        options.append((BasisSource.MONOMIALS, 2 * size * listed * rank, 2 * size * listed))
    if listed is None or listed > size:
        options.append((BasisSource.KERNEL, size * size * (size + width), 2 * size * size))
    if listed is not None and listed > max(2000, 4 * size):
        options.reverse()
    shared = 2 * size * width + 12 * size * rank  # the interior point's arrays
    return {
        source: work for source, work, cells in options if work < _MOST_WORK and 8 * (cells + shared) < memory
    }


def is_quick(bases: dict[BasisSource, float]) -> bool:
    """Whether the precise path is cheap enough to confirm what the dual path already suggests."""
    return next(iter(bases.values()), _MOST_WORK) < _QUICK_WORK
