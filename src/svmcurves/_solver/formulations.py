"""Classification and regression as dual problems. A row's cost is C times its weight."""

import math
from functools import lru_cache
from typing import Any, Self

import numpy as np

from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.batch import Warm
from svmcurves._solver.budget import Budget
from svmcurves._solver.precise.path import InseparableError
from svmcurves._solver.problem import DualProblem
from svmcurves._solver.training import Fits, TrainingSet

_WILDEST_TARGET = 1e12  # in units of the spread, so that its square is finite in single precision


class Classification(TrainingSet):
    """Minimize ‖w‖²/2 + C Σ weight × hinge for each pair of classes, with the target +1 for the later."""

    is_classification = True

    def __init__(
        self,
        X: Matrix,
        codes: Indices,
        weights: Floats,
        loss_weights: Floats,
        class_count: int,
        **settings: Any,
    ) -> None:
        """The `codes` number the classes that have weight, from 0."""
        super().__init__(X, codes, weights, loss_weights, **settings)
        self.class_count = class_count
        self.codes = self.merged_outcomes
        self._use(np.arange(self.gram.size))
        self._scale_costs()

    def solve(self, budget: Budget, warm: Warm | None = None) -> Fits:
        if self.C is None and len(self.conflicts):
            message = "Two identical rows have different labels, so no margin exists. Use a finite C."
            raise InseparableError(message, self.conflicts[0] + np.arange(2))
        return super().solve(budget, warm)

    def pose(self, chosen: Indices) -> DualProblem:
        if self.class_count == 2:
            rows = self._used
            targets = 2.0 * self.codes[rows] - 1
        else:
            classes = pair_classes(self.class_count)[chosen].ravel()
            counts = self._counts[classes]
            shifts = self._counts.cumsum()[classes] - counts.cumsum()
            rows = self._by_class[np.arange(counts.sum()) + shifts.repeat(counts)]
            targets = (np.arange(len(classes)) % 2 * 2.0 - 1).repeat(counts)
        bounds = targets * self.costs[rows]
        low, high = np.minimum(bounds, 0), np.maximum(bounds, 0)
        return DualProblem(rows, targets, low, high, 0.0, self.fit_intercept, max(self.excess_bits, 0))

    def rivals(self, owners: Indices, rows: Indices) -> Indices:
        if self.class_count == 2:
            return np.zeros(len(rows), np.int64)
        first, second = pair_classes(self.class_count)[owners].T
        return np.asarray(np.where(self.codes[rows] == second, first, second - 1))

    def _use(self, merged_rows: Indices) -> None:
        codes = self.codes[merged_rows]
        self._used = merged_rows
        self._by_class = merged_rows[codes.argsort(kind="stable")]
        self._counts = np.bincount(codes, minlength=self.class_count)
        self.sizes = self._counts[pair_classes(self.class_count)].sum(axis=1)


class Regression(TrainingSet):
    """Minimize ‖w‖²/2 + C Σ weight × max(0, |residual| − epsilon). One variable takes both of a row's signs.

    The targets are centred and scaled by a power of two, both by measures that outliers do not move.
    """

    is_classification = False

    def __init__(self, X: Matrix, targets: Floats, weights: Floats, epsilon: float, **settings: Any) -> None:
        super().__init__(X, targets, weights, weights, **settings)
        self.epsilon = epsilon
        self.codes = np.zeros(self.gram.size, np.int64)
        if self.fit_intercept:
            self.offset = _upper_median(self.merged_outcomes)
        centred = self.merged_outcomes - self.offset
        self.target_bits = math.frexp(_spread(np.abs(centred)))[1]
        self._targets = np.ldexp(centred, -self.target_bits)
        self._use(np.arange(self.gram.size))
        self._scale_costs()

    def at(self, *, C: float, gamma: float | None = None, epsilon: float = 0.0) -> Self:
        other = super().at(C=C, gamma=gamma)
        other.epsilon = epsilon
        return other

    @np.errstate(over="ignore")
    def pose(self, chosen: Indices) -> DualProblem:
        rows, costs = self._used, self.costs[self._used]
        # A tube that holds every row might as well be no wider, and then cannot overflow.
        tube = float(min(np.ldexp(self.epsilon, -self.target_bits), 2 * np.abs(self._targets).max() + 1))
        excess_bits = max(self.excess_bits, 0)
        return DualProblem(rows, self._targets[rows], -costs, costs, tube, self.fit_intercept, excess_bits)

    def rivals(self, owners: Indices, rows: Indices) -> Indices:
        return np.zeros(len(rows), np.int64)

    def _use(self, merged_rows: Indices) -> None:
        self._used = merged_rows
        self.sizes = np.array([len(merged_rows)])


@lru_cache(maxsize=4)
def pair_classes(classes: int) -> Indices:
    """[pair, the earlier or the later class], in the order of `combinations`."""
    return np.column_stack(np.triu_indices(classes, 1))


def _spread(deviations: Floats) -> float:
    if not deviations.any():
        return 1.0
    return max(_upper_median(deviations[deviations > 0]), float(deviations.max()) / _WILDEST_TARGET)


def _upper_median(values: Floats) -> float:
    """At a fifth of `np.median`'s cost on the short arrays of a small fit."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
