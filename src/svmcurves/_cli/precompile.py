"""Small problems that between them reach every compiled function. A test checks that they do."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from svmcurves._core.rows import Matrix
from svmcurves._simulate.students.gibbs import sample_version_space
from svmcurves._solver.budget import Budget
from svmcurves._solver.gram.geometric import scale_kernel
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.problem import DualProblem
from svmcurves._solver.solve import Route, solve
from svmcurves._solver.strategy import Finish, Start
from svmcurves._svm.svc import SVC
from svmcurves.kernels import RBF, Kernel, Polynomial
from svmcurves.kernels._scales import RowScales

_ROWS = 30
_THREADED_SHAPE = 2000, 400  # large enough that sums over the rows are split into parts


def _rows(count: int = _ROWS, width: int = 3) -> Matrix:
    return np.random.default_rng(0).standard_normal((count, width))


def _fit(X: Matrix, **options: Any) -> None:
    SVC(**options).fit(X, np.arange(X.shape[0]) % 2)


def _solve(X: Matrix, kernel: Kernel, route: Route) -> None:
    scaled, signs = scale_kernel(kernel, RowScales(X), fit_intercept=False), (-1.0) ** np.arange(_ROWS)
    problem = DualProblem(np.arange(_ROWS), signs, -1.0 * (signs < 0), 1.0 * (signs > 0), 0.0, False)
    solve(Gram(scaled.standard_form(X), scaled), problem, Budget(), route=route)


def _sparse_rows() -> None:
    _fit(sparse.eye_array(10 * _ROWS, format="csr"))
    _solve(sparse.csr_array(_rows()), Polynomial(2), Route(Start.SPARSE_DESCENT))


def _large_problems() -> None:
    _fit(_rows(*_THREADED_SHAPE))
    _solve(_rows(), Polynomial(2), Route(Start.ADMM))
    _solve(_rows(), Polynomial(2), Route(Start.WORKING_SETS))


def _precise_path() -> None:
    for kernel, width in (Polynomial(2), 3), (Polynomial(3), 30), (RBF(), 3):  # few monomials, many, and none
        _solve(_rows(width=width), kernel, Route(finish=Finish.PRECISE))


def _gibbs_learning() -> None:
    sample_version_space(np.eye(2), np.full(2, math.sqrt(0.5)), 0.0, np.random.default_rng(0))


STEPS: dict[str, Callable[[], None]] = {
    "the solver": lambda: _fit(_rows()),
    "tuning and probabilities": lambda: _fit(_rows(), probability=True),
    "sparse rows": _sparse_rows,
    "large problems": _large_problems,
    "the precise path": _precise_path,
    "Gibbs learning": _gibbs_learning,
}
