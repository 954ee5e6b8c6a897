"""Platt's sigmoid for each pair of classes. It is compiled, since there can be thousands of pairs."""

import math

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.jit import compiled, inner

_SIGNIFICANT = 1.92  # the gain in log-likelihood that a useless parameter passes once in 20 times
_NEWTON_STEPS = 100  # it takes under ten, unless the classes are far apart
_CONVERGED = 1e-13  # a step's promised gain, for each unit of weight


@compiled
def fit_sigmoids(values: Floats, counts: Floats, starts: Indices) -> Floats:
    """[slope or offset, pair], from [rival, row]: the values of the pairs of each row's own class.

    The rows are sorted by class, and `starts` are where each class begins and the last one ends.
    """
    classes, pair = len(starts) - 1, 0
    sigmoids = np.empty((2, classes * (classes - 1) // 2))
    own_values, targets, weights = np.empty(len(counts)), np.empty(len(counts)), np.empty(len(counts))
    for first in range(classes):
        for second in range(first + 1, classes):
            size = 0
            for own, rival in ((first, second - 1), (second, first)):
                total = 0.0
                for row in range(starts[own], starts[own + 1]):
                    total += counts[row]
                target = (total + 1 if own == second else 1.0) / (total + 2)  # it keeps the slope finite
                for row in range(starts[own], starts[own + 1]):
                    own_values[size], targets[size], weights[size] = values[rival, row], target, counts[row]
                    size += 1
            found = fit_sigmoid(own_values[:size], targets[:size], weights[:size])
            sigmoids[0, pair], sigmoids[1, pair] = found
            pair += 1
    return sigmoids


@inner
def fit_sigmoid(values: Floats, targets: Floats, weights: Floats) -> tuple[float, float]:
    """The slope and the offset.

    An offset makes the likeliest class differ from the prediction, so it is kept only where the rows
    demand it. A negative slope is noise, and would reverse the model's order.
    """
    total = centre = share = variance = covariance = 0.0
    for i in range(len(values)):
        total += weights[i]
        centre += weights[i] * values[i]
        share += weights[i] * targets[i]
    centre, share = centre / total, share / total
    for i in range(len(values)):
        variance += weights[i] / total * (values[i] - centre) ** 2
        covariance += weights[i] / total * (values[i] - centre) * (targets[i] - share)
    spread, odds = math.sqrt(variance), math.log(share / (1 - share))
    if not covariance > 1e-12 * spread:
        return 0.0, odds
    slope, offset, loss = _newton(values, targets, weights, centre, covariance / variance * 4, odds, True)
    plain_slope, _, plain_loss = _newton(values, targets, weights, 0.0, slope, 0.0, False)
    if plain_slope > 0 and plain_loss - loss < _SIGNIFICANT:
        return plain_slope, 0.0
    return slope, offset - slope * centre


@inner
def _newton(
    values: Floats,
    targets: Floats,
    weights: Floats,
    centre: float,
    slope: float,
    offset: float,
    has_offset: bool,
) -> tuple[float, float, float]:
    """Logistic regression on values less their `centre`, from a start. The last result is its log loss."""
    best, slope_step, offset_step = math.inf, slope, 0.0
    for _ in range(_NEWTON_STEPS):
        total = loss = by_slope = by_offset = slope_curvature = mixed = offset_curvature = 0.0
        for i in range(len(values)):
            value = values[i] - centre
            field = slope * value + offset
            small = math.exp(-abs(field))
            miss = weights[i] * ((1.0 if field > 0 else small) / (1 + small) - targets[i])
            curvature = weights[i] * (small / (1 + small) ** 2 + 1e-14)
            total += weights[i]
            loss += weights[i] * (max(field, 0.0) + math.log(1 + small) - targets[i] * field)
            by_slope += miss * value
            by_offset += miss
            slope_curvature += curvature * value * value
            mixed += curvature * value
            offset_curvature += curvature
        if loss > min(
            best, total * (math.log(2) + _CONVERGED)
        ):  # too long a step, or a start worse than none
            slope_step, offset_step = slope_step / 2, offset_step / 2
            slope, offset = slope - slope_step, offset - offset_step
            continue
        best, coupling = loss, mixed / offset_curvature * has_offset
        slope_step = -(by_slope - coupling * by_offset) / (slope_curvature - coupling * mixed)
        offset_step = -(by_offset + mixed * slope_step) / offset_curvature * has_offset
        if not -(slope_step * by_slope + offset_step * by_offset) > _CONVERGED * total:
            break
        slope, offset = slope + slope_step, offset + offset_step
    return slope, offset, best
