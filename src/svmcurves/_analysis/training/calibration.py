"""Correcting a model's probabilities by how they fared on held-out rows.

A machine's own probabilities come from folds that share its preparation and its settings, so on a wide table
they are too sure. Coupling many pairs of classes makes them too unsure.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from svmcurves._core.types import Floats, Indices

_MOST_CELLS = 200_000  # rows times classes; they fix two numbers well enough
_LEAST = 1e-14  # a probability whose logarithm is still finite
_POWER_RANGE = -4.0, 2.5  # of its logarithm
_PRIOR_SPREADS = np.array([1.0, 0.5])  # of that logarithm and of the tilt; they matter for a few dozen rows


@dataclass(frozen=True, eq=False)
class Calibration:
    """p ∝ share^(1 + tilt) × (chance / share)^power, so a power of 0 gives each class its share."""

    shares: Floats
    power: float
    tilt: float
    doubt: float  # the weight of the shares in the result: so many rows cannot prove a smaller risk

    @classmethod
    def of(cls, chances: Floats, truth: Indices, shares: Floats) -> "Calibration":
        doubt = 1 / (len(truth) + 2)
        step = chances.size // _MOST_CELLS + 1
        chances = chances[::step]
        right = np.arange(len(chances)), truth[::step]

        def loss(values: Floats) -> float:
            found = cls(shares, np.exp(values[0]), values[1], doubt)(chances)
            return float(np.sum((values / _PRIOR_SPREADS) ** 2) / 2 - step * np.log(found[right]).sum())

        log_power, tilt = minimize(loss, np.zeros(2), bounds=[_POWER_RANGE, (None, None)]).x
        # Rounded, so that the last bits of the machine's sums change nothing.
        return cls(shares, round(float(np.exp(log_power)), 3), round(float(tilt), 3), doubt)

    def __call__(self, chances: Floats) -> Floats:
        evidence = np.log(np.maximum(chances, _LEAST) / self.shares)
        found = softmax(self.power * evidence + (1 + self.tilt) * np.log(self.shares), axis=1)
        return np.asarray((1 - self.doubt) * found + self.doubt * self.shares)
