"""The duality gap: a proof of how far a solution's objective can be from the optimum."""

import math
from dataclasses import dataclass

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._solver.dual.problem import Problem
from svmcurves._solver.jit import compiled_exactly


@dataclass(frozen=True)
class Certificate:
    intercept: float
    squared_norm: float
    objective: float
    gap: float  # relative; infinite if the hard margin's constraints cannot be met by scaling
    rounding: float  # of the margin of a typical support vector
    worst_row: float  # the largest rounding of any margin, relative to that margin if it is above 1


def certify(problem: Problem, dual: Floats, fields: Floats) -> Certificate:
    """Judge a feasible dual point, given K·dual computed afresh."""
    intercept = best_intercept(problem, fields) if problem.fit_intercept else 0.0
    arrays = dual, fields, problem.labels, problem.costs, problem.gram.diagonal
    return Certificate(intercept, *judge(*arrays, intercept, problem.gram.kernel.rounding))


@compiled_exactly
def judge(
    dual: Floats,
    fields: Floats,
    labels: Floats,
    costs: Floats,
    diagonal: Floats,
    intercept: float,
    rounding: float,
) -> tuple[float, float, float, float, float]:
    """The rest of a `Certificate`.

    The fields' own rounding counts against the solution, so that cancellation cannot pass for optimality.
    """
    size, unit, support = len(dual), 1e-300, 0
    for i in range(size):
        unit = max(unit, abs(dual[i]) * math.sqrt(diagonal[i]))
    squares = squared_norm = linear = imbalance = 0.0
    for i in range(size):
        squares += (dual[i] * math.sqrt(diagonal[i]) / unit) ** 2
        squared_norm += dual[i] * fields[i]
        linear += dual[i] * labels[i]
        imbalance += dual[i]
    terms, squared_norm = unit * math.sqrt(squares), max(squared_norm, 0.0)
    margins, unused, typical, worst_row = np.empty(size), np.empty(size, np.bool_), 0.0, 0.0
    for i in range(size):
        error = rounding * math.sqrt(diagonal[i]) * terms
        margins[i], unused[i] = labels[i] * (fields[i] + intercept) - error, abs(dual[i]) < costs[i]
        support += dual[i] != 0
        typical += error * (dual[i] != 0)
        worst_row = max(worst_row, error / max(abs(margins[i]), 1.0))
    objective = primal_objective(squared_norm, margins, costs, unused)
    bound = linear - squared_norm / 2 - abs(intercept * imbalance)
    gap = relative_gap(objective, bound) + rounding * terms * terms / (objective if objective else 1.0)
    return squared_norm, objective, gap, typical / max(support, 1), worst_row


@compiled_exactly
def primal_objective(squared_norm: float, margins: Floats, costs: Floats, unused: Floats) -> float:
    """The objective of (w, b) or, if lower, of the multiple that lifts the `unused` rows' margins to 1.

    With a large cost, a margin that falls short by rounding alone would outweigh everything else.
    """
    lowest = 1.0
    for i in range(len(margins)):
        if math.isnan(margins[i]):
            return math.inf
        if unused[i]:
            lowest = min(lowest, margins[i])
    best = math.inf
    for divisor in (1.0, lowest if lowest > 1e-100 else 1.0):
        loss = 0.0
        for i in range(len(margins)):
            if margins[i] < divisor:
                loss += costs[i] * ((divisor - margins[i]) / divisor)
        best = min(best, squared_norm / 2 / divisor / divisor + loss)
    return best


@compiled_exactly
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
