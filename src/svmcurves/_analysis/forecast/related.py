"""Noticing rows that are nearly equal, such as replicates or one patient's visits."""

import numpy as np
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices
from svmcurves._tables.prepare.standardizer import Standardizer

_JUDGED_ROWS, _NEIGHBOURS = 500, 20
_GAP = 3  # from one neighbour's distance to the next's. Independent rows have it at most half the time
_NEARBY = 5  # places in the file
_FEWEST_COLUMNS = 4  # that are not 0/1; with fewer, levels or sorting by one column look like relatives


def related_warnings(X: Floats, content: Indices) -> list[str]:
    """X is in the file's order. Equal rows have one number in `content`, and are dealt with elsewhere."""
    rows = Standardizer.of(X)(X[np.sort(np.unique(content, return_index=True)[1])])
    measured = sum(len(np.unique(column[:_JUDGED_ROWS])) > 2 for column in rows.T)
    if len(rows) < 2 * _NEIGHBOURS or measured < 2:
        return []
    asked = np.arange(0, len(rows), len(rows) // _JUDGED_ROWS + 1)
    with threadpool_limits(1, "openmp"):  # once GNU OpenMP has used threads, it hangs in a forked process
        distances, places = NearestNeighbors(n_neighbors=_NEIGHBOURS + 1).fit(rows).kneighbors(rows[asked])
    share = np.mean((distances[:, 2:] > _GAP * distances[:, 1:-1]).any(axis=1))
    if measured >= _FEWEST_COLUMNS:
        by_chance = 4 * _NEARBY / len(rows)  # for a file that is sorted by two classes
        share = max(share, np.mean(np.abs(places[:, 1] - asked) <= _NEARBY) - by_chance)
    return [
        "Many rows are nearly equal to others, as replicates or one patient's visits are. If they are "
        f"related, the errors here are too hopeful: name the groups with {option('groups')}."
    ] * bool(share > 0.5)
