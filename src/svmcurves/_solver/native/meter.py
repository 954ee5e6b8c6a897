"""The count of work, by which the solver chooses its methods and gives Python its turn.

Work is counted, not timed, so that a fit repeats to the bit. Its unit is about a nanosecond.
"""

from typing import Any

from svmcurves._solver.native.prelude import check_signals, gil


class Meter:
    host: Any  # the `Host` of workspace.py
    interval: float  # the work between two turns for Ctrl-C, the progress line and the time limit
    until_turn: float
    most_rounds: float
    work: float  # on the present problem, as are the rest
    rounds: int
    reserve: float  # the work that a certificate would still take after the time limit
    is_late: bool

    def __init__(self, host: Any) -> None:
        self.host = host
        self.interval = host.turn
        self.most_rounds = host.budget.max_iterations
        self.until_turn = self.work = self.reserve = 0.0
        self.rounds = 0
        self.is_late = False

    def spend(self, work: float) -> None:
        self.work += work
        self.until_turn -= work
        if self.until_turn < 0:
            self._give_turn()

    def _give_turn(self) -> None:
        """An exception, such as Ctrl-C's, passes up through the callers, which hold nothing to free."""
        self.until_turn = self.interval
        with gil:
            check_signals()
            self.is_late = self.host.is_late(self.rounds, self.reserve)

    def is_stopped(self) -> bool:
        return self.is_late or self.rounds >= self.most_rounds
