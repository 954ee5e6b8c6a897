"""Cross-validation that starts afresh in each fold, as it must where the columns are prepared anew."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcurves._core.types import Indices, Mask
from svmcurves._svm.predictions import Predictions, class_scores


@dataclass(frozen=True, eq=False)
class Examples:
    features: Any  # an array, a DataFrame or a sparse matrix
    outcomes: Any  # classes, which are numbered from 0, or quantities
    class_count: int  # 0 for quantities; a part of the rows may lack some classes
    groups: Indices  # the rows of one group stay in one fold

    def __getitem__(self, rows: Mask) -> "Examples":
        return replace(
            self, features=self.features[rows], outcomes=self.outcomes[rows], groups=self.groups[rows]
        )


Fit = Callable[[Examples], Any]  # gives a model with scikit-learn's methods, preparation included


@dataclass(frozen=True, eq=False)
class Judge:
    """A fold's model. A class that its rows lacked is never predicted, and scores −∞."""

    model: Any  # None if they had one outcome only
    present: Any  # their distinct outcomes

    def __call__(self, asked: Examples) -> Predictions:
        scores, present = np.full((len(asked.outcomes), asked.class_count), -math.inf), self.present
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
    examples: Examples,
    partition: Iterable[Mask],
    after_fold: Callable[[Judge, Mask], object] | None = None,
) -> Predictions:
    """Each held-out row's prediction by a model that was fitted without it. `partition` gives those rows.

    `after_fold` gets each fold's model with the rows that it was trained on.
    """
    parts, rows = [], []
    for held_out in partition:
        judge = train(fit, examples[~held_out])
        parts.append(judge(examples[held_out]))
        rows.append(np.flatnonzero(held_out))
        if after_fold is not None:
            after_fold(judge, ~held_out)
    return Predictions.joined(parts, np.argsort(np.concatenate(rows)))


def train(fit: Fit, known: Examples) -> Judge:
    present = np.unique(known.outcomes)
    return Judge(fit(known) if len(present) > 1 else None, present)
