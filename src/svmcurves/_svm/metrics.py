"""Measures of held-out predictions. Classes are numbered from 0."""

import numpy as np

from svmcurves._core.types import Floats, Indices, Mask


def balancing_weights(classes: Indices, weights: Floats | None = None) -> Floats:
    """With these weights, which average 1, the mean of the misses is the balanced error."""
    totals = np.bincount(classes, weights)
    shares = (1 if weights is None else weights) / totals[classes]
    return np.asarray(len(classes) / np.count_nonzero(totals) * shares)


def auc(scores: Floats, classes: Indices, folds: Indices, weights: Floats) -> float:
    return float(np.mean(class_aucs(scores, classes, folds, weights)))


def class_aucs(scores: Floats, classes: Indices, folds: Indices, weights: Floats) -> Floats:
    """The AUC against the rest of each class that occurs. `scores` has a column for each class.

    Rows are compared only within a fold, since each fold's model has its own scale and offset. Where no fold
    has a pair, as in leaving one out, all rows are compared.
    """
    present = np.unique(classes)
    scores, is_member = scores[:, present], classes[:, None] == present
    parts = np.split(np.argsort(folds), np.cumsum(np.bincount(folds))[:-1])
    counts = np.sum([_concordance(scores[rows], is_member[rows], weights[rows]) for rows in parts], axis=0)
    if not counts[1].all():
        counts = np.where(counts[1] > 0, counts, _concordance(scores, is_member, weights))
    return np.asarray(counts[0] / counts[1])


def _concordance(scores: Floats, is_member: Mask, weights: Floats) -> Floats:
    """For each class, the pairs of a member and another row that are in order (a tie is half), and all."""
    order = scores.argsort(axis=0)
    scores = np.take_along_axis(scores, order, axis=0)
    members = np.take_along_axis(is_member, order, axis=0) * weights[order]
    others = weights[order] - members
    passed = others.cumsum(axis=0)
    is_edge = np.ones((len(scores) + 1, scores.shape[1]), bool)  # between two runs of equal scores
    is_edge[1:-1] = scores[1:] != scores[:-1]
    below = np.maximum.accumulate(np.where(is_edge[:-1], passed - others, 0))
    up_to = np.minimum.accumulate(np.where(is_edge[1:], passed, np.inf)[::-1])[::-1]
    return np.array([np.sum(members * (below + up_to) / 2, axis=0), members.sum(axis=0) * others.sum(axis=0)])
