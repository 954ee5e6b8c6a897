"""How well a model that prepares its own table does on rows that it has not seen."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import clone

from svmcurves._core.errors import DataError
from svmcurves._estimator.folds import Folds
from svmcurves._tables.cells import label_key


def cross_validated_error(pipeline: Any, features: Any, labels: Any, count: int) -> float:
    folds = Folds.of_equal_rows(
        pipeline["prepare"].encoding_(features), np.unique(labels, return_inverse=True)[1]
    )
    if count > folds.distinct:
        raise DataError(f"{count} folds are more than the {folds.distinct} distinct rows.")
    wrong = 0
    for held_out in folds.partition(count, np.random.default_rng(0)):
        known = labels[~held_out]
        predicted = (
            known[0]
            if len(set(known)) == 1
            else clone(pipeline).fit(features[~held_out], known).predict(features[held_out])
        )
        wrong += int(np.sum(predicted != labels[held_out]))
    return wrong / len(labels)


def count_right(
    labels: Iterable[Any], predictions: Iterable[Any], classes: Iterable[Any]
) -> tuple[int, int, list[str]]:
    """The right predictions, the rows with a label, and the labels that are none of the model's classes."""
    pairs = [(truth, guess) for truth, guess in zip(labels, predictions, strict=True) if truth is not None]
    keys = {value: label_key(str(value)) for value in {value for pair in pairs for value in pair}}
    known = {label_key(str(name)) for name in classes}
    strangers = sorted({truth for truth, _ in pairs if keys[truth] not in known})
    return sum(keys[truth] == keys[guess] for truth, guess in pairs), len(pairs), strangers
