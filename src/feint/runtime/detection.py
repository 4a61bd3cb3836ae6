"""The chance that an attack comes to light, by a verdict or by a report.

Take an event that meets action b with probability `p_b`, where "allow" is an action too. Let the
action pass an attack with probability `t_b`, and let the share `a_b` of its events get a verdict.
If an attack that passed has been reported by now with probability `r`, it is detected with

    π = Σ p_b · (a_b + (1 − a_b) · t_b · r).

A detected attack then stands for `1/π` attacks (Horvitz and Thompson, 1952).
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from feint.core.types import Bools, Floats, Ints
from feint.runtime.delays import Delays
from feint.runtime.intervals import Interval, gamma_interval, squared_by_unit

BANDS = 1075  # a double has no smaller power of 2


@dataclass(frozen=True)
class EventBlock:
    """Logged events, with what has become known of them."""

    probability: Floats  # a column for each action, and a last one for "allow"
    stops: Floats  # likewise
    action: Ints  # the column of the action that was taken
    verdict: Floats  # 1, 0 or NaN. An event that was allowed has none
    reported: Bools  # as an attack
    age: Floats  # in seconds, at the time of the reports
    amount: Floats
    weight: Floats  # how many events the user wants it to count as
    unit: Ints  # events of one unit share their draw
    score: Floats
    model: Ints
    period: Ints

    def take(self, rows: Bools | Ints) -> "EventBlock":
        return EventBlock(*(getattr(self, field.name)[rows] for field in fields(self)))

    def taken(self, table: Floats) -> Floats:
        """Each event's entry for the action that it met."""
        return table[np.arange(len(table)), self.action]

    @cached_property
    def stopping(self) -> Floats:
        """The chance that the action taken stops an attack."""
        return self.taken(self.stops)

    @cached_property
    def acted(self) -> Bools:
        return self.action < self.probability.shape[1] - 1

    @cached_property
    def judged(self) -> Bools:
        return ~np.isnan(self.verdict)

    @cached_property
    def attack(self) -> Bools:
        return self.reported | (self.verdict == 1)

    @cached_property
    def got_through(self) -> Bools:
        """An action that always stops an attack lets one through only by a wrong verdict."""
        return self.reported & ((self.stopping < 1) | (self.verdict == 0))


def band(probability: Floats) -> Ints:
    """Probabilities between the same two powers of 2 share a band."""
    return np.maximum(1 - np.frexp(probability)[1], 0).astype(np.int64)


class Measured(NamedTuple):
    """Which attacks a figure counts."""

    stopped: bool  # or else those that got through
    action: int | None = None  # None is any


@dataclass(frozen=True)
class Chances:
    """What may become of an attack on each of some events."""

    events: EventBlock
    judging: Bools  # for each action, whether it yields verdicts
    answered: Floats  # a_b
    report: Floats  # r

    @cached_property
    def verdict(self) -> Floats:
        return np.einsum("ij,ij->i", self.events.probability, self.answered)

    @cached_property
    def detection(self) -> Floats:
        """π."""
        return np.minimum(self.verdict + self.reportable * self.report, 1.0)

    @cached_property
    def reportable(self) -> Floats:
        """Of getting through without a verdict."""
        return np.einsum("ij,ij->i", self._through, 1 - self.answered)

    @cached_property
    def drawn(self) -> Floats:
        """What π would be if no verdict were pending."""
        judged = self.events.probability @ self.judging
        return np.minimum(judged + self._through @ ~self.judging * self.report, 1.0)

    def counted(self, figure: Measured) -> Floats:
        """Of ending in the figure."""
        return self._table(figure) @ self._actions(figure)

    def hidden(self, figure: Measured) -> tuple[Floats, Floats]:
        """Of ending there undetected: with no verdict to come, and with one that is pending."""
        table, actions = self._table(figure), self._actions(figure)
        unreported = 1.0 if figure.stopped else 1 - self.report
        passed = table @ (actions & ~self.judging)
        waiting = (table * (1 - self.answered)) @ (actions & self.judging)
        return passed * unreported, waiting * unreported

    @cached_property
    def _through(self) -> Floats:
        return self.events.probability * (1 - self.events.stops)

    def _table(self, figure: Measured) -> Floats:
        return self.events.probability * self.events.stops if figure.stopped else self._through

    def _actions(self, figure: Measured) -> Bools:
        places = np.arange(len(self.judging))
        return places >= 0 if figure.action is None else places == figure.action


@dataclass(frozen=True)
class Detection:
    judging: Bools
    answered: Floats  # for each action and band of its probability, the share with a verdict
    delays: Delays | None = None  # None if there are no reports to go by
    rate: Interval = Interval(0.0, 0.0, 0.0)  # noqa: RUF009 (a tuple). The share ever reported

    @classmethod
    def of(cls, blocks: Iterable[EventBlock], actions: int, delays: Delays | None) -> "Detection":
        """From at least the events that met one of the `actions`, among which "allow" counts.

        Reviewers tend to start at the top, so a verdict stands only for the pending inspections
        of its own band.
        """
        drawn, judged = np.zeros((2, actions, BANDS))
        for events in blocks:
            places = events.action * BANDS + band(events.taken(events.probability))
            drawn += np.bincount(places, None, drawn.size).reshape(drawn.shape)
            judged += np.bincount(places, events.judged, drawn.size).reshape(drawn.shape)
        judging = judged.sum(axis=1) > 0
        if delays is None and not judging.any():
            judging[:-1] = True  # every verdict is still to come
        answered = np.divide(judged, drawn, out=np.ones(drawn.shape), where=drawn > 0)
        return cls(judging, answered * judging[:, None], delays)

    def chances(self, events: EventBlock, rate: float | None = None) -> Chances:
        answered = self.answered[np.arange(len(self.judging)), band(events.probability)]
        arrived = self.delays.arrived(events.age) if self.delays else np.zeros(len(answered))
        report = arrived * (self.rate.estimate if rate is None else rate)
        return Chances(events, self.judging, answered, report)

    def detected(self, events: EventBlock) -> Bools:
        """The known attacks whose chance of becoming known can be told."""
        by_report = self.delays.arrived(events.age) > 0 if self.delays else False
        return events.attack & (events.judged | (events.got_through & by_report))

    def measured_rate(self, events: EventBlock) -> Interval:
        """The share of attacks that is reported, from the draws between a verdict and a report.

        At the floor, and wherever else an event may go either way, the odds of the two are known
        but for that share. This is the Mantel-Haenszel estimate of their common ratio.
        """
        events = events.take(self.detected(events))
        chances = self.chances(events, 1.0)
        toward_verdict = chances.verdict / np.maximum(chances.detection, np.finfo(float).tiny)
        verdicts, reports = (1 - toward_verdict) * events.judged, toward_verdict * ~events.judged
        if not (scale := float(reports.sum())):
            return Interval(1.0, 0.0, 1.0)
        ratio = float(verdicts.sum()) / scale
        variance = squared_by_unit(verdicts - ratio * reports, events.unit)
        # Few terms may happen to cancel, so each kind's own spread is the least.
        variance = max(variance, float(verdicts @ verdicts + ratio**2 * (reports @ reports)))
        typical = float(reports @ (1 - toward_verdict)) / scale
        inverse = gamma_interval(ratio, variance / scale**2, typical / scale).at_least(1.0)
        return Interval(1 / inverse.estimate, 1 / inverse.high, 1 / inverse.low)
