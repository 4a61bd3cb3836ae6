from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import feint
from feint.game.budget import Budget
from games import flags, full_lp, full_regret_lp, random_threat

WEAK, STRONG = feint.Threat(delta=1.5), feint.Threat(delta=0.15)


def small_game(seed):
    """Every row of five flags occurs, so the steps can form every rising curve."""
    rng = np.random.default_rng(seed)
    space = pd.DataFrame(product([0, 1], repeat=5), columns=list("abcde"))
    X, y = flags(60, 5, seed)
    X, y = pd.concat([space, pd.DataFrame(X, columns=space.columns)]), np.append(np.zeros(32), y)
    model = LogisticRegression().fit(X, y)
    cuts = np.unique(model.decision_function(space)) - 1e-9
    ones, G, floor = np.ones(len(y)), rng.choice([0, 0.3, 9]), rng.choice([0, 0.05])

    def basis(rows):
        return (model.decision_function(rows)[:, None] >= cuts).astype(float)

    policy = feint.InspectionPolicy(
        FrozenEstimator(model), budget=0.3, false_alarm_cost=G, floor=floor, margin=0
    )
    terms = {"budget": 0.3, "weight": ones, "V": ones, "G": G * ones, "floor": floor}
    return rng, policy, basis, X, y, space, terms


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(15))
def test_several_threats_equal_the_fully_written_lp(seed):
    rng, policy, basis, X, y, space, terms = small_game(seed)
    threats = [random_threat(rng, X) for _ in range(2 + seed % 2)]
    policy.set_params(threat=threats).fit(X, y)
    best = [full_lp(basis, threat, X, y, space, **terms) for threat in threats]
    expected = full_regret_lp(basis, threats, best, X, y, space, **terms)
    losses = [1 - feint.evaluate(policy, X, y, threat=threat).utility for threat in threats]
    assert max(np.subtract(losses, best)) == pytest.approx(expected, abs=3e-6)
    assert policy.certificate_.lower - 1e-8 <= expected <= policy.certificate_.upper + 1e-8
    assert policy.certificate_.upper - policy.certificate_.lower < 2e-6
    assert policy.score(X, y) == pytest.approx(1 - max(losses))


@pytest.mark.slow
def test_the_bounded_score_for_several_threats_has_less_regret_than_either_own(tmp_path):
    X, y = flags(3000, 16)
    policies = [
        feint.InspectionPolicy(budget=0.2, threat=threat, margin=0).fit(X, y)
        for threat in (WEAK, STRONG, [WEAK, STRONG])
    ]
    utility = np.array(
        [[feint.evaluate(p, X, y, threat=t).utility for t in (WEAK, STRONG)] for p in policies]
    )
    regret = (np.diag(utility) - utility).max(axis=1)
    assert regret[2] < 0.8 * regret[:2].min()
    assert regret[2] == pytest.approx(policies[2].certificate_.upper, abs=1e-5)

    policies[2].save(tmp_path / "both.feint")
    loaded = feint.load(tmp_path / "both.feint")
    assert loaded.threat == [WEAK, STRONG]
    with pytest.raises(feint.InputError, match=r"several threats. Choose one with threat="):
        feint.best_response(loaded, X)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(15))
def test_an_override_equals_the_fully_written_lp(seed):
    rng, policy, basis, X, y, space, terms = small_game(seed)
    threat, scores = random_threat(rng, X), policy.estimator.decision_function(X)
    override = np.sort(scores)[-rng.integers(1, 8)] - 1e-9
    policy.set_params(threat=threat, override=override).fit(X, y)
    sure = X[scores >= override]
    expected = full_lp(basis, threat, X, y, space, sure=sure, **terms)
    assert 1 - policy.score(X, y) == pytest.approx(expected, abs=3e-6)
    assert policy.certificate_.lower - 1e-8 <= expected <= policy.certificate_.upper + 1e-8
    free = full_lp(basis, threat, X, y, space, **terms)
    assert policy.override_cost_ == pytest.approx(expected - free, abs=3e-6)
    assert (policy.inspection_probability(sure) == 1).all()
    assert policy.inspection_probability(X).mean() <= 0.3 + 1e-12
    assert policy.inspection_probability(X).min() >= terms["floor"]


@pytest.mark.slow
def test_an_override_leaves_the_score_alone_and_must_fit_the_budget():
    X, y = flags(1000)
    plain = feint.InspectionPolicy(threat=[WEAK, STRONG]).fit(X, y)
    scores = plain.decision_function(X)
    policy = feint.InspectionPolicy(threat=[WEAK, STRONG], override=scores.max()).fit(X, y)
    assert np.array_equal(policy.decision_function(X), scores)
    assert policy.inspection_probability(X)[scores.argmax()] == 1
    with pytest.raises(feint.InputError, match=r"takes \d\d\.\d\d% of traffic.*budget of 10.00%"):
        policy.set_params(override=np.median(scores)).fit(X, y)


def test_the_spendable_budget_holds_for_every_step_at_once():
    rng, rows, budget = np.random.default_rng(0), 500, 0.1
    allowed = Budget(budget, confidence=0.9).spendable(rows)
    # The worst curve mixes two steps. A step just above the k-th score spends k / rows.
    spent = np.arange(rows) / rows
    low, high = spent <= allowed, spent > allowed
    mix = (allowed - spent[low, None]) / (spent[high] - spent[low, None])
    broken = 0
    for _ in range(500):
        true = np.sort(rng.random(rows))
        broken += ((1 - mix) * true[low, None] + mix * true[high]).max() > budget
    assert 0.03 < broken / 500 <= 0.1 + 2 * np.sqrt(0.09 / 500)
    floored = Budget(budget, floor=0.02, confidence=0.9)
    needed = floored.rows_needed
    assert floored.spendable(needed - 1) == 0.02 < floored.spendable(needed)


@pytest.mark.slow
def test_a_confident_budget_holds_on_the_true_distribution():
    def sample(seed):
        rng = np.random.default_rng(seed)
        y = rng.random(10_000) < 0.2
        return rng.normal(2.0 * y, 1.0)[:, None], y

    model = LogisticRegression().fit(*sample(1000))
    grid = np.linspace(-7, 9, 32_001)[:, None]
    density = 0.8 * norm.pdf(grid[:, 0]) + 0.2 * norm.pdf(grid[:, 0], 2)
    policy = feint.InspectionPolicy(FrozenEstimator(model), budget_confidence=0.95)
    spent = np.array(
        [
            np.average(policy.fit(*sample(seed)).inspection_probability(grid), weights=density)
            for seed in range(100)
        ]
    )
    assert (spent > 0.1).sum() <= 5
    assert spent.mean() >= 0.085


@pytest.mark.slow
def test_a_confident_budget_holds_with_the_bounded_score():
    odds = np.random.default_rng(0).uniform(0.1, 0.7, (2, 12))
    space = np.array(list(product([0.0, 1.0], repeat=12)))
    mass = [0.8, 0.2] @ np.where(space, odds[:, None], 1 - odds[:, None]).prod(axis=2)
    spent = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        y = (rng.random(10_000) < 0.2).astype(int)
        X = (rng.random((10_000, 12)) < odds[y]).astype(float)
        policy = feint.InspectionPolicy(budget_confidence=0.95).fit(X, y)
        spent.append(mass @ policy.inspection_probability(space))
    assert np.sum(np.array(spent) > 0.1) <= binom.ppf(0.9, 20, 0.05)
    assert np.mean(spent) >= 0.085


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threat": []}, "a list of them"),
        ({"threat": [WEAK, 0.2]}, "a list of them"),
        ({"budget_confidence": 95}, r"confidence must be a number in \(0, 1\)"),
        ({"budget_confidence": 0.95, "budget": 0.001}, "at least 2,995 rows.*count as 400"),
        ({"basis": "parity", "override": 1.0}, "the parity basis has not"),
        ({"override": float("nan")}, "override must be a score"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(feint.InputError, match=message):
        feint.InspectionPolicy(**options).fit(*flags())


@pytest.mark.slow
def test_a_unit_replaces_the_id_in_the_draw():
    X, y = flags()
    policy = feint.InspectionPolicy(budget=0.5, floor=0.5).fit(X, y)
    units = np.arange(len(X)) // 10
    keyed = policy.decide(X, ids=range(len(X)), key="k", units=units)
    assert np.array_equal(keyed, policy.decide(X, ids=units, key="k"))
    for decided in keyed, policy.decide(X, units=units):
        assert set(decided.reshape(-1, 10).sum(axis=1)) == {0, 10}


def test_parities_for_several_threats_have_the_regret_that_is_certified(tmp_path):
    X, y = flags(400, 6)
    basis = feint.ParityBasis(size=12)
    policies = [
        feint.InspectionPolicy(budget=0.3, threat=threat, basis=basis).fit(X, y)
        for threat in (WEAK, STRONG, [WEAK, STRONG])
    ]
    policies[2].save(tmp_path / "both.feint")
    policies[2] = feint.load(tmp_path / "both.feint")
    utility = np.array(
        [[feint.evaluate(p, X, y, threat=t).utility for t in (WEAK, STRONG)] for p in policies]
    )
    regret = (np.diag(utility) - utility).max(axis=1)
    assert regret[2] <= regret[:2].min() + 1e-6
    assert regret[2] == pytest.approx(policies[2].certificate_.upper, abs=1e-5)
    assert policies[2].basis == basis
