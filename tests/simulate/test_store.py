"""Whatever happens to a sweep, resuming it gives the undisturbed result."""

import os
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import psutil
import pytest
from pandas.testing import assert_frame_equal

from svmcurves import DataError, Task, list_sweeps, load_sweep, simulate
from svmcurves._simulate.store import TrialStore

TASK = Task.polynomial(20)
TRIALS = 80
ENDLESS = 10_000  # trials, for a sweep that is to be cut short however fast the machine is
COMMAND = [sys.executable, "-m", "svmcurves", "simulate", "--n-inputs=20", "--alpha=5,20"]


@pytest.fixture(scope="module")
def undisturbed():
    return simulate(TASK, [5, 20], trials=TRIALS, n_jobs=1).to_frame()


@pytest.fixture
def start(store):
    """Starts the sweep as a command, in a process group of its own."""
    started = []

    def start(n_jobs, trials, file_limit=None):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            if file_limit:
                resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))

        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        flags = ["--store", store, f"--n-jobs={n_jobs}", f"--trials={trials}"]
        started.append(psutil.Popen([*COMMAND, *flags], preexec_fn=prepare, process_group=0, **pipes))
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
        time.sleep(0.1)


def workers_of(process):
    return [child for child in process.children() if "LokyProcess" in " ".join(child.cmdline())]


def assert_resumes(store, undisturbed):
    assert 0 < stored(store) < ENDLESS
    resumed = simulate(TASK, [5, 20], trials=TRIALS, store=store, n_jobs=1)
    assert_frame_equal(resumed.to_frame(), undisturbed, check_exact=True)


def test_only_missing_trials_run(store, ran):
    first = simulate(TASK, 1, trials=3, store=store)
    ran.clear()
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


@pytest.mark.validation(every=2)
@pytest.mark.slow
@pytest.mark.parametrize(
    ("send", "sent", "status"),
    [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGTERM, -15), (os.kill, signal.SIGKILL, -9)],
    ids=["Ctrl-C", "terminated", "killed"],
)
def test_after_a_signal_the_workers_end_and_the_sweep_resumes(store, start, undisturbed, send, sent, status):
    process = start(2, ENDLESS)
    wait_for_trials(store, process)
    workers = workers_of(process)
    send(process.pid, sent)
    assert process.wait(60) == status
    deadline = time.monotonic() + 5
    assert len(workers) == 2
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.05)
    assert_resumes(store, undisturbed)


@pytest.mark.slow
def test_after_a_full_disk(store, start, undisturbed):
    process = start(1, ENDLESS, file_limit=60_000)
    assert "If the disk is full" in process.communicate(timeout=120)[1]
    assert_resumes(store, undisturbed)


@pytest.mark.slow
def test_a_killed_worker_is_replaced(store, start, undisturbed):
    process = start(2, TRIALS)
    wait_for_trials(store, process)
    workers_of(process)[0].kill()
    assert stored(store) < 2 * TRIALS
    assert process.wait(120) == 0
    assert_frame_equal(load_sweep(store).to_frame(), undisturbed, check_exact=True)


@pytest.mark.slow
def test_two_processes_share_a_store(store, start, undisturbed):
    first, second = (process.communicate(timeout=120) for process in [start(1, TRIALS), start(1, TRIALS)])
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


def test_opening_a_store_keeps_this_processes_locks(store):
    simulate(TASK, 1, trials=1, store=store)
    writer = f"import sqlite3; sqlite3.connect({str(store)!r}, timeout=0).execute('BEGIN IMMEDIATE')"
    with closing(sqlite3.connect(store, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        list_sweeps(store)
        assert (
            "locked" in subprocess.run([sys.executable, "-c", writer], capture_output=True, text=True).stderr
        )


def test_a_signal_ends_the_wait_for_a_busy_store(store):
    simulate(TASK, 1, trials=1, store=store)
    with closing(sqlite3.connect(store, isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        before = signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        with pytest.raises(KeyboardInterrupt) as caught:
            list_sweeps(store)
        signal.signal(signal.SIGALRM, before)
    assert "cannot use" not in str(caught.value.__context__)  # it did not first wait to the end


def test_a_store_that_was_cut_off_while_it_was_created_is_restored(store):
    code = (
        f"import os, sqlite3; db = sqlite3.connect({str(store)!r}, isolation_level=None); "
        "db.executescript('PRAGMA cache_size = 1; BEGIN; CREATE TABLE t (x); "
        "INSERT INTO t VALUES (zeroblob(999999))'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert store.stat().st_size
    assert len(simulate(TASK, 1, trials=2, store=store).to_frame()) == 2


def test_a_covariance_sweep_resumes_whatever_the_last_bits(store, monkeypatch):
    places = np.arange(12)
    matrix, eigh = 1 / (1 + np.abs(places[:, None] - places)), np.linalg.eigh
    task = Task.from_covariance(matrix, np.cos(places))
    first = simulate(task, 1, trials=2)
    # Version 1.0 knew such a task only by its blocks.
    old = simulate(replace(task, _kind=replace(task._kind, covariance=None)), 1, trials=2, store=store)
    monkeypatch.setattr(np.linalg, "eigh", lambda cells: (eigh(cells)[0] * (1 + 4e-16), eigh(cells)[1]))
    other = Task.from_covariance(matrix, np.cos(places))
    again = simulate(other, 1, trials=2)
    assert other != task
    assert again.key == first.key != old.key
    assert_frame_equal(again.to_frame(), first.to_frame())
    assert simulate(other, 1, trials=3, store=store).key == old.key
    assert simulate(Task.from_covariance(matrix, np.sin(places)), 1, trials=1, store=store).key != old.key


def test_another_numpys_streams_get_a_warning(store, monkeypatch):
    add_sweep = TrialStore.add_sweep
    monkeypatch.setattr(
        TrialStore, "add_sweep", lambda *given: add_sweep(*given[:2], given[2] | {"streams": "other"})
    )
    simulate(TASK, 1, trials=1, store=store)
    with pytest.warns(UserWarning, match=f"drawn with NumPy {np.__version__}"):
        simulate(TASK, 1, trials=2, store=store)
