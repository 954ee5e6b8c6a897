"""How a model is made from rows, the same way in each fold and for the whole table."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from svmcurves._analysis.scoring import Metric
from svmcurves._analysis.training.continuation import Continuation, continuations
from svmcurves._analysis.training.dataset import FOLDS, Dataset
from svmcurves._analysis.training.learner import Constant, Learner, Outputs
from svmcurves._analysis.training.options import SvmOptions
from svmcurves._core.rows import dense
from svmcurves._svm.predictions import Predictions
from svmcurves._svm.tuned import Tuned
from svmcurves._tables.preparation import Cells, Preparation
from svmcurves._tables.relevance import coded_targets

RARE_SHARE = 0.2  # of two classes. Below it, accuracy cannot tell one setting from another


@dataclass(frozen=True)
class Recipe:
    """A preparation and some SVMs to choose from.

    A regression's C and epsilon are for a standardized outcome.
    """

    scaling: str  # as `Preparation.fit` takes it
    candidates: tuple[Any, ...]
    metric: Metric  # that leads the choice and the report
    predicts_likeliest: bool = False
    folds: int | None = None  # for the choice

    @classmethod
    def of(cls, options: SvmOptions, whole: Dataset, folds: int | None = None) -> "Recipe":
        """Decide once, on the whole table, what every fold then does."""
        has_classes = bool(whole.class_count)
        is_ours = options.is_tuned and not options.is_balanced
        is_rare = whole.class_count == 2 and min(np.bincount(whole.outcomes)) < RARE_SHARE * len(whole)
        if not has_classes:
            metric = Metric.MAE
        elif options.is_balanced:
            metric = Metric.BALANCED_ERROR
        else:
            metric = Metric.AUC if is_rare and is_ours else Metric.ERROR
        candidates = options.candidates(has_classes=has_classes, ranks=metric is Metric.AUC)
        return cls(options.scaling, tuple(candidates), metric, is_ours, folds)

    def __call__(self, known: Dataset) -> Learner:
        svm = self._chosen(known)
        targets = coded_targets(known.ranked, has_classes=bool(known.class_count))
        preparation, X = Preparation.fit(known.kinds, known.rows, targets, self.scaling)
        has_variety = X.shape[1] and np.any(dense(X.max(axis=0)) > dense(X.min(axis=0)))
        machine = _fitted(svm, X, known) if has_variety and np.ptp(known.outcomes) else _constant(known)
        if known.class_count:
            present = np.unique(known.outcomes)
            return Learner(preparation, machine, known.class_count, present, None, self.predicts_likeliest)
        lines: tuple[Continuation, ...] = ()
        if isinstance(known.rows, Cells):
            lines = continuations(preparation, known.rows, X, known.outcomes, machine._outputs)
        floor = 0.0 if known.outcomes.min() >= 0 else -math.inf
        return Learner(preparation, machine, continuations=lines, floor=floor)

    def _chosen(self, known: Dataset) -> Any:
        """Return the candidate with the best cross-validated score, and of equals the first."""
        if len(self.candidates) == 1 or len(known) < 2:
            return self.candidates[0]
        splits = known.splits(self.folds)

        def loss(svm: Any) -> float:
            alone = replace(self, candidates=(svm,))
            parts = [tested(alone(known[one.trained]), known[one.asked]) for one in splits]
            return float(self.metric.to_error(self.metric.measure(Predictions.joined(parts))))

        with warnings.catch_warnings():
            ignore_edges()
            return min(self.candidates, key=loss)


def predictions(outputs: Outputs, truth: Any) -> Predictions:
    return Predictions.of_one_model(truth, outputs.predicted, outputs.scores)


def tested(learner: Learner, asked: Dataset) -> Predictions:
    return predictions(learner(asked.rows), asked.outcomes)


def ignore_edges() -> None:
    """What a fold's search would say of its grid, the whole table's search says."""
    warnings.filterwarnings("ignore", "The best .* of the grid")


def outcome_unit(outcomes: Any) -> float:
    return float(np.std(outcomes))


def _constant(known: Dataset) -> Constant:
    counts = np.unique(known.outcomes, return_counts=True)[1]
    return Constant(
        float(np.median(known.outcomes)), counts / len(known) if known.class_count else np.zeros(0)
    )


def _fitted(candidate: Any, X: Any, known: Dataset) -> Any:
    svm = clone(candidate)
    if not known.class_count:
        _scale_settings(svm, outcome_unit(known.outcomes))
    if not isinstance(svm, Tuned):
        return (
            svm.fit(X, known.outcomes, groups=known.groups)
            if known.class_count
            else svm.fit(X, known.outcomes)
        )
    # The search's loose folds depend on the order of the classes, so it takes them by rank.
    svm.set_params(cv=known.splits()).fit(X, known.ranked, groups=known.groups)
    svm.set_params(cv=FOLDS)
    if known.class_count:
        svm._rename(np.argsort(known.class_ranks)[svm.classes_])
    return svm


def _scale_settings(svr: Any, unit: float) -> None:
    """Give the model of the standardized outcome, but with predictions in the outcome's own units."""
    if not isinstance(svr, Tuned):
        svr.set_params(C=unit * svr.C, epsilon=unit * svr.epsilon)
    elif svr.Cs is not None:
        svr.set_params(Cs=[unit * C for C in svr.Cs])
