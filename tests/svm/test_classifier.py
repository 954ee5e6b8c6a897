import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from svmcurves import DataError, PolynomialSVC


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True)
    return StandardScaler().fit_transform(X[:, :5]), np.array(["red", "white", "amber"])[y]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"gamma": "scale"},
        {"gamma": "auto", "coef0": 1, "degree": 2, "C": 5, "decision_function_shape": "ovo"},
        {"gamma": 0.3, "coef0": 2, "class_weight": "balanced"},
        {"gamma": 0.3, "coef0": 1, "class_weight": {"red": 4}},
    ],
)
def test_it_replaces_svc(wine, options, classes):
    X, y = wine[0], wine[1] if classes == 3 else np.where(wine[1] == "amber", "red", wine[1])
    ours, theirs = PolynomialSVC(**options).fit(X, y), SVC(kernel="poly", tol=1e-9, **options).fit(X, y)
    fresh = np.random.default_rng(0).standard_normal((500, 5))
    assert np.array_equal(ours.predict(fresh), theirs.predict(fresh))
    np.testing.assert_allclose(ours.decision_function(fresh), theirs.decision_function(fresh), 1e-3, 1e-3)
    for name in ("support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_", "class_weight_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3, err_msg=name)


def test_the_defaults_follow_the_rows_mean_square(noisy):
    X, y = noisy(100)
    unit = np.mean(np.sum(X**2, axis=1))
    spelled_out = PolynomialSVC(mapping=unit**-0.5, C=1 / unit).fit(X, y).decision_function(X)
    for scale in (1, 1e-30, 1e100):
        assert PolynomialSVC().fit(scale * X, y).decision_function(scale * X) == pytest.approx(spelled_out)


@pytest.mark.parametrize("options", [{}, {"gamma": "scale", "coef0": 1}, {"class_weight": "balanced"}])
def test_weights_equal_repeating_and_dropping_rows(noisy, options):
    X, y = noisy(400)
    counts = np.random.default_rng(1).integers(0, 4, len(y))
    X[counts == 0] *= 1e6
    weighted = PolynomialSVC(**options).fit(X, y, counts)
    repeated = PolynomialSVC(**options).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.decision_function(X) == pytest.approx(repeated.decision_function(X), rel=1e-8, abs=1e-9)
    assert counts[weighted.support_].all()


@pytest.mark.parametrize(("width", "density"), [(6, 0.6), (3000, 0.004)])
def test_sparse_rows_in_any_state(width, density):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((350, width)) * (rng.random((350, width)) < density)
    y, tidy = X.sum(axis=1) > 0, sparse.csr_array(X)
    # Each entry twice, as halves, backwards within its row.
    order = np.lexsort((-tidy.indices, np.repeat(np.arange(len(X)), np.diff(tidy.indptr)))).repeat(2)
    messy = sparse.csr_array((tidy.data[order] / 2, tidy.indices[order], 2 * tidy.indptr), X.shape)
    messy.indices, messy.indptr = messy.indices.astype(np.int64), messy.indptr.astype(np.int64)
    expected = PolynomialSVC(gamma="scale", coef0=1).fit(X, y).decision_function(X)
    for given in (messy, sparse.coo_matrix(X), sparse.csc_array(X)):
        model = PolynomialSVC(gamma="scale", coef0=1).fit(given, y)
        assert model.decision_function(given) == pytest.approx(expected, abs=1e-5)
        assert model.decision_function(X) == pytest.approx(expected, abs=1e-5)
    assert messy.nnz == 2 * tidy.nnz  # the caller's matrix is left as it was


def test_float32_rows_are_solved_in_full_precision(noisy):
    X, y = noisy(200)
    single = X.astype(np.float32)
    assert (
        PolynomialSVC().fit(single, y).objective_ == PolynomialSVC().fit(single.astype(float), y).objective_
    )


def test_warm_starts_reach_the_same_optima_in_fewer_rounds(noisy):
    X, y = noisy(900, 8)
    warm, rounds = PolynomialSVC(warm_start=True), np.zeros(2)
    for C in np.geomspace(0.1, 1, 12):
        cold = PolynomialSVC(C=C).fit(X, y)
        assert warm.set_params(C=C).fit(X, y).objective_ == pytest.approx(cold.objective_, rel=2e-8)
        rounds += warm.n_iter_[0], cold.n_iter_[0]
    assert rounds[0] < rounds[1]
    other = noisy(900, 8, seed=1)
    assert warm.fit(*other).objective_ == pytest.approx(cold.fit(*other).objective_, rel=2e-8)


@pytest.mark.parametrize("offset", [0, 2000])
def test_monomial_weights_by_name_give_the_decision_function(noisy, offset):
    X, y = noisy(80, 3)
    frame = pd.DataFrame(X + np.array([offset, 0, 0]), columns=["year", "dose", "age"])
    model = PolynomialSVC(degree=2, gamma=1, coef0=1).fit(frame, y)
    weights = model.monomial_weights()
    values = sum(
        weight * frame.eval(name.replace(" ", "*").replace("^", "**")) for name, weight in weights.items()
    )
    assert {"1", "dose", "year dose", "age^2"} < set(weights.index)
    assert values.to_numpy() == pytest.approx(model.decision_function(frame), abs=1e-6)


def test_searches_and_probabilities(wine):
    pipeline = make_pipeline(StandardScaler(), PolynomialSVC())
    search = GridSearchCV(pipeline, {"polynomialsvc__C": [1e-6, 0.2]}, cv=3).fit(*wine)
    assert search.best_params_ == {"polynomialsvc__C": 0.2}
    calibrated = CalibratedClassifierCV(search.best_estimator_, cv=3).fit(*wine)
    assert calibrated.predict_proba(wine[0]).sum(axis=1) == pytest.approx(1)
    assert calibrated.score(*wine) > 0.8


@pytest.mark.parametrize(
    "options",
    [{"degree": 0}, {"degree": 21}, {"C": 0}, {"C": math.nan}, {"C": "big"}, {"gamma": -1}, {"coef0": 1},
     {"mapping": "other"}, {"tol": 0}, {"memory_mb": 0}, {"class_weight": {7: 2}}, {"fit_intercept": "no"}],
)  # fmt: skip
def test_bad_options_are_named(noisy, options):
    with pytest.raises(DataError, match=next(iter(options))):
        PolynomialSVC(**options).fit(*noisy(20))
