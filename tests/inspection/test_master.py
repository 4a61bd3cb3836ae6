from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import BernoulliNB

import feint
from feint.attacks.measure import AttackedScores
from feint.inspection.curve_solver import CurveSolver
from feint.inspection.settings import PolicySettings, RowValues
from feint.inspection.training import train
from games import every_row, flags, full_lp, mixed_table, random_threat

STATIC = feint.Threat(adaptive_share=0)


def frozen(X, y, model=None):
    return FrozenEstimator((model or LogisticRegression()).fit(X, y))


def live_weights(weight, y, base_rate):
    if base_rate is None:
        return weight
    return weight * np.where(y, base_rate / (weight @ y), (1 - base_rate) / (weight @ (1 - y)))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_constraint_generation_equals_the_fully_written_lp(seed):
    rng = np.random.default_rng(seed)
    X, y = mixed_table(rng, 45)
    threat, budget = random_threat(rng, X), rng.choice([0.05, 0.2, 0.5, 1.0])
    floor, base_rate = rng.choice([0, 0.03]), [None, 0.1][rng.integers(2)]
    weight, V = rng.uniform(0.5, 3, (2, len(y)))
    G = rng.choice([0, 1]) * rng.uniform(0, 2, len(y))
    traffic = X.sample(30, replace=True, random_state=seed) if seed % 3 == 0 else None
    settings = PolicySettings(
        budget=budget, threat=threat, floor=floor, base_rate=base_rate, margin=0
    )
    training = train(settings, None, X, y, RowValues(weight, V, G), traffic)
    score = training.fitted.rule.score
    solver = CurveSolver(training.games[0], AttackedScores.of(score, training.games[0]))
    fit = solver.solve(score)

    def basis(rows):
        scores = score(training.games[0].schema.rows(rows))
        return (scores[:, None] >= np.append(-np.inf, solver.thresholds)).astype(float)

    expected = full_lp(
        basis,
        threat,
        X,
        y,
        every_row(X),
        budget=budget,
        weight=live_weights(weight, y, base_rate),
        V=V,
        G=G,
        floor=floor,
        traffic=traffic,
    )
    assert (fit.certificate.exact, fit.certificate.reason) == (True, "converged")
    assert fit.certificate.lower - 1e-9 <= expected <= fit.certificate.upper + 1e-9
    assert fit.certificate.upper - fit.certificate.lower < 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_no_rising_curve_does_better(seed):
    rng = np.random.default_rng(seed)
    space = pd.DataFrame(product([0, 1], repeat=5), columns=list("abcde"))
    X, y = flags(60, 5, seed)
    X, y = pd.concat([space, pd.DataFrame(X, columns=space.columns)]), np.append(np.zeros(32), y)
    threat, model = random_threat(rng, X), frozen(X, y)
    policy = feint.InspectionPolicy(
        model, budget=0.25, threat=threat, false_alarm_cost=0.3, margin=0
    )
    policy.fit(X, y)
    cuts = np.unique(model.decision_function(space)) - 1e-9

    def basis(rows):
        return (model.decision_function(rows)[:, None] >= cuts).astype(float)

    ones = np.ones(len(y))
    best = full_lp(basis, threat, X, y, space, budget=0.25, weight=ones, V=ones, G=0.3 * ones)
    assert policy.certificate_.upper == pytest.approx(best, abs=1e-6)
    assert 1 - policy.score(X, y) == pytest.approx(best, abs=2e-6)


@pytest.mark.slow
@pytest.mark.parametrize("own_score", [False, True])
def test_a_row_of_weight_two_equals_two_rows(own_score):
    X, y = flags(500, 10)
    X[:, 0] = np.random.default_rng(0).normal(y, 1)
    weight = np.random.default_rng(1).integers(0, 3, len(y))
    policy = feint.InspectionPolicy(None if own_score else frozen(X, y), budget=0.2)
    weighted = policy.fit(X, y, sample_weight=weight).certificate_
    q = policy.inspection_probability(X)
    repeated = policy.fit(X.repeat(weight, axis=0), y.repeat(weight)).certificate_
    assert weighted.upper == pytest.approx(repeated.upper, abs=1e-7)
    np.testing.assert_allclose(q, policy.inspection_probability(X), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [None, LogisticRegression()], ids=repr)
def test_with_traffic_the_budget_holds_on_those_rows_alone(estimator):
    X, y = flags(3000)
    traffic = X[1000:][(y[1000:] == 0) | (np.arange(2000) % 10 == 0)]
    policy = feint.InspectionPolicy(estimator, budget=0.05).fit(X[:1000], y[:1000], traffic=traffic)
    assert policy.inspection_probability(traffic).mean() == pytest.approx(0.05, abs=1e-9)
    assert policy.inspection_probability(X[:1000]).mean() > 0.1


@pytest.mark.slow
@pytest.mark.parametrize("width", [4, 12])
@pytest.mark.parametrize("budget", [0.03, 0.17, 1.0])
@pytest.mark.parametrize(("G", "V"), [(1, 1), (1, 4), (3, 1)])
@pytest.mark.parametrize(
    "model",
    [BernoulliNB(), SGDClassifier("modified_huber", alpha=1, random_state=0)],
    ids=["nb", "sgd"],
)
def test_static_attackers_give_propositions_2_1_and_2_2(model, width, budget, G, V):
    X, y = flags(700, width, seed=3)
    model = frozen(X, y, model)
    policy = feint.InspectionPolicy(
        model, budget=budget, threat=STATIC, attack_value=V, false_alarm_cost=G
    ).fit(X)
    p = model.predict_proba(X)[:, 1].round(12)
    expected, left = np.zeros(len(p)), budget * len(p)
    for value in np.unique(p[p >= G / (G + V)])[::-1]:
        tied = p == value
        expected[tied] = min(1, left / tied.sum())
        left = max(0, left - tied.sum())
    np.testing.assert_allclose(policy.inspection_probability(X), expected, atol=1e-7)


def test_without_a_budget_new_rows_meet_the_odds_test_of_equation_2():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X, new = rng.normal(y[:, None], 1, (60, 2)), rng.normal(0.5, 2, (20_000, 2))
    model = frozen(X, y)
    policy = feint.InspectionPolicy(model, budget=1, threat=STATIC, false_alarm_cost=2).fit(X)
    p = model.predict_proba(new)[:, 1]
    np.testing.assert_array_equal(policy.inspection_probability(new), p / (1 - p) >= 2 / 1)


@pytest.mark.slow
@pytest.mark.parametrize("budget", [1e-4, 0.07, 0.33, 1.0])
@pytest.mark.parametrize(
    "scale", [0.0, 1e-13, 1.0, 1e6], ids=["flat", "faint", "tied", "saturated"]
)
@pytest.mark.parametrize("labelled", [True, False])
def test_budget_holds_and_ties_share_a_probability(scale, budget, labelled):
    X, y = flags(500, 6)
    model = LogisticRegression().fit(X, y)
    model.coef_, model.intercept_ = scale * np.sign(model.coef_) / 10, np.zeros(1)
    policy = feint.InspectionPolicy(FrozenEstimator(model), budget=budget)
    q = policy.fit(X, y if labelled else None).inspection_probability(X)
    assert 0 < q.mean() <= budget * (1 + 1e-12)
    assert 0 <= q.min() <= q.max() <= 1
    tied = X @ np.sign(model.coef_[0])  # equal sums, which round differently in the score
    assert pd.Series(q).groupby(tied).nunique().max() == 1


@pytest.mark.slow
def test_floor_holds_for_any_row():
    X, y = flags()
    policy = feint.InspectionPolicy(budget=0.1, floor=0.02).fit(X, y)
    assert policy.inspection_probability(list(product([0, 1], repeat=8))).min() == 0.02
    policy.set_params(floor=0.1).fit(X, y)
    assert set(policy.inspection_probability(X)) == {0.1}


def test_price_and_sufficient_budget_match_other_budgets():
    X, y = flags(800)
    model = frozen(X, y)

    def fit(budget):
        return feint.InspectionPolicy(model, budget=budget, attack_value=5).fit(X, y)

    policy = fit(0.3)
    stopped = policy.score(X, y)
    per_review = (fit(0.3 + 1e-4).score(X, y) - stopped) * 5 * y.mean() / 1e-4
    assert policy.budget_price_ == pytest.approx(per_review, rel=0.02)
    assert fit(policy.sufficient_budget_).score(X, y) == pytest.approx(stopped - 0.01, abs=2e-3)


def test_budget_that_buys_nothing_is_left():
    X, y = flags()
    X[:, 0] = y
    policy = feint.InspectionPolicy(budget=0.9, threat=feint.Threat(immutable=[0])).fit(X, y)
    np.testing.assert_array_equal(policy.inspection_probability(X), y)
    assert policy.budget_price_ == 0
