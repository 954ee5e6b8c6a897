"""Drawing learning curves and their finite-size scaling. `svmcurves.plot` makes both public."""

import warnings
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cbook import is_math_text, normalize_kwargs
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser
from matplotlib.scale import get_scale_names

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._curves.answers import SIMULATION
from svmcurves._curves.curve import LearningCurve, columns_of

if TYPE_CHECKING:
    from svmcurves._curves.compare import Scaling

_AXIS_LABELS = {
    "alpha": r"Examples per input, $\alpha$",
    "n_samples": "Training examples",
    "error": r"Test error, $\epsilon_g$",
    "overlap": r"Overlap, $R$",
    "margin": r"Margin, $\kappa$",
    "kappa_tilde": r"Scaled margin, $\tilde\kappa$",
    "error_sd": "Standard deviation of the test error",
    "train_error": "Training error",
    "train_loss": "Training loss",
    "test_loss": "Test loss",
    "sv_fraction": r"Support vector fraction, $\rho_{SV}$",
    "error_positive": "Test error on the positive class",
    "error_negative": "Test error on the negative class",
    "balanced_error": "Balanced test error",
    "auc": "Test AUC",
    "mse": "Test mean squared error",
    "excess_mse": "Test mean squared error, less the noise",
    "train_mse": "Training mean squared error",
}
_COMMON_LABELS = {
    "mse": "Mean squared error",
    "error": "Error",
    "overlap": "Overlap",
    "norm": "Share of the weights",
}
_MOST_FAILED = 0.1  # of a size's trials; fewer hardly bias the mean of the rest
_QUANTITIES: WeakKeyDictionary[Axes, dict[str, None]] = WeakKeyDictionary()  # drawn so far, in order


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
    band: bool = False,
    xscale: str | None = None,
    yscale: str | None = None,
    **style: Any,
) -> Axes:
    """Draw a prediction as a line and a simulation as symbols with standard errors, in one colour.

    The line is dotted where `learning_curve` simulated in place of its theory.
    A mean for which over a tenth of the trials failed is a pale cross, with the number that survived.

    Args:
        theory: A `LearningCurve` or its frame. The frame from `compare` gives both the line and the symbols.
        simulation: A `Sweep`, its summary, or the frame from `compare`.
        quantity: The column to draw. With real labels, "error" is the mean squared error.
        x: "alpha" or "n_samples".
        label: For the legend, which is left for the caller to add. It may hold mathematics between dollar
            signs.
        filled: False gives open symbols and a dashed line, as for the paper's unnormalized mapping.
        band: Shade one standard deviation of the error between training sets, on either side of the mean.
        xscale: "linear" or "log". By default a range of more than 30 times is logarithmic.
        yscale: Likewise; it is linear by default.
        style: Matplotlib's options for lines, such as `linewidth`, `alpha` or `markersize`.
    """
    if not isinstance(quantity, str):
        raise DataError("quantity names one column. To draw another, call again with the same `ax`.")
    if theory is None and simulation is None:
        raise DataError("Give a theory, a simulation, or both.")
    line, means = _line_and_means(theory, simulation, x, quantity)
    ax = ax or new_axes()
    style = normalize_kwargs(style, Line2D)
    color = style.pop("color", color)
    of_bars = {
        name: style.pop(name) for name in ("capsize", "capthick", "ecolor", "elinewidth") if name in style
    }
    drawn = None
    if line is not None:
        defaults: dict[str, Any] = {"linestyle": "-" if filled else "--", "linewidth": 1.3}
        drawn = _draw_line(ax, line, x, quantity, {"color": color} | defaults | style)
        color = drawn.get_color()
    if means is not None:
        defaults = {"markersize": 5.5, "elinewidth": 0.9, "markerfacecolor": None if filled else "white"}
        joined = {"linestyle": "none"} if line is not None or "linestyle" not in style else {}
        drawn = _draw_means(
            ax, means, x, quantity, color, {"marker": marker} | defaults | style | joined | of_bars
        )
    if band and drawn is not None:
        _draw_band(ax, theory if line is not None else means, x, quantity, drawn.get_color())
    if drawn is not None and label is not None:
        # A legend would list labelled error bars last, whatever the calls' order.
        drawn.set_label(_parsable(label))
    has_real_labels = any(table is not None and "mse" in table for table in (line, means))
    _name_axes(ax, x, "mse" if quantity == "error" and has_real_labels else quantity)
    is_wide = ax.dataLim.x1 > 30 * ax.dataLim.x0 > 0
    return set_scales(ax, xscale or ("log" if is_wide else None), yscale)


def _line_and_means(theory: Any, simulation: Any, x: str, quantity: str) -> tuple[Any, Any]:
    """Return the table of each. Means with standard errors are never drawn as a theory."""
    line = None if theory is None else _table(theory, x, quantity)
    if line is not None and f"{quantity}_se" in line and "source" not in line:
        simulation = line if simulation is None else simulation
        line = line.assign(**{quantity: line[f"{quantity}_theory"]}) if f"{quantity}_theory" in line else None
    if simulation is None and line is not None and line[quantity].isna().all():
        warnings.warn(f"Nothing is drawn: this curve has no {quantity!r} at any size.", stacklevel=3)
    return line, None if simulation is None else _table(simulation, x, quantity, f"{quantity}_se")


def _draw_line(ax: Axes, line: Any, x: str, quantity: str, style: dict[str, Any]) -> Line2D:
    """Simulated sizes must not pass for the theory's, so the line is dotted there."""
    (whole,) = ax.plot(line[x], line[quantity], **style)
    is_simulated = np.broadcast_to(line.get("source") == SIMULATION, len(line))
    if not is_simulated.any():
        return whole
    whole.set_linestyle(":")
    ax.set_title("Dotted: simulation, not theory", loc="right", fontsize="small")
    if is_simulated.all():
        return whole
    solid: dict[str, Any] = style | {"color": whole.get_color()}
    return ax.plot(line[x], line[quantity].mask(is_simulated), **solid)[0]


def _draw_band(ax: Axes, result: Any, x: str, quantity: str, color: Any) -> None:
    if quantity not in ("error", "mse"):
        raise DataError(f"band shows the spread of the error, so it does not go with quantity={quantity!r}.")
    table = _table(result, x, "error_sd")
    suffix = "_theory" if "error_sd_theory" in table else ""
    mean = table[f"error{suffix}"]
    spread = table[f"error_sd{suffix}"]
    ax.fill_between(
        table[x], np.maximum(mean - spread, 0), mean + spread, color=color, alpha=0.18, linewidth=0
    )


def _draw_means(ax: Axes, means: Any, x: str, quantity: str, color: Any, style: dict[str, Any]) -> Line2D:
    """Where many trials failed, the rest are a lucky sample. Those means are pale, with their count."""
    survivors = means.get("trials", 1)
    failed = means.get("failed", 0)
    is_partial = np.broadcast_to(failed > _MOST_FAILED * (survivors + failed), len(means))
    whole = means[~is_partial]
    partial = means[is_partial & means[quantity].notna()]
    bars = ax.errorbar(whole[x], whole[quantity], whole[f"{quantity}_se"], color=color, **style)
    color = bars.lines[0].get_color()
    if len(partial):
        pale: dict[str, Any] = style | {"marker": "x", "linestyle": "none", "alpha": 0.55}
        ax.errorbar(partial[x], partial[quantity], partial[f"{quantity}_se"], color=color, **pale)
        for _, row in partial.iterrows():
            count = f"{row['trials']:.0f} of {row['trials'] + row['failed']:.0f}"
            place: dict[str, Any] = {"xytext": (0, 9), "textcoords": "offset points", "ha": "center"}
            ax.annotate(count, (row[x], row[quantity]), color=color, fontsize="x-small", **place)
    return bars.lines[0]


def _name_axes(ax: Axes, x: str, quantity: str) -> None:
    """Axes that hold several quantities are named for what those have in common."""
    drawn = _QUANTITIES.setdefault(ax, {})
    drawn[quantity] = None
    ax.set_xlabel(_AXIS_LABELS.get(x, x), parse_math=x in _AXIS_LABELS)  # a column may come from a file
    common = [name for word, name in _COMMON_LABELS.items() if all(word in one for one in drawn)]
    if len(drawn) > 1 and common:
        ax.set_ylabel(common[0])
    else:
        names = "; ".join(_AXIS_LABELS.get(one, one) for one in drawn)
        ax.set_ylabel(names, parse_math=drawn.keys() <= _AXIS_LABELS.keys())


def _parsable(label: str) -> str:
    """A label that is not valid mathematics would fail only when it is drawn, so it is shown as text."""
    try:
        if is_math_text(label):
            MathTextParser("path").parse(label)
    except ValueError:
        return label.replace("$", r"\$")
    return label


def set_scales(ax: Axes, xscale: str | None, yscale: str | None) -> Axes:
    for name, scale in (("xscale", xscale), ("yscale", yscale)):
        if scale is not None:
            ax.set(**{name: checks.choice(name, scale, get_scale_names())})
    return ax


def scaling(
    result: "Scaling", *, quantity: str = "sv_fraction", ax: Axes | None = None, **style: Any
) -> Axes:
    """Draw simulation minus theory against 1/N, with the line that extrapolates it, which takes `style`.

    Where every example is a support vector, as in ridge regression, the error stands in for "sv_fraction".
    """
    ax = ax or new_axes()
    table = result.to_frame()
    fits = result.summary().set_index("quantity")
    if quantity == "sv_fraction" and quantity not in fits.index:
        quantity = "error"
    if quantity not in fits.index:
        raise DataError(f"quantity must be one of {', '.join(fits.index)}; got {quantity!r}.")
    fit = fits.loc[quantity]
    inverse = 1 / table["n_inputs"]
    ends = np.array([0, 1.05 * inverse.max()])
    ax.axhline(0, color="0.3", linewidth=1, label="Theory")
    defaults: dict[str, Any] = {"linestyle": "--", "linewidth": 1.3}
    (line,) = ax.plot(ends, fit["limit"] + fit["slope"] * ends, **defaults | normalize_kwargs(style, Line2D))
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
    name = "mse" if quantity == "error" and "mse" in table else quantity
    ax.set(xlabel="$1/N$", ylabel="Simulation − theory", title=_AXIS_LABELS.get(name, name))
    ax.legend()  # framed, or its markers would pass for data
    return ax


def new_axes() -> Axes:
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def _table(result: Any, *columns: str) -> Any:
    if isinstance(result, str):
        raise DataError(f"{result!r} is no result. To save the plot, call figure.savefig on the axes.")
    table = result
    if hasattr(result, "task"):
        table = pd.DataFrame(columns_of(result)) if isinstance(result, LearningCurve) else result.summary()
        if isinstance(result, LearningCurve) and columns[1] not in table:
            with suppress(KeyError):  # the spread, and modes past 32, are computed when asked for
                table[columns[1]] = result[columns[1]]
    if absent := [name for name in columns if name not in table]:
        raise DataError(f"The result has no column {absent[0]!r}. Its columns are {', '.join(table)}.")
    return table.sort_values(columns[0])
