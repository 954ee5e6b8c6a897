"""The pairs of classes that are small enough to be solved in compiled batches."""

import math
from contextlib import suppress
from fractions import Fraction
from functools import partial

import numpy as np
from scipy import sparse

from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._estimator.machines import pairs_of
from svmcurves._estimator.training import PairFits, Training
from svmcurves._solver import strategy
from svmcurves._solver.budget import Budget, LimitReachedError
from svmcurves._solver.small.batch import Batch, make_source
from svmcurves._solver.small.pairs import GAP, INTERCEPT, OBJECTIVE, SQUARED_NORM, STEPS, WORST_ROW
from svmcurves._solver.training_set import distinct_rows

_PLAIN_COSTS = 2.0**-60, 2.0**40  # in the scaled kernel's units; single precision overflows beyond
_FIRST_STEPS, _STEP_GROWTH = 30, 8  # of the passes under a time limit
_STEPS_A_ROUND = 100


def fit_small_pairs(training: Training, pairs: Indices, fits: PairFits) -> tuple[Indices, Mask]:
    """Returns the pairs that are not certified yet, and for each pair whether it has some model."""
    budget, kernel, count = training.budget, training.kernel, len(training.names)
    nothing = np.arange(len(pairs)), np.zeros(len(pairs), bool)
    width = 0 if sparse.issparse(training.rows) else training.rows.shape[1]
    sizes = np.bincount(training.codes)[pairs].sum(axis=1)
    C = math.inf if training.C is None else float(min(training.C, Fraction(2**400)))
    is_easy = strategy.is_easy(count, kernel.dimension(training.rows.shape[1]), C)
    chosen = np.flatnonzero(
        strategy.is_small_pair(sizes, width, budget.cache, budget.memory, is_easy=is_easy)
    )
    if not (
        training.fit_intercept
        and math.isinf(budget.max_iterations)
        and len(chosen)
        and abs(kernel.exponent) < 500
    ):
        return nothing
    kept, origin = distinct_rows(training.rows, training.codes)
    totals, unit = np.bincount(origin, training.weights), 2.0**kernel.exponent
    costs = totals * (C * unit)
    if not (_PLAIN_COSTS[0] < costs.min() and (costs.max() < _PLAIN_COSTS[1] or training.C is None)):
        return nothing
    source = make_source(training.rows[kept], kernel, int(sizes[chosen].max()), count > 2, budget)
    if source is None:
        return nothing

    codes, duals = training.codes[kept], np.zeros((count - 1, len(kept)))
    if fits.duals.any():
        np.add.at(duals.T, origin, unit * fits.duals.T)
        duals = _feasible(duals, codes, costs)
    batch = Batch(source, np.searchsorted(codes, np.arange(count + 1)), costs, duals, pairs, budget.cache)
    _solve(batch, chosen, budget)

    results, is_chosen = batch.results, np.zeros(len(pairs), bool)
    is_chosen[chosen] = True
    has_model = is_chosen & (np.isfinite(results[:, GAP]) | math.isfinite(budget.deadline))
    if not (has_model.all() or math.isfinite(budget.deadline)):  # a start that SMO gave up on is a poor one
        duals[
            (is_chosen & (results[:, STEPS] >= strategy.most_smo_steps(batch.sizes)))[
                pairs_of(count)[codes].T
            ]
        ] = 0
    fits.weights[:] = duals[:, origin] * (training.weights / totals[origin])
    fits.duals[:] = fits.weights / unit
    fits.intercepts[:], fits.objectives[:] = results[:, INTERCEPT], results[:, OBJECTIVE] / unit
    fits.norms[:], fits.gaps[has_model] = np.sqrt(results[:, SQUARED_NORM] / unit), results[has_model, GAP]
    fits.rounds[chosen] = 1 + results[chosen, STEPS] // _STEPS_A_ROUND
    is_done = (fits.gaps <= budget.tolerance) & ~strategy.wants_more_digits(
        batch.sizes, fits.gaps, results[:, WORST_ROW]
    )
    return np.flatnonzero(~is_done), has_model


def _solve(batch: Batch, chosen: Indices, budget: Budget) -> None:
    """Under a time limit all pairs advance together, in passes of growing length. The first always ends."""
    most = strategy.most_smo_steps(batch.sizes)
    if math.isinf(budget.deadline):
        batch.solve(chosen, most[chosen], budget.each, always_judge=False)
        return
    steps = _FIRST_STEPS
    with suppress(LimitReachedError):
        while len(chosen):
            each = partial(budget.each, timed=steps > _FIRST_STEPS)
            before = batch.results[chosen, STEPS]
            batch.solve(chosen, np.minimum(most[chosen], steps), each, always_judge=True)
            chosen = chosen[(batch.results[chosen, STEPS] - before == steps) & (steps < most[chosen])]
            steps *= _STEP_GROWTH


def _feasible(duals: Floats, codes: Indices, costs: Floats) -> Floats:
    """A warm start within its bounds, with the heavier class of each pair scaled down to balance."""
    sizes = np.where(np.abs(duals) > costs * (1 - 1e-12), costs, np.abs(duals))
    if not np.isfinite(sizes).all():
        return np.zeros(duals.shape)
    side = 2 * pairs_of(len(duals) + 1)[codes].T + (np.arange(len(duals))[:, None] < codes)
    totals = np.bincount(side.ravel(), sizes.ravel()).reshape(-1, 2)
    factors = totals.min(axis=1, keepdims=True) / np.where(totals > 0, totals, 1)
    return np.asarray(np.sign(duals) * sizes * np.where(factors > 1 - 1e-13, 1, factors).ravel()[side])
