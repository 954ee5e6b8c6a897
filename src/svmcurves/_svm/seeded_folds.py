"""Cross-validation on one kernel matrix, with each fold seeded from the fit to all rows.

It is valid only where every fold sees the same columns. The fits are loose, so they carry no certificate.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._solver.batch import LooseFold, solve_folds
from svmcurves._solver.budget import Budget, LimitReachedError, Status
from svmcurves._solver.formulations import pair_classes
from svmcurves._solver.training import TrainingSet
from svmcurves._solver.workspace import cache_cells
from svmcurves._svm.inputs import class_weights
from svmcurves._svm.machines import Machines, least_margins, pairs_of
from svmcurves._svm.splits import Split

# SMO stops at this violation, in margins. It changes 0.4% of the predictions, at a third of 0.001's cost.
_LOOSEST = 0.1
_ROWS_FOR_LOOSEST = 1000  # with fewer, one prediction counts for more, and more steps cost little
_COARSEST = 0.3  # of the held-out values' scale
TIGHTEST = 1e-3  # scikit-learn's tolerance
_RESOLUTION = 1e-5  # of a dual value; a hundred times single precision's rounding
_BYTES_A_VARIABLE, _BYTES_A_FOLD = 64, 24  # the second for each variable too
_REFIT_GAP, _REFIT_FAIR_GAP = 1e-3, 1e-2  # of a fold that the general solver fits


def usual_tolerance(training: TrainingSet) -> float:
    return max(_LOOSEST * min(training.gram.size / _ROWS_FOR_LOOSEST, 1), 10 * TIGHTEST)


def finer_tolerance(tolerance: float, scale: float, least: float) -> float | None:
    """One to solve again with, if this one was too coarse for held-out values that matter on this scale.

    A seeded fold remembers its held-out rows to about the tolerance, which must not flatter them.
    """
    return max(_LOOSEST * scale, least) if tolerance > max(_COARSEST * scale, least) else None


@dataclass(frozen=True, eq=False)
class Fold:
    """One split's machines, for the rows that it asks about."""

    training: TrainingSet
    asked: Indices
    is_lacking: Mask  # for each class, whether the training rows have none of it
    status: Status
    make_machines: Callable[[], Machines]
    seeded_values: Floats | None  # `own_values`, where SMO kept them

    @cached_property
    def machines(self) -> Machines:
        return self.make_machines()

    @cached_property
    def own_values(self) -> Floats:
        """[rival, asked row]: the decision values of the pairs of the row's own class, or its prediction."""
        if self.seeded_values is not None and not self.is_lacking.any():
            return self.seeded_values
        pairs = self.own_pairs
        blocks = self._decide(self.asked)
        return np.hstack([np.take_along_axis(values, pairs[:, part], axis=0) for part, values in blocks])

    @property
    def own_pairs(self) -> Indices:
        """[rival, asked row]: the pair that each of `own_values` is from."""
        return pairs_of(len(self.is_lacking))[self._codes].T

    @cached_property
    def margins(self) -> Floats:
        """By how much each row's own class wins the closest of its pairs."""
        return least_margins(self.own_values, self._codes)

    def predicted(self, *, break_ties: bool) -> Indices:
        """A class that wins all of its own pairs has the most votes, so only the other rows need a count."""
        if len(self.is_lacking) == 2:
            return np.asarray(self.own_values[0] >= 0, np.intp)
        predicted, doubtful = self._codes.copy(), np.flatnonzero(self.margins <= 0)
        for part, values in self._decide(self.asked[doubtful]):
            predicted[doubtful[part]] = self.machines.winners(values, break_ties=break_ties)
        return predicted

    def decision_function(self) -> Floats:
        if len(self.is_lacking) == 2:
            return np.asarray(self.own_values[0])
        return np.vstack([self.machines.scores(values) for _, values in self._decide(self.asked)])

    @cached_property
    def _codes(self) -> Indices:
        return self.training.codes[self.training.origin[self.asked]]

    def _decide(self, rows: Indices) -> Iterator[tuple[slice, Floats]]:
        """A class that the training rows lack loses all of its pairs."""
        if not len(rows):
            return
        for part, values in self.machines.decide(self.training.user_rows(rows)):
            if self.is_lacking.any():
                earlier, later = self.is_lacking[pair_classes(len(self.is_lacking)).T]
                values[earlier], values[later] = 1.0, -1.0
            yield part, values


class SeededFolds:
    """The same splits at any number of settings, on any number of threads."""

    def __init__(self, splits: Sequence[Split], *, rebalances: bool = False) -> None:
        """If it `rebalances`, each split weights the classes by their shares in its own training rows."""
        self.splits = splits
        self._rebalances = rebalances
        self._caches = threading.local()

    def fit(self, training: TrainingSet, dual: Floats, tolerance: float, budget: Budget) -> Iterator[Fold]:
        """Each split's fold. `dual` is a start from `empty_start` or from an earlier call, which updates it.

        The `tolerance` is in the units of the outcomes.

        Raises:
            LimitReachedError: The time is up.
        """
        gram = training.gram
        tolerance = float(np.ldexp(tolerance, -training.target_bits))
        may_seed = len(dual) > 0 and not training.excess_bits
        at_once = int(budget.memory / 4 / (_BYTES_A_FOLD * (len(dual) + gram.size))) + 1
        for first in range(0, len(self.splits), at_once):
            splits = self.splits[first : first + at_once]
            found = None
            shares, lacking = zip(*(self._shares(training, split) for split in splits), strict=True)
            if may_seed:
                cache = self._cache(cache_cells(gram, int(training.sizes.max()), budget))
                found = solve_folds(
                    gram, training.sizes, training.pose, np.array(shares), dual, tolerance, budget, cache
                )
            if found is not None:
                yield from _seeded(training, splits, lacking, found)
                continue
            may_seed = False
            self._caches.cells = np.empty(0, np.float32)  # the general solver has its own
            np.nan_to_num(dual, copy=False, posinf=0, neginf=0)
            for split, own_shares, is_lacking in zip(splits, shares, lacking, strict=True):
                yield _refitted(training, split, is_lacking, own_shares, tolerance, budget)

    def _shares(self, training: TrainingSet, split: Split) -> tuple[Floats, Mask]:
        """Of each merged row's cost, and the classes that are lacking.

        Those keep their rows, so that each pair remains a problem. `Fold` overrules such pairs.
        """
        rows = split.trained
        loss_weights = training.loss_weights[rows]
        if self._rebalances:
            codes, weights = training.outcomes[rows], training.weights[rows]
            loss_weights = (
                weights * class_weights("balanced", range(training.class_count), codes, weights)[codes]
            )
        costs = np.bincount(training.origin[rows], loss_weights, training.gram.size)
        is_lacking = np.bincount(training.codes, costs, training.class_count) == 0
        return np.where(is_lacking[training.codes], 1.0, costs / training.merged_weights), is_lacking

    def _cache(self, cells: int) -> Floats:
        if len(getattr(self._caches, "cells", ())) < cells:
            self._caches.cells = None  # so that the old one is freed first
            self._caches.cells = np.empty(cells, np.float32)
        return np.asarray(self._caches.cells)


def empty_start(training: TrainingSet, budget: Budget) -> Floats:
    """A zero for each variable. There are none where all pairs of classes at once would not fit in memory."""
    variables = int(training.sizes.sum())
    fits = training.class_count <= 2 or _BYTES_A_VARIABLE * variables < budget.memory / 4
    return np.zeros(variables if fits else 0)


def _seeded(
    training: TrainingSet, splits: Sequence[Split], lacking: Sequence[Mask], found: list[LooseFold]
) -> Iterator[Fold]:
    variables = np.empty((max(training.class_count - 1, 1), training.gram.size), np.int64)  # by rival and row
    variables[training.rivals(found[0].owners, found[0].rows), found[0].rows] = np.arange(variables.size)

    def fold(split: Split, is_lacking: Mask, loose: LooseFold) -> Fold:
        def machines() -> Machines:
            solution = loose.solution(training.gram, training.fit_intercept)
            return Machines.of(training, training.in_user_units(solution))

        values = _without_rounding(loose)[variables[:, training.origin[split.asked]]]
        values = np.ldexp(values, training.target_bits) + training.offset
        return Fold(training, split.asked, is_lacking, loose.status, machines, values)

    return map(fold, splits, lacking, found)


def _without_rounding(loose: LooseFold) -> Floats:
    """Return the values, of which those that equal the intercept but for rounding equal it exactly.

    A held-out row's value is what is left once its own term is taken out. Far from all other rows that is
    only the term's rounding error, whose sign would tell the row's label.
    """
    intercepts = loose.intercepts[loose.owners]
    resolution = _RESOLUTION * min(np.abs(loose.dual).max(), 1.0)
    return np.where(np.abs(loose.values - intercepts) < resolution, intercepts, loose.values)


def _refitted(
    training: TrainingSet, split: Split, is_lacking: Mask, shares: Floats, tolerance: float, budget: Budget
) -> Fold:
    budget.check()
    violation = float(np.ldexp(tolerance, training.target_bits))
    loose = replace(budget, tolerance=_REFIT_GAP, fair_gap=_REFIT_FAIR_GAP, fair_violation=violation)
    fits = training.solve_fold(shares, loose)
    if Status.TIME_LIMIT in fits.statuses:
        raise LimitReachedError(Status.TIME_LIMIT)
    status = Status(fits.statuses.max())
    return Fold(training, split.asked, is_lacking, status, lambda: Machines.of(training, fits), None)
