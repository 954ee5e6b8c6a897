"""The model that a forecast is for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._analysis.recipe import Dataset, SvmBuilder, fit_preparer, fit_svm
from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.options import UntypedNumber, option
from svmcurves._core.types import Floats
from svmcurves._tables.preparation import Standardizer
from svmcurves._tables.preparer import TablePreparer
from svmcurves.kernels import RBF, Laplace, Polynomial
from svmcurves.kernels._kernel import Kernel

DEGREE = UntypedNumber(2)  # the default, which can be told from a 2 that was typed
MAX_DEGREE = 6
_GAP = 1e-4  # it changes hardly any prediction, and is quicker than the default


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

    def estimator(self) -> Any:
        """Return the SVM as `svmcurves fit` makes it, but without probabilities."""
        builder = SvmBuilder(has_classes=self.has_classes, balanced=self.is_balanced)
        if self.is_tuned:
            return builder.tuned(None if self.C is None else [self.C], kernel=self.kernel)
        C = self.C or "auto"
        if self.has_classes and self.polynomial is not None:
            return builder.polynomial(
                C, degree=self.polynomial.degree, mapping=self.polynomial.mapping, tol=_GAP
            )
        return builder.fixed(C, kernel=self.kernel)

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


class FittedSpec:
    """The model, fitted to some rows. A `Pipeline` would double the time of a small fit."""

    def __init__(self, setting: ModelSpec, known: Dataset, *, has_groups: bool) -> None:
        self.prepare: Any
        if isinstance(known.features, pd.DataFrame):
            preparer = TablePreparer(method="learned" if setting.is_tuned else "standard")
            rows = fit_preparer(
                preparer, known.features, known.outcomes, has_classes=setting.has_classes
            ).to_numpy()
            self.prepare = lambda frame: preparer.transform(frame).to_numpy()
        else:
            self.prepare = Standardizer.of(known.features)
            rows = self.prepare(known.features)
        prepared = replace(known, features=rows)
        self.svm = fit_svm(setting.estimator(), prepared, has_groups)

    def decision_function(self, X: Any) -> Any:
        return self.svm.decision_function(self.prepare(X))

    def predict(self, X: Any) -> Any:
        return self.svm.predict(self.prepare(X))

    def margins(self, asked: Dataset) -> Floats:
        return np.asarray(self.svm._margins(self.prepare(asked.features), asked.outcomes))


def _kernel(given: Any, degree: int) -> Kernel:
    polynomial = Polynomial(checks.integer("degree", degree, 1, MAX_DEGREE))
    kernel = given
    if not isinstance(given, Kernel):
        named = {"polynomial": polynomial, "poly": polynomial, "linear": Polynomial(1), "rbf": RBF()}
        kernel = named[checks.choice("kernel, unless one of svmcurves.kernels,", given, list(named))]
    if kernel is not polynomial and degree != DEGREE:
        raise DataError("degree is for the default polynomial. Give either it or kernel.")
    if isinstance(kernel, Polynomial):
        checks.integer("degree", kernel.degree, 1, MAX_DEGREE)
    assert isinstance(kernel, Kernel)
    return kernel
