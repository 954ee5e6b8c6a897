"""A Cholesky factor of the free variables' kernel matrix that follows them as they come and go."""

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver import blas
from svmcurves._solver.dual.problem import Problem
from svmcurves._solver.jit import compiled, compiled_in_place

SHIFT = 1e-12  # makes a singular matrix factorable; the null directions then run to a bound
_PANEL = 192
GONE = -1


class BreakdownError(Exception):
    """The factor outgrew the memory budget, or rounding made the matrix indefinite."""


def largest_factor(memory: float) -> int:
    """The most members that fit, leaving room for the smaller matrix that is copied on growing."""
    return int((0.7 * memory / 8) ** 0.5)


class Factor:
    """RᵀR = K[members, members] + a constant + a tiny diagonal, with R in the corner of `upper`.

    With an intercept the constant changes nothing, since Σ β = 0, but it keeps one more direction
    regular. A member that leaves keeps its slot, marked GONE, until `compact` closes the gaps.
    `solved[0]` is R⁻ᵀ(−gradient) and `solved[1]` is R⁻ᵀ1.
    """

    def __init__(self, problem: Problem, memory: float) -> None:
        self.problem = problem
        self.largest = largest_factor(memory)
        self.constant = problem.typical_diagonal * problem.fit_intercept
        self.upper = np.empty((0, 0))
        self.slots = np.full(problem.size + 8, GONE)
        self.solved = np.zeros((2, problem.size + 8))
        self.used = 0

    @property
    def members(self) -> Indices:
        slots = self.slots[: self.used]
        return np.asarray(slots[slots != GONE])

    def append(self, newcomers: Indices, gradient: Floats) -> None:
        """Add variables at the end, by a block update in place."""
        gone = np.count_nonzero(self.slots[: self.used] == GONE)
        if gone > 0.15 * self.used or self.used + len(newcomers) > len(self.upper):
            self.used = _compact(self.upper, self.slots, self.solved, self.used)
        self._reserve(self.used + len(newcomers))
        for at in range(0, len(newcomers), _PANEL):
            self.problem.gram.check()
            self._append_panel(newcomers[at : at + _PANEL], gradient[at : at + _PANEL])

    def set_gradient(self, gradient: Floats) -> None:
        """Replace the members' gradient with one computed afresh; `gradient` covers all variables."""
        slots = self.slots[: self.used]
        self.solved[0, : self.used] = -gradient[slots]
        forward_substitute(self.upper, slots, self.solved[0])

    def _reserve(self, size: int) -> None:
        if size > self.largest:
            raise BreakdownError
        if size > len(self.upper):
            # An odd multiple of 8 keeps the rows from colliding in the cache.
            capacity = (int(1.15 * size) + 200) // 16 * 16 + 8
            capacity = min(self.largest if capacity > self.largest / 2 else capacity, self.problem.size + 8)
            old, self.upper = self.upper, np.empty((capacity, capacity))
            self.upper[: self.used, : self.used] = old[: self.used, : self.used]

    def _append_panel(self, newcomers: Indices, gradient: Floats) -> None:
        old, new = self.used, self.used + len(newcomers)
        self.slots[old:new] = newcomers
        self.problem.gram.block(self.slots[:new], newcomers, self.constant, self.upper[:new, old:new])
        strip, corner = self.upper[:old, old:new], self.upper[old:new, old:new]
        shift = SHIFT * np.maximum(corner.diagonal(), 1e-6 * self.problem.typical_diagonal)
        np.einsum("ii->i", corner)[:] += shift
        if old:
            blas.solve_transposed(self.upper[:old, :old], strip)
            strip[self.slots[:old] == GONE] = 0
            blas.subtract_gram(corner, strip)
        if not blas.cholesky(corner):
            raise BreakdownError
        self.solved[0, old:new], self.solved[1, old:new] = -gradient, 1
        _extend_forward(self.upper, self.solved, old, new)
        self.used = new


@compiled_in_place
def forward_substitute(upper: Floats, slots: Indices, vector: Floats) -> None:
    size = len(slots)
    for i in range(size):
        value = 0.0 if slots[i] == GONE else vector[i] / upper[i, i]
        vector[i] = value
        row, rest = upper[i, i + 1 : size], vector[i + 1 : size]
        for j in range(len(row)):
            rest[j] -= value * row[j]


@compiled
def _extend_forward(upper: Floats, solved: Floats, old: int, new: int) -> None:
    for i in range(new):
        if i >= old:
            solved[0, i] /= upper[i, i]
            solved[1, i] /= upper[i, i]
        start = max(old, i + 1)
        row, first, second = upper[i, start:new], solved[0, start:new], solved[1, start:new]
        a, b = solved[0, i], solved[1, i]
        for j in range(len(row)):
            first[j] -= a * row[j]
            second[j] -= b * row[j]


@compiled_in_place
def back_substitute(upper: Floats, size: int, stop: int, vector: Floats) -> None:
    """vector ← R⁻¹ vector, for the slots from `stop` on; they do not depend on earlier ones."""
    for i in range(size - 1, stop - 1, -1):
        row, rest = upper[i, i + 1 : size], vector[i + 1 : size]
        total = 0.0
        for j in range(len(row)):
            total += row[j] * rest[j]
        vector[i] = (vector[i] - total) / upper[i, i]


@compiled_in_place
def remove(upper: Floats, slots: Indices, solved: Floats, size: int, slot: int) -> None:
    """Rotate a member's row into those below it, and leave a unit row in its slot."""
    spare = upper[slot]
    for i in range(slot + 1, size):
        if slots[i] == GONE:
            continue
        pivot = np.sqrt(upper[i, i] ** 2 + spare[i] ** 2)
        cosine, sine = upper[i, i] / pivot, spare[i] / pivot
        row, rest = upper[i, i:size], spare[i:size]
        for j in range(len(row)):
            row[j], rest[j] = cosine * row[j] + sine * rest[j], cosine * rest[j] - sine * row[j]
        for k in range(2):
            a, b = solved[k, i], solved[k, slot]
            solved[k, i], solved[k, slot] = cosine * a + sine * b, cosine * b - sine * a
    for j in range(slot, size):
        spare[j] = 0.0
    spare[slot] = 1.0
    solved[0, slot] = solved[1, slot] = 0.0
    slots[slot] = GONE


@compiled
def _compact(upper: Floats, slots: Indices, solved: Floats, size: int) -> int:
    kept = np.empty(size, np.int64)
    count = 0
    for i in range(size):
        if slots[i] != GONE:
            kept[count] = i
            count += 1
    for i in range(count):
        source, target = upper[kept[i]], upper[i]
        for j in range(i, count):
            target[j] = source[kept[j]]
        slots[i], solved[0, i], solved[1, i] = slots[kept[i]], solved[0, kept[i]], solved[1, kept[i]]
    return count
