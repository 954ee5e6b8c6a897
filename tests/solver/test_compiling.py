"""What is compiled when, each in a new interpreter."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import svmcurves

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
# It prints a hash, and whether its small function was compiled or loaded.
HASH = """
import numpy as np
from svmcurves._solver import distinct
print(distinct.row_keys(np.ones((1, 2)))[0] > 0, end=" ")
print("loaded" if distinct._hash_dense.stats.cache_hits else "compiled")
"""
WATCH = """
from numba.core import event
class Watcher(event.Listener):
    def on_start(self, started): {}
    def on_end(self, ended): pass
event.register("numba:compile", Watcher())
"""
FORBID = WATCH.format("raise SystemExit(f'compiled {started.data}')")


def start(code, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-B", "-c", code], env=environment, cwd=ROOT, **pipes)


def output(process):
    out, err = process.communicate(timeout=280)
    assert process.returncode == 0, err
    return out.strip()


def python(code, **variables):
    return output(start(code, **variables))


@pytest.fixture
def installation(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(svmcurves.__file__).parent, tmp_path / "svmcurves", ignore=ignored)


def test_after_the_command_every_function_is_ready_and_no_fit_compiles():
    code = """
from svmcurves._cli import main
assert main(["compile"]) == 0
from svmcurves._solver import jit
assert jit.jit_cache is not None
from pathlib import Path
print([one for one in jit.entries if not list(Path(one.stats.cache_path).glob(f"*.{one.__name__}-*.nbc"))])
"""
    assert python(code) == "[]"
    fits = """
import warnings
import numpy as np, pandas as pd
from scipy import sparse
from svmcurves import *
from svmcurves._solver.jit import read_only
warnings.simplefilter("ignore")
X = np.random.default_rng(0).integers(-9, 9, (60, 40)) * (np.arange(2400).reshape(60, 40) % 23 < 2)
y = np.arange(60) % 3
forms = np.asarray, np.asfortranarray, read_only, lambda X: X[::-1], pd.DataFrame
models = SVC(probability=True), SVR(kernel="poly"), PolynomialSVC(fit_intercept=False), SVRCV([1], [1])
for form in *forms, sparse.csr_array, sparse.csc_matrix:
    for dtype in int, np.float32, float, bool:
        for model in models:
            model.fit(form(X.astype(dtype)), y)
SVC(kernel="precomputed").fit(np.float32(X @ X.T), y)
SVC(kernel="poly", gamma=1, coef0=1, tol=1e-8).fit(X[:, :3] + 2000, y)
simulate(Task.polynomial(4), 2, trials=2, learner="gibbs", fit_intercept=True, n_jobs=1)
"""
    python(FORBID + fits)


def test_loading_and_predicting_compile_nothing(tmp_path):
    code = """
import json, numpy as np, pandas as pd
from pathlib import Path
from svmcurves import load_model
for path in Path("tests/data/formats").glob("model_v*/*.model"):
    model, X = load_model(path), json.loads((path.parent / "expected.json").read_text())[path.name]["X"]
    for method in "predict", "decision_function", "predict_proba":
        getattr(model, method, len)(pd.DataFrame(X) if isinstance(X, dict) else np.array(X))
    print(path.name)
"""
    assert len(python(FORBID + code, NUMBA_CACHE_DIR=tmp_path).split()) > 20


def test_processes_compile_once_between_them_and_a_killed_one_blocks_nobody(tmp_path):
    stuck = start(
        WATCH.format("print(flush=True); __import__('time').sleep(999)") + HASH, NUMBA_CACHE_DIR=tmp_path
    )
    try:
        stuck.stdout.readline()
        waiting = [
            start("import svmcurves._solver.distinct; print(flush=True)" + HASH, NUMBA_CACHE_DIR=tmp_path)
            for _ in range(2)
        ]
        for process in waiting:
            process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            waiting[0].wait(2)
    finally:
        stuck.kill()
        stuck.communicate()
    assert sorted(map(output, waiting)) == ["True compiled", "True loaded"]


@pytest.mark.parametrize(
    "change",
    [
        "import numba.core.caching as c; del c.CompileResultCacheImpl",
        "import sys; sys.modules['svmcurves._solver.jit_cache'] = None",
    ],
)
def test_numbas_own_cache_serves_if_its_private_parts_move(tmp_path, change):
    code = f"{change}\n{HASH}from svmcurves._solver import jit; assert jit.jit_cache is None"
    assert [python(code, NUMBA_CACHE_DIR=tmp_path) for _ in range(2)] == ["True compiled", "True loaded"]


def test_a_read_only_cache_serves_only_if_it_is_complete(tmp_path):
    """Permissions do not stop the superuser, so the test for them is made to fail."""
    refuse = f"""
from svmcurves._core import files
def probe(folder):
    if folder.is_relative_to({str(tmp_path / "shared")!r}): raise PermissionError
files.probe = probe
"""
    where = "print(distinct._hash_dense.stats.cache_path)"
    cache = {"NUMBA_CACHE_DIR": tmp_path / "shared"}
    python(HASH, **cache)
    assert str(tmp_path) not in python(refuse + HASH + where, **cache)
    python(HASH + "from svmcurves._solver import jit; jit.mark_complete()", **cache)
    assert python(refuse + HASH + where, **cache).startswith(f"True loaded\n{tmp_path}")


def test_an_installation_with_nowhere_to_write_still_compiles(installation):
    # Files where the cache folders would go stop even the superuser.
    for folder in {path.parent for path in installation.rglob("*.py")}:
        (folder / "__pycache__").touch()
    blocked = installation / "__pycache__"
    variables = {
        "HOME": blocked,
        "XDG_CACHE_HOME": blocked,
        "NUMBA_CACHE_DIR": "",
        "PYTHONPATH": installation.parent,
    }
    code = (
        HASH
        + "from svmcurves._cli import main; print(distinct._hash_dense.stats.cache_path, main(['compile']))"
    )
    assert python(code, **variables) == "True compiled\nNone 2"


def test_compiled_code_survives_an_upgrade_and_damage(installation, tmp_path):
    solver, head = installation / "_solver", "from svmcurves._solver.jit import compiled\n"
    (solver / "caller.py").write_text(
        f"{head}from .callee import value\n@compiled\ndef call(): return value()\n"
    )

    def result(value):
        (solver / "callee.py").write_text(f"{head}@compiled\ndef value(): return {value}\n")
        code = "from svmcurves._solver.caller import call; print(call(), len(call.stats.cache_hits))"
        return python(code, NUMBA_CACHE_DIR=tmp_path / "cache", PYTHONPATH=tmp_path)

    assert [result(1), result(1), result(22)] == ["1 0", "1 1", "22 0"]
    for path in tmp_path.rglob("caller*.nbc"):
        content = path.read_bytes()
        path.write_bytes(content[:900] + bytes(99) + content[999:])
    for path in tmp_path.rglob("callee*.nbi"):
        path.write_bytes(b"damaged")
    assert [result(22), result(22)] == ["22 0", "22 1"]
