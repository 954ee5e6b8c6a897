"""A Cholesky factor that follows the free variables as they come and go, and Newton's steps on them."""

from math import sqrt

from svmcurves._solver.native.meter import Meter
from svmcurves._solver.native.prelude import ABSENT, Doubles, Indices, dot, extend_cholesky
from svmcurves._solver.native.variables import Variables
from svmcurves._solver.native.vectors import add_multiple, back_substitute, copy, forward_substitute, rotate


class Factor:
    """RᵀR = K[members, members] + a constant + a tiny diagonal, with R in the corner of `upper`.

    With an intercept the constant changes nothing, since Σ β = 0, but it keeps one more direction regular.
    A member that leaves keeps its slot, marked ABSENT, until the gaps are closed.
    """

    variables: Variables
    meter: Meter
    upper: Doubles
    capacity: int  # its rows and columns
    used: int
    shift: float  # the tiny diagonal, relative to K's
    slots: Indices
    descent: Doubles  # R⁻ᵀ(−gradient); this and the next two follow the slots
    ones: Doubles  # R⁻ᵀ1
    step: Doubles
    kept: Indices  # scratch

    def __init__(self, variables: Variables, meter: Meter, size: int) -> None:
        self.variables = variables
        self.meter = meter
        self.slots = variables.memory.new_indices(size)
        self.descent = variables.memory.new_doubles(size)
        self.ones = variables.memory.new_doubles(size)
        self.step = variables.memory.new_doubles(size)
        self.kept = variables.memory.new_indices(size)

    def row(self, slot: int) -> Doubles:
        return self.upper[slot * self.capacity :]

    def extend(self, new: int) -> bool:
        """Factor the columns up to `new`, which hold kernel values. False on a breakdown."""
        for i in range(self.used, new):
            diagonal = self.row(i)[i:]
            diagonal[0] += self.shift * max(diagonal[0], 1e-6 * self.variables.typical_diagonal)
        self.meter.spend((new - self.used) * new * (1 + new / 25.0))
        if not extend_cholesky(self.upper, self.capacity, self.used, new):
            return False
        self.used = new
        return True

    def newton_steps(self, first_newcomer: int) -> None:
        """Step up to the first bound, and remove the member that blocks, until none does.

        `descent` starts as the members' residuals.
        """
        size = self.used
        descent = self.descent
        ones = self.ones
        for k in range(size):
            ones[k] = 1.0
        forward_substitute(self.upper, self.capacity, descent, size)
        if self.variables.fit_intercept:
            forward_substitute(self.upper, self.capacity, ones, size)
        members = size
        while members > self.variables.fit_intercept and not self.meter.is_late:
            if self.variables.fit_intercept:
                add_multiple(-dot(descent, ones, size) / dot(ones, ones, size), ones, descent, size)
            copy(descent, self.step, size)
            # Newcomers that would leave their box show in the tail of the back-substitution alone.
            if first_newcomer < size:
                back_substitute(self.upper, self.capacity, self.step, size, first_newcomer)
                rejected = self._reject_newcomers(first_newcomer)
                members -= rejected
                first_newcomer = first_newcomer if rejected else size
                continue
            back_substitute(self.upper, self.capacity, self.step, size, 0)
            blocker = self._step_to_bound()
            self.meter.spend(size * (25 + 0.3 * size))
            if blocker == ABSENT:
                break
            self._remove(blocker)
            members -= 1
        self._close_gaps()

    def _reject_newcomers(self, first: int) -> int:
        count = 0
        for k in range(self.used - 1, first - 1, -1):
            if self.slots[k] != ABSENT and self.variables.dual[self.slots[k]] == self._bound_ahead(k):
                self._remove(k)
                count += 1
        return count

    def _step_to_bound(self) -> int:
        """Take as much of the step as the bounds allow, and return the slot that blocks it, or ABSENT."""
        dual = self.variables.dual
        slots = self.slots
        step = self.step
        share = 1.0
        blocker = ABSENT
        for k in range(self.used):
            if slots[k] != ABSENT and step[k] != 0:
                room = (self._bound_ahead(k) - dual[slots[k]]) / step[k]
                if room < share:
                    share, blocker = room, k
        for k in range(self.used):
            self.descent[k] *= 1 - share
            if slots[k] != ABSENT:
                moved = dual[slots[k]] + share * step[k]
                bound = self._bound_ahead(k)
                dual[slots[k]] = bound if k == blocker or (moved > bound) == (step[k] > 0) else moved
        return blocker

    def _bound_ahead(self, slot: int) -> float:
        i = self.slots[slot]
        if (self.step[slot] > 0) != (self.variables.sides[i] > 0):
            return 0.0
        return self.variables.high[i] if self.step[slot] > 0 else self.variables.low[i]

    def _remove(self, slot: int) -> None:
        """Rotate a member's row into those below it, and leave a unit row in its slot."""
        size = self.used
        spare = self.row(slot)
        for i in range(slot + 1, size):
            if self.slots[i] == ABSENT:
                continue
            row = self.row(i)
            pivot = sqrt(row[i] * row[i] + spare[i] * spare[i])
            cosine = row[i] / pivot
            sine = spare[i] / pivot
            rotate(row[i:], spare[i:], size - i, cosine, sine)
            rotate(self.descent[i:], self.descent[slot:], 1, cosine, sine)
            rotate(self.ones[i:], self.ones[slot:], 1, cosine, sine)
        for j in range(slot, size):
            spare[j] = j == slot
        self.descent[slot] = self.ones[slot] = 0.0
        self.slots[slot] = ABSENT

    def _close_gaps(self) -> None:
        kept = self.kept
        count = 0
        for i in range(self.used):
            kept[count] = i
            count += self.slots[i] != ABSENT
        first_moved = 0
        while first_moved < count and kept[first_moved] == first_moved:
            first_moved += 1
        for i in range(count):
            source = self.row(kept[i])
            target = self.row(i)
            for j in range(max(i, first_moved), count):
                target[j] = source[kept[j]]
            self.slots[i] = self.slots[kept[i]]
        self.used = count
