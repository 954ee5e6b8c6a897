"""Everything that a forecast is made from: measured errors, a teacher posterior, and the theory's curve."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from svmcurves._core.learner import Learner
from svmcurves._core.types import Floats
from svmcurves._forecast.gaussian_process import ProbitPosterior, fit_posteriors
from svmcurves._forecast.pilot import FOLDS, Pilot
from svmcurves._tables.standardizer import Standardizer
from svmcurves._tasks.task import MAX_THRESHOLD, Task
from svmcurves._theory.gaussian.predictor import GaussianPredictor

MULTIPLES = 2 ** (np.arange(21) / 2)  # of the cross-validated size, at which the theory is solved
TEACHER_ROWS = 1000  # the posterior's cost is cubic in them
_UNLABELLED_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Evidence:
    distinct: int  # rows of the pilot
    sizes: Floats  # at which the error was measured; the last is cross-validation's
    errors: Floats
    theory: Floats  # the hinge loss's error at sizes[-1] × MULTIPLES
    inefficiency: float  # the theory's error of this SVM over the Bayes learner's, at the posterior's size
    floor: float  # the error that the posterior's label noise alone would cause
    posterior_error: float  # from the posterior's leave-one-out probabilities
    ambiguity: float  # the mean leave-one-out probability of a row's less likely label
    unlabelled_ambiguity: float | None  # the same on the unlabelled rows
    unlabelled_rows: int


def gather(
    pilot: Pilot,
    options: dict[str, Any],
    seed: int,
    advance: Callable[[float], None],
    smallest: float = math.inf,
) -> Evidence:
    """Measures down to the size `smallest`. Calls `advance` with shares of the work that sum to 1."""
    distinct, random = pilot.folds.distinct, np.random.default_rng([seed, 1])
    misses = pilot.cross_validate(options, seed, lambda share: advance(0.75 * share))
    sizes = [distinct // 2, round(distinct * (1 - 1 / FOLDS))]
    while sizes[0] > min(distinct // 8, smallest) and sizes[0] >= 20:
        sizes.insert(0, sizes[0] // 2)
    errors = [*(pilot.error_at(size, options, random) for size in sizes[:-1]), float(misses.mean())]
    advance(0.15)

    # One row of each group, since a twin would leak into the leave-one-out probabilities.
    shuffled = random.permutation(np.flatnonzero(pilot.folds.sample(min(distinct, TEACHER_ROWS), random)))
    rows = shuffled[np.unique(pilot.folds.group[shuffled], return_index=True)[1]]
    standardize = Standardizer.of(pilot.X)
    inputs = standardize(pilot.X[rows])
    unit = float(np.mean(np.sum(inputs**2, axis=1)))
    dots = inputs @ inputs.T / unit
    fits, weights = fit_posteriors(dots, pilot.signs[rows], options["degree"])
    task = _gaussian_task(dots, unit, fits, weights, float(np.mean(pilot.signs > 0)))
    C = 1 / unit if options["C"] == "auto" else options["C"]
    asked = np.r_[sizes[-1] * MULTIPLES, len(rows)]
    theory = GaussianPredictor(task, Learner("hinge", C, fit_intercept=True)).predict(asked)["error"]
    best = GaussianPredictor(task, Learner("bayes")).predict(asked[-1:])["error"][0]

    unlabelled_ambiguity = None
    if len(pilot.unlabelled):
        pool = pilot.unlabelled[random.permutation(len(pilot.unlabelled))[:_UNLABELLED_ROWS]]
        others = standardize(pool)
        products = others @ inputs.T / unit, np.sum(others**2, axis=1) / unit
        unlabelled_ambiguity = _ambiguity(weights @ [fit.predict(dots, *products) for fit in fits])
    advance(0.1)
    # A calibrated probit's error is √2 times its Brier score, which varies less from pilot to pilot.
    wrong_label = weights @ [fit.misses for fit in fits]
    posterior_error = math.sqrt(2) * float(np.mean(wrong_label**2))
    to_whole_pilot = float(theory[0] / theory[-1]) if len(rows) < sizes[-1] else 1.0
    return Evidence(
        distinct=distinct,
        sizes=np.array(sizes),
        errors=np.array(errors),
        theory=theory[:-1],
        inefficiency=float(theory[-1] / best),
        floor=math.asin(math.sqrt(task.label_noise)) / math.pi,
        posterior_error=posterior_error * to_whole_pilot,
        ambiguity=_ambiguity(wrong_label),
        unlabelled_ambiguity=unlabelled_ambiguity,
        unlabelled_rows=len(pilot.unlabelled),
    )


def _ambiguity(probabilities: Floats) -> float:
    return float(np.mean(np.minimum(probabilities, 1 - probabilities)))


def _gaussian_task(
    dots: Floats, unit: float, fits: list[ProbitPosterior], weights: Floats, positive_share: float
) -> Task:
    """The pilot's kernel spectrum, with the posterior's mean squared projection on each mode."""
    kernel = unit * np.polynomial.polynomial.polyval(dots, [0] + [1] * fits[0].degree)
    kernel = kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean()
    variances, modes = np.linalg.eigh(kernel / len(dots))
    real = variances > 1e-10 * variances[-1]
    variances, modes = variances[real], modes[:, real]
    shares = np.zeros(len(variances))
    for fit, weight in zip(fits, weights, strict=True):
        mean, covariance = fit.posterior(dots)
        scatter = np.maximum(np.sum(modes * (covariance @ modes), axis=0), 0)
        powers = ((mean @ modes) ** 2 + scatter) / len(dots)
        shares += weight * powers / (powers.sum() + 1)  # the probit's own noise has variance 1
    threshold = float(np.clip(-ndtri(positive_share), -MAX_THRESHOLD, MAX_THRESHOLD))
    return Task.from_spectrum(
        variances, np.sqrt(shares / variances), label_noise=1 - shares.sum(), threshold=threshold
    )
