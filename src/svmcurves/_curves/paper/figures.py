"""The paper's figures 1 to 7, and two that go past its Gaussian assumption, each with its table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from svmcurves import asymptotics
from svmcurves._curves import drawing
from svmcurves._curves.paper.experiment import MAPPINGS, THEORY_ALPHAS, Experiment, paper_task, teachers
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.task import Task
from svmcurves._theory.choice import make_predictor

STYLE: dict[Any, Any] = {
    "font.size": 11,
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "axes.labelsize": 12.5,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "xtick.top": True,
    "ytick.right": True,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}
# Okabe and Ito's colours, which stay apart under colour blindness; the symbols do in greyscale.
_SERIES = (("#0072B2", "o"), ("#D55E00", "s"), ("#009E73", "^"), ("#CC79A7", "D"))
_ORDER_PARAMETERS = {"overlap_1": "$R_u$", "overlap_2": r"$R_\sigma$", "norm_2": "$Q$"}
_ABSENT = {"linear": "overlap_2", "quadratic": "overlap_1"}  # zero, as the teacher has no weight there
_THEORY_LINES: dict[str, Any] = {"radial": "-", "gaussian": "--"}
_SYMBOLS = (
    "Symbols are trained SVMs, with standard errors: full for the normalized mapping, open for the "
    "unnormalized. Lines, solid and dashed likewise, are the paper's theory (its equations 10-14)."
)


@dataclass(frozen=True)
class PaperFigure:
    number: int
    caption: str
    figure: Figure
    table: pd.DataFrame


def draw_figures(experiment: Experiment) -> Iterator[PaperFigure]:
    """Yield the figures in order. They must be drawn, and saved, under `STYLE`."""
    for number, (teacher, q_star) in enumerate(teachers(experiment.n_inputs).items(), 1):
        yield _order_parameters(experiment, number, teacher, q_star)
    yield _all_teachers(experiment, 5, "error", "Learning curves. The inset enlarges the region of small α.")
    yield _all_teachers(
        experiment, 6, "sv_fraction", "The fraction of training examples that are support vectors."
    )
    yield _limits(experiment)
    yield _both_theories(experiment)
    yield _cascade(experiment)


def _order_parameters(experiment: Experiment, number: int, teacher: str, q_star: float) -> PaperFigure:
    figure, ax = _one_panel()
    shown = {
        name: style
        for name, style in zip(_ORDER_PARAMETERS, _SERIES, strict=False)
        if name != _ABSENT.get(teacher)
    }
    for quantity, style in shown.items():
        _both_mappings(ax, experiment, teacher, quantity, style)
    ax.set(xscale="linear", xlim=(0, 103), ylim=(0, 1.03), ylabel="Order parameters")
    ax.set_title(f"{teacher.capitalize()} teacher, $Q^* = {q_star:.3g}$, $N = {experiment.n_inputs}$")
    _mappings_legend(figure, {_ORDER_PARAMETERS[name]: style for name, style in shown.items()})
    caption = f"Order parameters for the {teacher} teacher, Q* = {q_star:.3g}. {_SYMBOLS}"
    return PaperFigure(number, caption, figure, _table(experiment, [teacher], list(shown)))


def _all_teachers(experiment: Experiment, number: int, quantity: str, caption: str) -> PaperFigure:
    figure, ax = _one_panel()
    ordered = sorted(teachers(experiment.n_inputs).items(), key=lambda item: item[1])
    panels = [ax, ax.inset_axes((0.53, 0.56, 0.44, 0.41))] if quantity == "error" else [ax]
    for panel in panels:
        for (teacher, _), style in zip(ordered, _SERIES, strict=True):
            _both_mappings(panel, experiment, teacher, quantity, style)
    ax.set(
        xscale="linear",
        xlim=(0, 103),
        ylim=(0, 0.6 if quantity == "error" else 1.03),
        title=f"$N = {experiment.n_inputs}$",
    )
    for inset in panels[1:]:
        inset.set(xscale="linear", xlim=(0, 7.5), ylim=(0.1, 0.51), xlabel="", ylabel="")
        inset.tick_params(labelsize=9)
    _mappings_legend(
        figure, {f"$Q^* = {q_star:.3g}$": style for (_, q_star), style in zip(ordered, _SERIES, strict=True)}
    )
    return PaperFigure(
        number, f"{caption} {_SYMBOLS}", figure, _table(experiment, [name for name, _ in ordered], [quantity])
    )


def _limits(experiment: Experiment) -> PaperFigure:
    figure, ax = _one_panel()
    delta = (experiment.n_inputs + 1) / 2
    table = pd.DataFrame(
        {
            "alpha": THEORY_ALPHAS,
            "error_finite": _select(experiment.theory, "isotropic", "normalized")["error"].to_numpy(),
            "error_linear_limit": asymptotics.thermodynamic_limit(THEORY_ALPHAS, "linear"),
            "error_quadratic_limit": asymptotics.thermodynamic_limit(
                THEORY_ALPHAS / (1 + delta), "quadratic"
            ),
        }
    )
    labels = (
        rf"Finite size: $\Delta = {delta:g}$, $\sigma^2 = {1 / delta:.3f}$",
        r"$\Delta \to \infty$ with $M \propto N$",
        rf"$\Delta \to \infty$ with $M \propto N\Delta$, at $\alpha = {1 + delta:g}\,\tilde\alpha$",
    )
    for column, label, dashes, (color, _) in zip(
        table.columns[1:], labels, ("-", "--", "-."), _SERIES, strict=False
    ):
        ax.plot(table["alpha"], table[column], dashes, color=color, label=label)
    ax.set(
        xlim=(0, 103),
        ylim=(0, 0.5),
        xlabel=r"Examples per input, $\alpha$",
        ylabel=r"Test error, $\epsilon_g$",
    )
    ax.set_title("Isotropic teacher, normalized mapping")
    ax.legend()
    return PaperFigure(
        7,
        "The error in the two thermodynamic limits, and the crossover between them at finite size.",
        figure,
        table,
    )


def _one_panel() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6.4, 4.9), layout="constrained")
    return figure, figure.add_subplot()


def _select(table: pd.DataFrame, teacher: str, mapping: str) -> pd.DataFrame:
    return table[(table["teacher"] == teacher) & (table["mapping"] == mapping)]


def _both_mappings(
    ax: Axes, experiment: Experiment, teacher: str, quantity: str, style: tuple[str, str]
) -> None:
    for mapping in MAPPINGS:
        tables = (_select(table, teacher, mapping) for table in (experiment.theory, experiment.simulation))
        drawing.curve(
            *tables, quantity=quantity, ax=ax, color=style[0], marker=style[1], filled=mapping == "normalized"
        )


def _symbol_handles(series: dict[str, tuple[str, str]]) -> list[Line2D]:
    return [
        Line2D([], [], color=color, marker=marker, linestyle="", label=name)
        for name, (color, marker) in series.items()
    ]


def _mappings_legend(figure: Figure, series: dict[str, tuple[str, str]]) -> None:
    """Put the legend below the axes, where it can cover no data at any N."""
    full = Line2D([], [], color="0.2", marker="o", label="normalized")
    hollow = Line2D([], [], color="0.2", marker="o", mfc="white", dashes=(1.2, 1), label="unnormalized")
    handles = [*_symbol_handles(series), full, hollow]
    figure.legend(
        handles=handles,
        loc="outside lower center",
        ncols=len(handles),
        columnspacing=0.7,
        handletextpad=0.3,
        handlelength=1.6,
        fontsize=10.5,
    )


def _table(experiment: Experiment, names: list[str], quantities: list[str]) -> pd.DataFrame:
    columns = [
        "source",
        "q_star",
        "mapping",
        "alpha",
        *np.ravel([[name, f"{name}_se"] for name in quantities]),
        "trials",
    ]
    both = pd.concat(
        [experiment.simulation.assign(source="simulation"), experiment.theory.assign(source="theory")]
    )
    return both.loc[both["teacher"].isin(names), columns]


def _both_theories(experiment: Experiment) -> PaperFigure:
    figure, (left, right) = _two_panels()
    task = paper_task(experiment.n_inputs, 0.5, "normalized")
    summary = _select(experiment.simulation, "general", "normalized")
    tables = _draw_theories(left, task, summary, "sv_fraction", "alpha", _SERIES[0])
    left.set(title=f"$Q^* = 0.5$, $N = {experiment.n_inputs}$")
    sweep = experiment.threshold
    tables += _draw_theories(right, sweep.task, sweep.summary(), "error", "alpha", _SERIES[1])
    right.set(title="With a threshold and no intercept", ylim=(0, 0.52))
    _theories_legend(figure, {"trained SVMs": ("0.2", "o")})
    caption = (
        "Both theories beside trained SVMs, for the normalized mapping. Left: the Gaussian theory counts a "
        "few percent too many support vectors. Right: with a threshold of one standard deviation, the SVM "
        "uses the nearly constant squared length as its intercept, which only the radial theory sees."
    )
    return PaperFigure(8, caption, figure, pd.concat(tables))


def _cascade(experiment: Experiment) -> PaperFigure:
    figure, (left, right) = _two_panels()
    task = experiment.cascade.task
    summary = experiment.cascade.summary()
    tables = []
    for degree, style in enumerate(_SERIES[:3], 1):
        tables += _draw_theories(left, task, summary, f"overlap_{degree}", "n_samples", style)
    left.set(title=f"Degree 3, $N = {task.n_inputs}$", ylabel="Overlap with the teacher", ylim=(0, 1.03))
    tables += _draw_theories(right, task, summary, "error", "n_samples", ("0.15", "o"))
    right.set(title="Isotropic teacher, normalized", ylim=(0, 0.52))
    _theories_legend(figure, {f"degree {degree}": style for degree, style in enumerate(_SERIES[:3], 1)})
    caption = "The cascade of degrees: a cubic SVM learns the linear weights first, and the cubic ones last."
    return PaperFigure(9, caption, figure, pd.concat(tables))


def _two_panels() -> tuple[Figure, tuple[Axes, Axes]]:
    figure = Figure(figsize=(7.6, 4.1), layout="constrained")
    return figure, (figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2))


def _draw_theories(
    ax: Axes, task: Task, summary: pd.DataFrame, quantity: str, x: str, style: tuple[str, str]
) -> list[pd.DataFrame]:
    """Draw both theories and the simulation, and return the tables behind them."""
    sizes = np.geomspace(0.8 * summary["n_samples"].min(), 1.1 * summary["n_samples"].max(), 60)
    tables = [summary.assign(source="simulation", value=summary[quantity], se=summary[f"{quantity}_se"])]
    for theory, dashes in _THEORY_LINES.items():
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


def _theories_legend(figure: Figure, series: dict[str, tuple[str, str]]) -> None:
    handles = _symbol_handles(series)
    handles += [
        Line2D([], [], color="0.2", linestyle=dashes, label=f"{name} theory")
        for name, dashes in zip(("radial", "Gaussian"), _THEORY_LINES.values(), strict=True)
    ]
    figure.legend(
        handles=handles, loc="outside lower center", ncols=len(handles), columnspacing=1.0, fontsize=10.5
    )
