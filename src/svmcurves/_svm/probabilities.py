"""Probabilities from decision values: Platt's sigmoid for each pair, and Wu, Lin and Weng's coupling."""

import warnings

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.budget import Budget, LimitReachedError
from svmcurves._solver.builds import core
from svmcurves._solver.formulations import pair_classes
from svmcurves._solver.training import Fits, TrainingSet
from svmcurves._svm.machines import Machines
from svmcurves._svm.seeded_folds import (
    TIGHTEST,
    Fold,
    SeededFolds,
    empty_start,
    finer_tolerance,
    usual_tolerance,
)
from svmcurves._svm.splits import Folds, Split

_FOLDS = 5
# Further folds are left out once so many rows are held out, in all and of each class. Fitting a sigmoid's two
# numbers to them adds about 1/4000 to the log loss.
_ENOUGH_ROWS, _ENOUGH_OF_A_CLASS = 4000, 300
_LOOSE_SHARE = 0.75  # of the rows as support vectors; with fewer, those on the margins pin the intercept
_COMPARED_ROWS = 64  # they fix a fold's centre to about a hundredth of the margin
_COMPARED_VALUES = 2**22  # over all pairs of classes, which bounds their memory
_LEAST_SPREAD = 1e-5  # of a fold's values; less is single precision's rounding
_STANDARD_SLOPE = 2.0  # where there was no time to fit one; a row on its margin then gets 88%
LEAST_CHANCE = 1e-7  # within a pair; it keeps the coupling's system regular and every logarithm finite


def calibrate(
    training: TrainingSet, fits: Fits, machines: Machines, groups: Indices | None, seed: int, budget: Budget
) -> Floats:
    """[2, pair]: slopes and offsets, such that P(later class) = expit(slope × decision + offset).

    They are fitted to held-out decision values. Each of the `groups`, or else each set of equal rows, stays
    in one fold.
    """
    codes, pairs = training.outcomes, pair_classes(training.class_count)
    folds = Folds.of(training.row_keys() if groups is None else groups, codes)
    try:
        judged = _held_out(training, fits, _splits(folds, codes, seed), budget)
    except LimitReachedError as limit:
        message = f"The probabilities are not calibrated, and may be far off. {limit.status.advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return np.array([np.full(len(pairs), _STANDARD_SLOPE), np.zeros(len(pairs))])
    if limits := {fold.status.advice for fold in judged if fold.status.is_limit}:
        message = f"The probabilities come from unfinished fits, and may be far off. {min(limits)}"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)

    rows = np.concatenate([fold.asked for fold in judged])
    order = np.argsort(codes[rows], kind="stable")
    is_loose = np.count_nonzero(fits.solution.dual) > _LOOSE_SHARE * training.sizes.sum()
    by_fold = _aligned(training, machines, judged) if is_loose else [fold.own_values for fold in judged]
    values = np.hstack(by_fold).take(order, axis=1)
    # The classes' factors would distort the probabilities. Weights that sum to 1 still stand for many rows.
    counts = training.weights[rows[order]] * max(folds.distinct / training.weights.sum(), 1)
    starts = np.concatenate([[0], np.bincount(codes[rows]).cumsum()])
    return np.asarray(core.fit_sigmoids(values, counts, starts))


def _splits(folds: Folds, codes: Indices, seed: int) -> list[Split]:
    splits, judged = [], np.zeros(codes.max() + 1)
    for held_out in folds.partition(_FOLDS, np.random.default_rng(seed)):
        is_lone = np.bincount(codes[~held_out], minlength=len(judged)) == 0  # such a class must be trained on
        splits.append(Split(np.flatnonzero(~held_out | is_lone[codes]), np.flatnonzero(held_out)))
        firsts = np.unique(folds.group[held_out], return_index=True)[1]
        judged += np.bincount(codes[held_out][firsts], minlength=len(judged))
        if judged.sum() >= _ENOUGH_ROWS and judged.min() >= _ENOUGH_OF_A_CLASS:
            break
    return splits


def _held_out(training: TrainingSet, fits: Fits, splits: list[Split], budget: Budget) -> list[Fold]:
    """A weak model's values hardly differ, so the folds must be solved to a small part of their spread."""
    dual = empty_start(training, budget)
    if len(dual) and not fits.precise:
        pairs = np.arange(len(training.sizes))
        dual = fits.solution.dual_at(pairs.repeat(training.sizes), training.pose(pairs).rows)
    folds = SeededFolds(splits)
    tolerance = usual_tolerance(training)
    while True:
        judged = list(folds.fit(training, dual, tolerance, budget))
        spread = float(np.median([fold.own_values.std() for fold in judged]))
        if (needed := finer_tolerance(tolerance, spread, TIGHTEST)) is None:
            return judged
        tolerance = needed


def _aligned(training: TrainingSet, machines: Machines, folds: list[Fold]) -> list[Floats]:
    """Return each fold's `own_values`, with the centre and the spread of the final `machines`.

    With a small C nearly any intercept is optimal. The folds' intercepts then differ by far more than their
    rows do, which would flatten the sigmoid. The two are compared on rows that both were trained on.
    """
    distinct = np.unique(training.origin, return_index=True)[1]
    count = min(_COMPARED_ROWS, _COMPARED_VALUES // len(training.sizes))
    rows = distinct[:: len(distinct) // count + 1]
    X = training.user_rows(rows)
    final = np.hstack([values for _, values in machines.decide(X)])
    aligned = []
    for fold in folds:
        is_trained = ~np.isin(rows, fold.asked)
        if not is_trained.any():
            aligned.append(fold.own_values)
            continue
        own = np.hstack([values for _, values in fold.machines.decide(X)])
        both = np.array([final, own])[:, :, is_trained]
        centres = np.median(both, axis=2)
        wanted, found = np.abs(both - centres[..., None]).mean(axis=2)
        factors = np.divide(wanted, found, out=np.ones_like(found), where=found > _LEAST_SPREAD)
        pairs = fold.own_pairs
        aligned.append(centres[0, pairs] + factors[pairs] * (fold.own_values - centres[1, pairs]))
    return aligned


def couple(decisions: Floats, sigmoids: Floats, classes: int) -> Floats:
    """[row, class]: the p that minimizes Σ (r_ji p_i − r_ij p_j)², where r_ij = P(i | i or j)."""
    later = np.clip(expit(sigmoids[0] * decisions.T + sigmoids[1]), LEAST_CHANCE, 1 - LEAST_CHANCE)
    if classes == 2:
        return np.hstack([1 - later, later])
    first, second = np.triu_indices(classes, 1)
    loses = np.zeros((len(later), classes, classes))  # [row, i, j] is r_ji
    loses[:, first, second], loses[:, second, first] = later, 1 - later
    # Adding 1 everywhere adds (Σ p)², a constant, and makes the matrix positive definite.
    system = 1 - loses * loses.mT
    np.einsum("rii->ri", system)[:] += np.einsum("rij,rij->ri", loses, loses)
    found = np.maximum(np.linalg.solve(system, np.ones((len(later), classes, 1)))[..., 0], LEAST_CHANCE**2)
    return np.asarray(found / found.sum(axis=1, keepdims=True))
