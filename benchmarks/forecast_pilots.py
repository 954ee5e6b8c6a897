"""Seeded pilots of real tables and of pure noise, each with its evidence, its baselines' curve and the truth.

They take most of the forecast benchmark's time, so they are kept in build/pilots. Delete that folder after a
change to what `gather` returns.
"""

from dataclasses import dataclass

import numpy as np
from joblib import Memory, Parallel, delayed

from benchmarks.forecast_baselines import held_out, losses, own_curve
from benchmarks.workloads import known_errors, tables
from svmcurves._forecast.evidence import Evidence, gather
from svmcurves._forecast.metric import Metric
from svmcurves._forecast.pilot import Pilot
from svmcurves._forecast.setting import Setting

SIZES = np.array([800, 3200])
TRUTH_DRAWS, TEST_ROWS = {200: 24, 800: 12, 3200: 4}, 4000
MEMORY = Memory("build/pilots", verbose=0)


@dataclass(frozen=True)
class Design:
    kind: str  # of table: "two", "many" or "noise"
    pilots: int  # for each table
    kernel: str = "polynomial"
    balanced: bool = False
    cost: float = 1  # C over its default
    rows: int = 200


DESIGNS = (
    Design("two", 20),
    Design("two", 20, balanced=True),
    Design("two", 20, kernel="rbf"),
    Design("many", 20),
    Design("noise", 10),
    Design("two", 4, cost=100),
    Design("two", 4, cost=0.05),
    Design("two", 6, rows=50),
    Design("two", 2, rows=800),
    Design("many", 5, kernel="rbf"),
    Design("many", 5, balanced=True),
    Design("noise", 3, kernel="rbf"),
    Design("noise", 3, balanced=True),
    Design("many", 6, rows=100),
    Design("many", 2, rows=800),
)


@dataclass(frozen=True, eq=False)
class Case:
    table: str
    design: Design
    rarest: float  # the table's smallest class share
    metric: Metric
    evidence: Evidence
    sizes: np.ndarray
    truth: np.ndarray  # an error, or 1 − AUC
    curve: np.ndarray | None  # the baselines'
    warnings: tuple


def noise_tables():
    rng = np.random.default_rng(0)
    for width in (5, 20):
        for shares in ((0.5, 0.5), (0.7, 0.3), (0.9, 0.1), (0.4, 0.3, 0.2, 0.1)):
            yield (
                f"noise {width} {shares}",
                rng.standard_normal((8000, width)),
                rng.choice(len(shares), 8000, p=shares),
            )


def true_losses(name, X, y, size, setting):
    rng = np.random.default_rng([0, size])
    splits = [
        np.split(rng.permutation(len(X)), [size, size + TEST_ROWS])[:2] for _ in range(TRUTH_DRAWS[size])
    ]
    return losses([held_out(X, y, *split, **setting) for split in splits])


def examine(name, X, y, size, seed, setting):
    """One pilot's evidence, with 1,000 unlabelled rows, and the baselines' curve from the same pilot."""
    rows, pool, _ = np.split(np.random.default_rng([seed, size]).permutation(len(X)), [size, size + 1000])
    if np.count_nonzero(np.bincount(y[rows]) > 1) < 2:
        return None
    pilot = Pilot.of(X[rows], y[rows], X[pool])
    C = "auto" if setting["cost"] == 1 else setting["cost"] / X.shape[1]
    ours = Setting.of(2, C, setting["kernel"], "balanced" if setting["balanced"] else None)
    curves = own_curve(X[rows], y[rows], seed, **setting) if size == 200 and "noise" not in name else {}
    return gather(pilot, ours, Metric, seed), curves, pilot.warnings


def cases(folders, designs):
    data = {
        "two": list(tables(folders)),
        "many": list(tables(folders, many_classes=True)),
        "noise": list(noise_tables()),
    }
    known = known_errors(folders).set_index(["table", "c_times_features", "n_samples"])["error"]
    measure, look = (MEMORY.cache(function, ignore=["X", "y"]) for function in (true_losses, examine))
    for design in designs:
        setting = {"kernel": design.kernel, "cost": design.cost, "balanced": design.balanced}
        sizes = np.array([size for size in TRUTH_DRAWS if design.rows < size <= 16 * design.rows])
        used = data[design.kind]
        with Parallel(n_jobs=-1) as parallel:
            truths = iter(
                parallel(delayed(measure)(*table, int(size), setting) for table in used for size in sizes)
            )
            found = iter(
                parallel(
                    delayed(look)(*table, design.rows, seed, setting)
                    for table in used
                    for seed in range(design.pilots)
                )
            )
        for name, _, y in used:
            truth = [next(truths) for _ in sizes]
            if design.kernel == "polynomial" and not design.balanced:
                for size, one in zip(sizes, truth, strict=True):
                    one["error"] = known.get((name, design.cost, size), one["error"])
            for evidence, curves, warnings in filter(None, [next(found) for _ in range(design.pilots)]):
                for metric in Metric:
                    if metric is not Metric.AUC or y.max() == 1:
                        values, rarest = (
                            np.array([one[metric] for one in truth]),
                            np.bincount(y).min() / len(y),
                        )
                        yield Case(
                            name,
                            design,
                            rarest,
                            metric,
                            evidence[metric],
                            sizes,
                            values,
                            curves.get(metric),
                            warnings,
                        )
