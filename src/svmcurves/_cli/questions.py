"""`svmcurves samples-needed` and `svmcurves best`."""

from typing import Literal

from svmcurves._cli.options import LearnerFlags, SizeFlags, TaskFlags
from svmcurves._cli.output import Output
from svmcurves._core.errors import DataError


def samples_needed(
    *,
    error: float,
    task: TaskFlags = TaskFlags(),
    learner: LearnerFlags = LearnerFlags(),
    output: Output = Output(),
) -> None:
    """Predict how many examples a task needs for a target error.

    Args:
        error: The target, as a fraction such as 0.05.
    """
    from svmcurves._theory import questions

    output.check(task.spectrum, task.covariance)
    output.emit(
        {"error": [error], "n_samples": [questions.samples_needed(task.build(), error, **learner.keywords())]}
    )


def best(
    setting: Literal["C", "mapping"],
    /,
    *,
    task: TaskFlags = TaskFlags(),
    sizes: SizeFlags = SizeFlags(),
    learner: LearnerFlags = LearnerFlags(),
    output: Output = Output(),
) -> None:
    """Find the C or the normalizing factor with the lowest predicted error.

    Args:
        setting: What to optimize. For C, the default learner is hinge.
    """
    from svmcurves._theory.questions import best_C, best_mapping

    output.check(task.spectrum, task.covariance)
    options, built = learner.keywords(), task.build()
    for name in ("margin", setting):
        if name in options:
            raise DataError(f"--{name} does not go with `best {setting}`. Drop it.")
    ((name, values),) = sizes.keywords().items()
    found = [
        (best_C if setting == "C" else best_mapping)(built, **{name: value}, **options) for value in values
    ]
    output.emit(
        {name: values, setting: [value for value, _ in found], "error": [error for _, error in found]}
    )
