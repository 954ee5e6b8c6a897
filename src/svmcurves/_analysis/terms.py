"""The monomials that matter most in a model."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from svmcurves._core.errors import DataError
from svmcurves._tables.preparer import TablePreparer


def ranked_terms(model: Any) -> pd.DataFrame:
    """Return the terms, the most important first. With more classes, each in the pair where it weighs most.

    A positive weight speaks `for` one class and `against` the other. The importance is the root mean square
    of the weight over the pairs, for columns in units of their spread where the model knows it.
    """
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    svm = steps[-1]
    if not hasattr(svm, "_machines"):
        raise DataError("Only a model with a polynomial kernel has monomials.")
    machines = svm._machines
    names = steps[0].get_feature_names_out() if len(steps) > 1 else getattr(svm, "feature_names_in_", None)
    if names is None:  # as `svmcurves predict` and LIBSVM files name them
        names = [f"x{j + 1}" for j in range(svm.n_features_in_)]
    terms, weights = machines.named_weights(names, svm.n_features_in_, " × ")
    scaled = weights
    if isinstance(steps[0], TablePreparer) and not steps[0].standardize:
        inverses = steps[0]._preparation.scaling.inverse_spreads
        spreads = np.divide(1, inverses, out=np.zeros(len(inverses)), where=inverses > 0)
        scaled = machines.named_weights(names, svm.n_features_in_, units=spreads)[1]
    strongest = np.abs(weights).argmax(axis=1)
    earlier, later = (svm.classes_[svm._present[side]][strongest] for side in machines.pairs)
    table = pd.DataFrame(
        {
            "term": terms,
            "importance": np.sqrt(np.mean(scaled**2, axis=1)),
            "weight": weights[np.arange(len(terms)), strongest],
            "for": later,
            "against": earlier,
        }
    )
    return table[1:].sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def is_standardized(model: Any) -> bool:
    first = model[0] if isinstance(model, Pipeline) else None
    return bool(getattr(first, "standardize", False) or getattr(first, "with_std", False))
