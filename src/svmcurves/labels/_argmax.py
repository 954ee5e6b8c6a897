"""Several teachers, one for each of many classes."""

from dataclasses import dataclass

import numpy as np

from svmcurves._core import checks
from svmcurves._core.types import Floats
from svmcurves.labels._labels import MOST_CLASSES, Labels


@dataclass(frozen=True)
class Argmax(Labels):
    """Each class has a linear teacher, orthogonal to the others. The label is the one with the largest field.

    The classes are numbered from 0. The task's inputs must be Gaussian with equal variances.

    Example:
        >>> task = Task.from_spectrum([1], [1], [50]).with_labels(labels.Argmax(3))
        >>> learning_curve(task, alpha=3, learner="hinge", C=1, fit_intercept=True)["error"].round(2).tolist()
        [0.27]
    """

    n_classes: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_classes", checks.integer("n_classes", self.n_classes, 2, MOST_CLASSES))

    def draw(self, field: Floats, random: np.random.Generator) -> Floats:
        """`field` has a column for each class."""
        return np.asarray(field.argmax(axis=1), float)
