"""`simulate`: plan the missing trials, run them, and save them as they arrive."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any

from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.display import progress_bar
from svmcurves._core.errors import DataError
from svmcurves._core.files import StrPath
from svmcurves._simulate.cluster import Workers, connect, run_on_cluster
from svmcurves._simulate.memory import PROCESS_BYTES, available_bytes, trials_at_once
from svmcurves._simulate.plan import Plan
from svmcurves._simulate.results import Sweep
from svmcurves._simulate.runners import run_locally
from svmcurves._simulate.setting import Setting
from svmcurves._simulate.store import Trial, TrialStore
from svmcurves._tasks.learner import make_learner
from svmcurves._tasks.task import Task, check_task
from svmcurves.losses import Loss

_SAVE_SECONDS = 0.25  # between two commits, at least
_LAST_SAVE_SECONDS = 0.5  # to wait for a busy store after Ctrl-C or an error


def simulate(
    task: Task,
    alpha: ArrayLike | None = None,
    *,
    n_samples: ArrayLike | None = None,
    learner: str | Loss = "hard_margin",
    C: float | None = None,
    margin: float = 0.0,
    fit_intercept: bool = False,
    class_weight: Mapping[Any, float] | str | None = None,
    trials: int = 100,
    seed: int = 0,
    target_se: float | None = None,
    max_trials: int = 10_000,
    n_jobs: int | None = None,
    store: StrPath | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
) -> Sweep:
    """Train real students on random teachers and examples, and measure them.

    The task, the sizes and the learner are given as to `learning_curve`. Sizes are rounded to whole
    examples. A trial depends only on the seed, the task, its size and its number. As in scikit-learn,
    "balanced" class weights come from each training set's own counts.

    Args:
        trials: Trials at each size; with `target_se`, the first ones.
        target_se: Add trials until the error's standard error is below this, up to `max_trials`.
        n_jobs: Local worker processes. The default is all cores, or as many as memory allows.
        store: An SQLite file that keeps finished trials. Only the missing ones are run.
        scheduler: The address of a Dask scheduler, or a `distributed.Client`, to run the trials on.
        progress: Show a progress bar. By default it appears on terminals and in notebooks.

    Example:
        >>> sweep = simulate(Task.polynomial(n_inputs=10), alpha=[2, 20], trials=10)
        >>> sweep.summary()["error"].round(2).tolist()
        [0.26, 0.11]
    """
    rule = make_learner(check_task(task), learner, C, margin, fit_intercept, class_weight)
    setting = Setting(task, rule, checks.integer("seed", seed, 0))
    plan = Plan.of(setting, alpha, n_samples, trials, target_se, max_trials)
    return run_plans([plan], n_jobs=n_jobs, store=store, scheduler=scheduler, progress=progress)[0]


def run_plans(
    plans: Sequence[Plan],
    *,
    n_jobs: int | None = None,
    store: StrPath | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
) -> list[Sweep]:
    """Run several sweeps together, so that no core waits at the end of each."""
    if n_jobs is not None and checks.integer("n_jobs", n_jobs, -1024, 1024) == 0:
        raise DataError("n_jobs must not be 0. Give a number of processes, or None for all cores.")
    keys = [plan.setting.key for plan in plans]  # resuming can change a key
    by_key = dict(zip(keys, plans, strict=True))
    with ExitStack() as stack:
        opened = None
        if store is not None:
            opened = stack.enter_context(TrialStore(store, create=True))
            for plan in by_key.values():
                plan.resume(opened)
        client = stack.enter_context(connect(scheduler))
        while True:
            if needs := [need for plan in by_key.values() for need in plan.needs()]:
                _run(max(needs), by_key, opened, client, n_jobs, progress)
            if not [plan for plan in by_key.values() if plan.extend()]:
                return [by_key[key].finish() for key in keys]


def _run(
    largest: tuple[float, int],
    plans: dict[str, Plan],
    store: TrialStore | None,
    client: Any,
    n_jobs: int | None,
    progress: bool | None,
) -> None:
    """`largest` is the bytes and examples of the largest trial, which is refused before batches are made."""
    needed, n_samples = largest
    if client is None:
        room = trials_at_once(needed + PROCESS_BYTES, available_bytes(), n_samples)
    else:
        workers = Workers(client, needed, n_samples)
    batches = [batch for plan in plans.values() for batch in plan.missing()]
    batches.sort(key=lambda batch: -batch.seconds / len(batch.trials))  # large trials first
    results = run_locally(batches, n_jobs, room) if client is None else run_on_cluster(batches, workers)
    by_key = {plan.setting.key: plan for plan in plans.values()}
    unsaved: list[tuple[str, Trial]] = []
    saved_at = -math.inf
    with (
        closing(results),
        progress_bar("Training", sum(batch.seconds for batch in batches), progress) as advance,
    ):
        try:
            for result in results:
                seconds = math.inf
                if result is not None:
                    (batch, rows), seconds = result, result[0].seconds
                    by_key[batch.setting.key].rows.update(
                        {(batch.n_samples, row["trial"]): row for row in rows}
                    )
                    advance(seconds)
                    unsaved += [(batch.setting.key, row) for row in rows if store is not None]
                if (
                    store is not None
                    and unsaved
                    and max(time.monotonic() - saved_at, seconds) > _SAVE_SECONDS
                ):
                    store.save(unsaved)
                    unsaved, saved_at = [], time.monotonic()
        except BaseException:
            if store is not None and unsaved:
                with suppress(DataError):  # the first error says more
                    store.save(unsaved, patience=_LAST_SAVE_SECONDS)
            raise
        if store is not None and unsaved:
            store.save(unsaved)
