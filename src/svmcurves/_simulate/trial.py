"""One trial: draw a teacher and examples, train a student, and measure it."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from svmcurves._core.errors import ConvergenceError, DataError, NotSeparableError
from svmcurves._core.kernel import Kernel
from svmcurves._core.learner import Learner
from svmcurves._core.types import Floats
from svmcurves._io.store import Row
from svmcurves._simulate.memory import factor_bytes
from svmcurves._simulate.setting import Setting
from svmcurves._simulate.teachers import Teacher, draw_teacher, label
from svmcurves._solver.monomials import Polynomial
from svmcurves._solver.problem import Budget
from svmcurves._solver.smooth import SMOOTH_LOSSES, minimize_smooth
from svmcurves._solver.solution import KernelSum, Solution
from svmcurves._solver.solve import solve
from svmcurves._solver.training_set import TrainingSet, measure_rows
from svmcurves._solver.version_space import sample_version_space

_Student = tuple[Polynomial, float, dict[str, float]]  # its field, its intercept, and what training measured


def run_batch(setting: Setting, n_samples: int, trials: Sequence[int]) -> list[Row]:
    """What a worker runs. One BLAS thread avoids oversubscription, and makes results repeat to the bit."""
    with _thread_pools().limit(limits=1):
        return [run_trial(setting, n_samples, trial) for trial in trials]


def run_trial(setting: Setting, n_samples: int, trial: int) -> Row:
    """A trial that fails still gives a row, with the cause."""
    row: Row = {"n_samples": n_samples, "trial": trial, "failure": ""}
    random = setting.random(n_samples, trial)
    try:
        teacher = draw_teacher(setting.task, random)
        X, field = teacher.draw(n_samples, random)
        labels = label(setting.task, field, random)
        training_random, test_random = random.spawn(2)
        student, intercept, trained = _train(setting, teacher, X, labels, training_random)
        measured = teacher.measure(student, intercept, test_random)
    except (NotSeparableError, ConvergenceError, DataError, MemoryError) as error:
        return row | {"failure": f"{type(error).__name__}: {error}"}
    # The student's margins are scaled to 1, or for Gibbs learning its norm is.
    target = setting.learner.margin if setting.learner.name == "gibbs" else 1.0
    norm, spread = measured.pop("norm"), measured.pop("spread")
    margins = {"margin": target / norm, "kappa_tilde": target / spread} if norm else {}
    return row | measured | {"margin": math.inf, "kappa_tilde": math.inf} | margins | trained


def _train(
    setting: Setting, teacher: Teacher, X: Floats, labels: Floats, random: np.random.Generator
) -> _Student:
    learner = setting.learner
    if learner.fit_intercept and np.all(labels == labels[0]):
        raise DataError("All examples fell in one class, so the intercept has no best value.")
    if learner.name == "gibbs":
        return _sample_student(setting, teacher, X, labels, random)
    if learner.name in SMOOTH_LOSSES:
        features = teacher.features(X)
        weights, intercept = minimize_smooth(
            features, labels, learner.name, learner.C or 1, learner.fit_intercept
        )
        inside = labels * (features @ weights + intercept) < 1
        return (
            teacher.student(weights),
            intercept,
            {"sv_fraction": float(inside.mean()) if learner.name == "squared_hinge" else 1.0},
        )

    kernel = Kernel.scaled(teacher.series, measure_rows(X)[0])
    solution = _solve(setting, X, labels, kernel, learner)
    function = solution.function
    if isinstance(function, KernelSum):
        student = function.polynomial
    else:  # the precise path: its dual values cancel too much to be summed
        student = Polynomial.from_monomial_weights(function.monomial_weights(), X.shape[1], kernel.degree)
    unscaled = np.ldexp(student.table, -kernel.input_exponent * (student.lower.degrees[:, None] + 1))
    trained = {"sv_fraction": np.count_nonzero(solution.dual) / len(labels), "duality_gap": solution.gap}
    return Polynomial(kernel.degree, unscaled), solution.intercept, trained


def _solve(setting: Setting, X: Floats, labels: Floats, kernel: Kernel, learner: Learner) -> Solution:
    C = None if learner.C is None else Fraction(learner.C)
    data = TrainingSet.build(X, labels, np.ones(len(labels)), C, kernel, learner.fit_intercept)
    solution = solve(data, Budget(memory=factor_bytes(setting, len(labels))))
    if solution.trouble:
        raise ConvergenceError(f"The duality gap reached is {solution.gap:.1e}. {solution.trouble}")
    return solution


def _sample_student(
    setting: Setting, teacher: Teacher, X: Floats, labels: Floats, random: np.random.Generator
) -> _Student:
    learner, features = setting.learner, teacher.features(X)
    # An intercept is the weight of a constant feature, so large that the sphere hardly constrains it.
    constant = 4 * math.sqrt(np.mean(features**2) * features.shape[1]) * learner.fit_intercept
    if learner.fit_intercept:
        features = np.column_stack([features, np.full(len(labels), constant)])
    kernel = Kernel.scaled([Fraction(0), Fraction(1)], measure_rows(features)[0])
    widest = _solve(setting, features, labels, kernel, Learner("hard_margin"))
    if widest.margin <= learner.margin:
        raise NotSeparableError(f"The version space is empty: no student reaches margin {learner.margin:g}.")
    start = widest.function.monomial_weights()[1:]
    weights = sample_version_space(
        features * labels[:, None], start / np.linalg.norm(start), learner.margin, random
    )
    if learner.fit_intercept:
        return teacher.student(weights[:-1]), float(weights[-1] * constant), {"sv_fraction": math.nan}
    return teacher.student(weights), 0.0, {"sv_fraction": math.nan}


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
