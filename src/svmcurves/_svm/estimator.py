"""What every estimator shares: scikit-learn's arguments, the budget of a fit, and its record."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svmcurves._core import checks
from svmcurves._core.blas_threads import one_blas_thread
from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix, dense
from svmcurves._core.types import Floats
from svmcurves._solver.budget import Budget, Progress, Status
from svmcurves._solver.training import Fits, TrainingSet
from svmcurves._svm import inputs
from svmcurves._svm.export import to_sklearn
from svmcurves._svm.graph import estimator_graph
from svmcurves._svm.machines import Machines
from svmcurves.kernels import RBF, Polynomial
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._polynomial import LibsvmPolynomial
from svmcurves.kernels._sigmoid import LibsvmSigmoid

_KERNEL_NAMES = "rbf", "linear", "poly", "sigmoid", "precomputed"
_AIM = 1e-8  # the gap that a fit aims at, whatever its `tol`
_DEFAULT_TOL = 1e-3  # a user who asks for less cares about digits, so such a fit never settles
_FINISH_MEMORY = 2.0**30  # beside the cache: a small cache may cost time, but must not cost the result


class Estimator(BaseEstimator):
    """`SVC` and `SVR` add the outcomes, and the steps of a fit."""

    C: Any
    kernel: Any
    degree: int
    gamma: Any
    coef0: Any
    cache_size: float
    fit_intercept: bool
    max_iter: int | None
    max_time: float | None
    tol: float
    n_jobs: int | None
    verbose: bool | int
    n_support_: Any
    dual_coef_: Any
    _machines: Machines

    _fewest_rounds = 0  # that `max_iter` may be
    _has_sparse_attributes = True  # after a fit to sparse rows, as scikit-learn's has

    @property
    def coef_(self) -> Matrix:
        """The weight of each column, for a linear kernel: one row, or one for each pair of classes."""
        self._require_fit()
        series = self._machines.kernel.series
        if series is None or series.degree != 1:
            raise AttributeError("coef_ is only available when using a linear kernel.")
        weights = self._machines.linear_weights(self.n_features_in_)
        if self._has_many_classes:  # LIBSVM's functions are positive for the earlier class
            weights = -weights
        if sparse.issparse(self.support_vectors_):
            weights = sparse.csr_matrix(weights)
            weights.data.setflags(write=False)
            return weights
        weights = dense(weights)
        weights.setflags(write=False)
        return weights

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. `kernel__gamma` and the like change a setting of one of `svmcurves.kernels`."""
        kernel = params.get("kernel", self.kernel)
        names = [name for name in params if name.startswith("kernel__")]
        if names and isinstance(kernel, Kernel):
            changes = {name.removeprefix("kernel__"): params.pop(name) for name in names}
            if unknown := set(changes) - {one.name for one in fields(kernel)}:
                raise DataError(f"{kernel!r} has no setting {unknown.pop()!r}.")
            params["kernel"] = replace(kernel, **changes)
        super().set_params(**params)
        return self

    def to_sklearn(self) -> Any:
        """A fitted `sklearn.svm.SVC` or `SVR` with the same predictions, which needs nothing from svmcurves.

        Raises:
            DataError: scikit-learn lacks the kernel, or cannot sum this model's terms exactly enough.
        """
        self._require_fit()
        return to_sklearn(self)

    def to_onnx(self) -> Any:
        """The model as an `onnx.ModelProto`, from ordinary operators in double precision.

        Its input is `X`, and its outputs are `prediction` and, if the model has them, `probabilities`.

        Raises:
            DataError: ONNX cannot express the kernel, or cannot sum this model's terms exactly enough.
        """
        self._require_fit()
        return estimator_graph(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_machines")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed
        tags.input_tags.sparse = not self._is_precomputed
        return tags

    # The arguments

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    @property
    def _is_callable(self) -> bool:
        return callable(self.kernel) and not isinstance(self.kernel, Kernel)

    def _checked_C(self) -> float | None:
        """None stands for 1/E‖x‖²."""
        return checks.positive("C", self.C, allow_inf=True)

    def _checked_kernel(self) -> Kernel | None:
        return self._kernel_at(self.gamma)

    def _kernel_at(self, gamma: str | float) -> Kernel | None:
        """None stands for a matrix, which is given or comes from a function."""
        if isinstance(self.kernel, Kernel):
            return self._kernel_object(gamma)
        if isinstance(self.kernel, type):
            raise DataError(f"kernel is the class {self.kernel.__name__}. Call it: {self.kernel.__name__}().")
        if self._is_precomputed or self._is_callable:
            return None
        name = checks.choice("kernel, unless callable,", self.kernel, _KERNEL_NAMES)
        if name == "rbf":
            return RBF(gamma)
        if name == "sigmoid":
            return LibsvmSigmoid(gamma, self.coef0)
        if name == "poly":
            return LibsvmPolynomial(self.degree, gamma, self.coef0)
        return Polynomial(1)

    def _kernel_object(self, gamma: str | float) -> Kernel:
        kernel: Kernel = self.kernel
        unused = ("gamma", gamma, "scale"), ("degree", self.degree, 3), ("coef0", self.coef0, 0.0)
        for name, given, default in unused:
            if given != default:
                raise DataError(
                    f"{name} has no effect on {self.kernel!r}. Give a kernel its own settings; in a "
                    "search they are named like kernel__gamma."
                )
        return kernel

    def _budget(self) -> Budget:
        """The accuracy and the memory of a fit."""
        checks.flag("shrinking", getattr(self, "shrinking", True))
        tol = checks.positive("tol", self.tol)
        cache = max(checks.positive("cache_size", self.cache_size), 1) * 2**20
        return Budget(
            tolerance=min(tol, _AIM),
            fair_gap=_DEFAULT_TOL if tol >= _DEFAULT_TOL else 0.0,
            fair_violation=min(tol, _DEFAULT_TOL),
            memory=cache + max(cache, _FINISH_MEMORY),
            cache=cache,
        )

    def _settings(self, budget: Budget) -> dict[str, Any]:
        """The checked arguments that a `TrainingSet` takes."""
        return {
            "C": self._checked_C(),
            "kernel": self._checked_kernel(),
            "fit_intercept": checks.flag("fit_intercept", self.fit_intercept),
            "memory": budget.memory,
        }

    @contextmanager
    def _fitting(self) -> Iterator[Budget]:
        """The budget of one fit, whose clock starts now."""
        budget = self._budget()
        if not isinstance(self.verbose, bool | np.bool_):
            checks.integer("verbose", self.verbose, 0)
        if self.max_iter is not None and self.max_iter != -1:
            budget.max_iterations = checks.integer("max_iter", self.max_iter, self._fewest_rounds)
        if self.max_time is not None:
            budget.deadline = time.monotonic() + checks.positive("max_time", self.max_time, allow_inf=True)
        budget.progress = Progress(verbose=bool(self.verbose))
        self.__dict__.pop("_machines", None)  # a fit that fails must not leave the last one's model
        with _threads(self.n_jobs, budget) as shared:
            yield shared
        if self.verbose:
            gap = np.max(self.duality_gap_)
            budget.progress.say(f"Fitted {len(self.support_):,} support vectors, with a gap of {gap:.0e}")

    def _seed(self) -> int:
        """For drawing folds. Without a `random_state`, they are always the same."""
        state = getattr(self, "random_state", None)
        if state is None or isinstance(state, Integral):
            return 0 if state is None else checks.integer("random_state", state, 0)
        try:
            return int(check_random_state(state).randint(2**31 - 1))
        except ValueError as error:
            raise DataError(f"random_state: {error}.") from None

    # The inputs

    def _training_input(self, X: Any, y: Any) -> Any:
        """The checked rows and outcomes. For a kernel function, the rows become their matrix."""
        self.__dict__.pop("_training_rows", None)
        if self._is_callable:
            y = inputs.outcomes_of_any_rows(X, y, has_classes=is_classifier(self))
            self._training_rows = X
            return inputs.kernel_matrix(self.kernel, X, X, len(y)), y
        if self._is_precomputed and sparse.issparse(X):
            raise DataError("Sparse precomputed kernels are not supported. Pass X.toarray().")
        return self._validate(X, y, reset=True)

    def _new_input(self, X: Any) -> Matrix:
        if self._is_callable:
            return inputs.kernel_matrix(self.kernel, X, self._training_rows, self.shape_fit_[0])
        X = self._validate(X, reset=False)
        return dense(X) if self._is_precomputed else X

    def _validate(self, *data: Any, reset: bool) -> Any:
        has_classes = is_classifier(self)
        # scikit-learn's checks take a fifth of a small fit, and plain arrays need none of them.
        if inputs.is_plain(*data, has_classes=has_classes) and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = data[0].shape[1]
            if data[0].shape[1] == self.n_features_in_:
                return data if reset else data[0]
        if reset:
            inputs.refuse_missing_outcomes(data[1], has_classes=has_classes)
        try:
            checked = validate_data(
                self, *data, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32]
            )
            if reset and has_classes and checked[1].dtype.kind not in "biu":
                check_classification_targets(checked[1])
        except ValueError as error:
            raise DataError(f"{error}{inputs.advice_on_text(data[0])}") from None
        return checked

    # The fitted model

    def _record(self, training: TrainingSet, fits: Fits, machines: Machines) -> None:
        """Set the attributes that every estimator has, once `dual_coef_` is there."""
        self.support_ = training.kept[fits.support].astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if training.kernel is None else machines.support
        self.objective_ = self._by_machine(fits.objectives)
        self.duality_gap_ = self._by_machine(fits.gaps)
        self.gamma_ = training.gamma
        self.fit_status_ = int(Status(fits.statuses.max()).is_limit)
        self.shape_fit_ = training.X.shape
        if self._is_callable:
            self.shape_fit_ = getattr(self._training_rows, "shape", training.X.shape[:1])
        self._match_sparse_types()
        self._machines = machines

    def _match_sparse_types(self) -> None:
        """scikit-learn's sparse results are matrices, not arrays, and `*` means another product for them."""
        if self._has_sparse_attributes and sparse.issparse(self.support_vectors_):
            self.dual_coef_ = sparse.csr_matrix(self.dual_coef_)
            self.support_vectors_ = sparse.csr_matrix(self.support_vectors_)

    @property
    def _has_many_classes(self) -> bool:
        return len(getattr(self, "classes_", ())) > 2

    def _by_machine(self, values: Floats) -> Any:
        """A number, or with more than two classes an array over the pairs."""
        return values if self._has_many_classes else float(values[0])

    def _warn_unless_certified(self, fits: Fits) -> None:
        """At the line that called `fit`."""
        short = (fits.statuses > Status.SETTLED.value).nonzero()[0].tolist()
        if not short:
            return
        worst = max(short, key=lambda pair: (Status(int(fits.statuses[pair])).is_limit, fits.gaps[pair]))
        gap, status = fits.gaps[worst], Status(int(fits.statuses[worst]))
        if math.isnan(gap):
            message = "No duality gap can be certified."
        elif gap > self.tol:
            message = f"The duality gap reached is {gap:.1e}, above tol={self.tol:g}."
        elif status.is_limit:
            message = f"The duality gap reached is {gap:.1e}."
        else:
            return
        warnings.warn(f"{message} {status.advice}", ConvergenceWarning, stacklevel=3)

    def _require_fit(self) -> None:
        """As scikit-learn's `check_is_fitted`, which takes as long as predicting a row."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call fit first.")

    def _collect(self, X: Any, reduce: Callable[[Floats], Floats]) -> Floats:
        """`reduce` of each block's decision values, so that those of all rows are never held at once."""
        self._require_fit()
        X, result = self._new_input(X), None
        for part, decisions in self._machines.decide(X, self._budget().memory):
            found = reduce(decisions)
            if result is None:
                result = np.empty((X.shape[0], *found.shape[1:]), found.dtype)
            result[part] = found
        if result is None:
            raise DataError("X has no rows.")
        return result


@contextmanager
def _threads(n_jobs: int | None, budget: Budget) -> Iterator[Budget]:
    """BLAS's sums depend on its thread count. With that held at one, any `n_jobs` gives the same model."""
    if n_jobs is None:
        yield budget
        return
    if checks.integer("n_jobs", n_jobs, -1024, 1024) == 0:
        raise DataError("n_jobs must not be 0. Give a number of threads, or −1 for all cores.")
    count = effective_n_jobs(n_jobs)
    with one_blas_thread(), ThreadPoolExecutor(max(count - 1, 1)) as pool:
        yield replace(budget, pool=pool if count > 1 else None, threads=count)
