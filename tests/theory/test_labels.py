"""Regression, label channels, class weights and mixtures, against formulas and independent simulations."""

import json
import math
import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import minimize
from scipy.special import expit, ndtr
from scipy.stats import norm
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

from oracles.random_options import large_case
from oracles.ridge import excess_error
from svmcurves import (
    DataError,
    NotSeparableError,
    Task,
    best_C,
    capacity,
    compare,
    kernels,
    labels,
    losses,
    samples_needed,
    simulate,
)
from svmcurves._curves.curve import theory_curve
from tests.theory.tiers import slow_after

pytestmark = pytest.mark.filterwarnings("ignore:With .* examples")
POINTS = json.loads((Path(__file__).parents[1] / "data" / "simulated_labels.json").read_text())["points"]
POINTS = [point for point in POINTS if not {"test_scale", "test_variances"} & set(point["task"])]
BLOCKS = Task.from_spectrum([1, 0.1], [1, 1.5], [40, 120])
REAL = BLOCKS.with_labels(labels.Real(0.1))
MIXTURE = Task.mixture([0.12, 0.04], [1, 0.25], [50, 100], positive_share=0.3)


def task_of(given, own):
    noise = {name: own[name] for name in own if name != "channel" and own["channel"] == "threshold"}
    kernel = kernels.RBF(given["kernel"]["gamma"]) if "gamma" in given.get("kernel", {}) else None
    match given["features"]:
        case "table":
            X, y = load_diabetes(return_X_y=True, scaled=False)
            return Task.from_data(scale(X), scale(y), kernel=kernel, regression=True)
        case "mixture":
            options = {
                "positive_share": given["positive_share"],
                "negative_variances": given.get("variances_negative"),
            }
            return Task.mixture(given["means"], given["variances"], given["multiplicities"], **options)
        case "spectrum":
            task = Task.from_spectrum(given["variances"], given["teacher"], given["multiplicities"], **noise)
        case _:
            task = Task.polynomial(given["n_inputs"], given["teacher"], **noise)
    task = task.with_kernel(kernel) if kernel else task
    channel = {"real": labels.Real, "logit": labels.Logit, "gap": labels.Gap}.get(own["channel"])
    return task.with_labels(channel(*list(own.values())[1:])) if channel else task


def setting(point):
    rule = point["learner"]
    learner, weights = rule["loss"], rule.get("class_weights")
    if "delta" in rule or "epsilon" in rule:
        learner = (
            losses.Huber(rule["delta"]) if "delta" in rule else losses.EpsilonInsensitive(rule["epsilon"])
        )
    return task_of(point["task"], point["labels"]), {
        "n_samples": point["n_samples"],
        "learner": learner,
        "C": float(rule["C"]) if "C" in rule else None,
        "fit_intercept": rule["fit_intercept"],
        "class_weight": weights and {1: weights["positive"], -1: weights["negative"]},
    }


@pytest.mark.validation(every=3)
@pytest.mark.slow
@pytest.mark.parametrize("point", POINTS, ids=lambda point: str(point["id"]))
def test_the_theory_and_our_simulations_match_independent_ones(point):
    task, options = setting(point)
    curve, means = theory_curve(task, **options), simulate(task, trials=12, n_jobs=1, **options).summary()
    for name, measured in point["measured"].items():
        expected, noise = measured["mean"], measured["standard_error"]
        allowed = 0.02 * expected + 1e-9 if name.endswith("mse") else 0.004
        assert curve[name][0] == pytest.approx(expected, abs=allowed + 2 * noise), name
        assert means[name][0] == pytest.approx(expected, abs=4 * measured["sd"] / math.sqrt(12) + 1e-9), name


@pytest.mark.parametrize("seed", range(6))
def test_ridge_regression_is_the_published_formula(seed):
    rng = np.random.default_rng(seed)
    variances, teacher, counts = 10 ** rng.uniform(-4, 1, 4), rng.standard_normal(4), rng.integers(1, 99, 4)
    noise, C = [0.2, 0.0][seed // 4], [10 ** rng.uniform(-2, 4), math.inf][seed % 2]
    sizes = counts.sum() * np.array([0.01, 0.5, 0.99, 1.01, 3, 1000, *[1.0] * (seed % 2 == 0)])
    task = Task.from_spectrum(variances, teacher, counts).with_labels(labels.Real(noise))
    powers = counts * variances * teacher**2
    powers *= (1 - noise) / powers.sum()
    expected = [excess_error(variances, powers, counts, noise, 1 / C, size) for size in sizes]
    curve = theory_curve(task, n_samples=sizes, learner="square", C=C)
    assert curve["excess_mse"] == pytest.approx(expected, rel=1e-6, abs=1e-10)
    assert curve["error"].tolist() == curve["mse"].tolist() == (curve["excess_mse"] + noise).tolist()


@pytest.mark.parametrize("seed", [100569, 101757])
def test_least_squares_far_past_a_very_sharp_peak(seed):
    task, size, options = large_case(seed)
    assert 0 < theory_curve(task, n_samples=size, **options)["excess_mse"][0] < 3


def test_the_auc_of_two_gaussian_fields_has_a_closed_form():
    curve = theory_curve(BLOCKS, n_samples=[5, 100, 5000])
    assert curve["auc"] == pytest.approx(
        0.5 + 2 * np.arcsin(curve["overlap"] / math.sqrt(2)) / np.pi, abs=2e-5
    )


def test_the_logits_mixture_of_probits():
    channel = labels.Logit(3)
    for mean, spread in ((0.3, 1e-9), (-1, 0.5), (2, 2)):
        expected = quad(lambda x, m=mean, s=spread: norm.pdf(x) * expit(3 * (m + s * x)), -9, 9)[0]
        assert channel.chance(mean, spread) == pytest.approx(expected, abs=6e-6)


@pytest.mark.parametrize("fit_intercept", slow_after(1, [False, True]))
def test_a_mixtures_capacity_is_that_of_gardners_argument(fit_intercept):
    distance = math.sqrt(50 * 0.12**2 + 100 * 0.04**2 / 0.25)

    def load(point):
        x = -distance * math.sin(point[0]) - np.array([1, -1]) * point[1] * fit_intercept
        return math.log([0.3, 0.7] @ ((1 + x * x) * ndtr(x) + x * norm.pdf(x)) / math.cos(point[0]) ** 2)

    expected = (150 + fit_intercept) * math.exp(-minimize(load, [0.5, 0]).fun)
    assert capacity(MIXTURE, fit_intercept=fit_intercept) == pytest.approx(expected, rel=2e-3)
    with pytest.raises(NotSeparableError):
        theory_curve(MIXTURE, n_samples=1.01 * expected, fit_intercept=fit_intercept)


@pytest.mark.validation(every=3)
@pytest.mark.slow
@pytest.mark.parametrize(
    "build",
    [
        lambda sign: Task.from_spectrum([1, 0.1], [1, 2], [30, 60], threshold=0.7 * sign, label_flip=0.05),
        lambda sign: Task.polynomial(40).with_labels(labels.Gap(0.2, 0.7 * sign, 0.05)),
        lambda sign: Task.polynomial(12, (0.8, 0.1, 0.1)).with_labels(labels.Logit(4, 0.0)),
        lambda sign: Task.mixture(
            [0.2], [1.5 + sign], [40], positive_share=0.5 + 0.2 * sign, negative_variances=[1.5 - sign]
        ),
    ],
)
@pytest.mark.parametrize("weight", [1.5, 9])
def test_swapping_the_classes_swaps_their_errors(build, weight):
    options = {"n_samples": 150, "learner": "hinge", "C": 0.05, "fit_intercept": True}
    one, other = (theory_curve(build(sign), class_weight={sign: weight}, **options) for sign in (1, -1))
    assert one["error_positive"] == pytest.approx(other["error_negative"], rel=1e-6)
    assert one["auc"] == pytest.approx(other["auc"], abs=1e-6)
    assert one["error_positive"] < theory_curve(build(1), **options)["error_positive"]


def test_equal_weights_are_a_factor_on_c():
    both = theory_curve(BLOCKS, 2, learner="logistic", C=0.1, class_weight={1: 3, -1: 3})
    assert both["error"] == pytest.approx(theory_curve(BLOCKS, 2, learner="logistic", C=0.3)["error"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "task",
    [
        Task.from_spectrum([1], [1], [10], label_noise=0.9),
        Task.from_spectrum([1], [1], [10]).with_labels(labels.Logit(0.5, 1)),
        Task.mixture([0.05], [1], [10], positive_share=0.4),
    ],
)
def test_the_hinge_collapses_to_the_heavier_class(task):
    options = {"learner": "hinge", "C": 1, "fit_intercept": True, "class_weight": {1: 8}}
    row = compare(task, n_samples=2000, trials=3, n_jobs=1, **options).iloc[0]
    assert (row["margin_theory"], row["error_positive_theory"], row["error_negative_theory"]) == (
        math.inf,
        0,
        1,
    )
    assert (row["error"], row["error_negative"]) == pytest.approx((row["error_theory"], 1), abs=1e-6)


def test_the_questions_take_the_mean_squared_error():
    """On isotropic features, the best ridge is the noise over the prior's variance."""
    task = Task.from_spectrum([1], [1], [100]).with_labels(labels.Real(0.6))
    C, error = best_C(task, n_samples=150, learner="square")
    assert pytest.approx(0.4 / 100 / 0.6, rel=1e-3) == C
    assert samples_needed(task, error * 1.00001, learner="square", C=C) == 150
    with pytest.raises(DataError, match=r"floor.*0\.6"):
        samples_needed(task, 0.55, learner="huber", C=1)


@pytest.mark.parametrize("seed", slow_after(8, range(24)))
def test_random_tasks_of_all_kinds_converge(seed):
    task, size, options = large_case(seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        curve = theory_curve(task, n_samples=size, past_capacity="nan", **options)
    assert curve["error"][0] >= 0 or size > capacity(task, fit_intercept=options["fit_intercept"])


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        (REAL, {}, "for two classes"),
        (REAL, {"learner": "logistic", "C": 1}, "for two classes"),
        (REAL, {"learner": "bayes"}, "for two classes"),
        (REAL, {"learner": "huber"}, "needs a C"),
        (REAL, {"learner": "square", "C": 1, "class_weight": "balanced"}, "class_weight is for two"),
        (BLOCKS, {"learner": losses.Huber(), "C": 1}, "for real labels"),
        (BLOCKS, {"class_weight": "balanced"}, "does not apply"),
        (BLOCKS, {"learner": "hinge", "C": 1, "class_weight": {0: 2}}, "keys 1 and -1"),
        (BLOCKS, {"learner": "hinge", "C": 1, "class_weight": {1: 0}}, r"class_weight\[1\]"),
        (BLOCKS.with_labels(labels.Gap(0.1)), {"learner": "bayes"}, "no theory"),
        (MIXTURE, {"learner": "gibbs"}, "no theory for a mixture"),
        (MIXTURE, {"theory": "radial"}, "does not cover"),
    ],
)
def test_a_combination_without_a_theory_is_refused(task, options, cause):
    with pytest.raises(DataError, match=cause):
        theory_curve(task, 1, **options)


def test_labels_replace_a_teachers_noise_and_need_a_teacher():
    with pytest.warns(UserWarning, match="replaces"):
        assert Task.polynomial(threshold=1).with_labels(labels.Logit(2)).threshold == 0
    with pytest.raises(DataError, match="needs a teacher"):
        MIXTURE.with_labels(labels.Real())
    with pytest.raises(DataError, match="real labels"):
        capacity(REAL)
