"""Published numbers, and points that NumPy and scikit-learn alone simulated."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from oracles.simulated_points import question
from svmcurves import DataError, Task, capacity, labels, learning_curve

LIMIT = Task.from_spectrum([1], [1], [1e7])  # so many modes stand for infinitely many
POINTS = json.loads((Path(__file__).parents[1] / "data" / "simulated_points.json").read_text())["points"]
FOURIER = 9
SLOW_POINTS = {5, 6, 7, 14, 19, 20, 22, 24, 25, 26, 27}


def test_the_logistic_mle_of_sur_and_candes():
    """PNAS 116, 14516 (2019): at γ² = 5 and κ = 0.2, the bias is 1.499 and the deviation 4.744."""
    curve = learning_curve(LIMIT.with_labels(labels.Logit(5**0.5)), 5, learner="logistic", C=math.inf)
    spread, overlap = 1 / curve["kappa_tilde"][0], curve["overlap"][0]
    assert spread * overlap / 5**0.5 == pytest.approx(1.499, abs=5e-4)
    assert spread * math.sqrt((1 - overlap**2) / 0.2) == pytest.approx(4.744, abs=5e-4)


def test_where_that_mle_exists_for_a_rare_class_and_a_weak_signal():
    """By the formula of Candès and Sur, Annals of Statistics 48, 27 (2020)."""
    task = LIMIT.with_labels(labels.Logit(0.3, math.log(9) / 0.3))
    assert 1e7 / capacity(task, fit_intercept=True) == pytest.approx(0.2572, abs=1e-4)
    with pytest.raises(DataError, match="rarer class"):
        labels.Logit(3, 7.3)


@pytest.mark.parametrize(("learner", "constant"), [("hard_margin", 0.50), ("gibbs", 0.62), ("bayes", 0.442)])
def test_the_perceptrons_error_falls_as_a_constant_over_alpha(learner, constant):
    """The field's textbook constants, and Cover's capacity of two examples a weight."""
    assert 1e5 * learning_curve(LIMIT, 1e5, learner=learner)["error"][0] == pytest.approx(constant, abs=0.005)
    assert capacity(LIMIT.with_labels(labels.Sign(flip=0.5))) == pytest.approx(2e7)


def test_ridgeless_double_descent_has_its_closed_form():
    noise, alphas = 0.2, np.array([0.3, 0.8, 1.25, 4])
    below = (1 - noise) * (1 - alphas) + noise * alphas / (1 - alphas)
    curve = learning_curve(LIMIT.with_labels(labels.Real(noise)), alphas, learner="square", C=math.inf)
    assert curve["excess_mse"] == pytest.approx(np.where(alphas < 1, below, noise / (alphas - 1)), rel=1e-7)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "point",
    [
        pytest.param(one, marks=[pytest.mark.slow] * (one["id"] in SLOW_POINTS), id=str(one["id"]))
        for one in POINTS
    ],
)
def test_the_default_curve_meets_an_independent_simulation(point):
    task, options = question(point)
    curve, measured = learning_curve(task, **options), point["measured"]
    allowed = 0.02 if point["part"] == "cured" or point["id"] == FOURIER else 0.008
    assert curve["error"][0] == pytest.approx(
        measured["mean"], abs=0.025 * measured["mean"] if "mse" in curve else allowed
    )
    if point["part"] in "abc" and point["id"] != FOURIER:
        assert curve["error_sd"][0] == pytest.approx(measured["spread"], rel=0.15)
