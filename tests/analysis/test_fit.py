"""`fit` and its model, against rows that it has never seen and against scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal
from sklearn import metrics
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from svmcurves import DataError, TableModel, TableWarning, fit, load_model, plot, save_model
from tests.analysis.test_roles import mae, patients, plain
from tests.tables.test_learned import orders


def flats(count, seed, areas=(30, 120)):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"area": rng.uniform(*areas, count).round(), "floor": rng.integers(0, 9, count)})
    return table.assign(price=3000 * table["area"] + 2000 * table["floor"] + rng.normal(0, 15_000, count))


def claims(count, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 8))
    risk = X[:, :4] @ [0.7, 0.6, -0.5, 0.4]
    claim = np.where(risk + rng.logistic(size=count) > 2.8, "yes", "no")
    return pd.DataFrame(X, columns=list("abcdefgh")).assign(claim=claim), risk


@pytest.mark.parametrize("count", [2, 3])
def test_the_held_out_predictions_and_scores_are_scikit_learns(count):
    table = plain().set_axis(np.arange(240)[::-1] + 5)
    table["outcome"] = np.digitize(table["a"] + np.sin(7 * table["b"]), [0.3, 1.0][: count - 1])
    model = fit(table, "outcome", kernel="rbf", C=2)
    held_out, X, y = model.held_out_, table[list("abc")], table["outcome"]
    peer = make_pipeline(StandardScaler(), SVC(C=2, tol=1e-8))
    predicted = cross_val_predict(peer, X, y, cv=PredefinedSplit(held_out["fold"]))
    assert (held_out["prediction"].tolist(), held_out.index.equals(table.index)) == (predicted.tolist(), True)
    assert model.scores_["cv_balanced_error"] == pytest.approx(
        1 - metrics.balanced_accuracy_score(y, predicted)
    )
    assert model.scores_["baseline_error"] == pytest.approx(np.mean(y != 0))
    if count == 2:
        areas = cross_val_score(peer, X, y, cv=PredefinedSplit(held_out["fold"]), scoring="roc_auc")
        assert model.scores_["cv_auc"] == pytest.approx(areas.mean(), abs=2e-3)


@pytest.mark.parametrize(("table", "label"), [(plain(100), "outcome"), (patients(20, 0), "pressure")])
def test_a_model_is_saved_whole_and_can_be_refitted(run, table, label):
    table.to_csv("t.csv", index=False)
    model = fit("t.csv", label)
    save_model(model, "m")
    for copy in (load_model("m"), pickle.loads(pickle.dumps(model))):
        assert (type(copy), repr(copy), copy.scores_) == (TableModel, repr(model), model.scores_)
        for name in ("columns_", "held_out_"):
            assert_frame_equal(getattr(copy, name), getattr(model, name))
        assert_frame_equal(copy.apply("t.csv"), model.apply("t.csv"))
    assert run(f"fit t.csv --label {label}").table.iloc[0].dropna().to_dict().items() <= model.scores_.items()
    assert_frame_equal(run("predict m t.csv --scores").table, model.apply("t.csv"), check_dtype=False)
    fresh = clone(model)
    assert (isinstance(model, Pipeline), is_classifier(fresh), is_regressor(fresh)) == (
        True,
        label == "outcome",
        label != "outcome",
    )
    assert fresh.fit(pa.table(table.drop(columns=label)), table[label]).scores_ == pytest.approx(
        model.scores_, abs=1e-6
    )
    assert len(model[-1].predict(model[:-1].transform(table))) == len(table)
    assert model._repr_mimebundle_()["text/html"].count("<h1>") == 1


def test_labels_keep_their_type():
    table = plain(100).assign(outcome=lambda table: table["outcome"] == "in")
    model = fit(table, "outcome", kernel="rbf")
    assert model.predict(table).dtype == bool
    assert cross_val_score(model, table[list("abc")], table["outcome"], cv=2).mean() > 0.7


@pytest.mark.parametrize("count", [0, 2, 3])
def test_the_order_of_rows_and_columns_and_the_names_of_classes_change_nothing(count):
    table, field = orders(120, 0)
    table["label"] = pd.qcut(field, count, labels=False) if count else field
    other = table.sample(frac=1, random_state=1).iloc[:, ::-1]
    if count:
        other = other.assign(label=np.array(list("zyx"))[other["label"]])
    first, second = fit(table, "label"), fit(other, "label")
    found = [one.predict_proba(table) if count else one.predict(table)[:, None] for one in (first, second)]
    assert found[0] == pytest.approx(found[1][:, ::-1], abs=1e-9)


def test_a_rare_class_is_ranked_well_and_predicted_from_its_probability():
    model = fit(claims(700, 0)[0], "claim")
    new, risk = claims(4000, 1)
    chances = model.predict_proba(new)[:, 1]
    area = metrics.roc_auc_score(new["claim"], chances)
    assert area > metrics.roc_auc_score(new["claim"], risk) - 0.04
    assert chances.mean() == pytest.approx(np.mean(new["claim"] == "yes"), abs=0.025)
    assert ((model.predict(new) == "yes") == (chances > 0.5)).all()
    assert ((model.decision_function(new) > 0) == (chances > 0.5)).all()
    assert str(model).startswith(f"The cross-validated AUC is {model.scores_['cv_auc']:.3f}, and the tenth")


@pytest.mark.slow
def test_the_probabilities_of_many_classes_are_not_too_low():
    rng = np.random.default_rng(0)
    kinds = np.arange(1200) % 25
    table = pd.DataFrame(1.5 * rng.normal(size=(25, 10))[kinds] + rng.normal(size=(1200, 10))).add_prefix("x")
    table["kind"] = kinds
    model = fit(table[:400], "kind", kind="classes")
    right = model.score(table[400:], kinds[400:])
    assert model.predict_proba(table[400:]).max(axis=1).mean() == pytest.approx(right, abs=0.04)


@pytest.mark.slow
def test_the_probabilities_of_wide_noise_are_not_too_high():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 300))).add_prefix("gene")
    model = fit(table[:100].assign(label=["ill", "well"] * 50))
    assert model.predict_proba(table[100:]).max(axis=1).mean() < 0.62


def test_a_regression_goes_on_past_its_range_and_says_so():
    model = fit(flats(200, 0), "price")
    large = flats(20, 1, (160, 200))
    with pytest.warns(TableWarning, match="'area' lies outside what the model learned in 20 of the rows"):
        found = model.apply(large)
    assert (found["prediction"] / large["price"]).mean() == pytest.approx(1, abs=0.08)
    assert model.predict(large.assign(area=-50)).tolist() == [0] * 20


@pytest.mark.parametrize("tune", [True, False])
def test_one_typo_in_the_outcome_is_named_and_costs_nothing(tune):
    table = flats(150, 0)
    table.loc[7, "price"] = 1e8
    model = fit(table, "price", tune=tune)
    assert "typing error, and left out: line 8" in str(model)
    assert max(mae(model, flats(300, 1)), model.scores_["cv_mae"]) < 18_000


def test_a_fold_in_which_no_column_varies_is_no_obstacle():
    table = pd.DataFrame({"flag": np.arange(40) == 3, "label": np.arange(40) % 2})
    assert "no better than the baseline" in str(fit(table, "label"))


@pytest.mark.slow
def test_choosing_among_settings_does_not_flatter_the_error():
    errors = []
    for seed in range(4):
        table = pd.DataFrame(np.random.default_rng(seed).random((60, 2))).assign(label=np.arange(60) % 2)
        errors.append(
            fit(table, kernel="rbf", gamma=np.geomspace(1, 1000, 12), C=100, cv=2).scores_["cv_error"]
        )
    assert np.mean(errors) > 0.43


@pytest.mark.validation(every=3)
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_any_table_and_options_give_a_model_that_survives_saving(seed, tmp_path):
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    size = one_of(12, 40, 90)
    table, field = orders(size, seed)
    table["label"] = one_of(
        field, field > np.median(field), field > np.quantile(field, 0.85), rng.choice(list("abcd"), size)
    )
    table["who"] = np.arange(size) // 3
    options = one_of({}, {"tune": False}, {"kernel": "linear", "tune": True}, {"kernel": "rbf", "C": [1, 10]})
    options |= {"group": one_of(None, "who"), "time": one_of(None, "noise"), "cv": one_of(None, 2)}
    model = fit(table, "label", use=["amount"], **options)
    save_model(model, tmp_path / "m")
    found = load_model(tmp_path / "m").apply(table)
    assert_frame_equal(found, model.apply(table))
    assert found["prediction"].tolist() == model.predict(table).tolist()
    assert found.notna().all(axis=None)
    assert "nan" not in str(model)
    model.report(tmp_path / "page.html")


def test_labels_may_come_apart_and_a_path_to_predict_is_explained():
    table = plain()
    model = fit(table[list("abc")], table["outcome"], kernel="rbf")
    assert model.scores_ == fit(table, "outcome", kernel="rbf").scores_
    for rows in ("new.csv", {"a": 1, "b": 2, "c": 3}):
        with pytest.raises(DataError, match="`apply` reads a file"):
            model.predict(rows)


def test_a_rare_class_that_is_never_predicted_is_pointed_out():
    table = claims(400, 0)[0]
    assert "seldom 'yes'. To catch 80%" in str(fit(table.drop(columns=list("abc")), "claim", cv=2))


def test_the_report_is_about_the_class_that_was_rarer_in_training(tmp_path):
    table = plain(300).assign(day=pd.date_range("2024-01-01", periods=300))
    table["outcome"] = np.where((np.arange(300) > 120) & (table["a"] > -0.7), "late", "early")
    model = fit(table, "outcome", cv=2)
    assert (table["outcome"] == "late").mean() < 0.5 < (model.held_out_["actual"] == "late").mean()
    assert "late" in plot.gains(model, ax=Figure().add_subplot()).get_ylabel()
