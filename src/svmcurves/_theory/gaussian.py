"""The paper's theory, which takes the features to be Gaussian: its curves, and the sizes at which they end.

A curve ends where the version space closes, or where the hinge's weights vanish.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

from svmcurves._core.errors import ConvergenceError, DataError
from svmcurves._core.quadrature import Panels
from svmcurves._core.types import Floats
from svmcurves._tasks.covariates import GaussianTest
from svmcurves._tasks.learner import Learner, Rule
from svmcurves._tasks.spectrum import Spectrum
from svmcurves._tasks.task import Task, kind_of, labels_of, random_feature_count
from svmcurves._theory.class_examples import TeacherClasses
from svmcurves._theory.example_step import Averages, CurveColumns, Fields
from svmcurves._theory.gaussian_equations import BayesStudent, RegressionStudent, TrainedStudent
from svmcurves._theory.gaussian_modes import PooledModes
from svmcurves._theory.newton import solve
from svmcurves._theory.predictor import NoTheoryError, Predictor, interpolation_peak
from svmcurves._theory.spread import Fluctuations, Solution, class_error, real_rule, teacher_rule
from svmcurves.labels import Real
from svmcurves.labels._labels import TwoClasses


class GaussianPredictor(Predictor):
    name = "gaussian"

    def __init__(self, task: Task, learner: Learner) -> None:
        kind = kind_of(task)
        labels = labels_of(task)
        spectrum = kind.spectrum(centred=learner.fit_intercept)
        if not spectrum.teacher_power:
            spectrum = replace(spectrum, teacher_weights=np.ones(len(spectrum.variances)))
        modes = PooledModes(spectrum, random_feature_count(task))
        seen = spectrum.projected(modes.n_features)
        self.features = float(seen.multiplicities.sum())
        test = kind.gaussian_test() if kind.is_shifted else None
        if kind.is_shifted and test is None:
            raise NoTheoryError(
                "The Gaussian theory does not cover test_scale, but the radial one does for a loss or the "
                "hard margin."
            )
        self._end = math.inf
        self.student: RegressionStudent | BayesStudent | TrainedStudent
        if isinstance(labels, Real):
            power = kind.centred_share if learner.fit_intercept else 1.0
            self.student = RegressionStudent(learner, labels, modes, power, test)
        else:
            assert isinstance(labels, TwoClasses)
            is_bayes = learner.rule is Rule.BAYES
            examples = TeacherClasses(learner, labels)
            if is_bayes and labels.width:
                raise DataError("learner='bayes' has no theory for labels with a gap. Use another learner.")
            noise = seen.noise_with(labels.noise)
            self._end = min(_capacity(examples, seen, noise), _collapse(examples, seen, noise))
            self.student = (
                BayesStudent(examples, spectrum) if is_bayes else TrainedStudent(examples, modes, test)
            )
        self.student.peak = interpolation_peak(learner, seen)
        self.student.is_limit = task.n_inputs is None
        super().__init__(task, self.student.examples, self.student.tested)

    def end(self, largest: float = math.inf) -> float:
        return self._end

    def solve(self, sizes: Floats, end: float) -> CurveColumns:
        solution = solve(self.student, sizes, end)
        self.require_converged(sizes, solution)
        columns = self.student.observe(sizes, solution.states, every_mode=self.every_mode)
        return columns | {"residual": solution.residuals}

    def spread(self, sizes: Floats) -> Floats:
        student = self.student
        spreads = np.full(len(sizes), 0.0 if student.is_limit else np.nan)
        is_solvable = sizes < self._end
        if student.is_limit or self.learner.rule is not Rule.MINIMUM or not is_solvable.any():
            return spreads
        assert not isinstance(student, BayesStudent)
        solution = solve(student, sizes[is_solvable], self._end)
        places = np.flatnonzero(is_solvable)[solution.converged]
        if len(places):
            solved = student.solutions(sizes[places], solution.states[solution.converged])
            spreads[places] = [self._fluctuations(student, at).deviation() for at in solved]
        return spreads

    def _fluctuations(self, student: TrainedStudent | RegressionStudent, at: Solution) -> Fluctuations:
        labels = labels_of(self.task)
        test = student.test or GaussianTest.of(student.spectrum)
        power = test.product(test.teacher, test.teacher)
        if isinstance(labels, Real):
            assert isinstance(student, RegressionStudent)
            kept = math.sqrt((1 - labels.noise) * student.power)
            rule = real_rule(labels, kept, at)

            def error(change: Any, covariance: Any, variance: Any) -> Any:
                return variance - 2 * kept * covariance + (change - at.reach) ** 2

        else:
            assert isinstance(student.examples, TeacherClasses)
            rule = teacher_rule(student.examples, at)
            tested = teacher_rule(student.examples, at, math.sqrt(power))

            def error(change: Any, covariance: Any, variance: Any) -> Any:
                slope = covariance / power
                return class_error(tested, at.kappa - at.reach + change, slope, variance - slope * covariance)

        return Fluctuations(student.examples, at, rule, test, error, student.modes.n_features)


def _capacity(examples: TeacherClasses, spectrum: Spectrum, noise: float) -> float:
    """Return the number of examples from which the learner finds no student; often infinite."""
    learner = examples.learner
    if not learner.needs_separable_data:
        return math.inf
    if not learner.is_hard_margin:
        examples = TeacherClasses(learner.as_hard_margin(), examples.labels)
    limit = float(spectrum.multiplicities.sum()) * _examples_per_feature(examples, noise)
    if learner.margin == 0:
        return limit
    hard_margin = TrainedStudent(examples, PooledModes(spectrum))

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
        guess = other
        other = other + math.copysign(1.5, miss)
    return 1 / (math.exp(-brentq(excess, guess, other, xtol=1e-13)) + 1 / limit)


def _examples_per_feature(examples: TeacherClasses, noise: float) -> float:
    """Return 1/A where κ̃ and the ridge both vanish.

    It is Cover's 2 for random labels, whatever the spectrum.
    """
    labels = examples.labels
    if labels.is_certain and not noise and (examples.learner.fit_intercept or not labels.needs_constant):
        return math.inf
    found = _without_ridge(examples, noise, 0.0, 1.0)
    return math.inf if found is None else 1 / float(found[1].stiffness[0])


def _collapse(examples: TeacherClasses, spectrum: Spectrum, noise: float) -> float:
    """Return the size from which the hinge loss prefers w = 0 and always names the heavier class.

    It takes unequal classes, an intercept and much noise, and depends on neither C nor the variances.
    """
    if not (examples.can_collapse and _collapses_eventually(examples, noise)):
        return math.inf
    huge = 1e12  # κ̃ diverges while the force's cap κ̃V stays finite

    def at(log_cap: float) -> tuple[float, float]:
        found = _without_ridge(examples, noise, huge, math.exp(log_cap) / huge)
        if found is None:
            return 1.0, math.nan
        fields, averages = found
        unexplained = 1 - fields.overlap[0] ** 2 / (1 - noise or 1)
        return averages.power[0] / averages.stiffness[0] - unexplained, averages.stiffness[0]

    low, high = -2.0, 1.0
    while at(low)[0] > 0 or at(high)[0] < 0:
        low, high = low - 2, high + 1
        if low < -20:
            return math.inf
    log_cap = brentq(lambda log_cap: at(log_cap)[0], low, high, xtol=1e-13)
    _, stiffness = at(log_cap)
    return float(spectrum.multiplicities.sum() / stiffness)


def _collapses_eventually(examples: TeacherClasses, noise: float) -> bool:
    """Tell whether some part of the heavier class has the other's weighted mass and mean teacher field."""
    ones = np.ones(1)
    # A student's field that is the teacher's without its noise. The other class sees it mirrored.
    clean = Fields(ones, ones, math.sqrt(1 - noise) * ones, (math.sqrt(noise) or 1e-100) * ones, ones)
    teacher = examples.branches(clean).teacher
    assert teacher is not None

    def lowest(edge: float) -> Floats:
        """[mass or first moment, class], of the heavier class where the field is below `edge`."""
        rule = Panels.around(teacher.edges(), np.array([edge, np.inf]))
        density = teacher.density(rule)
        return np.asarray(examples.class_weights * [rule.total(density), rule.total(density, rule.nodes)])

    edge = brentq(lambda edge: np.subtract(*lowest(edge)[0]), -10, 10)
    return bool(lowest(edge)[1].sum() < 0 or noise == 1)


def _without_ridge(
    examples: TeacherClasses, noise: float, kappa: float, response: float
) -> tuple[Fields, Averages] | None:
    """Solve R = (1 − η) G/A, the overlap's equation at z = 0. None if R is 1 to working precision."""
    signal = examples.fidelity * (1 - noise)
    ones = np.ones(1)

    def at(log_odds: float) -> tuple[float, Fields, Averages]:
        tangent = signal * math.exp(log_odds) * ones
        sine = 1 / np.hypot(1, tangent)
        fields = Fields(kappa * ones, kappa * ones, tangent * sine, sine, response * ones)
        if examples.learner.fit_intercept and not examples.is_symmetric:
            fields = examples.balanced(replace(fields, reach=0 * ones))
        averages = examples.averages(fields)
        miss = averages.pull - averages.stiffness * sine * math.exp(log_odds)
        return float(miss[0]), fields, averages

    high = 0.0
    while at(high)[0] > 0:
        high += 1
        if high > 16:
            return None
    root = brentq(lambda log_odds: at(log_odds)[0], -30, high, xtol=1e-14)
    _, fields, averages = at(root)
    return fields, averages
