"""LIBSVM's sigmoid kernel. It is indefinite, so it has no theory, and only the estimators take it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcurves._core import checks
from svmcurves._core.types import Floats
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._pairs import Pairs
from svmcurves.kernels._scales import Scales, check_gamma


@dataclass(frozen=True)
class LibsvmSigmoid(Kernel):
    """tanh(gamma x·y + coef0)."""

    gamma: str | float
    coef0: float

    is_definite = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", check_gamma(self.gamma))
        object.__setattr__(self, "coef0", checks.number("coef0", self.coef0))

    def fitted(self, scales: Scales) -> Kernel:
        return LibsvmSigmoid(float(scales.gamma(self.gamma)), self.coef0)

    def libsvm_arguments(self) -> dict[str, Any]:
        return {"kernel": "sigmoid", "coef0": self.coef0}

    def values(self, pairs: Pairs) -> Floats:
        values = pairs.products()
        values *= float(self.gamma)
        values += self.coef0
        return np.tanh(values, out=values)
