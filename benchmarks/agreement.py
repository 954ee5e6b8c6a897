"""How far real SVMs on real monomials are from the theory, which takes the features to be Gaussian."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.harness import Row
from svmcurves import Task, compare, finite_size_scaling, learning_curve, plot, simulate
from svmcurves._paper.experiment import MAPPINGS, paper_task, teachers

CASCADES = {3: 16, 4: 10}  # degree: N
SCALING_INPUTS = (20, 30, 50, 70, 100)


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
        for name in ("error", "norm_2", "overlap_1", "overlap_2", "sv_fraction"):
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
    figure = Figure(figsize=(10, 7), layout="constrained")
    panels = figure.subplots(2, 2, sharex="col")
    for degree, (top, bottom) in zip(CASCADES, panels.T, strict=True):
        task, sizes = cascade_task(degree), np.geomspace(10, 10_000, 10).round()
        table = compare(task, n_samples=sizes, trials=trials)
        blocks = learning_curve(task.as_blocks(), n_samples=sizes)["error"]
        yield Row(
            f"Cascade, degree {degree}, N = {task.n_inputs}: largest gap in error",
            gaps(table, "error").abs().max(),
            note=f"one block a degree: {(table['error'] - blocks).abs().max():.3f}",
        )
        fine = np.geomspace(8, 12_000, 150)
        exact, rough = (learning_curve(one, n_samples=fine) for one in (task, task.as_blocks()))
        plot.curve(exact, table, x="n_samples", ax=top, color="k", label="Exact spectrum, and simulation")
        plot.curve(rough, x="n_samples", ax=top, color="C3", filled=False, label="One block a degree")
        for k in range(1, degree + 1):
            plot.curve(exact, table, quantity=f"overlap_{k}", x="n_samples", ax=bottom, label=f"Degree {k}")
        top.set(title=f"Degree {degree}, N = {task.n_inputs}", xlabel="", ylim=(0, 0.52))
        bottom.set(ylabel="Overlap with the teacher", ylim=(None, 1.03))
        top.legend(frameon=False, loc="lower left")
        bottom.legend(frameon=False)
    if folder:
        figure.savefig(folder / "cascade.png", dpi=90)


def failure_rows(trials):
    """Few inputs and the unnormalized mapping give features with heavy tails."""
    for n_inputs, degree, mapping in (
        (16, 3, "unnormalized"), (10, 4, "unnormalized"), (5, 2, "unnormalized"), (5, 4, "normalized"),
    ):  # fmt: skip
        task = Task.polynomial(n_inputs, np.eye(degree)[0], mapping)
        measured = simulate(task, 10, trials=4 * trials).summary()["error"][0]
        exact, blocks = (learning_curve(one, 10)["error"][0] for one in (task, task.as_blocks()))
        yield Row(
            f"Linear teacher, α = 10, N = {n_inputs}, degree {degree}, {mapping}: simulated error",
            measured,
            note=f"exact spectrum {exact:.3f}, one block a degree {blocks:.3f}",
        )


def scaling_rows(trials, folder):
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    loads = ({"alpha": 10}, {"per_feature": 0.5})
    for ax, load in zip(figure.subplots(1, 2, sharey=True), loads, strict=True):
        result = finite_size_scaling(Task.polynomial(), SCALING_INPUTS, trials=8 * trials, **load)
        table, fit = result.to_frame(), result.summary().set_index("quantity").loc["sv_fraction"]
        ((name, value),) = load.items()
        listed = ", ".join(f"{gap:+.4f}" for gap in gaps(table, "sv_fraction"))
        yield Row(
            f"{name} = {value}: gap in sv_fraction as N → ∞",
            fit["limit"],
            note=f"± {fit['limit_se']:.4f}, χ² a degree of freedom {fit['chi2_per_dof']:.1f}; "
            f"at N = {SCALING_INPUTS}: {listed}",
        )
        plot.scaling(result, ax=ax).set_title(f"Support vector fraction, {name} = {value}")
    if folder:
        figure.savefig(folder / "scaling.png", dpi=90)


def run(options):
    trials = 8 if options.quick else 50
    yield from paper_rows(trials)
    yield from cascade_rows(trials, options.figures)
    yield from failure_rows(trials)
    yield from scaling_rows(trials, options.figures)
