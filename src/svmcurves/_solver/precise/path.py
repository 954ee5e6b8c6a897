"""Solve a problem in a graded basis, and certify the function that will predict."""

import math
from dataclasses import replace

import numpy as np

from svmcurves._core.errors import NotSeparableError
from svmcurves._core.rows import dense
from svmcurves._core.types import Floats
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget, LimitReachedError
from svmcurves._solver.dual.certificate import primal_objective, relative_gap
from svmcurves._solver.gram.series import ScaledSeries
from svmcurves._solver.monomials import count_up_to
from svmcurves._solver.outcome import Outcome
from svmcurves._solver.precise.basis import from_kernel, from_monomials
from svmcurves._solver.precise.double_double import add
from svmcurves._solver.precise.features import has_precise_values
from svmcurves._solver.precise.interior_point import InteriorPoint
from svmcurves._solver.solution import NOT_SEPARABLE, Solution
from svmcurves._solver.strategy import BasisSource
from svmcurves._solver.training_set import TrainingSet

_COST_RANGE = 134  # bits by which the costs may pass the largest penalty before they act as infinite


def affordable_bases(data: TrainingSet, memory: float) -> dict[BasisSource, float]:
    """None unless the kernel's values can be computed in double-double."""
    kernel, (size, width) = data.kernel, data.X.shape
    if not has_precise_values(kernel):
        return {}
    listed = count_up_to(width, kernel.degree) if isinstance(kernel, ScaledSeries) else None
    return strategy.precise_bases(size, width, listed, memory)


def solve_precisely(data: TrainingSet, source: BasisSource, budget: Budget) -> Solution:
    X, kernel = dense(data.X), data.kernel
    make_basis = from_monomials if source is BasisSource.MONOMIALS else from_kernel
    # The first row becomes the origin. An outlier there would swamp the others' differences.
    order = np.argsort(np.abs(X - np.median(X, axis=0)).max(axis=1))
    basis, places = make_basis(X[order], kernel, data.fit_intercept, budget.check), np.argsort(order)
    _, exponents = np.frexp(np.abs(basis.coordinates[0]).max(axis=1, initial=0))
    columns = np.ldexp(basis.coordinates[:, :, places], -exponents[:, None])
    if data.fit_intercept:
        columns = np.concatenate([columns, [[np.ones(len(X))], [np.zeros(len(X))]]], axis=1)

    # The objective is measured in units of 4^unit, midway between its penalty and its costs.
    relative_costs = np.ones(len(X)) if data.is_hard else data.costs / data.costs.max()
    true_bits = (
        math.inf if data.is_hard else math.log2(data.costs.max()) + data.cost_exponent + kernel.exponent
    )
    spare_bits = _COST_RANGE - 2 * int(exponents.min(initial=0)) - math.log2(relative_costs.min())
    cost_bits = min(true_bits, spare_bits)
    unit = round(cost_bits / 4)
    costs = relative_costs * 2.0 ** (cost_bits - 2 * unit)
    roots = np.r_[np.ldexp(1.0, -exponents - unit), [0.0] * data.fit_intercept]

    method = InteriorPoint(np.ascontiguousarray(columns * data.labels), roots, costs)
    outcome = Outcome.ROUNDING
    try:
        method.run(budget)
    except LimitReachedError as limit:
        outcome = limit.outcome
    found = method.best
    # Inseparable rows leave a loss of at least 1, which at these costs dwarfs any penalty.
    loss_dominates = found.bound > 0.5 * costs.min()
    hidden = float(np.ldexp(found.dual @ basis.lost[places], unit) ** 2 / 2)
    if data.is_hard and loss_dominates:
        if isinstance(kernel, ScaledSeries) and not basis.lost.any():
            raise NotSeparableError(NOT_SEPARABLE)
        outcome = outcome if outcome.is_limit else Outcome.MARGIN_UNRESOLVED

    function = basis.function(np.ldexp(found.weights[:, : len(exponents)], -exponents))
    if data.fit_intercept:
        origin = function.in_double_double(X[order[:1]])[:, 0]
        intercept = add(found.weights[0, -1], found.weights[1, -1], -origin[0], -origin[1])
        function = replace(function, intercept=np.array(intercept))
    norm = float(np.hypot.reduce(roots * found.weights[0]))
    objective = primal_objective(norm**2, data.labels * function(X), costs, found.dual < costs)
    extra_bits = true_bits - cost_bits if loss_dominates and not data.is_hard else 0.0
    scale = 2 * unit - kernel.exponent + extra_bits
    return Solution(
        dual=data.labels * _times_power_of_two(found.dual, scale),
        weights=np.zeros(len(X)),
        function=function,
        objective=float(_times_power_of_two(np.array(objective), scale)),
        norm=float(np.ldexp(norm, unit - kernel.exponent // 2)),
        gap=math.inf
        if data.is_hard and loss_dominates
        else relative_gap(objective, found.bound) + hidden / (objective or 1),
        outcome=outcome,
    )


def _times_power_of_two(values: Floats, bits: float) -> Floats:
    return np.asarray(np.ldexp(values * 2.0 ** (bits % 1), math.floor(bits)))
