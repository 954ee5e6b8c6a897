"""A forecast, and how it is shown: as sentences, tables, a plot and an HTML page."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from svmcurves._analysis.forecast.kernels import describe_kernels, kernel_names
from svmcurves._analysis.report import picture
from svmcurves._analysis.scoring import Metric, percent
from svmcurves._core.display import Displayed, render

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Sentences:
    verdict: str
    target: str | None
    findings: tuple[str, ...]
    fit_flags: tuple[str, ...] | None  # with which `svmcurves fit` trains the model, if any do
    table: tuple[str, ...] = ("TABLE",)  # its file, and the flags that read it

    @property
    def details(self) -> tuple[str, ...]:
        if self.fit_flags is None:
            return self.findings
        command = shlex.join(["svmcurves", "fit", *self.table, *self.fit_flags])
        return *self.findings, f"To train this model, run this, and add --model FILE to keep it:\n  {command}"


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Displayed):
    """The expected test error, or other metric, at larger training sizes. `print` it for plain sentences.

    Attributes:
        n_labelled: The pilot's rows.
        pilot_error: Its cross-validated value of the metric.
        target_error: The target that was given for the metric, if any.
        labels_needed: For that target: (optimistic, expected, pessimistic) numbers of labelled rows,
            from the 90% band. One is None where its curve does not reach the target within 100 times
            the pilot.
        warnings: Reasons to trust the forecast less, the gravest first.
        notes: How the table was prepared.
        metric: "error", "balanced_error", "auc", "mae" or "rmse". The tables have a column of this name.
        baseline: The metric's value for always naming the largest class, the median (for "mae") or the
            mean (for "rmse").
        class_counts: The pilot's rows of each class. A regression has none.
    """

    n_labelled: int
    pilot_error: float
    target_error: float | None
    labels_needed: tuple[int | None, int | None, int | None] | None
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    metric: str
    baseline: float
    class_counts: dict[str, int]
    _sentences: Sentences = field(repr=False)
    _table: pd.DataFrame = field(repr=False)
    _band: pd.DataFrame = field(repr=False)
    _measured: pd.DataFrame = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        """`n_samples`, the expected metric, and the `low` and `high` ends of its 90% interval.

        With groups, `n_groups` gives each size in groups too.
        """
        return self._table.copy()

    def measured(self) -> pd.DataFrame:
        """The held-out metric of SVMs trained on `n_samples` of the pilot's own rows."""
        return self._measured.copy()

    def to_html(self, subject: str = "your table") -> str:
        """The self-contained page that `svmcurves forecast --report` writes. `subject` goes in its title."""
        return report_page(subject, self, None)

    def _shown(self) -> tuple[str, pd.DataFrame]:
        return str(self), self._table

    def __str__(self) -> str:
        said = self._sentences
        warnings = (f"Warning: {warning}" for warning in self.warnings)
        return "\n".join(filter(None, [said.verdict, *warnings, said.target, *said.details]))


def sentences_of(result: Forecast) -> Sentences:
    return result._sentences


def of_table(result: Forecast, table: Sequence[str]) -> Forecast:
    """Return the same forecast, whose `fit` command names this file with the flags that read it."""
    return replace(result, _sentences=replace(result._sentences, table=tuple(table)))


def forecast_table(result: Forecast) -> pd.DataFrame:
    table = result.to_frame()
    metric = Metric(result.metric)
    sizes = {"labelled rows": "n_samples", "groups": "n_groups"}
    return pd.DataFrame(
        {heading: table[name].map("{:,}".format) for heading, name in sizes.items() if name in table}
        | {
            metric.noun: table[metric.value].map(metric.show),
            "90% interval": table["low"].map(metric.show) + " to " + table["high"].map(metric.show),
        }
    )


def kernel_table(kernels: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    values, errors = (kernels[name].map(metric.show) for name in (metric.value, f"{metric.value}_se"))
    return pd.DataFrame(
        {"kernel": kernel_names(kernels), metric.noun: values + " ± " + errors, "verdict": kernels["verdict"]}
    )


def report_page(
    subject: str, result: Forecast, kernels: pd.DataFrame | None, reword: Callable[[str], str] = str
) -> str:
    """Return the page. `reword` lets a command name its flags where the warnings name options."""
    said = sentences_of(result)
    metric = Metric(result.metric)
    counts = result.class_counts
    return render(
        Path(__file__).with_name("forecast.html"),
        title=f"What more labels will buy: {subject}",
        verdict=said.verdict,
        warnings=[reword(warning) for warning in result.warnings],
        target=said.target,
        noun=metric.noun,
        plot=picture(lambda ax: draw_forecast(result, ax)),
        forecast=forecast_table(result),
        details=said.details,
        classes=pd.DataFrame(
            [(name, f"{rows:,}", percent(rows / result.n_labelled)) for name, rows in counts.items()],
            columns=["class", "rows", "share"],
        ),
        kernels=None if kernels is None else kernel_table(kernels, metric),
        kernel_verdict=None if kernels is None else describe_kernels(kernels),
        notes=[reword(note) for note in result.notes],
    )


_FAR_BASELINE = 2  # times the largest error drawn; beyond that its line would flatten the curve


def draw_forecast(result: Forecast, ax: "Axes", **style: Any) -> "Axes":
    style = {"color": "C0", "label": "Forecast"} | style
    metric = Metric(result.metric)
    color = style["color"]
    scale = 100 if metric.is_share else 1
    name = metric.value
    band = result._band
    asked = result.to_frame()
    measured = result.measured()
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
        unit = ", %" if metric.is_share else ""
        ax.set(ylabel=f"Test {metric.noun}{unit}", ylim=(0, None))
    ticks = [step * 10**power for power in range(1, 9) for step in (1, 2, 5)]
    ticks = [tick for tick in ticks if ax.get_xlim()[0] <= tick <= ax.get_xlim()[1]]
    ticks = ticks[:: len(ticks) // 8 + 1]
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.minorticks_off()
    ax.legend(edgecolor="none", fontsize="small", framealpha=0.5)
    return ax
