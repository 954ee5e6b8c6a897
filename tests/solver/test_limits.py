"""Every fit ends, within its budget, and says so when it ends early."""

import os
import signal
import subprocess
import sys
import time
import tracemalloc

import pytest
from sklearn.exceptions import ConvergenceWarning

from svmcurves import PolynomialSVC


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
    PolynomialSVC(degree=degree, memory_mb=8).fit(X, y).predict(X)  # compiles what this path needs
    tracemalloc.start()
    model = PolynomialSVC(degree=degree, memory_mb=8).fit(X, y)
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2**20 + 5 * X.nbytes < 4 * size**2
    assert model.objective_ == pytest.approx(expected, rel=2e-8)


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
            assert b"KeyboardInterrupt" in process.communicate(timeout=20)[1]  # the fit takes many minutes
        finally:
            process.kill()
