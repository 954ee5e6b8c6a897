"""Running batches of trials on local cores."""

import os
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass

import psutil
from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from svmcurves._core.errors import SVMCurvesError
from svmcurves._simulate.setting import Setting
from svmcurves._simulate.store import Trial
from svmcurves._simulate.trial import run_batch

WORKER_DIED = "WorkerDied"
_WORTH_STARTING_WORKERS = 1.5  # seconds of work
_WATCH_SECONDS = 0.5


@dataclass(frozen=True)
class Batch:
    setting: Setting
    n_samples: int
    trials: tuple[int, ...]
    seconds: float  # a rough estimate

    def lost(self) -> list[Trial]:
        cause = f"{WORKER_DIED}: Workers kept dying on this trial, most likely for want of memory."
        return [{"n_samples": self.n_samples, "trial": trial, "failure": cause} for trial in self.trials]


Results = Generator[tuple[Batch, list[Trial]] | None, None, None]  # None while nothing arrives


def run_locally(batches: Sequence[Batch], n_jobs: int | None, room: int) -> Results:
    """There is memory for `room` trials at once."""
    workers = min(effective_n_jobs(n_jobs or -1), room, len(batches))
    if workers == 1 or (n_jobs is None and sum(batch.seconds for batch in batches) < _WORTH_STARTING_WORKERS):
        yield from ((batch, run_batch(batch.setting, batch.n_samples, batch.trials)) for batch in batches)
        return
    waiting, fruitless = dict(enumerate(batches)), 0
    while waiting:
        try:
            with parallel_config(
                "loky", inner_max_num_threads=1, initializer=_follow, initargs=(os.getpid(),)
            ):
                pool = Parallel(
                    workers, return_as="generator_unordered", batch_size=1, pre_dispatch="3*n_jobs"
                )
                for index, rows in pool(delayed(_numbered)(*item) for item in list(waiting.items())):
                    fruitless = 0
                    yield waiting.pop(index), rows
        except BrokenProcessPool:  # a worker was killed: start new ones on what is left
            fruitless += 1
            if fruitless > 3:
                raise SVMCurvesError(
                    "Worker processes keep dying, most likely for want of memory. Lower n_jobs or the sizes."
                ) from None


def _numbered(index: int, batch: Batch) -> tuple[int, list[Trial]]:
    return index, run_batch(batch.setting, batch.n_samples, batch.trials)


def _follow(driver: int) -> None:
    """End this worker when its driver ends. A driver that is killed cannot end it."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(driver)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
