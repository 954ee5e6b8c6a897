"""Why a row got its prediction: how that changes once a column is given its typical value."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from svmcurves._analysis.predictor import Predictor
from svmcurves._analysis.training.dataset import Dataset
from svmcurves._analysis.training.learner import Learner, Outputs
from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices
from svmcurves._tables.messages import amount
from svmcurves._tables.preparation import Cells
from svmcurves._tables.table import Table

# Each column that is tried for a row costs a prediction, so only its likeliest are.
_FEWEST_TRIED = 6
_SPARE_TRIED = 2  # beyond those that are asked for
_TYPICAL_ROWS = 1000
_LEAST_IMPORTANCE = 0.003  # of the largest; a column that seldom matters can still decide one row
_LEAST_CHANCE = 1e-12


def with_reference(learner: Learner, whole: Dataset, importances: Mapping[str, float]) -> Learner:
    """Return the learner with what its reasons need."""
    preparation = learner.preparation
    if preparation.is_sparse:
        return learner
    X = preparation.features(whole[whole.sample(_TYPICAL_ROWS)].rows)
    owners, names = pd.factorize(np.array(preparation.sources, object))
    rises = np.array([max(importances.get(name, 0), 0) for name in names])
    rises += _LEAST_IMPORTANCE * rises.max() or 1
    variances = np.bincount(owners, X.var(axis=0))
    # The loss rises as the square of a column's usual effect.
    leverages = np.sqrt(rises / np.where(variances > 0, variances, np.inf))
    return replace(learner, typical=X.mean(axis=0), leverages=leverages[owners])


def reason_columns(
    predictor: Predictor | None, cells: Any, table: Table, count: int, classes: Any, predicted: Any
) -> dict[str, list[str]]:
    """Return `reason_1` to `reason_<count>`, and `doubt`."""
    if predictor is None or not len(predictor.new.typical):
        raise DataError(
            f"{option('explain')} needs a model of `fit` from version 2.0 on, and no sparse rows."
        )
    used = len((predictor.known or predictor.new).preparation.needed)
    checks.integer(option("explain"), count, 1, max(used, 100))
    names, effects, own = predictor.routed(partial(_leading, count=count), cells)
    if classes is not None:  # a typed threshold may have named the other of two classes
        effects = np.where((own == predicted)[:, None], effects, -effects)
    reasons = np.full(names.shape, "", object)
    for name in set(names.flat) - {""}:
        rows, ranks = np.nonzero(names == name)
        texts = table.columns[table.column(name, "text")].typed_at(rows)
        directions = _directions(effects[rows, ranks], classes, predicted[rows])
        reasons[rows, ranks] = [
            f"{name} = {text} ({direction})" if text else f"{name} is empty ({direction})"
            for text, direction in zip(texts, directions, strict=True)
        ]
    columns = {f"reason_{rank + 1}": own.tolist() for rank, own in enumerate(reasons.T)}
    return columns | {"doubt": _doubts(predictor.new, cells)}


def _directions(effects: Floats, classes: Any, predicted: Any) -> list[str]:
    """A quantity has no `classes`."""
    if classes is None:
        return [f"{'raises' if one > 0 else 'lowers'} it by {amount(abs(one))}" for one in effects.tolist()]
    if len(classes) == 2:  # "against no" would be hard to read
        return [f"for {name}" for name in classes[np.where(effects > 0, predicted, 1 - predicted)].tolist()]
    pairs = zip(effects.tolist(), classes[predicted].tolist(), strict=True)
    return [f"{'for' if effect > 0 else 'against'} {name}" for effect, name in pairs]


def _leading(learner: Learner, cells: Cells, count: int) -> tuple[Any, Floats, Any]:
    """Return the columns' names and their effects, each as [row, rank], and the predictions."""
    parts = [_leading_in_chunk(learner, chunk, count) for chunk in learner.preparation.chunks(cells)]
    names, effects, predicted = map(np.concatenate, zip(*parts, strict=True))
    return names, effects, predicted


def _leading_in_chunk(learner: Learner, cells: Cells, count: int) -> tuple[Any, Floats, Any]:
    preparation = learner.preparation
    owners, names = pd.factorize(np.array(preparation.sources, object))
    X = preparation.features(cells)
    raw = learner.machine._outputs(X)
    predicted = learner.calibrated(Outputs.of(*raw)).predicted if learner.class_count else raw
    own = _strength(learner, raw, predicted)

    effects = np.zeros((len(X), len(names) + count))  # the further ones stand for "no reason"
    for line in learner.continuations:
        effects[:, names.tolist().index(line.column)] = line(cells.columns[line.column])
    steps = np.square((X - learner.typical) * learner.leverages)
    promise = np.add.reduceat(steps, np.flatnonzero(np.diff(owners, prepend=-1)), axis=1)
    tried = np.argsort(-promise, axis=1, kind="stable")[:, : max(_FEWEST_TRIED, count + _SPARE_TRIED)]
    for columns in tried.T:
        without = np.where(owners == columns[:, None], learner.typical, X)
        changed = _strength(learner, learner.machine._outputs(without), predicted)
        effects[np.arange(len(X)), columns] += own - changed

    effects[:, : len(names)] *= np.isin(names, preparation.needed)
    ranked = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :count]
    effects = np.take_along_axis(effects, ranked, axis=1)
    return np.where(effects != 0, np.append(names, [""] * count)[ranked], ""), effects, predicted


def _strength(learner: Learner, raw: Any, predicted: Indices) -> Floats:
    """Return the quantity, or the machine's score for the predicted class. Neither saturates."""
    if not learner.class_count:
        return np.asarray(raw)
    _, scores, chances = raw
    if chances is not None and learner.class_count > 2:  # whose scores are mostly votes, which jump
        scores = logit(chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))
    return np.asarray(scores[np.arange(len(scores)), predicted])


def _doubts(learner: Learner, cells: Cells) -> list[str]:
    """Return what is unlike the training table in each row."""
    found: list[list[str]] = [[] for _ in range(len(cells))]
    for phrase, rows in _oddities(learner, cells):
        for row in np.flatnonzero(rows):
            found[row].append(phrase)
    return ["; ".join(phrases) for phrases in found]


def _oddities(learner: Learner, cells: Cells) -> Iterator[tuple[str, Any]]:
    for kind in learner.preparation.kinds:
        if kind.is_used:
            for phrase, rows in kind.oddities(cells.columns[kind.name]):
                yield f"{kind.name} {phrase}", rows
