"""The duality gap: a proof of how far a solution's objective can be from the optimum."""

import math
from dataclasses import dataclass

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._solver.dual.problem import Problem


@dataclass(frozen=True)
class Certificate:
    intercept: float
    squared_norm: float
    objective: float
    gap: float  # relative; infinite if the hard margin's constraints cannot be met by scaling
    rounding: float  # of the margin of a typical support vector
    worst_row: float  # the largest rounding of any margin, relative to that margin if it is above 1


def certify(problem: Problem, dual: Floats, fields: Floats) -> Certificate:
    """Judge a feasible dual point, given K·dual computed afresh.

    The fields' own rounding counts against the solution, so that cancellation cannot pass for optimality.
    """
    lengths = np.sqrt(problem.gram.diagonal)
    terms = dual * lengths
    unit = float(np.abs(terms).max()) or 1.0
    field_errors = problem.gram.kernel.rounding * lengths * unit * float(np.linalg.norm(terms / unit))
    squared_norm = max(float(dual @ fields), 0.0)
    intercept = best_intercept(problem, fields) if problem.fit_intercept else 0.0
    margins = problem.labels * (fields + intercept) - field_errors
    unused = np.abs(dual) < problem.costs
    objective = primal_objective(squared_norm, margins, problem.costs, unused)
    bound = float(problem.labels @ dual) - squared_norm / 2 - abs(intercept * float(dual.sum()))
    gap = relative_gap(objective, bound) + float(np.linalg.norm(dual * field_errors)) / (objective or 1.0)
    rounding = float(field_errors @ (dual != 0)) / max(int(np.count_nonzero(dual)), 1)
    worst_row = float(np.max(field_errors / np.maximum(np.abs(margins), 1)))
    return Certificate(intercept, squared_norm, objective, gap, rounding, worst_row)


def primal_objective(squared_norm: float, margins: Floats, costs: Floats, unused: Floats) -> float:
    """The objective of (w, b) or, if lower, of the multiple that lifts the `unused` rows' margins to 1.

    With a large cost, a margin that falls short by rounding alone would outweigh everything else.
    """
    lowest = float(margins[unused].min(initial=1.0))
    best = math.inf
    for divisor in (1.0, lowest) if 1e-100 < lowest < 1 else (1.0,):
        short = margins < divisor
        with np.errstate(over="ignore"):
            loss = float(costs[short] @ (1 - margins[short] / divisor))
        best = min(best, squared_norm / 2 / divisor / divisor + loss)
    return best


def relative_gap(objective: float, bound: float) -> float:
    return (
        abs(objective - bound) / objective if 0 < objective < math.inf and math.isfinite(bound) else math.inf
    )


def best_intercept(problem: Problem, fields: Floats) -> float:
    """The intercept that minimizes the loss; where an interval does, its middle, as in LIBSVM."""
    targets = problem.labels - fields  # the intercept that puts each row exactly on its margin
    positive = problem.labels > 0
    if problem.is_hard:
        return float(targets[positive].max() + targets[~positive].min()) / 2
    # The loss's slope rises by a row's cost at that row's target, from minus the positive rows' total.
    order = np.argsort(targets)
    slopes = np.cumsum(problem.costs[order]) - problem.costs[positive].sum()
    flat = 1e-12 * problem.costs.sum()
    first, last = np.minimum(np.searchsorted(slopes, [-flat, flat]), problem.size - 1)
    return float(targets[order[first]] + targets[order[last]]) / 2
