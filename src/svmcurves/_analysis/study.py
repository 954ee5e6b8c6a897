"""A labelled table once its columns have their roles: the rows to fit, and the way to hold some out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from svmcurves._analysis.roles import leaks, relatives
from svmcurves._analysis.roles.columns import Values, identifier_reason, subject_column, time_column
from svmcurves._analysis.training.dataset import Dataset
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices
from svmcurves._svm.splits import equal_rows, fifths
from svmcurves._tables.cells import is_missing_number, is_number
from svmcurves._tables.column import Column
from svmcurves._tables.kinds import ColumnKind, Level, Number, Text, Vector
from svmcurves._tables.kinds.number import is_identifier_name
from svmcurves._tables.labelled import Labelled
from svmcurves._tables.messages import amount, excerpt, lines_named, some
from svmcurves._tables.preparation import Cells, read_training

_SPARSE_COLUMNS = 500  # the fullest are checked for a leak


class Role(NamedTuple):
    name: str  # "feature", "identifier", "subject" or "time"
    reason: str = ""
    is_found: bool = False  # by a rule, and not named by the user


@dataclass(frozen=True, eq=False)
class Study:
    """The datasets have their rows in an order of their own, so that the table's order has no effect."""

    data: Labelled
    cells: Any  # of every row of the table, as read
    roles: dict[str, Role]
    classes: Any  # their labels in sorted order; a quantity has none
    rows: Indices  # each dataset row's place in the table
    new: Dataset  # for rows of new subjects; the subject is no feature
    known: Dataset | None  # for further rows of known subjects, if there are subjects
    has_relatives: bool  # whether rows that nearly repeat are held out together

    def column_with(self, role: str) -> str | None:
        return next((name for name, own in self.roles.items() if own.name == role), None)


def study_of(
    data: Labelled,
    *,
    use: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    sorts: bool = True,
) -> Study:
    """Give each column its role. If it `sorts`, the features come in the order of their names."""
    rows, labels = _usable_rows(data)
    classes, outcomes = _numbered(labels) if data.has_classes else (labels[:0], labels)
    if data.sparse_rows is not None:
        return _sparse_study(data, rows, classes, outcomes, ",".join(use).split(","))
    table = data.table
    plain = table.places(use, "use")
    named = {"subject": _named_column(data, group, "group"), "time": _named_column(data, time, "time")}
    places = sorted({*data.places, *(table.column(name, "group") for name in named.values() if name)})
    # An identifier such as 279a among numbers is no typing error.
    codes = [j for j in places if is_identifier_name(table.names[j]) or table.names[j] == named["subject"]]
    text = [*data.text, *(j for j in codes if _has_letters(table.columns[j]))]
    kinds, cells = read_training(table, places, text, plain)
    if sorts:
        kinds.sort(key=lambda kind: (kind.rank, kind.name))
    labelled = cells if len(rows) == len(cells) else cells[rows]
    columns = {kind.name: Values(kind, labelled.columns[kind.name]) for kind in kinds}
    used = {table.names[place] for place in plain}
    roles = _roles(columns, named, used, len(classes))
    subject = next((name for name, role in roles.items() if role.name == "subject"), None)
    timed = next((name for name, role in roles.items() if role.name == "time"), None)
    offered = {table.names[place] for place in data.places}
    features = {
        name: columns[name]
        for name, role in roles.items()
        if role.name in ("feature", "time") and name in offered
    }
    if not features:
        raise DataError(
            f"No column is left as a feature, once {option('group')} and {option('drop')} have theirs."
        )

    informative = features if subject is None else features | {subject: columns[subject]}
    order, class_ranks = _own_order(sum(relatives.row_hashes(informative).values()), outcomes, len(classes))
    repeated_ids = (columns[name].ranks for name, role in roles.items() if role.name == "identifier")
    copies = relatives.merged(
        [relatives.copies(informative), *(one for one in repeated_ids if _repeats_a_little(one))]
    )
    near_copies = None if subject else relatives.near_copies(features, len(classes))
    times = None if timed is None else _times(columns[timed])[order]

    def dataset(own: dict[str, Values], groups: Indices | None, times: Floats | None) -> Dataset:
        own_cells = Cells({name: column.cells[order] for name, column in own.items()}, len(order))
        numbers = np.arange(len(order)) if groups is None else pd.factorize(groups[order])[0]
        return Dataset(
            [one.kind for one in own.values()], own_cells, outcomes[order], class_ranks, numbers, times
        )

    known = None
    if subject is None:
        new = dataset(features, relatives.merged([copies, near_copies]), times)
    else:
        place = table.column(subject, "group")
        level = Level.of(table, place, None)
        subjects = Values(level, level.read(table, place)[rows])
        new = dataset(features, relatives.merged([copies, subjects.ranks]), None)
        known = dataset(features | {subject: subjects}, copies, times)
    suspects = {name: one for name, one in features.items() if name not in {*used, timed}}
    if len(features) > 1:
        ranks = {
            name: one.ranks[order[: leaks.LEAK_ROWS]]
            for name, one in suspects.items()
            if _is_ordered(one.kind)
        }
        _refuse_leaks(ranks, new, times)
    return Study(data, cells, roles, classes, rows[order], new, known, near_copies is not None)


def _sparse_study(data: Labelled, rows: Indices, classes: Any, outcomes: Any, used: Sequence[str]) -> Study:
    assert data.sparse_rows is not None
    X = data.sparse_rows[rows]
    names = [name for name in data.layout if name != data.label]
    groups = equal_rows(X)
    order, class_ranks = _own_order(pd.util.hash_array(groups), outcomes, len(classes))
    dataset = Dataset(list(map(Number, names)), X[order], outcomes[order], class_ranks, groups[order])
    fullest = np.argsort(-np.bincount(X.indices, minlength=X.shape[1]))[:_SPARSE_COLUMNS]
    columns = dataset.rows[: leaks.LEAK_ROWS][:, fullest].toarray().T
    suspects = {names[j]: column for j, column in zip(fullest, columns, strict=True) if names[j] not in used}
    _refuse_leaks(suspects, dataset, None)
    return Study(data, X, {}, classes, rows[order], dataset, None, has_relatives=False)


def _usable_rows(data: Labelled) -> tuple[Indices, Any]:
    """Return the places and the labels of the rows that have one, but for a quantity's typing errors."""
    rows = np.flatnonzero(data.has_label)
    if data.has_classes or not (is_stray := leaks.strays(data.labels)).any():
        return rows, data.labels
    data.table.note(
        f"In column {excerpt(data.label)}, {some(map(amount, np.unique(data.labels[is_stray])), 3)} lies "
        "over ten times as far out as any other value. It is taken for a typing error, and left out: "
        f"{lines_named(data.table.lines[rows[is_stray]])}."
    )
    return rows[~is_stray], data.labels[~is_stray]


def _has_letters(column: Column) -> bool:
    return not column.is_parsed and not all(
        is_number(one) or is_missing_number(one) for one in column.words[1]
    )


def _numbered(labels: Any) -> tuple[Any, Indices]:
    codes, classes = pd.factorize(labels, sort=True)
    return classes, codes


def _named_column(data: Labelled, name: str | None, given_as: str) -> str | None:
    if name is None:
        return None
    found = data.table.names[data.table.column(name, given_as)]
    if found == data.label:
        raise data.table.fault(
            None, f"{option(given_as)} names the labels' column, {excerpt(found)}. Choose another."
        )
    return found


def _roles(
    columns: dict[str, Values], named: dict[str, str | None], used: set[str], class_count: int
) -> dict[str, Role]:
    """Identifiers go first, then the time, then the subject. No rule takes the last feature."""
    roles = {name: Role("feature", "you named it" if name in used else "") for name in columns}
    roles |= {name: Role(role, "you named it") for role, name in named.items() if name is not None}

    def free() -> dict[str, Values]:
        return {name: one for name, one in columns.items() if roles[name] == Role("feature")}

    def can_spare_one() -> bool:
        return sum(role.name in ("feature", "time") for role in roles.values()) > 1

    for name, column in sorted(free().items()):
        if (reason := identifier_reason(column)) and can_spare_one():
            roles[name] = Role("identifier", reason, is_found=True)
    context = free() | {name: columns[name] for name in (named["time"], *used) if name in columns}
    if named["time"] is None and (time := time_column(free())) is not None:
        roles[time] = Role("time", "it says when each row was recorded", is_found=True)
    if (
        named["subject"] is None
        and can_spare_one()
        and (found := subject_column(context, free(), class_count))
    ):
        roles[found[0]] = Role("subject", found[1], is_found=True)
    return roles


def _repeats_a_little(ranks: Indices) -> bool:
    """Whether some rows share an identifier. Many that share one just lack it."""
    return 1 < int(np.bincount(ranks).max()) <= 3


def _times(column: Values) -> Floats:
    """A row without a time counts as the earliest, so it is never held out."""
    if not isinstance(column.cells, np.ndarray) or column.cells.ndim > 1:
        name = excerpt(column.kind.name)
        raise DataError(f"{option('time')} needs dates or numbers, and column {name} holds neither.")
    return np.nan_to_num(column.cells, nan=-np.inf, neginf=-np.inf)


def _own_order(keys: Any, outcomes: Any, class_count: int) -> tuple[Indices, Indices]:
    """Return a random order of the rows and an order of the classes, which both follow from the content."""
    class_ranks = np.zeros(0, np.intp)
    if class_count:
        sums = np.zeros(class_count, np.uint64)
        np.add.at(sums, outcomes, keys)
        class_ranks = np.argsort(np.lexsort((sums, -np.bincount(outcomes))))
    ranks = class_ranks[outcomes] if class_count else pd.factorize(outcomes, sort=True)[0]
    keys = pd.util.hash_array(keys + ranks.astype(np.uint64))
    turns = (
        pd.Series(keys).groupby(keys).cumcount().to_numpy(np.uint64)
    )  # so that copies do not stand together
    return np.argsort(pd.util.hash_array(keys + turns), kind="stable"), class_ranks


def _is_ordered(kind: ColumnKind) -> bool:
    return not isinstance(kind, Text | Vector)


def _refuse_leaks(columns: dict[str, Any], dataset: Dataset, times: Floats | None) -> None:
    first = slice(leaks.LEAK_ROWS)
    classes = dataset.outcomes[first] if dataset.class_count else fifths(dataset.outcomes[first])
    found = leaks.leaks(columns, classes, dataset.groups[first], None if times is None else times[first])
    if found:
        names = ",".join(found)
        raise DataError(
            f"{leaks.accusation(found)} If it is not known before the label is, leave it out with "
            f"{option('drop', names)}. If it is, pass {option('use', names)}."
        )
