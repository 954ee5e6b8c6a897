"""What identifies a sweep, and the seeds of its trials."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from svmcurves._core.errors import DataError, SVMCurvesError
from svmcurves._core.records import FINGERPRINT, digest
from svmcurves._simulate.samplers import shape_of
from svmcurves._tasks.learner import Learner, Rule
from svmcurves._tasks.task import Task, differ_by_rounding, kind_of, task_from_record, task_to_record

# Raise this with any change to what a seed draws or to an existing column. Stored trials of another version
# then stay readable, and are never mixed with new ones. A new column needs no more than NaN in old trials.
SAMPLING_VERSION = 1


@cache
def stream_fingerprint() -> str:
    """NumPy does not promise that a seed draws the same numbers in its next version."""
    random = np.random.Generator(np.random.SFC64(np.random.SeedSequence(0, spawn_key=(1,)))).spawn(1)[0]
    draws = random.standard_normal(64), random.random(8), random.permutation(8), random.integers(9, size=8)
    more = random.choice(99, 8, replace=False), random.chisquare(5, 8)
    return digest({"draws": np.concatenate([*draws, *more]).round(6).tolist()})[:8]


@dataclass(frozen=True)
class Setting:
    """Everything that a trial depends on, but for its size and its number."""

    task: Task
    learner: Learner
    seed: int
    sampling: int = SAMPLING_VERSION
    streams: str = field(default_factory=stream_fingerprint, compare=False)  # of the process that asks
    stored_key: str | None = field(default=None, compare=False)

    def check_worker(self) -> None:
        """In the process that runs the trials, which must draw what the driver would."""
        if (self.sampling, self.streams) != (SAMPLING_VERSION, stream_fingerprint()):
            raise SVMCurvesError(
                f"A worker has sampling version {SAMPLING_VERSION} and NumPy {np.__version__}, and would "
                f"draw other trials than this process, which has sampling version {self.sampling}. Install "
                "the same svmcurves and NumPy on all workers."
            )

    def as_stored(self, stored: Mapping[str, Mapping[str, Any]]) -> "Setting":
        """Return this setting as the store has it: perhaps under another key, or with other rounding."""
        own = _comparable(self.to_record())
        kernel = own["task"].get("kernel")
        records = {key: _comparable(record) for key, record in stored.items()}
        is_taken = self.key in records and records[self.key]["task"].get("kernel") != kernel
        if self.key in records and not is_taken:
            records = {self.key: records[self.key]}

        for key, record in records.items():
            if record == own:
                return replace(self, stored_key=key)
            if record | {"task": own["task"]} == own:
                task = task_from_record(stored[key]["task"])
                if differ_by_rounding(self.task, task):
                    return replace(self, task=task, stored_key=key)

        if kernel is not None and FINGERPRINT in kernel:
            unverified = own | {"task": own["task"] | {"kernel": kernel | {FINGERPRINT: None}}}
            for key, record in records.items():
                if record == unverified:
                    warnings.warn(
                        "The store knows this sweep's kernel only by its name. If its trials came from "
                        "another class of that name, use a new store.",
                        stacklevel=5,
                    )
                    return replace(self, stored_key=key)

        if is_taken:  # by a user's kernel that was stored under the name of one of ours
            return replace(self, stored_key=digest({"after": self.key})[:16])
        return self

    def check(self) -> None:
        if self.learner.rule is Rule.BAYES:
            raise DataError(
                "learner='bayes' is a bound, with no student to train. Use learning_curve for it."
            )
        shape_of(self.task)
        kind_of(self.task).labelled_rows()  # a task from a store lacks them
        if self.learner.rule is Rule.GIBBS:
            kind_of(self.task).require_finite_features()

    def to_record(self) -> dict[str, Any]:
        """Store keys are its hash, so a new field must appear only when it is used."""
        return {
            "task": task_to_record(self.task),
            "learner": self.learner.to_record(),
            "seed": self.seed,
            "sampling": self.sampling,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any], key: str) -> "Setting":
        task = task_from_record(record["task"])
        learner = Learner.from_record(record["learner"], task)
        return cls(task, learner, record["seed"], record["sampling"], stored_key=key)

    @cached_property
    def key(self) -> str:
        return self.stored_key or digest(self._identity())[:16]

    def _identity(self) -> dict[str, Any]:
        """Only with class weights does it matter to the trials which of a table's classes is positive."""
        record = self.to_record() | {"task": task_to_record(self.task, "key")}
        has_weights = isinstance(self.learner.class_weights, tuple)
        return record | ({"first_sign": kind_of(self.task).first_sign} if has_weights else {})

    @cached_property
    def _task_number(self) -> int:
        return int(digest(task_to_record(self.task, "seeds"))[:32], 16)

    def random(self, n_samples: int, trial: int) -> np.random.Generator:
        """The learner has no part in the seed, so that learners are compared on the same data."""
        seeds = np.random.SeedSequence(self.seed, spawn_key=(self._task_number, n_samples, trial))
        return np.random.Generator(np.random.SFC64(seeds))


def _comparable(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of a setting's record, as JSON gives it back, with only what its trials depend on."""
    kept = {name: record[name] for name in ("task", "learner", "seed", "sampling")}
    copy: dict[str, Any] = json.loads(json.dumps(kept))
    if not isinstance(copy["learner"].get("class_weights"), list):
        copy["task"].pop("first_sign", None)
    return copy
