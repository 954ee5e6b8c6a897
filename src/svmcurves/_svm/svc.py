"""`SVC`: the classifier, one against one."""

import math
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from svmcurves._core import checks
from svmcurves._core.errors import DataError, NotSeparableError
from svmcurves._core.rows import dense
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.batch import Warm
from svmcurves._solver.budget import Budget
from svmcurves._solver.formulations import Classification
from svmcurves._solver.precise.path import InseparableError
from svmcurves._solver.training import Fits, TrainingSet
from svmcurves._svm import inputs, probabilities
from svmcurves._svm.estimator import Estimator
from svmcurves._svm.machines import Machines, least_margins, pairs_of
from svmcurves._svm.predictions import class_scores

MAX_CLASSES = 1000
_FIT_SHARE = 0.5  # of max_time, where the folds for the probabilities follow


def _has_probabilities(model: "SVC") -> bool:
    if not model.probability or isinstance(model.probability, str):
        raise AttributeError("predict_proba is not available when probability=False.")
    return True


class SVC(ClassifierMixin, Estimator):
    """A support vector classifier with scikit-learn's arguments, which proves how close it is to the optimum.

    It minimizes ‖w‖²/2 + C Σ weight × hinge for each pair of classes.

    Args:
        C: The weight of the hinge loss. `inf` is the hard margin.
        kernel: "rbf", "linear", "poly", "sigmoid", "precomputed", one of `svmcurves.kernels`, or a function
            that takes two sets of rows and returns their kernel matrix. An indefinite one gets a warning.
        degree: For "poly", from 1 to 20.
        gamma: For "rbf", "poly" and "sigmoid": a positive number, "scale" or "auto".
        coef0: For "poly" and "sigmoid".
        shrinking: Has no effect: the solver always works on the rows that matter, and checks the others.
        probability: Also fit `predict_proba`, by five-fold cross-validation.
        tol: The relative duality gap above which a fit warns. The solver aims at 1e-8 if that is smaller,
            but unless `tol` is under 1e-3 it stops short where the last digits would cost too much.
            A fit that is twice as accurate as LIBSVM's may then keep a gap of up to 1e-2.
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

    class_weight_: Floats
    intercept_: Floats
    _sigmoids: Floats | None
    _rarer_class: int | None
    __metadata_request__fit: ClassVar = {"groups": False}  # when routed, they are meant for a splitter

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

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit to rows X and labels y. A weight of k is exactly k copies of the row, and 0 drops it.

        Rows with equal `groups` stay together in the folds that calibrate the probabilities.

        Raises:
            NotSeparableError: C is infinite and two classes cannot be separated.
        """
        with self._fitting() as budget:
            training = self._training_set(X, y, sample_weight, budget)
            fits = self._train(training, budget, None, inputs.group_numbers(groups, training))
        self._warn_unless_certified(fits)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Decision values, shaped as scikit-learn shapes them.

        With two classes, positive means `classes_[1]`.
        """
        self._require_fit()
        if len(self.classes_) == 2:
            return self._collect(X, lambda decisions: decisions[0])
        if self.decision_function_shape == "ovo":
            return self._collect(X, lambda decisions: -decisions.T)
        return self._collect(X, lambda decisions: self._for_all_classes(self._machines.scores(decisions)))

    def predict(self, X: Any) -> Any:
        """The class with the most votes. As in LIBSVM, a zero is a vote for the later class of its pair."""
        self._require_fit()
        break_ties = checks.flag("break_ties", self.break_ties)
        if break_ties and self.decision_function_shape == "ovo":
            raise DataError("break_ties must be False when decision_function_shape is 'ovo'.")

        winners = partial(self._machines.winners, break_ties=break_ties)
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

    def _outputs(self, X: Any) -> tuple[Indices, Floats, Floats | None]:
        """Return each row's predicted place in `classes_`, its scores and any probabilities, in one pass."""
        machines = self._machines
        parts = []
        for _, values in machines.decide(X, self._budget().memory):
            found = [machines.winners(values, break_ties=getattr(self, "break_ties", False))]
            found.append(class_scores(values[0]) if len(values) == 1 else machines.scores(values))
            if self._sigmoids is not None:
                found.append(probabilities.couple(values, self._sigmoids, len(self._present)))
            parts.append(found)
        winners, scores, *chances = map(np.concatenate, zip(*parts, strict=True))
        all_chances = self._for_all_classes(chances[0]) if chances else None
        return self._present[winners], self._for_all_classes(scores), all_chances

    def _rename(self, labels: Any) -> None:
        """Give the classes these labels, and sort everything as a fit to those would have."""
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        self._machines, change = self._machines.renumbered(numbers)
        self.support_ = self.support_[change.rows]
        self.support_vectors_ = self._machines.support
        self.n_support_ = self.n_support_[change.classes]
        self.class_weight_ = self.class_weight_[change.classes]
        self.dual_coef_ = change.by_rival(dense(self.dual_coef_))
        self.intercept_ = change.signs * self.intercept_[change.pairs]
        for name in ("objective_", "duality_gap_", "margin_", "n_iter_") if self._has_many_classes else ():
            setattr(self, name, getattr(self, name)[change.pairs])
        if self._sigmoids is not None:
            slopes, offsets = self._sigmoids[:, change.pairs]
            self._sigmoids = np.array([slopes, change.signs * offsets])
        if self._rarer_class is not None:
            self._rarer_class = int(numbers[self._rarer_class])
        self._match_sparse_types()

    def _margins(self, X: Any, y: Any) -> Floats:
        """By how much each row's own class wins the closest of its pairs. It is −1 for an unknown class."""
        known = self.classes_[self._present]
        codes = np.minimum(np.searchsorted(known, y), len(known) - 1)
        pairs, margins = pairs_of(len(known))[codes].T, np.empty(len(codes))
        for part, values in self._machines.decide(self._new_input(X)):
            margins[part] = least_margins(np.take_along_axis(values, pairs[:, part], axis=0), codes[part])
        return np.where(known[codes] == y, margins, -1.0)

    def _training_set(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, budget: Budget
    ) -> Classification:
        """Check the arguments and the rows, and set the attributes that describe the classes."""
        settings = self._settings(budget)
        checks.choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        checks.flag("break_ties", self.break_ties)
        if not (
            isinstance(self.probability, str) and self.probability == "deprecated"
        ):  # scikit-learn's False
            checks.flag("probability", self.probability)
        X, y = self._training_input(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = inputs.sample_weights(sample_weight, len(codes))
        self.class_weight_ = inputs.class_weights(self.class_weight, self.classes_, codes, weights)
        loss_weights = weights * self.class_weight_[codes]
        self._present = self._present_classes(codes[loss_weights > 0])
        totals = np.bincount(codes, weights)
        self._rarer_class = len(totals) - 1 - int(totals[::-1].argmin())  # of equals, the later
        codes = self._present.searchsorted(codes)
        return Classification(X, codes, weights, loss_weights, len(self._present), **settings)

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

    def _train(
        self, training: Classification, budget: Budget, warm: Warm | None, groups: Indices | None
    ) -> Fits:
        """Solve, calibrate the probabilities if they are wanted, and set the fitted attributes."""
        calibrates = hasattr(self, "predict_proba")
        try:
            fits = training.solve(budget.share(_FIT_SHARE) if calibrates else budget, warm)
        except InseparableError as error:
            names = self.classes_[self._present[np.unique(training.codes[error.rows])]].tolist()
            raise NotSeparableError(
                f"Classes {names[0]!r} and {names[-1]!r} are not separable. {error}"
            ) from None
        machines = Machines.of(training, fits)
        self._sigmoids = None
        if calibrates:
            self._sigmoids = probabilities.calibrate(training, fits, machines, groups, self._seed(), budget)
        self._record(training, fits, machines)
        return fits

    def _record(self, training: TrainingSet, fits: Fits, machines: Machines) -> None:
        """In LIBSVM's layout, and with its signs."""
        self.n_support_ = np.zeros(len(self.classes_), np.int32)
        self.n_support_[self._present] = machines.counts
        self.dual_coef_ = self._among_all_rivals(fits.duals, machines.counts)
        self.intercept_ = fits.intercepts.copy()
        if self._has_many_classes:
            self.dual_coef_ *= -1
            self.intercept_ *= -1
        self.C_ = math.inf if training.C is None or training.C > 2**1023 else float(training.C)
        self.n_iter_ = fits.rounds
        with np.errstate(divide="ignore", over="ignore"):
            self.margin_ = self._by_machine(1 / fits.norms)
        super()._record(training, fits, machines)

    def _among_all_rivals(self, duals: Floats, counts: Indices) -> Floats:
        """[rival, support vector], with zeros for the classes that the weights left out."""
        present = self._present
        if len(present) == len(self.classes_):
            return duals
        own = np.repeat(np.arange(len(present)), counts)
        places = np.arange(len(duals))[:, None]
        rivals = present[places + (places >= own)]
        full = np.zeros((len(self.classes_) - 1, len(own)))
        np.put_along_axis(full, rivals - (rivals > present[own]), duals, axis=0)
        return full

    def _for_all_classes(self, values: Floats) -> Floats:
        """With zeros for the classes that the weights left out."""
        full = np.zeros((len(values), len(self.classes_)))
        full[:, self._present] = values
        return full
