"""The kernels of infinitely wide ReLU networks without biases, with weights of variance 2/fan-in."""

import math
from dataclasses import dataclass

import numpy as np

from svmcurves._core import checks
from svmcurves._core.types import Floats
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._pairs import Pairs

MAX_DEPTH = 100


@dataclass(frozen=True)
class _Network(Kernel):
    depth: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "depth", checks.integer("depth", self.depth, 1, MAX_DEPTH))


@dataclass(frozen=True)
class ArcCosine(_Network):
    """The kernel of a ReLU network with `depth` hidden layers that is trained in its last layer alone.

    With one layer it is ‖x‖‖y‖/N × (sin θ + (π − θ) cos θ)/π, where θ is the angle between x and y.
    """

    def values(self, pairs: Pairs) -> Floats:
        angles = pairs.angles()
        for _ in range(self.depth - 1):
            angles = _angle(_next_versine(angles))
        return np.asarray(pairs.lengths() / pairs.width * (1 - _next_versine(angles)))

    @property
    def has_random_features(self) -> bool:
        return self.depth == 1 and type(self).values is ArcCosine.values

    def random_features(self, X: Floats, draws: Floats) -> Floats:
        """The hidden layer of a network of finite width."""
        return np.asarray(np.maximum(X @ draws[:, 1:].T, 0) * math.sqrt(2 / len(draws) / X.shape[1]))


@dataclass(frozen=True)
class NeuralTangent(_Network):
    """The neural tangent kernel of a ReLU network with `depth` hidden layers.

    With one layer it is ‖x‖‖y‖/N × (sin θ + 2 (π − θ) cos θ)/π, where θ is the angle between x and y.
    """

    def values(self, pairs: Pairs) -> Floats:
        angles = pairs.angles()
        tangent = np.cos(angles)
        for layer in range(1, self.depth + 1):
            versine = _next_versine(angles)
            tangent = 1 - versine + tangent * (1 - angles / math.pi)
            if layer < self.depth:
                angles = _angle(versine)
        return np.asarray(pairs.lengths() / pairs.width * tangent)


def _next_versine(angles: Floats) -> Floats:
    """1 − cos of the angle after one more layer. The cosine itself would lose a small angle's digits."""
    own = 2 * np.sin(angles / 2) ** 2
    return np.asarray(np.maximum(own - (np.sin(angles) - angles * (1 - own)) / math.pi, 0))


def _angle(versine: Floats) -> Floats:
    return np.asarray(2 * np.arcsin(np.sqrt(versine / 2)))
