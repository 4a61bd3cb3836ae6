"""The sums over all events that an estimate needs. They are taken block by block."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from feint.core.types import Bools, Floats, Ints
from feint.runtime.detection import Chances, Detection, EventBlock, Measured

_HEAVIEST = 1000.0  # so that a few events of almost no chance do not make the mean weight
_SELDOM = 0.1  # an event whose attack is less likely than this to be detected is in the dark


class EventCounts(NamedTuple):
    events: float
    amount: float
    unseen: float  # those that might have got through, and could not have come to light
    unseen_amount: float
    unjudged: float  # those that were sure to be stopped, by actions that yield no verdict
    inspected: float  # those that met any action
    verdicts: float
    pending: float
    unanswered: float  # the pending ones for which no other evidence stands
    verdict_weight: float  # Σ 1/p over the verdicts
    backlog_weight: float  # Σ 1/π over the verdicts
    reports_arrived: float  # each event's share of reports that have come, summed
    reports_at_most: float


class Exposure(NamedTuple):
    """Where the undetected attacks of one figure may be."""

    passed: float  # the events that will get no verdict
    passed_amount: float
    drawable: float  # those of them that could have come to light
    weight: float  # what each would then have stood for, summed
    root_weight: float  # and the square roots of that
    waiting: float  # the events whose verdict is pending
    waiting_amount: float
    answerable: float  # what they would add if all were attacks, where other evidence stands
    unanswerable: float  # and where none does
    unanswerable_amount: float
    unknown_passed: float  # what those would then stand for among the events that passed
    counted: float  # the figure, if every event were an attack
    dark: float  # the part of that which would seldom be detected
    dark_detection: float  # Σ π over those events


class EventTally:
    """Sums for each model, period and action. The last action is "allow"."""

    def __init__(self, detection: Detection, actions: Iterable[int] = ()) -> None:
        """`actions` are those that will be asked for figures of their own."""
        self._detection = detection
        self._figures = [Measured(kind, one) for one in (None, *actions) for kind in (False, True)]
        self._counts: dict[tuple[int, int, int], Floats] = {}
        self._exposures: dict[tuple[int, int], Floats] = {}

    def add(self, events: EventBlock) -> None:
        chances, actions = self._detection.chances(events), len(self._detection.judging)
        models = int(events.model.max(initial=0)) + 1
        keys = np.unique(each := events.period * models + events.model)
        cell = np.searchsorted(keys, each)
        places, size = cell * actions + events.action, len(keys) * actions
        counts = np.array([_sums(places, one, size) for one in self._counted(chances)])
        open_ = ~events.judged & ~self._detection.detected(events)
        exposures = np.array(
            [
                [_sums(cell, one, len(keys)) for one in self._exposed(chances, figure, open_)]
                for figure in self._figures
            ]
        )
        for k, key in enumerate(keys.tolist()):
            period, model = divmod(key, models)
            before = self._exposures.get((model, period), 0.0)
            self._exposures[model, period] = before + exposures[:, :, k]
            for action in range(actions):
                before = self._counts.get((model, period, action), 0.0)
                self._counts[model, period, action] = before + counts[:, k * actions + action]

    @property
    def cells(self) -> list[tuple[int, int]]:
        """The pairs of model and period that have events."""
        return sorted(self._exposures)

    def counts(
        self, model: int | None = None, period: int | None = None, action: int | None = None
    ) -> EventCounts:
        found = (
            sums
            for key, sums in self._counts.items()
            if model in (None, key[0]) and period in (None, key[1]) and action in (None, key[2])
        )
        return EventCounts(*np.sum(list(found), axis=0).tolist())

    def exposure(self, figure: Measured, period: int | None = None) -> Exposure:
        place = self._figures.index(figure)
        found = [sums[place] for key, sums in self._exposures.items() if period in (None, key[1])]
        return Exposure(*np.sum(found, axis=0).tolist())

    def _counted(self, chances: Chances) -> Iterator[Floats | Bools]:
        """In the order of `EventCounts`."""
        events, delays, blind = chances.events, self._detection.delays, chances.drawn == 0
        unjudged = _unjudged(chances)
        unseen = blind & ~unjudged
        pending = chances.judging[events.action] & ~events.judged
        yield from (np.ones(len(blind)), events.amount, unseen, unseen * events.amount, unjudged)
        yield from (events.acted, events.judged, pending, pending & (chances.detection == 0))
        yield _divided(events.judged, chances.drawn)
        yield _divided(events.judged, chances.detection)
        yield delays.arrived(events.age) if delays else np.zeros(len(blind))
        yield delays.at_most(events.age) if delays else np.zeros(len(blind))

    def _exposed(
        self, chances: Chances, figure: Measured, open_: Bools
    ) -> Iterator[Floats | Bools]:
        """In the order of `Exposure`."""
        events, reports = chances.events, self._detection.delays is not None
        drawable, stops = chances.drawn > 0, events.stopping
        own = (stops if figure.stopped else 1 - stops) * open_
        if figure.action is not None:
            own = own * (events.action == figure.action)
        judging, hidden = chances.judging[events.action], chances.hidden(figure)[0]
        weight = _divided(hidden, chances.drawn)
        # Nothing but the number of such events limits the attacks that a block stops unjudged.
        awaited = judging | _unjudged(chances)
        passed, waiting = (own > 0) & ~awaited & (drawable | reports), (own > 0) & awaited
        unanswered = open_ & awaited & (chances.detection == 0)
        yield from (passed, passed * events.amount, passed & drawable)
        yield from (passed * np.minimum(weight, _HEAVIEST), passed * np.sqrt(weight))
        yield from (waiting, waiting * events.amount, own * (awaited & ~unanswered))
        yield from (own * unanswered, own * unanswered * events.amount, weight * unanswered)
        dark = (hidden > 0) & (chances.detection < _SELDOM) & reports
        yield from (chances.counted(figure), hidden * dark, chances.detection * dark)


def _sums(places: Ints, values: Floats | Bools, size: int) -> Floats:
    if size == 1 or not values.any():  # as most are, and a plain sum is ten times as quick
        return np.full(size, values.sum() if size == 1 else 0, np.float64)
    return np.bincount(places, values, size).astype(np.float64)


def _unjudged(chances: Chances) -> Bools:
    return (chances.drawn == 0) & (chances.reportable == 0)


def _divided(part: Floats | Bools, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros(len(whole)), where=whole > 0)
