"""Choosing among a few models, with an error that the choice does not flatter."""

import warnings
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from svmcurves._analysis.refitted import Examples, Fit, cross_validate
from svmcurves._core.types import Mask
from svmcurves._svm.folds import Folds
from svmcurves._tables.messages import TableWarning

Candidate = TypeVar("Candidate", bound=Fit)


def partition_of(examples: Examples, count: int) -> Iterator[Mask]:
    """The same held-out rows for every candidate."""
    return Folds.of(examples.groups, examples.outcomes).partition(count, np.random.default_rng(0))


def choose(candidates: Sequence[Candidate], examples: Examples, count: int, *, balanced: bool) -> Candidate:
    """The one with the least cross-validated error or mean absolute error, and of equals the first."""

    def error(fit: Fit) -> float:
        with warnings.catch_warnings(action="ignore", category=TableWarning):  # the whole table's say it all
            found = cross_validate(fit, examples, partition_of(examples, count))
        return found.error(balanced=balanced) if examples.class_count else found.mae()

    return candidates[0] if len(candidates) == 1 else min(candidates, key=error)


def chosen_fit(candidates: Sequence[Fit], count: int, *, balanced: bool) -> Fit:
    """A fit that makes the choice anew, from the rows that it is given."""
    return lambda known: choose(candidates, known, count, balanced=balanced)(known)
