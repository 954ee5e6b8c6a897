"""Real labels, which make a task a regression."""

import math
from dataclasses import dataclass

import numpy as np

from svmcurves._core.types import Floats
from svmcurves.labels._labels import Labels


@dataclass(frozen=True)
class Real(Labels):
    """The label is √(1 − noise) t + √noise ξ with a standard normal ξ, so its mean square is 1.

    Args:
        noise: The noise's share of that, from 0 to 1.
        outlier_share: The probability that a label gets further Gaussian noise.
        outlier_scale: The standard deviation of that further noise.
    """

    noise: float = 0.0
    outlier_share: float = 0.0
    outlier_scale: float = 1.0

    def __post_init__(self) -> None:
        self._check("noise", 0, 1)
        self._check("outlier_share", 0, 1)
        self._check("outlier_scale", 0, 1e6)

    def draw(self, field: Floats, random: np.random.Generator) -> Floats:
        is_outlier = random.random(len(field)) < self.outlier_share
        spreads = np.sqrt(self.noise + np.where(is_outlier, self.outlier_scale**2, 0.0))
        return np.asarray(math.sqrt(1 - self.noise) * field + spreads * random.standard_normal(len(field)))

    @property
    def branches(self) -> list[tuple[float, float]]:
        """The share and the variance of each Gaussian component of the noise."""
        inliers = (1 - self.outlier_share, self.noise)
        outliers = (self.outlier_share, self.noise + self.outlier_scale**2)
        return [(share, variance) for share, variance in (inliers, outliers) if share]

    @property
    def noise_variance(self) -> float:
        """Outliers included. No student has a lower mean squared error."""
        return self.noise + self.outlier_share * self.outlier_scale**2
