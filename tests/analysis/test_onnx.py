"""Exported models under onnxruntime, which shares no code with the package."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from onnxruntime import InferenceSession
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svmcurves import SVC, SVCCV, SVR, SVRCV, DataError, PolynomialSVC, fit, kernels, load_model, save_model
from svmcurves._analysis.export import to_onnx
from svmcurves._analysis.training import recipe
from svmcurves._svm.cells import local_fits

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TOWNS = ["Zürich", "McAllen", "Gießen", "new  york", "OSLO", ""]


def served(exported, rows):
    """The outputs by name. A table's columns are passed as docs/deploy.md says."""
    onnx.checker.check_model(exported, full_check=True)
    session = InferenceSession(exported.SerializeToString())
    feed = {}
    for one in session.get_inputs():
        if not isinstance(rows, pd.DataFrame):
            feed[one.name] = rows
        elif one.type == "tensor(string)":
            feed[one.name] = rows[[one.name]].fillna("").astype(str).to_numpy(object)
        elif (column := rows[one.name]).dtype.kind in "Mm":
            seconds = (column - pd.Timestamp(0) if column.dtype.kind == "M" else column).dt.total_seconds()
            feed[one.name] = seconds.to_numpy(float)[:, None]
        else:
            feed[one.name] = np.array(column.tolist(), float).reshape(len(rows), -1)
    return dict(zip((one.name for one in session.get_outputs()), session.run(None, feed), strict=True))


def table(size, seed, classes):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": random.lognormal(10, 1, size),
            "year": random.integers(1990, 2020, size).astype(float),
            "town": random.choice(TOWNS, size),
            "shop": [f"Shop{k}" for k in random.integers(70, size=size)],
            "member": random.random(size) < 0.3,
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(10**8, size=size), "s"),
            "wait": pd.to_timedelta(random.integers(80_000, size=size), "s"),
            "place": list(random.normal(size=(size, 2))),
            "same": 1.0,
        }
    )
    field = np.log(frame["income"]) + (frame["town"] == "OSLO") + frame["year"] / 10 + frame["member"]
    field += frame["seen"].dt.month / 6 + random.normal(size=size) / 2
    frame["y"] = (
        pd.qcut(field, classes, labels=list("abcde")[:classes]).astype(str) if classes else field - 208
    )
    frame.loc[random.random(size) < 0.1, "income"] = np.nan
    frame.loc[random.random(size) < 0.05, "seen"] = pd.NaT
    return frame


def with_oddities(frame):
    frame.loc[0:3, "town"] = ["Paris", "ZÜRICH", "mcALLEN", "N/A"]
    frame.loc[4:7, "income"] = [1e9, -5e4, -999, 0]
    frame.loc[8:10, "year"] = [2035, np.nan, 1900]
    frame.loc[11, "seen"] = pd.Timestamp("1961-03-04 05:06")
    frame.loc[12, "shop"] = "Unheard of"
    return frame


def check_table(model, new):
    found = served(model.to_onnx(), new)
    own = model.apply(new)
    if "low" in own:
        for name in ("prediction", "low", "high"):
            assert found[name] == pytest.approx(own[name], abs=1e-6 * new["y"].std())
        return
    assert found["prediction"].tolist() == own["prediction"].tolist()
    assert ("probabilities" in found) == hasattr(model, "predict_proba")
    if "probabilities" in found:
        assert found["probabilities"] == pytest.approx(model.predict_proba(new), abs=1e-7)


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (0, {}),
        (2, {"catch": 0.9}),
        (4, {}),
        (3, {"class_weight": "balanced"}),
        (3, {"degree": 2}),
        (2, {"kernel": "linear", "standardize": False, "drop": ["income"], "C": 0.01}),
        (0, {"kernel": "laplace", "exact_text": True}),
    ],
)
def test_a_table_with_gaps_new_levels_dates_and_far_values(classes, options, tmp_path):
    save_model(fit(table(250, 0, classes), "y", use=["shop", "seen"], cv=2, **options), tmp_path / "model")
    new = pd.concat([with_oddities(table(100, 1, classes)), table(250, 0, classes)[:20]], ignore_index=True)
    check_table(load_model(tmp_path / "model"), new)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_long_tables_cells(classes, monkeypatch):
    monkeypatch.setattr(recipe, "_MOST_EXACT_LABELS", 100)
    monkeypatch.setattr(recipe, "_MOST_EXACT_QUANTITIES", 100)
    monkeypatch.setattr(local_fits, "_CELL_ROWS", 100)
    model = fit(table(500, 2, classes), "y", use=["shop", "seen"], cv=2)
    assert model.scores_["method"] == "cells"
    check_table(model, with_oddities(table(200, 3, classes)))


def test_known_subjects_go_to_their_own_model():
    frame = table(300, 4, 0)[["income", "shop", "y"]]
    frame["y"] += frame["shop"].str[4:].astype(int) % 5
    check_table(fit(frame[frame["shop"] < "Shop5"], "y", group="shop", cv=2), frame)


@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True),
        SVC(kernel="linear", break_ties=True),
        SVC(kernel="poly", degree=2, coef0=-1),
        SVC(kernel="sigmoid", gamma=0.01),
        PolynomialSVC(degree=3, C=1),
        SVCCV(),
        SVR(kernel=kernels.Laplace()),
        SVR(epsilon=100),
        SVRCV(),
        make_pipeline(StandardScaler(), SVC()),
    ],
    ids=repr,
)
def test_estimators(model):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 4))
    y = np.digitize(X[:, 0] + X[:, 1] ** 2 + random.normal(size=300) / 3, [0, 1, 2])
    if "poly" not in repr(model).lower() and "sigmoid" not in repr(model):
        X[:, 3] += 2010  # in single precision such a column costs most digits
    model.fit(X[:150], y[:150])
    found = served(model.to_onnx() if hasattr(model, "to_onnx") else to_onnx(model), X)
    assert found["prediction"] == pytest.approx(model.predict(X), abs=1e-6)
    if hasattr(model, "predict_proba"):
        assert found["probabilities"] == pytest.approx(model.predict_proba(X), abs=1e-9)


def test_sparse_rows_with_empty_columns():
    X = sparse.random_array((80, 30), density=0.1, format="csr", random_state=0)
    model = SVC().fit(X[:12], np.arange(12) % 2 == 0)
    assert served(model.to_onnx(), X.toarray())["prediction"].tolist() == model.predict(X).tolist()


def test_what_cannot_be_expressed_is_refused_by_name(noisy):
    X, y = noisy(60)
    words = np.random.default_rng(0).choice([f"word{letter}" for letter in "abcdefghijklmnop"], (60, 8))
    notes = pd.DataFrame({"x": X[:, 0], "note": list(map(" ".join, words)), "y": y})
    with warnings.catch_warnings(action="ignore"):
        cases = {
            "Column 'note'": fit(notes, "y", cv=2),
            "precomputed": SVC(kernel="precomputed").fit(X @ X.T, y),
            "NeuralTangent": SVC(kernel=kernels.NeuralTangent()).fit(X, y),
            "too many digits": SVC(kernel="poly", gamma=1, coef0=1).fit(X + 2000, y),
        }
    for cause, model in cases.items():
        with pytest.raises(DataError, match=cause):
            model.to_onnx()


def test_the_command_and_a_column_named_like_an_output(run):
    frame = table(80, 5, 0)[["year", "town", "y"]].rename(columns={"year": "low"})
    frame.to_csv("train.csv", index=False)
    run("fit train.csv --model m --cv 2 --use low")
    assert "'low_'" in run("export m m.onnx").err
    found = served(onnx.load("m.onnx"), frame)
    assert found["low_"] == pytest.approx(load_model("m").apply(frame)["low"])
    stored = Path("m").read_bytes()
    assert run("export m m").status != 0
    assert Path("m").read_bytes() == stored
