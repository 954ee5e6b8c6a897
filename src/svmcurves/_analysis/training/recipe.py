"""How a model is made from rows, the same way in each fold and for the whole table."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from svmcurves._analysis.scoring import Metric
from svmcurves._analysis.training.continuation import Continuation, continuations
from svmcurves._analysis.training.dataset import FOLDS, Dataset
from svmcurves._analysis.training.learner import Constant, Learner, Outputs
from svmcurves._analysis.training.long_tables import fit_long
from svmcurves._analysis.training.options import SvmOptions
from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.rows import dense
from svmcurves._core.types import Indices
from svmcurves._svm.predictions import Predictions
from svmcurves._svm.tuned import Tuned
from svmcurves._tables.preparation import Cells, Preparation
from svmcurves._tables.relevance import coded_targets

RARE_SHARE = 0.2  # of two classes. Below it, accuracy cannot tell one setting from another
# About here the cells become both quicker and more accurate. An SVR is slower, since most rows support it.
_MOST_EXACT_LABELS = 8000
_MOST_EXACT_QUANTITIES = 3000
_SEARCH_ROWS = 1500
_FEWEST_FOR_CELLS = 10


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
    uses_cells: bool = False  # in place of the exact SVM
    catch: float | None = None  # the share of the rarer class that a threshold is to catch

    @classmethod
    def of(cls, options: SvmOptions, whole: Dataset, folds: int | None = None) -> "Recipe":
        """Decide once, on the whole table, what every fold then does."""
        has_classes = bool(whole.class_count)
        is_free = options.is_tuned and not options.is_typed and not checks.flag("exact", options.exact)
        is_free &= isinstance(whole.rows, Cells) and options.fit_intercept
        # An SVR aims at the median, which is useless where most outcomes are the same, as claims of 0 are.
        needs_mean = (
            is_free and not has_classes and np.mean(whole.outcomes == np.median(whole.outcomes)) > 0.5
        )
        most_exact = _MOST_EXACT_LABELS if has_classes else _MOST_EXACT_QUANTITIES
        uses_cells = is_free and (needs_mean or len(whole) > most_exact)
        is_rare = whole.class_count == 2 and min(np.bincount(whole.outcomes)) < RARE_SHARE * len(whole)
        if not has_classes:
            metric = Metric.RMSE if needs_mean else Metric.MAE
        elif options.is_balanced:
            metric = Metric.BALANCED_ERROR
        else:
            metric = Metric.AUC if is_rare and options.is_tuned else Metric.ERROR
        if options.catch is not None and has_classes:
            _check_catch(options.catch, whole.class_count)
            metric = Metric.AUC if metric is Metric.ERROR else metric  # a threshold trades the error away
        candidates = options.candidates(
            has_classes=has_classes, ranks=metric is Metric.AUC and options.is_tuned
        )
        predicts_likeliest = uses_cells or (options.is_tuned and not options.is_balanced)
        return cls(
            options.scaling,
            tuple(candidates),
            metric,
            predicts_likeliest,
            folds,
            bool(uses_cells),
            options.catch,
        )

    def __call__(self, known: Dataset, advance: Callable[[float], None] = lambda _: None) -> Learner:
        """`advance` takes shares of the work, which sum to 1."""
        if self.uses_cells and np.ptp(known.outcomes) and len(known) >= _FEWEST_FOR_CELLS:
            return self.in_one_pass(known, np.zeros(0, np.intp), advance)[0]
        svm = self._chosen(known)
        targets = coded_targets(known.ranked, has_classes=bool(known.class_count))
        preparation, X = Preparation.fit(known.kinds, known.rows, targets, self.scaling)
        has_variety = X.shape[1] and np.any(dense(X.max(axis=0)) > dense(X.min(axis=0)))
        machine = _fitted(svm, X, known) if has_variety and np.ptp(known.outcomes) else _constant(known)
        advance(1)
        return self._learner(preparation, machine, known, known, X)

    def in_one_pass(
        self, known: Dataset, judging: Indices, advance: Callable[[float], None]
    ) -> tuple[Learner, Learner]:
        """Return the cells' model of all rows, and one that has not seen the rows that judge."""
        found = fit_long(known, judging, advance)
        whole = self._learner(found.preparation, found.whole, known, found.sample, found.X)
        if not len(judging):
            return whole, whole
        return whole, self._learner(found.preparation, found.partial, known, found.sample, found.X)

    def _learner(
        self, preparation: Preparation, machine: Any, known: Dataset, sample: Dataset, X: Any
    ) -> Learner:
        """`X` holds the features of the `sample` of the rows."""
        if known.class_count:
            counts = np.bincount(known.outcomes, minlength=known.class_count)
            favours = -np.log(np.maximum(counts, 1)) if self.metric is Metric.BALANCED_ERROR else 0.0
            present = np.flatnonzero(counts)
            return Learner(
                preparation, machine, known.class_count, present, None, self.predicts_likeliest, favours
            )
        lines: tuple[Continuation, ...] = ()
        if isinstance(sample.rows, Cells):
            lines = continuations(preparation, sample.rows, X, sample.outcomes, machine._outputs)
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


def _check_catch(share: float, class_count: int) -> None:
    if not checks.number(option("catch"), share, 0, 1):
        raise DataError(f"{option('catch')} must be above 0.")
    if class_count != 2:
        raise DataError(f"{option('catch')} needs two classes, and the labels have {class_count}.")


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
    if len(known) <= _SEARCH_ROWS:
        svm.set_params(cv=known.splits()).fit(X, known.ranked, groups=known.groups).set_params(cv=FOLDS)
    else:
        svm = _carried_over(svm, X, known)
    if known.class_count:
        svm._rename(np.argsort(known.class_ranks)[svm.classes_])
    return svm


def _carried_over(tuned: Tuned, X: Any, known: Dataset) -> Any:
    """Search on a sample, and fit all rows with its settings. A search's cost grows as the rows squared."""
    rows = known.sample(_SEARCH_ROWS, balanced=getattr(tuned, "class_weight", None) is not None)
    sample = known[rows]
    later = {"probability": True} if known.class_count else {}
    tuned.set_params(cv=sample.splits(), **dict.fromkeys(later, False)).fit(X[rows], sample.ranked)
    svm = clone(tuned.best_estimator_).set_params(n_jobs=-1, **later)
    return svm.fit(X, known.ranked, groups=known.groups) if known.class_count else svm.fit(X, known.ranked)


def _scale_settings(svr: Any, unit: float) -> None:
    """Give the model of the standardized outcome, but with predictions in the outcome's own units."""
    if not isinstance(svr, Tuned):
        svr.set_params(C=unit * svr.C, epsilon=unit * svr.epsilon)
    elif svr.Cs is not None:
        svr.set_params(Cs=[unit * C for C in svr.Cs])
