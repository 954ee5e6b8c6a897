"""Compilation of the inner loops."""

import gc
import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core import event

from svmcurves._solver.jit_cache import PartCompiler, SafeCache
from svmcurves._solver.progress import logger

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_REORDER = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, object] = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
_ours: set[object] = set()


class _Watcher(event.Listener):  # type: ignore[misc]
    """Says once why the first fit is slow, which workers leave to their driver.

    It also pauses the garbage collector, which would keep searching the compiler's many objects.
    """

    has_spoken = False
    outermost: Any = None

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] not in _ours:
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


event.register("numba:compile", _Watcher())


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
    dispatcher = numba.njit(pipeline_class=PartCompiler, **options)(function)
    # numba would compile the function once more for each constant that it is called with.
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda given, named: resolve(
        tuple(map(numba.types.unliteral, given)), named
    )
    return cast("Callable[_Arguments, _Result]", dispatcher)


def _compile(
    function: Callable[_Arguments, _Result], fastmath: set[str] | bool, *, counts_references: bool = True
) -> Callable[_Arguments, _Result]:
    options = _OPTIONS | {"fastmath": fastmath, "_nrt": counts_references}
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError, OSError):  # no writable folder: compile in each process
        dispatcher._cache = SafeCache(function)
    _ours.add(dispatcher)
    return cast("Callable[_Arguments, _Result]", dispatcher)
