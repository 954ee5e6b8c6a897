"""A theory alone warns where trained students show it to be far off, and not where they agree with it."""

import re
import warnings

import numpy as np
import pytest

from svmcurves import (
    ConvergenceError,
    Task,
    capacity,
    compare,
    kernels,
    labels,
    learning_curve,
    losses,
    samples_needed,
)
from svmcurves._curves.curve import theory_curve

RNG = np.random.default_rng(0)
SUBJECTS = RNG.integers(40, size=400)
REPEATED = RNG.standard_normal((40, 30))[SUBJECTS] + 0.15 * RNG.standard_normal((400, 30))
ROWS = RNG.standard_normal((200, 4))
CLASSES = ROWS[:, 0] + ROWS[:, 1] * ROWS[:, 3] + 0.4 * RNG.standard_normal(200) > -0.3
LINEAR = Task.polynomial(30, (1,))


def hinge(C, **options):
    return {"learner": "hinge", "C": C} | options


def miss(task, size, options):
    """Over the most that is allowed without a warning."""
    row = compare(task, n_samples=size, trials=60, n_jobs=1, **options).iloc[0]
    return abs(row["error"] - row["error_theory"]) / (0.1 * row["mse"] if "mse" in row else 0.03)


FAR_OFF = {
    "repeated measurements": (
        Task.from_data(REPEATED, SUBJECTS % 2, kernel=kernels.RBF(1 / 30)),
        40,
        hinge(10, fit_intercept=True),
        "few neighbours",
    ),
    "repeated numbers": (
        Task.from_data(REPEATED, np.sin(SUBJECTS), kernel=kernels.RBF(1 / 30), regression=True),
        100,
        {"learner": "square", "C": 100},
        "few neighbours",
    ),
    "a narrow kernel": (
        Task.from_data(ROWS, CLASSES, kernel=kernels.RBF(10)),
        100,
        hinge(1),
        "few neighbours",
    ),
    "a very short row": (
        Task.from_data(np.vstack([ROWS[0] / 1000, ROWS[1:]]), CLASSES),
        20,
        {},
        "very short",
    ),
    "a dominant mode": (
        Task.from_covariance(0.5 * np.eye(20) + 0.5, np.repeat([1.0, -1.0], 10)),
        100,
        hinge(1e-3),
        "few modes",
    ),
    "two modes": (Task.from_spectrum([1, 1], [1, 1]), 8, {}, "few modes"),
    "two inputs": (Task.polynomial(2, (1,)), 8, {}, "few modes"),
    "a wide kernel": (LINEAR.with_kernel(kernels.RBF(0.0005)), 300, hinge(1), "nearly constant feature"),
    "a small C": (Task.mixture([0.15], [1], [50]), 100, hinge(1e-3, fit_intercept=True), "the intercept"),
    "balanced weights": (
        Task.polynomial(20, threshold=0.8),
        200,
        {"learner": "logistic", "C": 1e-3, "fit_intercept": True, "class_weight": "balanced"},
        "balanced weights",
    ),
    "a small cube": (Task.polynomial(7, (0.1, 0.5, 0.4), inputs="binary"), 100, {}, "hypercube repeat"),
    "three inputs": (Task.polynomial(3, (0.4, 0.4, 0.2)), 25, {}, "inputs are too few"),
    "a gap beside a threshold": (
        Task.polynomial(20, (0.3, 0.7)).with_labels(labels.Gap(0.8, 1)),
        250,
        {"learner": "square", "C": 2, "fit_intercept": True},
        "linear teacher",
    ),
    "the peak": (
        Task.from_spectrum([1], [1], [10]).with_labels(labels.Real(0.3)),
        13,
        {"learner": "square", "C": np.inf},
        "interpolation peak",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("task", "size", "options", "cause"), FAR_OFF.values(), ids=FAR_OFF)
def test_a_prediction_that_is_far_off_names_the_cause(task, size, options, cause):
    with pytest.warns(UserWarning, match=cause):
        assert miss(task, size, options) > 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "size", "options"),
    [
        (Task.polynomial(8, (1,)), 400, {}),
        (Task.polynomial(8), 100, {}),
        (Task.polynomial(20), 100, hinge(0.1, fit_intercept=True)),
        (Task.mixture([0.2], [1], [40], positive_share=0.2), 150, hinge(0.1, fit_intercept=True)),
        (LINEAR.with_labels(labels.Real(0.2)), 90, {"learner": losses.Huber(), "C": 1}),
        (Task.from_data(ROWS, CLASSES, kernel=kernels.RBF()), 100, hinge(1, fit_intercept=True)),
    ],
    ids=str,
)
def test_a_good_prediction_comes_without_a_warning(task, size, options):
    with warnings.catch_warnings(action="error"):
        assert miss(task, size, options) < 0.5


@pytest.mark.parametrize(
    ("task", "size", "options", "cause"),
    [
        (Task.polynomial(12, (1, 0, 0, 0), "unnormalized"), 40, {}, "rare short rows"),
        (Task.polynomial(6, (1, 0, 0, 0)).with_labels(labels.Gap(0.1)), 100, {}, "linear teacher"),
        (Task.polynomial(7, (0, 0, 1)), 50, {"learner": "bayes"}, "inputs are too few"),
        (
            LINEAR.with_labels(labels.Real()),
            50,
            {"learner": losses.EpsilonInsensitive(2.5), "C": 1},
            "support",
        ),
    ],
    ids=str,
)
def test_the_other_causes(task, size, options, cause):
    with pytest.warns(UserWarning, match=cause):
        theory_curve(task, n_samples=size, **options)


def test_a_warning_names_only_the_doubtful_sizes_and_points_at_the_caller():
    with warnings.catch_warnings(action="error"):
        theory_curve(Task.polynomial(50), np.geomspace(0.01, 100, 30))
        theory_curve(Task.polynomial(20), [0.1, 5], learner="gibbs")
    with pytest.warns(UserWarning, match="With 5 to 8 examples") as caught:
        learning_curve(Task.from_spectrum([1, 1], [1, 1]), n_samples=[5, 8, 1000], theory="gaussian")
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="few modes"):
        samples_needed(Task.from_spectrum([1, 1], [1, 1]), error=0.1, theory="gaussian")


def test_labels_clash_on_a_hypercube_long_before_its_capacity():
    def first_clash(points, flips):
        seen = {}
        return next(k for k, point in enumerate(points) if seen.setdefault(point, flips[k]) != flips[k])

    rng = np.random.default_rng(0)
    clashes = [first_clash(rng.integers(2**14, size=2000), rng.random(2000) < 0.1) for _ in range(300)]
    with pytest.warns(UserWarning, match="hypercube repeat") as caught:
        capacity(Task.polynomial(14, inputs="binary", label_flip=0.1).with_kernel(kernels.RBF()))
    named = int(re.search(r"about (\d+)", str(caught[0].message))[1])
    assert named == pytest.approx(np.median(clashes), rel=0.1)


def test_a_tube_that_holds_all_of_a_tables_labels():
    random = np.random.default_rng(0)
    X = random.standard_normal((200, 6))
    y = 0.01 * (X[:, 0] + np.sin(X[:, 1]) + 0.3 * random.standard_normal(200))
    task = Task.from_data(X, y, kernel=kernels.RBF(), regression=True)
    with pytest.warns(UserWarning, match="only a few support vectors"):
        theory_curve(task, n_samples=100, learner="epsilon_insensitive", C=1, fit_intercept=True)


@pytest.mark.parametrize("blocks", [2, 40])
def test_a_student_without_weights_has_no_shares(blocks):
    task = Task.from_spectrum(np.arange(1, blocks + 1), np.ones(blocks)).with_labels(labels.Real(0.1))
    with pytest.warns(UserWarning, match="only a few support vectors"):
        curve = theory_curve(task, n_samples=100, learner=losses.EpsilonInsensitive(50), C=1)
    assert curve["mse"][0] == pytest.approx(1)
    assert np.isnan(curve["norm_1"][0])


@pytest.mark.slow
def test_a_table_that_a_wide_tube_leaves_unsolved_says_so():
    task = Task.from_data(ROWS, 0.01 * ROWS[:, 0], kernel=kernels.RBF(), regression=True)
    with pytest.raises(ConvergenceError, match="tube holds nearly all"):
        theory_curve(task, n_samples=100, learner="epsilon_insensitive", C=1, fit_intercept=True)
