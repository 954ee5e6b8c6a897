"""A table with a signal must not be called chance, and the message must lead to the model that finds it."""

import numpy as np
import pandas as pd
import pytest

from svmcurves import forecast


@pytest.mark.slow
def test_a_boundary_that_only_rbf_learns_names_that_kernel():
    X = np.random.default_rng(1).uniform(0, 3, (200, 2))
    y = np.floor(X).sum(axis=1) % 2
    said = str(forecast(X, y, [800], degree=2))
    assert "chance" not in said
    assert "`kernel='rbf'` with `tune=True`" in said
    tuned = forecast(X, y, [800], kernel="rbf", tune=True)
    assert tuned.pilot_error < 0.25
    assert "does much better" not in str(tuned)


@pytest.mark.validation(every=2)
@pytest.mark.slow
@pytest.mark.parametrize("metric", ["auc", "mae"])
def test_one_telling_column_among_many_is_not_called_chance(metric):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((120, 1500))).add_prefix("x")
    y = np.arange(120) % 2 if metric == "auc" else rng.standard_normal(120)
    assert "told from chance" in str(forecast(X, y, metric=metric, tune=False))
    said = str(forecast(X.assign(rate=y + 0.8 * rng.standard_normal(120)), y, metric=metric, tune=False))
    assert "chance" not in said
    assert "Column 'rate' alone says something" in said


@pytest.mark.slow
def test_free_text_is_read_by_either_model():
    rng = np.random.default_rng(0)
    words, is_spam = [f"{a}{b}ing" for a in "bcdfghjk" for b in "aeiou"], rng.random(80) < 0.4
    X = pd.DataFrame(
        {"message": [" ".join([*rng.choice(words, 7), ("dinner", "prize")[int(one)]]) for one in is_spam]}
    )
    assert forecast(X, is_spam, tune=False).pilot_error < 0.2
    assert forecast(X, is_spam, tune=True).pilot_error < 0.1


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "is_certain"), [(60, False), (400, True)])
def test_a_gain_is_called_uncertain_if_the_interval_includes_the_present_error(rows, is_certain):
    X = np.random.default_rng(0).standard_normal((rows, rows // 10))
    result = forecast(X, X.sum(axis=1) > 0, sizes=[8 * rows], tune=False)
    assert (result.to_frame()["high"][0] < result.measured()["error"].iloc[-1]) == is_certain
    assert ("not certain" not in " ".join(str(result).split())) == is_certain


def test_the_command_takes_regression_as_fit_does(run):
    X = np.random.default_rng(0).standard_normal((60, 2))
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "size": X.sum(axis=1)}).to_csv("t.csv", index=False)
    assert run("forecast t.csv --regression").out == run("forecast t.csv --metric mae").out != ""
    assert "use mae or rmse" in run("forecast t.csv --regression --metric error").err
