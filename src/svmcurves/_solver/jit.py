"""Compilation of the inner loops."""

import gc
import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from svmcurves._solver.budget import logger

try:
    from svmcurves._solver import jit_cache
except (ImportError, AttributeError):  # this numba has moved what it builds on, so numba's own ways must do
    jit_cache = None  # type: ignore[assignment]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_REORDER = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, object] = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
entries: set[Any] = set()  # the compiled functions that Python calls


class _Watcher(event.Listener):  # type: ignore[misc]
    """Says once why the first fit is slow, which workers leave to their driver.

    It also pauses the garbage collector, which would keep searching the compiler's many objects.
    """

    has_spoken = False
    outermost: Any = None

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] not in entries:
            return
        if gc.isenabled():
            self.outermost = started.data["dispatcher"]
            gc.disable()
        if not self.has_spoken and multiprocessing.parent_process() is None:
            self.has_spoken = True
            logger.warning(
                "svmcurves is compiling its solver. That takes some seconds, and is kept for next time."
            )

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] is self.outermost:
            self.outermost = None
            gc.enable()


watcher = _Watcher()
event.register("numba:compile", watcher)


def compiled(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile with licence to reorder sums, which lets them vectorize. Infinities keep their meaning."""
    return _compile(function, _REORDER)


def compiled_exactly(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile with every rounding where it is written, as error-free transformations need."""
    return _compile(function, False)


def entry(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """As `compiled`, for a function that allocates nothing and so need not count references.

    On functions that take many arrays, the counting doubles both the time to compile and that to run.
    """
    return _compile(function, _REORDER, counts_references=False)


def inner(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """The same for a function that only compiled code calls. It is compiled as a part of its caller."""
    return _compile_part(function, _REORDER)


def inner_exactly(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    return _compile_part(function, False)


def shared_exactly(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For one that compiled code calls, and that Python calls as it is written, on arrays too."""
    return cast(
        "Callable[_Arguments, _Result]", register_jitable(fastmath=False, error_model="numpy")(function)
    )


def inner_fused(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """In the order written, but a product may be fused with the sum that it enters."""
    return _compile_part(function, {"contract"})


def inner_view(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For one that returns a view of an array, which numba allows only if it counts references."""
    return _compile_part(function, _REORDER, counts_references=True)


def _compile_part(
    function: Callable[_Arguments, _Result], fastmath: set[str] | bool, *, counts_references: bool = False
) -> Callable[_Arguments, _Result]:
    options = _OPTIONS | {"fastmath": fastmath, "_nrt": counts_references, "no_cpython_wrapper": True}
    options["no_rewrites"] = True  # they are for array expressions, which allocate
    dispatcher = jit_cache.as_part(function, options) if jit_cache else numba.njit(**options)(function)
    return cast("Callable[_Arguments, _Result]", dispatcher)


def _compile(
    function: Callable[_Arguments, _Result], fastmath: set[str] | bool, *, counts_references: bool = True
) -> Callable[_Arguments, _Result]:
    dispatcher = numba.njit(**_OPTIONS, fastmath=fastmath, _nrt=counts_references)(function)
    with suppress(RuntimeError, OSError):  # no writable folder: compile in each process
        if not (jit_cache and jit_cache.cache_safely(dispatcher)):
            dispatcher.enable_caching()
    entries.add(dispatcher)
    return cast("Callable[_Arguments, _Result]", dispatcher)


def mark_complete() -> list[str]:
    """Mark the cache as whole, so that it serves even where it is read-only. Returns its folders."""
    folders = sorted({dispatcher.stats.cache_path for dispatcher in entries} - {None})
    for folder in folders if jit_cache else ():
        jit_cache.mark_complete(folder)
    return folders


def read_only(values: Any) -> Any:
    """A user's array may be read-only, and numba would compile everything again for that type."""
    view = values.view()
    view.flags.writeable = False
    return view
