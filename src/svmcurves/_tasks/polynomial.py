"""A teacher that is a random polynomial of real inputs (equation 1)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcurves._core import checks
from svmcurves._tasks.blocks import GaussianBlocks
from svmcurves._tasks.kind import Kind, Regime
from svmcurves._tasks.monomial_spectrum import monomial_count, monomial_spectrum
from svmcurves._tasks.radial_model import Nodes, RadialModel, polynomial_model
from svmcurves._tasks.spectrum import Spectrum

_FEWEST_FOR_AXIS = 6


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

    def radial_model(self) -> RadialModel:
        return self._model(Nodes.radial(self.n_inputs, "gaussian", self.degree))

    def axis_model(self, threshold: float) -> RadialModel | None:
        if self.n_inputs < _FEWEST_FOR_AXIS:
            return None
        boundary = max(threshold / math.sqrt(self.linear_share), -0.8 * min(math.sqrt(self.n_inputs), 6))
        return self._model(Nodes.axial(self.n_inputs, "gaussian", boundary))

    def regime(self) -> Regime:
        spectrum = self.spectrum()
        return Regime(
            self.degree,
            self.linear_share,
            1 - self.n_inputs / float(spectrum.variances @ spectrum.multiplicities),
        )

    @property
    def linear_share(self) -> float:
        """Of the variance of the teacher's field."""
        return self.shares[0] / self.spectrum().teacher_power

    def _model(self, nodes: Nodes) -> RadialModel:
        return polynomial_model(nodes, self.factor, self.shares)

    def linear_and_rest(self) -> tuple[Spectrum, Spectrum]:
        if self.degree <= 2:  # as the paper has it
            return self.as_blocks().linear_and_rest()
        spectrum = self.spectrum()
        assert spectrum.parts is not None
        linear = int(np.argmax(spectrum.variances * (spectrum.parts.loadings[0] != 0)))
        rest = spectrum.multiplicities > 1  # a function of the length alone is learned at once
        rest[linear] = False
        return spectrum.take([linear]), spectrum.take(rest)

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
