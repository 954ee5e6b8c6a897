"""Many problems on one Gram operator, under one budget: in groups, on threads, and sharing the time."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget, Status
from svmcurves._solver.dual.folds import FoldLedger
from svmcurves._solver.dual.workspace import optimize_folds, workspace_bytes
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.problem import DualProblem
from svmcurves._solver.solve import Solution, solve
from svmcurves._solver.starts.choice import choose_start

_GROUPS_A_THREAD = 12  # enough to share work and time evenly
_LEAST_GROUP = 1e7  # squared variables: tens of milliseconds, beside which Python's share of a group is small
_BYTES_A_VARIABLE = 800  # a group's own arrays then take a tenth of the memory at most
_WORTH_RESUMING = 0.25  # of the last pass's time; with less left, new certificates would use it all up
_OVERHEAD_ROWS = 50.0  # a problem costs as much as if it had this many more
_BY_PROBLEM = [one.name for one in fields(Solution) if one.name not in ("dual", "precise")]

Warm = Callable[[Indices, Indices], Floats]  # the dual value to start from, by problem and row


@dataclass(frozen=True, eq=False)
class Problems:
    """They are built a group at a time, since all pairs of many classes would not fit in memory."""

    sizes: Indices
    build: Callable[[Indices], DualProblem]  # the chosen ones, side by side


@dataclass(eq=False)
class Solutions:
    """The `found` dual values are only the nonzero ones, each with its problem and its row."""

    found: Solution
    owners: Indices
    rows: Indices

    def dual_at(self, owners: Indices, rows: Indices) -> Floats:
        keys, asked = self.owners << 32 | self.rows, owners << 32 | rows
        if not len(keys):
            return np.zeros(len(asked))
        order = np.argsort(keys)
        places = order[np.minimum(np.searchsorted(keys, asked, sorter=order), len(keys) - 1)]
        return np.where(keys[places] == asked, self.found.dual[places], 0.0)

    def update(self, resumed: Indices, later: "Solutions") -> None:
        """Take over the `later` solutions of some of the problems."""
        found, kept = self.found, ~np.isin(self.owners, resumed)
        later.found.rounds += found.rounds[resumed]
        for name in _BY_PROBLEM:
            getattr(found, name)[resumed] = getattr(later.found, name)
        found.precise = {k: one for k, one in found.precise.items() if k not in resumed} | later.found.precise
        found.dual = np.r_[found.dual[kept], later.found.dual]
        self.owners = np.r_[self.owners[kept], later.owners]
        self.rows = np.r_[self.rows[kept], later.rows]


def solve_all(gram: Gram, problems: Problems, budget: Budget, warm: Warm | None = None) -> Solutions:
    """Each group gets its share of the time. Problems that run out go on with what the others leave."""
    waiting, began = np.arange(len(problems.sizes)), time.monotonic()
    solutions = _solve_pass(gram, problems, waiting, budget, warm)
    while math.isfinite(budget.deadline):
        found = solutions.found
        late = np.flatnonzero(found.statuses == Status.TIME_LIMIT.value)
        if len(late) in (0, len(waiting)) or budget.is_late(0, _WORTH_RESUMING * (time.monotonic() - began)):
            break
        waiting, began = late, time.monotonic()
        rest = replace(budget, max_iterations=budget.max_iterations - found.rounds[late].max())
        solutions.update(late, _solve_pass(gram, problems, late, rest, solutions.dual_at))
    return solutions


def _solve_pass(
    gram: Gram, problems: Problems, chosen: Indices, budget: Budget, warm: Warm | None
) -> Solutions:
    sizes = problems.sizes[chosen]
    each_bytes = workspace_bytes(gram, int(problems.sizes.max()), budget)
    # A result must not depend on the threads, so each keeps the whole budget, and fewer may run at once.
    threads = min(budget.threads, int((budget.memory - gram.held_bytes) // each_bytes) or 1)
    works = (sizes + _OVERHEAD_ROWS) ** 2
    wanted = _GROUPS_A_THREAD * threads if threads > 1 or math.isfinite(budget.deadline) else 0
    loads = np.maximum(
        works * min(wanted / works.sum(), 1 / _LEAST_GROUP), sizes * _BYTES_A_VARIABLE / budget.memory
    )
    if len(sizes) == 1 or loads.sum() < 1:
        return _solve_group(gram, problems, chosen, budget, warm)
    cuts = np.flatnonzero(np.diff(np.cumsum(loads) // 1)) + 1
    groups = np.split(chosen, cuts)
    threads = threads if len(sizes) > 2 else 1
    due = np.add.reduceat(works, np.r_[0, cuts])
    shares = np.minimum(due / np.cumsum(due[::-1])[::-1] * threads, 1)
    done: dict[int, Solutions] = {}

    def work(number: int, own: Budget) -> None:
        if own.progress is not None:
            own.progress.stage = f"Fitting pair {groups[number][0] + 1:,} of {len(problems.sizes):,}"
        done[number] = _solve_group(gram, problems, groups[number], own.share(shares[number]), warm)

    budget.apart(work, len(groups), threads)
    return _joined([done[number] for number in range(len(groups))])


def _solve_group(
    gram: Gram, problems: Problems, group: Indices, budget: Budget, warm: Warm | None
) -> Solutions:
    problem, sizes = problems.build(group), problems.sizes[group]
    owners, starts = group.repeat(sizes), np.concatenate([[0], sizes.cumsum()])
    found = solve(
        gram,
        problem,
        budget,
        None if warm is None else warm(owners, problem.rows),
        starts=starts,
        largest=int(problems.sizes.max()),
    )
    used = found.dual.nonzero()[0]
    found.dual, found.precise = found.dual[used], {int(group[k]): one for k, one in found.precise.items()}
    return Solutions(found, owners[used], problem.rows[used])


def _joined(parts: list[Solutions]) -> Solutions:
    names = "dual", *_BY_PROBLEM
    arrays = {name: np.concatenate([getattr(part.found, name) for part in parts]) for name in names}
    precise = {number: one for part in parts for number, one in part.found.precise.items()}
    owners = np.concatenate([part.owners for part in parts])
    rows = np.concatenate([part.rows for part in parts])
    return Solutions(Solution(**arrays, precise=precise), owners, rows)


@dataclass(frozen=True, eq=False)
class FoldSolution:
    """Its first four arrays follow the variables of all problems."""

    owners: Indices
    rows: Indices
    dual: Floats
    values: Floats  # of the problem's function on the variable's row, held out or not
    intercepts: Floats
    status: Status

    def solutions(self, gram: Gram, fit_intercept: bool) -> Solutions:
        used, intercepts, rough = self.dual.nonzero()[0], self.intercepts, gram.rough_for(fit_intercept)
        if len(rough.shifts):  # SMO's intercepts are those for the centred rows
            shifts = rough.shifts - rough.shifts.mean()  # the dual values sum to zero
            intercepts = intercepts - np.bincount(self.owners, self.dual * shifts[self.rows], len(intercepts))
        found = Solution.unjudged(self.dual[used], intercepts, self.status)
        return Solutions(found, self.owners[used], self.rows[used])


def solve_folds(
    gram: Gram,
    problems: Problems,
    shares: Floats,
    dual: Floats,
    tolerance: float,
    budget: Budget,
    cache: Floats,
) -> list[FoldSolution] | None:
    """None if the general solver would do better. `FoldLedger` explains the `shares` and the `tolerance`.

    `dual` is a start for the fit to all rows, which overwrites it. The caller lends the `cache`, since the
    first use of fresh memory costs as much as filling it.

    Raises:
        LimitReachedError: The time is up.
    """
    sizes, numbers = problems.sizes, np.arange(len(problems.sizes))
    whole = problems.build(numbers)
    before_start = choose_start(gram, whole, sizes, budget)[1]
    ledger = FoldLedger(
        starts=np.concatenate([[0], sizes.cumsum()]),
        patience=strategy.patience_with_a_fold(sizes, before_start, gram.dimension, gram.source.cost),
        shares=shares,
        tolerance=tolerance,
        duals=np.empty((len(shares), whole.size)),
        values=np.empty((len(shares), whole.size)),
        intercepts=np.empty((len(shares), len(sizes))),
        low=np.empty(sizes.max()),
        high=np.empty(sizes.max()),
    )
    status = optimize_folds(gram, whole, dual, ledger, budget, cache)
    if status is Status.UNSOLVED or not math.isfinite(ledger.values.sum()):
        return None
    owners, found = numbers.repeat(sizes), zip(ledger.duals, ledger.values, ledger.intercepts, strict=True)
    return [FoldSolution(owners, whole.rows, *arrays, status) for arrays in found]
