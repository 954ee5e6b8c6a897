"""What runs on a Dask worker."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from svmcurves._simulate.runners import Batch
from svmcurves._simulate.store import Trial
from svmcurves._simulate.trial import run_batch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def run_bundle(bundle: list[Batch], plugin: str | None) -> list[list[Trial]]:
    if plugin is not None:
        from svmcurves._simulate.payloads import restored

        bundle = restored(bundle, plugin)
    with _reusing_freed_memory():
        return [run_batch(batch.setting, batch.n_samples, batch.trials) for batch in bundle]


@contextmanager
def _reusing_freed_memory() -> Iterator[None]:
    """Let glibc keep freed arrays for reuse, as it would by default, and then restore its settings.

    Dask starts workers with MALLOC_TRIM_THRESHOLD_, under which each array over 128 kB is mapped afresh.
    The page faults then cost small trials a tenth of their time.
    """
    trim, mmap = os.getenv("MALLOC_TRIM_THRESHOLD_", ""), os.getenv("MALLOC_MMAP_THRESHOLD_", "131072")
    if not (trim.isdecimal() and mmap.isdecimal() and platform.libc_ver()[0] == "glibc"):
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, int(trim))
        libc.mallopt(_M_MMAP_THRESHOLD, int(mmap))
        libc.malloc_trim(0)
