"""Simulated traffic with verdicts and late reports, estimated without a log."""

from dataclasses import replace

import numpy as np

from feint.runtime.delays import Delays
from feint.runtime.detection import Detection, EventBlock
from feint.runtime.estimate import Estimator
from feint.runtime.intervals import Interval
from feint.runtime.tally import EventTally


def events_of(probability, action, verdict, stops=(1.0,), **others):
    """`probability` has a column for each action, or is flat. One past the last is "allow"."""
    count = len(probability)
    table = np.reshape(probability, (count, len(stops)))
    zeros = np.zeros(count, int)
    usual = EventBlock(
        probability=np.column_stack([table, np.maximum(1 - table.sum(axis=1), 0)]),
        stops=np.tile([*stops, 0.0], (count, 1)),
        action=np.asarray(action, int),
        verdict=np.where(np.asarray(action) < len(stops), verdict, np.nan),
        reported=zeros > 0,
        age=zeros + 0.0,
        amount=zeros + 1.0,
        weight=zeros + 1.0,
        unit=np.arange(count),
        score=zeros + 0.0,
        model=zeros,
        period=zeros,
    )
    return replace(usual, **others)


def evidence(events, delays=None, maturity=0.0, rate=None, actions=()):
    """The arguments of an `Estimator`. `delays` are each event's, if reports count."""
    if delays is not None:
        delays = Delays.of(delays[events.reported], events.age[events.reported], maturity)
    detection = Detection.of([events], events.probability.shape[1], delays)
    if delays:
        measured = Interval(rate, rate, rate) if rate else detection.measured_rate(events)
        detection = replace(detection, rate=measured)
    tally = EventTally(detection, actions)
    tally.add(events)
    return detection, events.take(events.judged | events.reported), tally


def estimator(events, unit="events", **reports):
    return Estimator(*evidence(events, **reports), unit)


def check(runs, name="", coverage=0.93):
    """Of pairs of the truth and an interval: no bias, and coverage. Gives the mean width."""
    truth, guess, low, high = np.array([(truth, *interval) for truth, interval in runs]).T
    covered, error = ((low <= truth) & (truth <= high)).mean(), guess - truth
    spread = np.ptp(np.quantile(guess, [0.025, 0.975]))
    print(
        f"{name}: {truth.mean():.0f} true, {guess.mean():.0f} said, {covered:.1%} covered, "
        f"{(high - low).mean():.0f} wide, {(high - low).mean() / spread:.2f} of the spread"
    )
    assert abs(error.mean()) < 3 * error.std() / np.sqrt(len(error))
    assert covered >= coverage
    return (high - low).mean()
