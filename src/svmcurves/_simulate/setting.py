"""What identifies a sweep, and the seeds of its trials."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from svmcurves._core.errors import DataError, SVMCurvesError
from svmcurves._core.learner import Learner
from svmcurves._simulate.samplers import shape_of
from svmcurves._tasks.task import Task, differ_by_rounding, kind_of, task_from_record, task_to_record

# Raise this with any change to what a seed draws or a trial measures. Stored trials of another
# version then stay readable, and are never mixed with new ones.
SAMPLING_VERSION = 1


@cache
def stream_fingerprint() -> str:
    """NumPy does not promise that a seed draws the same numbers in its next version."""
    random = np.random.Generator(np.random.SFC64(np.random.SeedSequence(0, spawn_key=(1,)))).spawn(1)[0]
    draws = random.standard_normal(64), random.random(8), random.permutation(8), random.integers(9, size=8)
    more = random.choice(99, 8, replace=False), random.chisquare(5, 8)
    return _digest({"draws": np.concatenate([*draws, *more]).round(6).tolist()})[:8]


@dataclass(frozen=True)
class Setting:
    """Everything that a trial depends on, but for its size and its number."""

    task: Task
    learner: Learner
    seed: int
    sampling: int = SAMPLING_VERSION
    streams: str = field(default_factory=stream_fingerprint, compare=False)  # of the process that asks

    def check_worker(self) -> None:
        """In the process that runs the trials, which must draw what the driver would."""
        if (self.sampling, self.streams) != (SAMPLING_VERSION, stream_fingerprint()):
            raise SVMCurvesError(
                f"A worker has sampling version {SAMPLING_VERSION} and NumPy {np.__version__}, and would "
                f"draw other trials than this process, which has sampling version {self.sampling}. Install "
                "the same svmcurves and NumPy on all workers."
            )

    def as_stored(self, stored: Mapping[str, Mapping[str, Any]]) -> "Setting":
        """The stored setting that differs from this one only by rounding in its task, if there is one."""
        own = json.loads(json.dumps(self.to_record() | {"task": None}))
        for record in [stored[self.key]] if self.key in stored else stored.values():
            if all(record[name] == value for name, value in own.items() if name != "task"):
                task = task_from_record(record["task"])
                if differ_by_rounding(self.task, task):
                    return replace(self, task=task)
        return self

    def check(self) -> None:
        if self.learner.name == "bayes":
            raise DataError(
                "learner='bayes' is a bound, with no student to train. Use learning_curve for it."
            )
        shape_of(self.task)
        kind_of(self.task).labelled_rows()  # a task from a store lacks them
        if self.learner.name == "gibbs":
            kind_of(self.task).require_finite_features()

    def to_record(self) -> dict[str, Any]:
        """Store keys are its hash, so a new field must appear only when it is used."""
        rule = self.learner
        learner = {
            "name": rule.name,
            "C": "inf" if math.inf == rule.C else rule.C,
            "margin": rule.margin,
            "fit_intercept": rule.fit_intercept,
        }
        return {
            "task": task_to_record(self.task),
            "learner": learner,
            "seed": self.seed,
            "sampling": self.sampling,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Setting":
        learner = record["learner"] | ({"C": math.inf} if record["learner"]["C"] == "inf" else {})
        return cls(task_from_record(record["task"]), Learner(**learner), record["seed"], record["sampling"])

    @cached_property
    def key(self) -> str:
        return _digest(self.to_record() | {"task": task_to_record(self.task, "key")})[:16]

    @cached_property
    def _task_number(self) -> int:
        return int(_digest(task_to_record(self.task, "seeds"))[:32], 16)

    def random(self, n_samples: int, trial: int) -> np.random.Generator:
        """The learner has no part in the seed, so that learners are compared on the same data."""
        seeds = np.random.SeedSequence(self.seed, spawn_key=(self._task_number, n_samples, trial))
        return np.random.Generator(np.random.SFC64(seeds))


def _digest(record: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()
