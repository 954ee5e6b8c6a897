"""Scoring an SVM's settings on seeded folds, for a search."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._solver.batch import Warm
from svmcurves._solver.budget import Budget
from svmcurves._solver.dual.workspace import cache_cells
from svmcurves._svm.folds import Split
from svmcurves._svm.grids import Axis
from svmcurves._svm.predictions import Predictions, class_scores
from svmcurves._svm.scoring import Scoring
from svmcurves._svm.search import Point, Search, Trial
from svmcurves._svm.seeded import (
    TIGHTEST,
    Fold,
    SeededFolds,
    empty_start,
    finer_tolerance,
    usual_tolerance,
)
from svmcurves._svm.trainer import Trainer
from svmcurves.kernels._kernel import Kernel

_SHARPNESS = 2.5  # of the tie-break's step, tanh(this × margin); a row on its margin counts as 99% right
_LUCK = 2.0  # standard errors over the splits
_STRAY = 100  # times the distance from the median within which nine tenths of the targets lie
_FIRST_RESIDUAL = 0.5  # of the targets' spread: a guess, until one point has been scored


@dataclass(frozen=True, eq=False)
class Seed:
    """What a scored point passes on to its neighbours."""

    dual: Floats  # of its loose fit to all rows
    scale: float  # of its held-out residuals in a regression, and otherwise the margin


def target_spread(trainer: Trainer) -> float:
    """The standard deviation without a regression's stray targets and its wildest 2%, or the margin."""
    if trainer.names:
        return 1.0
    targets = trainer.training.outcomes
    sizes = np.abs(targets - np.median(targets))
    usual = targets[sizes <= _STRAY * (np.quantile(sizes, 0.9, method="lower") or math.inf)]
    for values in (np.clip(usual, *np.quantile(usual, [0.01, 0.99], method="nearest")), targets):
        if np.ptp(values):
            return float(np.std(values))
    return 1.0


@dataclass(eq=False)
class Tuner:
    trainer: Trainer
    axes: Sequence[Axis]  # C comes first
    kernel_at: Callable[[float], Kernel | None]  # from gamma
    folds: SeededFolds
    scoring: Scoring
    break_ties: bool

    def __post_init__(self) -> None:
        self._sharing = self.trainer.at(None, 1.0, 0.0)  # its Gram operator holds what all points share
        self._spread = target_spread(self.trainer)

    def settings(self, point: Point) -> dict[str, float]:
        return {axis.name: float(axis.values[place]) for axis, place in zip(self.axes, point, strict=True)}

    def run(self, search: Search, *, tries_all: bool) -> None:
        """The first point shows whether the kernel's values are worth sharing.

        Raises:
            LimitReachedError: The time is up. The search has its results so far.
        """
        budget, training = search.budget, self._sharing.training
        search.begin()
        sizes = self._sharing.posed.problems.sizes
        if math.prod(len(axis.values) for axis in self.axes) > 1:
            has_gammas = any(axis.name == "gamma" for axis in self.axes)
            support = int(np.count_nonzero(search.seed.dual))
            training.hold_for_search(sizes, support, has_gammas, budget)
        each_bytes = 4 * cache_cells(training.gram, int(sizes.max()), budget)
        search.threads = max(
            min(budget.threads, int((budget.cache - training.gram.held_bytes) / each_bytes)), 1
        )
        if tries_all:
            search.try_all()
        else:
            search.walk()
        if math.isnan(search.trials[search.best].score):
            raise DataError("The score is undefined on the held-out rows, as when they all have one outcome.")

    def chosen(self, search: Search) -> tuple[Trainer, Warm | None]:
        """The trainer at the best point, and a start for it. They keep none of the search's kernel values."""
        trainer = self._at(self.trainer, search.best)
        if search.seed is None or not len(search.seed.dual):
            return trainer, None
        dual, starts = search.seed.dual, np.concatenate([[0], trainer.posed.problems.sizes.cumsum()])
        return trainer, lambda owners, _: dual[starts[owners[0]] : starts[owners[-1] + 1]]

    def evaluate(self, point: Point, seed: Seed | None, budget: Budget) -> tuple[Trial, Seed]:
        began, trainer = time.monotonic(), self._at(self._sharing, point)
        named = ", ".join(f"{name}={value:.3g}" for name, value in self.settings(point).items())
        if budget.progress is not None:
            budget.progress.stage = f"Scoring {named}"
        if seed is None:
            seed = Seed(
                empty_start(trainer, budget), 1.0 if trainer.names else _FIRST_RESIDUAL * self._spread
            )
        dual, least = seed.dual.copy(), TIGHTEST * self._spread
        tolerance: float | None = max(usual_tolerance(trainer) * seed.scale, least)
        while tolerance is not None:
            judged = [self._judge(fold) for fold in self.folds.fit(trainer, dual, tolerance, budget)]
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
        trial = Trial(score, split_scores, float(np.mean(clearnesses)), has_signal, time.monotonic() - began)
        return trial, Seed(dual, 1.0 if trainer.names else min(scale, self._spread))

    def _at(self, trainer: Trainer, point: Point) -> Trainer:
        settings = self.settings(point)
        kernel = self.kernel_at(settings["gamma"]) if "gamma" in settings else None
        return trainer.at(kernel, settings["C"], settings.get("epsilon", 0.0))

    def _judge(self, fold: Fold) -> tuple[Predictions, float, float]:
        """Also the tie-break, and the scale on which the fold's values matter to the score."""
        truth, weights = self.trainer.outcomes[fold.asked], self.trainer.weights[fold.asked]
        if not self.trainer.names:
            found = Predictions.of_one_model(truth, fold.own_values[0], None, weights)
            return found, 0.0, found.rmse()
        shares, values, scores = weights / weights.sum(), fold.own_values, None
        if self.scoring.needs_scores:  # a ranking ignores what the values have in common
            scores, values = class_scores(fold.decision_function()), values - (values @ shares).mean()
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
        if math.isnan(score) and not np.ptp(self.trainer.outcomes):
            return 1.0, split_scores  # scikit-learn's R² for a constant that is predicted exactly
        return score, split_scores

    def _score_on(self, found: Predictions, split: Split) -> float:
        design = self.trainer.design
        return self.scoring(found, lambda: design.X[design.kept[split.asked]])

    @cached_property
    def _baseline(self) -> Floats:
        """Each split's score for always predicting the weightiest class, or the mean."""
        trainer, scores = self.trainer, []
        outcomes, costs = trainer.outcomes, trainer.costs
        constant = (
            np.bincount(outcomes, costs).argmax() if trainer.names else np.average(outcomes, weights=costs)
        )
        for split in self.folds.splits:
            size, weights = len(split.asked), trainer.weights[split.asked]
            predicted, flat = np.full(size, constant), np.zeros((size, len(trainer.names)))
            scores.append(
                self._score_on(
                    Predictions.of_one_model(outcomes[split.asked], predicted, flat, weights), split
                )
            )
        return np.array(scores)
