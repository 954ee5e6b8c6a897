"""Every fast path gives a true certificate: many classes, sparse rows, sampled starts, threads and time
limits.
"""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_val_score

from svmcurves import SVC, SVCCV, NotSeparableError, PolynomialSVC, kernels
from svmcurves._solver import budget, strategy
from svmcurves._solver.builds import core

KERNELS = [
    kernels.RBF(0.1),
    kernels.Polynomial(3, 0.3),
    kernels.NeuralTangent(),
    kernels.PowerSeries([1, 0.1] * 3),
]


def clusters(size, width, classes, seed=0, spread=1.5):
    rng = np.random.default_rng(seed)
    y = np.arange(size) % classes
    return (
        rng.standard_normal((size, width)) + spread * rng.standard_normal((classes, width))[y]
    ) * 2 / width**0.5, y


def true_gaps(model, matrix, y, costs):
    """For each pair, from the kernel matrix and the public attributes alone."""
    coefficients, count = np.zeros((len(model.classes_) - 1, len(y))), len(model.classes_)
    coefficients[:, model.support_] = sparse.csr_array(model.dual_coef_).toarray()
    for pair, (first, second) in enumerate(itertools.combinations(range(count), 2)):
        rows = np.flatnonzero((y == first) | (y == second))
        signs = np.where(y[rows] == first, 1, -1) * (1 if count > 2 else -1)
        dual = coefficients[np.where(y[rows] == first, second - 1, first), rows]
        assert np.all((signs * dual >= 0) & (signs * dual <= costs[rows] * (1 + 1e-12)))
        assert not model.fit_intercept or abs(dual.sum()) <= 1e-10 * np.abs(dual).sum()
        fields = matrix[np.ix_(rows, rows)] @ dual
        primal = dual @ fields / 2 + costs[rows] @ np.maximum(
            1 - signs * (fields + model.intercept_[pair]), 0
        )
        assert np.atleast_1d(model.objective_)[pair] == pytest.approx(
            primal, rel=1e-7 + 2 * np.max(model.duality_gap_)
        )
        rounding = 2e-16 * np.abs(dual) @ np.abs(matrix[np.ix_(rows, rows)]) @ np.abs(dual)  # this test's own
        yield 1 - (signs @ dual - dual @ fields / 2 + rounding) / np.atleast_1d(model.objective_)[pair]


@pytest.mark.parametrize("seed", range(24))
def test_many_classes(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X, y = clusters(
        int(rng.choice([30, 200, 900])), int(rng.choice([2, 9, 40])), int(rng.integers(2, 7)), seed
    )
    X[:8] = X[-8:]  # twins, in one class or in two
    if seed % 3 == 0:
        monkeypatch.setattr(strategy, "prefers_rough_matrix", lambda *_: True)
    kernel, C, weights = KERNELS[seed % 4], float(rng.choice([0.01, 1, 100])), rng.uniform(0.2, 3, len(y))
    model = SVC(kernel=kernel, C=C, tol=1e-8, n_jobs=[None, 2][seed % 2]).fit(X, y, weights)
    gaps = np.array(list(true_gaps(model, kernel(X), y, C * weights)))
    assert np.all(gaps <= model.duality_gap_ + 1e-11)
    assert np.max(model.duality_gap_) <= 1e-8


@pytest.mark.parametrize("seed", range(8))
def test_sparse_rows(seed):
    rng = np.random.default_rng(seed)
    X = np.zeros((900, 3000))
    X[np.arange(900)[:, None], rng.zipf(1.3, (900, 6)) % 3000] = rng.uniform(0.1, 0.6, (900, 6))
    X[0] = 0
    y, series = 1 * (X @ rng.standard_normal(3000) > 0), [[1, 2, 1], [0, 0, 1], [0.5, 1], [0, 1, 3]][seed % 4]
    kernel, C = kernels.PowerSeries(series), float(rng.choice([0.1, 1, 10]))
    model = SVC(kernel=kernel, C=C, fit_intercept=seed < 5).fit(sparse.csr_array(X), y)
    assert next(true_gaps(model, kernel(X), y, np.full(900, C))) <= model.duality_gap_ + 1e-11 <= 1.01e-8


@pytest.mark.parametrize("offset", [0, 3e3])
def test_a_cache_that_overflows_and_distances_that_cancel(offset):
    X, y = clusters(1200, 5, 2, spread=0.2)
    X[::2, 0] += offset  # far from the centre, and close to each other
    y[::3] = 1 - y[::3]
    model = SVC(gamma=0.5, cache_size=3).fit(X, y)
    matrix = np.exp(-0.5 * cdist(X, X, "sqeuclidean"))
    assert next(true_gaps(model, matrix, y, np.ones(1200))) <= model.duality_gap_ + 1e-11 <= 1.01e-8


@pytest.mark.parametrize("offset", [0, 3])
def test_wide_linear_rows_stay_centred_once_their_matrix_is_held(offset):
    rng = np.random.default_rng(0)
    X, y = offset + rng.standard_normal((600, 100)) * 10 ** rng.uniform(-2, 0, 100), rng.integers(2, size=600)
    with pytest.raises(NotSeparableError):
        SVC(kernel="linear", C=np.inf).fit(X, y)
    expected = cross_val_score(svm.SVC(kernel="linear", C=0.05), X, y, cv=KFold(3), scoring="roc_auc").mean()
    tuned = SVCCV([0.05], kernel="linear", cv=KFold(3), scoring="roc_auc").fit(X, y)
    assert tuned.best_score_ == pytest.approx(expected, abs=0.01)


def test_rows_whose_monomials_do_not_fit(noisy):
    X, y = noisy(30_000, 6)
    roomy, tight = (PolynomialSVC(degree=2, C=1, memory_mb=memory).fit(X, y) for memory in (1024, 2))
    assert tight.objective_ == pytest.approx(roomy.objective_, rel=2e-8)
    assert tight.n_iter_[0] < 3 * roomy.n_iter_[0]


def test_the_exponentials():
    exponents = np.r_[0, np.geomspace(1e-12, 49, 4000)]
    exact, rough = exponents.copy(), exponents.astype(np.float32)
    core.exponentials(exact, rough)
    np.testing.assert_allclose(exact, np.exp(-exponents), rtol=5e-16)
    np.testing.assert_allclose(rough, np.exp(-exponents), rtol=1e-5)


@pytest.mark.parametrize(
    ("size", "classes", "options"), [(1500, 12, {}), (2200, 2, {}), (900, 5, {"fit_intercept": False})]
)
def test_threads_give_the_same_model(size, classes, options):
    X, y = clusters(size, 20, classes, spread=0.4)
    one, two = (SVC(n_jobs=jobs, **options).fit(X, y) for jobs in (1, 2))
    assert np.array_equal(one.dual_coef_, two.dual_coef_)
    assert np.array_equal(one.intercept_, two.intercept_)


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}])
@pytest.mark.parametrize("ticks", [0, 4])
def test_a_time_limit_leaves_no_class_out(monkeypatch, ticks, options):
    X, y = clusters(3000, 20, 6, spread=0.6)
    clock = itertools.count()
    monkeypatch.setattr(budget.time, "monotonic", lambda: next(clock))
    with pytest.warns(ConvergenceWarning, match="time limit"):
        model = PolynomialSVC(degree=3, mapping=0.3, C=1, max_time=ticks + 0.5, **options).fit(X, y)
    monkeypatch.undo()
    assert min(np.mean(model.predict(X[y == label]) == label) for label in range(6)) > 0.3
    assert np.all(
        np.array(list(true_gaps(model, KERNELS[1](X), y, np.ones(3000)))) <= model.duality_gap_ + 1e-9
    )


def test_predicting_many_classes_keeps_the_memory_budget():
    model, X = PolynomialSVC(memory_mb=8).fit(*clusters(400, 4, 40)), clusters(20_000, 4, 40)[0]
    model.predict(X[:9])
    tracemalloc.start()
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2**20


def test_separable_rows_with_outliers_are_not_called_inseparable(monkeypatch):
    X = np.random.default_rng(0).standard_normal((400, 8))
    X[:2] *= 1e6
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), X[:, 0] * X[:, 1] > 0
    monkeypatch.setattr(strategy, "_QUICK_WORK", 0)  # as on a large problem
    assert PolynomialSVC(degree=2, C=math.inf).fit(X, y).score(X, y) == 1
    monkeypatch.setattr(strategy, "_MOST_WORK", 0)
    with pytest.warns(ConvergenceWarning, match="too small to resolve"):
        PolynomialSVC(degree=2, C=math.inf).fit(X, y)
    with pytest.raises(NotSeparableError):
        PolynomialSVC(degree=2, C=math.inf).fit(clusters(400, 8, 1, seed=1)[0], y)


def test_a_long_fit_shows_its_progress(run, noisy, monkeypatch, capsys):
    X, y = noisy(8000, noise=2)
    np.savetxt("table.csv", np.column_stack([X, y]), delimiter=",", header="a,b,c,d,label", comments="")
    monkeypatch.setattr(budget, "_PROGRESS_SECONDS", 0)
    assert "Fitting, round " in run("fit table.csv --model m").err
    PolynomialSVC(verbose=True).fit(X, y)
    assert "round " in capsys.readouterr().out


@pytest.mark.parametrize("seed", range(3))
def test_with_most_rows_on_the_margin_svc_settles_nearer_the_optimum_than_libsvm(seed):
    levels = np.random.default_rng(seed).integers(0, [4, 4, 3, 2, 3, 3], (5000, 6))
    X = np.hstack([column[:, None] == np.unique(column)[1:] for column in levels.T]).astype(float)
    is_kept = (levels[:, -1] == 0) | (levels[:, [0, 1, -1]].sum(axis=1) < 4)
    X = ((X - X.mean(axis=0)) / X.std(axis=0))[is_kept]
    y = np.where(levels[is_kept, -1] > 0, 1, -1)

    def gap(model):
        dual, values = model.dual_coef_[0], model.decision_function(X)
        half_square = dual @ (values[model.support_] - model.intercept_[0]) / 2
        objective = half_square + np.maximum(1 - y * values, 0).sum()
        return (objective - np.abs(dual).sum() + half_square) / objective

    ours, peer = (kind(kernel="poly", coef0=1).fit(X, y) for kind in (SVC, svm.SVC))
    assert gap(ours) <= ours.duality_gap_ + 1e-9 <= min(gap(peer), 1e-2)
    assert SVC(kernel="poly", coef0=1, tol=1e-8).fit(X, y).duality_gap_ <= 1e-8
