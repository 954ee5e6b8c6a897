"""`SVR`: support vector regression under scikit-learn's arguments."""

from typing import Any

from svmcurves._svm.libsvm_face import LibsvmFace
from svmcurves._svm.regressor import Regressor


class SVR(LibsvmFace, Regressor):
    """Support vector regression with scikit-learn's arguments, which proves how close it is to the optimum.

    Args:
        epsilon: The half-width of the tube within which a residual costs nothing, in the units of y.
        C: The weight of the residuals beyond the tube. With `inf`, every row must lie within it.
        kernel: As in `SVC`, and so are all the other arguments.

    Attributes:
        objective_: The primal objective.
        duality_gap_: The certified bound on the objective's relative excess over the optimum.
        support_: As in scikit-learn, and so are the other attributes.

    Example:
        >>> model = SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
        >>> model.predict([[0], [2]]).round(6).tolist(), model.duality_gap_ <= 1e-8
        ([0.5, 3.5], True)
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        fit_intercept: bool = True,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.max_time = max_time
        self.n_jobs = n_jobs
