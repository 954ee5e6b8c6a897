"""The regressor behind `SVR`, which only adds scikit-learn's arguments."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from svmcurves._core import checks
from svmcurves._core.types import Floats
from svmcurves._solver.batch import Warm
from svmcurves._solver.budget import Budget
from svmcurves._solver.training import Fits
from svmcurves._svm import inputs
from svmcurves._svm.base import Estimator
from svmcurves._svm.design import Design, Options
from svmcurves._svm.machines import Machines
from svmcurves._svm.trainer import Trainer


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
            fits = self._train(self._trainer(X, y, sample_weight, options, epsilon), budget)
        self._warn_unless_certified(fits, stacklevel=2)
        return self

    def predict(self, X: Any) -> Floats:
        """The fitted function's value on each row."""
        return self._collect(X, lambda values: values[0])

    def _trainer(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, options: Options, epsilon: float = 0.0
    ) -> Trainer:
        X, y = self._training_input(X, y)
        targets = inputs.numeric_targets(y)
        weights = inputs.sample_weights(sample_weight, len(targets))
        kept = weights.nonzero()[0]
        design = Design.of(X, kept, weights[kept], options, self.fit_intercept)
        return Trainer.of(design, targets[kept], weights[kept], weights[kept], [], epsilon)

    def _train(self, trainer: Trainer, budget: Budget, warm: Warm | None = None) -> Fits:
        fits = trainer.train(budget, warm)
        self._record(trainer.design, trainer.machines(fits), fits)
        return fits

    def _record(self, design: Design, machines: Machines, fits: Fits) -> None:
        super()._record(design, machines, fits)
        self.n_support_, self.n_iter_ = machines.counts, int(fits.rounds[0])
        self.dual_coef_, self.intercept_ = fits.duals, fits.intercepts.copy()
