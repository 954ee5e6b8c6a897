"""A real scheduler with worker processes, all on 127.0.0.1."""

import gc
import os
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from distributed import Client, Future, LocalCluster
from pandas.testing import assert_frame_equal

from svmcurves import DataError, SVMCurvesError, Task, kernels, list_sweeps, simulate
from svmcurves._simulate.cluster import Workers
from svmcurves._simulate.memory import trial_bytes
from svmcurves._simulate.setting import Setting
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
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("dask"), 2) as client:
        yield client


def wait_for_trials(store, sweep):
    while not sweep.done() and not (store.exists() and list_sweeps(store)["trials"].sum()):
        time.sleep(0.02)


def test_an_address_gives_the_local_results(client, run):
    line = "simulate --n-inputs 10 --alpha 1,8 --trials 20 --each-trial"
    assert_frame_equal(
        run(line, "--scheduler", client.scheduler.address).table, run(line).table, check_exact=True
    )


def test_a_worker_is_killed_mid_sweep(client, tmp_path):
    store, victim = tmp_path / "trials.db", min(client.run(os.getpid).values())
    with ThreadPoolExecutor() as pool:
        sweep = pool.submit(simulate, TASK, [5, 20], trials=400, scheduler=client, store=store)
        wait_for_trials(store, sweep)
        os.kill(victim, signal.SIGKILL)
        assert not sweep.done()
    local = simulate(TASK, [5, 20], trials=400, n_jobs=1)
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
        from svmcurves._simulate import setting

        setting.SAMPLING_VERSION += step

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


def test_a_later_worker_is_used_when_memory_limits_the_first(tmp_path):
    with local_cluster(tmp_path, 1, "600MB", threads=2) as client, ThreadPoolExecutor() as pool:
        assert (
            Workers(client, trial_bytes(Setting(TASK, Learner.of("hard_margin"), 0), 400), 400).slots.total()
            == 1
        )
        sweep = pool.submit(simulate, TASK, 20, trials=1100, scheduler=client, store=tmp_path / "trials.db")
        wait_for_trials(tmp_path / "trials.db", sweep)
        client.cluster.scale(2)
        sweep.result()
        counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(counts) == 2
    assert min(counts.values()) > 0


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
