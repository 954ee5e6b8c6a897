"""What the two finishes cost, and so when the solver takes which.

The unit is the meter's. The coefficients within an estimate were fitted to timings of the code it describes.
"""

from math import sqrt

from svmcurves._solver.native.tiles import Tiles
from svmcurves._solver.native.variables import Variables

ROOM_A_MEMBER = 2.5  # times the squared capacity: the factor, and rows against a pool half as large again
COSTLY_VALUE = 7  # work; SMO may convert dearer values from a held matrix, rather than compute them roughly
ROUGH_COST = 0.45  # of a kernel value in single precision, over an exact one's
_FINISH_OVER_START = 2.0  # what an exact finish may cost once the fit is as accurate as was promised
_FREE_WORK = 2e5  # it is less than Python's share of the smallest fit
_FEW_ROWS = 100  # a problem this small needs most of its rows in any case
_TELLING_SUPPORT = 0.15  # of the rows; until SMO has found this many, its violators say little
_WORTH_HOLDING = 0.35  # of the rows: a half matrix's values, less what the finish saves by it
_WORTH_HOLDING_OVER_ROUGH = 0.5  # the same where rows could be had in single precision
_STEP_A_VARIABLE = 0.45  # the work of an SMO step on one variable, in vectorized single precision
_STEP_OVERHEAD = 60  # that of the rest of a step
_FACTOR_PATIENCE = 6  # times the work so far; the estimate of an active set's work is seldom off by more
_CRAWLING_FREE = 2.0  # times the features, which bound an optimum's; on separable rows SMO stays below this
_CRAWLING_FAR = 0.03  # of the rows; with fewer far from their margin, the active set can soon take over
_OVERDUE = 4  # times the patience; SMO gets this long where nothing shows that it will be slow
_CRAWLING_TRIAL = 0.1  # of the patience: SMO's first free variables often outnumber the features for a while
_SHORTEST_TRIAL = 0.02  # of the patience: before that, every row is far from its margin


def work_of_a_step(stride: int) -> float:
    """Of one SMO step, which is two passes over its working set."""
    return _STEP_A_VARIABLE * stride + _STEP_OVERHEAD


class Costs:
    variables: Variables
    tiles: Tiles
    may_factor: bool  # tests forbid one of the two finishes, to run the other
    is_definite: bool  # as far as is known; otherwise the aim is a stationary point
    has_factor: bool  # whether the active set has one to go on with
    by_steps: float  # the work so far of SMO, or of another start
    by_factor: float  # and of the active set

    def __init__(self, variables: Variables, tiles: Tiles, may_factor: bool) -> None:
        self.variables = variables
        self.tiles = tiles
        self.may_factor = may_factor

    def holding_pays_for_rows(self, support: int, violators: int, has_rough: bool) -> bool:
        """Whether to hold the whole matrix while SMO is still finding the support vectors.

        By symmetry it costs half of all rows. That pays once most of them seem set to become support vectors.
        """
        size = self.variables.size
        if has_rough and self.tiles.value_work() < COSTLY_VALUE:
            return False
        if size <= _FEW_ROWS and not has_rough:
            return True
        worth = _WORTH_HOLDING_OVER_ROUGH if has_rough else _WORTH_HOLDING
        return support > _TELLING_SUPPORT * size and support + 0.5 * violators > worth * size

    def holding_pays_for_fields(self, support: int, free: int) -> bool:
        """Whether to hold it for the first exact fields, and for the finish's passes over the free rows."""
        size = float(self.variables.size)
        cost = self.tiles.value_work()
        is_summed_cheaply = self.tiles.moment_count < size * self.tiles.width / 4
        values = support * (0.5 * support + 1.3 * free)
        return (
            not self.has_factor
            and not is_summed_cheaply
            and values * (cost - 1) > size * size * (0.55 * cost + 0.7)
        )

    def finishing_allowance(self) -> float:
        """Return the meter's reading at which a fit that is accurate enough now should stop."""
        return (1 + _FINISH_OVER_START) * self.tiles.meter.work + _FREE_WORK

    def longest_descent(self) -> float:
        """Return the reading at which SMO pauses for a certificate, so that no fit can run forever."""
        return (
            3 * self.tiles.meter.work
            + 1e8
            + 50 * self.tiles.value_work() * self.variables.size * self.variables.size
        )

    def factor_quota(self) -> float:
        """Return the reading at which an active set that is slower than its estimate gives SMO a turn."""
        return _FACTOR_PATIENCE * self.tiles.meter.work + 1e6

    def largest_factor(self) -> int:
        return int(sqrt((self.tiles.room_cells - self.tiles.held * self.tiles.held) / ROOM_A_MEMBER))

    def factor_size(self, free: int) -> int:
        """More members than features would add nothing but null directions."""
        return int(min(float(free), self.tiles.dimension + self.variables.fit_intercept))

    def factor_fits(self, free: int) -> bool:
        return self.factor_size(free) + 8 < self.largest_factor()

    def factor_work(self, free: int, violators: int) -> float:
        """Of the active set from here: its kernel rows, its factor, and an update for each change."""
        size = float(self.factor_size(free))
        cost = self.tiles.value_work()
        pool = min(1.3 * size + 60 + 3 * violators, float(self.variables.size))
        changes = violators + (free - size) + 0.03 * size + 2
        building = 0.0 if self.has_factor else size * size * size / 60
        return building + size * pool * cost + changes * (size * (0.5 * size + 50) + pool * cost)

    def factor_pays(self, free: int, violators: int) -> bool:
        """SMO would need about twice its work so far, and a further certificate, to reach the same gap."""
        is_possible = self.may_factor and self.is_definite and self.factor_fits(free)
        return (
            is_possible and self.factor_work(free, violators) < 2 * self.by_steps + 50 * self.variables.size
        )

    def outlasts_patience(self, patience: float, free: int, far_violators: int) -> bool:
        """Whether SMO is set to cost more than another start, whose cost is the `patience`.

        Each row that is still far from its margin takes a kernel row. With more free variables than features
        as well, SMO is crawling along null directions.
        """
        work = self.tiles.meter.work
        size = self.variables.size
        ahead = far_violators * size * (0.3 * self.tiles.value_work() + 0.4)
        is_crawling = free > _CRAWLING_FREE * self.tiles.dimension and far_violators > _CRAWLING_FAR * size
        is_dear = ahead > patience or (is_crawling and work > _CRAWLING_TRIAL * patience)
        return work > _OVERDUE * patience or (is_dear and work > _SHORTEST_TRIAL * patience)
