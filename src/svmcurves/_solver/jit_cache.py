"""Compiling less: a shared cache that survives upgrades and damage, and parts that are optimized once.

numba has no public hooks for either, so they build on `numba.core`. If that changes, importing this module
fails, and `jit.py` does without it.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
from filelock import FileLock
from numba.core import caching, codegen, compiler, dispatcher, registry, serialize
from numba.core.compiler_lock import global_compiler_lock

from svmcurves._core.files import probe

_PATIENCE = 300  # seconds to wait for another process's compilation; after that, it has been suspended

# These raise AttributeError for what is only used later, in the middle of a fit.
attrgetter("load_overload", "save_overload", "flush", "cache_path", "_impl_class")(caching.FunctionCache)
attrgetter("_finalize_dynamic_globals", "_ensure_finalized")(codegen.JITCodeLibrary)
attrgetter("compile", "get_call_template")(dispatcher.Dispatcher)
attrgetter("dumps")(serialize)
attrgetter("magic_tuple")(codegen.JITCPUCodegen)


def cache_safely(compiled: Any) -> bool:
    """Give a numba function our cache, unless this numba makes its caches in another way."""
    try:
        safe = _SafeCache(compiled.py_func)
    except (AttributeError, TypeError):
        return False
    compile_unlocked = compiled.compile

    def compile_then_unlock(signature: Any) -> Any:
        with global_compiler_lock, safe.locks:
            return compile_unlocked(signature)

    compiled._cache, compiled.compile = safe, compile_then_unlock
    return True


def as_part(function: Callable[..., Any], options: dict[str, object]) -> Any:
    part = numba.njit(pipeline_class=_PartCompiler, **options)(function)
    # numba would compile the function once more for each constant that it is called with.
    resolve = part.get_call_template
    part.get_call_template = lambda given, named: resolve(tuple(map(numba.types.unliteral, given)), named)
    return part


def mark_complete(folder: str) -> None:
    if not (mark := Path(folder, _mark_name())).exists():
        mark.touch()


@cache
def _mark_name() -> str:
    """It names all that the machine code depends on."""
    made_for = (
        numba.__version__,
        sys.version_info[:2],
        registry.cpu_target.target_context.codegen().magic_tuple(),
    )
    return f"complete-{_checksum(repr(made_for).encode()).hex()[:16]}"


@cache
def _fingerprint() -> str:
    """Of the whole solver. numba looks at the caller's file alone, though it compiles its callees in."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class _Locator:
    """Mixed into each of numba's ways to find a folder."""

    get_cache_path: Any
    _py_file: str

    def get_source_stamp(self) -> bytes:
        """By content, since a copy of the installation has other dates."""
        return _checksum(Path(self._py_file).read_bytes())

    def ensure_cache_path(self) -> None:
        folder = Path(self.get_cache_path())
        try:
            folder.mkdir(parents=True, exist_ok=True)
            probe(folder)
        except OSError:
            if not (folder / _mark_name()).exists():
                raise


class _Checked(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Damaged machine code would crash the process, so it carries a checksum."""

    _locator_classes = tuple(
        type(one.__name__, (_Locator, one), {}) for one in caching.CompileResultCacheImpl._locator_classes
    )

    def reduce(self, result: Any) -> tuple[bytes, bytes]:
        content = serialize.dumps(super().reduce(result))
        return _checksum(content), content

    def rebuild(self, context: Any, payload: tuple[bytes, bytes]) -> Any:
        checksum, content = payload
        return super().rebuild(context, pickle.loads(content)) if checksum == _checksum(content) else None


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(_fingerprint().encode() + content).digest()


class _SafeCache(caching.FunctionCache):  # type: ignore[misc]
    """Whatever goes wrong with a file, the function is compiled again."""

    _impl_class = _Checked

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.locks, self._lock_path = ExitStack(), Path(self.cache_path, f"{function.__name__}.lock")

    def load_overload(self, signature: Any, context: Any) -> Any:
        """A process that finds nothing takes a lock until it has compiled, so that the others wait and load.

        The system frees the lock of a process that is killed.
        """
        if (found := self._load(signature, context)) is not None:
            return found
        with suppress(OSError, NotImplementedError):  # a file system without locks, or the end of patience
            self.locks.enter_context(FileLock(self._lock_path, _PATIENCE))
        return self._load(signature, context)

    def _load(self, signature: Any, context: Any) -> Any:
        try:
            found = super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None
        # Without locks, two processes can give two signatures the same file.
        is_right = found is not None and tuple(found.signature.args) == tuple(
            getattr(signature, "args", signature)
        )
        return found if is_right else None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


class _Part(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into its callers, so it needs no machine code of its own."""

    def _optimize_final_module(self) -> None:
        return

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class _PartCompiler(compiler.Compiler):  # type: ignore[misc]
    """numba would optimize a function again inside each of its callers, and inside theirs."""

    def define_pipelines(self) -> Any:
        self.state.library = _Part(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()
