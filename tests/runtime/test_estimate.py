from itertools import product

import numpy as np
import pytest

import feint
from feint.runtime.capacity import Capacity
from feint.runtime.decide import choose
from feint.runtime.estimate import event_weights
from feint.runtime.intervals import sampling_variance
from feint.runtime.pacing import Pacer
from feint.runtime.priority import ration
from simulated import check, estimator, events_of, evidence

EVENTS, HOURS, RUNS = 20_000, 10, 200
STOPS = 1.0, 1.0, 0.6  # block, review and challenge


@pytest.fixture(scope="module")
def traffic():
    """A fitted policy's probabilities on new events, of whose attacks half have adapted."""
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.05, 0.8, (2, 12))
    y = rng.random(EVENTS + 3_000) < 0.125
    X = (rng.random((len(y), 12)) < rates[y.astype(int)]).astype(float)
    policy = feint.InspectionPolicy(budget=0.2, floor=0.02).fit(X[EVENTS:], y[EVENTS:])
    X, y = X[:EVENTS], y[:EVENTS]
    adapting = y & (rng.random(EVENTS) < 0.5)
    X[adapting] = feint.best_response(policy, X[adapting]).X
    q = policy.inspection_probability(X)
    assert q.min() == pytest.approx(0.02)
    return q, y


def freely(q, draws, rng):
    return q, draws < q


def pace(table, action, draws, rng):
    """The capacity is half of what the policy asks for, and a quarter of traffic is one flood."""
    times = np.append(rng.uniform(0, HOURS, EVENTS * 3 // 4), rng.uniform(3, 3.5, EVENTS // 4))
    shed = table * (np.arange(table.shape[1]) != action)
    pacer = Pacer(Capacity(int(table[:, action].sum() / HOURS / 2), 1.0))
    used = pacer.pace(np.sort(times), np.stack([table, shed, shed], 1), action, draws).probabilities
    assert used[:, action].sum() < 0.6 * table[:, action].sum()
    return used


def paced(q, draws, rng):
    used = pace(q[:, None], 0, draws, rng)[:, 0]
    return used, draws < used


def rationed(q, draws, rng):
    drawn = np.flatnonzero(draws < q)
    ties, firmness = rng.random(len(drawn)), np.zeros(len(drawn))
    kept, chance, cut = ration((draws / q)[drawn], firmness, ties, int(q.sum() / 2))
    used, inspect = q * cut, np.zeros(len(q), bool)
    used[drawn], inspect[drawn] = q[drawn] * chance, kept
    return used, inspect


def simulate(q, y, decide, units=None, pending=0.0, runs=RUNS):
    """Checks bias and coverage. Gives the interval's width over the estimates' central 95%."""
    rng, found, covered = np.random.default_rng(1), [], []
    units = np.arange(len(q)) if units is None else units
    for _ in range(runs):
        used, inspect = decide(q, rng.random(units[-1] + 1)[units], rng)
        waiting = rng.random(len(q)) < pending * (1 - used)
        figures = estimator(events_of(used, ~inspect, np.where(waiting, np.nan, y), unit=units))
        totals = figures.totals()
        found.append(((y & ~inspect).sum(), totals.missed))
        truths = (totals.recall, inspect[y].mean()), (figures.base_rate(totals), y.mean())
        covered.append([figure.low <= truth <= figure.high for figure, truth in truths])
    assert (np.mean(covered, axis=0) >= 0.93).all()
    spread = np.ptp(np.quantile([missed.estimate for _, missed in found], [0.025, 0.975]))
    return check(found, decide.__name__) / spread


@pytest.mark.slow
@pytest.mark.parametrize("decide", [freely, paced, rationed])
def test_missed_attacks_are_unbiased_with_honest_and_tight_intervals(traffic, decide):
    assert simulate(*traffic, decide, runs=1000 if decide is freely else RUNS) <= 1.5


@pytest.mark.slow
def test_with_verdicts_pending_mostly_at_low_probabilities(traffic):
    assert simulate(*traffic, freely, pending=0.4) <= 1.5


@pytest.mark.slow
@pytest.mark.parametrize("alike", [False, True])
def test_with_units_that_send_their_attacks_together(traffic, alike):
    q, y = traffic
    order = np.lexsort((q * alike, y))
    assert simulate(q[order], y[order], freely, units=np.arange(EVENTS) // 3) <= 1.5


@pytest.mark.slow
def test_rare_attacks_are_still_covered_if_more_widely(traffic):
    """With less than one verdict expected at the floor, any honest interval is wide."""
    q, y = traffic
    simulate(q, y & (np.arange(EVENTS) % 10 == 0), freely)


@pytest.mark.slow
def test_three_actions_under_a_flood_where_only_reviews_yield_verdicts():
    rng, runs = np.random.default_rng(2), {"missed": [], "challenged": [], "caught": []}
    y = rng.random(EVENTS) < 0.1
    steps = np.array([[0, 0.04, 0], [0, 0.04, 0.7], [0.2, 0.5, 0.3], [0.9, 0.1, 0]])
    table = steps[rng.binomial(3, np.where(y, 0.5, 0.03))]
    for _ in range(RUNS):
        used = pace(table, 1, draws := rng.random(EVENTS), rng)
        action = choose(used, draws)
        missed = y & (rng.random(EVENTS) >= np.append(STOPS, 0)[action])
        events = events_of(used, action, np.where(action == 1, y, np.nan), STOPS)
        figures = estimator(events, actions=[2])
        runs["missed"].append((missed.sum(), figures.totals().missed))
        runs["challenged"].append((missed[action == 2].sum(), figures.totals(action=2).missed))
        runs["caught"].append(((y & ~missed).sum(), figures.totals().caught))
    for name, found in runs.items():
        # The manual states this limit: a flood leaves the blocked attacks very few verdicts.
        check(found, name, coverage=0.88 if name == "caught" else 0.93)


@pytest.mark.parametrize("judging", [[1], [0, 1], [1, 2], [0, 1, 2]])
@pytest.mark.parametrize("rate", [None, 0.7])
def test_each_figure_is_unbiased_over_every_fate_of_an_attack(judging, rate):
    """Beside it are honest events under each action, which show the actions that yield verdicts."""
    chances, stops = np.array([0.1, 0.2, 0.3, 0.4]), np.append(STOPS, 0)
    means, weight = np.zeros((2, 4)), 0.0
    for action, reported in product(range(4), [False, True]):
        report = (1 - stops[action]) * (rate or 0)
        if not (chance := chances[action] * (report if reported else 1 - report)):
            continue
        actions = np.array([action, 0, 1, 2, 3])
        verdicts = np.where(np.isin(actions, judging), [1, 0, 0, 0, 0], np.nan)
        known = {"reported": np.array([reported, False, False, False, False])}
        events = events_of(np.tile(chances[:3], (5, 1)), actions, verdicts, STOPS, **known)
        reports = {"delays": np.zeros(5), "rate": rate} if rate else {}
        totals = [
            estimator(events, actions=[one], **reports).totals(action=one) for one in range(4)
        ]
        means += chance * np.array([[one.missed.estimate, one.caught.estimate] for one in totals]).T
        weight += chance * event_weights(evidence(events, **reports)[0], events)[0]
    np.testing.assert_allclose(means, [chances * (1 - stops), chances * stops], atol=1e-12)
    assert weight == pytest.approx(1)


def test_the_variance_is_unbiased_over_every_outcome_of_shared_draws():
    p, unit = np.array([0.2, 0.6, 0.6, 0.4, 1.0]), np.array([0, 0, 0, 1, 1])
    totals, variances = [], []
    for draws in product(np.arange(0.1, 1, 0.2), repeat=2):
        seen = np.array(draws)[unit] < p
        totals.append((1 / p[seen]).sum())
        variances.append(sampling_variance(p[seen], np.ones(seen.sum()), unit[seen]))
    assert np.mean(totals) == pytest.approx(5)
    assert np.mean(variances) == pytest.approx(np.var(totals))


def inspected_first(p, verdicts, **others):
    """The first events were inspected, and have these verdicts."""
    padded = np.append(verdicts, np.zeros(len(p) - len(verdicts)))
    return events_of(np.array(p, float), np.arange(len(p)) >= len(verdicts), padded, **others)


def test_a_worked_example():
    events = inspected_first([1, 1, *[0.25] * 6, 0, 0], [1, 0, 1, 0])
    counts, figures = evidence(events)[2].counts(), estimator(events)
    totals = figures.totals()
    assert (counts.events, counts.unseen, counts.inspected) == (10, 2, 4)
    assert totals.caught == (2, 2, 2)
    assert (totals.missed.estimate, totals.missed.high) == (3, 4)  # only 4 passed
    assert (totals.recall.estimate, figures.base_rate(totals).estimate) == (2 / 5, 5 / 8)


def test_weights_count_a_verdict_as_several_events():
    weights = np.array([2, 3, 5, 7, np.nan, np.nan])
    figures = estimator(
        inspected_first([1, 1, *[0.25] * 4], [1, 0, 1, 0], weight=weights), "weight"
    )
    totals = figures.totals()
    assert (totals.caught.estimate, totals.missed.estimate) == (7, 15)
    assert figures.base_rate(totals).estimate == pytest.approx(22 / (22 + 3 + 28))
    assert totals.missed.high > 15


def test_money_missed_is_at_most_the_money_that_passed():
    amounts = np.array([2, 3, 5, 7, 10, 20.0])
    figures = estimator(
        inspected_first([1, 1, *[0.25] * 4], [1, 0, 1, 0], amount=amounts), "amount"
    )
    totals = figures.totals()
    assert (totals.caught.estimate, totals.missed.estimate, totals.missed.high) == (7, 15, 30)
    assert figures.base_rate(totals).estimate == pytest.approx(22 / 47)


def test_inspecting_everything_leaves_no_doubt():
    totals = estimator(inspected_first([1] * 4, [1, 0, 0, 0])).totals()
    assert (totals.missed, totals.recall) == ((0, 0, 0), (1, 1, 1))


def test_finding_no_attack_does_not_prove_that_none_passed():
    missed = estimator(inspected_first([0.01] * 10_000, [0] * 100)).totals().missed
    assert missed.estimate == 0
    assert missed.high == pytest.approx(-99 * np.log(0.05))  # the rule of three


def test_without_a_verdict_nothing_is_estimated():
    for inspected in 0, 3:
        totals = estimator(inspected_first([0.5] * 9, [np.nan] * inspected)).totals()
        assert np.isnan([*totals.missed, *totals.recall]).all()


def test_a_verdict_stands_only_for_pending_inspections_of_like_probability():
    p = [1, 1, 0.3, 0.4, 0.45, *[0.01] * 201]
    events = inspected_first(p, [0, 0, 0, np.nan, np.nan, np.nan])
    detection, _, tally = evidence(events)
    np.testing.assert_allclose(event_weights(detection, events)[:6], [1, 1, 3 / 0.3, 0, 0, 0])
    assert (tally.counts().pending, tally.counts().unanswered) == (3, 1)
    assert estimator(events).totals().missed.high >= 99


def test_blocks_that_nobody_judges_widen_only_what_was_caught():
    table = np.array([[1, 0]] * 50 + [[0, 0.5]] * 4)
    events = events_of(table, [0] * 50 + [1, 1, 2, 2], [np.nan] * 50 + [1, 0, 0, 0], (1.0, 1.0))
    counts, totals = evidence(events)[2].counts(), estimator(events).totals()
    assert (counts.unjudged, counts.unseen, counts.pending) == (50, 0, 0)
    assert (totals.caught, totals.missed.estimate) == ((1, 1, 51), 1)
