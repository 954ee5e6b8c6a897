"""Whatever happens to a sweep, resuming it gives the undisturbed result."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal

from svmcurves import DataError, Task, list_sweeps, load_sweep, simulate
from svmcurves._simulate import runners
from svmcurves._storage.store import FORMAT_VERSION

TASK, TRIALS = Task.polynomial(20), 400
COMMAND = [
    sys.executable,
    "-m",
    "svmcurves",
    "simulate",
    "--n-inputs=20",
    "--alpha=5,20",
    f"--trials={TRIALS}",
]


@pytest.fixture(scope="module")
def undisturbed():
    return simulate(TASK, [5, 20], trials=TRIALS, n_jobs=1).to_frame()


@pytest.fixture
def store(tmp_path):
    return tmp_path / "trials.db"


@pytest.fixture
def start(store):
    """Starts the sweep as a command, in a process group of its own."""
    started = []

    def start(*flags, file_limit=None):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            if file_limit:
                resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))

        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(
            psutil.Popen([*COMMAND, "--store", store, *flags], preexec_fn=prepare, process_group=0, **pipes)
        )
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def stored(store):
    return list_sweeps(store)["trials"].sum() if store.exists() else 0


def wait_for_trials(store, process):
    while not stored(store):
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


def assert_resumes(store, undisturbed):
    assert 0 < stored(store) < 2 * TRIALS
    resumed = simulate(TASK, [5, 20], trials=TRIALS, store=store, n_jobs=1)
    assert_frame_equal(resumed.to_frame(), undisturbed, check_exact=True)


def test_only_missing_trials_run(store, monkeypatch):
    ran, run_batch = [], runners.run_batch

    def recording(setting, size, trials):
        ran.extend((size, trial) for trial in trials)
        return run_batch(setting, size, trials)

    first = simulate(TASK, 1, trials=3, store=store)
    monkeypatch.setattr(runners, "run_batch", recording)
    assert_frame_equal(
        simulate(TASK, 1, trials=3, store=store).to_frame(), first.to_frame(), check_exact=True
    )
    assert ran == []
    simulate(TASK, [1, 2], trials=4, store=store)
    assert sorted(ran) == [(20, 3), (40, 0), (40, 1), (40, 2), (40, 3)]


def test_one_store_keeps_different_sweeps_apart(store):
    sweeps = [
        simulate(TASK, 1, trials=2, store=store),
        simulate(TASK, 1, trials=2, store=store, seed=1),
        simulate(TASK.as_blocks(), 1, trials=2, store=store),
        simulate(TASK, 1, trials=2, store=store, learner="gibbs"),
    ]
    assert list_sweeps(store)["key"].tolist() == [sweep.key for sweep in sweeps]
    for sweep in sweeps:
        assert load_sweep(store, sweep.key[:8]).task == sweep.task
        assert_frame_equal(load_sweep(store, sweep.key).to_frame(), sweep.to_frame(), check_exact=True)
    with pytest.raises(DataError, match="matches 4 sweeps"):
        load_sweep(store)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_after_a_signal(store, start, undisturbed, sent, status):
    process = start("--n-jobs=2")
    wait_for_trials(store, process)
    os.killpg(process.pid, sent)
    assert process.wait(60) == status
    assert_resumes(store, undisturbed)


def test_after_a_full_disk(store, start, undisturbed):
    process = start("--n-jobs=1", file_limit=120_000)
    assert "If the disk is full" in process.communicate(timeout=120)[1]
    assert_resumes(store, undisturbed)


def test_a_killed_worker_is_replaced(store, start, undisturbed):
    process = start("--n-jobs=2")
    wait_for_trials(store, process)
    next(child for child in process.children() if "LokyProcess" in " ".join(child.cmdline())).kill()
    assert stored(store) < 2 * TRIALS
    assert process.wait(120) == 0
    assert_frame_equal(load_sweep(store).to_frame(), undisturbed, check_exact=True)


def test_two_processes_share_a_store(store, start, undisturbed):
    first, second = (
        process.communicate(timeout=120) for process in [start("--n-jobs=1"), start("--n-jobs=1")]
    )
    assert first == second
    assert first[0].startswith("alpha,")
    assert_frame_equal(load_sweep(store).to_frame(), undisturbed, check_exact=True)


@pytest.mark.parametrize("kind", ["text", "text beside a journal", "database", "newer"])
def test_another_file_is_refused_and_left_untouched(store, kind):
    if kind == "newer":
        simulate(TASK, 1, trials=1, store=store)
    if kind.startswith("text"):
        store.write_text("my notes\n" * 200)
    else:
        with closing(sqlite3.connect(store, isolation_level=None)) as other:
            other.execute("PRAGMA user_version = 99" if kind == "newer" else "CREATE TABLE mine (x)")
    if "journal" in kind:
        store.with_name("trials.db-journal").write_text("more notes")
    before = {path: path.read_bytes() for path in store.parent.iterdir()}
    with pytest.raises(DataError, match="Upgrade" if kind == "newer" else "not an svmcurves trial store"):
        simulate(TASK, 1, trials=2, store=store)
    assert {path: path.read_bytes() for path in store.parent.iterdir()} == before


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stores_of_every_format_version_still_open(data, store, version):
    shutil.copy(data / "formats" / f"store_v{version}.db", store)
    expected = pd.read_csv(data / "formats" / f"store_v{version}.csv", dtype={"key": str})
    assert set(list_sweeps(store)["key"]) == set(expected["key"])
    for key, rows in expected.fillna({"failure": ""}).groupby("key"):
        loaded = load_sweep(store, key).to_frame()
        assert_frame_equal(
            loaded, rows.reindex(columns=loaded.columns).reset_index(drop=True), check_dtype=False
        )


def test_todays_trials_are_those_that_a_released_store_holds(data, store):
    """If this fails, what a seed draws has changed: raise SAMPLING_VERSION."""
    shutil.copy(data / "formats" / "store_v1.db", store)
    fresh = simulate(Task.polynomial(6), [2, 5], trials=3)
    kept = load_sweep(store, fresh.key)
    unmeasured = {"train_error": np.nan, "train_loss": np.nan}
    assert_frame_equal(fresh.to_frame().assign(**unmeasured), kept.to_frame(), rtol=1e-6, atol=1e-8)
    resumed = simulate(Task.polynomial(6), [2], trials=4, store=store)
    assert resumed.to_frame()["train_error"].isna().tolist() == [True, True, True, False]
