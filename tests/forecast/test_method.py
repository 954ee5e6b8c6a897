"""The forecast's parts, against values worked out by other means."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import binom, multivariate_normal

from svmcurves._forecast.evidence import Evidence
from svmcurves._forecast.extrapolation import extrapolate
from svmcurves._forecast.gaussian_process import Sites, propagate
from svmcurves._forecast.neighbours import neighbour_errors
from svmcurves._forecast.pilot import Pilot
from svmcurves._forecast.teacher import MULTIPLES, TeacherEvidence, least_balanced_error

# Nothing in it promises a gain but the theory's curve, which halves at 16 times the size. With so many
# effective rows the offset vanishes.
TEACHER = TeacherEvidence(0.2 * MULTIPLES**-0.25, 0.2, 0.2, 0.2, 10**9)
PILOT = Evidence(
    distinct=200,
    classes=2,
    effective=1e12,
    sizes=np.array([45, 90, 180]),
    errors=np.array([0.2 * 4**0.25, 0.2 * 2**0.25, 0.2]),
    training_error=0.2,
    linear_error=0.2,
    neighbour_errors=(0.3, 0.3),
    baseline=0.5,
    chance=0.5,
    is_aimed=True,
    lead=8,
    log_bayes_factor=20,
    teacher=TEACHER,
)


def at_16_times(evidence):
    return np.ravel(extrapolate(evidence, np.array([16 * 180])))


SLOPE = math.log(16) * math.tanh(2 * -0.25 * 0.5) / 2  # S, with a training error of 0.1
HALF = math.log(0.5)


@pytest.mark.parametrize(
    ("change", "term"),
    [
        ({}, 0),
        ({"training_error": 0.1}, 0.47 * SLOPE),
        ({"linear_error": 0.4}, 0.39 * 3 / 4 * HALF),
        ({"teacher": replace(TEACHER, posterior_error=0.1)}, 0.92 * 15 / 16 * HALF),
        ({"teacher": replace(TEACHER, unlabelled_ambiguity=0.1)}, 0.47 * 15 / 16 * HALF),
    ],
)
def test_each_term_of_the_manuals_formula_counts(change, term):
    assert at_16_times(replace(PILOT, **change))[0] == pytest.approx(0.2 * math.exp(0.15 * HALF + term))


@pytest.mark.parametrize(
    ("classes", "change", "exponent"),
    [
        (5, {}, 0),
        (5, {"training_error": 0.1}, 1.64 * SLOPE),
        (5, {"neighbour_errors": (0.2, 0.4)}, 1.12 * 3 / 4 * HALF),
        (5, {"neighbour_errors": (0.4, 0.2)}, 0),  # it never rises
        (2, {"training_error": 0.1}, 0.5 * SLOPE - 0.31 * 3 / 4),
        (2, {"neighbour_errors": (0.2, 0.4)}, (0.43 * HALF - 0.31) * 3 / 4),
    ],
)
def test_each_term_without_a_teacher_counts(classes, change, exponent):
    evidence = replace(PILOT, teacher=None, classes=classes, **change)
    assert at_16_times(evidence)[0] == pytest.approx(0.2 * math.exp(exponent))


@pytest.mark.parametrize("copies", [1, 3])
def test_neighbours_err_as_cover_and_hart_say_and_ignore_a_rows_own_group(copies):
    """A fifth of the labels are flipped, so each voter names the true class with the probability 0.8."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1500, 2))
    y, rows = (X[:, 0] > 0) ^ (rng.random(1500) < 0.2), np.arange(1500).repeat(copies)
    misled = binom.cdf(9 // copies // 2, 9 // copies, 0.8)
    found = neighbour_errors(Pilot.of(X[rows], y[rows], groups=rows), 0)
    assert found == pytest.approx((2 * 0.2 * 0.8, 0.2 + 0.6 * misled), abs=0.035)


def test_at_the_pilots_size_the_interval_is_the_binomial_one():
    _, low, high = np.ravel(extrapolate(replace(PILOT, effective=1000), np.array([180])))
    assert (high - low) / 2 == pytest.approx(1.645 * math.sqrt(0.2 * 0.8 / 1000), rel=0.01)


def test_the_interval_widens_with_the_distance_and_with_the_gain():
    def angles(evidence):
        return np.arcsin(np.sqrt(at_16_times(replace(evidence, effective=1e4))))

    luck, distance = 1.645 / 2 / 100, 0.038 * 3 / 4
    middle, _, high = angles(replace(PILOT, teacher=replace(TEACHER, theory=np.full(len(MULTIPLES), 0.2))))
    assert high - middle == pytest.approx(math.hypot(luck, distance), rel=0.01)
    middle, _, high = angles(replace(PILOT, linear_error=0.4))
    gain = math.asin(math.sqrt(0.2)) - middle
    assert high - middle == pytest.approx(math.hypot(luck, distance, 0.38 * gain), rel=0.01)


def test_without_a_teacher_the_interval_holds_a_floor_of_the_measured_slope():
    steep = replace(PILOT, teacher=None, classes=5, errors=0.2 * np.array([2, 2**0.5, 1]), training_error=0)
    steep = replace(steep, effective=1e6, neighbour_errors=(0.02, 0.1))
    assert at_16_times(steep)[2] == pytest.approx(0.1 + 0.1 / 16, abs=0.001)  # its slope is −1/2 at m = 1
    overlapping = replace(steep, neighbour_errors=(0.3, 0.9))
    assert at_16_times(overlapping)[2] == pytest.approx(0.15 + 0.05 / 16, abs=0.001)


def test_expectation_propagation_agrees_with_exact_integration():
    rng = np.random.default_rng(0)
    X, signs = rng.standard_normal((7, 3)), np.array([1.0, 1, -1, 1, -1, -1, 1])
    prior = X @ X.T + 1

    def chance_of(rows):
        """Of these rows' labels: an orthant of the field plus the probit's noise."""
        covariance = (signs[:, None] * prior * signs + np.eye(7))[np.ix_(rows, rows)]
        normal = multivariate_normal(cov=covariance, seed=0)
        normal.abseps = 1e-7  # SciPy 1.14 takes no such argument
        return normal.cdf(np.zeros(len(rows)))

    everything = chance_of(np.arange(7))
    left_out = [everything / chance_of(np.delete(np.arange(7), row)) for row in range(7)]
    sites = propagate(prior, signs, Sites.first_guess(signs), 1e-8)
    assert sites.log_evidence == pytest.approx(math.log(everything), abs=0.02)
    assert np.where(signs > 0, sites.held_out, 1 - sites.held_out) == pytest.approx(left_out, abs=0.02)
    first = propagate(prior[:6, :6], signs[:6], Sites.first_guess(signs[:6]), 1e-8)
    assert first.predict(prior[:6, :6], prior[6:, :6], prior[6, 6:]) == pytest.approx(left_out[6], abs=0.015)


@pytest.mark.parametrize("threshold", [0, 1.5])
def test_the_noise_floor_allows_for_unequal_classes(threshold):
    seen, unseen = np.random.default_rng(0).standard_normal((2, 400_000)) * np.sqrt([[0.7], [0.3]])
    is_positive = seen + unseen > threshold
    named = ndtr((seen - threshold) / math.sqrt(0.3)) > is_positive.mean()
    simulated = (np.mean(~named[is_positive]) + np.mean(named[~is_positive])) / 2
    assert least_balanced_error(0.3, threshold) == pytest.approx(simulated, abs=0.003)
