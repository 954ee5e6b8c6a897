"""Forecasts from seeded pilots of real tables, against the truth and against power laws."""

from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.forecast_baselines import held_out_error, own_curve, power_law
from benchmarks.forecast_calibration import Case, calibrate
from benchmarks.harness import Row
from benchmarks.workloads import known_errors, tables
from svmcurves._forecast.evidence import gather
from svmcurves._forecast.extrapolation import Calibration, extrapolate
from svmcurves._forecast.pilot import Pilot

# C times the number of features, the pilot's rows, and pilots for each table.
DESIGN = ((1, 200, 20), (100, 200, 20), (0.05, 200, 4), (1, 50, 10), (1, 800, 3))
TRUTH_DRAWS = {200: 30, 800: 12, 3200: 4}


def true_errors(folders, name, X, y, cost):
    """From truth.csv where a folder has them, and otherwise measured with `SVC`."""
    known = known_errors(folders).query("table == @name and c_times_features == @cost")
    if len(known):
        return known.set_index("n_samples")["error"]
    rng, errors = np.random.default_rng(0), {}
    for size, draws in TRUTH_DRAWS.items():
        if size + 500 < len(X):
            splits = (np.split(rng.permutation(len(X)), [size]) for _ in range(draws))
            errors[size] = np.mean([held_out_error(X, y, *split, cost) for split in splits])
    return pd.Series(errors)


def examine(name, X, y, truth, cost, size, seed):
    """One pilot's evidence, with 3,000 unlabelled rows, and the baselines' forecasts from the same pilot."""
    rows, pool, _ = np.split(np.random.default_rng([seed, size]).permutation(len(X)), [size, size + 3000])
    truth = truth[truth.index > size]
    if truth.empty or np.bincount(y[rows], minlength=2).min() < 2:
        return None
    options = {"degree": 2, "C": "auto" if cost == 1 else cost / X.shape[1]}
    evidence = gather(Pilot.of(X[rows], y[rows], X[pool], None), options, seed, lambda _: None)
    case = Case(name, cost, evidence, truth.index.to_numpy(), truth.to_numpy())
    baselines = {"unchanged": evidence.errors[-1]}
    if size == 200:
        curve = own_curve(X[rows], y[rows], cost, seed)
        baselines |= {f"pow{2 + floor}": power_law(curve, case.sizes, floor=floor) for floor in (False, True)}
    return case, baselines


def alone(case):
    return replace(case, evidence=replace(case.evidence, unlabelled_ambiguity=None, unlabelled_rows=0))


def score(examined):
    """A row for each pilot and size. Each table is forecast with constants fitted on the others."""
    cases = [variant for case, _ in examined for variant in (case, alone(case))]
    names = {case.table for case in cases}
    others = {name: calibrate([case for case in cases if case.table != name]) for name in names}
    rows = []
    for case, baselines in examined:
        bare = alone(case).evidence
        pooled = extrapolate(case.evidence, case.sizes, others[case.table])
        shipped = extrapolate(bare, case.sizes)
        rows.append(
            extrapolate(bare, case.sizes, others[case.table]).assign(
                table=case.table, cost=case.cost, pilot=bare.distinct, truth=case.truth, **baselines,
                unlabelled=pooled["error"], shipped=shipped["error"],
                unlabelled_covers=(pooled["low"] <= case.truth) & (case.truth <= pooled["high"]),
                shipped_covers=(shipped["low"] <= case.truth) & (case.truth <= shipped["high"]),
            )
        )  # fmt: skip
    scores = pd.concat(rows, ignore_index=True)
    for name in ("error", "unlabelled", "shipped", "unchanged", "pow2", "pow3"):
        scores[name] = 100 * (scores[name] - scores["truth"]).abs()
    covers = scores["truth"].between(scores["low"], scores["high"])
    return scores.assign(covers=covers, width=100 * (scores["high"] - scores["low"])), calibrate(cases)


def main_rows(scores):
    for size, part in scores.groupby("n_samples"):
        mean, at = part.mean(numeric_only=True), f"At {size:,}"
        note = f"{mean.error:.2f} against {mean.pow2:.2f} points"
        yield Row(f"{at}: miss over pow2's", mean.error / mean.pow2, at_most=0.9, note=note)
        yield Row(
            f"{at}: miss over pow3's", mean.error / mean.pow3, at_most=0.8, note=f"pow3 {mean.pow3:.2f}"
        )
        yield Row(f"{at}, with unlabelled rows: miss over pow2's", mean.unlabelled / mean.pow2, at_most=0.85)
        yield Row(f"{at}: % covered", 100 * mean.covers, 85, 95, f"{mean.width:.1f} points wide")
        yield Row(f"{at}, with unlabelled rows: % covered", 100 * mean.unlabelled_covers, 85, 95)
    worst = scores.groupby("table")["error"].mean().nlargest(4)
    note = ", ".join(f"{name} {miss:.1f}" for name, miss in worst.items())
    yield Row("Worst tables: miss in points", worst.iloc[0], note=note)
    mean = scores.mean(numeric_only=True)
    note = f"{100 * mean.shipped_covers:.0f}% covered"
    yield Row("With the package's own constants: miss over pow2's", mean.shipped / mean.pow2, note=note)


def run(options):
    data = {name: (X, y) for name, X, y in tables(options.tables)}
    design = [(1, 200, 2)] if options.quick else DESIGN
    keys = [(name, cost) for name in data for cost in {cost for cost, _, _ in design}]
    with Parallel(n_jobs=-1) as parallel:
        found = parallel(delayed(true_errors)(options.tables, name, *data[name], cost) for name, cost in keys)
        truth = dict(zip(keys, found, strict=True))
        examined = parallel(
            delayed(examine)(name, *data[name], truth[name, cost], cost, size, seed)
            for cost, size, count in design
            for name in data
            for seed in range(count)
        )
    scores, fitted = score([one for one in examined if one is not None])
    usual = (scores["cost"] == 1) & (scores["pilot"] == 200)
    yield from main_rows(scores[usual])
    for (cost, pilot), part in scores[~usual].groupby(["cost", "pilot"]):
        mean = part.mean(numeric_only=True)
        peers = [f"{name} {mean[name]:.2f}" for name in ("pow2", "pow3", "unchanged") if pd.notna(mean[name])]
        note = f"{', '.join(peers)}; {100 * mean.covers:.0f}% covered, {mean.width:.1f} wide"
        yield Row(f"Pilots of {pilot} at {cost:g} times the default C: miss in points", mean.error, note=note)
    drift = np.abs(
        np.r_[fitted.trend, fitted.spread] - np.r_[Calibration().trend, Calibration().spread]
    ).max()
    yield Row("Constants fitted on all tables: distance from the package's", drift, note=str(fitted))
