"""Trained students against the theory. Neither side imports the other."""

import numpy as np
import pytest

from svmcurves import (
    ConvergenceError,
    Task,
    compare,
    finite_size_scaling,
    labels,
    learning_curve,
    losses,
    simulate,
)

SLOW = pytest.mark.slow
# Beyond three standard errors, for the finite size of 60 features.
ALLOWANCE = {"error": 0.008, "overlap": 0.025, "norm_2": 0.03, "overlap_1": 0.03, "sv_fraction": 0.02}
ALLOWANCE |= {"train_error": 0.008, "train_loss": 0.02}
CONDITIONS = {
    "clean": ({}, False),
    "noise": ({"label_flip": 0.04, "label_noise": 0.1}, False),
    "intercept": ({"threshold": 0.6}, True),
    "noise and intercept": ({"threshold": -0.6, "label_flip": 0.04, "label_noise": 0.1}, True),
    "missing intercept": ({"threshold": 0.4}, False),
}


def assert_agrees(table, allowances):
    assert not table["failed"].any()
    for name, allowance in allowances.items():
        gaps = (table[name] - table[f"{name}_theory"]).abs()
        assert np.all(gaps <= 3 * table[f"{name}_se"] + allowance), (name, gaps.tolist())


@pytest.mark.validation(every=4)
@pytest.mark.slow
@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("learner", ["hard_margin", "hinge", "squared_hinge", "logistic", "square", "gibbs"])
def test_each_learner_on_gaussian_features(learner, condition):
    noise, fit_intercept = CONDITIONS[condition]
    task = Task.from_spectrum([1, 0.2], [1, 0.8], [20, 40], **noise)
    separating = learner in ("hard_margin", "gibbs")
    options = {"learner": learner, "C": None if separating else 0.2, "fit_intercept": fit_intercept}
    table = compare(task, [1.3] if separating else [1.3, 6], trials=120, n_jobs=1, **options)
    assert_agrees(
        table,
        {k: v for k, v in ALLOWANCE.items() if learner != "gibbs" or k not in ("sv_fraction", "train_loss")},
    )


def test_gibbs_with_a_margin():
    task = Task.from_spectrum([1], [1], [60])
    margin = 0.6 * learning_curve(task, 2)["margin"][0]
    assert_agrees(compare(task, 2, learner="gibbs", margin=margin, trials=80, n_jobs=1), {"error": 0.008})


@pytest.mark.validation(every=3)
@pytest.mark.parametrize("mapping", ["normalized", pytest.param("unnormalized", marks=SLOW)])
@pytest.mark.parametrize("q_star", [pytest.param(0, marks=SLOW), 0.5, pytest.param(1, marks=SLOW)])
def test_the_papers_experiment(q_star, mapping):
    task = Task.polynomial(50, (1 - q_star, q_star), mapping)
    rest = dict.fromkeys(["norm_2", "overlap_1", "overlap_2", "sv_fraction"], 0.04)
    assert_agrees(compare(task, [2, 10, 40], trials=8, n_jobs=1), {"error": 0.012} | rest)


@pytest.mark.slow
def test_the_exact_spectrum_follows_a_cubic_svm_where_blocks_do_not():
    task = Task.polynomial(16, (1, 0, 0), "unnormalized")
    measured = simulate(task, n_samples=160, trials=40, n_jobs=1).summary()["error"][0]
    assert learning_curve(task, n_samples=160)["error"][0] == pytest.approx(measured, abs=0.02)
    assert learning_curve(task.as_blocks(), n_samples=160)["error"][0] > measured + 0.25


def test_finite_size_scaling_fits_a_weighted_line():
    result = finite_size_scaling(Task.polynomial(), [8, 12, 20], alpha=4, trials=8, n_jobs=1)
    table, fit = result.to_frame(), result.summary().set_index("quantity").loc["sv_fraction"]
    gaps = table["sv_fraction"] - table["sv_fraction_theory"]
    line = np.polyfit(1 / table["n_inputs"], gaps, 1, w=1 / table["sv_fraction_se"])
    assert table["n_samples"].tolist() == [32, 48, 80]
    assert [fit["slope"], fit["limit"]] == pytest.approx(line)


def test_the_overlap_with_a_gap_is_over_all_inputs():
    table = compare(Task.polynomial(30).with_labels(labels.Gap(0.5)), n_samples=100, trials=20, n_jobs=1)
    assert table["overlap"][0] == pytest.approx(table["overlap_theory"][0], abs=0.012)
    assert table["kappa_tilde"][0] == pytest.approx(table["kappa_tilde_theory"][0], rel=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("task", [Task.from_spectrum([1], [1], [60]), Task.polynomial(20)])
def test_a_wide_tube_with_an_intercept(task):
    task, options = task.with_labels(labels.Real(0.1)), {"n_samples": 1000, "C": 1, "fit_intercept": True}
    table = compare(task, learner=losses.EpsilonInsensitive(2), trials=20, n_jobs=1, **options)
    assert table["mse"][0] == pytest.approx(table["mse_theory"][0], rel=0.08)
    with pytest.raises(ConvergenceError, match="tube holds nearly all"):
        learning_curve(task, learner=losses.EpsilonInsensitive(50), theory="gaussian", **options)
