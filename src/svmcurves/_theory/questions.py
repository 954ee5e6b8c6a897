"""Questions that invert or optimize a learning curve."""

import math
import warnings
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.learner import LOSSES, make_learner
from svmcurves._tasks.task import Task, check_task, kind_of, training_sizes
from svmcurves._theory.curve import Predictor

_MOST_PER_FEATURE = 1e7


def samples_needed(
    task: Task,
    error: float = 0.05,
    *,
    learner: str = "hard_margin",
    C: float | None = None,
    margin: float = 0.0,
    fit_intercept: bool = False,
) -> int:
    """The fewest training examples with which the predicted test error is at most `error`.

    A curve that rises again later (double descent) may pass the target a second time. The options
    are those of `learning_curve`.

    Raises:
        DataError: The target lies below the learner's error floor. The message gives the floor.
    """
    target = checks.number("error", error, 0, 0.5)
    kind_of(check_task(task)).input_count("A number of examples")
    predictor = Predictor(task, make_learner(learner, C, margin, fit_intercept))
    last = min(_MOST_PER_FEATURE * predictor.features, predictor.capacity * (1 - 1e-6))
    sizes = np.geomspace(min(1, last), last, 8 * math.ceil(math.log10(max(last, 10))))
    errors = predictor.predict(sizes)["error"]
    if errors.min() > target:
        best = int(errors.argmin())
        reach = f"with up to {last:.3g} examples"
        if math.isfinite(predictor.capacity):
            reach = f"before its capacity of {predictor.capacity:.6g} examples"
        raise DataError(
            f"error={target:g} lies below the error floor: the lowest that {learner} reaches {reach} is "
            f"{errors[best]:.4g}. Raise the target, or change the learner."
        )
    first = int(np.argmax(errors <= target))
    if first == 0:
        return 1

    def excess(size: float) -> float:
        return float(predictor.predict(np.array([size]))["error"][0] - target)

    return math.ceil(float(brentq(excess, sizes[first - 1], sizes[first], xtol=1e-6, rtol=1e-12)))


def best_C(
    task: Task,
    alpha: float | None = None,
    *,
    n_samples: float | None = None,
    learner: str = "hinge",
    fit_intercept: bool = False,
) -> tuple[float, float]:
    """The C with the lowest predicted test error at one training size, and that error.

    The search covers 1e-7 to 1e7 times 1/E‖φ‖², and wider for a spectrum that is wide. Where the error
    keeps falling towards an end of that range, a value near the end is returned with a warning.
    """
    checks.choice("learner", learner, LOSSES)
    size = _one_size(task, alpha, n_samples)
    spectrum = kind_of(task).spectrum(centred=checks.flag("fit_intercept", fit_intercept))
    powers = spectrum.variances * spectrum.multiplicities
    return _minimize(
        "C",
        lambda C: _error_at(task, size, learner, C, fit_intercept),
        1e-7 / powers.sum(),
        1e7 / powers.min(),
    )


def best_mapping(
    task: Task,
    alpha: float | None = None,
    *,
    n_samples: float | None = None,
    learner: str = "hard_margin",
    C: float | None = None,
    fit_intercept: bool = False,
) -> tuple[float, float]:
    """The normalizing factor a with the lowest predicted test error at one size, and that error.

    The labels stay as they are: the teacher remains the same function of x, and only the student's
    features are rescaled. So the task must be polynomial. The search covers 1e-4 to 1e3 times 1/√N,
    and warns as `best_C` does.
    """
    size = _one_size(task, alpha, n_samples)
    if not kind_of(task).has_mapping:
        raise DataError("best_mapping needs a task from Task.polynomial, of degree 2 or more.")
    unit = 1 / math.sqrt(kind_of(task).input_count("best_mapping"))
    return _minimize(
        "mapping",
        lambda factor: _error_at(task.with_mapping(factor), size, learner, C, fit_intercept),
        1e-4 * unit,
        1e3 * unit,
    )


def _one_size(task: Task, alpha: float | None, n_samples: float | None) -> float:
    _, sizes = training_sizes(check_task(task), alpha, n_samples)
    if len(sizes) != 1:
        raise DataError(f"Give one value of alpha or n_samples, not {len(sizes)}.")
    return float(sizes[0])


def _error_at(task: Task, size: float, learner: str, C: float | None, fit_intercept: bool) -> float:
    predictor = Predictor(task, make_learner(learner, C, 0.0, fit_intercept))
    return float(predictor.predict(np.array([size]))["error"][0])


def _minimize(name: str, error_at: Callable[[float], float], low: float, high: float) -> tuple[float, float]:
    """A scan, since the error has plateaus and may have two dips, and then Brent's method."""
    logs = np.linspace(math.log(low), math.log(high), min(math.ceil(2 * math.log10(high / low)), 60) + 1)
    errors = np.array([error_at(math.exp(log)) for log in logs])
    best = int(np.argmax(errors <= errors.min() * (1 + 1e-9)))
    bracket = logs[max(best - 1, 0)], logs[min(best + 1, len(logs) - 1)]
    found = minimize_scalar(lambda log: error_at(math.exp(log)), bounds=bracket, options={"xatol": 1e-4})
    log, error = (found.x, found.fun) if found.fun < errors[best] else (logs[best], errors[best])
    for end, direction in ((errors[0], "smaller"), (errors[-1], "larger")):
        if end <= error * (1 + 1e-6):
            warnings.warn(
                f"The error has no dip in {name}: any {direction} value than {math.exp(log):.3g} "
                "does about as well.",
                stacklevel=3,
            )
            break
    return math.exp(log), float(error)
