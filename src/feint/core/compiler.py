"""Numba, which is slow to import. `kernels` loads this module when a kernel is first needed."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.types.misc import unliteral

from feint.core.ahead import note_compiling
from feint.core.progress import task


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A cache only saves time, so a damaged file or a full disk costs a compilation, no more."""

    _progress = ExitStack()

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


def cached(function: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    """For Python to call."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _ForgivingCache(function)
    return compiled


def inner(function: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    """For kernels to call. It is cached with them, and needs no wrapper for Python."""
    compiled = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)
    typed = compiled.get_call_template
    # Numba would compile it anew for a constant argument, as a counter is before its first step.
    compiled.get_call_template = lambda types, named: typed(tuple(map(unliteral, types)), named)
    return compiled
