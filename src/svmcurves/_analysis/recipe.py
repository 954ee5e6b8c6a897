"""How a model is made from raw rows, the same way in each fold and for the whole table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from svmcurves._core.types import Indices, Mask
from svmcurves._svm.polynomial_svc import PolynomialSVC
from svmcurves._svm.svc import SVC
from svmcurves._svm.svr import SVR
from svmcurves._svm.tuned import SVCCV, SVRCV, Tuned
from svmcurves._tables.preparer import TablePreparer


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows with their outcomes and groups. A mask selects some of them."""

    features: Any  # an array, a DataFrame or a sparse matrix
    outcomes: Any  # classes, which are numbered from 0, or quantities
    class_count: int  # 0 for quantities; a part of the rows may lack some classes
    groups: Indices  # the rows of one group stay in one fold

    def __getitem__(self, rows: Mask) -> "Dataset":
        return replace(
            self, features=self.features[rows], outcomes=self.outcomes[rows], groups=self.groups[rows]
        )


@dataclass(frozen=True, kw_only=True)
class SvmBuilder:
    """Picks the estimator, its class weights and its search's score, for `fit` and for a forecast.

    Each method passes further options on to the estimator. A C of "auto" is the estimator's default.
    """

    has_classes: bool
    balanced: bool = False
    probability: bool = False

    def polynomial(self, C: float | str, **options: Any) -> PolynomialSVC:
        """Return the paper's classifier, whose default C depends on the rows."""
        return PolynomialSVC(C=C, **self._class_options(), **options)

    def fixed(self, C: float | str, **options: Any) -> Any:
        """Return an estimator that keeps the settings that it is given."""
        cost: Any = 1.0 if C == "auto" else C
        if self.has_classes:
            return SVC(C=cost, **self._class_options(), **options)
        return SVR(C=cost, **options)

    def tuned(self, Cs: Any, gammas: Any = None, **options: Any) -> Any:
        """Return an estimator that searches these grids, or its own where one is None."""
        if not self.has_classes:
            return SVRCV(Cs, gammas, scoring="neg_mean_absolute_error", **options)
        scoring = "balanced_accuracy" if self.balanced else None
        return SVCCV(Cs, gammas, scoring=scoring, **self._class_options(), **options)

    def _class_options(self) -> dict[str, Any]:
        return {"class_weight": "balanced" if self.balanced else None, "probability": self.probability}


@dataclass(frozen=True)
class Recipe:
    """A preparation and an SVM. A regression's C and epsilon are for a standardized outcome."""

    preparer: TablePreparer
    svm: Any
    has_groups: bool = False  # or else equal rows stay together in a fit's own folds

    def __call__(self, known: Dataset) -> Pipeline:
        preparer = clone(self.preparer)
        features = fit_preparer(preparer, known.features, known.outcomes, has_classes=is_classifier(self.svm))
        svm = fit_svm(clone(self.svm), replace(known, features=features), self.has_groups)
        return Pipeline([("prepare", preparer), ("svm", svm)])


def fit_preparer(preparer: TablePreparer, features: Any, outcomes: Any, *, has_classes: bool) -> Any:
    """Fit the preparer, and return the rows.

    The outcomes' type tells it whether whole numbers are classes.
    """
    return preparer.fit_transform(features, pd.Series(outcomes, dtype="category" if has_classes else float))


def fit_svm(svm: Any, prepared: Dataset, has_groups: bool) -> Any:
    """Fit a new estimator to prepared rows, and return it."""
    X = prepared.features
    y = prepared.outcomes
    groups = prepared.groups
    has_classes = is_classifier(svm)
    if not has_classes:
        _scale_settings(svm, outcome_unit(y))
    if isinstance(svm, Tuned):
        count = len(np.unique(groups))  # a fold may be left with one group, which its search must split
        svm.set_params(cv=min(svm.cv, max(count, 2)))
        return svm.fit(X, y, groups=groups if has_groups and count > 1 else None)
    if has_classes:
        return svm.fit(X, y, groups=groups if has_groups else None)
    return svm.fit(X, y)


def outcome_unit(outcomes: Any) -> float:
    return float(np.std(outcomes))


def _scale_settings(svr: Any, unit: float) -> None:
    """Give the model of the standardized outcome, but with predictions in the outcome's own units."""
    if not isinstance(svr, Tuned):
        svr.set_params(C=unit * svr.C, epsilon=unit * svr.epsilon)
    elif svr.Cs is not None:
        svr.set_params(Cs=[unit * C for C in svr.Cs])
