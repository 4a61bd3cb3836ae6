from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.neural_network import MLPClassifier

import feint
from feint.api.policy import fitted_policy
from feint.attacks.choice import attacker_for
from games import Formula, enumerate_attacks, every_row, flags, tangle


def lowest_found(model, X, rows, threat, reach):
    fitted = fitted_policy(
        feint.InspectionPolicy(model, threat=feint.Threat(max_changes=0)).fit(
            X, np.arange(len(X)) % 2
        )
    )
    attacker = attacker_for(fitted.rule.score, fitted.moves(threat))
    points = attacker.frontiers(fitted.rule.schema.rows(rows), np.full(len(rows), reach))
    last = np.cumsum(points.counts) - 1
    return points.score[last], points.cost[last], attacker.exact


@pytest.mark.parametrize("seed", range(6))
def test_a_small_space_is_searched_exactly(seed):
    random = np.random.default_rng(seed)
    X, model = pd.DataFrame(flags(120, 7, seed)[0]), tangle(7, seed)
    scores = model.decision_function(X)
    threat = feint.Threat(
        delta=random.choice([0.05, 0.4]),
        decay=random.choice(["exponential", "polynomial"]),
        costs={j: random.choice([0, 0.5, 1, 2.5]) for j in range(4)},
        immutable=[6],
        increase_only=[0],
        decrease_only=[5],
        max_changes=[None, 2][seed % 2],
    )
    policy = feint.InspectionPolicy(model, budget=0.4, threat=threat)
    policy.fit(X, scores > np.median(scores))
    attack = feint.best_response(policy, X)
    truth = enumerate_attacks(policy.inspection_probability, threat, X, every_row(X))
    assert attack.exact
    assert policy.certificate_.exact
    assert attack.payoff == pytest.approx(truth.payoff, abs=2e-6)


def test_categories_and_gaps_are_enumerated_too():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.choice([0, 1, 2, np.nan], (200, 4)))
    inner = tangle(4, 0).decision_function
    model = Formula(lambda X: inner(np.nan_to_num(X, nan=-2)))
    scores, threat = model.decision_function(X), feint.Threat(delta=0.1)
    policy = feint.InspectionPolicy(model, budget=0.6, threat=threat, columns={"*": "category"})
    attack = feint.best_response(policy.fit(X, scores > np.median(scores)), X)
    truth = enumerate_attacks(policy.inspection_probability, threat, X, every_row(X))
    assert attack.exact
    assert attack.payoff == pytest.approx(truth.payoff, abs=2e-6)


@pytest.mark.parametrize("needed", [2, 3, 6])
def test_the_search_crosses_a_plateau(needed):
    """Any one of several flags among 80 raises the alarm, so all must go."""
    X = (np.random.default_rng(0).random((60, 80)) < 0.3).astype(float)
    signs = np.arange(needed) * 11 + 3
    rows = X[:10].copy()
    rows[:, signs] = 1
    model = Formula(lambda X: X[:, signs].max(axis=1))
    score, cost, exact = lowest_found(model, X, rows, feint.Threat(), 8.0)
    assert (score == 0).all()
    assert (cost == needed).all()
    assert not exact


@pytest.mark.slow
def test_the_search_finds_the_best_three_changes_for_most_rows():
    X, model = flags(100, 40)[0].astype(float), tangle(40, 0)
    flips = np.zeros((1, 40), bool)
    for size in 1, 2, 3:
        flips = np.vstack(
            [flips, np.eye(40, dtype=bool)[list(combinations(range(40), size))].any(axis=1)]
        )
    best = np.array([model.decision_function(np.abs(row - flips)).min() for row in X])
    found, _, exact = lowest_found(model, X, X, feint.Threat(max_changes=3), 3.0)
    assert not exact
    assert (found >= best - 1e-9).all()
    assert (found <= best + 1e-9).mean() >= 0.8


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_numbers_stay_in_range_and_the_result_is_not_called_exact():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 5))
    y = X[:, 0] * X[:, 1] + X[:, 2] > 0.5
    model = MLPClassifier((8,), max_iter=40, learning_rate_init=0.05, random_state=0).fit(X, y)
    threat = feint.Threat(increase_only=[2], immutable=[1])
    policy = feint.InspectionPolicy(FrozenEstimator(model), budget=0.4, threat=threat).fit(X, y)
    attack = feint.best_response(policy, X, threat=feint.Threat(**vars(threat) | {"delta": 0.05}))
    assert not attack.exact
    assert not policy.certificate_.exact
    assert attack.cost.any()
    assert ((X.min(axis=0) <= attack.X) & (X.max(axis=0) >= attack.X)).all()
    assert (attack.X[:, 1] == X[:, 1]).all()
    assert (attack.X[:, 2] >= X[:, 2]).all()


def test_among_thousands_of_flags_the_useful_ones_are_found():
    random = np.random.default_rng(0)
    X = (random.random((100, 3000)) < 0.005).astype(float)
    weights = random.normal(size=3000)
    found, _, _ = lowest_found(Formula(lambda X: X @ weights), X, X[:5], feint.Threat(), 3.0)
    falls = np.sort(np.where(X[:5], -weights, weights), axis=1)[:, :3].sum(axis=1)
    assert found == pytest.approx(X[:5] @ weights + falls)
