"""The usual way to forecast: a power law through the pilot's own learning curve, measured with `SVC`."""

import numpy as np
from scipy.optimize import least_squares
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit
from sklearn.svm import SVC

SIZES = np.array([25, 40, 60, 90, 130, 180])


def held_out_error(X, y, train, test, cost):
    """Of the standardized quadratic SVM. With an intercept, this kernel is x·y + (x·y)²/N."""
    width, mean, spread = X.shape[1], X[train].mean(axis=0), X[train].std(axis=0)
    X = (X - mean) / np.where(spread > 0, spread, np.inf)
    if len(set(y[train])) == 1:
        return np.mean(y[test] != y[train][0])
    model = SVC(kernel="poly", degree=2, gamma=width**-0.5, coef0=width**0.5 / 2, C=cost / width)
    return np.mean(model.fit(X[train], y[train]).predict(X[test]) != y[test])


def own_curve(X, y, cost, seed):
    """For a pilot of 200 rows: 30 splits at each size, and 5 × 10-fold cross-validation at the last."""
    splitters = [StratifiedShuffleSplit(30, train_size=int(size), random_state=seed) for size in SIZES[:-1]]
    splitters.append(RepeatedStratifiedKFold(n_splits=10, n_repeats=5, random_state=seed))
    return np.array(
        [np.mean([held_out_error(X, y, *split, cost) for split in one.split(X, y)]) for one in splitters]
    )


def power_law(curve, sizes, *, floor):
    """pow2 is a n^−b, and with `floor` pow3 is a n^−b + c."""

    def law(values, at):
        return values[0] * (at / 100) ** -values[1] + (values[2] if floor else 0)

    start = [curve[-2] / (1 + floor) + 1e-4, 0.4, curve.min() / 2][: 2 + floor]
    fit = least_squares(lambda values: law(values, SIZES) - curve, start, bounds=(0, np.inf))
    return law(fit.x, sizes)
