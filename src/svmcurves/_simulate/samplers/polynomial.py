"""Trials with a random polynomial teacher."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from svmcurves import kernels
from svmcurves._core.types import Floats
from svmcurves._simulate.samplers.sampler import Sampler, Shape, part_columns
from svmcurves._solver.monomials import Polynomial, count_up_to, monomials
from svmcurves._tasks.polynomial import PolynomialTeacher
from svmcurves._tasks.task import Task

TEST_POINTS = 3000


class PolynomialSampler(Sampler):
    """Inputs x ~ N(0, I) (equation 1), and a teacher with one random symmetric tensor for each degree."""

    def __init__(self, kind: PolynomialTeacher, task: Task, random: np.random.Generator) -> None:
        self.task, self.n_inputs, self.degree = task, kind.n_inputs, kind.degree
        self.kernel = kernels.Polynomial(kind.degree, kind.factor)
        self.amplitudes = kind.factor ** np.arange(self.degree)  # of the features of degree 1, 2, ...
        # These features are orthonormal coordinates of symmetric tensors, so no weight is idle.
        listed = monomials(self.n_inputs, self.degree)
        degree_of = listed.degrees[1:] - 1
        self.scales = np.sqrt(listed.orderings[1:]) * self.amplitudes[degree_of]
        weights = random.standard_normal(len(degree_of))
        weights *= np.sqrt(np.array(kind.shares) / np.bincount(degree_of, weights**2))[degree_of]
        self.field = self.student(weights / math.sqrt(_teacher_power(kind)))

    @staticmethod
    def shape(kind: PolynomialTeacher) -> Shape:
        n, degree = kind.n_inputs, kind.degree
        return Shape(n, float(count_up_to(n, degree)), float(count_up_to(n, degree - 1) * n))

    def draw(self, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        X = random.standard_normal((size, self.n_inputs))
        return X, self.field(X)

    def features(self, X: Floats) -> Floats:
        return np.asarray(monomials(self.n_inputs, self.degree).of(X)[:, 1:] * self.scales)

    def student(self, weights: Floats) -> Polynomial:
        return Polynomial.from_monomial_weights(np.r_[0, weights * self.scales], self.n_inputs, self.degree)

    def measure(self, student: Polynomial, intercept: float, random: np.random.Generator) -> dict[str, float]:
        """The error on fresh inputs, with the label noise averaged exactly."""
        task = self.task
        X, target = self.draw(TEST_POINTS, random)
        field = student(X)
        above = math.sqrt(1 - task.label_noise) * target - task.threshold
        misses = ndtr(
            np.where(field + intercept > 0, -above, above) / (math.sqrt(task.label_noise) or 1e-100)
        )
        if intercept:  # which takes over the fields' means
            field, target = field - field.mean(), target - target.mean()
        spread = math.sqrt(np.mean(field**2)) or 1e-150
        norms, overlaps, own = (
            first.inner_by_degree(second) / self.amplitudes**2
            for first, second in ((student, student), (student, self.field), (self.field, self.field))
        )
        return {
            "error": task.label_flip + (1 - 2 * task.label_flip) * float(misses.mean()),
            "overlap": float(np.mean(field * target))
            / spread
            * math.sqrt((1 - task.label_noise) / np.mean(target**2)),
            "spread": spread,
            "norm": math.sqrt(norms.sum()),
        } | part_columns(norms, overlaps, own)


@lru_cache(maxsize=16)
def _teacher_power(kind: PolynomialTeacher) -> float:
    return kind.spectrum().teacher_power
