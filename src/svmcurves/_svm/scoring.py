"""The score by which settings are compared, under scikit-learn's names. More is better."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring, get_scorer, get_scorer_names

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._svm.predictions import Predictions

_RANKING = "roc_auc", "roc_auc_ovr"


@dataclass(frozen=True, eq=False)
class Scoring:
    """The common scores are computed here, since scikit-learn's checks would take as long as the search."""

    measure: Callable[[Predictions], float] | None
    scorer: Any  # scikit-learn's or the user's, for any other score
    classes: Any  # the labels; None in a regression
    needs_scores: bool

    @classmethod
    def of(cls, scoring: Any, classes: Any = None) -> "Scoring":
        measures = _FOR_NUMBERS if classes is None else _for_classes(classes)
        name = next(iter(measures)) if scoring is None else scoring
        if callable(name):
            try:
                check_scoring(scoring=name)  # it tells a metric, such as f1_score, from a scorer
            except ValueError as error:
                raise DataError(str(error)) from None
            return cls(None, name, classes, classes is not None)
        if isinstance(name, str) and name in measures:
            return cls(measures[name], None, classes, name in _RANKING)
        if name == "f1" and classes is not None and len(classes) > 2:
            raise DataError(f"scoring='f1' is for two classes, and there are {len(classes)}. Use 'f1_macro'.")
        if name == "f1" and classes is not None:
            raise DataError(
                f"scoring='f1' is that of the label 1, and the labels are {classes.tolist()}. Name the "
                "positive one with scoring=make_scorer(f1_score, pos_label=...), or use 'f1_macro'."
            )
        is_misplaced = isinstance(name, str) and classes is None and name in _for_classes(np.arange(2))
        if is_misplaced or not (isinstance(name, str) and name in get_scorer_names()):
            raise DataError(
                f"scoring must be one of {', '.join(measures)}, or another of scikit-learn's scorers for "
                f"{'numbers' if classes is None else 'classes'}; got {name!r}."
            )
        return cls(None, get_scorer(name), classes, classes is not None)

    def __call__(self, found: Predictions, rows: Callable[[], Any]) -> float:
        """NaN where the score is undefined. `rows` gives the rows that were judged."""
        if self.measure is not None:
            return self.measure(found)
        X = rows()
        try:
            if self.classes is None:
                return self._ask(_HeldOutRegressor(found, X), found.truth)
            return self._ask(_HeldOutClassifier(found, X, self.classes), self.classes[found.truth])
        except AttributeError as error:
            if "predict_proba" not in str(error):
                raise
            advice = "Use 'roc_auc', and probability=True for the final model."
            if self.classes is None:
                advice = "It is for classes; for numbers, use one such as 'r2'."
            raise DataError(
                f"This scoring needs probabilities, which the search does not fit. {advice}"
            ) from None

    def _ask(self, model: "_HeldOut", y: Any) -> float:
        """Only a call shows whether a scorer takes weights, since scikit-learn's pass them on to a metric."""
        if np.any(model.found.weights != 1):
            try:
                return float(self.scorer(model, model.rows, y, sample_weight=model.found.weights))
            except TypeError as error:
                if "sample_weight" not in str(error):
                    raise
            warnings.warn(
                "The scorer takes no sample_weight, so its scores ignore the weights.", stacklevel=1
            )
        return float(self.scorer(model, model.rows, y))


def _for_classes(classes: Any) -> dict[str, Callable[[Predictions], float]]:
    """The first is the default. As in scikit-learn, F1 is that of the label 1."""
    labels, count = classes.tolist(), len(classes)
    measures: dict[str, Callable[[Predictions], float]] = {
        "accuracy": lambda found: 1 - found.error(),
        "balanced_accuracy": lambda found: 1 - found.error(balanced=True),
        **dict.fromkeys(_RANKING, Predictions.auc),
        "f1_macro": partial(_f1, count, None),
    }
    if count == 2 and 1 in labels:
        measures["f1"] = partial(_f1, count, labels.index(1))
    return measures


def _f1(count: int, positive: int | None, found: Predictions) -> float:
    """Of the positive class, or else the mean over those that occur or are predicted."""
    confusion = found.confusion(max(count, found.truth.max() + 1))
    totals = confusion.sum(axis=0) + confusion.sum(axis=1)
    scores = 2 * confusion.diagonal() / np.where(totals > 0, totals, 1)
    return float(scores[totals > 0].mean() if positive is None else scores[positive])


_FOR_NUMBERS: dict[str, Callable[[Predictions], float]] = {
    "r2": Predictions.r2,
    "neg_mean_absolute_error": lambda found: -found.mae(),
    "neg_root_mean_squared_error": lambda found: -found.rmse(),
    "neg_mean_squared_error": lambda found: -(found.rmse() ** 2),
}


class _HeldOut(BaseEstimator):
    """What a scorer gets in place of a fold's model. It knows the held-out rows and no others."""

    def __init__(self, found: Predictions, rows: Any) -> None:
        self.found, self.rows = found, rows

    def _on(self, X: Any) -> Predictions:
        if X is not self.rows:
            raise DataError(
                "A scorer may only ask about the rows that it is given. For more, use GridSearchCV."
            )
        return self.found


class _HeldOutRegressor(RegressorMixin, _HeldOut):
    def predict(self, X: Any) -> Any:
        return self._on(X).predicted


class _HeldOutClassifier(ClassifierMixin, _HeldOut):
    def __init__(self, found: Predictions, rows: Any, classes: Any) -> None:
        super().__init__(found, rows)
        self.classes = self.classes_ = classes

    def predict(self, X: Any) -> Any:
        return self.classes_[self._on(X).predicted]

    def decision_function(self, X: Any) -> Floats:
        scores = self._on(X).scores
        return scores[:, 1] if len(self.classes_) == 2 else scores
