"""Judging a recipe on held-out rows, by folds that each start afresh, and fitting all rows with it."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

from svmcurves._analysis.training.calibration import Calibration
from svmcurves._analysis.training.dataset import FOLDS, Dataset
from svmcurves._analysis.training.interval import Interval
from svmcurves._analysis.training.learner import Constant, Learner, Outputs
from svmcurves._analysis.training.recipe import Recipe, ignore_edges, predictions
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._svm.predictions import Predictions
from svmcurves._svm.splits import Split
from svmcurves._tables.preparation import NO_FEATURES

# Further folds are left out once they have held out so many rows, groups, and rows of a rare class. Those
# give an error to under a point, and an AUC to about 0.02.
_ENOUGH_ROWS = 2000
_ENOUGH_GROUPS = 200
_ENOUGH_OF_A_CLASS = 150
_MOST_ROWS = 10_000  # that a fold of a long table is meant to hold out
# For the importances, over all folds: each column costs a prediction of all those rows.
_SHUFFLED_ROWS = 500
_SHUFFLED_COLUMNS = 24
_LEAST_CHANCE = 1e-4  # in a log loss, so that one row cannot decide it
_TIE = 1e-9  # probabilities this close count as equal


@dataclass(frozen=True, eq=False)
class Judgement:
    """How a recipe did on rows that it had not seen. The arrays follow the rows that were held out."""

    rows: Indices  # their places in the dataset
    groups: Indices
    predictions: Predictions
    chances: Floats  # [row, class], if the model has them
    baselines: Floats  # in a regression, the median and the mean of each row's training rows, as [2, row]
    importances: dict[str, float]  # by column, the largest first
    is_forward: bool
    splits: list[Split]
    threshold: float | None  # on the rarer class's probability

    def baseline(self, *, squared: bool = False) -> Predictions:
        """Return a regression's best constant: the median, or for the squared error the mean."""
        return replace(self.predictions, predicted=self.baselines[int(squared)])


def train(
    recipe: Recipe, whole: Dataset, folds: int | None, advance: Callable[[float], None]
) -> tuple[Learner, Judgement]:
    """Return the model of all rows, and its judgement. `advance` takes shares of the work, which sum to 1."""
    forward = whole.forward_splits(folds)
    splits = forward or whole.group_splits(folds or max(FOLDS, len(whole) // _MOST_ROWS), folds or FOLDS)
    if folds is None:
        splits = _enough(splits, whole)
    is_one_pass = recipe.uses_cells and len(splits) == 1 and not forward
    parts = []
    importances = []

    def advance_one(share: float) -> None:
        advance(share if is_one_pass else share / (len(splits) + 1))

    with warnings.catch_warnings():
        ignore_edges()
        for number, split in enumerate(splits):
            if is_one_pass:
                learner, judge = recipe.in_one_pass(whole, split.asked, advance_one)
            else:
                judge = recipe(whole[split.trained], advance_one)
            splits[number] = split._replace(asked=split.asked[: 2 * _MOST_ROWS])
            asked = whole[splits[number].asked]
            parts.append(_asked(judge, asked, recipe))
            importances.append(_importances(judge, asked, _SHUFFLED_ROWS // len(splits) + 1))
    if not is_one_pass:
        learner = recipe(whole, advance_one)
    if isinstance(learner.machine, Constant):
        raise DataError(
            NO_FEATURES
            if not learner.preparation.names
            else "No column varies, so there is nothing to learn from."
        )

    rows = np.concatenate([split.asked for split in splits])
    truth = whole.outcomes[rows]
    outputs = Outputs.joined(parts)
    threshold = None
    if outputs.chances.size:
        shares = np.bincount(whole.outcomes) / len(whole)
        calibration = Calibration.of(outputs.chances, truth, shares)
        learner = replace(learner, calibration=calibration)
        if recipe.catch is not None:
            rare = learner.machine._rarer_class
            threshold = _threshold(calibration(outputs.chances)[:, rare], truth == rare, recipe.catch)
            learner = learner.with_threshold(rare, threshold)
        outputs = learner.calibrated(outputs)
    elif not whole.class_count:
        learner = replace(learner, interval=Interval.of(outputs.predicted, truth))
    numbers = np.repeat(np.arange(len(splits)), [len(split.asked) for split in splits])
    trained = [whole.outcomes[split.trained] for split in splits]
    baselines = np.array([[np.median(one), np.mean(one)] for one in trained])[numbers].T
    means = pd.DataFrame(importances).fillna(0).mean().sort_values(ascending=False, kind="stable")
    found = replace(predictions(outputs, truth), folds=numbers)
    judgement = Judgement(
        rows=rows,
        groups=whole.groups[rows],
        predictions=found,
        chances=outputs.chances,
        baselines=baselines,
        importances=means.to_dict(),
        is_forward=bool(forward),
        splits=splits,
        threshold=threshold,
    )
    return learner, judgement


def _threshold(chances: Floats, is_rare: Mask, share: float) -> float:
    """Return a probability just below that of the last row that must be caught."""
    if not is_rare.any():
        raise DataError(f"{option('catch')} needs rows of the rare class, and none was held out.")
    ranked = np.sort(chances[is_rare])[::-1]
    last = ranked[math.ceil(round(share * len(ranked), 9)) - 1]
    return float(last + chances.max(where=chances < last - _TIE, initial=0)) / 2


def _enough(splits: list[Split], whole: Dataset) -> list[Split]:
    """Return the first folds, as many as make the score precise."""
    for count in range(1, len(splits)):
        rows = np.concatenate([split.asked for split in splits[:count]])
        fewest = np.bincount(whole.outcomes[rows], minlength=2).min() if whole.class_count == 2 else math.inf
        groups = len(np.unique(whole.groups[rows]))
        if len(rows) >= _ENOUGH_ROWS and groups >= _ENOUGH_GROUPS and fewest >= _ENOUGH_OF_A_CLASS:
            return splits[:count]
    return splits


def _asked(learner: Learner, asked: Dataset, recipe: Recipe) -> Outputs:
    outputs = learner(asked.rows)
    has_chances = getattr(recipe.candidates[0], "probability", False)
    return outputs if has_chances else outputs._replace(chances=outputs.chances[:, :0])


def _importances(learner: Learner, asked: Dataset, most_rows: int) -> dict[str, float]:
    """Return the rise in the loss once a column is shuffled among the held-out rows."""
    if isinstance(learner.machine, Constant):
        return {}
    asked = asked[asked.sample(most_rows, balanced=asked.class_count == 2)]
    X = learner.preparation.features(asked.rows)
    order = np.random.default_rng(0).permutation(len(asked))
    owners, columns = pd.factorize(np.array(learner.preparation.sources, object))
    unshuffled = learner.on_features(X)
    strengths = np.bincount(owners, _covariances(X, unshuffled) ** 2)
    before = _loss(unshuffled, asked)
    rises = {}
    for column in np.argsort(-strengths, kind="stable")[:_SHUFFLED_COLUMNS]:
        own = X * (owners == column)
        shuffled = (sparse.csr_array(own) if sparse.issparse(X) else own)[order]
        rises[columns[column]] = _loss(learner.on_features(X - own + shuffled), asked) - before
    return rises


def _loss(outputs: Outputs, asked: Dataset) -> float:
    """Return the MAE or the log loss. Unlike the AUC, that still tells columns apart in a fine model."""
    if not asked.class_count:
        return predictions(outputs, asked.outcomes).mae()
    chances = outputs.chances if outputs.chances.size else softmax(outputs.scores, axis=1)
    return log_loss(chances, asked.outcomes, _LEAST_CHANCE)


def log_loss(chances: Floats, truth: Indices, least: float = 0.0) -> float:
    return float(-np.log(chances[np.arange(len(truth)), truth] + least).mean())


def _covariances(X: Any, found: Outputs) -> Floats:
    """Return each feature's covariance with the outputs, which picks the columns to try in a wide table."""
    outputs = np.nan_to_num(found.scores, neginf=0) if found.scores.size else found.predicted[:, None]
    return np.asarray(np.abs(X.T @ (outputs - outputs.mean(axis=0))).max(axis=1))
