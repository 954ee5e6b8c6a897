"""The sentences of a forecast."""

import math
from typing import Any

import pandas as pd

from svmcurves._analysis.forecast.evidence import Evidence
from svmcurves._analysis.forecast.metric import Metric
from svmcurves._analysis.forecast.pilot import Pilot

Needed = tuple[int | None, int | None, int | None]
_SLIGHT_GAIN = 0.05  # of the error


def verdict(pilot: Pilot, evidence: Evidence, table: pd.DataFrame) -> str:
    metric = evidence.metric
    last, have, now = table.loc[table["n_samples"].idxmax()], len(pilot.X), evidence.errors[-1]
    rows, expected, present = int(last["n_samples"]), metric.show(last[metric]), _shown(metric, now)
    interval = f"90% interval: {metric.show(last['low'])} to {metric.show(last['high'])}"
    if rows <= have:
        return f"With {_rows(pilot, rows)} the {metric.noun} should be about {expected} ({interval})."
    more = f"{rows - have:,} more labels ({_rows(pilot, rows)} in all)"
    if evidence.signs.is_like_chance:
        return (
            f"The pilot cannot be told from chance, so {more} may buy nothing: the {metric.noun} should be "
            f"about {expected} ({interval})."
        )
    if metric.to_error(last[metric]) >= (1 - _SLIGHT_GAIN) * now:
        return (
            f"{more} should change little: the {metric.noun}, now {present}, should be about {expected} "
            f"({interval})."
        )
    verb = "raise" if metric is Metric.AUC else "cut"
    worst = max(metric.to_error(last[end]) for end in ("low", "high"))
    doubt = f" The interval includes {present}, so the gain is not certain." if worst >= now else ""
    return f"{more} should {verb} the {metric.noun} from {present} to about {expected} ({interval}).{doubt}"


def describe_pilot(pilot: Pilot, evidence: Evidence) -> str:
    metric, setting = evidence.metric, evidence.setting
    rows = f"{len(pilot.X):,} labelled rows" + f" in {pilot.distinct:,} groups" * pilot.is_grouped
    return (
        f"On your {rows}{'' if setting.is_tuned else ', standardized'}, {setting} has a cross-validated "
        f"{metric.noun} of {_shown(metric, evidence.errors[-1])}. Always naming {metric.baseline_rule} gives "
        f"{_shown(metric, evidence.baseline)}."
    )


def describe_target(pilot: Pilot, evidence: Evidence, target: float, needed: Needed, farthest: Any) -> str:
    """`farthest` is the band's row at the largest size that was searched."""
    metric, (fewest, expected, most) = evidence.metric, needed
    goal = f"{'a' if metric is Metric.BALANCED_ERROR else 'an'} {metric.noun} of {metric.show(target)}"
    limit, have = f"{farthest['n_samples']:,.0f}", len(pilot.X)
    if expected is None and evidence.signs.is_like_chance:
        return f"The pilot gives no sign that {goal} can be reached."
    if expected is None:
        hope = ""
        if fewest is not None:
            start = f", from {fewest:,} rows on" if fewest > have else ""
            hope = f" Only the hopeful end of the 90% interval reaches the target{start}."
        return (
            f"This model is unlikely to reach {goal}: even with {limit} rows, far past what was "
            f"validated, the forecast is {metric.show(farthest[metric])}.{hope}"
        )
    if most is not None and most <= have:
        return f"The rows that you have are enough for {goal}."
    upper = f"more than {limit}" if most is None else f"{most:,}"
    if expected <= have:
        return f"The rows that you have are probably enough for {goal}, though it could take {upper}."
    lower = f"{fewest:,}" if fewest is not None and fewest > have else f"your present {have:,}"
    span = f"90% range: from {lower} to {upper}"
    return f"Reaching {goal} should take about {_rows(pilot, expected)} in all ({span})."


def describe_backtest(metric: Metric, backtest: pd.DataFrame) -> str:
    if backtest.empty:
        return "A quarter of the pilot is too small for a backtest."
    row = backtest.iloc[0]
    expected, low, high, measured = (metric.show(row[name]) for name in (metric, "low", "high", "measured"))
    is_inside = row["low"] <= row["measured"] <= row["high"]
    remark = "" if is_inside else " From so few rows, a forecast is much rougher than from all of them."
    return (
        f"Backtest: from {row['from_samples']:,.0f} of the rows, the forecast for {row['n_samples']:,.0f} "
        f"(as many as cross-validation trains on) was {expected} ({low} to {high}); the measured "
        f"{metric.noun} is {measured}.{remark}"
    )


def _rows(pilot: Pilot, count: int) -> str:
    return (
        f"{count:,} rows"
        + f" from {math.ceil(count / pilot.rows_per_unit - 1e-9):,} groups" * pilot.is_grouped
    )


def _shown(metric: Metric, error: float) -> str:
    return metric.show(float(metric.from_error(error)))
