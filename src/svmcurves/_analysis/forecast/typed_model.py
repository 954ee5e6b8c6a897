"""A model that the user describes by its kernel, degree or C: its options for `fit`, and its names."""

from dataclasses import replace
from typing import Any

import numpy as np

from svmcurves._analysis.training.options import SvmOptions
from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._tables.preparation import Standardizer
from svmcurves.kernels import RBF, Laplace, Polynomial
from svmcurves.kernels._kernel import Kernel

_DEGREE = 2
_MOST_DEGREE = 6
_NAMED = {"linear": Polynomial(1), "rbf": RBF(), "laplace": Laplace()}


def options_of(
    degree: int | None, C: Any, kernel: Any, class_weight: Any, tune: bool | None, *, has_classes: bool
) -> SvmOptions:
    """Return the options with which `fit` trains the model that these arguments of `forecast` describe."""
    if isinstance(C, str):
        checks.choice("C, unless a number,", C, ["auto"])
    cost = None if C == "auto" else checks.positive("C", C)
    options = SvmOptions(tune=tune, degree=degree, kernel=kernel, C=cost, class_weight=class_weight)
    if options.is_tuned and not options.is_typed:
        return options
    if kernel is None:
        kernel = "rbf" if (options.is_tuned or not has_classes) and degree is None else "polynomial"
    kernel = _kernel(kernel, degree)
    options = replace(options, tune=options.is_tuned, degree=None, kernel=kernel)
    if isinstance(kernel, Polynomial):
        checks.integer("degree", kernel.degree, 1, _MOST_DEGREE)
        return replace(options, kernel=None, degree=kernel.degree, mapping=kernel.mapping)
    return options


def _kernel(given: Any, degree: int | None) -> Kernel:
    if isinstance(given, str) and given in ("polynomial", "poly"):
        return Polynomial(_DEGREE if degree is None else degree)
    if degree not in (None, _DEGREE):
        raise DataError("degree is for the default polynomial. Give either it or kernel.")
    if isinstance(given, Kernel):
        return given
    return _NAMED[checks.choice("kernel, unless one of svmcurves.kernels,", given, ["polynomial", *_NAMED])]


def kernel_of(options: SvmOptions, *, has_classes: bool) -> Any:
    """Return the kernel as an object if it can be one, and otherwise as scikit-learn names it."""
    svm = options.candidates(has_classes=has_classes)[0]
    if hasattr(svm, "mapping"):
        return Polynomial(svm.degree, svm.mapping) if svm.gamma is None and svm.coef0 is None else "poly"
    return RBF() if svm.kernel == "rbf" else svm.kernel


def described(options: SvmOptions, *, has_classes: bool) -> str:
    if options.is_tuned and not options.is_typed:
        name = "the model of `fit`"
    else:
        kernel = kernel_of(options, has_classes=has_classes)
        machine = "SVM" if has_classes else "SVR"
        name = f"RBF {machine}" if kernel == RBF() else f"{machine} with the kernel {kernel!r}"
        if isinstance(kernel, Polynomial):
            name = f"{machine} of degree {kernel.degree}"
        name = f"{'a tuned' if options.is_tuned else 'an'} {name}"
    return name + " with balanced class weights" * options.is_balanced


def fit_flags(options: SvmOptions) -> tuple[str, ...] | None:
    """Return the flags of `svmcurves fit` for what `options_of` gives, or None if there are none."""
    flags = []
    if options.degree is not None:
        flags += ["--degree", str(options.degree)]
        flags += ["--mapping", str(options.mapping)] * (options.mapping != "normalized")
    elif options.kernel is not None:
        if options.kernel not in _NAMED.values():
            return None
        flags += ["--kernel", next(name for name, kernel in _NAMED.items() if kernel == options.kernel)]
    flags += ["--tune"] * (options.is_tuned and options.is_typed)
    flags += ["--balanced"] * options.is_balanced
    flags += ["--C", repr(options.C)] * (options.C is not None)
    return tuple(flags)


def costs(options: SvmOptions, X: Floats, *, has_classes: bool) -> tuple[Floats, float]:
    """Return an untuned model's values of C, and the default for these encoded rows."""
    default = 1.0
    if hasattr(options.candidates(has_classes=has_classes)[0], "mapping"):
        # `PolynomialSVC` divides by a standardized row's mean squared length.
        default = 1 / max(int(np.count_nonzero(Standardizer.of(X).inverse_spreads)), 1)
    given = np.array(options.C, object, ndmin=1)
    return np.array([default if one in (None, "auto") else one for one in given], float), default
