"""A linear model on the SVM's own folds, which shows what the kernel is worth."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from svmcurves._analysis.scoring import Metric
from svmcurves._analysis.training.dataset import Dataset
from svmcurves._svm.predictions import Predictions, class_scores
from svmcurves._svm.splits import Split
from svmcurves._tables.preparation import Preparation
from svmcurves._tables.relevance import coded_targets

_MOST_ROWS = 10_000  # more hardly change a linear model
_TOLERANCE = 1e-3  # of the gradient; it moves a score by less than its last digit


def linear_score(whole: Dataset, splits: list[Split], metric: Metric) -> float:
    """Return the metric of logistic or ridge regression on standardized features."""
    parts = []
    for split in splits:
        known = whole[split.trained]
        parts.append(_tested(known[known.sample(_MOST_ROWS)], whole[split.asked], metric))
    return metric.measure(Predictions.joined(parts))


def _tested(known: Dataset, asked: Dataset, metric: Metric) -> Predictions:
    targets = coded_targets(known.ranked, has_classes=bool(known.class_count))
    preparation, X = Preparation.fit(known.kinds, known.rows, targets, "standard")
    scores = np.full((len(asked), known.class_count), -np.inf)
    if not X.shape[1] or not np.ptp(known.outcomes):
        return Predictions.of_one_model(asked.outcomes, np.full(len(asked), known.outcomes[0]), scores)
    weights = "balanced" if metric is Metric.BALANCED_ERROR else None
    model = LogisticRegression(class_weight=weights, tol=_TOLERANCE) if known.class_count else Ridge()
    with warnings.catch_warnings(action="ignore"):  # of its iterations and its conditioning
        model.fit(X, known.outcomes)
    features = preparation.features(asked.rows)
    if known.class_count:
        scores[:, model.classes_] = class_scores(model.decision_function(features))
    return Predictions.of_one_model(asked.outcomes, model.predict(features), scores)
