"""What got through and what was stopped, from the attacks that came to light.

A figure is the attacks that are known to belong to it, plus the undetected ones that each detected
attack stands for. So it is right on average, and never below what is known.
"""

import math
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from feint.core.types import Bools, Floats, Ints
from feint.runtime.detection import BANDS, Detection, EventBlock, Measured, band
from feint.runtime.intervals import (
    UNKNOWN,
    Interval,
    gamma_interval,
    numbered,
    sampling_variance,
    squared_by_unit,
)
from feint.runtime.tally import EventCounts, EventTally, Exposure

Unit: TypeAlias = Literal["events", "amount", "weight"]
_LOWEST_RATE, _NUDGE = 1e-9, 0.01
_FEWEST_MORE = 2.0  # with reports. Half of the interval's mix has them, so it averages one attack
_SURGE = 2.0  # events in the dark may hold this many times the attacks that others lead to expect


class Totals(NamedTuple):
    missed: Interval
    caught: Interval
    reported: float  # the attacks that are known to have got through

    @property
    def recall(self) -> Interval:
        return self.caught.share_beside(self.missed)


class _Contributions(NamedTuple):
    """What each detected attack adds to one figure."""

    known: Floats  # the chance that the attack itself belongs to it
    passed: Floats  # the attacks that it stands for, among events that will get no verdict
    waiting: Floats  # and among those whose verdict is pending
    drawn: Floats
    detection: Floats

    def take(self, rows: Ints) -> "_Contributions":
        return _Contributions(*(part[rows] for part in self))

    @property
    def total(self) -> Floats:
        return self.known + self.passed + self.waiting


class _Place(NamedTuple):
    """All of the log, or one period."""

    rows: Ints  # of its detected attacks
    exposure: Exposure
    counts: EventCounts


def _terms(
    detection: Detection, attacks: EventBlock, figure: Measured, rate: float
) -> _Contributions:
    chances, passes = detection.chances(attacks, rate), 1 - attacks.stopping
    # An attack with a verdict and no report is likelier to have been stopped than most.
    quiet = ~attacks.got_through
    through = np.ones(len(quiet))
    np.divide(passes * (1 - chances.report), 1 - passes * chances.report, through, where=quiet)
    known = 1 - through if figure.stopped else through
    if figure.action is not None:
        known = known * (attacks.action == figure.action)
    # One whose event was sure to go undetected, as the log has it, stands only for itself.
    chance, drawn = (np.where(p > 0, p, 1.0) for p in (chances.detection, chances.drawn))
    passed, waiting = (hidden / chance for hidden in chances.hidden(figure))
    return _Contributions(known, passed, waiting, drawn, chance)


def missed_weights(detection: Detection, attacks: EventBlock, rate: float) -> Floats:
    """For detected attacks: how many that got through each one accounts for, with itself."""
    return _terms(detection, attacks, Measured(False), rate).total


def event_weights(detection: Detection, events: EventBlock) -> Floats:
    """How many events each labelled one stands for. Only a verdict can show a benign event."""
    chances = detection.chances(events)
    chance = np.where(events.attack, chances.detection, chances.verdict)
    counts = (events.judged | detection.detected(events)) & (chance > 0)
    return np.divide(1.0, chance, out=np.zeros(len(chance)), where=counts)


class Estimator:
    """The figures in one unit. `labelled` holds at least every known attack."""

    def __init__(
        self, detection: Detection, labelled: EventBlock, tally: EventTally, unit: Unit = "events"
    ) -> None:
        self._detection, self._labelled, self._tally, self._unit = detection, labelled, tally, unit
        self._attacks = attacks = labelled.take(detection.detected(labelled))
        self._size = size = self._sizes(attacks)
        self._cached: dict[tuple[Measured, float], _Contributions] = {}
        counts = tally.counts()
        self._informed = bool(counts.verdicts or detection.delays)
        if size.any():
            # What no verdict has shown may come in bursts, of one unit and band, like those seen.
            # Each counts as it does in the variance, so the least likely ones count most.
            p = self._terms(Measured(False), detection.rate.estimate).drawn
            alike = numbered(attacks.unit * BANDS + band(p))
            self._typical = float(size.mean())
            counting = (size if unit == "amount" else 1) / p**2  # and so do large amounts
            self._burst = float(np.average(np.bincount(alike, size)[alike], weights=counting))
        elif unit == "weight" and len(labelled.weight):
            self._typical = self._burst = float(labelled.weight.mean())
        else:
            self._typical = self._burst = counts.amount / counts.events if unit == "amount" else 1.0

    def totals(self, period: int | None = None, action: int | None = None) -> Totals:
        events = self._labelled
        within = _within(events, period)
        if action is not None:
            within &= events.action == action
        size = self._sizes(events) * within
        reported = float(size @ events.got_through)
        counts = self._tally.counts(period=period)
        if not self._informed or (counts.unseen == counts.events and not reported):
            return Totals(UNKNOWN, UNKNOWN, reported)
        stopped = events.attack & ~events.got_through & (events.stopping == 1)
        missed, caught = (self._figure(Measured(kind, action), period) for kind in (False, True))
        return Totals(missed.at_least(reported), caught.at_least(float(size @ stopped)), reported)

    def base_rate(self, totals: Totals) -> Interval:
        """All attacks, as a share of the events that could have come to light."""
        attacks, counts = totals.caught.plus(totals.missed), self._tally.counts()
        if self._unit == "weight":  # the other events' weights are not known, so are estimated too
            events = self._labelled
            benign = replace(events, verdict=np.where(events.attack, np.nan, 1 - events.verdict))
            benign = replace(benign, reported=np.zeros(len(events.reported), bool))
            detection = Detection(self._detection.judging, self._detection.answered)
            others = Estimator(detection, benign, self._tally, "weight").totals()
            return attacks.share_beside(others.caught.plus(others.missed))
        covered = counts.events - counts.unseen
        if self._unit == "amount":
            covered = counts.amount - counts.unseen_amount
        return Interval(*(min(end / covered, 1.0) for end in attacks)) if covered > 0 else UNKNOWN

    def _sizes(self, events: EventBlock) -> Floats:
        if self._unit == "events":
            return np.ones(len(events.action))
        return events.amount if self._unit == "amount" else events.weight

    def _terms(self, figure: Measured, rate: float) -> _Contributions:
        if (figure, rate) not in self._cached:
            self._cached[figure, rate] = _terms(self._detection, self._attacks, figure, rate)
        return self._cached[figure, rate]

    def _figure(self, figure: Measured, period: int | None) -> Interval:
        """The doubt about the report rate and that of the sample add up as variances do."""
        rows, rate = np.flatnonzero(_within(self._attacks, period)), self._detection.rate
        place = _Place(rows, self._tally.exposure(figure, period), self._tally.counts(None, period))
        middle, most = self._at_rate(figure, place, rate.estimate)
        if rate.low == rate.high:
            return middle
        ends = (self._at_rate(figure, place, max(end, _LOWEST_RATE))[0] for end in rate[1:])
        least, *_, greatest = sorted([middle, *ends])
        centre = middle.estimate
        low = centre - math.hypot(centre - least.estimate, least.estimate - least.low)
        above = max(greatest.high - greatest.estimate, middle.high - centre)
        high = centre + math.hypot(greatest.estimate - centre, above)
        if not rate.low and math.isinf(most):
            high = math.nan
        return Interval(centre, min(low, middle.low), min(high, max(most, centre)))

    def _at_rate(self, figure: Measured, place: _Place, rate: float) -> tuple[Interval, float]:
        """With the most that the figure can be."""
        rows, exposure, counts = place
        terms, size = self._terms(figure, rate).take(rows), self._size[rows]
        unit, money = self._attacks.unit[rows], self._unit == "amount"

        # Of what an attack would stand for in all, the share that belongs to this figure.
        whole = (1 - terms.drawn) / terms.detection
        share = np.minimum(np.divide(terms.passed, whole, np.zeros(len(rows)), where=whole > 0), 1)
        backlog = terms.drawn / terms.detection
        variance = sampling_variance(terms.drawn, backlog * share * size, unit)
        variance += float((terms.passed * (1 - share)) @ size**2)
        if delays := self._detection.delays:
            slopes = (self._terms(figure, rate * (1 - _NUDGE)).total[rows] - terms.total) / _NUDGE
            variance += delays.variance(self._attacks.age[rows], slopes * size)
        most_passed = self._most(exposure.passed, exposure.passed_amount)
        passed = gamma_interval(
            total=float(terms.passed @ size),
            variance=variance,
            unseen=max(self._one_more(exposure, counts), self._in_the_dark(figure, exposure, rate)),
            unknown=self._typical * exposure.unknown_passed,
            most=most_passed,
        )
        if delays:  # the count may be small, and a gamma is smooth where attacks come whole
            passed = passed._replace(low=max(passed.low - self._typical, 0.0))

        sure = terms.known == 1
        maybe = terms.known * ~sure
        most_waiting = self._most(exposure.waiting, exposure.waiting_amount) + size @ (maybe > 0)
        spread = np.sqrt(terms.waiting * (terms.waiting + 1) + maybe * (1 - maybe))
        waiting = gamma_interval(
            total=float((terms.waiting + maybe) @ size),
            variance=squared_by_unit(size * spread, unit),
            unseen=self._burst * exposure.answerable / max(counts.verdicts, 1),
            unknown=exposure.unanswerable_amount
            if money
            else self._typical * exposure.unanswerable,
            most=float(most_waiting),
        )
        known = float(size @ sure)
        found = Interval(known, known, known).plus(waiting).plus(passed)
        return found, float(known + most_waiting + most_passed)

    def _most(self, events: float, amount: float) -> float:
        if self._unit == "weight":
            return events and math.inf
        return amount if self._unit == "amount" else events

    def _one_more(self, exposure: Exposure, counts: EventCounts) -> float:
        """Its typical weight. A plain mean would be that of a flood's few least likely events."""
        if not exposure.drawable:
            return 0.0
        backlog = counts.backlog_weight / counts.verdict_weight if counts.verdicts else 1.0
        weight = backlog * (exposure.root_weight / exposure.drawable) ** 2
        if len(self._detection.judging) > 2:
            # A flood takes reviews from suspect events too, when another action can take them.
            weight = max(weight, backlog * exposure.weight / exposure.drawable)
        # Where most are reported each stands for little, but an unreported attack comes whole.
        return self._burst * (
            max(weight, _FEWEST_MORE) if weight and self._detection.delays else weight
        )

    def _in_the_dark(self, figure: Measured, exposure: Exposure, rate: float) -> float:
        """Young events may be too few to be typical, yet hide many attacks and show none."""
        if not exposure.dark:
            return 0.0
        found = max(float(self._terms(figure, rate).total.sum()), 1.0)
        expected = exposure.dark * found / self._tally.exposure(figure).counted
        one = exposure.dark / exposure.dark_detection if exposure.dark_detection else math.inf
        return self._burst * min(_SURGE * expected, one)


def _within(events: EventBlock, period: int | None) -> Bools:
    return np.ones(len(events.period), bool) if period is None else events.period == period
