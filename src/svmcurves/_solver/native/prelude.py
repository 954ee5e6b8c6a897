"""What prelude.pyx and machine.h give the compiled core, in plain Python.

A vector is a pointer in C, so it has no length, and `vector[k:]` is the only slice. Matrices are flat.
"""

from collections.abc import Callable
from contextlib import nullcontext
from fractions import Fraction
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Single: TypeAlias = float
Bits: TypeAlias = int  # 32 of them
Hash: TypeAlias = np.uint64
Doubles: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.int64]
Numbers: TypeAlias = NDArray[np.int32]
Hashes: TypeAlias = NDArray[np.uint64]
_Function = TypeVar("_Function", bound=Callable[..., Any])

ABSENT = -1  # in place of a slot or an index

gil = nullcontext()  # within it, compiled code may use Python's objects
nogil = nullcontext()  # within it, other threads run


def entry(function: _Function) -> _Function:
    """Mark a function that Python calls. All others, but for `__init__`, become C functions."""
    return function


def check_signals() -> None:
    """Raise for Ctrl-C. The interpreter does so by itself."""


class Memory:
    """Gives arrays as vectors, and keeps them alive for as long as it lives."""

    def doubles(self, array: Any) -> Any:
        assert array.flags.c_contiguous
        return array.reshape(-1)

    singles = indices = numbers = hashes = doubles

    def aligned(self, vector: Singles) -> Singles:
        """Skip up to 15 cells, to the start of a line of the processor's cache. New vectors start there."""
        return vector

    def new_doubles(self, count: int) -> Doubles:
        return np.zeros(count)

    def new_singles(self, count: int) -> Singles:
        return np.zeros(count, np.float32)

    def new_indices(self, count: int) -> Indices:
        return np.zeros(count, np.int64)


def bits_of_single(value: Single) -> Bits:
    return int(np.float32(value).view(np.int32))


def single_of_bits(bits: Bits) -> Single:
    return float(np.int32(bits).view(np.float32))


def bits_of_double(value: float) -> int:
    return int(np.float64(value).view(np.int64))


def double_of_bits(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))


def dot(first: Doubles | Singles, second: Doubles | Singles, count: int) -> float:
    return float(first[:count] @ second[:count])


rough_dot = dot


def product_error(a: float, b: float, product: float) -> float:
    """Return a × b − product, exactly."""
    return float(Fraction(a) * Fraction(b) - Fraction(product))


def _matrix(cells: Any, rows: int, columns: int) -> Any:
    return cells[: rows * columns].reshape(rows, columns)


def blas_inner_products(
    left: Doubles, rows: int, right: Doubles, columns: int, width: int, out: Doubles
) -> None:
    """out[rows, columns] ← left[rows, width] right[columns, width]ᵀ."""
    _matrix(out, rows, columns)[:] = _matrix(left, rows, width) @ _matrix(right, columns, width).T


def panel_product(left: Singles, rows: int, panels: Singles, columns: int, width: int, out: Singles) -> None:
    """out[rows, columns] ← left[rows, width] times panels[column // 32, width, column % 32]."""
    right = np.hstack(list(panels[: width * columns].reshape(-1, width, 32)))
    _matrix(out, rows, columns)[:] = _matrix(left, rows, width) @ right


def extend_cholesky(upper: Doubles, stride: int, old: int, new: int) -> bool:
    """Given the factor of upper[:old, :old], turn the next columns up to `new` into the factor's, in place.

    Return False if the matrix is not positive definite.
    """
    square = _matrix(upper, stride, stride)
    strip = square[:old, old:new]
    strip[:] = np.linalg.solve(np.triu(square[:old, :old]).T, strip)
    try:
        square[old:new, old:new] = np.linalg.cholesky(square[old:new, old:new] - strip.T @ strip, upper=True)
    except np.linalg.LinAlgError:
        return False
    return True
