"""`SVR` beside scikit-learn's, Clarabel and cases solved by hand."""

import inspect
import math

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import laplacian_kernel

from oracles.exact_svm import clarabel_svr
from svmcurves import SVR, DataError, NotSeparableError, kernels


def table(size=150, width=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((size, width))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, -1] + 0.2 * rng.standard_normal(size)


X, Y = table()


def test_the_arguments_and_defaults_are_scikit_learns():
    ours, theirs = (inspect.signature(cls).parameters for cls in (SVR, svm.SVR))
    assert all(ours[name].default == one.default for name, one in theirs.items())


def test_three_points_by_hand():
    # The flattest line within 1/2 of (0, 0) and (2, 4) has the slope 3/2, so w = 2β gives β = 3/4.
    for C in (10, math.inf):
        model = SVR(kernel="linear", C=C, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
        assert (model.coef_[0, 0], model.intercept_[0], model.objective_) == pytest.approx((1.5, 0.5, 1.125))
        assert model.dual_coef_[0] == pytest.approx([-0.75, 0.75])
    # With C = 1/4 both are at their bound. Then w = 1/2, and each misses its tube by 1.
    model = SVR(kernel="linear", C=0.25, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
    assert (model.coef_[0, 0], model.intercept_[0], model.objective_) == pytest.approx((0.5, 1.5, 0.625))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 20, "epsilon": 0},
        {"kernel": "linear"},
        {"kernel": "poly", "coef0": 1},
        {"kernel": laplacian_kernel},
    ],
)
def test_it_replaces_scikit_learns(options):
    ours, theirs = SVR(**options).fit(X, Y), svm.SVR(tol=1e-9, **options).fit(X, Y)
    np.testing.assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=2e-4)
    names = [
        "support_",
        "support_vectors_",
        "n_support_",
        "dual_coef_",
        "intercept_",
        "shape_fit_",
        "fit_status_",
    ]
    for name in names + ["coef_"] * (options.get("kernel") == "linear"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=5e-3, err_msg=name)
    assert isinstance(ours.n_iter_, int)


@pytest.mark.validation(every=2)
@pytest.mark.parametrize("seed", range(30))
def test_random_combinations_against_clarabel(seed):
    rng = np.random.default_rng(seed)
    rows, y = table(int(rng.choice([12, 90, 350])), int(rng.choice([2, 5, 120])), seed)
    rows *= rng.random(rows.shape) < min(2.2 / rows.shape[1], 0.9)
    rows[:4], y[:2] = rows[4:8], y[4:6]  # twins, with the same target and with another
    kernel = [kernels.RBF(0.3), kernels.Polynomial(2, 0.5), kernels.Polynomial(1), kernels.ArcCosine()][
        seed % 4
    ]
    C, epsilon = float(rng.choice([0.02, 1, 80])), float(rng.choice([0, 0.1, 0.7]))
    weights, fit_intercept = (
        rng.integers(0, 4, len(y)) + 0.5 * (np.arange(len(y)) < 9),
        bool(rng.random() < 0.7),
    )
    form = rng.choice(["dense", "sparse", "precomputed"])
    given = {"sparse": sparse.csr_array(rows), "precomputed": kernel(rows)}.get(form, rows)
    options = {
        "C": C,
        "epsilon": epsilon,
        "fit_intercept": fit_intercept,
        "tol": 1e-8,
        "n_jobs": seed % 2 + 1,
    }
    model = SVR(kernel="precomputed" if form == "precomputed" else kernel, **options).fit(given, y, weights)

    values, vectors = np.linalg.eigh(kernel(rows))
    features = (vectors * np.sqrt(values.clip(0)))[weights > 0][:, values > 1e-13]
    optimum, fitted = clarabel_svr(features, y[weights > 0], C * weights[weights > 0], epsilon, fit_intercept)
    assert model.duality_gap_ <= 1e-8
    assert model.objective_ == pytest.approx(optimum, rel=1e-7, abs=1e-11)
    assert np.ptp(model.predict(given)[weights > 0] - fitted) < 2e-3  # the intercept need not be unique


@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_a_constant_target(epsilon):
    model = SVR(epsilon=epsilon).fit(X, np.full(len(X), 7.3))
    assert (model.duality_gap_, model.objective_, len(model.support_)) == (0, 0, 0)
    assert np.all(model.predict(X) == 7.3)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_a_tube_that_holds_every_row(kernel, form):
    model = SVR(kernel=kernel, epsilon=1e3).fit(form(X), Y)
    assert (model.duality_gap_, model.dual_coef_.shape, model.n_support_.tolist()) == (0, (1, 0), [0])
    assert model.predict(form(X)) == pytest.approx(svm.SVR(kernel=kernel, epsilon=1e3).fit(X, Y).predict(X))


def test_an_offset_and_a_unit_of_the_target_change_nothing():
    y = np.round(Y * 1024) / 1024  # so that the sum with 1e9 is exact
    plain, shifted = SVR().fit(X, y), SVR().fit(X, y + 1e9)
    assert shifted.duality_gap_ <= 1e-8
    assert shifted.predict(X) - 1e9 == pytest.approx(plain.predict(X), abs=3e-7)
    for unit in (1e-30, 1e9, 1e100):
        scaled = SVR(C=unit, epsilon=0.1 * unit).fit(X, y * unit)
        assert scaled.predict(X) / unit == pytest.approx(plain.predict(X), abs=1e-7)
        assert scaled.objective_ / unit**2 == pytest.approx(plain.objective_)


def test_one_wild_target_costs_the_others_no_accuracy():
    wild, high = (SVR().fit(X, np.r_[first, Y[1:]]) for first in (1e12, 100))
    assert wild.predict(X) == pytest.approx(high.predict(X), abs=2e-3)


def test_offset_columns_take_the_precise_path():
    expected = SVR(kernel="linear").fit(X, 50 + 9 * Y)
    model = SVR(kernel="linear").fit(X + 1e8, 50 + 9 * Y)
    assert model._machines.precise
    assert model.duality_gap_ <= 1e-8
    assert model.predict(X + 1e8) == pytest.approx(expected.predict(X), abs=1e-5)
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-7)


def test_an_infinite_cost_keeps_every_row_in_the_tube():
    model = SVR(C=math.inf, gamma=1).fit(X, Y)
    assert model.duality_gap_ <= 1e-8
    assert np.abs(model.predict(X) - Y).max() == pytest.approx(0.1, abs=1e-8)
    with pytest.raises(NotSeparableError, match="within epsilon"):
        SVR(C=math.inf, kernel="linear").fit(X, Y)
    with pytest.raises(NotSeparableError):
        SVR(C=math.inf, kernel="linear", fit_intercept=False).fit(0 * X, Y)


def test_limits_and_indefinite_kernels_warn():
    rows, y = table(2000)
    optimum = SVR(C=50).fit(rows, y).objective_
    for limit in ({"max_iter": 2}, {"max_time": 1e-9}):
        with pytest.warns(ConvergenceWarning, match=f"Raise {next(iter(limit))}") as caught:
            model = SVR(C=50, **limit).fit(rows, y)
        assert (model.fit_status_, caught[0].filename) == (1, __file__)
        assert 0 < 1 - optimum / model.objective_ <= model.duality_gap_
    with pytest.warns(ConvergenceWarning, match="indefinite"):
        model = SVR(kernel="sigmoid", gamma=0.01).fit(X, Y)
    assert model.predict(X) == pytest.approx(
        svm.SVR(kernel="sigmoid", gamma=0.01).fit(X, Y).predict(X), abs=0.01
    )


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        (Y, {"epsilon": -1}, "epsilon"),
        (np.where(Y > 0, "high", "low"), {}, "must hold numbers"),
        (np.r_[np.nan, Y[1:]], {}, "missing targets"),
        ([None, *Y[1:]], {}, "missing targets"),
        (1e200 * Y, {}, "finite and under"),
    ],
)
def test_bad_input_is_named(y, options, cause):
    with pytest.raises(DataError, match=cause):
        SVR(**options).fit(X, y)
