"""Fitting a long table in cells, without ever holding the features of all its rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmcurves._analysis.training.dataset import Dataset
from svmcurves._core.types import Floats, Indices
from svmcurves._svm.cells.local_fits import Use
from svmcurves._svm.cells.machine import CellSVM, threads
from svmcurves._tables.preparation import Preparation
from svmcurves._tables.relevance import coded_targets

# Of the sample that teaches the preparation and the map. The map's steps hardly see more.
_MOST_ROWS = 100_000
_MOST_CELLS = 12_000_000  # rows times features
_TRIAL_ROWS = 1000  # that show how many features there are


class LongFit(NamedTuple):
    preparation: Preparation
    sample: Dataset
    X: Floats  # its features
    whole: CellSVM
    partial: CellSVM  # which has not seen the rows that judge


def fit_long(known: Dataset, judging: Indices, advance: Callable[[float], None]) -> LongFit:
    """One pass gives the model of all rows, and one that has learned nothing from the rows that judge."""
    has_classes = bool(known.class_count)
    present, outcomes = (
        np.unique(known.ranked, return_inverse=True) if has_classes else (None, known.outcomes)
    )
    uses = np.full(len(known), Use.FITS, np.int8)
    forward = known.forward_splits()
    choosing = forward[0] if forward else known.group_splits(most=2)[-1]  # the first fold may be judging
    uses[choosing.asked] = Use.CHOOSES
    uses[judging] = Use.JUDGES
    taught = np.flatnonzero(uses < Use.JUDGES)
    trial, _ = Preparation.fit(known.kinds, known.rows[taught[:_TRIAL_ROWS]], None, "filled")
    size = min(_MOST_ROWS, _MOST_CELLS // (len(trial.names) + 1))
    if len(taught) > size:
        taught = taught[known[taught].sample(size)]
    sample = known[taught]
    targets = coded_targets(sample.ranked, has_classes=has_classes)
    preparation, X = Preparation.fit(known.kinds, sample.rows, targets, "learned")

    machine = CellSVM(has_classes=has_classes)
    bendable = np.flatnonzero(np.bincount(preparation.blocks)[preparation.blocks] == 1)
    shares = np.bincount(outcomes) / len(outcomes) if has_classes else np.zeros(0)
    machine._learn_map(X, outcomes[taught], shares, bendable, sample.splits(), advance)
    U = np.empty((len(known), machine._embedding.matrix.shape[1]), np.float16)
    others = np.flatnonzero(np.isin(np.arange(len(known)), taught, invert=True))
    step = preparation.chunk_rows

    def map_sample(at: int) -> None:
        U[taught[at : at + step]] = machine._mapped(X[at : at + step])

    def map_others(at: int) -> None:
        U[others[at : at + step]] = machine._mapped(preparation.features(known.rows[others[at : at + step]]))

    with threads() as each:
        list(each(map_sample, range(0, len(taught), step)))
        list(each(map_others, range(0, len(others), step)))
    partial = machine._fit_mapped(U, outcomes, uses, advance)
    if present is not None:
        for one in (machine, partial):
            one._rename(np.argsort(known.class_ranks)[present])
    return LongFit(preparation, sample, X, machine, partial)
