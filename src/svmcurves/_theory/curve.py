"""`learning_curve`: the replica prediction for a task and a learner."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from svmcurves._core.errors import ConvergenceError, DataError, NotSeparableError
from svmcurves._core.learner import Learner, make_learner
from svmcurves._core.types import Floats
from svmcurves._tasks.task import Task, check_task, kind_of, training_sizes
from svmcurves._theory.bayes import BayesStudent
from svmcurves._theory.capacity import capacity, collapse, minority_share
from svmcurves._theory.newton import solve
from svmcurves._theory.saddle import TrainedStudent

if TYPE_CHECKING:
    import pandas as pd

MAX_POINTS = 100_000


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """A predicted learning curve. `curve["error"]` gives one column as an array."""

    task: Task
    learner: str
    C: float | None
    _columns: Mapping[str, Floats] = field(repr=False)

    def __getitem__(self, column: str) -> Floats:
        return self._columns[column].copy()

    def to_frame(self) -> "pd.DataFrame":
        """One row for each training size, in the order given."""
        import pandas as pd

        return pd.DataFrame(dict(self._columns))


def columns_of(curve: LearningCurve) -> Mapping[str, Floats]:
    """Without loading pandas."""
    return curve._columns


def learning_curve(
    task: Task,
    alpha: ArrayLike | None = None,
    *,
    n_samples: ArrayLike | None = None,
    learner: str = "hard_margin",
    C: float | None = None,
    margin: float = 0.0,
    fit_intercept: bool = False,
) -> LearningCurve:
    """Predict the test error and the order parameters with the replica method.

    Args:
        task: What is to be learned.
        alpha: Training examples per input dimension, in any order.
        n_samples: Numbers of training examples, in place of `alpha`.
        learner: "hard_margin", "hinge", "squared_hinge", "logistic", "square", "gibbs" or "bayes".
        C: For the four losses, the student minimizes ‖w‖²/2 + C Σ loss.
        margin: For "gibbs", the margin κ that defines the version space.
        fit_intercept: Give the student an unpenalized intercept.

    Raises:
        NotSeparableError: A size is past the capacity of the hard margin or the version space.
        ConvergenceError: A point's equations could not be solved to 1e-9.
    """
    rule = make_learner(learner, C, margin, fit_intercept)
    alphas, sizes = training_sizes(check_task(task), alpha, n_samples)
    if len(sizes) > MAX_POINTS:
        raise DataError(
            f"A curve takes at most {MAX_POINTS:,} values of alpha or n_samples, not {len(sizes):,}."
        )
    columns = {"alpha": alphas} if task.n_inputs is None else {"alpha": alphas, "n_samples": sizes}
    return LearningCurve(task, rule.name, rule.C, columns | Predictor(task, rule).predict(sizes))


class Predictor:
    """A task and a learner, prepared for solving at any sizes. An open input dimension counts as 1."""

    def __init__(self, task: Task, learner: Learner) -> None:
        if learner.C is not None:
            kind_of(task).input_count("A finite C")
        self.task, self.learner = task, learner
        spectrum = kind_of(task).spectrum(centred=learner.fit_intercept)
        self.features = float(spectrum.multiplicities.sum())
        self.capacity = capacity(task, spectrum, learner)
        self.collapse = collapse(task, spectrum, learner)
        self._student = (
            BayesStudent(task, spectrum)
            if learner.name == "bayes"
            else TrainedStudent(task, spectrum, learner)
        )

    def predict(self, sizes: Floats) -> dict[str, Floats]:
        if sizes.max() >= self.capacity:
            raise NotSeparableError(self._past_capacity(sizes.max()))
        collapsed = sizes >= self.collapse
        # Any solvable size stands in for the collapsed ones, whose values are then replaced.
        columns = self._solve(np.where(collapsed, min(sizes.min(), self.collapse / 100), sizes))
        without_weights = {"error": minority_share(self.task), "overlap": 0, "residual": 0}
        without_weights |= {"margin": np.inf, "kappa_tilde": np.inf}
        return {
            name: np.where(collapsed, without_weights.get(name, np.nan), values)
            for name, values in columns.items()
        }

    def _solve(self, sizes: Floats) -> dict[str, Floats]:
        solution = solve(self._student, sizes, min(self.capacity, self.collapse))
        if not solution.converged.all():
            point = int(np.argmin(solution.converged))
            raise ConvergenceError(
                f"The saddle-point equations did not converge at {self.describe(sizes[point])} (residual "
                f"{solution.residuals[point]:.1e}). Use a less extreme size or C, or one "
                "further from the capacity."
            )
        with np.errstate(over="ignore", under="ignore"):
            return self._student.observe(sizes, solution.states) | {"residual": solution.residuals}

    def describe(self, size: float) -> str:
        if self.task.n_inputs is None:
            return f"alpha = {size:.6g}"
        return f"alpha = {size / self.task.n_inputs:.6g} ({size:.6g} examples)"

    def _past_capacity(self, size: float) -> str:
        if self.learner.margin:
            cause, remedy = f"No student reaches margin {self.learner.margin:g}", "Lower the margin"
        else:
            cause, remedy = "The examples cannot be separated", "Use the learner 'hinge' with a finite C"
        return (
            f"{cause} at {self.describe(size)}: the capacity is {self.describe(self.capacity)}. "
            f"{remedy}, or stay below the capacity."
        )
