"""Training one student: by the SVM solver, by Newton's method, or as a draw from the version space."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Generic, TypeVar

import numpy as np
from scipy.linalg import lapack, solve_triangular

from svmcurves import kernels
from svmcurves._core.errors import ConvergenceError, DataError, NotSeparableError
from svmcurves._core.types import Floats
from svmcurves._simulate.gibbs import sample_version_space
from svmcurves._simulate.smooth_losses import Minimum, Objective, descend, has_kinks, least_squares, minimize
from svmcurves._solver.budget import Budget, Status
from svmcurves._solver.formulations import Classification, Regression
from svmcurves._solver.gram.scaled import ScaledKernel, scale_kernel
from svmcurves._solver.monomials import MonomialSum, count_up_to, monomials
from svmcurves._solver.precise.features import PreciseFunction
from svmcurves._solver.training import Fits, TrainingSet
from svmcurves._tasks.learner import Learner, Rule
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._scales import RowScales, Scales
from svmcurves.losses import EpsilonInsensitive, Loss
from svmcurves.losses._classic import HardMargin, Hinge, Square

_MOST_NEWTON_RANK = 500  # of a kernel matrix; beyond it, descent is quicker
_LEAST_POWER = 1e-6  # of a direction, over the strongest; a C for weaker ones would stall Newton's method

Field = Callable[[Floats], Floats]  # from rows of inputs to decision values, without the intercept
F = TypeVar("F", bound=Field)


@dataclass(frozen=True, eq=False)
class Student(Generic[F]):
    """A trained student. `norm` is that of its weights in feature space."""

    field: F
    intercept: float
    norm: float


@dataclass(frozen=True, eq=False)
class Features(Generic[F]):
    """The training rows' features, and the field that any weights on them give."""

    values: Floats
    field: Callable[[Floats], F]

    def trained(self, found: Minimum) -> tuple[Student[F], Minimum, Floats]:
        student = Student(self.field(found.weights), found.intercept, float(np.linalg.norm(found.weights)))
        return student, found, self.values @ found.weights + found.intercept


@dataclass(frozen=True, eq=False)
class _Lesson:
    """What a student is trained on, and how. `memory` is the solver's budget, in bytes."""

    learner: Learner
    X: Floats
    labels: Floats
    weights: Floats
    memory: float


@dataclass(frozen=True, eq=False)
class _TrainedSVM:
    """The solver's answer. Where `precise` is set, the dual values cancel too much to be summed."""

    kernel: ScaledKernel
    support: Floats  # in the scaled kernel's standard form
    duals: Floats
    precise: PreciseFunction | None
    intercept: float
    norm: float
    gap: float


class FeatureSpace(ABC, Generic[F]):
    """Where a student's weights live, and the form F that its field takes."""

    @abstractmethod
    def features(self, X: Floats, *, complete: bool) -> Features[F]:
        """List features for the learners that work on weights. Unless `complete`, the rows' span will do."""

    @abstractmethod
    def train_svm(self, lesson: _Lesson) -> tuple[F, _TrainedSVM]:
        """Run the SVM solver, and return its field beside its answer."""

    def train_smooth(self, X: Floats, objective: Objective) -> tuple[Student[F], Minimum, Floats]:
        """Minimize any other loss. Return the student, the minimum, and its decision values on the rows."""
        features = self.features(X, complete=False)
        return features.trained(minimize(features.values, objective))


@dataclass(frozen=True)
class PolynomialSpace(FeatureSpace[MonomialSum]):
    """The paper's features. The field is a polynomial, whose weights can be compared with a teacher's."""

    kernel: kernels.Polynomial
    list_features: Callable[[Floats], Features[MonomialSum]]

    def features(self, X: Floats, *, complete: bool) -> Features[MonomialSum]:
        return self.list_features(X)

    def train_svm(self, lesson: _Lesson) -> tuple[MonomialSum, _TrainedSVM]:
        svm = _solve(lesson, self.kernel)
        kernel = svm.kernel.as_series()
        if svm.precise is None:
            scaled = MonomialSum.from_kernel_sum(svm.support, svm.duals, kernel.coefficients)
        else:
            weights = svm.precise.monomial_weights()
            scaled = MonomialSum.from_monomial_weights(weights, lesson.X.shape[1], kernel.degree)
        table = np.ldexp(scaled.table, -kernel.input_exponent * (scaled.lower.degrees[:, None] + 1))
        return MonomialSum(kernel.degree, table), svm


# The space whose features are the inputs.
LINEAR_SPACE = PolynomialSpace(
    kernels.Polynomial(1), lambda X: Features(X, lambda weights: MonomialSum(1, weights[None]))
)


@dataclass(frozen=True)
class KernelSpace(FeatureSpace[Field]):
    """The features of any fitted kernel. The field is only a function."""

    kernel: Kernel

    def features(self, X: Floats, *, complete: bool) -> Features[Field]:
        """Use the monomials if they are few or all are needed, and otherwise a basis of the rows' span."""
        size, width = X.shape
        series = self.kernel.series(Scales(width))
        if series is not None and (complete or self._count(width) <= size):
            return self._monomials(X, series)
        return self._span(X)

    def train_svm(self, lesson: _Lesson) -> tuple[Field, _TrainedSVM]:
        svm = _solve(lesson, self.kernel)
        scaled = svm.kernel

        def field(X: Floats) -> Floats:
            rows = scaled.standard_form(X)
            if svm.precise is None:
                decisions = scaled.weighted_sum(rows, svm.support, svm.duals) + svm.intercept
            else:
                decisions = svm.precise(rows)
            return decisions - svm.intercept

        return field, svm

    def train_smooth(self, X: Floats, objective: Objective) -> tuple[Student[Field], Minimum, Floats]:
        if not prefers_descent(min(len(X), self._count(X.shape[1])), objective.loss):
            return super().train_smooth(X, objective)
        scaled = scale_kernel(self.kernel, RowScales(X), fit_intercept=False)
        rows = scaled.standard_form(X)
        matrix = scaled.against(rows)(rows)
        unit = math.ldexp(1.0, scaled.exponent)  # of the kernel, which is the same as a factor on C
        if (found := descend(matrix, replace(objective, costs=unit * objective.costs))) is None:
            return super().train_smooth(X, objective)
        duals = found.weights
        field = matrix @ duals
        student: Student[Field] = Student(
            lambda Z: scaled.weighted_sum(scaled.standard_form(Z), rows, duals),
            found.intercept,
            math.sqrt(max(field @ duals, 0) / unit),
        )
        return student, found, field + found.intercept

    def _monomials(self, X: Floats, series: list[Fraction]) -> Features[Field]:
        width = X.shape[1]
        degree = len(series) - 1
        listed = monomials(width, degree)
        scales = np.sqrt(listed.orderings * np.array(series, float)[listed.degrees])
        used = scales > 0

        def polynomial(weights: Floats) -> Field:
            every = np.zeros(len(used))
            every[used] = weights * scales[used]
            return MonomialSum.from_monomial_weights(every, width, degree)

        return Features(listed.of(X)[:, used] * scales[used], polynomial)

    def _count(self, width: int) -> float:
        series = self.kernel.series(Scales(width))
        return math.inf if series is None else count_up_to(width, len(series) - 1)

    def _span(self, X: Floats) -> Features[Field]:
        """Find the basis by Cholesky's method with pivoting, which stops at the kernel matrix's rank."""
        scaled = scale_kernel(self.kernel, RowScales(X), fit_intercept=False)
        rows = scaled.standard_form(X)
        root = math.ldexp(1.0, scaled.exponent // 2)
        factor, order, rank, _ = lapack.dpstrf(scaled.against(rows)(rows))
        upper = np.triu(factor[:rank])
        pivots = rows[order[:rank] - 1]

        def kernel_sum(weights: Floats) -> Field:
            duals = root * solve_triangular(upper[:, :rank], weights)
            return lambda Z: scaled.weighted_sum(scaled.standard_form(Z), pivots, duals)

        return Features(root * upper[:, np.argsort(order)].T, kernel_sum)


@dataclass(frozen=True)
class MappedSpace(FeatureSpace[F]):
    """Features that a function lists, such as random ones. `field` gives the field of any weights on them."""

    mapped: Field
    field: Callable[[Floats], F]

    def features(self, X: Floats, *, complete: bool) -> Features[F]:
        return Features(self.mapped(X), self.field)

    def train_svm(self, lesson: _Lesson) -> tuple[F, _TrainedSVM]:
        linear, svm = LINEAR_SPACE.train_svm(replace(lesson, X=self.mapped(lesson.X)))
        return self.field(linear.table[0]), svm


def prefers_descent(rank: float, loss: Loss) -> bool:
    return rank > _MOST_NEWTON_RANK and not has_kinks(loss)


def uses_svm_solver(learner: Learner) -> bool:
    """Judge by the exact class, since a user's subclass may be another loss."""
    is_svm = type(learner.loss) in (HardMargin, Hinge, EpsilonInsensitive)
    return is_svm and learner.rule is Rule.MINIMUM and math.inf != learner.C


def train(
    learner: Learner,
    space: FeatureSpace[F],
    X: Floats,
    labels: Floats,
    random: np.random.Generator,
    *,
    is_real: bool,
    memory: float,
) -> tuple[Student[F], dict[str, float]]:
    """Return the student, and what is measured on its training set."""
    if learner.grows_without_end:
        with suppress(NotSeparableError):  # the loss then has a minimum
            student, measured = train(
                learner.as_hard_margin(), space, X, labels, random, is_real=False, memory=memory
            )
            return student, measured | {"test_loss": math.inf}
    size = len(labels)
    weights = np.ones(size) if is_real else _class_weights(learner, labels)
    lesson = _Lesson(learner, X, labels, weights, memory)
    if learner.rule is Rule.GIBBS:
        student = _draw_student(lesson, space.features(X, complete=True), random)
        return student, {"sv_fraction": math.nan, "train_error": 0.0, "train_loss": math.nan}

    # A loss sees z = sign × decision − target: the margin for two classes, or else the residual.
    signs = np.ones(size) if is_real else labels
    targets = labels if is_real else np.zeros(size)
    if uses_svm_solver(learner):
        field, svm = space.train_svm(lesson)
        student = Student(field, svm.intercept, svm.norm)
        measured = {"sv_fraction": len(svm.support) / size, "duality_gap": svm.gap}
        decisions = labels if learner.is_hard_margin else field(X) + svm.intercept
    else:
        assert learner.C is not None
        objective = Objective(learner.loss, learner.C * weights, signs, targets, learner.fit_intercept)
        if math.isfinite(learner.C):
            student, found, decisions = space.train_smooth(X, objective)
        else:
            student, found, decisions = _without_penalty(lesson, space.features(X, complete=False), objective)
        measured = {"sv_fraction": float(found.is_support.mean())}

    z = signs * decisions - targets
    if is_real:
        measured["train_mse"] = float(np.mean(z**2))
    else:
        measured["train_error"] = float(np.mean(z <= 0))
    measured["train_loss"] = float(np.mean(learner.loss.value(z)))
    return student, measured


def _without_penalty(
    lesson: _Lesson, features: Features[F], objective: Objective
) -> tuple[Student[F], Minimum, Floats]:
    """Beside least squares, a C stands in that puts the ridge far below the features' weakest direction."""
    if isinstance(objective.loss, Square):
        return features.trained(
            least_squares(features.values, lesson.labels, lesson.weights, objective.fit_intercept)
        )
    powers = np.linalg.svd(features.values, compute_uv=False) ** 2
    weakest = powers[powers > _LEAST_POWER * powers[0]].min(initial=powers[0] or 1.0)
    C = lesson.learner.with_least_ridge(float(weakest)).C or 0.0
    return features.trained(minimize(features.values, replace(objective, costs=C * lesson.weights)))


def _class_weights(learner: Learner, labels: Floats) -> Floats:
    """Return the weight of each example's class."""
    counts = np.array([np.sum(labels > 0), np.sum(labels < 0)])
    if learner.fit_intercept and not counts.all():
        raise DataError("All examples fell in one class, so the intercept has no best value.")
    positive, negative = learner.weights_for(counts)
    return np.asarray(np.where(labels < 0, negative, positive))


def _solve(lesson: _Lesson, kernel: Kernel) -> _TrainedSVM:
    learner = lesson.learner
    settings: dict[str, Any] = {
        "kernel": kernel,
        "C": math.inf if learner.C is None else learner.C,
        "fit_intercept": learner.fit_intercept,
        "memory": lesson.memory,
    }
    training: TrainingSet
    if isinstance(learner.loss, EpsilonInsensitive):
        training = Regression(lesson.X, lesson.labels, lesson.weights, learner.loss.epsilon, **settings)
    else:
        codes = (lesson.labels > 0).astype(np.int64)
        training = Classification(lesson.X, codes, np.ones(len(codes)), lesson.weights, 2, **settings)
    fits = certified_fits(training, lesson.memory)
    return _TrainedSVM(
        kernel=training.gram.kernel,
        support=training.rows[fits.support],
        duals=fits.weights[0],
        precise=fits.precise.get(0),
        intercept=float(fits.intercepts[0]),
        norm=float(fits.norms[0]),
        gap=float(fits.gaps[0]),
    )


def certified_fits(training: TrainingSet, memory: float) -> Fits:
    fits = training.solve(Budget(memory=memory))
    for status, gap in zip(map(Status, fits.statuses), fits.gaps, strict=True):
        if status is not Status.CERTIFIED:
            raise ConvergenceError(f"The duality gap reached is {gap:.1e}. {status.advice}")
    return fits


def _draw_student(lesson: _Lesson, features: Features[F], random: np.random.Generator) -> Student[F]:
    """Draw from the version space, starting at the student with the widest margin."""
    margin = lesson.learner.margin
    labels = lesson.labels
    values = features.values
    size, count = values.shape
    constant = 0.0
    if lesson.learner.fit_intercept:
        # An intercept is the weight of a constant feature, so large that the sphere hardly constrains it.
        constant = 4 * math.sqrt(np.mean(values**2) * count)
        values = np.column_stack([values, np.full(size, constant)])

    separation = _Lesson(Learner.of("hard_margin"), values, labels, np.ones(size), lesson.memory)
    widest, svm = LINEAR_SPACE.train_svm(separation)
    if margin * svm.norm >= 1:
        raise NotSeparableError(f"The version space is empty: no student reaches margin {margin:g}.")
    start = widest.table[0] / np.linalg.norm(widest.table[0])
    drawn = sample_version_space(values * labels[:, None], start, margin, random)
    weights = drawn[:count]
    return Student(features.field(weights), float(drawn[-1] * constant), float(np.linalg.norm(weights)))
