"""Compiling less: a cache that is safe against upgrades and damage, and parts that are optimized once.

numba has no public hooks for either, so they build on `numba.core`.
"""

import hashlib
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from numba.core import caching, codegen, compiler, serialize

from svmcurves._core.folders import probe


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

    def get_source_stamp(self) -> tuple[Any, str]:
        return super().get_source_stamp(), _fingerprint()  # type: ignore[misc]

    def ensure_cache_path(self) -> None:
        folder = Path(self.get_cache_path())
        folder.mkdir(parents=True, exist_ok=True)
        probe(folder)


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


class SafeCache(caching.FunctionCache):  # type: ignore[misc]
    """Whatever goes wrong with a file, the function is compiled again."""

    _impl_class = _Checked

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that compile at once can give two signatures the same file.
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


class PartCompiler(compiler.Compiler):  # type: ignore[misc]
    """numba would optimize a function again inside each of its callers, and inside theirs."""

    def define_pipelines(self) -> Any:
        self.state.library = _Part(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()
