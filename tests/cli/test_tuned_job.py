"""From a raw table to a tuned model, its report and its predictions, for classes and for numbers."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svmcurves import load_model
from svmcurves._tables import libsvm
from tests.tables.test_learned import orders


def save(name="train.csv", count=240, seed=0, *, outcome=lambda field: np.where(field > 4, "bad", "good")):
    table, field = orders(count, seed)
    table = table.assign(label=outcome(field))
    table.to_csv(name, index=False)
    return table


def test_tuning_reads_every_column_and_its_error_holds_on_new_rows(run):
    save(count=400)
    new = save("new.csv", 1500, seed=1)
    tuned, plain = run("fit train.csv --model m --use placed"), run("fit train.csv --no-tune")
    found = tuned.table.iloc[0]
    assert found["cv_error"] < min(0.6 * found["baseline_error"], plain.table["cv_error"][0])
    assert "Warning" not in tuned.err
    scored = run("predict m new.csv --scores").table
    assert np.mean(scored["prediction"] != new["label"]) == pytest.approx(found["cv_error"], abs=0.035)
    assert metrics.log_loss(new["label"], scored["probability_good"]) < 0.25


@pytest.mark.slow
def test_random_labels_on_a_wide_table_score_at_chance(run):
    rng = np.random.default_rng(0)
    pd.DataFrame(rng.integers(2, size=(200, 200))).add_prefix("x").assign(label=np.arange(200) % 2).to_csv(
        "train.csv", index=False
    )
    outcome = run("fit train.csv --tune")
    assert outcome.table["cv_error"][0] > 0.42
    assert "no better than the baseline" in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "kernel"),
    [
        ("--tune", "'rbf'"),
        ("--tune --degree 3", "Polynomial(degree=3"),
        ("--tune --kernel polynomial", "Polynomial(degree=3"),
        ("--tune --kernel linear --balanced --no-fit-intercept", "Polynomial(degree=1"),
        ("--tune --degree 2 --gamma scale --coef0 1 --C 1,10", "'poly'"),
        ("--tune --kernel laplace --gamma 0.1,1 --cv 2", "Laplace"),
        ("--regression --exact", "'rbf'"),
        ("--regression --no-tune", "RBF"),
        ("--regression --degree 1,2 --C 0.1,1 --cv 2", "Polynomial"),
        ("--regression --tune --kernel linear --group g", "Polynomial(degree=1"),
    ],
)
def test_the_kernel_is_rbf_unless_another_is_typed(run, noisy, flags, kernel):
    X, y = noisy(60, 3)
    pd.DataFrame(X).add_prefix("x").assign(g=np.arange(60) // 15, label=y).to_csv("train.csv", index=False)
    assert run(f"fit train.csv --model m --report r.html {flags}").status == 0
    assert repr(load_model("m")[-1].kernel).startswith(kernel)


def test_a_regression_is_scikit_learns_on_the_standardized_outcome(run, noisy):
    X = noisy(200)[0]
    y = 1e6 + 5000 * (X[:, 0] + np.sin(2 * X[:, 1]))
    table = pd.DataFrame(X).add_prefix("x").assign(price=y)
    table[:150].to_csv("train.csv", index=False)
    table[150:].to_csv("new.csv", index=False)
    found = run("fit train.csv --regression --C 3 --model m").table.iloc[0]
    peer = make_pipeline(StandardScaler(), svm.SVR(C=3, tol=1e-8))
    expected = (
        TransformedTargetRegressor(peer, transformer=StandardScaler()).fit(X[:150], y[:150]).predict(X[150:])
    )
    outcome = run("predict m new.csv --json")
    result = json.loads(outcome.out)
    assert [row["prediction"] for row in result["rows"]] == pytest.approx(expected, abs=0.5)
    scores = metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score
    for name, score in zip(("mae", "rmse", "r2"), scores, strict=True):
        assert result[name] == pytest.approx(score(y[150:], expected), rel=1e-3)
        assert found[f"cv_{name}"] == pytest.approx(result[name], rel=0.5)
    assert (found["C"], "baseline" in outcome.err) == (3, True)
    assert found["baseline_rmse"] == pytest.approx(y[:150].std(), rel=0.02)
    assert found["baseline_mae"] == pytest.approx(np.abs(y[:150] - np.median(y[:150])).mean(), rel=0.02)


@pytest.mark.slow
def test_a_tuned_regression_and_its_report(run):
    save(outcome=lambda field: 100 * field)
    found = run("fit train.csv --regression --tune --report r.html").table.iloc[0]
    page = Path("r.html").read_text(encoding="utf-8")
    assert found["cv_r2"] > 0.85 > run("fit train.csv --no-tune").table["cv_r2"][0]
    assert f"off by {found['cv_mae']:.3g} on average" in page
    assert "data:image/svg" in page
    assert set(re.findall(r"<tr><td>(\w+)</td><td>[\d.]+</td><td><div", page)[:3]) == {
        "amount",
        "placed",
        "remark",
    }


@pytest.mark.slow
def test_a_useless_or_leaking_regression_gets_a_warning(run):
    table = save(outcome=lambda field: np.random.default_rng(0).random(len(field)))
    assert "no better than the baseline" in run("fit train.csv --regression").err
    table.assign(total=1.19 * table["label"]).to_csv("train.csv", index=False)
    assert "'total' alone gives the label away" in run("fit train.csv --regression").err


def test_the_report_has_the_thresholds_and_keeps_text_as_text(run):
    table = save(outcome=lambda field: np.where(field > 4, "<b>$x^", "good"))
    table.rename(columns={"amount": "<script>"}).assign(id=range(240)).to_csv("train.csv", index=False)
    found = run("fit train.csv --tune --report r.html --drop id --use placed").table.iloc[0]
    page = Path("r.html").read_text(encoding="utf-8")
    assert f"<h1>The cross-validated error is {found['cv_error']:.1%}" in page
    assert not re.search("<script|<b>|http", page)
    for column, role in {
        "&lt;script&gt;": "a number",
        "placed": "a date",
        "remark": "free text",
        "id": "left out",
    }.items():
        assert f"<td>{column}</td><td>{role}</td>" in page
    rows = re.findall(r"<td>0\.\d+</td><td>(\d+) \(\d+%\)</td><td>(\d+) \(\d+%\)</td><td>(\d+)%", page)
    caught, alarms, precisions = np.array(rows, int).T
    assert precisions == pytest.approx(100 * caught / (caught + alarms), abs=0.5)
    assert (np.diff([caught, alarms]) >= 0).all()
    assert caught[-1] >= 0.95 * np.sum(table["label"] != "good") > alarms[0] * 10
    assert not list(Path().glob("*.model"))


def test_a_threshold_applies_to_the_rarer_class_unless_another_is_named(run):
    table = save()
    run("fit train.csv --tune --model m")
    for flags, positive in (("", "bad"), ("--positive GOOD", "good")):
        outcome = run(f"predict m train.csv --scores --threshold 0.1 {flags}")
        found = outcome.table
        assert (found["prediction"] == positive).equals(found[f"probability_{positive}"] >= 0.1)
        recall = metrics.recall_score(table["label"], found["prediction"], pos_label="bad")
        assert f"'bad' {recall:.1%} of" in outcome.err
        assert f"'good', has {np.mean(table['label'] == 'good'):.4f}" in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fitting", "predicting", "cause"),
    [
        ("--no-tune", "--threshold 0.3", "needs probabilities"),
        ("--probability", "--threshold 30", "--threshold must be"),
        ("--probability", "--threshold 0.3 --positive ugly", "'bad' or 'good'"),
        ("--probability", "--positive bad", "--threshold, which is missing"),
        ("--probability --label shop", "--threshold 0.3", "has 3"),
        ("--regression --label noise", "--threshold 0.3", "is a regression"),
        ("--regression", None, "needs numbers"),
        ("--regression --label noise --balanced", None, "is for classes"),
        ("--label noise --classes", None, "pass --regression"),
        ("--tune --no-standardize", None, "drop --no-standardize"),
        ("--tune --C inf", None, "finite numbers"),
        ("--report m", None, "would overwrite"),
    ],
)
def test_what_cannot_be_done_is_named(run, fitting, predicting, cause):
    save(count=60)
    outcome = run(f"fit train.csv --model m {fitting}")
    if predicting:
        outcome = run(f"predict m train.csv {predicting}")
    assert (outcome.status, cause in outcome.err) == (2, True), outcome.err


@pytest.mark.slow
def test_a_terminal_gets_the_verdict_first_and_rounded_numbers(run, monkeypatch):
    save(count=100)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    for flags in ("--tune", "--model m", "--regression --label noise"):
        text = run(f"fit train.csv {flags}").out
        assert text.startswith("The cross-validated")
        assert not re.search(r"\.0*[1-9]\d{4}", text)


@pytest.mark.slow
def test_sparse_rows_are_tuned_and_reported(run, monkeypatch):
    monkeypatch.setattr(libsvm, "_DENSE_CELLS", 1000)
    rng = np.random.default_rng(0)
    X = rng.random((150, 8000)) < 0.002
    X[:, 4] = y = rng.random(150) < 0.4
    dump_svmlight_file(1.0 * X, y ^ (rng.random(150) < 0.1), "train.svm", zero_based=False)
    assert run("fit train.svm --tune --report r.html --model m").table["cv_error"][0] < 0.25
    assert re.search(r'class="bars">\s*<tr><td>x5<', Path("r.html").read_text(encoding="utf-8"))
    assert len(run("predict m train.svm --threshold 0.3").table) == 150


def test_one_new_row_has_no_r2(run):
    save(count=40, outcome=lambda field: field).head(1).to_csv("new.csv", index=False)
    run("fit train.csv --regression --model m")
    assert "R² needs outcomes that differ" in run("predict m new.csv").err


def test_two_groups_are_enough_for_tuning(run):
    save(count=60)
    assert run("fit train.csv --tune --group member").table["rows"][0] == 60


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--tune", "--cv 5"])
def test_a_column_with_one_filled_cell_is_no_obstacle(run, flags):
    table = save(count=40).assign(complaint=["late", *[None] * 39])
    table.to_csv("train.csv", index=False)
    assert run(f"fit train.csv {flags}").table["rows"][0] == 40
    table[1:].to_csv("empty.csv", index=False)
    run("fit empty.csv --model m")
    assert len(run("predict m train.csv").table) == 40


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--tune", "--C 10"])
def test_rows_that_must_repeat_are_parted_and_mere_copies_are_not(run, flags):
    rng = np.random.default_rng(0)
    shops = rng.integers(8, size=120)
    pd.DataFrame({"shop": np.array(list("abcdefgh"))[shops], "label": shops % 2}).to_csv(
        "few.csv", index=False
    )
    assert run(f"fit few.csv {flags}").table["cv_error"][0] == 0
    rows = pd.DataFrame(rng.standard_normal((40, 8))).add_prefix("x").assign(label=np.arange(40) % 2)
    pd.concat([rows] * 3).to_csv("copies.csv", index=False)
    assert run(f"fit copies.csv {flags}").table["cv_error"][0] > 0.3
