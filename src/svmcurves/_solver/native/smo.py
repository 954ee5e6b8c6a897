"""SMO in single precision, with the second-order choice of Fan, Chen and Lin (2005).

It runs in rounds: on all variables, or on the few that are still unsettled.
"""

from math import inf

from svmcurves._solver.native.costs import Costs, work_of_a_step
from svmcurves._solver.native.meter import Meter
from svmcurves._solver.native.prelude import ABSENT, Doubles, Single
from svmcurves._solver.native.rough_rows import RoughRows
from svmcurves._solver.native.variables import Variables
from svmcurves._solver.native.vectors import add_rough_multiple, copy
from svmcurves._solver.native.working_set import BARRED, PADDING, WorkingSet

# What follows a descent.
CERTIFY = 0
FACTOR = 1
OTHER_START = 2
# So that there is a model at all, a late problem still gets one step, and more within both of these limits.
_LATE_MOVES = 60
_LATE_WORK = 2e6
_FLAT = 1e-30  # the least curvature
_WHOLE_ROOM = 1 - 1e-14  # of a variable's room; what a longer move leaves over is rounding
_FIRST_TOLERANCE = 0.05  # an easy problem's support vectors are nearly known by then
_ROUND_GAIN = 5  # a round ends when the violation has fallen this many times, so the finish may take over
_FEWEST_STEPS = 100  # in a round; later ones grow with the steps so far, so that surveys stay cheap
_FAR = 0.3  # a violation of a good part of the margin
_NEAR = 0.5  # of the mean violation; a bound variable that is held more firmly than this counts as settled
_FEWEST_SPARED = 100  # variables beyond half of them, for shrinking to outweigh its own cost


class Smo:
    variables: Variables
    meter: Meter
    costs: Costs
    rows: RoughRows
    everyone: WorkingSet
    unsettled: WorkingSet
    steps: int
    changes: Doubles  # this and the next are scratch
    sums: Doubles
    # The last survey.
    violation: float
    level: float  # the gradient of a free variable
    free: int
    violators: int  # among the others
    far_violators: int  # that have a partner as far on the other side
    mean_violation: float  # of the free variables and the violators

    def __init__(self, rows: RoughRows, size: int) -> None:
        self.variables = rows.variables
        self.meter = rows.tiles.meter
        self.costs = rows.costs
        self.rows = rows
        self.everyone = rows.everyone
        self.unsettled = WorkingSet(self.variables, size, (rows.width + 2) * (size // 2 + PADDING))
        self.changes = self.variables.memory.new_doubles(size)
        self.sums = self.variables.memory.new_doubles(size)

    def load_gradient(self, fields: Doubles) -> None:
        """With the intercept taken out, free variables' gradients are near zero, and keep their digits."""
        for i in range(self.everyone.size):
            residual = self.variables.residual(i, fields[i])
            self.variables.choose_side(i, residual)
            self.everyone.gradient[i] = self.variables.sides[i] * self.variables.tube - residual
            self.everyone.set_prices(i)
        self.everyone.bar_padding()

    def descend(self, floor: float, most_work: float, owed_work: float, patience: float) -> int:
        """Go from a loaded gradient to a violation under `floor`, or the reading `most_work`.

        Say what follows.

        The factor may not follow before SMO's total work is `owed_work`.
        """
        self._survey()
        size = self.everyone.size
        first_steps = self.steps
        last_steps = 0
        following = CERTIFY
        while self.violation > floor and self.meter.work < most_work and following == CERTIFY:
            if self.meter.is_stopped() and (self.steps > 0 or self.meter.rounds >= self.meter.most_rounds):
                break
            self.meter.rounds += 1
            tolerance = max(0.9 * floor, min(_FIRST_TOLERANCE, self.violation / _ROUND_GAIN))
            most_steps = _FEWEST_STEPS + (self.steps - first_steps) // 3
            # Shrinking gathers each row that it uses, which pays only once SMO keeps returning to the same
            # ones.
            unsettled = self._list_unsettled() if last_steps > self.free + self.violators else size
            if 2 * unsettled + _FEWEST_SPARED < size:
                last_steps = self._step_on_unsettled(unsettled, most_steps, tolerance)
            else:
                last_steps = self._take_steps(self.everyone, most_steps, tolerance)
                self.costs.by_steps += last_steps * work_of_a_step(self.everyone.stride)
                if last_steps == 0:
                    break
            self._survey()
            if self.costs.outlasts_patience(patience, self.free, self.far_violators):
                following = OTHER_START
            elif self.costs.by_steps >= owed_work and self.costs.factor_pays(self.free, self.violators):
                following = FACTOR
        self.variables.intercept -= self.level
        self.variables.balance()
        return following

    def cancel_excess(self, excess: float, rounding: float) -> None:
        """Take this much from Σ β, by moving one at a time the variables that gain most by it."""
        direction = -1.0 if excess > 0 else 1.0
        left = abs(excess)
        while left > rounding:
            k = self.everyone.choose_to_move(direction)
            if k == ABSENT:
                return
            if self.everyone.slots[k] == ABSENT:
                self.rows.fetch(self.everyone, k, 0, self.steps)
            room = self._room(k, direction)
            move = min(room, left)
            self._move(self.everyone, k, direction, move, room)
            add_rough_multiple(
                direction * move, self.everyone.row(k), self.everyone.gradient, self.everyone.stride
            )
            self.meter.spend(work_of_a_step(self.everyone.stride))
            left -= move

    def _take_steps(self, working: WorkingSet, most_steps: int, tolerance: float) -> int:
        """Move one variable up and one down until no pair violates by more than `tolerance`. Count the steps.

        Without an intercept Σ β is free, and a step moves a single variable.
        """
        is_paired = self.variables.fit_intercept
        gradient = working.gradient
        diagonal = working.diagonal
        threshold = Single(tolerance if is_paired else tolerance / 2)
        level = middle = rise = fall = Single(0)
        risen = fallen = diagonal  # the rows of the last step, which the next pass adds to the gradient
        for steps in range(most_steps + 1):
            i = working.update_and_choose(rise, risen, fall, fallen, level)
            self.meter.spend(work_of_a_step(working.stride))
            # The padding is chosen only if the gradient has overflown, as an indefinite kernel can make it.
            if steps == most_steps or (self.meter.is_late and self._has_model()) or i >= working.size:
                return steps
            if is_paired:
                level = gradient[i] + working.rise_prices[i]
                if working.slots[i] == ABSENT:
                    self.rows.fetch(working, i, middle, self.steps)
                j = working.choose_partner(i, level, threshold)
                slope = gradient[j] - working.fall_prices[j] - level
                curvature = diagonal[i] + diagonal[j] - 2 * working.row(i)[j]
                middle = level + slope * Single(0.5)
            else:
                i = j = working.choose_single(threshold)
                slope = working.violation(i, 0)
                curvature = diagonal[i]
            if not slope > threshold or j >= working.size:
                return steps
            while working.slots[j] == ABSENT or working.slots[i] == ABSENT:
                missing = j if working.slots[j] == ABSENT else i
                working.pinned = i + j - missing
                self.rows.fetch(working, missing, middle, self.steps)
            risen = working.row(i)
            fallen = working.row(j)

            rises = is_paired or gradient[i] < 0
            falls = is_paired or gradient[i] > 0
            up = self._room(working.members[i], 1.0) if rises else inf
            down = self._room(working.members[j], -1.0) if falls else inf
            move = min(float(slope) / max(float(curvature), _FLAT), up, down)
            if rises:
                self._move(working, i, 1.0, move, up)
            if falls:
                self._move(working, j, -1.0, move, down)
            rise = Single(move if rises else 0.0)
            fall = Single(move if falls else 0.0)
            self.steps += 1
        return most_steps

    def _has_model(self) -> bool:
        moves = self.steps * (1 + self.variables.fit_intercept)
        return moves >= _LATE_MOVES or (moves > 0 and self.meter.work > _LATE_WORK)

    def _room(self, i: int, direction: float) -> float:
        """Return how far variable i can move before it meets a bound, or the objective's kink at zero."""
        value = self.variables.dual[i]
        if direction * value < 0:
            return abs(value)
        return self.variables.high[i] - value if direction > 0 else value - self.variables.low[i]

    def _move(self, working: WorkingSet, k: int, direction: float, move: float, room: float) -> None:
        i = working.members[k]
        dual = self.variables.dual
        if dual[i] == 0:
            working.gradient[k] += (direction - self.variables.sides[i]) * self.variables.tube
            self.variables.sides[i] = direction
        if move < _WHOLE_ROOM * room:
            dual[i] += direction * move
        elif direction * dual[i] < 0:
            dual[i] = 0
        else:
            dual[i] = self.variables.high[i] if direction > 0 else self.variables.low[i]
        working.set_prices(k)

    def _survey(self) -> None:
        size = self.everyone.size
        gradient = self.everyone.gradient
        rise_prices = self.everyone.rise_prices
        fall_prices = self.everyone.fall_prices
        lowest = Single(inf)
        highest = Single(-inf)
        total = 0.0
        free = 0
        for k in range(size):
            lowest = min(lowest, gradient[k] + rise_prices[k])
            highest = max(highest, gradient[k] - fall_prices[k])
            is_free = rise_prices[k] + fall_prices[k] == 0
            total += gradient[k] * Single(is_free)
            free += is_free
        level = total / free if free else (float(lowest) + highest) / 2
        self.violation = float(highest) - lowest
        if not self.variables.fit_intercept:
            level = 0.0
            self.violation = 2 * max(highest, -lowest)
        self.level = level if abs(level) < BARRED / 4 else 0.0
        rough_level = Single(self.level)
        violating = far = far_below = 0
        total = 0.0
        for k in range(size):
            violation = self.everyone.violation(k, rough_level)
            violating += violation >= 0
            far += violation > Single(_FAR)
            far_below += (violation > Single(_FAR)) & (gradient[k] < rough_level)
            total += max(Single(0), violation)
        self.free = free
        self.violators = violating - free
        self.far_violators = 2 * min(far_below, far - far_below)
        self.mean_violation = total / max(violating, 1)
        self.meter.spend(2.0 * size)

    def _list_unsettled(self) -> int:
        """Make them the members of their working set, and count them."""
        count = 0
        for k in range(self.everyone.size):
            self.unsettled.members[count] = k
            count += self.everyone.violation(k, self.level) > -_NEAR * self.mean_violation
        return count

    def _step_on_unsettled(self, count: int, most_steps: int, tolerance: float) -> int:
        """Their rows borrow the end of the cache, and the other gradients catch up afterwards."""
        size = self.everyone.size
        members = self.unsettled.members
        gradient = self.everyone.gradient
        work = self.meter.work
        self.rows.lend_cache(self.unsettled, count)
        copy(self.variables.dual, self.changes, size)
        for k in range(count):
            self.unsettled.gradient[k] = gradient[members[k]]
            self.unsettled.set_prices(k)
        self.unsettled.bar_padding()

        steps = self._take_steps(self.unsettled, most_steps, tolerance)
        for i in range(size):
            self.changes[i] = self.variables.dual[i] - self.changes[i]
            self.sums[i] = gradient[i]
        self.rows.add_rows(self.changes, self.sums)
        for k in range(count):
            self.sums[members[k]] = self.unsettled.gradient[k]
            self.everyone.set_prices(members[k])
        for i in range(size):
            gradient[i] = self.sums[i]
        self.costs.by_steps += self.meter.work - work
        return steps
