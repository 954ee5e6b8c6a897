"""The model of a long table. Most tests lower the size from which it takes over, to stay quick."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.base import clone

from svmcurves import fit, load_model, save_model
from svmcurves._analysis.training import judging, recipe
from svmcurves._svm.cells import embedding, local_fits, machine
from tests.analysis.test_fit import claims, flats
from tests.analysis.test_roles import days, mae, patients
from tests.tables.test_learned import orders


@pytest.fixture
def short(monkeypatch):
    for module, name, value in (
        (recipe, "_MOST_EXACT_LABELS", 300),
        (recipe, "_MOST_EXACT_QUANTITIES", 300),
        (judging, "_ENOUGH_ROWS", 100),
        (judging, "_ENOUGH_GROUPS", 20),
        (judging, "_ENOUGH_OF_A_CLASS", 20),
        (local_fits, "_CELL_ROWS", 300),
        (embedding, "_BATCH", 900),
        (embedding, "_LANDMARKS", 100),
    ):
        monkeypatch.setattr(module, name, value)


def crossed(size, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(size, 8))).add_prefix("x")
    return table.assign(label=table["x0"] * table["x1"] + rng.normal(0, 0.1, size) > 0)


def test_each_cell_is_kernel_ridge_with_and_without_the_rows_that_judge():
    rng = np.random.default_rng(0)
    U = rng.normal(size=(60, 3)).astype(np.float16)[rng.integers(60, size=100)]
    Y, uses = np.sin(U[:, :2].astype(np.float32)), np.arange(100) % 3
    models = local_fits.fit_cells(U, Y.__getitem__, uses, map, float)
    asked = rng.normal(size=(9, 3))

    def kernel(A, B, scale=1):
        r = scale * cdist(A.astype(float), B.astype(float))
        return (1 + r) * np.exp(-r)

    for model, rows in zip(models, (uses < 2, uses < 3), strict=True):
        rough = [
            kernel(X, model.landmarks) @ model.rough_weights + model.intercepts for X in (U[rows], asked)
        ]
        system = kernel(U[rows], U[rows], model.scale) + model.ridge * np.eye(rows.sum())
        expected = rough[1] + kernel(asked, U[rows], model.scale) @ np.linalg.solve(
            system, Y[rows] - rough[0]
        )
        assert model(asked) == pytest.approx(expected, abs=1e-3)


def test_the_maps_gradient_is_the_slope_of_the_held_out_loss(monkeypatch):
    monkeypatch.setattr(embedding, "_LANDMARKS", 10)
    rng = np.random.default_rng(0)
    U, Y, change = rng.normal(size=(60, 2)), rng.normal(size=(60, 2)), rng.normal(size=(60, 2))

    def loss(U, ridge):
        r = cdist(U, U[:10])
        K = (1 + r) * np.exp(-r)
        centred, targets = K - K[:40].mean(axis=0), Y - Y[:40].mean(axis=0)
        weights = np.linalg.solve(
            centred[:40].T @ centred[:40] + ridge * K[:10], centred[:40].T @ targets[:40]
        )
        return np.sum((centred[40:] @ weights - targets[40:]) ** 2) / 2

    by_rows, by_ridge = embedding._gradients(U, Y, 40, 0.5)
    assert np.sum(by_rows * change) == pytest.approx(
        (loss(U + 1e-6 * change, 0.5) - loss(U, 0.5)) / 1e-6, rel=0.05
    )
    assert by_ridge == pytest.approx((loss(U, 0.5 * np.exp(1e-6)) - loss(U, 0.5)) / 1e-6, rel=0.05)


@pytest.mark.slow
def test_a_long_table_is_fitted_in_cells_and_its_score_holds(run):
    crossed(12_000, 0).round(3).to_csv("t.csv", index=False)
    outcome = run("fit t.csv --model m")
    scores, new = outcome.table.iloc[0], crossed(5000, 1)
    assert (scores["method"], scores["held_out_rows"]) == ("cells", 2400)
    assert all(words in outcome.err for words in ("--exact", "no certificate"))
    error = np.mean(load_model("m").predict(new) != new["label"].astype(str))
    assert error == pytest.approx(scores["cv_error"], abs=0.02)
    assert error < 0.115  # the noise alone gives 0.095


@pytest.mark.usefixtures("short")
def test_the_model_is_the_same_on_any_cores_in_any_order_and_after_saving(monkeypatch, tmp_path):
    table, field = orders(900, 0)
    table["label"] = np.array(list("abc"))[pd.qcut(field, 3, labels=False)]
    model = fit(table, use=["placed"])
    assert (model.scores_["method"], model.scores_["cv_error"] < 0.3) == ("cells", True)
    monkeypatch.setattr(machine, "cpu_count", lambda: 1)
    other = fit(table[::-1].replace({"label": {"a": "z"}}), use=["placed"])
    assert other.predict_proba(table)[:, [2, 0, 1]] == pytest.approx(model.predict_proba(table), abs=1e-12)
    save_model(model, tmp_path / "m")
    assert_frame_equal(load_model(tmp_path / "m").apply(table), model.apply(table), check_exact=True)
    X = model[:-1].transform(table)
    assert np.mean(clone(model[-1]).fit(X, table["label"]).predict(X) == model[-1].predict(X)) > 0.8


@pytest.mark.usefixtures("short")
def test_exact_insists_and_a_search_on_a_sample_carries_over(monkeypatch):
    monkeypatch.setattr(recipe, "_SEARCH_ROWS", 200)
    model = fit(crossed(600, 0), exact=True)
    assert (model.scores_["method"], model[-1].shape_fit_[0]) == ("exact", 600)
    assert model.scores_["duality_gap"] < 1e-3
    assert model.score(crossed(1000, 1), crossed(1000, 1)["label"]) > 0.8


@pytest.mark.usefixtures("short")
@pytest.mark.parametrize("named", [True, False])
def test_related_rows_do_not_flatter_the_score(named):
    dropped = [] if named else ["patient_id"]
    known, new = (
        patients(count, seed).assign(waist=lambda t: t["age"] * t["height"] % 37)
        for count, seed in ((250, 0), (400, 1))
    )
    model = fit(known, "pressure", drop=dropped)
    assert mae(model, new) == pytest.approx(model.scores_["cv_mae"], rel=0.3)


@pytest.mark.usefixtures("short")
def test_later_rows_judge_a_drifting_table():
    rng = np.random.default_rng(1)
    drift = np.interp(np.arange(1500), np.arange(0, 1601, 40), rng.normal(0, 30, 41))
    table = pd.DataFrame({"day": days(1500), "offer": rng.integers(2, size=1500)})
    table["sales"] = 200 + drift + 10 * table["offer"] + rng.normal(0, 2, 1500)
    model = fit(table[:1200], "sales")
    assert (model.scores_["held_out"], model.scores_["method"]) == ("later rows", "cells")
    assert model.scores_["cv_mae"] > mae(model, table[1200:]) / 2


@pytest.mark.usefixtures("short")
def test_a_rare_class_is_ranked_and_calibrated():
    model = fit(claims(4000, 0)[0], "claim")
    new, risk = claims(5000, 1)
    chances, is_claim = model.predict_proba(new)[:, 1], new["claim"] == "yes"
    assert metrics.roc_auc_score(is_claim, chances) > metrics.roc_auc_score(is_claim, risk) - 0.05
    assert chances.mean() == pytest.approx(is_claim.mean(), abs=0.02)
    balanced = fit(claims(4000, 0)[0], "claim", class_weight="balanced")
    assert metrics.balanced_accuracy_score(new["claim"], balanced.predict(new)) > 0.63


@pytest.mark.usefixtures("short")
def test_wild_outcomes_cost_little_and_the_range_goes_on():
    table = flats(2000, 0)
    table.loc[:5, "price"] *= [3, 5, 8, 12, 20, 30]
    model = fit(table, "price")
    assert mae(model, flats(500, 1)) < 14_000  # the noise alone gives 12,000
    large = flats(20, 1, (160, 200))
    assert np.mean(model.predict(large) / large["price"]) == pytest.approx(1, abs=0.15)


def test_an_outcome_that_is_mostly_zero_is_predicted_by_its_mean():
    def table(size, seed):
        rng = np.random.default_rng(seed)
        rows = pd.DataFrame(rng.normal(size=(size, 3)), columns=list("abc"))
        return rows.assign(cost=(rows["a"] + rng.normal(size=size) > 1.2) * rng.gamma(4, 100, size))

    model, new = fit(table(600, 0), "cost"), table(3000, 1)
    assert model.predict(new).sum() == pytest.approx(new["cost"].sum(), rel=0.25)
    assert model.score(new, new["cost"]) > 0.12


@pytest.mark.slow
@pytest.mark.usefixtures("short")
@pytest.mark.parametrize("shape", ["100 classes", "wide", "few distinct rows"])
def test_unusual_shapes(shape):
    rng = np.random.default_rng(0)
    count, width = {"100 classes": (100, 10), "wide": (2, 600), "few distinct rows": (3, 2)}[shape]
    y = np.arange(3000) % count
    X = rng.normal(size=(3000, width))
    X[:, :10] += (2 if count > 2 else 0.5) * rng.normal(size=(count, width))[y, :10]
    table = pd.DataFrame(X.round(0 if width == 2 else 3)).add_prefix("x").assign(label=y)
    model = fit(table[:2000], kind="classes")
    right = model.score(table[2000:], y[2000:])
    assert right > 0.72
    assert 1 - model.scores_["cv_error"] == pytest.approx(right, abs=0.06)
    assert model.predict_proba(table[2000:]).max(axis=1).mean() == pytest.approx(right, abs=0.06)


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="it sends a signal")
def test_ctrl_c_ends_the_work_on_the_cells():
    code = (
        "import time, numpy as np\n"
        "from svmcurves._svm.cells.machine import threads\n"
        "with threads() as each:\n"
        "    print(flush=True)\n"
        "    list(each(time.sleep, [0.05] * 100_000))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        time.sleep(0.1)
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
