"""`PolynomialSVC`: the scikit-learn face of the solver."""

import hashlib
import math
import time
import warnings
from fractions import Fraction
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from svmcurves._core import checks
from svmcurves._core.errors import DataError, NotSeparableError
from svmcurves._core.kernel import Kernel
from svmcurves._core.types import Floats, Indices
from svmcurves._estimator import inputs
from svmcurves._estimator.machines import Machines, class_pairs
from svmcurves._solver.problem import Budget
from svmcurves._solver.rows import Matrix
from svmcurves._solver.solution import Solution
from svmcurves._solver.solve import solve
from svmcurves._solver.training_set import TrainingSet

MAX_CLASSES = 1000


class PolynomialSVC(ClassifierMixin, BaseEstimator):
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

    Attributes:
        objective_: The primal objective. With more than two classes, an array over the pairs.
        duality_gap_: The certified bound on the objective's relative excess over the optimum; likewise.
        margin_: The geometric margin 1/‖w‖; likewise.
        C_: The value of C that was used.
        classes_: As in `SVC`, and so are `support_`, `support_vectors_`, `n_support_`, `dual_coef_`,
            `intercept_`, `n_iter_`, `class_weight_`, `n_features_in_` and `feature_names_in_`.
    """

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

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to rows X and labels y. A weight of k is exactly k copies of the row, and 0 drops it.

        Raises:
            NotSeparableError: C is infinite and two classes cannot be separated.
        """
        limits = self._limits()
        self.__dict__.pop("_machines", None)  # a fit that fails must not leave the last one's model
        X, y = self._validate(X, y, reset=True)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = inputs.sample_weights(sample_weight, len(codes))
        self.class_weight_ = inputs.class_weights(self.class_weight, self.classes_, codes, weights)
        costs = weights * self.class_weight_[codes]
        kept = np.flatnonzero(costs)
        pairs = class_pairs(self._present_classes(codes[kept]))

        X = inputs.canonical(X)
        rows, columns = inputs.compact(X if len(kept) == len(codes) else X[kept], limits["memory"])
        kernel, C = inputs.kernel_and_cost(vars(self), rows, weights[kept], X.shape[1])
        self.C_ = math.inf if C is None or C > 2**1023 else float(C)
        fingerprint = _fingerprint(rows, codes[kept]) if self.warm_start else None
        starts = self._warm_starts(fingerprint, len(pairs))

        solutions, members, rounds = [], [], []
        for pair, start in zip(pairs, starts, strict=True):
            within = np.flatnonzero((codes[kept] == pair[0]) | (codes[kept] == pair[1]))
            members.append(kept[within])
            budget = Budget(**limits)
            part = rows if len(within) == len(kept) else rows[within]
            solutions.append(
                self._fit_pair(part, codes[members[-1]], costs[members[-1]], pair, C, kernel, budget, start)
            )
            rounds.append(budget.iterations)

        self._machines = Machines(kernel, tuple(solution.function for solution in solutions), pairs, columns)
        self._describe(X, codes, solutions, members)
        self.n_iter_ = np.array(rounds)
        self._last_fit = None
        if self.warm_start:
            scalable = [
                np.any(np.abs(s.dual) >= self.C_ * costs[m] * (1 - 1e-9))
                for s, m in zip(solutions, members, strict=True)
            ]
            self._last_fit = fingerprint, self.C_, [solution.dual for solution in solutions], scalable
        worst = max(solutions, key=lambda solution: solution.gap)
        if worst.trouble:
            message = f"The duality gap reached is {worst.gap:.1e}, above tol={self.tol:g}. {worst.trouble}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Decision values, shaped as `SVC` shapes them. With two classes, positive means `classes_[1]`."""
        decisions = self._decide(X)
        if len(self.classes_) == 2:
            return decisions[:, 0]
        if self.decision_function_shape == "ovo":
            return -decisions
        votes, sums = self._machines.votes(decisions, len(self.classes_))
        return np.asarray(votes + sums / (3 * (np.abs(sums) + 1)))

    def predict(self, X: Any) -> Any:
        """The class with the most votes. As in `SVC`, a tie goes to the first."""
        decisions = self._decide(X)
        if len(self.classes_) == 2:
            return self.classes_[(decisions[:, 0] > 0).astype(np.intp)]
        return self.classes_[self._machines.votes(decisions, len(self.classes_))[0].argmax(axis=1)]

    def monomial_weights(self) -> "pd.Series | pd.DataFrame":
        """The decision function's coefficient of each monomial, by names such as "1", "age" and "age^2 dose".

        With more than two classes there is a column for each pair, positive for its first class.
        """
        check_is_fitted(self)
        labels, weights = self._machines.monomial_weights(
            getattr(self, "feature_names_in_", None), self.n_features_in_
        )
        if len(self.classes_) == 2:
            return pd.Series(weights[:, 0], labels, name="weight")
        pairs = pd.MultiIndex.from_tuples([tuple(self.classes_[list(pair)]) for pair in self._machines.pairs])
        return pd.DataFrame(-weights, labels, pairs)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_machines")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _limits(self) -> dict[str, float]:
        checks.flag("fit_intercept", self.fit_intercept)
        checks.flag("warm_start", self.warm_start)
        checks.choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        unlimited = self.max_iter is None or self.max_iter == -1
        seconds = (
            math.inf if self.max_time is None else checks.positive("max_time", self.max_time, allow_inf=True)
        )
        return {
            "tolerance": checks.positive("tol", self.tol),
            "memory": checks.number("memory_mb", self.memory_mb, 1) * 2**20,
            "max_iterations": math.inf if unlimited else checks.integer("max_iter", self.max_iter, 1),
            "deadline": time.monotonic() + seconds,
        }

    def _validate(self, *data: Any, reset: bool) -> Any:
        # scikit-learn's checks take a fifth of a small fit, and plain arrays need none of them.
        if inputs.is_plain(*data) and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = data[0].shape[1]
            if data[0].shape[1] == self.n_features_in_:
                return data if reset else data[0]
        try:
            checked = validate_data(
                self, *data, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32]
            )
            if reset and checked[1].dtype.kind not in "biu":
                check_classification_targets(checked[1])
        except ValueError as error:
            raise DataError(str(error)) from None
        return checked

    def _present_classes(self, codes: Indices) -> Indices:
        present = np.flatnonzero(np.bincount(codes))
        if len(present) < 2:
            cause = "The labels hold" if len(self.classes_) < 2 else "The weights leave"
            raise DataError(f"{cause} only one class, and a classifier needs at least two.")
        if len(present) > MAX_CLASSES:
            raise DataError(
                f"The labels hold {len(present):,} classes; at most {MAX_CLASSES:,} are supported."
            )
        return present

    def _warm_starts(self, fingerprint: bytes | None, count: int) -> list[Any]:
        """The last duals. If some were at their bound, all are scaled with C, which keeps them there."""
        last = getattr(self, "_last_fit", None)
        if last is None or last[0] != fingerprint:
            return [None] * count
        ratio = self.C_ / last[1] if math.isfinite(self.C_) and math.isfinite(last[1]) else 1.0
        return [
            dual * (ratio if scalable or ratio < 1 else 1)
            for dual, scalable in zip(last[2], last[3], strict=True)
        ]

    def _fit_pair(
        self,
        rows: Matrix,
        codes: Indices,
        weights: Floats,
        pair: tuple[int, int],
        C: Fraction | None,
        kernel: Kernel,
        budget: Budget,
        start: Floats | None,
    ) -> Solution:
        data = TrainingSet.build(
            rows, np.where(codes == pair[1], 1.0, -1.0), weights, C, kernel, self.fit_intercept
        )
        try:
            return solve(data, budget, start)
        except NotSeparableError as error:
            first, second = self.classes_[list(pair)].tolist()
            raise NotSeparableError(f"Classes {first!r} and {second!r} are not separable. {error}") from None

    def _describe(self, X: Matrix, codes: Indices, solutions: list[Solution], members: list[Indices]) -> None:
        """Set the public attributes, in LIBSVM's layout and with its signs."""
        n_classes = len(self.classes_)
        sign = 1 if n_classes == 2 else -1
        dual = np.zeros((n_classes - 1, len(codes)))
        for (first, second), solution, rows in zip(self._machines.pairs, solutions, members, strict=True):
            dual[np.where(codes[rows] == first, second - 1, first), rows] = sign * solution.dual
        support = np.flatnonzero(dual.any(axis=0))
        self.support_ = support[np.argsort(codes[support], kind="stable")]
        self.support_vectors_ = X[self.support_]
        self.n_support_ = np.bincount(codes[support], minlength=n_classes)
        self.dual_coef_ = dual[:, self.support_]
        self.intercept_ = sign * np.array([solution.intercept for solution in solutions])
        measures = np.array([(solution.objective, solution.gap, solution.margin) for solution in solutions]).T
        self.objective_, self.duality_gap_, self.margin_ = (
            measures[:, 0].tolist() if n_classes == 2 else measures
        )

    def _decide(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._machines.decide(self._validate(X, reset=False), self._limits()["memory"])


def _fingerprint(rows: Matrix, codes: Indices) -> bytes:
    parts = (rows.data, rows.indices, rows.indptr) if sparse.issparse(rows) else (rows,)
    digest = hashlib.blake2b(codes.tobytes())
    for part in parts:
        digest.update(np.ascontiguousarray(part).data)
    return digest.digest()
