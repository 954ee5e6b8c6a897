"""The model that a forecast is for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcurves._analysis.training.dataset import Dataset
from svmcurves._analysis.training.options import SvmOptions
from svmcurves._analysis.training.recipe import Recipe
from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Floats
from svmcurves._tables.preparation import Standardizer
from svmcurves.kernels import RBF, Laplace, Polynomial
from svmcurves.kernels._kernel import Kernel

_DEGREE = 2
MAX_DEGREE = 6


@dataclass(frozen=True)
class ModelSpec:
    """The SVM that a forecast is for, as its options describe it."""

    kernel: Kernel
    C: float | None = None  # None for the default, or for a search
    is_balanced: bool = False
    is_tuned: bool = False
    has_classes: bool = True

    @classmethod
    def of(
        cls,
        degree: int | None,
        C: float | str,
        kernel: Any,
        class_weight: Any,
        *,
        tune: bool = False,
        has_classes: bool = True,
    ) -> "ModelSpec":
        if isinstance(C, str):
            checks.choice("C, unless a number,", C, ["auto"])
        if class_weight is not None and not (isinstance(class_weight, str) and class_weight == "balanced"):
            raise DataError(f"{option('class_weight')} must be 'balanced' or None; got {class_weight!r}.")
        if class_weight is not None and not has_classes:
            raise DataError(f"{option('class_weight')} is for classes, and this metric is for a quantity.")
        is_tuned = checks.flag("tune", tune)
        if kernel is None:
            kernel = "rbf" if (is_tuned or not has_classes) and degree is None else "polynomial"
        cost = None if C == "auto" else checks.positive("C", C)
        return cls(_kernel(kernel, degree), cost, class_weight is not None, is_tuned, has_classes)

    def __str__(self) -> str:
        machine = "SVM" if self.has_classes else "SVR"
        if self.polynomial is not None:
            name = f"{machine} of degree {self.polynomial.degree}"
        elif self.kernel == RBF():
            name = f"RBF {machine}"
        else:
            name = f"{machine} with the kernel {self.kernel!r}"
        article = "a tuned" if self.is_tuned else "an"
        weights = " with balanced class weights" if self.is_balanced else ""
        return f"{article} {name}{weights}"

    @property
    def polynomial(self) -> Polynomial | None:
        """The kernel if it is the paper's, which has a classifier, a default C and flags of its own."""
        return self.kernel if isinstance(self.kernel, Polynomial) else None

    def recipe(self, whole: Dataset) -> Recipe:
        """Return the way in which `fit` makes this model."""
        options = SvmOptions(
            tune=self.is_tuned, C=self.C, class_weight="balanced" if self.is_balanced else None
        )
        if self.polynomial is not None:
            options = replace(options, degree=self.polynomial.degree, mapping=self.polynomial.mapping)
        else:
            options = replace(options, kernel=self.kernel)
        return Recipe.of(options, whole)

    def fit_flags(self) -> tuple[str, ...] | None:
        """Return the flags with which `svmcurves fit` trains this model, or None if it has none for it."""
        if self.polynomial is not None:
            flags = ["--degree", str(self.polynomial.degree)]
            if self.polynomial.mapping != "normalized":
                flags += ["--mapping", str(self.polynomial.mapping)]
        elif self.kernel == RBF():
            flags = ["--kernel", "rbf"]
        elif self.kernel == Laplace():
            flags = ["--kernel", "laplace"]
        else:
            return None
        if not self.has_classes:
            flags.append("--regression")
        if self.is_tuned:
            flags.append("--tune")
        if self.is_balanced:
            flags.append("--balanced")
        if self.C is not None:
            flags += ["--C", repr(self.C)]
        return tuple(flags)

    def default_C(self, X: Floats) -> float:
        """Return C for encoded rows. `PolynomialSVC` divides by a standardized row's mean squared length."""
        if not self.has_classes or self.polynomial is None:
            return 1.0
        return 1 / max(int(np.count_nonzero(Standardizer.of(X).inverse_spreads)), 1)

    def with_C_times(self, factor: float, X: Floats) -> "ModelSpec":
        return replace(self, C=factor * (self.C or self.default_C(X)))


def _kernel(given: Any, degree: int | None) -> Kernel:
    polynomial = Polynomial(checks.integer("degree", _DEGREE if degree is None else degree, 1, MAX_DEGREE))
    kernel = given
    if not isinstance(given, Kernel):
        named = {"polynomial": polynomial, "poly": polynomial, "linear": Polynomial(1), "rbf": RBF()}
        kernel = named[checks.choice("kernel, unless one of svmcurves.kernels,", given, list(named))]
    if kernel is not polynomial and degree not in (None, _DEGREE):
        raise DataError("degree is for the default polynomial. Give either it or kernel.")
    if isinstance(kernel, Polynomial):
        checks.integer("degree", kernel.degree, 1, MAX_DEGREE)
    assert isinstance(kernel, Kernel)
    return kernel
