"""`core` is the build of the compiled core that suits this processor.

SVMCURVES_BUILD names another: "baseline", "avx2", "avx512", or "python" for the sources as they are.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

_BY_LEVEL = {1: "baseline", 3: "avx2", 4: "avx512"}  # of x86-64

_LEVEL = import_module("svmcurves._solver._baseline").processor_level()
RUNNABLE = [name for level, name in _BY_LEVEL.items() if level <= _LEVEL]
BUILD = os.environ.get("SVMCURVES_BUILD") or RUNNABLE[-1]

if TYPE_CHECKING or BUILD == "python":
    from svmcurves._solver.native import entries as core
elif BUILD in RUNNABLE:
    core = import_module(f"svmcurves._solver._{BUILD}")
else:
    raise ImportError(f"SVMCURVES_BUILD is {BUILD!r}, but this processor runs only {', '.join(RUNNABLE)}.")

__all__ = ["BUILD", "RUNNABLE", "core"]
