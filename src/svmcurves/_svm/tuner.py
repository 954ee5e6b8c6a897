"""Scoring an SVM's settings on seeded folds, for a search."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._solver.batch import Warm
from svmcurves._solver.budget import Budget
from svmcurves._solver.training import TrainingSet
from svmcurves._solver.workspace import cache_cells
from svmcurves._svm.predictions import Predictions, class_scores
from svmcurves._svm.scoring import Scoring
from svmcurves._svm.search import Axis, Evaluation, Point, Search
from svmcurves._svm.seeded_folds import (
    TIGHTEST,
    Fold,
    SeededFolds,
    empty_start,
    finer_tolerance,
    usual_tolerance,
)
from svmcurves._svm.splits import Split

_SHARPNESS = 2.5  # of the tie-break's step, tanh(this × margin); a row on its margin counts as 99% right
_LUCK = 2.0  # standard errors over the splits
_STRAY = 100  # times the distance from the median within which nine tenths of the targets lie
_TIGHTEST_MARGIN = 1e-5  # with a tiny C and gamma, a ranking rests on differences under 1e-3
_FIRST_RESIDUAL = 0.5  # of the targets' spread: a guess, until one point has been scored


@dataclass(frozen=True, eq=False)
class Seed:
    """What a scored point passes on to its neighbours."""

    dual: Floats  # of its loose fit to all rows
    scale: float  # of its held-out residuals in a regression, and otherwise the margin


def target_spread(training: TrainingSet) -> float:
    """The standard deviation without a regression's stray targets and its wildest 2%, or the margin."""
    if training.is_classification:
        return 1.0
    targets = training.merged_outcomes
    sizes = np.abs(targets - np.median(targets))
    usual = targets[sizes <= _STRAY * (np.quantile(sizes, 0.9, method="lower") or math.inf)]
    for values in (np.clip(usual, *np.quantile(usual, [0.01, 0.99], method="nearest")), targets):
        if np.ptp(values):
            return float(np.std(values))
    return 1.0


@dataclass(eq=False)
class Tuner:
    training: TrainingSet
    axes: Sequence[Axis]  # C comes first
    folds: SeededFolds
    scoring: Scoring
    break_ties: bool

    def __post_init__(self) -> None:
        self._sharing = self.training.at(C=1.0)  # its Gram operator holds what all points share
        self._spread = target_spread(self.training)

    def settings(self, point: Point) -> dict[str, float]:
        return {axis.name: float(axis.values[place]) for axis, place in zip(self.axes, point, strict=True)}

    def run(self, search: Search, *, tries_all: bool) -> None:
        """The first point shows whether the kernel's values are worth sharing.

        Raises:
            LimitReachedError: The time is up. The search has its results so far.
        """
        budget, training = search.budget, self._sharing
        search.begin()
        if math.prod(len(axis.values) for axis in self.axes) > 1:
            has_gammas = any(axis.name == "gamma" for axis in self.axes)
            support = int(np.count_nonzero(search.seed.dual))
            training.hold_for_search(support, has_gammas, budget)
        each_bytes = 4 * cache_cells(training.gram, int(training.sizes.max()), budget)
        affordable = int((budget.cache - training.gram.held_bytes) / each_bytes)
        search.threads = max(min(budget.threads, affordable), 1)
        if tries_all:
            search.try_all()
        else:
            search.walk()
        if math.isnan(search.evaluations[search.best].score):
            raise DataError("The score is undefined on the held-out rows, as when they all have one outcome.")

    def chosen(self, search: Search) -> tuple[TrainingSet, Warm | None]:
        """The training set at the best point, and a start. They keep none of the search's kernel values."""
        training = self.training.at(**self.settings(search.best))
        if search.seed is None or not len(search.seed.dual):
            return training, None
        dual = search.seed.dual
        starts = np.concatenate([[0], training.sizes.cumsum()])
        return training, lambda owners, _: dual[starts[owners[0]] : starts[owners[-1] + 1]]

    def evaluate(self, point: Point, seed: Seed | None, budget: Budget) -> tuple[Evaluation, Seed]:
        began = time.monotonic()
        training = self._sharing.at(**self.settings(point))
        named = ", ".join(f"{name}={value:.3g}" for name, value in self.settings(point).items())
        if budget.progress is not None:
            budget.progress.stage = f"Scoring {named}"
        if seed is None:
            scale = 1.0 if training.is_classification else _FIRST_RESIDUAL * self._spread
            seed = Seed(empty_start(training, budget), scale)
        dual = seed.dual.copy()
        least = _TIGHTEST_MARGIN if training.is_classification else TIGHTEST * self._spread
        tolerance: float | None = max(usual_tolerance(training) * seed.scale, least)
        while tolerance is not None:
            judged = [self._judge(fold) for fold in self.folds.fit(training, dual, tolerance, budget)]
            parts, clearnesses, scales = zip(*judged, strict=True)
            scale = float(np.mean(scales))
            tolerance = finer_tolerance(tolerance, scale, least)
        score, split_scores = self._score(parts)
        is_scored = np.isfinite(split_scores)
        gains = split_scores[is_scored] - self._baseline[is_scored]
        gains = gains[np.isfinite(gains)]
        has_signal = len(gains) > 1 and gains.mean() > _LUCK * gains.std(ddof=1) / math.sqrt(len(gains))
        if budget.progress is not None and budget.progress.verbose:
            budget.progress.say(f"{named}: {score:.4g}")
        evaluation = Evaluation(
            score, split_scores, float(np.mean(clearnesses)), has_signal, time.monotonic() - began
        )
        return evaluation, Seed(dual, 1.0 if training.is_classification else min(scale, self._spread))

    def _judge(self, fold: Fold) -> tuple[Predictions, float, float]:
        """Also the tie-break, and the scale on which the fold's values matter to the score."""
        truth, weights = self.training.outcomes[fold.asked], self.training.weights[fold.asked]
        if not self.training.is_classification:
            found = Predictions.of_one_model(truth, fold.own_values[0], None, weights)
            return found, 0.0, found.rmse()
        shares = weights / weights.sum()
        values = fold.own_values
        scores = None
        if self.scoring.needs_scores:  # a ranking ignores what the values have in common
            scores = class_scores(fold.decision_function())
            values = values - (values @ shares).mean()
        found = Predictions.of_one_model(truth, fold.predicted(break_ties=self.break_ties), scores, weights)
        return found, np.tanh(_SHARPNESS * fold.margins) @ shares, math.sqrt((values**2 @ shares).mean())

    def _score(self, parts: Sequence[Predictions]) -> tuple[float, Floats]:
        """The mean over the splits that have a score. Where none has, as with single rows, it pools them."""
        splits = self.folds.splits
        split_scores = np.array([self._score_on(*pair) for pair in zip(parts, splits, strict=True)])
        if not np.isnan(split_scores).all():
            return float(np.nanmean(split_scores)), split_scores
        asked = np.concatenate([split.asked for split in splits])
        pooled = Predictions.joined(parts)
        score = self._score_on(replace(pooled, folds=0 * pooled.folds), Split(asked[:0], asked))
        if math.isnan(score) and not np.ptp(self.training.outcomes):
            return 1.0, split_scores  # scikit-learn's R² for a constant that is predicted exactly
        return score, split_scores

    def _score_on(self, found: Predictions, split: Split) -> float:
        return self.scoring(found, lambda: self.training.user_rows(split.asked))

    @cached_property
    def _baseline(self) -> Floats:
        """Each split's score for always predicting the weightiest class, or the mean."""
        training = self.training
        if training.is_classification:
            constant = np.bincount(training.outcomes, training.loss_weights).argmax()
        else:
            constant = np.average(training.outcomes, weights=training.loss_weights)
        scores = []
        for split in self.folds.splits:
            truth, weights = training.outcomes[split.asked], training.weights[split.asked]
            flat = np.zeros((len(truth), training.class_count))
            found = Predictions.of_one_model(truth, np.full(len(truth), constant), flat, weights)
            scores.append(self._score_on(found, split))
        return np.array(scores)
