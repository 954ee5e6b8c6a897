"""Random teachers with their inputs, and a student's measurement against them."""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from svmcurves._core.geometry import sign_error
from svmcurves._core.kernel import paper_series
from svmcurves._core.spectrum import MAX_REPORTED_PARTS
from svmcurves._core.task import Task, blocks_of, normalizing_factor, spectrum_of
from svmcurves._core.types import Floats
from svmcurves._solver.monomials import Polynomial, monomials

TEST_POINTS = 3000


class GaussianTeacher:
    """Independent Gaussian features (equation 3), and a teacher of the given weight in each block."""

    def __init__(self, task: Task, random: np.random.Generator) -> None:
        variances, counts, shares = blocks_of(task)
        self.task, self.series, self.n_parts = task, paper_series(1, Fraction(1)), len(shares)
        self.block = np.repeat(np.arange(len(shares)), counts.round().astype(int))
        self.spreads = np.sqrt(variances)[self.block]
        weights = random.standard_normal(len(self.block))
        self.weights = weights * np.sqrt(shares / np.bincount(self.block, weights**2))[self.block]
        self.weights /= np.linalg.norm(self.weights * self.spreads)

    def draw(self, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Inputs, and the teacher's field on them at unit variance."""
        X = random.standard_normal((size, len(self.weights)))
        X *= self.spreads
        return X, X @ self.weights

    def features(self, X: Floats) -> Floats:
        return X

    def student(self, weights: Floats) -> Polynomial:
        return Polynomial(1, weights[None])

    def measure(self, student: Polynomial, intercept: float, random: np.random.Generator) -> dict[str, float]:
        """Both fields are Gaussian, so the error follows from their angle, with no test set."""
        weights, task = student.table[0], self.task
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
            "norm": float(np.linalg.norm(weights)),
        }
        if self.n_parts > MAX_REPORTED_PARTS:
            return row
        products = weights**2, weights * self.weights, self.weights**2
        return row | _parts(*(np.bincount(self.block, product) for product in products))


class MonomialTeacher:
    """Inputs x ~ N(0, I) (equation 1), and a teacher with one random symmetric tensor for each degree."""

    def __init__(self, task: Task, random: np.random.Generator) -> None:
        self.task, self.n_inputs, self.degree = task, int(task.n_inputs or 0), len(task._shares)
        factor = normalizing_factor(task)
        self.series = paper_series(self.degree, Fraction(factor) ** 2)
        self.amplitudes = factor ** np.arange(self.degree)  # of the features of degree 1, 2, ...
        # These features are orthonormal coordinates of symmetric tensors, so no weight is idle.
        listed = monomials(self.n_inputs, self.degree)
        degree_of = listed.degrees[1:] - 1
        self.scales = np.sqrt(listed.orderings[1:]) * self.amplitudes[degree_of]
        weights = random.standard_normal(len(degree_of))
        weights *= np.sqrt(np.array(task._shares) / np.bincount(degree_of, weights**2))[degree_of]
        self.field = self.student(weights / math.sqrt(_teacher_power(task)))

    def draw(self, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        X = random.standard_normal((size, self.n_inputs))
        return X, self.field(X)

    def features(self, X: Floats) -> Floats:
        return np.asarray(monomials(self.n_inputs, self.degree).of(X)[:, 1:] * self.scales)

    def student(self, weights: Floats) -> Polynomial:
        """The polynomial with these weights on `features`."""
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
        } | _parts(norms, overlaps, own)


Teacher = GaussianTeacher | MonomialTeacher


def draw_teacher(task: Task, random: np.random.Generator) -> Teacher:
    return GaussianTeacher(task, random) if task._mapping is None else MonomialTeacher(task, random)


def label(task: Task, field: Floats, random: np.random.Generator) -> Floats:
    noisy = math.sqrt(1 - task.label_noise) * field + math.sqrt(task.label_noise) * random.standard_normal(
        len(field)
    )
    flipped = random.random(len(field)) < task.label_flip
    return np.where((noisy > task.threshold) != flipped, 1.0, -1.0)


def _parts(norms: Floats, products: Floats, teacher_norms: Floats) -> dict[str, float]:
    """Equations 7-9, for each block or degree."""
    scales = np.sqrt(norms * teacher_norms)
    overlaps = np.divide(products, scales, out=np.zeros(len(norms)), where=scales > 0)
    shares = norms / (norms.sum() or math.nan)
    return {
        f"{name}_{k}": value
        for name, values in (("norm", shares), ("overlap", overlaps))
        for k, value in enumerate(values.tolist(), 1)
    }


@lru_cache(maxsize=16)
def _teacher_power(task: Task) -> float:
    return spectrum_of(task).teacher_power
