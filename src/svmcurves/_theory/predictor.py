"""A task and a learner, prepared for solving at any sizes by one theory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from svmcurves._core.errors import ConvergenceError, DataError, NotSeparableError
from svmcurves._core.types import Floats
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.spectrum import COUNTLESS, Spectrum
from svmcurves._tasks.task import Task
from svmcurves._theory.example_step import CurveColumns, ExampleModel
from svmcurves._theory.newton import Equations, Peak, SaddlePoints
from svmcurves.losses._classic import Square

NORMS = "_norms"  # [mode, point]
OVERLAPS = "_overlaps"  # [mode, point]
_SHARP = 1e-4  # a blunter peak is over a percent wide, and needs no coordinate of its own


class NoTheoryError(DataError):
    """No equations cover the question, although students can be trained for it."""


def intercept_freedom(sizes: Floats, examples: ExampleModel) -> Floats:
    """Return how much of a whole degree of freedom an intercept's own fluctuation counts for.

    It is faded in over the first few examples of the rarer class, or outside a loss's tube. With fewer than
    one there is no solution.
    """
    share = min(examples.minority_share, examples.pulling_share)
    return np.asarray(-np.expm1(-((sizes * share / 2) ** 2)))


def interpolation_peak(learner: Learner, spectrum: Spectrum) -> Peak:
    """Return the peak of least squares with a small ridge, at as many examples as features."""
    counts = spectrum.multiplicities
    if not isinstance(learner.loss, Square) or learner.C is None or counts.sum() >= COUNTLESS:
        return Equations.peak
    bluntness = float(np.sum(counts / spectrum.variances) / counts.sum() ** 2 / learner.C)
    if bluntness < _SHARP:
        return Peak(float(counts.sum()) + learner.fit_intercept, bluntness)
    return Equations.peak


class Predictor(ABC):
    """One theory's answers for a task and a learner.

    An open input dimension counts as 1. Columns whose names start with "_" are for judging the rest.
    """

    name: str
    features: float
    fewest_examples = 1.0  # where a search for a target starts
    every_mode = False  # whether to report modes that are too many for columns of their own
    seconds = 0.0  # a rough cost of one size, where it is not negligible
    rival_seconds: Callable[[float], float] | None = None  # the cost of training students at a size instead

    def __init__(self, task: Task, examples: ExampleModel, tested: ExampleModel) -> None:
        self.task = task
        self.examples = examples
        self.tested = tested  # the same, unless the test inputs differ
        self.learner = examples.learner

    @abstractmethod
    def end(self, largest: float = math.inf) -> float:
        """Return the size at which the learner's version space closes or, for the hinge, its weights vanish.

        It may be given as infinite if it lies far beyond `largest`.
        """

    @abstractmethod
    def solve(self, sizes: Floats, end: float) -> CurveColumns:
        """Return the columns at sizes below `end`."""

    @property
    def most_examples(self) -> float:
        """Where a search for a target gives up."""
        return 1e7 * (self.features if self.features < COUNTLESS else 10)

    def spread(self, sizes: Floats) -> Floats:
        """Return the error's standard deviation between training sets, or NaN where it has no equation."""
        return np.full(len(sizes), np.nan)

    def capacity(self, largest: float = math.inf) -> float:
        return self.end(largest) if self.learner.needs_separable_data else math.inf

    def predict(self, sizes: Floats, *, nan_past_capacity: bool = False) -> CurveColumns:
        end = self.end(float(sizes.max()))
        past = sizes >= end
        replaced = {}
        if not self.learner.needs_separable_data:
            replaced = self.examples.trivial_scores(self.tested)
            replaced |= {"overlap": 0, "residual": 0, "margin": np.inf, "kappa_tilde": np.inf}
        elif past.any() and not nan_past_capacity:
            raise NotSeparableError(self._past_capacity(sizes.max(), end))
        # Any solvable size stands in for those past the end, whose values are then replaced.
        with np.errstate(over="ignore", under="ignore"):
            columns = self.solve(np.where(past, min(sizes.min(), end / 100), sizes), end)
        return {name: np.where(past, replaced.get(name, np.nan), values) for name, values in columns.items()}

    def require_converged(self, sizes: Floats, solution: SaddlePoints) -> None:
        if not solution.converged.all():
            point = int(np.argmin(solution.converged))
            remedy = "Use a less extreme size or C, or one further from the capacity."
            if self.examples.pulling_share * sizes[point] < min(sizes[point] / 2, 1):
                remedy = "The loss's tube holds nearly all labels, whose mean square is 1. Narrow it."
            raise ConvergenceError(
                f"The saddle-point equations did not converge at {self.describe(sizes[point])} (residual "
                f"{solution.residuals[point]:.1e}). {remedy}"
            )

    def describe(self, size: float) -> str:
        if self.task.n_inputs is None:
            return f"alpha = {size:.6g}"
        return f"alpha = {size / self.task.n_inputs:.6g} ({size:.6g} examples)"

    def _past_capacity(self, size: float, capacity: float) -> str:
        if self.learner.margin:
            cause = f"No student reaches margin {self.learner.margin:g}"
            remedy = "Lower the margin"
        else:
            cause = "The examples cannot be separated"
            remedy = "Use the learner 'hinge' with a finite C"
        return (
            f"{cause} at {self.describe(size)}: the capacity is {self.describe(capacity)}. "
            f"{remedy}, or stay below the capacity."
        )


class Unpenalized(Predictor):
    """A loss that falls for ever, without a penalty. Its minimum exists only past the hard margin's capacity.

    Below that the weights grow without end, in the hard margin's direction.
    """

    def __init__(self, hard_margin: Predictor, minimum: Predictor) -> None:
        super().__init__(minimum.task, minimum.examples, minimum.tested)
        self.hard_margin = hard_margin
        self.minimum = minimum
        self.name = minimum.name
        self.features = minimum.features
        self.seconds = minimum.seconds
        self.fewest_examples = minimum.fewest_examples

    @property
    def most_examples(self) -> float:
        return self.minimum.most_examples

    def end(self, largest: float = math.inf) -> float:
        return math.inf

    def solve(self, sizes: Floats, end: float) -> CurveColumns:
        columns = self.hard_margin.predict(sizes, nan_past_capacity=True)
        columns["test_loss"] = np.full(len(sizes), np.inf)
        if (past := np.isnan(columns["error"])).any():
            for name, values in self.minimum.predict(sizes[past]).items():
                columns.setdefault(name, np.full(len(sizes), np.nan))[past] = values
        return columns

    def spread(self, sizes: Floats) -> Floats:
        spreads = self.hard_margin.spread(sizes)
        if (past := np.isnan(spreads)).any():
            spreads[past] = self.minimum.spread(sizes[past])
        return spreads
