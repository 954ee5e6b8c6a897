"""A fitted model as one self-contained page, for someone who did not fit it."""

import base64
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._analysis.findings import Findings
from svmcurves._core.display import render
from svmcurves._core.types import Floats, Mask
from svmcurves._svm.predictions import Predictions
from svmcurves._tables.messages import amount

_THRESHOLDS = 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9
_SHARES = 0.5, 0.8, 0.95, 1.0  # of the rows, for the sizes of the residuals
# More columns or dots than these would make the page hard to read.
_MOST_IMPORTANT = 12
_MOST_LISTED = 300
_MOST_DOTS = 2000
_LEAST_SHOWN = 0.02  # of the largest importance; shuffling a few hundred rows cannot resolve less


def report_page(found: Findings, reword: Callable[[str], str] = str) -> str:
    """Return the page. `reword` lets a command name its flags where the messages name options."""
    held_out = found.held_out
    has_classes = len(found.classes) > 0
    parts: dict[str, Any] = dict.fromkeys(["classes", "thresholds", "residuals"])
    if has_classes:
        parts["classes"] = found.by_class()
    else:
        misses = Predictions.of_one_model(held_out["truth"], held_out["predicted"])
        parts["residuals"] = _residuals(misses)
        parts["plot"] = picture(lambda ax: _draw_residuals(misses, ax))
    if held_out["chances"].shape[1] == 2:
        rarer = int(2 * held_out["truth"].sum() <= len(held_out["truth"]))
        parts["positive"] = found.classes[rarer]
        parts["thresholds"] = _threshold_table(held_out["chances"][:, rarer], held_out["truth"] == rarer)
    columns = pd.DataFrame(found.columns)
    importances = (
        columns.set_index("column")["importance"].dropna().sort_values(ascending=False, kind="stable")
    )
    return render(
        Path(__file__).with_name("fit.html"),
        title=f"A model of {found.label}, from {found.source}",
        verdict=found.verdict,
        reading=list(map(reword, found.reading)),
        warnings=list(map(reword, found.warnings)),
        importances=_importances(importances, has_classes),
        loss="the rise in the mean absolute error"
        if not has_classes
        else "the rise in the log loss"
        if held_out["chances"].size
        else "the fall in the AUC",
        model=" ".join(found.details),
        columns=_columns(columns),
        notes=list(map(reword, found.notes)),
        **parts,
    )


def picture(draw: Callable[[Any], object]) -> str:
    """Return a data URL of what `draw` puts on its axes."""
    from matplotlib.figure import Figure

    # Small, so that its letters are still readable on a phone.
    figure = Figure(figsize=(4.4, 3.3), layout="constrained")
    image = io.BytesIO()
    draw(figure.add_subplot())
    figure.savefig(image, format="png", dpi=260, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"


def _threshold_table(chances: Floats, is_positive: Mask) -> pd.DataFrame:
    flagged = chances >= np.array(_THRESHOLDS)[:, None]
    caught = flagged[:, is_positive].sum(axis=1)
    alarms = flagged[:, ~is_positive].sum(axis=1)
    return pd.DataFrame(
        {
            "threshold": _THRESHOLDS,
            "caught": [f"{count:,} ({count / max(is_positive.sum(), 1):.0%})" for count in caught],
            "missed": [f"{count:,}" for count in is_positive.sum() - caught],
            "false alarms": [f"{count:,} ({count / max((~is_positive).sum(), 1):.0%})" for count in alarms],
        }
    )


def _residuals(found: Predictions) -> pd.DataFrame:
    sizes = np.quantile(np.abs(found.predicted - found.truth), _SHARES)
    return pd.DataFrame(
        {"share of the rows": [f"{one:.0%}" for one in _SHARES], "off by at most": map(amount, sizes)}
    )


def _draw_residuals(found: Predictions, ax: Any) -> None:
    rows = slice(None, None, len(found.truth) // _MOST_DOTS + 1)
    ax.axhline(0, color="0.3", linewidth=1)
    ax.plot(found.predicted[rows], (found.truth - found.predicted)[rows], ".", markersize=4, alpha=0.4)
    ax.set(xlabel="Prediction", ylabel="Actual value less the prediction")
    ax.spines[["top", "right"]].set_visible(False)


def _importances(means: pd.Series, has_classes: bool) -> list[tuple[str, str, int]]:
    """Return each column's name, its importance, and its bar's length in percent."""
    largest = max(means.max(), 0) if len(means) else 0
    shown = means[means > _LEAST_SHOWN * largest].head(_MOST_IMPORTANT)
    return [
        (str(name), f"{value:.3f}" if has_classes else amount(value), round(100 * value / largest))
        for name, value in shown.items()
    ]


def _columns(columns: pd.DataFrame) -> pd.DataFrame:
    rows = columns[["column", "read_as", "role"]].to_numpy().tolist()
    if len(rows) > _MOST_LISTED:
        rows[_MOST_LISTED:] = [(f"and {len(rows) - _MOST_LISTED:,} more", "", "")]
    return pd.DataFrame(rows, columns=["column", "read as", "role"])
