"""Running batches of trials on a Dask cluster."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import islice
from typing import Any

from svmcurves._core.errors import DataError, SVMCurvesError
from svmcurves._simulate.memory import PROCESS_BYTES, trials_at_once
from svmcurves._simulate.runners import Batch, Results
from svmcurves._simulate.trial import run_batch
from svmcurves._storage.store import Row

_WAIT_FOR_WORKERS = 3600  # seconds; a batch queue can be slow
_TASK_SECONDS = 2.0  # Dask spends about 20 ms on each task
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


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
    """Workers get settings and trial numbers, and draw their own data. A table is sent to each just once."""
    from svmcurves._simulate.payloads import sent_once

    with sent_once(batches, client) as (light, plugin):
        yield from _run(light, client, plugin)


def _run(batches: Sequence[Batch], client: Any, plugin: str | None) -> Results:
    from distributed import KilledWorker, as_completed

    try:
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS)
    except TimeoutError:
        raise DataError("scheduler has had no workers for an hour. Start some with `dask worker`.") from None
    largest = max(batches, key=lambda batch: batch.memory)
    threads = 0  # `submit` asks the scheduler once, and the bundles that it draws read the answer
    waiting, hosts = _bundles(batches, lambda: threads), _hosts_for(largest, client)
    running: dict[Any, tuple[list[Batch], str]] = {}
    finished = as_completed(loop=client.loop, with_results=True, raise_errors=False)

    def submit() -> None:
        nonlocal threads
        threads = sum(client.nthreads().values())  # workers come and go
        # A bounded window keeps the driver's memory flat, and the large batches in front.
        room = 2 * threads + 1 - len(running) if hosts is None else len(hosts)
        for bundle in islice(waiting, max(room, 0)):
            place = {} if hosts is None else {"workers": [hosts[0]], "allow_other_workers": True}
            future = client.submit(_run_bundle, bundle, plugin, pure=False, **place)
            running[future] = bundle, "" if hosts is None else hosts.pop(0)
            finished.add(future)

    try:
        submit()
        for future, result in finished:
            bundle, host = running.pop(future)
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
                result = [batch.lost() for batch in bundle]
            submit()
            yield from zip(bundle, result, strict=True)
    finally:
        if running and client.status == "running":
            client.cancel(list(running))


def _bundles(batches: Sequence[Batch], threads: Callable[[], int]) -> Iterator[list[Batch]]:
    """One list for each Dask task. They shrink with the work that is left, so the workers end together."""
    left, seconds = sum(batch.seconds for batch in batches), 0.0
    bundle: list[Batch] = []
    for batch in batches:
        if bundle and seconds + batch.seconds > min(_TASK_SECONDS, left / (3 * max(threads(), 1))):
            yield bundle
            bundle, left, seconds = [], left - seconds, 0.0
        bundle.append(batch)
        seconds += batch.seconds
    yield bundle


def _run_bundle(bundle: list[Batch], plugin: str | None) -> list[list[Row]]:
    if plugin is not None:
        from svmcurves._simulate.payloads import restored

        bundle = restored(bundle, plugin)
    with _reusing_freed_memory():
        return [run_batch(batch.setting, batch.n_samples, batch.trials) for batch in bundle]


@contextmanager
def _reusing_freed_memory() -> Iterator[None]:
    """Let glibc keep freed arrays for reuse, as it would by default, and then restore its settings.

    Dask starts workers with MALLOC_TRIM_THRESHOLD_, under which each array over 128 kB is mapped afresh.
    The page faults then cost small trials a tenth of their time.
    """
    trim, mmap = os.getenv("MALLOC_TRIM_THRESHOLD_", ""), os.getenv("MALLOC_MMAP_THRESHOLD_", "131072")
    if not (trim.isdecimal() and mmap.isdecimal() and platform.libc_ver()[0] == "glibc"):
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, int(trim))
        libc.mallopt(_M_MMAP_THRESHOLD, int(mmap))
        libc.malloc_trim(0)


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
