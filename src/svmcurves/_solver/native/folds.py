"""Cross-validation by SMO alone: a loose fit to all rows, from which each fold starts.

A held-out row keeps its variable, with both bounds at zero. SMO then keeps its field up to date for free.
"""

from math import inf, sqrt
from typing import Any

from svmcurves._solver.native.costs import ROUGH_COST
from svmcurves._solver.native.fields import Fields
from svmcurves._solver.native.meter import Meter
from svmcurves._solver.native.prelude import Doubles, Indices, entry, nogil
from svmcurves._solver.native.smo import OTHER_START, Smo
from svmcurves._solver.native.solver import Start
from svmcurves._solver.native.statuses import ITERATION_LIMIT, SETTLED, UNSOLVED
from svmcurves._solver.native.variables import AT_BOUND, Variables
from svmcurves._solver.native.vectors import copy

_SINGLE_ROUNDING = 1e-7  # of a kernel value, relative to its rows' lengths


class Folds:
    """The last fields are those of `FoldLedger`, which explains them."""

    start: Start
    variables: Variables
    meter: Meter
    smo: Smo
    fields: Fields
    low: Doubles  # a fold's bounds
    high: Doubles
    count: int
    problem_count: int
    row_count: int  # of the Gram operator
    starts: Indices
    patience: Doubles
    shares: Doubles
    tolerance: float
    duals: Doubles
    values: Doubles
    intercepts: Doubles

    def __init__(self, host: Any, problems: Any, duals: Any, ledger: Any) -> None:
        self.start = Start(host, problems, duals, False)
        self.variables = self.start.variables
        self.meter = self.start.meter
        self.smo = self.start.smo
        self.fields = self.start.fields
        memory = self.variables.memory
        self.low = memory.new_doubles(host.size)
        self.high = memory.new_doubles(host.size)
        self.count, self.row_count = ledger.shares.shape
        self.problem_count = len(ledger.patience)
        self.starts = memory.indices(ledger.starts)
        self.patience = memory.doubles(ledger.patience)
        self.shares = memory.doubles(ledger.shares)
        self.tolerance = ledger.tolerance
        self.duals = memory.doubles(ledger.duals)
        self.values = memory.doubles(ledger.values)
        self.intercepts = memory.doubles(ledger.intercepts)

    def solve(self, k: int) -> int:
        """Solve the folds of problem k, and return their status."""
        first = self.starts[k]
        self.start.begin(first, self.starts[k + 1], True)
        self.meter.work = 0.0
        self.meter.rounds = 0
        most_work = self.count * self.patience[k]
        if not self._fit_all_rows(most_work):
            return UNSOLVED
        status = SETTLED
        intercept = self.variables.intercept
        self.variables.low = self.low
        self.variables.high = self.high
        for fold in range(self.count):
            own = fold * self.start.whole.size + first
            self.variables.dual = self.duals[own:]
            self.variables.intercept = intercept
            self.meter.rounds = 0
            self._seed(first, self.shares[fold * self.row_count :])
            self._converge(most_work, inf, self.values[own:])
            self.intercepts[fold * self.problem_count + k] = self.variables.intercept
            if self.meter.work >= most_work:
                return UNSOLVED
            if self.meter.is_stopped():
                status = ITERATION_LIMIT
        return status

    def _fit_all_rows(self, most_work: float) -> bool:
        """Leave its fields as the exact ones. False if SMO is too slow, or single precision too coarse."""
        size = self.variables.size
        dual = self.variables.dual
        support = 0
        for i in range(size):
            support += dual[i] != 0
        if ROUGH_COST * self.start.tiles.cost * support * size > most_work:
            return False
        self.fields.update_rough()
        self._rescale()
        self.smo.load_gradient(self.fields.rough)
        if not self._converge(most_work / 2, most_work / 4, self.fields.exact):
            return False
        terms = 0.0
        for i in range(size):
            self.fields.exact[i] -= self.variables.intercept
            term = dual[i] * self.smo.everyone.diagonal[i]
            terms += term * term
        return _SINGLE_ROUNDING * sqrt(terms) < self.tolerance

    def _rescale(self) -> None:
        """Go to the multiple of the start that has the best dual objective within the bounds."""
        dual = self.variables.dual
        fields = self.fields.rough
        linear = quadratic = 0.0
        factor = inf
        for i in range(self.variables.size):
            if dual[i] != 0:
                linear += dual[i] * self.variables.targets[i] - self.variables.tube * abs(dual[i])
                quadratic += dual[i] * fields[i]
                factor = min(
                    factor, (self.variables.high[i] if dual[i] > 0 else self.variables.low[i]) / dual[i]
                )
        if quadratic > 0:
            factor = min(factor, max(linear, 0.0) / quadratic)
        factor = factor if factor < inf else 0.0
        for i in range(self.variables.size):
            fields[i] *= factor
            dual[i] = _within(factor * dual[i], self.variables.low[i], self.variables.high[i])

    def _seed(self, first: int, shares: Doubles) -> None:
        """Give the fold its bounds, and as its start the nearest that they allow to the fit to all rows."""
        size = self.variables.size
        whole = self.start.whole.dual[first:]
        excess = total = 0.0
        for i in range(size):
            share = shares[self.variables.rows[i]]
            self.low[i] = share * self.start.whole.low[first + i] if share else 0.0
            self.high[i] = share * self.start.whole.high[first + i] if share else 0.0
            self.variables.dual[i] = _within(whole[i], self.low[i], self.high[i])
            excess += self.variables.dual[i]
            total += abs(whole[i])
        copy(whole, self.fields.rough_counted, size)
        copy(self.fields.exact, self.fields.rough, size)
        self.fields.update_rough()
        self.smo.load_gradient(self.fields.rough)
        if self.variables.fit_intercept:
            self.smo.cancel_excess(excess, (1 - AT_BOUND) * total)

    def _converge(self, most_work: float, patience: float, values: Doubles) -> bool:
        """Descend, and read each field with its intercept off the gradient. False if that took too long."""
        before = self.variables.intercept
        following = self.smo.descend(self.tolerance, most_work, inf, patience)
        for i in range(self.variables.size):
            residual = self.variables.sides[i] * self.variables.tube - self.smo.everyone.gradient[i]
            values[i] = self.variables.targets[i] - residual + (self.variables.intercept - before)
        return following != OTHER_START and self.meter.work < most_work


def _within(value: float, low: float, high: float) -> float:
    return high if value > high * AT_BOUND else low if value < low * AT_BOUND else value


@entry
def solve_each_fold(host: Any, problems: Any, duals: Any, ledger: Any) -> int:
    """`duals` hold a start in any units, and end as the fits to all rows.

    The status is UNSOLVED as soon as a problem proves better left to the general solver.
    """
    folds = Folds(host, problems, duals, ledger)
    status: int = SETTLED
    with nogil:
        for k in range(folds.problem_count):
            own = folds.solve(k)
            status = max(status, own)
            if status == UNSOLVED:
                break
    return status
