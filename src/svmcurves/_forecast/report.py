"""A forecast as one self-contained HTML page."""

import io

import pandas as pd

from svmcurves._forecast.kernels import describe_kernels
from svmcurves._forecast.result import Forecast, percent
from svmcurves._reports.page import Page

_HEADINGS = {"n_samples": "labelled rows", "error_se": "standard error"}
_ALWAYS = (
    "The forecast assumes that new rows and labels come from the same source as the pilot.",
    "It is for this classifier's mean error over training sets. One training set, or "
    "another model, will differ.",
    "A pilot cannot show structure that only more data would reveal, so the gain may "
    "be larger than forecast.",
)


def percent_table(table: pd.DataFrame) -> pd.DataFrame:
    """Errors as percentages and sizes with commas, for people to read."""
    formats = {"n_samples": "{:,}".format} | dict.fromkeys(("error", "error_se", "low", "high"), percent)
    return pd.DataFrame(
        {_HEADINGS.get(name, name): table[name].map(formats.get(name, str)) for name in table}
    )


def report_page(subject: str, result: Forecast, kernels: pd.DataFrame | None) -> str:
    from matplotlib.figure import Figure

    from svmcurves._forecast.drawing import draw_forecast

    figure, image = Figure(figsize=(6.4, 4.0), layout="constrained"), io.BytesIO()
    draw_forecast(result, figure.add_subplot())
    figure.savefig(image, format="png", dpi=170, metadata={"Software": None})

    page = Page(f"What more labels will buy: {subject}")
    for sentence in result._sentences:
        page.paragraph(sentence)
    page.figure(
        image.getvalue(), "The error measured on parts of the pilot, and the forecast with its 90% interval."
    )
    _add_table(page, result.to_frame())
    if kernels is not None:
        page.heading("Kernels")
        page.paragraph(describe_kernels(kernels))
        _add_table(page, kernels)
    page.heading("Caveats")
    page.bullets([*result.warnings, *_ALWAYS])
    if result.notes:
        page.heading("How the table was prepared")
        page.bullets(result.notes)
    return page.html()


def _add_table(page: Page, table: pd.DataFrame) -> None:
    shown = percent_table(table)
    page.table(map(str.capitalize, shown.columns), shown.itertuples(index=False))
