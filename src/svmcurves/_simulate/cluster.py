"""Running batches of trials on a Dask cluster, whose workers come and go."""

import ctypes
import logging
import os
import platform
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count, islice
from typing import Any, NamedTuple

from distributed import Client, KilledWorker, WorkerPlugin, get_worker, wait

from svmcurves._core import checks
from svmcurves._core.errors import DataError, SVMCurvesError
from svmcurves._simulate.store import Trial
from svmcurves._simulate.trial import PROCESS_BYTES, Arrivals, Batch, trials_at_once
from svmcurves._tasks.task import kind_of, with_payload

_PATIENCE = 3600  # seconds without workers, unless SVMCURVES_WORKER_WAIT says otherwise; a queue can be slow
_TASK_SECONDS = 2.0  # Dask spends about 20 ms on each task
_LOOK_SECONDS = 1.0  # between two looks at who has joined or left
_QUIET_SECONDS = 3.0  # without workers, before that is said
_FETCH_SECONDS = 20.0  # for a result whose worker may just have died
_TASKS_A_THREAD = 4  # with fewer, an adaptive cluster sees too little backlog to grow
_USABLE_MEMORY = 0.8  # Dask pauses a worker at this share of its limit
_PLUGIN_ATTEMPTS = 20  # each one that fails has lost another worker
_PAUSE_SECONDS = 0.5  # for the scheduler to forget that worker
_M_TRIM_THRESHOLD = -1  # from glibc's malloc.h, as is the next
_M_MMAP_THRESHOLD = -3
_LOST = "The connection to the scheduler was lost. Run the same sweep again."

logger = logging.getLogger("svmcurves")


def connect(address: str) -> Any:
    """Return a client that leaves the program's own use of Dask as it is."""
    try:
        return Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"scheduler: cannot reach {address} ({error}). Check that it is running.") from None


class _Capacity(NamedTuple):
    """What one worker offers."""

    threads: int
    memory: float  # the bytes that trials may use


class _Sent(NamedTuple):
    """The batches of one Dask task, and the worker that was asked to run them, if any."""

    bundle: list[Batch]
    worker: str | None


class ClusterWorkers:
    """A cluster's workers, for trials that need up to `needed` bytes, at `n_samples` examples."""

    def __init__(self, client: Any, needed: float, n_samples: int) -> None:
        self.client = client
        self.needed = needed
        self.n_samples = n_samples
        self.known: dict[str, _Capacity] = {}  # by address
        self.looked_at = time.monotonic()
        self.seen_at = self.looked_at  # when there last was a worker that can run the trials
        self.had_any = False
        self.has_warned = False
        given = os.environ.get("SVMCURVES_WORKER_WAIT", str(_PATIENCE))
        self.patience = checks.integer("SVMCURVES_WORKER_WAIT", int(given) if given.isdecimal() else given, 1)
        self._look()

    @property
    def threads(self) -> int:
        return sum(worker.threads for worker in self.known.values())

    def slots(self) -> Counter[str]:
        """Return how many trials each worker has the threads and the memory for."""
        slots: Counter[str] = Counter()
        for address, worker in self.known.items():
            slots[address] = int(min(worker.threads, worker.memory / self.needed))
        return slots

    def run(self, batches: Sequence[Batch]) -> Arrivals:
        """Workers get settings and trial numbers, and draw their own data. A table goes to each just once."""
        try:
            with _tables_sent_once(batches, self.client) as (light, plugin):
                yield from self._run(light, plugin)
        except (CancelledError, OSError) as error:
            raise SVMCurvesError(_LOST) from error

    def _run(self, batches: Sequence[Batch], plugin: str | None) -> Arrivals:
        client = self.client
        waiting = self._bundles(batches)
        priorities = count(0, -1)
        running: dict[Any, _Sent] = {}  # by future
        left = len(batches)
        try:
            while left:
                if not running or time.monotonic() - self.looked_at > _LOOK_SECONDS:
                    if client.status != "running":
                        raise SVMCurvesError(_LOST)
                    self._look()
                for worker, bundle in zip(self._free_places(running), waiting, strict=False):
                    place = {} if worker is None else {"workers": [worker], "allow_other_workers": True}
                    future = client.submit(
                        _run_bundle, bundle, plugin, pure=False, priority=next(priorities), **place
                    )
                    running[future] = _Sent(bundle, worker)
                if not running:  # an adaptive cluster starts no worker until it has a task
                    time.sleep(_LOOK_SECONDS / 10)
                    running[client.submit(_run_bundle, [], None, pure=False)] = _Sent([], None)

                done = self._finished(list(running))
                for future in done:
                    results = _fetch(future, running[future].bundle)
                    if results is not None:
                        left -= len(results)
                        future.release()  # or its worker stays until the garbage collector happens to run
                        yield from zip(running.pop(future).bundle, results, strict=True)
                if not done:
                    yield None
        finally:
            if running and client.status == "running":
                client.cancel(list(running))

    def _finished(self, futures: list[Any]) -> list[Any]:
        """Wait a while for any of the futures. Dask's `wait` takes no client, and uses the current one."""
        try:
            with self.client.as_current():
                return list(wait(futures, _LOOK_SECONDS, "FIRST_COMPLETED").done)
        except TimeoutError:
            return []

    def _free_places(self, running: dict[Any, _Sent]) -> list[str | None]:
        """Return a worker's address, or None for any worker, for each task that may be sent now.

        A bounded window keeps the driver's memory flat, and the large batches in front.
        """
        slots = self.slots()
        if slots.total() == self.threads:  # memory limits no worker
            return [None] * (_TASKS_A_THREAD * self.threads - len(running))
        busy = Counter(sent.worker for sent in running.values() if sent.worker is not None)
        return list(islice((slots - busy).elements(), max(slots.total() - len(running), 0)))

    def _bundles(self, batches: Sequence[Batch]) -> Iterator[list[Batch]]:
        """Yield a list for each Dask task. They shrink as the work does, so the workers end together."""
        left = sum(batch.seconds for batch in batches)
        bundle: list[Batch] = []
        seconds = 0.0
        for batch in batches:
            longest = min(_TASK_SECONDS, left / (3 * max(self.threads, 1)))
            if bundle and seconds + batch.seconds > longest:
                yield bundle
                left -= seconds
                bundle = []
                seconds = 0.0
            bundle.append(batch)
            seconds += batch.seconds
        yield bundle

    def _look(self) -> None:
        """Find out which workers have joined or left."""
        present = self.client.nthreads()
        self.known = {address: worker for address, worker in self.known.items() if address in present}
        if new := [address for address in present if address not in self.known]:
            # A lambda travels whole, so that the worker's event loop does not stall on importing svmcurves.
            limits = self.client.run(
                lambda dask_worker: dask_worker.memory_manager.memory_limit, workers=new, on_error="ignore"
            )
            for address, limit in limits.items():
                memory = max(_USABLE_MEMORY * limit - PROCESS_BYTES, 0) if limit else float("inf")
                self.known[address] = _Capacity(present[address], memory)
        self.looked_at = time.monotonic()

        most_memory = max((worker.memory for worker in self.known.values()), default=0)
        if self.known and not self.had_any:
            trials_at_once(self.needed, most_memory, self.n_samples)  # refuses trials that fit on none
        if most_memory >= self.needed:
            self.seen_at = self.looked_at
            self.had_any = True
            self.has_warned = False
        else:
            self._report_absence()

    def _report_absence(self) -> None:
        """Warn once that no worker can run the trials, and give up when patience ends."""
        waited = self.looked_at - self.seen_at
        state = "has lost all workers that can run the trials" if self.had_any else "has no workers"
        if waited > self.patience:
            raise SVMCurvesError(
                f"The scheduler {state}, and none came for {self.patience:,} s. If the sweep has a store, "
                "its finished trials are saved there. Start workers, and run the same sweep again."
            )
        if waited > min(_QUIET_SECONDS, self.patience / 2) and not self.has_warned:
            self.has_warned = True
            logger.warning(f"The scheduler {state}. Waiting up to {self.patience:,} s for one to join.")


def _fetch(future: Any, bundle: list[Batch]) -> list[list[Trial]] | None:
    """Return each batch's trials, or None if Dask has lost them and computes them again.

    A future's status can change when a worker dies, so only the fetch itself says what happened.
    """
    with _blaming_workers():
        try:
            return list(future.result(_FETCH_SECONDS))
        except TimeoutError:
            return None
        except KilledWorker:
            return [batch.lost() for batch in bundle]


@contextmanager
def _blaming_workers() -> Iterator[None]:
    """Explain an unexpected error of a call that runs code on the workers."""
    try:
        yield
    except (SVMCurvesError, CancelledError, OSError):
        raise
    except Exception as error:
        raise SVMCurvesError(
            f"A worker failed ({error!r}). Give all workers this svmcurves version."
        ) from error


class _Tables(WorkerPlugin):  # type: ignore[misc]
    """The scheduler keeps a plugin, and also gives it to workers that join later or replace a dead one."""

    def __init__(self, by_key: dict[str, Any]) -> None:
        self.by_key = by_key


@contextmanager
def _tables_sent_once(batches: Sequence[Batch], client: Any) -> Iterator[tuple[Sequence[Batch], str | None]]:
    """Yield the batches without their tasks' rows, and the name of the plugin in which workers find those."""
    by_key = {batch.setting.key: kind_of(batch.setting.task).payload for batch in batches}
    if all(table is None for table in by_key.values()):
        yield batches, None
        return
    name = f"svmcurves-{uuid.uuid4().hex}"
    try:
        with _blaming_workers():
            _register(client, _Tables(by_key), name)
        yield [_with_table(batch, None) for batch in batches], name
    finally:
        if client.status == "running":
            with suppress(OSError):  # a worker left meanwhile, and the others are told all the same
                client.unregister_worker_plugin(name)


def _register(client: Any, plugin: _Tables, name: str) -> None:
    """Dask fails the whole call if one worker leaves during it. Once a call succeeds, all have the rows."""
    for _ in range(_PLUGIN_ATTEMPTS - 1):
        with suppress(OSError):
            client.register_plugin(plugin, name=name)
            return
        if client.status != "running":
            break
        time.sleep(_PAUSE_SECONDS)
    client.register_plugin(plugin, name=name)


def _with_table(batch: Batch, table: Any) -> Batch:
    task = with_payload(batch.setting.task, table)
    return replace(batch, setting=replace(batch.setting, task=task))


def _run_bundle(bundle: list[Batch], plugin: str | None) -> list[list[Trial]]:
    """Run one Dask task, on a worker."""
    if plugin is not None:
        tables = get_worker().plugins[plugin].by_key
        bundle = [_with_table(batch, tables[batch.setting.key]) for batch in bundle]
    with _reusing_freed_memory():
        return [batch.run() for batch in bundle]


@contextmanager
def _reusing_freed_memory() -> Iterator[None]:
    """Let glibc keep freed arrays for reuse, as it would by default, and then restore its settings.

    Dask starts workers with MALLOC_TRIM_THRESHOLD_, under which each array over 128 kB is mapped afresh.
    The page faults then cost small trials a tenth of their time.
    """
    trim = os.getenv("MALLOC_TRIM_THRESHOLD_", "")
    mmap = os.getenv("MALLOC_MMAP_THRESHOLD_", "131072")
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
