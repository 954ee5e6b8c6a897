"""Running batches of trials on local cores or on a Dask cluster."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from svmcurves._core.errors import DataError, SVMCurvesError
from svmcurves._io.store import Row
from svmcurves._simulate.memory import PROCESS_BYTES, available_bytes, trial_bytes, trials_at_once
from svmcurves._simulate.setting import Setting
from svmcurves._simulate.trial import run_batch

WORKER_DIED = "WorkerDied"
_WORTH_STARTING_WORKERS = 1.5  # seconds of work
_WAIT_FOR_WORKERS = 3600  # seconds; a batch queue can be slow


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


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A Dask client for an address. A client that was passed in is used, and left open."""
    if scheduler is None or hasattr(scheduler, "submit"):
        yield scheduler
        return
    if not isinstance(scheduler, str):
        raise DataError(
            f"scheduler must be an address or a distributed.Client, not {type(scheduler).__name__}."
        )
    try:
        from distributed import Client
    except ImportError:
        raise DataError("scheduler needs Dask. Install svmcurves with its extra `dask`.") from None
    try:
        client = Client(scheduler, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"scheduler: cannot reach {scheduler} ({error}). Check that it is running.") from None
    with client:
        yield client


def run_on_cluster(batches: Sequence[Batch], client: Any) -> Results:
    """Workers get settings and trial numbers, and draw their own data."""
    from distributed import KilledWorker, as_completed

    try:
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS)
    except TimeoutError:
        raise DataError("scheduler has had no workers for an hour. Start some with `dask worker`.") from None
    largest = max(batches, key=lambda batch: batch.memory)
    waiting, hosts = iter(batches), _hosts_for(largest, client)
    running: dict[Any, tuple[Batch, str]] = {}
    finished = as_completed(loop=client.loop, with_results=True, raise_errors=False)

    def submit() -> None:
        # A bounded window keeps the driver's memory flat, and the large batches in front.
        room = 4 * sum(client.nthreads().values()) + 4 - len(running) if hosts is None else len(hosts)
        for batch in islice(waiting, max(room, 0)):
            place = {} if hosts is None else {"workers": [hosts[0]], "allow_other_workers": True}
            future = client.submit(
                run_batch,
                batch.setting,
                batch.n_samples,
                batch.trials,
                pure=False,
                priority=batch.seconds,
                **place,
            )
            running[future] = batch, "" if hosts is None else hosts.pop(0)
            finished.add(future)

    try:
        submit()
        for future, result in finished:
            batch, host = running.pop(future)
            if hosts is not None:
                hosts.append(host)
            if future.status != "finished":
                error = result[1] if isinstance(result, tuple) else result
                if isinstance(error, CancelledError | OSError):
                    raise SVMCurvesError(
                        "The connection to the scheduler was lost. Run the same sweep again."
                    ) from error
                if not isinstance(error, KilledWorker):
                    raise SVMCurvesError(
                        f"A worker failed ({error!r}). Give all workers this svmcurves version."
                    ) from error
                result = batch.lost()
            submit()
            yield batch, result
    finally:
        if running and client.status == "running":
            client.cancel(list(running))


def _hosts_for(largest: Batch, client: Any) -> list[str] | None:
    """One entry for each trial that may run at once, or None if memory limits no worker."""
    workers = client.run(
        lambda dask_worker: (dask_worker.state.nthreads, dask_worker.memory_manager.memory_limit),
        on_error="ignore",
    )
    # Dask pauses a worker at 80% of its limit.
    rooms = {
        address: 0.8 * limit - PROCESS_BYTES if limit else float("inf")
        for address, (_, limit) in workers.items()
    }
    trials_at_once(largest.memory, max(rooms.values(), default=float("inf")), largest.n_samples)
    slots = {
        address: int(min(threads, max(rooms[address], 0) / largest.memory))
        for address, (threads, _) in workers.items()
    }
    if all(slots[address] == threads for address, (threads, _) in workers.items()):
        return None
    return [address for address, count in slots.items() for _ in range(count)]
