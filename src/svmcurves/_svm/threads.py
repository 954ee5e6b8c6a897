"""`n_jobs`: a fit's own threads, in place of the BLAS library's."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from joblib import effective_n_jobs

from svmcurves._core import checks
from svmcurves._core.blas_threads import one_blas_thread
from svmcurves._core.errors import DataError
from svmcurves._solver.budget import Budget


@contextmanager
def threads(n_jobs: int | None, budget: Budget) -> Iterator[Budget]:
    """BLAS's sums depend on its thread count. With that held at one, any `n_jobs` gives the same model."""
    if n_jobs is None:
        yield budget
        return
    if checks.integer("n_jobs", n_jobs, -1024, 1024) == 0:
        raise DataError("n_jobs must not be 0. Give a number of threads, or −1 for all cores.")
    count = effective_n_jobs(n_jobs)
    with one_blas_thread(), ThreadPoolExecutor(max(count - 1, 1)) as pool:
        yield replace(budget, pool=pool if count > 1 else None, threads=count)
