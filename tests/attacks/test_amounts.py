"""The attacker who lowers or splits an amount, against enumeration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import feint
from feint.attacks.measure import AttackedScores
from feint.inspection.curve_solver import CurveSolver
from feint.inspection.settings import PolicySettings, RowValues
from feint.inspection.training import train
from tests.amount_games import amount_threat, best_evasions, least_loss, others, payment_table
from tests.games import change_costs, slow_after

MODELS = {
    "own": lambda: None,
    "linear": lambda: LogisticRegression(max_iter=1000),
    "quadratic": lambda: GaussianNB(var_smoothing=1e-6),
    "trees": lambda: HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=3),
}


def model_for(name, X, y):
    model = MODELS[name]()
    return model and FrozenEstimator(model.fit(X, y))


def check_against_enumeration(policy, threat, rows, X, space=None):
    response = feint.best_response(policy, rows, threat=threat)
    payoff, share, pieces = best_evasions(policy.inspection_probability, threat, rows, X, space)
    assert response.exact
    np.testing.assert_allclose(response.payoff, payoff, atol=2e-6)
    np.testing.assert_allclose(response.pieces * response.amount / rows["amount"], share, atol=1e-6)
    np.testing.assert_array_equal(response.pieces, pieces)
    cost = np.diag(change_costs(threat, others(rows), others(response.X)))
    np.testing.assert_allclose(response.cost, cost + threat.split_cost * (pieces - 1))
    np.testing.assert_array_equal(response.amount, response.X["amount"])
    return response


@pytest.mark.parametrize("name", ["own", "linear", "trees"])
@pytest.mark.parametrize("seed", slow_after(1, range(6)))
def test_best_response_agrees_with_enumeration(seed, name):
    rng = np.random.default_rng(seed)
    X, y = payment_table(rng)
    fitted, faced = amount_threat(rng, X), amount_threat(rng, X)
    if seed % 3 == 2:  # a policy that never expected it
        fitted = replace(fitted, amount=None, max_split=1)
    policy = feint.InspectionPolicy(model_for(name, X, y), budget=0.25, threat=fitted).fit(X, y)
    rows = X[X["amount"] > 0].drop_duplicates()
    for threat in faced, *[fitted] * (fitted.amount is not None):
        check_against_enumeration(policy, threat, rows, X)


@pytest.mark.parametrize("seed", slow_after(1, range(4)))
def test_a_score_that_turns_is_attacked_exactly(seed):
    rng = np.random.default_rng(seed)
    X, y = payment_table(rng)
    y = 1 - y if seed % 2 else y  # the parabola opens up, or down
    threat = replace(amount_threat(rng, X), immutable=[], mutable=["abroad", "new"])
    policy = feint.InspectionPolicy(model_for("quadratic", X, y), budget=0.4, threat=threat)
    check_against_enumeration(policy.fit(X, y), threat, X[X["amount"] > 0].drop_duplicates(), X)


@pytest.mark.parametrize("name", ["own", "linear", "trees"])
@pytest.mark.parametrize("seed", slow_after(1, range(4)))
def test_the_certificate_equals_the_fully_written_lp(seed, name):
    rng = np.random.default_rng(seed)
    X, y = payment_table(rng, 45)
    threat, budget, alarm = amount_threat(rng, X), rng.choice([0.05, 0.3]), rng.choice([0, 20.0])
    settings = PolicySettings(budget=budget, threat=threat, false_alarm_cost=alarm, margin=0)
    training = train(settings, model_for(name, X, y), X, y, RowValues())
    game, score = training.games[0], training.fitted.rule.score
    solver = CurveSolver(game, AttackedScores.of(score, game))
    certificate = solver.solve(score).certificate

    def step_of(rows):
        return np.searchsorted(solver.thresholds, score(game.schema.rows(rows)), "right")

    expected = least_loss(step_of, len(solver.thresholds) + 1, threat, X, y, budget, alarm)
    assert certificate.exact
    assert certificate.lower == pytest.approx(expected, abs=2e-6)
    assert certificate.upper == pytest.approx(expected, abs=2e-6)
