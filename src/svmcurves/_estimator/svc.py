"""`SVC`: the classifier under scikit-learn's arguments."""

from dataclasses import fields, replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix, dense
from svmcurves._core.types import Floats, Indices
from svmcurves._estimator.classifier import Classifier, Options
from svmcurves._estimator.machines import Machines
from svmcurves._estimator.terms import linear_weights
from svmcurves._estimator.training import PairFits
from svmcurves._solver.gram.precomputed import check_size
from svmcurves._solver.gram.series import ScaledSeries
from svmcurves.kernels import RBF, Polynomial
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._polynomial import LibsvmPolynomial

# scikit-learn's `tol` bounds a gradient, and its fits often end far closer to the optimum than that suggests.
_WIDEST_GAP = 1e-8
_LEAST_MEMORY = 2.0**30  # for the exact finish: a small cache may cost time, but must not cost the result


class SVC(Classifier):
    """A support vector classifier with scikit-learn's arguments, which proves how close it is to the optimum.

    Args:
        C: The weight of the hinge loss. `inf` is the hard margin.
        kernel: "rbf", "linear", "poly", "precomputed", one of `svmcurves.kernels`, or a function that takes
            two sets of rows and returns their kernel matrix. It must be positive semidefinite.
        degree: For "poly", from 1 to 20.
        gamma: For "rbf" and "poly": a positive number, "scale" or "auto".
        coef0: For "poly".
        shrinking: Has no effect: the solver always works on the rows that matter, and checks the others.
        probability: Also fit `predict_proba`, by five-fold cross-validation.
        tol: The relative duality gap above which a fit warns. The solver aims at 1e-8 if that is smaller.
        cache_size: Megabytes for kernel values that are kept between rounds.
        class_weight: "balanced", or a dictionary of factors for the classes.
        verbose: Print the fit's progress.
        max_iter: A limit on the solver's rounds for each pair of classes. −1 sets none.
        decision_function_shape: "ovr" for one column a class, or "ovo" for one a pair.
        break_ties: Settle tied votes by the decision values, and not by the order of the classes.
        random_state: Draws the folds for `probability`. None always gives the same folds.
        fit_intercept: Whether to fit an unpenalized intercept.
        max_time: A limit on the whole fit, in seconds. The pairs of classes share it.
        n_jobs: Threads for fitting; −1 is all cores. Any number gives the same model. None leaves threads
            to the BLAS library.

    Attributes:
        objective_: The primal objective. With more than two classes, an array over the pairs.
        duality_gap_: The certified bound on the objective's relative excess over the optimum; likewise.
        margin_: The geometric margin 1/‖w‖; likewise.
        classes_: As in scikit-learn, and so are the other attributes.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> model = SVC(kernel="rbf", C=10).fit(X[::2], y[::2])
        >>> round(model.score(X[1::2], y[1::2]), 2), bool(model.duality_gap_.max() <= 1e-8)
        (0.97, True)
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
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
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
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

    @property
    def coef_(self) -> Matrix:
        """The weight of each column, for a linear kernel: one row for each pair of classes."""
        check_is_fitted(self)
        kernel = self._machines.kernel
        if not isinstance(kernel, ScaledSeries) or kernel.degree != 1:
            raise AttributeError("coef_ is only available when using a linear kernel.")
        weights = linear_weights(self._machines, self.n_features_in_) * (1 if len(self.classes_) == 2 else -1)
        weights = _as_in_scikit_learn(weights) if sparse.issparse(self.support_vectors_) else dense(weights)
        np.asarray(weights.data if sparse.issparse(weights) else weights).setflags(write=False)
        return weights

    def set_params(self, **params: Any) -> "SVC":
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
        if not (
            isinstance(self.probability, str) and self.probability == "deprecated"
        ):  # scikit-learn's False
            checks.flag("probability", self.probability)
        cache = max(checks.positive("cache_size", self.cache_size), 1) * 2**20
        return Options(
            kernel=self._kernel(),
            C=checks.positive("C", self.C, allow_inf=True),
            tolerance=min(checks.positive("tol", self.tol), _WIDEST_GAP),
            memory=max(cache, _LEAST_MEMORY),
            cache=cache,
            fewest_iterations=0,
            break_ties=checks.flag("break_ties", self.break_ties),
        )

    def _seed(self) -> int:
        if self.random_state is None:
            return 0
        if isinstance(self.random_state, Integral):
            return checks.integer("random_state", self.random_state, 0)
        try:
            return int(check_random_state(self.random_state).randint(2**31 - 1))
        except ValueError as error:
            raise DataError(f"random_state: {error}.") from None

    def _kernel(self) -> Kernel | None:
        if isinstance(self.kernel, Kernel):
            for name, default in (("gamma", "scale"), ("degree", 3), ("coef0", 0.0)):
                if getattr(self, name) != default:
                    raise DataError(
                        f"{name} has no effect on {self.kernel!r}. Give a kernel its own settings; in a "
                        "search they are named like kernel__gamma."
                    )
            return self.kernel
        if isinstance(self.kernel, type):
            raise DataError(f"kernel is the class {self.kernel.__name__}. Call it: {self.kernel.__name__}().")
        if self._is_precomputed or self._is_callable:
            return None
        if self.kernel == "sigmoid":
            raise DataError(
                "kernel='sigmoid' is indefinite, so no margin or optimum exists. Use 'rbf', or "
                "svmcurves.kernels.NeuralTangent() for a neural network's kernel."
            )
        name = checks.choice(
            "kernel, unless callable,", self.kernel, ("rbf", "linear", "poly", "precomputed")
        )
        if name == "poly":
            return LibsvmPolynomial(self.degree, self.gamma, self.coef0)
        return RBF(self.gamma) if name == "rbf" else Polynomial(1)

    def _training_input(self, X: Any, y: Any) -> Any:
        self.__dict__.pop("_training_rows", None)
        if not self._is_callable:
            if self._is_precomputed and sparse.issparse(X):
                raise DataError("Sparse precomputed kernels are not supported. Pass X.toarray().")
            return super()._training_input(X, y)
        try:  # the rows are whatever the function takes, such as strings
            check_consistent_length(X, y)
            y = column_or_1d(y, warn=True)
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
                "each "
                f"pair of rows, which is square in fitting. It returned shape {values.shape} of "
                f"{values.dtype}."
            )
        if not np.isfinite(values).all():
            first, second = np.argwhere(~np.isfinite(values))[0]
            cause = "NaN" if np.isnan(values[first, second]) else "infinity"
            raise DataError(
                f"The kernel function returned {cause} for row {first} and training row {second}."
            )
        return values

    def _describe(
        self, X: Matrix, machines: Machines, fits: PairFits, support: Indices, duals: Floats
    ) -> None:
        super()._describe(X, machines, fits, support, duals)
        self.support_, self.n_support_ = self.support_.astype(np.int32), self.n_support_.astype(np.int32)
        self.fit_status_ = int(any(outcome.is_limit for outcome in fits.outcomes.values()))
        self.shape_fit_ = getattr(self._training_rows, "shape", X.shape[:1]) if self._is_callable else X.shape
        if self._is_precomputed or self._is_callable:
            self.support_vectors_ = np.empty((0, 0))
        elif sparse.issparse(X):
            self.dual_coef_ = _as_in_scikit_learn(self.dual_coef_)
            self.support_vectors_ = _as_in_scikit_learn(self.support_vectors_)


def _as_in_scikit_learn(values: Matrix) -> Matrix:
    """Its sparse results are matrices, not arrays, and `*` means another product for them."""
    return sparse.csr_matrix(values)
