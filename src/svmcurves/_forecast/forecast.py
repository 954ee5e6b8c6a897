"""`forecast`: from a pilot to the error at larger sizes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.progress import progress_bar
from svmcurves._forecast import wording
from svmcurves._forecast.evidence import MULTIPLES, Evidence, gather
from svmcurves._forecast.extrapolation import extrapolate
from svmcurves._forecast.pilot import Pilot
from svmcurves._forecast.result import Forecast

_SMALLEST_BACKTEST = 12


def forecast(
    X: Any,
    y: ArrayLike,
    sizes: ArrayLike | None = None,
    *,
    degree: int = 2,
    C: float | str = "auto",
    unlabelled: Any = None,
    positive: object = None,
    target_error: float | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Forecast:
    """Forecast the test error of the standardized `PolynomialSVC` when it is trained on more rows.

    Args:
        X: The pilot's rows: an array, or a DataFrame that may have text columns and missing cells.
        y: Their labels.
        sizes: Numbers of labelled rows to forecast for. The default is 2, 4, 8 and 16 times the pilot.
        degree: The classifier's degree.
        C: Its C, which must be finite.
        unlabelled: More rows like X, without labels.
        positive: With more than two classes, the one to tell from the rest.
        target_error: Also say how many labels this error needs.
        seed: For the random splits.
        progress: Show a progress bar. By default it appears on terminals and in notebooks.
    """
    options, seed = classifier_options(degree, C), checks.integer("seed", seed, 0)
    if target_error is not None and not 0 < checks.number("target_error", target_error) < 0.5:
        raise DataError(f"target_error must lie between 0 and 0.5, such as 0.05 for 5%; got {target_error}.")
    pilot = Pilot.of(X, y, unlabelled, positive)
    distinct = pilot.folds.distinct
    asked = distinct * np.array([2, 4, 8, 16]) if sizes is None else _check_sizes(sizes, distinct)
    # Below a few thousand rows the matrices are too small for a second thread to pay.
    with (
        threadpool_limits(1 if distinct < 3000 else None),
        progress_bar("Forecasting", 1.2, progress) as advance,
    ):
        evidence = gather(pilot, options, seed, advance, asked.min())
        backtest = _backtest(pilot, evidence, options, seed, lambda share: advance(0.2 * share))

    table, pilot_error = extrapolate(evidence, asked), float(evidence.errors[-1])
    sentences = wording.describe_forecast(pilot, degree, pilot_error, table)
    largest, needed = int(asked.max()), None
    if target_error is not None:
        searched = np.geomspace(evidence.sizes[0], wording.FARTHEST_MULTIPLE * distinct, 600)
        search = extrapolate(evidence, searched.round())
        needed = (
            _first_size(search, "low", target_error),
            _first_size(search, "error", target_error),
            _first_size(search, "high", target_error),
        )
        sentences.append(wording.describe_target(pilot, target_error, needed, search.iloc[-1]))
        largest = max(largest, needed[1] or 0)
    drawn = np.geomspace(min(evidence.sizes[-1], asked.min()), max(largest, 2 * distinct), 80)
    return Forecast(
        n_labelled=len(pilot.X),
        pilot_error=pilot_error,
        target_error=target_error,
        labels_needed=needed,
        warnings=tuple(wording.caveats(pilot, pilot_error, largest, backtest)),
        notes=pilot.notes,
        _sentences=(*sentences, wording.describe_backtest(backtest)),
        _table=table,
        _band=extrapolate(evidence, drawn.round()),
        _measured=pd.DataFrame({"n_samples": evidence.sizes, "error": evidence.errors}),
        _backtest=backtest,
    )


def classifier_options(degree: int, C: float | str) -> dict[str, Any]:
    checked = (
        checks.choice("C, unless a number,", C, ["auto"]) if isinstance(C, str) else checks.positive("C", C)
    )
    return {"degree": checks.integer("degree", degree, 1, 6), "C": checked}


def _check_sizes(sizes: ArrayLike, distinct: int) -> Any:
    asked, most = checks.positive_array("sizes", sizes), int(0.8 * MULTIPLES[-1]) * distinct
    if np.any(asked != asked.round()) or asked.min() < 10 or asked.max() > most:
        raise DataError(
            f"sizes must be whole numbers from 10 to {most:,}; a pilot of {distinct:,} rows "
            "says nothing beyond that."
        )
    return asked


def _backtest(
    pilot: Pilot, whole: Evidence, options: dict[str, Any], seed: int, advance: Callable[[float], None]
) -> pd.DataFrame:
    quarter = pilot.part(pilot.folds.sample(pilot.folds.distinct // 4, np.random.default_rng([seed, 2])))
    if quarter.folds.distinct < _SMALLEST_BACKTEST or quarter.rarer_count < 2:
        return pd.DataFrame(columns=["from_samples", "n_samples", "error", "low", "high", "measured"])
    table = extrapolate(gather(quarter, options, seed, advance), whole.sizes[-1:])
    table.insert(0, "from_samples", quarter.folds.distinct)
    return table.assign(measured=whole.errors[-1])


def _first_size(band: pd.DataFrame, column: str, target: float) -> int | None:
    """Rounded up to two digits, which is all that a forecast can claim."""
    reached = band["n_samples"][band[column] <= target]
    if reached.empty:
        return None
    unit = 10 ** (len(str(reached.iloc[0])) - 2)
    return int(math.ceil(reached.iloc[0] / unit) * unit)
