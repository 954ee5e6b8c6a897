"""`read_table` against `pandas.read_csv`, which is told the separator and the decimal mark.

Both get one thread.
"""

import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
from sklearn.pipeline import make_pipeline

from benchmarks.harness import Row, best_time, in_new_process
from svmcurves import SVC, TablePreparer, read_table, save_model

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


def scoring_row(folder):
    """A million rows, each with its own remark of seven words."""
    rng = np.random.default_rng(0)
    words = np.array([a + b + c + "er" for a in "bcdfghklm" for b in "aeiou" for c in "lmnprstv"], object)
    table = pd.DataFrame({"remark": list(map(" ".join, rng.choice(words, (1_000_000, 7))))})
    table["amount"] = rng.normal(size=len(table)).round(2)
    table[:300].assign(label=table["amount"] > 0).to_csv(folder / "train.csv", index=False)
    table.to_csv(folder / "new.csv", index=False)
    save_model(fit_text_model(read_table(folder / "train.csv")), folder / "model")
    arguments = ["predict", str(folder / "model"), str(folder / "new.csv"), "--out", str(folder / "out.csv")]
    start = time.perf_counter()
    status, peak = in_new_process(f"from svmcurves._cli import main; result = main({arguments})")
    assert status == 0
    note = f"{time.perf_counter() - start:.0f} s"
    return Row("Scoring a million rows with a text column: peak MB", peak, at_most=1000, note=note)


def fit_text_model(table):
    return make_pipeline(TablePreparer(method="learned"), SVC()).fit(
        table[["remark", "amount"]], table["label"]
    )


def run(options):
    pyarrow.set_cpu_count(1)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "table.csv")
        for name, frame, form in files():
            frame.to_csv(path, index=False, **form)
            readers = read_table, partial(on_one_thread, **form)
            ours, theirs = (best_time(partial(reader, path), 2)[0] for reader in readers)
            yield Row(
                f"{ROWS:,} rows, {name}: time over pandas'", ours / theirs, at_most=2, note=f"{ours:.2f} s"
            )
        yield scoring_row(Path(folder))
