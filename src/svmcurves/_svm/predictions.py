"""Predictions for rows that their models had not seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._svm.metrics import auc, balancing_weights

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

    def standard_error(self, groups: Indices, *, has_classes: bool) -> float:
        """Of the error or the MAE, over draws of the rows. A group's rows are drawn together."""
        losses = self.predicted != self.truth if has_classes else np.abs(self.predicted - self.truth)
        return _scatter_of_sum(self._shares(balanced=False) * losses, groups) / len(losses)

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
