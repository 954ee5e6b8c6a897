"""`PolynomialSVC`: the classifier with the paper's kernel, or LIBSVM's."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.types import Indices
from svmcurves._solver.batch import Warm
from svmcurves._solver.budget import Budget
from svmcurves._solver.formulations import Classification
from svmcurves._solver.training import Fits, warm_start
from svmcurves._svm.svc import SVC
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._polynomial import LibsvmPolynomial, Polynomial


class PolynomialSVC(SVC):
    """A polynomial support vector classifier that proves how close it is to the optimum.

    It minimizes ‖w‖²/2 + C Σ weight × hinge. Many classes are fitted one against one.

    Args:
        degree: The polynomial's degree, from 1 to 20.
        mapping: The paper's kernel Σ_k a^(2k−2) (x·y)^k, with a² = 1/E‖x‖² ("normalized"), a = 1
            ("unnormalized") or the given number a.
        gamma: If given, the kernel is LIBSVM's (gamma x·y + coef0)^degree instead. A number, or
            "scale" or "auto" as in `SVC`.
        coef0: For LIBSVM's kernel; 0 unless given.
        C: `inf` is the hard margin. "auto" is 1/E‖x‖², or 1 when `gamma` is given.
        fit_intercept: Whether to fit an unpenalized intercept.
        class_weight: "balanced", or a dictionary of factors for the classes.
        tol: The relative duality gap to certify. A fit that cannot gives a `ConvergenceWarning`.
        max_iter: A limit on the solver's rounds for each pair of classes. None or −1 sets none.
        max_time: A limit on the whole fit, in seconds.
        memory_mb: The budget for working arrays in fitting and predicting, besides copies of the data.
        warm_start: Start from the last solution when the rows and labels are the same.
        decision_function_shape: "ovr" or "ovo", as in `SVC`.
        probability: Also fit `predict_proba`, by five-fold cross-validation.
        n_jobs: Threads for fitting, as in `SVC`.
        verbose: Print the fit's progress.

    Attributes:
        objective_: The primal objective. With more than two classes, an array over the pairs.
        duality_gap_: The certified bound on the objective's relative excess over the optimum; likewise.
        margin_: The geometric margin 1/‖w‖; likewise.
        C_: The value of C that was used.
        classes_: As in `SVC`, and so are `support_`, `support_vectors_`, `n_support_`, `dual_coef_`,
            `intercept_`, `n_iter_`, `class_weight_`, `n_features_in_` and `feature_names_in_`.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> model = PolynomialSVC(degree=2, C=1).fit(X[::2], y[::2])
        >>> round(model.score(X[1::2], y[1::2]), 2)
        0.97
    """

    kernel = "poly"
    break_ties = False
    _fewest_rounds = 1
    _has_sparse_attributes = False
    _last_fit: tuple[bytes, Fits] | None = None  # for a warm start, with a hash of its rows

    def __init__(
        self,
        *,
        degree: int = 3,
        mapping: str | float = "normalized",
        gamma: str | float | None = None,
        coef0: float | None = None,
        C: str | float = "auto",
        fit_intercept: bool = True,
        class_weight: str | dict[Any, float] | None = None,
        tol: float = 1e-8,
        max_iter: int | None = None,
        max_time: float | None = None,
        memory_mb: float = 1024,
        warm_start: bool = False,
        decision_function_shape: str = "ovr",
        probability: bool = False,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.degree = degree
        self.mapping = mapping
        self.gamma = gamma
        self.coef0 = coef0
        self.C = C
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.memory_mb = memory_mb
        self.warm_start = warm_start
        self.decision_function_shape = decision_function_shape
        self.probability = probability
        self.n_jobs = n_jobs
        self.verbose = verbose

    def monomial_weights(self) -> "pd.Series | pd.DataFrame":
        """The decision function's coefficient of each monomial, by names such as "1", "age" and "age^2 dose".

        With more than two classes there is a column for each pair, positive for its first class.
        """
        self._require_fit()
        names = getattr(self, "feature_names_in_", None)
        labels, weights = self._machines.named_weights(names, self.n_features_in_)
        if len(self.classes_) == 2:
            return pd.Series(weights[:, 0], labels, name="weight")
        pairs = pd.MultiIndex.from_arrays(
            [self.classes_[self._present[side]] for side in self._machines.pairs]
        )
        return pd.DataFrame(-weights, labels, pairs)

    def _checked_C(self) -> float | None:
        if not isinstance(self.C, str):
            return super()._checked_C()
        checks.choice("C, unless a number,", self.C, ["auto"])
        return None if self.gamma is None else 1.0

    def _checked_kernel(self) -> Kernel:
        if self.gamma is None:
            if self.coef0 is not None:
                raise DataError(
                    "coef0 belongs to LIBSVM's kernel. Give gamma as well; SVC's default is gamma='scale'."
                )
            return Polynomial(self.degree, self.mapping)
        if checks.mapping(self.mapping) != "normalized":
            raise DataError("gamma selects LIBSVM's kernel, and mapping the paper's. Give only one of them.")
        kernel = LibsvmPolynomial(self.degree, self.gamma, 0.0 if self.coef0 is None else self.coef0)
        is_absorbed = kernel.degree == 1 and self.fit_intercept
        if kernel.coef0 < 0 and not is_absorbed:
            raise DataError(
                "A negative coef0 gives an indefinite kernel, for which no weights or margin exist. Use "
                "coef0 >= 0, or SVC."
            )
        return kernel

    def _budget(self) -> Budget:
        memory = checks.number("memory_mb", self.memory_mb, 1) * 2**20
        return Budget(tolerance=checks.positive("tol", self.tol), memory=memory)

    def _train(
        self, training: Classification, budget: Budget, warm: Warm | None, groups: Indices | None
    ) -> Fits:
        fingerprint = _fingerprint(training) if checks.flag("warm_start", self.warm_start) else None
        if self._last_fit is not None and self._last_fit[0] == fingerprint:
            warm = warm_start(self._last_fit[1], training.costs)
        fits = super()._train(training, budget, warm, groups)
        self._last_fit = None if fingerprint is None else (fingerprint, fits)
        return fits


def _fingerprint(training: Classification) -> bytes:
    rows, codes = training.rows, training.outcomes
    parts = (rows.data, rows.indices, rows.indptr) if sparse.issparse(rows) else (rows,)
    digest = hashlib.blake2b(codes.tobytes())
    for part in parts:
        digest.update(np.ascontiguousarray(part).data)
    return digest.digest()
