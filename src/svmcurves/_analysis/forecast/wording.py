"""The sentences of a forecast: its verdict, its findings, and the reasons to trust it less."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._analysis.forecast.evidence import Evidence
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.forecast.typed_model import costs, described, kernel_of
from svmcurves._analysis.scoring import Metric
from svmcurves._core.options import option
from svmcurves._tables.messages import excerpt, some
from svmcurves.kernels import RBF, Polynomial

Needed = tuple[int | None, int | None, int | None]
_SLIGHT_GAIN = 0.05  # of the error


def verdict(pilot: Pilot, evidence: Evidence, table: pd.DataFrame) -> str:
    metric = evidence.metric
    last = table.loc[table["n_samples"].idxmax()]
    have = len(pilot.X)
    now = evidence.errors[-1]
    rows = int(last["n_samples"])
    expected = metric.show(last[metric])
    present = _shown(metric, now)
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
    metric = evidence.metric
    model = described(pilot.options, has_classes=metric.has_classes)
    rows = f"{len(pilot.X):,} labelled rows"
    if pilot.is_grouped:
        rows += f" in {pilot.distinct:,} groups"
    return (
        f"On your {rows}{'' if evidence.is_tuned else ', standardized'}, {model} has a cross-validated "
        f"{metric.noun} of {_shown(metric, evidence.errors[-1])}. Always naming {metric.baseline_rule} gives "
        f"{_shown(metric, evidence.baseline)}."
    )


def describe_target(pilot: Pilot, evidence: Evidence, target: float, needed: Needed, farthest: Any) -> str:
    """Say how many rows the target needs. `farthest` is the band's row at the largest size searched."""
    metric = evidence.metric
    fewest, expected, most = needed
    goal = f"{'a' if metric is Metric.BALANCED_ERROR else 'an'} {metric.noun} of {metric.show(target)}"
    limit = f"{farthest['n_samples']:,.0f}"
    have = len(pilot.X)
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


def _rows(pilot: Pilot, count: int) -> str:
    if not pilot.is_grouped:
        return f"{count:,} rows"
    groups = math.ceil(count / pilot.rows_per_unit - 1e-9)
    return f"{count:,} rows from {groups:,} groups"


def _shown(metric: Metric, error: float) -> str:
    return metric.show(float(metric.from_error(error)))


# What the corpus covers.
_VALIDATED_MULTIPLE = 16
VALIDATED_SIZES = {True: 50_000, False: 3200}  # for a tuned model, and for any other
_LARGEST_PILOT = 5000
_VALIDATED_COSTS = 0.05, 100  # C over its default
# With two classes; more classes divide them. By luck a class of 10% can fill 15% of a pilot.
_RARE_SHARE = 0.15
_RARE_ROWS = 15
_SMALL_PILOT = 100
# Effective rows over real ones. Normal misses give about a half; below this, forecasts miss by far more.
_HEAVY_TAILED_WORTH = 0.1
# A rival's error over the SVM's, and its lead in standard errors. It is the best of several.
_RIVAL_SHARE = 0.75
_RIVAL_LEAD = 3.0


def caveats(pilot: Pilot, evidence: Evidence, largest: int) -> Iterator[str]:
    """Yield the warnings, the gravest first. `largest` is the most rows that the forecast speaks of.

    The benchmark checks that those about accuracy mark larger misses.
    """
    unit = "groups" if pilot.is_grouped else "distinct rows"
    error = evidence.errors[-1]
    if evidence.signs.is_like_chance:
        yield (
            "The pilot cannot be told from chance: no quick learner, and no single column, does better than "
            "it could on labels drawn at random. The columns may say nothing about the label, or too little "
            "for this many rows to show."
        )
    else:
        yield from _better_models(evidence)
    yield from pilot.warnings
    if error == 0:
        yield (
            "The pilot has no errors at all, so it only bounds the error from above. "
            "Check that no column gives the label away."
        )
    if pilot.names:
        yield from _rare_classes(pilot, evidence, unit)
    elif evidence.scale.effective < _HEAVY_TAILED_WORTH * evidence.sizes[-1]:
        steadier = ""
        if evidence.metric is Metric.RMSE:
            steadier = f" The MAE is steadier: pass {option('metric', 'mae')}."
        yield (
            f"The misses have heavy tails: a few rows decide the {evidence.metric.noun}, so {len(pilot.X):,} "
            f"rows do not fix it.{steadier}"
        )
    if pilot.distinct < _SMALL_PILOT:
        yield f"The pilot is tiny ({pilot.distinct} {unit}), so the forecast is rough."
    if not (pilot.is_grouped or pilot.fitted) and len(pilot.X) > 1.02 * pilot.distinct:
        yield (
            f"{len(pilot.X) - pilot.distinct:,} rows repeat others. Equal rows were kept in one fold, so the "
            "forecast is for rows not seen before, and its sizes count distinct rows."
        )
    if untried := list(_untried(pilot)):
        yield f"Forecasts were not validated for {some(untried)}, so the interval may be too narrow."
    if (multiple := largest / round(pilot.distinct * pilot.rows_per_unit)) > _VALIDATED_MULTIPLE:
        yield (
            f"{largest:,} rows is {multiple:.0f} times the pilot. Forecasts were validated only "
            f"up to {_VALIDATED_MULTIPLE} times."
        )
    elif largest > (most := VALIDATED_SIZES[evidence.is_tuned]):
        yield f"Forecasts were validated only up to {most:,} rows; this one goes to {largest:,}."


def has_validated_kernel(pilot: Pilot) -> bool:
    """An untuned polynomial SVR is in the corpus, but its error swings too wildly to be forecast well."""
    degrees = () if pilot.fitted else (1, 2, 3) if pilot.names else (1,)
    return kernel_of(pilot.options, has_classes=bool(pilot.names)) in (RBF(), *map(Polynomial, degrees))


def _better_models(evidence: Evidence) -> Iterator[str]:
    """Name models that may find a signal in the pilot which this SVM has missed."""
    metric = evidence.metric
    error = evidence.errors[-1]
    kernel, rival = evidence.best_rival
    lead = (evidence.scale.steady(error) - evidence.scale.steady(rival)) / evidence.scale.luck
    if rival < _RIVAL_SHARE * min(error, evidence.baseline) and lead > _RIVAL_LEAD and not evidence.is_tuned:
        yield (
            f"A quick model with the {'RBF' if kernel == 'rbf' else kernel} kernel does much better on the "
            f"pilot: its {metric.noun} is {metric.show(float(metric.from_error(rival)))}. The forecast for "
            f"this SVM may be too hopeful. For the other, pass {option('kernel', kernel)} with "
            f"{option('tune', True)}."
        )
    elif evidence.signs.column is not None and not evidence.is_tuned:
        yield (
            f"Column {excerpt(evidence.signs.column)} alone says something about the label, but this SVM "
            f"loses it among the others. To weight the columns by their use, pass {option('tune', True)}."
        )
    elif error >= evidence.baseline - 1e-12:
        yield f"The SVM does no better on the pilot than always naming {metric.baseline_rule}."


def _rare_classes(pilot: Pilot, evidence: Evidence, unit: str) -> Iterator[str]:
    metric = evidence.metric
    shares = np.bincount(pilot.outcomes) / len(pilot.X)
    rarest = int(pilot.class_counts.argmin())
    which = f"{excerpt(pilot.names[rarest])}, with {pilot.class_counts[rarest]} {unit}"
    balanced = f"{option('metric', 'balanced_error')} or {option('metric', 'auc')}"
    if metric is Metric.ERROR and shares.min() < _RARE_SHARE / (len(shares) - 1):
        yield (
            f"One class is rare ({which}), so the plain error will hide what more labels gain on it. Ask for "
            f"{balanced}, with {option('class_weight', 'balanced')}."
        )
    elif pilot.class_counts[rarest] < _RARE_ROWS / (len(shares) - 1):
        yield f"One class is rare ({which}), so the forecast rests on very few of its rows."
    if metric is Metric.BALANCED_ERROR and not evidence.is_balanced and shares.max() > 2 * shares.min():
        weights = option("class_weight", "balanced")
        yield f"This SVM favours the larger classes. For a lower balanced error, pass {weights}."


def _untried(pilot: Pilot) -> Iterator[str]:
    options = pilot.options
    if not has_validated_kernel(pilot):
        yield described(options, has_classes=bool(pilot.names))
    if options.C is not None:
        Cs, default = costs(options, pilot.X, has_classes=bool(pilot.names))
        least, most = _VALIDATED_COSTS
        if pilot.fitted or not all(least <= round(C / default, 2) <= most for C in Cs):
            yield f"C = {some(f'{C:g}' for C in Cs)}"
    if pilot.fitted and len(pilot.X) > _LARGEST_PILOT:
        yield f"pilots of over {_LARGEST_PILOT:,} rows"
