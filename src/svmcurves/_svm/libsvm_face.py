"""The arguments and attributes that scikit-learn's `SVC` and `SVR` have in common."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix, dense
from svmcurves._core.types import Floats
from svmcurves._solver.budget import Status
from svmcurves._solver.gram.precomputed import check_size
from svmcurves._solver.training import Fits
from svmcurves._svm import inputs
from svmcurves._svm.base import Estimator
from svmcurves._svm.design import Design, Options
from svmcurves._svm.machines import Machines
from svmcurves._svm.terms import linear_weights
from svmcurves.kernels import RBF, Polynomial
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._polynomial import LibsvmPolynomial
from svmcurves.kernels._sigmoid import LibsvmSigmoid

_KERNEL_NAMES = "rbf", "linear", "poly", "sigmoid", "precomputed"
_AIM = 1e-8  # the gap that a fit aims at, whatever its `tol`
_DEFAULT_TOL = 1e-3  # a user who asks for less cares about digits, so such a fit never settles
_FINISH_MEMORY = 2.0**30  # beside the cache: a small cache may cost time, but must not cost the result


class LibsvmFace(Estimator):
    C: float
    kernel: Any
    degree: int
    gamma: str | float
    coef0: float
    shrinking: bool
    cache_size: float
    n_support_: Any
    dual_coef_: Any

    @property
    def coef_(self) -> Matrix:
        """The weight of each column, for a linear kernel: one row, or one for each pair of classes."""
        self._require_fit()
        kernel = self._machines.kernel.series
        if kernel is None or kernel.degree != 1:
            raise AttributeError("coef_ is only available when using a linear kernel.")
        sign = -1 if len(getattr(self, "classes_", ())) > 2 else 1
        weights = linear_weights(self._machines, self.n_features_in_) * sign
        weights = _as_in_scikit_learn(weights) if sparse.issparse(self.support_vectors_) else dense(weights)
        np.asarray(weights.data if sparse.issparse(weights) else weights).setflags(write=False)
        return weights

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. `kernel__gamma` and the like change a setting of one of `svmcurves.kernels`."""
        own = {
            name.removeprefix("kernel__"): value
            for name, value in params.items()
            if name.startswith("kernel__")
        }
        if own and isinstance(kernel := params.get("kernel", self.kernel), Kernel):
            if unknown := set(own) - {one.name for one in fields(kernel)}:
                raise DataError(f"{kernel!r} has no setting {unknown.pop()!r}.")
            params = {name: value for name, value in params.items() if not name.startswith("kernel__")}
            params["kernel"] = replace(kernel, **own)
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed
        tags.input_tags.sparse = not self._is_precomputed
        return tags

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    @property
    def _is_callable(self) -> bool:
        return callable(self.kernel) and not isinstance(self.kernel, Kernel)

    def _options(self) -> Options:
        checks.flag("shrinking", self.shrinking)
        return self._options_at(checks.positive("C", self.C, allow_inf=True), self.gamma)

    def _options_at(self, C: float, gamma: str | float) -> Options:
        checks.flag("break_ties", getattr(self, "break_ties", False))
        probability = getattr(self, "probability", False)
        if not (isinstance(probability, str) and probability == "deprecated"):  # scikit-learn's False
            checks.flag("probability", probability)
        tol = checks.positive("tol", self.tol)
        cache = max(checks.positive("cache_size", self.cache_size), 1) * 2**20
        return Options(
            kernel=self._kernel(gamma),
            C=C,
            tolerance=min(tol, _AIM),
            memory=cache + max(cache, _FINISH_MEMORY),
            cache=cache,
            fair_gap=_DEFAULT_TOL if tol >= _DEFAULT_TOL else 0.0,
            fair_violation=min(tol, _DEFAULT_TOL),
            fewest_iterations=0,
            takes_indefinite=True,
        )

    def _kernel(self, gamma: str | float) -> Kernel | None:
        if isinstance(self.kernel, Kernel):
            given = {"gamma": gamma, "degree": self.degree, "coef0": self.coef0}
            for name, default in (("gamma", "scale"), ("degree", 3), ("coef0", 0.0)):
                if given[name] != default:
                    raise DataError(
                        f"{name} has no effect on {self.kernel!r}. Give a kernel its own settings; in a "
                        "search they are named like kernel__gamma."
                    )
            return self.kernel
        if isinstance(self.kernel, type):
            raise DataError(f"kernel is the class {self.kernel.__name__}. Call it: {self.kernel.__name__}().")
        if self._is_precomputed or self._is_callable:
            return None
        name = checks.choice("kernel, unless callable,", self.kernel, _KERNEL_NAMES)
        if name == "sigmoid":
            return LibsvmSigmoid(gamma, self.coef0)
        if name == "poly":
            return LibsvmPolynomial(self.degree, gamma, self.coef0)
        return RBF(gamma) if name == "rbf" else Polynomial(1)

    def _training_input(self, X: Any, y: Any) -> Any:
        self.__dict__.pop("_training_rows", None)
        if not self._is_callable:
            if self._is_precomputed and sparse.issparse(X):
                raise DataError("Sparse precomputed kernels are not supported. Pass X.toarray().")
            return super()._training_input(X, y)
        inputs.refuse_missing_outcomes(y, "labels" if is_classifier(self) else "targets")
        try:  # the rows are whatever the function takes, such as strings
            check_consistent_length(X, y)
            y = column_or_1d(y, warn=True)
            if is_classifier(self):
                check_classification_targets(y)
        except ValueError as error:
            raise DataError(str(error)) from None
        check_size(len(y))
        self._training_rows = X
        return self._call_kernel(X, len(y)), y

    def _new_input(self, X: Any) -> Matrix:
        if self._is_callable:
            return self._call_kernel(X, self.shape_fit_[0])
        X = super()._new_input(X)
        return dense(X) if self._is_precomputed else X

    def _call_kernel(self, X: Any, trained: int) -> Floats:
        values = np.asarray(dense(self.kernel(X, self._training_rows)))
        expected = X.shape[0] if hasattr(X, "shape") else len(X), trained
        if values.shape != expected or values.dtype.kind not in "biuf":
            raise DataError(
                f"The kernel function must return a matrix of real numbers with shape {expected}, one for "
                f"each pair of rows, which is square in fitting. It returned shape {values.shape} of "
                f"{values.dtype}."
            )
        if not np.isfinite(values).all():
            first, second = np.argwhere(~np.isfinite(values))[0]
            cause = "NaN" if np.isnan(values[first, second]) else "infinity"
            raise DataError(
                f"The kernel function returned {cause} for row {first} and training row {second}."
            )
        return values

    def _record(self, design: Design, machines: Machines, fits: Fits) -> None:
        super()._record(design, machines, fits)
        self.support_, self.n_support_ = self.support_.astype(np.int32), self.n_support_.astype(np.int32)
        self.fit_status_ = int(Status(fits.statuses.max()).is_limit)
        self.shape_fit_ = design.X.shape
        if self._is_callable:
            self.shape_fit_ = getattr(self._training_rows, "shape", design.X.shape[:1])
        if self._is_precomputed or self._is_callable:
            self.support_vectors_ = np.empty((0, 0))
        elif sparse.issparse(design.X):
            self.dual_coef_ = _as_in_scikit_learn(self.dual_coef_)
            self.support_vectors_ = _as_in_scikit_learn(self.support_vectors_)


def _as_in_scikit_learn(values: Matrix) -> Matrix:
    """Its sparse results are matrices, not arrays, and `*` means another product for them."""
    return sparse.csr_matrix(values)
