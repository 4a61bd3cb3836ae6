"""Numba, which is slow to import. `kernels` loads this module when a kernel is first needed."""

import zlib
from collections.abc import Callable, Mapping, Set
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.types.misc import unliteral

from feint.core.ahead import note_compiling
from feint.core.progress import task


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A cache only saves time, so a damaged file or a full disk costs a compilation, no more."""

    _progress = ExitStack()

    def __init__(self, function: Callable[..., Any], files: Set[str]) -> None:
        super().__init__(function)
        others = sorted(files - {function.__code__.co_filename})
        self._callees = tuple(zlib.crc32(Path(file).read_bytes()) for file in others)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Numba notices changes only to the function's own file."""
        return *super()._index_key(signature, codegen), self._callees

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            compiled = super().load_overload(signature, context)
        except Exception:  # unpickling may raise anything
            compiled = None
            with suppress(OSError):
                self.flush()
        if compiled is None:  # Numba now compiles it, and then saves it
            note_compiling()
            self._progress = ExitStack()
            self._progress.enter_context(task("Compiling, only this once"))
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with self._progress, suppress(Exception):  # saving reads the index too
            super().save_overload(signature, compiled)


def cached(function: Callable[..., Any], options: Mapping[str, Any], files: Set[str]) -> Any:
    """For Python to call. It is compiled again after a change to any of the `files`."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError, OSError):  # no folder is writable, or there is no source
        compiled._cache = _ForgivingCache(function, files)
    return compiled


def inner(function: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    """For kernels to call. It is cached with them, and needs no wrapper for Python."""
    compiled = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)
    typed = compiled.get_call_template
    # Numba would compile it anew for a constant argument, as a counter is before its first step.
    compiled.get_call_template = lambda types, named: typed(tuple(map(unliteral, types)), named)
    return compiled
