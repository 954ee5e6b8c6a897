"""What is to be learned: features, a teacher and label noise."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.spectrum import Spectrum, block_spectrum, monomial_count, monomial_spectrum
from svmcurves._core.types import Floats

MAX_THRESHOLD = 4.0
MAX_INPUTS = 10**9
MAX_COVARIANCE_SIZE = 20_000


@dataclass(frozen=True, kw_only=True, repr=False)
class Task:
    """A teacher and the features that it sees. Build one with the four class methods.

    The label is the sign of the teacher's field plus Gaussian noise, minus a threshold.

    Attributes:
        n_inputs: The input dimension N, which `alpha` divides by; None where it is left open.
        label_flip: The probability that a label is flipped, up to 0.5.
        label_noise: The noise's share of the variance of field plus noise, up to 1.
        threshold: In standard deviations of field plus noise, between −4 and 4. Before flips, a
            share Φ(−threshold) of the labels is positive.
    """

    n_inputs: float | None
    label_flip: float
    label_noise: float
    threshold: float
    _shares: tuple[float, ...]  # the teacher's squared weight in each degree or block
    _mapping: str | float | None = None  # set for real monomials
    _variances: tuple[float, ...] = ()  # set for Gaussian blocks
    _multiplicities: tuple[float, ...] = ()  # per input where `_per_input` is set
    _per_input: bool = False

    def __post_init__(self) -> None:
        for name, low, high in (
            ("label_flip", 0.0, 0.5),
            ("label_noise", 0.0, 1.0),
            ("threshold", -MAX_THRESHOLD, MAX_THRESHOLD),
        ):
            object.__setattr__(self, name, checks.number(name, getattr(self, name), low, high))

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
        return cls(
            n_inputs=None if n_inputs is None else checks.integer("n_inputs", n_inputs, 1, MAX_INPUTS),
            label_flip=label_flip,
            label_noise=label_noise,
            threshold=threshold,
            _shares=(1 - q_star, q_star),
            _variances=(1.0, checks.positive("sigma2", sigma2)),
            _multiplicities=(1.0, checks.positive("delta", delta)),
            _per_input=True,
        )

    @classmethod
    def polynomial(
        cls,
        n_inputs: int = 50,
        teacher: ArrayLike = (0.5, 0.5),
        mapping: str | float = "normalized",
        *,
        label_flip: float = 0.0,
        label_noise: float = 0.0,
        threshold: float = 0.0,
    ) -> "Task":
        """Real monomials of x ~ N(0, I), with the kernel Σ_k a^(2k−2) (x·y)^k.

        Args:
            n_inputs: N.
            teacher: The teacher's share of squared weight in each degree. Its length is the degree.
            mapping: "normalized" (a² = 1/N), "unnormalized" (a = 1), or the number a.
        """
        shares = checks.positive_array("teacher", teacher, allow_zero=True)
        checks.integer("The degree (the length of teacher)", len(shares), 1, checks.MAX_DEGREE)
        if abs(shares.sum() - 1) > 1e-6:
            raise DataError(f"teacher's shares must sum to 1, not {shares.sum():.7g}. Divide by their sum.")
        return cls(
            n_inputs=checks.integer("n_inputs", n_inputs, 1, MAX_INPUTS),
            label_flip=label_flip,
            label_noise=label_noise,
            threshold=threshold,
            _shares=tuple((shares / shares.sum()).tolist()),
            _mapping=checks.mapping(mapping),
        )

    @classmethod
    def from_spectrum(
        cls,
        variances: ArrayLike,
        teacher: ArrayLike,
        multiplicities: ArrayLike | None = None,
        *,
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
        """
        variances = checks.positive_array("variances", variances, allow_zero=True)
        weights = checks.array("teacher", teacher)
        counts = np.ones(len(variances))
        if multiplicities is not None:
            counts = checks.positive_array("multiplicities", multiplicities)
        for name, values in (("teacher", weights), ("multiplicities", counts)):
            if len(values) != len(variances):
                raise DataError(f"{name} has {len(values)} entries, but variances has {len(variances)}.")
        if not np.any(weights[variances > 0]):
            raise DataError(
                "teacher has no weight on any mode with positive variance, so it gives no labels."
            )
        shares = counts * (weights / np.abs(weights).max()) ** 2
        total = float(counts.sum())
        return cls(
            n_inputs=int(total) if total.is_integer() else total,
            label_flip=label_flip,
            label_noise=label_noise,
            threshold=threshold,
            _shares=tuple((shares / shares.sum()).tolist()),
            _variances=tuple(variances.tolist()),
            _multiplicities=tuple(counts.tolist()),
        )

    @classmethod
    def from_covariance(
        cls,
        covariance: ArrayLike,
        teacher: ArrayLike,
        *,
        label_flip: float = 0.0,
        label_noise: float = 0.0,
        threshold: float = 0.0,
    ) -> "Task":
        """Correlated Gaussian features. The blocks in results are the eigenspaces, strongest first.

        Args:
            covariance: A symmetric positive semidefinite matrix. Eigenvalues below its rounding
                error count as zero.
            teacher: The teacher's weight on each feature.
        """
        weights = checks.array("teacher", teacher)
        size = checks.integer("The length of teacher", len(weights), 1, MAX_COVARIANCE_SIZE)
        matrix = checks.array("covariance", covariance, ndim=2)
        if matrix.shape != (size, size):
            raise DataError(f"covariance has shape {matrix.shape}, but teacher has {size} entries.")
        if np.abs(matrix - matrix.T).max() > 1e-8 * np.abs(matrix).max():
            raise DataError("covariance must be symmetric. Average it with its transpose.")
        values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
        if values[0] < -1e-8 * abs(values[-1]):
            raise DataError(f"covariance must be positive semidefinite; it has eigenvalue {values[0]:.3g}.")
        rounding = 4 * math.sqrt(size) * np.finfo(float).eps
        values[values <= rounding * values[-1]] = 0
        projections = vectors.T @ weights
        projections[np.abs(projections) <= rounding * np.abs(projections).max()] = 0
        pooled = Spectrum(values, np.ones(size), projections**2).pooled(1e-10)
        return cls.from_spectrum(
            pooled.variances,
            np.sqrt(pooled.teacher_weights / pooled.multiplicities),
            pooled.multiplicities,
            label_flip=label_flip,
            label_noise=label_noise,
            threshold=threshold,
        )

    def as_blocks(self) -> "Task":
        """The paper's approximation of a polynomial task: one Gaussian block for each degree.

        At degree 2 this is `two_block` with Δ = (N + 1)/2 and σ² = N a²/Δ. At higher degrees it
        ignores that x_i x_j² correlates with x_i, and can be far off. Other tasks are returned as
        they are.
        """
        if self._mapping is None:
            return self
        n = input_count(self, "as_blocks")
        counts = [monomial_count(int(n), k + 1) / n for k in range(len(self._shares))]
        variances = [(n * normalizing_factor(self) ** 2) ** k / count for k, count in enumerate(counts)]
        return replace(
            self, _mapping=None, _variances=tuple(variances), _multiplicities=tuple(counts), _per_input=True
        )

    def with_mapping(self, mapping: str | float) -> "Task":
        """The same teacher, as a function of x, for a student with another mapping.

        `teacher` gives shares of weight on the mapped features, so they change with the mapping.
        """
        if self._mapping is None:
            raise DataError("Only a task from Task.polynomial has a mapping.")
        other = replace(self, _mapping=checks.mapping(mapping))
        powers = (
            2 * np.arange(len(self._shares)) * math.log(normalizing_factor(self) / normalizing_factor(other))
        )
        shares = self._shares * np.exp(powers - powers[np.array(self._shares) > 0].max()).clip(max=1)
        return replace(other, _shares=tuple((shares / shares.sum()).tolist()))

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.6g}" for share in self._shares[: checks.MAX_DEGREE])
        if self._mapping is not None:
            core = f"polynomial, teacher=({shares}), mapping={self._mapping!r}"
        elif is_two_block(self):
            delta, sigma2, q_star = self._multiplicities[1], self._variances[1], self._shares[1]
            core = f"two_block, delta={delta:.6g}, sigma2={sigma2:.6g}, q_star={q_star:.6g}"
        else:
            core = f"{len(self._variances)} Gaussian blocks"
        names = ("n_inputs", "label_flip", "label_noise", "threshold")
        options = "".join(f", {name}={getattr(self, name):g}" for name in names if getattr(self, name))
        return f"Task({core}{options})"


# The functions below serve the other layers. They are not methods, to keep Task's interface small.


def check_task(task: object) -> Task:
    if not isinstance(task, Task):
        raise DataError(f"task must be a Task, such as Task.polynomial(), not {type(task).__name__}.")
    return task


def is_two_block(task: Task) -> bool:
    return task._per_input and len(task._variances) == 2


def input_count(task: Task, needed_by: str) -> float:
    """N, or an error that says what needed it."""
    if task.n_inputs is None:
        raise DataError(f"{needed_by} depends on the input dimension. Give n_inputs to Task.two_block.")
    return task.n_inputs


def normalizing_factor(task: Task) -> float:
    """The paper's a, for a polynomial task."""
    if isinstance(task._mapping, float):
        return task._mapping
    return 1 / math.sqrt(input_count(task, "mapping")) if task._mapping == "normalized" else 1.0


def blocks_of(task: Task) -> tuple[Floats, Floats, Floats]:
    """Variances, multiplicities and teacher shares of a Gaussian task. An open N counts as 1."""
    scale = (task.n_inputs or 1) if task._per_input else 1
    return np.array(task._variances), scale * np.array(task._multiplicities), np.array(task._shares)


def spectrum_of(task: Task, *, centred: bool = False) -> Spectrum:
    if task._mapping is None:
        return block_spectrum(*blocks_of(task))
    n_inputs = int(input_count(task, "The spectrum"))
    return monomial_spectrum(n_inputs, normalizing_factor(task), np.array(task._shares), centred=centred)


def training_sizes(task: Task, alpha: ArrayLike | None, n_samples: ArrayLike | None) -> tuple[Floats, Floats]:
    """Both α and M, from whichever was given."""
    if alpha is not None and n_samples is None:
        alphas = checks.positive_array("alpha", alpha)
        return alphas, alphas * (task.n_inputs or 1)
    if n_samples is not None and alpha is None:
        sizes = checks.positive_array("n_samples", n_samples)
        return sizes / input_count(task, "n_samples"), sizes
    raise DataError("Give the training sizes as either alpha or n_samples, and not both.")


def task_to_record(task: Task) -> dict[str, Any]:
    """The task as JSON values. Trial stores and seeds depend on this form, so it must not change."""
    return {name.lstrip("_"): value for name, value in asdict(task).items()}


def task_from_record(record: Mapping[str, Any]) -> Task:
    public = {name: record[name] for name in ("n_inputs", "label_flip", "label_noise", "threshold")}
    return Task(
        **public,
        _shares=tuple(record["shares"]),
        _mapping=record["mapping"],
        _variances=tuple(record["variances"]),
        _multiplicities=tuple(record["multiplicities"]),
        _per_input=record["per_input"],
    )
