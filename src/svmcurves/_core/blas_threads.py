"""Holding BLAS to one thread. Its sums round differently with each number of threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_holders: list[list[int]] = []  # for each thread that wants the limit, the counts from before it
_holders_lock = threading.Lock()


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
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which is found only once it is loaded)

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
