"""Estimates and alarms from late reports, on simulated traffic. Times are in days."""

from dataclasses import replace

import numpy as np
import pytest

from feint.runtime.delays import Delays, evident_maturity
from feint.runtime.estimate import Estimator, event_weights
from feint.runtime.excess import excesses
from feint.scores.histogram import ScoreHistogram
from simulated import check, estimator, events_of, evidence

MATURITY, RATE, RUNS = 30, 0.8, 300


def curve(scores):
    return np.select([scores > 2.5, scores > 1.8], [1.0, 0.6], 0.01)


def traffic(rng, attacks, ages, hidden=0.0, rate=RATE):
    """Events, their reports' delays, and which were missed. `hidden` attacks look honest."""
    y = rng.random(len(ages)) < attacks
    scores = rng.standard_normal(len(y)) + 2 * y
    y |= rng.random(len(y)) < hidden
    inspect, delays = rng.random(len(y)) < curve(scores), rng.triangular(0, 7, MATURITY, len(y))
    reported = y & ~inspect & (rng.random(len(y)) < rate) & (delays <= ages)
    others = {"age": ages, "score": scores, "amount": rng.lognormal(4, 1, len(y))}
    events = events_of(curve(scores), ~inspect, y, reported=reported, **others)
    return replace(events, period=-(ages // 7).astype(int)), delays, y & ~inspect


@pytest.mark.slow
@pytest.mark.parametrize("given", [RATE, None])
def test_late_and_partial_reports_give_unbiased_and_narrow_figures(given):
    rng, runs = np.random.default_rng(0), {"events": [], "money": [], "last week": []}
    alone, exported = [], []
    for _ in range(RUNS):
        events, delays, missed = traffic(rng, 0.3, rng.uniform(0, 120, 3000))
        known = evidence(events, delays, MATURITY, given)
        totals, money = Estimator(*known).totals(), Estimator(*known, "amount").totals()
        assert totals.missed.low >= totals.reported == events.reported.sum()
        assert money.missed.low >= events.amount @ events.reported - 1e-6
        runs["events"].append((missed.sum(), totals.missed))
        runs["money"].append((events.amount @ missed, money.missed))
        runs["last week"].append((missed[events.age < 7].sum(), Estimator(*known).totals(0).missed))
        unreported = replace(events, reported=np.zeros(3000, bool))
        alone.append((missed.sum(), estimator(unreported).totals().missed))
        weights, attacks = (
            event_weights(known[0], events),
            missed.sum() + (events.verdict == 1).sum(),
        )
        exported.append((weights @ events.attack - attacks, weights.sum() - 3000))
    widths = {name: check(found, name) for name, found in (runs | {"verdicts": alone}).items()}
    assert widths["events"] <= widths["verdicts"] / (3 if given else 1.5)
    assert (np.abs(np.mean(exported, 0)) < 3 * np.std(exported, 0) / np.sqrt(RUNS)).all()


@pytest.mark.slow
def test_a_log_younger_than_the_maturity_does_not_look_clean():
    rng, runs = np.random.default_rng(1), []
    for _ in range(RUNS):
        events, delays, missed = traffic(rng, 0.3, rng.uniform(0, 6, 3000))
        totals = estimator(events, delays=delays, maturity=MATURITY, rate=RATE).totals()
        assert totals.missed.low >= events.reported.sum()
        runs.append((missed.sum(), totals.missed))
    check(runs, "young")


def test_when_every_miss_is_reported_nothing_is_left_in_doubt():
    events, delays, missed = traffic(np.random.default_rng(2), 0.1, np.full(2000, 40.0), rate=1)
    found = estimator(events, delays=delays, maturity=MATURITY, rate=1).totals().missed
    assert found == pytest.approx((missed.sum(),) * 3)


def test_without_verdicts_or_a_rate_reports_are_only_a_lower_bound():
    events, delays, _ = traffic(np.random.default_rng(3), 0.1, np.full(2000, 40.0))
    events = replace(events, verdict=np.full(2000, np.nan))
    found, reports = estimator(events, delays=delays).totals().missed, events.reported.sum()
    assert found == pytest.approx((reports, reports, (~events.acted).sum()))


def test_delays_are_learnt_despite_the_reports_that_are_still_to_come():
    rng = np.random.default_rng(4)
    ages, delays = rng.uniform(0, 40, 20_000), rng.uniform(0, 30, 20_000)
    ages, delays = ages[delays <= ages], delays[delays <= ages]
    found = Delays.of(delays, ages, 30).arrived(np.array([-1, 6, 15, 27, 30]))
    np.testing.assert_allclose(found, [0, 0.2, 0.5, 0.9, 1], atol=0.02)
    assert evident_maturity(delays, ages) == pytest.approx(30, abs=0.1)


def test_reports_that_all_bear_the_date_of_their_file_show_no_delays():
    ages = np.linspace(0, 90, 500)
    assert evident_maturity(ages, ages) is None
    assert Delays.of(ages, ages, 30).arrived(np.array([10, 29, 31])).tolist() == [0, 0, 1]


def fitted(rng, attacks, rows):
    y = rng.random(rows) < attacks
    scores, shares = rng.standard_normal(rows) + 2 * y, np.full(rows, 1 / rows)
    histogram = ScoreHistogram.of(scores, curve(scores), shares)
    return histogram.with_held_out(np.exp(scores), shares, shares * y, curve(scores))


@pytest.mark.slow
@pytest.mark.parametrize("doubled", [0, 1, 4])
def test_the_alarm_fires_when_misses_double_and_seldom_otherwise(doubled):
    """Eight weeks of 1,000 events and 50 misses each. The fit held out 400 misses."""
    rng, attacks, fired = np.random.default_rng(5), 0.05 / 0.525, []
    for _ in range(RUNS):
        ages = rng.uniform(35, 91, 8000)
        hidden = (ages < 35 + 7 * doubled) * 0.05 / 0.87
        events, delays, _ = traffic(rng, attacks, ages, hidden)
        tests = excesses(*evidence(events, delays, MATURITY, RATE), {0: fitted(rng, attacks, 8000)})
        fired.append(any(test.alarm for test in tests))
    print(f"doubled in {doubled} weeks: {np.mean(fired):.1%} fired")
    assert np.mean(fired) >= 0.9 if doubled else np.mean(fired) <= 0.02


def test_held_out_misses_are_put_in_bands_by_rank():
    scores, shares = np.arange(100.0), np.full(100, 0.01)
    attacks = shares * np.isin(scores, [0, 52, 99])
    histogram = ScoreHistogram.of(scores, scores / 99, shares)
    held = histogram.with_held_out(scores * 7 - 3, shares, attacks, scores / 99).held_out
    assert np.flatnonzero(held.missed).tolist() == [0, 10]
    assert sum(held.missed) == pytest.approx(0.01 + 0.01 * 47 / 99)
