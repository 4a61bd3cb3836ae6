"""Requests that wait together are decided together, and share one write to the disk."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

from feint.runtime.database import LogError
from feint.runtime.log import Decision
from feint.runtime.service.desk import Desk, Event

Result = TypeVar("Result")
_EVENTS_AT_ONCE = 2_000


class Batcher:
    """It owns the one thread that may use the desk."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._thread = desk, ThreadPoolExecutor(1, "desk")
        self._waiting: deque[tuple[Sequence[Event], asyncio.Future[list[Decision]]]] = deque()
        self._draining: asyncio.Task[None] | None = None

    def call(self, work: Callable[..., Result], *arguments: Any) -> asyncio.Future[Result]:
        return asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    def decide(self, events: Sequence[Event]) -> asyncio.Future[list[Decision]]:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((events, answer))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return answer

    def close(self) -> None:
        self._thread.shutdown()

    async def _drain(self) -> None:
        while self._waiting:
            requests, answers, size = [], [], 0
            while self._waiting and size < _EVENTS_AT_ONCE:
                events, answer = self._waiting.popleft()
                requests.append(events)
                answers.append(answer)
                size += len(events)
            results = await self.call(decide_together, self._desk, requests)
            for answer, result in zip(answers, results, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(result, Exception):
                    answer.set_exception(result)
                else:
                    answer.set_result(result)


def decide_together(
    desk: Desk, requests: Sequence[Sequence[Event]]
) -> list[list[Decision] | Exception]:
    """A bad request fails alone: halving finds it."""
    try:
        decisions = iter(desk.decide(list(chain.from_iterable(requests))))
    except Exception as error:
        if len(requests) == 1 or isinstance(error, LogError):
            return [error] * len(requests)
    else:
        return [list(islice(decisions, len(events))) for events in requests]
    half = len(requests) // 2
    return decide_together(desk, requests[:half]) + decide_together(desk, requests[half:])
