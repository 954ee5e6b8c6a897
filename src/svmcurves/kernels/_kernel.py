"""What a kernel says about itself. The solver and the theory do all the computing with it."""

import reprlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.records import describe, record_of
from svmcurves._core.rows import Matrix, canonical, squared_norms
from svmcurves._core.types import Floats
from svmcurves.kernels._pairs import Columns, Pairs, PolarPairs, RowPairs
from svmcurves.kernels._scales import RowScales, Scales


@dataclass(frozen=True, repr=False, eq=False)  # with no fields, all objects of a subclass would be equal
class Kernel(ABC):
    """A positive semidefinite function of two inputs' lengths and angle. Subclass it for your own.

    Make the subclass a frozen dataclass whose fields are its settings, and give it the method `values`.

    Example:
        >>> from dataclasses import dataclass
        >>> @dataclass(frozen=True)
        ... class Cauchy(kernels.Kernel):
        ...     gamma: float = 1.0
        ...     def values(self, pairs): return 1 / (1 + self.gamma * pairs.squared_distances())
        >>> Cauchy(0.25)([[0], [2]]).tolist()
        [[1.0, 0.5], [0.5, 1.0]]
    """

    is_definite: ClassVar[bool] = True  # positive semidefinite, so that a duality gap proves something

    @abstractmethod
    def values(self, pairs: Pairs) -> Floats:
        """K(x, y) for many pairs of inputs.

        `pairs` gives an array from each of `products()` for x·y, `squared_distances()`, `lengths()` for
        ‖x‖‖y‖, and `angles()`. Its `width` is the number of inputs.
        """

    def fitted(self, scales: Scales) -> "Kernel":
        """This kernel with a number for each setting that depends on the rows."""
        return self

    def series(self, scales: Scales) -> list[Fraction] | None:
        """The exact coefficients of (x·y)^k from k = 0, if the kernel is a polynomial."""
        return None

    @property
    def gaussian_gamma(self) -> float | None:
        """Gamma, if the fitted kernel is exactly exp(−gamma ‖x − y‖²). The solver computes that itself."""
        return None

    @property
    def is_gamma_open(self) -> bool:
        """Whether it has the setting `gamma`, and leaves that to the rows or to a search."""
        gamma = getattr(self, "gamma", None)
        return isinstance(gamma, str) and gamma == "scale"

    @property
    def is_gamma_idle(self) -> bool:
        """Whether gamma only multiplies the kernel, so that a change of it is a change of C."""
        return False

    def gamma_on(self, scales: Scales) -> float | None:
        """The number that the setting `gamma` comes to on these rows, or None if there is no such setting."""
        if not hasattr(self, "gamma"):
            return None
        return getattr(self.fitted(scales), "gamma", None)

    def with_gamma(self, gamma: str | float) -> "Kernel":
        """For a kernel that has the setting `gamma`."""
        changes: dict[str, Any] = {"gamma": gamma}
        return replace(self, **changes)

    def gamma_unit(self, scales: RowScales, typical_distance: float) -> float | None:
        """The gamma at which a search starts, for rows of this typical squared distance."""
        return self.gamma_on(scales)

    def libsvm_arguments(self) -> dict[str, Any] | None:
        """The same kernel as scikit-learn's arguments, but for gamma. None if scikit-learn lacks it."""
        return None

    @property
    def has_random_features(self) -> bool:
        """Whether it has the method `random_features`."""
        return False

    def random_features(self, X: Floats, draws: Floats) -> Floats:
        """Features of the rows, whose products tend to the fitted kernel as they grow many.

        Each has a row of standard normal `draws`, which is one longer than a row of X.
        """
        raise NotImplementedError

    def diagonal(self, X: Matrix, width: int) -> Floats:
        """K(x, x) of a fitted kernel."""
        lengths = np.sqrt(squared_norms(X))
        return self.values(PolarPairs(lengths, lengths, np.zeros(len(lengths)), width))

    def __repr__(self) -> str:
        return describe(record_of(self))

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
        raise DataError(
            "kernel must be one of svmcurves.kernels, such as kernels.RBF(), or of your own subclass of "
            f"kernels.Kernel; got {reprlib.repr(kernel)}. Task.from_data also takes a function, or the "
            "kernel matrix as X with kernel='precomputed'."
        )
    return kernel


def _rows(name: str, X: Any) -> Matrix:
    if sparse.issparse(X) and X.nnz:
        checks.array(name, X.tocsr().data)
    return canonical(X if sparse.issparse(X) else checks.array(name, X, ndim=2))
