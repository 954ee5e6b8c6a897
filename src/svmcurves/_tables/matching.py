"""Reading a new table by the columns that a model was fitted on."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from svmcurves._core.options import option
from svmcurves._tables.kinds import Level
from svmcurves._tables.libsvm import SparseRows
from svmcurves._tables.messages import excerpt, fault, some
from svmcurves._tables.preparation import Cells, Preparation
from svmcurves._tables.preparer import TablePreparer
from svmcurves._tables.reading import Hints, check_size
from svmcurves._tables.table import Table


@dataclass(frozen=True)
class Expected:
    """What a model needs of a new table, and the part of the model that follows its preparation."""

    preparation: Preparation
    head: Any
    layout: tuple[str, ...]  # the training table's columns, in order
    label: str
    fills_missing: bool
    has_names: bool  # False for a model fitted on an array
    takes_sparse: bool
    is_from_file: bool = False
    is_exact: bool = False  # whether labels and levels are compared as typed

    @classmethod
    def of(cls, model: Any) -> "Expected":
        first = model[0] if isinstance(model, Pipeline) else model
        if isinstance(first, TablePreparer):
            label = first._label or "label"
            return cls(
                first._preparation,
                head=Pipeline(model.steps[1:]),
                layout=first._layout if label in first._layout else (*first._layout, label),
                label=label,
                fills_missing=not first.refuse_missing,
                has_names=True,
                takes_sparse=first._preparation.is_sparse,
                is_from_file=bool(first.columns),
                is_exact=first._is_exact,
            )
        has_names = hasattr(first, "feature_names_in_")
        names = first.feature_names_in_ if has_names else [f"x{j + 1}" for j in range(first.n_features_in_)]
        takes_sparse = not has_names and not getattr(first, "with_mean", False)
        return cls(
            Preparation.of_numbers(names), model, (*names, "label"), "label", False, has_names, takes_sparse
        )

    @property
    def hints(self) -> Hints:
        needed = self.preparation.needed
        known = {level for kind in self.preparation.kinds if isinstance(kind, Level) for level in kind.known}
        return Hints(self.layout, known, needed[0] if len(needed) == 1 else None)

    def inputs(self, cells: Cells | Any) -> Iterator[Any]:
        """What the `head` takes, a chunk of rows at a time."""
        preparation = self.preparation
        has_names = hasattr(self.head, "feature_names_in_")
        for chunk in preparation.chunks(cells):
            X = preparation.features(chunk)
            yield (
                pd.DataFrame(X, columns=preparation.names, copy=False)
                if has_names and isinstance(cells, Cells)
                else X
            )


def match_columns(
    table: Table, expected: Expected, label: str | None, extras: Collection[int]
) -> tuple[Table, Cells, int | None]:
    """The table under the model's names, its values, and the place of any labels.

    `extras` may be no features.
    """
    needed = expected.preparation.needed
    label_place = table.find(expected.label) if label is None else table.column(label, "label")
    numbered = all(name.removeprefix("column ").isdecimal() for name in needed)
    is_nameless = (numbered or not expected.has_names) and None in map(table.find, needed)
    counts_from_zero = not expected.has_names and table.find("x0") is not None
    if not table.has_header or is_nameless or counts_from_zero:
        known = label_place if label or table.has_header else None
        table, label_place = _by_position(table, expected, known, extras)
        table.note("The columns are matched by position, since there are no names to go by.")
    cells = expected.preparation.read(table)
    gaps = expected.preparation.gaps(cells)
    if not expected.fills_missing:
        Cells({name: cells.columns[name] for name in needed}, len(cells)).refuse_missing(table)
    elif gaps:
        listed = some(
            f"{'all' if count == len(cells) > 1 else f'{count:,}'} in {excerpt(name)}"
            for name, count in sorted(gaps.items(), key=lambda gap: -gap[1])
        )
        table.note(
            f"Missing numbers ({sum(gaps.values()):,}) were filled with the training table's means: {listed}."
        )
    return table, cells, label_place


def _by_position(
    table: Table, expected: Expected, label_place: int | None, extras: Collection[int]
) -> tuple[Table, int | None]:
    """Name the columns as in the training table, with or without its labels, or as the model's own."""
    unlabelled = tuple(name for name in expected.layout if name != expected.label)
    layouts = [expected.layout, unlabelled]
    for own in ({kind.name for kind in expected.preparation.kinds}, set(expected.preparation.needed)):
        used = tuple(name for name in expected.layout if name in own)
        layouts += [used, (*used, expected.label)]
    for skipped in (table.index_columns, [*table.index_columns, *extras]):
        places = [j for j in range(len(table.names)) if j not in skipped]
        for layout in layouts:
            if len(layout) != len(places):
                continue
            names = [name for name in layout if name != expected.label]
            if expected.label in layout and label_place not in places:
                label_place = places[layout.index(expected.label)]
            if len(names) < len(places):
                places.remove(label_place)  # type: ignore[arg-type]
            return replace(table, names=names, columns=[table.columns[j] for j in places]), label_place
    raise table.fault(
        None,
        f"columns must be matched by position, but there are {len(table.names)}, and the model needs "
        f"{len(unlabelled)}, or one more for labels. Use the training table's layout, or if line "
        f"{table.lines[0]} holds names, pass {option('header', True)}.",
    )


def match_sparse(rows: SparseRows, expected: Expected, note: Callable[[str], None]) -> Any:
    """An index that the file never uses is a column of zeros. The model fixes the base and the width."""
    needed = [kind.name for kind in expected.preparation.kinds]
    by_index = all(name[:1] == "x" and name[1:].isdecimal() for name in needed)
    places = pd.Index(needed if by_index else [f"x{j + 1}" for j in range(len(needed))]).get_indexer(
        rows.names
    )
    cells = rows.values.tocoo()
    unused = np.flatnonzero((places[cells.col] < 0) & (cells.data != 0))
    strangers = [rows.names[j] for j in np.unique(cells.col[unused])[:1]]
    if strangers == ["x0"]:
        line = rows.lines[cells.row[unused][cells.col[unused] == 0].min()]
        raise fault(
            rows.path, line, "index 0 appears, but the model's columns count from 1. Renumber the file."
        )
    if strangers:
        note(
            f"{len(np.unique(cells.col[unused]))} features that the model was not fitted on are ignored; "
            f"the first is {excerpt(strangers[0])}."
        )
    kept, shape = places[cells.col] >= 0, (cells.shape[0], len(needed))
    matrix = sparse.csr_array((cells.data[kept], (cells.row[kept], places[cells.col[kept]])), shape)
    if expected.takes_sparse:
        return matrix
    check_size(rows.path, *shape)
    frame = pd.DataFrame(matrix.toarray(), columns=needed)
    return expected.preparation.read(Table.of_frame(rows.path, frame, note))
