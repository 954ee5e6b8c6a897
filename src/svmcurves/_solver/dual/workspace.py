"""The compiled solver from Python's side: its arrays, and the methods that it calls back."""

import math
from functools import partial

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._solver.budget import Budget, Status
from svmcurves._solver.dual.costs import ROOM_A_MEMBER
from svmcurves._solver.dual.driver import Ledger, solve_each
from svmcurves._solver.dual.folds import FoldLedger, solve_each_fold
from svmcurves._solver.dual.job import PADDING, Aims, Factor, Job, Pool, Record, WorkingSet
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.gram.tiles import LINK, MATRIX, PYTHON, SPARSE, Sum, Tiles, add_part
from svmcurves._solver.meter import Meter
from svmcurves._solver.problem import DualProblem

_TURN, _TIMED_TURN = 2e7, 1e6  # the work between Python's turns, without and with a time limit
_BYTES_A_VARIABLE = 480  # in the vectors of a `Job`, and in the problem itself
_FEWEST_ROWS = 8  # in the cache, whatever the budget
_PARTS = 16  # of a large sum; their number must not depend on the threads', or the rounding would
_NO_MATRIX = np.empty((0, 0))


def optimize(
    gram: Gram, problems: DualProblem, duals: Floats, ledger: Ledger, aims: Aims, budget: Budget, size: int
) -> None:
    """Run `solve_each` within the budget, on problems of at most this size."""
    host = _Host(gram, budget)
    cells, room_cells = _large_arrays(gram, size, budget)
    job = host.job(problems, size, aims, np.empty(cells, np.float32), np.empty(room_cells))
    solve_each(job, problems, duals, ledger)


def optimize_folds(
    gram: Gram, problems: DualProblem, duals: Floats, ledger: FoldLedger, budget: Budget, cache: Floats
) -> Status:
    """Run `solve_each_fold`, with as much of the `cache` as the budget allows."""
    host, size = _FoldHost(gram, budget), len(ledger.low)
    aims = Aims(gap=0.0, fair_gap=0.0, fair_violation=0.0, is_definite=True, may_factor=False)
    job = host.job(problems, size, aims, cache[: cache_cells(gram, size, budget)], np.empty(0))
    return Status(solve_each_fold(job, problems, duals, ledger))


def cache_cells(gram: Gram, size: int, budget: Budget) -> int:
    return _large_arrays(gram, size, budget)[0]


def workspace_bytes(gram: Gram, size: int, budget: Budget) -> float:
    cache, room = _large_arrays(gram, size, budget)
    return 4 * cache + 8 * room + size * (_BYTES_A_VARIABLE + 6 * len(gram.rough.centre))


def _large_arrays(gram: Gram, size: int, budget: Budget) -> tuple[int, int]:
    """The cells of SMO's cache and of `Job.room`. A tenth of the memory is left for tiles."""
    memory = 0.9 * max(budget.memory - gram.held_bytes - _BYTES_A_VARIABLE * size, budget.memory / 4)
    stride = size + PADDING
    cache = min(min(budget.cache - gram.held_bytes, memory / 2) / 4, 1.25 * stride * stride)
    held = 0 if gram.source.form == MATRIX else 3 * size * size
    room = min(
        memory / 8 - cache / 2,
        max(held, held / 3 + ROOM_A_MEMBER * (min(size, 1.2 * gram.dimension + 300) + 32) ** 2),
    )
    return int(max(cache, _FEWEST_ROWS * stride)), int(room)


class _Host:
    """Compiled code calls its methods by name, with the arguments' arrays left in `tiles` or `terms`."""

    def __init__(self, gram: Gram, budget: Budget) -> None:
        self.gram, self.budget = gram, budget
        source, width = gram.source, len(gram.source.centre)
        # Tiles of narrow rows should stay in the processor's cache. BLAS and Python prefer larger ones.
        side = 512 if source.form == PYTHON else 128 if 0 < width < 64 else 256
        cells = budget.memory / 10 / 8
        side = int(max(min(side, math.sqrt(cells / 8), cells / 4 / (width + 1), gram.size), 8))
        left, right = np.empty((2, side * max(width, 1)))
        columns = gram.X.shape[1] if source.form == SPARSE else 0
        spread, spans = np.zeros(columns), np.zeros((columns, 2), np.uint32)
        links = np.empty(1 + min(len(source.entries), side * gram.longest_row), LINK)
        turn = _TURN if math.isinf(budget.deadline) else _TIMED_TURN
        meter = Meter(id(self), turn, float(budget.max_iterations))
        asked = np.empty((2, side), np.int64)
        self.tiles = Tiles(
            source, meter, side, np.empty(side * side), left, right, spread, spans, links, asked
        )

    def job(self, problems: DualProblem, size: int, aims: Aims, cache: Floats, room: Floats) -> Job:
        gram, width = self.gram, len(self.gram.rough.centre) + 2
        floats = partial(np.empty, size + PADDING)
        singles = partial(floats, np.float32)
        indices = partial(floats, np.int64)

        def working_set(most: int) -> WorkingSet:
            return WorkingSet(
                members=indices(),
                rows=indices(),
                gradient=singles(),
                rise_prices=singles(),
                fall_prices=singles(),
                diagonal=singles(),
                slots=indices(),
                owners=indices(),
                inputs=np.empty(width * (most + PADDING), np.float32),
                cache=cache,
            )

        self.terms = Sum(indices(), floats(), indices(), floats())
        rough = gram.rough_for(problems.fit_intercept)
        rough = rough._replace(batch=min(rough.batch, self.tiles.side))
        return Job(
            problem=problems,
            dual=problems.targets,  # until the first problem begins
            aims=aims,
            tiles=self.tiles,
            terms=self.terms,
            rough=rough,
            everyone=working_set(size),
            unsettled=working_set(size // 2),
            factor=Factor(_NO_MATRIX, indices(), floats(), floats(), floats()),
            pool=Pool(indices(), indices(), floats(), floats(), indices(), indices(), _NO_MATRIX),
            record=Record(),
            room=room,
            places=np.empty(gram.size, np.int64),
            picked=np.empty(rough.batch * width, np.float32),
            lengths=floats(),
            sides=floats(),
            fields=floats(),
            counted=floats(),
            states=indices(),
            tracked=indices(),
            rough_fields=floats(),
            rough_counted=floats(),
            wanted=indices(),
            picks=indices(),
            keys=floats(),
            changes=floats(),
            knots=np.empty(4 * size),
        )

    def is_late(self, rounds: int, reserve: int) -> bool:
        return self.budget.is_late(rounds, reserve * 1e-9)

    def fill_tile(self, rows: int, columns: int) -> None:
        X, asked = self.gram.X, self.tiles.asked
        values = self.gram.kernel.against(X[asked[1, :columns]])(X[asked[0, :rows]])
        self.tiles.values[: rows * columns] = values.ravel()

    def add_by_moments(self, sources: int, targets: int) -> None:
        terms = self.terms
        terms.values[:targets] += self.gram.sum_by_moments(
            terms.sources[:sources], terms.weights[:sources], terms.targets[:targets]
        )

    def add_in_parts(self, sources: int, targets: int, is_symmetric: int) -> None:
        parts = min(_PARTS, targets // self.tiles.side + 1)
        found = np.zeros((parts, targets))

        def add(part: int) -> None:
            host = _Host(self.gram, self.budget)
            terms = self.terms._replace(values=found[part])
            add_part(host.tiles, terms, sources, targets, bool(is_symmetric), part, parts)

        self.budget.each(add, range(parts), timed=False)
        self.terms.values[:targets] += found.sum(axis=0)


class _FoldHost(_Host):
    """Unfinished folds are of no use, so the time limit ends the compiled call at once."""

    def is_late(self, rounds: int, reserve: int) -> bool:
        self.budget.check()
        return False
