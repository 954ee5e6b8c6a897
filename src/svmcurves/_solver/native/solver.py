"""The solver from the top: start, certify, and improve by whichever finish is cheaper."""

from math import inf, sqrt
from typing import Any

from svmcurves._solver.native.active_set import ActiveSet
from svmcurves._solver.native.costs import Costs
from svmcurves._solver.native.fields import Fields
from svmcurves._solver.native.judge import REPORT_CELLS, Judge
from svmcurves._solver.native.meter import Meter
from svmcurves._solver.native.prelude import Memory, entry, nogil
from svmcurves._solver.native.rough_rows import RoughRows
from svmcurves._solver.native.smo import FACTOR, OTHER_START, Smo
from svmcurves._solver.native.statuses import (
    CERTIFIED,
    INDEFINITE,
    ITERATION_LIMIT,
    MEMORY_LIMIT,
    ROUNDING,
    SETTLED,
    SMALL,
    SMALL_GAP,
    TIME_LIMIT,
    UNSOLVED,
)
from svmcurves._solver.native.tiles import Tiles
from svmcurves._solver.native.variables import Variables

_FIRST_VIOLATION = 5e-4  # about LIBSVM's tolerance, so the first certificate is usually one to settle for
_LOOSEST_VIOLATION = 1e-2
_FIRST_SHIFT = 1e-12  # makes a singular matrix factorable; the null directions then run to a bound
_LAST_SHIFT = 1e-4  # covers a matrix from single precision; one that needs more is indefinite
_SHIFT_GROWTH = 100  # after a breakdown, so that four more tries reach the last shift
_SINGLE_DIGITS = 1e-5  # the most by which SMO can cut the violation before its gradient is rounding
_HOPELESS_ROUNDING = 1e-5  # of a field; the precise path must take over
_HOPELESS_BOUND = 1e10  # a hard margin is then under 1e-5 of a row's length
_MISLED = 1e-5  # of the dual objective; if SMO loses this much, single precision has misled it
_STALLS = 4  # rounds without progress after which a method is given up
# A round has made progress if it cuts the gap or the violation to this share.
_GAP_GAIN = 0.7
_VIOLATION_GAIN = 0.3
_DEGENERATE_GAP = 10  # times the fair one; with most rows on the margin, even LIBSVM's gap is 30 times that
_DEGENERATE_WORK = 4  # times its estimate: there the active set swaps members many times
_JUST_FAIR = 0.8  # of the fair violation; with most rows on the margin, half of it can cost twice as much
_OVERSHOOT = 0.2  # SMO aims this far below the gap, since another certificate costs more than its steps


class Start:
    """What SMO needs, for one after another of some problems whose variables lie side by side."""

    whole: Variables
    variables: Variables  # of the present problem
    tiles: Tiles
    meter: Meter
    costs: Costs
    rows: RoughRows
    smo: Smo
    fields: Fields

    def __init__(self, host: Any, problems: Any, duals: Any, may_factor: bool) -> None:
        self.whole = Variables(problems, duals)
        self.variables = Variables(problems, duals)
        self.variables.lengths = self.variables.memory.new_doubles(host.size)
        self.variables.sides = self.variables.memory.new_doubles(host.size)
        self.tiles = Tiles(host, host.room_cells)
        self.meter = self.tiles.meter
        self.costs = Costs(self.variables, self.tiles, may_factor)
        self.rows = RoughRows(self.costs, host.gram.rough_for(problems.fit_intercept), host.size, host.cache)
        self.smo = Smo(self.rows, host.size)
        self.fields = Fields(self.rows, host.size)

    def begin(self, start: int, end: int, is_definite: bool) -> None:
        """Turn to the problem that has these of all the variables."""
        self.variables.become_part(self.whole, start, end)
        total = 0.0
        for i in range(end - start):
            self.variables.lengths[i] = self.tiles.lengths[self.variables.rows[i]]
            total += sqrt(self.variables.lengths[i])
        root = total / (end - start)  # a mean that outliers hardly move
        self.variables.typical_diagonal = (root * root) * (root * root) if total else 1.0
        self.variables.intercept = 0.0
        self.variables.balance()
        self.tiles.held = self.smo.steps = 0
        self.meter.reserve = self.costs.by_steps = self.costs.by_factor = 0.0
        self.costs.is_definite = is_definite
        self.costs.has_factor = False
        self.rows.reset()
        self.fields.reset()


class Solver:
    start: Start
    variables: Variables
    meter: Meter
    costs: Costs
    smo: Smo
    fields: Fields
    found: Judge  # the last certificate
    active_set: ActiveSet
    # As in `Aims`.
    gap: float
    fair_gap: float
    fair_violation: float
    may_refine: bool
    # The best that the certificates have shown, and how many in a row each finish has failed to better.
    best_shortfall: float
    best_violation: float
    best_bound: float
    factor_stalls: int
    step_stalls: int
    # The last certificate's free variables, and the others that violate the KKT conditions.
    free: int
    violators: int

    def __init__(self, host: Any, problems: Any, duals: Any, aims: Any) -> None:
        self.start = Start(host, problems, duals, aims.may_factor)
        self.variables = self.start.variables
        self.meter = self.start.meter
        self.costs = self.start.costs
        self.smo = self.start.smo
        self.fields = self.start.fields
        self.found = self.fields.judge
        self.active_set = ActiveSet(self.fields, host.size)
        self.gap = aims.gap
        self.fair_gap = aims.fair_gap
        self.fair_violation = aims.fair_violation
        self.may_refine = aims.may_refine

    def optimize(self, patience: float) -> int:
        """Solve the present problem, and return its status. Work on the meter is that of another start."""
        self.active_set.discard_factor()
        self.active_set.factor.shift = _FIRST_SHIFT
        self.best_shortfall = self.best_violation = inf
        self.best_bound = -inf
        self.factor_stalls = self.step_stalls = 0
        self.costs.by_steps = self.meter.work
        if self.meter.work > 0:
            return self._finish(True)
        self.fields.update_rough()
        self.smo.load_gradient(self.fields.rough)
        floor = min(max(self.gap, _FIRST_VIOLATION), _LOOSEST_VIOLATION)
        following = self.smo.descend(floor, self.costs.longest_descent(), 0.0, patience)
        if following == OTHER_START and not self.meter.is_stopped():
            return UNSOLVED
        return self._finish(following == FACTOR)

    def _finish(self, uses_factor: bool) -> int:
        allowance = inf
        quota = self.costs.factor_quota()
        while True:
            self.fields.assess()
            is_definite = self.costs.is_definite
            is_accurate = self.found.violation <= self.fair_violation
            is_certified = self.found.gap <= self.gap and is_definite
            if is_accurate and (self._shortfall() <= self._finishing_gap() or not is_definite):
                return CERTIFIED if is_definite else INDEFINITE

            has_stalled = self._note_progress(uses_factor)
            self._count_unsettled()
            fits = self.costs.factor_fits(self.free)
            can_factor = fits and self.costs.may_factor and is_definite and self.factor_stalls < _STALLS
            # Rounding that stops the factor would stop SMO too.
            can_step = self.may_refine and max(self.step_stalls, self.factor_stalls) < _STALLS
            is_stuck = (has_stalled and is_certified) or self._is_hopeless() or not (can_factor or can_step)
            if is_stuck or self.meter.is_stopped():
                return CERTIFIED if is_certified else self._cause_of_stop(fits)

            if uses_factor:
                uses_factor = can_factor and (self.meter.work < quota or not can_step)
            else:
                uses_factor = can_factor and (
                    has_stalled or not can_step or self.costs.factor_pays(self.free, self.violators)
                )
                quota = self.costs.factor_quota()
            if is_accurate and self._is_fair():
                allowance = min(allowance, self.costs.finishing_allowance())
                finish_work = self.costs.factor_work(self.free, self.violators) if uses_factor else 0.0
                finish_work *= _DEGENERATE_WORK if self.found.gap > self.fair_gap else 1
                if self.meter.work + finish_work > allowance:
                    return CERTIFIED if is_certified else SETTLED
            elif self.meter.work > allowance:  # a finish that was cut short has lost the accuracy
                uses_factor = not can_step
                if can_step:
                    self._regain_accuracy()
                    continue
                allowance = inf
            if uses_factor:
                self._by_factor(min(allowance, quota) if can_step else allowance)
            else:
                self._by_steps(allowance, self.costs.by_factor / 2 if can_factor else inf)

    def _by_factor(self, most_work: float) -> None:
        before = self.meter.work
        self.meter.reserve = self.start.tiles.value_work() * self.free * self.found.count
        if not self.active_set.optimize(self.found.rounding, most_work):
            self.active_set.factor.shift *= _SHIFT_GROWTH
            self.best_bound = -inf  # a breakdown is no stall
            self.costs.is_definite = self.active_set.factor.shift < 2 * _LAST_SHIFT
        self.costs.by_factor += self.meter.work - before

    def _by_steps(self, most_work: float, owed_work: float) -> None:
        """Run SMO from the exact gradient. The gap falls about as the violation does."""
        self.active_set.discard_factor()
        floor = self.fair_violation / 2
        if self.costs.is_definite:
            floor = self.found.violation * min(_OVERSHOOT * self._finishing_gap() / self._shortfall(), 0.1)
            if self.found.gap <= self.fair_gap and self.found.violation > self.fair_violation:
                floor = max(floor, _JUST_FAIR * self.fair_violation)  # the allowance counts only from there
        floor = max(floor, _SINGLE_DIGITS * self.found.violation)
        self.smo.load_gradient(self.fields.exact)
        self.smo.descend(floor, min(most_work, self.costs.longest_descent()), owed_work, inf)

    def _regain_accuracy(self) -> None:
        self.active_set.discard_factor()
        self.smo.load_gradient(self.fields.exact)
        floor = min(self.fair_violation, self.found.violation) / 4
        self.smo.descend(floor, self.costs.longest_descent(), inf, inf)

    def _note_progress(self, by_factor: bool) -> bool:
        """Enter the certificate in the record. True if the finish that led to it has stalled."""
        shortfall = self._shortfall()
        bound = self.found.bound
        noise = 1e-13 * abs(bound) + self.found.rounding * self.found.rounding / self.start.tiles.rounding
        has_gained = shortfall < _GAP_GAIN * self.best_shortfall
        has_gained |= 0 < self.found.violation < _VIOLATION_GAIN * self.best_violation
        if by_factor:  # the gap can wander while an active set climbs
            has_gained |= bound > self.best_bound + noise
            self.factor_stalls = 0 if has_gained else self.factor_stalls + 1
        else:
            has_gained |= self.best_bound == -inf
            self.step_stalls = 0 if has_gained else self.step_stalls + 1
            if not bound >= max(self.best_bound, 0.0) * (1 - _MISLED):
                self.step_stalls = _STALLS
        self.best_shortfall = min(self.best_shortfall, shortfall)
        self.best_violation = min(self.best_violation, self.found.violation)
        self.best_bound = max(self.best_bound, bound)
        return not has_gained

    def _count_unsettled(self) -> None:
        self.free = self.violators = 0
        for k in range(self.found.count):
            i = self.found.among[k]
            if self.variables.is_free(i):
                self.free += 1
            else:
                self.violators += self.fields.violation(i) > 0

    def _is_fair(self) -> bool:
        """Whether the gap is one to settle for.

        At half of LIBSVM's violation, it is about half of LIBSVM's.
        """
        is_ahead = self.found.violation <= self.fair_violation / 2
        return self.found.gap <= self.fair_gap * (_DEGENERATE_GAP if is_ahead else 1)

    def _finishing_gap(self) -> float:
        return min(self.gap, SMALL_GAP) if self.variables.size <= SMALL else self.gap

    def _shortfall(self) -> float:
        """A hard margin's gap is that of a multiple of the model, so the model's own margins count too."""
        return max(self.found.gap, self.found.violation / 10) if self.variables.is_hard() else self.found.gap

    def _is_hopeless(self) -> bool:
        has_diverged = (
            self.variables.is_hard() and self.found.bound * self.variables.typical_diagonal > _HOPELESS_BOUND
        )
        return has_diverged or not self.found.rounding < max(_HOPELESS_ROUNDING, self.fair_gap)

    def _cause_of_stop(self, factor_fits: bool) -> int:
        if self.meter.is_stopped():
            return TIME_LIMIT if self.meter.is_late else ITERATION_LIMIT
        if not self.costs.is_definite:
            return INDEFINITE
        if self.found.gap <= self.fair_gap:
            return SETTLED
        return ROUNDING if factor_fits else MEMORY_LIMIT


@entry
def solve_each(host: Any, problems: Any, duals: Any, aims: Any, ledger: Any) -> None:
    """Optimize the ledger's unsolved problems, in place. Nonzero dual values are a warm start."""
    solver = Solver(host, problems, duals, aims)
    memory = Memory()
    starts = memory.indices(ledger.starts)
    patience = memory.doubles(ledger.patience)
    start_work = memory.doubles(ledger.start_work)
    statuses = memory.indices(ledger.statuses)
    rounds = memory.indices(ledger.rounds)
    certificates = memory.doubles(ledger.certificates)
    count: int = len(ledger.statuses)
    is_definite: bool = aims.is_definite
    with nogil:
        for k in range(count):
            if statuses[k] != UNSOLVED or patience[k] == 0:
                continue
            solver.start.begin(starts[k], starts[k + 1], is_definite)
            solver.meter.rounds = rounds[k]
            solver.meter.work = start_work[k]
            statuses[k] = solver.optimize(patience[k])
            rounds[k] = solver.meter.rounds
            if statuses[k] != UNSOLVED:
                solver.found.report(certificates[k * REPORT_CELLS :])
