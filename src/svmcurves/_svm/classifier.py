"""The classifier that `SVC` and `PolynomialSVC` share. Each of them only translates its own arguments."""

import hashlib
import math
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.batch import Warm
from svmcurves._solver.budget import Budget
from svmcurves._solver.training import Fits, warm_start
from svmcurves._svm import inputs, probabilities
from svmcurves._svm.base import Estimator
from svmcurves._svm.design import Design, Options
from svmcurves._svm.machines import Machines, least_margins, pairs_of
from svmcurves._svm.trainer import Trainer

MAX_CLASSES = 1000
_FIT_SHARE = 0.5  # of max_time, where the folds for the probabilities follow


def _has_probabilities(model: "Classifier") -> bool:
    if not model.probability or isinstance(model.probability, str):
        raise AttributeError("predict_proba is not available when probability=False.")
    return True


class Classifier(ClassifierMixin, Estimator):
    """Minimizes ‖w‖²/2 + C Σ weight × hinge for each pair of classes."""

    class_weight: Any
    decision_function_shape: str
    probability: bool
    _rarer_class: int | None = None  # in training, and of equals the later; files before version 3 lack it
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
        with self._fitting(options) as budget:
            fits = self._train(self._trainer(X, y, sample_weight, options), budget, groups=groups)
        self._warn_unless_certified(fits, stacklevel=3)
        return self

    def _trainer(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, options: Options) -> Trainer:
        checks.choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        self.__dict__.pop("_has_old_ties", None)
        X, y = self._training_input(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = inputs.sample_weights(sample_weight, len(codes))
        self.class_weight_ = inputs.class_weights(self.class_weight, self.classes_, codes, weights)
        self._rarer_class = len(self.classes_) - 1 - int(np.bincount(codes, weights)[::-1].argmin())
        costs = weights * self.class_weight_[codes]
        kept = costs.nonzero()[0]
        self._present = self._present_classes(codes[kept])
        design = Design.of(X, kept, weights[kept], options, self.fit_intercept)
        codes, names = np.searchsorted(self._present, codes[kept]), self.classes_[self._present].tolist()
        return Trainer.of(design, codes, weights[kept], costs[kept], names)

    def _train(
        self, trainer: Trainer, budget: Budget, warm: Warm | None = None, groups: Indices | None = None
    ) -> Fits:
        design, calibrates = trainer.design, hasattr(self, "predict_proba")
        fingerprint = _fingerprint(trainer) if getattr(self, "warm_start", False) else None
        last_fingerprint, last_fits = getattr(self, "_last_fit", (None, None))
        if last_fits is not None and fingerprint == last_fingerprint:
            warm = warm_start(last_fits, trainer.posed.costs)
        fits = trainer.train(budget.share(_FIT_SHARE) if calibrates else budget, warm)
        self._last_fit = (fingerprint, fits) if fingerprint else (None, None)
        self._sigmoids = None
        if calibrates:
            own_groups = None if groups is None else groups[design.kept]
            self._sigmoids = probabilities.calibrate(trainer, fits, own_groups, self._seed(), budget)
        self._record(design, trainer.machines(fits), fits)
        return fits

    def decision_function(self, X: Any) -> Floats:
        """Decision values, shaped as scikit-learn shapes them.

        With two classes, positive means `classes_[1]`.
        """
        self._require_fit()
        if len(self.classes_) == 2:
            return self._collect(X, lambda decisions: decisions[0])
        if self.decision_function_shape == "ovo":
            return self._collect(X, lambda decisions: -decisions.T)
        scores = partial(self._machines.scores, has_old_ties=self._has_old_ties)
        return self._collect(X, lambda decisions: self._for_all_classes(scores(decisions)))

    def predict(self, X: Any) -> Any:
        """The class with the most votes. As in LIBSVM, a zero is a vote for the later class of its pair."""
        self._require_fit()
        break_ties = checks.flag("break_ties", getattr(self, "break_ties", False))
        if break_ties and self.decision_function_shape == "ovo":
            raise DataError("break_ties must be False when decision_function_shape is 'ovo'.")

        winners = partial(self._machines.winners, break_ties=break_ties, has_old_ties=self._has_old_ties)
        return self.classes_[self._present[self._collect(X, winners)]]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, with `probability=True`.

        Near a boundary the likeliest may not be `predict`'s.
        """
        self._require_fit()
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

    def _margins(self, X: Any, y: Any) -> Floats:
        """By how much each row's own class wins the closest of its pairs. It is −1 for an unknown class."""
        known = self.classes_[self._present]
        codes = np.minimum(np.searchsorted(known, y), len(known) - 1)
        pairs, margins = pairs_of(len(known))[codes].T, np.empty(len(codes))
        for part, values in self._machines.decide(self._new_input(X)):
            margins[part] = least_margins(np.take_along_axis(values, pairs[:, part], axis=0), codes[part])
        return np.where(known[codes] == y, margins, -1.0)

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

    def _record(self, design: Design, machines: Machines, fits: Fits) -> None:
        """In LIBSVM's layout and with its signs."""
        count, present = len(self.classes_), self._present
        self.n_support_ = np.zeros(count, int)
        self.n_support_[present] = machines.counts
        self.dual_coef_, self.intercept_ = fits.duals, fits.intercepts.copy()
        if len(present) < count:
            own = np.repeat(np.arange(len(present)), machines.counts)
            rivals = np.arange(len(fits.duals))[:, None]
            rivals = present[rivals + (rivals >= own)]
            self.dual_coef_ = np.zeros((count - 1, len(own)))
            np.put_along_axis(self.dual_coef_, rivals - (rivals > present[own]), fits.duals, axis=0)
        if count > 2:
            self.dual_coef_ *= -1
            self.intercept_ *= -1
        self.C_ = math.inf if design.C is None or design.C > 2**1023 else float(design.C)
        with np.errstate(divide="ignore", over="ignore"):
            self.margin_, self.n_iter_ = self._by_machine(1 / fits.norms), fits.rounds
        super()._record(design, machines, fits)

    def _for_all_classes(self, values: Floats) -> Floats:
        """With zeros for the classes that the weights left out."""
        full = np.zeros((len(values), len(self.classes_)))
        full[:, self._present] = values
        return full


def _fingerprint(trainer: Trainer) -> bytes:
    rows, codes = trainer.design.rows, trainer.outcomes
    parts = (rows.data, rows.indices, rows.indptr) if sparse.issparse(rows) else (rows,)
    digest = hashlib.blake2b(codes.tobytes())
    for part in parts:
        digest.update(np.ascontiguousarray(part).data)
    return digest.digest()
