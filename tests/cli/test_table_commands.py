import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svmcurves import SVR, PolynomialSVC, forecast, load_model, save_model


@pytest.fixture
def patients(run, noisy):
    X, y = noisy(120, 3)
    frame = pd.DataFrame(X * [10, 1, 1e4] + [50, 0, 0], columns=["age", "dose", "count"]).round(4)
    frame["outcome"] = np.where(y > 0, "well", "ill")
    frame.to_csv("train.csv", index=False)
    return frame


def test_fit_is_the_standardized_classifier(run, patients):
    X, y = patients.drop(columns="outcome"), patients["outcome"]
    expected = make_pipeline(StandardScaler(), PolynomialSVC(degree=2, C=3)).fit(X, y)
    report = run("fit train.csv --label outcome --model m --degree 2 --C 3 --cv 5").table.iloc[0]
    assert report["support_vectors"] == len(expected[-1].support_)
    assert report["margin"] == pytest.approx(expected[-1].margin_)
    assert report["duality_gap"] <= 1e-8
    assert report["training_error"] < report["cv_error"] < 0.3
    assert load_model("m").decision_function(X) == pytest.approx(expected.decision_function(X))

    patients[["outcome", "count", "age", "dose"]].rename(columns=str.upper).assign(note="x").to_csv("new.csv")
    outcome = run("predict m new.csv")
    assert outcome.table["prediction"].tolist() == expected.predict(X).tolist()
    assert f"Accuracy: {expected.score(X, y):.4f}" in outcome.err
    X.to_csv("bare.csv", index=False, header=False)
    assert run("predict m bare.csv").out == outcome.out


def test_predict_takes_a_model_saved_in_python(run, patients):
    X = patients[["dose", "age"]]
    model = PolynomialSVC().fit(X, patients["outcome"])
    save_model(model, "m")
    assert run("predict m train.csv").table["prediction"].tolist() == model.predict(X).tolist()


def test_fit_says_how_it_treats_the_table(run, patients):
    messy = patients.assign(patient_id=np.arange(120) + 1000, ward=["north", "south", "east"] * 40)
    messy.loc[4, "dose"] = None
    messy.to_csv("messy.csv", index=False)
    remarks = run("fit messy.csv --model m").err
    for words in ("'patient_id' is left out", "'ward' (3 levels)", "mean: 1 in 'dose'"):
        assert words in remarks
    assert "line 6: column 'dose' has a missing cell" in run("fit messy.csv --model m --missing refuse").err
    assert "left out" not in run("fit messy.csv --model m --drop patient_id").err


@pytest.mark.slow
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y %H:%M", "%d-%b-%Y", "%B %d, %Y"])
def test_dates_give_one_model_however_they_are_written(run, patients, form):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(120) % 90, "D")
    patients.assign(seen=days).to_csv("plain.csv", index=False)
    patients.assign(seen=days.strftime(form)).to_csv("dated.csv", index=False)
    outcome = run("fit dated.csv --model m --label outcome")
    assert outcome.out == run("fit plain.csv --model m --label outcome").out
    assert "trend and as cycles: 'seen'" in outcome.err


def test_fit_points_out_a_stray_label_and_unused_levels(run, patients):
    assert "typing error" not in run("fit train.csv --model m").err
    patients.loc[7, "outcome"] = "wlel"
    patients.assign(doctor=[f"dr {row % 100}" for row in range(120)]).to_csv("train.csv", index=False)
    remarks = run("fit train.csv --model m").err
    assert "Is 'wlel' a typing error?" in remarks
    assert "'doctor' has 100 levels, and only the 20 commonest" in remarks


def test_labels_never_become_formulas(run, patients):
    patients.replace({"well": "=1+1", "ill": "@risk"}).to_csv("train.csv", index=False)
    assert run("fit train.csv --model m").status == 0
    assert set(run("predict m train.csv").table["prediction"]) == {"'=1+1", "'@risk"}


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("fit train.csv --model m --label result", "The columns are 'age'"),
        ("fit train.csv --model m --label age --classes", "not a class label"),
        ("fit train.csv --model train.csv", "would overwrite"),
        ("fit train.csv --model m --degree 99", "--degree"),
        ("fit train.csv --model m --degree 1 --C inf", "not separable"),
        ("predict train.csv train.csv", "not an svmcurves model"),
        ("predict m narrow.csv", "needs the columns 'dose'"),
        ("forecast", "--example"),
        ("forecast train.csv --target-error 5", "0.05 for 5%"),
        ("forecast train.csv --report absent/page.html", "--report"),
    ],
)
def test_bad_input_gets_one_message(run, patients, line, named):
    run("fit train.csv --model m --no-tune")
    patients.drop(columns="dose").to_csv("narrow.csv", index=False)
    outcome = run(line)
    assert (outcome.status, outcome.out) == (2, "")
    assert named in outcome.err


@pytest.mark.slow
def test_rows_without_a_label_are_left_out_of_the_pilot(run, patients):
    patients.assign(outcome=patients["outcome"][:80]).to_csv("pilot.csv", index=False)
    X = patients.drop(columns="outcome")
    expected = forecast(X[:80], patients["outcome"][:80], [300, 900])
    outcome = run("forecast pilot.csv --label outcome --sizes 300,900")
    assert_frame_equal(outcome.table, expected.to_frame())
    assert "40 rows have no label" in outcome.err


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text


def test_the_report_is_self_contained_and_keeps_text_as_text(run, patients, tmp_path):
    name, level = "<script>alert(1)</script>", "<iframe src=x>$^$"
    frame = patients.rename(columns={"outcome": name}).replace("well", level)
    frame.assign(**{"<b>ward": ["a", "b"] * 60}).to_csv("pilot.csv", index=False)
    line = "forecast pilot.csv --report page.html --target-error 0.2 --compare-kernels --json"
    result = json.loads(run(line, "--label", name, "--positive", level).out)
    page = Page((tmp_path / "page.html").read_text())
    assert not {"script", "iframe", "b", "link"} & {tag for tag, _ in page.tags}
    assert [attributes["src"][:15] for _, attributes in page.tags if "src" in attributes] == [
        "data:image/svg+"
    ]
    for words in (name, level, "<b>ward", "cross-validated", f"{100 * result['rows'][-1]['error']:.1f}%"):
        assert words in page.text
    assert len(result["kernels"]) == 6


def test_the_digits_example(run):
    errors = run("forecast --example digits").table["error"]
    assert errors.is_monotonic_decreasing
    assert 0.005 < errors.min() < errors.max() < 0.1


def test_a_regression_from_python_predicts_numbers(run):
    save_model(SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4]), "line.model")
    Path("new.csv").write_text("x1\n0\n2\n")
    assert run("predict line.model new.csv").table["prediction"].tolist() == pytest.approx([0.5, 3.5])
    for line in ("predict line.model new.csv --scores", "terms line.model"):
        assert "holds a regression" in run(line).err


def test_json_has_only_the_scores_of_the_models_kind(run):
    Path("train.csv").write_text("a,b\n" + "".join(f"{k},{k // 5 % 2}\n" for k in range(20)))
    Path("new.csv").write_text("a\n1\n2\n")
    run("fit train.csv --model classes")
    run("fit train.csv --regression --no-tune --model numbers")
    assert json.loads(run("predict classes new.csv --json").out)["accuracy"] is None
    scores = {"mae", "rmse", "r2", "promised_mae", "coverage"}
    assert json.loads(run("predict numbers train.csv --json").out).keys() == {"rows", *scores}
