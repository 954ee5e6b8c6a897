"""Correlated Gaussian inputs in the student's own modes, and test inputs that may differ from them."""

import hashlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._tasks.spectrum import Spectrum

MAX_COVARIANCE_SIZE = 20_000  # such a matrix takes 3.2 GB
_ROUNDING = 1e-8  # of a matrix's largest entry or eigenvalue, by which it may fail to be a covariance
_LEAST_UNLEARNABLE = 1e-12  # a smaller share of the teacher's field is rounding


@dataclass(frozen=True, eq=False)
class GaussianTest:
    """Gaussian test inputs, by mode or by block of modes.

    The last mode is the part of the teacher's field that the student cannot see.
    """

    variances: Floats  # in training, and 0 for the last
    counts: Floats
    teacher: Floats  # its weight on each, for a field of variance 1 in training
    covariance: Floats  # a matrix, or its diagonal

    @classmethod
    def of(cls, spectrum: Spectrum, variances: Floats | None = None) -> "GaussianTest":
        """Take independent modes, with the training variances unless others are given."""
        unit = (1 - spectrum.unlearnable) / spectrum.teacher_power
        return cls(
            variances=np.r_[spectrum.variances, 0],
            counts=np.r_[spectrum.multiplicities, 1],
            teacher=np.r_[np.sqrt(unit * spectrum.teacher_weights / spectrum.multiplicities), 1],
            covariance=np.r_[spectrum.variances if variances is None else variances, spectrum.unlearnable],
        )

    @property
    def own(self) -> Floats:
        """The test variance of each of the student's modes, and 0 for the last."""
        diagonal = self.covariance if self.covariance.ndim == 1 else self.covariance.diagonal()
        return np.append(diagonal[:-1], 0)

    def times(self, weights: Floats) -> Floats:
        """Return the covariance of each mode with the field of these weights."""
        return np.asarray(
            weights * self.covariance if self.covariance.ndim == 1 else weights @ self.covariance
        )

    def product(self, first: Floats, second: Floats) -> Any:
        """Return the covariance of two fields."""
        return (first * self.times(second)) @ self.counts


@dataclass(frozen=True, eq=False)
class Covariates:
    """The student's modes, strongest first, and the teacher's weights on them."""

    variances: Floats
    weights: Floats
    power: float  # the variance of the teacher's whole field
    unlearnable: float
    basis: Floats  # [input, mode], with the rest of the teacher's field as a last mode

    @classmethod
    def of(cls, covariance: Floats, teacher: Floats, student: Floats | None) -> "Covariates":
        """`student` maps the inputs to its features. None stands for the inputs themselves."""
        power = float(teacher @ covariance @ teacher)
        variances, vectors = _eigenpairs("covariance", covariance)
        if not power > 1e-14 * (teacher**2 @ covariance.diagonal()):
            raise DataError(
                "teacher has no weight on any mode with positive variance, so it gives no labels."
            )
        if student is not None:
            variances, vectors = _eigenpairs("covariance", student.T @ covariance @ student)
        if not variances[0]:
            raise DataError("student sees no input that has any variance, so nothing can be learned.")
        modes = vectors if student is None else student @ vectors
        if student is None:
            weights = teacher @ modes
        else:  # the teacher's regression on the student's features
            weights = np.divide(
                teacher @ covariance @ modes, variances, out=0 * variances, where=variances > 0
            )
        weights[np.abs(weights) <= _rounding(len(weights)) * np.abs(weights).max()] = 0
        unlearnable = 0.0 if student is None else 1 - float(variances @ weights**2) / power
        basis = np.column_stack([modes, teacher - modes @ weights])
        return cls(variances, weights, power, unlearnable if unlearnable > _LEAST_UNLEARNABLE else 0.0, basis)

    def on(self, test_covariance: Floats) -> GaussianTest:
        _eigenpairs("test_covariance", test_covariance)
        return GaussianTest(
            variances=np.r_[self.variances, 0],
            counts=np.ones(len(self.variances) + 1),
            teacher=np.r_[self.weights, 1] / math.sqrt(self.power),
            covariance=self.basis.T @ test_covariance @ self.basis,
        )


def checked_covariance(name: str, given: ArrayLike, size: int) -> Floats:
    matrix = checks.array(name, given, ndim=2)
    if matrix.shape != (size, size):
        raise DataError(f"{name} has shape {matrix.shape}, but teacher has {size} entries.")
    if np.abs(matrix - matrix.T).max() > _ROUNDING * np.abs(matrix).max():
        raise DataError(f"{name} must be symmetric. Average it with its transpose.")
    return matrix


def checked_student(given: ArrayLike, size: int) -> Floats:
    """Return the matrix from the inputs to the student's features."""
    if np.ndim(given) == 2:
        matrix = checks.array("student", given, ndim=2)
        if len(matrix) != size:
            raise DataError(
                f"As a matrix, student needs a row for each of the {size} inputs and a column for each "
                f"feature; it has shape {matrix.shape}."
            )
        checks.integer("The number of student's features", matrix.shape[1], 1, MAX_COVARIANCE_SIZE)
        return matrix
    places = np.asarray(given)
    if places.dtype == bool and places.shape == (size,):
        places = np.flatnonzero(places)
    is_listed = places.ndim == 1 and places.size and places.dtype.kind in "iu"
    if not (is_listed and places.min() >= 0 and places.max() < size and len(set(places)) == len(places)):
        raise DataError(
            f"student must list different inputs by their places from 0 to {size - 1}, or be a matrix from "
            "the inputs to its features."
        )
    return np.eye(size)[:, places]


def hash_of(*arrays: Floats) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update((array + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()


def _eigenpairs(name: str, matrix: Floats) -> tuple[Floats, Floats]:
    """Return them strongest first. Eigenvalues below the matrix's rounding error are zero."""
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    if values[0] < -_ROUNDING * abs(values[-1]):
        raise DataError(f"{name} must be positive semidefinite; it has eigenvalue {values[0]:.3g}.")
    values[values <= _rounding(len(values)) * values[-1]] = 0
    order = np.argsort(-values, kind="stable")
    return values[order], vectors[:, order]


def _rounding(size: int) -> float:
    return 4 * math.sqrt(size) * float(np.finfo(float).eps)
