"""Judging a recipe on rows that it has not seen."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd
from sklearn.base import clone

from svmcurves._analysis.choice import chosen_fit, partition_of
from svmcurves._analysis.importance import importances
from svmcurves._analysis.recipe import Recipe
from svmcurves._analysis.refitted import Examples, Judge, cross_validate
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._solver.progress import Progress
from svmcurves._svm.predictions import Predictions
from svmcurves._tables.messages import TableWarning

FOLDS = 5
_ENOUGH_ROWS = 5000  # held out; they give an error to about half a point


@dataclass(frozen=True, eq=False)
class Study:
    """Its arrays follow the rows that were held out."""

    predictions: Predictions
    groups: Indices
    baselines: Floats  # in a regression, the median and the mean of each row's training rows, as [2, row]
    chances: Floats | None  # of the later class, for two classes with probabilities
    importances: pd.Series  # by column, the largest first

    @classmethod
    def of(
        cls,
        recipes: Sequence[Recipe],
        examples: Examples,
        folds: int | None,
        *,
        balanced: bool,
        in_full: bool,
    ) -> "Study":
        """Unless the number of `folds` is given, a long table is judged on only some of them.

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
        baselines, chances = np.zeros((2, len(examples.groups))), np.zeros(len(examples.groups))
        found: list[pd.Series] = []
        progress, numbers = Progress(verbose=False), iter(range(1, needed + 1))

        def after_fold(judge: Judge, trained: Mask) -> None:
            asked, known = examples[~trained], examples.outcomes[trained]
            baselines[:, ~trained] = [[np.median(known)], [np.mean(known)]]
            if has_chances:
                is_fitted = judge.model is not None
                chances[~trained] = judge.model.predict_proba(asked.features)[:, 1] if is_fitted else known[0]
            if in_full and judge.model is not None:
                found.append(importances(judge, asked))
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
        """A regression's best constant: the median, or for the squared error the mean."""
        return replace(self.predictions, predicted=self.baselines[int(squared)])
