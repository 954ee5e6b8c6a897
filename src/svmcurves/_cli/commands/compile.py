"""`svmcurves compile`."""

import logging
import os
import time

from svmcurves._cli.output import note
from svmcurves._core.errors import DataError


def compile() -> None:
    """Compile the whole solver now, so that no later fit has to. Use it in a Dockerfile or on a cluster."""
    from svmcurves._cli.precompile import STEPS
    from svmcurves._solver import jit

    if not any(entry.stats.cache_path for entry in jit.entries):
        raise DataError("No folder can keep the compiled code. Set NUMBA_CACHE_DIR to one that is writable.")
    logging.getLogger("svmcurves").setLevel(logging.WARNING)  # the small fits have no progress to show
    jit.watcher.has_spoken, began = True, time.monotonic()
    for number, (name, step) in enumerate(STEPS.items(), 1):
        note(f"Step {number} of {len(STEPS)}: {name}")
        step()
    folder = os.path.commonpath(jit.mark_complete())
    note(f"The solver is ready, after {time.monotonic() - began:.0f} s. Its machine code is under {folder}.")
