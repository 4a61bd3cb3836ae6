import numpy as np
import pytest

from feint.core.errors import InputError
from feint.runtime.capacity import Capacity
from feint.runtime.pacing import Pacer

HOUR = 3600
CAP = Capacity(100, HOUR)


def traffic(rng, *spans):
    """Each span is a start and an end in hours, and the inspections an hour that it asks for."""
    times = [rng.uniform(a, b, int((b - a) * asked * 10)) * HOUR for a, b, asked in spans]
    times = np.sort(np.concatenate(times))
    return times, rng.choice([0.02, 0.82], len(times), p=[0.9, 0.1]), rng.random(len(times))


def rungs(q):
    """Of a model with no smaller curves. Its certain events are overrides."""
    return np.column_stack([q, q * (q == 1), 0 * q])[:, :, None]


def pace(pacer, times, q, draws, own=None):
    paced = pacer.pace(times, rungs(q), 0, draws, own, overrides=bool((q == 1).any()))
    return paced._replace(probabilities=paced.probabilities[:, 0])


def busiest(times, seconds=HOUR):
    return (np.searchsorted(times, times + seconds, "right") - np.arange(len(times))).max()


@pytest.mark.parametrize(
    ("text", "count", "seconds"),
    [("100/h", 100, HOUR), ("20 / 15min", 20, 900), ("5/S", 5, 1), ("9/2 days", 9, 48 * HOUR)],
)
def test_capacity_is_read(text, count, seconds):
    assert Capacity.parse(text) == Capacity(count, seconds)


@pytest.mark.parametrize("text", ["100", "0/h", "-1/h", "1.5/h", "1/0h", "1/ms", "1/month", ""])
def test_a_bad_capacity_is_refused(text):
    with pytest.raises(InputError, match="such as 100/h"):
        Capacity.parse(text)


@pytest.mark.slow
def test_traffic_well_within_the_capacity_is_left_alone():
    times, q, draws = traffic(np.random.default_rng(0), (0, 10, 40))
    used, inspect = pace(Pacer(CAP), times, q, draws)
    assert np.array_equal(used, q)
    assert np.array_equal(inspect, draws < q)


@pytest.mark.slow
@pytest.mark.parametrize("flood", [(0, 1, 800), (0, 0.1, 800), (0, 1e-6, 1e9), (0.9, 3, 800)])
def test_a_flood_keeps_the_cap_and_leaves_room_for_late_events(flood):
    blind = []
    for seed in range(100):
        times, q, draws = traffic(np.random.default_rng(seed), (0, 4, 80), flood)
        used, inspect = pace(Pacer(CAP), times, q, draws)
        assert busiest(times[inspect]) <= 100
        assert np.array_equal(inspect, draws < used)
        assert (used <= q).all()
        assert inspect[(times > 0.5 * HOUR) & (times < HOUR)].sum() >= 5
        blind.append((used == 0).mean())
    assert np.mean(blind) < 1e-3  # under a hard cap, some run of draws must fill the window


def test_a_lasting_flood_uses_most_of_the_capacity():
    times, q, draws = traffic(np.random.default_rng(0), (0, 20, 1000))
    assert pace(Pacer(CAP), times, q, draws).taken.sum() > 0.8 * 20 * 100


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_the_cap_holds_against_the_worst_draws(count):
    times = np.linspace(0, 5 * HOUR, 5000)
    used, inspect = pace(Pacer(Capacity(count, HOUR)), times, np.ones(5000), np.zeros(5000))
    assert busiest(times[inspect]) == count
    assert not used[~inspect].any()


def test_calls_of_any_size_and_a_restart_agree():
    times, q, draws = traffic(np.random.default_rng(1), (0, 3, 300))
    whole, pacer, parts = pace(Pacer(CAP), times, q, draws), Pacer(CAP), []
    for part in np.array_split(np.arange(len(q)), 700):
        if part[0] % 5 == 0:
            pacer, past = Pacer(CAP), slice(part[0])
            pacer.remember(times[past], rungs(q[past])[:, :, 0], whole.taken[past])
        parts.append(pace(pacer, times[part], q[part], draws[part]).probabilities)
    assert np.concatenate(parts) == pytest.approx(whole.probabilities)
    assert pacer.used(times[-1]) == whole.taken[times >= times[-1] - HOUR].sum()


def test_a_clock_that_steps_back_frees_nothing():
    pacer = Pacer(Capacity(3, HOUR))
    assert pace(pacer, 10 * HOUR, np.ones(9), np.zeros(9)).taken.sum() == 3
    assert not pace(pacer, 0.0, np.ones(9), np.zeros(9)).taken.any()


@pytest.mark.slow
@pytest.mark.parametrize("units", [None, 4])
def test_weighting_by_the_paced_probability_is_unbiased(units):
    rng, totals = np.random.default_rng(2), []
    times, q = np.linspace(0, HOUR, 2000), np.full(2000, 0.3)
    for _ in range(3000):
        own = rng.random(2000)
        draws = own if units is None else rng.random(units).repeat(500)
        draws = draws, None if units is None else np.where(draws < q, own, 1)
        used, inspect = pace(Pacer(CAP), times, q, *draws)
        totals.append((1 / used[inspect]).sum())
    assert abs(np.mean(totals) - 2000) < 3 * np.std(totals) / np.sqrt(3000) < 100
