"""Cross-validation that starts afresh in each fold: to choose a model, judge it, and rank its columns."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from svmcurves._analysis.recipe import Dataset, Recipe
from svmcurves._analysis.scoring import Metric
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._solver.budget import Progress
from svmcurves._svm.predictions import Predictions, class_scores
from svmcurves._svm.splits import Folds
from svmcurves._tables.messages import TableWarning

Fit = Callable[[Dataset], Any]  # gives a model with scikit-learn's methods, preparation included
_AnyFit = TypeVar("_AnyFit", bound=Fit)

FOLDS = 5  # as in scikit-learn
_ENOUGH_ROWS = 5000  # held out; they give an error to about half a point
# Of one fold, for the importances: each column costs a prediction of all those rows.
_MOST_ROWS = 300
_MOST_COLUMNS = 60


@dataclass(frozen=True, eq=False)
class Judge:
    """A fold's model. A class that its rows lacked is never predicted, and scores −∞."""

    model: Any  # None if they had one outcome only
    present: Any  # their distinct outcomes

    def __call__(self, asked: Dataset) -> Predictions:
        scores = np.full((len(asked.outcomes), asked.class_count), -math.inf)
        present = self.present
        if self.model is None:
            predicted = np.full(len(scores), present[0] if len(present) else 0)
        elif not asked.class_count:
            predicted = self.model.predict(asked.features)
        else:
            scores[:, present] = class_scores(self.model.decision_function(asked.features))
            if len(present) == 2:  # the sign is then the prediction, which saves a second pass
                predicted = present[1 * (scores[:, present[1]] >= 0)]
            else:
                predicted = self.model.predict(asked.features)
        return Predictions.of_one_model(asked.outcomes, predicted, scores)


def cross_validate(
    fit: Fit,
    examples: Dataset,
    partition: Iterable[Mask],
    after_fold: Callable[[Judge, Mask], object] | None = None,
) -> Predictions:
    """Predict each held-out row by a model that was fitted without it. `partition` gives those rows.

    `after_fold` gets each fold's model with the rows that it was trained on.
    """
    parts = []
    rows = []
    for held_out in partition:
        judge = train(fit, examples[~held_out])
        parts.append(judge(examples[held_out]))
        rows.append(np.flatnonzero(held_out))
        if after_fold is not None:
            after_fold(judge, ~held_out)
    return Predictions.joined(parts, np.argsort(np.concatenate(rows)))


def train(fit: Fit, known: Dataset) -> Judge:
    present = np.unique(known.outcomes)
    return Judge(fit(known) if len(present) > 1 else None, present)


def partition_of(examples: Dataset, count: int) -> Iterator[Mask]:
    """Yield each fold's held-out rows, which are the same for every candidate."""
    return Folds.of(examples.groups, examples.outcomes).partition(count, np.random.default_rng(0))


def choose(candidates: Sequence[_AnyFit], examples: Dataset, count: int, *, balanced: bool) -> _AnyFit:
    """Return the one with the least cross-validated error or mean absolute error, and of equals the first."""
    if len(candidates) == 1:
        return candidates[0]
    metric = Metric.MAE
    if examples.class_count:
        metric = Metric.BALANCED_ERROR if balanced else Metric.ERROR

    def error(fit: Fit) -> float:
        with warnings.catch_warnings(action="ignore", category=TableWarning):  # the whole table's say it all
            return metric.measure(cross_validate(fit, examples, partition_of(examples, count)))

    return min(candidates, key=error)


def chosen_fit(candidates: Sequence[Fit], count: int, *, balanced: bool) -> Fit:
    """Return a fit that makes the choice anew from its own rows, so that it flatters no error."""
    return lambda known: choose(candidates, known, count, balanced=balanced)(known)


@dataclass(frozen=True, eq=False)
class Study:
    """How a recipe did on rows that it had not seen. The arrays follow the rows that were held out."""

    predictions: Predictions
    groups: Indices
    baselines: Floats  # in a regression, the median and the mean of each row's training rows, as [2, row]
    chances: Floats | None  # of the later class, for two classes with probabilities
    importances: pd.Series  # by column, the largest first

    @classmethod
    def of(
        cls,
        recipes: Sequence[Recipe],
        examples: Dataset,
        folds: int | None,
        *,
        balanced: bool,
        in_full: bool,
    ) -> "Study":
        """Cross-validate. Unless `folds` is given, a long table is judged on only some of its folds.

        The probabilities and the importances are found only `in_full`.
        """
        count = folds or min(FOLDS, len(np.unique(examples.groups)))
        needed = folds or min(count, math.ceil(count * _ENOUGH_ROWS / len(examples.groups)))
        partition = list(islice(partition_of(examples, count), needed))
        has_chances = in_full and examples.class_count == 2 and recipes[0].svm.probability
        if examples.class_count:
            recipes = [
                replace(one, svm=clone(one.svm).set_params(probability=has_chances)) for one in recipes
            ]
        baselines = np.zeros((2, len(examples.groups)))
        chances = np.zeros(len(examples.groups))
        found: list[pd.Series] = []
        progress = Progress(verbose=False)
        numbers = iter(range(1, needed + 1))

        def after_fold(judge: Judge, trained: Mask) -> None:
            asked = examples[~trained]
            known = examples.outcomes[trained]
            baselines[:, ~trained] = [[np.median(known)], [np.mean(known)]]
            if has_chances:
                is_fitted = judge.model is not None
                chances[~trained] = judge.model.predict_proba(asked.features)[:, 1] if is_fitted else known[0]
            if in_full and judge.model is not None:
                found.append(_importances(judge, asked))
            progress.stage = f"Judged fold {next(numbers)} of {needed}"
            progress.tick(0)

        with warnings.catch_warnings(action="ignore", category=TableWarning):  # the whole table's say it all
            warnings.filterwarnings("ignore", "The best .* of the grid")  # as does its search
            fit = chosen_fit(recipes, count, balanced=balanced)
            predictions = cross_validate(fit, examples, partition, after_fold)
        rows = np.any(partition, axis=0)
        means = pd.DataFrame(found).fillna(0).mean().sort_values(ascending=False, kind="stable")
        return cls(
            predictions,
            examples.groups[rows],
            baselines[:, rows],
            chances[rows] if has_chances else None,
            means,
        )

    def baseline(self, *, squared: bool = False) -> Predictions:
        """Return a regression's best constant: the median, or for the squared error the mean."""
        return replace(self.predictions, predicted=self.baselines[int(squared)])


def _importances(judge: Judge, asked: Dataset) -> pd.Series:
    """Return each column's fall in the AUC, or rise in the mean absolute error, once it is shuffled."""
    random = np.random.default_rng(0)
    asked = asked[random.permutation(len(asked.groups)) < _MOST_ROWS]
    preparer = judge.model[0]
    svm = copy(judge.model[-1])
    vars(svm).pop("feature_names_in_", None)  # checking them would take longer than predicting
    svm_judge = replace(judge, model=svm)
    prepared = preparer.transform(asked.features)
    order = random.permutation(len(asked.groups))
    X = prepared if sparse.issparse(prepared) else prepared.to_numpy()

    def loss(rows: Any) -> float:
        found = svm_judge(replace(asked, features=rows))
        return -found.auc() if asked.class_count else found.mae()

    owners, columns = pd.factorize(np.array(preparer._preparation.sources, object))
    unshuffled = svm_judge(replace(asked, features=X))
    strengths = np.bincount(owners, _covariances(X, unshuffled) ** 2)
    before = loss(X)
    rises = {}
    for column in np.argsort(-strengths, kind="stable")[:_MOST_COLUMNS]:
        own = X * (owners == column)
        shuffled = (sparse.csr_array(own) if sparse.issparse(X) else own)[order]
        rises[columns[column]] = loss(X - own + shuffled) - before
    return pd.Series(rises)


def _covariances(X: Any, found: Any) -> Floats:
    """Return each feature's covariance with the outputs, which picks the columns to try in a wide table."""
    outputs = np.nan_to_num(found.scores, neginf=0) if found.scores.size else found.predicted[:, None]
    return np.asarray(np.abs(X.T @ (outputs - outputs.mean(axis=0))).max(axis=1))
