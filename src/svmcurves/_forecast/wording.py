"""The sentences and warnings of a forecast."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from svmcurves._forecast.pilot import Pilot
from svmcurves._forecast.result import percent

VALIDATED_MULTIPLE, VALIDATED_SIZE = 16, 3200
FARTHEST_MULTIPLE = 100  # of the pilot, up to which a target is looked for
Needed = tuple[int | None, int | None, int | None]


def describe_forecast(pilot: Pilot, degree: int, pilot_error: float, table: pd.DataFrame) -> list[str]:
    used = f" It also used {len(pilot.unlabelled):,} unlabelled rows." * bool(len(pilot.unlabelled))
    last = table.loc[table["n_samples"].idxmax()]
    return [
        f"On your {len(pilot.X):,} labelled rows, an SVM of degree {degree} has a cross-validated error of "
        f"{percent(pilot_error)}.",
        f"With {last['n_samples']:,.0f} rows the forecast is {percent(last['error'])} (90% interval: "
        f"{percent(last['low'])} to {percent(last['high'])}).{used}",
    ]


def describe_target(pilot: Pilot, target: float, needed: Needed, farthest: Any) -> str:
    """`farthest` is the band's row at the largest size that was searched."""
    fewest, expected, most = needed
    goal, limit, have = f"an error of {percent(target)}", f"{farthest['n_samples']:,.0f}", len(pilot.X)
    if expected is None:
        hope = ""
        if fewest is not None:
            start = f" from {fewest:,} rows on" if fewest > have else ""
            hope = f" The target is still within the 90% interval{start}."
        return (
            f"This model is unlikely to reach {goal}: even with {limit} rows, far past what was "
            f"validated, the forecast is {percent(farthest['error'])}.{hope}"
        )
    if most is not None and most <= have:
        return f"The rows that you have are enough for {goal}."
    upper = f"more than {limit}" if most is None else f"{most:,}"
    if expected <= have:
        return f"The rows that you have are probably enough for {goal}, though it could take {upper}."
    lower = f"{fewest:,}" if fewest is not None and fewest > have else f"the {have:,} that you have"
    span = f"90% range: {lower} to {upper}"
    return f"Reaching {goal} should take about {expected:,} labelled rows in all ({span})."


def describe_backtest(backtest: pd.DataFrame) -> str:
    if backtest.empty:
        return "A quarter of the pilot is too small for a backtest."
    row = backtest.iloc[0]
    return (
        f"Backtest: from {row['from_samples']:,.0f} of the rows, the forecast for "
        f"{row['n_samples']:,.0f} (as many as cross-validation trains on) was "
        f"{percent(row['error'])} ({percent(row['low'])} to {percent(row['high'])}); the measured error is "
        f"{percent(row['measured'])}."
    )


def caveats(pilot: Pilot, pilot_error: float, largest: int, backtest: pd.DataFrame) -> Iterator[str]:
    size, distinct = len(pilot.X), pilot.folds.distinct
    rarer_share = min((pilot.signs > 0).mean(), (pilot.signs < 0).mean())
    if distinct < 100:
        yield f"The pilot is tiny ({distinct} distinct rows), so the forecast is rough."
    if pilot.rarer_count < 15 or rarer_share < 0.05:
        yield (
            f"One class is rare ({pilot.rarer_count} distinct rows). Never predicting it gives an error of "
            f"{percent(rarer_share)}, so the error says little about that class."
        )
    if largest > VALIDATED_MULTIPLE * distinct:
        yield (
            f"{largest:,} rows is {largest / distinct:.0f} times the pilot. Forecasts were validated only "
            f"up to {VALIDATED_MULTIPLE} times."
        )
    elif largest > VALIDATED_SIZE:
        yield f"Forecasts were validated only up to {VALIDATED_SIZE:,} rows; this one goes to {largest:,}."
    if pilot_error == 0:
        yield (
            "The pilot has no errors at all, so it only bounds the error from above. "
            "Check that no column gives the label away."
        )
    if pilot_error >= rarer_share:
        yield "The SVM does no better on the pilot than always naming the larger class."
    if size > 1.02 * distinct:
        yield (
            f"{size - distinct:,} rows repeat others. Equal rows were kept in one fold, so the forecast is "
            "for rows not seen before, and its sizes count distinct rows."
        )
    if not backtest.empty and not backtest["low"][0] <= backtest["measured"][0] <= backtest["high"][0]:
        yield "The backtest missed: the measured error lies outside its interval."
