"""The attacker who lowers or splits an amount, against enumeration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import feint
from amount_games import (
    amount_threat,
    best_evasions,
    least_loss,
    linked_amount_threat,
    others,
    payment_table,
)
from feint.api.policy import fitted_policy
from feint.attacks.amounts.bands import bands_of
from feint.attacks.choice import frontiers_of
from feint.attacks.measure import AttackedScores
from feint.attacks.trees.attacker import TreeAttacker
from feint.game.moves import Moves
from feint.inspection.curve_solver import CurveSolver
from feint.inspection.settings import PolicySettings, RowValues
from feint.inspection.training import train
from feint.scores.rule import Curve
from games import change_costs, slow_after
from tree_models import imported

MODELS = {
    "own": lambda: None,
    "linear": lambda: LogisticRegression(max_iter=1000),
    "quadratic": lambda: GaussianNB(var_smoothing=1e-6),
    "trees": lambda: HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=3),
    # Some of these test nothing but the amount.
    "small trees": lambda: HistGradientBoostingClassifier(
        max_iter=30, min_samples_leaf=3, max_leaf_nodes=3, learning_rate=0.3
    ),
}


def model_for(name, X, y):
    model = MODELS[name]()
    return model and FrozenEstimator(model.fit(X, y))


def check_against_enumeration(policy, threat, rows, X):
    response = feint.best_response(policy, rows, threat=threat)
    payoff, share, pieces = best_evasions(policy.inspection_probability, threat, rows, X)
    assert response.exact
    np.testing.assert_allclose(response.payoff, payoff, atol=2e-6)
    np.testing.assert_allclose(response.pieces * response.amount / rows["amount"], share, atol=1e-6)
    np.testing.assert_array_equal(response.pieces, pieces)
    cost = np.diag(change_costs(threat, others(rows), others(response.X), others(X)))
    np.testing.assert_allclose(response.cost, cost + threat.split_cost * (pieces - 1))
    np.testing.assert_array_equal(response.amount, response.X["amount"])
    return response


@pytest.mark.parametrize("name", ["own", "linear", "trees", "small trees"])
@pytest.mark.parametrize("seed", slow_after(1, range(3)))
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
def test_proofs_alone_find_the_best_of_the_sizes_that_share_a_search(seed, monkeypatch):
    search = TreeAttacker.frontiers
    monkeypatch.setattr(TreeAttacker, "frontiers", lambda *given: search(*given[:2], 0 * given[2]))
    rng = np.random.default_rng(seed)
    X, y = payment_table(rng, 200)
    model = MODELS["trees"]().set_params(interaction_cst=[[X.columns.get_loc("amount")]])
    score, rows = imported(model.fit(X, y), X), X[X["amount"] > 0].drop_duplicates()[:40]
    decay = ["exponential", "polynomial"][seed % 2]
    threat = feint.Threat(delta=0.1, decay=decay, amount="amount", max_split=3, split_cost=0.5)
    moves, encoded = Moves.resolve(threat, score.schema), score.schema.rows(rows)
    bands = bands_of(score, TreeAttacker(score, moves), moves, np.array([1e9]))
    assert 1 == len(bands.row) < len(bands.term.top)

    frontiers, improved = frontiers_of(score, encoded, moves), []
    for shares in (0.7, 0.9), (0.2, 0.5), (0.02, 0.1):
        curve = Curve(np.quantile(np.unique(score(encoded)), shares), np.array([0.0, 0.6, 1.0]))
        improved.append(frontiers.verify(curve).improved)
        found = frontiers.evasions(curve)
        best = best_evasions(lambda X, own=curve: own(score(score.schema.rows(X))), threat, rows, X)
        assert found.exact
        np.testing.assert_allclose(found.kept * (1 - found.probability), best[0], atol=2e-6)
    assert any(improved)


@pytest.mark.parametrize("seed", slow_after(1, range(2)))
def test_a_score_that_turns_is_attacked_exactly(seed):
    rng = np.random.default_rng(seed)
    X, y = payment_table(rng)
    y = 1 - y if seed % 2 else y  # the parabola opens up, or down
    threat = replace(amount_threat(rng, X), immutable=[], mutable=["abroad", "new"])
    policy = feint.InspectionPolicy(model_for("quadratic", X, y), budget=0.4, threat=threat)
    check_against_enumeration(policy.fit(X, y), threat, X[X["amount"] > 0].drop_duplicates(), X)


@pytest.mark.parametrize("name", ["own", "linear", "trees", "small trees"])
@pytest.mark.parametrize("seed", slow_after(1, range(2)))
@pytest.mark.parametrize("draw", [amount_threat, linked_amount_threat])
def test_the_certificate_equals_the_fully_written_lp(draw, seed, name):
    rng = np.random.default_rng(seed)
    X, y = payment_table(rng, 45)
    threat, budget, alarm = draw(rng, X), rng.choice([0.05, 0.3]), rng.choice([0, 20.0])
    stated = PolicySettings(budget=budget, threat=threat, false_alarm_cost=alarm, margin=0)
    training = train(stated, model_for(name, X, y), X, y, RowValues())
    game, score = training.games[0], training.fitted.rule.score
    solver = CurveSolver(game, AttackedScores.of(score, game))
    certificate = solver.solve(score).certificate

    def step_of(rows):
        return np.searchsorted(solver.thresholds, score(game.schema.rows(rows)), "right")

    expected = least_loss(step_of, len(solver.thresholds) + 1, threat, X, y, budget, alarm)
    assert certificate.exact
    assert certificate.lower == pytest.approx(expected, abs=2e-6)
    assert certificate.upper == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("name", ["own", "linear", "trees", "small trees"])
@pytest.mark.parametrize("seed", slow_after(1, range(3)))
def test_amounts_combine_with_overlapping_moves_and_distances(seed, name):
    rng = np.random.default_rng(seed)
    X, y = payment_table(rng)
    threat = linked_amount_threat(rng, X)
    policy = feint.InspectionPolicy(model_for(name, X, y), budget=0.25, threat=threat).fit(X, y)
    for faced in threat, replace(threat, delta=threat.delta / 3):
        check_against_enumeration(policy, faced, X[X["amount"] > 0].drop_duplicates(), X)


@pytest.mark.slow
@pytest.mark.parametrize("amount", [None, "amount"])
def test_boosted_scores_are_attacked_exactly_whatever_they_took_as_locked(amount):
    rng = np.random.default_rng(0)
    X, _ = payment_table(rng, 900)
    X["abroad"] = rng.integers(2, size=900)
    odds = (
        np.where((X["amount"] > 30) == X["abroad"], 0.05, 0.4) + 0.2 * X["new"] + 0.06 * X["count"]
    )
    y = (rng.random(900) < odds).astype(int)  # which no additive score can follow
    fitted = feint.Threat(mutable=["new"], amount=amount)
    policy = feint.InspectionPolicy(budget=0.2, threat=fitted).fit(X, y)
    assert fitted_policy(policy).rule.score.kind != "additive"
    rows = X[X["amount"] > 0].drop_duplicates()[:25]
    for mutable in ["new"], None:
        threat = feint.Threat(delta=0.5, mutable=mutable, amount="amount", max_split=3)
        check_against_enumeration(policy, threat, rows, X)


@pytest.mark.parametrize("mutable", [[], ["new"]])
def test_an_attack_that_only_tries_some_sizes_says_so(mutable):
    X, y = payment_table(np.random.default_rng(0))
    model = make_pipeline(FunctionTransformer(np.arcsinh), LogisticRegression()).fit(X, y)
    threat = feint.Threat(mutable=mutable, amount="amount", max_split=3, split_cost=0.2)
    policy = feint.InspectionPolicy(FrozenEstimator(model), budget=0.25, threat=threat).fit(X, y)
    rows = X[X["amount"] > 0]
    found = feint.best_response(policy, rows)
    best = best_evasions(policy.inspection_probability, threat, rows, X)[0]
    assert not found.exact
    assert (found.payoff <= best + 1e-6).all()
    assert (found.payoff >= best * (0.85 if mutable else 0.97)).all()
    worst = np.average(best[y[rows.index] == 1], weights=rows["amount"][y[rows.index] == 1])
    assert not policy.certificate_.exact
    assert policy.certificate_.upper >= worst


@pytest.fixture(scope="module")
def policies():
    X, y = payment_table(np.random.default_rng(1))
    policy = feint.InspectionPolicy(budget=0.3, threat=feint.Threat(amount="amount"))
    return X, [clone(policy).set_params(estimator=model_for(n, X, y)).fit(X, y) for n in MODELS]


@pytest.mark.slow
@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 10_000),
    amounts=st.lists(st.floats(-1e3, 1e9) | st.floats(1e-9, 1), min_size=6, max_size=6),
)
def test_no_evasion_is_forbidden(policies, seed, amounts):
    rng, (X, fitted) = np.random.default_rng(seed), policies
    threat = [amount_threat, linked_amount_threat][seed % 2](rng, X)
    rows, wanted = X.sample(6, random_state=seed).assign(amount=amounts), np.array(amounts)
    for policy in fitted:
        sent = feint.best_response(policy, rows, threat=threat)
        assert np.isfinite(np.diag(change_costs(threat, others(rows), others(sent.X), X))).all()
        assert ((sent.pieces >= 1) & (sent.pieces <= threat.max_split)).all()
        assert (sent.amount[wanted > 0] > 0).all()
        assert (sent.pieces * sent.amount <= wanted + 1e-12 * np.abs(wanted)).all()
        pd.testing.assert_frame_equal(sent.X[wanted <= 0], rows[wanted <= 0])
        assert not sent.payoff[wanted <= 0].any()


def test_a_grid_of_distances_is_not_exact_where_only_a_smaller_amount_can_evade():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"amount": rng.uniform(1, 100, 2000), "age": rng.uniform(0, 1, 2000)})
    y = rng.random(2000) < 1 / (1 + np.exp(8 - 0.1 * X["amount"] - X["age"]))
    model = FrozenEstimator(LogisticRegression().fit(X, y))
    calm = feint.Threat(adaptive_share=0)
    policy = feint.InspectionPolicy(model, budget=0.3, threat=calm).fit(X, y)
    attacks = pd.DataFrame({"amount": [95.0], "age": [0.9]})
    threat = feint.Threat(amount="amount", per_unit={"age": 0.1})
    assert (policy.inspection_probability(attacks.assign(age=0.0)) == 1).all()
    found = feint.best_response(policy, attacks, threat=threat)
    assert found.X["amount"].item() < 95
    assert not found.exact
