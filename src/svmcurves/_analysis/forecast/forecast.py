"""`forecast`: from a pilot to the error at larger sizes."""

import math
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svmcurves._analysis.forecast import wording
from svmcurves._analysis.forecast.evidence import Evidence, gather
from svmcurves._analysis.forecast.extrapolation import extrapolate
from svmcurves._analysis.forecast.measuring import Advance
from svmcurves._analysis.forecast.model import ModelSpec
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.forecast.result import Forecast, Sentences
from svmcurves._analysis.forecast.wording import caveats
from svmcurves._analysis.scoring import Metric
from svmcurves._core import checks
from svmcurves._core.blas_threads import one_blas_thread
from svmcurves._core.display import progress_bar
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats

_SMALLEST_BACKTEST = 12
_BACKTEST_REPEATS = 1  # it only illustrates, and with all repeats it would take nearly half of the time
_FARTHEST_MULTIPLE = 100  # of the pilot, up to which a target is looked for
_MOST_MULTIPLE = 819  # of the pilot, up to which a size may be asked for
_ROWS_FOR_THREADS = 3000  # with fewer, the matrices are too small for a second thread to pay


def forecast(
    X: Any,
    y: ArrayLike,
    sizes: ArrayLike | None = None,
    *,
    degree: int | None = None,
    C: float | str = "auto",
    kernel: Any = None,
    tune: bool = False,
    class_weight: str | None = None,
    metric: str = "error",
    groups: ArrayLike | None = None,
    positive: object = None,
    target_error: float | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Forecast:
    """Forecast how well an SVM will do when it is trained on more rows.

    Args:
        X: The pilot's rows: an array, or a DataFrame that may have text columns and missing cells.
        y: Their labels, of any number of classes, or for "mae" and "rmse" their numbers.
        sizes: Numbers of labelled rows to forecast for. The default is 2, 4, 8 and 16 times the pilot.
        degree: The degree of the default classifier, `PolynomialSVC`. The default is 2.
        C: Its C, which must be finite. With another kernel "auto" is 1.
        kernel: "rbf", "linear", "polynomial", or one of `svmcurves.kernels`. The default is the
            polynomial, but RBF for a regression or a tuned model.
        tune: Forecast the model of `svmcurves fit --tune`, whose preparation, C and gamma are learned anew
            at each size. Otherwise the columns are standardized, and the settings are fixed.
        class_weight: "balanced" weights each class by the inverse of its share.
        metric: "error", "balanced_error" (the mean of the classes' errors) or "auc". For a regression,
            "mae" or "rmse", in the units of y.
        groups: A patient, site or the like for each row. A group's rows stay in one fold, and the forecast
            is for new groups.
        positive: One class to tell from the rest.
        target_error: Also say how many labels this value of the metric needs, such as 0.05, or 0.9 for "auc".
        seed: For the random splits.
        progress: Show a progress bar. By default it appears on terminals and in notebooks.

    Example:
        >>> from sklearn.datasets import load_digits
        >>> X, digit = load_digits(return_X_y=True)
        >>> result = forecast(X[::9], digit[::9] < 5, sizes=[800, 3200])
        >>> list(result.to_frame())
        ['n_samples', 'error', 'low', 'high']
        >>> bool(result.to_frame()["error"].iloc[-1] < result.pilot_error)
        True
    """
    measure = Metric.of(metric)
    seed = checks.integer("seed", seed, 0)
    setting = ModelSpec.of(degree, C, kernel, class_weight, tune=tune, has_classes=measure.has_classes)
    pilot = Pilot.of(X, y, setting, positive, groups)
    if target_error is not None:
        _check_target(checks.number("target_error", target_error), measure, pilot)
    have = round(pilot.distinct * pilot.rows_per_unit)
    asked = have * np.array([2, 4, 8, 16]) if sizes is None else _check_sizes(sizes, have)
    with (
        one_blas_thread() if len(pilot.X) < _ROWS_FOR_THREADS else nullcontext(),
        progress_bar("Forecasting", 1.2, progress) as advance,
    ):
        smallest = asked.min() / pilot.rows_per_unit
        evidence = gather(pilot, setting, [measure], seed, advance, smallest)[measure]
        backtest = _backtest(pilot, evidence, seed, lambda share: advance(0.2 * share))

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
            (wording.describe_pilot(pilot, evidence), wording.describe_backtest(measure, backtest)),
            None if pilot.has_merged_classes else setting.fit_flags(),
        ),
        _table=table,
        _band=at(np.geomspace(min(measured_rows[-1], asked.min()), max(largest, 2 * have), 80)),
        _measured=pd.DataFrame(
            {"n_samples": measured_rows, measure.value: measure.from_error(evidence.errors)}
        ),
        _backtest=backtest,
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


def _backtest(pilot: Pilot, whole: Evidence, seed: int, advance: Advance) -> pd.DataFrame:
    metric = whole.metric
    quarter = pilot.part(pilot.folds.sample(pilot.distinct // 4, np.random.default_rng([seed, 2])))
    if quarter.distinct < _SMALLEST_BACKTEST or not quarter.is_learnable:
        return pd.DataFrame(columns=["from_samples", "n_samples", metric.value, "low", "high", "measured"])
    quarter = replace(quarter, most_repeats=_BACKTEST_REPEATS)
    evidence = gather(quarter, whole.setting, [metric], seed, advance)[metric]
    table = _table(pilot, evidence, whole.sizes[-1:] * pilot.rows_per_unit)
    table.insert(0, "from_samples", round(quarter.distinct * quarter.rows_per_unit))
    return table.assign(measured=float(metric.from_error(whole.errors[-1])))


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
