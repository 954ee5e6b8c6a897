"""Matching a new table's columns to those that a model was fitted on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from svmcurves._tables.labelled import refuse_missing
from svmcurves._tables.preparer import Encoding, TablePreparer
from svmcurves._tables.source import check_size, excerpt
from svmcurves._tables.table import Table


@dataclass(frozen=True)
class Expected:
    encoding: Encoding
    layout: tuple[str, ...]  # the training table's columns, in order
    label: str
    fills_missing: bool
    has_names: bool  # False for a model fitted on an array


def expected_columns(model: Any) -> Expected:
    first = model[0] if isinstance(model, Pipeline) else model
    if isinstance(first, TablePreparer):
        return Expected(first.encoding_, tuple(first.columns), first.label, not first.refuse_missing, True)
    has_names = hasattr(first, "feature_names_in_")
    names = (
        tuple(first.feature_names_in_)
        if has_names
        else tuple(f"x{j + 1}" for j in range(first.n_features_in_))
    )
    return Expected(Encoding(names, {}), (*names, "label"), "label", False, has_names)


def match_columns(
    table: Table, expected: Expected, label: str | None, note: Callable[[str], None]
) -> tuple[Any, int | None]:
    """The model's input, and the place of the labels if the table has them."""
    encoding = expected.encoding
    needed = [*encoding.numeric, *encoding.levels]
    label_place = table.find(expected.label) if label is None else table.column(label, "label")
    if table.is_libsvm:
        return _finish(_from_libsvm(table, needed, note), expected), 0
    anonymous = not expected.has_names or needed[0].startswith("column ")
    if not table.has_header or (anonymous and any(table.find(name) is None for name in needed)):
        table, label_place = _by_position(table, expected, label_place if label or table.has_header else None)
        note("The columns are matched by position, since there are no names to go by.")
    places = {name: place for name in needed if (place := table.find(name)) is not None}
    if absent := [excerpt(name) for name in needed if name not in places]:
        raise table.fault(
            None, f"the model needs the columns {', '.join(absent[:10])}, which the table lacks."
        )
    frame = table.frame(list(places.values()), {places[name] for name in encoding.levels}, infer=False)
    frame.columns = needed
    if not expected.fills_missing:
        refuse_missing(table, frame)
    elif gaps := int(frame[list(encoding.numeric)].isna().to_numpy().sum()):
        note(f"Missing numbers ({gaps:,}) were filled with the training table's means.")
    for remark in encoding.unseen(frame):
        note(remark)
    return _finish(frame, expected), label_place


def _finish(frame: pd.DataFrame, expected: Expected) -> Any:
    return frame if expected.has_names else frame.to_numpy()


def _by_position(table: Table, expected: Expected, label_place: int | None) -> tuple[Table, int | None]:
    """Name the columns as in the training table, with or without its labels."""
    names = [name for name in expected.layout if name != expected.label]
    if len(table.names) == len(expected.layout):
        label_place = expected.layout.index(expected.label) if label_place is None else label_place
        names.insert(label_place, expected.label)
    elif len(table.names) != len(names):
        raise table.fault(
            None,
            f"columns must be matched by position, but there are {len(table.names)}, and the model needs "
            f"{len(names)}, or one more for labels. Use the training table's layout.",
        )
    return replace(table, names=names), label_place


def _from_libsvm(table: Table, needed: list[str], note: Callable[[str], None]) -> pd.DataFrame:
    """An index that the file never uses is a column of zeros. The model fixes the base and the width."""
    by_index = all(name[:1] == "x" and name[1:].isdecimal() for name in needed)
    sources = [table.find(name if by_index else f"x{j + 1}") for j, name in enumerate(needed)]
    check_size(table.path, len(table.cells), len(needed))
    values = np.zeros((len(table.cells), len(needed)))
    for j, source in enumerate(sources):
        if source is not None:
            values[:, j] = table.cells[:, source]
    unused = sorted(set(np.flatnonzero(table.cells.any(axis=0)).tolist()) - {0, *sources})
    if unused and table.names[unused[0]] == "x0":
        raise table.fault(
            int(np.flatnonzero(table.cells[:, 1])[0]),
            "index 0 appears, but the model's columns count from 1. Renumber the file.",
        )
    if unused:
        note(
            f"{len(unused)} features that the model was not fitted on are ignored; the first is "
            f"{table.names[unused[0]]}."
        )
    return pd.DataFrame(values, columns=needed)
