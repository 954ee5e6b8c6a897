"""Fits with kernels other than polynomials, against solvers that share nothing with ours."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel, sigmoid_kernel

from oracles.awkward import awkward_rbf_problem
from oracles.exact_svm import exact_svm
from svmcurves import SVC, DataError, NotSeparableError, kernels

KERNELS = [
    kernels.RBF(0.3),
    kernels.NeuralTangent(2),
    kernels.ArcCosine(),
    kernels.PowerSeries([2, 1, 0, 0.1]),
    kernels.Polynomial(2, 0.5),
]


def true_gap(model, matrix, signs, costs):
    """From the kernel matrix and the model's public attributes alone."""
    dual = np.zeros(len(signs))
    dual[model.support_] = np.ravel(sparse.csr_array(model.dual_coef_).toarray())
    assert np.all((signs * dual >= 0) & (signs * dual <= costs * (1 + 1e-12)))
    assert abs(dual.sum() if model.fit_intercept else model.intercept_[0]) <= 1e-10 * np.abs(dual).max()
    fields = matrix @ dual
    primal = dual @ fields / 2 + costs @ np.maximum(1 - signs * (fields + model.intercept_), 0)
    assert model.objective_ == pytest.approx(primal, rel=1e-7)
    return 1 - (signs @ dual - dual @ fields / 2) / primal, fields + model.intercept_


@pytest.mark.validation(every=2)
@pytest.mark.parametrize("seed", range(51))
def test_awkward_rbf_problems_against_400_digits(seed):
    X, signs, options = awkward_rbf_problem(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model = SVC(tol=1e-8, **options).fit(X, signs)
    expected = exact_svm(X, signs, **options)
    if caught:  # only where the margin is beyond 32 digits
        assert "too small to resolve" in str(caught[0].message) or options["C"] == math.inf
        assert expected is None or expected[0] > 1e17
    else:
        assert model.objective_ == pytest.approx(expected[0], rel=1e-8, abs=0)
        assert np.ptp(model.decision_function(X) - expected[1]) < 1e-4  # the intercept need not be unique


@pytest.mark.validation(every=2)
@pytest.mark.parametrize("seed", range(30))
def test_random_combinations_are_optimal(seed, noisy):
    rng = np.random.default_rng(seed)
    X, signs = noisy(int(rng.choice([40, 400, 1300])), int(rng.choice([3, 12, 150])), seed)
    X *= (rng.random(X.shape) < min(3 / X.shape[1], 0.9)) + 0.0
    X[:5] = X[5:10]
    weights, kernel, C = rng.uniform(0.2, 3, len(X)), KERNELS[seed % 5], float(rng.choice([0.05, 1, 50]))
    form = rng.choice(["dense", "sparse", "precomputed", "callable"])
    given = {"sparse": sparse.csr_array(X), "precomputed": kernel(X)}.get(form, X)
    model = SVC(
        kernel={"precomputed": "precomputed", "callable": lambda a, b: kernel(a, b)}.get(form, kernel),
        C=C,
        fit_intercept=bool(rng.random() < 0.7),
        cache_size=float(rng.choice([1, 200])),
    ).fit(given, signs, weights)
    gap, decisions = true_gap(model, kernel(X), signs, C * weights)
    assert gap <= model.duality_gap_ + 1e-11 <= 1.01e-8
    assert model.decision_function(given) == pytest.approx(decisions, abs=1e-7)


@pytest.mark.parametrize("kernel", KERNELS[:2], ids=str)
@pytest.mark.parametrize("width", [8, 2000])
def test_columns_that_the_training_rows_left_empty_still_count(kernel, width):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, width)) * (rng.random((120, width)) < 4 / width)
    X[:80, : width // 2] = 0
    y = np.arange(80) % 3
    expected = SVC(kernel=kernel).fit(X[:80], y).decision_function(X)
    model = SVC(kernel=kernel).fit(sparse.csr_array(X[:80]), y)
    for rows in (X, sparse.csr_array(X)):
        assert model.decision_function(rows) == pytest.approx(expected, abs=1e-7)


def test_the_hard_margin(noisy):
    X, y = noisy(500, 6)
    for kernel in KERNELS[:2]:
        model = SVC(kernel=kernel, C=math.inf).fit(X, y)
        assert model.duality_gap_ <= 1e-8
        assert (y * model.decision_function(X)).min() == pytest.approx(1, abs=1e-7)
    for kernel, rows in (("linear", X), ("precomputed", X @ X.T)):
        with pytest.raises(NotSeparableError):
            SVC(kernel=kernel, C=math.inf).fit(rows, y)
    with pytest.warns(ConvergenceWarning, match="too small to resolve"):  # though these rows are separable
        SVC(gamma=1e-8, C=math.inf).fit(X[:100, :1], y[:100])


def test_a_matrix_from_single_precision_is_solved_with_its_true_gap(noisy):
    X, y = noisy(400)
    matrix = X.astype(np.float32) @ X.astype(np.float32).T
    assert np.linalg.eigvalsh(matrix.astype(float))[0] < -1e-7
    model = SVC(kernel="precomputed").fit(matrix, y)
    assert model.objective_ == pytest.approx(SVC(kernel="linear").fit(X, y).objective_, rel=1e-5)
    assert true_gap(model, matrix.astype(float), y, np.ones(len(y)))[0] <= model.duality_gap_ + 1e-11


def test_matrices_that_are_no_kernel_are_refused(noisy):
    X, y = noisy(700)
    matrix = rbf_kernel(X)
    lopsided = matrix.copy()
    lopsided[3, 698] += 0.01
    for kernel, rows, cause in [
        ("precomputed", matrix[:, :-1], "square"),
        ("precomputed", matrix[::-1, np.arange(700) - 1], "not symmetric"),
        ("precomputed", lopsided, "not symmetric"),
        (lambda a, b: np.where(a @ b.T > 9, np.nan, a @ b.T), X, "NaN"),
        (lambda a, b: a[0] @ b[0], X, "shape"),
        (kernels.RBF, X, "Call it"),
    ]:
        with pytest.raises(DataError, match=cause):
            SVC(kernel=kernel).fit(rows, y)
    with pytest.raises(DataError, match="no optimum exists"):
        SVC(kernel="sigmoid", C=math.inf).fit(X, y)


@dataclass(frozen=True)
class Tanh(kernels.Kernel):
    def values(self, pairs):
        return np.tanh(0.2 * pairs.products() + 1)


@pytest.mark.parametrize("limit", [-1, 1])
@pytest.mark.parametrize(
    "kind", ["sigmoid", "sparse", "own", "own sparse", "coef0", "callable", "rounded", "one eigenvalue"]
)
def test_indefinite_kernels_reach_a_stationary_point_and_claim_no_gap(noisy, kind, limit):
    X, y = noisy(450)
    rounded, smooth = (X @ X.T).round(5), rbf_kernel(X)
    least = np.linalg.eigh(smooth)[1][:, 0]
    dented, tanh = smooth - 1e-6 * np.outer(least, least), sigmoid_kernel(X, gamma=0.2, coef0=1)
    options, rows, matrix = {
        "sigmoid": ({"kernel": "sigmoid", "gamma": 0.2, "coef0": 1}, X, tanh),
        "sparse": ({"kernel": "sigmoid", "gamma": 0.2, "coef0": 1}, sparse.csr_array(X), tanh),
        "own": ({"kernel": Tanh()}, X, tanh),
        "own sparse": ({"kernel": Tanh()}, sparse.csr_array(X), tanh),
        "coef0": ({"kernel": "poly", "gamma": 0.2, "coef0": -1}, X, (0.2 * X @ X.T - 1) ** 3),
        "callable": ({"kernel": sigmoid_kernel}, X, sigmoid_kernel(X)),
        "rounded": ({"kernel": "precomputed"}, rounded, rounded),
        "one eigenvalue": ({"kernel": "precomputed"}, dented, dented),
    }[kind]
    with pytest.warns(ConvergenceWarning, match="No duality gap can be certified"):
        model = SVC(max_iter=limit, **options).fit(rows, y)
    assert math.isnan(model.duality_gap_)
    dual = np.zeros(len(y))
    dual[model.support_] = sparse.csr_array(model.dual_coef_).toarray()[0]
    values = matrix @ dual + model.intercept_
    assert model.decision_function(rows) == pytest.approx(values, abs=1e-8)
    if limit == -1:
        assert (y * values)[y * dual < 1].min() > 1 - 1e-3
        assert (y * values)[dual != 0].max() < 1 + 1e-3


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("size", [120, 900])
def test_a_conditionally_definite_matrix_is_certified_with_an_intercept(noisy, size, classes):
    X = noisy(size)[0]
    y, matrix = np.digitize(X[:, 0] * X[:, 1], [0, 0.5][: classes - 1]), -cdist(X, X)
    ours, theirs = (cls(kernel="precomputed", tol=1e-7).fit(matrix, y) for cls in (SVC, svm.SVC))
    assert np.max(ours.duality_gap_) <= 1e-8
    assert ours.decision_function(matrix) == pytest.approx(theirs.decision_function(matrix), abs=1e-4)
    with pytest.warns(ConvergenceWarning, match="indefinite"):
        SVC(kernel="precomputed", fit_intercept=False).fit(matrix, y)
