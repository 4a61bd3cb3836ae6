"""Compiling kernels, and running them on threads.

Kernels are serial and release the GIL. Numba's own `parallel=True` is unsafe under Python
threads and after a fork. A kernel may call one of another file only if it imports that by name,
or the cache would miss changes to it.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, update_wrapper
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np

from feint.core.types import Ints

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# Large enough to hide the cost of a call, and small enough to bound a chunk's scratch memory.
_CELLS_PER_CHUNK = 1 << 18
_CELLS_PER_ROW = 8  # an empty row takes time too


_interpreting = ContextVar("feint_interpreting", default=False)
_first_use = threading.RLock()


class _Deferred:
    """Stands for a compiled function, so that defining one does not import Numba."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self._function, self._options = function, options
        self._compiled: Any = None
        self._inner: Any = None

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if _interpreting.get():
            return self._function(*arguments, **named)
        return (self._compiled or self.compiled())(*arguments, **named)

    def compiled(self) -> Any:
        with _first_use:
            if self._compiled is None:
                from feint.core import compiler

                self._compiled = compiler.cached(self._function, self._options, self._files())
        return self._compiled

    @property
    def _numba_type_(self) -> Any:
        """By this, Numba knows the function when a kernel calls it."""
        with _first_use:
            if self._inner is None:
                from feint.core import compiler

                self._inner = compiler.inner(self._function, self._options)
        return self._inner._numba_type_

    def _files(self) -> set[str]:
        """Its own, and those of the kernels that it may call."""
        files, pending = set[str](), [self._function]
        for function in pending:
            if function.__code__.co_filename not in files:
                files.add(function.__code__.co_filename)
                named = list(function.__globals__.values())
                pending += [own._function for own in named if isinstance(own, _Deferred)]
        return files

    def __reduce__(self) -> str:
        return self._function.__qualname__


def kernel(function: Function) -> Function:
    return cast(Function, _Deferred(function, _nrt=True))


def in_place(function: Function) -> Function:
    """A kernel that makes no array or list, and returns none. It calls only others like it.

    It then counts no references, which halves the time to compile it, and makes calls cheap.
    """
    return cast(Function, _Deferred(function, _nrt=False))


def vectorized(function: Function) -> Function:
    """For a loop that a kernel calls, and is cached with. Its sums may be taken in any order.

    That lets the compiler use vector instructions. Infinities and NaN keep their meaning.
    """
    fastmath = {"reassoc", "nsz"}
    return cast(
        Function, _Deferred(function, fastmath=fastmath, error_model="numpy", forceinline=True)
    )


@contextmanager
def interpreted(when: bool = True) -> Iterator[None]:
    """Run this thread's kernels as plain Python. For a few rows, that beats loading Numba."""
    token = _interpreting.set(when)
    try:
        with np.errstate(over="ignore"):  # a hash wraps around
            yield
    finally:
        _interpreting.reset(token)


def interpreting() -> bool:
    return _interpreting.get()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """More threads gain nothing on short vectors, and then spin beside the kernels."""
    with _pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def map_row_chunks(
    work: Callable[[int, int], Result], indptr: Ints, n_jobs: int | None
) -> list[Result]:
    """`work(first, stop)` for consecutive runs of a CSR matrix's rows, in their order."""
    if int(indptr[-1]) + _CELLS_PER_ROW * (len(indptr) - 1) <= _CELLS_PER_CHUNK:
        return [work(0, len(indptr) - 1)]
    effort = indptr + _CELLS_PER_ROW * np.arange(len(indptr))
    count = -(-int(effort[-1]) // _CELLS_PER_CHUNK)
    firsts = np.searchsorted(effort, effort[-1] * np.arange(1, count) // count)
    chunks = list(pairwise(sorted({0, *firsts.tolist(), len(indptr) - 1})))
    threads = cores() if n_jobs is None else n_jobs if n_jobs > 0 else cores() + 1 + n_jobs
    if threads <= 1:
        return [work(*chunk) for chunk in chunks]
    pending, results = iter(chunks), dict[tuple[int, int], Result]()

    def drain() -> None:
        try:
            for chunk in pending:
                results[chunk] = work(*chunk)
        finally:
            list(pending)  # after an error, the other threads stop too

    # The caller works too: it is already on a core, and its heap is already mapped.
    with ThreadPoolExecutor(threads - 1) as pool:
        helpers = [
            pool.submit(copy_context().run, drain) for _ in range(min(threads, len(chunks)) - 1)
        ]
        drain()
        for helper in helpers:
            helper.result()
    return [results[chunk] for chunk in chunks]
