"""The Laplace kernel."""

import math
from dataclasses import dataclass, replace

import numpy as np

from svmcurves._core.types import Floats
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._pairs import Pairs
from svmcurves.kernels._rbf import LOWEST_EXPONENT, RBF
from svmcurves.kernels._scales import RowScales, Scales, check_gamma


@dataclass(frozen=True)
class Laplace(Kernel):
    """exp(−gamma ‖x − y‖), with the Euclidean distance.

    Args:
        gamma: A number. "scale" and "auto" are the square roots of `RBF`'s.
    """

    gamma: str | float = "scale"

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", check_gamma(self.gamma))

    def fitted(self, scales: Scales) -> Kernel:
        if not isinstance(self.gamma, str):
            return self
        return replace(self, gamma=math.sqrt(scales.gamma(self.gamma)))

    def gamma_unit(self, scales: RowScales, typical_distance: float) -> float:
        return math.sqrt(RBF().gamma_unit(scales, typical_distance))

    def values(self, pairs: Pairs) -> Floats:
        exponents = -float(self.gamma) * np.sqrt(pairs.squared_distances())
        return np.exp(np.maximum(exponents, LOWEST_EXPONENT))
