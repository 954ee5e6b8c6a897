"""Running batches of trials on this machine's cores, within its memory."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path

import psutil
from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from svmcurves._core.errors import SVMCurvesError
from svmcurves._simulate.store import Trial
from svmcurves._simulate.trial import PROCESS_BYTES, Arrivals, Batch, trials_at_once

_WORTH_STARTING_WORKERS = 1.5  # seconds of work; starting them takes about as long
_MOST_RESTARTS = 3  # in a row, with no batch finished between them
_WATCH_SECONDS = 0.5  # so that a worker ends within a second of its driver


class LocalWorkers:
    """Processes for trials that need up to `needed` bytes, at `n_samples` examples."""

    def __init__(self, n_jobs: int | None, needed: float, n_samples: int) -> None:
        self.n_jobs = n_jobs
        self.room = trials_at_once(needed + PROCESS_BYTES, available_bytes(), n_samples)

    def run(self, batches: Sequence[Batch]) -> Arrivals:
        count = min(effective_n_jobs(self.n_jobs or -1), self.room, len(batches))
        is_brief = sum(batch.seconds for batch in batches) < _WORTH_STARTING_WORKERS
        if count == 1 or (self.n_jobs is None and is_brief):
            for batch in batches:
                yield batch, batch.run()
            return

        waiting = dict(enumerate(batches))
        restarts = 0
        while waiting:
            try:
                with parallel_config(
                    "loky", inner_max_num_threads=1, initializer=_follow, initargs=(os.getpid(),)
                ):
                    pool = Parallel(
                        count, return_as="generator_unordered", batch_size=1, pre_dispatch="3*n_jobs"
                    )
                    for index, trials in pool(delayed(_numbered)(*item) for item in list(waiting.items())):
                        restarts = 0
                        yield waiting.pop(index), trials
            except BrokenProcessPool:  # a worker was killed: start new ones on what is left
                restarts += 1
                if restarts > _MOST_RESTARTS:
                    raise SVMCurvesError(
                        "Worker processes keep dying, most likely for want of memory. Lower n_jobs or the "
                        "sizes."
                    ) from None


def _numbered(index: int, batch: Batch) -> tuple[int, list[Trial]]:
    return index, batch.run()


def _follow(driver: int) -> None:
    """End this worker when its driver ends. A driver that is killed cannot end it."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(driver)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def available_bytes(root: Path = Path("/")) -> float:
    """Return the free memory, within the limits of this process's cgroup and those above it, as in SLURM."""
    free = float(psutil.virtual_memory().available)
    own = psutil.Process().memory_info().rss
    for path in _limit_files(root):
        with suppress(OSError, ValueError):  # no limit at this level
            free = min(free, float(path.read_text()) - own)
    return free


def _limit_files(root: Path) -> Iterator[Path]:
    """Yield the files for cgroups of version 2, whose line names no controller, and of version 1."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:  # not Linux
        return
    for _, controllers, name in (line.split(":", 2) for line in lines):
        if not controllers or "memory" in controllers.split(","):
            mount, file = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
            group = Path(name.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / mount / level / file for level in (group, *group.parents))
