"""Compiling kernels, and running them on threads.

Kernels are serial and release the GIL. Numba's own `parallel=True` is unsafe under Python
threads and after a fork. Its cache misses changes to a callee in another file, so a kernel
calls only kernels of its own file.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar, cast

import joblib
import numba
import numpy as np
from numba.core.caching import FunctionCache
from threadpoolctl import ThreadpoolController

from feint.core.types import Ints

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# Large enough to hide the cost of a call, and small enough to bound a chunk's scratch memory.
_CELLS_PER_CHUNK = 1 << 18


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A cache only saves time, so a damaged file or a full disk costs a compilation, no more."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling may raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # saving reads the index too
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    compiled = numba.njit(nogil=True)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _ForgivingCache(function)
    return cast(Function, compiled)


def vectorized(function: Function) -> Function:
    """For a loop that a kernel calls, and is cached with. Its sums may be taken in any order.

    That lets the compiler use vector instructions. Infinities and NaN keep their meaning.
    """
    compiler = numba.njit(fastmath={"reassoc", "nsz"}, error_model="numpy", forceinline=True)
    return cast(Function, compiler(function))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """More threads gain nothing on short vectors, and then spin beside the kernels."""
    with _pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


def map_row_chunks(
    work: Callable[[int, int], Result], indptr: Ints, n_jobs: int | None
) -> list[Result]:
    """`work(first, stop)` for consecutive runs of a CSR matrix's rows, in their order."""
    effort = indptr + 8 * np.arange(len(indptr))  # an empty row takes time too
    count = -(-int(effort[-1]) // _CELLS_PER_CHUNK)
    firsts = np.searchsorted(effort, effort[-1] * np.arange(1, count) // count)
    chunks = list(pairwise(sorted({0, *firsts.tolist(), len(indptr) - 1}))) or [(0, 0)]
    threads = _cores() if n_jobs is None else n_jobs if n_jobs > 0 else _cores() + 1 + n_jobs
    if min(threads, len(chunks)) <= 1:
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
        helpers = [pool.submit(drain) for _ in range(min(threads, len(chunks)) - 1)]
        drain()
        for helper in helpers:
            helper.result()
    return [results[chunk] for chunk in chunks]
