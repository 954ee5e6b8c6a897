"""A fitted model as one self-contained page, for someone who did not fit it."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._analysis.findings import Findings
from svmcurves._core.display import render
from svmcurves._core.types import Floats, Mask
from svmcurves._svm.predictions import Predictions
from svmcurves._tables.messages import amount

_CAUGHT = 0.25, 0.5, 0.7, 0.8, 0.9, 0.95
_SHARES = 0.5, 0.8, 0.95, 1.0  # of the rows, for the sizes of the residuals
# More than these would make the page hard to read.
_MOST_IMPORTANT = 12
_MOST_LISTED = 300
_MOST_IN_MATRIX = 4  # classes
_LEAST_SHOWN = 0.02  # of the largest importance; shuffling a few hundred rows cannot resolve less


def report_page(found: Findings, reword: Callable[[str], str] = str) -> str:
    """Return the page. `reword` lets a command name its flags where the messages name options."""
    from svmcurves._analysis import drawing  # matplotlib takes long to import

    held_out = found.held_out
    has_classes = len(found.classes) > 0
    parts: dict[str, Any] = dict.fromkeys(["classes", "confused", "thresholds", "calibration", "residuals"])
    if len(found.classes) > _MOST_IN_MATRIX:
        parts["classes"] = _weakest_classes(found)
        parts["confused"] = _confused_pairs(found)
    elif has_classes:
        parts["classes"] = found.by_class().rename(columns=lambda name: re.sub("^predicted", "as", name))
    else:
        parts["residuals"] = _residuals(Predictions.of_one_model(held_out["truth"], held_out["predicted"]))
        parts["plot"] = picture(partial(drawing.draw_residuals, found))
    if held_out["chances"].size:
        parts["calibration"] = picture(partial(drawing.draw_calibration, found))
    if held_out["chances"].shape[1] == 2:
        parts["positive"] = found.classes[found.rarer]
        parts["gains"] = picture(partial(drawing.draw_gains, found))
        parts["thresholds"] = _threshold_table(
            held_out["chances"][:, found.rarer], held_out["truth"] == found.rarer
        )
    effects = [(name, picture(partial(drawing.draw_effect, found, name))) for name, *_ in found.effects]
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
        importances=_importances(importances),
        loss="log loss" if has_classes else "mean absolute error",
        class_count=len(found.classes),
        effects=effects,
        held_out_rows=f"{len(held_out['truth']):,}",
        folds=len(np.unique(held_out["fold"])),
        model=" ".join(found.details),
        columns=_columns(columns),
        notes=list(map(reword, found.notes)),
        **parts,
    )


def picture(draw: Callable[[Any], object]) -> str:
    """Return a data URL of what `draw` puts on its axes."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Small, so that its letters are still readable on a phone.
    figure = Figure(figsize=(4.4, 3.3), layout="constrained")
    image = io.BytesIO()
    draw(figure.add_subplot())
    # The browser sets the text, since it has the letters of every language. The salt makes the page repeat.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "svmcurves"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(image, format="svg", metadata={"Creator": None, "Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def _weakest_classes(found: Findings) -> pd.DataFrame:
    confusion = found.confusion()
    recalls = confusion.diagonal() / np.maximum(confusion.sum(axis=1), 1)
    return found.by_class().iloc[np.argsort(recalls, kind="stable")[:_MOST_IMPORTANT], :4]


def _confused_pairs(found: Findings) -> pd.DataFrame:
    confusion = found.confusion()
    misses = confusion - np.diag(confusion.diagonal())
    largest = np.argsort(-misses, axis=None, kind="stable")[: min(_MOST_IMPORTANT, np.count_nonzero(misses))]
    actual, predicted = np.unravel_index(largest, misses.shape)
    counts = zip(misses[actual, predicted], confusion.sum(axis=1)[actual], strict=True)
    rows = [f"{count:,} of {total:,}" for count, total in counts]
    return pd.DataFrame({"class": found.classes[actual], "taken for": found.classes[predicted], "rows": rows})


def _threshold_table(chances: Floats, is_positive: Mask) -> pd.DataFrame:
    """List the thresholds that catch round shares of the class. Fixed ones could all miss its range."""
    own = chances[is_positive] if is_positive.any() else chances
    reached = np.quantile(own, 1 - np.array(_CAUGHT), method="lower")
    step = 10.0 ** (np.floor(np.log10(np.maximum(np.minimum(reached, 1 - reached), 1e-6))) - 1)
    thresholds = np.unique(np.floor(reached / step) * step)[::-1]  # two digits, rounded down
    flagged = chances >= thresholds[:, None]
    caught = flagged[:, is_positive].sum(axis=1)
    alarms = flagged[:, ~is_positive].sum(axis=1)
    return pd.DataFrame(
        {
            "threshold": [f"{one:.7g}" for one in thresholds],
            "caught": [f"{count:,} ({count / max(is_positive.sum(), 1):.0%})" for count in caught],
            "false alarms": [f"{count:,} ({count / max((~is_positive).sum(), 1):.0%})" for count in alarms],
            "precision": [f"{share:.0%}" for share in caught / np.maximum(caught + alarms, 1)],
        }
    )


def _residuals(found: Predictions) -> pd.DataFrame:
    sizes = np.quantile(np.abs(found.predicted - found.truth), _SHARES)
    return pd.DataFrame(
        {"share of the rows": [f"{one:.0%}" for one in _SHARES], "off by at most": map(amount, sizes)}
    )


def _importances(means: pd.Series) -> list[tuple[str, str, int]]:
    """Return each column's name, its importance, and its bar's length in percent."""
    largest = max(means.max(), 0) if len(means) else 0
    shown = means[means > _LEAST_SHOWN * largest].head(_MOST_IMPORTANT)
    return [
        (str(name), amount(float(f"{value:.2g}")), round(100 * value / largest))
        for name, value in shown.items()
    ]


def _columns(columns: pd.DataFrame) -> pd.DataFrame:
    rows = columns[["column", "read_as", "role"]].to_numpy().tolist()
    if len(rows) > _MOST_LISTED:
        rows[_MOST_LISTED:] = [(f"and {len(rows) - _MOST_LISTED:,} more", "", "")]
    return pd.DataFrame(rows, columns=["column", "read as", "role"])
