"""The plots of a table's model. Each draws what its `Findings` hold, from the held-out rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from svmcurves._analysis.findings import Findings
from svmcurves._analysis.training.interval import Interval
from svmcurves._core.errors import DataError
from svmcurves._tables.messages import excerpt, some

_MOST_DOTS = 1500
_MOST_BINS = 10
_ROWS_IN_A_BIN = 30  # at least; its share is then right to a tenth
_LONGEST_NAME = 22  # letters on an axis or in a legend
_GUIDE: dict[str, Any] = {"color": "0.5", "linewidth": 1, "linestyle": "--"}


def draw_gains(found: Findings, ax: Axes) -> Axes:
    if len(found.classes) != 2:
        raise DataError("A gains curve needs a model of two classes.")
    chances, is_right = _claims(found)
    caught = np.append(0, is_right[np.argsort(-chances, kind="stable")].cumsum()) / max(is_right.sum(), 1)
    shares = np.linspace(0, 1, 201)
    ax.plot(shares, np.interp(shares, np.linspace(0, 1, len(caught)), caught), label="The model")
    ax.plot([0, 1], [0, 1], label="A random order", **_GUIDE)
    ax.legend(frameon=False, loc="lower right")
    caught_name = f"Share of {_short(found.classes[found.rarer])} caught"
    return _labelled(ax, "Share of the rows, from the likeliest", caught_name, ax.xaxis, ax.yaxis)


def draw_calibration(found: Findings, ax: Axes) -> Axes:
    chances, is_right = _claims(found)
    count = np.clip(len(chances) // _ROWS_IN_A_BIN, 1, _MOST_BINS)
    bins = np.array_split(np.argsort(chances, kind="stable"), count)
    stated, seen, rows = np.array([(chances[one].mean(), is_right[one].mean(), len(one)) for one in bins]).T
    ends = stated[[0, -1]]
    ax.plot(ends, ends, **_GUIDE)
    luck = 2 * np.sqrt(stated * (1 - stated) / rows)
    ax.errorbar(stated, seen, [np.minimum(luck, seen), np.minimum(luck, 1 - seen)], fmt="o", elinewidth=1)
    event = (
        f"that were {_short(found.classes[found.rarer])}" if len(found.classes) == 2 else "that were right"
    )
    return _labelled(ax, "Stated probability", f"Share {event}", ax.xaxis, ax.yaxis)


def draw_residuals(found: Findings, ax: Axes) -> Axes:
    if len(found.classes):
        raise DataError("Residuals need a regression.")
    predicted, truth = found.held_out["predicted"], found.held_out["truth"]
    rows = slice(None, None, len(truth) // _MOST_DOTS + 1)
    knots, reaches = Interval.of(predicted, truth)
    ax.fill_between(knots, -reaches, reaches, color="0.88")
    ax.axhline(0, **_GUIDE)
    ax.plot(predicted[rows], (truth - predicted)[rows], ".", markersize=4, alpha=0.4)
    return _labelled(ax, "Prediction", "Actual value less the prediction")


def draw_effect(found: Findings, column: str, ax: Axes) -> Axes:
    curves = {name: rest for name, *rest in found.effects}
    if column not in curves:
        raise DataError(f"The model keeps the effects of {some(map(excerpt, curves)) or 'no column'}.")
    points, classes, means = curves[column]
    outcome = f"Predicted {_short(found.label)}"
    if len(found.classes):
        outcome = "Mean probability" if found.held_out["chances"].size else "Share of the predictions"
        outcome += f" of {_short(found.classes[classes[0]])}" * (len(classes) == 1)
    column = _short(column)
    if points.dtype.kind in "OU":
        order = np.argsort(means[:, 0], kind="stable")
        lines = ax.plot(means[order], np.arange(len(points)), "o")
        ax.set_yticks(
            range(len(points)), [_short(one) or "(empty)" for one in points[order]], parse_math=False
        )
        ax.set_ylim(-0.5, len(points) - 0.5)
        ax.grid(axis="y", color="0.9")
        _labelled(ax, outcome, column, *[ax.xaxis] * bool(len(found.classes)))
    else:
        if points.dtype.kind == "m":
            points, column = points / np.timedelta64(1, "h"), f"{column}, in hours"
        lines = ax.plot(points, means, marker=".")
        if points.dtype.kind == "M":
            ax.tick_params(axis="x", labelrotation=30)
        _labelled(ax, column, outcome, *[ax.yaxis] * bool(len(found.classes)))
    if len(classes) > 1:
        names = [f" {_short(name)}" for name in found.classes[classes]]  # a leading _ would hide the entry
        legend = ax.legend(lines, names, fontsize="small", edgecolor="none", framealpha=0.6)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return ax


def _claims(found: Findings) -> tuple[Any, Any]:
    """Return each row's probability of the rarer of two classes, or of its likeliest, and if that held."""
    chances, truth = found.held_out["chances"], found.held_out["truth"]
    if not chances.size:
        raise DataError("This plot needs a model with probabilities.")
    if len(found.classes) == 2:
        return chances[:, found.rarer], truth == found.rarer
    return chances.max(axis=1), truth == chances.argmax(axis=1)


def _labelled(ax: Axes, across: str, up: str, *shares: Any) -> Axes:
    """Name the axes. A user's $ is no formula, and the axes in `shares` show percentages."""
    ax.set_xlabel(across, parse_math=False)
    ax.set_ylabel(up, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    for axis in shares:
        axis.set_major_formatter(PercentFormatter(1))
    return ax


def _short(name: object) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"
