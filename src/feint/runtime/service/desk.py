"""Deciding events: the model, the draws, the capacity and the log, with nothing of HTTP."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from feint.core.draws import uniforms
from feint.core.errors import CellError
from feint.core.types import Floats
from feint.model_file.file import ModelFile
from feint.runtime.digests import Layout, digests
from feint.runtime.log import DecisionLog, Outcomes
from feint.runtime.log_format import Decision
from feint.runtime.pacing import Capacity, Paced, Pacer
from feint.runtime.service.events import Cells, Encoder, Features, read_cells
from feint.scores.rule import Rule


class Event(NamedTuple):
    id: str
    unit: str | None
    features: Features


class Model:
    """A model file that has scored an event, so it works and its kernels are compiled."""

    def __init__(self, file: ModelFile) -> None:
        self.rule: Rule = file.model.rule
        self.profile, self.fingerprint = file.model.profile, file.fingerprint
        self.encoder = Encoder(self.rule.schema)
        self.rule.curve(self.scores(read_cells([self.encoder.example()], self.encoder.layout)))

    def scores(self, cells: Cells) -> Floats:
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


class Desk:
    """One thread at a time may use it."""

    _counted: int  # the last decision of the log that the pacer knows

    def __init__(
        self,
        model: Model,
        key: bytes,
        log: DecisionLog | None = None,
        capacity: Capacity | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.log, self.capacity, self._key, self._clock = log, capacity, key, clock
        self.on_decided: Callable[[Outcomes], None] = lambda outcomes: None
        self.install(model)
        self._forget_pacing()
        self._draw([], np.empty(0), clock())  # compiles, and reads the log's last window

    def install(self, model: Model) -> None:
        if self.log:
            self.log.register(model.fingerprint, model.rule.schema, model.profile)
        self.model = model

    def decide(self, events: Sequence[Event]) -> list[Decision]:
        """All of the events, or after an error none."""
        model, now, made = self.model, self._clock(), []

        @cache
        def cells(layout: Layout, rows: tuple[int, ...]) -> Cells:
            return read_cells([events[row].features for row in rows], layout)

        def hashes(layout: Layout, rows: list[int]) -> list[bytes]:
            return digests(*cells(layout, tuple(rows)))

        def decide(rows: list[int]) -> Outcomes:
            scores = model.scores(cells(model.encoder.layout, tuple(rows)))
            policy = model.rule.curve(scores)
            made.append(
                Outcomes(scores, policy, *self._draw([events[i] for i in rows], policy, now))
            )
            return made[0]

        if self.log is None:
            decisions = decide(list(range(len(events)))).decisions(
                model.fingerprint, [b""] * len(events)
            )
        else:
            ids, units = [event.id for event in events], [event.unit for event in events]
            try:
                decisions = self.log.settle(model.fingerprint, ids, units, hashes, decide, now)
            except Exception:
                if made:
                    self._forget_pacing()  # it counts inspections that were never answered
                raise
        if made:
            self.on_decided(made[0])
        return decisions

    def capacity_used(self) -> int:
        return self._pacer.used(self._clock()) if self._pacer else 0

    def _draw(self, events: Sequence[Event], policy: Floats, now: float) -> Paced:
        ids, units = [event.id for event in events], [event.unit for event in events]
        draws = uniforms(len(events), ids, self._key, units)
        if self._pacer is None:
            return Paced(policy, draws < policy)
        own = None
        if any(units):
            own = uniforms(len(events), ids, self._key + b"\xffpacing")
            own = np.where([unit is not None for unit in units], own, np.nan)
        if self.log:
            self._catch_up(self.log, self._pacer, now)
            self._counted += len(events)
        return self._pacer.pace(now, policy, draws, own)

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
