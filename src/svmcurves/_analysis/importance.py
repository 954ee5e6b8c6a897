"""Which columns matter: how much worse a model does on held-out rows once a column is shuffled."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svmcurves._analysis.refitted import Examples, Judge
from svmcurves._core.types import Floats
from svmcurves._tables.prepare.preparer import feature_sources

_MOST_ROWS, _MOST_COLUMNS = 300, 60  # of one fold; each column costs a prediction of all those rows


def importances(judge: Judge, asked: Examples) -> pd.Series:
    """The fall in the AUC, or the rise in the mean absolute error."""
    random = np.random.default_rng(0)
    asked = asked[random.permutation(len(asked.groups)) < _MOST_ROWS]
    preparer, svm = judge.model[0], copy(judge.model[-1])
    vars(svm).pop("feature_names_in_", None)  # checking them would take longer than predicting
    svm_judge = replace(judge, model=svm)
    prepared, order = preparer.transform(asked.features), random.permutation(len(asked.groups))
    X = prepared if sparse.issparse(prepared) else prepared.to_numpy()

    def loss(rows: Any) -> float:
        found = svm_judge(replace(asked, features=rows))
        return -found.auc() if asked.class_count else found.mae()

    owners, columns = pd.factorize(np.array(feature_sources(preparer), object))
    strengths = np.bincount(owners, _covariances(X, svm_judge(replace(asked, features=X))) ** 2)
    before, rises = loss(X), {}
    for column in np.argsort(-strengths, kind="stable")[:_MOST_COLUMNS]:
        own = X * (owners == column)
        rises[columns[column]] = (
            loss(X - own + (sparse.csr_array(own) if sparse.issparse(X) else own)[order]) - before
        )
    return pd.Series(rises)


def _covariances(X: Any, found: Any) -> Floats:
    """Of each feature with the model's outputs. They pick the columns to try in a wide table."""
    outputs = np.nan_to_num(found.scores, neginf=0) if found.scores.size else found.predicted[:, None]
    return np.asarray(np.abs(X.T @ (outputs - outputs.mean(axis=0))).max(axis=1))
