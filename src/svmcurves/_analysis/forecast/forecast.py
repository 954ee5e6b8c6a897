"""From a pilot to the error at larger sizes."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svmcurves._analysis.forecast import wording
from svmcurves._analysis.forecast.evidence import Evidence, gather
from svmcurves._analysis.forecast.extrapolation import extrapolate
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.forecast.result import Forecast, Sentences
from svmcurves._analysis.forecast.wording import caveats
from svmcurves._analysis.scoring import Metric
from svmcurves._core import checks
from svmcurves._core.blas_threads import one_blas_thread
from svmcurves._core.display import progress_bar
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats

_FARTHEST_MULTIPLE = 100  # of the pilot, up to which a target is looked for
_MOST_MULTIPLE = 819  # of the pilot, up to which a size may be asked for
_ROWS_FOR_THREADS = 3000  # with fewer, the matrices are too small for a second thread to pay


def forecast_of(
    pilot: Pilot,
    sizes: ArrayLike | None,
    metric: str | None,
    target_error: float | None,
    seed: int,
    progress: bool | None,
    flags: tuple[str, ...] | None = None,
) -> Forecast:
    """The arguments are those of `forecast`, and the `flags` with which `svmcurves fit` trains the model."""
    seed = checks.integer("seed", seed, 0)
    if target_error is not None:
        checks.number("target_error", target_error)
    measure = pilot.recipe.metric if metric is None else Metric.of(metric)
    if measure.has_classes != bool(pilot.names):
        raise DataError(f"The metric {measure} is not for {'classes' if pilot.names else 'a quantity'}.")
    if metric is None and measure is Metric.AUC and target_error is not None and target_error < 0.5:
        measure = Metric.ERROR  # no AUC can be meant
    if target_error is not None:
        _check_target(target_error, measure, pilot)
    have = round(pilot.distinct * pilot.rows_per_unit)
    asked = _usual_sizes(pilot, have) if sizes is None else _check_sizes(sizes, have)
    with (
        one_blas_thread() if len(pilot.X) < _ROWS_FOR_THREADS else nullcontext(),
        progress_bar("Forecasting", 1, progress) as advance,
    ):
        evidence = gather(pilot, [measure], seed, advance, asked.min() / pilot.rows_per_unit)[measure]

    def at(rows: Floats) -> pd.DataFrame:
        return _table(pilot, evidence, rows)

    table = at(asked)
    largest = int(asked.max())
    needed = None
    target = None
    measured_rows = (evidence.sizes * pilot.rows_per_unit).round().astype(int)
    if target_error is not None:
        search = at(np.geomspace(measured_rows[0], _FARTHEST_MULTIPLE * have, 600))
        needed = _sizes_for(search, measure, target_error)
        target = wording.describe_target(pilot, evidence, target_error, needed, search.iloc[-1])
        largest = max(largest, needed[1] or 0)
    return Forecast(
        n_labelled=len(pilot.X),
        pilot_error=float(measure.from_error(evidence.errors[-1])),
        target_error=target_error,
        labels_needed=needed,
        warnings=tuple(caveats(pilot, evidence, largest)),
        notes=pilot.notes,
        metric=measure.value,
        baseline=float(measure.from_error(evidence.baseline)),
        class_counts={name: int(np.sum(pilot.outcomes == k)) for k, name in enumerate(pilot.names)},
        _sentences=Sentences(
            wording.verdict(pilot, evidence, table),
            target,
            (wording.describe_pilot(pilot, evidence), *([pilot.fitted.holding_out] if pilot.fitted else [])),
            flags,
        ),
        _table=table,
        _band=at(np.geomspace(min(measured_rows[-1], asked.min()), max(largest, 2 * have), 80)),
        _measured=pd.DataFrame(
            {"n_samples": measured_rows, measure.value: measure.from_error(evidence.errors)}
        ),
    )


def _table(pilot: Pilot, evidence: Evidence, rows: Floats) -> pd.DataFrame:
    """Return the forecast at these numbers of rows, on the metric's own scale."""
    metric = evidence.metric
    units = rows.round() / pilot.rows_per_unit
    middle, *ends = (metric.from_error(errors) for errors in extrapolate(evidence, units))
    low, high = np.sort(ends, axis=0)
    table = pd.DataFrame(
        {"n_samples": rows.round().astype(int), metric.value: middle, "low": low, "high": high}
    )
    return table.assign(n_groups=np.maximum(units.round(), 1).astype(int)) if pilot.is_grouped else table


def _check_target(target: float, metric: Metric, pilot: Pilot) -> None:
    if metric is Metric.AUC:
        if not 0.5 < target < 1:
            raise DataError(f"target_error is an AUC here, so it must lie between 0.5 and 1; got {target}.")
    elif not metric.has_classes:
        checks.positive("target_error", target)
    elif not 0 < target < (chance := metric.chance(pilot.outcomes)):
        raise DataError(
            f"target_error must lie between 0 and {chance:.2g}, such as 0.05 for 5%; got {target}."
        )


def _check_sizes(sizes: ArrayLike, have: int) -> Any:
    asked = checks.positive_array("sizes", sizes)
    most = _MOST_MULTIPLE * have
    if np.any(asked != asked.round()) or asked.min() < 10 or asked.max() > most:
        raise DataError(
            f"sizes must be whole numbers from 10 to {most:,}; a pilot of {have:,} rows says no more."
        )
    return asked


def _usual_sizes(pilot: Pilot, have: int) -> Any:
    sizes = have * np.array([2, 4, 8, 16])
    most = wording.VALIDATED_SIZES[True]
    return np.unique(np.minimum(sizes, most)) if pilot.fitted and have < most else sizes


def _sizes_for(band: pd.DataFrame, metric: Metric, target: float) -> wording.Needed:
    """Return the sizes at which the band's better edge, its middle and its worse edge reach the target."""

    def first(column: str) -> int | None:
        reached = band["n_samples"][metric.to_error(band[column]) <= metric.to_error(target)]
        if reached.empty:
            return None
        unit = 10 ** max(len(str(reached.iloc[0])) - 2, 0)  # two digits are all that a forecast can claim
        return int(math.ceil(reached.iloc[0] / unit) * unit)

    better, worse = ("high", "low") if metric is Metric.AUC else ("low", "high")
    return first(better), first(metric.value), first(worse)
