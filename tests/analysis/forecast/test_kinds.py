"""Noise, rare classes, many classes, groups and other metrics, against SVMs from scikit-learn."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import svmcurves

forecast = partial(svmcurves.forecast, tune=False)


def rbf(**options):
    return make_pipeline(StandardScaler(), SVC(**options))


def blobs(size, seed, shares, distance):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), size, p=shares)
    return rng.standard_normal((size, 10)) + distance * np.eye(10)[y], y


def holds(result, truth):
    row = result.to_frame().iloc[-1]
    return row["low"] <= truth <= row["high"] + 1e-9


@pytest.mark.validation(every=3)
@pytest.mark.slow
@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.85, 0.15), (0.5, 0.3, 0.2)], ids=str)
def test_noise_is_called_chance_and_the_interval_holds_it(shares):
    results = [forecast(*blobs(120, seed, shares, 0), [2000]) for seed in range(5)]
    assert sum(str(result).startswith("The pilot cannot be told from chance") for result in results) >= 4
    assert sum(holds(result, 1 - shares[0]) for result in results) >= 4


@pytest.mark.validation(every=3)
@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "weights", "truth"),
    [
        ("error", None, lambda model, X, y: 1 - model.score(X, y)),
        ("balanced_error", "balanced", lambda model, X, y: 1 - balanced_accuracy_score(y, model.predict(X))),
        ("auc", "balanced", lambda model, X, y: roc_auc_score(y, model.decision_function(X))),
    ],
    ids=["error", "balanced_error", "auc"],
)
def test_each_metric_is_covered_on_a_rare_class(metric, weights, truth):
    def rows(size, seed):
        return blobs(size, seed, (0.92, 0.08), 1.6)

    value = truth(rbf(class_weight=weights).fit(*rows(1600, 50)), *rows(8000, 99))
    options = {"kernel": "rbf", "metric": metric, "class_weight": weights}
    results = [forecast(*rows(200, seed), [1600], **options) for seed in range(4)]
    assert sum(holds(result, value) for result in results) >= 3
    assert np.mean([result.to_frame()[metric][0] for result in results]) == pytest.approx(value, abs=0.05)
    assert ("will hide" in str(results[0])) == (metric == "error")


@pytest.mark.slow
def test_many_classes_beat_the_pilots_own_error():
    X, y = load_digits(return_X_y=True)
    orders = [np.random.default_rng(seed).permutation(len(y)) for seed in range(3)]
    truth = 1 - np.mean([rbf().fit(X[o[:1200]], y[o[:1200]]).score(X[o[1200:]], y[o[1200:]]) for o in orders])
    results = [forecast(X[o[:100]], y[o[:100]], [1200], kernel="rbf") for o in orders]
    misses = [[one.to_frame()["error"][0] - truth, one.pilot_error - truth] for one in results]
    ours, unchanged = np.abs(misses).mean(axis=0)
    assert ours < 0.3 * unchanged
    assert all(holds(result, truth) for result in results)


@pytest.mark.validation
@pytest.mark.slow
def test_overlapping_classes_stay_inside_the_interval():
    def rows(size, seed):
        return blobs(size, seed, [1 / 8] * 8, 2.5)

    truth = 1 - rbf().fit(*rows(1600, 50)).score(*rows(8000, 99))
    results = [forecast(*rows(100, seed), [1600], kernel="rbf") for seed in range(12)]
    assert sum(holds(result, truth) for result in results) >= 9


@pytest.mark.slow
def test_groups_stay_in_one_fold_and_near_equal_rows_ask_for_them(noisy):
    X, y = noisy(60, 12, noise=1)
    patient = np.arange(60).repeat(4)
    X, y = X[patient] + 0.05 * np.random.default_rng(0).standard_normal((240, 12)), y[patient]
    truth = 1 - cross_val_score(rbf(), X, y, groups=patient, cv=GroupKFold(10)).mean()
    leaky, grouped = (forecast(X, y, [960], kernel="rbf", groups=groups) for groups in (None, patient))
    assert leaky.pilot_error < truth - 0.2
    assert grouped.pilot_error == pytest.approx(truth, abs=0.08)
    assert ["groups=" in str(result) for result in (leaky, grouped)] == [True, False]
    assert grouped.to_frame()[["n_samples", "n_groups"]].to_numpy().tolist() == [[960, 240]]


@pytest.mark.slow
def test_an_auc_target_is_reached_from_below(noisy):
    X, y = noisy(150, 12, noise=0.1)
    target = round(forecast(X, y, [900], metric="auc").to_frame()["auc"][0], 3)
    fewest, expected, most = forecast(X, y, metric="auc", target_error=target).labels_needed
    assert fewest < expected < (most or np.inf)
    assert expected == pytest.approx(900, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "words"),
    [({"degree": 6}, "degree 6"), ({"C": 1e4}, "C = 10000"), ({"metric": "mae", "degree": 3}, "SVR")],
)
def test_a_setting_that_was_not_validated_is_named(noisy, options, words):
    assert any("not validated" in one and words in one for one in forecast(*noisy(40), **options).warnings)


@pytest.mark.validation(every=3)
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_any_options_give_an_ordered_band_that_does_not_worsen(seed):
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    size, metric = one_of(40, 70), one_of("error", "balanced_error", "auc", "mae", "rmse")
    has_classes = metric not in ("mae", "rmse")
    X, y = blobs(size, seed, one_of((0.5, 0.5), (0.85, 0.15), (0.6, 0.3, 0.1)), one_of(0, 1.5, 8))
    result = forecast(
        pd.DataFrame(X).mask(rng.random(X.shape) < one_of(0, 0.2)),
        y if has_classes else one_of(1e-9, 1, 1e9) * (y + one_of(0, 1) * rng.standard_t(2, size)),
        [10, 25, size, 2 * size, 10 * size, 500 * size],
        metric=metric,
        kernel=one_of(None, "rbf", "linear"),
        C=one_of("auto", 0.001, 30),
        tune=one_of(False, False, False, True),
        class_weight=one_of(None, "balanced") if has_classes else None,
        groups=one_of(None, np.arange(size) // 2),
        target_error=0.9 if metric == "auc" else 0.1,
    )
    low, middle, high = result.to_frame()[["low", metric, "high"]].to_numpy().T
    assert np.all((low >= 0) & (low <= middle) & (middle <= high) & (low < high))
    assert high.max() <= (1 if has_classes else 1e12)
    sign = -1 if metric == "auc" else 1
    rounding = 1e-9 * middle.max()
    assert np.all(sign * np.diff(middle) <= rounding)
    assert sign * middle[2] <= max(sign * result.baseline, sign * result.pilot_error) + rounding
    assert "nan" not in str(result)
