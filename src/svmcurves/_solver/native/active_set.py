"""The exact finish: a feasible block active-set method in double precision.

Between two certificates it works on a pool: the factor's members, and the likeliest entrants. A free variable
need not be a member. So a degenerate optimum, with more of them than features, keeps the factor small.
"""

from math import inf, sqrt

from svmcurves._solver.native.costs import Costs
from svmcurves._solver.native.factor import Factor
from svmcurves._solver.native.fields import CURRENT, Fields
from svmcurves._solver.native.meter import Meter
from svmcurves._solver.native.prelude import ABSENT, Doubles, Indices
from svmcurves._solver.native.tiles import Tiles
from svmcurves._solver.native.variables import Variables
from svmcurves._solver.native.vectors import add_multiple, copy_indices, sort_largest

_ROUNDS = 40  # on one pool; by then a row outside it is likely to matter more
_MOST_NEWCOMERS = 64  # in a round; more would mostly be rejected again
_MOST_WATCHED = 1600  # variables in the pool beside the members
_LEAST_VIOLATION = 1e-13  # below it, or below the fields' rounding, a violation is noise
_PANEL = 192  # columns that are factored at once: enough for BLAS, and few enough for Ctrl-C


class ActiveSet:
    variables: Variables
    tiles: Tiles
    meter: Meter
    costs: Costs
    fields: Fields
    factor: Factor
    # The pool.
    size: int
    members: Indices
    rows: Indices  # of the Gram operator; this and the next three follow `members`
    own_fields: Doubles
    counted: Doubles  # the dual values that those stand for
    known_at: Indices  # the member's row of `known`
    places: Indices  # of each variable among the members
    known: Doubles  # exact kernel rows against the pool
    known_count: int
    known_capacity: int
    picks: Indices  # the variables that enter next
    keys: Doubles  # this and the next are scratch
    spare: Indices

    def __init__(self, fields: Fields, size: int) -> None:
        memory = fields.variables.memory
        self.variables = fields.variables
        self.tiles = fields.tiles
        self.meter = fields.tiles.meter
        self.costs = fields.rows.costs
        self.fields = fields
        self.factor = Factor(self.variables, self.meter, size)
        self.members = memory.new_indices(size)
        self.rows = memory.new_indices(size)
        self.own_fields = memory.new_doubles(size)
        self.counted = memory.new_doubles(size)
        self.known_at = memory.new_indices(size)
        self.places = memory.new_indices(size)
        self.picks = memory.new_indices(size)
        self.keys = memory.new_doubles(size)
        self.spare = memory.new_indices(size)

    def discard_factor(self) -> None:
        self.factor.used = 0
        self.costs.has_factor = False

    def optimize(self, rounding: float, most_work: float) -> bool:
        """Improve the dual values, given up-to-date fields. False if the factor breaks down."""
        entering = 0 if self.factor.used else self._choose_founders()
        self._choose_pool(entering)
        last_miss = inf
        is_regular = True
        for _ in range(_ROUNDS):
            if self.meter.is_stopped() or self.meter.work > most_work:
                break
            self.meter.rounds += 1
            if self.factor.used:
                miss = self._update_intercept()
                entering = self._choose_entrants(max(_LEAST_VIOLATION, rounding))
                # A further step without entrants takes out what the factor's shift left.
                if not entering and not rounding < miss < last_miss / 2:
                    break
                last_miss = inf if entering else miss
            if self.factor.used + entering > self.factor.capacity:
                self.factor.used = 0  # the next pool founds a larger one
                break
            if not self._learn_rows(self.picks, entering):
                break
            first_newcomer = self.factor.used if self.factor.used else entering
            is_regular = self._enter(entering)
            if not is_regular:
                self.factor.used = 0
                break
            for k in range(self.factor.used):
                self.factor.descent[k] = self._edge_residual(self.factor.slots[k])
            self.factor.newton_steps(first_newcomer)
            self._update_fields()
            if not self.factor.used:
                break
        for k in range(self.size):
            self.fields.exact[self.members[k]] = self.own_fields[k]
            self.fields.states[self.members[k]] = CURRENT
        self.costs.has_factor = self.factor.used > 0
        return is_regular

    def _choose_founders(self) -> int:
        """Pick a new factor's members: free variables, the likely leavers last, where removal is cheap."""
        tracked = self.fields.judge.among
        dual = self.variables.dual
        count = 0
        worst = tracked[0]
        worst_violation = -inf
        for k in range(self.fields.judge.count):
            i = tracked[k]
            if self.variables.is_free(i):
                room = min(abs(dual[i]), self.variables.high[i] - dual[i], dual[i] - self.variables.low[i])
                self.picks[count], self.keys[count] = i, room * self.variables.lengths[i]
                count += 1
            violation = self.fields.violation(i)
            if violation > worst_violation:
                worst, worst_violation = i, violation
        if count == 0:  # one member must define the intercept
            self.picks[0] = worst
            count = 1
        founders = self.costs.factor_size(count)
        sort_largest(self.keys, self.picks, count, founders)
        # An odd multiple of 8 keeps the rows from colliding in the processor's cache.
        capacity = min(int(1.15 * founders) + 200, self.variables.size + 16) // 16 * 16 + 8
        self.factor.capacity = min(capacity, self.costs.largest_factor())
        self.factor.upper = self.tiles.room[self.tiles.held * self.tiles.held :]
        return founders

    def _choose_pool(self, founders: int) -> None:
        """Take the members or the founders, and then the tracked variables that violate most."""
        tracked = self.fields.judge.among
        tracked_count = self.fields.judge.count
        first = self.picks if founders else self.factor.slots
        first_count = founders if founders else self.factor.used
        for k in range(tracked_count):
            self.places[tracked[k]] = ABSENT
        for k in range(first_count):
            self.members[k] = first[k]
            self.places[first[k]] = k
        others = self.members[first_count:]
        count = violators = 0
        for k in range(tracked_count):
            if self.places[tracked[k]] == ABSENT:
                others[count], self.keys[count] = tracked[k], self.fields.violation(tracked[k])
                violators += self.keys[count] > 0
                count += 1
        taken = self.tiles.held * self.tiles.held + self.factor.capacity * self.factor.capacity
        room = self.tiles.room_cells - taken
        watched = min(count, 60 + first_count // 3 + 3 * violators, _MOST_WATCHED)
        watched = min(watched, room // self.factor.capacity - first_count)
        if watched < count:
            sort_largest(self.keys, others, count, watched)
        self.size = first_count + watched
        self.known = self.tiles.room[taken:]
        self.known_count = 0
        self.known_capacity = min(self.size, room // self.size)
        for k in range(self.size):
            i = self.members[k]
            self.places[i] = k
            self.rows[k] = self.variables.rows[i]
            self.known_at[k] = ABSENT
            self.own_fields[k] = self.fields.exact[i]
            self.counted[k] = self.variables.dual[i]
        self.meter.spend(10.0 * tracked_count)
        if not founders:
            self._learn_rows(first, first_count)

    def _learn_rows(self, wanted: Indices, count: int) -> bool:
        """Give these variables their sides, and their kernel rows against the pool.

        False if there is no room.
        """
        if self.known_count + count > self.known_capacity and self.known_capacity < self.size:
            return False
        missing = 0
        for j in range(count):
            k = self.places[wanted[j]]
            self.variables.choose_side(wanted[j], self.variables.residual(wanted[j], self.own_fields[k]))
            if self.known_at[k] == ABSENT:
                self.known_at[k] = self.known_count + missing
                self.spare[missing] = self.rows[k]
                missing += 1
        is_first = self.known_count == 0  # the pool begins with the first variables whose rows it learns
        out = self.known[self.known_count * self.size :]
        if not self.tiles.fill_rows(self.spare, missing, self.rows, self.size, out, is_first):
            return False
        self.known_count += missing
        return True

    def _enter(self, count: int) -> bool:
        """Add the picked variables to the factor. False on a breakdown."""
        slots = self.factor.slots
        columns = self.spare
        last = self.factor.used + count
        constant = self.variables.typical_diagonal * self.variables.fit_intercept
        copy_indices(self.picks, slots[self.factor.used :], count)
        while self.factor.used < last and not self.meter.is_late:
            old = self.factor.used
            new = min(old + _PANEL, last)
            for j in range(new - old):
                columns[j] = self.places[slots[old + j]]
            for i in range(new):
                row = self.factor.row(i)[old:]
                known = self.known[self.known_at[self.places[slots[i]]] * self.size :]
                for j in range(new - old):
                    row[j] = known[columns[j]] + constant
            if not self.factor.extend(new):
                return False
        return True

    def _edge_residual(self, i: int) -> float:
        """Return variable i's residual, measured from its edge of the epsilon tube."""
        return (
            self.variables.residual(i, self.own_fields[self.places[i]])
            - self.variables.sides[i] * self.variables.tube
        )

    def _update_intercept(self) -> float:
        """Set it to what the members ask for, and return the largest residual that they are left with."""
        total = 0.0
        lowest = inf
        highest = -inf
        for k in range(self.factor.used):
            residual = self._edge_residual(self.factor.slots[k])
            total += residual
            lowest = min(lowest, residual)
            highest = max(highest, residual)
        shift = total / self.factor.used if self.variables.fit_intercept else 0.0
        self.variables.intercept += shift
        return max(highest - shift, shift - lowest)

    def _choose_entrants(self, noise: float) -> int:
        """Pick the worst violators outside the factor, each measured against its row's length."""
        is_member = self.spare
        for k in range(self.size):
            is_member[k] = 0
        for k in range(self.factor.used):
            is_member[self.places[self.factor.slots[k]]] = 1
        count = 0
        for k in range(self.size):
            i = self.members[k]
            violation = self.variables.violation(i, self.variables.residual(i, self.own_fields[k]))
            if violation > noise and not is_member[k]:
                length = self.variables.lengths[i]
                self.picks[count] = i
                self.keys[count] = violation / sqrt(length * length + 0.1 * self.variables.typical_diagonal)
                count += 1
        room = max(self.costs.largest_factor() - self.factor.used, 1)
        entering = min(count, 8 + self.factor.used // 4, _MOST_NEWCOMERS, room)
        sort_largest(self.keys, self.picks, count, entering)
        self.meter.spend(10.0 * self.size + 2000)
        return entering

    def _update_fields(self) -> None:
        for k in range(self.size):
            i = self.members[k]
            change = self.variables.dual[i] - self.counted[k]
            if change != 0:
                add_multiple(change, self.known[self.known_at[k] * self.size :], self.own_fields, self.size)
                self.counted[k] = self.variables.dual[i]
                self.fields.drift += (change * self.variables.lengths[i]) * (
                    change * self.variables.lengths[i]
                )
        self.meter.spend(0.4 * self.factor.used * (self.size + self.factor.used))
