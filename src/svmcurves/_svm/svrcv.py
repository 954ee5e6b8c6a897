"""`SVRCV`: the regressor that chooses its own C, gamma and epsilon."""

from typing import Any, Self

from numpy.typing import ArrayLike

from svmcurves._core.types import Floats
from svmcurves._svm import grids, inputs
from svmcurves._svm.grids import Axis
from svmcurves._svm.predictions import Predictions
from svmcurves._svm.regressor import Regressor
from svmcurves._svm.scoring import Scoring
from svmcurves._svm.svr import SVR
from svmcurves._svm.trainer import Trainer
from svmcurves._svm.tuned import Tuned
from svmcurves._svm.tuning import target_spread


class SVRCV(Tuned, Regressor):
    """An `SVR` that chooses C, gamma and epsilon by cross-validation, and is then fitted to all rows.

    The default grids follow the scale of y, so it need not be standardized.

    Args:
        epsilons: The tube's half-widths to choose from, in the units of y. It is given like `Cs`.
        scoring: "r2" (the default), "neg_mean_absolute_error", "neg_root_mean_squared_error", or any other
            scikit-learn scorer. `score` uses it too.
        Cs: As in `SVCCV`, and so are all the other arguments.

    Attributes:
        epsilon_: The chosen epsilon.
        C_: As in `SVCCV`, and so are the other attributes of the search. The final fit's are `SVR`'s.

    Example:
        >>> from sklearn.datasets import make_friedman1
        >>> X, y = make_friedman1(600, noise=1, random_state=0)
        >>> round(SVRCV().fit(X[:300], y[:300]).score(X[300:], y[300:]), 1)
        0.9
    """

    _untuned = SVR

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        *,
        epsilons: Any = None,
        cv: Any = 5,
        search: str = "walk",
        scoring: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float = 1000,
        verbose: bool | int = False,
        max_iter: int = -1,
        random_state: Any = None,
        fit_intercept: bool = True,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.epsilons = epsilons
        self.cv = cv
        self.search = search
        self.scoring = scoring
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.random_state = random_state
        self.fit_intercept = fit_intercept
        self.max_time = max_time
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Choose the settings, and fit all rows with them. The arguments are those of `SVCCV.fit`."""
        options = self._options()
        with self._fitting(options) as budget:
            trainer, warm, _ = self._tune(self._trainer(X, y, sample_weight, options), y, groups, budget)
            self.epsilon_ = trainer.epsilon
            fits = self._train(trainer, budget, warm)
        self._warn_unless_certified(fits, stacklevel=2)
        return self

    def _axes(self, trainer: Trainer) -> list[Axis]:
        epsilons = Axis.of("epsilon", self.epsilons, grids.EPSILON_SPAN, target_spread(trainer))
        return [*super()._axes(trainer), epsilons]

    def _scoring(self) -> Scoring:
        return Scoring.of(self.scoring)

    def _predictions(self, X: Any, y: Any, weights: Floats) -> Predictions:
        return Predictions.of_one_model(inputs.numeric_targets(y), self.predict(X), None, weights)
