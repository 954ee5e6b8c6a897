"""Exact kernel values, one tile at a time, and their weighted sums."""

from typing import Any

import numpy as np

from svmcurves._solver.native.meter import Meter
from svmcurves._solver.native.prelude import Doubles, Indices, Memory, Numbers, dot, entry, gil, nogil
from svmcurves._solver.native.vectors import add_multiple, copy, copy_indices, decay, horner, inner_products

# Where kernel values come from. The first two are for polynomials and the RBF kernel.
DENSE = 0
SPARSE = 1
MATRIX = 2
PYTHON = 3
# As in `RowPairs`: a distance that cancels between two rows far from the centre is computed again.
_FAR = 4
_CANCELLED = 16
_WORTH_MOMENTS = 3e5  # work; below it, Python's overhead eats what the moments save
_WORTH_THREADS = 2e7
_MOMENT_COST = 0.15  # the work of one product in a sum through moments


class SparseRows:
    """Rows as CSR lists them, with the scratch for their products."""

    entries: Doubles
    columns: Numbers
    starts: Indices
    spread: Doubles  # a row made dense, and zeros between uses
    spans: Numbers  # for each column, where its links start and end; zeros between uses
    link_places: Numbers  # a tile's entries, sorted by column
    link_values: Doubles

    def __init__(self, memory: Memory, host: Any) -> None:
        source = host.gram.source
        width = host.gram.X.shape[1] if source.form == SPARSE else 0
        links = 1 + min(len(source.entries), host.side * host.gram.longest_row)
        self.entries = memory.doubles(source.entries)
        self.columns = memory.numbers(source.columns)
        self.starts = memory.indices(source.starts)
        self.spread = memory.doubles(np.zeros(width))
        self.spans = memory.numbers(np.zeros(2 * width, np.int32))
        self.link_places = memory.numbers(np.empty(links, np.int32))
        self.link_values = memory.new_doubles(links)

    def spread_out(self, row: int, factor: float) -> None:
        for at in range(self.starts[row], self.starts[row + 1]):
            self.spread[self.columns[at]] += factor * self.entries[at]

    def times_spread(self, row: int) -> float:
        total = 0.0
        for at in range(self.starts[row], self.starts[row + 1]):
            total += self.entries[at] * self.spread[self.columns[at]]
        return total

    def clear(self, row: int) -> float:
        """Zero the row's columns of `spread`, and return the sum of their squares."""
        total = 0.0
        for at in range(self.starts[row], self.starts[row + 1]):
            total += self.spread[self.columns[at]] * self.spread[self.columns[at]]
            self.spread[self.columns[at]] = 0
        return total

    def products(self, rows: Indices, height: int, others: Indices, width: int, out: Doubles) -> None:
        """The `others`' entries are first sorted by column, so that only entries that meet cost anything."""
        starts = self.starts
        columns = self.columns
        places = self.link_places
        values = self.link_values
        for j in range(width):
            for at in range(starts[others[j]], starts[others[j] + 1]):
                self.spans[2 * columns[at] + 1] += 1
        taken = 1
        for j in range(width):
            for at in range(starts[others[j]], starts[others[j] + 1]):
                span = self.spans[2 * columns[at] :]
                if span[0] == 0:  # the column's first entry, so the end still holds the count
                    span[0] = taken
                    taken += span[1]
                    span[1] = span[0]
                places[span[1]], values[span[1]] = j, self.entries[at]
                span[1] += 1
        for i in range(height):
            products = out[i * width :]
            for j in range(width):
                products[j] = 0
            for at in range(starts[rows[i]], starts[rows[i] + 1]):
                span = self.spans[2 * columns[at] :]
                own = self.entries[at]
                for link in range(span[0], span[1]):
                    products[places[link]] += own * values[link]
        for j in range(width):
            for at in range(starts[others[j]], starts[others[j] + 1]):
                self.spans[2 * columns[at]] = self.spans[2 * columns[at] + 1] = 0


class Tiles:
    """One thread's means of computing kernel values.

    Most fields are those of `Source`, which explains them.
    """

    memory: Memory
    meter: Meter
    sparse: SparseRows
    form: int
    cost: float
    lengths: Doubles
    rounding: float
    dimension: float
    X: Doubles
    width: int  # of dense rows, and otherwise 0
    centre: Doubles
    coefficients: Doubles
    degree: int  # −1 if the kernel is no polynomial
    moment_count: float
    gamma: float
    squares: Doubles
    matrix: Doubles
    matrix_stride: int
    places: Indices
    unit: float
    # The present problem's whole matrix, which takes the place of the source while it is `held`.
    room: Doubles  # for that matrix, and then for the active set
    room_cells: int
    held: int  # its rows, or 0
    held_places: Indices  # of each of the Gram operator's rows in it
    side: int  # the most rows or columns of a tile
    values: Doubles  # the last tile
    left: Doubles  # its rows' inputs
    right: Doubles  # its columns' inputs
    asked: Indices  # [rows or columns, place]: what Python is asked for
    # A sum: totals += K[targets, sources] · weights.
    sources: Indices
    weights: Doubles
    targets: Indices
    totals: Doubles

    def __init__(self, host: Any, room_cells: int) -> None:
        source = host.gram.source
        memory = self.memory = Memory()
        self.meter = Meter(host)
        self.sparse = SparseRows(memory, host)
        self.form = source.form
        self.cost = source.cost
        self.lengths = memory.doubles(source.lengths)
        self.rounding = source.rounding
        self.dimension = source.dimension
        self.X = memory.doubles(source.X)
        self.width = len(source.centre)
        self.centre = memory.doubles(source.centre)
        self.coefficients = memory.doubles(source.coefficients)
        self.degree = len(source.coefficients) - 1
        self.moment_count = source.moment_count
        self.gamma = source.gamma
        self.squares = memory.doubles(source.squares)
        self.matrix = memory.doubles(source.matrix)
        self.matrix_stride = source.matrix.shape[1]
        self.places = memory.indices(source.places)
        self.unit = source.unit
        self.room = memory.new_doubles(room_cells)
        self.room_cells = room_cells
        self.held = 0
        self.held_places = memory.new_indices(len(source.lengths) if room_cells else 0)
        self.side = host.side
        self.values = memory.doubles(host.tile)
        self.left = memory.new_doubles(self.side * max(self.width, 1))
        self.right = memory.new_doubles(self.side * max(self.width, 1))
        self.asked = memory.indices(host.asked)
        self.sources = memory.indices(host.terms.sources)
        self.weights = memory.doubles(host.terms.weights)
        self.targets = memory.indices(host.terms.targets)
        self.totals = memory.doubles(host.terms.totals)

    def is_looked_up(self) -> bool:
        return self.held > 0 or self.form == MATRIX

    def value_work(self) -> float:
        return 1.0 if self.held else self.cost

    def hold(self, rows: Indices, size: int) -> None:
        """Compute the problem's whole matrix from its upper half, and look all further values up in it."""
        if 3 * size * size > self.room_cells or self.is_looked_up():
            return
        if self.fill_rows(rows, size, rows, size, self.room, True):
            for i in range(size):
                self.held_places[rows[i]] = i
            self.held = size

    def compute(self, rows: Indices, height: int, columns: Indices, width: int) -> None:
        """values ← K[rows, columns]."""
        self.meter.spend(self.value_work() * height * width)
        if self.is_looked_up():
            self._look_up(rows, height, columns, width)
            return
        if self.form == PYTHON:
            copy_indices(rows, self.asked, height)
            copy_indices(columns, self.asked[self.side :], width)
            with gil:
                self.meter.host.fill_tile(height, width)
            return
        if self.form == DENSE:
            self._gather(rows, height, self.left)
            self._gather(columns, width, self.right)
            inner_products(self.left, height, self.right, width, self.width, self.values)
        else:
            self.sparse.products(rows, height, columns, width, self.values)
        if self.degree > 0:
            horner(self.values, height * width, self.coefficients, self.degree)
        else:
            self._to_distances(rows, height, columns, width)
            decay(self.values, height * width)

    def fill_rows(
        self, rows: Indices, height: int, columns: Indices, width: int, out: Doubles, is_symmetric: bool
    ) -> bool:
        """out ← K[rows, columns]. If it `is_symmetric`, the columns begin with the rows. False if late."""
        side = min(self.side, height // 4 + 32) if is_symmetric else self.side
        for strip in range((height + side - 1) // side):
            top = strip * side
            tall = min(side, height - top)
            if top and self.meter.is_late:
                return False
            for block in range(strip if is_symmetric else 0, (width + side - 1) // side):
                left = block * side
                wide = min(side, width - left)
                self.compute(rows[top:], tall, columns[left:], wide)
                for i in range(tall):
                    copy(self.values[i * wide :], out[(top + i) * width + left :], wide)
                for j in range(min(side, height - left) if is_symmetric and left > top else 0):
                    mirrored = out[(left + j) * width + top :]
                    for i in range(tall):
                        mirrored[i] = self.values[i * wide + j]
        return True

    def add_sum(self, sources: int, targets: int, is_symmetric: bool) -> None:
        """If the sum `is_symmetric`, the targets are the sources, and each value serves both."""
        work = self.value_work() * sources * targets / (2 if is_symmetric else 1)
        by_moments = _MOMENT_COST * self.moment_count * (sources + targets)
        if self.degree == 1 and not self.is_looked_up():
            self._add_linear_sum(sources, targets)
        elif by_moments + _WORTH_MOMENTS < work:
            with gil:
                self.meter.host.add_by_moments(sources, targets)
            self.meter.spend(by_moments + _WORTH_MOMENTS)
        elif work > _WORTH_THREADS and not self.is_looked_up():
            with gil:
                self.meter.host.add_in_parts(sources, targets, is_symmetric)
            self.meter.spend(work)
        else:
            self.add_strips(sources, targets, is_symmetric, 0, 1)

    def add_strips(self, sources: int, targets: int, is_symmetric: bool, part: int, parts: int) -> None:
        """Add the part of the sum that one in every `parts` strips of targets gives."""
        side = self.side
        top = part * side
        while top < targets:
            tall = min(side, targets - top)
            for block in range(top // side if is_symmetric else 0, (sources + side - 1) // side):
                left = block * side
                wide = min(side, sources - left)
                self.compute(self.targets[top:], tall, self.sources[left:], wide)
                for i in range(tall):
                    row = self.values[i * wide :]
                    self.totals[top + i] += dot(row, self.weights[left:], wide)
                    if is_symmetric and left > top:
                        add_multiple(self.weights[top + i], row, self.totals[left:], wide)
            top += parts * side

    def _add_linear_sum(self, sources: int, targets: int) -> None:
        """Go through the weight of each column."""
        is_dense = self.form == DENSE
        combined = self.left
        constant = 0.0
        for k in range(self.width):
            combined[k] = 0
        for k in range(sources):
            constant += self.coefficients[0] * self.weights[k]
            if is_dense:
                add_multiple(self.weights[k], self.X[self.sources[k] * self.width :], combined, self.width)
            else:
                self.sparse.spread_out(self.sources[k], self.weights[k])
        for k in range(targets):
            row = self.targets[k]
            product = (
                dot(self.X[row * self.width :], combined, self.width)
                if is_dense
                else self.sparse.times_spread(row)
            )
            self.totals[k] += constant + self.coefficients[1] * product
        for k in range(0 if is_dense else sources):
            self.sparse.clear(self.sources[k])
        self.meter.spend(4 * self.cost * (sources + targets))

    def _look_up(self, rows: Indices, height: int, columns: Indices, width: int) -> None:
        matrix = self.room if self.held else self.matrix
        places = self.held_places if self.held else self.places
        stride = self.held if self.held else self.matrix_stride
        unit = 1.0 if self.held else self.unit
        picks = self.asked
        for j in range(width):
            picks[j] = places[columns[j]]
        for i in range(height):
            known = matrix[places[rows[i]] * stride :]
            values = self.values[i * width :]
            for j in range(width):
                values[j] = unit * known[picks[j]]

    def _gather(self, rows: Indices, count: int, out: Doubles) -> None:
        centre = self.centre
        for i in range(count):
            own = self.X[rows[i] * self.width :]
            gathered = out[i * self.width :]
            for k in range(self.width):
                gathered[k] = own[k] - centre[k]

    def _to_distances(self, rows: Indices, height: int, columns: Indices, width: int) -> None:
        """Replace each product of centred rows with gamma times their squared distance."""
        squares = self.right
        gamma = self.gamma
        for j in range(width):
            squares[j] = self.squares[columns[j]]
        for i in range(height):
            values = self.values[i * width :]
            own = self.squares[rows[i]]
            for j in range(width):
                values[j] = own + squares[j] - 2 * gamma * values[j]
            for j in range(width if own > _FAR else 0):
                if not _CANCELLED * values[j] > own + squares[j]:
                    values[j] = gamma * self._squared_distance(rows[i], columns[j])

    def _squared_distance(self, first: int, second: int) -> float:
        if self.form == SPARSE:
            self.sparse.spread_out(first, 1.0)
            self.sparse.spread_out(second, -1.0)
            return self.sparse.clear(first) + self.sparse.clear(second)
        steps = self.left
        for k in range(self.width):
            steps[k] = self.X[first * self.width + k] - self.X[second * self.width + k]
        return dot(steps, steps, self.width)


@entry
def add_part(host: Any, sources: int, targets: int, is_symmetric: bool, part: int, parts: int) -> None:
    tiles = Tiles(host, 0)
    with nogil:
        tiles.add_strips(sources, targets, is_symmetric, part, parts)
