"""Finding rows that repeat or nearly repeat, where no column names them. They are held out together."""

import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from svmcurves._analysis.roles.columns import Values
from svmcurves._core.types import Floats, Indices
from svmcurves._tables.kinds import Date

_MOST_COPIES = 10  # of a row, on average; past that, new rows will repeat old ones too
# The most repeats by chance, over those found, for equal rows and for rows that differ in one column.
_CHANCE_EQUAL = 0.5
_CHANCE_NEARLY_EQUAL = 0.02
_LEAST_SHARE = 0.1  # of the rows; fewer relatives hardly flatter a score
_MOST_LEFT_OUT = 8  # columns, each tried as the one in which copies differ
_LARGEST_TIE = (
    0.15  # of the rows; a column with a commoner value is too coarse to say that two rows are close
)
_FEWEST_MEASURED = 3  # columns; among fewer, many rows have a close neighbour by chance
_NEIGHBOURS = 12
_GAP = 4  # from one neighbour's distance to the next's
_PROBES = 300  # rows that show whether there are such gaps
_MOST_WORK = 4e10  # rows² × columns, which take some seconds
_FEWEST_GROUPS = 20


def row_hashes(columns: Mapping[str, Values], *, shuffled: bool = False) -> dict[str, Any]:
    """Return a hash of each cell. A row's sum of them ignores the order of the rows and of the columns."""
    hashes = {}
    for name, column in columns.items():
        salt = zlib.crc32(name.encode(errors="replace"))
        ranks = np.random.default_rng(salt).permutation(np.sort(column.ranks)) if shuffled else column.ranks
        hashes[name] = pd.util.hash_array(ranks.astype(np.int64) + (salt << 31))
    return hashes


def copies(columns: Mapping[str, Values]) -> Indices | None:
    """Return a number for each distinct row, unless rows repeat only as the columns' few values make them."""
    keys = sum(row_hashes(columns).values())
    chance_keys = sum(row_hashes(columns, shuffled=True).values())
    return _groups_of(keys, chance_keys, _CHANCE_EQUAL, 0)


def near_copies(columns: Mapping[str, Values], class_count: int) -> Indices | None:
    """Return groups of rows that differ only in their dates, in one column, or by a little noise."""
    hashes = row_hashes(columns)
    chance_hashes = row_hashes(columns, shuffled=True)
    keys: Any = sum(hashes.values())
    chance_keys = sum(chance_hashes.values())
    finest = sorted(columns, key=lambda name: (-len(columns[name].counts), name))[:_MOST_LEFT_OUT]
    dates = [name for name, column in columns.items() if isinstance(column.kind, Date)]
    least = _repeats(keys) + _LEAST_SHARE * len(keys)
    found = [_noisy_copies(columns)]
    for left_out in [*([name] for name in finest), dates]:
        own = keys - sum(hashes[name] for name in left_out)
        chance = chance_keys - sum(chance_hashes[name] for name in left_out)
        found.append(_groups_of(own, chance, _CHANCE_NEARLY_EQUAL, least))
    groups = merged(found)
    # Tight clusters that are whole classes are no copies.
    return groups if groups is not None and groups.max() >= max(_FEWEST_GROUPS, 3 * class_count) else None


def merged(groupings: Iterable[Indices | None]) -> Indices | None:
    """Return the groups of rows that any of these groupings connects, or None if there is none."""
    given = [groups for groups in groupings if groups is not None]
    if len(given) < 2:
        return given[0] if given else None
    rows = np.arange(len(given[0]))
    leaders = [np.unique(groups, return_index=True)[1][groups] for groups in given]
    return _components(np.tile(rows, len(given)), np.concatenate(leaders), len(rows))


def _components(first: Indices, second: Indices, size: int) -> Indices:
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), (size, size))
    return np.asarray(connected_components(links, directed=False)[1], np.intp)


def _repeats(keys: Any) -> int:
    return len(keys) - len(pd.unique(keys))


def _groups_of(keys: Any, chance_keys: Any, by_chance: float, least: float) -> Indices | None:
    repeats = _repeats(keys)
    if repeats <= least or len(keys) > _MOST_COPIES * (len(keys) - repeats):
        return None
    return pd.factorize(keys)[0] if _repeats(chance_keys) <= by_chance * repeats else None


def _noisy_copies(columns: Mapping[str, Values]) -> Indices | None:
    """Link each row to those of its neighbours that are far closer than the next."""
    measured = [
        column
        for _, column in sorted(columns.items())
        if column.numbers is not None and column.counts.max() <= _LARGEST_TIE * len(column.ranks)
    ]
    if len(measured) < _FEWEST_MEASURED or (size := len(measured[0].ranks)) ** 2 * len(measured) > _MOST_WORK:
        return None
    # Rows that agree in a coarse column are no closer than its step.
    resolution = np.linalg.norm([np.mean(column.counts[column.ranks] - 1) for column in measured]) / size / 2
    keys = sum(row_hashes(columns).values())
    _, firsts, distinct = np.unique(keys, return_index=True, return_inverse=True)
    X = np.column_stack(
        [(one.counts.cumsum() - one.counts / 2)[one.ranks[firsts]] / size for one in measured]
    )
    if len(X) < 3 * _NEIGHBOURS:
        return None
    with threadpool_limits(1, "openmp"):  # once GNU OpenMP has used threads, it hangs in a forked process
        search = NearestNeighbors(n_neighbors=_NEIGHBOURS + 1, algorithm="brute").fit(X)
        if np.mean(_close_counts(search.kneighbors(X[:_PROBES])[0], resolution) > 0) < 2 * _LEAST_SHARE:
            return None
        distances, places = search.kneighbors(X)
    rows, turns = np.nonzero(np.arange(_NEIGHBOURS + 1) <= _close_counts(distances, resolution)[:, None])
    return _components(rows, places[rows, turns], len(X))[distinct]


def _close_counts(distances: Floats, resolution: float) -> Indices:
    """Count each row's neighbours before the last gap. The first distance is to the row itself."""
    is_gap = distances[:, 2:] > _GAP * np.maximum(distances[:, 1:-1], resolution + 1e-6)
    return np.asarray((is_gap * np.arange(1, _NEIGHBOURS)).max(axis=1))
