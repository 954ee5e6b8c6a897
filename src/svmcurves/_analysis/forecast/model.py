"""The model that a forecast is for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcurves._analysis.recipe import Dataset, fit_preparer, fit_svm
from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.options import UntypedNumber, option
from svmcurves._core.types import Floats
from svmcurves._svm.polynomial_svc import PolynomialSVC
from svmcurves._svm.svc import SVC
from svmcurves._svm.svccv import SVCCV
from svmcurves._svm.svr import SVR
from svmcurves._svm.svrcv import SVRCV
from svmcurves._tables.prepare.preparer import TablePreparer
from svmcurves._tables.prepare.standardizer import Standardizer
from svmcurves.kernels import RBF, Laplace, Polynomial
from svmcurves.kernels._kernel import Kernel

DEGREE, MAX_DEGREE = UntypedNumber(2), 6
_GAP = 1e-4  # it changes hardly any prediction, and is quicker than the default


@dataclass(frozen=True)
class ModelSpec:
    kernel: Kernel
    C: float | None = None  # None for the default, or for a search
    is_balanced: bool = False
    is_tuned: bool = False
    has_classes: bool = True

    @classmethod
    def of(
        cls,
        degree: int,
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
            kernel = "rbf" if (is_tuned or not has_classes) and degree is DEGREE else "polynomial"
        cost = None if C == "auto" else checks.positive("C", C)
        return cls(_kernel(kernel, degree), cost, class_weight is not None, is_tuned, has_classes)

    def __str__(self) -> str:
        machine = "SVM" if self.has_classes else "SVR"
        if isinstance(self.kernel, Polynomial):
            name = f"{machine} of degree {self.kernel.degree}"
        else:
            name = f"RBF {machine}" if self.kernel == RBF() else f"{machine} with the kernel {self.kernel!r}"
        return (
            f"{'a tuned' if self.is_tuned else 'an'} {name}"
            + " with balanced class weights" * self.is_balanced
        )

    def estimator(self) -> Any:
        """As `svmcurves fit` makes it, but without probabilities."""
        weights: dict[str, Any] = {"class_weight": "balanced"} if self.is_balanced else {}
        kernel = "rbf" if self.kernel == RBF() else self.kernel
        if self.is_tuned:
            Cs = None if self.C is None else [self.C]
            if not self.has_classes:
                return SVRCV(Cs, kernel=kernel, scoring="neg_mean_absolute_error")
            return SVCCV(Cs, kernel=kernel, scoring="balanced_accuracy" if weights else None, **weights)
        if self.has_classes and isinstance(kernel, Polynomial):
            return PolynomialSVC(
                degree=kernel.degree, mapping=kernel.mapping, C=self.C or "auto", tol=_GAP, **weights
            )
        return (SVC if self.has_classes else SVR)(kernel=kernel, C=self.C or 1.0, **weights)

    def fit_flags(self) -> tuple[str, ...] | None:
        """Those with which `svmcurves fit` trains this model, or None if it has none for the kernel."""
        kernel = self.kernel
        if isinstance(kernel, Polynomial):
            flags = ["--degree", str(kernel.degree)]
            flags += [] if kernel.mapping == "normalized" else ["--mapping", str(kernel.mapping)]
        elif kernel in (RBF(), Laplace()):
            flags = ["--kernel", type(kernel).__name__.lower()]
        else:
            return None
        switches = {
            "--regression": not self.has_classes,
            "--tune": self.is_tuned,
            "--balanced": self.is_balanced,
        }
        flags += [flag for flag, is_on in switches.items() if is_on]
        return (*flags, *([] if self.C is None else ["--C", repr(self.C)]))

    def default_C(self, X: Floats) -> float:
        """For encoded rows. `PolynomialSVC` divides by a standardized row's mean squared length."""
        if not (self.has_classes and isinstance(self.kernel, Polynomial)):
            return 1.0
        return 1 / max(int(np.count_nonzero(Standardizer.of(X).inverse_spreads)), 1)

    def with_C_times(self, factor: float, X: Floats) -> "ModelSpec":
        return replace(self, C=factor * (self.C or self.default_C(X)))


class FittedSpec:
    """A setting that is fitted to some rows. A `Pipeline` would double the time of a small fit."""

    def __init__(self, setting: ModelSpec, known: Dataset, *, has_groups: bool) -> None:
        self.prepare: Any
        if setting.is_tuned:
            preparer = TablePreparer(method="learned")
            fit_preparer(preparer, known.features, known.outcomes, has_classes=setting.has_classes)
            self.prepare = lambda frame: preparer.transform(frame).to_numpy()
        else:
            self.prepare = Standardizer.of(known.features)
        self.svm = fit_svm(
            setting.estimator(), replace(known, features=self.prepare(known.features)), has_groups
        )

    def decision_function(self, X: Any) -> Any:
        return self.svm.decision_function(self.prepare(X))

    def predict(self, X: Any) -> Any:
        return self.svm.predict(self.prepare(X))

    def margins(self, asked: Dataset) -> Floats:
        return np.asarray(self.svm._margins(self.prepare(asked.features), asked.outcomes))


def _kernel(given: Any, degree: int) -> Kernel:
    polynomial, kernel = Polynomial(checks.integer("degree", degree, 1, MAX_DEGREE)), given
    if not isinstance(given, Kernel):
        named = {"polynomial": polynomial, "poly": polynomial, "linear": Polynomial(1), "rbf": RBF()}
        kernel = named[checks.choice("kernel, unless one of svmcurves.kernels,", given, list(named))]
    if kernel is not polynomial and degree != DEGREE:
        raise DataError("degree is for the default polynomial. Give either it or kernel.")
    if isinstance(kernel, Polynomial):
        checks.integer("degree", kernel.degree, 1, MAX_DEGREE)
    assert isinstance(kernel, Kernel)
    return kernel
