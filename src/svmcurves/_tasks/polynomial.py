"""A teacher that is a random polynomial of real inputs (equation 1), with the paper's kernel or another."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.records import is_ours
from svmcurves._core.types import Floats
from svmcurves._tasks.blocks import GaussianBlocks
from svmcurves._tasks.kind import Kind, Regime, check_definite
from svmcurves._tasks.radial_model import (
    MOST_EXAMPLES,
    Level,
    Nodes,
    RadialModel,
    neighbour_share,
    polynomial_levels,
    project,
    series_levels,
)
from svmcurves._tasks.spectrum import (
    EXTREME_VARIANCES,
    MOST_LOG_SPREAD,
    Parts,
    Spectrum,
    monomial_count,
    monomial_spectrum,
)
from svmcurves.kernels import Polynomial
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._probing import PROBED_ROWS
from svmcurves.kernels._scales import Scales
from svmcurves.kernels._stored import store_record

_FEWEST_FOR_AXIS = 6  # inputs; with fewer, too few directions are left across the axis
_WIDEST_SAMPLE = 1000  # more inputs are stood in for by a subspace, on which the kernel must be definite too

_TELLING_TERM = 0.03  # of K(x, x); a weaker one does not count towards the degree


@dataclass(frozen=True, kw_only=True)
class PolynomialTeacher(Kind):
    n_inputs: int
    shares: tuple[float, ...]  # of the teacher's squared weight in each degree
    mapping: str | float
    inputs: str = "gaussian"
    test_scale: float = 1.0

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
    def student_kernel(self) -> Kernel:
        return Polynomial(self.degree, self.factor)

    @cached_property
    def teacher_power(self) -> float:
        """The mean square of the teacher's field."""
        return self.with_teachers_kernel().spectrum().teacher_power

    @property
    def centred_share(self) -> float:
        return self.with_teachers_kernel().spectrum(centred=True).teacher_power / self.teacher_power

    @property
    def is_resizable(self) -> bool:
        return True

    @property
    def has_mapping(self) -> bool:
        return self.degree > 1

    @property
    def common_variance(self) -> float | None:
        is_linear = self.student_kernel == Polynomial(1, self.factor)
        return 1.0 if is_linear and self.inputs == "gaussian" and not self.is_shifted else None

    @property
    def is_shifted(self) -> bool:
        return self.test_scale != 1

    def record(self) -> dict[str, Any]:
        return self.seed_record() | ({"test_scale": self.test_scale} if self.is_shifted else {})

    def seed_record(self) -> dict[str, Any]:
        unused = {"variances": (), "multiplicities": (), "per_input": False}  # released keys include them
        inputs = {} if self.inputs == "gaussian" else {"inputs": self.inputs}
        return {"shares": self.shares, "mapping": self.mapping} | unused | inputs

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "PolynomialTeacher":
        return PolynomialTeacher(
            n_inputs=record["n_inputs"],
            shares=tuple(record["shares"]),
            mapping=record["mapping"],
            inputs=record.get("inputs", "gaussian"),
            test_scale=record.get("test_scale", 1.0),
        )

    def describe(self) -> str:
        shares = ", ".join(f"{share:.6g}" for share in self.shares)
        inputs = "" if self.inputs == "gaussian" else f", inputs={self.inputs!r}"
        scale = f", test_scale={self.test_scale:g}" if self.is_shifted else ""
        return f"polynomial, teacher=({shares}), mapping={self.mapping!r}{inputs}{scale}"

    def spectrum(self, *, centred: bool = False) -> Spectrum:
        if self.inputs == "gaussian":
            return monomial_spectrum(self.n_inputs, self.factor, np.array(self.shares), centred=centred)
        return self.radial_model().spectrum(centred=centred)

    def radial_model(self) -> RadialModel:
        return self._radial_model

    def axis_model(self, threshold: float, *, is_symmetric: bool) -> RadialModel | None:
        if self.n_inputs < _FEWEST_FOR_AXIS or self.inputs == "binary":  # a hypercube has no axis to turn on
            return None
        boundary = threshold * math.sqrt(self.teacher_power / self.shares[0])
        farthest = 0.8 * min(math.sqrt(self.n_inputs), 6)

        def nodes(scale: float) -> Nodes:
            height = min(max(boundary / scale, -farthest), farthest)
            return Nodes.axial(self.n_inputs, self.inputs, height, is_folded=is_symmetric).scaled(scale)

        return self._tested_model(nodes)

    def regime(self) -> Regime:
        powers = [(self.n_inputs * self.factor**2) ** k for k in range(self.degree)]
        return Regime(
            degree=self.degree,
            n_inputs=self.n_inputs,
            linear_share=self.shares[0] / self.teacher_power,
            nonlinear_power=1 - 1 / sum(powers),
            distinct_inputs=2.0 ** min(self.n_inputs, 1000) if self.inputs == "binary" else math.inf,
        )

    def is_realizable(self, *, needs_constant: bool) -> bool:
        return not needs_constant or (self.inputs != "gaussian" and self.degree > 1)  # |x|² is then constant

    def linear_and_rest(self) -> tuple[Spectrum, Spectrum]:
        if self.degree <= 2:  # as the paper has it
            return self.as_blocks().linear_and_rest()
        spectrum = self.spectrum()
        assert isinstance(spectrum.parts, Parts)
        linear = int(np.argmax(spectrum.variances * (spectrum.parts.loadings[0] != 0)))
        rest = spectrum.multiplicities > 1  # a function of the length alone is learned at once
        rest[linear] = False
        return spectrum.take([linear]), spectrum.take(rest)

    def as_blocks(self) -> GaussianBlocks:
        n = self.n_inputs
        counts = tuple(monomial_count(n, k + 1) / n for k in range(self.degree))
        variances = tuple((n * self.factor**2) ** k / count for k, count in enumerate(counts))
        tested = tuple(variance * self.test_scale ** (2 * k) for k, variance in enumerate(variances, 1))
        return GaussianBlocks(
            n_inputs=n,
            shares=self.shares,
            variances=variances,
            multiplicities=counts,
            per_input=True,
            test_variances=tested if self.is_shifted else None,
        )

    def with_mapping(self, mapping: str | float) -> "PolynomialTeacher":
        other = replace(self, mapping=checks.mapping(mapping))
        powers = 2 * np.arange(self.degree) * math.log(self.factor / other.factor)
        shares = self.shares * np.exp(powers - powers[np.array(self.shares) > 0].max()).clip(max=1)
        return replace(other, shares=tuple((shares / shares.sum()).tolist()))

    def with_kernel(self, kernel: Kernel) -> "OtherKernel":
        if not is_ours(kernel):
            check_definite(kernel, _sample_of_inputs(self.n_inputs, self.inputs), Scales(self.n_inputs))
        return OtherKernel(**self._teacher, kernel=kernel)

    def with_teachers_kernel(self) -> "PolynomialTeacher":
        return PolynomialTeacher(**self._teacher)

    @property
    def _teacher(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(PolynomialTeacher)}

    @cached_property
    def _radial_model(self) -> RadialModel:
        if (self.degree - 1) * abs(math.log(self.factor * math.sqrt(self.n_inputs))) > MOST_LOG_SPREAD:
            raise DataError(EXTREME_VARIANCES)
        return self._tested_model(Nodes.radial(self.n_inputs, self.inputs, self.degree).scaled)

    def _tested_model(self, nodes_at: Callable[[float], Nodes]) -> RadialModel:
        """`nodes_at` gives the nodes for inputs of any scale."""
        nodes = nodes_at(1.0)
        model = self._model(nodes)
        if not self.is_shifted:
            return model
        return replace(model, tested=self._model(nodes_at(self.test_scale).after(nodes)))

    def _model(self, nodes: Nodes) -> RadialModel:
        levels = tuple(polynomial_levels(nodes, self.factor, self.shares).values())
        mean = math.sqrt(self.shares[0]) * nodes.heights
        return RadialModel(nodes.weights, levels, mean, 0 * mean, int(nodes.is_folded), self.shares)


@dataclass(frozen=True, kw_only=True)
class OtherKernel(PolynomialTeacher):
    """`mapping` only defines the teacher here."""

    kernel: Kernel

    @property
    def student_kernel(self) -> Kernel:
        return self.kernel.fitted(Scales(self.n_inputs))

    @property
    def has_mapping(self) -> bool:
        return False

    @property
    def has_random_features(self) -> bool:
        return self.kernel.has_random_features

    def record(self) -> dict[str, Any]:
        return super().record() | {"kernel": store_record(self.kernel)}

    def describe(self) -> str:
        return f"{super().describe()}, kernel={self.kernel!r}"

    def spectrum(self, *, centred: bool = False) -> Spectrum:
        return self.radial_model().spectrum(centred=centred)

    def regime(self) -> Regime:
        """A kernel with endless degrees counts as quadratic, unless its higher levels are strong."""
        model = self.radial_model()
        regime = super().regime()
        powers = {0.0: float(model.weights @ model.tail)}
        for level in model.levels[1:]:
            powers[level.count] = level.count * float(model.weights @ np.sum(level.student**2, axis=1))
        nonlinear = 1 - powers.get(self.n_inputs, 0) / (sum(powers.values()) or 1)
        degree = 3 if replace(regime, degree=2, nonlinear_power=nonlinear).is_curved else 2
        if self._series is not None:
            terms = self._series[1:] * float(self.n_inputs) ** np.arange(1, len(self._series))
            degree = 1 + int(np.flatnonzero(terms >= _TELLING_TERM * terms.sum())[-1])
        share = neighbour_share(self.student_kernel, Nodes.radial(self.n_inputs, self.inputs, 1))
        linear = powers.get(self.n_inputs, 0)
        constant = float(model.weights @ np.sum(model.levels[0].student ** 2, axis=1))
        is_resolved = self._series is not None or sum(powers.values()) - linear > 1e-11 * constant
        most = MOST_EXAMPLES if model.tail.any() else math.inf
        return replace(
            regime,
            degree=max(degree, self.degree),
            nonlinear_power=nonlinear,
            most_examples=most,
            neighbour_share=share,
            is_resolved=is_resolved,
        )

    def is_realizable(self, *, needs_constant: bool) -> bool:
        if self._series is None:
            return False
        own = np.flatnonzero(self._series)
        needed = np.flatnonzero([needs_constant, *self.shares])
        if self.inputs == "gaussian":
            return bool(np.isin(needed, own).all())
        # Elsewhere |x|² is constant, so a higher power of the same parity serves too.
        return all(np.any((own >= k) & (own % 2 == k % 2)) for k in needed)

    @property
    def has_endless_features(self) -> bool:
        return self.kernel.series(Scales(1)) is None

    def linear_and_rest(self) -> tuple[Spectrum, Spectrum]:
        raise self._not_the_papers("The paper's criterion")

    def as_blocks(self) -> GaussianBlocks:
        raise self._not_the_papers("The paper's model of blocks")

    def with_mapping(self, mapping: str | float) -> PolynomialTeacher:
        raise self._not_the_papers("A mapping")

    @cached_property
    def _series(self) -> list[float] | None:
        series = self.kernel.series(Scales(self.n_inputs))
        if series is None:
            return None
        if any(term and not 1e-200 < term * self.n_inputs**k < 1e200 for k, term in enumerate(series)):
            raise DataError(
                "The kernel's terms pass 1e±200 on these inputs. Rescale it, or lower its degree."
            )
        return [float(term) for term in series]

    def _model(self, nodes: Nodes) -> RadialModel:
        teacher = polynomial_levels(nodes, self.factor, self.shares)
        tail = np.zeros(len(nodes.weights))
        if self._series is None:
            student, tail = project(self.student_kernel, nodes, self.degree)
        else:
            student = {key: values for key, (values, _) in series_levels(nodes, self._series).items()}
        empty = np.zeros((len(tail), 0))
        levels = tuple(
            Level(
                key[0],
                nodes.harmonic_count(key[0]),
                student.get(key, empty),
                teacher[key].teacher if key in teacher else empty,
            )
            for key in teacher | student
        )
        mean = math.sqrt(self.shares[0]) * nodes.heights
        return RadialModel(nodes.weights, levels, mean, tail, int(nodes.is_folded))

    def _not_the_papers(self, subject: str) -> DataError:
        return DataError(f"{subject} applies to the paper's kernel alone, and this task has {self.kernel!r}.")


def _sample_of_inputs(n_inputs: int, inputs: str) -> Floats:
    X = np.random.default_rng(0).standard_normal((PROBED_ROWS, min(n_inputs, _WIDEST_SAMPLE)))
    if inputs == "binary":
        X = np.sign(X)
    elif inputs == "sphere":
        X /= np.sqrt(np.mean(X**2, axis=1))[:, None]
    return X * math.sqrt(n_inputs / X.shape[1])
