"""From a user's rows, costs and units to the solver's, and back."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix, canonical, squared_norms, take_columns
from svmcurves._core.types import Floats, Indices
from svmcurves._solver import strategy
from svmcurves._solver.batch import Warm, solve_all
from svmcurves._solver.budget import Budget, LimitReachedError
from svmcurves._solver.distinct import distinct_rows, row_keys
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.gram.precomputed import PrecomputedKernel, places
from svmcurves._solver.gram.scaled import ScaledKernel, scale_kernel
from svmcurves._solver.native.tiles import DENSE, PYTHON
from svmcurves._solver.precise.features import PreciseFunction
from svmcurves._solver.problem import DualProblem
from svmcurves._solver.solve import Solution
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._scales import RowScales

_COST_BITS = 400  # scaled costs stay within 2^±this, so that their squares are finite
_LEAST_VIOLATION = 1e-7  # of the targets' spread; LIBSVM's own single precision resolves no more
_PAIRS = 128  # of rows; their median distance need only be right to a power of ten


@dataclass(frozen=True, eq=False)
class Fits:
    """One machine for regression, or one for each pair of classes, which is positive for the later class.

    `duals` and `weights` have LIBSVM's layout: [rival, support vector], where a support vector's own class is
    left out of the rivals. All is in the user's units, but `weights` go with the scaled kernel.
    """

    support: Indices  # among the training rows, sorted by class
    duals: Floats
    weights: Floats  # zeros where the machine is in `precise`
    intercepts: Floats
    objectives: Floats
    norms: Floats
    gaps: Floats
    rounds: Indices
    statuses: Indices
    precise: dict[int, PreciseFunction]
    solution: Solution  # this and the merged rows' `costs` are in the solver's units, for a warm start
    costs: Floats


class TrainingSet(ABC):
    """An SVM's training rows and its settings. `formulations.py` has the subclasses, which pose its problems.

    Rows are numbered in three ways. `X` has all of the user's rows. The training rows are those that have
    weight, at the places `kept`. The solver gets the merged rows, in which equal rows with equal outcomes are
    one, so that a weight is the same as repeating a row. `origin` gives each training row's merged row.
    """

    rows: Matrix  # the training rows, in the kernel's standard form
    codes: Indices  # each merged row's class; a regression has one
    sizes: Indices  # the number of variables in each dual problem
    class_count = 1
    is_classification: ClassVar[bool]
    target_bits = 0  # the true targets are 2^this times the solver's, once `offset` is taken from them
    offset = 0.0

    def __init__(
        self,
        X: Matrix,
        outcomes: Floats,
        weights: Floats,
        loss_weights: Floats,
        *,
        kernel: Kernel | None,
        C: float | None,
        fit_intercept: bool,
        memory: float,
    ) -> None:
        """Prepare the rows for the solver.

        Args:
            X: The rows, or without a `kernel` their kernel matrix.
            outcomes: Class numbers or targets.
            weights: The sample weights, which count in settings such as gamma="scale".
            loss_weights: The same times their classes' factors. A zero leaves its row out.
            kernel: Its settings may still depend on the rows.
            C: Infinite for the hard margin, and None for 1/E‖x‖².
            fit_intercept: Whether to fit an unpenalized intercept.
            memory: The budget in bytes, within which sparse rows may be made dense.
        """
        self.kept = loss_weights.nonzero()[0]
        self.outcomes = outcomes[self.kept]
        self.weights = weights[self.kept]
        self.loss_weights = loss_weights[self.kept]
        self.fit_intercept = fit_intercept
        self.kernel = kernel
        self.columns: Indices | None = None  # in use, if sparse rows leave some empty
        self.scales: RowScales | None = None
        if kernel is None:
            self._take_matrix(X)
        else:
            self._take_rows(X, kernel, memory)
        self.merged_weights = np.bincount(self.origin, self.loss_weights)
        self.C = self._exact_C(C)

    def _take_matrix(self, matrix: Floats) -> None:
        """No rows are merged, since a matrix is read the fastest in its own order."""
        scaled = PrecomputedKernel.of(matrix, fit_intercept=self.fit_intercept)
        self.X = matrix
        self.rows = places(len(matrix))[self.kept]
        self.origin = np.arange(len(self.kept))
        self.conflicts = self.origin[:0]
        self.merged_outcomes = self.outcomes
        self.gram = Gram(self.rows, scaled)

    def _take_rows(self, X: Matrix, kernel: Kernel, memory: float) -> None:
        self.X = canonical(X)
        rows = self.X if len(self.kept) == X.shape[0] else self.X[self.kept]
        if sparse.issparse(rows):
            rows, self.columns = _without_empty_columns(rows, memory)
        self.scales = RowScales(rows, self.weights, X.shape[1])
        scaled = scale_kernel(kernel, self.scales, fit_intercept=self.fit_intercept)
        if self.columns is not None and scaled.needs_lengths:
            rows = _with_empty_column(rows)
        self.rows = scaled.standard_form(rows)
        merged, self.origin, self.conflicts = distinct_rows(self.rows, self.row_keys(), self.outcomes)
        self.merged_outcomes = self.outcomes[merged]
        self.gram = Gram(self.rows[merged], scaled)

    def _exact_C(self, C: float | None) -> Fraction | None:
        """None stands for the hard margin. The others are fractions, since they can pass a float's range."""
        if C is None:
            assert self.scales is not None
            return 1 / self.scales.mean_square
        return None if math.isinf(C) else Fraction(C)

    def row_keys(self) -> Indices:
        """A hash of each training row, which is the same for dense and for sparse rows."""
        if self.kernel is None:
            return row_keys(canonical(self.X))[self.kept]
        if self.columns is None:
            return row_keys(self.rows)
        return row_keys(self.rows, np.append(self.columns, 0)[: self.rows.shape[1]])

    def user_rows(self, training_rows: Indices) -> Matrix:
        return self.X[self.kept[training_rows]]

    @property
    def gamma(self) -> float | None:
        """The number that the kernel's gamma comes to, if it has one."""
        return None if self.kernel is None or self.scales is None else self.kernel.gamma_on(self.scales)

    def typical_square(self) -> float:
        """A typical row's squared length in feature space, from the centre if the fit ignores an offset."""
        diagonal = np.abs(self.gram.rough_for(self.fit_intercept).diagonal)
        with np.errstate(over="ignore"):
            return float(np.ldexp(np.median(diagonal) or diagonal.mean(), self.gram.kernel.exponent)) or 1.0

    def typical_distance(self) -> float:
        """The median squared distance in a sample of pairs of unequal rows, or 0 if it has none."""
        X = self.gram.X
        half = X.shape[0] // 2
        firsts = np.arange(0, half, half // _PAIRS + 1)
        squares = squared_norms(X[firsts] - X[firsts + half])
        return float(np.median(squares[squares > 0])) if squares.any() else 0.0

    def at(self, *, C: float, gamma: float | None = None) -> Self:
        """The same merged rows at other settings. It shares the kernel values that serve every gamma."""
        other = copy(self)
        scaled: ScaledKernel = self.gram.kernel
        if gamma is not None:
            assert self.kernel is not None
            assert self.scales is not None
            other.kernel = self.kernel.with_gamma(gamma)
            scaled = scale_kernel(other.kernel, self.scales, fit_intercept=self.fit_intercept)
        other.gram = self.gram.with_kernel(scaled)
        other.C = Fraction(C)
        other._scale_costs()
        return other

    @abstractmethod
    def _use(self, merged_rows: Indices) -> None:
        """Pose the problems on these rows alone, and set their `sizes`."""

    @abstractmethod
    def pose(self, chosen: Indices) -> DualProblem:
        """The chosen problems, side by side."""

    @abstractmethod
    def rivals(self, owners: Indices, rows: Indices) -> Indices:
        """In LIBSVM's layout, where each of these problems lies among those of its merged row's class."""

    def solve(self, budget: Budget, warm: Warm | None = None) -> Fits:
        """Solve all of its problems.

        Raises:
            InseparableError: C is infinite, and no function fits every row.
        """
        self._hold_if_it_pays(self.sizes, budget)
        return self._solve(budget, warm)

    def solve_fold(self, shares: Floats, budget: Budget) -> Fits:
        """With each merged row's cost times its share. A share of zero leaves its row out."""
        fold = copy(self)
        fold._use(shares.nonzero()[0])
        fold.costs = self.costs * np.where(shares, shares, 1)
        return fold._solve(budget, None)

    @np.errstate(over="ignore")
    def _solve(self, budget: Budget, warm: Warm | None) -> Fits:
        violation = max(float(np.ldexp(budget.fair_violation, -self.target_bits)), _LEAST_VIOLATION)
        budget = replace(budget, fair_violation=min(violation, budget.fair_violation))
        solution = solve_all(self.gram, self.sizes, self.pose, budget, warm)
        return self.in_user_units(solution)

    def hold_for_search(self, support: int, has_gammas: bool, budget: Budget) -> None:
        """Hold what many settings can share, if that pays. One of them had this many nonzero dual values."""
        gram = self.gram
        if gram.source.form == PYTHON and not has_gammas and 13 * gram.size**2 < budget.cache:
            gram.hold(budget)
        width = gram.X.shape[1] if gram.source.form == DENSE else math.inf
        if gram.may_hold_roughly and strategy.prefers_shared_distances(
            gram.size, width, support * self.sizes.mean(), budget.cache
        ):
            gram.hold_roughly(budget)

    def _hold_if_it_pays(self, sizes: Indices, budget: Budget) -> None:
        if len(sizes) == 1:
            return
        gram, room = self.gram, min(budget.cache, budget.memory / 2)
        is_curved = gram.source.form == DENSE and len(gram.source.coefficients) > 2
        with suppress(LimitReachedError):
            if gram.source.form == PYTHON and strategy.prefers_whole_matrix(gram.size, len(sizes), room):
                gram.hold(budget.share(0.5))
            elif is_curved and strategy.prefers_rough_matrix(gram.size, gram.X.shape[1], sizes, room):
                gram.hold_roughly(budget.share(0.5))

    def _scale_costs(self) -> None:
        """Set the merged rows' `costs`, and the `excess_bits` by which the true ones pass the safe range.

        Below that range every field is lost in its target's rounding, so the solution is proportional to C.
        """
        C, kernel = self.C, self.gram.kernel
        if C is None:
            if not kernel.is_definite:
                raise DataError(
                    "With an indefinite kernel and an infinite C, no optimum exists. Use a finite C."
                )
            self.costs = np.full(self.gram.size, math.inf)
            self.excess_bits = 0
            return
        own_bits = C.numerator.bit_length() - C.denominator.bit_length()
        mantissa = (C.numerator << max(-own_bits, 0)) / (C.denominator << max(own_bits, 0))
        weight_bits = math.frexp(self.merged_weights.max())[1]
        bits = own_bits + weight_bits + kernel.exponent - self.target_bits
        safe_bits = min(max(bits, -_COST_BITS), _COST_BITS)
        self.costs = np.ldexp(self.merged_weights * mantissa, safe_bits - weight_bits)
        self.excess_bits = bits - safe_bits

    @np.errstate(over="ignore", under="ignore")
    def in_user_units(self, solution: Solution) -> Fits:
        kernel, owners = self.gram.kernel, solution.owners
        rivals = self.rivals(owners, solution.rows)
        is_used = np.zeros(self.gram.size, bool)
        is_used[solution.rows] = True
        support = is_used[self.origin].nonzero()[0]
        support = support[self.codes[self.origin[support]].argsort(kind="stable")]
        merged_support = self.origin[support]
        columns = is_used.cumsum() - 1

        def laid_out(values: Floats) -> Floats:
            """[rival, support vector]. Equal rows share their merged row's value by their weights."""
            merged = np.zeros((max(self.class_count - 1, 1), columns[-1] + 1))
            merged[rivals, columns[solution.rows]] = values
            merged = merged.take(columns[merged_support], axis=1)
            merged *= self.loss_weights[support] / self.merged_weights[merged_support]
            return np.asarray(merged)

        cost_bits = min(self.excess_bits, 0)
        intercepts = solution.intercepts
        if (shifts := kernel.intercept_shifts(self.gram.X)) is not None:
            taken = np.ldexp(solution.dual, cost_bits) * shifts[solution.rows]
            intercepts = intercepts - np.bincount(owners, taken, len(intercepts))
        weight_bits = cost_bits + self.target_bits
        dual_bits = weight_bits - kernel.exponent
        if solution.precise:
            is_plain = ~np.isin(owners, list(solution.precise))
            weights = laid_out(np.ldexp(solution.dual, weight_bits) * is_plain)
            duals = laid_out(_times_power_of_two(solution.dual, solution.bits[owners] + dual_bits))
            objectives = _times_power_of_two(
                solution.objectives, solution.bits + dual_bits + self.target_bits
            )
        else:
            weights = laid_out(solution.dual)
            duals = np.ldexp(weights, dual_bits)
            np.ldexp(weights, weight_bits, out=weights)
            objectives = np.ldexp(solution.objectives, dual_bits + self.target_bits)
        return Fits(
            support=support,
            duals=duals,
            weights=weights,
            intercepts=np.ldexp(intercepts, self.target_bits) + self.offset,
            objectives=objectives,
            norms=np.ldexp(solution.norms, weight_bits - kernel.exponent // 2),
            gaps=solution.gaps,
            rounds=solution.rounds,
            statuses=solution.statuses,
            precise={k: one.scaled(self.target_bits, self.offset) for k, one in solution.precise.items()},
            solution=solution,
            costs=self.costs,
        )


def warm_start(earlier: Fits, costs: Floats) -> Warm:
    """If some of a machine's dual values were at their bound, all grow with the costs, and so stay there."""
    last = earlier.solution
    ratios = np.ones(len(costs)) if np.isinf(costs[0] + earlier.costs[0]) else costs / earlier.costs
    bounded = last.owners[np.abs(last.dual) >= earlier.costs[last.rows] * (1 - 1e-9)]

    def warm(owners: Indices, rows: Indices) -> Floats:
        grows = np.isin(owners, bounded) | (ratios[rows] < 1)
        return np.asarray(last.dual_at(owners, rows) * np.where(grows, ratios[rows], 1))

    return warm


def _without_empty_columns(X: Matrix, memory: float) -> tuple[Matrix, Indices]:
    """Of sparse rows, which become dense where that is faster and fits. It also gives the columns in use."""
    columns = np.unique(X.indices).astype(np.int64) if X.nnz else np.zeros(1, np.int64)
    X = take_columns(X, columns)
    return (X.toarray() if strategy.prefers_dense(X, memory) else X), columns


def _with_empty_column(X: Matrix) -> Matrix:
    """For the length that new rows have in the dropped columns."""
    if sparse.issparse(X):
        return sparse.csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], X.shape[1] + 1))
    return np.column_stack([X, np.zeros(len(X))])


def _times_power_of_two(values: Floats, bits: Floats) -> Floats:
    return np.asarray(np.ldexp(values * 2.0 ** (bits % 1), np.floor(bits).astype(np.int64)))
