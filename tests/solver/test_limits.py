"""Every fit ends, within its budget, and says so when it ends early."""

import os
import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

from svmcurves import SVC, PolynomialSVC
from svmcurves._solver import batch
from svmcurves._solver.budget import Status


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}])
def test_an_early_end_warns_and_its_gap_is_true(noisy, limit):
    X, y = noisy(1500, 10)
    optimum = PolynomialSVC(C=10).fit(X, y).objective_
    with pytest.warns(ConvergenceWarning, match=f"gap reached is .*Raise {next(iter(limit))}"):
        model = PolynomialSVC(C=10, **limit).fit(X, y)
    assert 1e-8 < 1 - optimum / model.objective_ <= model.duality_gap_
    assert len(model.predict(X)) == len(X)


def test_a_loose_tolerance_still_bounds_the_excess(noisy):
    X, y = noisy(2500, 40)
    optimum, rough = PolynomialSVC().fit(X, y).objective_, PolynomialSVC(tol=1e-2).fit(X, y)
    assert 1 - optimum / rough.objective_ <= rough.duality_gap_ <= 1e-2


@pytest.mark.parametrize(("size", "width", "degree"), [(3000, 40, 3), (12_000, 10, 2)])
def test_a_small_memory_budget_is_kept(noisy, size, width, degree):
    X, y = noisy(size, width)
    expected = PolynomialSVC(degree=degree).fit(X, y).objective_
    tracemalloc.start()
    model = PolynomialSVC(degree=degree, memory_mb=8).fit(X, y)
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2**20 + 5 * X.nbytes < 4 * size**2
    assert model.objective_ == pytest.approx(expected, rel=2e-8)


@pytest.mark.slow
def test_ctrl_c_stops_a_long_fit():
    code = """
import signal, numpy as np
from svmcurves import PolynomialSVC
signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
X, y = rng.standard_normal((60_000, 100)), rng.integers(0, 2, 60_000)
PolynomialSVC(C=1).fit(X[:900], y[:900])
print(flush=True)
PolynomialSVC(C=1).fit(X, y)
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
    ) as process:
        process.stdout.readline()
        time.sleep(1.5)
        process.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]  # the fit takes many minutes
        finally:
            process.kill()


@pytest.mark.parametrize("limit", [{"max_iter": 10**6}, {"max_time": 1e4}])
def test_a_limit_that_is_never_reached_changes_nothing(limit):
    X, y = make_blobs(900, 10, centers=30, cluster_std=5, random_state=0)
    free, limited = SVC().fit(X, y), SVC(**limit).fit(X, y)
    assert np.array_equal(limited.dual_coef_, free.dual_coef_)
    assert np.array_equal(limited.n_iter_, free.n_iter_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_dual_values_give_the_model_wherever_a_limit_falls(noisy):
    X, y = noisy(250, 10, noise=1)
    for rounds in [*range(0, 130, 5), -1]:
        model = SVC(kernel="linear", C=1e6, tol=1e-8, max_iter=rounds).fit(X, y)
        values = X @ (model.dual_coef_[0] @ model.support_vectors_) + model.intercept_
        assert values == pytest.approx(model.decision_function(X), abs=1e-4)
    assert model.duality_gap_ <= 1e-8


@pytest.mark.parametrize("case", ["threads", "classes"])
def test_threads_and_many_classes_keep_the_memory_budget(case):
    classes, options = (5, {"degree": 3, "C": 1, "n_jobs": 5}) if case == "threads" else (200, {"degree": 1})
    X, y = make_blobs(5000, 20, centers=classes, cluster_std=6 if case == "threads" else 1, random_state=0)
    PolynomialSVC(**options).fit(X, y)
    tracemalloc.start()
    model = PolynomialSVC(memory_mb=8, **options).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * 2**20 + 8 * X.nbytes + 2 * model.dual_coef_.nbytes


@pytest.mark.parametrize(
    ("kernel", "size", "width"), [("poly", 4000, 10), ("rbf", 6000, 2), ("linear", 4000, 5)]
)
@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_a_rare_class_with_most_rows_on_the_margin_does_not_stall(kernel, size, width, tol):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((size, width))
    field = 0.5 * X[:, 0] + rng.standard_normal(size)
    model = SVC(kernel=kernel, tol=tol, max_iter=2000).fit(X, field > np.quantile(field, 0.99))
    assert model.duality_gap_ <= tol
    assert 0.95 < model.objective_ / (2 * 0.01 * size) < 1 + tol + 1e-12  # w = 0 costs each rare row 2


def test_only_the_default_tolerance_settles_for_less_than_it_aims_at():
    rng = np.random.default_rng(0)
    X = np.column_stack([3e4 + rng.integers(0, 25, 200), rng.standard_normal((200, 2))])
    y = X[:, 1] + rng.standard_normal(200) > 0
    settled, exact = SVC(kernel="linear").fit(X, y), SVC(kernel="linear", tol=1e-4).fit(X, y)
    assert exact.duality_gap_ <= 1e-8 < settled.duality_gap_ <= 1e-3
    assert 1 - exact.objective_ / settled.objective_ <= settled.duality_gap_


def test_only_the_pairs_that_ran_out_of_time_are_resumed(monkeypatch):
    X, y = make_blobs(240, 4, centers=4, cluster_std=4, random_state=0)
    expected, solve, calls = SVC().fit(X, y), batch.solve, []

    def cut_short(gram, problem, budget, start, **options):
        found = solve(gram, problem, budget, start, **options)
        calls.append(len(found.statuses))
        if len(calls) == 1:
            found.statuses[[1, 4]], found.intercepts[[1, 4]] = Status.TIME_LIMIT, np.nan
        return found

    monkeypatch.setattr(batch, "solve", cut_short)
    model = SVC(max_time=1000).fit(X, y)
    assert calls == [6, 2]
    assert np.all(model.n_iter_ >= expected.n_iter_)
    assert model.decision_function(X) == pytest.approx(expected.decision_function(X), abs=1e-6)
