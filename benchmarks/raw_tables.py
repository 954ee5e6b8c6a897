"""The model of `fit` on raw tables, beside untuned gradient boosting."""

import time
import tracemalloc
import warnings
from itertools import product

import numpy as np
import pandas as pd
from skrub import tabular_pipeline
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, geometric_mean
from benchmarks.public_tables import build
from benchmarks.workloads import table_paths
from svmcurves import TableModel, TablePreparer, read_table

TRAINING_ROWS, MOST_TEST_ROWS = 1000, 2000
SEEDS = 11, 12, 13  # the preparation was chosen on the splits 0, 1 and 2


def classifiers():
    return {"ours": TableModel(kind="classes"), "skrub": tabular_pipeline("classifier")}


def regressors():
    return {"ours": TableModel(kind="regression"), "skrub": tabular_pipeline("regressor")}


def race(tables, models, seeds):
    """Each model's mean test losses and CPU seconds, by table. Only our fit judges itself."""
    found = []
    for (name, table), seed in product(tables.items(), seeds):
        X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [TRAINING_ROWS])
        asked, truth = X.iloc[test[:MOST_TEST_ROWS]], y[test[:MOST_TEST_ROWS]]
        for kind, model in models().items():
            start = time.process_time()
            model.fit(X.iloc[train], y[train])
            row = {"table": name, "model": kind, "seconds": time.process_time() - start}
            if hasattr(model, "predict_proba"):
                chances = np.sum(model.predict_proba(asked) * (truth[:, None] == model.classes_), axis=1)
                row |= {
                    "error": 100 * np.mean(model.predict(asked) != truth),
                    "log_loss": -np.log(chances + 1e-6).mean(),
                }
            else:
                row["mae"] = np.abs(model.predict(asked) - truth).mean()
            found.append(row)
    return pd.DataFrame(found).groupby(["table", "model"]).mean().unstack()


def ratio_row(name, found, most, folds=1):
    ratios = found["ours"] / found["skrub"] / folds
    return Row(
        name, geometric_mean(ratios), at_most=most, note=f"at worst {ratios.max():.2f}, on {ratios.idxmax()}"
    )


def class_rows(tables, seeds):
    found = race(tables, classifiers, seeds)
    errors = found["error"]
    lead = errors["skrub"] - errors["ours"]
    note = (
        f"skrub {errors['skrub'].mean():.1f}; at worst {-lead.min():.1f} points behind it, on {lead.idxmin()}"
    )
    yield Row("Raw tables: mean test error, %", errors["ours"].mean(), at_most=18.3, note=note)
    yield ratio_row("Log loss over skrub's", found["log_loss"], 1)
    yield ratio_row("CPU time of the whole call, over five fits of skrub", found["seconds"], 0.5, folds=5)


def regression_rows(tables, seeds):
    yield ratio_row("MAE over skrub's", race(tables, regressors, seeds)["mae"], 1)


def growth_rows(tables):
    """On resampled rows of each table, of which the first 100,000 are ten times the first 10,000."""

    def cost(table):
        start = time.process_time()
        TablePreparer(method="learned").fit_transform(table.iloc[:, :-1], table.iloc[:, -1])
        return time.process_time() - start

    large = {name: table.sample(100_000, replace=True, random_state=0) for name, table in tables.items()}
    seconds = {name: (cost(table[:10_000]), cost(table)) for name, table in large.items()}
    slowest = max(seconds, key=lambda name: seconds[name][1])
    growth = geometric_mean([later / earlier for earlier, later in seconds.values()])
    tracemalloc.start()
    cost(large[slowest])
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    note = f"{slowest} takes longest: {seconds[slowest][1]:.1f} s and {peak:.0f} MB"
    yield Row("Preparing: time at 100,000 rows over 10,000", growth, None, 10, note)


def run(options):
    def named(paths, read):
        return {path.name.split(".")[0]: read(path) for path in paths}

    seeds = SEEDS[:1] if options.quick else SEEDS
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        raw = named(table_paths([options.raw_tables or build("build/tables") / "raw"]), read_table)
        race(dict(list(raw.items())[:1]), classifiers, seeds[:1])  # warms up
        yield from class_rows(raw, seeds)
        yield from regression_rows(named(table_paths(options.tables, has_classes=False), pd.read_csv), seeds)
        yield from growth_rows(raw)
