"""Trials on Gaussian blocks."""

import math

import numpy as np

from svmcurves import kernels
from svmcurves._core.errors import DataError
from svmcurves._core.geometry import sign_error
from svmcurves._core.types import Floats
from svmcurves._simulate.samplers.sampler import Sampler, Shape, noisy_labels, part_columns
from svmcurves._simulate.samplers.student import Features, Solution, Student, as_polynomial
from svmcurves._solver.monomials import Polynomial
from svmcurves._tasks.blocks import GaussianBlocks
from svmcurves._tasks.spectrum import MAX_REPORTED_PARTS
from svmcurves._tasks.task import Task


class BlockSampler(Sampler):
    """Independent Gaussian features (equation 3), and a teacher of the given weight in each block."""

    def __init__(self, kind: GaussianBlocks, task: Task, random: np.random.Generator) -> None:
        variances, counts, shares = np.array(kind.variances), kind.counts, np.array(kind.shares)
        self.task, self.kernel, self.n_parts = task, kernels.Polynomial(1), len(shares)
        self.block = np.repeat(np.arange(len(shares)), counts.round().astype(int))
        self.spreads = np.sqrt(variances)[self.block]
        weights = random.standard_normal(len(self.block))
        self.weights = weights * np.sqrt(shares / np.bincount(self.block, weights**2))[self.block]
        self.weights /= np.linalg.norm(self.weights * self.spreads)

    @staticmethod
    def shape(kind: GaussianBlocks) -> Shape:
        counts = kind.counts
        fractional = np.abs(counts - counts.round()).max() > 1e-9 * counts.max()
        if counts.min() < 0.5 or (fractional and not kind.per_input):
            raise DataError("A simulation needs whole multiplicities of at least 1. Round them.")
        width = float(counts.sum())
        return Shape(width, width, width)

    def examples(self, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        X = random.standard_normal((size, len(self.weights)))
        X *= self.spreads
        return X, noisy_labels(self.task, X @ self.weights, random)

    def features(self, X: Floats, *, complete: bool) -> Features:
        return Features(X, lambda weights: Polynomial(1, weights[None]))

    def student(self, solution: Solution) -> Student:
        return as_polynomial(solution, len(self.weights))

    def measure(self, student: Student, random: np.random.Generator) -> dict[str, float]:
        """Both fields are Gaussian, so the error follows from their angle, with no test set."""
        assert isinstance(student.field, Polynomial)
        weights, intercept, task = student.field.table[0], student.intercept, self.task
        field, target = weights * self.spreads, self.weights * self.spreads
        spread = float(np.linalg.norm(field)) or 1e-150
        cosine = float(field @ target) / spread
        across = float(np.sum((field / spread - cosine * target) ** 2)) if field.any() else 1.0
        overlap, sine = (
            cosine * math.sqrt(1 - task.label_noise),
            math.sqrt(across + task.label_noise * cosine**2),
        )
        error = sign_error(
            np.array(overlap), np.array(sine), np.array(intercept / spread), task.threshold, task.label_flip
        )
        row = {
            "error": float(error),
            "overlap": overlap,
            "spread": spread,
        }
        if self.n_parts > MAX_REPORTED_PARTS:
            return row
        products = weights**2, weights * self.weights, self.weights**2
        return row | part_columns(*(np.bincount(self.block, product) for product in products))
