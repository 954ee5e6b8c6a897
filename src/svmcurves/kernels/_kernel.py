"""What a kernel says about itself. The solver and the theory do all the computing with it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix, canonical, squared_norms
from svmcurves._core.types import Floats
from svmcurves.kernels._pairs import Columns, Pairs, PolarPairs, RowPairs
from svmcurves.kernels._scales import RowScales, Scales

_BY_NAME: dict[str, type["Kernel"]] = {}


@dataclass(frozen=True)
class Kernel(ABC):
    """A positive semidefinite function of two inputs' lengths and angle. Its fields are its settings."""

    def __init_subclass__(cls) -> None:
        _BY_NAME.setdefault(cls.__name__, cls)

    @abstractmethod
    def values(self, pairs: Pairs) -> Floats:
        """K(x, y) of a kernel that `fitted` gave."""

    def fitted(self, scales: Scales) -> "Kernel":
        """This kernel with a number for each setting that depends on the rows."""
        return self

    def series(self, scales: Scales) -> list[Fraction] | None:
        """The exact coefficients of (x·y)^k from k = 0, if the kernel is a polynomial."""
        return None

    def diagonal(self, X: Matrix, width: int) -> Floats:
        """K(x, x) of a fitted kernel."""
        lengths = np.sqrt(squared_norms(X))
        return self.values(PolarPairs(lengths, lengths, np.zeros(len(lengths)), width))

    def record(self) -> dict[str, Any]:
        """JSON values, for model files and store keys. A released kernel must keep its name and fields."""
        return {"name": type(self).__name__} | {one.name: getattr(self, one.name) for one in fields(self)}

    def __call__(self, X: Any, Y: Any = None) -> Floats:
        """The matrix of K(x, y) over the rows of X and Y.

        Y, which defaults to X, sets "scale" and the like.
        """
        left = _rows("X", X)
        right = left if Y is None else _rows("Y", Y)
        if left.shape[1] != right.shape[1]:
            raise DataError(f"X has {left.shape[1]} columns, but Y has {right.shape[1]}.")
        if sparse.issparse(left) or sparse.issparse(right):
            left, right = sparse.csr_array(left), sparse.csr_array(right)
        scales = RowScales(right)
        scales.check_range()
        return self.fitted(scales).values(RowPairs(left, Columns(right, scales.width)))


def check_kernel(kernel: object) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise DataError(f"kernel must be one of svmcurves.kernels, such as kernels.RBF(); got {kernel!r}.")
    return kernel


def require_series(kernel: Kernel) -> None:
    if kernel.series(Scales(1)) is None:
        raise DataError(
            f"learner='gibbs' draws from a sphere of weights, and {kernel!r} has endlessly many. "
            "Use a polynomial kernel, or another learner."
        )


def kernel_from_record(record: Mapping[str, Any]) -> Kernel:
    settings = dict(record)
    if (name := settings.pop("name")) not in _BY_NAME:
        raise DataError(f"This svmcurves has no kernel named {name!r}. Upgrade it.")
    return _BY_NAME[name](**settings)


def _rows(name: str, X: Any) -> Matrix:
    if sparse.issparse(X) and X.nnz:
        checks.array(name, X.tocsr().data)
    return canonical(X if sparse.issparse(X) else checks.array(name, X, ndim=2))
