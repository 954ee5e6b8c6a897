"""One sampler for each kind of task. It draws a teacher and examples, and measures a student."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, Generic

import numpy as np

from svmcurves import kernels
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats, Indices
from svmcurves._simulate.scores import (
    LEAST_DIVISOR,
    LEAST_SPREAD,
    TEST_VARIANCE,
    Scores,
    class_scores,
    cloud_scores,
    gaussian_class_scores,
    gaussian_real_scores,
    part_columns,
    real_scores,
    root_mean_square,
)
from svmcurves._simulate.students import (
    LINEAR_SPACE,
    F,
    Features,
    FeatureSpace,
    Field,
    KernelSpace,
    MappedSpace,
    PolynomialSpace,
    Student,
)
from svmcurves._solver.monomials import MonomialSum, count_up_to, monomials
from svmcurves._tasks.blocks import GaussianBlocks
from svmcurves._tasks.class_mixture import ClassMixture
from svmcurves._tasks.covariates import GaussianTest
from svmcurves._tasks.data import DataSet
from svmcurves._tasks.kind import Kind
from svmcurves._tasks.mixture import Mixture
from svmcurves._tasks.polynomial import OtherKernel, PolynomialTeacher
from svmcurves._tasks.spectrum import MAX_REPORTED_PARTS
from svmcurves._tasks.task import Task, class_count, kind_of, labels_of, random_feature_count
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._scales import Scales
from svmcurves.labels import Argmax, Labels, Real
from svmcurves.labels._labels import TwoClasses
from svmcurves.losses import Loss

# A table shares its stored trials with its copy with swapped labels, so a trial notes which it had.
FIRST_SIGN = "first_sign"

_TEST_POINTS = 3000  # they measure an error to 0.01 or better
_MOST_TEST_ROWS = 10_000  # their noise is then below that of the training sets
_WORK_OF_A_DRAW = 50  # a normal number, or a cosine, takes as long as so many multiplications
_LEAST_REDRAWN = 256  # so that a small training set with a wide gap does not take many rounds
_MOST_ROUNDS = 1000  # the widest gap needs 370 for a Gaussian field, but a bounded one may never leave it


@dataclass(frozen=True)
class Dimensions:
    """The sizes that set a trial's cost."""

    width: float  # of a row
    features: float
    cells: float  # that hold a teacher, or a table
    work: float  # multiplications, or their like, that drawing one example takes
    test_rows: float = 0  # on which a student is scored
    lists_features: bool = True  # for the smooth losses, even where they outnumber the examples


class Sampler(ABC, Generic[F]):
    """One trial's source of examples. F is the form of its student's field."""

    @abstractmethod
    def __init__(self, kind: Any, task: Task, random: np.random.Generator) -> None:
        """Draw the teacher."""

    @property
    def space(self) -> FeatureSpace[Any]:
        """The student's features, which by default are the inputs."""
        return LINEAR_SPACE

    def random_space(self, count: int, random: np.random.Generator) -> FeatureSpace[F]:
        """Draw so many random features. They come one after another, so more of them begin with the same."""
        raise NotImplementedError

    @staticmethod
    @abstractmethod
    def dimensions(kind: Any) -> Dimensions:
        """Raise DataError if the task cannot be simulated."""

    @abstractmethod
    def examples(self, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Draw inputs and their labels."""

    def measure(self, student: Student[F], loss: Loss, random: np.random.Generator) -> Scores:
        """Return its test scores and any parts of its weights, and for classes the `spread` of its field."""
        raise NotImplementedError

    def test_examples(self, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Return examples on which to score the vote of many classes' students."""
        return self.examples(_TEST_POINTS, random)

    def test_variance(self, variance: float) -> float:
        """Return what those examples add to the error's variance, given that of one example's error."""
        return variance / _TEST_POINTS


class BlockSampler(Sampler[MonomialSum]):
    """Independent Gaussian features (equation 3), and a teacher of the given weight in each block."""

    def __init__(self, kind: GaussianBlocks, task: Task, random: np.random.Generator) -> None:
        self.kind = kind
        self.labels = labels_of(task)
        self.reports_parts = len(kind.shares) <= MAX_REPORTED_PARTS and math.isinf(random_feature_count(task))
        self.block = np.repeat(
            np.arange(len(kind.shares)), kind.counts.round().astype(int)
        )  # of each feature
        self.spreads = np.sqrt(kind.variances)[self.block]
        self.weights = _teacher_weights(np.array(kind.shares), self.block, random)
        self.weights /= np.linalg.norm(self.weights * self.spreads)
        self.weights *= math.sqrt(1 - kind.unlearnable)

    def random_space(self, count: int, random: np.random.Generator) -> MappedSpace[MonomialSum]:
        projection = random.standard_normal((count, len(self.block))) / math.sqrt(count)
        return MappedSpace(
            lambda X: X @ projection.T, lambda weights: MonomialSum(1, weights[None] @ projection)
        )

    @staticmethod
    def dimensions(kind: GaussianBlocks) -> Dimensions:
        return _linear_dimensions(kind.counts, may_round=kind.per_input)

    def examples(self, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        def inputs(count: int) -> tuple[Floats, Floats]:
            X = random.standard_normal((count, len(self.block)))
            X *= self.spreads
            if not self.kind.unlearnable:
                return X, X @ self.weights
            return X, X @ self.weights + math.sqrt(self.kind.unlearnable) * random.standard_normal(count)

        return _labelled(self.labels, inputs, size, random)

    def measure(self, student: Student[MonomialSum], loss: Loss, random: np.random.Generator) -> Scores:
        """Both fields are Gaussian, so the scores follow from their angle, with no test set."""
        labels = self.labels
        weights = student.field.table[0]
        test = self._test()
        turned = np.r_[self._turned(weights, test.teacher[:-1]), 0]
        if isinstance(labels, Real):
            scores = gaussian_real_scores(labels, test, turned, student.intercept, loss)
        else:
            assert isinstance(labels, TwoClasses)
            scores = gaussian_class_scores(labels, test, turned, student.intercept, loss)
        if not self.reports_parts:
            return scores
        return scores | part_columns(
            norms=np.bincount(self.block, weights**2),
            products=np.bincount(self.block, weights * self.weights),
            teacher_norms=np.bincount(self.block, self.weights**2),
        )

    def _test(self) -> GaussianTest:
        """Return the test inputs mode by mode."""
        test = self.kind.gaussian_test()
        if self.kind.test_covariance is not None:
            return test
        modes = np.r_[self.block, -1]
        return GaussianTest(
            test.variances[modes], np.ones(len(modes)), np.r_[self.weights, 1], test.covariance[modes]
        )

    def _turned(self, weights: Floats, teacher: Floats) -> Floats:
        """Reflect each block so that the drawn teacher becomes the given one. Training is blind to that."""
        if self.kind.test_covariance is None:
            return weights
        normal = self.weights - teacher
        squares = np.bincount(self.block, normal**2)
        is_turned = squares > 1e-20 * np.bincount(self.block, teacher**2)
        lengths = np.divide(
            np.bincount(self.block, normal * weights), squares, out=0 * squares, where=is_turned
        )
        return np.asarray(weights - 2 * lengths[self.block] * normal)


class MixtureSampler(Sampler[MonomialSum]):
    """Two Gaussian clouds, one for each class."""

    def __init__(self, kind: Mixture, task: Task, random: np.random.Generator) -> None:
        counts = np.round(kind.multiplicities).astype(int)
        self.shares = kind.shares
        self.test_shares = kind.test_shares
        self.means = np.repeat(kind.means, counts)
        self.spreads = np.sqrt(kind.class_variances).repeat(counts, axis=1)  # [class, feature]

    @staticmethod
    def dimensions(kind: Mixture) -> Dimensions:
        return _linear_dimensions(np.array(kind.multiplicities), may_round=False)

    def examples(self, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        is_negative = random.random(size) >= self.shares[0]
        labels = np.where(is_negative, -1.0, 1.0)
        X = random.standard_normal((size, len(self.means)))
        X *= self.spreads[is_negative.astype(int)]
        X += labels[:, None] * self.means
        return X, labels

    def measure(self, student: Student[MonomialSum], loss: Loss, random: np.random.Generator) -> Scores:
        """The field is Gaussian in each class, so no test set is needed."""
        weights = student.field.table[0]
        signs = np.array([1, -1])
        distance = float(weights @ self.means)
        spreads = np.maximum(np.linalg.norm(self.spreads * weights, axis=1), LEAST_SPREAD)
        centre = self.shares @ signs if student.intercept else 0.0  # an intercept takes over the field's mean
        variance = self.shares @ (spreads**2 + (distance * (signs - centre)) ** 2)
        scores = cloud_scores(distance + signs * student.intercept, spreads, self.test_shares, loss)
        return scores | {"overlap": math.nan, "spread": math.sqrt(variance)}


class ClassMixtureSampler(Sampler[MonomialSum]):
    """A Gaussian cloud for each of many classes."""

    def __init__(self, kind: ClassMixture, task: Task, random: np.random.Generator) -> None:
        counts = np.round(kind.multiplicities).astype(int)
        self.shares = kind.probabilities
        self.means = np.repeat(kind.means, counts, axis=1)
        self.spreads = np.sqrt(kind.variances).repeat(counts, axis=1)

    @staticmethod
    def dimensions(kind: ClassMixture) -> Dimensions:
        return _linear_dimensions(np.array(kind.multiplicities), may_round=False)

    def examples(self, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        classes = np.searchsorted(self.shares.cumsum()[:-1], random.random(size))
        X = random.standard_normal((size, self.means.shape[1]))
        X *= self.spreads[classes]
        X += self.means[classes]
        return X, classes.astype(float)


class ArgmaxSampler(Sampler[MonomialSum]):
    """The inputs are alike in every direction, so the first few serve as the teachers' fields."""

    def __init__(self, kind: Kind, task: Task, random: np.random.Generator) -> None:
        self.labels = labels_of(task)
        self.n_classes = class_count(task)
        self.width = round(self.dimensions(kind).width)
        self.spread = math.sqrt(kind.common_variance or 0)

    @staticmethod
    def dimensions(kind: Kind) -> Dimensions:
        return _linear_dimensions(np.array([kind.spectrum().multiplicities.sum()]), may_round=False)

    def examples(self, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        X = self.spread * random.standard_normal((size, self.width))
        return X, self.labels.draw(X[:, : self.n_classes], random)


class PolynomialSampler(Sampler[F]):
    """A teacher with one random symmetric tensor for each degree (equation 1)."""

    def __init__(self, kind: PolynomialTeacher, task: Task, random: np.random.Generator) -> None:
        self.kind = kind
        self.labels = labels_of(task)
        self.amplitudes = kind.factor ** np.arange(kind.degree)  # of the features of degree 1, 2, ...
        # These features are orthonormal coordinates of symmetric tensors, so no weight is idle.
        self.monomials = monomials(kind.n_inputs, kind.degree)
        degree_of = self.monomials.degrees[1:] - 1
        self.scales = np.sqrt(self.monomials.orderings[1:]) * self.amplitudes[degree_of]
        weights = _teacher_weights(np.array(kind.shares), degree_of, random)
        self.teacher = self.polynomial(weights / math.sqrt(_teacher_power(kind)))

    @staticmethod
    def dimensions(kind: PolynomialTeacher) -> Dimensions:
        cells = float(count_up_to(kind.n_inputs, kind.degree - 1) * kind.n_inputs)
        return _kernel_dimensions(
            kind.student_kernel, kind.n_inputs, cells, cells + _WORK_OF_A_DRAW * kind.n_inputs, _TEST_POINTS
        )

    def polynomial(self, weights: Floats) -> MonomialSum:
        """Return the field that has these weights on the paper's features."""
        on_monomials = np.r_[0, weights * self.scales]
        return MonomialSum.from_monomial_weights(on_monomials, self.kind.n_inputs, self.kind.degree)

    def examples(self, size: int, random: np.random.Generator, scale: float = 1.0) -> tuple[Floats, Floats]:
        def inputs(count: int) -> tuple[Floats, Floats]:
            X = scale * self._inputs(count, random)
            return X, self.teacher(X)

        return _labelled(self.labels, inputs, size, random)

    def measure(self, student: Student[F], loss: Loss, random: np.random.Generator) -> Scores:
        """Test on fresh inputs, with the labels' noise averaged exactly."""
        labels = self.labels
        assert isinstance(labels, Real | TwoClasses)
        X, y = self.examples(_TEST_POINTS, random, self.kind.test_scale)
        field = student.field(X)
        target = self.teacher(X)
        kept = math.sqrt(1 - labels.noise)
        if isinstance(labels, Real):
            excess = (field + student.intercept - kept * target) ** 2
            return real_scores(float(excess.mean()), labels.noise_variance) | {
                "test_loss": float(np.mean(loss.value(field + student.intercept - y))),
                TEST_VARIANCE: float(excess.var()) / _TEST_POINTS,
            }

        chances = labels.shares(kept * target, math.sqrt(labels.noise) or LEAST_DIVISOR)
        scores = class_scores(field + student.intercept, chances, loss)
        scores[TEST_VARIANCE] = (
            float(np.where(field + student.intercept > 0, chances[1], chances[0]).var()) / _TEST_POINTS
        )
        if labels.width:  # the overlap and the spread are over all inputs, as in the theory
            X = self.kind.test_scale * self._inputs(_TEST_POINTS, random)
            field = student.field(X)
            target = self.teacher(X)
        if student.intercept:  # which takes over the fields' means
            field = field - field.mean()
            target = target - target.mean()
        spread = root_mean_square(field)
        cosine = float(np.mean(field * target)) / spread / root_mean_square(target)
        if self.kind.is_shifted:  # the teacher's field then has another variance beside its noise
            power = kept**2 * np.mean(target**2)
            kept = math.sqrt(power / (power + labels.noise))
        return scores | {"overlap": cosine * kept, "spread": spread}

    def _inputs(self, size: int, random: np.random.Generator) -> Floats:
        X = random.standard_normal((size, self.kind.n_inputs))
        if self.kind.inputs == "binary":
            return np.where(X > 0, 1.0, -1.0)
        if self.kind.inputs == "sphere":
            X /= np.sqrt(np.mean(X**2, axis=1))[:, None]
        return X


class OtherKernelSampler(PolynomialSampler[Field]):
    """The student has a kernel of its own."""

    @property
    def space(self) -> KernelSpace:
        return KernelSpace(self.kind.student_kernel)

    def random_space(self, count: int, random: np.random.Generator) -> MappedSpace[Field]:
        return _random_space(self.kind.student_kernel, self.kind.n_inputs, count, random)


class PaperSampler(PolynomialSampler[MonomialSum]):
    """The student has the teacher's own features, so their weights are compared degree by degree."""

    @property
    def space(self) -> PolynomialSpace:
        return PolynomialSpace(kernels.Polynomial(self.kind.degree, self.kind.factor), self._features)

    @staticmethod
    def dimensions(kind: PolynomialTeacher) -> Dimensions:
        return replace(PolynomialSampler.dimensions(kind), lists_features=True)

    def measure(self, student: Student[MonomialSum], loss: Loss, random: np.random.Generator) -> Scores:
        squares = self.amplitudes**2
        return super().measure(student, loss, random) | part_columns(
            norms=student.field.inner_by_degree(student.field) / squares,
            products=student.field.inner_by_degree(self.teacher) / squares,
            teacher_norms=self.teacher.inner_by_degree(self.teacher) / squares,
        )

    def _features(self, X: Floats) -> Features[MonomialSum]:
        return Features(self.monomials.of(X)[:, 1:] * self.scales, self.polynomial)


class DataSampler(Sampler[Field]):
    """A random subset of a table's rows to train on, and others to test on."""

    def __init__(self, kind: DataSet, task: Task, random: np.random.Generator) -> None:
        self.kind = kind
        self.rows = kind.labelled_rows()
        self.held_out = random.permutation(kind.n_rows)

    @property
    def space(self) -> KernelSpace:
        return KernelSpace(self.rows.kernel)

    def random_space(self, count: int, random: np.random.Generator) -> MappedSpace[Field]:
        return _random_space(self.rows.kernel, self.kind.n_inputs, count, random)

    @staticmethod
    def dimensions(kind: DataSet) -> Dimensions:
        tested = (
            len(kind.arrays[0]) - kind.n_rows
            if kind.arrays and kind.is_shifted
            else min(kind.n_rows, _MOST_TEST_ROWS)
        )
        return _kernel_dimensions(kind.kernel, kind.width, kind.n_rows * kind.width / 4, kind.width, tested)

    def examples(self, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        chosen = self.held_out[:size]
        self.held_out = self.held_out[size : size + _MOST_TEST_ROWS]
        if self.kind.is_shifted:
            self.held_out = np.arange(self.kind.n_rows, len(self.rows.X))
        return self.rows.X[chosen], self.rows.labels[chosen]

    def test_examples(self, random: np.random.Generator) -> tuple[Floats, Floats]:
        return self.rows.X[self.held_out], self.rows.labels[self.held_out]

    def test_variance(self, variance: float) -> float:
        """The rows are drawn from the table without replacement. A test set of its own is always the same."""
        count = len(self.held_out)
        return 0.0 if self.kind.is_shifted else variance * (1 - count / self.kind.n_rows) / max(count - 1, 1)

    def measure(self, student: Student[Field], loss: Loss, random: np.random.Generator) -> Scores:
        X, labels = self.test_examples(random)
        field = student.field(X)
        if self.kind.is_real:
            residuals = field + student.intercept - labels
            mse = float(np.mean(residuals**2))
            scores = {"error": mse, "mse": mse, "test_loss": float(np.mean(loss.value(residuals)))}
            return scores | {TEST_VARIANCE: self.test_variance(float(np.var(residuals**2)))}
        scores = class_scores(field + student.intercept, np.array([labels > 0, labels < 0], float), loss)
        scores[TEST_VARIANCE] = self.test_variance(scores["error"] * (1 - scores["error"]))
        spread = root_mean_square(field - field.mean() if student.intercept else field)
        return scores | {"overlap": math.nan, "spread": spread, FIRST_SIGN: self.kind.first_sign}


_SAMPLERS: dict[type[Kind], type[Sampler[Any]]] = {
    GaussianBlocks: BlockSampler,
    Mixture: MixtureSampler,
    ClassMixture: ClassMixtureSampler,
    PolynomialTeacher: PaperSampler,
    OtherKernel: OtherKernelSampler,
    DataSet: DataSampler,
}


def _sampler_of(task: Task) -> type[Sampler[Any]]:
    return ArgmaxSampler if isinstance(labels_of(task), Argmax) else _SAMPLERS[type(kind_of(task))]


def draw_sampler(task: Task, random: np.random.Generator) -> Sampler[Any]:
    """Return the task's sampler, with a new teacher."""
    kind = kind_of(task)
    return _sampler_of(task)(kind, task, random)


def dimensions_of(task: Task) -> Dimensions:
    """Raise DataError if the task cannot be simulated."""
    kind = kind_of(task)
    kind.input_count("A simulation")
    own = _sampler_of(task).dimensions(kind)
    if class_count(task):
        own = replace(own, test_rows=own.test_rows or _TEST_POINTS)
    if math.isinf(count := random_feature_count(task)):
        return own
    cells = own.cells + count * (own.width + own.test_rows) / 4
    work = own.work + count * (own.width / 4 + _WORK_OF_A_DRAW)
    return Dimensions(own.width + count, count, cells, work, own.test_rows)


def _random_space(kernel: Kernel, width: int, count: int, random: np.random.Generator) -> MappedSpace[Field]:
    mapped = partial(kernel.random_features, draws=random.standard_normal((count, width + 1)))
    return MappedSpace(mapped, lambda weights: lambda X: mapped(X) @ weights)


def _linear_dimensions(counts: Floats, *, may_round: bool) -> Dimensions:
    is_fractional = np.abs(counts - counts.round()).max() > 1e-9 * counts.max()
    if counts.min() < 0.5 or (is_fractional and not may_round):
        raise DataError("A simulation needs whole multiplicities of at least 1. Round them.")
    width = float(counts.sum())
    return Dimensions(width, features=width, cells=width, work=_WORK_OF_A_DRAW * width)


def _kernel_dimensions(kernel: Kernel, width: int, cells: float, work: float, test_rows: float) -> Dimensions:
    series = kernel.series(Scales(width))
    features = math.inf if series is None else float(count_up_to(width, len(series) - 1))
    return Dimensions(width, features, cells, work, test_rows, lists_features=False)


def _teacher_weights(shares: Floats, part_of: Indices, random: np.random.Generator) -> Floats:
    """Draw a random direction in each block or degree, with that part's share as its squared length."""
    weights = random.standard_normal(len(part_of))
    return np.asarray(weights * np.sqrt(shares / np.bincount(part_of, weights**2))[part_of])


@lru_cache(maxsize=16)
def _teacher_power(kind: PolynomialTeacher) -> float:
    """Cached here, since each batch brings a worker a new copy of the task."""
    return kind.teacher_power


def _labelled(
    labels: Labels, inputs: Callable[[int], tuple[Floats, Floats]], size: int, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draw examples from a source of inputs and their teacher's fields, without those that a gap excludes."""
    rows: list[Floats] = []
    drawn: list[Floats] = []
    count = 0
    while count < size:
        X, field = inputs(max(size, _LEAST_REDRAWN) if rows else size)
        y = labels.draw(field, random)
        if not rows and not np.isnan(y).any():
            return X, y
        kept = np.flatnonzero(~np.isnan(y))[: size - count]
        rows.append(X[kept])
        drawn.append(y[kept])
        count += len(kept)
        if len(rows) > _MOST_ROUNDS * (1 + count / size):
            raise DataError("This teacher's field hardly ever leaves the gap. Use a narrower one.")
    return np.vstack(rows), np.concatenate(drawn)
