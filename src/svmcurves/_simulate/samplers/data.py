"""Trials on subsets of a table's rows."""

import math

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._simulate.samplers.sampler import Sampler, Shape
from svmcurves._simulate.samplers.student import Student
from svmcurves._tasks.data import DataSet
from svmcurves._tasks.task import Task

_MOST_TEST_ROWS = 10_000  # their noise is then below that of the training sets


class DataSampler(Sampler):
    def __init__(self, kind: DataSet, task: Task, random: np.random.Generator) -> None:
        self.task, self.rows = task, kind.labelled_rows()
        self.kernel, self.held_out = self.rows.kernel, random.permutation(kind.n_rows)

    @staticmethod
    def shape(kind: DataSet) -> Shape:
        return Shape.with_kernel(kind.kernel, kind.n_inputs, kind.n_rows * kind.n_inputs / 4)

    def examples(self, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        chosen, self.held_out = self.held_out[:size], self.held_out[size : size + _MOST_TEST_ROWS]
        return self.rows.X[chosen], self.rows.signs[chosen]

    def measure(self, student: Student, random: np.random.Generator) -> dict[str, float]:
        field = student.field(self.rows.X[self.held_out])
        wrong = (field + student.intercept > 0) != (self.rows.signs[self.held_out] > 0)
        spread = float(field.std() if student.intercept else np.sqrt(np.mean(field**2)))
        return {"error": float(wrong.mean()), "overlap": math.nan, "spread": spread or 1e-150}
