"""Compilation of the inner loops."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def compiled(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile with licence to reorder sums, which lets them vectorize. Infinities keep their meaning."""
    return _compile(function, {"reassoc", "contract", "nsz", "arcp"})


def compiled_exactly(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile with every rounding where it is written, as error-free transformations need."""
    return _compile(function, False)


def _compile(
    function: Callable[_Arguments, _Result], fastmath: set[str] | bool
) -> Callable[_Arguments, _Result]:
    options = {"fastmath": fastmath, "error_model": "numpy", "nogil": True}
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no writable cache folder: compile in each process
        dispatcher = numba.njit(**options)(function)
    return cast("Callable[_Arguments, _Result]", dispatcher)
