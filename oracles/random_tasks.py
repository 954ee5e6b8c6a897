"""Solve seeded random tasks, and check every answer with independent adaptive quadrature."""

import math
import warnings

import numpy as np

from oracles.certify import bayes_error, capacity_per_feature, collapse_miss, student_miss
from oracles.random_options import LOSSES
from svmcurves import ConvergenceError, NotSeparableError, Task, learning_curve
from svmcurves._tasks.learner import make_learner
from svmcurves._tasks.task import kind_of
from svmcurves._theory.gaussian import GaussianPredictor
from svmcurves._theory.newton import solve

WRONG = 1e-6
LEARNERS = ("hard_margin", *LOSSES, "gibbs", "bayes")


def draw(seed):
    rng = np.random.default_rng([2026, seed])
    blocks = int(rng.integers(1, 13))
    variances = 10 ** rng.uniform(-6, 6, blocks)
    teacher = rng.standard_normal(blocks) * variances ** rng.uniform(-0.75, 0.5)
    task = Task.from_spectrum(
        variances,
        teacher,
        10 ** rng.uniform(0, 3, blocks),
        label_flip=rng.uniform(0, 0.4) * (rng.random() < 0.3),
        label_noise=10 ** rng.uniform(-3, -0.1) * (rng.random() < 0.3),
        threshold=rng.uniform(-2, 2) * (rng.random() < 0.3),
    )
    name = LEARNERS[seed % len(LEARNERS)]
    options = {"learner": name, "C": None, "margin": 0.0, "fit_intercept": bool(rng.random() < 0.6)}
    if name in LOSSES:
        options["C"] = 10 ** rng.uniform(-6, 9)
    if name == "gibbs" and rng.random() < 0.4:
        options["margin"] = math.sqrt(variances.mean()) * 10 ** rng.uniform(-4, 0)
    return task, 10 ** rng.uniform(-3, 6), options


def judge(seed, check=True):
    task, alpha, options = draw(seed)
    rule = make_learner(task, **options)
    size = alpha * task.n_inputs
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # only the equations are judged
            error = learning_curve(task, alpha, theory="gaussian", **options)["error"][0]
    except ConvergenceError:
        return "did not converge"
    except NotSeparableError:
        if not check or alpha >= capacity_per_feature(task, rule.fit_intercept) * (1 - WRONG):
            return "rightly refused"
        widest = learning_curve(task, alpha, fit_intercept=rule.fit_intercept, theory="gaussian")["margin"][0]
        return "rightly refused" if widest <= rule.margin else "silently wrong"
    if not check:
        return "converged"
    if rule.given == "bayes":
        miss = abs(error / bayes_error(task, kind_of(task).spectrum(), size) - 1)
    elif size >= (predictor := GaussianPredictor(task, rule)).end():
        miss = collapse_miss(task, alpha, error)
    else:
        sizes = np.array([size])
        states = solve(predictor.student, sizes, predictor.end()).states
        miss = student_miss(task, predictor.student, sizes, states, error)
    return "converged" if miss <= WRONG else "silently wrong"
