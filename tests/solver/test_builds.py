"""Which build of the core loads, and that all builds agree with their sources run as plain Python."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__ as features

from svmcurves import SVC
from svmcurves._solver.builds import RUNNABLE

ROOT = Path(__file__).parents[2]
FITS = """
import json
import numpy as np
from scipy import sparse
from svmcurves import SVC, SVCCV, SVR

rng = np.random.default_rng(0)
X = rng.standard_normal((24, 3))
field = X[:, 0] + X[:, 1] * X[:, 2]
y = np.digitize(field + 0.3 * rng.standard_normal(24), [-0.5, 0.5])
values = [
    SVC(probability=True, random_state=0).fit(X, y).decision_function(X),
    SVC(kernel="poly", degree=5, coef0=1).fit(sparse.csr_array(X), y > 0).decision_function(X),
    SVC(kernel="linear", C=np.inf).fit(X * [1e-6, 1, 1e6] + 1, X[:, 0] > 0).decision_function(X * [1e-6, 1,
    1e6] + 1), SVR(C=10).fit(X, field).predict(X),
]
print(json.dumps(np.concatenate([np.ravel(one) for one in values]).tolist()))
"""


def python(*arguments, build=""):
    environment = os.environ | {"SVMCURVES_BUILD": build}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, cwd=ROOT
    )


def test_the_widest_build_that_the_processor_runs_is_loaded():
    expected = "avx512" if features.get("AVX512_SKX") else "avx2" if features.get("AVX2") else "baseline"
    done = python("-c", "from svmcurves._solver.builds import core; print(core.__file__)")
    assert Path(done.stdout).name.startswith(f"_{expected}.")


def test_a_build_that_cannot_run_is_refused():
    assert (
        "this processor runs only baseline"
        in python("-c", "import svmcurves._solver.builds", build="avx9").stderr
    )


@pytest.mark.slow
def test_every_build_agrees_with_the_sources_run_as_python():
    runs = [python("-c", FITS, build=build) for build in ["python", *RUNNABLE]]
    assert not any(done.returncode for done in runs), [done.stderr for done in runs]
    for done in runs[1:]:
        np.testing.assert_allclose(json.loads(done.stdout), json.loads(runs[0].stdout), rtol=1e-6, atol=1e-6)


@pytest.mark.validation(every=2)
@pytest.mark.slow
@pytest.mark.parametrize("build", RUNNABLE[-2::-1])
def test_the_narrower_builds_pass_the_tests_of_every_route(build):
    done = python("-m", "pytest", "-qx", "-m", "not slow", "tests/solver/test_routes.py", build=build)
    assert done.returncode == 0, done.stdout


def test_read_only_and_strided_arrays_fit_like_plain_ones(noisy):
    X, y = noisy(80)
    gram = X @ X.T
    frozen = np.repeat(gram, 2, axis=1)[:, ::2]
    frozen.flags.writeable = False
    plain, other = (SVC(kernel="precomputed").fit(matrix, y) for matrix in (gram, frozen))
    assert np.array_equal(plain.dual_coef_, other.dual_coef_)


def test_missing_headers_say_what_to_install(tmp_path, monkeypatch):
    pytest.importorskip("hatchling")
    monkeypatch.setenv("SVMCURVES_PYTHON", str(tmp_path))
    assert "python3-dev" in python(shutil.copy(ROOT / "hatch_build.py", tmp_path)).stderr
