"""The forecast's parts, against values worked out by other means."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import scale

from svmcurves import fit
from svmcurves._analysis.forecast.committee import consult
from svmcurves._analysis.forecast.evidence import Evidence, Scale, Signs, gather
from svmcurves._analysis.forecast.extrapolation import Weights, extrapolate, family_of, fitted_weights, terms
from svmcurves._analysis.forecast.measuring import draw_partitions
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.scoring import Metric
from svmcurves._analysis.training.options import SvmOptions
from svmcurves._svm.predictions import Predictions
from svmcurves.kernels import RBF

# On the steady scale its error is π/6, and its training error 0. So many effective rows leave no luck.
PILOT = Evidence(
    metric=Metric.ERROR,
    is_tuned=False,
    is_balanced=False,
    scale=Scale(1e14, None),
    classes=2,
    rows=10_000,
    sizes=np.array([2500, 5000, 10_000]),
    errors=np.array([0.4, 0.3, 0.25]),
    baseline=0.5,
    chance=0.5,
    losses={"training error": 0.0},
    traits={},
    signs=Signs(10),
)
UNTUNED = SvmOptions(kernel=RBF())
NO_SCATTER = defaultdict(lambda: [0, 0, 0])


def at_16_times(evidence, weights, below=NO_SCATTER, above=NO_SCATTER):
    return np.ravel(extrapolate(evidence, np.array([160_000]), Weights(weights, below, above)))


@pytest.mark.parametrize(
    ("change", "weights", "gain"),
    [
        ({}, [-9, 9, -0.2, -9, -9], 0.2 * math.pi / 6),
        ({"classes": 5}, [-9, 9, -0.2, -0.1, -9], 0.3 * math.pi / 6),
        ({"metric": Metric.AUC}, [-9, 9, -0.2, -9, -0.3], 0.5 * math.pi / 6),
        ({}, [-0.1, 9, -0.2, 0, 0], 0.2 * 0.1),  # the term is outside the corpus's range
        ({}, [-9, 9, 0.2, 0, 0], 0),  # the error never rises
    ],
)
def test_the_gain_follows_the_manuals_formula(change, weights, gain):
    middle = at_16_times(replace(PILOT, **change), {"training error": weights})[0]
    assert middle == pytest.approx(math.sin(math.pi / 6 - 3 / 4 * gain) ** 2, abs=1e-6)


def test_a_quantitys_gain_is_a_factor():
    quantity = replace(PILOT, metric=Metric.MAE, classes=0, chance=math.inf, scale=Scale(1e14, 1e-6))
    middle = at_16_times(quantity, {"constant": [1, 1, math.log(16), 0, 0]})[0]
    assert middle == pytest.approx(0.25 / 8)


def test_at_the_pilots_size_the_interval_is_the_binomial_one():
    weights = Weights({"constant": [1, 1, 0.1, 0, 0]}, {"fixed": [1, 1, 1]}, {"fixed": [2, 2, 1]})
    _, low, high = extrapolate(replace(PILOT, scale=Scale(1000, None)), np.array([10_000]), weights)
    assert (high - low) / 2 == pytest.approx(norm.ppf(0.95) * math.sqrt(0.25 * 0.75 / 1000), rel=0.01)


@pytest.mark.parametrize("is_tuned", [False, True])
def test_the_interval_widens_with_the_distance_and_with_the_gain(is_tuned):
    evidence = replace(PILOT, is_tuned=is_tuned)
    scatter = {"fixed": [0, 0.04, 0.2], "error": [0, 0.08, 0.4]}
    band = at_16_times(evidence, {"constant": [1, 1, 0.15, 0, 0]}, scatter, defaultdict(lambda: [0, 0, 1]))
    middle, low, high = np.arcsin(np.sqrt(band))
    assert middle - low == pytest.approx(3 / 4 * 0.05 * (1 + is_tuned), rel=1e-4)
    assert high == pytest.approx(math.pi / 6, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("metric", list(Metric))
def test_the_weights_are_for_exactly_the_terms_that_a_pilot_gives(noisy, metric):
    X, y = noisy(40)
    model = fit(np.column_stack([X, y]), kind="classes" if metric.has_classes else "regression", cv=2)
    for pilot in Pilot.of(X, y, UNTUNED, has_classes=metric.has_classes), Pilot.of_fit(model._fitted):
        evidence = gather(pilot, [metric], 0)[metric]
        assert set(terms(evidence)) == set(fitted_weights(family_of(evidence)).terms)


@pytest.mark.parametrize("metric", [Metric.MAE, Metric.RMSE])
def test_a_quantitys_luck_is_the_scatter_between_pilots(metric):
    misses = np.random.default_rng(0).laplace(size=(400, 1000))
    found = [Predictions(one, np.zeros(1000), None, np.ones(1000), np.zeros(1000, int)) for one in misses]
    pilot = Pilot.of(misses[:2].T, misses[0], UNTUNED, has_classes=False)
    luck = np.mean([Scale.of(pilot, metric, [one]).luck for one in found[:20]])
    assert luck == pytest.approx(np.std(np.log([metric.measure(one) for one in found])), rel=0.12)


def test_the_committee_is_kernel_ridge_on_the_svms_folds(noisy):
    X, _ = noisy(80)
    pilot = Pilot.of(X, np.sin(X[:, 0]) + X[:, 1], UNTUNED, has_classes=False)
    partitions = draw_partitions(pilot, 0)
    committee, centre = consult(pilot, partitions), pilot.outcomes.mean()
    peer = KernelRidge(alpha=committee.penalties["rbf"], kernel="precomputed")
    kernel = rbf_kernel(scale(pilot.X)) + 100  # the constant stands for an intercept
    folds = PredefinedSplit(np.argmax(partitions[0], axis=0))
    expected = cross_val_predict(peer, kernel, pilot.outcomes - centre, cv=folds)
    found = committee.members["rbf"].held_out[0].predicted - centre
    assert found == pytest.approx(expected, abs=1e-8)
    assert committee.shape["dimension"] == pytest.approx(4, rel=0.1)
