"""The limits under which a problem is solved, its lines of progress, and the ways in which it can end."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from svmcurves._solver.native import statuses


class Status(IntEnum):
    CERTIFIED = statuses.CERTIFIED
    SETTLED = statuses.SETTLED
    ROUNDING = statuses.ROUNDING
    MARGIN_UNRESOLVED = statuses.MARGIN_UNRESOLVED
    INDEFINITE = statuses.INDEFINITE
    TIME_LIMIT = statuses.TIME_LIMIT
    ITERATION_LIMIT = statuses.ITERATION_LIMIT
    MEMORY_LIMIT = statuses.MEMORY_LIMIT
    UNSOLVED = statuses.UNSOLVED

    @property
    def is_limit(self) -> bool:
        """Whether the user's own limit ended the fit."""
        return self in (Status.TIME_LIMIT, Status.ITERATION_LIMIT, Status.MEMORY_LIMIT)

    @property
    def advice(self) -> str:
        """Why the gap is above the tolerance, and a remedy."""
        return _ADVICE[self]


_ADVICE = {
    Status.ROUNDING: (
        "Rounding errors stopped the progress. Standardize the columns, or lower C, gamma or the degree."
    ),
    Status.MARGIN_UNRESOLVED: "The margin, if there is one, is too small to resolve. Use a finite C.",
    Status.INDEFINITE: (
        "The kernel is indefinite, so the model is a stationary point, as LIBSVM's is, and may not be the "
        "best one. A positive semidefinite kernel, such as 'rbf', gives a certified optimum."
    ),
    Status.TIME_LIMIT: "The time limit was reached. Raise max_time.",
    Status.ITERATION_LIMIT: "The iteration limit was reached. Raise max_iter.",
    Status.MEMORY_LIMIT: (
        "The support vectors do not fit in the memory budget. Raise memory_mb, or cache_size in SVC and SVR."
    ),
}


_PROGRESS_SECONDS = 2.0  # between two lines about a long fit
logger = logging.getLogger("svmcurves")


class Progress:
    """Lines are printed if `verbose`, and otherwise logged at the level INFO."""

    def __init__(self, *, verbose: bool) -> None:
        self.verbose, self.stage = verbose, "Fitting"
        self._start = self._last = time.monotonic()

    def tick(self, rounds: int) -> None:
        if time.monotonic() - self._last > _PROGRESS_SECONDS:
            self.say(f"{self.stage}, round {rounds}" if rounds else self.stage)

    def say(self, line: str) -> None:
        self._last = time.monotonic()
        line = f"{line} ({self._last - self._start:.1f} s)"
        if self.verbose:
            print(line, flush=True)
        else:
            logger.info(line)


class LimitReachedError(Exception):
    """The user's limit on time or iterations. The solver catches it and reports what it has."""

    def __init__(self, status: Status) -> None:
        self.status = status


@dataclass
class Budget:
    """What a fit may spend. An iteration is one round of a start or of a finish, on one problem."""

    tolerance: float = 1e-8  # the gap to aim for
    fair_gap: float = 0.0  # with this gap and `fair_violation`, a fit may settle rather than pay much more
    fair_violation: float = math.inf
    memory: float = 2.0**30  # bytes of working arrays
    cache: float = math.inf  # of those, the most for kernel values
    max_iterations: float = math.inf
    deadline: float = math.inf  # on the clock of time.monotonic
    pool: Executor | None = None  # of threads, for tiles and small pairs
    threads: int = 1
    stopped: threading.Event | None = None  # set when a pair on another thread has failed
    progress: Progress | None = None
    iterations: int = field(default=0, init=False)

    def share(self, fraction: float) -> "Budget":
        """With this fraction of the time that is left."""
        now = time.monotonic()
        return replace(self, deadline=now + fraction * (self.deadline - now))

    def is_late(self, rounds: int = 0, reserve: float = 0.0) -> bool:
        """Whether under `reserve` seconds are left. It also gives the progress line its turn."""
        if self.progress is not None:
            self.progress.tick(rounds)
        if self.stopped is not None and self.stopped.is_set():
            raise CancelledError
        return bool(time.monotonic() + reserve > self.deadline)

    def check(self) -> None:
        if self.is_late(self.iterations):
            raise LimitReachedError(Status.TIME_LIMIT)

    def each(self, work: Callable[[int], object], items: Sequence[int], *, timed: bool = True) -> None:
        """Independent pieces of work.

        They are the same on any number of threads, and so are their results.
        """

        def checked(item: int) -> None:
            if timed:
                self.check()
            work(item)

        if self.pool is None or len(items) < 2:
            for item in items:
                checked(item)
            return
        floating_point, waiting = np.geterr(), iter(items)

        def drain() -> None:
            try:
                with np.errstate(**floating_point):
                    for item in waiting:
                        checked(item)
            finally:
                deque(waiting, 0)  # after an error or Ctrl-C, the other threads stop too

        helpers = [self.pool.submit(drain) for _ in range(min(self.threads, len(items)) - 1)]
        try:
            drain()
        finally:
            wait(helpers)
        for helper in helpers:
            helper.result()

    def apart(self, work: Callable[[int, "Budget"], object], count: int, threads: int) -> None:
        """Long pieces of work, each with a budget for its thread. An error in one cancels the others."""
        stopped = threading.Event()
        own = replace(self, stopped=stopped, pool=None) if threads > 1 else self

        def guarded(item: int) -> None:
            try:
                with suppress(CancelledError):
                    work(item, own)
            except BaseException:
                stopped.set()
                raise

        runner = replace(self, threads=threads, pool=self.pool if threads > 1 else None)
        runner.each(guarded, range(count), timed=False)

    def count_iteration(self) -> None:
        if self.iterations >= self.max_iterations:
            raise LimitReachedError(Status.ITERATION_LIMIT)
        self.check()
        self.iterations += 1
