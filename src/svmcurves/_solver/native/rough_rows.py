"""Kernel rows in single precision, computed when SMO first needs them and kept while there is room."""

from math import sqrt
from typing import Any

from svmcurves._solver.native.costs import COSTLY_VALUE, ROUGH_COST, Costs
from svmcurves._solver.native.prelude import ABSENT, Doubles, Indices, Single, Singles, panel_product
from svmcurves._solver.native.tiles import DENSE, Tiles
from svmcurves._solver.native.variables import Variables
from svmcurves._solver.native.vectors import rough_decay, rough_horner
from svmcurves._solver.native.working_set import PADDING, WorkingSet

_CACHED_INPUTS = 100_000  # cells that stay in the processor's second cache, where a row at a time is quick
_STREAMED_INPUTS = 1_000_000  # and in its third, which is quick enough for narrow rows
_NARROW = 32  # columns
# A batched row's cost over a single one's: within that cache, and beyond.
_STREAMED_USE = 0.8
_LEAST_USE = 0.4
_LEAST_BATCH = 8  # rows; a matrix product, or sorting sparse entries, costs as much as that many single ones
_LEAST_VALUE = 1e-30  # smaller ones would be subnormal, and slow every product tenfold


class RoughRows:
    """The first fields are those of `RoughSource`, which explains them."""

    centre: Doubles
    width: int  # of the centre
    diagonal: Doubles
    errors: Doubles
    has_errors: bool
    shifts: Doubles
    has_shifts: bool
    matrix: Singles
    matrix_size: int
    factor: float
    most_batch: int

    variables: Variables
    tiles: Tiles
    costs: Costs
    everyone: WorkingSet
    cache: Singles
    cache_cells: int
    wanted: Indices  # this and the next two are scratch
    wanted_rows: Indices
    picked: Singles  # the inputs of the rows being computed

    def __init__(self, costs: Costs, source: Any, size: int, cache: Any) -> None:
        memory = costs.variables.memory
        self.centre = memory.doubles(source.centre)
        self.width = len(source.centre)
        self.diagonal = memory.doubles(source.diagonal)
        self.errors = memory.doubles(source.errors)
        self.has_errors = len(source.errors) > 0
        self.shifts = memory.doubles(source.shifts)
        self.has_shifts = len(source.shifts) > 0
        self.matrix = memory.singles(source.matrix)
        self.matrix_size = len(source.matrix)
        self.factor = source.factor
        self.most_batch = min(source.batch, costs.tiles.side)
        self.variables = costs.variables
        self.tiles = costs.tiles
        self.costs = costs
        self.everyone = WorkingSet(self.variables, size, (self.width + 2) * (size + PADDING))
        self.cache = memory.aligned(memory.singles(cache))
        self.cache_cells = len(cache) - PADDING
        self.wanted = memory.new_indices(size + 1)
        self.wanted_rows = memory.new_indices(self.most_batch)
        self.picked = memory.new_singles(self.most_batch * (self.width + 2))

    def reset(self) -> None:
        for i in range(self.variables.size):
            self.everyone.members[i] = i
        self.everyone.reset(self.variables.size, self.diagonal, self.cache, self.cache_cells)

    def lend_cache(self, few: WorkingSet, size: int) -> None:
        """Give a smaller working set the end of the cache."""
        few.reset(size, self.diagonal, self.cache, self.cache_cells)
        kept_cells = self.cache_cells - few.capacity * few.stride
        few.cache = self.cache[kept_cells:]
        self.everyone.evict(kept_cells // self.everyone.stride, self.everyone.capacity)

    def fetch(self, working: WorkingSet, k: int, level: Single, steps: int) -> None:
        """Bring in member k's row.

        If rows are cheaper in bulk, add those whose gradient is far from `level`.
        """
        self.wanted[0] = k
        if working.size < self.everyone.size and self.everyone.slots[working.members[k]] != ABSENT:
            _pick(
                self.everyone.row(working.members[k]),
                working.members,
                working.size,
                working.take_slots(self.wanted, 1),
            )
            self.tiles.meter.spend(working.size)
            return
        count = 1
        stretches = self._companions(working, level, steps)
        for stretch in range(stretches):  # the worst violator of each stretch, which needs no sorting
            best = ABSENT
            worst: Single = 0
            for j in range(stretch * working.size // stretches, (stretch + 1) * working.size // stretches):
                violation = working.violation(j, level)
                if violation > worst and working.slots[j] == ABSENT and j != k:
                    best, worst = j, violation
            self.wanted[count] = best
            count += best != ABSENT
        self._compute(working, self.wanted, count)

    def add_rows(self, weights: Doubles, total: Doubles) -> None:
        """total += K · weights, over all variables. It uses up the weights."""
        size = self.everyone.size
        unit = 0.0
        for i in range(size):
            unit = max(unit, abs(weights[i]))
        for computes in range(2 if unit else 0):  # cached rows go first, before new ones push them out
            count = 0
            for i in range(size):
                self.wanted[count] = i
                count += (weights[i] != 0) & ((computes == 1) | (self.everyone.slots[i] != ABSENT))
            batch = self._batch_size(self.everyone) if computes else size
            for number in range((count + batch - 1) // batch):
                group = self.wanted[number * batch :]
                members = min(batch, count - number * batch)
                if computes:
                    self._compute(self.everyone, group, members)
                for four in range((members + 3) // 4):
                    self._add_four(group[4 * four :], min(members - 4 * four, 4), weights, unit, total)
                self.tiles.meter.spend(0.25 * members * size)

    def _add_four(self, group: Indices, count: int, weights: Doubles, unit: float, total: Doubles) -> None:
        """Add up to four rows at once, since converting to double precision costs more than a product."""
        a = _use_up(weights[group[0] :], unit)
        b = _use_up(weights[group[1 % count] :], unit)
        c = _use_up(weights[group[2 % count] :], unit)
        d = _use_up(weights[group[count - 1] :], unit)
        first = self.everyone.row(group[0])
        second = self.everyone.row(group[1 % count])
        third = self.everyone.row(group[2 % count])
        fourth = self.everyone.row(group[count - 1])
        for k in range(self.everyone.size):
            total[k] += unit * (a * first[k] + b * second[k] + c * third[k] + d * fourth[k])

    def _companions(self, working: WorkingSet, level: Single, steps: int) -> int:
        """Return how many further rows to compute with a missing one. First hold the matrix, if that pays."""
        if self._batch_size(working) == 1 and (
            self.matrix_size > 0 or self.tiles.value_work() < COSTLY_VALUE
        ):
            return 0
        support = violators = 0
        for j in range(self.everyone.size):
            support += self.variables.dual[j] != 0
            violators += (self.variables.dual[j] == 0) & (self.everyone.violation(j, level) > 0)
        if self.costs.holding_pays_for_rows(support, violators, self.width > 0):
            self.tiles.hold(self.variables.rows, self.variables.size)
        # A batch pays only if enough of its rows become support vectors, as the rows so far show.
        least_use = _STREAMED_USE if 0 < self.width * working.size < _STREAMED_INPUTS else _LEAST_USE
        likely = int(min(support / least_use - self.everyone.computed, 0.25 * support))
        if working.computed > working.capacity and steps > support:  # they would push out rows as useful
            likely = 0
        if self.width:
            return min(self._batch_size(working) - 1, likely if likely >= 2 * _LEAST_BATCH else 0)
        return min(self._batch_size(working) - 1, max(likely, 0) + _LEAST_BATCH)

    def _batch_size(self, working: WorkingSet) -> int:
        """A batch must leave the other row of a step in the cache."""
        is_quick = (
            0 < self.width * working.size < (_STREAMED_INPUTS if self.width < _NARROW else _CACHED_INPUTS)
        )
        if is_quick or self.tiles.is_looked_up() or self.matrix_size:
            return 1
        return max(min(self.most_batch, working.capacity // 4), 1)

    def _compute(self, working: WorkingSet, wanted: Indices, count: int) -> None:
        out = working.take_slots(wanted, count)
        if self.matrix_size:
            self._from_rough_matrix(working, wanted[0], out)
        elif self.tiles.held:
            self._from_held_matrix(working, wanted[0], out)
        elif self.tiles.form == DENSE and self.width:
            self._from_inputs(working, wanted, count, out)
        else:
            self._from_tiles(working, wanted, count, out)
        for k in range(count):
            out[k * working.stride + wanted[k]] = working.diagonal[wanted[k]]
        working.computed += count
        size = self.everyone.size
        self.tiles.meter.reserve = self.tiles.value_work() * min(self.everyone.computed, size) * size / 2

    def _from_rough_matrix(self, working: WorkingSet, k: int, out: Singles) -> None:
        held = self.matrix[working.rows[k] * self.matrix_size :]
        if working.is_in_order:
            for j in range(working.size):
                out[j] = held[j]
        else:
            _pick(held, working.rows, working.size, out)
        self._apply_kernel(out, working.stride, self.factor)
        self.tiles.meter.spend(working.size)

    def _from_held_matrix(self, working: WorkingSet, k: int, out: Singles) -> None:
        exact = self.tiles.room[working.members[k] * self.tiles.held :]
        if self.has_shifts:
            own = self.shifts[working.rows[k]]
            for j in range(working.size):
                out[j] = exact[working.members[j]] - own - self.shifts[working.rows[j]]
        elif working.size == self.everyone.size:
            for j in range(working.size):
                out[j] = _rounded(exact[j])
        else:
            for j in range(working.size):
                out[j] = _rounded(exact[working.members[j]])
        self.tiles.meter.spend(working.size)

    def _from_tiles(self, working: WorkingSet, wanted: Indices, count: int, out: Singles) -> None:
        side = self.tiles.side
        for k in range(count):
            self.wanted_rows[k] = working.rows[wanted[k]]
        for block in range((working.size + side - 1) // side):
            left = block * side
            wide = min(side, working.size - left)
            self.tiles.compute(self.wanted_rows, count, working.rows[left:], wide)
            for k in range(count):
                exact = self.tiles.values[k * wide :]
                rough = out[k * working.stride + left :]
                for j in range(wide):
                    rough[j] = _rounded(exact[j])

    def _from_inputs(self, working: WorkingSet, wanted: Indices, count: int, out: Singles) -> None:
        """With two more columns, one product gives the RBF kernel's |x|² + |y|² − 2 x·y."""
        is_rbf = self.tiles.degree < 0
        width = self.width + 2 * is_rbf
        scale = sqrt(self.tiles.gamma) * (-2 if is_rbf else 1)
        if not working.has_inputs:
            self._gather_inputs(working, width)
        for k in range(count):
            row = working.rows[wanted[k]]
            own = self.tiles.X[row * self.width :]
            picked = self.picked[k * width :]
            for c in range(self.width):
                picked[c] = (own[c] - self.centre[c]) * scale
            if is_rbf:
                picked[width - 2] = self.tiles.squares[row]
                picked[width - 1] = 1
        panel_product(self.picked, count, working.inputs, working.stride, width, out)
        self._apply_kernel(out, count * working.stride, 1.0)
        self.tiles.meter.spend(ROUGH_COST * self.tiles.cost * count * working.stride)

    def _gather_inputs(self, working: WorkingSet, width: int) -> None:
        """Transpose them, a panel of members at a time."""
        centre = self.centre
        scale = sqrt(self.tiles.gamma)
        for k in range(working.stride):
            own = self.tiles.X[working.rows[k] * self.width :]
            panel = working.inputs[k // PADDING * PADDING * width + k % PADDING :]
            for c in range(self.width):
                panel[c * PADDING] = (own[c] - centre[c]) * scale
            if width > self.width:
                panel[(width - 2) * PADDING] = 1
                panel[(width - 1) * PADDING] = self.tiles.squares[working.rows[k]]
        working.has_inputs = True

    def _apply_kernel(self, arguments: Singles, count: int, factor: float) -> None:
        if self.tiles.degree > 0:
            rough_horner(arguments, count, self.tiles.coefficients, self.tiles.degree)
        else:
            rough_decay(arguments, count, factor)


def _rounded(value: float) -> Single:
    return Single(value if abs(value) > _LEAST_VALUE else 0.0)


def _pick(row: Singles, places: Indices, count: int, out: Singles) -> None:
    for j in range(count):
        value = row[places[j]]
        out[j] = value if max(value, -value) > Single(_LEAST_VALUE) else Single(0)


def _use_up(weight: Doubles, unit: float) -> Single:
    share = Single(weight[0] / unit)
    weight[0] = 0
    return share
