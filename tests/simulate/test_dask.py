"""A real scheduler with worker processes, all on 127.0.0.1."""

import gc
import os
import pickle
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from distributed import Client, Future, LocalCluster
from pandas.testing import assert_frame_equal

from svmcurves import DataError, SVMCurvesError, Task, kernels, list_sweeps, simulate
from svmcurves._simulate.cluster import ClusterWorkers
from svmcurves._simulate.trial import Setting, trial_bytes
from svmcurves._tasks.learner import Learner

pytestmark = pytest.mark.slow
TASK = Task.polynomial(20)


@contextmanager
def local_cluster(folder, workers, memory="1.5GB", threads=1):
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            memory_limit=memory,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("dask"), 2) as client:
        yield client


@contextmanager
def started(line, log):
    """Runs a command in the background, with a process group and scratch space of its own."""
    environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(log.parent)}
    command = [sys.executable, "-m", *line.split()]
    with (
        log.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, env=environment, process_group=0) as process,
    ):
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for_trials(store, sweep):
    while not sweep.done() and not (store.exists() and list_sweeps(store)["trials"].sum()):
        time.sleep(0.1)


def test_the_commands_in_the_manual(run, tmp_path):
    """Each is a process of its own, so the sweep has no other client to lean on."""
    lines = (Path(__file__).parents[2] / "docs" / "sweeps.md").read_text().splitlines()
    scheduler, worker, sweep = (
        next(line for line in lines if line.startswith(start))
        for start in ("dask scheduler", "dask worker", "svmcurves simulate")
    )
    sizes = "--n-inputs 10 --alpha 1,8 --trials 20 --each-trial"
    log = tmp_path / "scheduler.log"
    with started(scheduler.replace("8786", "0"), log) as process:
        while not (found := re.search(r"Scheduler at: +tcp://127.0.0.1:(\d+)\n", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.1)
        sweep = sweep.replace("8786", found[1]).replace("--n-inputs 100 --alpha 1:100:8", sizes)
        with started(worker.replace("8786", found[1]), tmp_path / "worker.log"):
            done = subprocess.run(
                [sys.executable, "-m", *sweep.split()], capture_output=True, text=True, timeout=300
            )
    assert done.returncode == 0, done.stderr
    assert done.stdout == run(f"simulate {sizes}").out
    assert list_sweeps("trials.db")["trials"].tolist() == [40]


def test_a_worker_is_killed_mid_sweep(client, tmp_path):
    store, victim = tmp_path / "trials.db", min(client.run(os.getpid).values())
    with ThreadPoolExecutor() as pool:
        sweep = pool.submit(simulate, TASK, [5, 20], trials=120, scheduler=client, store=store)
        wait_for_trials(store, sweep)
        os.kill(victim, signal.SIGKILL)
        assert not sweep.done()
    local = simulate(TASK, [5, 20], trials=120, n_jobs=1)
    assert_frame_equal(sweep.result().to_frame(), local.to_frame(), check_exact=True)
    assert victim not in client.run(os.getpid).values()


def test_a_trial_too_large_for_the_workers_is_refused(client):
    with pytest.raises(DataError, match=r"needs about .* GB"):
        simulate(Task.polynomial(200), 100, scheduler=client)


def test_a_table_goes_to_each_worker_once(client, monkeypatch, noisy):
    task, sizes, submit = Task.from_data(*noisy(20_000), kernel=kernels.RBF()), [], client.submit

    def measured(*arguments, **options):
        sizes.append(len(pickle.dumps(arguments)))
        return submit(*arguments, **options)

    monkeypatch.setattr(client, "submit", measured)
    options = {"n_samples": [30, 60], "trials": 6, "learner": "hinge", "C": 1}
    remote = simulate(task, scheduler=client, **options).to_frame()
    assert_frame_equal(remote, simulate(task, n_jobs=1, **options).to_frame(), check_exact=True)
    assert len(sizes) > 2
    assert max(sizes) < 10_000
    assert not any("svmcurves" in name for name in client.cluster.scheduler.worker_plugins)


def test_workers_that_would_draw_other_trials_are_refused(client):
    def shift(step):
        from svmcurves._simulate import trial

        trial.SAMPLING_VERSION += step

    client.run(shift, 1)
    try:
        with pytest.raises(SVMCurvesError, match="sampling version 2"):
            simulate(TASK, 1, trials=2, scheduler=client)
    finally:
        client.run(shift, -1)


def test_a_result_that_is_lost_after_its_fetch_still_counts(client, monkeypatch):
    fetch = Future.result

    def fetch_and_lose(future, timeout=None):
        rows = fetch(future, timeout)
        future._state.lose()  # as the client does when the worker that holds it dies
        return rows

    monkeypatch.setattr(Future, "result", fetch_and_lose)
    assert simulate(TASK, 1, trials=4, scheduler=client).summary()["trials"][0] == 4


@pytest.mark.validation(every=2)
@pytest.mark.parametrize("message", ["plugin-add", "plugin-remove"])
def test_a_worker_may_leave_while_a_table_is_handed_out(tmp_path, noisy, message):
    """On a cluster of its own, so that nothing waits for Dask to replace the worker."""

    def die_on_it(dask_worker):
        dask_worker.handlers[message] = lambda **_: os._exit(1)

    task, options = Task.from_data(*noisy(200)), {"n_samples": 30, "trials": 4, "learner": "hinge", "C": 1}
    with local_cluster(tmp_path, 2) as client:
        victim = next(iter(client.nthreads()))
        client.run(die_on_it, workers=[victim])
        remote = simulate(task, scheduler=client, **options).to_frame()
        deadline = time.monotonic() + 30
        while victim in client.nthreads() and time.monotonic() < deadline:
            time.sleep(0.1)
        assert victim not in client.nthreads()
    assert_frame_equal(remote, simulate(task, n_jobs=1, **options).to_frame(), check_exact=True)


@pytest.mark.validation
def test_an_adaptive_cluster_grows_from_no_workers_and_shrinks_again(tmp_path, request):
    gc.disable()  # an idle process never collects
    request.addfinalizer(gc.enable)
    with local_cluster(tmp_path, 0) as client:
        client.cluster.adapt(minimum=0, maximum=1, interval="100ms")
        assert simulate(TASK, [1, 2], trials=20, scheduler=client).summary()["trials"][0] == 20
        deadline = time.monotonic() + 30
        while client.nthreads() and time.monotonic() < deadline:
            time.sleep(0.1)
        assert (client.nthreads(), client.who_has()) == ({}, {})


@pytest.mark.validation
def test_a_later_worker_is_used_when_memory_limits_the_first(tmp_path):
    with local_cluster(tmp_path, 1, "600MB", threads=2) as client, ThreadPoolExecutor() as pool:
        pids = client.run(os.getpid)
        needed = trial_bytes(Setting(TASK, Learner.of("hard_margin"), 0), 400)
        assert ClusterWorkers(client, needed, 400).slots().total() == 1
        sweep = pool.submit(simulate, TASK, 20, trials=150, scheduler=client, store=tmp_path / "trials.db")
        wait_for_trials(tmp_path / "trials.db", sweep)
        first = psutil.Process(*pids.values())
        first.suspend()  # so that work is left however long the second takes to start
        try:
            client.cluster.scale(2)
            client.wait_for_workers(2, timeout=120)
            time.sleep(1.5)  # the sweep looks for new workers once a second
        finally:
            first.resume()
        sweep.result()
        counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(counts) == 2
    assert min(counts.values()) > 0


@pytest.mark.validation
def test_losing_all_workers_is_said_and_ends_the_sweep(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SVMCURVES_WORKER_WAIT", "3")
    store = tmp_path / "trials.db"
    with local_cluster(tmp_path, 1) as client, ThreadPoolExecutor() as pool:
        sweep = pool.submit(simulate, TASK, 5, trials=20_000, scheduler=client, store=store)
        wait_for_trials(store, sweep)
        client.cluster.scale(0)
        with pytest.raises(SVMCurvesError, match=r"lost all workers.*saved"):
            sweep.result(60)
    assert "Waiting up to 3 s" in caplog.text
    assert 0 < list_sweeps(store)["trials"][0] < 20_000
