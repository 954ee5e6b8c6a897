"""The flags that describe the models that `fit` may choose from."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, Literal, cast

from cyclopts import Parameter

from svmcurves._cli.options import flag, number_or_word, numbers, whole_numbers
from svmcurves._cli.task_flags import KernelFlags
from svmcurves._core.errors import DataError
from svmcurves._core.options import UntypedNumber, UntypedWord

_MOST_CANDIDATES = 200


_KERNEL: Any = UntypedWord("polynomial")
_DEGREE = UntypedNumber(3)


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    tune: Annotated[
        bool, flag("Read dates and free text, weight the columns, choose C and gamma, and fit probabilities.")
    ] = False
    regression: Annotated[bool, flag("Predict a number, not a class.")] = False
    kernel: Annotated[
        Literal["polynomial", "linear", "rbf", "laplace", "power-series", "neural-tangent", "arc-cosine"],
        flag("The kernel. With `--tune` or `--regression` the default is rbf."),
    ] = _KERNEL
    C: Annotated[
        str,
        flag(
            "The weight of the loss: a number, `inf` for the hard margin, `auto`, or a list such as "
            "0.01,0.1,1 to choose from. A regression's is for the standardized outcome.",
            "--C",
        ),
    ] = "auto"
    degree: Annotated[
        int | str, flag("The polynomial's degree, or a list. Give 2 for the model that `forecast` studies.")
    ] = _DEGREE
    mapping: Annotated[str, flag("`normalized`, `unnormalized`, or the factor a.")] = "normalized"
    gamma: Annotated[
        str | None, flag("For rbf, laplace or LIBSVM's polynomial: a number, `scale`, `auto`, or a list.")
    ] = None
    coef0: Annotated[float | None, flag("For LIBSVM's polynomial.")] = None
    coefficients: Annotated[str | None, flag("For power-series: those of (x·y)^k from k = 0.")] = None
    depth: Annotated[int | None, flag("For neural-tangent and arc-cosine: the hidden layers.")] = None
    fit_intercept: Annotated[bool, flag("Fit an intercept.", negative="--no-fit-intercept")] = True
    balanced: Annotated[bool, flag("Weight each class by the inverse of its share.")] = False
    probability: Annotated[bool, flag("Also fit probabilities, for `predict --scores`.")] = False
    max_time: Annotated[float | None, flag("A limit on each fit, in seconds.")] = None
    memory_mb: Annotated[float, flag("The solver's memory budget.")] = 1024

    def candidates(self) -> list[Any]:
        """One estimator for each combination of the lists, the simplest first. A tuned one takes lists."""
        from svmcurves._core import checks

        self._check()
        degrees = [1] if self._kernel_name == "linear" else whole_numbers("--degree", str(self.degree))
        degrees = sorted({checks.integer("--degree", degree, 1, checks.MAX_DEGREE) for degree in degrees})
        gammas: list[Any] = [None] if self.gamma is None else _settings("--gamma", self.gamma)
        Cs = _settings("--C", self.C)
        if (count := len(degrees) * len(gammas) * len(Cs)) > _MOST_CANDIDATES:
            raise DataError(
                f"The lists give {count:,} combinations, and at most {_MOST_CANDIDATES} are tried."
            )
        if not self.tune:
            return [self._fixed(*settings) for settings in product(degrees, gammas, Cs)]
        if self._kernel_name == "rbf" or self._is_libsvms:
            return [
                self._tuned(degree, None, Cs, None if self.gamma is None else gammas) for degree in degrees
            ]
        return [self._tuned(degree, gamma, Cs, None) for degree, gamma in product(degrees, gammas)]

    @property
    def _kernel_name(self) -> str:
        is_chosen = self.kernel is not _KERNEL or self.degree is not _DEGREE
        return self.kernel if is_chosen or not (self.tune or self.regression) else "rbf"

    @property
    def _is_polynomial(self) -> bool:
        return self._kernel_name in ("polynomial", "linear")

    @property
    def _is_libsvms(self) -> bool:
        """Whether the kernel is (gamma x·y + coef0)^degree."""
        return self._is_polynomial and (self.gamma is not None or self.coef0 is not None)

    def _check(self) -> None:
        for name in ("degree", "mapping", "coef0") if self._kernel_name != "polynomial" else ():
            is_implied = name == "degree" and self.kernel == "linear" and str(self.degree) == "1"
            if getattr(self, name) != getattr(ModelFlags(), name) and not is_implied:
                raise DataError(f"--{name} goes with --kernel polynomial.")
        for name in ("balanced", "probability") if self.regression else ():
            if getattr(self, name):
                raise DataError(f"--{name} is for classes, and does not go with --regression.")
        self._kernel(1, None)  # it refuses the flags of other kernels

    def _fixed(self, degree: int, gamma: float | str | None, C: Any) -> Any:
        from svmcurves._svm.polynomial_svc import PolynomialSVC
        from svmcurves._svm.svc import SVC
        from svmcurves._svm.svr import SVR

        if self._is_polynomial and not self.regression:
            polynomial: dict[str, Any] = {
                "degree": degree,
                "mapping": number_or_word(self.mapping),
                "coef0": self.coef0,
            }
            return PolynomialSVC(**polynomial, gamma=gamma, C=C, memory_mb=self.memory_mb, **self._shared())
        options = self._kernel(degree, gamma) | self._shared()
        options["cache_size"] = self.memory_mb
        if self._is_libsvms:
            options["gamma"] = gamma or "scale"
        return (SVR if self.regression else SVC)(C=1.0 if C == "auto" else C, **options)

    def _tuned(self, degree: int, gamma: float | str | None, Cs: list[Any], gammas: list[Any] | None) -> Any:
        from svmcurves._svm.svccv import SVCCV
        from svmcurves._svm.svrcv import SVRCV

        if Cs != ["auto"] and not all(isinstance(C, float) and math.inf > C for C in Cs):
            raise DataError(f"With --tune, --C takes finite numbers to choose from; got {self.C!r}.")
        options = {"kernel": "rbf"} if self._kernel_name == "rbf" else self._kernel(degree, gamma)
        options |= self._shared() | {"cache_size": self.memory_mb}
        grids = None if Cs == ["auto"] else Cs, gammas
        if self.regression:
            return SVRCV(*grids, scoring="neg_mean_absolute_error", **options)
        return SVCCV(*grids, scoring="balanced_accuracy" if self.balanced else None, **options)

    def _shared(self) -> dict[str, Any]:
        shared = {"fit_intercept": self.fit_intercept, "max_time": self.max_time}
        if self.regression:
            return shared
        weights = "balanced" if self.balanced else None
        return shared | {"class_weight": weights, "probability": self.probability or self.tune}

    def _kernel(self, degree: int, gamma: float | str | None) -> dict[str, Any]:
        """The arguments of `SVC` that give it."""
        flags = KernelFlags(
            kernel="polynomial" if self._is_polynomial else cast(Any, self._kernel_name),
            gamma=None if gamma is None or self._is_libsvms else str(gamma),
            coefficients=self.coefficients,
            depth=self.depth,
        )
        kernel = flags.build(number_or_word(self.mapping), degree)
        if self._is_libsvms:
            return {"kernel": "poly", "degree": degree, "coef0": self.coef0 or 0.0}
        return {"kernel": kernel}


def _settings(option: str, text: str) -> list[float | str]:
    """Words such as `auto` first, then the numbers from the smallest."""
    items = [item.strip() for item in text.split(",")]
    words = [item for item in items if item in ("auto", "scale")]
    others = ",".join(item for item in items if item not in words)
    return [*dict.fromkeys(words), *sorted(set(numbers(option, others) if others or not words else []))]
