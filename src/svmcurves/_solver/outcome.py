"""How a fit ends."""

from enum import Enum


class Outcome(Enum):
    """Each value says why the gap is above the tolerance, and gives a remedy."""

    CERTIFIED = ""
    TIME_LIMIT = "The time limit was reached. Raise max_time."
    ITERATION_LIMIT = "The iteration limit was reached. Raise max_iter."
    MEMORY_LIMIT = (
        "The support vectors do not fit in the memory budget. Raise memory_mb, or cache_size in SVC."
    )
    ROUNDING = (
        "Rounding errors stopped the progress. Standardize the columns, or lower C, gamma or the degree."
    )
    MARGIN_UNRESOLVED = "The margin, if there is one, is too small to resolve. Use a finite C."

    @property
    def is_limit(self) -> bool:
        """Whether the user's own limit ended the fit."""
        return self in (Outcome.TIME_LIMIT, Outcome.ITERATION_LIMIT, Outcome.MEMORY_LIMIT)
