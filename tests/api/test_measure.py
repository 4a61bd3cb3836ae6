import re

import numpy as np
import pytest

import feint
from games import decay, enumerate_attacks, every_row, flags, mixed_table, random_threat


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(15))
def test_every_figure_equals_enumeration(seed):
    rng = np.random.default_rng(seed)
    X, y = mixed_table(rng)
    threat = random_threat(rng, X)
    policy = feint.InspectionPolicy(budget=0.3, threat=threat, base_rate=0.1).fit(X, y)
    weight, V, G = rng.uniform(0.5, 2, (3, len(y)))
    found = feint.evaluate(policy, X, y, sample_weight=weight, attack_value=V, false_alarm_cost=G)

    bad, good, share = y == 1, y == 0, threat.adaptive_share
    weight = weight * np.where(bad, 0.1 / weight[bad].sum(), 0.9 / weight[good].sum())
    q, value = policy.inspection_probability(X), (weight * V)[bad]
    attack = enumerate_attacks(policy.inspection_probability, threat, X[bad], every_row(X))
    caught = share * attack.caught + (1 - share) * q[bad]
    payoff = share * attack.payoff + (1 - share) * (1 - q[bad])
    forfeited = share * (1 - decay(threat, attack.cost)) * (1 - attack.caught)
    after = weight[bad] @ caught + weight[good] @ q[good]
    alarms = (weight * G)[good]
    expected = {
        "stopped": 1 - value @ payoff / value.sum(),
        "utility": 1 - (alarms @ q[good] + value @ payoff) / (alarms.sum() + value.sum()),
        "caught_worst": value @ (share * attack.least_caught + (1 - share) * q[bad]) / value.sum(),
        "inspected": weight @ q,
        "caught": value @ caught / value.sum(),
        "forfeited": value @ forfeited / value.sum(),
        "inspected_after": after,
        "precision": weight[bad] @ caught / after,
        "exact": True,
    }
    assert vars(found) == pytest.approx(expected, abs=2e-6)


def test_a_hard_threshold_stops_some_value_but_catches_nothing():
    y = np.arange(400) % 4 == 0
    X = y[:, None]
    static = feint.Threat(adaptive_share=0)
    policy = feint.InspectionPolicy(budget=y.mean(), threat=static).fit(X, y)
    assert feint.evaluate(policy, X, y).caught == pytest.approx(1)
    evaded = feint.evaluate(policy, X, y, threat=feint.Threat())
    assert (evaded.caught, evaded.inspected_after) == (0, 0)
    assert evaded.forfeited == pytest.approx(1 - np.exp(-1))
    assert np.isnan(evaded.precision)


def test_with_traffic_the_share_inspected_is_the_traffics():
    X, y = flags()
    policy = feint.InspectionPolicy(budget=0.3).fit(X, y)
    plain, found = (feint.evaluate(policy, X, y, traffic=rows) for rows in (None, X[y == 0]))
    assert found.inspected == pytest.approx(policy.inspection_probability(X[y == 0]).mean())
    assert found.caught == plain.caught


def test_bad_arguments_are_named():
    X, y = flags()
    with pytest.raises(feint.InputError, match="y holds 2"):
        feint.evaluate(feint.InspectionPolicy().fit(X, y), X, 2 * y)
    with pytest.raises(feint.InputError, match="give evaluate a cut or a budget"):
        feint.best_response(object(), X)


def test_a_policys_evasions_read_as_edits():
    X, y = flags()
    policy = feint.InspectionPolicy(budget=0.3).fit(X, y)
    found = feint.best_response(policy, X[y == 1], threat=feint.Threat(delta=0.3))
    changed = X[y == 1] != found.X
    assert changed.any()
    for edits, columns in zip(found.edits, changed, strict=True):
        named = sorted(int(re.search(r"\d+", edit)[0]) for edit in edits)
        assert named == np.flatnonzero(columns).tolist()
