"""Each column's role, and scores that hold on rows which the model has never seen."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from svmcurves import DataError, fit

QUICK = {"kernel": "rbf"}  # the roles do not depend on the model


def plain(size=240, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(size, 3)).round(3), columns=list("abc"))
    return table.assign(outcome=np.where(table["a"] + table["b"] + rng.normal(0, 0.7, size) > 0, "in", "out"))


def patients(count, seed):
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(count), 6)
    age, height, level = (
        rng.integers(30, 80, count),
        rng.normal(170, 9, count).round(),
        rng.normal(0, 12, count),
    )
    table = pd.DataFrame({"patient_id": 1000 * seed + who, "age": age[who], "height": height[who]})
    table["dose"] = rng.uniform(0, 10, len(who)).round(1)
    return table.assign(
        pressure=110.5 + 0.4 * age[who] - table["dose"] + level[who] + rng.normal(0, 2, len(who))
    )


def days(count):
    return pd.date_range("2023-01-01", periods=count).strftime("%Y-%m-%d")


def mae(model, table):
    return np.abs(model.predict(table) - table[model.label]).mean()


ROWS = np.arange(240)
SHUFFLED = np.random.default_rng(0).permutation(240)


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("id", 7 * SHUFFLED + 3, "identifier"),
        ("rownames", 2 * ROWS + SHUFFLED % 2, "identifier"),
        ("n", ROWS, "identifier"),
        ("order", [f"A{k}" for k in ROWS], "identifier"),
        ("population", 1000 * SHUFFLED, "feature"),
        ("t", ROWS, "feature"),
        ("CustomerID", SHUFFLED // 4, "subject"),
        ("subject", [f"{k}{'a' * int(k == 7)}" for k in SHUFFLED // 4], "subject"),
        ("litter", [f"L{k}" for k in ROWS // 8], "subject"),
        ("colour", [f"c{k}" for k in SHUFFLED // 8], "feature"),
        ("size", ROWS // 8, "feature"),
        ("ward", [f"w{k}" for k in ROWS // 40], "feature"),
        ("sold", days(240), "time"),
        ("Year", 1990 + SHUFFLED % 20, "time"),
        ("year_built", 1990 + SHUFFLED % 20, "feature"),
        ("date of birth", days(240), "feature"),
        ("year", 2020 + SHUFFLED % 3, "feature"),
    ],
)
def test_each_role_is_found_said_and_can_be_undone(name, values, role):
    table = plain().assign(**{name: values})
    model = fit(table, "outcome", **QUICK)
    assert model.columns_["role"].to_dict() == dict.fromkeys("abc", "feature") | {
        "outcome": "label",
        name: role,
    }
    assert (f"`use={name!r}`" in str(model)) == (role != "feature")
    assert fit(table, "outcome", use=[name], **QUICK).scores_["held_out"] == "random rows"
    if role in ("identifier", "subject"):
        assert len(model.predict(table.drop(columns=name))) == 240


def test_a_panel_names_its_subjects_and_gets_both_scores():
    rng = np.random.default_rng(0)
    store, day = np.tile(np.arange(20), 40), np.repeat(np.arange(40), 20)
    table = pd.DataFrame({"store": store, "date": days(40)[day], "offer": rng.integers(2, size=800)})
    table["sales"] = rng.uniform(100, 900, 20)[store] + 60 * table["offer"] + rng.normal(0, 25, 800)
    model = fit(table[day < 25], "sales")
    scores = model.scores_
    assert scores["cv_mae"] == scores["new_subjects_mae"] > 100
    assert mae(model, table[day >= 25]) == pytest.approx(scores["later_rows_mae"], rel=0.25)
    assert mae(model, table[day >= 25]) < 25  # the noise alone gives 20


def test_the_score_holds_for_new_subjects():
    model = fit(patients(50, 0), "pressure")
    assert model.scores_["held_out"] == "new subjects"
    assert mae(model, patients(300, 1)) == pytest.approx(model.scores_["cv_mae"], rel=0.25)
    assert model.scores_["known_subjects_mae"] < model.scores_["cv_mae"] / 2
    assert (model.held_out_["fold"].groupby(patients(50, 0)["patient_id"]).nunique() == 1).all()


def test_a_named_group_ignores_letter_case_and_takes_na():
    names = np.array(["p001", "P001", "NA", "EU"])[ROWS % 4]
    model = fit(plain().assign(site=names), "outcome", group="site", **QUICK)
    assert model.held_out_["fold"].groupby(np.char.upper(names)).nunique().tolist() == [1, 1, 1]


@pytest.mark.parametrize("named", [False, True])
def test_the_score_holds_for_later_rows(named):
    rng = np.random.default_rng(1)
    drift = np.interp(np.arange(500), np.arange(0, 521, 40), rng.normal(0, 30, 14))
    table = pd.DataFrame(
        {"week": np.arange(500) / 7 if named else days(500), "offer": rng.integers(2, size=500)}
    )
    table["sales"] = 200 + drift + 10 * table["offer"] + rng.normal(0, 2, 500)
    model = fit(table[:350], "sales", time="week" if named else None)
    assert (model.scores_["held_out"], model.held_out_.index.min()) == ("later rows", 140)
    assert model.scores_["cv_mae"] > mae(model, table[350:]) / 2


@pytest.mark.parametrize("change", ["nothing", "date", "one column", "noise"])
def test_copies_of_coin_flips_score_at_chance(change):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 6)).round(2)).add_prefix("x").assign(label=np.arange(100) % 2)
    table = table.iloc[rng.permutation(np.repeat(np.arange(100), 3))].reset_index(drop=True)
    if change == "date":
        table["exported"] = days(300)[rng.integers(300, size=300)]
    elif change == "one column":
        table["batch"] = rng.choice(list("uvwxyz"), 300)
    elif change == "noise":
        table.iloc[:, :6] += rng.normal(0, 0.02, (300, 6))
    assert fit(table, "label", C=10, **QUICK).scores_["cv_error"] > 0.35


def test_tight_classes_are_no_copies():
    rng = np.random.default_rng(0)
    kinds = np.arange(200) % 25
    table = pd.DataFrame(rng.normal(size=(25, 5))[kinds] + rng.normal(0, 0.03, (200, 5))).add_prefix("x")
    model = fit(table.assign(kind=[f"k{one}" for one in kinds]), "kind", use=list(table), C=100, **QUICK)
    assert model.scores_["cv_error"] < 0.02


@pytest.mark.parametrize("form", ["gap", "level", "number"])
def test_a_leak_stops_the_command_before_it_saves(run, tmp_path, form):
    table = plain()
    is_in = table["outcome"] == "in"
    leak = {
        "gap": np.where(is_in, table["c"], np.nan),
        "level": np.where(is_in, "u", ["v", "w"] * 120),
        "number": (2 * is_in - 1) * (2 + table["c"] ** 2),
    }[form]
    table.assign(refund=leak).to_csv("t.csv", index=False)
    outcome = run("fit t.csv --model m")
    assert (outcome.status, (tmp_path / "m").exists()) == (2, False)
    assert "--drop 'refund'" in outcome.err
    assert run("fit t.csv --no-tune --use refund").table["cv_error"][0] < 0.05


def test_a_trend_or_a_subjects_trait_is_no_leak():
    rng = np.random.default_rng(0)
    trend = pd.DataFrame(
        {"date": days(240), "people": 1.5 * ROWS, "output": ROWS**1.3 + rng.normal(size=240)}
    )
    assert fit(trend, "output", **QUICK).scores_["held_out"] == "later rows"
    table = patients(40, 0).assign(ill=rng.integers(2, size=40).repeat(6), weight=rng.random(40).repeat(6))
    assert fit(table.drop(columns="pressure"), "ill", **QUICK).scores_["cv_error"] > 0.3
    with pytest.raises(DataError, match="'total' alone gives the label away"):
        fit(table.assign(total=1.19 * table["pressure"]), "pressure")
    with pytest.raises(DataError, match=r"Each of the columns 'net', 'total' alone .* `drop='net,total'`"):
        fit(table.assign(net=table["pressure"], total=1.19 * table["pressure"]), "pressure")


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (SHUFFLED % 5, "classes"),
        (SHUFFLED % 2 + 0.5, "classes"),
        (SHUFFLED % 8 / 4, "regression"),
        (20 + SHUFFLED % 40, "regression"),
        ([f"${k % 40 + 5},000.00" for k in SHUFFLED], "regression"),
        (np.array(["1", "2", "3+"])[SHUFFLED % 3], "classes"),
        (pd.Categorical(SHUFFLED % 26), "classes"),
        (SHUFFLED % 26, None),
    ],
)
def test_the_kind_of_outcome_is_found_out(labels, kind):
    table = plain().assign(outcome=labels)
    if kind is None:
        with pytest.raises(DataError, match="`kind='regression'` or `kind='classes'`"):
            fit(table, "outcome")
    else:
        assert clone(fit(table, "outcome", **QUICK)).kind == kind


def test_use_takes_a_code_for_a_real_value():
    table = plain().assign(c=np.where(ROWS % 10, ROWS / 100, -999))
    assert "missing cell" in str(fit(table, "outcome", **QUICK))
    assert "missing cell" not in str(fit(table, "outcome", use="c", **QUICK))
