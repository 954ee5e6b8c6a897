"""Plots of results. Each function draws on the axes given, or on new ones, and returns them."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from svmcurves._core.errors import DataError

if TYPE_CHECKING:
    from svmcurves._compare import Scaling
    from svmcurves._forecast.result import Forecast

__all__ = ["curve", "forecast", "scaling"]

_AXIS_LABELS = {
    "alpha": r"Examples per input, $\alpha$",
    "n_samples": "Training examples",
    "error": r"Test error, $\epsilon_g$",
    "overlap": r"Overlap, $R$",
    "margin": r"Margin, $\kappa$",
    "kappa_tilde": r"Scaled margin, $\tilde\kappa$",
    "train_error": "Training error",
    "train_loss": "Training loss",
    "sv_fraction": r"Support vector fraction, $\rho_{SV}$",
}


def curve(
    theory: Any = None,
    simulation: Any = None,
    *,
    quantity: str = "error",
    x: str = "alpha",
    ax: Axes | None = None,
    label: str | None = None,
    color: Any = None,
    marker: str = "o",
    filled: bool = True,
) -> Axes:
    """Draw a prediction as a line and a simulation as symbols with standard errors, in one colour.

    Args:
        theory: A `LearningCurve`, or its frame.
        simulation: A `Sweep`, its summary, or the frame from `compare`.
        quantity: The column to draw.
        x: "alpha" or "n_samples".
        label: For the legend, which is left for the caller to add. It is shown as plain text.
        filled: False gives open symbols and a dashed line, as for the paper's unnormalized mapping.
    """
    if theory is None and simulation is None:
        raise DataError("Give a theory, a simulation, or both.")
    ax = ax or _new_axes()
    label = None if label is None else label.replace("$", r"\$")
    if theory is not None:
        table = _table(theory, "to_frame", x, quantity)
        (line,) = ax.plot(table[x], table[quantity], "-" if filled else "--", color=color, linewidth=1.3)
        line.set_label(label if simulation is None else None)
        color = line.get_color()
    if simulation is not None:
        table = _table(simulation, "summary", x, quantity, f"{quantity}_se")
        style: dict[str, Any] = {
            "markersize": 5.5,
            "elinewidth": 0.9,
            "markerfacecolor": None if filled else "white",
        }
        ax.errorbar(
            table[x], table[quantity], table[f"{quantity}_se"], fmt=marker, color=color, label=label, **style
        )
    ax.set(xlabel=_AXIS_LABELS.get(x, x), ylabel=_AXIS_LABELS.get(quantity, quantity))
    if ax.dataLim.x1 > 30 * ax.dataLim.x0 > 0:
        ax.set_xscale("log")
    return ax


def scaling(result: "Scaling", *, quantity: str = "sv_fraction", ax: Axes | None = None) -> Axes:
    """Draw simulation minus theory against 1/N, with the line that extrapolates it."""
    ax = ax or _new_axes()
    table, fits = result.to_frame(), result.summary().set_index("quantity")
    if quantity not in fits.index:
        raise DataError(f"quantity must be one of {', '.join(fits.index)}; got {quantity!r}.")
    fit, inverse = fits.loc[quantity], 1 / table["n_inputs"]
    ends = np.array([0, 1.05 * inverse.max()])
    ax.axhline(0, color="0.3", linewidth=1, label="Theory")
    (line,) = ax.plot(ends, fit["limit"] + fit["slope"] * ends, "--", linewidth=1.3)
    gaps = table[quantity] - table[f"{quantity}_theory"]
    ax.errorbar(inverse, gaps, table[f"{quantity}_se"], fmt="o", color=line.get_color(), label="Simulation")
    limit = rf"$N \to \infty$: ${fit['limit']:.4f} \pm {fit['limit_se']:.4f}$"
    ax.errorbar(
        0,
        fit["limit"],
        fit["limit_se"],
        fmt="s",
        color=line.get_color(),
        markerfacecolor="white",
        label=limit,
    )
    ax.set(xlabel="$1/N$", ylabel="Simulation − theory", title=_AXIS_LABELS.get(quantity, quantity))
    ax.legend()  # framed, or its markers would pass for data
    return ax


def forecast(result: "Forecast", *, ax: Axes | None = None) -> Axes:
    """Draw the pilot's measured errors, the forecast with its 90% band, and the target."""
    from svmcurves._forecast.drawing import draw_forecast

    return draw_forecast(result, ax or _new_axes())


def _new_axes() -> Axes:
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def _table(result: Any, method: str, *columns: str) -> Any:
    table = getattr(result, method)() if hasattr(result, "task") else result
    if absent := [name for name in columns if name not in table]:
        raise DataError(f"The result has no column {absent[0]!r}. Its columns are {', '.join(table)}.")
    return table.sort_values(columns[0])
