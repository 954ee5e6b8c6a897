"""A table's curve from the theory alone, against scikit-learn trained on its subsets."""

import math
from functools import partial

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from svmcurves import (
    ConvergenceError,
    DataError,
    NotSeparableError,
    Task,
    compare,
    kernels,
    learning_curve,
    load_sweep,
    samples_needed,
    simulate,
)

X, DIGIT = load_digits(return_X_y=True)
X, Y = scale(X[:600, 18:46:2]), DIGIT[:600] % 2
HINGE = {"learner": "hinge", "C": 0.3, "fit_intercept": True}
table_curve = partial(learning_curve, theory="table")


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [kernels.Polynomial(2), kernels.RBF()], ids=str)
def test_the_curve_is_that_of_scikit_learns_svms(kernel):
    rng, matrix, measured = np.random.default_rng(0), kernel(X), []
    for size in (100, 400):
        splits = [np.split(rng.permutation(len(Y)), [size]) for _ in range(100)]
        models = [SVC(kernel="precomputed", C=0.3).fit(matrix[np.ix_(a, a)], Y[a]) for a, _ in splits]
        scores = [
            model.score(matrix[np.ix_(b, a)], Y[b]) for model, (a, b) in zip(models, splits, strict=True)
        ]
        measured.append(1 - np.mean(scores))
    curve = table_curve(Task.from_data(X, Y, kernel=kernel), n_samples=[400, 100], **HINGE)
    assert curve["error"][::-1] == pytest.approx(measured, abs=0.008)
    assert curve.theory == "table"


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{}, {"learner": "logistic", "C": 1}, {"learner": "square", "C": 0.05, "fit_intercept": True}, HINGE],
)
def test_each_column_against_our_simulation(options):
    task = Task.from_data(X, Y, kernel=kernels.NeuralTangent())
    row = compare(task, n_samples=200, trials=25, n_jobs=1, **options).iloc[0]
    for column in ("error", "margin", "kappa_tilde", "sv_fraction", "train_error", "train_loss"):
        allowed = 0.04 * row[column] if column in ("margin", "kappa_tilde") else 0.01
        assert abs(row[column] - row[f"{column}_theory"]) <= allowed + 3 * row[f"{column}_se"], column


def test_features_and_the_kernel_matrix_give_one_answer(monkeypatch):
    task = Task.from_data(
        np.column_stack([X[:, :4], X[:, 4:7] > 0]), Y, kernel=kernels.PowerSeries([1, 2, 0.5, 0.1])
    )
    listed, modes = table_curve(task, n_samples=150, **HINGE), task.spectrum()
    monkeypatch.setattr("svmcurves._tasks.row_features._FEATURES_A_ROW", 0)
    matrix = table_curve(task, n_samples=150, **HINGE)
    for column in ("error", "margin", "train_loss"):
        assert matrix[column] == pytest.approx(listed[column], rel=3e-3)
    np.testing.assert_allclose(task.spectrum()[:20], modes[:20], rtol=1e-6)


def test_the_capacity_and_a_target():
    task = Task.from_data(X, Y, kernel=kernels.Polynomial(1))
    assert np.isnan(table_curve(task, n_samples=[20, 500], past_capacity="nan")["error"]).tolist() == [
        False,
        True,
    ]
    with pytest.raises(NotSeparableError, match="capacity"):
        table_curve(task, n_samples=500)
    target = table_curve(task, n_samples=120, learner="square", C=1)["error"][0]
    assert samples_needed(task, target, learner="square", C=1, theory="table") == pytest.approx(120, abs=3)


def test_a_store_keeps_the_hash_and_not_the_rows(tmp_path):
    store, task = tmp_path / "trials.db", Task.from_data(X, Y)
    first = simulate(task, n_samples=50, trials=3, store=store, **HINGE)
    assert store.stat().st_size < X.nbytes / 2
    assert load_sweep(store).task == task == Task.from_data(X.tolist(), np.array(["even", "odd"])[Y])
    assert simulate(Task.from_data(X + 1e-12, Y), n_samples=50, trials=2, **HINGE).key != first.key
    with pytest.raises(DataError, match="only the hash"):
        simulate(load_sweep(store).task, n_samples=60, **HINGE)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Task.from_data(np.where(X[7, 2] == X, math.nan, X), Y), "column 2 holds NaN"),
        (lambda: Task.from_data(X, 0 * Y), "one class"),
        (lambda: Task.from_data(X, X[:, 0]), "regression=True"),
        (lambda: Task.from_data(X, np.where(Y, 1, math.nan)), "missing labels"),
        (lambda: Task.from_data(X, Y, kernel="rbf"), "kernels.RBF"),
        (lambda: table_curve(Task.from_data(X, Y), n_samples=600), "forecast"),
        (lambda: simulate(Task.from_data(X, Y), n_samples=700), "forecast"),
        (lambda: table_curve(Task.from_data(X, Y), 1, learner="bayes"), "needs a teacher"),
        (
            lambda: table_curve(
                Task.from_data(np.arange(6e5)[:, None], np.arange(6e5) % 2, kernel=kernels.RBF()), 9
            ),
            "500,000 rows",
        ),
    ],
)
def test_what_cannot_be_done_is_named(call, cause):
    with pytest.raises(DataError, match=cause):
        call()


def test_repeated_rows_are_pointed_out():
    with pytest.warns(UserWarning, match="600 of the 1,200 rows repeat"):
        Task.from_data(np.vstack([X, X]), np.r_[Y, Y])


@pytest.mark.slow
def test_the_hard_margin_near_its_capacity(noisy):
    rows, y = noisy(200, 4)
    errors = table_curve(Task.from_data(rows, y), n_samples=range(20, 200, 30), past_capacity="nan")["error"]
    assert np.isfinite(errors[0])
    assert np.isnan(errors[-1])
    assert samples_needed(Task.from_data(rows, y), errors[0], theory="table") <= 21
    with pytest.raises(NotSeparableError, match="Row 199 is zero"):
        table_curve(Task.from_data(np.vstack([rows[1:], 0 * rows[0]]), y), n_samples=20)


def test_rows_that_can_be_separated_are_never_said_to_be_past_the_capacity(monkeypatch):
    monkeypatch.setattr("svmcurves._theory.table._ITERATIONS", 2)
    rows = np.random.default_rng(0).standard_normal((100, 3))
    task = Task.from_data(rows, rows[:, 0] > 0, kernel=kernels.Polynomial(1))
    with pytest.raises(ConvergenceError):
        table_curve(task, n_samples=50, past_capacity="nan")
    with pytest.raises(DataError, match="so few examples as 3"):
        table_curve(task, n_samples=3)
