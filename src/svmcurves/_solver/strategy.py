"""The choices between paths, with their reasons. The methods themselves only say what they require.

Within the compiled solver, `native/costs.py` chooses between the two finishes. Work is in the unit of
`native/meter.py`. The thresholds were set on the workloads of `benchmarks/`, and on its random problems.
"""

import math
from enum import Enum, auto
from typing import Any

import numpy as np
from scipy import sparse

from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._solver.certificate import Certificate
from svmcurves._solver.monomials import count_up_to
from svmcurves._solver.native.statuses import SMALL, SMALL_GAP

WARM_PATIENCE = 5.0  # SMO's work from a warm start, over the squared rows: that of computing all their values
_PYTHON_WORK = 2e6  # of a start that is written in Python, whatever the problem's size
_LARGEST_TABLE = 1 << 23  # cells of a polynomial's table: 64 MB
_QUICK_WORK = 3e8  # double-double operations: under a second
_MOST_WORK = 3e10  # about a minute


class Start(Enum):
    SMO = auto()
    WORKING_SETS = auto()
    ADMM = auto()
    SPARSE_DESCENT = auto()


class Finish(Enum):
    FACTOR = auto()
    STEPS = auto()
    PRECISE = auto()


# How rows are held, and how kernel sums are computed


def prefers_dense(X: Matrix, memory: float) -> bool:
    """SciPy's sparse product beats BLAS only on wide rows that are under 2% full. Eight copies must fit."""
    cells = X.shape[0] * X.shape[1]
    return bool((X.shape[1] <= 100 or X.nnz > 0.02 * cells) and 64 * cells < memory)


def moment_count(X: Matrix, degree: int) -> float:
    """The products that a row takes in a sum through moments. Infinite if their table is too large."""
    cells = count_up_to(X.shape[1], degree - 1) * X.shape[1]
    return float(cells) if cells <= _LARGEST_TABLE and not sparse.issparse(X) else math.inf


def prefers_moments(sources: Matrix, degree: int, targets: int) -> bool:
    """Whether summing the sources into one polynomial takes fewer products than a kernel block."""
    count, width = sources.shape
    return bool(moment_count(sources, degree) * (count + targets) < count * targets * width)


def prefers_listed_weights(support: Matrix, degree: int, classes: int, pairs: int) -> bool:
    """The same for many classes, where a row's monomials serve all pairs as its kernel values would."""
    count, width = support.shape
    cells = count_up_to(width, degree) * (pairs + 8)  # listing a monomial costs about eight products
    return bool(not sparse.issparse(support) and cells < min(count * (width + classes + 8), _LARGEST_TABLE))


def prefers_whole_matrix(size: int, pairs: int, room: float) -> bool:
    """For a kernel that only Python computes, where many small pairs would each pay for a call."""
    return pairs > 10 and 8 * size**2 < room


def prefers_rough_matrix(size: int, width: int, pairs: Indices, room: float) -> bool:
    """Where a pair's inputs overflow the processor's cache, one product for all beats rows on demand."""
    return len(pairs) > 1 and np.median(pairs) * width > 1e6 and 4 * size**2 < room


def prefers_shared_distances(size: int, width: float, needed_values: float, room: float) -> bool:
    """For a search over several settings, each of which needs this many kernel values of rows this wide.

    Narrow rows give a value about as quickly as memory does. The rows' cache must keep the greater half.
    """
    return width >= 12 and needed_values > 0.1 * size**2 and 9 * size**2 < room


# Starts. SMO goes first, and hands a problem on if it seems set to cost more than its patience.


def patience_before_sparse_descent(sizes: Indices, monomials: float) -> Floats:
    """About a hundred passes over each row's monomials, against a kernel matrix, which suits long rows.

    Past 2,500 rows that matrix leaves the processor's cache, so with short rows SMO is not even tried.
    """
    work = 300 * monomials * sizes + _PYTHON_WORK
    return np.where(sizes > max(2500, 10 * monomials), 0, np.where(work < 3.0 * sizes**2, work, math.inf))


def most_sparse_passes(size: int, monomials: float) -> float:
    """Those that cost as much as SMO on a whole matrix. A large C can make coordinate descent need more."""
    return 2 * size / monomials


def patience_before_admm(sizes: Indices, monomials: int, rare_shares: Floats) -> Floats:
    """ADMM's cost does not depend on C, but SMO is far cheaper where few rows are support vectors.

    A rare class leaves few, and often leaves most rows on the margin, where ADMM cannot freeze them.
    """
    return np.asarray((start_work(sizes, monomials) + monomials**3 / 15) * np.maximum(0.1 / rare_shares, 1))


def patience_with_a_fold(sizes: Indices, before_start: Floats, dimension: float, value_work: float) -> Floats:
    """Of loose SMO, for each fold: what refitting it by another start costs, or else 100 steps a row.

    A seeded fold takes under one step a row, unless C is so large that the active set does better.
    """
    refit = np.where(before_start > 0, before_start, start_work(sizes, np.minimum(sizes, dimension)))
    return np.asarray(_PYTHON_WORK + np.minimum(2 * refit, (45 + value_work) * sizes**2.0))


def start_work(sizes: Any, features: Any) -> Any:
    """Of ADMM, and roughly of the other starts."""
    return _PYTHON_WORK + sizes * (features + 15) * (14 + features / 35)


def most_free_variables(size: int, dimension: float, *, admm_follows: bool) -> float:
    """Where working sets give up: an optimum has no more free variables than features, so the rest stall.

    With 30 rows or more to a feature, the first working sets are singular already.
    """
    if admm_follows:
        return 1.1 * dimension if size < 30 * dimension else 0.0
    return 1.6 * min(dimension, size) + 600


def sweeps_finish_sooner(free: int, dimension: float) -> bool:
    """Than a factor would. Near as many free variables as features, their matrix is nearly singular."""
    return 200 < free <= 0.85 * dimension


# The precise path


class BasisSource(Enum):
    MONOMIALS = auto()
    KERNEL = auto()


def wants_more_digits(sizes: Indices, found: Certificate) -> Mask:
    return np.asarray((sizes <= SMALL) & ~(np.maximum(found.gap, found.worst_rounding) < SMALL_GAP))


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
