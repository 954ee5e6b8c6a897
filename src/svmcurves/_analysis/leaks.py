"""Finding a column that gives the label away, by itself or by naming groups of rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices
from svmcurves._svm.splits import equal_rows
from svmcurves._tables.kinds import Level
from svmcurves._tables.messages import excerpt, some
from svmcurves._tables.preparer import TablePreparer

# Enough to see a leak, at a cost far below a fit's.
_ROWS = 5000
_SPARSE_COLUMNS = 500
# Of chance's disagreements. That is about 1% of the rows wrong; the best column of iris has 4%.
_LEAKING = 0.05
_FEWEST_OTHERS = 8  # rows outside the largest class; fewer are set apart by some column by luck
_FEWEST_GROUPS = 20  # a column with fewer values is a category
_FEWEST_EXPECTED = 15  # disagreements by chance; with fewer, their absence can be luck


def column_values(preparer: TablePreparer, X: Any) -> dict[str, Floats]:
    """Each column of numbers, dates or levels as one number a row. A gap is infinite."""
    preparation = preparer._preparation
    if sparse.issparse(X):
        fullest = np.argsort(-np.bincount(X.indices, minlength=X.shape[1]))[:_SPARSE_COLUMNS]
        return dict(zip((preparation.needed[j] for j in fullest), X[:, fullest].toarray().T, strict=True))
    cells = preparer._read(X, lambda _: None)
    columns = {}
    for kind in preparation.kinds:
        values = cells.columns.get(kind.name)
        if isinstance(kind, Level) and values is not None:
            columns[kind.name] = 1.0 * np.where(values.isin(kind.levels), values.codes, -1)
        elif isinstance(values, np.ndarray) and values.ndim == 1:
            columns[kind.name] = np.nan_to_num(values, nan=np.inf)
    return columns


def leak_warnings(columns: Mapping[str, Floats], classes: Indices) -> list[str]:
    """Warn of columns that give the label away."""
    rows = np.random.default_rng(0).permutation(len(classes))[:_ROWS]
    classes = classes[rows]
    if len(classes) - np.bincount(classes).max() < _FEWEST_OTHERS:
        return []
    leaks = [excerpt(name) for name, column in columns.items() if _tells(column[rows], classes)]
    if not leaks:
        return []
    return [
        f"Column {some(leaks, 4)} alone gives the label away. If it is not known before the label is, the "
        "errors here are too good to be true: drop it."
    ]


def group_warnings(columns: Mapping[str, Floats], classes: Indices) -> list[str]:
    """Warn of columns that name groups, in a table that was given none. Equal rows count once."""
    if not columns:
        return []
    rows = np.unique(equal_rows(np.column_stack(list(columns.values()))[:_ROWS]), return_index=True)[1]
    found = [excerpt(name) for name, column in columns.items() if _names_groups(column[rows], classes[rows])]
    if not found:
        return []
    return [
        f"Rows that agree in column {some(found, 3)} nearly always have one label, as one patient's visits "
        f"do. If they are related, the errors here are too hopeful: name the groups with {option('groups')}."
    ]


def _names_groups(column: Floats, classes: Indices) -> bool:
    """Whether the label is constant within the column's values, and changes from one value to the next."""
    _, places, sizes = np.unique(column, return_inverse=True, return_counts=True)
    if len(sizes) < _FEWEST_GROUPS:
        return False
    rows = np.argsort(places, kind="stable")
    rows = rows[places[rows] != sizes.argmax()]  # the commonest may stand for gaps, or for all rare levels
    differs = np.diff(classes[rows]) != 0
    is_tie = np.diff(places[rows]) == 0
    expected = differs[~is_tie].mean() * is_tie.sum()
    return bool(expected >= _FEWEST_EXPECTED and differs[is_tie].sum() <= _LEAKING * expected)


def _tells(column: Floats, classes: Indices) -> bool:
    """Whether rows that are next to each other in the column nearly always have one class."""
    order = np.argsort(column, kind="stable")
    counts = np.bincount(classes)
    differs = np.diff(classes[order]) != 0
    is_tie = column[order][1:] == column[order][:-1]
    # Between two values of a category, or where one class ends and the next begins, a change is no miss.
    is_category = np.count_nonzero(~is_tie) <= len(column) // 10
    misses = differs[is_tie].sum() if is_category else differs.sum() - (np.count_nonzero(counts) - 1)
    return bool(misses <= _LEAKING * (len(classes) - counts @ counts / len(classes)))
