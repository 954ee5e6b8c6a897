"""`svmcurves compile`: small problems that between them reach every compiled function."""

import logging
import math
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from svmcurves._cli.output import note
from svmcurves._core.errors import DataError

if TYPE_CHECKING:
    from svmcurves._core.rows import Matrix
    from svmcurves._solver.solve import Route
    from svmcurves.kernels import Kernel


_ROWS = 30  # compiling costs the same for any size, so the fits may be tiny
_THREADED_SHAPE = 2000, 400  # large enough that sums over the rows are split into parts


def compile() -> None:
    """Compile the whole solver now, so that no later fit has to. Use it in a Dockerfile or on a cluster."""
    from svmcurves._solver import distinct, jit  # noqa: F401  (a compiled module, to see where it is cached)

    if not any(entry.stats.cache_path for entry in jit.entries):
        raise DataError("No folder can keep the compiled code. Set NUMBA_CACHE_DIR to one that is writable.")
    logging.getLogger("svmcurves").setLevel(logging.WARNING)  # the small fits have no progress to show
    jit.watcher.has_spoken = True
    began = time.monotonic()
    for number, (name, step) in enumerate(_STEPS.items(), 1):
        note(f"Step {number} of {len(_STEPS)}: {name}")
        step()
    folder = os.path.commonpath(jit.mark_complete())
    note(f"The solver is ready, after {time.monotonic() - began:.0f} s. Its machine code is under {folder}.")


def _rows(count: int = _ROWS, width: int = 3) -> "Matrix":
    import numpy as np

    return np.random.default_rng(0).standard_normal((count, width))


def _fit(X: "Matrix", **options: Any) -> None:
    import numpy as np

    from svmcurves._svm.svc import SVC

    SVC(**options).fit(X, np.arange(X.shape[0]) % 2)


def _solve(X: "Matrix", kernel: "Kernel", route: "Route") -> None:
    import numpy as np

    from svmcurves._solver.budget import Budget
    from svmcurves._solver.gram.operator import Gram
    from svmcurves._solver.gram.scaled import scale_kernel
    from svmcurves._solver.problem import DualProblem
    from svmcurves._solver.solve import solve
    from svmcurves.kernels._scales import RowScales

    scaled = scale_kernel(kernel, RowScales(X), fit_intercept=False)
    signs = (-1.0) ** np.arange(_ROWS)
    problem = DualProblem(np.arange(_ROWS), signs, -1.0 * (signs < 0), 1.0 * (signs > 0), 0.0, False)
    solve(Gram(scaled.standard_form(X), scaled), problem, Budget(), route=route)


def _sparse_rows() -> None:
    from scipy import sparse

    from svmcurves._solver.solve import Route
    from svmcurves._solver.strategy import Start
    from svmcurves.kernels import Polynomial

    _fit(sparse.eye_array(10 * _ROWS, format="csr"))
    _solve(sparse.csr_array(_rows()), Polynomial(2), Route(Start.SPARSE_DESCENT))


def _large_problems() -> None:
    from svmcurves._solver.solve import Route
    from svmcurves._solver.strategy import Start
    from svmcurves.kernels import Polynomial

    _fit(_rows(*_THREADED_SHAPE))
    _solve(_rows(), Polynomial(2), Route(Start.ADMM))
    _solve(_rows(), Polynomial(2), Route(Start.WORKING_SETS))


def _precise_path() -> None:
    from svmcurves._solver.solve import Route
    from svmcurves._solver.strategy import Finish
    from svmcurves.kernels import RBF, Polynomial

    for kernel, width in (Polynomial(2), 3), (Polynomial(3), 30), (RBF(), 3):  # few monomials, many, and none
        _solve(_rows(width=width), kernel, Route(finish=Finish.PRECISE))


def _gibbs_learning() -> None:
    import numpy as np

    from svmcurves._simulate.gibbs import sample_version_space

    sample_version_space(np.eye(2), np.full(2, math.sqrt(0.5)), 0.0, np.random.default_rng(0))


# A test checks that these steps leave nothing uncompiled.
_STEPS: dict[str, Callable[[], None]] = {
    "the solver": lambda: _fit(_rows()),
    "tuning and probabilities": lambda: _fit(_rows(), probability=True),
    "sparse rows": _sparse_rows,
    "large problems": _large_problems,
    "the precise path": _precise_path,
    "Gibbs learning": _gibbs_learning,
}
