"""The default curve trains students where the theory doubts itself, and says so."""

import math
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.svm import SVC

from oracles.random_options import any_case
from svmcurves import (
    DataError,
    NotSeparableError,
    Task,
    best_C,
    compare,
    kernels,
    labels,
    learning_curve,
    plot,
    samples_needed,
    simulate,
)
from svmcurves._curves.trials import Trials

FEW_MODES = Task.from_spectrum([1, 1], [1, 1])
DOMINANT = Task.from_spectrum([100, 1], [0, 1], [1, 50])
HINGE = {"learner": "hinge", "C": 1, "fit_intercept": True}

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_only_the_doubtful_sizes_are_simulated_and_a_seed_repeats():
    curve = learning_curve(FEW_MODES, n_samples=[1000, 6])
    assert curve["source"].tolist() == ["gaussian", "simulation"]
    assert curve["error_se"][0] == 0 < curve["error_se"][1] < 0.006
    assert "simulation" in str(curve)
    assert curve["error"][1] == learning_curve(FEW_MODES, n_samples=6)["error"][0]
    other = learning_curve(FEW_MODES, n_samples=6, seed=1)["error"][0]
    assert 0 < abs(other - curve["error"][1]) < 0.025
    assert curve.confusion().loc[6].to_numpy().trace() == pytest.approx(1 - curve["error"][1])
    assert pickle.loads(pickle.dumps(curve)).to_frame().equals(curve.to_frame())


def test_a_named_theory_and_compare_never_simulate(monkeypatch):
    monkeypatch.setattr(Trials, "_run", None)
    with pytest.warns(UserWarning, match="few modes"):
        named = learning_curve(FEW_MODES, n_samples=6, theory="gaussian")
    with pytest.warns(UserWarning, match="few modes"):
        beside = compare(FEW_MODES, n_samples=6, trials=4)
    assert named.to_frame()["source"].tolist() == ["gaussian"]
    assert beside["error_theory"][0] == named["error"][0]


def test_what_cannot_be_simulated_keeps_its_warning():
    with pytest.warns(UserWarning, match="few modes"):
        fractions = learning_curve(Task.from_spectrum([1], [1], [2.5]), n_samples=6)
    with pytest.warns(UserWarning, match="narrow"):
        costly = learning_curve(Task.polynomial(30).with_kernel(kernels.RBF(5)), n_samples=1e5)
    assert (fractions["source"][0], costly["source"][0]) == ("gaussian", "radial")


@pytest.mark.slow
def test_the_ridgeless_peak_has_no_mean():
    task = Task.from_spectrum([1], [1], [20]).with_labels(labels.Real(0.2))
    with pytest.warns(UserWarning, match="With 20 examples.*peak"):
        curve = learning_curve(task, n_samples=[20, 27], learner="square", C=math.inf)
    assert curve["excess_mse"][1] == pytest.approx(0.2 * 20 / (27 - 20 - 1), rel=0.1)  # exact, by Wishart


@pytest.mark.slow
def test_a_dense_curve_is_simulated_at_a_few_sizes(monkeypatch):
    asked, means = [], Trials.means
    monkeypatch.setattr(Trials, "means", lambda self, size: asked.append(size) or means(self, size))
    options = {"learner": "logistic", "C": 3e-4}
    curve = learning_curve(DOMINANT, n_samples=np.arange(80, 160), **options)
    assert set(curve["source"]) == {"simulation"}
    assert len(asked) <= 4
    assert 100 not in asked
    assert curve["error"][20] == pytest.approx(0.410, abs=0.015)  # from scikit-learn


@pytest.mark.slow
def test_trials_find_a_capacity_that_the_theory_misses():
    task = Task.polynomial(8, inputs="binary", label_flip=0.2).with_kernel(kernels.RBF())
    with pytest.raises(NotSeparableError, match="cannot be separated"):
        learning_curve(task, n_samples=150)
    assert np.isnan(learning_curve(task, n_samples=150, past_capacity="nan")["error"][0])


@pytest.mark.slow
def test_samples_needed_checks_its_answer():
    task, options = Task.mixture([0.15], [1], [50]), {"learner": "hinge", "fit_intercept": True}
    needed = samples_needed(task, 0.44, C=1e-3, **options)
    measured = simulate(task, n_samples=needed, C=1e-3, trials=400, seed=1, n_jobs=1, **options).summary()
    with pytest.warns(UserWarning, match="intercept"):
        assert samples_needed(task, 0.44, C=1e-3, theory="gaussian", **options) < needed / 1.5
    assert measured["error"][0] == pytest.approx(0.44, abs=0.02)


@pytest.mark.validation
def test_best_c_checks_its_answer():
    C, error = best_C(FEW_MODES.with_labels(labels.Sign(noise=0.1)), n_samples=6, learner="square")
    measured = simulate(
        FEW_MODES.with_labels(labels.Sign(noise=0.1)),
        n_samples=6,
        learner="square",
        C=C,
        trials=400,
        seed=1,
        n_jobs=1,
    )
    assert error == pytest.approx(measured.summary()["error"][0], abs=0.02)


@pytest.mark.slow
def test_a_long_table_takes_the_cheaper_way_and_its_strongest_modes_agree():
    random = np.random.default_rng(0)
    X = random.standard_normal((2800, 12))
    y = X[:, 0] + 0.5 * X[:, 1] * X[:, 2] + 0.3 * random.standard_normal(2800) > 0
    splits = [np.split(random.permutation(2800), [size]) for size in np.repeat([200, 400, 800], 8)]
    errors = [1 - SVC(gamma=0.04).fit(X[a], y[a]).score(X[b], y[b]) for a, b in splits]
    task = Task.from_data(X, y, kernel=kernels.RBF(0.04))
    for theory, source in (("auto", "simulation"), ("table", "table")):
        curve = learning_curve(task, n_samples=[200, 400, 800], theory=theory, **HINGE)
        assert curve["source"][0] == source
        assert curve["error"] == pytest.approx(np.reshape(errors, (3, 8)).mean(axis=1), abs=0.01)
    with pytest.raises(DataError, match="from_data"):
        learning_curve(FEW_MODES, 1, theory="table")


def test_a_weighted_class_whose_count_can_tip_the_intercept_is_simulated():
    task, size, options = any_case(500_145)  # the theory says 0.80, and 60 students have 0.69
    curve = learning_curve(task, n_samples=size, **options)
    assert curve["source"][0] == "simulation"
    assert curve["error"][0] < 0.78


def test_simulated_sizes_do_not_pass_for_the_theory():
    task = Task.from_spectrum(np.arange(1, 201) ** -1.5, np.arange(1, 201) ** -0.25)
    curve = learning_curve(task, n_samples=[3, 1000, 2000])
    assert curve["source"].tolist() == ["simulation", "gaussian", "gaussian"]
    assert "(gaussian theory and simulation)" in str(curve)
    ax = plot.curve(curve, ax=Figure().add_subplot())
    dotted, solid = ax.lines
    assert (dotted.get_linestyle(), solid.get_linestyle()) == (":", "-")
    assert np.isnan(solid.get_ydata()).tolist() == [True, False, False]
    assert "simulation" in ax.get_title("right")


def test_a_tables_spread_leaves_out_the_luck_of_its_test_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 5))
    y = X[:, 0] + random.normal(size=400) > 0
    options = {"n_samples": 240, "learner": "square", "C": 1, "trials": 300, "n_jobs": 1}
    sweep = simulate(Task.from_data(X, y, kernel=kernels.Polynomial(1)), **options)
    spread = sweep.summary()["error_sd"][0]
    assert sweep.to_frame()["error"].std() > 0.02
    assert spread < 0.014  # training sets of 240 differ by about 0.005 on fresh rows
    nearly_all = learning_curve(sweep.task, n_samples=395, learner="square", C=1)
    assert np.isnan(nearly_all["error_sd"][0])
