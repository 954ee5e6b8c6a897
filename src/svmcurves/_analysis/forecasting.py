"""`forecast`: what more labels will buy for the model of `fit`, or for an SVM that the user describes."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svmcurves._analysis.forecast.forecast import forecast_of
from svmcurves._analysis.forecast.pilot import REST, Pilot, dense_frame, one_a_row
from svmcurves._analysis.forecast.result import Forecast
from svmcurves._analysis.forecast.typed_model import fit_flags, options_of
from svmcurves._analysis.model import TableModel
from svmcurves._analysis.scoring import Metric
from svmcurves._analysis.training.options import SvmOptions
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._tables.labelled import are_fractions, may_be_codes
from svmcurves._tables.reading import Reading


def forecast(
    X: Any,
    y: ArrayLike,
    sizes: ArrayLike | None = None,
    *,
    degree: int | None = None,
    C: float | str = "auto",
    kernel: Any = None,
    tune: bool | None = None,
    class_weight: str | None = None,
    metric: str | None = None,
    groups: ArrayLike | None = None,
    time: str | None = None,
    use: Sequence[str] = (),
    positive: object = None,
    target_error: float | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Forecast:
    """Forecast how well the model of `fit`, or another SVM, will do when it is trained on more rows.

    By default it runs `fit` on the pilot, with the same roles, way of holding out and leading metric.

    Args:
        X: The pilot's rows: an array, or a DataFrame that may have text columns and missing cells.
        y: Their labels, or their numbers.
        sizes: Numbers of labelled rows to forecast for. The default is 2, 4, 8 and 16 times the pilot, and
            for a tuned model at most 50,000.
        degree: The degree of a `PolynomialSVC`.
        C: The SVM's C, which must be finite.
        kernel: "rbf", "linear", "polynomial", or one of `svmcurves.kernels`.
        tune: That is the default, unless `degree`, `C` or `kernel` is given. An untuned SVM has standardized
            columns and fixed settings. Its kernel is then of degree 2 for classes, and RBF for a regression.
        class_weight: "balanced" weights each class by the inverse of its share.
        metric: "error", "balanced_error" (the mean of the classes' errors) or "auc". For a regression,
            "mae" or "rmse", in the units of y. The default is the one that `fit` leads with, but "error" for
            an untuned SVM of classes.
        groups: A patient, site or the like for each row. A group's rows stay in one fold, and the forecast
            is for new groups.
        time: As in `fit`, and so is `use`.
        positive: One class to tell from the rest.
        target_error: Also say how many labels this value of the metric needs, such as 0.05, or 0.9 for "auc".
        seed: For the forecast's own random splits.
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
    frame = dense_frame(X)
    labels = pd.Series(one_a_row("y", y, len(frame))).infer_objects()
    kind = kind_for(metric)
    if kind is None and positive is None and labels.dtype.kind == "f" and are_fractions(labels.unique()):
        kind = "regression"
    has_classes = kind != "regression"
    options = options_of(degree, C, kernel, class_weight, tune, has_classes=has_classes)
    if options.is_tuned:
        frame = frame.rename(columns=str)
        if kind is None and labels.dtype.kind in "iuf" and may_be_codes(labels.unique(), len(labels)):
            kind = "classes"  # the metric that is then shown says so
        label = _added(frame, str(getattr(y, "name", None) or "y"), labels)
        group = None if groups is None else _added(frame, "groups", one_a_row("groups", groups, len(frame)))
        roles: dict[str, Any] = {"label": label, "group": group, "time": time, "use": use, "kind": kind}
        pilot = tuned_pilot(options, roles, frame, Reading(), positive, progress)
    else:
        refuse_roles(time, use)
        pilot = Pilot.of(frame, y, options, positive, groups, has_classes=has_classes)
        metric = metric or ("error" if has_classes else "mae")
    return forecast_of(pilot, sizes, metric, target_error, seed, progress, flags_for(pilot))


def kind_for(metric: str | None) -> str | None:
    return metric and ("classes" if Metric.of(metric).has_classes else "regression")


def refuse_roles(time: str | None, use: Sequence[str]) -> None:
    if time is not None or len(use):
        raise DataError(
            f"{option('time')} and {option('use')} are for a tuned model. An untuned forecast takes every "
            "column as a feature."
        )


def tuned_pilot(
    options: SvmOptions,
    columns: dict[str, Any],
    source: Any,
    reading: Reading,
    positive: object,
    progress: bool | None = None,
) -> Pilot:
    """Run `fit`. The `columns` are its arguments that name some."""
    cells = {name: asdict(reading)[name] for name in ("decimal", "date_order", "exact_text")}
    model = TableModel(**vars(options), **columns, **cells, progress=progress)
    if positive is not None:
        model.kind = model.kind or "classes"
    model._fit_source(source, reading, [], positive=positive, is_pilot=True)
    return Pilot.of_fit(model._fitted)


def flags_for(pilot: Pilot) -> tuple[str, ...] | None:
    """Return the flags with which `svmcurves fit` trains the pilot's model, if any do."""
    flags = fit_flags(pilot.options)
    if flags is None or REST in pilot.names:
        return None
    if not pilot.names:
        return *flags, "--regression"
    return (*flags, "--classes") if len(pilot.names) > 10 else flags  # so many codes could be a quantity


def _added(frame: pd.DataFrame, name: str, values: Any) -> str:
    """Add a column under a name that is free, and return that."""
    while name.casefold() in map(str.casefold, frame.columns):
        name += "_"
    frame[name] = np.asarray(values)
    return name
