"""Solving dual problems: the compiled solver, after a special start or before the precise path if need be."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmcurves._core.rows import Matrix, squared_norms
from svmcurves._core.types import Floats, Indices
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget, LimitReachedError, Status
from svmcurves._solver.certificate import Certificate
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.monomials import count_up_to
from svmcurves._solver.native.variables import AT_BOUND
from svmcurves._solver.precise.features import PreciseFunction
from svmcurves._solver.precise.path import NO_SURFACE, InseparableError, proves_inseparable, solve_precisely
from svmcurves._solver.problem import DualProblem
from svmcurves._solver.starts.choice import choose_start, run_start
from svmcurves._solver.strategy import Finish, Start
from svmcurves._solver.workspace import Aims, Ledger, optimize

_UNSOLVED = Status.UNSOLVED.value  # NumPy is slow to compare an array with an enum
_UNUSED_BOUND = 1e-20  # of a capped cost; an objective below this proves that no variable reaches the cap
_UNRESOLVED_MARGIN = 1e-6  # of a row's length: its square is then within 1e4 roundings of a kernel value


@dataclass(eq=False)
class Solution:
    """Of one problem or of several, in the units in which they were posed."""

    # For each variable, or after `nonzero` for each one that is not zero:
    dual: Floats
    owners: Indices  # the problem that it belongs to
    rows: Indices  # of the Gram operator
    # For each problem:
    intercepts: Floats
    objectives: Floats
    norms: Floats  # ‖w‖
    gaps: Floats
    rounds: Indices
    statuses: Indices
    bits: Floats  # the true dual values and objective are 2^this times those here, which could overflow
    precise: dict[int, PreciseFunction] = field(default_factory=dict)  # where a sum of `dual` would cancel

    def nonzero(self, numbers: Indices) -> "Solution":
        """Without the variables that are zero, and with these `numbers` for its problems."""
        used = self.dual.nonzero()[0]
        precise = {int(numbers[k]): function for k, function in self.precise.items()}
        return replace(
            self,
            dual=self.dual[used],
            owners=numbers[self.owners[used]],
            rows=self.rows[used],
            precise=precise,
        )

    def dual_at(self, owners: Indices, rows: Indices) -> Floats:
        """The dual values of these problems' variables on these rows."""
        keys, asked = self.owners << 32 | self.rows, owners << 32 | rows
        if not len(keys):
            return np.zeros(len(asked))
        order = np.argsort(keys)
        places = order[np.minimum(np.searchsorted(keys, asked, sorter=order), len(keys) - 1)]
        return np.where(keys[places] == asked, self.dual[places], 0.0)


@dataclass(frozen=True)
class Route:
    """A path by name, for tests and benchmarks. What it leaves open, the solver chooses."""

    start: Start | None = None
    finish: Finish | None = None


@np.errstate(all="ignore")
def solve(
    gram: Gram,
    problem: DualProblem,
    budget: Budget,
    start: Floats | None = None,
    *,
    starts: Indices | None = None,
    largest: int = 0,
    route: Route = Route(),
) -> Solution:
    """Solve a problem, or several whose variables lie side by side and begin at `starts`.

    `start` holds dual values to start from. Working arrays are sized for problems up to `largest`, so that a
    problem's result need not depend on its company.

    A gap above the tolerance is not an error: the status explains it.
    """
    starts = np.array([0, problem.size]) if starts is None else starts
    sizes, dual = starts[1:] - starts[:-1], np.zeros(problem.size)
    method, patience = choose_start(gram, problem, sizes, budget, route.start)
    if start is not None and np.isfinite(start).all():
        dual = np.where(start > problem.high * AT_BOUND, problem.high, start)
        dual = np.where(start < problem.low * AT_BOUND, problem.low, dual)
        if dual.any() and route.start is None:  # a special start would only undo it
            patience = np.maximum(patience, strategy.WARM_PATIENCE * sizes**2)
    count = len(sizes)
    statuses, reports = np.full(count, _UNSOLVED), np.zeros((count, len(Certificate._fields)))
    ledger = Ledger(starts, patience, np.zeros(count), statuses, np.zeros(count, np.int64), reports)
    aims = Aims(
        budget.tolerance,
        budget.fair_gap,
        budget.fair_violation,
        gram.kernel.is_definite,
        may_factor=route.finish is not Finish.STEPS,
        may_refine=route.finish is not Finish.FACTOR,
    )
    if patience.any():
        optimize(gram, problem, dual, ledger, aims, budget, largest or int(sizes.max()))
    for k in (statuses == _UNSOLVED).nonzero()[0]:
        run_start(method, gram, problem, dual, ledger, int(k), budget)
        patience[k] = math.inf
    if _UNSOLVED in statuses:
        optimize(gram, problem, dual, ledger, aims, budget, largest or int(sizes.max()))

    found: Any = Certificate(*reports.T)  # each field is an array
    is_indefinite = (statuses == Status.INDEFINITE.value) | (not aims.is_definite)
    gaps = np.where(is_indefinite, np.nan, np.fmin(found.gap, np.inf))
    if problem.excess_bits:
        is_capped = ~(found.objective < _UNUSED_BOUND * problem.costs.min())
        gaps[is_capped] = np.inf
        statuses[is_capped & (statuses <= Status.SETTLED)] = Status.ROUNDING
    solution = Solution(
        dual=dual,
        owners=np.arange(count).repeat(sizes),
        rows=problem.rows,
        intercepts=found.intercept,
        objectives=found.objective,
        norms=np.sqrt(found.squared_norm),
        gaps=gaps,
        rounds=ledger.rounds,
        statuses=statuses,
        bits=np.zeros(count),
    )
    if route.finish is Finish.PRECISE:
        gaps[:], statuses[:] = np.inf, Status.ROUNDING
    is_doubtful = statuses == Status.ROUNDING.value
    if not budget.fair_gap and route.finish is None:
        is_doubtful |= (statuses == Status.CERTIFIED.value) & strategy.wants_more_digits(sizes, found)
    for k in is_doubtful.nonzero()[0]:
        own = slice(starts[k], starts[k + 1])
        _improve_precisely(gram, problem, own, Certificate(*reports[k]), solution, int(k), budget)
    return solution


def _improve_precisely(
    gram: Gram,
    problems: DualProblem,
    own: slice,
    found: Certificate,
    solution: Solution,
    k: int,
    budget: Budget,
) -> None:
    """Replace problem k's solution, whose variables are `own`, if 32 digits give a better one."""
    problem = problems.part(own)
    kernel = gram.kernel
    X = gram.X[problem.rows]
    was_certified, bases = solution.statuses[k] == Status.CERTIFIED, {}
    if kernel.has_precise_values:
        listed = count_up_to(X.shape[1], kernel.series.degree) if kernel.series else None
        bases = strategy.precise_bases(X.shape[0], X.shape[1], listed, budget.memory)
    is_open, is_quick = problem.is_hard and not was_certified, strategy.is_quick(bases)
    if is_open and _is_unresolved(gram, X, problem, solution.dual[own], found, is_quick, budget):
        solution.statuses[k] = Status.MARGIN_UNRESOLVED
    budget = replace(budget)
    budget.iterations = int(solution.rounds[k])
    for source in bases:
        try:
            candidate = solve_precisely(X, kernel, problem, source, budget)
        except LimitReachedError as limit:  # an unfinished interior point's dual values fit no function
            solution.statuses[k] = Status.CERTIFIED if was_certified else limit.status
            break
        if candidate is None:
            solution.statuses[k] = Status.MARGIN_UNRESOLVED
        elif candidate.gap <= budget.tolerance or candidate.gap < solution.gaps[k]:
            solution.dual[own], solution.precise[k] = candidate.dual, candidate.function
            solution.intercepts[k], solution.bits[k] = candidate.function.intercept.sum(), candidate.bits
            solution.objectives[k], solution.norms[k] = candidate.objective, candidate.norm
            solution.gaps[k] = candidate.gap
            if candidate.gap <= max(budget.tolerance, budget.fair_gap):
                solution.statuses[k] = (
                    Status.CERTIFIED if candidate.gap <= budget.tolerance else Status.SETTLED
                )
                break
    solution.rounds[k] = budget.iterations


def _is_unresolved(
    gram: Gram,
    X: Matrix,
    problem: DualProblem,
    dual: Floats,
    found: Certificate,
    is_quick: bool,
    budget: Budget,
) -> bool:
    """For a hard margin that double precision did not find. It raises if it can show that there is none."""
    kernel = gram.kernel
    if not problem.fit_intercept and _has_zero_row(X[np.abs(problem.targets) > problem.tube], kernel):
        message = "Without an intercept, a row of zeros always gets the value 0. Use one, or a finite C."
        raise InseparableError(message, problem.rows)
    total = float(np.abs(dual).sum())
    margin = math.sqrt(found.squared_norm + found.rounding * total) / (total or math.nan)
    margin /= math.sqrt(gram.typical_diagonal)
    if math.isfinite(found.gap) and not margin < _UNRESOLVED_MARGIN:
        return False
    if kernel.given_matrix is not None and margin < _UNRESOLVED_MARGIN:
        raise InseparableError(
            "The kernel matrix leaves no margin above its rounding. Use a finite C. "
            f"(Any margin is under {margin:.0e} of a row's length.)",
            problem.rows,
        )
    may_be_proved = problem.is_one_signed and not is_quick
    if may_be_proved and proves_inseparable(X, kernel, dual, problem.fit_intercept, budget.memory):
        raise InseparableError(NO_SURFACE, problem.rows)
    return True


def _has_zero_row(X: Matrix, kernel: ScaledKernel) -> bool:
    """In feature space. A diagonal entry of zero is no proof, since it may have underflowed."""
    if kernel.given_matrix is not None:
        return not kernel.diagonal(X).all()
    if kernel.series and kernel.series.amplitudes[0]:
        return False
    return not kernel.diagonal(X[squared_norms(1.0 * (X != 0)) == 0]).all()
