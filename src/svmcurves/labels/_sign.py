"""The labels that a task has unless it is given others."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcurves._core.types import Floats
from svmcurves.labels._labels import MAX_THRESHOLD, TwoClasses, bump, step

MAX_FLIP = 0.5  # the labels are then random


@dataclass(frozen=True)
class Sign(TwoClasses):
    """The label is the sign of √(1 − noise) t + √noise ξ − threshold, with a standard normal ξ.

    A task's keywords `threshold`, `label_noise` and `label_flip` build these labels.

    Args:
        threshold: In standard deviations of the noisy field, between −4 and 4.
        noise: The noise's share of that field's variance, up to 1.
        flip: The probability that a label is flipped, up to 0.5.

    Example:
        >>> Task.polynomial().with_labels(labels.Sign(flip=0.1)) == Task.polynomial(label_flip=0.1)
        True
    """

    threshold: float = 0.0
    noise: float = 0.0
    flip: float = 0.0

    def __post_init__(self) -> None:
        self._check("threshold", -MAX_THRESHOLD, MAX_THRESHOLD)
        self._check("noise", 0, 1)
        self._check("flip", 0, MAX_FLIP)

    def draw(self, field: Floats, random: np.random.Generator) -> Floats:
        noisy = math.sqrt(1 - self.noise) * field + math.sqrt(self.noise) * random.standard_normal(len(field))
        flipped = random.random(len(field)) < self.flip
        return np.where((noisy > self.threshold) != flipped, 1.0, -1.0)

    def chance(self, excess: Any, spread: Any) -> Floats:
        agrees = step(excess, spread)
        return self.flip + (1 - 2 * self.flip) * agrees if self.flip else agrees

    def tilt(self, excess: Any, spread: Any) -> Floats:
        return bump(excess, spread)
