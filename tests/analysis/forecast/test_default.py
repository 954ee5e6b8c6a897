"""The default forecast is for the model of `fit`, and starts from its score."""

import json
import pickle
import shlex

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from svmcurves import DataError, fit, forecast, load_model, save_model
from svmcurves._analysis.forecast import wording


def table(case, size=90):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(size, 3)).round(2), columns=list("abc")).assign(id=range(size))
    field = X["a"] + X["b"] ** 2 + random.normal(size=size) / 2
    if case == "subjects":
        X["patient"] = [f"p{k % 30}" for k in range(size)]
    if case == "later":
        X["date"] = (pd.Timestamp("2024-01-01") + pd.to_timedelta(range(size), "D")).astype(str)
    outcomes = {"rare": field > field.quantile(0.85), "quantity": field.round(2)}
    return X, outcomes.get(case, field > 1).rename("y")


@pytest.mark.parametrize(
    ("case", "metric", "held_out"),
    [
        ("rare", "auc", "random rows"),
        ("quantity", "mae", "random rows"),
        ("subjects", "error", "new subjects"),
        ("later", "error", "later rows"),
    ],
)
def test_the_present_score_is_that_of_fit_in_any_order_of_the_rows(case, metric, held_out):
    X, y = table(case)
    model = fit(X.assign(y=y), "y")
    result = forecast(X[::-1], y[::-1], [400])
    assert (result.metric, model.scores_["held_out"]) == (metric, held_out)
    assert result.pilot_error == pytest.approx(model.scores_[f"cv_{metric}"], abs=1e-9)
    assert_frame_equal(result.to_frame(), model.forecast([400]).to_frame())
    assert ("n_groups" in result.to_frame()) == (case == "subjects")


def test_the_command_prints_the_fit_that_gives_its_score(run):
    X, y = table("quantity")
    X.assign(y=y).to_csv("my rows.csv", index=False)
    outcome = run("forecast", "my rows.csv", "--drop", "c", "--json")
    command = next(line for line in outcome.err.splitlines() if line.startswith("  svmcurves fit"))
    scores = run("", *shlex.split(command)[1:]).table
    assert json.loads(outcome.out)["pilot_error"] == pytest.approx(scores["cv_mae"][0])


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}])
def test_a_stored_model_holds_no_rows_and_takes_the_table(options, tmp_path):
    X, y = table("plain", 50)
    model = fit(X.assign(y=y), "y", cv=2, **options)
    save_model(model, tmp_path / "model")
    for stored in pickle.loads(pickle.dumps(model)), load_model(tmp_path / "model"):
        with pytest.raises(DataError, match="table="):
            stored.forecast([200])
    assert_frame_equal(stored.forecast([200], X.assign(y=y)).to_frame(), model.forecast([200]).to_frame())


def test_the_default_sizes_stay_inside_what_was_validated(monkeypatch):
    monkeypatch.setitem(wording.VALIDATED_SIZES, True, 300)
    assert forecast(*table("plain", 50)).to_frame()["n_samples"].tolist() == [100, 200, 300]


def test_a_target_under_a_half_is_an_error_and_codes_are_classes():
    assert forecast(*table("rare", 60), target_error=0.05).metric == "error"
    codes = np.arange(72) % 12
    assert len(forecast(np.random.default_rng(0).normal(codes, 1, (2, 72)).T, codes).class_counts) == 12


@pytest.mark.slow
def test_forecasts_beat_the_pilots_own_score_on_a_really_trained_model():
    X, y = table("quantity", 4000)
    whole = X.drop(columns="id").assign(y=y)
    truth = np.abs(fit(whole[:800], "y", cv=2).predict(whole[2000:]) - y[2000:]).mean()
    results = [fit(whole[start:][:100], "y").forecast([800]) for start in range(1000, 1500, 100)]
    found = pd.concat(result.to_frame() for result in results)
    assert (found["mae"] - truth).abs().mean() < 0.7 * np.mean(
        [abs(one.pilot_error - truth) for one in results]
    )
    assert ((found["low"] < truth) & (truth < found["high"])).sum() >= 4
