"""A forecast's plot, for `plot.forecast` and the report."""

from typing import Any

from matplotlib.axes import Axes

from svmcurves._analysis.forecast.metric import Metric
from svmcurves._analysis.forecast.result import Forecast

_FAR_BASELINE = 2  # times the largest error drawn; beyond that its line would flatten the curve


def draw_forecast(result: Forecast, ax: Axes, **style: Any) -> Axes:
    style = {"color": "C0", "label": "Forecast"} | style
    metric, color = Metric(result.metric), style["color"]
    scale, name = 100 if metric.is_share else 1, metric.value
    band, asked, measured = result._band, result.to_frame(), result.measured()
    edges = scale * band["low"], scale * band["high"]
    ax.fill_between(band["n_samples"], *edges, color=color, alpha=0.18, linewidth=0, label="90% interval")
    ax.plot(band["n_samples"], scale * band[name], **style)
    ax.plot(asked["n_samples"], scale * asked[name], "D", color=color, markersize=5)
    ax.plot(
        measured["n_samples"],
        scale * measured[name],
        "o",
        color="0.15",
        markersize=5,
        label="Measured on the pilot",
    )
    if result.target_error is not None:
        ax.axhline(scale * result.target_error, color="C3", linestyle=":", label="Target")
    if metric.to_error(result.baseline) <= _FAR_BASELINE * metric.to_error(measured[name]).max():
        label = f"Always {metric.baseline_rule}"
        ax.axhline(scale * result.baseline, color="0.5", linestyle="--", linewidth=1, label=label)
    ax.set(xscale="log", xlabel="Labelled rows")
    if metric is Metric.AUC:
        ax.set(ylabel="Test AUC", ylim=(None, 1))
    else:
        ax.set(ylabel=f"Test {metric.noun}" + ", %" * metric.is_share, ylim=(0, None))
    ticks = [step * 10**power for power in range(1, 9) for step in (1, 2, 5)]
    ticks = [tick for tick in ticks if ax.get_xlim()[0] <= tick <= ax.get_xlim()[1]]
    ticks = ticks[:: len(ticks) // 8 + 1]
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.minorticks_off()
    ax.legend(edgecolor="none", fontsize="small", framealpha=0.5)
    return ax
