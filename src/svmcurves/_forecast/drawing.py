"""A forecast's plot, for `plot.forecast` and the report."""

from typing import Any

from matplotlib.axes import Axes

from svmcurves._forecast.result import Forecast


def draw_forecast(result: Forecast, ax: Axes, **style: Any) -> Axes:
    style = {"color": "C0", "label": "Forecast"} | style
    band, asked, measured = result._band, result.to_frame(), result.measured()
    ax.fill_between(
        band["n_samples"],
        100 * band["low"],
        100 * band["high"],
        color=style["color"],
        alpha=0.18,
        linewidth=0,
        label="90% interval",
    )
    ax.plot(band["n_samples"], 100 * band["error"], **style)
    ax.plot(asked["n_samples"], 100 * asked["error"], "D", color=style["color"], markersize=5)
    ax.plot(
        measured["n_samples"],
        100 * measured["error"],
        "o",
        color="0.15",
        markersize=5,
        label="Measured on the pilot",
    )
    if result.target_error is not None:
        ax.axhline(100 * result.target_error, color="C3", linestyle=":", label="Target")
    ax.set(xscale="log", xlabel="Labelled rows", ylabel="Test error, %", ylim=(0, None))
    ticks = [step * 10**power for power in range(1, 9) for step in (1, 2, 5)]
    ticks = [tick for tick in ticks if ax.get_xlim()[0] <= tick <= ax.get_xlim()[1]]
    ticks = ticks[:: len(ticks) // 10 + 1]
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.legend(frameon=False)
    return ax
