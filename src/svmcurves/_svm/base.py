"""What every estimator shares: its budget, its checked inputs and its record of the fit."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats
from svmcurves._solver.budget import Budget, Progress, Status
from svmcurves._solver.training import Fits
from svmcurves._svm import inputs
from svmcurves._svm.design import Design, Options
from svmcurves._svm.export import to_sklearn
from svmcurves._svm.machines import Machines
from svmcurves._svm.threads import threads


class Estimator(BaseEstimator):
    """A subclass translates its arguments in `_options`, and its `fit` names the formulation."""

    fit_intercept: bool
    max_iter: int | None
    max_time: float | None
    tol: float
    n_jobs: int | None
    verbose: bool | int
    _machines: Machines

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_machines")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def to_sklearn(self) -> Any:
        """A fitted `sklearn.svm.SVC` or `SVR` with the same predictions, which needs nothing from svmcurves.

        Raises:
            DataError: scikit-learn lacks the kernel, or cannot sum this model's terms exactly enough.
        """
        self._require_fit()
        return to_sklearn(self)

    def _options(self) -> Options:
        raise NotImplementedError

    def _used_gamma(self, design: Design) -> float | None:
        kernel = self._options().kernel
        return None if kernel is None or design.scales is None else kernel.gamma_on(design.scales)

    @contextmanager
    def _fitting(self, options: Options) -> Iterator[Budget]:
        """The budget of one fit, whose clock starts now."""
        checks.flag("fit_intercept", self.fit_intercept)
        if not isinstance(self.verbose, bool | np.bool_):
            checks.integer("verbose", self.verbose, 0)
        rounds = seconds = math.inf
        if self.max_iter is not None and self.max_iter != -1:
            rounds = checks.integer("max_iter", self.max_iter, options.fewest_iterations)
        if self.max_time is not None:
            seconds = checks.positive("max_time", self.max_time, allow_inf=True)
        progress = Progress(verbose=bool(self.verbose))
        budget = Budget(
            tolerance=options.tolerance,
            fair_gap=options.fair_gap,
            fair_violation=options.fair_violation,
            memory=options.memory,
            cache=options.cache,
            max_iterations=rounds,
            deadline=time.monotonic() + seconds,
            progress=progress,
        )
        self.__dict__.pop("_machines", None)  # a fit that fails must not leave the last one's model
        with threads(self.n_jobs, budget) as shared:
            yield shared
        if self.verbose:
            gap = np.max(self.duality_gap_)
            progress.say(f"Fitted {len(self.support_):,} support vectors, with a gap of {gap:.0e}")

    def _seed(self) -> int:
        """For drawing folds. Without a `random_state`, they are always the same."""
        state = getattr(self, "random_state", None)
        if state is None or isinstance(state, Integral):
            return 0 if state is None else checks.integer("random_state", state, 0)
        try:
            return int(check_random_state(state).randint(2**31 - 1))
        except ValueError as error:
            raise DataError(f"random_state: {error}.") from None

    def _training_input(self, X: Any, y: Any) -> Any:
        return self._validate(X, y, reset=True)

    def _new_input(self, X: Any) -> Matrix:
        return self._validate(X, reset=False)

    def _validate(self, *data: Any, reset: bool) -> Any:
        has_classes = is_classifier(self)
        # scikit-learn's checks take a fifth of a small fit, and plain arrays need none of them.
        if inputs.is_plain(*data, has_classes=has_classes) and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = data[0].shape[1]
            if data[0].shape[1] == self.n_features_in_:
                return data if reset else data[0]
        if reset:
            inputs.refuse_missing_outcomes(data[1], "labels" if has_classes else "targets")
        try:
            checked = validate_data(
                self, *data, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32]
            )
            if reset and has_classes and checked[1].dtype.kind not in "biu":
                check_classification_targets(checked[1])
        except ValueError as error:
            raise DataError(f"{error}{inputs.advice_on_text(data[0])}") from None
        return checked

    def _record(self, design: Design, machines: Machines, fits: Fits) -> None:
        """Set the attributes that every estimator has."""
        self.support_, self.support_vectors_ = design.kept[fits.support], machines.support
        self.objective_, self.duality_gap_ = self._by_machine(fits.objectives), self._by_machine(fits.gaps)
        self._machines = machines
        self.gamma_ = self._used_gamma(design)

    def _by_machine(self, values: Floats) -> Any:
        """A number, or with more than two classes an array over the pairs."""
        return float(values[0]) if len(getattr(self, "classes_", ())) <= 2 else values

    def _warn_unless_certified(self, fits: Fits, stacklevel: int) -> None:
        short = (fits.statuses > Status.SETTLED.value).nonzero()[0]
        if not len(short):
            return
        worst = max(
            short.tolist(), key=lambda one: (Status(int(fits.statuses[one])).is_limit, fits.gaps[one])
        )
        gap, status = fits.gaps[worst], Status(int(fits.statuses[worst]))
        if math.isnan(gap):
            message = "No duality gap can be certified."
        elif gap > self.tol:
            message = f"The duality gap reached is {gap:.1e}, above tol={self.tol:g}."
        elif status.is_limit:
            message = f"The duality gap reached is {gap:.1e}."
        else:
            return
        warnings.warn(f"{message} {status.advice}", ConvergenceWarning, stacklevel=stacklevel + 1)

    def _require_fit(self) -> None:
        """As scikit-learn's `check_is_fitted`, which takes as long as predicting a row."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call fit first.")

    def _collect(self, X: Any, reduce: Callable[[Floats], Floats]) -> Floats:
        """`reduce` of each block's decision values, so that those of all rows are never held at once."""
        self._require_fit()
        X, result = self._new_input(X), None
        for part, decisions in self._machines.decide(X, self._options().memory):
            found = reduce(decisions)
            if result is None:
                result = np.empty((X.shape[0], *found.shape[1:]), found.dtype)
            result[part] = found
        if result is None:
            raise DataError("X has no rows.")
        return result
