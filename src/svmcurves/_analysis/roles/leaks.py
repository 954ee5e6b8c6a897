"""Finding a column that gives the label away, and outcomes that must be typing errors."""

from collections.abc import Mapping

import numpy as np

from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._tables.messages import excerpt, some

LEAK_ROWS = 5000  # enough to see a leak, at a cost far below a fit's
# Of chance's disagreements. That is about 1% of the rows wrong; the best column of iris has 4%.
_LEAKING = 0.05
_TRENDING = 0.3  # likewise, for the time
_FEWEST_EXPECTED = 12  # disagreements by chance; with fewer, their absence can be luck
_STRAY_GAP = 10  # from one outcome's distance to the median, to the next's
_MOST_STRAYS = 0.02  # of the rows
_FEWEST_OUTCOMES = 30  # that differ from the median; among fewer, such a gap is not rare


def leaks(
    columns: Mapping[str, Floats], classes: Indices, groups: Indices, times: Floats | None
) -> list[str]:
    """Return the columns that alone give the class away. The rows are in a random order.

    Where the time nearly gives it away, so does anything that grows with time, and that is no leak.
    """
    if times is not None and _tells(times, classes, groups, _TRENDING):
        return []
    return [name for name, column in columns.items() if _tells(column, classes, groups, _LEAKING)]


def accusation(names: list[str]) -> str:
    columns = "Column" if len(names) == 1 else "Each of the columns"
    return f"{columns} {some(map(excerpt, names), 4)} alone gives the label away."


def _tells(column: Floats, classes: Indices, groups: Indices, most: float) -> bool:
    """Whether rows of different groups that are next to each other in the column nearly always agree."""
    order = np.argsort(column, kind="stable")
    is_tie = column[order][1:] == column[order][:-1]
    is_pair = np.diff(groups[order]) != 0
    differs = np.diff(classes[order]) != 0
    shares = np.bincount(classes) / len(classes)
    # Between two values of a category, or where one class ends and the next begins, a change is no miss.
    is_category = np.count_nonzero(~is_tie) <= len(column) // 10
    if is_category:
        is_pair &= is_tie
    misses = np.count_nonzero(differs & is_pair) - (0 if is_category else np.count_nonzero(shares) - 1)
    expected = np.count_nonzero(is_pair) * (1 - shares @ shares)
    return bool(expected >= _FEWEST_EXPECTED and misses <= most * expected)


def strays(outcomes: Floats) -> Mask:
    """Mark the few outcomes that lie ten times as far out as any other."""
    distances = np.abs(outcomes - np.median(outcomes))
    ranked = np.sort(distances[distances > 0])[::-1]
    if len(ranked) < _FEWEST_OUTCOMES:
        return np.zeros(len(outcomes), bool)
    most = int(_MOST_STRAYS * len(ranked)) + 1
    gaps = np.flatnonzero(ranked[:most] > _STRAY_GAP * ranked[1 : most + 1])
    return np.asarray(distances >= (ranked[gaps[-1]] if len(gaps) else np.inf))
