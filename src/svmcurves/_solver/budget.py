"""The limits under which a problem is solved."""

import math
import time
from dataclasses import dataclass, field

from svmcurves._solver.outcome import Outcome


class LimitReachedError(Exception):
    """The user's limit on time or iterations. The solver catches it and reports what it has."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@dataclass
class Budget:
    """What a fit may spend. An iteration is one round of a starter or of a finishing method."""

    tolerance: float = 1e-8
    memory: float = 2.0**30  # bytes of working arrays
    cache: float = math.inf  # of those, the most for kernel values
    max_iterations: float = math.inf
    deadline: float = math.inf  # on the clock of time.monotonic
    iterations: int = field(default=0, init=False)

    def check(self) -> None:
        if time.monotonic() > self.deadline:
            raise LimitReachedError(Outcome.TIME_LIMIT)

    def count_iteration(self) -> None:
        if self.iterations >= self.max_iterations:
            raise LimitReachedError(Outcome.ITERATION_LIMIT)
        self.check()
        self.iterations += 1
