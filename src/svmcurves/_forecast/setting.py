"""The classifier that a forecast is for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Floats
from svmcurves._estimator.polynomial_svc import PolynomialSVC
from svmcurves._estimator.svc import SVC
from svmcurves.kernels import RBF, Polynomial
from svmcurves.kernels._kernel import Kernel

MAX_DEGREE = 6
_GAP = 1e-6  # far below what changes a prediction, and a little quicker than the default


@dataclass(frozen=True)
class Setting:
    kernel: Kernel
    C: float | None  # None for the classifier's default
    is_balanced: bool

    @classmethod
    def of(cls, degree: int, C: float | str, kernel: Any, class_weight: Any) -> "Setting":
        if isinstance(C, str):
            checks.choice("C, unless a number,", C, ["auto"])
        if class_weight is not None and not (isinstance(class_weight, str) and class_weight == "balanced"):
            raise DataError(f"{option('class_weight')} must be 'balanced' or None; got {class_weight!r}.")
        polynomial = Polynomial(checks.integer("degree", degree, 1, MAX_DEGREE))
        if not isinstance(kernel, Kernel):
            named = {"polynomial": polynomial, "poly": polynomial, "linear": Polynomial(1), "rbf": RBF()}
            name = "polynomial" if kernel is None else kernel
            kernel = named[checks.choice("kernel, unless one of svmcurves.kernels,", name, list(named))]
        if kernel is not polynomial and degree != 2:
            raise DataError("degree is for the default polynomial. Give either it or kernel.")
        if isinstance(kernel, Polynomial):
            checks.integer("degree", kernel.degree, 1, MAX_DEGREE)
        return cls(kernel, None if C == "auto" else checks.positive("C", C), class_weight is not None)

    def __str__(self) -> str:
        if isinstance(self.kernel, Polynomial):
            name = f"an SVM of degree {self.kernel.degree}"
        else:
            name = "an RBF SVM" if self.kernel == RBF() else f"an SVM with the kernel {self.kernel!r}"
        return name + " with balanced class weights" * self.is_balanced

    def classifier(self) -> Any:
        shared: dict[str, Any] = {"class_weight": "balanced" if self.is_balanced else None, "tol": _GAP}
        if isinstance(self.kernel, Polynomial):
            return PolynomialSVC(
                degree=self.kernel.degree, mapping=self.kernel.mapping, C=self.C or "auto", **shared
            )
        return SVC(kernel=self.kernel, C=self.C or 1.0, **shared)

    def default_C(self, rows: Floats) -> float:
        return 1 / float(np.mean(np.sum(rows**2, axis=1))) if isinstance(self.kernel, Polynomial) else 1.0
