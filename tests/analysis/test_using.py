"""Intervals, reasons, a stored threshold and new files, on tables whose truth is known."""

import base64
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

from svmcurves import DataError, fit, load_model, plot, save_model
from svmcurves._analysis.training import recipe

EFFECTS = np.r_[4, -3, 2, np.full(9, 0.2)]


def linear(size, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(size, 12)).round(2), columns=list("abcdefghijkl"))
    return frame.assign(y=frame.to_numpy() @ EFFECTS + random.normal(size=size) / 2)


def prices(size, seed):
    random = np.random.default_rng(seed)
    area, ward = random.lognormal(4, 0.4, size), random.choice(["north", "south", "west"], size)
    price = area * (1 + (ward == "west")) * random.lognormal(0, 0.2, size)
    return pd.DataFrame({"area": area, "age": random.integers(90, size=size), "ward": ward, "price": price})


def defaults(size, seed):
    frame = linear(size, seed)[list("abcdy")]
    return frame.assign(y=np.where(frame["y"] + 3 * np.sin(1e3 * frame["y"]) > 7, "default", "paid"))


def reloaded(model, folder):
    save_model(model, folder / "model")
    return load_model(folder / "model")


@pytest.fixture(params=["exact", "cells"])
def method(request, monkeypatch):
    if request.param == "cells":
        monkeypatch.setattr(recipe, "_MOST_EXACT_LABELS", 100)
        monkeypatch.setattr(recipe, "_MOST_EXACT_QUANTITIES", 100)


@pytest.fixture(scope="module")
def houses():
    return fit(prices(700, 0), "price", cv=3)


def test_intervals_hold_in_each_third_of_new_rows(method, tmp_path):
    new = prices(3000, 1)
    found = reloaded(fit(prices(700, 0), "price", cv=3), tmp_path).apply(new)
    is_held = new["price"].between(found["low"], found["high"])
    assert 0.87 < is_held.mean() == found.attrs["scores"]["coverage"] < 0.94
    assert is_held.groupby(pd.qcut(found["prediction"], 3), observed=True).mean().between(0.84, 0.96).all()


def test_intervals_for_new_subjects_are_wider():
    frame = prices(400, 2).assign(street=[f"s{k % 40}" for k in range(400)])
    frame["price"] += np.random.default_rng(0).uniform(0, 300, 40)[np.arange(400) % 40]
    model = fit(frame, "price", group="street", cv=2)
    known, new = (model.apply(rows).eval("high - low").mean() for rows in (frame, frame.assign(street="x")))
    assert new > 1.8 * known


@pytest.mark.parametrize("has_classes", [False, True])
def test_reasons_are_the_true_effects(method, has_classes, tmp_path):
    known, new = linear(600, 0), linear(300, 1).drop(columns="y")
    model = fit(known.assign(y=known["y"] > 0) if has_classes else known, "y", cv=2)
    with warnings.catch_warnings(action="ignore"):
        found = reloaded(model, tmp_path).apply(new, explain=2)
    effects = new * EFFECTS
    first, second = np.sort(effects.abs(), axis=1)[:, :-3:-1].T
    clear = effects[first > 1.5 * second + 1]
    right = 0
    for row, name in clear.abs().idxmax(axis=1).items():
        is_up = clear.loc[row, name] > 0
        word = f"for {is_up}" if has_classes else "raises" if is_up else "lowers"
        right += bool(re.match(rf"{name} = {new[name][row]:g}(\.0)? \({word}", found["reason_1"][row]))
    is_bent = has_classes and model.scores_["method"] == "cells"  # they fit the step, and not the line
    assert right > (0.8 if is_bent else 0.95) * len(clear) > 80


def test_a_reason_quotes_the_cell_and_a_doubt_names_what_is_odd(houses, run):
    save_model(houses, "m")
    pd.DataFrame(
        {"area": ["1,500.00", "55", "55"], "age": [5, 5, ""], "ward": [" WEST", "West", "east"]}
    ).to_csv("new.csv", index=False)
    found = run("predict m new.csv --explain 4 --scores").table.fillna("")
    assert list(found) == ["prediction", "low", "high", *(f"reason_{k}" for k in range(1, 5)), "doubt"]
    assert found["reason_1"][0].startswith("area = 1,500.00 (raises it by ")
    assert found["reason_1"][1].startswith("ward = West (raises it by ")
    assert found["reason_4"].tolist() == ["", "", ""]
    odd = "age is missing; ward has a level that was not learned"
    assert found["doubt"].tolist() == ["area is outside its training range", "", odd]


@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}])
def test_a_stored_threshold_catches_its_share_of_new_rows(method, options, tmp_path):
    model = reloaded(fit(defaults(1000, 0), "y", catch=0.9, cv=3, **options), tmp_path)
    new, scores = defaults(5000, 1), model.scores_
    is_flagged = model.predict(new) == "default"
    assert (is_flagged == (model.predict_proba(new)[:, 0] >= scores["threshold"])).all()
    assert (is_flagged == (model.decision_function(new) < 0)).all()
    assert 0.9 <= scores["cv_caught"] < 0.92
    assert is_flagged[new["y"] == "default"].mean() == pytest.approx(0.9, abs=0.06)
    assert is_flagged[new["y"] == "paid"].mean() == pytest.approx(scores["cv_false_alarms"], abs=0.04)
    found = model.apply(new).attrs["scores"]
    assert found["auc"] == pytest.approx(roc_auc_score(new["y"] == "paid", model.predict_proba(new)[:, 1]))
    assert found["promised_auc"] == scores["cv_auc"]


@pytest.mark.parametrize(
    ("label", "share", "cause"),
    [
        ("price", 0.8, "is for classes"),
        ("ward", 0.8, "two classes"),
        ("old", 80, "between 0 and 1"),
        ("old", 0, "above"),
    ],
)
def test_a_threshold_needs_two_classes_and_a_share(label, share, cause):
    with pytest.raises(DataError, match=cause):
        fit(prices(60, 0).assign(old=np.arange(60) % 3 == 0), label, catch=share)


@pytest.mark.filterwarnings("error::svmcurves.TableWarning")
def test_a_month_is_expected_to_move():
    model = fit(prices(400, 0).assign(month=np.arange(400) % 12), "price", kernel="rbf", cv=2)
    assert len(model.predict(prices(400, 1).assign(month=np.arange(400) % 2))) == 400


def test_a_column_that_moved_is_named_and_like_files_are_quiet(houses, tmp_path, run):
    model = reloaded(houses, tmp_path)

    def moved(rows):
        with warnings.catch_warnings(record=True, action="always") as caught:
            model.predict(rows)
        return "".join(str(one.message) for one in caught if "have moved" in str(one.message))

    assert sum(bool(moved(prices(size, size))) for size in range(5, 800, 20)) <= 1
    new = prices(200, 1)
    assert re.findall("'(.*?)'", moved(new.assign(area=1.6 * new["area"]))) == ["area"]
    assert re.findall("'(.*?)'", moved(new.assign(ward="west"))) == ["ward"]
    new.assign(area=new["area"] / 1.6).to_csv("new.csv", index=False)
    said = " ".join(run("predict model new.csv").err.split())
    assert "have moved far" in said
    assert "worse beyond luck" in said


def test_the_linear_model_is_judged_on_the_same_folds():
    frame = linear(300, 0)
    model = fit(frame, "y", cv=3)
    X, y, folds = frame.drop(columns="y"), frame["y"], model.held_out_["fold"]
    misses = [
        LinearRegression().fit(X[folds != k], y[folds != k]).predict(X[folds == k]) - y[folds == k]
        for k in range(3)
    ]
    assert model.scores_["linear_mae"] == pytest.approx(pd.concat(misses).abs().mean(), rel=0.01)
    (line,) = plot.effect(model, "b").lines
    assert np.polyfit(*line.get_data(), 1)[0] == pytest.approx(-3, rel=0.1)


def test_importances_differ_where_the_auc_is_one():
    frame = linear(300, 0)[list("abcd")]
    frame["y"] = frame["a"] > 0
    frame["a"] += 3 * frame["y"]
    frame["b"] += 3 * frame["y"]
    importances = fit(frame, "y", kernel="rbf", use=["a"]).columns_["importance"]
    assert importances["a"] > importances["b"] > 5 * abs(importances["c"])


def test_a_report_of_many_classes_keeps_text_as_text(tmp_path):
    names = np.array(["$a^$", "_b", "<i>c</i>", "東京", "e"])
    frame = linear(300, 0)[["a", "b", "y"]].rename(columns={"a": "$x_$ <b>"})
    model = fit(frame.assign(y=names[pd.qcut(frame["y"], 5, labels=False)]), "y", cv=2)
    with warnings.catch_warnings(action="error"):
        model.report(tmp_path / "page")
    page = (tmp_path / "page").read_text(encoding="utf-8")
    pictures = "".join(base64.b64decode(one).decode() for one in re.findall('base64,(.*?)"', page))
    assert "most confused" in page
    assert "$x_$ &lt;b&gt;" in pictures
    assert not re.search("<[ib]>", page + pictures)


def test_the_gains_and_the_calibration_are_those_of_the_held_out_rows():
    model = fit(defaults(600, 0), "y", cv=2)
    shares, caught = plot.gains(model).lines[0].get_data()
    assert np.interp(0.1, shares, caught) == pytest.approx(model.scores_["cv_caught_in_top_tenth"], abs=0.02)
    stated, seen = plot.calibration(model).lines[1].get_data()
    assert np.mean(seen) == pytest.approx(np.mean(model.held_out_["actual"] == "default"))
    assert np.mean(stated) == pytest.approx(model.held_out_["probability_default"].mean())
