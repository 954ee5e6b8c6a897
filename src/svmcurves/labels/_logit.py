"""A teacher whose labels are uncertain near its boundary."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves.labels._labels import MAX_THRESHOLD, TwoClasses, bump, step

# Logistic noise is a mixture of centred Gaussians. With these shares and standard deviations, which come from
# least squares, its distribution function is right to 6e-6.
_MIXTURE = (0.1097562, 0.9812613), (0.4605261, 1.4372001), (0.3698396, 2.1118061), (0.0598781, 3.12031)
_LOGISTIC_SPREAD = np.pi / np.sqrt(3)


@dataclass(frozen=True)
class Logit(TwoClasses):
    """The label is positive with the probability 1/(1 + exp(−slope (t − threshold)))."""

    slope: float
    threshold: float = 0.0

    def __post_init__(self) -> None:
        self._check("slope", 1e-3, 1e9)
        self._check("threshold", -np.inf, np.inf)
        object.__setattr__(self, "blur", _LOGISTIC_SPREAD / self.slope)
        if abs(self.threshold) > MAX_THRESHOLD and (rarer := self.shares().min()) < ndtr(-MAX_THRESHOLD):
            raise DataError(
                f"threshold={self.threshold:g} leaves the rarer class a share of {rarer:.1e}, and it needs "
                f"{ndtr(-MAX_THRESHOLD):.0e}. Bring the threshold nearer to 0, or lower the slope."
            )

    def draw(self, field: Floats, random: np.random.Generator) -> Floats:
        return np.where(random.random(len(field)) < expit(self.slope * (field - self.threshold)), 1.0, -1.0)

    def chance(self, excess: Any, spread: Any) -> Floats:
        return self._blurred(step, excess, spread)

    def tilt(self, excess: Any, spread: Any) -> Floats:
        return self._blurred(bump, excess, spread)

    def _blurred(self, function: Callable[[Any, Any], Floats], excess: Any, spread: Any) -> Floats:
        parts = (share * function(excess, np.hypot(spread, own / self.slope)) for share, own in _MIXTURE)
        return np.asarray(sum(parts))
