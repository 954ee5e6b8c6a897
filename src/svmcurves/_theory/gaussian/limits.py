"""Training sizes at which a solution ends: the version space closes, or the hinge's weights vanish."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from svmcurves._core.errors import ConvergenceError
from svmcurves._core.learner import Learner
from svmcurves._tasks.spectrum import Spectrum
from svmcurves._tasks.task import Task, minority_share
from svmcurves._theory.averages import Averages, Examples, Fields
from svmcurves._theory.channels import CHANNELS
from svmcurves._theory.gaussian.saddle import TrainedStudent
from svmcurves._theory.newton import solve
from svmcurves._theory.quadrature import STEP_EDGES, Panels, normal_density


def capacity(task: Task, spectrum: Spectrum, learner: Learner) -> float:
    """The number of examples from which the learner finds no student; often infinite."""
    if not learner.needs_separable_data:
        return math.inf
    limit = float(spectrum.multiplicities.sum()) * _examples_per_feature(task, learner.fit_intercept)
    if learner.margin == 0:
        return limit
    hard_margin = TrainedStudent(task, spectrum, Learner("hard_margin", fit_intercept=learner.fit_intercept))

    def excess(position: float) -> float:
        sizes = np.array([1 / (math.exp(-position) + 1 / limit)])
        solution = solve(hard_margin, sizes, limit)
        if not solution.converged[0]:
            raise ConvergenceError(
                f"margin={learner.margin:g} is too extreme to resolve. Use 0 or a larger one."
            )
        return math.log(hard_margin.observe(sizes, solution.states)["margin"][0] / learner.margin)

    # The margin falls at least as fast as 1/√M, which bounds the root on either side of a guess.
    guess = math.log(min(spectrum.variances @ spectrum.multiplicities / learner.margin**2, limit))
    guess = min(guess, math.log(spectrum.multiplicities.sum()))
    miss = excess(guess)
    other = guess + miss + math.copysign(0.5, miss)
    while excess(other) * miss > 0:
        guess, other = other, other + math.copysign(1.5, miss)
    return 1 / (math.exp(-brentq(excess, guess, other, xtol=1e-13)) + 1 / limit)


def _examples_per_feature(task: Task, fit_intercept: bool) -> float:
    """1/A where κ̃ and the ridge both vanish. It is Cover's 2 for random labels, whatever the spectrum."""
    has_intercept = fit_intercept and task.threshold != 0
    if task.label_flip == task.label_noise == 0 and (task.threshold == 0 or has_intercept):
        return math.inf
    found = _without_ridge(task, "hard_margin", 0.0, 0.0, has_intercept)
    return math.inf if found is None else 1 / float(found[1].stiffness[0])


def collapse(task: Task, spectrum: Spectrum, learner: Learner) -> float:
    """The number of examples from which the hinge loss prefers w = 0 and always names the larger class.

    It takes unequal classes, an intercept and much noise, and depends on neither C nor the variances.
    """
    if learner.name != "hinge" or not learner.fit_intercept or not _collapses_eventually(task):
        return math.inf
    huge = 1e12  # κ̃ diverges while the force's cap κ̃V stays finite

    def at(log_cap: float) -> tuple[float, float]:
        found = _without_ridge(task, "hinge", huge, math.exp(log_cap) / huge, True)
        if found is None:
            return 1.0, math.nan
        fields, averages = found
        unexplained = 1 - fields.overlap[0] ** 2 / (1 - task.label_noise or 1)
        return averages.power[0] / averages.stiffness[0] - unexplained, averages.stiffness[0]

    low, high = -2.0, 1.0
    while at(low)[0] > 0 or at(high)[0] < 0:
        low, high = low - 2, high + 1
        if low < -20:
            return math.inf
    return float(spectrum.multiplicities.sum() / at(brentq(lambda x: at(x)[0], low, high, xtol=1e-13))[1])


def _collapses_eventually(task: Task) -> bool:
    """Whether some part of the larger class has the smaller class's mass and mean teacher field."""
    flip, threshold, rare = task.label_flip, -abs(task.threshold), minority_share(task)
    if rare >= 0.5:
        return False
    noise, kept = math.sqrt(task.label_noise), math.sqrt(1 - task.label_noise)

    def lowest(edge: float) -> tuple[float, float]:
        """Mass and first moment of the larger class where the noise-free field is below `edge`."""
        rule = Panels.around((threshold + noise * STEP_EDGES[None]) / (kept or 1), np.array([edge]))
        larger = flip + (1 - 2 * flip) * ndtr((kept * rule.nodes - threshold) / (noise or 1e-100))
        return float(np.sum(rule.weights * larger)), float(np.sum(rule.weights * larger * rule.nodes))

    edge = brentq(lambda edge: lowest(edge)[0] - rare, -9, 9)
    return bool(lowest(edge)[1] < -(1 - 2 * flip) * kept * normal_density(threshold))


def _without_ridge(
    task: Task, learner: str, kappa: float, response: float, has_intercept: bool
) -> tuple[Fields, Averages] | None:
    """Solve R = (1 − η) G/A, the overlap's equation at z = 0. None if R is 1 to working precision."""
    examples = Examples(CHANNELS[learner], -abs(task.threshold), task.label_flip)
    signal = (1 - 2 * task.label_flip) * (1 - task.label_noise)

    def at(log_odds: float) -> tuple[float, Fields, Averages]:
        tangent = np.array([signal * math.exp(log_odds)])
        sine = 1 / np.hypot(1, tangent)
        fields = Fields(np.array([kappa]), tangent * sine, sine, np.array([response]))
        reach = examples.balance(fields, np.zeros(1)) if has_intercept else fields.kappa
        averages = examples.averages(fields, reach)
        miss = examples.boundary_force(fields, reach) - averages.stiffness * sine * math.exp(log_odds)
        return float(miss[0]), fields, averages

    high = 0.0
    while at(high)[0] > 0:
        high += 1
        if high > 16:
            return None
    return at(brentq(lambda log_odds: at(log_odds)[0], -30, high, xtol=1e-14))[1:]
