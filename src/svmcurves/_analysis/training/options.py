"""The options that describe a table's SVM, and the estimators that they stand for."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._svm.polynomial_svc import PolynomialSVC
from svmcurves._svm.svc import SVC
from svmcurves._svm.svr import SVR
from svmcurves._svm.tuned import SVCCV, SVRCV
from svmcurves._tables.preparer import scaling_method
from svmcurves.kernels import RBF, Laplace, Polynomial
from svmcurves.kernels._kernel import Kernel

_MOST_CANDIDATES = 200  # each is cross-validated anew inside every fold
_DEGREE = 3  # as in scikit-learn
_KERNEL_NAMES = "polynomial", "poly", "linear", "rbf", "laplace"


@dataclass(eq=False, repr=False, kw_only=True)
class SvmOptions:
    """`fit` describes each. None means "not given". `degree`, `gamma` and `C` may be lists."""

    tune: bool | None = None
    exact: bool = False
    kernel: Any = None
    degree: Any = None
    gamma: Any = None
    C: Any = None
    mapping: str | float | None = None
    coef0: float | None = None
    class_weight: str | None = None
    probability: bool = False
    catch: float | None = None
    fit_intercept: bool = True
    standardize: bool = True
    max_time: float | None = None
    memory_mb: float = 1024

    @property
    def is_typed(self) -> bool:
        """Whether the user has described the SVM, and not left it to us."""
        settings = self.kernel, self.degree, self.gamma, self.C, self.mapping, self.coef0
        return any(setting is not None for setting in settings) or not self.standardize

    @property
    def is_tuned(self) -> bool:
        return not self.is_typed if self.tune is None else checks.flag("tune", self.tune)

    @property
    def has_chances(self) -> bool:
        return bool(self.probability or self.is_tuned or self.catch is not None)

    @property
    def is_balanced(self) -> bool:
        if self.class_weight is not None:
            checks.choice(option("class_weight"), self.class_weight, ["balanced"])
        return self.class_weight is not None

    @property
    def scaling(self) -> str:
        return scaling_method("learned" if self.is_tuned else "standard", standardize=self.standardize)

    def candidates(self, *, has_classes: bool, ranks: bool = False) -> list[Any]:
        """Return an estimator for each combination of the lists, simplest first. A tuned one takes lists.

        If it `ranks`, the classes are balanced and the search is for the AUC.
        """
        name = self._kernel_name(has_classes)
        self._check(name, has_classes)
        degrees = _listed(self.degree, 1 if name == "linear" else _DEGREE)
        degrees = [checks.integer(option("degree"), one, 1, checks.MAX_DEGREE) for one in degrees]
        gammas = _listed(self.gamma, None)
        Cs = _listed(self.C, "auto")
        if (count := len(degrees) * len(gammas) * len(Cs)) > _MOST_CANDIDATES:
            raise DataError(
                f"The lists give {count:,} combinations, and at most {_MOST_CANDIDATES} are tried."
            )
        shared: dict[str, Any] = {"fit_intercept": self.fit_intercept, "max_time": self.max_time}
        if has_classes:
            shared["class_weight"] = "balanced" if self.is_balanced or ranks else None
            shared["probability"] = self.has_chances
        if not self.is_tuned:
            return [self._fixed(name, *one, shared, has_classes) for one in product(degrees, gammas, Cs)]
        if Cs != ["auto"] and not all(not isinstance(C, str) and math.inf > C for C in Cs):
            raise DataError(
                f"A tuned model's {option('C')} takes finite numbers to choose from; got {self.C!r}."
            )
        shared["Cs"] = None if Cs == ["auto"] else Cs
        shared["gammas"] = None if self.gamma is None else gammas
        shared["cache_size"] = self.memory_mb
        shared["scoring"] = "neg_mean_absolute_error"
        if has_classes:
            shared["scoring"] = "balanced_accuracy" if self.is_balanced else "roc_auc" if ranks else None
        tuned = SVCCV if has_classes else SVRCV
        return [tuned(**self._kernel(name, degree, None), **shared) for degree in degrees]

    def _kernel_name(self, has_classes: bool) -> str | None:
        """Return None for a kernel that is an object."""
        if isinstance(self.kernel, Kernel):
            return None
        if self.kernel is None:
            is_polynomial = self.degree is not None or (has_classes and not self.is_tuned)
            return "polynomial" if is_polynomial else "rbf"
        name = checks.choice(
            f"{option('kernel')}, unless one of svmcurves.kernels,", self.kernel, _KERNEL_NAMES
        )
        return "polynomial" if name == "poly" else name

    def _check(self, name: str | None, has_classes: bool) -> None:
        for setting in ("degree", "mapping", "coef0"):
            is_implied = setting == "degree" and name == "linear" and _listed(self.degree, 1) == [1]
            if getattr(self, setting) is not None and name != "polynomial" and not is_implied:
                raise DataError(f"{option(setting)} goes with {option('kernel', 'polynomial')}.")
        if self.gamma is not None and name is None:
            raise DataError(f"{option('gamma')} goes with the kernels rbf, laplace and polynomial.")
        for setting in ("class_weight", "probability", "catch"):
            if getattr(self, setting) and not has_classes:
                raise DataError(f"{option(setting)} is for classes, and this is a regression.")

    def _fixed(
        self, name: str | None, degree: int, gamma: Any, C: Any, shared: dict[str, Any], has_classes: bool
    ) -> Any:
        if has_classes and name in ("polynomial", "linear"):
            kernel = {
                "degree": degree,
                "mapping": self.mapping or "normalized",
                "gamma": gamma,
                "coef0": self.coef0,
            }
            return PolynomialSVC(C=C, memory_mb=self.memory_mb, **kernel, **shared)
        fixed = SVC if has_classes else SVR
        kernel = self._kernel(name, degree, gamma or "scale")
        return fixed(C=1.0 if C == "auto" else C, cache_size=self.memory_mb, **kernel, **shared)

    def _kernel(self, name: str | None, degree: int, gamma: Any) -> dict[str, Any]:
        """Return the arguments of `SVC` that give the kernel. A `gamma` of None is left to a search."""
        if name is None:
            return {"kernel": self.kernel}
        if name == "rbf":
            return {"kernel": "rbf" if gamma is None else RBF(gamma)}
        if name == "laplace":
            return {"kernel": Laplace(gamma or "scale")}
        if self.gamma is None and self.coef0 is None:
            return {"kernel": Polynomial(degree, self.mapping or "normalized")}
        libsvms = {"kernel": "poly", "degree": degree, "coef0": self.coef0 or 0.0}
        return libsvms if gamma is None else libsvms | {"gamma": gamma}


def _listed(given: Any, default: Any) -> list[Any]:
    """Return the values of a setting: words such as "auto" first, then the numbers from the smallest."""
    if given is None:
        return [default]
    values = list(given) if np.ndim(given) else [given]
    if not values:
        raise DataError("A list of settings must not be empty.")
    words = [value for value in values if isinstance(value, str)]
    return [*dict.fromkeys(words), *sorted({value for value in values if not isinstance(value, str)})]
