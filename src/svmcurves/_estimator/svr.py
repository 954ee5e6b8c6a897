"""`SVR`: support vector regression under scikit-learn's arguments."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from svmcurves._core import checks
from svmcurves._core.types import Floats
from svmcurves._estimator import inputs
from svmcurves._estimator.base import Design, Estimator
from svmcurves._estimator.libsvm_face import LibsvmFace
from svmcurves._estimator.machines import Machines
from svmcurves._solver.training import Fits, TrainingSet


class Regressor(RegressorMixin, Estimator):
    """Minimizes ‖w‖²/2 + C Σ weight × max(0, |residual| − epsilon)."""

    epsilon: float

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to rows X and targets y. A weight of k is exactly k copies of the row, and 0 drops it.

        Raises:
            NotSeparableError: C is infinite, and no function stays within epsilon of every target.
        """
        options, epsilon = self._options(), checks.number("epsilon", self.epsilon, 0)
        with self._fitting(options) as budget:
            X, y = self._training_input(X, y)
            targets = inputs.numeric_targets(y)
            weights = inputs.sample_weights(sample_weight, len(targets))
            kept = weights.nonzero()[0]
            design = Design.of(X, kept, weights[kept], options, self.fit_intercept)
            training = TrainingSet(design.rows, targets[kept], weights[kept], design.kernel)
            fits = training.regress(epsilon, design.C, self.fit_intercept, budget)
            self._record(design, design.machines(fits, fits.support, np.array([len(fits.support)])), fits)
        self._warn_unless_certified(fits, stacklevel=2)
        return self

    def predict(self, X: Any) -> Floats:
        """The fitted function's value on each row."""
        return self._collect(X, lambda values: values[0])

    def _record(self, design: Design, machines: Machines, fits: Fits) -> None:
        super()._record(design, machines, fits)
        self.n_support_, self.n_iter_ = machines.counts, int(fits.rounds[0])
        self.dual_coef_, self.intercept_ = fits.duals, fits.intercepts.copy()


class SVR(LibsvmFace, Regressor):
    """Support vector regression with scikit-learn's arguments, which proves how close it is to the optimum.

    Args:
        epsilon: The half-width of the tube within which a residual costs nothing, in the units of y.
        C: The weight of the residuals beyond the tube. With `inf`, every row must lie within it.
        kernel: As in `SVC`, and so are all the other arguments.

    Attributes:
        objective_: The primal objective.
        duality_gap_: The certified bound on the objective's relative excess over the optimum.
        support_: As in scikit-learn, and so are the other attributes.

    Example:
        >>> model = SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
        >>> model.predict([[0], [2]]).round(6).tolist(), model.duality_gap_ <= 1e-8
        ([0.5, 3.5], True)
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        fit_intercept: bool = True,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.max_time = max_time
        self.n_jobs = n_jobs
