"""What the fit of all pairs of classes takes, and what it gives."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats, Indices
from svmcurves._solver.budget import Budget
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.outcome import Outcome
from svmcurves._solver.precise.features import PreciseFunction


@dataclass(frozen=True, eq=False)
class Training:
    """Rows with positive weights, sorted by class. The classes are numbered from 0, and each has rows."""

    rows: Matrix  # in the kernel's standard form
    codes: Indices
    weights: Floats  # C times this is a row's cost
    names: list[Any]  # of the classes, for messages
    C: Fraction | None  # None for the hard margin
    kernel: ScaledKernel
    fit_intercept: bool
    budget: Budget

    def part(self, chosen: Indices) -> "Training":
        return replace(self, rows=self.rows[chosen], codes=self.codes[chosen], weights=self.weights[chosen])


@dataclass(eq=False)
class PairFits:
    """One entry for each pair, in the order of `combinations`. Signs are positive for the later class.

    `duals` and `weights` have LIBSVM's layout: [rival, row], where a row's own class is left out of the
    rivals.
    """

    duals: Floats
    weights: Floats  # in the scaled kernel's units; zeros where the pair is in `precise`
    intercepts: Floats
    objectives: Floats
    gaps: Floats
    norms: Floats
    rounds: Indices
    outcomes: dict[int, Outcome] = field(default_factory=dict)  # of the pairs that were not certified
    precise: dict[int, PreciseFunction] = field(default_factory=dict)
