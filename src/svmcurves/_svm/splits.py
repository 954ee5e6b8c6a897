"""Splits that keep equal rows together and the classes in proportion, or that the user's `cv` gives."""

import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix
from svmcurves._core.types import Indices, Mask
from svmcurves._solver.distinct import row_keys
from svmcurves._solver.training import TrainingSet


def equal_rows(X: Matrix) -> Indices:
    """A number for each distinct row."""
    if sparse.issparse(X):
        return np.unique(row_keys(X), axis=0, return_inverse=True)[1].ravel()
    cells = np.ascontiguousarray(np.where(np.isnan(X), np.inf, X) + 0.0)
    return np.unique(cells.view(f"V{8 * cells.shape[1]}").ravel(), return_inverse=True)[1]


def fifths(quantities: Any) -> Indices:
    """Classes that stand in for a quantity, to stratify by or to find a column that gives it away."""
    edges = np.quantile(quantities, [0.2, 0.4, 0.6, 0.8])
    return np.unique(np.searchsorted(edges, quantities), return_inverse=True)[1]


def check_folds(count: int, groups: Indices, unit: str) -> None:
    if count > (distinct := len(np.unique(groups))):
        raise DataError(f"{count} folds are more than the {distinct} {unit}.")


class Split(NamedTuple):
    """The rows to train on, and those to judge. They may overlap, repeat, or leave some rows out."""

    trained: Indices
    asked: Indices


class Folds:
    """Splits of groups of rows, which are numbered from 0."""

    def __init__(self, group: Indices, classes: Indices) -> None:
        self.group = group
        self.distinct = int(self.group.max()) + 1
        self.group_class = np.bincount(self.group, classes) / np.bincount(self.group)

    @classmethod
    def of(cls, labels: Any, classes: Indices) -> "Folds":
        """Rows with equal `labels` form a group."""
        return cls(np.unique(labels, return_inverse=True)[1], classes)

    def partition(self, count: int, random: np.random.Generator) -> Iterator[Mask]:
        """The held-out rows of each fold of one cross-validation."""
        fold = self._ranks(random) % count
        return (fold[self.group] == k for k in range(min(count, self.distinct)))

    def sample(self, groups: int, random: np.random.Generator) -> Mask:
        """The rows of this many groups."""
        chosen = (self._ranks(random) + random.random()) * groups % self.distinct < groups
        return np.asarray(chosen[self.group])

    def _ranks(self, random: np.random.Generator) -> Indices:
        """A random order of the groups, class by class. Every k-th of it is a stratified sample."""
        return np.argsort(np.lexsort((random.random(self.distinct), self.group_class)))


_FOLDS = 5  # scikit-learn's meaning of cv=None
_MOST_COPIES = 5  # of a row, on average; past that, new rows will probably repeat old ones too
_STRATA = 10  # of a numeric outcome, so that each fold gets its share of the extremes


def drawn_splits(count: Any, training: TrainingSet, groups: Indices | None, seed: int) -> list[Split]:
    """Stratified folds. Each of the `groups`, or else each set of equal rows, stays in one."""
    count = _FOLDS if count is None else checks.integer("cv", count, 2)
    strata = training.outcomes
    if not training.is_classification:
        distinct = np.unique(strata)
        strata = np.searchsorted(distinct, strata) * _STRATA // len(distinct)
    if groups is not None:
        check_folds(count, groups, "groups")
    folds = Folds.of(training.row_keys() if groups is None else groups, strata)
    if folds.distinct == 1:
        raise DataError("All rows are equal, which leaves 1 sample to split. A search needs at least two.")
    if folds.distinct < count:
        message = (
            f"There are only {folds.distinct} distinct rows, so the search uses as many folds, not {count}."
        )
        warnings.warn(message, stacklevel=3)
    if groups is None and len(strata) > _MOST_COPIES * folds.distinct:
        message = (
            f"There are only {folds.distinct} distinct rows among {len(strata):,}, and equal rows share a "
            "fold. So the settings suit rows unlike any in training. If new rows will repeat these, choose "
            "them in Python with cv=StratifiedKFold(5, shuffle=True), or with KFold for numbers."
        )
        warnings.warn(message, stacklevel=3)
    partition = folds.partition(count, np.random.default_rng(seed))
    return [Split(np.flatnonzero(~held_out), np.flatnonzero(held_out)) for held_out in partition]


def is_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


def given_splits(cv: Any, training: TrainingSet, X: Any, y: Any, groups: Any) -> list[Split]:
    """Return those of a list, or of a splitter, which gets X and y as the user gave them.

    A split is dropped if no row that it asks about has weight.
    """
    kept = training.kept
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise DataError(
            f"cv must be a number of folds, a splitter, or a list of (train, test) rows; got {cv!r}."
        )
    places = np.full(training.X.shape[0], -1)
    places[kept] = np.arange(len(kept))
    try:
        pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
        splits = [Split(_among(places, trained), _among(places, asked)) for trained, asked in pairs]
    except (ValueError, IndexError, TypeError) as error:
        raise DataError(f"cv gives no (train, test) splits of these {len(places)} rows: {error}") from None
    splits = [split for split in splits if len(split.asked)]
    if not splits:
        raise DataError(
            "cv gives no rows to test on. If it is a generator, an earlier fit may have used it up."
        )
    if not all(len(split.trained) for split in splits):
        raise DataError("One of cv's splits has no row with any weight to train on.")
    return splits


def _among(places: Indices, rows: Any) -> Indices:
    found = places[np.asarray(rows)] if len(rows) else places[:0]
    return np.asarray(found[found >= 0])
