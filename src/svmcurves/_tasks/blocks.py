"""Blocks of independent Gaussian features: the paper's model (equation 3), and any given spectrum."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._tasks.covariates import (
    MAX_COVARIANCE_SIZE,
    Covariates,
    GaussianTest,
    checked_covariance,
    checked_student,
    hash_of,
)
from svmcurves._tasks.kind import Kind
from svmcurves._tasks.spectrum import MAX_REPORTED_PARTS, Parts, SeparateParts, Spectrum


@dataclass(frozen=True, kw_only=True)
class GaussianBlocks(Kind):
    shares: tuple[float, ...]  # of the teacher's squared weight
    variances: tuple[float, ...]
    multiplicities: tuple[float, ...]
    per_input: bool = False  # the multiplicities are to be multiplied by N
    covariance: str | None = None  # a hash of the matrix and teacher, if the blocks were computed from those
    unlearnable: float = 0.0  # the share of the teacher's field that lies outside the features
    test_variances: tuple[float, ...] | None = None
    test_covariance: str | None = None  # a hash of the matrices and the teacher
    test: GaussianTest | None = field(default=None, compare=False, repr=False)  # of those; a store keeps none

    @classmethod
    def of_modes(
        cls,
        variances: ArrayLike,
        teacher: ArrayLike,
        multiplicities: ArrayLike | None,
        test_variances: ArrayLike | None = None,
        unlearnable: float = 0.0,
    ) -> "GaussianBlocks":
        variances = checks.positive_array("variances", variances, allow_zero=True)
        weights = checks.array("teacher", teacher)
        counts = np.ones(len(variances))
        if multiplicities is not None:
            counts = checks.positive_array("multiplicities", multiplicities)
        tested = variances
        if test_variances is not None:
            tested = checks.positive_array("test_variances", test_variances, allow_zero=True)
        for name, values in (("teacher", weights), ("multiplicities", counts), ("test_variances", tested)):
            if len(values) != len(variances):
                raise DataError(f"{name} has {len(values)} entries, but variances has {len(variances)}.")
        if not np.any(weights[variances > 0]):
            raise DataError(
                "teacher has no weight on any mode with positive variance, so it gives no labels."
            )
        if not np.any(tested[variances > 0]):
            raise DataError("test_variances is zero on every mode that the student can learn.")
        shares = counts * (weights / np.abs(weights).max()) ** 2
        total = float(counts.sum())
        return cls(
            n_inputs=int(total) if total.is_integer() else total,
            shares=tuple((shares / shares.sum()).tolist()),
            variances=tuple(variances.tolist()),
            multiplicities=tuple(counts.tolist()),
            unlearnable=checks.number("unlearnable", unlearnable, 0, 1),
            test_variances=None if np.array_equal(tested, variances) else tuple(tested.tolist()),
        )

    @classmethod
    def of_covariance(
        cls,
        covariance: ArrayLike,
        teacher: ArrayLike,
        student: ArrayLike | None,
        test_covariance: ArrayLike | None,
    ) -> "GaussianBlocks":
        weights = checks.array("teacher", teacher)
        size = checks.integer("The length of teacher", len(weights), 1, MAX_COVARIANCE_SIZE)
        matrix = checked_covariance("covariance", covariance, size)
        features = None if student is None else checked_student(student, size)
        modes = Covariates.of(matrix, weights, features)
        # Where the student sees nothing of the teacher, any weights stand in for those that it lacks.
        squares = modes.weights**2 if modes.weights.any() else np.ones(len(modes.weights))
        pooled = Spectrum(modes.variances, np.ones(len(squares)), squares).pooled(1e-10)
        teacher = np.sqrt(pooled.teacher_weights / pooled.multiplicities)
        blocks = cls.of_modes(pooled.variances, teacher, pooled.multiplicities, None, modes.unlearnable)
        if features is not None:
            blocks = replace(blocks, n_inputs=size, covariance=hash_of(matrix, weights, features))
        elif np.count_nonzero(matrix) > np.count_nonzero(matrix.diagonal()):  # or its eigenvalues are exact
            blocks = replace(blocks, covariance=hash_of(matrix, weights))
        if test_covariance is None:
            return blocks
        tested = checked_covariance("test_covariance", test_covariance, size)
        test = modes.on(tested)
        if not test.own @ test.variances > 0:
            raise DataError("test_covariance is zero on every mode that the student can learn.")
        return replace(blocks, test_covariance=hash_of(matrix, weights, tested), test=test)

    @property
    def counts(self) -> Floats:
        """The number of features in each block. An open N counts as 1."""
        return np.multiply((self.n_inputs or 1) if self.per_input else 1, self.multiplicities)

    @property
    def is_resizable(self) -> bool:
        return self.per_input

    @property
    def has_random_features(self) -> bool:
        return self.n_inputs is not None

    @property
    def common_variance(self) -> float | None:
        is_alike = np.ptp(self.variances) <= 1e-9 * max(self.variances)
        return self.variances[0] if is_alike and not (self.unlearnable or self.is_shifted) else None

    @property
    def paper_parameters(self) -> tuple[float, float, float] | None:
        """Δ, σ² and Q*, if these are the paper's two blocks."""
        if not self.per_input or len(self.variances) != 2:
            return None
        return self.multiplicities[1], self.variances[1], self.shares[1]

    def record(self) -> dict[str, Any]:
        return self._blocks() | self._given("covariance", "test_variances", "test_covariance")

    def identity(self) -> dict[str, Any]:
        return self.seed_record() | self._given("test_variances", "test_covariance")

    def seed_record(self) -> dict[str, Any]:
        return self._given("covariance") or self._blocks()

    def _blocks(self) -> dict[str, Any]:
        return {
            "shares": self.shares,
            "mapping": None,
            "variances": self.variances,
            "multiplicities": self.multiplicities,
            "per_input": self.per_input,
        } | self._given("unlearnable")

    def is_computed_like(self, other: Kind) -> bool:
        if self.covariance is None or not isinstance(other, GaussianBlocks) or other.per_input:
            return False
        if other.test_covariance != self.test_covariance or other.test_variances:
            return False
        return other.covariance == self.covariance or (
            other.multiplicities == self.multiplicities
            and abs(other.unlearnable - self.unlearnable) < 1e-9
            and np.allclose(other.variances, self.variances, 1e-10, 1e-13 * max(self.variances))
            and np.allclose(other.shares, self.shares, 0, 1e-9)
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "GaussianBlocks":
        return cls(
            n_inputs=record["n_inputs"],
            shares=tuple(record["shares"]),
            variances=tuple(record["variances"]),
            multiplicities=tuple(record["multiplicities"]),
            per_input=record["per_input"],
            covariance=record.get("covariance"),
            unlearnable=record.get("unlearnable", 0.0),
            test_variances=tuple(record["test_variances"]) if "test_variances" in record else None,
            test_covariance=record.get("test_covariance"),
        )

    def describe(self) -> str:
        text = f"{len(self.variances)} Gaussian blocks"
        if self.paper_parameters is not None:
            text = "two_block, delta={:.6g}, sigma2={:.6g}, q_star={:.6g}".format(*self.paper_parameters)
        if self.unlearnable:
            text += f", unlearnable={self.unlearnable:.3g}"
        return f"{text}, other test inputs" if self.is_shifted else text

    def spectrum(self, *, centred: bool = False) -> Spectrum:
        variances = np.array(self.variances)
        shares = np.array(self.shares)
        live = variances > 0  # nothing can be learned from a block without variance
        parts: Parts | SeparateParts = SeparateParts(np.flatnonzero(live), len(variances))
        if len(variances) <= MAX_REPORTED_PARTS:
            parts = Parts(np.eye(len(variances))[:, live], np.diag(shares[live]))
        return Spectrum(variances[live], self.counts[live], shares[live], parts, self.unlearnable)

    def listed_modes(self) -> Spectrum:
        return Spectrum(np.array(self.variances), self.counts, np.array(self.shares), None, self.unlearnable)

    @property
    def is_shifted(self) -> bool:
        return self.test_variances is not None or self.test_covariance is not None

    def gaussian_test(self) -> GaussianTest:
        if self.test_covariance is None:
            return GaussianTest.of(self.listed_modes(), np.array(self.test_variances or self.variances))
        if self.test is None:
            raise DataError("A store keeps only the hash of test_covariance. Build the task again.")
        return self.test

    def check_complete(self) -> None:
        self.gaussian_test()

    @property
    def payload(self) -> Any:
        return self.test

    def with_payload(self, payload: Any) -> Kind:
        return replace(self, test=payload)

    def is_realizable(self, *, needs_constant: bool) -> bool:
        return not (needs_constant or self.unlearnable)

    def linear_and_rest(self) -> tuple[Spectrum, Spectrum]:
        if not self.per_input or len(self.variances) < 2:
            return super().linear_and_rest()
        return self.spectrum().take([0]), self.spectrum().take(slice(1, None))

    def as_blocks(self) -> "GaussianBlocks":
        return self


def blocks_of(kind: Kind) -> GaussianBlocks:
    blocks = kind.as_blocks()
    assert isinstance(blocks, GaussianBlocks)
    return blocks
