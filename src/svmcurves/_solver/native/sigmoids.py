"""Platt's sigmoid for each pair of classes. There can be thousands of pairs."""

from math import exp, inf, log, sqrt
from typing import Any

import numpy as np

from svmcurves._solver.native.prelude import Doubles, Memory, dot, entry, nogil

_SIGNIFICANT = 1.92  # the gain in log-likelihood that a useless parameter passes once in 20 times
_NEWTON_STEPS = 100  # it takes under ten, unless the classes are far apart
_CONVERGED = 1e-13  # a step's promised gain, for each unit of weight


class Sigmoid:
    """Logistic regression of some targets on one column of values."""

    memory: Memory
    size: int
    values: Doubles
    targets: Doubles
    weights: Doubles
    slope: float
    offset: float

    def __init__(self, values: Any, targets: Any, weights: Any) -> None:
        self.memory = Memory()
        self.size = len(values)
        self.values = self.memory.doubles(values)
        self.targets = self.memory.doubles(targets)
        self.weights = self.memory.doubles(weights)

    def add_class(self, values: Doubles, counts: Doubles, size: int, is_later: bool) -> None:
        total = 0.0
        for row in range(size):
            total += counts[row]
        target = (total + 1 if is_later else 1.0) / (total + 2)  # it keeps the slope finite
        for row in range(size):
            self.values[self.size] = values[row]
            self.targets[self.size] = target
            self.weights[self.size] = counts[row]
            self.size += 1

    def fit(self) -> tuple[float, float]:
        """Return the slope and the offset.

        An offset makes the likeliest class differ from the prediction, so it is kept only where the rows
        demand it. A negative slope is noise, and would reverse the model's order.
        """
        total = variance = covariance = 0.0
        for i in range(self.size):
            total += self.weights[i]
        centre = dot(self.weights, self.values, self.size) / total
        share = dot(self.weights, self.targets, self.size) / total
        for i in range(self.size):
            variance += self.weights[i] / total * (self.values[i] - centre) * (self.values[i] - centre)
            covariance += self.weights[i] / total * (self.values[i] - centre) * (self.targets[i] - share)
        odds = log(share / (1 - share))
        if not covariance > 1e-12 * sqrt(variance):
            return 0.0, odds
        loss = self._newton(centre, covariance / variance * 4, odds, True)
        slope = self.slope
        offset = self.offset - slope * centre
        plain_loss = self._newton(0.0, slope, 0.0, False)
        if self.slope > 0 and plain_loss - loss < _SIGNIFICANT:
            return self.slope, 0.0
        return slope, offset

    def _newton(self, centre: float, slope: float, offset: float, has_offset: bool) -> float:
        """Fit the values less their `centre`, from a start. Return the log loss."""
        best = inf
        slope_step = slope
        offset_step = 0.0
        for _ in range(_NEWTON_STEPS):
            total = loss = by_slope = by_offset = slope_curvature = mixed = offset_curvature = 0.0
            for i in range(self.size):
                weight = self.weights[i]
                value = self.values[i] - centre
                field = slope * value + offset
                small = exp(-abs(field))
                miss = weight * ((1.0 if field > 0 else small) / (1 + small) - self.targets[i])
                curvature = weight * (small / ((1 + small) * (1 + small)) + 1e-14)
                total += weight
                loss += weight * (max(field, 0.0) + log(1 + small) - self.targets[i] * field)
                by_slope += miss * value
                by_offset += miss
                slope_curvature += curvature * value * value
                mixed += curvature * value
                offset_curvature += curvature
            if loss > min(
                best, total * (log(2.0) + _CONVERGED)
            ):  # too long a step, or a start worse than none
                slope_step, offset_step = slope_step / 2, offset_step / 2
                slope, offset = slope - slope_step, offset - offset_step
                continue
            best = loss
            coupling = mixed / offset_curvature * has_offset
            slope_step = -(by_slope - coupling * by_offset) / (slope_curvature - coupling * mixed)
            offset_step = -(by_offset + mixed * slope_step) / offset_curvature * has_offset
            if not -(slope_step * by_slope + offset_step * by_offset) > _CONVERGED * total:
                break
            slope, offset = slope + slope_step, offset + offset_step
        self.slope = slope
        self.offset = offset
        return best


@entry
def fit_sigmoid(values: Any, targets: Any, weights: Any) -> Any:
    sigmoid = Sigmoid(values, targets, weights)
    return sigmoid.fit()


@entry
def fit_sigmoids(own_values: Any, row_counts: Any, class_starts: Any) -> Any:
    """Return [slope or offset, pair], from [rival, row]: the values of the pairs of each row's own class.

    The rows are sorted by class, and `class_starts` are where each class begins and the last one ends.
    """
    classes: int = len(class_starts) - 1
    size: int = len(row_counts)
    pairs: int = classes * (classes - 1) // 2
    found = np.empty((2, pairs))
    sigmoid = Sigmoid(np.empty(size), np.empty(size), np.empty(size))
    sigmoids = sigmoid.memory.doubles(found)
    values = sigmoid.memory.doubles(own_values)
    counts = sigmoid.memory.doubles(row_counts)
    starts = sigmoid.memory.indices(class_starts)
    pair: int = 0
    with nogil:
        for first in range(classes):
            for second in range(first + 1, classes):
                sigmoid.size = 0
                at = starts[first]
                sigmoid.add_class(
                    values[(second - 1) * size + at :], counts[at:], starts[first + 1] - at, False
                )
                at = starts[second]
                sigmoid.add_class(values[first * size + at :], counts[at:], starts[second + 1] - at, True)
                sigmoids[pair], sigmoids[pairs + pair] = sigmoid.fit()
                pair += 1
    return found
