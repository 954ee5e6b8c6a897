"""BLAS and LAPACK on blocks of a larger matrix, in place.

SciPy's Python wrappers copy a block that is not contiguous, and for the Cholesky factor that copy
costs as much as the arithmetic. Arguments are float64 views with contiguous rows, which Fortran sees
transposed.
"""

import ctypes
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from numba.extending import get_cython_function_address
from threadpoolctl import ThreadpoolController

from svmcurves._core.types import Floats

# SciPy may be built with 32 or 64 bits here. On a little-endian machine, 64 are read rightly as either.
_INTEGER = ctypes.c_int64 if sys.byteorder == "little" else ctypes.c_int
_holders: list[list[int]] = []  # for each thread that wants the limit, the counts from before it
_holders_lock = threading.Lock()


def _routine(library: str, name: str, arguments: int) -> Callable[..., None]:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


_trsm, _syrk = _routine("blas", "dtrsm", 11), _routine("blas", "dsyrk", 10)
_potrf = _routine("lapack", "dpotrf", 5)
_ONE, _MINUS_ONE = ctypes.byref(ctypes.c_double(1)), ctypes.byref(ctypes.c_double(-1))


def _int(value: int) -> object:
    return ctypes.byref(_INTEGER(value))


def _matrix(block: Floats) -> tuple[int, object]:
    return block.ctypes.data, _int(max(block.strides[0] // 8, block.shape[1], 1))


def solve_transposed(upper: Floats, right: Floats) -> None:
    """right ← upper⁻ᵀ right."""
    rows, columns = right.shape
    _trsm(b"R", b"L", b"T", b"N", _int(columns), _int(rows), _ONE, *_matrix(upper), *_matrix(right))


def subtract_gram(square: Floats, tall: Floats) -> None:
    """square ← square − tallᵀ tall, in the upper triangle."""
    rows, columns = tall.shape
    _syrk(b"L", b"N", _int(columns), _int(rows), _MINUS_ONE, *_matrix(tall), _ONE, *_matrix(square))


def cholesky(square: Floats) -> bool:
    """Overwrite the upper triangle with its Cholesky factor. False if it is not positive definite."""
    status = _INTEGER(0)
    _potrf(b"L", _int(len(square)), *_matrix(square), ctypes.byref(status))
    return status.value == 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so it is lifted only when the last thread that wants it is done."""
    with _holders_lock:
        _holders.append(_holders[0] if _holders else [pool.get_num_threads() for pool in _thread_pools()])
        _set_threads([1] * len(_thread_pools()))
    try:
        yield
    finally:
        with _holders_lock:
            before = _holders.pop()
            if not _holders:
                _set_threads(before)


def _set_threads(counts: list[int]) -> None:
    for pool, count in zip(_thread_pools(), counts, strict=True):
        # From version 3.8, threadpoolctl obeys only the thread that first set OpenBLAS's limit.
        release = getattr(pool, "clear_controlling_thread", lambda force: None)
        release(force=True)
        pool.set_num_threads(count)
        release(force=True)


@cache
def _thread_pools() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
