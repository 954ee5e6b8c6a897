"""The compiled solver's count of its work, by which it chooses methods and gives Python its turn.

Work is counted, not timed, so that a fit repeats to the bit. Its unit is about a nanosecond.
"""

from svmcurves._solver.intrinsics import Struct, call_python
from svmcurves._solver.jit import inner


class Meter(Struct):
    host: int  # the `id` of the Python object whose methods the compiled code calls
    interval: float  # the work between two turns for Ctrl-C, the progress line and the time limit
    most_rounds: float
    until_turn: float = 0.0
    work: float = 0.0  # on the present problem, as are the rest
    rounds: int = 0
    reserve: float = 0.0  # the work that a certificate would still take after the time limit
    is_late: bool = False


@inner
def spend(meter: Meter, work: float) -> None:
    meter.work += work
    meter.until_turn -= work
    if meter.until_turn < 0:
        meter.until_turn = meter.interval
        meter.is_late = call_python(meter.host, "is_late", (meter.rounds, int(meter.reserve)))


@inner
def is_stopped(meter: Meter) -> bool:
    return meter.is_late or meter.rounds >= meter.most_rounds
