"""`learning_curve`: the replica prediction for a task and a learner."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.learner import make_learner
from svmcurves._core.types import Floats
from svmcurves._tasks.task import Task, check_task, training_sizes
from svmcurves._theory.caveats import warn_of_caveats
from svmcurves._theory.choice import make_predictor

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
    margin: float = 0.0
    fit_intercept: bool = False
    theory: str = "gaussian"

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
    theory: str = "auto",
    past_capacity: str = "raise",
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
        theory: "gaussian" is the paper's assumption, and "radial" keeps each example's length exact.
            "auto" is the most accurate one that covers the task and the learner.
        past_capacity: "raise", or "nan" for NaN at the sizes where the learner finds no student.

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
    nan = checks.choice("past_capacity", past_capacity, ("raise", "nan")) == "nan"
    predictor = make_predictor(task, rule, theory)
    found = predictor.predict(sizes, nan_past_capacity=nan)
    warn_of_caveats(predictor, sizes, found)
    columns |= {name: values for name, values in found.items() if not name.startswith("_")}
    return LearningCurve(task, rule.name, rule.C, columns, rule.margin, rule.fit_intercept, predictor.name)
