"""Deciding events: the model, the capacity and the log, with nothing of HTTP."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import TypeVar

import numpy as np

from feint.core.errors import CellError
from feint.core.types import Floats
from feint.model_file.file import ModelFile
from feint.runtime.capacity import Capacity
from feint.runtime.decide import INSPECT, DecisionBatch, decide
from feint.runtime.event_fields import amount_column
from feint.runtime.ladder import Ladder
from feint.runtime.log import DecisionLog, LogEvents, as_logged
from feint.runtime.log_format import Decision, Layout, LogGoneError, digests
from feint.runtime.service.capacities import Capacities
from feint.runtime.service.events import Encoder, Event, EventCells, read_cells
from feint.scores.rule import Rule

Result = TypeVar("Result")


class ServedModel:
    """A model file that has scored an event, so it works and its kernels are compiled."""

    def __init__(self, file: ModelFile) -> None:
        self.rule: Rule = file.model.rule
        self.histogram, self.fingerprint = file.model.histogram, file.fingerprint
        self.encoder, self.ladder = Encoder(self.rule.schema), Ladder(file.model)
        amount = amount_column(file.model)
        self.amount = None if amount is None else self.encoder.layout.numbers.index(amount)
        example = read_cells([self.encoder.example()], self.encoder.layout)
        self.ladder.probabilities(self.scores(example))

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
        if np.count_nonzero(finite := np.isfinite(scores)) < len(scores):
            row = int(finite.argmin())
            raise CellError(row, "features", "the values are too large to have a score.")
        return scores


class DecisionService:
    """One thread at a time may use it. Once it is built, it never waits for a locked log."""

    def __init__(
        self,
        model: ServedModel,
        key: bytes,
        log_file: Path | None = None,
        capacities: Mapping[str | None, Capacity] | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.model, self.log_file, self._key, self._clock = model, log_file, key, clock
        self.on_decided: Callable[[DecisionBatch], None] = lambda batch: None
        self.on_new_log: Callable[[], None] = lambda: None
        self._capacities = Capacities(capacities, model.ladder) if capacities else None
        self._log: DecisionLog | None = None
        # By fingerprint, for every model whose decision has been given. Empty if it names none.
        self.actions: dict[str, tuple[str, ...]] = {}
        self._counted = 0  # the last decision of the log that the capacities know
        self._counted_at = -math.inf  # when that was
        self._since = -math.inf  # decisions before this time were counted in an earlier log
        self._note_actions(model)
        log = self._open(wait=True) if log_file else None
        if log and self._capacities:
            self._capacities.learn_cycle(log, clock())
            self._catch_up(log, clock())
        self._within_capacity([], np.empty(0), clock())  # compiles the kernels

    def close(self) -> None:
        log, self._log = self._log, None
        if log:
            log.close()

    def with_log(self, work: Callable[[DecisionLog], Result]) -> Result:
        """If the log has been moved or deleted, the work is done in a new one in its place."""
        try:
            return work(self._open())
        except LogGoneError:
            self.close()
            self._counted, self._since = 0, math.nextafter(self._counted_at, math.inf)
            self.on_new_log()
        return work(self._open())

    def require_fitting(self, model: ServedModel) -> None:
        """That it has the actions which the capacities name."""
        if self._capacities:
            self._capacities.require_actions(model.ladder)

    def install(self, model: ServedModel) -> None:
        if self.log_file:
            self.with_log(lambda log: _register(log, model))
        if self._capacities:
            self._capacities.follow(model.ladder)
        self._note_actions(model)
        self.model = model

    def decide(self, events: Sequence[Event]) -> list[Decision]:
        """All of the events, or after an error none."""
        if self.log_file:
            return self.with_log(lambda log: self._settle(log, events))
        model = self.model
        scores = model.scores(read_cells([one.features for one in events], model.encoder.layout))
        batch = self._within_capacity(events, scores, self._clock())
        self.on_decided(batch)
        return as_logged(model.fingerprint, repeat(b""), scores, batch)

    def capacity_used(self) -> dict[str, int]:
        return self._capacities.used(self._clock()) if self._capacities else {}

    def _settle(self, log: DecisionLog, events: Sequence[Event]) -> list[Decision]:
        model, now, made, before = self.model, self._clock(), [], []
        ids, units, _, times, amounts = map(list, zip(*events, strict=True))
        read: dict[tuple[Layout, tuple[int, ...]], EventCells] = {}

        def cells(layout: Layout, rows: list[int]) -> EventCells:
            if (found := read.get(key := (layout, tuple(rows)))) is None:
                found = read[key] = read_cells([events[row].features for row in rows], layout)
            return found

        def hashes(layout: Layout, rows: list[int]) -> list[bytes]:
            return digests(*cells(layout, rows))

        def anew(rows: list[int]) -> tuple[Floats, DecisionBatch]:
            new = cells(model.encoder.layout, rows)
            scores = model.scores(new)
            if model.amount is not None:  # only here, since a repeat need not have that column
                for row, amount in zip(rows, new.numbers[:, model.amount].tolist(), strict=True):
                    if amounts[row] is None and math.isfinite(amount):
                        amounts[row] = amount
            if self._capacities:
                self._catch_up(log, now)
                before.extend(self._capacities.state)
            made.append(self._within_capacity([events[row] for row in rows], scores, now))
            return scores, made[0]

        try:
            logged = LogEvents(ids, units, now, hashes, times, amounts)
            decisions = log.settle(model.fingerprint, logged, anew)
        except Exception:
            if self._capacities and before:  # or they would count what was never answered
                self._capacities.restore(before)
            raise
        if made:
            self._counted += len(made[0].draws)
            self.on_decided(made[0])
        if not self.actions.keys() >= {decision.model for decision in decisions}:
            for fingerprint, (_, actions) in log.models().items():
                self.actions.setdefault(fingerprint, () if [*actions] == [INSPECT] else (*actions,))
        return decisions

    def _within_capacity(
        self, events: Sequence[Event], scores: Floats, now: float
    ) -> DecisionBatch:
        ids, units = [event.id for event in events], [event.unit for event in events]
        ladder, capacities = self.model.ladder, self._capacities
        limit = capacities.limit(now, scores, ids, units, self._key) if capacities else None
        shared = units if any(units) else None
        return decide(ladder.probabilities(scores), ids, shared, self._key, limit, ladder.names)

    def _catch_up(self, log: DecisionLog, now: float) -> None:
        """Count what was logged before a restart, or by another program."""
        last = log.count()
        if self._capacities and last != self._counted:
            history = log.history(
                max(now - self._capacities.longest, self._since), self._counted, last
            )
            self._capacities.remember(history, self.model.fingerprint, now)
        self._counted, self._counted_at = last, now

    def _open(self, wait: bool = False) -> DecisionLog:
        if self._log is None:
            assert self.log_file
            try:
                self._log = DecisionLog(self.log_file, wait=wait)
                _register(self._log, self.model)
            except BaseException:
                self.close()
                raise
            self._log.never_wait()
        return self._log

    def _note_actions(self, model: ServedModel) -> None:
        self.actions[model.fingerprint] = tuple(model.ladder.stops or ())


def _register(log: DecisionLog, model: ServedModel) -> None:
    log.register(model.fingerprint, model.rule.schema, model.histogram, model.ladder.stops)
