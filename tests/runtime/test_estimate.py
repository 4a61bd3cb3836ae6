from dataclasses import astuple
from itertools import product

import numpy as np
import pytest

import feint
from feint.runtime.estimate import _sampling_variance, estimate, pending_weights
from feint.runtime.pacing import Capacity, Pacer
from feint.runtime.priority import ration

EVENTS, HOURS = 50_000, 10


@pytest.fixture(scope="module")
def traffic():
    """A fitted policy's probabilities on new events, of whose attacks half have adapted."""
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.05, 0.8, (2, 12))
    y = rng.random(EVENTS + 10_000) < 0.05
    X = (rng.random((len(y), 12)) < rates[y.astype(int)]).astype(float)
    policy = feint.InspectionPolicy(budget=0.1, floor=0.01).fit(X[EVENTS:], y[EVENTS:])
    X, y = X[:EVENTS], y[:EVENTS]
    adapting = y & (rng.random(EVENTS) < 0.5)
    X[adapting] = feint.best_response(policy, X[adapting]).X
    q = policy.inspection_probability(X)
    assert q.min() == pytest.approx(0.01)
    return q, y


def freely(q, draws, rng):
    return q, draws < q


def paced(q, draws, rng):
    """The capacity is half of what the policy asks for, and a quarter of traffic is one flood."""
    times = np.sort(np.append(rng.uniform(0, HOURS, 37_500), rng.uniform(3, 3.5, 12_500)))
    used, inspect = Pacer(Capacity(int(q.sum() / HOURS / 2), 1.0)).pace(times, q, draws)
    assert used.sum() < 0.6 * q.sum()
    return used, inspect


def rationed(q, draws, rng):
    drawn = np.flatnonzero(draws < q)
    kept, chance, cut = ration((draws / q)[drawn], rng.random(len(drawn)), len(q) // 20)
    used, inspect = q * cut, np.zeros(len(q), bool)
    used[drawn], inspect[drawn] = q[drawn] * chance, kept
    return used, inspect


def simulate(q, y, decide, runs, units=None, pending=0.0):
    """Checks bias and coverage. Gives the interval's width over the estimates' central 95%."""
    rng, found, covered = np.random.default_rng(1), [], []
    units = np.arange(len(q)) if units is None else units
    for _ in range(runs):
        used, inspect = decide(q, rng.random(units[-1] + 1)[units], rng)
        waiting = rng.random(inspect.sum()) < pending * (1 - used[inspect])
        result = estimate(used, inspect, np.where(waiting, np.nan, y[inspect]), units[inspect])
        found.append(((y & ~inspect).sum(), *astuple(result.missed)))
        truths = (result.recall, inspect[y].mean()), (result.base_rate, y.mean())
        covered.append([figure.low <= truth <= figure.high for figure, truth in truths])
    truth, guess, low, high = np.array(found).T
    coverage = ((low <= truth) & (truth <= high)).mean()
    width = (high - low).mean() / np.ptp(np.quantile(guess, [0.025, 0.975]))
    print(
        f"{truth.mean():.0f} missed, {guess.mean():.0f} said, {coverage:.1%} covered, {width=:.2f}"
    )
    assert abs((guess - truth).mean()) < 3 * (guess - truth).std() / np.sqrt(runs)
    assert coverage >= 0.93
    assert (np.mean(covered, axis=0) >= 0.93).all()
    return width


@pytest.mark.slow
@pytest.mark.parametrize("decide", [freely, paced, rationed])
def test_missed_attacks_are_unbiased_with_honest_and_tight_intervals(traffic, decide):
    assert simulate(*traffic, decide, runs=1000) <= 1.5


@pytest.mark.slow
def test_with_verdicts_pending_mostly_at_low_probabilities(traffic):
    assert simulate(*traffic, freely, runs=1000, pending=0.4) <= 1.5


@pytest.mark.slow
@pytest.mark.parametrize("alike", [False, True])
def test_with_units_that_send_their_attacks_together(traffic, alike):
    q, y = traffic
    order = np.lexsort((q * alike, y))
    assert simulate(q[order], y[order], freely, runs=1000, units=np.arange(EVENTS) // 3) <= 1.5


@pytest.mark.slow
def test_rare_attacks_are_still_covered_if_more_widely(traffic):
    """With less than one verdict expected at the floor, any honest interval is wide."""
    q, y = traffic
    simulate(q, y & (np.arange(EVENTS) % 10 == 0), freely, runs=1000)


def test_the_variance_is_unbiased_over_every_outcome_of_shared_draws():
    p, unit = np.array([0.2, 0.6, 0.6, 0.4, 1.0]), np.array([0, 0, 0, 1, 1])
    totals, variances = [], []
    for draws in product(np.arange(0.1, 1, 0.2), repeat=2):
        seen = np.array(draws)[unit] < p
        totals.append((1 / p[seen]).sum())
        variances.append(_sampling_variance(p[seen], np.ones(seen.sum()), unit[seen]))
    assert np.mean(totals) == pytest.approx(5)
    assert np.mean(variances) == pytest.approx(np.var(totals))


def test_a_worked_example():
    p = np.array([1, 1, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0, 0])
    result = estimate(p, np.arange(10) < 4, np.array([1, 0, 1, 0.0]))
    assert (result.events, result.unseen, result.inspected, result.found) == (10, 2, 4, 2)
    assert astuple(result.caught) == (2, 2, 2)
    assert (result.missed.estimate, result.missed.high) == (3, 4)  # only 4 passed
    assert (result.recall.estimate, result.base_rate.estimate) == (2 / 5, 5 / 8)


def test_sizes_count_a_verdict_as_several_events():
    p = np.array([1, 1, 0.25, 0.25, 0.25, 0.25])
    result = estimate(p, np.arange(6) < 4, np.array([1, 0, 1, 0.0]), sizes=np.array([2, 3, 5, 7.0]))
    assert (result.caught.estimate, result.missed.estimate) == (7, 15)
    assert result.base_rate.estimate == pytest.approx(22 / (22 + 3 + 28))
    assert result.missed.high > 15


def test_inspecting_everything_leaves_no_doubt():
    result = estimate(np.ones(4), np.ones(4, bool), np.array([1, 0, 0, 0.0]))
    assert (astuple(result.missed), astuple(result.recall)) == ((0, 0, 0), (1, 1, 1))


def test_finding_no_attack_does_not_prove_that_none_passed():
    result = estimate(np.full(10_000, 0.01), np.arange(10_000) < 100, np.zeros(100))
    assert result.missed.estimate == 0
    assert result.missed.high == pytest.approx(-99 * np.log(0.05))  # the rule of three


def test_without_a_verdict_nothing_is_estimated():
    for inspected in 0, 3:
        result = estimate(np.full(9, 0.5), np.arange(9) < inspected, np.full(inspected, np.nan))
        assert np.isnan([*astuple(result.missed), *astuple(result.recall)]).all()


def test_a_verdict_stands_only_for_pending_inspections_of_like_probability():
    p, judged = np.array([1, 1, 0.3, 0.4, 0.45, 0.01]), np.array([1, 1, 1, 0, 0, 0], bool)
    np.testing.assert_array_equal(pending_weights(p, judged), [1, 1, 3, 0, 0, np.nan])
    result = estimate(np.append(p, [0.01] * 200), np.arange(206) < 6, np.where(judged, 0, np.nan))
    assert (result.pending, result.unanswered) == (3, 1)
    assert result.missed.high >= 99
