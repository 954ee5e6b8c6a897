"""What a loss says about itself. The theory and the simulations each do their own computing with it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from svmcurves._core.records import describe, record_of
from svmcurves._core.types import Floats


class Loss(ABC):
    """A convex function of one number z. Subclass it for a loss of your own.

    With two classes z is the margin, label × prediction. With real labels it is the residual, prediction −
    label. Each method takes an array of z, and returns one of the same shape.

    Example:
        >>> import numpy as np
        >>> class LogCosh(losses.Loss):
        ...     def value(self, z): return np.logaddexp(z, -z) - np.log(2)
        ...     def slope(self, z): return np.tanh(z)
        ...     def curvature(self, z): return 1 - np.tanh(z) ** 2
        >>> task = Task.from_spectrum([1], [1], [100]).with_labels(labels.Real(noise=0.1))
        >>> learning_curve(task, alpha=4, learner=LogCosh(), C=1)["mse"].round(2).tolist()
        [0.13]

    Attributes:
        knots: The values of z at which the slope or the curvature jumps. There are none by default.
    """

    knots: Sequence[float] = ()

    @abstractmethod
    def value(self, z: Floats) -> Floats:
        """The loss."""

    @abstractmethod
    def slope(self, z: Floats) -> Floats:
        """Its derivative. On a knot, that of either side will do."""

    def curvature(self, z: Floats) -> Floats:
        """Its second derivative between the knots. The default is zero."""
        return np.zeros_like(z)

    def __repr__(self) -> str:
        return describe(record_of(self))


def knots_of(loss: Loss) -> Floats:
    """Return each knot once, in rising order."""
    return np.unique(np.asarray(loss.knots() if callable(loss.knots) else loss.knots, float))


def slopes_beside_knots(loss: Loss) -> Floats:
    """Return the slopes as [knot, just below it or just above it]."""
    knots = knots_of(loss)[:, None]
    beside = knots + np.array([-1, 1]) * np.maximum(4 * np.spacing(np.abs(knots)), 1e-30)
    return np.asarray(loss.slope(beside), float)
