"""Correcting a model's probabilities by how they fared on held-out rows.

A machine's own probabilities come from folds that share its preparation and its settings, so on a wide table
they are too sure. Coupling many pairs of classes makes them too unsure.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from svmcurves._core.types import Floats, Indices

_MOST_CELLS = 200_000  # rows times classes; they fix two numbers well enough
_LEAST = 1e-14  # a probability whose powers are still above zero
_MOST_DOUBT = 0.98  # the rest keeps the rows' ranking
_POWER_RANGE = -1.5, 2.5  # of its logarithm, which is taken to scatter by 1 about 0


@dataclass(frozen=True, eq=False)
class Calibration:
    """The chances are raised to a `power`, and then mixed with the classes' `shares` by the `doubt`."""

    shares: Floats
    power: float
    doubt: float

    @classmethod
    def of(cls, chances: Floats, truth: Indices, shares: Floats) -> "Calibration":
        """A row whose class its fold had never seen says nothing about a model that has seen them all."""
        rows = np.flatnonzero(chances[np.arange(len(truth)), truth] > 0)
        least_doubt = 1 / (len(rows) + 2)  # so many rows cannot prove a smaller risk
        rows = rows[:: chances.size // _MOST_CELLS + 1]
        chances = chances[rows]
        right = np.arange(len(rows)), truth[rows]

        def loss(values: Floats) -> float:
            found = cls(shares, np.exp(values[0]), values[1])(chances)
            return float(values[0] ** 2 / 2 - np.log(found[right]).sum())

        log_power, doubt = minimize(loss, [0, 0.1], bounds=[_POWER_RANGE, (least_doubt, _MOST_DOUBT)]).x
        # Rounded, so that the last bits of the machine's sums change nothing.
        return cls(shares, float(f"{np.exp(log_power):.3g}"), float(f"{doubt:.2g}"))

    def __call__(self, chances: Floats) -> Floats:
        sharpened = np.maximum(chances, _LEAST) ** self.power
        sharpened /= sharpened.sum(axis=1, keepdims=True)
        return (1 - self.doubt) * sharpened + self.doubt * self.shares
