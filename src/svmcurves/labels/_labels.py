"""What labels say about themselves: how they are drawn, and how likely each one is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from svmcurves._core import checks
from svmcurves._core.quadrature import normal_density
from svmcurves._core.types import Floats

MOST_CLASSES = 100  # they make 4,950 pairs
MAX_THRESHOLD = 4.0  # the rarer class then has 3 examples in 100,000


@dataclass(frozen=True)
class Labels(ABC):
    """The base class. Its methods serve the theory and the simulations."""

    @abstractmethod
    def draw(self, field: Floats, random: np.random.Generator) -> Floats:
        """Return a label for each of the teacher's fields. NaN stands for an example that is never drawn."""

    def _check(self, name: str, low: float, high: float) -> None:
        object.__setattr__(self, name, checks.number(name, getattr(self, name), low, high))


class TwoClasses(Labels):
    """The label follows the noisy field T = √(1 − noise) t + √noise ξ, alike on both sides of a threshold.

    For the label y, the `excess` is y (T − threshold).
    """

    threshold: float = 0.0
    noise: float = 0.0
    flip: float = 0.0
    width: float = 0.0  # of the gap on either side of the threshold
    blur: float = 0.0  # the range of T over which the likelier label changes

    @abstractmethod
    def chance(self, excess: Any, spread: Any) -> Floats:
        """Return the chance of being drawn with the label, for a normal excess with this mean and spread."""

    @abstractmethod
    def tilt(self, excess: Any, spread: Any) -> Floats:
        """Return the chance's derivative by the mean, over 1 − 2 flip."""

    @property
    def steps(self) -> tuple[float, ...]:
        """The excesses at which the chance changes quickly."""
        return (0.0,)

    @property
    def is_certain(self) -> bool:
        """Whether the teacher's field decides the label."""
        return not (self.noise or self.flip or self.blur)

    @property
    def needs_constant(self) -> bool:
        """Whether the sign of the teacher's field alone fails to part the classes."""
        return abs(self.threshold) > self.width

    def shares(self, mean: Any = 0.0, spread: Any = 1.0) -> Floats:
        """Return the chances of the positive and the negative label, for a Gaussian T."""
        return np.array([self.chance(y * (mean - self.threshold), spread) for y in (1, -1)])


def step(excess: Any, spread: Any) -> Floats:
    """Return the chance that a Gaussian is positive."""
    ratios = np.asarray(excess / spread)
    return np.asarray(ndtr(ratios, out=ratios))


def bump(excess: Any, spread: Any) -> Floats:
    """Return the derivative of `step` by the mean."""
    density = normal_density(excess / spread)
    density /= spread
    return density
