"""`svmcurves scaling`."""

import warnings
from dataclasses import asdict
from pathlib import Path

from svmcurves._cli.options import LearnerFlags, RunFlags, TheoryFlags, TrialFlags, whole_numbers
from svmcurves._cli.output import Output, check_plot, save_plot
from svmcurves._cli.task_flags import TaskFlags
from svmcurves._core.errors import DataError
from svmcurves._core.files import to_records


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
    from svmcurves._theory.curve import learning_curve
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
            columns = learning_curve(built, 0.01, **learner.keywords(built), theory="gaussian").to_frame()
        checks.choice(
            "--quantity", quantity, columns.columns.difference(["alpha", "n_samples", "residual", "x"])
        )
    options = learner.keywords(built) | prediction.keywords() | asdict(trials) | asdict(running)
    result = finite_size_scaling(
        built, whole_numbers("DIMENSIONS", dimensions), alpha=alpha, per_feature=per_feature, **options
    )
    output.emit(result.summary(), {"measured": to_records(result.to_frame())})
    if plot is not None:
        save_plot(plot, lambda ax: draw(result, quantity=quantity, ax=ax))
