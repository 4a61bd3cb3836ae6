"""Running tasks on threads or on a Dask cluster, a few ahead, with their results in order."""

import logging
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from feint.core.errors import FeintWarning, InputError, needing, warn

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD = 2  # tasks in flight for each thread, which bounds the results that wait in memory
_MOST_THREADS = 4  # more would wait for the one that reads and writes
_PATIENCE = 60  # seconds for a cluster's first worker to appear


def on_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    import joblib  # which is slow to load, and which a small file does without

    threads = min(int(joblib.cpu_count()), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        yield from _in_order((pool.submit(work, item) for item in items), lambda: threads)


@dataclass(frozen=True)
class Cluster:
    client: Any

    def threads(self) -> int:
        return max(sum(self.client.nthreads().values()), 1)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`work(item)` for each. Dask repeats the work of a lost worker, so it must be pure."""
        from distributed import KilledWorker

        def submit(function: Callable[..., Any], *arguments: Any, priority: int = 0) -> Any:
            with warnings.catch_warnings():
                # Scattering, which Dask advises, would lose the data with its worker.
                warnings.filterwarnings("ignore", "Sending large graph")
                return self.client.submit(function, *arguments, pure=False, priority=priority)

        shared = submit(_Sealed, work)  # it may hold a large model, which then travels once
        tasks = (submit(_run, shared, _Sealed(item), priority=-k) for k, item in enumerate(items))
        try:
            for result, notes in _in_order(tasks, self.threads):
                for note in notes:
                    warn(note)
                yield result
        except KilledWorker:
            raise InputError(
                "One task killed every worker that took it, most likely for want of memory. "
                "Split the largest files, or give the workers more."
            ) from None


@contextmanager
def connected(workers: int | None, scheduler: str | None) -> Iterator[Cluster | None]:
    """So many new local processes, or an existing scheduler's workers, or neither."""
    if workers is None and scheduler is None:
        yield None
        return
    if workers is not None and scheduler is not None:
        raise InputError("--workers starts a cluster and --scheduler names one. Give only one.")
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}.")
    if scheduler == "":
        raise InputError("--scheduler takes an address, such as tcp://127.0.0.1:8786.")
    with needing("dask"):
        from distributed import Client, LocalCluster
    with ExitStack() as stack:
        address = scheduler or stack.enter_context(
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                # The scheduler serves HTTP even without a dashboard, by default on port 8787.
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler} ({error}).") from None
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(f"The cluster has had no worker for {_PATIENCE} seconds.") from None
        yield Cluster(client)


def _in_order(futures: Iterable[Any], threads: Callable[[], int]) -> Iterator[Any]:
    waiting: deque[Any] = deque()
    for future in futures:
        waiting.append(future)
        while len(waiting) > _AHEAD * threads():
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


class _Sealed:
    """Keeps Dask from searching a value for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _run(work: _Sealed, item: _Sealed) -> tuple[Any, list[str]]:
    """A worker's result, with the warnings that would otherwise stay in its own log."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FeintWarning)
        result = work.content(item.content)
    return result, [str(one.message) for one in caught if one.category is FeintWarning]
