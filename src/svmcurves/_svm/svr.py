"""`SVR`: support vector regression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from svmcurves._core import checks
from svmcurves._core.errors import NotSeparableError
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.batch import Warm
from svmcurves._solver.budget import Budget
from svmcurves._solver.formulations import Regression
from svmcurves._solver.precise.path import InseparableError
from svmcurves._solver.training import Fits
from svmcurves._svm import inputs
from svmcurves._svm.estimator import Estimator
from svmcurves._svm.machines import Machines


class SVR(RegressorMixin, Estimator):
    """Support vector regression with scikit-learn's arguments, which proves how close it is to the optimum.

    It minimizes ‖w‖²/2 + C Σ weight × (the size of a residual beyond epsilon).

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

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to rows X and targets y. A weight of k is exactly k copies of the row, and 0 drops it.

        Raises:
            NotSeparableError: C is infinite, and no function stays within epsilon of every target.
        """
        with self._fitting() as budget:
            training = self._training_set(X, y, sample_weight, budget)
            fits = self._train(training, budget, None, None)
        self._warn_unless_certified(fits)
        return self

    def predict(self, X: Any) -> Floats:
        """The fitted function's value on each row."""
        return self._collect(X, lambda values: values[0])

    def _outputs(self, X: Any) -> Floats:
        """As `predict`, for rows that need no checks."""
        return np.concatenate([values[0] for _, values in self._machines.decide(X, self._budget().memory)])

    def _checked_epsilon(self) -> float:
        return checks.number("epsilon", self.epsilon, 0)

    def _training_set(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, budget: Budget
    ) -> Regression:
        settings = self._settings(budget)
        epsilon = self._checked_epsilon()
        X, y = self._training_input(X, y)
        targets = inputs.numeric_targets(y)
        weights = inputs.sample_weights(sample_weight, len(targets))
        return Regression(X, targets, weights, epsilon, **settings)

    def _train(self, training: Regression, budget: Budget, warm: Warm | None, groups: Indices | None) -> Fits:
        """Solve, and set the fitted attributes. The groups play no part, since nothing is calibrated."""
        try:
            fits = training.solve(budget, warm)
        except InseparableError:
            message = "No function of this kernel stays within epsilon of every target. Use a finite C."
            raise NotSeparableError(message) from None
        machines = Machines.of(training, fits)
        self.n_support_ = machines.counts.astype(np.int32)
        self.n_iter_ = int(fits.rounds[0])
        self.dual_coef_ = fits.duals
        self.intercept_ = fits.intercepts.copy()
        self._record(training, fits, machines)
        return fits
