"""The README's figures. Each target here is a floor, and the run fails below it."""

import warnings

import numpy as np
import sklearn.svm
from threadpoolctl import threadpool_limits

from benchmarks import agreement, random_fits, raw_tables, tuning
from benchmarks.forecast_accuracy import tuned_rows
from benchmarks.harness import Row, geometric_mean
from benchmarks.public_tables import build
from benchmarks.workloads import noisy_problem, table_paths
from svmcurves import SVCCV, SVRCV, read_table

EVERY_TABLE = 4  # of the classification tables, since a grid search takes up to a minute on one
RANDOM_PROBLEMS = 40


def speed_row(name, ratios, floor):
    note = f"{len(ratios)} workloads, at worst {min(ratios):.3g}"
    return Row(f"{name}: speed-up", geometric_mean(ratios), floor, note=note, chart=(name, np.array(ratios)))


def tuning_rows(name, jobs, tuned, peer, floor):
    results = tuning.race(jobs, tuned, peer, tuning.usual_grid)
    yield speed_row(name, results["peer", "seconds"] / results["walk", "seconds"], floor)
    yield tuning.regret_row(name, results, "walk", 1.0)


def run(options):
    classes, quantities = table_paths(options.tables), table_paths(options.tables, has_classes=False)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        SVCCV().fit(*noisy_problem(1000))  # warms up
        jobs = [tuning.Job.of(path, 1500) for path in classes[::EVERY_TABLE]]
        yield from tuning_rows("SVCCV", jobs, SVCCV(), sklearn.svm.SVC(), 35)
        jobs = [tuning.Job.of(path, 1000) for path in quantities]
        yield from tuning_rows("SVRCV", jobs, SVRCV(epsilons=[0.1]), sklearn.svm.SVR(), 35)

        random_fits.load_every_path()
        for kind, paths in ("SVC", classes), ("SVR", quantities):
            drawn = (
                random_fits.draw(seed, paths, kind == "SVR") for seed in random_fits.SEEDS[:RANDOM_PROBLEMS]
            )
            yield speed_row(kind, [random_fits.speed_up(kind, *problem)[0] for _, *problem in drawn], 2.5)

        paths = table_paths([options.raw_tables or build("build/tables") / "raw"])
        tables = {path.name.split(".")[0]: read_table(path) for path in paths}
        errors = raw_tables.race(tables, raw_tables.classifiers, raw_tables.SEEDS[:1])["error"]
        behind = errors["ours"] - errors["skrub"]
        note = (
            f"{errors['ours'].mean():.1f}% against {errors['skrub'].mean():.1f}%; at worst {behind.max():.1f}"
        )
        yield Row("fit on raw tables: points of error behind skrub", behind.mean(), None, 1, note)

        yield next(agreement.polynomial_rows(16))
        for row in tuned_rows():
            if row.name.endswith("power law's") and row.at_most:
                yield Row(row.name, row.value, None, 0.95, row.note)
