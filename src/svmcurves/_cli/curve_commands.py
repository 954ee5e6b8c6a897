"""The commands on learning curves: the theory's predictions, simulations, and the paper's figures."""

import warnings
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

from svmcurves._cli.options import (
    CurveFlags,
    LearnerFlags,
    RunFlags,
    SizeFlags,
    TheoryFlags,
    TrialFlags,
    whole_numbers,
)
from svmcurves._cli.output import Output, check_plot, save_plot
from svmcurves._cli.task_flags import TaskFlags
from svmcurves._core.errors import DataError
from svmcurves._core.files import check_writable, to_records


def theory(
    *,
    task: TaskFlags = TaskFlags(),
    sizes: SizeFlags = SizeFlags(),
    learner: LearnerFlags = LearnerFlags(),
    prediction: CurveFlags = CurveFlags(),
    quantity: str = "error",
    band: bool = False,
    confusion: bool = False,
    seed: int = 0,
    plot: Path | None = None,
    output: Output = Output(),
) -> None:
    """Predict a learning curve with the replica method.

    Args:
        quantity: The column to plot.
        band: In the plot, shade the error's standard deviation between training sets.
        confusion: Give the confusion matrix at each size.
        seed: For the students that are trained where the theory is in doubt.
        plot: Draw the curve to this PNG, PDF or SVG file.
    """
    from svmcurves._curves.curve import learning_curve

    output.check(*task.files, plot)
    check_plot(plot)
    built = task.build()
    curve = learning_curve(
        built, **sizes.keywords(), **learner.keywords(built), **prediction.keywords(), seed=seed
    )
    if confusion:
        output.emit(curve.confusion().rename(columns="predicted_{}".format).reset_index())
    else:
        output.emit(dict(curve))
    if plot is not None:
        from svmcurves.plot import curve as draw

        def draw_with_points(ax: Any) -> None:
            draw(curve, quantity=quantity, x="alpha" if sizes.alpha else "n_samples", ax=ax, band=band)
            for line in ax.lines:
                line.set_marker("." if len(curve["alpha"]) < 20 else "")

        save_plot(plot, draw_with_points)


def samples_needed(
    *,
    error: float,
    task: TaskFlags = TaskFlags(),
    learner: LearnerFlags = LearnerFlags(),
    prediction: TheoryFlags = TheoryFlags(),
    output: Output = Output(),
) -> None:
    """Predict how many examples a task needs for a target error.

    Args:
        error: The target, as a fraction such as 0.05. With real labels it is the mean squared error.
    """
    from svmcurves._curves import questions

    output.check(*task.files)
    built = task.build()
    needed = questions.samples_needed(built, error, **learner.keywords(built), **prediction.keywords())
    output.emit({"error": [error], "n_samples": [needed]})


def best(
    setting: Literal["C", "mapping"],
    /,
    *,
    task: TaskFlags = TaskFlags(),
    sizes: SizeFlags = SizeFlags(),
    learner: LearnerFlags = LearnerFlags(),
    prediction: TheoryFlags = TheoryFlags(),
    output: Output = Output(),
) -> None:
    """Find the C or the normalizing factor with the lowest predicted error.

    Args:
        setting: What to optimize. For C, the default learner is hinge.
    """
    from svmcurves._curves.questions import best_C, best_mapping

    output.check(*task.files)
    built = task.build()
    options = learner.keywords(built) | prediction.keywords()
    for name in ("margin", setting):
        if name in options:
            raise DataError(f"--{name} does not go with `best {setting}`. Drop it.")
    ((name, values),) = sizes.keywords().items()
    find_best = best_C if setting == "C" else best_mapping
    found = [find_best(built, **{name: value}, **options) for value in values]
    output.emit(
        {name: values, setting: [value for value, _ in found], "error": [error for _, error in found]}
    )


def simulate(
    *,
    task: TaskFlags = TaskFlags(),
    sizes: SizeFlags = SizeFlags(),
    learner: LearnerFlags = LearnerFlags(),
    prediction: CurveFlags = CurveFlags(),
    trials: TrialFlags = TrialFlags(),
    running: RunFlags = RunFlags(),
    theory: bool = False,
    each_trial: bool = False,
    plot: Path | None = None,
    output: Output = Output(),
) -> None:
    """Train real students on random teachers, and measure them.

    Args:
        theory: Put the prediction beside each mean.
        each_trial: Give one row for each trial, not the means.
        plot: Draw the error beside the theory to this PNG, PDF or SVG file.
    """
    import numpy as np

    from svmcurves._curves.compare import beside_theory
    from svmcurves._curves.curve import theory_curve
    from svmcurves._simulate import sweep
    from svmcurves._simulate.sweep import simulated_sizes
    from svmcurves._tasks.task import class_count
    from svmcurves._theory.predictor import NoTheoryError

    output.check(*task.files, running.store, plot)
    check_plot(plot)
    if theory and each_trial:
        raise DataError("--theory goes beside the means, so it does not go with --each-trial.")
    built = task.build()
    rule = learner.keywords(built)
    asked = simulated_sizes(built, **sizes.keywords())
    predicted = None
    if theory or plot:  # the theory's refusals come before the long work
        with suppress(*() if theory else [NoTheoryError]):  # a plot can do without its line
            predicted = theory_curve(built, n_samples=asked, **rule, **prediction.keywords())
    result = sweep.simulate(built, **sizes.keywords(), **rule, **asdict(trials), **asdict(running))
    summary = result.summary()
    if each_trial:
        output.emit(result.to_frame())
    elif theory and predicted is not None:
        output.emit(beside_theory(summary, predicted))
    else:
        output.emit(summary)
    if plot is not None:
        from svmcurves.plot import curve as draw

        curve = None
        if predicted is not None:
            is_costly = task.data or class_count(built)
            dense = np.geomspace(min(*asked, max(asked) / 2), max(asked), 12 if is_costly else 100)
            curve = theory_curve(built, n_samples=dense, **rule, **prediction.keywords())

        def draw_both(ax: Any) -> None:
            draw(curve, summary, x="alpha" if sizes.alpha else "n_samples", ax=ax)
            if curve is not None:
                ax.legend([ax.lines[0], ax.containers[0]], ["Theory", "Simulation"], frameon=False)

        save_plot(plot, draw_both)


def sweeps(
    store: Path, key: str | None = None, /, *, each_trial: bool = False, output: Output = Output()
) -> None:
    """List the sweeps in a trial store, or show one without running anything.

    Args:
        store: The store's file.
        key: The sweep to show, or the start of its key.
        each_trial: Give one row for each trial, not the means.
    """
    from svmcurves._simulate.results import list_sweeps, load_sweep

    output.check(store)
    if key is None and not each_trial:
        output.emit(list_sweeps(store))
    else:
        sweep = load_sweep(store, key)
        output.emit(sweep.to_frame() if each_trial else sweep.summary())


def scaling(
    dimensions: str,
    /,
    *,
    alpha: float | None = None,
    per_feature: float | None = None,
    task: TaskFlags = TaskFlags(),
    learner: LearnerFlags = LearnerFlags(),
    prediction: TheoryFlags = TheoryFlags(),
    trials: TrialFlags = TrialFlags(),
    running: RunFlags = RunFlags(),
    plot: Path | None = None,
    quantity: str = "sv_fraction",
    output: Output = Output(),
) -> None:
    """Simulate at several N, and extrapolate the distance from the theory in 1/N.

    Args:
        dimensions: The values of N, such as 20,30,50,80.
        alpha: Examples per input, held fixed.
        per_feature: Or examples per feature, held fixed.
        plot: Draw the extrapolation to this PNG, PDF or SVG file.
        quantity: The column to draw. Where every example is a support vector, the default is the error.
    """
    from svmcurves._core import checks
    from svmcurves._curves.compare import finite_size_scaling
    from svmcurves._curves.curve import theory_curve
    from svmcurves.plot import scaling as draw

    output.check(running.store, plot)
    check_plot(plot)
    if task.n_inputs is not None or task.blocks:
        raise DataError(
            "scaling varies N, so it takes neither --n-inputs nor --blocks. For fixed blocks "
            "use --delta and --sigma2."
        )
    built = task.build()
    if plot is not None:  # a misspelt quantity must not wait for the trials
        with warnings.catch_warnings(action="ignore"):  # they would be about a size that nobody asked for
            columns = theory_curve(built, 1, **learner.keywords(built), past_capacity="nan").keys()
        unmeasured = {"alpha", "n_samples", "residual", "x", "source", "error_se", "error_sd"}
        checks.choice("--quantity", quantity, sorted(set(columns) - unmeasured))
    options = learner.keywords(built) | prediction.keywords() | asdict(trials) | asdict(running)
    result = finite_size_scaling(
        built, whole_numbers("DIMENSIONS", dimensions), alpha=alpha, per_feature=per_feature, **options
    )
    output.emit(result.summary(), {"measured": to_records(result.to_frame())})
    if plot is not None:
        save_plot(plot, lambda ax: draw(result, quantity=quantity, ax=ax))


def figures(
    *, out: Path = Path("figures"), quick: bool = False, n_inputs: int = 50, running: RunFlags = RunFlags()
) -> None:
    """Reproduce the paper's seven figures and two more, with a page that shows them.

    Trials are kept in trials.db in the folder, unless `--store` names another file, so a run resumes.

    Args:
        out: The folder to write to.
        quick: Fewer trials and sizes: about half a minute, not a few.
        n_inputs: The input dimension N.
    """
    from svmcurves._core import checks
    from svmcurves._curves.paper.experiment import run_experiment

    checks.integer("--n-inputs", n_inputs, 2)
    checks.integer("--seed", running.seed, 0)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(
            f"--out: cannot create the folder {out} ({error.strerror}). Choose a writable place."
        ) from None
    check_writable("--out", out / "index.html")
    running = replace(running, store=running.store or out / "trials.db")
    experiment = run_experiment(n_inputs, quick=quick, **asdict(running))

    from svmcurves._curves.paper.report import write_report

    print(write_report(experiment, out, "Leave out --quick for about ten times as many."))
