"""What is to be learned: features, a teacher and label noise."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.records import rebuilt, record_of
from svmcurves._core.types import Floats
from svmcurves._tasks.blocks import GaussianBlocks
from svmcurves._tasks.class_mixture import ClassMixture
from svmcurves._tasks.data import DataSet
from svmcurves._tasks.kind import Kind
from svmcurves._tasks.mixture import Mixture
from svmcurves._tasks.polynomial import PolynomialTeacher
from svmcurves._tasks.radial_model import INPUTS
from svmcurves.kernels import Polynomial
from svmcurves.kernels._kernel import Kernel, check_kernel
from svmcurves.kernels._stored import kernel_from_store
from svmcurves.labels import Argmax, Labels, Real, Sign
from svmcurves.labels._labels import TwoClasses
from svmcurves.labels._sign import MAX_FLIP

if TYPE_CHECKING:
    import pandas as pd

MAX_INPUTS = 10**9
_MOST_EXAMPLES = 1e300  # so that alpha × N stays finite
_MOST_SCALE = 100.0  # of test inputs, so that their powers stay finite
_QUADRATIC = Polynomial(degree=2)
_PLAIN_SIGN = Sign()  # without noise or a threshold


@dataclass(frozen=True, kw_only=True, repr=False)
class Task:
    """A teacher and the features that it sees. Build one with the class methods.

    The label is the sign of the teacher's field plus Gaussian noise, minus a threshold. The keywords
    `label_flip`, `label_noise` and `threshold` build that `labels.Sign`, and `with_labels` gives other
    labels.

    Attributes:
        n_inputs: The input dimension N, which `alpha` divides by; None where it is left open.

    Example:
        >>> Task.polynomial(n_inputs=30, teacher=(0.5, 0.5), label_flip=0.05).n_inputs
        30
    """

    n_inputs: float | None
    _kind: Kind
    _labels: Labels = _PLAIN_SIGN  # unused by a kind that has no teacher
    _n_features: int | None = None  # random ones, in place of the student's own

    def __post_init__(self) -> None:
        if self.n_inputs != self._kind.n_inputs:  # as after `dataclasses.replace`
            object.__setattr__(self, "_kind", replace(self._kind, n_inputs=self.n_inputs))
        if self._n_features is not None and not self._kind.has_random_features:
            raise DataError(
                "Random features need Gaussian blocks with a given n_inputs, or the kernel RBF or "
                f"ArcCosine(depth=1), and this task is {self._kind.describe()}. with_kernel sets the kernel."
            )
        if isinstance(self._labels, Argmax):
            if self._kind.common_variance is None or self._n_features is not None:
                raise DataError(
                    "labels.Argmax needs a linear student on Gaussian inputs with equal variances, as in "
                    "Task.from_spectrum([1], [1], [50]). It takes no kernel, random features or other test "
                    "inputs."
                )
            if self._kind.input_count("labels.Argmax") < self._labels.n_classes:
                raise DataError(
                    f"{self._labels!r} needs at least as many inputs as classes, not {self.n_inputs:g}."
                )

    @property
    def label_flip(self) -> float:
        """The probability that the teacher's sign is flipped, up to 0.5. It is 0 with other labels."""
        return self._sign.flip

    @property
    def label_noise(self) -> float:
        """The noise's share of the variance of field plus noise, up to 1. It is 0 with other labels."""
        return self._sign.noise

    @property
    def threshold(self) -> float:
        """The sign's threshold, in standard deviations of field plus noise. It is 0 with other labels.

        It lies between −4 and 4. Before flips, a share Φ(−threshold) of the labels is positive.
        """
        return self._sign.threshold

    @property
    def _sign(self) -> Sign:
        return self._labels if type(self._labels) is Sign else _PLAIN_SIGN

    @classmethod
    def two_block(
        cls,
        delta: float = 25.5,
        sigma2: float = 2 / 51,
        q_star: float = 0.5,
        n_inputs: int | None = None,
        *,
        label_flip: float = 0.0,
        label_noise: float = 0.0,
        threshold: float = 0.0,
    ) -> "Task":
        """The paper's Gaussian model (equation 3).

        Args:
            delta: Quadratic features per input, Δ.
            sigma2: Their variance σ²; the linear features have variance 1.
            q_star: The teacher's share of squared weight in the quadratic features, Q*.
            n_inputs: N. Needed only for `n_samples`, a finite C, or a simulation.
        """
        q_star = checks.number("q_star", q_star, 0, 1)
        kind = GaussianBlocks(
            n_inputs=None if n_inputs is None else checks.integer("n_inputs", n_inputs, 1, MAX_INPUTS),
            shares=(1 - q_star, q_star),
            variances=(1.0, checks.positive("sigma2", sigma2)),
            multiplicities=(1.0, checks.positive("delta", delta)),
            per_input=True,
        )
        return cls._of(kind, _sign_of(label_flip, label_noise, threshold))

    @classmethod
    def polynomial(
        cls,
        n_inputs: int = 50,
        teacher: ArrayLike = (0.5, 0.5),
        mapping: str | float = "normalized",
        *,
        inputs: str = "gaussian",
        test_scale: float = 1.0,
        label_flip: float = 0.0,
        label_noise: float = 0.0,
        threshold: float = 0.0,
    ) -> "Task":
        """A random polynomial of real inputs, for a student with the kernel Σ_k a^(2k−2) (x·y)^k.

        Args:
            n_inputs: N.
            teacher: The teacher's share of squared weight in each degree. Its length is the degree.
            mapping: "normalized" (a² = 1/N), "unnormalized" (a = 1), or the number a.
            inputs: "gaussian" for x ~ N(0, I), "sphere" for its direction at radius √N, or "binary" for ±1.
            test_scale: A factor on the test inputs. The teacher, its threshold and its noise stay as they
                are.
        """
        shares = checks.positive_array("teacher", teacher, allow_zero=True)
        checks.integer("The degree (the length of teacher)", len(shares), 1, checks.MAX_DEGREE)
        if abs(shares.sum() - 1) > 1e-6:
            raise DataError(
                f"teacher's shares must sum to 1, not {shares.sum():.7g}. Give one for each degree, such as "
                "(1 - Q*, Q*)."
            )
        kind = PolynomialTeacher(
            n_inputs=checks.integer("n_inputs", n_inputs, 1, MAX_INPUTS),
            shares=tuple((shares / shares.sum()).tolist()),
            mapping=checks.mapping(mapping),
            inputs=checks.choice("inputs", inputs, INPUTS),
            test_scale=checks.number("test_scale", test_scale, 1 / _MOST_SCALE, _MOST_SCALE),
        )
        return cls._of(kind, _sign_of(label_flip, label_noise, threshold))

    @classmethod
    def from_spectrum(
        cls,
        variances: ArrayLike,
        teacher: ArrayLike,
        multiplicities: ArrayLike | None = None,
        *,
        test_variances: ArrayLike | None = None,
        unlearnable: float = 0.0,
        label_flip: float = 0.0,
        label_noise: float = 0.0,
        threshold: float = 0.0,
    ) -> "Task":
        """Independent Gaussian features. The input dimension is the number of modes.

        Args:
            variances: The variance of each mode.
            teacher: The teacher's weight (not squared) on each mode. Its overall scale does not matter.
            multiplicities: How often each mode, with its variance and weight, occurs. The theory
                also takes fractions.
            test_variances: The variances of the test inputs, if they differ. The teacher, its threshold and
                its noise stay as they are.
            unlearnable: The share of the variance of the teacher's field that lies outside these modes.
        """
        kind = GaussianBlocks.of_modes(variances, teacher, multiplicities, test_variances, unlearnable)
        return cls._of(kind, _sign_of(label_flip, label_noise, threshold))

    @classmethod
    def from_covariance(
        cls,
        covariance: ArrayLike,
        teacher: ArrayLike,
        *,
        student: ArrayLike | None = None,
        test_covariance: ArrayLike | None = None,
        label_flip: float = 0.0,
        label_noise: float = 0.0,
        threshold: float = 0.0,
    ) -> "Task":
        """Correlated Gaussian inputs. The blocks in results are the student's eigenspaces, strongest first.

        Args:
            covariance: A symmetric positive semidefinite matrix. Eigenvalues below its rounding
                error count as zero.
            teacher: The teacher's weight on each input.
            student: The places of the inputs that the student sees, from 0. Or a matrix with a row for each
                input and a column for each of the student's features. By default it sees all inputs.
            test_covariance: That of the test inputs, if it differs.
        """
        kind = GaussianBlocks.of_covariance(covariance, teacher, student, test_covariance)
        return cls._of(kind, _sign_of(label_flip, label_noise, threshold))

    @classmethod
    def mixture(
        cls,
        means: ArrayLike,
        variances: ArrayLike,
        multiplicities: ArrayLike | None = None,
        *,
        positive_share: float = 0.5,
        negative_variances: ArrayLike | None = None,
        test_positive_share: float | None = None,
        shares: ArrayLike | None = None,
    ) -> "Task":
        """A Gaussian cloud for each class, and a linear student. There is no teacher.

        Args:
            means: Each feature's mean in the positive class. In the negative class it is the opposite.
                Or a row of means for each of many classes, which are numbered from 0.
            variances: Each feature's variance within a class. With many classes it may have a row for each.
            multiplicities: How often each feature, with its mean and variance, occurs.
            positive_share: The probability that an example is positive.
            negative_variances: The variances in the negative class, if they differ.
            test_positive_share: The probability that a test example is positive, if it differs.
            shares: With many classes, the probability of each. By default they are equal.
        """
        if np.asarray(means, dtype=object).ndim == 2:
            if positive_share != 0.5 or negative_variances is not None or test_positive_share is not None:
                raise DataError(
                    "positive_share, negative_variances and test_positive_share go with one row of means. "
                    "With a row for each class, give shares and a row of variances for each."
                )
            return cls._of(ClassMixture.of(means, variances, multiplicities, shares))
        if shares is not None:
            raise DataError(
                "shares goes with a row of means for each class. With one row, give positive_share."
            )
        kind = Mixture.of(
            means, variances, multiplicities, positive_share, negative_variances, test_positive_share
        )
        return cls._of(kind)

    @classmethod
    def from_data(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        *,
        kernel: Kernel | str | Callable[[Floats, Floats], ArrayLike] = _QUADRATIC,
        regression: bool = False,
        X_test: ArrayLike | None = None,
        y_test: ArrayLike | None = None,
    ) -> "Task":
        """A labelled table. A training set is a random subset of its rows, and the others are the test set.

        Args:
            X: The rows, which are used as given. Standardize them first if their columns differ in scale.
            y: Their labels. Of two classes, the later one in sorted order is the positive class.
            kernel: One of `svmcurves.kernels`. Settings such as gamma="scale" are taken from all of X.
                Or a function from two sets of rows to their kernel matrix, or "precomputed" if X is that
                matrix.
            regression: Take y as a quantity, in its own units.
            X_test: Other rows, to be the test set. With "precomputed", their kernel values against X's rows.
            y_test: Their labels.
        """
        kind = DataSet.of(X, y, kernel, X_test, y_test, is_real=checks.flag("regression", regression))
        return cls._of(kind)

    @classmethod
    def _of(cls, kind: Kind, labels: Labels = _PLAIN_SIGN) -> "Task":
        return cls(n_inputs=kind.n_inputs, _kind=kind, _labels=labels)

    def as_blocks(self) -> "Task":
        """The paper's approximation of a polynomial task: one Gaussian block for each degree.

        At degree 2 this is `two_block` with Δ = (N + 1)/2 and σ² = N a²/Δ. At higher degrees it
        ignores that x_i x_j² correlates with x_i, and can be far off. Other tasks are returned as
        they are.
        """
        return replace(self, _kind=self._kind.as_blocks())

    def with_mapping(self, mapping: str | float) -> "Task":
        """The same teacher, as a function of x, for a student with another mapping.

        `teacher` gives shares of weight on the mapped features, so they change with the mapping.
        """
        return replace(self, _kind=self._kind.with_mapping(mapping))

    def with_kernel(self, kernel: Kernel) -> "Task":
        """The same teacher and inputs, or the same table, for a student with one of `svmcurves.kernels`.

        Simulations draw the same examples whatever the kernel.
        """
        return replace(self, _kind=self._kind.with_kernel(check_kernel(kernel)))

    def with_random_features(self, n_features: int) -> "Task":
        """The same task, for a linear student on so many random features. Each trial draws its own.

        They are a Gaussian projection for a spectrum, ReLU units for `kernels.ArcCosine()`, and Fourier
        features for `kernels.RBF`. As they grow many, the student becomes the task's own.

        Example:
            >>> task = Task.from_spectrum([1], [1], [400]).with_labels(labels.Real(0.1))
            >>> curve = learning_curve(task.with_random_features(200), alpha=2, learner="square", C=1)
            >>> curve["mse"].round(2).tolist()
            [0.73]
        """
        return replace(self, _n_features=checks.integer("n_features", n_features, 1, MAX_INPUTS))

    def with_labels(self, labels: Labels) -> "Task":
        """The same teacher and features, with one of `svmcurves.labels` in place of the task's own.

        Those have their own noise and threshold.
        """
        if not isinstance(labels, Labels):
            raise DataError(f"labels must be one of svmcurves.labels, such as labels.Real(); got {labels!r}.")
        if not self._kind.has_teacher:
            raise DataError(
                "with_labels needs a teacher, and a table or a mixture has its own labels. For a table's "
                "numbers, use Task.from_data with regression=True."
            )
        if self._sign != _PLAIN_SIGN:
            warnings.warn(f"{labels!r} replaces the task's own noise and threshold.", stacklevel=2)
        return replace(self, _labels=labels)

    def spectrum(self) -> "pd.DataFrame":
        """The modes of the student's features: their `variance`, `multiplicity` and `teacher_power`.

        The last is their share of the variance of the teacher's field, or of a table's labels. The shares
        sum to less than 1 if the student cannot represent the teacher. Gaussian blocks come in the order
        given, and other modes strongest first. Those too weak ever to be learned are one row of 1e15.
        """
        import pandas as pd

        modes = self._kind.listed_modes()
        powers = (
            modes.variances * modes.teacher_weights * (1 - modes.unlearnable) / (modes.teacher_power or 1)
        )
        return pd.DataFrame(
            {"variance": modes.variances, "multiplicity": modes.multiplicities, "teacher_power": powers}
        )

    def __repr__(self) -> str:
        names = ("n_inputs", "label_flip", "label_noise", "threshold")
        options = "".join(f", {name}={getattr(self, name):g}" for name in names if getattr(self, name))
        if type(self._labels) is not Sign:
            options += f", labels={self._labels!r}"
        if self._n_features is not None:
            options += f", n_features={self._n_features}"
        return f"Task({self._kind.describe()}{options})"


def _sign_of(label_flip: float, label_noise: float, threshold: float) -> Sign:
    """Build the labels from the keywords, so that an error names the keyword at fault."""
    return Sign(
        flip=checks.number("label_flip", label_flip, 0, MAX_FLIP),
        noise=checks.number("label_noise", label_noise, 0, 1),
        threshold=threshold,
    )


# The functions below serve the other layers. They are not methods, to keep Task's interface small.


def check_task(task: object) -> Task:
    if not isinstance(task, Task):
        raise DataError(f"task must be a Task, such as Task.polynomial(), not {type(task).__name__}.")
    return task


def kind_of(task: Task) -> Kind:
    return task._kind


def with_kind(task: Task, kind: Kind) -> Task:
    return replace(task, _kind=kind)


def with_payload(task: Task, payload: Any) -> Task:
    return replace(task, _kind=task._kind.with_payload(payload))


def labels_of(task: Task) -> Labels:
    """Return the labels of a task with a teacher."""
    return task._labels


def random_feature_count(task: Task) -> float:
    """Return P, which is infinite for a student that has the task's own features."""
    return math.inf if task._n_features is None else task._n_features


def is_regression(task: Task) -> bool:
    return isinstance(task._labels, Real) or task._kind.has_real_labels


def class_count(task: Task) -> int:
    """Return the number of classes that pairs of students vote on, or 0 if one student decides."""
    return task._labels.n_classes if isinstance(task._labels, Argmax) else task._kind.n_classes or 0


def class_names(task: Task) -> tuple[Any, ...]:
    return (
        tuple(range(task._labels.n_classes)) if isinstance(task._labels, Argmax) else task._kind.class_names
    )


def is_realizable(task: Task, fit_intercept: bool) -> bool:
    """Tell whether some student surely makes no error on the task."""
    labels = task._labels
    if not task._kind.has_teacher or task._n_features is not None or isinstance(labels, Real):
        return False
    if not isinstance(labels, TwoClasses):
        return True
    needs_constant = labels.needs_constant and not fit_intercept
    return labels.is_certain and task._kind.is_realizable(needs_constant=needs_constant)


def is_separable(task: Task, fit_intercept: bool) -> bool:
    """Tell whether every training set has a hard margin."""
    return is_realizable(task, fit_intercept) or (
        task._n_features is None and task._kind.has_endless_features
    )


def training_sizes(task: Task, alpha: ArrayLike | None, n_samples: ArrayLike | None) -> tuple[Floats, Floats]:
    """Return both α and M, from whichever was given."""
    if (alpha is None) == (n_samples is None):
        raise DataError("Give the training sizes as either alpha or n_samples, and not both.")
    if alpha is not None:
        alphas = checks.positive_array("alpha", alpha)
        if alphas.max() > _MOST_EXAMPLES / (task.n_inputs or 1):
            raise DataError(
                f"alpha = {alphas.max():g} gives more than {_MOST_EXAMPLES:g} examples. Lower it."
            )
        sizes = alphas * (task.n_inputs or 1)
    else:
        assert n_samples is not None
        sizes = checks.positive_array("n_samples", n_samples)
        alphas = sizes / task._kind.input_count("n_samples")
    task._kind.check_sizes(sizes)
    return alphas, sizes


def task_to_record(task: Task, purpose: Literal["store", "key", "seeds"] = "store") -> dict[str, Any]:
    """Return the task as JSON values. Trial stores and seeds depend on this form, so it must not change."""
    kind = task._kind
    record: dict[str, Any] = {
        "n_inputs": task.n_inputs,
        "label_flip": task.label_flip,
        "label_noise": task.label_noise,
        "threshold": task.threshold,
    }
    if type(task._labels) is not Sign:
        record["labels"] = record_of(task._labels)
    if task._n_features is not None and purpose != "seeds":  # a sweep over P meets the same examples
        record["n_features"] = task._n_features
    return record | {"store": kind.record, "key": kind.identity, "seeds": kind.seed_record}[purpose]()


def differ_by_rounding(task: Task, stored: Task) -> bool:
    is_alike = (task._labels, task._n_features) == (stored._labels, stored._n_features)
    return is_alike and task._kind.is_computed_like(stored._kind)


def task_from_record(record: Mapping[str, Any]) -> Task:
    kind: Kind
    if "data" in record:
        kind = DataSet.from_record(record)
    elif "class_mixture" in record:
        kind = ClassMixture.from_record(record)
    elif "mixture" in record:
        kind = Mixture.from_record(record)
    elif record["mapping"] is None:
        kind = GaussianBlocks.from_record(record)
    else:
        kind = PolynomialTeacher.from_record(record)
        if "kernel" in record:
            kind = kind.with_kernel(kernel_from_store(record["kernel"]))
    if "labels" in record:
        labels = next(rebuilt(Labels, record["labels"]))
    else:
        labels = _sign_of(record["label_flip"], record["label_noise"], record["threshold"])
    return replace(Task._of(kind, labels), _n_features=record.get("n_features"))
