"""Plots of results. Each function draws on the axes given, or on new ones, and returns them."""

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D

from svmcurves._core.errors import DataError
from svmcurves._curves import drawing as _drawing
from svmcurves._curves.drawing import curve, scaling

if TYPE_CHECKING:
    from svmcurves._analysis.forecast.result import Forecast

__all__ = ["calibration", "curve", "effect", "forecast", "gains", "residuals", "scaling", "search"]

# The drawings of a table's results are imported on use, since they load scikit-learn.


def forecast(
    result: "Forecast",
    *,
    ax: Axes | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    **style: Any,
) -> Axes:
    """Draw the pilot's measured errors, the forecast with its 90% band, and the target.

    The options are those of `curve`, and `style` applies to the forecast's line.
    """
    from svmcurves._analysis.forecast.result import draw_forecast

    ax = draw_forecast(result, ax or _drawing.new_axes(), **normalize_kwargs(style, Line2D))
    return _drawing.set_scales(ax, xscale, yscale)


def search(model: Any, *, ax: Axes | None = None, cmap: Any = "viridis") -> Axes:
    """Draw the held-out scores of a fitted `SVCCV` or `SVRCV` over C and gamma, and frame the chosen point.

    Points that the walk did not visit stay blank. Where several epsilons were tried, the best one counts.
    The model may be the last step of a pipeline.
    """
    from svmcurves._svm.drawing import draw_search

    model = model.steps[-1][1] if hasattr(model, "steps") else model
    if not hasattr(model, "cv_results_"):
        raise DataError("model has no cv_results_. Give a fitted SVCCV or SVRCV.")
    return draw_search(model, ax or _drawing.new_axes(), cmap)


def gains(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how much of the rarer of two classes is caught, down the held-out rows of a model from `fit`."""
    from svmcurves._analysis.drawing import draw_gains

    return draw_gains(_findings(model), ax or _drawing.new_axes())


def calibration(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how often the probabilities of a model from `fit` came true on its held-out rows."""
    from svmcurves._analysis.drawing import draw_calibration

    return draw_calibration(_findings(model), ax or _drawing.new_axes())


def residuals(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out misses of a regression from `fit`, and its interval."""
    from svmcurves._analysis.drawing import draw_residuals

    return draw_residuals(_findings(model), ax or _drawing.new_axes())


def effect(model: Any, column: str, *, ax: Axes | None = None) -> Axes:
    """Draw the mean prediction of a model from `fit` against one of its four leading columns."""
    from svmcurves._analysis.drawing import draw_effect

    return draw_effect(_findings(model), column, ax or _drawing.new_axes())


def _findings(model: Any) -> Any:
    if not hasattr(model, "_findings"):
        raise DataError("model must come from `svmcurves.fit`.")
    return model._findings
