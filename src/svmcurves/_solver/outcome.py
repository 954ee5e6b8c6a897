"""How a fit ends."""

from enum import IntEnum


class Outcome(IntEnum):
    CERTIFIED = 0
    SETTLED = 1  # as accurate as was promised, and further digits would cost too much
    ROUNDING = 2
    MARGIN_UNRESOLVED = 3
    INDEFINITE = 4
    TIME_LIMIT = 5
    ITERATION_LIMIT = 6
    MEMORY_LIMIT = 7
    UNSOLVED = 8  # not begun, or handed from SMO to another start; no fit ends so

    @property
    def is_limit(self) -> bool:
        """Whether the user's own limit ended the fit."""
        return self in (Outcome.TIME_LIMIT, Outcome.ITERATION_LIMIT, Outcome.MEMORY_LIMIT)

    @property
    def advice(self) -> str:
        """Why the gap is above the tolerance, and a remedy."""
        return _ADVICE[self]


_ADVICE = {
    Outcome.ROUNDING: (
        "Rounding errors stopped the progress. Standardize the columns, or lower C, gamma or the degree."
    ),
    Outcome.MARGIN_UNRESOLVED: "The margin, if there is one, is too small to resolve. Use a finite C.",
    Outcome.INDEFINITE: (
        "The kernel is indefinite, so the model is a stationary point, as LIBSVM's is, and may not be the "
        "best one. A positive semidefinite kernel, such as 'rbf', gives a certified optimum."
    ),
    Outcome.TIME_LIMIT: "The time limit was reached. Raise max_time.",
    Outcome.ITERATION_LIMIT: "The iteration limit was reached. Raise max_iter.",
    Outcome.MEMORY_LIMIT: (
        "The support vectors do not fit in the memory budget. Raise memory_mb, or cache_size in SVC and SVR."
    ),
}
