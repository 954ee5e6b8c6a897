"""`SVC`: the classifier under scikit-learn's arguments."""

from typing import Any

from svmcurves._svm.classifier import Classifier
from svmcurves._svm.libsvm_face import LibsvmFace


class SVC(LibsvmFace, Classifier):
    """A support vector classifier with scikit-learn's arguments, which proves how close it is to the optimum.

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
