"""The duality gap: a proof of how far a solution's objective can be from the optimum."""

from math import inf, isinf, isnan, sqrt
from typing import Any

import numpy as np

from svmcurves._solver.native.prelude import Doubles, Indices, entry
from svmcurves._solver.native.variables import Variables

_FLAT = 1e-12  # of the costs' total; a smaller slope of the loss is rounding
# No rescaling can bring a function back inside a tube whose cost is infinite, so this much is forgiven.
_HARD_TUBE_SLACK = 1e-9
_LEEWAY = 1e-13  # a margin's shortfall that counts as rounding, however exact its field
REPORT_CELLS = 8


class Judge:
    """It looks only at the variables `among`. The caller vouches that the rest are zero and have no loss."""

    variables: Variables
    fields: Doubles
    among: Indices
    count: int
    knots: Doubles  # this and the next are scratch
    costs: Doubles
    # The last certificate. certificate.py explains these.
    squared_norm: float
    objective: float
    bound: float
    gap: float
    violation: float
    rounding: float
    worst_rounding: float

    def __init__(self, variables: Variables, fields: Any, among: Any) -> None:
        self.variables = variables
        self.fields = variables.memory.doubles(fields)
        self.among = variables.memory.indices(among)
        self.count = len(among)
        self.knots = variables.memory.new_doubles(2 * self.count)
        self.costs = variables.memory.new_doubles(2 * self.count)

    def report(self, cells: Doubles) -> None:
        """Write the certificate in the order of `Certificate`."""
        cells[0] = self.variables.intercept
        cells[1] = self.squared_norm
        cells[2] = self.objective
        cells[3] = self.bound
        cells[4] = self.gap
        cells[5] = self.violation
        cells[6] = self.rounding
        cells[7] = self.worst_rounding

    def certify(self, rounding: float) -> None:
        """The fields' own rounding counts against the solution, so cancellation cannot pass as optimality.

        `rounding` is that of one kernel value, relative to the two rows' lengths.
        """
        dual = self.variables.dual
        lengths = self.variables.lengths
        intercept = self.variables.intercept
        largest = 1e-300
        for k in range(self.count):
            largest = max(largest, abs(dual[self.among[k]]) * lengths[self.among[k]])
        squares = squared_norm = linear = imbalance = support = support_length = worst = 0.0
        rising = falling = -inf if self.variables.fit_intercept else 0.0
        for k in range(self.count):
            i = self.among[k]
            term = dual[i] * lengths[i] / largest
            squares += term * term
            squared_norm += dual[i] * self.fields[i]
            linear += dual[i] * self.variables.targets[i] - self.variables.tube * abs(dual[i])
            imbalance += dual[i]
            support += dual[i] != 0
            support_length += lengths[i] * (dual[i] != 0)
            worst = max(worst, lengths[i] / max(abs(self.fields[i] + intercept), 1.0))
            residual = self.variables.residual(i, self.fields[i])
            rising = max(rising, self.variables.rising_slope(i, residual))
            falling = max(falling, self.variables.falling_slope(i, residual))
        terms = largest * sqrt(squares)  # the size of the sum that each field is, before it cancels
        error = rounding * terms
        self.bound = linear - squared_norm / 2 - abs(intercept * imbalance)
        self.squared_norm = max(squared_norm, 0.0)
        self.objective = self.primal_objective(error)
        self.gap = gap_between(self.objective, self.bound)
        if 0 < self.objective < inf:
            self.gap += error * terms / self.objective
        self.violation = rising + falling
        self.rounding = error * support_length / max(support, 1.0)
        self.worst_rounding = error * worst

    def primal_objective(self, error: float) -> float:
        """Return that of (w, b) or, if lower, of the multiple that lifts every margin below its cost to 1.

        With a large cost, a margin that falls short by rounding alone would outweigh everything else. So a
        shortfall of that size may be lifted, and a hard margin's always. The objective is then the model's
        own. Each field is taken to be off by `error` times its row's length, in the worse direction.
        """
        targets = self.variables.targets
        low = self.variables.low
        high = self.variables.high
        tube = self.variables.tube
        best = inf
        divisor = lowest = 1.0
        leeway = _LEEWAY
        for _ in range(2):
            loss = 0.0
            for k in range(self.count):
                i = self.among[k]
                value = self.fields[i] + self.variables.intercept
                doubt = error * self.variables.lengths[i]
                if isnan(value - doubt):
                    return inf
                leeway = max(leeway, 20 * doubt)
                if isinf(low[i]) and isinf(high[i]):
                    doubt -= _HARD_TUBE_SLACK
                under = (targets[i] - tube) * divisor - (value - doubt)
                over = (value + doubt) - (targets[i] + tube) * divisor
                loss += high[i] * under if under > 0 and high[i] != 0 else 0.0
                loss -= low[i] * over if over > 0 and low[i] != 0 else 0.0
                if low[i] == 0 and self.variables.dual[i] < high[i]:
                    lowest = min(lowest, value - doubt)
                if high[i] == 0 and self.variables.dual[i] > low[i]:
                    lowest = min(lowest, -value - doubt)
            best = min(best, (self.squared_norm / 2 / divisor + loss) / divisor)
            if not 1e-100 < lowest < 1 or (lowest < 1 - leeway and best < inf):
                break
            divisor = lowest
        return best

    def best_intercepts(self) -> tuple[float, float]:
        """Return the ends of the interval of intercepts with the least loss. LIBSVM takes its middle.

        The loss's slope rises by a row's cost at each knot, where that row meets an edge of the tube.
        """
        if not self.variables.fit_intercept:
            return 0.0, 0.0
        count = self._list_knots()
        slope = total = 0.0
        least = -inf
        most = inf
        for k in range(self.count):
            i = self.among[k]
            centre = self.variables.targets[i] - self.fields[i]
            if self.variables.high[i] != 0:
                least = max(least, centre - self.variables.tube)
            if self.variables.low[i] != 0:
                most = min(most, centre + self.variables.tube)
            slope -= self.variables.high[i]
            total += self.variables.high[i] - self.variables.low[i]
        if least <= most or isinf(total):  # no row need have a loss, or none may
            return min(least, most), max(least, most)
        turn, slope = self._turning_knot(count, slope, _FLAT * total)
        following = inf
        for k in range(self._list_knots()):
            if self.knots[k] == turn:
                slope += self.costs[k]
            elif self.knots[k] > turn:
                following = min(following, self.knots[k])
        return turn, following if slope < _FLAT * total and following < inf else turn

    def _list_knots(self) -> int:
        count = 0
        for k in range(self.count):
            i = self.among[k]
            centre = self.variables.targets[i] - self.fields[i]
            self.knots[count], self.costs[count] = centre - self.variables.tube, self.variables.high[i]
            count += self.variables.high[i] != 0
            self.knots[count], self.costs[count] = centre + self.variables.tube, -self.variables.low[i]
            count += self.variables.low[i] != 0
        return count

    def _turning_knot(self, count: int, slope: float, flat: float) -> tuple[float, float]:
        """Select the knot at which the slope passes zero, in linear time. Also return the slope below it."""
        knots = self.knots
        costs = self.costs
        below = -inf
        above = inf
        while count:  # `slope` is the one just above `below`, and the knots that are left lie between the two
            pivot = knots[count // 2]
            passed = 0.0
            for k in range(count):
                passed += costs[k] * (knots[k] <= pivot)
            if slope + passed < -flat:
                slope += passed
                below = pivot
            else:
                above = pivot
            kept = 0
            for k in range(count):
                knot = knots[k]
                knots[kept], costs[kept] = knot, costs[k]
                kept += (knot > below) & (knot < above)
            count = kept if kept < count else 0  # a NaN would never be dropped
        return above, slope


def gap_between(objective: float, bound: float) -> float:
    if objective == 0 and bound == 0:  # a constant fits every row
        return 0.0
    return abs(objective - bound) / objective if 0 < objective < inf and abs(bound) < inf else inf


@entry
def relative_gap(objective: float, bound: float) -> float:
    return gap_between(objective, bound)


@entry
def certify(problem: Any, dual: Any, fields: Any, lengths: Any, rounding: float) -> Any:
    variables = Variables(problem, dual)
    variables.lengths = variables.memory.doubles(lengths)
    judge = Judge(variables, fields, np.arange(len(dual)))
    found = np.empty(REPORT_CELLS)
    least, most = judge.best_intercepts()
    variables.intercept = (least + most) / 2
    judge.certify(rounding)
    judge.report(variables.memory.doubles(found))
    return found.tolist()


@entry
def objective_of(problem: Any, dual: Any, values: Any, squared_norm: float) -> float:
    """Return the primal objective of a function whose values on the rows have no error."""
    variables = Variables(problem, np.ascontiguousarray(dual))
    judge = Judge(variables, np.ascontiguousarray(values), np.arange(len(dual)))
    variables.lengths = judge.fields
    judge.squared_norm = squared_norm
    return judge.primal_objective(0.0)
