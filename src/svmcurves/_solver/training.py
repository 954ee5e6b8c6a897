"""From a user's rows, costs and units to the solver's, and back."""

import math
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats, Indices
from svmcurves._solver import formulations, strategy
from svmcurves._solver.batch import Problems, Solutions, Warm, solve_all
from svmcurves._solver.budget import Budget, LimitReachedError
from svmcurves._solver.distinct import distinct_rows
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.gram.tiles import DENSE, PYTHON
from svmcurves._solver.precise.features import PreciseFunction
from svmcurves._solver.precise.path import InseparableError

_COST_BITS = 400  # scaled costs stay within 2^±this, so that their squares are finite
_WILDEST_TARGET = 1e12  # in units of the spread, so that its square is finite in single precision
_LEAST_VIOLATION = 1e-7  # of the targets' spread; LIBSVM's own single precision resolves no more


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
    solutions: Solutions  # this and the merged rows' `costs` are in the solver's units, for a warm start
    costs: Floats


@dataclass(frozen=True, eq=False)
class Posed:
    """A classification or a regression in the solver's units."""

    formulate: Callable[[Indices, Floats], Problems]  # from the rows to use, and all rows' costs
    costs: Floats
    codes: Indices  # each row's class; a regression has one
    classes: int
    excess_bits: int  # the true costs are 2^this times as large
    target_bits: int = 0  # likewise the targets, once `offset` is taken from them
    offset: float = 0.0

    @cached_property
    def problems(self) -> Problems:
        return self.formulate(np.arange(len(self.costs)), self.costs)

    def rivals(self, owners: Indices, rows: Indices) -> Indices:
        """In LIBSVM's layout, where each of these problems lies among those of its row's class."""
        if self.classes <= 2:
            return np.zeros(len(rows), np.int64)
        first, second = formulations.pair_classes(self.classes)[owners].T
        return np.asarray(np.where(self.codes[rows] == second, first, second - 1))


class TrainingSet:
    """Equal rows with equal outcomes are merged, so a weight is the same as repeating a row."""

    def __init__(
        self, X: Matrix, outcomes: Floats, weights: Floats, kernel: ScaledKernel, keys: Indices | None = None
    ) -> None:
        """X is in the kernel's standard form, `outcomes` are class numbers or targets, and weights > 0.

        Without the rows' hashes as `keys`, none is merged and their order stays.
        """
        if keys is None:
            kept = self.origin = np.arange(len(outcomes))
            self.conflicts = kept[:0]
        else:
            kept, self.origin, self.conflicts = distinct_rows(X, keys, outcomes)
        self.gram, self.outcomes = Gram(X[kept], kernel), outcomes[kept]
        self.weights = np.bincount(self.origin, weights)
        self.shares = weights / self.weights[self.origin]

    def with_kernel(self, kernel: ScaledKernel) -> "TrainingSet":
        """For another kernel of the same kind, with the same standard form."""
        other = copy(self)
        other.gram = self.gram.with_kernel(kernel)
        return other

    def pose_classes(self, classes: int, C: Fraction | None, fit_intercept: bool) -> Posed:
        """Minimize ‖w‖²/2 + C Σ weight × hinge for each pair of classes. C is None for the hard margin."""
        costs, excess = self._costs(C, 0)
        formulate = partial(
            formulations.one_against_one, self.outcomes, classes, fit_intercept, max(excess, 0)
        )
        return Posed(formulate, costs, self.outcomes, classes, excess)

    @np.errstate(over="ignore")
    def pose_numbers(self, epsilon: float, C: Fraction | None, fit_intercept: bool) -> Posed:
        """Minimize ‖w‖²/2 + C Σ weight × max(0, |residual| − epsilon).

        The targets are centred and scaled by a power of two, both by measures that outliers do not move.
        """
        offset = _middle(self.outcomes) if fit_intercept else 0.0
        sizes = np.abs(self.outcomes - offset)
        spread = max(_middle(sizes[sizes > 0]), sizes.max() / _WILDEST_TARGET) if sizes.any() else 1.0
        bits = math.frexp(spread)[1]
        targets = np.ldexp(self.outcomes - offset, -bits)
        # A tube that holds every row might as well be no wider, and then cannot overflow.
        tube = float(min(np.ldexp(epsilon, -bits), 2 * np.abs(targets).max() + 1))
        costs, excess = self._costs(C, bits)
        formulate = partial(formulations.epsilon_insensitive, targets, tube, fit_intercept, max(excess, 0))
        return Posed(formulate, costs, np.zeros(len(targets), np.int64), 1, excess, bits, offset)

    @np.errstate(over="ignore")
    def solve(
        self, posed: Posed, budget: Budget, warm: Warm | None = None, shares: Floats | None = None
    ) -> Fits:
        """`shares` scale the merged rows' costs, and a share of zero leaves its row out."""
        if posed.classes > 1 and math.isinf(posed.costs[0]) and len(self.conflicts):
            message = "Two identical rows have different labels, so no margin exists. Use a finite C."
            raise InseparableError(message, np.array([self.conflicts[0], self.conflicts[0] + 1]))
        if shares is None:
            problems = posed.problems
            self._hold_if_it_pays(problems.sizes, budget)
        else:
            problems = posed.formulate(shares.nonzero()[0], posed.costs * np.where(shares, shares, 1))
        violation = max(float(np.ldexp(budget.fair_violation, -posed.target_bits)), _LEAST_VIOLATION)
        budget = replace(budget, fair_violation=min(violation, budget.fair_violation))
        return self.fits(posed, solve_all(self.gram, problems, budget, warm))

    def hold_for_search(self, sizes: Indices, support: int, has_gammas: bool, budget: Budget) -> None:
        """Hold what many settings can share, if that pays. One of them had this many nonzero dual values."""
        gram = self.gram
        if gram.source.form == PYTHON and not has_gammas and 13 * gram.size**2 < budget.cache:
            gram.hold(budget)
        width = gram.X.shape[1] if gram.source.form == DENSE else math.inf
        if gram.may_hold_roughly and strategy.prefers_shared_distances(
            gram.size, width, support * sizes.mean(), budget.cache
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

    def _costs(self, C: Fraction | None, target_bits: int) -> tuple[Floats, int]:
        """The scaled costs, and the bits by which the true ones lie beyond the range that is safe.

        Below that range every field is lost in its target's rounding, so the solution is proportional to C.
        """
        if C is None:
            if not self.gram.kernel.is_definite:
                raise DataError(
                    "With an indefinite kernel and an infinite C, no optimum exists. Use a finite C."
                )
            return np.full(len(self.weights), math.inf), 0
        own_bits = C.numerator.bit_length() - C.denominator.bit_length()
        weight_bits = math.frexp(self.weights.max())[1]
        bits = own_bits + weight_bits + self.gram.kernel.exponent - target_bits
        safe_bits = min(max(bits, -_COST_BITS), _COST_BITS)
        mantissa = (
            C.numerator / (C.denominator << own_bits)
            if own_bits >= 0
            else (C.numerator << -own_bits) / C.denominator
        )
        return np.ldexp(self.weights * mantissa, safe_bits - weight_bits), bits - safe_bits

    @np.errstate(over="ignore", under="ignore")
    def fits(self, posed: Posed, solutions: Solutions) -> Fits:
        found, kernel, codes = solutions.found, self.gram.kernel, posed.codes
        cost_bits, target_bits, offset = min(posed.excess_bits, 0), posed.target_bits, posed.offset
        rivals = posed.rivals(solutions.owners, solutions.rows)
        is_used = np.zeros(len(codes), bool)
        is_used[solutions.rows] = True
        support = is_used[self.origin].nonzero()[0]
        support = support[codes[self.origin[support]].argsort(kind="stable")]
        columns = is_used.cumsum() - 1

        def laid_out(values: Floats) -> Floats:
            merged = np.zeros((max(posed.classes - 1, 1), columns[-1] + 1))
            merged[rivals, columns[solutions.rows]] = values
            merged = merged.take(columns[self.origin[support]], axis=1)
            merged *= self.shares[support]
            return np.asarray(merged)

        intercepts = found.intercepts
        if (shifts := kernel.intercept_shifts(self.gram.X)) is not None:
            taken = np.ldexp(found.dual, cost_bits) * shifts[solutions.rows]
            intercepts = intercepts - np.bincount(solutions.owners, taken, len(intercepts))
        unit = cost_bits + target_bits
        dual_unit = unit - kernel.exponent
        objectives = np.ldexp(found.objectives, dual_unit + target_bits)
        if found.precise:
            weights = laid_out(np.ldexp(found.dual, unit) * ~np.isin(solutions.owners, list(found.precise)))
            duals = laid_out(_times_power_of_two(found.dual, found.bits[solutions.owners] + dual_unit))
            objectives = _times_power_of_two(found.objectives, found.bits + dual_unit + target_bits)
        else:
            weights = laid_out(found.dual)
            duals = np.ldexp(weights, dual_unit)
            np.ldexp(weights, unit, out=weights)
        return Fits(
            support=support,
            duals=duals,
            weights=weights,
            intercepts=np.ldexp(intercepts, target_bits) + offset,
            objectives=objectives,
            norms=np.ldexp(found.norms, unit - kernel.exponent // 2),
            gaps=found.gaps,
            rounds=found.rounds,
            statuses=found.statuses,
            precise={number: one.scaled(target_bits, offset) for number, one in found.precise.items()},
            solutions=solutions,
            costs=posed.costs,
        )


def _middle(values: Floats) -> float:
    """The upper median, at a fifth of `np.median`'s cost on the short arrays of a small fit."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _times_power_of_two(values: Floats, bits: Floats) -> Floats:
    return np.asarray(np.ldexp(values * 2.0 ** (bits % 1), np.floor(bits).astype(np.int64)))


def warm_start(earlier: Fits, costs: Floats) -> Warm:
    """If some of a machine's dual values were at their bound, all grow with the costs, and so stay there."""
    last = earlier.solutions
    ratios = np.ones(len(costs)) if np.isinf(costs[0] + earlier.costs[0]) else costs / earlier.costs
    bounded = last.owners[np.abs(last.found.dual) >= earlier.costs[last.rows] * (1 - 1e-9)]

    def warm(owners: Indices, rows: Indices) -> Floats:
        grows = np.isin(owners, bounded) | (ratios[rows] < 1)
        return np.asarray(last.dual_at(owners, rows) * np.where(grows, ratios[rows], 1))

    return warm
