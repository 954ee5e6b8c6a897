"""A forecast as tables for people to read, and as one self-contained HTML page."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from svmcurves._analysis.forecast.kernels import describe_kernels, kernel_names
from svmcurves._analysis.forecast.metric import Metric, percent
from svmcurves._analysis.forecast.result import Forecast, sentences_of
from svmcurves._analysis.report import picture
from svmcurves._core.display import render


def forecast_table(result: Forecast) -> pd.DataFrame:
    table, metric = result.to_frame(), Metric(result.metric)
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
    """`reword` lets a command name its flags where the warnings name options."""
    from svmcurves._analysis.forecast.drawing import draw_forecast

    said, metric, counts = sentences_of(result), Metric(result.metric), result.class_counts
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
