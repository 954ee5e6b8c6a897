"""`svmcurves simulate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from svmcurves._cli.options import CurveFlags, LearnerFlags, RunFlags, SizeFlags, TrialFlags
from svmcurves._cli.output import Output, check_plot, save_plot
from svmcurves._cli.task_flags import TaskFlags
from svmcurves._core.errors import DataError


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
    from svmcurves._simulate import sweep
    from svmcurves._simulate.plan import simulated_sizes
    from svmcurves._theory.curve import learning_curve

    output.check(*task.files, running.store, plot)
    check_plot(plot)
    if theory and each_trial:
        raise DataError("--theory goes beside the means, so it does not go with --each-trial.")
    built = task.build()
    rule = learner.keywords(built)
    if theory or plot:  # the theory's refusals come before the long work
        asked = simulated_sizes(built, **sizes.keywords())
        predicted = learning_curve(built, n_samples=asked, **rule, **prediction.keywords())
    result = sweep.simulate(built, **sizes.keywords(), **rule, **asdict(trials), **asdict(running))
    summary = result.summary()
    output.emit(result.to_frame() if each_trial else beside_theory(summary, predicted) if theory else summary)
    if plot is not None:
        from svmcurves.plot import curve as draw

        curve = learning_curve(
            built,
            n_samples=np.geomspace(min(*asked, max(asked) / 2), max(asked), 12 if task.data else 100),
            **rule,
            **prediction.keywords(),
        )

        def draw_both(ax: Any) -> None:
            draw(curve, summary, x="alpha" if sizes.alpha else "n_samples", ax=ax)
            ax.legend([ax.lines[0], ax.containers[0]], ["Theory", "Simulation"], frameon=False)

        save_plot(plot, draw_both)
