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

__all__ = ["curve", "forecast", "scaling", "search"]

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
