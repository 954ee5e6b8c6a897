"""Rows with their outcomes, and the ways to hold some of them out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._svm.splits import Folds, Split
from svmcurves._tables.kinds import ColumnKind

FOLDS = 5  # as in scikit-learn
_FORWARD_FOLDS = 3  # each then looks a fifth of the period ahead
_FIRST_TRAINING = 0.4  # the share of the rows, from the earliest, that no forward fold holds out
_LEAST_KEPT = 0.25  # of a forward fold's training rows, once the relatives of its held-out rows are gone


@dataclass(frozen=True, eq=False)
class Dataset:
    """A mask or a list of places selects some of the rows."""

    kinds: Sequence[ColumnKind]
    rows: Any  # the kinds' `Cells`, or a matrix of numbers
    outcomes: Any  # classes, numbered from 0 in sorted order, or quantities
    class_ranks: Indices  # the classes' places in an order that ignores their names; a quantity has none
    groups: Indices  # the rows of one group are held out together
    times: Floats | None = None  # with these, later rows are held out

    def __len__(self) -> int:
        return len(self.outcomes)

    def __getitem__(self, rows: Mask | Indices) -> "Dataset":
        times = None if self.times is None else self.times[rows]
        return replace(
            self, rows=self.rows[rows], outcomes=self.outcomes[rows], groups=self.groups[rows], times=times
        )

    @property
    def class_count(self) -> int:
        """0 for quantities. A part of the rows may lack some classes."""
        return len(self.class_ranks)

    @cached_property
    def ranked(self) -> Any:
        """The outcomes, with each class as its rank. Whatever is drawn from these ignores the names."""
        return self.class_ranks[self.outcomes] if self.class_count else self.outcomes

    def splits(self, count: int | None = None) -> list[Split]:
        """Return the folds that choose a model's settings.

        Forward folds rule out those that fail on later rows. Alone they are too few and too small to choose.
        """
        return self.forward_splits(count) + self.group_splits(count)

    def group_splits(self, count: int | None = None, most: int | None = None) -> list[Split]:
        """Return stratified folds of whole groups, or only the `most` first."""
        groups = self.groups if np.ptp(self.groups) else np.arange(len(self))  # a lone group must be split
        folds = Folds.of(groups, self.ranked)
        partition = folds.partition(count or FOLDS, np.random.default_rng(0))
        return [
            Split(np.flatnonzero(~held_out), np.flatnonzero(held_out)) for held_out in islice(partition, most)
        ]

    def forward_splits(self, count: int | None = None) -> list[Split]:
        """Return folds of later rows, the latest first, if there are times and they tell models apart."""
        if self.times is None:
            return []
        shares = np.linspace(_FIRST_TRAINING, 1, count or _FORWARD_FOLDS, endpoint=False)
        starts = np.unique(np.quantile(self.times, shares, method="higher"))
        starts = starts[starts > self.times.min()]
        splits = []
        for start, end in zip(starts, [*starts[1:], np.inf], strict=False):
            is_asked = (self.times >= start) & (self.times < end)
            is_earlier = self.times < start
            is_trained = is_earlier & ~np.isin(self.groups, self.groups[is_asked])
            if is_trained.sum() >= _LEAST_KEPT * is_earlier.sum() and np.ptp(self.outcomes[is_trained]):
                splits.append(Split(np.flatnonzero(is_trained), np.flatnonzero(is_asked)))
        return splits[::-1] if any(np.ptp(self.outcomes[split.asked]) for split in splits) else []

    def sample(self, size: int, *, balanced: bool = False) -> Indices:
        """Return the places of at most this many rows. If `balanced`, the larger classes give way first."""
        order = np.random.default_rng(0).permutation(len(self))
        if self.class_count and len(self) > size:
            classes = self.outcomes[order]
            counts = np.bincount(classes)
            turns = np.empty(len(self))  # each row's place within its class
            turns[np.argsort(classes, kind="stable")] = np.concatenate([np.arange(one) for one in counts])
            order = order[np.argsort(turns if balanced else turns / counts[classes], kind="stable")]
        return np.sort(order[:size])
