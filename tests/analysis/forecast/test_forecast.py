from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import svmcurves
from svmcurves import DataError, compare_kernels

forecast = partial(svmcurves.forecast, tune=False)


def peer(width):
    """The forecast's classifier, from scikit-learn."""
    svm = SVC(kernel="poly", degree=2, gamma=width**-0.5, coef0=width**0.5 / 2, C=1 / width)
    return make_pipeline(StandardScaler(), svm)


@pytest.mark.slow
def test_forecasts_beat_the_pilots_own_error_and_cover_the_truth(noisy):
    fresh = noisy(10_000, 12, seed=99)
    truth = np.mean([1 - peer(12).fit(*noisy(1600, 12, seed)).score(*fresh) for seed in range(50, 54)])
    results = [forecast(*noisy(200, 12, seed), [1600]) for seed in range(6)]
    table = pd.concat(result.to_frame() for result in results)
    unchanged = np.mean([abs(result.pilot_error - truth) for result in results])
    assert (table["error"] - truth).abs().mean() < 0.5 * unchanged
    assert ((table["low"] < truth) & (truth < table["high"])).sum() >= 5
    assert (table["high"] - table["low"]).max() < 0.15


def test_the_pilots_error_is_cross_validated(noisy):
    X, y = noisy(300)
    expected = 1 - cross_val_score(peer(4), X, y, cv=StratifiedKFold(10, shuffle=True, random_state=0)).mean()
    result = forecast(X, y, [15, 3000])
    assert result.pilot_error == pytest.approx(expected, abs=0.015)
    assert result.to_frame()["error"][0] == pytest.approx(
        np.interp(15, *result.measured().T.to_numpy()), abs=0.04
    )


@pytest.mark.slow
def test_row_order_units_and_constant_columns_change_nothing(noisy):
    X, y = noisy(100)
    expected, order = forecast(X, y).to_frame(), np.argsort(y)
    assert_frame_equal(forecast(X[order], y[order]).to_frame(), expected)
    assert_frame_equal(forecast(np.column_stack([X, np.full(100, 7)]), y).to_frame(), expected)
    assert_frame_equal(forecast(X * [1e6, 1, 1e-6, 3], y).to_frame(), expected, atol=0.02)


@pytest.mark.slow
def test_repeated_rows_do_not_leak_across_folds():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((80, 30)).repeat(4, axis=0), (np.arange(80) % 2).repeat(4)
    result = forecast(X, y, target_error=0.1)
    assert result.pilot_error > 0.38
    assert result.to_frame()["error"].min() > 0.3
    assert "repeat others" in str(result)
    assert "gives no sign" in str(result)
    assert result.labels_needed[1] is None


def test_text_columns_and_missing_cells_carry_signal(noisy):
    X, _ = noisy(150)
    rng = np.random.default_rng(1)
    frame = (
        pd.DataFrame(X).mask(rng.random(X.shape) < 0.1).assign(colour=rng.choice(["red", "Blue", None], 150))
    )
    result = forecast(frame, frame["colour"] == "red")
    assert result.pilot_error < 0.02
    assert "Missing cells were filled" in " ".join(result.notes)


@pytest.mark.slow
def test_a_pilot_without_errors_keeps_some_doubt(noisy):
    X, y = noisy(60)
    result = forecast(X + 10 * y[:, None], y)
    assert result.pilot_error == 0
    assert result.to_frame()["error"].max() < 0.01 < result.to_frame()["high"][0]
    assert "no errors at all" in str(result)
    assert "tiny" in str(result)


def test_labels_needed_is_where_the_band_crosses_the_target(noisy):
    X, y = noisy(200, 12, noise=0.1)
    fewest, expected, most = forecast(X, y, target_error=0.12).labels_needed
    assert 200 < fewest < expected < (most or np.inf)
    before, at = forecast(X, y, [int(0.88 * expected), expected]).to_frame()["error"]
    assert before > 0.12 >= at


@pytest.mark.slow
def test_warnings_of_a_rare_class_and_a_far_size(noisy):
    X, y = noisy(200)
    assert forecast(X, y, [800]).warnings == ()
    text = str(forecast(X, X[:, 0] > 1.8, [20_000]))
    assert "class is rare" in text
    assert "100 times the pilot" in text


@pytest.mark.slow
def test_positive_gives_one_class_against_the_rest(noisy):
    X, _ = noisy(90)
    y = np.array(["low", "mid", "high"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    assert forecast(X, y).class_counts == pd.Series(y).value_counts().to_dict()
    assert_frame_equal(forecast(X, y, positive="high").to_frame(), forecast(X, y == "high").to_frame())


@pytest.mark.parametrize(
    "options", [{"sizes": [5]}, {"sizes": [1e9]}, {"target_error": 5}, {"C": np.inf}, {"degree": 0},
                {"positive": 7}, {"metric": "f1"}, {"kernel": "round"}, {"class_weight": "even"},
                {"groups": [1, 2]}],
)  # fmt: skip
def test_bad_options_are_named(noisy, options):
    with pytest.raises(DataError, match=next(iter(options))):
        forecast(*noisy(40), **options)


@pytest.mark.slow
def test_kernels_are_ranked_only_on_evidence(noisy):
    X, _ = noisy(150, 3)
    crossed = compare_kernels(X, X[:, 0] * X[:, 1] > 0)
    assert crossed["verdict"][0] == "worse"
    assert crossed["degree"][crossed["error"].idxmin()] != 1
    assert list(crossed["kernel"]).count("rbf") == 1
    assert set(compare_kernels(X, np.arange(150) % 2)["verdict"]) == {"undecided"}
