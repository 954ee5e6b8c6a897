"""What identifies a trial, what it will cost, and running it: a teacher, examples, a student, its scores."""

import json
import math
import warnings
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from svmcurves._core.blas_threads import one_blas_thread
from svmcurves._core.errors import ConvergenceError, DataError, NotSeparableError, SVMCurvesError
from svmcurves._core.records import FINGERPRINT, digest
from svmcurves._simulate.samplers import dimensions_of, draw_sampler
from svmcurves._simulate.scores import TEST_VARIANCE, Scores
from svmcurves._simulate.smooth_losses import has_kinks
from svmcurves._simulate.store import Trial
from svmcurves._simulate.students import prefers_descent, train, uses_svm_solver
from svmcurves._simulate.voting import score_the_vote
from svmcurves._tasks.learner import Learner, Rule
from svmcurves._tasks.task import (
    Task,
    class_count,
    differ_by_rounding,
    is_regression,
    kind_of,
    random_feature_count,
    task_from_record,
    task_to_record,
    with_payload,
)

# Raise this with any change to what a seed draws or to an existing column. Stored trials of another version
# then stay readable, and are never mixed with new ones. A new column needs no more than NaN in old trials.
SAMPLING_VERSION = 1

PROCESS_BYTES = 250e6  # a worker with its libraries loaded
_WORKER_DIED = "WorkerDied"
_FAILURES = NotSeparableError, ConvergenceError, DataError, MemoryError  # these end a trial, and not a sweep


@cache
def _stream_fingerprint() -> str:
    """Hash some draws, since NumPy does not promise that a seed gives the same in its next version."""
    random = np.random.Generator(np.random.SFC64(np.random.SeedSequence(0, spawn_key=(1,)))).spawn(1)[0]
    draws = [
        random.standard_normal(64),
        random.random(8),
        random.permutation(8),
        random.integers(9, size=8),
        random.choice(99, 8, replace=False),
        random.chisquare(5, 8),
    ]
    return digest({"draws": np.concatenate(draws).round(6).tolist()})[:8]


@dataclass(frozen=True)
class Setting:
    """Everything that a trial depends on, but for its size and its number."""

    task: Task
    learner: Learner
    seed: int
    sampling: int = SAMPLING_VERSION
    streams: str = field(default_factory=_stream_fingerprint, compare=False)  # of the process that asks
    stored_key: str | None = field(default=None, compare=False)

    def check_worker(self) -> None:
        """Refuse to run trials in a process that would not draw what the driver does."""
        if (self.sampling, self.streams) != (SAMPLING_VERSION, _stream_fingerprint()):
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
                    return replace(self, task=with_payload(task, kind_of(self.task).payload), stored_key=key)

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
        """Refuse a task or a learner that cannot be simulated."""
        if self.learner.rule is Rule.BAYES:
            raise DataError(
                "learner='bayes' is a bound, with no student to train. Use learning_curve for it."
            )
        dimensions_of(self.task)
        kind_of(self.task).check_complete()
        if self.learner.rule is Rule.GIBBS and math.isinf(random_feature_count(self.task)):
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
        if isinstance(self.learner.class_weights, tuple):
            record["first_sign"] = kind_of(self.task).first_sign
        return record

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


@dataclass(frozen=True)
class Batch:
    """Trials of one size that a worker runs together."""

    setting: Setting
    n_samples: int
    trials: tuple[int, ...]
    seconds: float  # a rough estimate

    def run(self) -> list[Trial]:
        """One BLAS thread avoids oversubscription, and makes results repeat to the bit."""
        self.setting.check_worker()
        with one_blas_thread():
            return [run_trial(self.setting, self.n_samples, number) for number in self.trials]

    def lost(self) -> list[Trial]:
        """Return the trials as failures, since they kill their workers."""
        cause = f"{_WORKER_DIED}: Workers kept dying on this trial, most likely for want of memory."
        return [{"n_samples": self.n_samples, "trial": number, "failure": cause} for number in self.trials]


# Batches with their trials, as they finish. None says that nothing has arrived for a while.
Arrivals = Generator[tuple[Batch, list[Trial]] | None, None, None]


def run_trial(setting: Setting, n_samples: int, number: int) -> Trial:
    """A trial that fails is still returned, with the cause."""
    trial: Trial = {"n_samples": n_samples, "trial": number, "failure": ""}
    try:
        return trial | _measurements(setting, n_samples, setting.random(n_samples, number))
    except _FAILURES as error:
        kind = next(kind for kind in _FAILURES if isinstance(error, kind))  # never a private subclass
        return trial | {"failure": f"{kind.__name__}: {error}"}


def _measurements(setting: Setting, n_samples: int, random: np.random.Generator) -> Scores:
    task = setting.task
    learner = setting.learner
    is_real = is_regression(task)
    memory = _solver_bytes(setting, n_samples)
    sampler = draw_sampler(task, random)
    X, labels = sampler.examples(n_samples, random)
    training_random, test_random, feature_random = random.spawn(3)
    count = random_feature_count(task)
    space = sampler.space if math.isinf(count) else sampler.random_space(int(count), feature_random)
    if class_count(task):
        tested = sampler.test_examples(test_random)
        measured = score_the_vote(learner, space, (X, labels), tested, training_random, memory)
        return measured | {TEST_VARIANCE: sampler.test_variance(measured["error"] * (1 - measured["error"]))}

    student, trained = train(learner, space, X, labels, training_random, is_real=is_real, memory=memory)
    measured = sampler.measure(student, learner.loss, test_random)
    if learner.C is None:  # a wall has no mean loss
        measured["test_loss"] = math.nan
    if not is_real:
        # The student's margins are scaled to 1, or for Gibbs learning its norm is.
        margin = learner.margin if learner.rule is Rule.GIBBS else 1.0
        spread = measured.pop("spread")
        measured["margin"] = margin / student.norm if student.norm else math.inf
        measured["kappa_tilde"] = margin / spread if student.norm else math.inf
    return measured | trained


def error_spread(trials: Sequence[Trial]) -> float:
    """Return the error's standard deviation between training sets, without the noise of the test sets."""
    if len(trials) < 2:
        return math.nan
    noise = np.nan_to_num([trial.get(TEST_VARIANCE, 0.0) for trial in trials]).mean()
    return math.sqrt(max(np.var([trial["error"] for trial in trials], ddof=1) - noise, 0))


def may_succeed_later(trial: Trial) -> bool:
    """Say whether the trial failed by a fault of the machine, which another run may not repeat."""
    return bool(trial["failure"].startswith((_WORKER_DIED, "MemoryError")))


def trial_bytes(setting: Setting, n_samples: int) -> float:
    """Return an upper estimate of one trial's peak memory."""
    size = dimensions_of(setting.task)
    is_gibbs = setting.learner.rule is Rule.GIBBS
    features = size.features if size.lists_features or is_gibbs else min(size.features, n_samples)
    floats = 4 * n_samples * size.width + 8 * size.cells + 8 * features + 20 * n_samples
    if not uses_svm_solver(setting.learner):
        floats += 6 * n_samples * features
    if is_gibbs:
        floats += n_samples**2
    return 8 * floats + _solver_bytes(setting, n_samples)


def trial_seconds(setting: Setting, n_samples: int) -> float:
    """Return a rough time. It batches trials and orders them, and sets how many stand in for a theory.

    The factors were fitted on random tasks and on public tables, and are mostly right to a factor of three.
    """
    size = dimensions_of(setting.task)
    learner = setting.learner
    classes = class_count(setting.task) or 2
    pairs = classes * (classes - 1) / 2
    examples = 2 * n_samples / classes  # of one pair
    rank = min(examples, size.features)
    summed = 0 if size.lists_features else 3e-9 * examples * size.test_rows * (1 + size.width / 100)
    seconds = 2e-3 + 2.5e-10 * (n_samples + size.test_rows) * size.work + 1e-8 * pairs * size.test_rows
    if uses_svm_solver(learner) or learner.rule is Rule.GIBBS:
        support = min(0.7 * examples, size.features)
        solving = 2e-4 + 1.5e-11 * support**3 + 2e-8 * support**2 + 1e-6 * examples
        factor = 20 if learner.rule is Rule.GIBBS else 2 if learner.is_hard_margin else 0.6
        return seconds + factor * pairs * solving + 0.7 * summed * classes / 2
    solving = 1e-3 + 4e-10 * examples * rank**2 + 2e-6 * examples
    if has_kinks(learner.loss):
        solving *= 30
    elif not size.lists_features and prefers_descent(rank, learner.loss) and math.inf != learner.C:
        solving = 5e-8 * examples**2
    return seconds + pairs * (solving + summed)


def trials_at_once(needed: float, available: float, n_samples: int) -> int:
    """Return how many trials fit in the available bytes, and refuse if none does."""
    if needed > available:
        raise DataError(
            f"One trial with {n_samples:,} examples needs about {needed / 1e9:.3g} GB of memory, and "
            f"{available / 1e9:.3g} GB is available. Lower alpha, n_inputs or the degree, "
            "or use larger workers."
        )
    return int(min(available / needed, 1e6))


def _solver_bytes(setting: Setting, n_samples: int) -> float:
    """Return the solver's budget: room for a factor on the largest support that its starter can hand over.

    It depends on the trial alone, never on the machine, so that results do not either.
    """
    support = min(n_samples, 1.15 * dimensions_of(setting.task).features + 1500)
    return max(8 * support**2 / 0.7, 2.0**27)
