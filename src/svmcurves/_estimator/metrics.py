"""Measures of held-out predictions. Classes are numbered from 0."""

import numpy as np
from scipy.stats import rankdata

from svmcurves._core.types import Floats, Indices, Mask


def balancing_weights(classes: Indices) -> Floats:
    """With these weights, which average 1, the mean of the misses is the balanced error."""
    counts = np.bincount(classes)
    return np.asarray(len(classes) / np.count_nonzero(counts) / counts[classes])


def concordance(scores: Floats, is_positive: Mask) -> tuple[float, int]:
    """The pairs of a positive and a negative row that are in order (a tie counts half), and all pairs."""
    positives = int(is_positive.sum())
    right = rankdata(scores)[is_positive].sum() - positives * (positives + 1) / 2
    return float(right), positives * (len(scores) - positives)


def auc(scores: Floats, classes: Indices, folds: Indices) -> float:
    """The mean over the classes of the AUC against the rest. `scores` has a column for each class.

    Rows are compared only within a fold, since each fold's model has its own scale and offset. Where no fold
    has a pair, as in leaving one out, all rows are compared.
    """
    areas, parts = [], np.split(np.argsort(folds), np.cumsum(np.bincount(folds))[:-1])
    for number in np.unique(classes):
        right, pairs = np.sum(
            [concordance(scores[rows, number], classes[rows] == number) for rows in parts], 0
        )
        if not pairs:
            right, pairs = concordance(scores[:, number], classes == number)
        areas.append(right / pairs)
    return float(np.mean(areas))
