"""Deciding events: the model, the capacity and the log, with nothing of HTTP.

Requests that wait together are decided together, and share one write to the disk. That happens in
the event loop, since a thread of its own spent a third of the time on handing over. Requests that
arrive meanwhile wait in their sockets, and make the next batch.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, islice, repeat
from typing import Any, NamedTuple, TypeVar

import numpy as np

from feint.core.errors import CellError
from feint.core.types import Floats
from feint.model_file.file import ModelFile
from feint.runtime.decide import DecisionBatch, decide
from feint.runtime.log import DecisionLog, LogEvents, as_logged
from feint.runtime.log_format import Decision, Layout, LogBusyError, LogError, digests
from feint.runtime.pacing import Capacity, Pacer
from feint.runtime.service.events import Encoder, EventCells, EventFeatures, read_cells
from feint.scores.rule import Rule

Result = TypeVar("Result")
PATIENCE = 5.0  # seconds to wait for another writer of the log, before answering 503
_EVENTS_AT_ONCE, _REQUESTS_AWAITED, _RETRY_SECONDS = 2_000, 256, 0.005


class Event(NamedTuple):
    id: str
    unit: str | None
    features: EventFeatures


class ServedModel:
    """A model file that has scored an event, so it works and its kernels are compiled."""

    def __init__(self, file: ModelFile) -> None:
        self.rule: Rule = file.model.rule
        self.histogram, self.fingerprint = file.model.histogram, file.fingerprint
        self.encoder = Encoder(self.rule.schema)
        self.rule.curve(self.scores(read_cells([self.encoder.example()], self.encoder.layout)))

    def scores(self, cells: EventCells) -> Floats:
        try:
            with np.errstate(all="ignore"):
                scores = self.rule.score(self.encoder.rows(cells), 1)
        except CellError as error:
            name = error.column if isinstance(error.column, str) else str(error.column + 1)
            raise CellError(error.row, name, error.problem) from None
        except ValueError as error:  # how a user's own model refuses a value
            raise CellError(
                0, "features", f"the model cannot score this request: {error}"
            ) from None
        if not np.isfinite(scores).all():
            row = int(np.isfinite(scores).argmin())
            raise CellError(row, "features", "the values are too large to have a score.")
        return scores


class DecisionService:
    """One thread at a time may use it."""

    _counted: int  # the last decision of the log that the pacer knows

    def __init__(
        self,
        model: ServedModel,
        key: bytes,
        log: DecisionLog | None = None,
        capacity: Capacity | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.log, self.capacity, self._key, self._clock = log, capacity, key, clock
        self.on_decided: Callable[[DecisionBatch], None] = lambda batch: None
        self.install(model)
        self._forget_pacing()
        self._within_capacity([], np.empty(0), clock())  # compiles, and reads the log's last window

    def install(self, model: ServedModel) -> None:
        if self.log:
            self.log.register(model.fingerprint, model.rule.schema, model.histogram)
        self.model = model

    def decide(self, events: Sequence[Event]) -> list[Decision]:
        """All of the events, or after an error none."""
        model, now, made = self.model, self._clock(), []

        @cache
        def cells(layout: Layout, rows: tuple[int, ...]) -> EventCells:
            return read_cells([events[row].features for row in rows], layout)

        def hashes(layout: Layout, rows: list[int]) -> list[bytes]:
            return digests(*cells(layout, tuple(rows)))

        def anew(rows: list[int]) -> tuple[Floats, DecisionBatch]:
            scores = model.scores(cells(model.encoder.layout, tuple(rows)))
            made.append(
                self._within_capacity([events[i] for i in rows], model.rule.curve(scores), now)
            )
            return scores, made[0]

        if self.log is None:
            decisions = as_logged(model.fingerprint, repeat(b""), *anew(list(range(len(events)))))
        else:
            ids, units = [event.id for event in events], [event.unit for event in events]
            try:
                decisions = self.log.settle(
                    model.fingerprint, LogEvents(ids, units, now, hashes), anew
                )
            except Exception:
                if made:
                    self._forget_pacing()  # it counts inspections that were never answered
                raise
        if made:
            self.on_decided(made[0])
        return decisions

    def capacity_used(self) -> int:
        return self._pacer.used(self._clock()) if self._pacer else 0

    def _within_capacity(
        self, events: Sequence[Event], policy: Floats, now: float
    ) -> DecisionBatch:
        ids, units = [event.id for event in events], [event.unit for event in events]
        if self._pacer and self.log:
            self._catch_up(self.log, self._pacer, now)
        limit = self._pacer.limit(now, ids, units, self._key) if self._pacer else None
        batch = decide(policy, ids, units, self._key, limit)
        self._counted += len(events)
        return batch

    def _catch_up(self, log: DecisionLog, pacer: Pacer, now: float) -> None:
        """Count what was logged before a restart, or by another program."""
        last = log.count()
        if last != self._counted:
            for block in log.recent(now - pacer.capacity.seconds, self._counted, last):
                times, policy, inspected = block.T
                pacer.remember(np.minimum(times, now), policy, inspected > 0)
        self._counted = last

    def _forget_pacing(self) -> None:
        self._pacer = Pacer(self.capacity) if self.capacity else None
        self._counted = 0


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
