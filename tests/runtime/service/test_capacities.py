"""Simulated traffic against live capacities, on a clock of our own."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from feint import InspectionPolicy
from feint.api.policy import fitted_policy
from feint.model_file.file import read_model
from feint.runtime.capacity import Capacity
from feint.runtime.daily_cycle import DAY, HOUR, DailyCycle
from feint.runtime.decide import decide
from feint.runtime.ladder import Ladder
from feint.runtime.service.capacities import Capacities
from feint.runtime.service.decisions import DecisionService, ServedModel
from feint.runtime.service.events import Event
from games import payments
from serving import three_actions

COLUMNS = ["amount", "abroad", "channel", "age"]
ROWS = payments(2000)
FRAUD = (ROWS["fraud"] == "yes").to_numpy()


def fit(**settings):
    policy = InspectionPolicy(**settings).fit(ROWS[COLUMNS], FRAUD)
    return fitted_policy(policy), policy.decision_function(ROWS)


@pytest.fixture(scope="module")
def with_override():
    cut = np.quantile(fit(budget=0.2, floor=0.01)[1], 0.98)
    return fit(budget=0.2, floor=0.01, override=float(cut))


@pytest.fixture(scope="module")
def with_actions():
    return fit(actions=three_actions(), floor=0.02)


def simulate(ladder, capacities, times, scores, key=b"key", units=None, tick=60):
    """Events arrive in batches. Returns their times as the service saw them, and the decisions."""
    paced, times, batches = Capacities(capacities, ladder), times // tick * tick, []
    for rows in np.split(np.arange(len(times)), np.flatnonzero(np.diff(times)) + 1):
        ids = list(map(str, rows))
        own = [None] * len(rows) if units is None else list(map(str, units[rows]))
        limit = paced.limit(times[rows[0]], scores[rows], ids, own, key)
        table = ladder.probabilities(scores[rows])
        batches.append(decide(table, ids, own, key, limit, ladder.names))
    used, chosen = ([getattr(one, part) for one in batches] for part in ("probabilities", "chosen"))
    return times, np.concatenate(used), np.concatenate(chosen)


def busiest(times, seconds):
    return (np.searchsorted(times, times + seconds, "right") - np.arange(len(times))).max()


def daily(rng, days, count):
    """Nine tenths of the events come between 9:00 and 17:00."""
    hours = np.where(rng.random(count) < 0.9, rng.uniform(9, 17, count), rng.uniform(17, 33, count))
    return np.sort(rng.integers(0, days, count) * DAY + hours % 24 * HOUR)


@pytest.mark.slow
@pytest.mark.parametrize("earlier_file", [False, True])
@pytest.mark.parametrize("most", [20, 100, 1000])
def test_a_flood_does_not_crowd_out_overrides(with_override, most, earlier_file):
    (fitted, scores), rng, hours = with_override, np.random.default_rng(0), 20_000 // most // 10 + 8
    ladder = Ladder(replace(fitted, ladders=()) if earlier_file else fitted)
    sure, others = scores[ladder.overridden(scores)], scores[~ladder.overridden(scores)]
    flood = int(10 * most * (hours - 1) / ladder.probabilities(others).mean())
    steady = most * hours // 10
    times = np.append(rng.uniform(0, hours, steady), rng.uniform(1, hours, flood)) * HOUR
    order = times.argsort()
    sent = np.append(rng.choice(sure, steady), rng.choice(others, flood))[order]
    times, _, chosen = simulate(ladder, {None: Capacity(most, HOUR)}, times[order], sent, tick=300)
    assert (chosen[order < steady] == 0).mean() >= 0.95
    assert 0.6 * most < busiest(times[chosen == 0], HOUR) <= most


@pytest.mark.slow
def test_the_least_useful_inspections_go_first(with_override):
    (fitted, scores), rng = with_override, np.random.default_rng(1)
    rows, times = rng.integers(0, 2000, 40_000), np.sort(rng.uniform(0, 4 * HOUR, 40_000))
    caught = [
        simulate(Ladder(model), {None: Capacity(700, HOUR)}, times, scores[rows])[1][FRAUD[rows]]
        for model in (fitted, replace(fitted, ladders=()))
    ]
    assert caught[0].mean() > caught[1].mean() + 0.02
    assert caught[0].min() > 0  # the floor


@pytest.mark.slow
def test_what_a_full_action_sheds_goes_to_another(with_actions):
    (fitted, scores), rng = with_actions, np.random.default_rng(2)
    ladder, sent = Ladder(fitted), rng.choice(scores, 30_000)
    times = np.sort(rng.uniform(0, 3 * HOUR, 30_000))
    times, used, chosen = simulate(ladder, {"review": Capacity(100, HOUR)}, times, sent)
    asked = ladder.probabilities(sent)
    shed = asked[:, 1] - used[:, 1] > 0.3
    assert busiest(times[chosen == 1], HOUR) <= 100
    assert used[shed, 2].mean() > asked[shed, 2].mean() + 0.2
    assert used.sum(axis=1).max() <= 1 + 1e-9


@pytest.mark.slow
@pytest.mark.parametrize("units", [None, 30])
def test_a_flood_and_a_cycle_keep_every_cap_and_leave_each_actions_estimate_unbiased(
    with_actions, units
):
    (fitted, scores), rng = with_actions, np.random.default_rng(3)
    ladder, errors = Ladder(fitted), []
    capacities = {"review": Capacity(60, DAY), "challenge": Capacity(40, 2 * HOUR)}
    times = np.sort(np.append(daily(rng, 3, 2400), rng.uniform(2.5 * DAY, 2.55 * DAY, 1200)))
    rows = rng.integers(0, 2000, len(times))
    shared = units and rng.integers(0, units, len(times))
    for run in range(270):
        key = str(run).encode()
        seen, used, chosen = simulate(
            ladder, capacities, times, scores[rows], key, shared, 3 * HOUR
        )
        assert busiest(seen[chosen == 1], DAY) <= 60
        assert busiest(seen[chosen == 2], 2 * HOUR) <= 40
        # Events of the tiniest probabilities would need far more runs to show up.
        known, picked = used[:, 1:] > 0.02, chosen[:, None] == [1, 2]
        weights = (picked & known) / np.maximum(used[:, 1:], 0.02)
        errors.append((weights - known)[FRAUD[rows]].sum(axis=0))
    # Four standard errors, since there are four figures and every change of the fit redraws them.
    margin = 4 * np.std(errors, axis=0) / np.sqrt(len(errors))
    assert (np.abs(np.mean(errors, axis=0)) < margin).all()
    assert (margin < 0.15 * known[FRAUD[rows]].sum(axis=0)).all()


@pytest.mark.slow
def test_a_days_capacity_is_spent_when_the_traffic_comes(with_override):
    (fitted, scores), rng = with_override, np.random.default_rng(4)
    times, sent = daily(rng, 4, 20_000), rng.choice(scores, 20_000)
    ladder = Ladder(fitted)
    times, _, chosen = simulate(ladder, {None: Capacity(500, DAY)}, times, sent, tick=600)
    busy = (times % DAY >= 9 * HOUR) & (times % DAY < 17 * HOUR)
    first, last = (chosen[busy & (times // DAY == day)] == 0 for day in (0, 3))
    assert last.sum() > max(350, first.sum() + 50)
    assert busiest(times[chosen == 0], DAY) <= 500


@pytest.mark.slow
def test_the_cycle_is_learnt_from_the_log_after_a_restart(policies, tmp_path):
    model, features = ServedModel(read_model(policies[0])), ROWS[COLUMNS].to_dicts()
    times, strength, now = daily(np.random.default_rng(5), 2, 4000), [], 0.0
    for day in 0, 1:
        now, made = day * DAY, []
        capacity = {None: Capacity(400, DAY)}
        service = DecisionService(model, b"key", tmp_path / "log", capacity, lambda: now)  # noqa: B023
        with closing(service):
            for hour in np.unique(times[times // DAY == day] // HOUR):
                now, rows = hour * HOUR, np.flatnonzero(times // HOUR == hour)
                made += service.decide([Event(str(i), None, features[i % 2000]) for i in rows])
        strength.append(np.divide(*np.sum([one[4:2:-1] for one in made], axis=0)))
    assert strength[1] > strength[0] + 0.1


def test_one_days_flood_and_stray_events_teach_no_cycle():
    flooded, stray = DailyCycle(500), DailyCycle(500)
    for hour in range(72):
        flooded.add(hour * HOUR, 5000 if hour == 30 else 40)
    stray.add(10 * HOUR, 2.0)
    assert not len(stray.knots(33 * HOUR))
    for knots in flooded.knots(72 * HOUR), stray.knots(34 * HOUR):
        np.testing.assert_allclose(knots, np.linspace(0, 1, 25), atol=0.005)
