"""Figures 8 and 9, which go past the paper's Gaussian assumption."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from svmcurves._curves import drawing
from svmcurves._curves.paper.experiment import Experiment, paper_task
from svmcurves._curves.paper.figures import SERIES, PaperFigure, select
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.task import Task
from svmcurves._theory.choice import make_predictor

_LINES: dict[str, Any] = {"radial": "-", "gaussian": "--"}


def draw_finite_size_figures(experiment: Experiment) -> Iterator[PaperFigure]:
    """To be run, and saved, under `STYLE`."""
    yield _both_theories(experiment)
    yield _cascade(experiment)


def _both_theories(experiment: Experiment) -> PaperFigure:
    figure, (left, right) = _two_panels()
    task, tables = paper_task(experiment.n_inputs, 0.5, "normalized"), []
    summary = select(experiment.simulation, "general", "normalized")
    tables += _draw(left, task, summary, "sv_fraction", "alpha", SERIES[0])
    left.set(title=f"$Q^* = 0.5$, $N = {experiment.n_inputs}$")
    tables += _draw(
        right, experiment.threshold.task, experiment.threshold.summary(), "error", "alpha", SERIES[1]
    )
    right.set(title="With a threshold and no intercept", ylim=(0, 0.52))
    _legend(figure, {})
    caption = (
        "Both theories beside trained SVMs, for the normalized mapping. Left: the Gaussian theory counts a "
        "few "
        "percent too many support vectors. Right: with a threshold of one standard deviation, the SVM uses "
        "the "
        "nearly constant squared length as its intercept, which only the radial theory sees."
    )
    return PaperFigure(8, caption, figure, pd.concat(tables))


def _cascade(experiment: Experiment) -> PaperFigure:
    figure, (left, right) = _two_panels()
    task, summary, tables = experiment.cascade.task, experiment.cascade.summary(), []
    for degree, style in enumerate(SERIES[:3], 1):
        tables += _draw(left, task, summary, f"overlap_{degree}", "n_samples", style)
    left.set(title=f"Degree 3, $N = {task.n_inputs}$", ylabel="Overlap with the teacher", ylim=(0, 1.03))
    tables += _draw(right, task, summary, "error", "n_samples", ("0.15", "o"))
    right.set(title="Isotropic teacher, normalized", ylim=(0, 0.52))
    _legend(figure, {f"degree {degree}": style for degree, style in enumerate(SERIES[:3], 1)})
    caption = "The cascade of degrees: a cubic SVM learns the linear weights first, and the cubic ones last."
    return PaperFigure(9, caption, figure, pd.concat(tables))


def _two_panels() -> tuple[Figure, tuple[Axes, Axes]]:
    figure = Figure(figsize=(7.6, 4.1), layout="constrained")
    return figure, (figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2))


def _draw(
    ax: Axes, task: Task, summary: pd.DataFrame, quantity: str, x: str, style: tuple[str, str]
) -> list[pd.DataFrame]:
    """Returns the tables behind what was drawn."""
    sizes = np.geomspace(0.8 * summary["n_samples"].min(), 1.1 * summary["n_samples"].max(), 60)
    tables = [summary.assign(source="simulation", value=summary[quantity], se=summary[f"{quantity}_se"])]
    for theory, dashes in _LINES.items():
        predictor = make_predictor(task, Learner.of("hard_margin"), theory)  # the figure is its own warning
        values = predictor.predict(sizes, nan_past_capacity=True)[quantity]
        tables.append(
            pd.DataFrame(
                {"source": theory, "alpha": sizes / (task.n_inputs or 1), "n_samples": sizes, "value": values}
            )
        )
        ax.plot(tables[-1][x], values, dashes, color=style[0], linewidth=1.3)
    drawing.curve(simulation=summary, quantity=quantity, x=x, ax=ax, color=style[0], marker=style[1])
    ax.set_xscale("log")
    columns = ["quantity", "source", "alpha", "n_samples", "value", "se"]
    return [table.assign(quantity=quantity).reindex(columns=columns) for table in tables]


def _legend(figure: Figure, series: dict[str, tuple[str, str]]) -> None:
    symbols = series or {"trained SVMs": ("0.2", "o")}
    handles = [
        Line2D([], [], color=color, marker=marker, linestyle="", label=name)
        for name, (color, marker) in symbols.items()
    ]
    handles += [
        Line2D([], [], color="0.2", linestyle=dashes, label=f"{name} theory")
        for name, dashes in zip(("radial", "Gaussian"), _LINES.values(), strict=True)
    ]
    figure.legend(
        handles=handles, loc="outside lower center", ncols=len(handles), columnspacing=1.0, fontsize=10.5
    )
