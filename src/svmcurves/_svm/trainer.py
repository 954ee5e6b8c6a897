"""Training machines on a design: to classes or to numbers, at its own settings or at others."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmcurves._core.errors import NotSeparableError
from svmcurves._core.rows import squared_norms
from svmcurves._core.types import Floats
from svmcurves._solver.batch import Warm
from svmcurves._solver.budget import Budget
from svmcurves._solver.precise.path import InseparableError
from svmcurves._solver.training import Fits, Posed, TrainingSet
from svmcurves._svm.design import Design
from svmcurves._svm.machines import Machines
from svmcurves.kernels._kernel import Kernel

_PAIRS = 128  # of rows; their median distance need only be right to a power of ten


@dataclass(frozen=True, eq=False)
class Trainer:
    """Its arrays follow the design's kept rows."""

    design: Design
    training: TrainingSet
    outcomes: Any  # class numbers, or targets
    weights: Floats  # the sample weights
    costs: Floats  # the same with their classes' factors
    names: list[Any]  # of the classes; none in a regression
    epsilon: float

    @classmethod
    def of(
        cls,
        design: Design,
        outcomes: Any,
        weights: Floats,
        costs: Floats,
        names: list[Any],
        epsilon: float = 0.0,
    ) -> "Trainer":
        keys = None if design.is_matrix else design.keys  # in its own order, a matrix is read the fastest
        training = TrainingSet(design.rows, outcomes, costs, design.kernel, keys)
        return cls(design, training, outcomes, weights, costs, names, epsilon)

    def at(self, kernel: Kernel | None, C: float, epsilon: float) -> "Trainer":
        """At other settings, on the same merged rows. A kernel of None stays as it is."""
        design = self.design.at(kernel, C)
        training = self.training.with_kernel(design.kernel)
        return replace(self, design=design, training=training, epsilon=epsilon)

    @cached_property
    def posed(self) -> Posed:
        C, fit_intercept = self.design.C, self.design.fit_intercept
        if self.names:
            return self.training.pose_classes(len(self.names), C, fit_intercept)
        return self.training.pose_numbers(self.epsilon, C, fit_intercept)

    def typical_square(self) -> float:
        """A typical row's squared length in feature space, from the centre if the fit ignores an offset."""
        gram = self.training.gram
        diagonal = np.abs(gram.rough_for(self.design.fit_intercept).diagonal)
        with np.errstate(over="ignore"):
            return float(np.ldexp(np.median(diagonal) or diagonal.mean(), gram.kernel.exponent)) or 1.0

    def typical_distance(self) -> float:
        """The median squared distance in a sample of pairs of unequal rows, or 0 if it has none."""
        X = self.training.gram.X
        half = X.shape[0] // 2
        firsts = np.arange(0, half, half // _PAIRS + 1)
        squares = squared_norms(X[firsts] - X[firsts + half])
        return float(np.median(squares[squares > 0])) if squares.any() else 0.0

    def train(self, budget: Budget, warm: Warm | None = None) -> Fits:
        try:
            return self.training.solve(self.posed, budget, warm)
        except InseparableError as error:
            message = "No function of this kernel stays within epsilon of every target. Use a finite C."
            if self.names:
                codes = self.posed.codes[error.rows]
                low, high = self.names[codes.min()], self.names[codes.max()]
                message = f"Classes {low!r} and {high!r} are not separable. {error}"
            raise NotSeparableError(message) from None

    def machines(self, fits: Fits) -> Machines:
        design, codes = self.design, self.posed.codes[self.training.origin[fits.support]]
        return Machines(
            kernel=design.kernel.without_data(),
            support=design.rows[fits.support] if design.is_matrix else design.X[design.kept[fits.support]],
            counts=np.bincount(codes, minlength=self.posed.classes),
            weights=fits.weights,
            intercepts=fits.intercepts,
            precise=fits.precise,
            columns=design.columns,
            stays_sparse=sparse.issparse(design.rows),
        )
