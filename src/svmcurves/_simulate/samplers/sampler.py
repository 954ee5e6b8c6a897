"""What a trial needs of a task: examples to train on, and a student's measurement."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._solver.monomials import Polynomial
from svmcurves._tasks.task import Task
from svmcurves.kernels._kernel import Kernel


@dataclass(frozen=True)
class Shape:
    """The sizes that set a trial's cost."""

    width: float  # of a row
    features: float
    weights: float  # the cells that hold one teacher or student


class Sampler(ABC):
    """One trial's teacher. A sampler is built from the task's kind, the task and the trial's generator."""

    task: Task
    kernel: Kernel  # the student's

    @abstractmethod
    def __init__(self, kind: Any, task: Task, random: np.random.Generator) -> None: ...

    @staticmethod
    @abstractmethod
    def shape(kind: Any) -> Shape:
        """Raises DataError if the task cannot be simulated."""

    @abstractmethod
    def draw(self, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Inputs, and the teacher's field on them at unit variance."""

    @abstractmethod
    def features(self, X: Floats) -> Floats:
        """The student's features, listed."""

    @abstractmethod
    def student(self, weights: Floats) -> Polynomial:
        """The polynomial with these weights on `features`."""

    @abstractmethod
    def measure(self, student: Polynomial, intercept: float, random: np.random.Generator) -> dict[str, float]:
        """`error` and `overlap`, the `spread` of the student's field, the `norm` of its weights, and its
        parts.
        """

    def examples(self, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Inputs and their noisy labels."""
        task, (X, field) = self.task, self.draw(size, random)
        noise = random.standard_normal(size)
        noisy = math.sqrt(1 - task.label_noise) * field + math.sqrt(task.label_noise) * noise
        flipped = random.random(size) < task.label_flip
        return X, np.where((noisy > task.threshold) != flipped, 1.0, -1.0)


def part_columns(norms: Floats, products: Floats, teacher_norms: Floats) -> dict[str, float]:
    """Equations 7-9, for each block or degree."""
    scales = np.sqrt(norms * teacher_norms)
    overlaps = np.divide(products, scales, out=np.zeros(len(norms)), where=scales > 0)
    shares = norms / (norms.sum() or math.nan)
    return {
        f"{name}_{k}": value
        for name, values in (("norm", shares), ("overlap", overlaps))
        for k, value in enumerate(values.tolist(), 1)
    }
