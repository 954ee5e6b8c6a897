"""Random features, a partial student, other test inputs, the spread and many classes, through every call."""

import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.svm import SVC

from oracles.random_options import extended_case
from svmcurves import (
    DataError,
    Task,
    capacity,
    compare,
    kernels,
    labels,
    learning_curve,
    load_sweep,
    losses,
    plot,
    samples_needed,
    simulate,
)
from svmcurves._curves.curve import theory_curve
from svmcurves._tasks.learner import make_learner
from svmcurves._tasks.task import kind_of, labels_of
from svmcurves._theory.newton import Equations, solve
from svmcurves._theory.radial import RadialStudent
from tests.theory.tiers import slow_after

RANDOM = np.random.default_rng(0)
APART = np.abs(np.arange(30) - np.arange(30)[:, None])
TEACHER = RANDOM.standard_normal(30)
CLASSES = np.array(["ash", "elm", "oak"])[RANDOM.choice(3, 400, p=[0.5, 0.3, 0.2])]
ROWS = RANDOM.standard_normal((400, 6)) + 1.5 * (CLASSES[:, None] == ["ash", "elm", "oak", "", "", ""])
HINGE = {"learner": "hinge", "C": 1, "fit_intercept": True}
BLOCKS = partial(Task.from_spectrum, [1, 0.2], [1, 2], [20, 30])
CLOUDS = Task.mixture(2 * np.eye(3, 4), np.ones(4), [1, 1, 1, 27], shares=[0.5, 0.3, 0.2])
ARGMAX = Task.polynomial(30, (1,)).with_labels(labels.Argmax(3))
TASKS = {
    "projection": BLOCKS().with_random_features(35),
    "ReLU": Task.polynomial(30, (0.3, 0.7)).with_kernel(kernels.ArcCosine()).with_random_features(80),
    "unlearnable": BLOCKS(unlearnable=0.2),
    "test variances": BLOCKS(test_variances=[0.3, 1], threshold=0.4),
    "covariance": Task.from_covariance(
        0.5**APART, TEACHER, student=range(22), test_covariance=(-0.4) ** APART
    ),
    "test scale": Task.polynomial(20, (0.3, 0.7), test_scale=1.5, threshold=0.4),
    "test shares": Task.mixture([0.2], [1], [30], positive_share=0.3, test_positive_share=0.8),
    "test rows": Task.from_data(
        ROWS[:250],
        CLASSES[:250] == "ash",
        kernel=kernels.RBF(),
        X_test=ROWS[250:] + 0.4,
        y_test=CLASSES[250:] == "ash",
    ),
    "clouds": CLOUDS,
    "argmax": ARGMAX,
}


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_the_theory_meets_trials_that_a_store_keeps(task, tmp_path):
    options = {"n_samples": 150, "trials": 16, "n_jobs": 1, "store": tmp_path / "trials.db"} | HINGE
    row = compare(task, **options).iloc[0]
    for name in {"error", "balanced_error", "auc", "test_loss"} & set(row.index):
        allowed = 0.03 * row[name] if name == "test_loss" else 0.006
        assert row[f"{name}_theory"] == pytest.approx(row[name], abs=allowed + 3 * row[f"{name}_se"]), name
    stored = load_sweep(tmp_path / "trials.db")
    assert stored.task == task or "rows" in repr(task)
    assert stored.summary()["error_sd"][0] == row["error_sd"]
    predicted = theory_curve(task, n_samples=150, **HINGE).confusion()
    np.testing.assert_allclose(stored.confusion(), predicted, atol=0.025)


@pytest.mark.parametrize(
    ("plain", "changed"),
    [
        (BLOCKS(), BLOCKS(test_variances=[0.3, 1])),
        (
            Task.from_covariance(0.5**APART, TEACHER),
            Task.from_covariance(0.5**APART, TEACHER, test_covariance=np.eye(30)),
        ),
        (Task.polynomial(8), Task.polynomial(8, test_scale=2)),
        (Task.mixture([0.2], [1], [30]), Task.mixture([0.2], [1], [30], test_positive_share=0.9)),
    ],
    ids=str,
)
def test_other_test_inputs_meet_the_same_training_sets_under_another_key(plain, changed):
    first, second = (simulate(task, n_samples=40, trials=2, **HINGE) for task in (plain, changed))
    assert first.key != second.key
    assert first.to_frame()["train_loss"].tolist() == second.to_frame()["train_loss"].tolist()
    assert first.to_frame()["error"].tolist() != second.to_frame()["error"].tolist()


def test_a_test_covariance_that_is_the_training_one_changes_nothing():
    covariance = np.diag(np.repeat([2.0, 1.0], 15))
    plain, same = (
        Task.from_covariance(covariance, TEACHER, student=range(25), test_covariance=one)
        for one in (None, covariance)
    )
    for run in (partial(theory_curve, n_samples=90), partial(simulate, n_samples=90, trials=2)):
        first, second = (run(task, **HINGE).to_frame().select_dtypes(float) for task in (plain, same))
        assert_frame_equal(first, second, atol=1e-9)


def test_an_input_that_training_never_shows_counts_whole():
    task = Task.from_spectrum([1, 0], [1, 1], [50, 50], test_variances=[1, 0.5]).with_labels(labels.Real())
    assert learning_curve(task, n_samples=1e4, learner="square", C=1)["mse"][0] == pytest.approx(
        0.5, abs=1e-6
    )


def test_many_random_features_are_the_kernel_and_few_have_their_own_capacity():
    task = Task.polynomial(30, (0.3, 0.7)).with_kernel(kernels.RBF())
    many = theory_curve(task.with_random_features(10**9), 5, **HINGE)
    assert many["error"] == pytest.approx(theory_curve(task, 5, **HINGE)["error"], abs=1e-6)
    assert capacity(BLOCKS(label_flip=0.5).with_random_features(12)) == pytest.approx(24)


@pytest.mark.parametrize(
    "options", [{"fit_intercept": False}, {"fit_intercept": True, "class_weight": "balanced"}]
)
def test_the_jacobian_with_random_features_and_balanced_weights(options):
    task = Task.polynomial(12, (0.3, 0.7), threshold=0.5).with_kernel(kernels.RBF())
    learner = make_learner(task, "squared_hinge", 3, **options)
    student, sizes = (
        RadialStudent(labels_of(task), kind_of(task).radial_model(), learner, 40),
        np.array([60.0]),
    )
    states = solve(student, sizes).states
    np.testing.assert_allclose(
        student.linearize(sizes, states)[1], Equations.linearize(student, sizes, states)[1], atol=1e-4
    )


@pytest.mark.validation(every=4)
@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "size", "options"),
    [
        (Task.from_spectrum([1], [1], [30]), 1500, {}),
        (
            Task.from_spectrum([1], [1], [60]).with_labels(labels.Real(0.1, 0.1, 3)),
            400,
            {"learner": losses.Huber(0.5), "C": 1},
        ),
        (BLOCKS().with_labels(labels.Gap(0.2, 0.5, 0.05)), 200, HINGE | {"class_weight": "balanced"}),
        (TASKS["covariance"], 100, HINGE),
    ],
    ids=str,
)
def test_the_spread_is_that_of_the_trials(task, size, options):
    row = compare(task, n_samples=size, trials=300, n_jobs=1, **options).iloc[0]
    assert row["error_sd_theory"] == pytest.approx(row["error_sd"], rel=0.16)


def test_the_band_is_one_deviation_wide():
    curve = theory_curve(BLOCKS(), [2, 4], **HINGE)
    (band,) = plot.curve(curve, band=True).collections
    heights = band.get_paths()[0].vertices[:, 1]
    assert heights.max() == pytest.approx(curve["error"][0] + curve["error_sd"][0])
    assert heights.min() == pytest.approx(curve["error"][1] - curve["error_sd"][1])


@pytest.mark.parametrize("weights", slow_after(1, [None, "balanced", {"oak": 5}]))
def test_a_table_of_many_classes_is_what_scikit_learns_svc_does(weights):
    task = Task.from_data(ROWS, CLASSES, kernel=kernels.RBF(0.1))
    curve = learning_curve(task, n_samples=120, class_weight=weights, **HINGE)
    random, cells = np.random.default_rng(1), []
    for train, test in (np.split(random.permutation(400), [120]) for _ in range(40)):
        named = SVC(C=1, gamma=0.1, class_weight=weights).fit(ROWS[train], CLASSES[train]).predict(ROWS[test])
        cells.append(
            [
                [np.mean((CLASSES[test] == a) & (named == b)) for b in np.unique(CLASSES)]
                for a in np.unique(CLASSES)
            ]
        )
    assert curve.theory == "simulation"
    assert list(curve.confusion().columns) == ["ash", "elm", "oak"]
    np.testing.assert_allclose(curve.confusion().loc[120], np.mean(cells, axis=0), atol=0.015)


def test_pairs_trained_apart_vote_as_those_trained_together(monkeypatch):
    together = simulate(CLOUDS, n_samples=60, trials=2, **HINGE).to_frame()
    monkeypatch.setattr("svmcurves._simulate.voting._decide_together", lambda *arguments: None)
    assert_frame_equal(simulate(CLOUDS, n_samples=60, trials=2, **HINGE).to_frame(), together)


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
def test_descent_finds_newtons_minimum(loss, monkeypatch):
    task = Task.from_data(ROWS, CLASSES == "ash", kernel=kernels.RBF())
    run = partial(
        simulate, task, n_samples=200, trials=1, learner=loss, C=3, fit_intercept=True, class_weight={True: 2}
    )
    newton = run().to_frame()
    monkeypatch.setattr("svmcurves._simulate.students._MOST_NEWTON_RANK", 0)
    monkeypatch.setattr("svmcurves._simulate.students.minimize", None)
    assert_frame_equal(run().to_frame(), newton, rtol=1e-3)


@pytest.mark.validation
@pytest.mark.slow
def test_samples_needed_for_many_classes():
    for task in (ARGMAX, Task.from_data(ROWS, CLASSES, kernel=kernels.Polynomial(1))):
        needed = samples_needed(task, 0.29, **HINGE)
        measured = simulate(task, n_samples=needed, trials=100, seed=1, n_jobs=1, **HINGE).summary()
        assert measured["error"][0] == pytest.approx(0.29, abs=0.015)


@pytest.mark.parametrize("learner", slow_after(1, ["logistic", "hinge", "squared_hinge"]))
def test_without_a_penalty_a_loss_goes_on_from_the_hard_margin(learner):
    task = BLOCKS().with_labels(labels.Logit(2))
    table = compare(task, n_samples=[40, 400], learner=learner, C=math.inf, trials=4, n_jobs=1)
    assert table["error_theory"][0] == pytest.approx(theory_curve(task, n_samples=40)["error"][0], abs=1e-5)
    assert table["error"][0] == pytest.approx(
        simulate(task, n_samples=40, trials=4).summary()["error"][0], abs=1e-4
    )
    assert table["test_loss_theory"][1] == pytest.approx(table["test_loss"][1], rel=0.05)
    assert (
        np.isinf(table["test_loss"][0]) == np.isinf(table["test_loss_theory"][0]) == (learner == "logistic")
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Task.polynomial().with_random_features(9), "with_kernel"),
        (lambda: TASKS["ReLU"].with_kernel(kernels.Laplace()), "Random features need"),
        (lambda: CLOUDS.with_random_features(9), "Random features need"),
        (lambda: BLOCKS().with_labels(labels.Argmax(3)), "equal variances"),
        (lambda: ARGMAX.with_kernel(kernels.RBF()), "equal variances"),
        (lambda: Task.polynomial(2, (1,)).with_labels(labels.Argmax(3)), "as many inputs"),
        (lambda: learning_curve(ARGMAX, 1, learner="gibbs"), "two classes"),
        (lambda: learning_curve(TASKS["projection"], 1, learner="bayes"), "random features"),
        (lambda: learning_curve(TASKS["test scale"], 1, theory="gaussian"), "test_scale"),
        (lambda: compare(Task.from_data(ROWS, CLASSES), n_samples=50, **HINGE), "only be simulated"),
        (lambda: capacity(CLOUDS), "two classes only"),
        (lambda: Task.mixture(np.eye(3), np.ones(3), positive_share=0.2), "give shares"),
        (lambda: Task.mixture(np.eye(3), np.ones(3), shares=[0.5, 0.5]), "3 probabilities"),
        (lambda: Task.mixture([1], [1], shares=[0.5, 0.5]), "positive_share"),
        (lambda: Task.from_covariance(np.eye(3), np.ones(3), student=[1, 3]), "from 0 to 2"),
        (
            lambda: Task.from_covariance(np.eye(2), [1, 1], test_covariance=[[1, 2], [2, 1]]),
            "test_covariance must be pos",
        ),
        (lambda: Task.from_data(ROWS, CLASSES, X_test=ROWS), "go together"),
        (lambda: Task.from_data(ROWS, CLASSES, X_test=ROWS[:1], y_test=["fir"]), "'fir', which y lacks"),
        (
            lambda: theory_curve(BLOCKS().with_labels(labels.Real()), 2, learner="square", C=1).confusion(),
            "real labels",
        ),
    ],
)
def test_what_is_not_supported_is_refused_by_name(call, cause):
    with pytest.raises(DataError, match=cause):
        call()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(8))
def test_random_combinations_meet_a_simulation(seed):
    task, size, options = extended_case(seed)
    curve = learning_curve(task, n_samples=size, past_capacity="nan", **options)
    row = simulate(task, n_samples=size, trials=24, seed=1, n_jobs=1, **options).summary().iloc[0]
    allowed = (0.1 * row["error"] if "mse" in curve else 0.03) + 2 * row["error_se"]
    assert row["failed"] > 12 or curve["error"][0] == pytest.approx(row["error"], abs=allowed)


def test_the_commands_take_them(run, tmp_path):
    np.savetxt("covariance.csv", np.column_stack([0.5**APART, TEACHER]), delimiter=",")
    np.savetxt("tested.csv", (-0.4) ** APART, delimiter=",")
    (tmp_path / "spectrum.csv").write_text(
        "variance,teacher,multiplicity,test_variance\n1,1,20,0.3\n0.2,2,30,1\n"
    )
    (tmp_path / "clouds.csv").write_text("mean,variance,multiplicity\n0.2,1,30\n")
    blocks = {
        "class": np.repeat([0, 1, 2], 4),
        "mean": 2 * np.eye(3, 4).ravel(),
        "variance": 1,
        "multiplicity": [1, 1, 1, 27] * 3,
    }
    pd.DataFrame(blocks).to_csv("three.csv", index=False)
    lines = {
        "ReLU": "--n-inputs 30 --teacher 0.3,0.7 --kernel arc-cosine --n-features 80",
        "test variances": "--spectrum spectrum.csv --threshold 0.4",
        "covariance": "--covariance covariance.csv --seen 1-22 --test-covariance tested.csv",
        "test scale": "--n-inputs 20 --teacher 0.3,0.7 --test-scale 1.5 --threshold 0.4",
        "test shares": "--mixture clouds.csv --positive-share 0.3 --test-positive-share 0.8",
        "clouds": "--mixture three.csv --shares 0.5,0.3,0.2",
        "argmax": "--n-inputs 30 --teacher 1 --n-classes 3",
    }
    learner = "--n-samples 150 --learner hinge --C 1 --fit-intercept"
    for name, flags in lines.items():
        found = run(f"theory {flags} {learner} --confusion").table.filter(like="predicted")
        np.testing.assert_allclose(
            found, learning_curve(TASKS[name], n_samples=150, **HINGE).confusion(), rtol=1e-6
        )

    table = pd.DataFrame(ROWS, columns=list("abcdef")).assign(label=CLASSES)
    table[:250].to_csv("train.csv", index=False)
    table[250:].assign(label=np.roll(CLASSES[250:], 1)).to_csv("shuffled.csv", index=False)
    line = f"simulate --data train.csv {learner} --trials 2"
    assert run(f"{line} --plot curve.png").table["error"][0] < 0.4
    assert run(f"{line} --test-data shuffled.csv").table["error"][0] > 0.5
    assert "--seen goes with --covariance" in run("theory --alpha 1 --seen 1-3").err
