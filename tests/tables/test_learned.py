"""`TablePreparer(method="learned")`."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import skew
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer

from svmcurves import SVC, SVCCV, SVRCV, DataError, TablePreparer, TableWarning, load_model, save_model
from svmcurves._tables.kinds.quantity import PowerScale

pytestmark = pytest.mark.filterwarnings("error::svmcurves.TableWarning")
WORDS = ["parcel", "late", "invoice", "broken", "thanks", "again", "order", "refund", "today", "please"]


def orders(count=300, seed=0):
    """The label depends on a skewed number, the weekday and one word."""
    rng = np.random.default_rng(seed)
    moments = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(700, size=count), "D")
    table = pd.DataFrame(
        {
            "amount": np.where(rng.random(count) < 0.1, np.nan, np.exp(2 * rng.standard_normal(count))),
            "noise": rng.standard_normal(count),
            "member": rng.random(count) < 0.3,
            "shop": rng.choice(["north", "south", "east"], count),
            "placed": moments.strftime("%Y-%m-%d"),
            "remark": [" ".join(rng.choice(WORDS, 4)) for _ in range(count)],
        }
    )
    field = (
        np.log(table["amount"].fillna(1))
        + 3 * (moments.day_of_week > 4)
        + 3 * table["remark"].str.contains("refund")
    )
    return table, field


def learned(table, y, **options):
    return TablePreparer(method="learned", **options).fit(table, y)


@pytest.mark.slow
def test_its_weights_beat_standardizing():
    (table, field), (new, new_field) = orders(600), orders(600, seed=1)
    model = make_pipeline(TablePreparer(method="learned"), SVCCV()).fit(table, field > 2)
    plain = make_pipeline(TablePreparer(), SVCCV()).fit(table, field > 2).score(new, new_field > 2)
    assert model.score(new, new_field > 2) > max(0.9, plain)
    prepared = model[0].transform(table)
    assert list(prepared) == list(model[0].get_feature_names_out())
    assert {"amount is missing", "placed: sine of the week", "remark has refund", "shop=east"} <= set(
        prepared
    )
    assert "placed: sine of the day" not in prepared
    assert prepared["noise"].std() < prepared["amount"].std() / 2
    assert abs(skew(prepared["amount"])) < 1.5 < skew(table["amount"].dropna())


def test_the_weights_are_the_gradients_of_a_kernel_ridge_fit():
    rng = np.random.default_rng(0)
    X = 1.0 * rng.integers(2, size=(60, 3))  # two-valued columns are only centred
    y = np.where(X[:, 0] + X[:, 1] * X[:, 2] + rng.random(60) > 1.2, "a", "b")

    def kernel(rows):
        return np.exp(-np.sum((rows[:, None] - X) ** 2, axis=2) / X.var(axis=0).sum())

    dual = np.linalg.solve(kernel(X) + np.eye(60), (y == "a") - np.mean(y == "a"))
    sizes = np.array(
        [np.linalg.norm((kernel(X + step) - kernel(X - step)) @ dual) for step in 1e-5 * np.eye(3)]
    )
    assert np.ptp(learned(X, y).transform(X), axis=0).tolist() == pytest.approx(sizes / sizes.max(), rel=1e-3)


def test_words_are_weighted_by_tf_idf():
    table, field = orders()
    found = learned(table[["remark"]], field).transform(table).to_numpy()
    expected = TfidfVectorizer(sublinear_tf=True).fit_transform(table["remark"]).toarray()
    assert found == pytest.approx(expected / np.sqrt(expected.var(axis=0).sum()))


@pytest.mark.slow
def test_random_labels_score_at_chance_only_if_it_is_fitted_inside_the_folds():
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(200, 200)), np.arange(200) % 2
    assert cross_val_score(make_pipeline(TablePreparer(method="learned"), SVC()), X, y).mean() < 0.58
    assert cross_val_score(SVC(), learned(X, y).transform(X), y).mean() > 0.65


@pytest.mark.parametrize(("factor", "offset"), [(1e-200, 0), (1e200, 0), (0.3, 2000)])
def test_a_columns_unit_and_origin_do_not_matter(factor, offset):
    table, field = orders()
    other = table.assign(amount=factor * table["amount"] + offset)
    assert np.allclose(
        learned(other, field).transform(other), learned(table, field).transform(table), atol=1e-3
    )


def test_a_typo_in_training_leaves_the_column_useful():
    table, field = orders(2500)
    typed = table.assign(noise=np.where(table.index == 7, 1e7, field))
    assert learned(typed, field).transform(typed)["noise"].corr(field) > 0.85


def test_strange_new_rows_get_sensible_values():
    table, field = orders()
    preparer = learned(table, field > 2)
    usual = preparer.transform(table)
    new = pd.DataFrame(
        {
            "amount": [1e12, None],
            "noise": [None, -1e300],
            "member": ["perhaps", None],
            "shop": ["west", None],
            "placed": ["2207-01-01", "soon"],
            "remark": ["entirely novel", None],
        }
    )
    with pytest.warns(TableWarning) as caught:
        found = preparer.transform(new)
    assert all(word in str([one.message for one in caught]) for word in ("far outside", "west", "soon"))
    assert ((found >= usual.min().clip(upper=0) - 1e-3) & (found <= usual.max() + 1e-3)).all(axis=None)
    assert found["member=true"].tolist() == [usual["member=true"].max() / 2] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "spelling", ["%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d 00:00", None]
)
def test_every_spelling_of_a_date_gives_the_same_rows(spelling):
    table, field = orders()
    moments = pd.to_datetime(table["placed"])
    spelled = table.assign(placed=moments.dt.strftime(spelling) if spelling else moments)
    expected, preparer = learned(table, field).transform(table), learned(spelled, field)
    assert np.allclose(preparer.transform(spelled), expected)
    early = moments.dt.day <= 12  # alone, these would be ambiguous
    assert np.allclose(preparer.transform(spelled[early]), expected[early])
    assert np.allclose(preparer.transform(table), expected)


def test_the_order_of_day_and_month_is_never_guessed_in_silence():
    table, field = orders()
    moments = pd.to_datetime(table["placed"])
    european, american = (table.assign(placed=moments.dt.strftime(one)) for one in ("%d/%m/%Y", "%m/%d/%Y"))
    early = moments.dt.day <= 12
    with pytest.raises(DataError, match=r"'placed'.* are ambiguous"):
        learned(european[early], field[early])
    with pytest.raises(DataError, match="ambiguous"):
        learned(table, field).transform(european[early])
    preparer = learned(european, field)
    with pytest.warns(TableWarning, match="month first, unlike"):
        assert np.allclose(preparer.transform(american), preparer.transform(european))
    with pytest.raises(DataError, match="day first and with the month first"):
        learned(pd.concat([european, american]), np.r_[field, field])


@pytest.mark.slow
@pytest.mark.parametrize("svm", [SVCCV(probability=True), SVRCV()], ids=["classes", "numbers"])
def test_a_loaded_model_gives_the_same_bits(tmp_path, svm):
    (table, field), new = orders(), orders(seed=1)[0]
    y = field if isinstance(svm, SVRCV) else np.digitize(field, [0, 3])
    model = make_pipeline(TablePreparer(method="learned"), clone(svm)).fit(table, y)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    with warnings.catch_warnings(action="ignore", category=TableWarning):
        assert loaded[0].transform(new).equals(model[0].transform(new))
        assert np.array_equal(loaded.predict(new), model.predict(new))


@pytest.mark.parametrize(
    ("table", "y", "options", "cause"),
    [
        ({"a": [1, 2, 4]}, None, {}, "requires y"),
        ({"a": [1, 2, 4]}, [1, 2], {}, "y has 2"),
        ({"a": [1, 2, 4]}, [1, None, 2], {}, "missing in 1"),
        ({"a": [1, 2, 4]}, [1, 2, 2], {"standardize": False}, "scales the columns"),
        ({"a": [f"{'x' * k}y {'z' * k}w" for k in range(1, 21)]}, [1, 2] * 10, {}, "never repeats"),
    ],
)
def test_bad_input_is_named(table, y, options, cause):
    with pytest.raises(DataError, match=cause):
        learned(pd.DataFrame(table), y, **options)


@pytest.mark.parametrize("odd", ["9999-12-31", "0001-01-01", "25/01/2924", "31/31/2024", "03/45/2024"])
def test_a_date_that_cannot_be_meant_counts_as_missing(odd):
    dates, y = [f"{day}/03/2024" for day in range(1, 31)], np.arange(31) % 2
    gappy, table = pd.DataFrame({"on": [None, *dates]}), pd.DataFrame({"on": [odd, *dates]})
    with pytest.warns(TableWarning, match="no dates"):
        found = learned(table, y).transform(table)
    pd.testing.assert_frame_equal(found, learned(gappy, y).transform(gappy))


def test_negative_durations_are_read():
    days = np.arange(-30, 30) / 2
    table = pd.DataFrame({"delay": pd.to_timedelta(days, "D")})
    assert np.corrcoef(learned(table, days).transform(table)["delay"], days)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("form", ["%I:%M %p", "%I:%M:%S%p"])
def test_a_twelve_hour_clock_gives_the_same_columns(form):
    times, y = pd.date_range("2024-01-01", periods=96, freq="15min"), np.arange(96) % 2
    twelve, plain = (pd.DataFrame({"at": times.strftime(one)}) for one in (form, "%H:%M"))
    pd.testing.assert_frame_equal(learned(twelve, y).transform(twelve), learned(plain, y).transform(plain))


@pytest.mark.parametrize("method", ["standard", "learned"])
def test_made_up_names_do_not_clash_with_the_tables_own(method):
    table, field = orders(60)
    table = table[["amount", "shop"]].assign(**{"amount is missing": table["noise"], "shop=east": field})
    model = make_pipeline(TablePreparer(method=method), SVC()).fit(table, field > 4)
    assert list(model[-1].feature_names_in_) == list(model[0].get_feature_names_out())
    assert model[0].transform(table).columns.is_unique


@pytest.mark.parametrize("damage", [{"scale": (0, 1, 0, "a")}, {"parts": ("value", "month")}, {"name": 3}])
def test_a_damaged_block_is_refused_on_loading(tmp_path, damage):
    table, field = orders(60)
    model = make_pipeline(TablePreparer(method="learned"), SVC()).fit(table, field > 4)
    vars(model[0]._preparation.kinds[0]).update(damage)
    save_model(model, tmp_path / "m")
    with pytest.raises(DataError, match="damaged"):
        load_model(tmp_path / "m")


@pytest.mark.parametrize("bend", [np.exp, np.positive, np.square, lambda x: -np.exp(x / 2)])
def test_a_number_is_transformed_as_scikit_learn_would(bend):
    values = bend(np.random.default_rng(0).standard_normal(300))
    block = PowerScale.of(values)
    scaled = (np.r_[values, block.low, block.high] - block.origin)[:, None] / block.unit
    peer = PowerTransformer().fit(scaled)
    assert block.exponent == pytest.approx(peer.lambdas_[0], abs=2e-3)
    assert np.corrcoef(block(values), peer.transform(scaled)[:-2, 0])[0, 1] > 1 - 1e-6
