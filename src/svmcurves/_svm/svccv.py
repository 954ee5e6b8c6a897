"""`SVCCV`: the classifier that chooses its own C and gamma."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import unique_labels

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats, Indices
from svmcurves._svm import inputs
from svmcurves._svm.classifier import Classifier
from svmcurves._svm.predictions import Predictions, class_scores
from svmcurves._svm.scoring import Scoring
from svmcurves._svm.svc import SVC
from svmcurves._svm.trainer import Trainer
from svmcurves._svm.tuned import Tuned


class SVCCV(Tuned, Classifier):
    """An `SVC` that chooses C and gamma by cross-validation, and is then fitted to all rows with them.

    Args:
        Cs: The values of C to choose from. None gives powers of ten that suit the data, and a whole number
            gives that many values across the same range. The search goes on past the ends of those two.
        gammas: Likewise for gamma, if the kernel is "rbf", "poly" or "sigmoid". "scale" and "auto" work too.
        cv: A number of stratified folds, which keep equal rows together. Or one of scikit-learn's splitters,
            or a list of (train, test) rows.
        search: "walk" moves to a better neighbour until there is none. "all" scores every point.
        scoring: "accuracy" (the default), "balanced_accuracy", "roc_auc", "f1", "f1_macro", or any other
            scikit-learn scorer that needs no probabilities. `score` uses it too.
        cache_size: Megabytes for the search's kernel values. The final fit uses it as `SVC` does.
        verbose: Print each point's score.
        max_iter: As in `SVC`, for the final fit.
        random_state: Draws the folds. None always gives the same ones.
        max_time: A limit on the search and the final fit together, in seconds.
        n_jobs: Threads; −1 is all cores. Any number gives the same result.
        kernel: As in `SVC`, and so are all the other arguments.

    Attributes:
        C_: The chosen C.
        gamma_: The chosen gamma, or None for a kernel without one.
        best_score_: The mean held-out score there. It is uncertified, and optimistic like any best score.
        cv_results_: The points that were scored, as in `GridSearchCV`. So are `best_params_`, `best_index_`,
            `best_estimator_` and `n_splits_`.
        duality_gap_: Of the final fit, as in `SVC`, and so are the other attributes.

    Example:
        >>> from sklearn.datasets import load_digits
        >>> X, y = load_digits(return_X_y=True)
        >>> model = SVCCV().fit(X[::2], y[::2])
        >>> round(model.best_score_, 2), round(model.score(X[1::2], y[1::2]), 2)
        (0.99, 0.99)
    """

    _untuned = SVC

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        *,
        cv: Any = 5,
        search: str = "walk",
        scoring: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 1000,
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
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.search = search
        self.scoring = scoring
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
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
        """Choose the settings, and fit all rows with them.

        A weight of k is k copies of the row, in the scores too. Rows with equal `groups` stay in one fold.
        """
        options = self._options()
        with self._fitting(options) as budget:
            trainer, warm, numbers = self._tune(
                self._trainer(X, y, sample_weight, options), y, groups, budget
            )
            fits = self._train(trainer, budget, warm, numbers)
        self._warn_unless_certified(fits, stacklevel=2)
        return self

    def _scoring(self) -> Scoring:
        return Scoring.of(self.scoring, self.classes_[self._present])

    def _predictions(self, X: Any, y: Any, weights: Floats) -> Predictions:
        """Labels that the model does not know count as one more class, which it never predicts."""
        known = self.classes_[self._present]
        try:
            unique_labels(y, known)  # it refuses text for numbers, and the reverse
        except (ValueError, TypeError) as error:
            raise DataError(f"y cannot be compared with the model's classes: {error}") from None
        numbers = {label: number for number, label in enumerate(known.tolist())}  # True is 1, as in NumPy
        truth = np.array([numbers.get(label, len(known)) for label in y.tolist()], np.intp)
        scores = self._collect(
            X, lambda values: class_scores(values[0]) if len(known) == 2 else self._machines.scores(values)
        )
        scores = np.column_stack([scores, np.zeros(len(scores))])
        return Predictions.of_one_model(truth, known.searchsorted(self.predict(X)), scores, weights)

    def _costs_in(self, trainer: Trainer) -> Callable[[Indices], Floats]:
        if not isinstance(self.class_weight, str):
            return super()._costs_in(trainer)

        def balanced(rows: Indices) -> Floats:
            codes, weights = trainer.outcomes[rows], trainer.weights[rows]
            return np.asarray(
                weights * inputs.class_weights("balanced", trainer.names, codes, weights)[codes]
            )

        return balanced
