"""What `SVCCV` and `SVRCV` share: the grids, the search, and the record of it."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from svmcurves._core import checks
from svmcurves._core.blas_threads import one_blas_thread
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.batch import Warm
from svmcurves._solver.budget import Budget, LimitReachedError, Status
from svmcurves._svm import grids, inputs, splits
from svmcurves._svm.design import Options
from svmcurves._svm.grids import Axis
from svmcurves._svm.libsvm_face import LibsvmFace
from svmcurves._svm.predictions import Predictions
from svmcurves._svm.scoring import Scoring
from svmcurves._svm.search import EQUAL, Search
from svmcurves._svm.seeded import SeededFolds
from svmcurves._svm.trainer import Trainer
from svmcurves._svm.tuning import Tuner, target_spread
from svmcurves.kernels._scales import check_gamma

_SEARCH_SHARE = 0.7  # of max_time; the refit takes about as long as two points of the search
_MOST_DECADES = 300  # that a float can hold
_HAVE_GAMMA = "rbf", "poly", "sigmoid"


class Tuned(LibsvmFace):
    Cs: Any
    gammas: Any
    cv: Any
    search: str
    scoring: Any
    _untuned: type  # the estimator whose settings it chooses

    @property
    def best_estimator_(self) -> Any:
        """The same fitted model as an `SVC` or `SVR`, whose clone fits other rows at these settings."""
        self._require_fit()
        model, own = self._untuned(), self.get_params(deep=False)
        shared = {name: own[name] for name in model.get_params(deep=False) if name in own}
        model.set_params(**shared, **self.best_params_)
        of_search = {*own, "cv_results_", "best_params_", "best_score_", "best_index_", "n_splits_"}
        vars(model).update({name: value for name, value in vars(self).items() if name not in of_search})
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

    def _scoring(self) -> Scoring:
        raise NotImplementedError

    def _predictions(self, X: Any, y: Any, weights: Floats) -> Predictions:
        raise NotImplementedError

    def _used_gamma(self, design: Any) -> float | None:
        return self.best_params_.get("gamma") or super()._used_gamma(design)

    def _costs_in(self, trainer: Trainer) -> Callable[[Indices], Floats]:
        return trainer.costs.take

    def _options(self) -> Options:
        """C and gamma are only the units of the default grids."""
        checks.choice("search", self.search, ("walk", "all"))
        return self._options_at(1.0, "scale")

    def _tune(
        self, trainer: Trainer, y: ArrayLike, groups: Any, budget: Budget
    ) -> tuple[Trainer, Warm | None, Indices | None]:
        """The trainer at the best settings, a start for it, and a number for each row's group."""
        numbers = None if groups is None else splits.group_numbers(groups, trainer.design.X.shape[0])
        if splits.is_count(self.cv):
            found = splits.drawn_splits(self.cv, trainer, numbers, self._seed())
        else:
            found = splits.given_splits(self.cv, trainer, np.ravel(y), groups)
        folds, break_ties = SeededFolds(found, self._costs_in(trainer)), getattr(self, "break_ties", False)
        tuner = Tuner(trainer, self._axes(trainer), self._kernel, folds, self._scoring(), break_ties)
        own_budget = budget.share(_SEARCH_SHARE)
        own_budget.max_iterations = math.inf
        search = Search(tuner.axes, tuner.evaluate, own_budget)
        try:
            with one_blas_thread():  # loose folds magnify last bits, which depend on the number of threads
                tuner.run(search, tries_all=self.search == "all")
        except LimitReachedError:
            message = f"The search scored only {len(search.trials)} settings. {Status.TIME_LIMIT.advice}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        else:
            _warn_of_edges(search)
        self._record_search(tuner, search)
        return *tuner.chosen(search), numbers

    def _axes(self, trainer: Trainer) -> list[Axis]:
        """C is in units of the targets' spread, over a typical row's weight and its squared length."""
        weight = 10.0 ** round(math.log10(trainer.training.weights.mean()))
        unit = target_spread(trainer) / weight / trainer.typical_square()
        axes, scales = [Axis.of("C", self.Cs, grids.C_SPAN, unit)], trainer.design.scales
        if scales is None or not (isinstance(self.kernel, str) and self.kernel in _HAVE_GAMMA):
            if self.gammas is not None:
                raise DataError(
                    f"gammas are for the kernels {', '.join(_HAVE_GAMMA)}, not for {self.kernel!r}."
                )
            return axes
        scales.check_range()
        gammas = self.gammas
        if gammas is None and self.kernel == "poly" and self.coef0 == 0:  # gamma would only rescale C
            gammas = "scale"
        if isinstance(gammas, str) or np.iterable(gammas):
            listed = [gammas] if isinstance(gammas, str) else gammas
            gammas = [float(scales.gamma(check_gamma(one))) for one in listed]
        unit = float(scales.gamma("scale"))
        if self.kernel == "rbf" and (reach := unit * trainer.typical_distance() / 2):
            # A wild row or a column's offset shrinks "scale", though neither moves the other rows apart.
            unit *= 10.0 ** np.clip(math.floor(-math.log10(reach)), 0, _MOST_DECADES)
        return [*axes, Axis.of("gamma", gammas, grids.GAMMA_SPAN, unit)]

    def _record_search(self, tuner: Tuner, search: Search) -> None:
        """As `GridSearchCV` does, for the points that were scored."""
        points, self.n_splits_ = sorted(search.trials), len(tuner.folds.splits)
        trials, params = (
            [search.trials[point] for point in points],
            [tuner.settings(point) for point in points],
        )
        scores = np.array([trial.score for trial in trials])
        by_split = np.array([trial.split_scores for trial in trials]).reshape(-1, self.n_splits_)
        self.best_params_ = tuner.settings(search.best)
        self.cv_results_ = {
            "mean_fit_time": np.array([trial.seconds / self.n_splits_ for trial in trials]),
            **{f"param_{name}": np.array([one[name] for one in params]) for name in self.best_params_},
            "params": params,
            **{f"split{k}_test_score": column.copy() for k, column in enumerate(by_split.T)},
            "mean_test_score": scores,
            "std_test_score": np.ma.masked_invalid(by_split).std(axis=1).filled(np.nan),
            "rank_test_score": _ranks(scores),
        }
        self.best_index_ = points.index(search.best) if points else None
        self.best_score_ = search.trials[search.best].score if points else math.nan
        self.C_ = self.best_params_["C"]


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
