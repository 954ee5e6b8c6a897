"""The compiled solver from Python's side: its arrays, and the methods that it calls back."""

import math
from typing import NamedTuple

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.budget import Budget, Status
from svmcurves._solver.builds import core
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.native.costs import ROOM_A_MEMBER
from svmcurves._solver.native.tiles import MATRIX, PYTHON
from svmcurves._solver.native.working_set import PADDING
from svmcurves._solver.problem import DualProblem

_TURN = 2e7  # the work between Python's turns
_TIMED_TURN = 1e6  # and that under a time limit
_BYTES_A_VARIABLE = 480  # in the solver's vectors, and in the problem itself
_FEWEST_ROWS = 8  # in the cache, whatever the budget
_PARTS = 16  # of a large sum; their number must not depend on the threads', or the rounding would


class Aims(NamedTuple):
    """When a problem counts as solved."""

    gap: float
    fair_gap: float  # with this gap and `fair_violation`, it may settle rather than pay much for `gap`
    fair_violation: float
    is_definite: bool  # as far as is known; otherwise the aim is a stationary point
    may_factor: bool = True  # tests forbid one of the two finishes, to run the other
    may_refine: bool = True


class Ledger(NamedTuple):
    """One entry for each problem of a call. A problem is solved if its status is UNSOLVED."""

    starts: Indices  # where its variables begin, and last where all end
    patience: Floats  # the cost of another start, to which SMO hands it if that seems cheaper
    start_work: Floats  # that another start has spent on it
    statuses: Indices
    rounds: Indices
    certificates: Floats


class FoldLedger(NamedTuple):
    """What the folds of problems that lie side by side are given, and what they leave."""

    starts: Indices  # where each problem's variables begin, and last where all end
    patience: Floats  # for each problem, the work of refitting one fold by the general solver
    shares: Floats  # [fold, row of the Gram operator]: the row's cost in the fold over its whole cost
    tolerance: float  # the violation at which SMO stops
    duals: Floats  # [fold, variable]
    values: Floats  # [fold, variable]: the field with the intercept
    intercepts: Floats  # [fold, problem]


class Terms(NamedTuple):
    """totals += K[targets, sources] · weights."""

    sources: Indices
    weights: Floats
    targets: Indices
    totals: Floats


def optimize(
    gram: Gram, problems: DualProblem, duals: Floats, ledger: Ledger, aims: Aims, budget: Budget, size: int
) -> None:
    """Run `solve_each` within the budget, on problems of at most this size."""
    cells, room_cells = _large_arrays(gram, size, budget)
    host = Host(gram, budget, size, np.empty(cells, np.float32), room_cells)
    core.solve_each(host, problems, duals, aims, ledger)


def optimize_folds(
    gram: Gram, problems: DualProblem, duals: Floats, ledger: FoldLedger, budget: Budget, cache: Floats
) -> Status:
    """Run `solve_each_fold`, with as much of the `cache` as the budget allows."""
    size = int(np.diff(ledger.starts).max())
    host = _FoldHost(gram, budget, size, cache[: cache_cells(gram, size, budget)], 0)
    return Status(core.solve_each_fold(host, problems, duals, ledger))


def cache_cells(gram: Gram, size: int, budget: Budget) -> int:
    return _large_arrays(gram, size, budget)[0]


def workspace_bytes(gram: Gram, size: int, budget: Budget) -> float:
    cache, room = _large_arrays(gram, size, budget)
    return 4 * cache + 8 * room + size * (_BYTES_A_VARIABLE + 6 * len(gram.rough.centre))


def _large_arrays(gram: Gram, size: int, budget: Budget) -> tuple[int, int]:
    """The cells of SMO's cache and of `Tiles.room`. A tenth of the memory is left for tiles."""
    memory = 0.9 * max(budget.memory - gram.held_bytes - _BYTES_A_VARIABLE * size, budget.memory / 4)
    stride = size + PADDING
    cache = min(min(budget.cache - gram.held_bytes, memory / 2) / 4, 1.25 * stride * stride)
    held = 0 if gram.source.form == MATRIX else 3 * size * size
    room = min(
        memory / 8 - cache / 2,
        max(held, held / 3 + ROOM_A_MEMBER * (min(size, 1.2 * gram.dimension + 300) + 32) ** 2),
    )
    return int(max(cache, _FEWEST_ROWS * stride)) + PADDING, int(room)


class Host:
    """What one thread's compiled code is given.

    It calls the methods with their arrays left in `asked` or `terms`.
    """

    def __init__(self, gram: Gram, budget: Budget, size: int, cache: Floats, room_cells: int) -> None:
        self.gram = gram
        self.budget = budget
        self.size = size  # of the largest problem
        self.cache = cache
        self.room_cells = room_cells
        self.turn = _TURN if math.isinf(budget.deadline) else _TIMED_TURN
        width = len(gram.source.centre)
        # Tiles of narrow rows should stay in the processor's cache. BLAS and Python prefer larger ones.
        side = 512 if gram.source.form == PYTHON or width > 256 else 128 if 0 < width < 64 else 256
        cells = budget.memory / 10 / 8
        self.side = int(max(min(side, math.sqrt(cells / 8), cells / 4 / (width + 1), gram.size), 8))
        self.tile = np.empty(self.side**2)
        self.asked = np.empty((2, self.side), np.int64)
        self.terms = Terms(np.empty(size, np.int64), np.empty(size), np.empty(size, np.int64), np.empty(size))

    def is_late(self, rounds: int, reserve: float) -> bool:
        return self.budget.is_late(rounds, reserve * 1e-9)

    def fill_tile(self, rows: int, columns: int) -> None:
        X, asked = self.gram.X, self.asked
        values = self.gram.kernel.against(X[asked[1, :columns]])(X[asked[0, :rows]])
        self.tile[: rows * columns] = values.ravel()

    def add_by_moments(self, sources: int, targets: int) -> None:
        terms = self.terms
        terms.totals[:targets] += self.gram.sum_by_moments(
            terms.sources[:sources], terms.weights[:sources], terms.targets[:targets]
        )

    def add_in_parts(self, sources: int, targets: int, is_symmetric: bool) -> None:
        parts = min(_PARTS, targets // self.side + 1)
        found = np.zeros((parts, targets))

        def add(part: int) -> None:
            host = Host(self.gram, self.budget, 0, self.cache, 0)
            host.terms = self.terms._replace(totals=found[part])
            core.add_part(host, sources, targets, is_symmetric, part, parts)

        self.budget.each(add, range(parts), timed=False)
        self.terms.totals[:targets] += found.sum(axis=0)


class _FoldHost(Host):
    """Unfinished folds are of no use, so the time limit ends the compiled call at once."""

    def is_late(self, rounds: int, reserve: float) -> bool:
        self.budget.check()
        return False
