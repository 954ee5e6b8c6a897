"""What parallel work, the store and Dask gain or cost on the paper's sweep."""

import tempfile
import time
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, in_new_process
from svmcurves._curves.paper.experiment import MAPPINGS, QUICK_ALPHAS, paper_task, teachers, trials_at
from svmcurves._simulate import trial
from svmcurves._simulate.sweep import Plan, run_plans
from svmcurves._simulate.trial import Setting
from svmcurves._tasks.learner import Learner

SETTINGS = [
    Setting(paper_task(50, q_star, mapping), Learner.of("hard_margin"), 0)
    for q_star in teachers(50).values()
    for mapping in MAPPINGS
]
DRIVER = """
from svmcurves import Task, simulate
sweep = simulate(Task.polynomial(20), [1, 10], trials={trials}, n_jobs=2)
result = len(sweep.to_frame())
"""


def sweep_seconds(**options):
    wanted = {50 * alpha: trials_at(50, alpha, quick=True) for alpha in QUICK_ALPHAS}
    start = time.perf_counter()
    run_plans([Plan(setting, dict(wanted)) for setting in SETTINGS], progress=False, **options)
    return time.perf_counter() - start


def dask_seconds():
    """On a cluster of its own, warmed by two sweeps: an idle cluster would slow the other ways by a tenth."""
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        return [sweep_seconds(scheduler=client) for _ in range(3)][-1]


def overhead_rows(rounds):
    """The ways take turns, so that a drift of the machine meets them all. Workers are already running."""
    sweep_seconds(n_jobs=2)
    with tempfile.TemporaryDirectory() as folder:
        times = [
            [
                sweep_seconds(n_jobs=1),
                sweep_seconds(n_jobs=2),
                sweep_seconds(n_jobs=2, store=Path(folder) / f"{turn}.db"),
                dask_seconds(),
            ]
            for turn in range(rounds)
        ]
    one, two, stored, dask = np.array(times).T
    for name, values, target in (
        ("Two cores over one: speed-up", one / two, {"at_least": 1.7}),
        ("The store: % more time", 100 * (stored / two - 1), {"at_most": 5}),
        ("Dask: % more time", 100 * (dask / two - 1), {"at_most": 15}),
    ):
        note = f"median of {rounds} rounds, from {values.min():.3g} to {values.max():.3g}"
        yield Row(name, np.median(values), **target, note=note)


def sampling_row():
    train, solving = trial.train, []

    def timed_train(*arguments, **options):
        start = time.perf_counter()
        student = train(*arguments, **options)
        solving.append(time.perf_counter() - start)
        return student

    trial.train, ratios = timed_train, []
    try:
        with threadpool_limits(1):
            for setting in SETTINGS:
                start = time.perf_counter()
                for number in range(10):
                    trial.run_trial(setting, 2000, number)
                ratios.append((time.perf_counter() - start) / sum(solving[-10:]) - 1)
    finally:
        trial.train = train
    return Row("α = 40: sampling and measuring over solving, worst setting", max(ratios), at_most=1)


def driver_row():
    (few, before), (many, after) = (in_new_process(DRIVER.format(trials=trials)) for trials in (1000, 10_000))
    note = f"{before:.0f} MB for {few:,} trials, {after:.0f} MB for {many:,}"
    # A row of 13 values is a dictionary of about 1 kB, and then a line of a frame.
    return Row(
        "The driver's growth for each trial, kB", 1024 * (after - before) / (many - few), None, 2, note
    )


def run(options):
    yield from overhead_rows(3 if options.quick else 5)
    yield sampling_row()
    if not options.quick:
        yield driver_row()
