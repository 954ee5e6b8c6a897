"""`SVCCV` and `SVRCV`: the estimators that choose their own settings."""

import math
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import unique_labels

from svmcurves._core import checks
from svmcurves._core.blas_threads import one_blas_thread
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.budget import Budget, LimitReachedError, Status
from svmcurves._solver.training import TrainingSet
from svmcurves._svm import inputs, splits
from svmcurves._svm.estimator import Estimator
from svmcurves._svm.predictions import Predictions, class_scores
from svmcurves._svm.scoring import Scoring
from svmcurves._svm.search import C_SPAN, EPSILON_SPAN, EQUAL, GAMMA_SPAN, Axis, Search
from svmcurves._svm.seeded_folds import SeededFolds
from svmcurves._svm.svc import SVC
from svmcurves._svm.svr import SVR
from svmcurves._svm.tuner import Tuner, target_spread
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._scales import check_gamma

_SEARCH_SHARE = 0.7  # of max_time; the refit takes about as long as two points of the search
_OF_THE_SEARCH = "cv_results_", "best_params_", "best_score_", "best_index_", "n_splits_"


class Tuned(Estimator):
    """The search, in front of an `SVC` or an `SVR`."""

    Cs: Any
    gammas: Any
    cv: Any
    search: str
    scoring: Any
    _untuned: type  # the estimator whose settings it chooses
    _training_set: Any  # this and the next are that estimator's
    _train: Any
    __metadata_request__fit: ClassVar = {"groups": True}  # as `GridSearchCV` takes them for its splitter

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Choose the settings, and fit all rows with them.

        A weight of k is k copies of the row, in the scores too. Rows with equal `groups` stay in one fold.
        """
        if hasattr(self.Cs, "fit"):
            raise DataError(
                f"Give the grids without an estimator: {type(self).__name__}(Cs=[...], gammas=[...])."
            )
        checks.choice("search", self.search, ("walk", "all"))
        with self._fitting() as budget:
            training = self._training_set(X, y, sample_weight, budget)
            group_numbers = inputs.group_numbers(groups, training)
            if splits.is_count(self.cv):
                chosen_splits = splits.drawn_splits(self.cv, training, group_numbers, self._seed())
            else:
                chosen_splits = splits.given_splits(self.cv, training, X, y, groups)
            folds = SeededFolds(
                chosen_splits, rebalances=isinstance(getattr(self, "class_weight", None), str)
            )
            tuner = Tuner(
                training, self._axes(training), folds, self._scoring(), getattr(self, "break_ties", False)
            )
            search = self._search(tuner, budget.share(_SEARCH_SHARE))
            self._record_search(tuner, search)
            training, warm = tuner.chosen(search)
            del tuner, search, folds  # the final fit needs the memory of their kernel values
            fits = self._train(training, budget, warm, group_numbers)
        self._warn_unless_certified(fits)
        return self

    @property
    def best_estimator_(self) -> Any:
        """The same fitted model as an `SVC` or `SVR`, whose clone fits other rows at these settings."""
        self._require_fit()
        model = self._untuned()
        own = self.get_params(deep=False)
        settings = {
            name: own[name] for name in model.get_params(deep=False) if name in own
        } | self.best_params_
        if isinstance(self.kernel, Kernel) and "gamma" in settings:
            settings["kernel"] = self.kernel.with_gamma(settings.pop("gamma"))
        model.set_params(**settings)
        fitted = {name: value for name, value in vars(self).items() if name not in (*own, *_OF_THE_SEARCH)}
        vars(model).update(fitted)
        return model

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The final model's score on these rows, by `scoring`."""
        self._require_fit()
        if self.scoring is None:
            return float(super().score(X, y, sample_weight=sample_weight))
        scoring = self._scoring()
        if scoring.measure is None:
            weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
            return float(scoring.scorer(self, X, y, **weighted))
        y = np.ravel(y)
        found = self._predictions(X, y, inputs.sample_weights(sample_weight, len(y)))
        if len(found.predicted) != len(y):
            raise DataError(f"X has {len(found.predicted)} rows, but y has {len(y)}.")
        return scoring.measure(Predictions.joined([found], found.weights.nonzero()[0]))

    def _checked_C(self) -> float:
        """This and gamma="scale" only give the default grids their units."""
        return 1.0

    def _checked_kernel(self) -> Kernel | None:
        return self._kernel_at("scale")

    def _scoring(self) -> Scoring:
        raise NotImplementedError

    def _predictions(self, X: Any, y: Any, weights: Floats) -> Predictions:
        raise NotImplementedError

    def _axes(self, training: TrainingSet) -> list[Axis]:
        """C is in units of the targets' spread, over a typical row's weight and its squared length."""
        weight = 10.0 ** round(math.log10(training.merged_weights.mean()))
        unit = target_spread(training) / weight / training.typical_square()
        return [Axis.of("C", self.Cs, C_SPAN, unit), *self._gamma_axes(training)]

    def _gamma_axes(self, training: TrainingSet) -> list[Axis]:
        """One axis, or none. A gamma that was given to the kernel stays, unless `gammas` is given too."""
        kernel = training.kernel
        scales = training.scales
        gammas = self.gammas
        if kernel is None or scales is None or training.gamma is None:
            if gammas is not None:
                raise DataError(
                    f"gammas are for a kernel that has a gamma, such as 'rbf', not for {self.kernel!r}."
                )
            return []
        if gammas is None and not kernel.is_gamma_open:
            return []
        scales.check_range()
        if gammas is None and kernel.is_gamma_idle:
            gammas = "scale"
        if isinstance(gammas, str):
            gammas = [gammas]
        if np.iterable(gammas):
            gammas = [kernel.with_gamma(check_gamma(one)).gamma_on(scales) for one in gammas]
        unit = kernel.gamma_unit(scales, training.typical_distance())
        assert unit is not None
        return [Axis.of("gamma", gammas, GAMMA_SPAN, unit)]

    def _search(self, tuner: Tuner, budget: Budget) -> Search:
        budget.max_iterations = math.inf  # max_iter is for the final fit
        search = Search(tuner.axes, tuner.evaluate, budget)
        try:
            with one_blas_thread():  # loose folds magnify last bits, which depend on the number of threads
                tuner.run(search, tries_all=self.search == "all")
        except LimitReachedError:
            message = f"The search scored only {len(search.evaluations)} settings. {Status.TIME_LIMIT.advice}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        else:
            _warn_of_edges(search)
        return search

    def _record_search(self, tuner: Tuner, search: Search) -> None:
        """As `GridSearchCV` does, for the points that were scored."""
        self.n_splits_ = len(tuner.folds.splits)
        points = sorted(search.evaluations)
        evaluations = [search.evaluations[point] for point in points]
        params = [tuner.settings(point) for point in points]
        scores = np.array([one.score for one in evaluations])
        by_split = np.array([one.split_scores for one in evaluations]).reshape(-1, self.n_splits_)
        self.best_params_ = tuner.settings(search.best)
        self.cv_results_ = {
            "mean_fit_time": np.array([one.seconds / self.n_splits_ for one in evaluations]),
            **{f"param_{name}": np.array([one[name] for one in params]) for name in self.best_params_},
            "params": params,
            **{f"split{k}_test_score": column.copy() for k, column in enumerate(by_split.T)},
            "mean_test_score": scores,
            "std_test_score": np.ma.masked_invalid(by_split).std(axis=1).filled(np.nan),
            "rank_test_score": _ranks(scores),
        }
        self.best_index_ = points.index(search.best) if points else None
        self.best_score_ = search.evaluations[search.best].score if points else math.nan
        self.C_ = self.best_params_["C"]


class SVCCV(Tuned, SVC):
    """An `SVC` that chooses C and gamma by cross-validation, and is then fitted to all rows with them.

    Args:
        Cs: The values of C to choose from. None gives powers of ten that suit the data, and a whole number
            gives that many values across the same range. The search goes on past the ends of those two.
        gammas: Likewise for gamma, if the kernel has one. "scale" and "auto" work too. A gamma that was
            given to one of `svmcurves.kernels` is kept, unless `gammas` is given.
        cv: A number of shuffled, stratified folds, which keep equal rows together. Or one of scikit-learn's
            splitters, or a list of (train, test) rows.
        search: "walk" moves to a better neighbour until there is none. "all" scores every point.
        scoring: "accuracy" (the default), "balanced_accuracy", "roc_auc", "f1", "f1_macro", or any other
            scikit-learn scorer that needs no probabilities. `score` uses it too.
        cache_size: Megabytes for the search's kernel values. The final fit uses it as `SVC` does.
        verbose: Print each point's score.
        max_iter: As in `SVC`, for the final fit.
        random_state: Draws the folds. None always gives the same ones.
        max_time: A limit on the search and the final fit together, in seconds.
        n_jobs: Threads; −1 is all cores. Any number gives the same result.
        kernel: As in `SVC`, and so are all the other arguments.

    Attributes:
        C_: The chosen C.
        gamma_: The chosen gamma, or None for a kernel without one.
        best_score_: The mean held-out score there. It is uncertified, and optimistic like any best score.
        cv_results_: The points that were scored, as in `GridSearchCV`. So are `best_params_`, `best_index_`,
            `best_estimator_` and `n_splits_`.
        duality_gap_: Of the final fit, as in `SVC`, and so are the other attributes.

    Example:
        >>> from sklearn.datasets import load_digits
        >>> X, y = load_digits(return_X_y=True)
        >>> model = SVCCV().fit(X[::2], y[::2])
        >>> round(model.best_score_, 2), round(model.score(X[1::2], y[1::2]), 2)
        (0.99, 0.99)
    """

    _untuned = SVC

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        *,
        cv: Any = 5,
        search: str = "walk",
        scoring: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 1000,
        class_weight: str | dict[Any, float] | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        fit_intercept: bool = True,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.search = search
        self.scoring = scoring
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.fit_intercept = fit_intercept
        self.max_time = max_time
        self.n_jobs = n_jobs

    def _scoring(self) -> Scoring:
        return Scoring.of(self.scoring, self.classes_[self._present])

    def _predictions(self, X: Any, y: Any, weights: Floats) -> Predictions:
        """Labels that the model does not know count as one more class, which it never predicts."""
        known = self.classes_[self._present]
        try:
            unique_labels(y, known)  # it refuses text for numbers, and the reverse
        except (ValueError, TypeError) as error:
            raise DataError(f"y cannot be compared with the model's classes: {error}") from None
        numbers = {label: number for number, label in enumerate(known.tolist())}  # True is 1, as in NumPy
        truth = np.array([numbers.get(label, len(known)) for label in y.tolist()], np.intp)
        scores = self._collect(
            X, lambda values: class_scores(values[0]) if len(known) == 2 else self._machines.scores(values)
        )
        scores = np.column_stack([scores, np.zeros(len(scores))])
        return Predictions.of_one_model(truth, known.searchsorted(self.predict(X)), scores, weights)


class SVRCV(Tuned, SVR):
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

    def _checked_epsilon(self) -> float:
        return 0.0  # until the search chooses one

    def _axes(self, training: TrainingSet) -> list[Axis]:
        epsilons = Axis.of("epsilon", self.epsilons, EPSILON_SPAN, target_spread(training))
        return [*super()._axes(training), epsilons]

    def _record_search(self, tuner: Tuner, search: Search) -> None:
        super()._record_search(tuner, search)
        self.epsilon_ = self.best_params_["epsilon"]

    def _scoring(self) -> Scoring:
        return Scoring.of(self.scoring)

    def _predictions(self, X: Any, y: Any, weights: Floats) -> Predictions:
        return Predictions.of_one_model(inputs.numeric_targets(y), self.predict(X), None, weights)


def _ranks(scores: Floats) -> Indices:
    """Scores that differ by rounding alone share a rank, as they tie in the search. NaN comes last."""
    scores = np.where(np.isnan(scores), -np.inf, scores)
    highest = scores * (1 + EQUAL * np.sign(scores))
    return np.asarray(1 + len(scores) - np.sort(scores).searchsorted(highest, "right"))


def _warn_of_edges(search: Search) -> None:
    for axis, place in zip(search.axes, search.best, strict=True):
        if edge := axis.edge(place):
            warnings.warn(
                f"The best {axis.name}, {axis.values[place]:.3g}, is the {edge} of the grid, so a better one "
                f"may lie beyond its edge. Widen the grid.",
                stacklevel=4,
            )
