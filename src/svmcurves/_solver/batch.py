"""Many problems on one Gram operator, under one budget: the pairs of classes, or the folds of a search."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget, Status
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.problem import DualProblem
from svmcurves._solver.solve import Solution, solve
from svmcurves._solver.starts.choice import choose_start
from svmcurves._solver.workspace import FoldLedger, optimize_folds, workspace_bytes

_GROUPS_A_THREAD = 12  # enough to share work and time evenly
_LEAST_GROUP = 1e7  # squared variables: tens of milliseconds, beside which Python's share of a group is small
_BYTES_A_VARIABLE = 800  # a group's own arrays then take a tenth of the memory at most
_WORTH_RESUMING = 0.25  # of the last pass's time; with less left, new certificates would use it all up
_OVERHEAD_ROWS = 50.0  # a problem costs as much as if it had this many more
_BY_VARIABLE = "dual", "owners", "rows"
_BY_PROBLEM = "intercepts", "objectives", "norms", "gaps", "rounds", "statuses", "bits"

# Poses the chosen problems side by side. All pairs of many classes at once would not fit in memory.
Pose = Callable[[Indices], DualProblem]
Warm = Callable[[Indices, Indices], Floats]  # the dual value to start from, by problem and row


def solve_all(gram: Gram, sizes: Indices, pose: Pose, budget: Budget, warm: Warm | None = None) -> Solution:
    """Solve problems of these sizes, in groups and on threads.

    Each group gets its share of the time. Problems that run out go on with what the others leave.
    """
    waiting, began = np.arange(len(sizes)), time.monotonic()
    solution = _solve_pass(gram, sizes, pose, waiting, budget, warm)
    while math.isfinite(budget.deadline):
        late = np.flatnonzero(solution.statuses == Status.TIME_LIMIT.value)
        if len(late) in (0, len(waiting)) or budget.is_late(0, _WORTH_RESUMING * (time.monotonic() - began)):
            break
        waiting, began = late, time.monotonic()
        rest = replace(budget, max_iterations=budget.max_iterations - solution.rounds[late].max())
        _take_over(solution, late, _solve_pass(gram, sizes, pose, late, rest, solution.dual_at))
    return solution


def _solve_pass(
    gram: Gram, all_sizes: Indices, pose: Pose, chosen: Indices, budget: Budget, warm: Warm | None
) -> Solution:
    sizes = all_sizes[chosen]
    each_bytes = workspace_bytes(gram, int(all_sizes.max()), budget)
    # A result must not depend on the threads, so each keeps the whole budget, and fewer may run at once.
    threads = min(budget.threads, int((budget.memory - gram.held_bytes) // each_bytes) or 1)
    works = (sizes + _OVERHEAD_ROWS) ** 2
    wanted = _GROUPS_A_THREAD * threads if threads > 1 or math.isfinite(budget.deadline) else 0
    loads = np.maximum(
        works * min(wanted / works.sum(), 1 / _LEAST_GROUP), sizes * _BYTES_A_VARIABLE / budget.memory
    )
    if len(sizes) == 1 or loads.sum() < 1:
        return _solve_group(gram, all_sizes, pose, chosen, budget, warm)
    cuts = np.flatnonzero(np.diff(np.cumsum(loads) // 1)) + 1
    groups = np.split(chosen, cuts)
    threads = threads if len(sizes) > 2 else 1
    due = np.add.reduceat(works, np.r_[0, cuts])
    shares = np.minimum(due / np.cumsum(due[::-1])[::-1] * threads, 1)
    done: dict[int, Solution] = {}

    def work(number: int, own: Budget) -> None:
        if own.progress is not None:
            own.progress.stage = f"Fitting pair {groups[number][0] + 1:,} of {len(all_sizes):,}"
        done[number] = _solve_group(gram, all_sizes, pose, groups[number], own.share(shares[number]), warm)

    budget.apart(work, len(groups), threads)
    return _joined([done[number] for number in range(len(groups))])


def _solve_group(
    gram: Gram, all_sizes: Indices, pose: Pose, group: Indices, budget: Budget, warm: Warm | None
) -> Solution:
    problem, sizes = pose(group), all_sizes[group]
    start = None if warm is None else warm(group.repeat(sizes), problem.rows)
    starts = np.concatenate([[0], sizes.cumsum()])
    return solve(gram, problem, budget, start, starts=starts, largest=int(all_sizes.max())).nonzero(group)


def _joined(parts: list[Solution]) -> Solution:
    names = *_BY_VARIABLE, *_BY_PROBLEM
    arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    precise = {number: function for part in parts for number, function in part.precise.items()}
    return Solution(**arrays, precise=precise)


def _take_over(solution: Solution, resumed: Indices, later: Solution) -> None:
    """Replace the solutions of the `resumed` problems by the `later` ones."""
    is_kept = ~np.isin(solution.owners, resumed)
    later.rounds += solution.rounds[resumed]
    for name in _BY_PROBLEM:
        getattr(solution, name)[resumed] = getattr(later, name)
    for name in _BY_VARIABLE:
        setattr(solution, name, np.r_[getattr(solution, name)[is_kept], getattr(later, name)])
    kept = {number: function for number, function in solution.precise.items() if number not in resumed}
    solution.precise = kept | later.precise


@dataclass(frozen=True, eq=False)
class LooseFold:
    """One fold as SMO left it. Its first four arrays follow the variables of all problems."""

    owners: Indices
    rows: Indices
    dual: Floats
    values: Floats  # of the problem's function on the variable's row, held out or not
    intercepts: Floats
    status: Status

    def solution(self, gram: Gram, fit_intercept: bool) -> Solution:
        """It has no certificate, so its objectives and gaps are NaN."""
        intercepts, count = self.intercepts, len(self.intercepts)
        rough = gram.rough_for(fit_intercept)
        if len(rough.shifts):  # SMO's intercepts are those for the centred rows
            shifts = rough.shifts - rough.shifts.mean()  # the dual values sum to zero
            intercepts = intercepts - np.bincount(self.owners, self.dual * shifts[self.rows], count)
        unknown = np.full(count, np.nan)
        solution = Solution(
            dual=self.dual,
            owners=self.owners,
            rows=self.rows,
            intercepts=intercepts,
            objectives=unknown,
            norms=unknown,
            gaps=unknown,
            rounds=np.zeros(count, np.int64),
            statuses=np.full(count, self.status.value),
            bits=np.zeros(count),
        )
        return solution.nonzero(np.arange(count))


def solve_folds(
    gram: Gram,
    sizes: Indices,
    pose: Pose,
    shares: Floats,
    dual: Floats,
    tolerance: float,
    budget: Budget,
    cache: Floats,
) -> list[LooseFold] | None:
    """The folds of a cross-validation by SMO alone, or None if the general solver would do better.

    `FoldLedger` explains the `shares` and the `tolerance`.

    `dual` is a start for the fit to all rows, which overwrites it. The caller lends the `cache`, since the
    first use of fresh memory costs as much as filling it.

    Raises:
        LimitReachedError: The time is up.
    """
    numbers = np.arange(len(sizes))
    whole = pose(numbers)
    before_start = choose_start(gram, whole, sizes, budget)[1]
    ledger = FoldLedger(
        starts=np.concatenate([[0], sizes.cumsum()]),
        patience=strategy.patience_with_a_fold(sizes, before_start, gram.dimension, gram.source.cost),
        shares=shares,
        tolerance=tolerance,
        duals=np.empty((len(shares), whole.size)),
        values=np.empty((len(shares), whole.size)),
        intercepts=np.empty((len(shares), len(sizes))),
    )
    status = optimize_folds(gram, whole, dual, ledger, budget, cache)
    if status is Status.UNSOLVED or not math.isfinite(ledger.values.sum()):
        return None
    owners, found = numbers.repeat(sizes), zip(ledger.duals, ledger.values, ledger.intercepts, strict=True)
    return [LooseFold(owners, whole.rows, *arrays, status) for arrays in found]
