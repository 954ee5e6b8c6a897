"""What differs between machines: streams, code pages, cgroups and threads."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_info, threadpool_limits

from svmcurves import SVCCV, DataError, Task, simulate
from svmcurves._core.blas_threads import one_blas_thread
from svmcurves._core.files import atomic_file, write_text
from svmcurves._simulate.local import available_bytes
from svmcurves._simulate.sweep import Plan


def test_output_to_a_descriptor_is_added_to_its_log(run):
    with open("log", "a") as log:
        print("earlier", file=log, flush=True)
        os.symlink(f"/dev/fd/{log.fileno()}", "link")
        assert run("theory --alpha 1 --out link").status == 0
    assert Path("log").read_text().startswith("earlier\nalpha,")


@pytest.mark.slow
def test_the_number_of_cores_does_not_change_a_tuned_model(run):
    load_digits(as_frame=True).frame[:600].to_csv("digits.csv", index=False)
    found = []
    for cores in (1, 2):
        with threadpool_limits(cores):
            found.append(run("fit digits.csv --tune --cv 2").table[["C", "gamma", "cv_error"]])
    assert found[0].equals(found[1])


def test_a_search_scores_its_folds_with_one_blas_thread(noisy):
    seen = set()

    def score(model, X, y):
        seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return model.score(X, y)

    with threadpool_limits(2):
        SVCCV(Cs=[1], gammas=[1], cv=2, scoring=score).fit(*noisy(40))
    assert seen == {1}


def test_another_name_of_the_input_is_not_overwritten(run):
    Path("train.csv").write_text("a,b\n1,x\n2,y\n")
    os.link("train.csv", "Train.csv")  # what a disk that ignores letter case makes of it
    assert "would overwrite" in run("fit train.csv --model m --out Train.csv").err


@pytest.mark.slow
def test_a_code_page_loses_no_letter(run):
    Path("train.csv").write_text("a,b\n1,合格\n2,报废\n", encoding="utf-8")
    run("fit train.csv --model m")
    for line, letters in (("predict m train.csv", "合格"), ("theory --help", "Δ")):
        command = [sys.executable, "-m", "svmcurves", *line.split()]
        assert (
            letters
            in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).decode()
        )


@pytest.mark.parametrize(
    ("line", "limit"),
    [
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("4:memory:/slurm/job/step", "memory/slurm/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_an_enclosing_cgroup_counts(tmp_path, line, limit):
    files = {
        "proc/self/cgroup": line,
        f"sys/fs/cgroup/{limit}": "1000",
        "sys/fs/cgroup/slurm/job/step/memory.max": "max",
    }
    assert available_bytes(tmp_path) > 1000
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert available_bytes(tmp_path) < 1000


@pytest.mark.parametrize("alpha", [1e8, 1e100, 1e308])
def test_an_oversized_sweep_is_refused_before_its_batches(monkeypatch, alpha):
    monkeypatch.delattr(Plan, "missing")
    with pytest.raises(DataError, match="Lower"):
        simulate(Task.polynomial(), alpha, trials=10_000_000)


def test_a_thread_that_ends_leaves_the_others_blas_limit():
    def limits():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def hold():
        with one_blas_thread():
            inside.set()
            leave.wait()

    inside, leave, other = threading.Event(), threading.Event(), threading.Thread(target=hold)
    with threadpool_limits(2):
        other.start(), inside.wait()
        with one_blas_thread():
            leave.set(), other.join()
            assert limits() == {1}
        assert limits() == {2}


@pytest.mark.slow
def test_a_forked_process_can_forecast_after_its_parent():
    code = """
import multiprocessing
import numpy as np
from svmcurves import forecast
def ask():
    X = np.random.default_rng(0).standard_normal((60, 20))
    forecast(X, X[:, 0] > X[:, 1], [200])
ask()
child = multiprocessing.get_context("fork").Process(target=ask, daemon=True)
child.start()
child.join(20)
print(child.exitcode)
"""
    two_threads = os.environ | {"OMP_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", code], env=two_threads, text=True).strip() == "0"


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_is_cut_short_fails_clearly(unbuffered, tmp_path):
    resource = pytest.importorskip("resource")
    with open(tmp_path / "result", "w") as result:
        done = subprocess.run(
            [sys.executable, "-B", "-m", "svmcurves", "theory", "--alpha", "20:90:9"],
            stdout=result,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        )
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: The output is incomplete")


def test_the_next_write_removes_the_draft_of_a_killed_process_but_not_of_a_live_one(tmp_path):
    code = "import os; from svmcurves._core.files import *\nwith atomic_file('a'): os._exit(9)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path)
    assert len(list(tmp_path.iterdir())) == 1
    with atomic_file(tmp_path / "b"):
        write_text(tmp_path / "c", "")
    assert sorted(one.name for one in tmp_path.iterdir()) == ["b", "c"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_no_text(run):
    name = os.fsdecode(b"caf\xe9.csv")
    load_digits(as_frame=True).frame[:40].iloc[:, -30:].to_csv(name, index=False)
    assert run("fit --no-tune --report page --model model", name).status == 0
    assert "caf?.csv" in Path("page").read_text(encoding="utf-8")
