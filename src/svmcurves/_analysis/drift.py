"""Whether a new table's columns are spread as the training table's were."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.stats import rankdata

from svmcurves._analysis.training.dataset import Dataset
from svmcurves._core.types import Floats, Indices
from svmcurves._tables.cells import key
from svmcurves._tables.kinds import Number
from svmcurves._tables.messages import amount, excerpt, some
from svmcurves._tables.preparation import Cells, Preparation

_QUANTILES = np.linspace(0, 1, 21)  # at which the two tables are compared
_MOST_ROWS = 20_000
_CALENDAR = "year", "quarter", "month", "week", "day"
_LEAST_MOVE = 0.15  # of the rows. A factor of 1.6 moves a fifth of even a widely spread column
_FALSE_ALARMS = 0.01  # of the tables that are drawn like the training table
_KUIPER_FACTOR = 40  # a move of λ standard units has the chance 2 (4λ² − 1) exp(−2λ²), and λ is near 2.3


def profile(preparation: Preparation, whole: Dataset, time: str | None) -> dict[str, Any]:
    """Return what a model keeps of its training columns. Those that give the `time` are bound to move."""
    if not isinstance(whole.rows, Cells):
        return {}
    sample = whole[whole.sample(_MOST_ROWS)]
    found = []
    for kind in preparation.kinds:
        if kind.is_used and kind.name != time and key(kind.name) not in _CALENDAR:
            values = kind.ordered(sample.rows.columns[kind.name])
            if values is not None:
                edges = np.quantile(values, _QUANTILES, method="nearest")
                found.append((kind.name, edges, _shares(values, edges), _clumping(values, sample.groups)))
    if not found:
        return {}
    names, *parts = zip(*found, strict=True)
    arrays = dict(zip(("edges", "shares", "clumping"), map(np.array, parts), strict=True))
    return {"names": names, "rows": len(sample), **arrays}


def drift_notes(stored: dict[str, Any], preparation: Preparation, cells: Any) -> Iterator[str]:
    """Name the columns that moved far, and beyond luck by Kuiper's test."""
    if not stored or not isinstance(cells, Cells) or not len(cells):
        return
    kinds = {kind.name: kind for kind in preparation.kinds}
    luck = math.log(_KUIPER_FACTOR * len(stored["names"]) / _FALSE_ALARMS) / 2
    variance = 1 / stored["rows"] + 1 / min(len(cells), _MOST_ROWS)
    if luck * variance > 1:  # so few rows can show nothing
        return
    cells = cells[:: len(cells) // _MOST_ROWS + 1]
    moved = []
    columns = zip(stored["names"], stored["edges"], stored["shares"], stored["clumping"], strict=True)
    for name, edges, shares, clumping in columns:
        values = kinds[name].ordered(cells.columns[name])
        assert values is not None
        move = np.ptp(np.append(_shares(values, edges) - shares, 0))
        if move > max(_LEAST_MOVE, math.sqrt(luck * clumping * variance)):
            shown = _middle_halves(values, edges) if isinstance(kinds[name], Number) else ""
            moved.append((-move, excerpt(name) + shown))
    if moved:
        yield (
            "These columns have moved far from their training values: "
            f"{some(text for _, text in sorted(moved))}. Check the units. If the rows have really changed, "
            "the model's scores may no longer hold."
        )


def _shares(values: Floats, edges: Floats) -> Floats:
    """Return the share of the values below each edge, and then up to each."""
    ranked = np.sort(values)
    return np.append(ranked.searchsorted(edges, "left"), ranked.searchsorted(edges, "right")) / len(values)


def _clumping(values: Floats, groups: Indices) -> float:
    """Return how many rows count as one, since the rows of a group are alike."""
    ranks = rankdata(values) - (len(values) + 1) / 2
    return max(float(np.sum(np.bincount(groups, ranks) ** 2) / (ranks @ ranks or 1)), 1.0)


def _middle_halves(values: Floats, edges: Floats) -> str:
    def span(quartiles: Floats) -> str:
        return " to ".join(map(amount, quartiles)) if np.isfinite(quartiles).all() else "often missing"

    now = np.quantile(values, [0.25, 0.75], method="nearest")
    return f" (its middle half is {span(now)}, and was {span(edges[[5, 15]])})"
