"""A teacher that is a random polynomial of real inputs (equation 1)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcurves._core import checks
from svmcurves._tasks.blocks import GaussianBlocks
from svmcurves._tasks.kind import Kind
from svmcurves._tasks.monomial_spectrum import monomial_count, monomial_spectrum
from svmcurves._tasks.spectrum import Spectrum


@dataclass(frozen=True, kw_only=True)
class PolynomialTeacher(Kind):
    n_inputs: int
    shares: tuple[float, ...]  # of the teacher's squared weight in each degree
    mapping: str | float

    @property
    def degree(self) -> int:
        return len(self.shares)

    @property
    def factor(self) -> float:
        """The paper's normalizing factor a."""
        if isinstance(self.mapping, float):
            return self.mapping
        return 1 / math.sqrt(self.n_inputs) if self.mapping == "normalized" else 1.0

    @property
    def is_resizable(self) -> bool:
        return True

    @property
    def has_mapping(self) -> bool:
        return self.degree > 1

    def record(self) -> dict[str, Any]:
        unused = {"variances": (), "multiplicities": (), "per_input": False}  # released keys include them
        return {"shares": self.shares, "mapping": self.mapping} | unused

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "PolynomialTeacher":
        return cls(n_inputs=record["n_inputs"], shares=tuple(record["shares"]), mapping=record["mapping"])

    def describe(self) -> str:
        shares = ", ".join(f"{share:.6g}" for share in self.shares)
        return f"polynomial, teacher=({shares}), mapping={self.mapping!r}"

    def spectrum(self, *, centred: bool = False) -> Spectrum:
        return monomial_spectrum(self.n_inputs, self.factor, np.array(self.shares), centred=centred)

    def as_blocks(self) -> GaussianBlocks:
        n = self.n_inputs
        counts = tuple(monomial_count(n, k + 1) / n for k in range(self.degree))
        variances = tuple((n * self.factor**2) ** k / count for k, count in enumerate(counts))
        return GaussianBlocks(
            n_inputs=n, shares=self.shares, variances=variances, multiplicities=counts, per_input=True
        )

    def with_mapping(self, mapping: str | float) -> "PolynomialTeacher":
        other = replace(self, mapping=checks.mapping(mapping))
        powers = 2 * np.arange(self.degree) * math.log(self.factor / other.factor)
        shares = self.shares * np.exp(powers - powers[np.array(self.shares) > 0].max()).clip(max=1)
        return replace(other, shares=tuple((shares / shares.sum()).tolist()))
