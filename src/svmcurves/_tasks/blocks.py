"""Blocks of independent Gaussian features: the paper's model (equation 3), and any given spectrum."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._tasks.kind import Kind
from svmcurves._tasks.spectrum import MAX_REPORTED_PARTS, Parts, SeparateParts, Spectrum

MAX_COVARIANCE_SIZE = 20_000  # such a matrix takes 3.2 GB


@dataclass(frozen=True, kw_only=True)
class GaussianBlocks(Kind):
    shares: tuple[float, ...]  # of the teacher's squared weight
    variances: tuple[float, ...]
    multiplicities: tuple[float, ...]
    per_input: bool = False  # the multiplicities are to be multiplied by N
    covariance: str | None = None  # a hash of the matrix and teacher, if the blocks were computed from those

    @classmethod
    def of_modes(
        cls, variances: ArrayLike, teacher: ArrayLike, multiplicities: ArrayLike | None
    ) -> "GaussianBlocks":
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
            shares=tuple((shares / shares.sum()).tolist()),
            variances=tuple(variances.tolist()),
            multiplicities=tuple(counts.tolist()),
        )

    @classmethod
    def of_covariance(cls, covariance: ArrayLike, teacher: ArrayLike) -> "GaussianBlocks":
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
        blocks = cls.of_modes(
            pooled.variances, np.sqrt(pooled.teacher_weights / pooled.multiplicities), pooled.multiplicities
        )
        if np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal()):  # its eigenvalues are exact
            return blocks
        digest = hashlib.sha256()
        for part in (*matrix, weights):
            digest.update((part + 0.0).astype("<f8").tobytes())
        return replace(blocks, covariance=digest.hexdigest())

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
    def paper_parameters(self) -> tuple[float, float, float] | None:
        """Δ, σ² and Q*, if these are the paper's two blocks."""
        if not self.per_input or len(self.variances) != 2:
            return None
        return self.multiplicities[1], self.variances[1], self.shares[1]

    def record(self) -> dict[str, Any]:
        return {
            "shares": self.shares,
            "mapping": None,
            "variances": self.variances,
            "multiplicities": self.multiplicities,
            "per_input": self.per_input,
        } | ({} if self.covariance is None else {"covariance": self.covariance})

    def identity(self) -> dict[str, Any]:
        return self.record() if self.covariance is None else {"covariance": self.covariance}

    def is_computed_like(self, other: Kind) -> bool:
        if self.covariance is None or not isinstance(other, GaussianBlocks) or other.per_input:
            return False
        return other.covariance == self.covariance or (
            other.multiplicities == self.multiplicities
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
        )

    def describe(self) -> str:
        if self.paper_parameters is None:
            return f"{len(self.variances)} Gaussian blocks"
        return "two_block, delta={:.6g}, sigma2={:.6g}, q_star={:.6g}".format(*self.paper_parameters)

    def spectrum(self, *, centred: bool = False) -> Spectrum:
        variances = np.array(self.variances)
        shares = np.array(self.shares)
        live = variances > 0  # nothing can be learned from a block without variance
        parts: Parts | SeparateParts = SeparateParts(np.flatnonzero(live), len(variances))
        if len(variances) <= MAX_REPORTED_PARTS:
            parts = Parts(np.eye(len(variances))[:, live], np.diag(shares[live]))
        return Spectrum(variances[live], self.counts[live], shares[live], parts)

    def listed_modes(self) -> Spectrum:
        return Spectrum(np.array(self.variances), self.counts, np.array(self.shares))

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
