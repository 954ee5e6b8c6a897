"""Questions that invert or optimize a learning curve."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from svmcurves._core import checks
from svmcurves._core.errors import ConvergenceError, DataError, NotSeparableError
from svmcurves._core.types import Floats
from svmcurves._curves.answers import SIMULATION, Answers
from svmcurves._tasks.learner import Learner, checked_learner, make_learner
from svmcurves._tasks.task import Task, check_task, class_count, is_regression, kind_of, training_sizes
from svmcurves._theory.choice import make_predictor
from svmcurves._theory.doubts import capacity_caveats
from svmcurves._theory.predictor import Predictor
from svmcurves.losses import Loss
from svmcurves.losses._classic import HardMargin

_WEAKEST_MODE = 1e-12  # of the whole spectrum, down to which a search for C looks
_SCAN_STEP = math.log(10) / 12  # a dip of double descent spans several such steps
_TRAINED_STEP = math.log(10) / 2  # between the settings that are tried on trained students
_TRAINED_DECADES = 4  # of C on either side of its natural size; beyond them the error is flat
_CLOSE_SIZES = 1.2  # a ratio within which trained students' noise hides the curve's bend
_FIRST_TRAINED_SIZE = 32
_SCAN_BLOCK = 24  # steps solved at once, which span two decades


def capacity(task: Task, *, fit_intercept: bool = False, theory: str = "auto") -> float:
    """The number of examples at which the hard margin ends, because they can no longer be separated.

    It is infinite if the student can represent the teacher and the labels are free of noise. The options
    are those of `learning_curve`.

    Example:
        >>> round(capacity(Task.from_spectrum([1], [1], [100], label_flip=0.5)))  # Cover: two a feature
        200
    """
    kind_of(check_task(task)).input_count("A number of examples")
    if is_regression(task):
        raise DataError("The capacity is that of the hard margin, and this task has real labels.")
    if class_count(task):
        raise DataError(
            "The capacity has an equation for two classes only. Use learning_curve with past_capacity='nan'."
        )
    predictor = make_predictor(task, make_learner(task, fit_intercept=fit_intercept), theory)
    if kind_of(task).labelled_rows() is not None:
        raise DataError("A table's capacity has no equation. Use learning_curve with past_capacity='nan'.")
    found = predictor.capacity()
    for caveat in capacity_caveats(predictor, found):
        warnings.warn(caveat, stacklevel=2)
    return found


def samples_needed(
    task: Task,
    error: float = 0.05,
    *,
    learner: str | Loss = "hard_margin",
    C: float | None = None,
    margin: float = 0.0,
    fit_intercept: bool = False,
    class_weight: Mapping[Any, float] | str | None = None,
    theory: str = "auto",
    seed: int = 0,
) -> int:
    """The fewest training examples with which the predicted test error is at most `error`.

    With real labels that is the mean squared error. A curve that rises again later (double descent) may pass
    the target a second time. The options are those of `learning_curve`. Where the theory doubts its answer,
    trained students give it instead, to within their noise.

    Raises:
        DataError: The target lies below the learner's error floor. The message gives the floor.

    Example:
        >>> task = Task.polynomial(n_inputs=30, teacher=(0.5, 0.5))
        >>> int(round(samples_needed(task, error=0.1), -1))
        970
    """
    chance = 1 - 1 / (class_count(check_task(task)) or 2)
    target = checks.number("error", error, 0, math.inf if is_regression(task) else chance)
    kind_of(task).input_count("A number of examples")
    rule = make_learner(task, learner, C, margin, fit_intercept, class_weight)
    answers = Answers(task, rule, theory, checks.integer("seed", seed, 0))
    size = float(_FIRST_TRAINED_SIZE)
    shortfall = None
    is_trained = answers.prefers_training(_SCAN_BLOCK)
    if not is_trained:
        assert answers.predictor is not None
        size, shortfall = _predicted_size(answers.predictor, target)
        is_trained = answers.at(np.array([size]), nan_past_capacity=True)["source"][0] == SIMULATION
    if is_trained:
        size, shortfall = _trained_size(answers, target, size)
    answers.warn()
    if shortfall is not None:
        raise DataError(
            f"error={target:g} lies below the error floor: the lowest that {learner} reaches {shortfall}. "
            "Raise the target, or change the learner."
        )
    return int(size)


def _predicted_size(predictor: Predictor, target: float) -> tuple[float, str | None]:
    """Return the first size on target; or else the best size, and what falls short there."""

    def excess(size: float) -> float:
        return _error(predictor, size) - target

    before = 0.0
    lowest = (math.inf, 1.0)
    for size, found in _scan(predictor):
        if found <= target:
            crossing = float(brentq(excess, before, size, xtol=1e-6, rtol=1e-12)) if before else size
            needed = math.ceil(crossing)
            if needed <= size or excess(needed) <= 0:  # a narrow dip may hold no whole number
                return needed, None
        else:
            before = size
        lowest = min(lowest, (found, size))
    reach = f"with up to {before:.3g} examples"
    if math.isfinite(end := predictor.capacity(before)):
        reach = f"before its capacity of {end:.6g} examples"
    return lowest[1], f"{reach} is {lowest[0]:.4g}"


def _trained_size(answers: Answers, target: float, start: float) -> tuple[float, str | None]:
    """Do the same on trained students: halve or double the size until the target is passed, then bisect."""
    most = kind_of(answers.task).most_examples
    errors: dict[int, float] = {}

    def is_met(size: int) -> bool:
        if size not in errors:
            errors[size] = float(answers.at(np.array([float(size)]), nan_past_capacity=True)["error"][0])
        return errors[size] <= target

    high = int(max(min(start, most), 1))
    while not is_met(high) and math.isnan(errors[high]) and high > 1:  # past the capacity
        high //= 2
    while not is_met(high):
        larger = int(min(2 * high, most))
        if larger == high or math.isnan(errors[high]) or not answers.can_train(np.array([larger]))[0]:
            lowest = np.fmin.reduce(list(errors.values()))
            return high, f"in trials with up to {high:,} examples is {lowest:.4g}"
        high = larger
    low = high
    while is_met(low):
        if low <= 2:  # fewer examples need not hold both classes
            return low, None
        high = low
        low //= 2
    while high > max(_CLOSE_SIZES * low, low + 1):
        middle = max(round(math.sqrt(low * high)), low + 1)
        low, high = (low, middle) if is_met(middle) else (middle, high)
    share = (errors[low] - target) / (errors[low] - errors[high])
    return math.ceil(low + (high - low) * share) if math.isfinite(share) else high, None


def _scan(predictor: Predictor) -> Iterator[tuple[float, float]]:
    """Yield sizes in rising order with their errors, and among them the very bottom of each dip."""
    points: list[tuple[float, float]] = []
    for sizes in _scanned_sizes(predictor):
        try:
            errors = predictor.predict(sizes, nan_past_capacity=True)["error"]
            sizes = sizes[np.isfinite(errors)]
            errors = errors[np.isfinite(errors)]
            if not len(sizes):
                break
        except ConvergenceError:
            if sizes[0] < max(predictor.most_examples / 1e4, 1e4):
                raise
            break  # the curve has long been flat
        for point in zip(sizes.tolist(), errors.tolist(), strict=True):
            points.append(point)
            if len(points) > 2 and points[-2][1] < min(points[-3][1], point[1]) * (1 - 1e-9):
                bounds = math.log(points[-3][0]), math.log(point[0])
                bottom = minimize_scalar(lambda log: _error(predictor, math.exp(log)), bounds=bounds)
                yield from sorted([points[-2], (math.exp(bottom.x), float(bottom.fun))])
            elif len(points) > 1:
                yield points[-2]
    yield from points[-1:]


def _scanned_sizes(predictor: Predictor) -> Iterator[Floats]:
    """Yield sizes block by block, since most targets are met early. The steps shrink towards a capacity."""
    steps = _SCAN_STEP * np.arange(_SCAN_BLOCK + 1)
    size = min(predictor.fewest_examples, predictor.capacity(1.0) / 2)
    while size < predictor.most_examples:
        end = predictor.capacity(size * math.exp(steps[-1]))
        sizes = 1 / ((1 / size - 1 / end) * np.exp(-steps) + 1 / end)
        yield np.unique(np.minimum(sizes[:-1], predictor.most_examples))
        size = sizes[-1]
        if size > end * (1 - 1e-5):
            return


def best_C(
    task: Task,
    alpha: float | None = None,
    *,
    n_samples: float | None = None,
    learner: str | Loss = "hinge",
    fit_intercept: bool = False,
    class_weight: Mapping[Any, float] | str | None = None,
    theory: str = "auto",
    seed: int = 0,
) -> tuple[float, float]:
    """The C with the lowest predicted test error at one training size, and that error.

    The search covers 1e-7 to 1e7 times 1/E‖φ‖², and wider for a spectrum that is wide. Where the error
    keeps falling towards an end of that range, a value near the end is returned with a warning. Where
    the theory doubts its answer, trained students choose among powers of √10.

    Example:
        >>> noisy = Task.polynomial(n_inputs=30, teacher=(0.5, 0.5), label_flip=0.1)
        >>> C, error = best_C(noisy, alpha=20)
        >>> round(C, 3), round(error, 2)
        (0.006, 0.2)
    """
    size = _one_size(task, alpha, n_samples)
    if isinstance(Learner.of(checked_learner(task, learner)).loss, HardMargin):
        raise DataError(f"learner={learner!r} has no C. Use a loss, such as 'hinge'.")
    total, weakest = kind_of(task).power_range(centred=checks.flag("fit_intercept", fit_intercept))
    units = _units_of_C(task)

    def answers(C: float) -> Answers:
        rule = make_learner(task, learner, C, 0.0, fit_intercept, class_weight)
        return Answers(task, rule, theory, checks.integer("seed", seed, 0))

    natural = units.prod() ** 0.5 / total
    reach = 10.0**_TRAINED_DECADES
    bounds = 1e-7 * units.min() / total, 1e7 * units.max() / max(weakest, _WEAKEST_MODE * total)
    return _best("C", answers, size, bounds, (natural / reach, natural * reach))


def best_mapping(
    task: Task,
    alpha: float | None = None,
    *,
    n_samples: float | None = None,
    learner: str | Loss = "hard_margin",
    C: float | None = None,
    fit_intercept: bool = False,
    class_weight: Mapping[Any, float] | str | None = None,
    theory: str = "auto",
    seed: int = 0,
) -> tuple[float, float]:
    """The normalizing factor a with the lowest predicted test error at one size, and that error.

    The labels stay as they are: the teacher remains the same function of x, and only the student's
    features are rescaled. So the task must be polynomial. The search covers 1e-4 to 1e3 times 1/√N,
    and warns as `best_C` does.

    Example:
        >>> factor, error = best_mapping(Task.polynomial(n_inputs=30, teacher=(0.5, 0.5)), alpha=10)
        >>> round(factor, 2), round(error, 2)
        (0.03, 0.1)
    """
    size = _one_size(task, alpha, n_samples)
    if not kind_of(task).has_mapping:
        raise DataError(
            "best_mapping needs a task from Task.polynomial of degree 2 or more, with the paper's kernel."
        )
    unit = 1 / math.sqrt(kind_of(task).input_count("best_mapping"))

    def answers(factor: float) -> Answers:
        rule = make_learner(task, learner, C, 0.0, fit_intercept, class_weight)
        return Answers(task.with_mapping(factor), rule, theory, checks.integer("seed", seed, 0))

    return _best("mapping", answers, size, (1e-4 * unit, 1e3 * unit), (1e-2 * unit, 1e2 * unit))


def _best(
    name: str,
    answers_at: Callable[[float], Answers],
    size: float,
    bounds: tuple[float, float],
    trained_bounds: tuple[float, float],
) -> tuple[float, float]:
    """Search on the theory, which is smooth, and then check its answer."""
    sizes = np.array([size])

    def predicted(value: float) -> float:
        predictor = answers_at(value).predictor
        assert predictor is not None
        return _error(predictor, size)

    def checked(log: float) -> float:
        try:
            return float(answers_at(math.exp(log)).at(sizes)["error"][0])
        except (ConvergenceError, DataError, NotSeparableError):  # at an extreme, which is then no candidate
            return math.inf

    low, high = (math.log(bound) for bound in trained_bounds)
    logs = np.arange(low, high + _TRAINED_STEP, 2 * _TRAINED_STEP).tolist()
    if not answers_at(math.exp(logs[len(logs) // 2])).prefers_training(len(logs)):
        best, error, caveats = _minimize(name, predicted, *bounds)
        answers = answers_at(best)
        if answers.at(sizes)["source"][0] != SIMULATION:
            for caveat in (*caveats, *answers.caveats):
                warnings.warn(caveat, stacklevel=3)
            return best, error
        logs.append(math.log(best))
    # All settings meet the same training sets, so their differences have little noise.
    errors = {log: checked(log) for log in logs}
    middle = min(errors, key=errors.__getitem__)
    errors |= {log: checked(log) for log in (middle - _TRAINED_STEP, middle + _TRAINED_STEP)}
    best = math.exp(min(errors, key=errors.__getitem__))
    return best, float(answers_at(best).at(sizes)["error"][0])


def _units_of_C(task: Task) -> Floats:
    """For a table's real labels, C scales with them if the loss is linear, and not at all if it is square."""
    rows = kind_of(task).labelled_rows()
    return np.array([1.0, rows.labels.std() if rows is not None and is_regression(task) else 1.0])


def _one_size(task: Task, alpha: float | None, n_samples: float | None) -> float:
    _, sizes = training_sizes(check_task(task), alpha, n_samples)
    if len(sizes) != 1:
        raise DataError(f"Give one value of alpha or n_samples, not {len(sizes)}.")
    return float(sizes[0])


def _error(predictor: Predictor, size: float) -> float:
    return float(predictor.predict(np.array([size]))["error"][0])


def _minimize(
    name: str, error_at: Callable[[float], float], low: float, high: float
) -> tuple[float, float, list[str]]:
    """Return the best value, its error, and any caveat.

    It scans the range, since the error has plateaus and may have two dips, and then uses Brent's method.
    """
    logs = np.linspace(math.log(low), math.log(high), min(math.ceil(2 * math.log10(high / low)), 60) + 1)
    errors = np.full(len(logs), np.inf)
    for at, log in enumerate(logs):
        try:
            errors[at] = error_at(math.exp(log))
        except ConvergenceError:  # at an extreme of the range, which is then no candidate
            if len(logs) / 3 < at < len(logs) / 2:
                raise
    logs = logs[np.isfinite(errors)]
    errors = errors[np.isfinite(errors)]
    best = int(np.argmax(errors <= errors.min() * (1 + 1e-9)))
    bracket = logs[max(best - 1, 0)], logs[min(best + 1, len(logs) - 1)]
    found = minimize_scalar(lambda log: error_at(math.exp(log)), bounds=bracket, options={"xatol": 1e-4})
    log, error = (found.x, found.fun) if found.fun < errors[best] else (logs[best], errors[best])
    for end, direction in ((errors[0], "smaller"), (errors[-1], "larger")):
        if end <= error * (1 + 1e-6):
            caveat = (
                f"The error has no dip in {name}: any {direction} value than {math.exp(log):.3g} does about "
                "as well."
            )
            return math.exp(log), float(error), [caveat]
    return math.exp(log), float(error), []
