"""Objectives and decision values, against solvers that share nothing with ours."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits

from oracles.awkward import awkward_problem
from oracles.exact_svm import clarabel_svm, exact_svm, explicit_features, series
from svmcurves import DataError, NotSeparableError, PolynomialSVC

CASES = sorted((Path(__file__).parents[1] / "data" / "solver_cases").glob("*.json"))


def assert_matches_clarabel(X, y, weights=None, **options):
    weights = np.ones(len(y)) if weights is None else weights
    features = explicit_features(X, series(X, **options))
    expected = clarabel_svm(features, y, options["C"] * weights, options["fit_intercept"])
    if expected is None:
        with pytest.raises(NotSeparableError):
            PolynomialSVC(**options).fit(X, y, weights)
        return
    model = PolynomialSVC(**options).fit(X, y, weights)
    assert model.duality_gap_ <= 1e-8
    assert model.objective_ == pytest.approx(expected[0], rel=2e-8)
    assert model.decision_function(X) == pytest.approx(expected[1], rel=1e-3, abs=1e-3)


def test_two_points_by_hand():
    # The features (x, x²) of 1 and 3 lie (2, 8) apart, so |w| = 2/√68.
    model = PolynomialSVC(degree=2, mapping=1.0, C=math.inf).fit([[1.0], [3.0]], ["low", "high"])
    assert model.margin_ == pytest.approx(math.sqrt(68) / 2)
    assert model.objective_ == pytest.approx(2 / 68)
    assert model.monomial_weights().to_dict() == pytest.approx(
        {"1": 88 / 68, "x0": -4 / 68, "x0^2": -16 / 68}
    )


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_ill_conditioned_and_invalid_cases(path):
    case = json.loads(path.read_text())
    model, expected = PolynomialSVC(**case["params"] | {"C": float(case["params"]["C"])}), case["expect"]
    if "error" in expected:
        with pytest.raises((DataError, NotSeparableError), match=expected["error"]):
            model.fit(case["X"], case["y"], case.get("sample_weight"))
        return
    model.fit(case["X"], case["y"], case.get("sample_weight"))
    tolerance = expected["rtol"]
    assert model.objective_ == pytest.approx(expected["objective"], rel=tolerance, abs=0)
    assert model.decision_function(case["X"]) == pytest.approx(
        expected["decision"], rel=tolerance, abs=tolerance
    )


@pytest.mark.validation(every=2)
@pytest.mark.parametrize("seed", range(40))
def test_awkward_problems_against_400_digits(seed):
    X, signs, options = awkward_problem(seed)
    expected = exact_svm(X, signs, **options)
    if expected is None:
        with pytest.raises(NotSeparableError):
            PolynomialSVC(**options).fit(X, signs)
    else:
        assert PolynomialSVC(**options).fit(X, signs).objective_ == pytest.approx(
            expected[0], rel=1e-8, abs=0
        )


@pytest.mark.parametrize("seed", range(30))
def test_random_problems(seed, noisy):
    rng = np.random.default_rng(seed)
    X, y = noisy(int(rng.choice([30, 150, 700])), int(rng.integers(2, 6)), seed, rng.choice([0, 0.5]))
    kernel = [{"mapping": 0.7}, {"mapping": "unnormalized"}, {"gamma": 0.4, "coef0": 1.5}][seed % 3]
    C = float(rng.choice([0.01, 1, 100, math.inf]))
    options = {"degree": int(rng.integers(1, 4)), "C": C, "fit_intercept": bool(seed % 2)}
    assert_matches_clarabel(X, y, rng.uniform(0.2, 3, len(y)), **kernel, **options)


@pytest.mark.parametrize("mapping", ["normalized", "unnormalized"])
def test_hard_margin_with_a_singular_gram_matrix(mapping):
    X = np.random.default_rng(0).standard_normal((1200, 10))  # 65 features
    y = np.sign(X[:, 0] + X[:, 1] * X[:, 2])
    assert_matches_clarabel(X, y, degree=2, mapping=mapping, C=math.inf, fit_intercept=False)


@pytest.mark.parametrize("C", [1, 100])
def test_many_more_rows_than_monomials(noisy, C):
    assert_matches_clarabel(*noisy(4000, 6), degree=2, mapping="normalized", C=C, fit_intercept=True)


@pytest.mark.parametrize("pair", [(3, 8), (1, 7), (4, 9)])
def test_pairs_of_digits(pair):
    X, digit = load_digits(return_X_y=True)
    X, y = X[np.isin(digit, pair)], np.where(digit[np.isin(digit, pair)] == pair[1], 1, -1)
    dots = X @ X.T / np.mean(np.sum(X**2, axis=1))
    values, vectors = np.linalg.eigh(dots + dots**2)
    features = vectors * np.sqrt(values.clip(0))
    optimum, decisions = clarabel_svm(features, y, np.full(len(y), np.inf), False)
    model = PolynomialSVC(degree=2, C=math.inf, fit_intercept=False).fit(X, y)
    assert model.objective_ * np.mean(np.sum(X**2, axis=1)) == pytest.approx(optimum, rel=1e-7)
    assert model.decision_function(X) == pytest.approx(decisions, abs=1e-4)


@pytest.mark.parametrize("degree", [2, 3])
def test_raw_breast_cancer(degree):
    X, y = load_breast_cancer(return_X_y=True)
    model = PolynomialSVC(degree=degree, gamma=1 / 30, coef0=1, C=1).fit(X, y)
    assert model.duality_gap_ <= 1e-8
    losses = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
    assert 0.5 / model.margin_**2 + losses.sum() == pytest.approx(model.objective_, rel=1e-6)


def test_many_free_support_vectors_meet_the_optimality_conditions(noisy):
    X, y = noisy(2600, 60)
    model = PolynomialSVC(gamma=1 / 60, coef0=1, C=10).fit(X, y)
    dual = model.dual_coef_[0]
    fields = (X @ model.support_vectors_.T / 60 + 1) ** 3 @ dual
    norm = dual @ fields[model.support_]
    primal = norm / 2 + 10 * np.maximum(1 - y * (fields + model.intercept_), 0).sum()
    assert abs(dual.sum()) < 1e-9
    assert np.all((dual * y[model.support_] > 0) & (np.abs(dual) <= 10))
    assert np.abs(dual).sum() - norm / 2 == pytest.approx(primal, rel=1e-8)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize(("size", "width"), [(40, 2), (3000, 5), (3000, 30)])
def test_inseparable_rows_are_refused(size, width, fit_intercept):
    rng = np.random.default_rng(0)
    with pytest.raises(NotSeparableError, match="finite C"):
        PolynomialSVC(degree=2, C=math.inf, fit_intercept=fit_intercept).fit(
            rng.standard_normal((size, width)), rng.integers(0, 2, size)
        )


def test_twins_and_zero_rows_cannot_be_separated():
    with pytest.raises(NotSeparableError, match="identical rows"):
        PolynomialSVC(C=math.inf).fit([[1], [2], [1]], [0, 1, 1])
    with pytest.raises(NotSeparableError, match="row of zeros"):
        PolynomialSVC(C=math.inf, fit_intercept=False).fit([[0], [2], [-1]], [0, 1, 0])
