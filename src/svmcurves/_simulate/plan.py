"""Which trials a sweep still needs, and when it has enough."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._simulate.memory import trial_bytes, trial_seconds
from svmcurves._simulate.results import Sweep, make_sweep
from svmcurves._simulate.runners import WORKER_DIED, Batch
from svmcurves._simulate.setting import Setting
from svmcurves._simulate.store import Trial, TrialStore
from svmcurves._tasks.task import Task, kind_of, training_sizes

MAX_TRIALS = 10_000_000
_MOST_EXAMPLES = 1e15
_BATCH_SECONDS = 0.25
_MACHINE_FAULTS = (WORKER_DIED, "MemoryError")  # failures that another run may not repeat


def simulated_sizes(
    task: Task, alpha: ArrayLike | None = None, n_samples: ArrayLike | None = None
) -> list[int]:
    """Rounded to whole examples, each once, in the order given."""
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
    """A sweep in the making: how many trials each size wants, and the rows so far."""

    setting: Setting
    wanted: dict[int, int]
    target_se: float | None = None
    max_trials: int = MAX_TRIALS
    rows: dict[tuple[int, int], Trial] = field(default_factory=dict)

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
        trials = checks.integer("trials", trials, 1, MAX_TRIALS // len(sizes))
        if target_se is not None:
            target_se = checks.positive("target_se", target_se)
            max_trials = checks.integer("max_trials", max_trials, 2, MAX_TRIALS // len(sizes))
            trials = min(max(trials, 8), max_trials)  # fewer give no usable standard error
        return cls(setting, dict.fromkeys(sizes, trials), target_se, max_trials)

    def resume(self, store: TrialStore) -> None:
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
        kept = (row for row in store.load(self.setting.key) if not row["failure"].startswith(_MACHINE_FAULTS))
        self.rows |= {(row["n_samples"], row["trial"]): row for row in kept}

    def needs(self) -> Iterator[tuple[float, int]]:
        """The bytes and examples of a trial at each size that lacks some."""
        for size, count in self.wanted.items():
            if any((size, trial) not in self.rows for trial in range(count)):
                yield trial_bytes(self.setting, size), size

    def missing(self) -> Iterator[Batch]:
        for size, count in self.wanted.items():
            absent = [trial for trial in range(count) if (size, trial) not in self.rows]
            seconds = trial_seconds(self.setting, size)
            step = max(min(int(_BATCH_SECONDS / seconds), math.ceil(len(absent) / 4)), 1)
            for at in range(0, len(absent), step):
                part = tuple(absent[at : at + step])
                yield Batch(self.setting, size, part, seconds * len(part))

    def extend(self) -> bool:
        """Ask for more trials where the target is not met. The rule reads only the trials asked for so
        far, so a resumed sweep stops where an undisturbed one does."""
        before = dict(self.wanted)
        for size, count in before.items():
            excess = self._excess(size)
            if excess >= 1:
                self.wanted[size] = min(math.ceil(count * min(1.1 * excess**2, 4)), self.max_trials)
        return self.wanted != before

    def finish(self) -> Sweep:
        rows = [self.rows[size, trial] for size, count in self.wanted.items() for trial in range(count)]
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
        """The error's standard error over its target."""
        if self.target_se is None:
            return 0.0
        rows = (self.rows[size, trial] for trial in range(self.wanted[size]))
        errors = [row["error"] for row in rows if not row["failure"]]
        return (
            float(np.std(errors, ddof=1)) / math.sqrt(len(errors)) / self.target_se
            if len(errors) > 1
            else 0.0
        )
