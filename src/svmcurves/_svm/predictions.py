"""Predictions for rows that their models had not seen, and the measures of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from svmcurves._core.types import Floats, Indices, Mask

_LUCK = 1.645  # standard errors: a useless model gets this far ahead of the baseline once in twenty times


@dataclass(frozen=True, eq=False)
class Predictions:
    """Classes are numbered from 0. In a regression, `truth` and `predicted` are numbers."""

    truth: Any
    predicted: Any
    scores: Floats  # [row, class]; it has no columns where nobody needs them
    weights: Floats
    folds: Indices  # which model judged each row

    @classmethod
    def of_one_model(
        cls, truth: Any, predicted: Any, scores: Floats | None = None, weights: Floats | None = None
    ) -> "Predictions":
        size = len(truth)
        scores = np.empty((size, 0)) if scores is None else scores
        weights = np.ones(size) if weights is None else weights
        return cls(truth, predicted, scores, weights, np.zeros(size, np.intp))

    @classmethod
    def joined(cls, parts: Sequence["Predictions"], order: Indices | slice = slice(None)) -> "Predictions":
        """Each part becomes a fold. `order` then arranges the rows."""
        parts = [replace(part, folds=np.full(len(part.truth), fold)) for fold, part in enumerate(parts)]
        return cls(
            *(np.concatenate([getattr(part, one.name) for part in parts])[order] for one in fields(cls))
        )

    def error(self, *, balanced: bool = False) -> float:
        return float(self._misses(self.predicted, balanced).mean())

    def baseline(self, *, balanced: bool = False) -> float:
        """The error of always naming the largest class."""
        return float(self._misses(self._largest_class, balanced).mean())

    def beats_baseline(self, groups: Indices, *, balanced: bool) -> bool:
        if balanced:  # each class's share of rows is fixed, so only the model's misses scatter
            expected = self.baseline(balanced=True) * self._shares(balanced)
        else:
            expected = self._misses(self._largest_class, balanced)
        return _is_beyond_luck(expected - self._misses(self.predicted, balanced), groups)

    def mae(self) -> float:
        return self._mean(np.abs(self.predicted - self.truth))

    def rmse(self) -> float:
        return math.sqrt(self._mean((self.predicted - self.truth) ** 2))

    def r2(self) -> float:
        """NaN if the truth is constant."""
        variance = self._mean((self.truth - self._mean(self.truth)) ** 2)
        return 1 - self.rmse() ** 2 / variance if np.ptp(self.truth) else math.nan

    def is_closer_than(self, other: "Predictions", groups: Indices) -> bool:
        """To the true quantities, beyond luck."""
        return _is_beyond_luck(
            np.abs(other.predicted - self.truth) - np.abs(self.predicted - self.truth), groups
        )

    def auc(self) -> float:
        """NaN if only one class occurs."""
        return auc(self.scores, self.truth, self.folds, self.weights) if np.ptp(self.truth) else math.nan

    def confusion(self, classes: int) -> Any:
        """[true class, predicted class]: the rows' weights."""
        cells = classes * self.truth + self.predicted
        return np.bincount(cells, self.weights, classes**2).reshape(classes, classes)

    @property
    def _largest_class(self) -> int:
        return int(np.bincount(self.truth, self.weights).argmax())

    def _mean(self, values: Floats) -> float:
        return float(values @ self.weights / self.weights.sum())

    def _shares(self, balanced: bool) -> Floats:
        """Each row's part in an error. They average 1."""
        return balancing_weights(self.truth, self.weights) if balanced else self.weights / self.weights.mean()

    def _misses(self, predicted: Any, balanced: bool) -> Floats:
        return np.asarray(self._shares(balanced) * (predicted != self.truth))


def _is_beyond_luck(gains: Floats, groups: Indices) -> bool:
    return bool(gains.sum() > _LUCK * _scatter_of_sum(gains, groups))


def _scatter_of_sum(values: Floats, groups: Indices) -> float:
    return math.sqrt(np.sum(np.bincount(groups, values - values.mean()) ** 2))


def class_scores(decisions: Floats) -> Floats:
    """[row, class] from scikit-learn's decision values, of which two classes have one a row."""
    return np.column_stack([-decisions, decisions]) if decisions.ndim == 1 else decisions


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
