"""Kernel ridge regressions on the pilot. They need no refit for a fold, and scatter less than an SVM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from svmcurves._analysis.forecast.measuring import Partition
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.scoring import Metric
from svmcurves._core.types import Floats, Indices
from svmcurves._svm.predictions import Predictions, balancing_weights
from svmcurves._tables.preparation import Standardizer

_MOST_ROWS = 800  # sixteen inversions of this size take a third of a second
_PENALTIES = 0.003, 0.03, 0.3, 3.0  # for kernels whose diagonal is about 1
_NARROWING = 4  # times the usual gamma, which makes the RBF kernel much like nearest neighbours
_REPEATS = 3  # of the SVM's cross-validations; ridge scatters less
_TINY = 0.01  # it gives a shape of zero a logarithm


@dataclass(frozen=True, eq=False)
class Member:
    held_out: list[Predictions]  # for each repeat
    squares: Floats  # each row's mean squared residual; for classes, the Brier score


@dataclass(frozen=True, eq=False)
class Committee:
    """Kernel ridge regressions on the quantity or on the classes' indicators, each at its best penalty."""

    outcomes: Floats | Indices  # of the rows that it saw
    members: dict[str, Member]  # one for each kernel, and their mean
    trained: dict[str, Member]  # on the rows that each was fitted to
    penalties: dict[str, float]
    shape: dict[str, float]  # of the cloud of standardized rows


def consult(pilot: Pilot, partitions: Sequence[Partition]) -> Committee:
    """Cross-validate the committee on these folds. A large pilot is sampled."""
    rows = np.sort(np.random.default_rng(0).permutation(len(pilot.X))[:_MOST_ROWS])
    outcomes = pilot.outcomes[rows]
    folds = [np.argmax(partition, axis=0)[rows] for partition in partitions[:_REPEATS]]
    repeats = [[np.flatnonzero(one[rows]) for one in partition] for partition in partitions[:_REPEATS]]
    targets = np.eye(len(pilot.names))[outcomes] if pilot.names else outcomes[:, None]
    centre = targets.mean(axis=0)
    is_balanced = pilot.recipe.metric in (Metric.BALANCED_ERROR, Metric.AUC)
    weights = balancing_weights(outcomes) if is_balanced else np.ones(len(rows))

    def squares(values: Floats) -> Floats:
        residuals = (values.clip(0, 1) if pilot.names else values) - targets
        return np.asarray(np.mean(np.sum(residuals**2, axis=2), axis=0))

    standard = Standardizer.of(pilot.X[rows])(pilot.X[rows])
    products = standard @ standard.T
    width = products.diagonal().mean() or 1.0
    products /= width
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    chosen = {}
    penalties = {}
    own = {}
    for name, kernel in _kernels(products, distances).items():
        tried = [
            centre + _ridge_values(kernel, targets - centre, one / weights, repeats) for one in _PENALTIES
        ]
        best = np.argmin([squares(values) @ weights for values in tried])
        chosen[name] = tried[best]
        penalties[name] = _PENALTIES[best]
        if pilot.fitted is not None:  # an untuned SVM's own training error tells the same
            ridge = penalties[name] / weights
            duals = np.linalg.solve(kernel + _INTERCEPT + np.diag(ridge), targets - centre)
            own[f"{name} trained"] = (targets - ridge[:, None] * duals)[None]
    chosen["mean"] = np.mean(list(chosen.values()), axis=0)

    def member(values: Floats) -> Member:
        return Member(
            [_predictions(outcomes, *one) for one in zip(values, folds, strict=False)], squares(values)
        )

    members, trained = ({name: member(values) for name, values in one.items()} for one in (chosen, own))
    is_related = pilot.groups[rows][:, None] == pilot.groups[rows]
    shape = {
        "width": width,
        "dimension": 1 / max(np.mean(products**2), 1 / len(rows)),  # the spectrum's participation ratio
        "spread of lengths": products.diagonal().std() + _TINY,
        "nearest distance": np.median(np.where(is_related, np.inf, distances).min(axis=1)) + _TINY,
    }
    return Committee(outcomes, members, trained, penalties, shape)


def _kernels(products: Floats, distances: Floats) -> dict[str, Floats]:
    rbf = np.exp(-distances)
    return {
        "linear": products,
        "quadratic": (products + products**2) / 2,
        "rbf": rbf,
        "narrow": rbf**_NARROWING,
    }


def _predictions(outcomes: Floats | Indices, values: Floats, folds: Indices) -> Predictions:
    predicted = values[:, 0] if values.shape[1] == 1 else values.argmax(axis=1)
    return Predictions(outcomes, predicted, values, np.ones(len(outcomes)), folds)


_INTERCEPT = 100.0  # added to a kernel whose diagonal is about 1, it leaves the intercept all but free


def _ridge_values(
    kernel: Floats, targets: Floats, penalties: Floats, repeats: Sequence[Sequence[Indices]]
) -> Floats:
    """Return each row's prediction by kernel ridge regression without its fold, as [repeat, row, target].

    It needs no refit: with A = (K + penalties)⁻¹, the residuals of a left-out fold F are A_FF⁻¹ (A y)_F.

    `penalties` has one for each row, and each of the `repeats` lists the rows of its folds.
    """
    factor = lapack.dpotrf(kernel + _INTERCEPT + np.diag(penalties), lower=True)[0]
    inverse = lapack.dpotri(factor, lower=True)[0]
    inverse += np.tril(inverse, -1).T
    duals = inverse @ targets
    values = np.empty((len(repeats), *targets.shape))
    for repeat, folds in enumerate(repeats):
        for rows in filter(len, folds):
            values[repeat, rows] = targets[rows] - lapack.dposv(inverse[rows[:, None], rows], duals[rows])[1]
    return values
