"""A range around each predicted quantity, from the misses on held-out rows."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from svmcurves._core.types import Floats

COVERAGE = 0.9
_ROWS_FOR_A_KNOT = 150  # of which 15 lie outside, and fix its reach to about a tenth
_MOST_KNOTS = 5
_LEAST_REACH = 0.25  # of the mean miss, so that no line runs down to certainty
_MOST_ROWS = 5000  # that shape the reach


class Interval(NamedTuple):
    """The reach to either side is linear in the prediction between the knots."""

    knots: Floats
    reaches: Floats

    @classmethod
    def of(cls, predicted: Floats, truth: Floats) -> "Interval":
        """Fit the misses' quantile, and then scale it so that it is exact, as in conformal prediction."""
        misses = np.abs(truth - predicted)
        unit = float(misses.mean())
        count = int(np.clip(len(misses) // _ROWS_FOR_A_KNOT, 2, _MOST_KNOTS))
        knots = np.unique(np.quantile(predicted, np.linspace(0, 1, count)))
        if len(knots) == 1:
            knots = np.array([knots[0], knots[0] + abs(knots[0]) + 1])
        if not unit:
            return cls(knots, 0 * knots)
        rows = slice(None, None, len(misses) // _MOST_ROWS + 1)
        shape = _quantile_curve(knots, predicted[rows], misses[rows] / unit)
        ratios = np.sort(misses / np.interp(predicted, knots, shape))
        rank = min(math.ceil(COVERAGE * (len(ratios) + len(knots))), len(ratios))  # each knot used up a row
        return cls(knots, ratios[rank - 1] * shape)

    def __call__(self, predicted: Floats) -> Floats:
        """Return [row, 2] from a column."""
        bounds: Floats = predicted + np.interp(predicted, self.knots, self.reaches) * np.array([-1, 1])
        return bounds


def _quantile_curve(knots: Floats, predicted: Floats, misses: Floats) -> Floats:
    """Return the values at the knots with the least pinball loss, whose kink is rounded off."""
    hats = np.column_stack([np.interp(predicted, knots, unit) for unit in np.eye(len(knots))])

    def loss(values: Floats) -> tuple[float, Floats]:
        excess = misses - hats @ values
        rounded = np.hypot(excess, _LEAST_REACH)
        total = np.sum(rounded / 2 + (COVERAGE - 0.5) * excess)
        return float(total), -(excess / rounded / 2 + COVERAGE - 0.5) @ hats

    start = np.full(len(knots), max(np.quantile(misses, COVERAGE), _LEAST_REACH))
    return np.asarray(minimize(loss, start, jac=True, bounds=[(_LEAST_REACH, None)] * len(knots)).x)
