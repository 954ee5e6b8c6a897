"""Splits that keep equal rows together and the classes in proportion."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix
from svmcurves._core.types import Indices, Mask
from svmcurves._solver.distinct import row_keys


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
