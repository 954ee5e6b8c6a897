"""How far real SVMs on real monomials are from the theory, which takes the features to be Gaussian."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.harness import Row
from svmcurves import Task, compare, finite_size_scaling, learning_curve, plot
from svmcurves._paper.experiment import MAPPINGS, paper_task, teachers

CASCADES = {3: 20, 4: 12}  # degree: N
SCALINGS = {("alpha", 10): (50, 70, 100, 150, 250), ("per_feature", 0.5): (20, 30, 50, 70, 100)}  # N


def gaps(table, name):
    return table[name] - table[f"{name}_theory"]


def paper_rows(trials):
    for kind in ("monomials", "Gaussian features"):
        tasks = [paper_task(50, q_star, mapping) for q_star in teachers(50).values() for mapping in MAPPINGS]
        tables = [
            compare(task if kind == "monomials" else task.as_blocks(), [2, 10, 20, 60], trials=trials)
            for task in tasks
        ]
        table = pd.concat(tables, ignore_index=True)
        for name in ("error", "norm_2", "overlap_1", "overlap_2", "sv_fraction", "margin"):
            beyond = gaps(table, name).abs() - 2 * table[f"{name}_se"]
            yield Row(
                f"N = 50, {kind}: largest gap in {name} beyond 2 s.e.",
                max(beyond.max(), 0),
                at_most=0.012 if name == "error" else 0.04,
                note=f"mean gap {gaps(table, name).mean():+.4f}",
            )
        shortfall = 100 * (1 - table["margin"] / table["margin_theory"])
        note = f"at most {shortfall.max():.1f}"
        yield Row(f"N = 50, {kind}: % by which the margin is lower", shortfall.mean(), note=note)


def cascade_task(degree):
    """An isotropic teacher. Each degree then adds about as much to its field, so each stage shows."""
    counts = np.array([math.comb(CASCADES[degree] + k - 1, k) for k in range(1, degree + 1)])
    return Task.polynomial(CASCADES[degree], counts / counts.sum())


def cascade_rows(trials, folder):
    figure = Figure(figsize=(10, 7.4), layout="constrained")
    sizes, fine = np.geomspace(10, 10_000, 10).round(), np.geomspace(8, 12_000, 150)
    panels = figure.subplots(2, 2, sharex="col")
    for (degree, n_inputs), (top, bottom) in zip(CASCADES.items(), panels.T, strict=True):
        staged = cascade_task(degree)
        table, exact = compare(staged, n_samples=sizes, trials=trials), learning_curve(staged, n_samples=fine)
        for k in range(1, degree + 1):
            plot.curve(exact, table, quantity=f"overlap_{k}", x="n_samples", ax=top, label=f"Degree {k}")
        top.set(title=f"Degree {degree}, N = {n_inputs}", xlabel="", ylabel="Overlap, isotropic teacher")
        top.legend(frameon=False)
        worst = max(gaps(table, f"overlap_{k}").abs().max() for k in range(1, degree + 1))
        yield Row(f"Cascade, degree {degree}, N = {n_inputs}: largest gap in an overlap", worst)

        linear = Task.polynomial(n_inputs, np.eye(degree)[0], "unnormalized")
        for name, color, task, measured in (
            ("Isotropic teacher, normalized", "k", staged, table),
            ("Linear teacher, unnormalized", "C4", linear, compare(linear, n_samples=sizes, trials=trials)),
        ):
            exact, blocks = (learning_curve(one, n_samples=fine) for one in (task, task.as_blocks()))
            plot.curve(exact, measured, x="n_samples", ax=bottom, color=color, label=name)
            plot.curve(blocks, x="n_samples", ax=bottom, color=color, filled=False)
            missed = measured["error"] - learning_curve(task.as_blocks(), n_samples=sizes)["error"]
            yield Row(
                f"{name}, degree {degree}, N = {n_inputs}: largest gap in error",
                gaps(measured, "error").abs().max(),
                note=f"one block a degree: {missed.abs().max():.3f}",
            )
        bottom.set(ylim=(0, 0.52))
        bottom.legend(frameon=False, loc="lower left", fontsize=9)
    if folder:
        figure.savefig(folder / "cascade.png", dpi=90)


def scaling_rows(trials, folder):
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for ax, ((name, value), n_inputs) in zip(figure.subplots(1, 2), SCALINGS.items(), strict=True):
        result = finite_size_scaling(Task.polynomial(), n_inputs, trials=8 * trials, **{name: value})
        table, fit = result.to_frame(), result.summary().set_index("quantity").loc["sv_fraction"]
        listed = ", ".join(f"{gap:+.4f}" for gap in gaps(table, "sv_fraction"))
        yield Row(
            f"{name} = {value}: gap in sv_fraction as N → ∞",
            fit["limit"],
            note=f"± {fit['limit_se']:.4f}, χ² a degree of freedom {fit['chi2_per_dof']:.1f}; "
            f"at N = {n_inputs}: {listed}",
        )
        plot.scaling(result, ax=ax).set_title(f"Support vector fraction, {name} = {value}")
    if folder:
        figure.savefig(folder / "scaling.png", dpi=90)


def run(options):
    trials = 8 if options.quick else 50
    yield from paper_rows(trials)
    yield from cascade_rows(trials, options.figures)
    yield from scaling_rows(trials, options.figures)
