"""How far real SVMs on real monomials are from the default theory, from 100 examples on."""

import warnings

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.harness import Row
from svmcurves import Task, compare, finite_size_scaling, learning_curve, plot
from svmcurves._curves.paper.experiment import MAPPINGS, cascade_task, paper_task, teachers

CASCADES = {3: 20, 4: 12}  # degree: N
SCALINGS = {("alpha", 10): (50, 70, 100, 150, 250), ("per_feature", 0.5): (20, 30, 50, 70, 100)}  # N


def gaps(table, name):
    return table[name] - table[f"{name}_theory"]


def measure(task, sizes, trials, **options):
    """With the Gaussian theory beside the default one. Large trials scatter less, so they are fewer."""
    tables = [
        compare(task, n_samples=size, trials=max(round(trials * (100 / size) ** 0.6), 4), n_jobs=1, **options)
        for size in sizes
    ]
    gaussian = learning_curve(task, n_samples=sizes, theory="gaussian", past_capacity="nan", **options)
    return pd.concat(tables, ignore_index=True).join(gaussian.to_frame().add_suffix("_gaussian"))


def gap_rows(title, tables, targets, theory="theory"):
    table = pd.concat(tables, ignore_index=True)
    groups = {name: [name] for name in ("error", "margin", "sv_fraction")}
    groups["overlaps"] = [name for name in table if name.removeprefix("overlap_").isdigit()]

    def largest(names, theory):
        beyond = [(table[name] - table[f"{name}_{theory}"]).abs() - 2 * table[f"{name}_se"] for name in names]
        return max(
            *(np.max(100 * one / table["margin"] if names == ["margin"] else one) for one in beyond), 0
        )

    for (label, names), target in zip(groups.items(), targets, strict=True):
        if names:
            note = f"Gaussian theory: {largest(names, 'gaussian'):.3g}"
            yield Row(
                f"{title}: {label}{', %' * (label == 'margin')}", largest(names, theory), None, target, note
            )


def polynomial_rows(trials):
    tasks = [paper_task(50, q_star, mapping) for q_star in teachers(50).values() for mapping in MAPPINGS]
    tables = [measure(task, [100, 500, 1000, 3000], 3 * trials) for task in tasks]
    yield from gap_rows("N = 50, degree 2", tables, (0.003, 1.5, 0.006, 0.006))
    sizes = [100, 464, 2154, 10_000]
    tables = [measure(cascade_task(n, degree), sizes, trials) for degree, n in CASCADES.items()]
    yield from gap_rows("Degrees 3 and 4, isotropic", tables, (0.008, 4, 0.015, 0.025))
    linear = [Task.polynomial(n, np.eye(degree)[0], "unnormalized") for degree, n in CASCADES.items()]
    tables = [measure(task, sizes, trials) for task in linear]
    yield from gap_rows("Degrees 3 and 4, linear", tables, (0.02, None, 0.035, None))


def threshold_rows(trials):
    tasks = (
        Task.polynomial(20, threshold=1),
        Task.polynomial(30, (0.1, 0.9), threshold=-0.5, label_noise=0.05),
    )
    learners = [
        {},
        *({"learner": loss, "C": 0.1} for loss in ("hinge", "squared_hinge", "logistic", "square")),
    ]
    tables = [
        measure(task, [100, 450], trials, fit_intercept=intercept, **learner)
        for task in tasks
        for learner in learners
        for intercept in (False, True)
    ]
    yield from gap_rows("A threshold", tables, (0.012, 8, 0.02, None))


def scaling_rows(trials, folder):
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for ax, ((name, value), n_inputs) in zip(figure.subplots(1, 2), SCALINGS.items(), strict=True):
        result = finite_size_scaling(
            Task.polynomial(), n_inputs, trials=4 * trials, theory="gaussian", **{name: value}
        )
        table, fit = result.to_frame(), result.summary().set_index("quantity").loc["sv_fraction"]
        listed = ", ".join(f"{gap:+.4f}" for gap in gaps(table, "sv_fraction"))
        yield Row(
            f"{name} = {value}: gap in sv_fraction as N → ∞",
            fit["limit"],
            note=f"± {fit['limit_se']:.4f}, χ² a degree of freedom {fit['chi2_per_dof']:.1f}; "
            f"at N = {n_inputs}: {listed}",
        )
        plot.scaling(result, ax=ax).set_title(f"Support vector fraction, {name} = {value}")
    figure.savefig(folder / "scaling.png", dpi=90)


def run(options):
    warnings.simplefilter("ignore", UserWarning)
    trials = 16 if options.quick else 60
    yield from polynomial_rows(trials)
    yield from threshold_rows(trials)
    if not options.quick:
        yield from scaling_rows(trials, options.figures)
