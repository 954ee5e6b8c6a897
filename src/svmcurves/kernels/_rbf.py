"""The Gaussian kernel."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from svmcurves._core.types import Floats
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._pairs import Pairs
from svmcurves.kernels._scales import RowScales, Scales, check_gamma

# Values stop far below their own rounding. Subnormal ones would slow every later product tenfold.
LOWEST_EXPONENT = -300.0
_MOST_DECADES = 300  # that a float can hold


@dataclass(frozen=True)
class RBF(Kernel):
    """exp(−gamma ‖x − y‖²).

    Args:
        gamma: A number, "scale" for 1/(N × the variance of all cells), or "auto" for 1/N.
    """

    gamma: str | float = "scale"

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", check_gamma(self.gamma))

    def fitted(self, scales: Scales) -> Kernel:
        return replace(self, gamma=float(scales.gamma(self.gamma)))

    @property
    def gaussian_gamma(self) -> float | None:
        return float(self.gamma) if self._is_gaussian else None

    def gamma_unit(self, scales: RowScales, typical_distance: float) -> float:
        """A wild row or a column's offset shrinks "scale", though neither moves the other rows apart."""
        unit = float(scales.gamma("scale"))
        if reach := unit * typical_distance / 2:
            unit *= 10.0 ** np.clip(math.floor(-math.log10(reach)), 0, _MOST_DECADES)
        return unit

    def libsvm_arguments(self) -> dict[str, Any] | None:
        return {"kernel": "rbf"} if self._is_gaussian else None

    @property
    def has_random_features(self) -> bool:
        return self._is_gaussian

    def random_features(self, X: Floats, draws: Floats) -> Floats:
        """Fourier features: cosines of normal frequencies, with uniform phases."""
        angles = X @ (math.sqrt(2 * float(self.gamma)) * draws[:, 1:].T)
        angles += 2 * math.pi * ndtr(draws[:, 0])
        return np.asarray(math.sqrt(2 / len(draws)) * np.cos(angles))

    @property
    def _is_gaussian(self) -> bool:
        """A user's subclass may compute something else."""
        return type(self).values is RBF.values

    def values(self, pairs: Pairs) -> Floats:
        exponents = pairs.squared_distances(-float(self.gamma), floor=1.0)
        np.maximum(exponents, LOWEST_EXPONENT, out=exponents)
        return np.exp(exponents, out=exponents)
