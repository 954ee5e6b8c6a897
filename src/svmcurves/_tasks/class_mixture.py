"""A Gaussian cloud for each of many classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._tasks.kind import Kind
from svmcurves._tasks.mixture import RAREST, check_moderate
from svmcurves._tasks.spectrum import Spectrum
from svmcurves.labels._labels import MOST_CLASSES


@dataclass(frozen=True, kw_only=True)
class ClassMixture(Kind):
    """In class k, each feature of block i has the mean `means[k][i]` and the variance `variances[k][i]`."""

    means: tuple[tuple[float, ...], ...]
    variances: tuple[tuple[float, ...], ...]
    multiplicities: tuple[float, ...]
    shares: tuple[float, ...]

    has_teacher = False

    @classmethod
    def of(
        cls,
        means: ArrayLike,
        variances: ArrayLike,
        multiplicities: ArrayLike | None,
        shares: ArrayLike | None,
    ) -> "ClassMixture":
        means = checks.array("means", means, ndim=2) + 0.0
        classes, blocks = means.shape
        checks.integer("The number of classes (the rows of means)", classes, 2, MOST_CLASSES)
        spreads = checks.array("variances", variances, ndim=2 if np.ndim(variances) == 2 else 1)
        if spreads.shape not in (means.shape, (blocks,)):
            raise DataError(
                f"variances must have the shape of means, {means.shape}, or be one row for all classes; it "
                f"has shape {spreads.shape}."
            )
        counts = (
            np.ones(blocks)
            if multiplicities is None
            else checks.positive_array("multiplicities", multiplicities)
        )
        if len(counts) != blocks:
            raise DataError(f"multiplicities has {len(counts)} entries, but a row of means has {blocks}.")
        check_moderate("variances", checks.positive_array("variances", spreads.ravel()), means)
        check_moderate("multiplicities", counts, means)
        masses = np.full(classes, 1 / classes) if shares is None else checks.positive_array("shares", shares)
        if len(masses) != classes or abs(masses.sum() - 1) > 1e-6 or masses.min() < RAREST:
            raise DataError(
                f"shares must be {classes} probabilities, one for each row of means, of at least {RAREST:g} "
                "each and 1 in all."
            )
        total = float(counts.sum())
        return cls(
            n_inputs=int(total) if total.is_integer() else total,
            means=tuple(map(tuple, means.tolist())),
            variances=tuple(map(tuple, np.broadcast_to(spreads, means.shape).tolist())),
            multiplicities=tuple(counts.tolist()),
            shares=tuple(masses.tolist()),
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "ClassMixture":
        return cls.of(**record["class_mixture"])

    def record(self) -> dict[str, Any]:
        return {"class_mixture": self._given("means", "variances", "multiplicities", "shares")}

    def describe(self) -> str:
        return f"mixture of {self.n_classes} classes in {len(self.multiplicities)} Gaussian blocks"

    @property
    def n_classes(self) -> int:
        return len(self.shares)

    @property
    def probabilities(self) -> Floats:
        """The `shares`, without their rounding."""
        return np.divide(self.shares, sum(self.shares))

    @property
    def class_names(self) -> tuple[Any, ...]:
        return tuple(range(self.n_classes))

    def spectrum(self, *, centred: bool = False) -> Spectrum:
        """Return the spectrum within the classes. Fisher's discriminants stand in for the teacher."""
        shares = self.probabilities
        variances = shares @ self.variances
        counts = np.array(self.multiplicities)
        between = shares @ (self.means - shares @ self.means) ** 2
        return Spectrum(variances, counts, counts * between / variances**2)

    def listed_modes(self) -> Spectrum:
        return self.spectrum()
