"""`simulate`: plan the missing trials, run them, and save them as they arrive."""

import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.display import progress_bar
from svmcurves._core.errors import DataError
from svmcurves._core.files import StrPath
from svmcurves._simulate.local import LocalWorkers
from svmcurves._simulate.results import Sweep, make_sweep
from svmcurves._simulate.store import PATIENCE, Trial, TrialStore
from svmcurves._simulate.trial import Arrivals, Batch, Setting, may_succeed_later, trial_bytes, trial_seconds
from svmcurves._tasks.learner import make_learner
from svmcurves._tasks.task import Task, check_task, kind_of, training_sizes
from svmcurves.losses import Loss

_MAX_TRIALS = 10_000_000  # their results take about 10 GB
_MOST_EXAMPLES = 1e15  # floats still count them exactly
_BATCH_SECONDS = 0.25  # long beside the cost of sending a batch, and little to lose to a kill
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


def simulated_sizes(
    task: Task, alpha: ArrayLike | None = None, n_samples: ArrayLike | None = None
) -> list[int]:
    """Return the sizes, rounded to whole examples, each once, in the order given."""
    kind_of(task).input_count("A simulation")
    sizes = np.round(training_sizes(task, alpha, n_samples)[1])
    if sizes.min() < 1:
        raise DataError("alpha or n_samples gives less than one training example. Raise it.")
    if sizes.max() > _MOST_EXAMPLES:
        raise DataError(
            f"alpha or n_samples gives {sizes.max():g} examples, which no memory holds. Lower it."
        )
    return list(dict.fromkeys(int(size) for size in sizes))


@dataclass
class Plan:
    """A sweep in the making: how many trials each size wants, and those that are done."""

    setting: Setting
    wanted: dict[int, int]
    target_se: float | None = None
    max_trials: int = _MAX_TRIALS
    done: dict[tuple[int, int], Trial] = field(default_factory=dict)  # by size and number

    @classmethod
    def of(
        cls,
        setting: Setting,
        alpha: ArrayLike | None,
        n_samples: ArrayLike | None,
        trials: int,
        target_se: float | None = None,
        max_trials: int = 10_000,
    ) -> "Plan":
        setting.check()
        sizes = simulated_sizes(setting.task, alpha, n_samples)
        trials = checks.integer("trials", trials, 1, _MAX_TRIALS // len(sizes))
        if target_se is not None:
            target_se = checks.positive("target_se", target_se)
            max_trials = checks.integer("max_trials", max_trials, 2, _MAX_TRIALS // len(sizes))
            trials = min(max(trials, 8), max_trials)  # fewer give no usable standard error
        return cls(setting, dict.fromkeys(sizes, trials), target_se, max_trials)

    def resume(self, store: TrialStore) -> None:
        """Enter the sweep in the store, and take the trials that it already holds."""
        stored = store.settings()
        self.setting = self.setting.as_stored(stored)
        earlier = stored.get(self.setting.key, {})
        if earlier.get("streams", self.setting.streams) != self.setting.streams:
            warnings.warn(
                f"The stored trials were drawn with NumPy {earlier['numpy']}, and NumPy {np.__version__} "
                "draws other numbers from the same seeds. The means stay valid, but the sweep cannot be "
                "repeated exactly.",
                stacklevel=4,
            )
        versions = {"numpy": np.__version__, "streams": self.setting.streams}
        store.add_sweep(self.setting.key, self.setting.to_record() | versions)
        self.add(trial for trial in store.load(self.setting.key) if not may_succeed_later(trial))

    def add(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self.done[trial["n_samples"], trial["trial"]] = trial

    def needs(self) -> Iterator[tuple[float, int]]:
        """Yield the bytes and examples of a trial at each size that lacks some."""
        for size, count in self.wanted.items():
            if any((size, trial) not in self.done for trial in range(count)):
                yield trial_bytes(self.setting, size), size

    def missing(self) -> Iterator[Batch]:
        for size, count in self.wanted.items():
            absent = [trial for trial in range(count) if (size, trial) not in self.done]
            seconds = trial_seconds(self.setting, size)
            step = max(min(int(_BATCH_SECONDS / seconds), math.ceil(len(absent) / 4)), 1)
            for at in range(0, len(absent), step):
                part = tuple(absent[at : at + step])
                yield Batch(self.setting, size, part, seconds * len(part))

    def extend(self) -> bool:
        """Ask for more trials where the target is not met, and say whether it did.

        The rule reads only the trials asked for so far, so a resumed sweep stops where an undisturbed one
        does.
        """
        before = dict(self.wanted)
        for size, count in before.items():
            excess = self._excess(size)
            if excess >= 1:
                self.wanted[size] = min(math.ceil(count * min(1.1 * excess**2, 4)), self.max_trials)
        return self.wanted != before

    def finish(self) -> Sweep:
        rows = [self.done[size, trial] for size, count in self.wanted.items() for trial in range(count)]
        failures = [row["failure"] for row in rows if row["failure"]]
        if failures:
            warnings.warn(
                f"{len(failures)} of {len(rows)} trials failed and are left out of the means. "
                f"The first: {failures[0]}",
                stacklevel=4,
            )
        if short := [size for size in self.wanted if self._excess(size) >= 1]:
            warnings.warn(f"target_se was not reached with {short} examples. Raise max_trials.", stacklevel=4)
        return make_sweep(self.setting, rows)

    def _excess(self, size: int) -> float:
        """Return the error's standard error over its target."""
        if self.target_se is None:
            return 0.0
        rows = (self.done[size, trial] for trial in range(self.wanted[size]))
        errors = [row["error"] for row in rows if not row["failure"]]
        if len(errors) < 2:
            return 0.0
        return float(np.std(errors, ddof=1)) / math.sqrt(len(errors)) / self.target_se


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
    distinct = list(by_key.values())
    with ExitStack() as stack:
        opened = None
        if store is not None:
            opened = stack.enter_context(TrialStore(store, create=True))
            for plan in distinct:
                plan.resume(opened)
        find_workers = stack.enter_context(_workers(scheduler, n_jobs))
        while True:
            if needs := [need for plan in distinct for need in plan.needs()]:
                workers = find_workers(*max(needs))  # which refuses too large a trial before batches are made
                _run_missing(distinct, workers, opened, progress)
            extended = [plan.extend() for plan in distinct]
            if not any(extended):
                return [by_key[key].finish() for key in keys]


class _Workers(Protocol):
    def run(self, batches: Sequence[Batch]) -> Arrivals: ...


@contextmanager
def _workers(scheduler: Any, n_jobs: int | None) -> Iterator[Callable[[float, int], _Workers]]:
    """Yield a function from the largest trial's bytes and examples to workers that can run it."""
    if scheduler is None:
        yield partial(LocalWorkers, n_jobs)
        return
    if not (isinstance(scheduler, str) or hasattr(scheduler, "submit")):
        raise DataError(
            f"scheduler must be an address or a distributed.Client, not {type(scheduler).__name__}."
        )
    try:
        from svmcurves._simulate.cluster import ClusterWorkers, connect
    except ImportError:
        raise DataError("scheduler needs Dask. Install svmcurves with its extra `dask`.") from None
    if isinstance(scheduler, str):
        with connect(scheduler) as client:
            yield partial(ClusterWorkers, client)
    else:  # the caller's client stays open
        yield partial(ClusterWorkers, scheduler)


def _run_missing(
    plans: Sequence[Plan], workers: _Workers, store: TrialStore | None, progress: bool | None
) -> None:
    by_key = {plan.setting.key: plan for plan in plans}
    batches = [batch for plan in plans for batch in plan.missing()]
    batches.sort(key=lambda batch: -batch.seconds / len(batch.trials))  # large trials first
    seconds = sum(batch.seconds for batch in batches)
    with (
        closing(workers.run(batches)) as arrivals,
        progress_bar("Training", seconds, progress) as advance,
        _Saver(store) as saver,
    ):
        for arrival in arrivals:
            if arrival is None:
                saver.save()
                continue
            batch, trials = arrival
            by_key[batch.setting.key].add(trials)
            advance(batch.seconds)
            saver.add(batch, trials)


class _Saver:
    """Saves trials as they arrive, if there is a store. Quick ones wait, to be saved together."""

    def __init__(self, store: TrialStore | None) -> None:
        self.store = store
        self.unsaved: list[tuple[str, Trial]] = []
        self.saved_at = -math.inf

    def add(self, batch: Batch, trials: list[Trial]) -> None:
        self.unsaved += [(batch.setting.key, trial) for trial in trials]
        if max(time.monotonic() - self.saved_at, batch.seconds) > _SAVE_SECONDS:
            self.save()

    def save(self, patience: float = PATIENCE) -> None:
        if self.store is not None and self.unsaved:
            self.store.save(self.unsaved, patience)
            self.saved_at = time.monotonic()
        self.unsaved = []

    def __enter__(self) -> "_Saver":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self.save()
        else:
            with suppress(DataError):  # the first error says more
                self.save(_LAST_SAVE_SECONDS)
