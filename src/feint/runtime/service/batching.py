"""Requests that wait together are decided together, and share one write to the disk.

The service decides in the event loop, since a thread of its own spent a third of the time on
handing over. Requests that arrive meanwhile wait in their sockets, and make the next batch.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

from feint.runtime.log_format import Decision, LogBusyError, LogError
from feint.runtime.service.decisions import DecisionService, Event

Result = TypeVar("Result")
PATIENCE = 5.0  # seconds to wait for another writer of the log, before answering 503
_EVENTS_AT_ONCE, _REQUESTS_AWAITED, _RETRY_SECONDS = 2_000, 256, 0.005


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


class Batcher:
    def __init__(self, service: DecisionService) -> None:
        self._service = service
        self._waiting: deque[tuple[Sequence[Event], asyncio.Future[list[Decision]]]] = deque()
        self._draining: asyncio.Task[None] | None = None

    def decide(self, events: Sequence[Event]) -> asyncio.Future[list[Decision]]:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((events, answer))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return answer

    async def _drain(self) -> None:
        while self._waiting:
            await self._gather()
            requests, answers, size = [], [], 0
            while self._waiting and size < _EVENTS_AT_ONCE:
                events, answer = self._waiting.popleft()
                requests.append(events)
                answers.append(answer)
                size += len(events)
            results = await decide_together(self._service, requests)
            for answer, result in zip(answers, results, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(result, Exception):
                    answer.set_exception(result)
                else:
                    answer.set_result(result)

    async def _gather(self) -> None:
        """Until no more requests are coming in. One takes two turns of the loop to get here."""
        seen = 0
        while seen < len(self._waiting):
            seen = len(self._waiting)
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            if seen >= _REQUESTS_AWAITED:
                return


async def decide_together(
    service: DecisionService, requests: Sequence[Sequence[Event]]
) -> list[list[Decision] | Exception]:
    """A bad request fails alone: halving finds it."""
    try:
        decisions = iter(await patiently(service.decide, list(chain.from_iterable(requests))))
    except Exception as error:
        if len(requests) == 1 or isinstance(error, LogError):
            return [error] * len(requests)
    else:
        return [list(islice(decisions, len(events))) for events in requests]
    half = len(requests) // 2
    first = await decide_together(service, requests[:half])
    return first + await decide_together(service, requests[half:])
