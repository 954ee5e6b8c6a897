"""Regressions and tuned models, against models that were really trained; and the `fit` command of each."""

import shlex

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_friedman1
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from svmcurves import SVCCV, DataError, TablePreparer, forecast, kernels, load_model
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.forecast.typed_model import options_of


def friedman(size, seed):
    return make_friedman1(size, noise=1, random_state=seed)


@pytest.mark.validation(every=2)
@pytest.mark.slow
@pytest.mark.parametrize(("metric", "power"), [("mae", 1), ("rmse", 2)])
def test_a_regression_is_forecast_in_the_outcomes_units(metric, power):
    peer = TransformedTargetRegressor(make_pipeline(StandardScaler(), SVR()), transformer=StandardScaler())
    X, y = friedman(3000, 99)
    truth = np.mean(np.abs(peer.fit(*friedman(800, 50)).predict(X) - y) ** power) ** (1 / power)
    results = [forecast(*friedman(200, seed), [800], metric=metric, tune=False) for seed in range(6)]
    table = pd.concat(result.to_frame() for result in results)
    unchanged = np.mean([abs(result.pilot_error - truth) for result in results])
    assert (table[metric] - truth).abs().mean() < 0.6 * unchanged
    assert ((table["low"] < truth) & (truth < table["high"])).sum() >= 5
    assert results[0].warnings == ()


@pytest.mark.slow
def test_the_outcomes_unit_only_scales_the_forecast():
    X, y = friedman(60, 0)
    plain = forecast(X, y, tune=False).to_frame()  # fractions are a quantity, whose metric is the MAE
    scaled = forecast(X, 1024 * y, metric="mae", tune=False).to_frame()
    assert_frame_equal(scaled[["mae", "low", "high"]], 1024 * plain[["mae", "low", "high"]], rtol=1e-4)


def test_the_kind_of_labels_is_found_however_they_are_held():
    X, y = friedman(40, 0)
    assert forecast(X, y.astype(object), tune=False).metric == "mae"
    with pytest.raises(DataError, match="one value for each"):
        forecast(X, [[1, 2]] * 20 + [[1]] * 21, tune=False)


@pytest.mark.slow
def test_heavy_tails_are_named():
    X, y = friedman(200, 0)
    y[:2] += 300
    assert "200 rows do not fix it. The MAE is steadier" in str(forecast(X, y, metric="rmse", tune=False))


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (["a", "b"] * 20, {}, "needs numbers"),
        (np.ones(40), {}, "the same in all"),
        (np.arange(40), {"class_weight": "balanced"}, "is for classes"),
        (np.arange(40), {"positive": 1}, "names a class"),
        (np.arange(40), {"target_error": -1}, "target_error"),
    ],
)
def test_a_regression_refuses_what_does_not_fit_it(noisy, y, options, words):
    with pytest.raises(DataError, match=words):
        forecast(noisy(40)[0], y, metric="mae", tune=False, **options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Values lie far outside")
def test_a_tuned_forecast_follows_the_tuned_model_and_not_the_plain_one(noisy):
    def rows(size, seed):
        X, y = noisy(size, 12, seed)
        return pd.DataFrame(np.exp(1.5 * X)), y

    tuned = make_pipeline(TablePreparer(method="learned"), SVCCV())
    truth = 1 - tuned.fit(*rows(800, 50)).score(*rows(3000, 99))
    ours, plain = (forecast(*rows(200, 0), [800], tune=one).to_frame().iloc[0] for one in (True, False))
    assert ours["low"] < truth < ours["high"]
    assert truth < plain["low"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--no-tune", {}),
        ("--degree 3 --C 0.5 --balanced", {"degree": 3, "C": 0.5, "class_weight": "balanced"}),
        ("--kernel rbf", {"kernel": "rbf"}),
        ("--metric mae --no-tune", {"has_classes": False}),
        ("--metric rmse --kernel linear", {"has_classes": False, "kernel": "linear"}),
    ],
)
def test_the_printed_command_trains_the_model_that_was_forecast(run, noisy, flags, options):
    options = {
        "degree": None,
        "C": "auto",
        "kernel": None,
        "class_weight": None,
        "has_classes": True,
    } | options
    has_classes = options["has_classes"]
    X, y = noisy(60)
    X, y = (
        pd.DataFrame(X.round(3), columns=list("abcd")),
        y if has_classes else (y + X[:, 0]).round(3),
    )
    pilot = Pilot.of(X, y, options_of(**options, tune=False), has_classes=has_classes)
    X.assign(y=y, id=range(60)).to_csv("my rows.csv", index=False)
    said = run("forecast", "my rows.csv", *f"--label y --drop id {flags}".split()).err
    command = next(line for line in said.splitlines() if line.startswith("  svmcurves fit"))
    assert run("", *shlex.split(command)[1:], "--model", "fitted.model").status == 0
    ours, fitted = pilot.recipe(pilot.examples).machine, load_model("fitted.model")[-1]
    assert (type(ours), ours.get_params()["class_weight"] if has_classes else 0) == (
        type(fitted),
        getattr(fitted, "class_weight", 0),
    )
    assert ours.objective_ == pytest.approx(fitted.objective_, rel=1e-3)


@pytest.mark.slow
def test_a_model_that_no_command_trains_prints_none(noisy):
    X, y = noisy(45)
    for labels, options in (np.arange(45) % 3, {"positive": 1}), (y, {"kernel": kernels.ArcCosine(3)}):
        assert "svmcurves fit" not in str(forecast(X, labels, **options))
