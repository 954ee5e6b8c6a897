"""The spectrum of the features, and where the teacher lies in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcurves._core.types import Floats, Indices

MAX_REPORTED_PARTS = 32  # as columns
COUNTLESS = 1e15  # modes in the block that stands for all those too weak ever to be learned


@dataclass(frozen=True, eq=False)
class Parts:
    """How the parts that results report (blocks or degrees) lie among a spectrum's eigenspaces."""

    loadings: Floats  # [part, eigenspace]: components of the eigenvectors
    teacher_moments: Floats  # [eigenspace, eigenspace]: products of the teacher's weights


@dataclass(frozen=True, eq=False)
class SeparateParts:
    """Each eigenspace is a part of its own, at these places among `count` parts."""

    places: Indices
    count: int


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Eigenspaces of the features' second moment: λ_i, n_i and the teacher's squared weight T_i."""

    variances: Floats
    multiplicities: Floats
    teacher_weights: Floats
    parts: Parts | SeparateParts | None = None
    unlearnable: float = 0.0  # the share of the teacher's field that lies outside the features

    @property
    def teacher_power(self) -> float:
        """The variance of the teacher's field, before noise."""
        return float(self.variances @ self.teacher_weights)

    def take(self, chosen: Any) -> "Spectrum":
        return Spectrum(self.variances[chosen], self.multiplicities[chosen], self.teacher_weights[chosen])

    def pooled(self, tolerance: float = 0.0) -> "Spectrum":
        """Merge eigenspaces of equal variance, strongest first."""
        order = np.argsort(-self.variances, kind="stable")
        variances = self.variances[order]
        first = np.flatnonzero(np.r_[True, variances[1:] < variances[:-1] * (1 - tolerance)])
        return Spectrum(
            variances[first],
            np.add.reduceat(self.multiplicities[order], first),
            np.add.reduceat(self.teacher_weights[order], first),
            unlearnable=self.unlearnable,
        )
