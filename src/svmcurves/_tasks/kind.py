"""What every kind of task can be asked, and what it asks of a kernel."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._tasks.covariates import GaussianTest
from svmcurves._tasks.radial_model import RadialModel
from svmcurves._tasks.spectrum import Spectrum
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._probing import is_definite_on
from svmcurves.kernels._scales import Scales

_EQUAL_VARIANCES = 1e-7  # relative; the radial quadrature is about this accurate on the leading modes


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The first `count` rows can be trained on. Any others are the test set."""

    X: Floats
    labels: Floats  # ±1, real numbers, or the numbers of many classes
    kernel: Kernel  # fitted to the first rows
    count: int

    @property
    def tested(self) -> slice:
        return slice(self.count if self.count < len(self.X) else 0, None)


@dataclass(frozen=True)
class Regime:
    """How far real features are from Gaussian ones, for judging a prediction."""

    degree: int  # of the student, or of the teacher if that is higher
    n_inputs: float
    linear_share: float  # of the variance of the teacher's field
    nonlinear_power: float  # the share of K(x, x) that is not linear
    distinct_inputs: float = math.inf
    neighbour_share: float = 0.0  # of the overlaps K(x, y)², the part that one pair in a thousand holds
    is_resolved: bool = True  # the kernel's weaker levels are above rounding
    most_examples: float = math.inf  # beyond which levels that the model leaves out would be learned

    @property
    def coarseness(self) -> float:
        """The features' departure from Gaussian ones grows about as this does."""
        return self.degree / self.n_inputs

    @property
    def is_mostly_linear(self) -> bool:
        return self.linear_share > 0.5

    @property
    def is_curved(self) -> bool:
        """At degree 2 the nonlinear power is 0.5 for the normalized mapping, and over 0.9 for the other."""
        return self.degree > 2 or (self.degree == 2 and self.nonlinear_power > 0.85)


@dataclass(frozen=True, kw_only=True)
class Kind(ABC):
    """A task's features and teacher, without its label noise."""

    n_inputs: float | None
    has_teacher: ClassVar[bool] = True  # or else it has labels of its own

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """Return the kind as JSON values.

        Seeds and store keys are their hash, so a new option adds a key only when it is used.
        """

    @abstractmethod
    def describe(self) -> str:
        """Return the start of the task's `repr`."""

    @abstractmethod
    def spectrum(self, *, centred: bool = False) -> Spectrum:
        """With an intercept the features' means do not matter, so `centred` leaves them out."""

    def power_range(self, *, centred: bool) -> tuple[float, float]:
        """Return the mean K(x, x), and the weakest block's part of it."""
        spectrum = self.spectrum(centred=centred)
        powers = spectrum.variances * spectrum.multiplicities
        return float(powers.sum()), float(powers.min())

    @property
    def most_examples(self) -> float:
        """The largest training set that the task can supply."""
        return math.inf

    def as_blocks(self) -> "Kind":
        """Return the paper's approximation, as `GaussianBlocks`."""
        raise DataError("This task has no teacher, so the paper's model of blocks does not apply.")

    @property
    def centred_share(self) -> float:
        """Of the mean square of the teacher's field, the part that is not its mean."""
        return 1.0

    @property
    def has_real_labels(self) -> bool:
        """Whether the kind has labels of its own, and they are real numbers."""
        return False

    @property
    def class_names(self) -> tuple[Any, ...]:
        """The names of the positive class and the negative one, or of many classes in their order."""
        return 1, -1

    @property
    def n_classes(self) -> int | None:
        """The number of classes, if the kind has labels of its own that number them from 0."""
        return None

    @property
    def common_variance(self) -> float | None:
        """The variance of every feature, if they are the inputs, and those are Gaussian and all alike."""
        return None

    @property
    def first_sign(self) -> int:
        """A table's first label. Its hash takes that class as positive, whichever the user's is."""
        return 1

    @property
    def is_shifted(self) -> bool:
        """Whether the test inputs differ from the training inputs."""
        return False

    def gaussian_test(self) -> GaussianTest | None:
        """Return the test inputs, if the kind's features are exactly Gaussian."""
        return None

    def check_complete(self) -> None:
        """Refuse a task from a store that lacks its `payload`."""
        return

    def radial_model(self) -> RadialModel | None:
        """Return the model with each example's length exact, or None if the features are Gaussian."""
        return None

    def axis_model(self, threshold: float, *, is_symmetric: bool) -> RadialModel | None:
        """Return the model with the component along the teacher exact too, or None if there is none.

        `threshold` is in standard deviations of the teacher's field. The problem `is_symmetric` if it treats
        the two classes alike.
        """
        return None

    def regime(self) -> Regime | None:
        """Return how far the features are from Gaussian ones, or None if they are Gaussian."""
        return None

    def is_realizable(self, *, needs_constant: bool) -> bool:
        """Tell whether the student can surely represent the teacher's field, and a constant if need be."""
        return not needs_constant

    def linear_and_rest(self) -> tuple[Spectrum, Spectrum]:
        """Return the linear features as one eigenspace, and the features of higher order."""
        raise DataError("task must be a two_block task, or a polynomial task of degree 2 or more.")

    @property
    def is_resizable(self) -> bool:
        """Whether the task is defined at every input dimension."""
        return False

    @property
    def has_mapping(self) -> bool:
        """Whether the student has a normalizing factor that changes what it learns."""
        return False

    def with_mapping(self, mapping: str | float) -> "Kind":
        raise DataError("Only a task from Task.polynomial has a mapping.")

    def with_kernel(self, kernel: Kernel) -> "Kind":
        raise DataError("A kernel needs real inputs. Use Task.polynomial or Task.from_data.")

    def with_teachers_kernel(self) -> "Kind":
        return self

    def identity(self) -> dict[str, Any]:
        """Return what store keys depend on: the record, less what differs between processors."""
        return self.record()

    def is_computed_like(self, other: "Kind") -> bool:
        """Tell whether `other` is this task as another processor or release computed it."""
        return False

    def seed_record(self) -> dict[str, Any]:
        """Return what the trials' draws depend on.

        It leaves out the kernel and the test inputs, so that all of those meet the same training sets.
        """
        return self.identity()

    def listed_modes(self) -> Spectrum:
        """Return the spectrum as users read it."""
        return self.spectrum().pooled(_EQUAL_VARIANCES)

    def labelled_rows(self) -> LabelledRows | None:
        """Return the table, if the task is one and has no teacher."""
        return None

    @property
    def payload(self) -> Any:
        """Large arrays that are not in the record, and that a worker should be sent only once."""
        return None

    def with_payload(self, payload: Any) -> "Kind":
        return self

    @property
    def has_endless_features(self) -> bool:
        return False

    def require_finite_features(self) -> None:
        if self.has_endless_features:
            raise DataError(
                "learner='gibbs' draws from a sphere of weights, and this task's kernel has endlessly many. "
                "Use a polynomial kernel, or another learner."
            )

    @property
    def has_random_features(self) -> bool:
        """Whether the student's features can be replaced by a finite random draw."""
        return False

    def check_sizes(self, sizes: Floats) -> None:
        """Refuse numbers of examples that the task cannot supply."""
        return

    def _given(self, *names: str) -> dict[str, Any]:
        """Return those of the optional fields that are set, for a record."""
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    def input_count(self, needed_by: str) -> float:
        """Return N, or an error that says what needed it."""
        if self.n_inputs is None:
            raise DataError(f"{needed_by} depends on the input dimension. Give n_inputs to Task.two_block.")
        return self.n_inputs


def check_definite(kernel: Kernel, X: Floats, scales: Scales) -> None:
    """Refuse a kernel that is indefinite on these rows, since it would give a wrong curve."""
    if not is_definite_on(kernel.fitted(scales), X, scales.width):
        raise DataError(
            f"The kernel {kernel!r} is not positive semidefinite on this task's inputs, and a learning curve "
            "needs one that is."
        )
