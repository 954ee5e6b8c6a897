"""Compilation of the inner loops."""

import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core import event

from svmcurves._solver.jit_cache import SafeCache
from svmcurves._solver.progress import logger

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_REORDER = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, object] = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
_ours: set[object] = set()


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why the first fit is slow. Workers leave that to their driver."""

    has_spoken = False

    def on_start(self, started: Any) -> None:
        if (
            not self.has_spoken
            and started.data["dispatcher"] in _ours
            and multiprocessing.parent_process() is None
        ):
            self.has_spoken = True
            logger.warning(
                "svmcurves is compiling its solver. That takes some seconds, and is kept for next time."
            )

    def on_end(self, ended: Any) -> None:
        return


event.register("numba:compile", _Announcer())


def compiled(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile with licence to reorder sums, which lets them vectorize. Infinities keep their meaning."""
    return _compile(function, _REORDER)


def compiled_exactly(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile with every rounding where it is written, as error-free transformations need."""
    return _compile(function, False)


def compiled_in_place(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """As `compiled`, for a function that allocates nothing and so need not count references.

    On functions that take many arrays, the counting doubles both the time to compile and that to run.
    """
    return _compile(function, _REORDER, counts_references=False)


def inner(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """The same for a function that only compiled code calls, which needs no wrapper or cache of its own."""
    options = _OPTIONS | {"fastmath": _REORDER, "_nrt": False, "no_cpython_wrapper": True}
    return cast("Callable[_Arguments, _Result]", numba.njit(**options)(function))


def _compile(
    function: Callable[_Arguments, _Result], fastmath: set[str] | bool, *, counts_references: bool = True
) -> Callable[_Arguments, _Result]:
    options = _OPTIONS | {"fastmath": fastmath, "_nrt": counts_references}
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError, OSError):  # no writable folder: compile in each process
        dispatcher._cache = SafeCache(function)
    _ours.add(dispatcher)
    return cast("Callable[_Arguments, _Result]", dispatcher)
