"""Requests that wait together are decided together, and share one write to the disk.

That happens in the event loop, since a thread of its own spent a third of the time on handing over.
Requests that arrive meanwhile wait in their sockets, and make the next batch.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from feint.runtime.log_format import Decision, LogBusyError, LogError
from feint.runtime.service.decisions import DecisionService
from feint.runtime.service.events import Event

Result = TypeVar("Result")
PATIENCE = 5.0  # seconds that a request waits for another writer of the log, before it gets 503
_EVENTS_AT_ONCE = 2_000  # too few for `steps_reached` to compile its kernel while clients wait
_REQUESTS_AWAITED, _RETRY_SECONDS = 256, 0.005


async def patiently(work: Callable[..., Result], *arguments: Any) -> Result:
    """While another program writes to the log, the loop stays free for other routes."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return work(*arguments)
        except LogBusyError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(_RETRY_SECONDS)


class _Waiting(NamedTuple):
    events: Sequence[Event]
    answer: asyncio.Future[list[Decision]]
    deadline: float


class Batcher:
    def __init__(self, service: DecisionService) -> None:
        self._service = service
        self._waiting: deque[_Waiting] = deque()
        self._draining: asyncio.Task[None] | None = None

    def decide(self, events: Sequence[Event]) -> asyncio.Future[list[Decision]]:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(events, answer, time.monotonic() + PATIENCE))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return answer

    async def _drain(self) -> None:
        while self._waiting:
            await self._gather()
            batch = [self._waiting.popleft()]
            size = len(batch[0].events)
            while self._waiting and size + len(self._waiting[0].events) <= _EVENTS_AT_ONCE:
                batch.append(self._waiting.popleft())
                size += len(batch[-1].events)
            try:
                self._answer(batch)
            except LogBusyError as error:
                self._waiting.extendleft(one for one in reversed(batch) if not one.answer.done())
                while self._waiting and self._waiting[0].deadline < time.monotonic():
                    _fail([self._waiting.popleft()], error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _gather(self) -> None:
        """Until no more requests are coming in. One takes two turns of the loop to get here."""
        seen = 0
        while seen < len(self._waiting):
            seen = len(self._waiting)
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            if seen >= _REQUESTS_AWAITED:
                return

    def _answer(self, batch: list[_Waiting]) -> None:
        """A bad request fails alone: halving finds it."""
        try:
            made = iter(self._service.decide([*chain.from_iterable(one.events for one in batch)]))
        except LogBusyError:
            raise
        except Exception as error:
            if len(batch) == 1 or isinstance(error, LogError):
                return _fail(batch, error)
        else:
            for events, answer, _ in batch:
                decisions = list(islice(made, len(events)))
                if not answer.cancelled():
                    answer.set_result(decisions)
            return
        self._answer(batch[: len(batch) // 2])
        self._answer(batch[len(batch) // 2 :])


def _fail(requests: list[_Waiting], error: Exception) -> None:
    for request in requests:
        if not request.answer.cancelled():
            request.answer.set_exception(error)
