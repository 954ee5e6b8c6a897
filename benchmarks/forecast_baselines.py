"""The truth, and the usual ways to forecast it from a pilot's own curve. All are measured with `SVC`."""

import warnings

import numpy as np
from scipy.optimize import least_squares
from scipy.stats import rankdata
from sklearn import config_context
from sklearn.svm import SVC

SIZES = np.array([25, 40, 60, 90, 130, 180])
METRICS = ("error", "balanced_error", "auc")
SLOPE_OFFSET = 0.0025  # half a row of 200


def held_out(X, y, train, test, kernel="polynomial", cost=1, balanced=False):
    """The test rows' classes, predictions and scores, for the standardized SVM.

    With an intercept, the polynomial kernel here is x·y + (x·y)²/N. `cost` is C over its default.
    """
    width, mean, spread = X.shape[1], X[train].mean(axis=0), X[train].std(axis=0)
    known, asked = ((X[rows] - mean) / np.where(spread > 0, spread, np.inf) for rows in (train, test))
    scores, predicted = np.full((len(test), y.max() + 1), -1e9), np.full(len(test), y[train[0]])
    if np.ptp(y[train]):
        own = {
            "kernel": "poly",
            "degree": 2,
            "gamma": width**-0.5,
            "coef0": width**0.5 / 2,
            "C": cost / width,
        }
        model = SVC(
            class_weight="balanced" if balanced else None, **({"C": cost} if kernel == "rbf" else own)
        )
        with (
            config_context(assume_finite=True, skip_parameter_validation=True),
            warnings.catch_warnings(action="ignore"),
        ):
            model.fit(known, y[train])
            if y.max() > 1:  # the benchmarks ask for no AUC of many classes
                return y[test], model.predict(asked), scores
            values = model.decision_function(asked)
        scores, predicted = np.column_stack([-values, values]), (values >= 0) * 1
    return y[test], predicted, scores


def losses(splits):
    """The error, the balanced error and 1 − AUC over some splits. Scores are compared within a split."""
    truth, predicted = (np.concatenate([split[k] for split in splits]) for k in (0, 1))
    wrong, in_order, pairs = truth != predicted, 0, 0
    for classes, _, scores in splits:
        members = np.sum(classes == 1)
        in_order += rankdata(scores[:, 1])[classes == 1].sum() - members * (members + 1) / 2
        pairs += members * (len(classes) - members)
    balanced = np.mean([wrong[truth == one].mean() for one in np.unique(truth)])
    return dict(zip(METRICS, (wrong.mean(), balanced, 1 - in_order / max(pairs, 1)), strict=True))


def own_curve(X, y, seed, **setting):
    """For a pilot of 200 rows: 30 stratified splits at each size, and 5 × 10-fold cross-validation."""
    rng, curve = np.random.default_rng(seed), []

    def ranks():
        return np.argsort(np.lexsort((rng.random(len(y)), y)))

    for size in SIZES:
        if size < SIZES[-1]:
            masks = [(ranks() + rng.random()) * size % len(y) < size for _ in range(30)]
        else:
            masks = [order % 10 != fold for order in [ranks() for _ in range(5)] for fold in range(10)]
        curve.append(losses([held_out(X, y, *map(np.flatnonzero, (one, ~one)), **setting) for one in masks]))
    return {metric: np.array([point[metric] for point in curve]) for metric in METRICS}


def power_law(curve, sizes):
    """pow2 is a n^−b."""

    def law(values, at):
        return values[0] * (at / 100) ** -values[1]

    fit = least_squares(
        lambda values: law(values, SIZES) - curve, [curve[-2] + 1e-4, 0.4], bounds=(0, np.inf)
    )
    return law(fit.x, sizes)


def slope_of(curve):
    """From 60 to 180 rows, in logarithms, and at most 0."""
    return min(np.polyfit(np.log(SIZES[2:]), np.log(curve[2:] + SLOPE_OFFSET), 1)[0], 0)


def slope_rule(levels, slopes, constants):
    return levels * np.exp(constants[0] + constants[1] * slopes)


def fit_slope_rule(levels, slopes, truth):
    """The two constants for one size, with the loss that is scored."""
    misses = lambda constants: slope_rule(levels, slopes, constants) - truth  # noqa: E731
    return least_squares(misses, [0, 1], loss="soft_l1", f_scale=0.005).x
