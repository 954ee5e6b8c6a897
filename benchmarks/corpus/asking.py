"""Forecasts through the public function, on every core."""

import multiprocessing
import warnings

from threadpoolctl import threadpool_limits

from svmcurves import DataError, forecast


def ask(X, y, options):
    """Return the table and the warnings, or None for a pilot that is refused."""
    try:
        with warnings.catch_warnings(action="ignore"):
            result = forecast(X, y, **options)
    except DataError:
        return None
    return result.to_frame(), result.warnings


def ask_all(questions):
    """Ask a few before the workers are forked, so that the machine code is loaded only once."""
    with threadpool_limits(1):  # each worker has one core, and OpenMP's threads do not survive a fork
        for question in questions[:: len(questions) // 4 + 1]:
            ask(*question)
        with multiprocessing.get_context("fork").Pool() as pool:
            return pool.starmap(ask, questions, chunksize=1)
