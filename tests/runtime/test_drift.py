import numpy as np
import pytest

from feint.runtime.drift import LiveScores, drift
from feint.scores.histogram import ScoreHistogram


def curve(scores):
    return np.where(scores > 1.6, 0.9, 0.01)


def watch(scores, fit, units=None):
    histogram = ScoreHistogram.of(fit, curve(fit), np.full(len(fit), 1 / len(fit)))
    live = LiveScores(histogram)
    for block in np.array_split(scores, 3):
        live.add(block, curve(block))
    return drift(live, len(scores) if units is None else (np.bincount(units) ** 2).sum())


@pytest.mark.slow
def test_like_traffic_seldom_raises_an_alarm_at_any_size():
    rng = np.random.default_rng(0)
    sizes = [(30, 5000), (500, 500), (20_000, 300), (5000, 5000)] * 100
    assert sum(watch(*map(rng.standard_normal, pair)).alarm for pair in sizes) <= 2


def test_a_shift_has_a_sign():
    rng = np.random.default_rng(1)
    fit, live = rng.standard_normal((2, 5000))
    lower, higher = watch(live - 0.3, fit), watch(live + 0.3, fit)
    assert lower.scores_alarm
    assert higher.scores_alarm
    assert lower.shift < -0.1 < 0.1 < higher.shift


def test_a_few_attackers_who_slip_under_the_step_show_in_the_rate():
    rng = np.random.default_rng(2)
    fit, live = rng.standard_normal((2, 20_000))
    found = watch(np.where(live > 2, 1.5, live), fit)
    assert (found.rate_alarm, found.scores_alarm) == (True, False)


def test_one_busy_unit_is_not_drift():
    rng = np.random.default_rng(3)
    fit, live = rng.standard_normal(5000), np.append(np.full(300, -2.0), rng.standard_normal(700))
    assert watch(live, fit).alarm
    assert not watch(live, fit, np.maximum(np.arange(1000) - 299, 0)).alarm
