"""Fitting one machine for each pair of classes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import combinations
from typing import Any

import numpy as np

from svmcurves._core.errors import NotSeparableError
from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.budget import Budget
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.outcome import Outcome
from svmcurves._solver.precise.features import PreciseFunction
from svmcurves._solver.solve import solve
from svmcurves._solver.training_set import TrainingSet


@dataclass(frozen=True, eq=False)
class Training:
    """Rows with positive weights, sorted by class. The classes are numbered from 0, and each has rows."""

    rows: Matrix  # in the kernel's standard form
    codes: Indices
    weights: Floats  # C times this is a row's cost
    names: list[Any]  # of the classes, for messages
    C: Fraction | None  # None for the hard margin
    kernel: ScaledKernel
    fit_intercept: bool
    budget: Budget

    def part(self, chosen: Indices) -> "Training":
        return replace(self, rows=self.rows[chosen], codes=self.codes[chosen], weights=self.weights[chosen])


@dataclass(eq=False)
class PairFits:
    """One entry for each pair, in the order of `combinations`. Signs are positive for the later class.

    `duals` and `weights` have LIBSVM's layout: [rival, row], where a row's own class is left out of the
    rivals.
    """

    duals: Floats
    weights: Floats  # in the scaled kernel's units; zeros where the pair is in `precise`
    intercepts: Floats
    objectives: Floats
    gaps: Floats
    norms: Floats
    rounds: Indices
    outcomes: dict[int, Outcome] = field(default_factory=dict)  # of the pairs that were not certified
    precise: dict[int, PreciseFunction] = field(default_factory=dict)


def fit_pairs(
    training: Training, start: Floats | None = None, report: Callable[[str], None] | None = None
) -> PairFits:
    """`start` holds dual values to start from, and `report` takes a line about each pair."""
    count, codes = len(training.names), training.codes
    pairs, edges = list(combinations(range(count), 2)), np.searchsorted(codes, np.arange(count + 1))
    duals, weights = np.zeros((2, count - 1, len(codes)))
    intercepts, objectives, gaps, norms = np.zeros((4, len(pairs)))
    fits = PairFits(duals, weights, intercepts, objectives, gaps, norms, np.zeros(len(pairs), int))
    for pair, (first, second) in enumerate(pairs):
        members = np.r_[edges[first] : edges[first + 1], edges[second] : edges[second + 1]]
        is_later = codes[members] == second
        places = np.where(is_later, first, second - 1), members
        data = TrainingSet.build(
            training.rows if count == 2 else training.rows[members],
            np.where(is_later, 1.0, -1.0),
            training.weights[members],
            training.C,
            training.kernel,
            training.fit_intercept,
        )
        budget, names = replace(training.budget), f"{training.names[first]!r} and {training.names[second]!r}"
        try:
            solution = solve(data, budget, None if start is None else start[places])
        except NotSeparableError as error:
            raise NotSeparableError(f"Classes {names} are not separable. {error}") from None
        duals[places], weights[places], intercepts[pair] = solution.dual, solution.weights, solution.intercept
        objectives[pair], gaps[pair], norms[pair] = solution.objective, solution.gap, solution.norm
        fits.rounds[pair] = budget.iterations
        if solution.outcome is not Outcome.CERTIFIED:
            fits.outcomes[pair] = solution.outcome
        if isinstance(solution.function, PreciseFunction):
            fits.precise[pair] = solution.function
        if report is not None:
            report(
                f"Classes {names} ({pair + 1} of {len(pairs)}): objective {solution.objective:.6g}, "
                f"gap {solution.gap:.0e}, {np.count_nonzero(solution.dual):,} support vectors"
            )
    return fits
