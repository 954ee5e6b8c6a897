"""A real scheduler with worker processes, all on 127.0.0.1."""

import os
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

from svmcurves import DataError, Task, kernels, list_sweeps, simulate

TASK = Task.polynomial(20)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1.5GB",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_an_address_gives_the_local_results(client, run):
    line = "simulate --n-inputs 10 --alpha 1,8 --trials 20 --each-trial"
    assert_frame_equal(
        run(line, "--scheduler", client.scheduler.address).table, run(line).table, check_exact=True
    )


def test_a_worker_is_killed_mid_sweep(client, tmp_path):
    store, victim = tmp_path / "trials.db", min(client.run(os.getpid).values())
    with ThreadPoolExecutor() as pool:
        sweep = pool.submit(simulate, TASK, [5, 20], trials=400, scheduler=client, store=store)
        while not sweep.done() and not (store.exists() and list_sweeps(store)["trials"].sum()):
            time.sleep(0.02)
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
