"""The classifier that `SVC` and `PolynomialSVC` share. Each of them only translates its own arguments."""

import hashlib
import math
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix, canonical
from svmcurves._core.types import Floats, Indices
from svmcurves._estimator import inputs, probabilities
from svmcurves._estimator.machines import Machines, pairs_of
from svmcurves._estimator.one_vs_one import fit_pairs
from svmcurves._estimator.threads import threads
from svmcurves._estimator.training import PairFits, Training
from svmcurves._solver.budget import Budget
from svmcurves._solver.gram.geometric import GeometricKernel, scale_kernel
from svmcurves._solver.gram.precomputed import PrecomputedKernel, places
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.progress import Progress
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._scales import RowScales

MAX_CLASSES = 1000


@dataclass(frozen=True)
class Options:
    """A face's arguments, checked."""

    kernel: Kernel | None  # None for a precomputed matrix
    C: float | None  # None for 1/E‖x‖²
    tolerance: float  # the gap to aim for
    memory: float
    cache: float = math.inf
    fewest_iterations: int = 1
    warm_start: bool = False
    break_ties: bool = False


def _has_probabilities(model: "Classifier") -> bool:
    if not model.probability or isinstance(model.probability, str):
        raise AttributeError("predict_proba is not available when probability=False.")
    return True


class Classifier(ClassifierMixin, BaseEstimator):
    """Minimizes ‖w‖²/2 + C Σ weight × hinge for each pair of classes."""

    class_weight: Any
    decision_function_shape: str
    fit_intercept: bool
    max_iter: int | None
    max_time: float | None
    probability: bool
    tol: float
    n_jobs: int | None
    verbose: bool | int
    _has_old_ties = False  # a model from a file of version 1 settles a value of exactly 0 as it did then

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to rows X and labels y. A weight of k is exactly k copies of the row, and 0 drops it.

        Raises:
            NotSeparableError: C is infinite and two classes cannot be separated.
        """
        return self._fit_groups(X, y, sample_weight, None)

    def _fit_groups(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, groups: Indices | None
    ) -> Self:
        """The rows of a group stay together in the folds that calibrate the probabilities."""
        options = self._options()
        with threads(self.n_jobs, self._budget(options)) as budget:
            fits = self._fit(X, y, sample_weight, groups, options, budget)
        if self.verbose and budget.progress is not None:
            budget.progress.say(
                f"Fitted {len(self.support_):,} support vectors, with a gap of {fits.gaps.max():.0e}"
            )
        self._warn_unless_certified(fits)
        return self

    def _fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: Indices | None,
        options: Options,
        budget: Budget,
    ) -> PairFits:
        self.__dict__.pop("_machines", None)  # a fit that fails must not leave the last one's model
        self.__dict__.pop("_has_old_ties", None)
        X, y = self._training_input(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = inputs.sample_weights(sample_weight, len(codes))
        self.class_weight_ = inputs.class_weights(self.class_weight, self.classes_, codes, weights)
        costs = weights * self.class_weight_[codes]
        kept = np.flatnonzero(costs)
        kept = kept[np.argsort(codes[kept], kind="stable")]
        self._present = self._present_classes(codes[kept])

        X = canonical(X)
        kernel, rows, columns, C = _standard_form(X, kept, weights[kept], options, self.fit_intercept)
        self.C_ = math.inf if C is None or C > 2**1023 else float(C)
        names, numbers = self.classes_[self._present].tolist(), np.searchsorted(self._present, codes[kept])
        training = Training(rows, numbers, costs[kept], names, C, kernel, self.fit_intercept, budget)
        fingerprint = _fingerprint(rows, codes[kept]) if options.warm_start else None
        calibrates = hasattr(self, "predict_proba")  # its folds get the other half of max_time
        first = replace(training, budget=budget.share(0.5)) if calibrates else training
        fits = fit_pairs(first, self._warm_start(fingerprint, training))
        self._last_fit = None if fingerprint is None else (fingerprint, self.C_, fits.duals, costs[kept])

        def machines_of(fits: PairFits, trained: Indices) -> tuple[Machines, Indices]:
            used = np.flatnonzero(fits.duals.any(axis=0) | fits.weights.any(axis=0))
            support = rows[trained[used]] if options.kernel is None else X[kept[trained[used]]]
            counts = np.bincount(numbers[trained[used]], minlength=len(names))
            parts = (
                counts,
                fits.weights[:, used],
                fits.intercepts,
                fits.precise,
                columns,
                sparse.issparse(rows),
            )
            return Machines(kernel.without_data(), support, *parts), used

        def judge(fits: PairFits, trained: Indices, asked: Indices) -> Floats:
            machines = machines_of(fits, trained)[0]
            blocks = machines.decide(X[kept[asked]], options.memory)
            return np.hstack(
                [
                    probabilities.against_rivals(machines, values, numbers[asked][part])
                    for part, values in blocks
                ]
            )

        self._sigmoids = None
        if calibrates:
            own = None if groups is None else groups[kept]
            self._sigmoids = probabilities.calibrate(training, fits, weights[kept], own, judge, self._seed())
        machines, used = machines_of(fits, np.arange(len(kept)))
        self._describe(X, machines, fits, kept[used], fits.duals[:, used])
        self._machines = machines
        return fits

    def decision_function(self, X: Any) -> Floats:
        """Decision values, shaped as scikit-learn shapes them.

        With two classes, positive means `classes_[1]`.
        """
        check_is_fitted(self)
        if len(self.classes_) == 2:
            return self._collect(X, lambda decisions: decisions[0])
        if self.decision_function_shape == "ovo":
            return self._collect(X, lambda decisions: -decisions.T)
        return self._collect(X, lambda decisions: self._for_all_classes(self._scores(decisions)))

    def predict(self, X: Any) -> Any:
        """The class with the most votes. As in LIBSVM, a zero is a vote for the later class of its pair."""
        check_is_fitted(self)
        break_ties = self._options().break_ties
        if break_ties and self.decision_function_shape == "ovo":
            raise DataError("break_ties must be False when decision_function_shape is 'ovo'.")

        def winners(decisions: Floats) -> Indices:
            if len(decisions) == 1:
                return np.asarray(decisions[0] > 0 if self._has_old_ties else decisions[0] >= 0, np.intp)
            if break_ties:
                return np.asarray(self._scores(decisions).argmax(axis=1))
            return np.asarray(
                self._machines.by_class(decisions >= 0, of_earlier=decisions < 0).argmax(axis=1)
            )

        return self.classes_[self._present[self._collect(X, winners)]]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, with `probability=True`.

        Near a boundary the likeliest may not be `predict`'s.
        """
        check_is_fitted(self)
        if (sigmoids := self._sigmoids) is None:
            raise NotFittedError("predict_proba is not available when fitted with probability=False.")
        count = len(self._present)
        return self._collect(
            X, lambda values: self._for_all_classes(probabilities.couple(values, sigmoids, count))
        )

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):  # a class that the weights left out
            return np.asarray(np.log(self.predict_proba(X)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_machines")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _options(self) -> Options:
        raise NotImplementedError

    def _seed(self) -> int:
        return 0

    def _budget(self, options: Options) -> Budget:
        checks.flag("fit_intercept", self.fit_intercept)
        checks.choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        if not isinstance(self.verbose, bool | np.bool_):
            checks.integer("verbose", self.verbose, 0)
        rounds = seconds = math.inf
        if self.max_iter is not None and self.max_iter != -1:
            rounds = checks.integer("max_iter", self.max_iter, options.fewest_iterations)
        if self.max_time is not None:
            seconds = checks.positive("max_time", self.max_time, allow_inf=True)
        deadline, progress = time.monotonic() + seconds, Progress(verbose=bool(self.verbose))
        return Budget(options.tolerance, options.memory, options.cache, rounds, deadline, progress=progress)

    def _training_input(self, X: Any, y: Any) -> Any:
        return self._validate(X, y, reset=True)

    def _new_input(self, X: Any) -> Matrix:
        return self._validate(X, reset=False)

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
            # For labels that are text, scikit-learn does not say which argument has the gaps.
            unlabelled = reset and str(error) == "Input contains NaN"
            raise DataError(
                "y has missing labels (NaN). Drop those rows." if unlabelled else str(error)
            ) from None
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

    def _warm_start(self, fingerprint: bytes | None, training: Training) -> Floats | None:
        """The last duals.

        If some of a pair's were at their bound, all are scaled with C, which keeps them there.
        """
        last = getattr(self, "_last_fit", None)
        if last is None or last[0] != fingerprint:
            return None
        _, C, duals, costs = last
        ratio = self.C_ / C if math.isfinite(self.C_) and math.isfinite(C) else 1.0
        pairs = pairs_of(len(training.names))[training.codes].T
        bounded = np.isin(pairs, pairs[np.abs(duals) >= C * costs * (1 - 1e-9)])
        return np.asarray(duals * np.where(bounded | (ratio < 1), ratio, 1))

    def _describe(
        self, X: Matrix, machines: Machines, fits: PairFits, support: Indices, duals: Floats
    ) -> None:
        """Set the public attributes, in LIBSVM's layout and with its signs."""
        count = len(self.classes_)
        sign = 1 if count == 2 else -1
        self.support_, self.support_vectors_ = support, machines.support
        self.n_support_ = np.zeros(count, int)
        self.n_support_[self._present] = machines.counts
        own = np.repeat(np.arange(len(self._present)), machines.counts)
        rivals = np.arange(len(duals))[:, None]
        rivals = self._present[rivals + (rivals >= own)]
        self.dual_coef_ = np.zeros((count - 1, len(support)))
        np.put_along_axis(self.dual_coef_, rivals - (rivals > self._present[own]), sign * duals, axis=0)
        self.intercept_, self.n_iter_ = sign * fits.intercepts, fits.rounds
        with np.errstate(divide="ignore", over="ignore"):
            measures = np.array([fits.objectives, fits.gaps, 1 / fits.norms])
        self.objective_, self.duality_gap_, self.margin_ = measures[:, 0].tolist() if count == 2 else measures

    def _warn_unless_certified(self, fits: PairFits) -> None:
        short = [
            pair for pair, outcome in fits.outcomes.items() if outcome.is_limit or fits.gaps[pair] > self.tol
        ]
        if short:
            worst = max(short, key=lambda pair: fits.gaps[pair])
            gap, outcome = fits.gaps[worst], fits.outcomes[worst]
            above = f", above tol={self.tol:g}" * bool(gap > self.tol)
            message = f"The duality gap reached is {gap:.1e}{above}. {outcome.value}"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _collect(self, X: Any, reduce: Callable[[Floats], Floats]) -> Floats:
        """`reduce` of each block's decision values, so that those of all pairs and rows are never held at
        once.
        """
        X, result = self._new_input(X), None
        blocks: Iterator[tuple[slice, Floats]] = self._machines.decide(X, self._options().memory)
        for part, decisions in blocks:
            found = reduce(decisions)
            if result is None:
                result = np.empty((X.shape[0], *found.shape[1:]), found.dtype)
            result[part] = found
        if result is None:
            raise DataError("X has no rows.")
        return result

    def _scores(self, decisions: Floats) -> Floats:
        """Votes, with the summed decision values squeezed into ±1/3 to order the ties."""
        later = decisions >= 0 if self._has_old_ties else decisions > 0
        votes = self._machines.by_class(later, of_earlier=~later)
        sums = self._machines.by_class(decisions, of_earlier=-decisions)
        return np.asarray(votes + sums / (3 * (np.abs(sums) + 1)))

    def _for_all_classes(self, values: Floats) -> Floats:
        """With zeros for the classes that the weights left out."""
        full = np.zeros((len(values), len(self.classes_)))
        full[:, self._present] = values
        return full


def _standard_form(
    X: Matrix, kept: Indices, weights: Floats, options: Options, fit_intercept: bool
) -> tuple[ScaledKernel, Matrix, Indices | None, Fraction | None]:
    """The kernel, the kept rows as it takes them, the columns in use, and C (None for the hard margin)."""
    C = None if options.C is None or math.isinf(options.C) else Fraction(options.C)
    if options.kernel is None:
        return PrecomputedKernel.of(X), places(X.shape[0])[kept], None, C
    rows, columns = inputs.compact(X[kept], options.memory)
    scales = RowScales(rows, weights, X.shape[1])
    kernel = scale_kernel(options.kernel, scales, fit_intercept=fit_intercept)
    if columns is not None and isinstance(kernel, GeometricKernel):
        rows = inputs.with_empty_column(rows)
    return kernel, kernel.standard_form(rows), columns, 1 / scales.mean_square if options.C is None else C


def _fingerprint(rows: Matrix, codes: Indices) -> bytes:
    parts = (rows.data, rows.indices, rows.indptr) if sparse.issparse(rows) else (rows,)
    digest = hashlib.blake2b(codes.tobytes())
    for part in parts:
        digest.update(np.ascontiguousarray(part).data)
    return digest.digest()
