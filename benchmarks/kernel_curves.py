"""The theory for other kernels and for tables: its accuracy, and its cost beside simulation."""

import time
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.agreement import gap_rows, measure
from benchmarks.harness import Row
from benchmarks.workloads import standardized, tables
from svmcurves import Task, compare, kernels, learning_curve, simulate

SIZES = [200, 800, 3200]
KERNELS = (
    kernels.RBF(),
    kernels.NeuralTangent(2),
    kernels.ArcCosine(),
    kernels.Polynomial(3),
    kernels.PowerSeries([1, 3 / 20, 3 / 20**2, 1 / 20**3]),
)


def kernel_rows(trials):
    for inputs in ("gaussian", "sphere", "binary"):
        tasks = [Task.polynomial(20, (0.2, 0.8), inputs=inputs).with_kernel(kernel) for kernel in KERNELS]
        found = [measure(task, [150, 800], trials) for task in tasks]
        yield from gap_rows(f"Five kernels, N = 20, {inputs} inputs", found, (0.01, 3, 0.015, None))


def timed_simulation(task, sizes, target_se, **options):
    simulate(task, n_samples=sizes[-1], trials=1, n_jobs=1, **options)  # warms up
    start = time.process_time()
    simulate(task, n_samples=sizes, trials=8, target_se=target_se, n_jobs=1, **options)
    return time.process_time() - start


def speed_row():
    sizes = np.geomspace(20, 2000, 20).round()

    def task():  # built anew, so that its projection is timed too
        return Task.polynomial(50).with_kernel(kernels.RBF())

    start = time.process_time()
    learning_curve(task(), n_samples=sizes, theory="radial")
    ours, theirs = time.process_time() - start, timed_simulation(task(), sizes, 0.002)
    return Row(
        "RBF, N = 50, 20 points: simulation over theory",
        theirs / ours,
        100,
        note=f"{ours:.2f} s against {theirs:.0f} s",
    )


def miss_rows(title, table, targets):
    misses = 100 * (table["theory"] - table["error"]).abs()
    beyond = misses - 200 * table["se"]
    yield Row(f"{title}: mean miss, points", misses.mean(), None, targets[0], f"{len(table)} points")
    yield Row(
        f"{title}: worst miss beyond 2 s.e.", beyond.max(), None, targets[1], table["table"][beyond.idxmax()]
    )


def on_each_table(function, chosen, *more):
    """In a process for each core."""

    def quietly(table):
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
            return function(*table, *more)

    return Parallel(n_jobs=-1)(delayed(quietly)(table) for table in chosen)


def long_curves(name, X, y):
    """Default curves on up to 8,000 rows, with their CPU seconds, beside trials with other seeds."""
    X, y = standardized(X[:8000]), y[:8000]
    found = []
    for kernel, C in ((kernels.Polynomial(2), 1 / X.shape[1]), (kernels.RBF(), 1)):
        for loss in ("hinge", "logistic"):
            options = {"n_samples": SIZES, "learner": loss, "C": C, "fit_intercept": True}
            start = time.process_time()
            curve = learning_curve(Task.from_data(X, y, kernel=kernel), **options)
            seconds = time.process_time() - start
            rows = simulate(curve.task, trials=6, seed=1, n_jobs=1, **options).summary()
            se = np.hypot(rows["error_se"], curve["error_se"])
            found.append(rows.assign(table=name, se=se, theory=curve["error"], seconds=seconds, loss=loss))
    return pd.concat(found)


def table_rows(chosen):
    found = pd.concat(on_each_table(long_curves, chosen), ignore_index=True)
    yield from miss_rows("Long tables, the default curve", found, (None, 1.0))
    for loss, own in found.groupby("loss"):
        note = f"{own['table'][own['seconds'].idxmax()]}; the median is {own['seconds'].median():.1f} s"
        yield Row(f"Long tables, {loss}: seconds for three sizes, worst", own["seconds"].max(), None, 5, note)


def short_curve(name, X, y, kernel, loss):
    """On the table's first 1,200 rows."""
    task = Task.from_data(standardized(X[:1200]), y[:1200], kernel=kernel)
    options = {"learner": loss, "C": 1 if loss == "hinge" else 1 / X.shape[1], "fit_intercept": True}
    table = compare(task, n_samples=[200, 600], trials=20, n_jobs=1, **options)
    return table.assign(table=name, theory=table["error_theory"], se=table["error_se"])


def other_learner_rows(chosen):
    cases = {"RBF, hinge": (kernels.RBF(), "hinge")}
    cases |= {loss: (kernels.Polynomial(2), loss) for loss in ("squared_hinge", "logistic", "square")}
    for title, (kernel, loss) in cases.items():
        found = on_each_table(short_curve, chosen, kernel, loss)
        yield from miss_rows(f"Tables, {title}", pd.concat(found, ignore_index=True), (None, None))


def run(options):
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        yield speed_row()
        yield from kernel_rows(16 if options.quick else 40)
        if not options.quick:
            chosen = list(tables(options.tables))[::2]  # half of them, to save time
            yield from other_learner_rows(chosen)
            yield from table_rows(chosen)
