"""Fitting one machine for each pair of classes, within one budget."""

import threading
import time
from dataclasses import replace

import numpy as np

from svmcurves._core.errors import NotSeparableError
from svmcurves._core.types import Floats, Indices
from svmcurves._estimator.machines import pair_classes
from svmcurves._estimator.small_pairs import fit_small_pairs
from svmcurves._estimator.training import PairFits, Training
from svmcurves._solver.budget import Budget
from svmcurves._solver.outcome import Outcome
from svmcurves._solver.precise.features import PreciseFunction
from svmcurves._solver.solve import solve
from svmcurves._solver.training_set import TrainingSet


def fit_pairs(training: Training, start: Floats | None = None) -> PairFits:
    """Small pairs in compiled batches, and then the rest one by one.

    `start` holds dual values to start from.
    """
    count = len(training.names)
    pairs, edges = np.column_stack(pair_classes(count)), np.searchsorted(training.codes, np.arange(count + 1))
    duals, weights = np.zeros((2, count - 1, len(training.codes)))
    intercepts, objectives, gaps, norms = np.zeros((4, len(pairs)))
    fits = PairFits(duals, weights, intercepts, objectives, gaps + np.inf, norms, np.zeros(len(pairs), int))
    if start is not None:
        duals[:] = start
    left, has_model = fit_small_pairs(training, pairs, fits)

    budget, sizes = training.budget, np.diff(edges)[pairs[left]].sum(axis=1) ** 2.0
    # Each pair gets its share of the time that is left, and passes on what it does not use.
    shares = sizes / np.cumsum(sizes[::-1])[::-1]
    in_parallel = len(left) >= 2 * budget.threads > 2
    if in_parallel:
        shares = np.minimum(budget.threads * shares, 1)
        budget = replace(budget, pool=None)
    stopped = threading.Event()

    def fit(place: int) -> None:
        pair = int(left[place])
        if has_model[pair] and time.monotonic() > budget.deadline:
            fits.outcomes[pair] = Outcome.TIME_LIMIT
            return
        if budget.progress is not None:
            budget.progress.stage = f"Fitting pair {len(pairs) - len(left) + place + 1:,} of {len(pairs):,}"
        own = replace(budget.share(shares[place]), stopped=stopped)
        try:
            _fit_pair(training, own, pair, edges, fits, keeps_better=has_model[pair])
        except BaseException:
            stopped.set()
            raise

    (training.budget if in_parallel else replace(budget, pool=None)).each(fit, range(len(left)), timed=False)
    return fits


def _fit_pair(
    training: Training,
    budget: Budget,
    pair: int,
    edges: Indices,
    fits: PairFits,
    *,
    keeps_better: bool,
) -> None:
    first, second = (int(side[pair]) for side in pair_classes(len(training.names)))
    members = np.r_[edges[first] : edges[first + 1], edges[second] : edges[second + 1]]
    is_later = training.codes[members] == second
    places = np.where(is_later, first, second - 1), members
    data = TrainingSet.build(
        training.rows if len(edges) == 3 else training.rows[members],
        np.where(is_later, 1.0, -1.0),
        training.weights[members],
        training.C,
        training.kernel,
        training.fit_intercept,
    )
    start = fits.duals[places]
    try:
        solution = solve(data, budget, start if start.any() else None)
    except NotSeparableError as error:
        names = f"{training.names[first]!r} and {training.names[second]!r}"
        raise NotSeparableError(f"Classes {names} are not separable. {error}") from None
    fits.rounds[pair] += budget.iterations
    if solution.outcome is not Outcome.CERTIFIED:
        fits.outcomes[pair] = solution.outcome
    if keeps_better and solution.outcome.is_limit and fits.objectives[pair] < solution.objective:
        return
    fits.duals[places], fits.weights[places] = solution.dual, solution.weights
    fits.intercepts[pair], fits.objectives[pair] = solution.intercept, solution.objective
    fits.gaps[pair], fits.norms[pair] = solution.gap, solution.norm
    if isinstance(solution.function, PreciseFunction):
        fits.precise[pair] = solution.function
