"""The radial theory, against the Gaussian equations, finite differences and real SVMs."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest

from oracles.random_options import radial_case
from svmcurves import (
    DataError,
    NotSeparableError,
    Task,
    capacity,
    compare,
    labels,
    samples_needed,
)
from svmcurves._curves.curve import theory_curve
from svmcurves._tasks.learner import make_learner
from svmcurves._tasks.radial_model import Level, RadialModel
from svmcurves._tasks.task import kind_of, labels_of
from svmcurves._theory.newton import Equations, solve
from svmcurves._theory.radial import RadialPredictor, RadialStudent
from tests.theory.tiers import slow_after

TRAINED = [("hard_margin", None), ("hinge", 0.3), ("squared_hinge", 0.3), ("logistic", 2), ("square", 0.3)]
COLUMNS = ["error", "overlap", "margin", "kappa_tilde", "sv_fraction", "train_error", "train_loss"]
VARIANCES, WEIGHTS, COUNTS = np.array([1, 0.05]), np.array([1, 2]), np.array([30, 200])


def with_one_radius(task, name, C, fit_intercept=False, scale=1):
    one = np.ones((1, 1))
    levels = [Level(0, 1, one[:, :0], one[:, :0])]
    for variance, weight, count in zip(VARIANCES, WEIGHTS, scale * COUNTS, strict=True):
        levels.append(Level(1, count, one * variance**0.5, one * variance**0.5 * weight))
    model = RadialModel(np.ones(1), tuple(levels), np.zeros(1), np.zeros(1))
    return RadialPredictor(task, make_learner(task, name, C, 0, fit_intercept), model)


@pytest.mark.parametrize("noise", [{}, {"label_flip": 0.05, "label_noise": 0.1, "threshold": 0.5}])
@pytest.mark.parametrize(("name", "C"), TRAINED)
def test_one_radius_gives_the_gaussian_equations(name, C, noise):
    task, sizes = Task.from_spectrum(VARIANCES, WEIGHTS, COUNTS, **noise), np.array([0.5, 40, 450.0])
    radial = with_one_radius(task, name, C).predict(sizes)
    gaussian = theory_curve(task, n_samples=sizes, learner=name, C=C)
    for column in COLUMNS:
        assert radial[column] == pytest.approx(gaussian[column], rel=1e-9, abs=1e-14), column


@pytest.mark.slow
def test_one_radius_gives_the_capacity_and_the_end_of_the_hinges_weights():
    task = Task.from_spectrum(VARIANCES, WEIGHTS, COUNTS, label_flip=0.1, threshold=0.3)
    assert with_one_radius(task, "hard_margin", None).capacity() == pytest.approx(capacity(task), rel=1e-6)
    # Among many features, the intercept's own fluctuation does not count.
    task = Task.from_spectrum(VARIANCES, WEIGHTS, 1000 * COUNTS, label_noise=0.8, threshold=1.2)
    end = with_one_radius(task, "hinge", 1e-3, True, 1000).end()
    margins = theory_curve(
        task, n_samples=[0.999 * end, 1.001 * end], learner="hinge", C=1e-3, fit_intercept=True
    )
    assert np.isinf(margins["margin"]).tolist() == [False, True]


@pytest.mark.parametrize("axis", [False, True])
@pytest.mark.parametrize(("name", "C"), slow_after(1, TRAINED[:2]))
def test_the_jacobian(name, C, axis):
    task = Task.polynomial(9, (0.6, 0.3, 0.1), label_noise=0.1, threshold=0 if axis else 0.6)
    model = kind_of(task).axis_model(0, is_symmetric=True) if axis else kind_of(task).radial_model()
    student = RadialStudent(labels_of(task), model, make_learner(task, name, C, 0, True))
    sizes = np.array([6.0])
    states = solve(student, sizes).states + 0.01
    differences = Equations.linearize(student, sizes, states)[1]
    np.testing.assert_allclose(student.linearize(sizes, states)[1], differences, atol=2e-5, rtol=1e-3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:With .* rare short rows")
def test_simulated_svms_of_degrees_two_to_four(data):
    table = pd.read_csv(data / "simulated.csv").query("inputs == 'gaussian' and kernel == 'paper'")
    table = table[(table["n_samples"] >= 100) & ~table["group"].str.startswith("surrogate")]
    settings = ["n_inputs", "teacher", "mapping", "label_flip", "label_noise", "threshold", "C", "intercept"]
    for (n, teacher, mapping, flip, noise, threshold, C, intercept), rows in table.groupby(settings):
        shares = np.array(teacher.split(), float)
        task = Task.polynomial(n, shares, mapping, label_flip=flip, label_noise=noise, threshold=threshold)
        curve = theory_curve(task, n_samples=rows["n_samples"], learner="hinge", C=C, fit_intercept=intercept)
        allowed = (0.003, 0.015, 0.006) if len(shares) == 2 else (0.009, 0.04, 0.015)
        if len(shares) > 2 and shares[0] == 1:
            allowed = 0.015, 0.08, 0.035  # without the axis, the error is off by 0.02 and 0.03
        for name, most in zip(("error", "margin", "sv_fraction"), allowed, strict=True):
            gaps = (curve[name] - rows[name]).abs() - 2 * rows[f"{name}_se"]
            assert (gaps / (rows[name] if name == "margin" else 1)).max() < most, (task, name)


@pytest.mark.validation(every=3)
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "C", "fit_intercept"), [(*learner, place % 2 == 1) for place, learner in enumerate(TRAINED)]
)
def test_a_threshold_with_each_loss(name, C, fit_intercept):
    """`benchmarks/agreement.py` has every loss both with and without an intercept."""
    task = Task.polynomial(20, (0.2, 0.8), threshold=0.8, label_flip=0.03)
    options = {"learner": name, "C": C and C / 10, "fit_intercept": fit_intercept}
    row = compare(task, n_samples=250, trials=30, n_jobs=1, **options).iloc[0]
    for column in COLUMNS:
        allowed = 0.05 * row[column] if column in ("margin", "kappa_tilde", "train_loss") else 0.012
        assert abs(row[column] - row[f"{column}_theory"]) <= allowed + 3 * row[f"{column}_se"], column


@pytest.mark.slow
def test_a_linear_teachers_labels_correlate_with_its_square():
    options = {"learner": "square", "C": 0.1, "fit_intercept": True}
    row = compare(Task.polynomial(20, threshold=1), n_samples=800, trials=20, n_jobs=1, **options).iloc[0]
    assert row["error_theory"] == pytest.approx(row["error"], abs=0.008)


def test_a_threshold_without_an_intercept():
    task = Task.polynomial(50, threshold=1)
    assert theory_curve(task, 10)["error"][0] == pytest.approx(0.105, abs=0.01)
    assert samples_needed(task, 0.12) < 500
    for options in ({"theory": "gaussian"}, {"learner": "gibbs"}):
        with pytest.warns(UserWarning, match="threshold and no intercept"):
            assert theory_curve(task, 10, **options)["error"][0] > 0.37


@pytest.mark.validation
@pytest.mark.slow
def test_the_capacity_parts_separable_sets_from_inseparable_ones():
    task = Task.polynomial(20, threshold=1)
    found = capacity(task)
    with pytest.warns(UserWarning, match="3 of 6 trials failed"):
        table = compare(task, n_samples=[0.5 * found, 2 * found], trials=3, past_capacity="nan", n_jobs=1)
    assert table["failed"].tolist() == [0, 3]
    assert table["error_theory"].isna().tolist() == [False, True]
    assert capacity(task, fit_intercept=True) == capacity(Task.polynomial(14)) == math.inf
    assert capacity(Task.polynomial(14, label_flip=0.5)) == pytest.approx(2 * 119, rel=1e-6)  # Cover's


@pytest.mark.validation
@pytest.mark.slow
def test_the_hinge_gives_up_its_weights_as_real_svms_do():
    task = Task.polynomial(10, label_noise=0.85, threshold=1.3)
    row = compare(task, n_samples=3000, learner="hinge", C=1, fit_intercept=True, trials=3, n_jobs=1).iloc[0]
    assert row["margin_theory"] == math.inf
    assert row["margin"] > 1e3
    assert [row["error"], row["train_loss"]] == pytest.approx(
        [row["error_theory"], row["train_loss_theory"]], 0.1
    )


def test_an_intercept_alone_scatters_as_a_mean_does():
    noise = Task.polynomial(20).with_labels(labels.Real(noise=1))
    curve = theory_curve(noise, n_samples=[10, 40], learner="square", C=1e-9, fit_intercept=True)
    assert curve["mse"] - 1 == pytest.approx([1 / 10, 1 / 40], rel=0.12)


@pytest.mark.slow
def test_the_axis_gives_way_to_the_plain_theory_without_a_jump(monkeypatch):
    task, sizes = Task.polynomial(12, (1, 0, 0)), np.geomspace(1e3, 3e5, 40)
    options = {"n_samples": sizes, "learner": "square", "C": 1}
    blended = theory_curve(task, **options)["error"]
    monkeypatch.setattr("svmcurves._theory.radial._needs_axis", lambda *arguments: False)
    gains = blended - theory_curve(task, **options)["error"]
    assert np.abs(gains).max() > 0.005
    assert gains[-1] == pytest.approx(0, abs=1e-9)
    last = gains[np.abs(gains) > 1e-9][-2:]
    assert abs(last[1]) < 0.6 * abs(last[0])  # it fades linearly, so the last step at least halves it


def test_a_dense_curve_is_its_points_solved_alone():
    task, alphas = Task.polynomial(15, (0.5, 0.5), label_flip=0.1), np.geomspace(0.3, 100, 80)
    options = {"learner": "hinge", "C": 0.1}
    dense = theory_curve(task, alphas, **options)
    assert dense.theory == "radial"
    assert dense["residual"].max() <= 1e-9
    assert dense["error"][::25] == pytest.approx(
        theory_curve(task, alphas[::25], **options)["error"], rel=1e-8
    )


@pytest.mark.parametrize("seed", slow_after(3, [1, 2, 3, 0, 4, 5, 6, 7]))
def test_random_tasks_converge(seed):
    task, size, options = radial_case(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            assert theory_curve(task, n_samples=size, **options)["residual"][0] <= 1e-9
        except NotSeparableError:
            assert size > capacity(task, fit_intercept=options["fit_intercept"])


def test_questions_that_it_does_not_cover_are_refused():
    for task, learner in ((Task.two_block(), "hard_margin"), (Task.polynomial(), "gibbs")):
        with pytest.raises(DataError, match="does not cover"):
            theory_curve(task, 1, learner=learner, theory="radial")
