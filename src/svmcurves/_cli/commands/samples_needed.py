"""`svmcurves samples-needed`."""

from svmcurves._cli.options import LearnerFlags, TheoryFlags
from svmcurves._cli.output import Output
from svmcurves._cli.task_flags import TaskFlags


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
        error: The target, as a fraction such as 0.05.
    """
    from svmcurves._theory import questions

    output.check(*task.files)
    output.emit(
        {
            "error": [error],
            "n_samples": [
                questions.samples_needed(task.build(), error, **learner.keywords(), **prediction.keywords())
            ],
        }
    )
