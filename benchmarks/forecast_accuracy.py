"""Forecasts from seeded pilots of real tables, against the truth, a power law and the slope rule."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.forecast_baselines import fit_slope_rule, power_law, slope_of, slope_rule
from benchmarks.forecast_calibration import Calibrator, as_loss, without_unlabelled
from benchmarks.forecast_pilots import DESIGNS, cases
from benchmarks.harness import Row
from svmcurves._forecast.extrapolation import CALIBRATION, Method, extrapolate, is_like_chance

USUAL = "rows == 200 and cost == 1 and kernel == 'polynomial'"
TWO, MANY = "kind == 'two'", "kind == 'many'"
ERROR, WEIGHTED = "metric == 'error' and not balanced", "metric == 'balanced_error' and balanced"
MAIN = f"{TWO} and {USUAL} and {ERROR}"
# A name, its forecasts, the most that the miss may be over pow2's, and the range for the coverage.
GROUPS = (
    ("Two classes", MAIN, 0.78, (85, 95)),
    ("A class under 10%", f"{MAIN} and rarest < 0.1", 1.0, (80, None)),
    ("Many classes", f"{MANY} and {USUAL} and {ERROR}", 0.8, (85, 95)),
    ("Balanced error", f"{TWO} and {USUAL} and {WEIGHTED}", 0.9, (85, 95)),
    ("AUC", f"{TWO} and {USUAL} and metric == 'auc' and balanced", 0.9, (85, 95)),
    ("RBF", f"{TWO} and kernel == 'rbf' and {ERROR}", 0.85, (85, 95)),
    ("Noise, equal classes", "kind == 'noise' and rarest > 0.4", None, (85, None)),
    ("Noise, unequal classes", "kind == 'noise' and rarest < 0.4", None, (85, None)),
    ("AUC without weights", f"{TWO} and {USUAL} and metric == 'auc' and not balanced"),
    ("Balanced error without weights", f"{TWO} and {USUAL} and metric == 'balanced_error' and not balanced"),
    ("Error with weights", f"{TWO} and {USUAL} and metric == 'error' and balanced"),
    ("RBF, AUC", f"{TWO} and kernel == 'rbf' and metric == 'auc'"),
    ("100 times the default C", f"cost == 100 and {ERROR}"),
    ("0.05 times the default C", f"cost == 0.05 and {ERROR}"),
    ("Pilots of 50", f"{TWO} and rows == 50 and {ERROR}"),
    ("Pilots of 800", f"{TWO} and rows == 800 and {ERROR}"),
    ("Many classes, pilots of 100", f"{MANY} and rows == 100 and {ERROR}"),
    ("Many classes, pilots of 800", f"{MANY} and rows == 800 and {ERROR}"),
    ("Many classes, RBF", f"{MANY} and kernel == 'rbf' and {ERROR}"),
    ("Many classes, balanced error", f"{MANY} and {WEIGHTED}"),
)


def judged(case, evidence, calibration):
    """The misses, and whether the intervals hold the truth."""
    middle, low, high = (as_loss(case.metric, one) for one in extrapolate(evidence, case.sizes, calibration))
    truth = case.truth
    if case.design.kind == "noise" and (case.rarest > 0.4 or case.metric != "error"):
        truth = np.full(len(truth), evidence.chance)  # known exactly
    return np.abs(middle - truth), (low - 1e-9 <= truth) & (truth <= high + 1e-9), high - low


def score(found):
    """A row for each pilot and size, by constants from the other tables; and the constants from all."""
    calibrators = {method: Calibrator(found, method) for method in Method}
    fitted = {method: one.fit() for method, one in calibrators.items()}
    others = {
        table: {m: one.fit(table) if table in one.tables else fitted[m] for m, one in calibrators.items()}
        for table in {case.table for case in found}
    }
    parts = []
    for case in found:
        evidence, calibration = without_unlabelled(case.evidence), others[case.table]
        part = vars(case.design) | {"table": case.table, "rarest": case.rarest, "metric": case.metric.value}
        part |= {"size": case.sizes, "truth": case.truth, "like_chance": is_like_chance(evidence)}
        part |= dict(zip(("miss", "covers", "width"), judged(case, evidence, calibration), strict=True))
        for name, other in (("pooled", case.evidence), ("curve", replace(evidence, teacher=None))):
            part[f"{name}_miss"], part[f"{name}_covers"], _ = judged(case, other, calibration)
        if case.curve is not None:
            part |= {"level": case.curve[-1], "slope": slope_of(case.curve)}
            part["pow2"] = np.abs(power_law(case.curve, case.sizes) - case.truth)
        parts.append(pd.DataFrame(part))
    return pd.concat(parts, ignore_index=True), fitted


def slope_rule_misses(scores):
    """Its two constants are fitted for each size on the group's other tables."""
    misses = pd.Series(np.nan, scores.index)
    for (size, table), part in scores.groupby(["size", "table"]):
        rest = scores[(scores["size"] == size) & (scores["table"] != table)]
        constants = fit_slope_rule(rest["level"], rest["slope"], rest["truth"])
        misses[part.index] = (slope_rule(part["level"], part["slope"], constants) - part["truth"]).abs()
    return misses


def ratio_row(name, scores, ours, theirs, most):
    """With a 90% interval from resampling the tables."""
    means = scores.groupby("table")[[ours, theirs]].mean().to_numpy()
    drawn = means[np.random.default_rng(0).integers(len(means), size=(2000, len(means)))].mean(axis=1)
    (low, high), (mine, other) = (
        np.quantile(drawn[:, 0] / drawn[:, 1], [0.05, 0.95]),
        100 * means.mean(axis=0),
    )
    note = f"{low:.2f} to {high:.2f}; {mine:.2f} against {other:.2f} points, {len(means)} tables"
    return Row(name, mine / other, at_most=most, note=note)


def group_rows(scores, name, query, most=None, covered=(None, None)):
    part = scores.query(query)
    if part.empty:
        return
    if part["pow2"].notna().all():
        yield ratio_row(f"{name}: miss over pow2's", part, "miss", "pow2", most)
        if most is not None and part["table"].nunique() > 1:
            part, limit = part.assign(rule=slope_rule_misses(part)), 1 if query == MAIN else None
            yield ratio_row(f"{name}: miss over the slope rule's", part, "miss", "rule", limit)
    worst = part.groupby("table")["miss"].mean().nlargest(1)
    note = (
        f"{100 * part['width'].mean():.1f} points wide; miss {100 * part['miss'].mean():.2f}, "
        f"on {worst.index[0]} {100 * worst.iloc[0]:.1f}; "
        f"{100 * part['like_chance'].mean():.0f}% called like chance"
    )
    yield Row(f"{name}: % covered", 100 * part["covers"].mean(), *covered, note)


def run(options):
    designs = [replace(design, pilots=2) for design in DESIGNS[:5]] if options.quick else DESIGNS
    scores, fitted = score(list(cases(options.tables, designs)))
    for group in GROUPS:
        yield from group_rows(scores, *group)
    for name, words in (("pooled", "with 1,000 unlabelled rows"), ("curve", "from the curve alone")):
        part = scores.query(MAIN)
        yield ratio_row(f"Two classes, {words}: miss over pow2's", part, f"{name}_miss", "pow2", None)
        yield Row(f"Two classes, {words}: % covered", 100 * part[f"{name}_covers"].mean())
    for method, weights in fitted.items():
        drift = (
            np.r_[weights.trend, weights.spread]
            - np.r_[CALIBRATION[method].trend, CALIBRATION[method].spread]
        )
        yield Row(
            f"Constants of {method}: distance from the package's", np.abs(drift).max(), note=str(weights)
        )
