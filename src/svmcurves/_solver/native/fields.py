"""Keeping the fields K·β exact wherever they matter, and certifying them.

A row that is not a support vector, and clears its margin by more than single precision's worst error, adds
nothing to either objective. Its exact field is never computed.
"""

from math import inf

import numpy as np

from svmcurves._solver.native.judge import Judge
from svmcurves._solver.native.prelude import Doubles, Indices
from svmcurves._solver.native.rough_rows import RoughRows
from svmcurves._solver.native.tiles import Tiles
from svmcurves._solver.native.variables import Variables

# A field is not tracked, awaits an update, or has had it.
_UNTRACKED = 0
_BEHIND = 1
CURRENT = 2
_NEAR = 0.05  # rows this near the margin are tracked too, since the finish may need them
_MOST_DRIFT = 0.25  # of a fresh sum's squared terms; updates this large would add to its rounding
_MOST_SCREENED = 0.7  # of the rows; if more are tracked in any case, rough fields spare too few


class Fields:
    variables: Variables
    tiles: Tiles
    rows: RoughRows
    judge: Judge  # it lists the tracked variables
    exact: Doubles  # on those, as of the dual values `counted`
    counted: Doubles
    states: Indices
    drift: float  # the squared size of the changes that were added to them
    rough: Doubles  # on all variables, as of the dual values `rough_counted`
    rough_counted: Doubles
    rough_total: float  # Σ |change| √K over the changes that were added to them
    changes: Doubles  # this and the next are scratch
    places: Indices

    def __init__(self, rows: RoughRows, size: int) -> None:
        memory = rows.variables.memory
        self.variables = rows.variables
        self.tiles = rows.tiles
        self.rows = rows
        self.judge = Judge(self.variables, np.empty(size), np.empty(size, np.int64))
        self.exact = self.judge.fields
        self.counted = memory.new_doubles(size)
        self.states = memory.new_indices(size)
        self.rough = memory.new_doubles(size)
        self.rough_counted = memory.new_doubles(size)
        self.changes = memory.new_doubles(size)
        self.places = memory.new_indices(size)

    def reset(self) -> None:
        for i in range(self.variables.size):
            self.counted[i] = self.rough_counted[i] = self.rough[i] = 0.0
        self.judge.count = 0
        self.drift = self.rough_total = 0.0

    def assess(self) -> None:
        """Bring the fields and the intercept up to date, and leave their certificate with the judge."""
        size = self.variables.size
        dual = self.variables.dual
        lengths = self.variables.lengths
        terms = 0.0
        support = free = 0
        for i in range(size):
            self.changes[i] = dual[i] - self.counted[i]
            self.counted[i] = dual[i]
            self.drift += (self.changes[i] * lengths[i]) * (self.changes[i] * lengths[i])
            terms += (dual[i] * lengths[i]) * (dual[i] * lengths[i])
            support += dual[i] != 0
            free += self.variables.is_free(i)
        if self.judge.count and self.drift <= _MOST_DRIFT * terms:
            self._add(self.changes)
        else:
            self.judge.count = 0
            self.drift = 0.0
            for i in range(size):
                self.states[i] = _UNTRACKED
            if self.rows.costs.holding_pays_for_fields(support, free):
                self.tiles.hold(self.variables.rows, size)

        # Rough fields pay if the support vectors' rows are at hand, and they spare a good share of the rows.
        has_rows = 0 < self.rows.everyone.computed <= self.rows.everyone.capacity and self.rows.has_errors
        is_screened = has_rows and max(support, self.judge.count) < _MOST_SCREENED * size
        if is_screened:
            self.update_rough()
        lowest = self.variables.intercept - _NEAR
        highest = self.variables.intercept + _NEAR
        self._track_doubtful(lowest, highest, self.rough_total if is_screened else inf)
        while True:
            least, most = self.judge.best_intercepts()
            is_covered = self.judge.count == size or lowest <= least <= most <= highest
            if is_covered or not self._track_doubtful(least, most, self.rough_total):
                break
        for k in range(self.judge.count):
            self.states[self.judge.among[k]] = _BEHIND
        self.variables.intercept = (least + most) / 2
        self.tiles.meter.spend(5.0 * size + 25.0 * self.judge.count)
        self.judge.certify(self.tiles.rounding)

    def update_rough(self) -> None:
        for i in range(self.variables.size):
            self.changes[i] = self.variables.dual[i] - self.rough_counted[i]
            self.rough_counted[i] = self.variables.dual[i]
            self.rough_total += abs(self.changes[i]) * self.variables.lengths[i]
        self.rows.add_rows(self.changes, self.rough)

    def violation(self, i: int) -> float:
        """Return that of a tracked variable."""
        return self.variables.violation(i, self.variables.residual(i, self.exact[i]))

    def _track_doubtful(self, least: float, most: float, total: float) -> bool:
        """Track the rows that may have a loss at an intercept in this range. True if there were new ones.

        `total` is Σ |β| √K, which bounds what rough values can do to a field.
        """
        before = self.judge.count
        for i in range(self.variables.size):
            if self.states[i] != _UNTRACKED:
                continue
            if total < inf:
                self.exact[i] = self.rough[i]
                residual = self.variables.targets[i] - self.rough[i]
                slack = self.variables.tube - total * self.rows.errors[self.variables.rows[i]]
                cannot_rise = (self.variables.high[i] == 0) | (residual - least < slack)
                cannot_fall = (self.variables.low[i] == 0) | (most - residual < slack)
                if (self.variables.dual[i] == 0) & cannot_rise & cannot_fall:
                    continue
            self.states[i] = _BEHIND
            self.exact[i] = 0.0
            self.judge.among[self.judge.count] = i
            self.judge.count += 1
        if self.judge.count > before:
            self._add(self.variables.dual)
        return self.judge.count > before

    def _add(self, weights: Doubles) -> None:
        """Add K · weights to the fields that are behind.

        Where sources are among them, that part is symmetric.
        """
        sources = 0
        is_symmetric = True
        for i in range(self.variables.size):
            if weights[i] != 0:
                self.tiles.sources[sources] = self.variables.rows[i]
                self.tiles.weights[sources] = weights[i]
                sources += 1
                is_symmetric &= self.states[i] == _BEHIND
        if is_symmetric:
            self._add_block(weights, sources, True)
        self._add_block(weights, sources, False)

    def _add_block(self, weights: Doubles, sources: int, only_sources: bool) -> None:
        targets = 0
        for i in range(self.variables.size):
            if self.states[i] == _BEHIND and (weights[i] != 0 or not only_sources):
                self.tiles.targets[targets] = self.variables.rows[i]
                self.tiles.totals[targets] = 0.0
                self.places[targets] = i
                targets += 1
        if sources and targets:
            self.tiles.add_sum(sources, targets, only_sources)
        for k in range(targets):
            self.exact[self.places[k]] += self.tiles.totals[k]
            self.states[self.places[k]] = CURRENT
