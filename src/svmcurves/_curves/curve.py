"""`learning_curve`: the replica prediction for a task and a learner."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.display import Displayed
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._curves.answers import SIMULATION, Answers
from svmcurves._tasks.blocks import GaussianBlocks
from svmcurves._tasks.columns import confusion_frame, in_order, unshown
from svmcurves._tasks.learner import Learner, make_learner
from svmcurves._tasks.spectrum import MAX_REPORTED_PARTS
from svmcurves._tasks.task import Task, check_task, class_count, kind_of, training_sizes
from svmcurves._theory.choice import make_predictor
from svmcurves._theory.predictor import NORMS, OVERLAPS
from svmcurves.losses import Loss

if TYPE_CHECKING:
    import pandas as pd

MAX_POINTS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class LearningCurve(Displayed):
    """A predicted learning curve. `curve["error"]` gives one column as an array, and `list(curve)` their
    names.

    `theory` is the one that covers the task: "gaussian", "radial", or "table" for a task from data. It is
    "simulation" if none does. The column `source` says which answered at each size, and `error_se` is the
    standard error of a simulated one. `error_sd` is the error's standard deviation between training sets.
    """

    task: Task
    learner: str | Loss
    C: float | None
    _columns: Mapping[str, Floats]
    margin: float = 0.0
    fit_intercept: bool = False
    theory: str = "gaussian"
    class_weight: Mapping[Any, float] | str | None = None
    _asked: tuple[str, int | None] = ("auto", None)  # the theory that was asked for, and the trials' seed

    def __getitem__(self, column: str) -> Floats:
        if column == "error_sd":
            return self._spreads.copy()
        if column in self:
            return self._columns[column].copy()
        if match := re.fullmatch(r"(norm|overlap)_([1-9]\d*)", str(column)):
            norms, overlaps = self._by_mode
            values = norms if match[1] == "norm" else overlaps
            if int(match[2]) <= len(values):
                return np.array(values[int(match[2]) - 1])
        raise _NoColumnError(f"The curve has no column {column!r}. Its columns are {', '.join(self)}.")

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._columns if not name.startswith("_"))

    def __contains__(self, column: object) -> bool:
        return column in self.keys()

    def __len__(self) -> int:
        return len(self.keys())

    def keys(self) -> list[str]:
        """The columns' names."""
        return [*iter(self)]

    def to_frame(self) -> "pd.DataFrame":
        """One row for each training size, in the order given."""
        import pandas as pd

        return pd.DataFrame({name: self[name] for name in self})

    def confusion(self) -> "pd.DataFrame":
        """The share of the test examples with each `true` class (a row) and `predicted` class (a column).

        Each size has a matrix that sums to 1, as in `curve.confusion().loc[200]`.
        """
        return confusion_frame(self._columns, self.task)

    def modes(self) -> "pd.DataFrame":
        """The `norm` and `overlap` in each `mode` (a block, or a degree) at each size, however many there
        are.

        Only up to 32 modes also have columns of their own, but `curve["overlap_40"]` works too.
        """
        import pandas as pd

        norms, overlaps = self._by_mode
        if not len(norms):
            raise DataError("Norms and overlaps need a teacher that has the student's own features.")
        sizes = {name: np.repeat(self[name], len(norms)) for name in ("alpha", "n_samples") if name in self}
        numbers = np.tile(np.arange(1, len(norms) + 1), norms.shape[1])
        return pd.DataFrame(sizes | {"mode": numbers, "norm": norms.T.ravel(), "overlap": overlaps.T.ravel()})

    @property
    def _sizes(self) -> Floats:
        return self._columns.get("n_samples", self._columns["alpha"])

    @cached_property
    def _spreads(self) -> Floats:
        """They take several times as long as the curve itself, so they wait to be asked for."""
        spreads = self._columns["error_sd"].copy()
        if (missing := np.isnan(spreads) & np.isfinite(self["error"])).any():
            spreads[missing] = Answers(self.task, self._rule, *self._asked).spreads(
                self._sizes[missing], self["error"][missing]
            )
        return spreads

    @cached_property
    def _by_mode(self) -> Floats:
        """The norms and overlaps, as [norm or overlap, mode, size].

        Many modes take much memory, so they are solved for only when asked.
        """
        count = sum(name.startswith("norm_") for name in self)
        if count or self.theory != "gaussian" or class_count(self.task):
            return np.array([[self[f"{name}_{k + 1}"] for k in range(count)] for name in ("norm", "overlap")])
        predictor = make_predictor(self.task, self._rule, "gaussian")
        predictor.every_mode = True
        found = predictor.predict(self._sizes, nan_past_capacity=True)
        return np.array([found.get(name, []) for name in (NORMS, OVERLAPS)])

    @property
    def _rule(self) -> Learner:
        return make_learner(
            self.task, self.learner, self.C, self.margin, self.fit_intercept, self.class_weight
        )

    def _shown(self) -> tuple[str, Any]:
        import pandas as pd

        sources = (one if one == SIMULATION else f"{one} theory" for one in np.unique(self["source"]))
        text = f"Learning curve ({' and '.join(sources)}) of {self._rule}\n{self.task!r}"
        hidden = ["residual", "kappa_tilde", "x", *unshown(self.task, self._rule)]
        if SIMULATION not in self["source"]:
            hidden += ["source", "error_se"]
        kind = kind_of(self.task)
        if self.C is None:
            hidden += ["train_error", "train_loss"]
        if class_count(self.task):
            text += "\nFor the confusion matrix, call confusion()."
        elif (
            "norm_1" not in self
            and isinstance(kind, GaussianBlocks)
            and len(kind.shares) > MAX_REPORTED_PARTS
        ):
            text += "\nFor each mode's norm and overlap, call modes()."
        return text, pd.DataFrame(columns_of(self)).drop(columns=hidden, errors="ignore").dropna(
            axis=1, how="all"
        )


class _NoColumnError(KeyError):
    def __str__(self) -> str:
        """A plain KeyError would show its message in quotes."""
        return str(self.args[0])


def columns_of(curve: LearningCurve) -> Mapping[str, Floats]:
    """Return the curve's columns without loading pandas, and without the costly `error_sd`."""
    return {name: curve[name] for name in curve if name != "error_sd"}


def learning_curve(
    task: Task,
    alpha: ArrayLike | None = None,
    *,
    n_samples: ArrayLike | None = None,
    learner: str | Loss = "hard_margin",
    C: float | None = None,
    margin: float = 0.0,
    fit_intercept: bool = False,
    class_weight: Mapping[Any, float] | str | None = None,
    theory: str = "auto",
    past_capacity: str = "raise",
    seed: int = 0,
) -> LearningCurve:
    """Predict the test error and the order parameters with the replica method.

    With real labels, the `error` is the mean squared error.

    Args:
        task: What is to be learned.
        alpha: Training examples per input dimension, in any order.
        n_samples: Numbers of training examples, in place of `alpha`.
        learner: "hard_margin", "hinge", "squared_hinge", "logistic", "square", "gibbs" or "bayes". With
            real labels "square" is ridge regression. Or one of `svmcurves.losses`, or a loss of your own.
        C: For a loss, the student minimizes ‖w‖²/2 + C Σ loss. With `inf` it has the least
            loss, and among equals the least norm. On examples that can be separated, the hinges and
            "logistic" are then the hard margin.
        margin: For "gibbs", the margin κ that defines the version space.
        fit_intercept: Give the student an unpenalized intercept.
        class_weight: A factor on each class's loss, as in {1: 4, -1: 1}, or with a table's own labels.
            "balanced" gives both classes the same total weight.
        theory: "gaussian" is the paper's assumption, "radial" keeps each example's length exact, and "table"
            is for a task from data. "auto" takes the most accurate one, and trains students at the sizes
            where that doubts itself or costs more. A named theory never trains any.
        past_capacity: "raise", or "nan" for NaN at the sizes where the learner finds no student.
        seed: For those students' trials, as in `simulate`.

    Raises:
        NotSeparableError: A size is past the capacity of the hard margin or the version space.
        ConvergenceError: A point's equations could not be solved to 1e-9.

    Example:
        >>> task = Task.polynomial(n_inputs=30, teacher=(0.5, 0.5))
        >>> learning_curve(task, alpha=[2, 10, 50])["error"].round(2).tolist()
        [0.23, 0.14, 0.09]
    """
    rule = make_learner(check_task(task), learner, C, margin, fit_intercept, class_weight)
    answers = Answers(task, rule, theory, checks.integer("seed", seed, 0))
    curve = _curve(answers, theory, alpha, n_samples, past_capacity)
    answers.warn()
    return curve


def theory_curve(
    task: Task,
    alpha: ArrayLike | None = None,
    *,
    n_samples: ArrayLike | None = None,
    theory: str = "auto",
    past_capacity: str = "raise",
    **learner: Any,
) -> LearningCurve:
    """Return the curve of a theory alone, for setting beside a simulation. "auto" only chooses which."""
    answers = Answers(task, make_learner(check_task(task), **learner), theory, seed=None)
    curve = _curve(answers, theory, alpha, n_samples, past_capacity)
    answers.warn()
    return curve


def _curve(
    answers: Answers, theory: str, alpha: ArrayLike | None, n_samples: ArrayLike | None, past_capacity: str
) -> LearningCurve:
    task = answers.task
    rule = answers.learner
    alphas, sizes = training_sizes(task, alpha, n_samples)
    if len(sizes) > MAX_POINTS:
        raise DataError(
            f"A curve takes at most {MAX_POINTS:,} values of alpha or n_samples, not {len(sizes):,}."
        )
    nan = checks.choice("past_capacity", past_capacity, ("raise", "nan")) == "nan"
    found = answers.at(sizes, nan_past_capacity=nan)
    last = ["source", "error_se", "error_sd"]
    names = in_order([name for name in found if name not in last], task)
    columns = {"alpha": alphas} if task.n_inputs is None else {"alpha": alphas, "n_samples": sizes}
    columns |= {name: found[name] for name in (*names, *last)}
    return LearningCurve(
        task=task,
        learner=rule.given,
        C=rule.C,
        _columns=columns,
        margin=rule.margin,
        fit_intercept=rule.fit_intercept,
        theory=answers.name,
        class_weight=rule.class_weight,
        _asked=(theory, answers.seed),
    )
