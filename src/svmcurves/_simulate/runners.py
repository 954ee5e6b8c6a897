"""Running batches of trials on local cores."""

from collections.abc import Generator, Sequence
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from svmcurves._core.errors import SVMCurvesError
from svmcurves._simulate.memory import PROCESS_BYTES, available_bytes, trial_bytes, trials_at_once
from svmcurves._simulate.setting import Setting
from svmcurves._simulate.trial import run_batch
from svmcurves._storage.store import Row

WORKER_DIED = "WorkerDied"
_WORTH_STARTING_WORKERS = 1.5  # seconds of work


@dataclass(frozen=True)
class Batch:
    setting: Setting
    n_samples: int
    trials: tuple[int, ...]
    seconds: float  # a rough estimate

    @property
    def memory(self) -> float:
        return trial_bytes(self.setting, self.n_samples)

    def lost(self) -> list[Row]:
        cause = f"{WORKER_DIED}: Workers kept dying on this trial, most likely for want of memory."
        return [{"n_samples": self.n_samples, "trial": trial, "failure": cause} for trial in self.trials]


Results = Generator[tuple[Batch, list[Row]], None, None]


def run_locally(batches: Sequence[Batch], n_jobs: int | None) -> Results:
    largest = max(batches, key=lambda batch: batch.memory)
    room = trials_at_once(largest.memory + PROCESS_BYTES, available_bytes(), largest.n_samples)
    workers = min(effective_n_jobs(n_jobs or -1), room, len(batches))
    if workers == 1 or (n_jobs is None and sum(batch.seconds for batch in batches) < _WORTH_STARTING_WORKERS):
        yield from ((batch, run_batch(batch.setting, batch.n_samples, batch.trials)) for batch in batches)
        return
    waiting, fruitless = dict(enumerate(batches)), 0
    while waiting:
        try:
            with parallel_config("loky", inner_max_num_threads=1):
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


def _numbered(index: int, batch: Batch) -> tuple[int, list[Row]]:
    return index, run_batch(batch.setting, batch.n_samples, batch.trials)
