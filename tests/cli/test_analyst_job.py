"""Judging a model, choosing its settings, and getting a ranked list and its terms out of it."""

import sys
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from svmcurves import PolynomialSVC, load_model, save_model


def save(X, y, name="train.csv", **more):
    frame = pd.DataFrame(X).rename(columns="x {}".format).assign(**more, label=y)
    frame.to_csv(name, index=False)
    return frame


def test_useless_models_get_a_warning(run, noisy):
    X, y = noisy(200)
    save(X, y)
    assert "Warning" not in run("fit train.csv --model m --cv 5").err
    save(*load_iris(return_X_y=True))
    assert "Warning" not in run("fit train.csv --model m --cv 5").err
    save(X, np.random.default_rng(0).random(200) < 0.3)
    assert "no better than the baseline" in run("fit train.csv --model m --cv 5").err


def test_a_group_stays_in_one_fold(run):
    rng = np.random.default_rng(0)
    patient = np.arange(40).repeat(5)
    save(
        rng.standard_normal((40, 12))[patient] + 0.05 * rng.standard_normal((200, 12)),
        patient % 2,
        id=patient,
    )
    assert "nearly repeat others" in run("fit train.csv --C 9 --drop id").err
    report = run("fit train.csv --model m --cv 5 --C 9 --group id").table.iloc[0]
    assert (report["features"], report["cv_error"] > 0.3) == (12, True)


def test_a_list_of_settings_picks_the_one_that_works(run, noisy):
    X, _ = noisy(150, 3)
    save(X, X[:, 0] * X[:, 1] > 0)
    outcome = run("fit train.csv --model m --C 1e-4,1 --degree 1,2")
    assert outcome.table[["C", "degree"]].iloc[0].tolist() == [1, 2]
    assert "degree 2 and C = 1, chosen from 4 settings" in outcome.err
    assert load_model("m")[-1].degree == 2


def test_other_kernels(run, noisy):
    X, y = noisy(100)
    save(X, y)
    chosen = run("fit train.csv --model m --kernel rbf --gamma 0.3,300 --C 2")
    assert chosen.table["gamma"].tolist() == [0.3]
    assert "gamma = 0.3 and C = 2" in chosen.err
    expected = make_pipeline(StandardScaler(), SVC(gamma=0.3, C=2, tol=1e-8)).fit(X, y).decision_function(X)
    assert run("predict m train.csv --scores").table["score"].tolist() == pytest.approx(expected, abs=1e-4)
    assert "polynomial kernel" in run("terms m").err
    assert "--degree goes with" in run("fit train.csv --model m --kernel rbf --degree 2").err
    assert run("fit train.csv --model m --kernel neural-tangent --depth 2").status == 0


@pytest.mark.parametrize("count", [2, 3])
def test_identifiers_scores_and_probabilities(run, noisy, count):
    X, _ = noisy(90)
    ids = ["007", "1.50", "12345678901234567890", "NA", "1e3", "7"] * 15
    frame = save(
        X, np.array(["a", "b", "c"])[np.digitize(X[:, 0], [-0.4, 0.4][: count - 1])], id=ids, no=range(90)
    )
    run("fit train.csv --model m --drop id,no --probability --no-tune --use", "x 0")
    outcome, model = run("predict m train.csv --keep id --scores"), load_model("m")
    assert [line.split(",")[0] for line in outcome.out.splitlines()] == ["id", *ids]
    scores = ["score"] if count == 2 else ["score_a", "score_b", "score_c"]
    assert np.allclose(outcome.table[scores].squeeze(), model.decision_function(frame))
    assert np.allclose(
        outcome.table[[f"probability_{name}" for name in "abc"[:count]]], model.predict_proba(frame)
    )


@pytest.mark.parametrize("count", [2, 4])
def test_terms_find_the_rule(run, noisy, count):
    X, _ = noisy(400)
    y = np.digitize(X[:, 1] * X[:, 3], [0, 0.3, 0.9][: count - 1])
    save(X, y)
    run("fit train.csv --model m --degree 2 --C 1")
    table = run("terms m").table
    assert (table["term"][0], len(table)) == ("x 1 × x 3", 14)
    assert (table["for"][0] > table["against"][0]) == (table["weight"][0] > 0)
    save(X * [1e3, 1, 1, 1], X[:, 0] + 0.2 * X[:, 1] > 0)
    run("fit train.csv --model raw --degree 1 --C 1e4 --no-standardize")
    assert run("terms raw").table["term"][:2].tolist() == ["x 0", "x 1"]


def test_a_terminal_gets_the_verdict_first_in_lines_that_fit(run, noisy, monkeypatch):
    save(*noisy(100))
    monkeypatch.setenv("COLUMNS", "80")
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    monkeypatch.setattr("svmcurves._analysis.model.progress_bar", lambda *_: nullcontext(float))
    outcome = run("fit train.csv --model m --cv 5")
    assert outcome.out.startswith("The cross-validated error")
    assert all(word in outcome.out for word in ("recall", "predicted -1"))
    assert max(map(len, (outcome.out + outcome.err).splitlines())) <= 80


def test_probabilities_are_calibrated_on_other_groups(run):
    """Each patient's label is a coin flip, which only a fold with that patient's other rows can know."""
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 5)
    X = rng.standard_normal((60, 20))[patient] + 0.01 * rng.standard_normal((300, 20))
    save(X, patient % 2, patient=patient)
    run("fit train.csv --kernel rbf --probability --model m --group patient")
    known = pd.read_csv("train.csv")
    assert load_model("m").predict_proba(known).max(axis=1).mean() > 0.95
    assert load_model("m").predict_proba(known.assign(patient=-1)).max(axis=1).mean() < 0.75


def test_a_model_without_names_counts_its_columns_from_one(run, noisy):
    X, _ = noisy(100, 2)
    y = (X[:, 0] > 0) * 1
    model = PolynomialSVC(degree=1).fit(X, y)
    save_model(model, "m")
    run("terms m --out terms.csv")
    assert pd.read_csv("terms.csv")["term"].tolist() == ["x1", "x2"]
    pd.DataFrame({"x0": X[:, 0], "x1": X[:, 1], "x2": y}).to_csv("new.csv", index=False)
    run("predict m new.csv --out found.csv")
    assert pd.read_csv("found.csv")["prediction"].tolist() == model.predict(X).tolist()
