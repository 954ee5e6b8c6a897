"""`read_table` against `pandas.read_csv`, which is told the separator and the decimal mark."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Row, best_time
from svmcurves import read_table

ROWS = 200_000


def files():
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.standard_normal((ROWS, 20))).add_prefix("x")
    label = rng.choice(["yes", "no"], ROWS)
    narrow = numbers.iloc[:, :5].round(3)
    mixed = narrow.mask(rng.random(narrow.shape) < 0.05).assign(
        id=[f"P{row}" for row in range(ROWS)], ward=rng.choice(["north", "south", "east"], ROWS), label=label
    )
    yield "20 columns of 17 digits", numbers.assign(label=label), {}
    yield "5 short columns", narrow.assign(label=label), {}
    yield "gaps, text and an identifier", mixed, {}
    yield "the same with semicolons and decimal commas", mixed, {"sep": ";", "decimal": ","}


def on_one_thread(path, **form):
    """pandas 3.1 reads a path on all cores, and an open file on one."""
    with path.open("rb") as file:
        return pd.read_csv(file, **form)


def run(options):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "table.csv")
        for name, frame, form in files():
            frame.to_csv(path, index=False, **form)
            readers = read_table, partial(pd.read_csv, **form), partial(on_one_thread, **form)
            ours, theirs, serial = (best_time(partial(reader, path), 2)[0] for reader in readers)
            note = f"{ours:.2f} s; {ours / serial:.1f} times pandas on one thread"
            yield Row(f"{ROWS:,} rows, {name}: time over pandas'", ours / theirs, at_most=3, note=note)
