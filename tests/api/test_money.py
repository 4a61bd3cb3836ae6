"""The game in money, as its users meet it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier

import feint
from feint.api.policy import fitted_policy
from feint.attacks.choice import evasions_of
from feint.evaluation.changes import Changes
from feint.inspection.candidates.caps.loss import CapLoss
from feint.inspection.preparation import prepare
from feint.inspection.settings import PolicySettings, RowValues
from feint.scores.reasons import reasons

SPLITS = feint.Threat(mutable=["amount"], amount="amount", max_split=5, split_cost=0.1)
DEVICE = feint.Move("new device", cost=0.2, set={"flagged": 0, "age": 0})


@pytest.fixture(scope="module")
def limit():
    """Inspects every payment above 180, and every flagged one."""
    X = pd.DataFrame({"amount": [160.0, 200, 160, 200], "flagged": [0, 0, 1, 1], "age": [0, 5] * 2})
    X, y = pd.concat([X, X.assign(age=[5, 0] * 2)]), np.array([0, 1, 1, 1] * 2)
    model = FrozenEstimator(DecisionTreeClassifier().fit(X, y))
    static = feint.Threat(adaptive_share=0)
    return feint.InspectionPolicy(model, budget=0.75, threat=static).fit(X, y)


def wanting(*amounts, flagged=0):
    return pd.DataFrame({"amount": amounts, "flagged": flagged, "age": 5})


def simulated(rows, seed):
    """Fraud is large, and common where two locked columns agree."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows)})
    y = rng.random(rows) < np.where(X["a"] * X["b"] > 1.2, 0.4, 0.01)
    X["typed"] = (rng.random(rows) < 0.2 + 0.5 * y).astype(int)
    return X.assign(amount=rng.lognormal(3.5 + y, 0.8).round(2)), y


def test_an_evasion_reads_as_payments_and_moves(limit):
    found = feint.best_response(limit, wanting(899.0, 190.0, 50.0, -5.0), threat=SPLITS)
    assert found.edits == [
        ["5 payments of 179.8 in place of one of 899"],
        ["a payment of 180 in place of one of 190"],
        [],
        [],
    ]
    assert found.pieces.tolist() == [5, 1, 1, 1]
    np.testing.assert_allclose(found.payoff, [np.exp(-0.4), 180 / 190, 1, 0], rtol=1e-6)

    threat, X = replace(SPLITS, mutable=None, moves=[DEVICE]), wanting(340.0, flagged=1)
    words = ["2 payments of 170 in place of one of 340", "new device"]
    assert feint.best_response(limit, X, threat=threat).edits == [words]
    rule, moves = fitted_policy(limit).rule, fitted_policy(limit).moves(threat)
    rows = rule.schema.rows(X)
    sent = evasions_of(rule, rows, moves)
    changes = Changes.of_evasions(rule.schema, rows, np.ones(1), sent, moves)
    assert [edit["text"] for edit in changes.of_row(0)] == words
    assert changes.figures()["mean_changes"] == 2
    assert changes.lockable == [1, 2]


def test_a_tie_goes_to_the_largest_amount_in_the_fewest_pieces(limit):
    found = feint.best_response(limit, wanting(400.0, 90.0), threat=replace(SPLITS, split_cost=0))
    assert found.pieces.tolist() == [3, 1]
    np.testing.assert_allclose(found.amount, [400 / 3, 90])


def test_figures_are_shares_of_the_money_and_what_is_not_sent_is_forfeited(limit):
    X = pd.concat([wanting(720.0, 100.0, -300.0, 0.0), wanting(180.0, flagged=1)])
    found = feint.evaluate(limit, X, np.ones(5), threat=replace(SPLITS, max_split=1))
    assert found.caught == pytest.approx(0.18)
    assert found.forfeited == pytest.approx(0.54)
    assert found.exact


def test_a_lowered_payment_is_caught_for_what_was_sent():
    X, y = simulated(600, 0)
    policy = feint.InspectionPolicy(budget=0.1, threat=SPLITS).fit(X, y)
    cheaper = replace(SPLITS, split_cost=0.02)
    sent, wanted = feint.best_response(policy, X[y], threat=cheaper), X["amount"][y].to_numpy()
    q, found = policy.inspection_probability(sent.X), feint.evaluate(policy, X, y, threat=cheaper)
    assert (sent.pieces * sent.amount < 0.99 * wanted)[q > 0].any()
    assert found.caught == pytest.approx((sent.pieces * sent.amount) @ q / wanted.sum())
    assert 1 - found.stopped == pytest.approx(np.average(sent.payoff, weights=wanted))


def test_each_threat_has_its_own_values():
    X, y = simulated(300, 0)
    game = prepare(PolicySettings(budget=0.1, threat=SPLITS), None, X, y, RowValues()).game
    plain = game.facing(type(game.moves).resolve(feint.Threat(), game.schema))
    assert game.weights.money_wanted == pytest.approx(X["amount"][y].sum())
    assert not plain.weights.in_money
    assert (plain.weights.attack_value == 1).all()
    np.testing.assert_array_equal(plain.facing(game.moves).weights.attack_value, X["amount"])


def test_amounts_that_cannot_count_are_named(limit):
    with pytest.raises(feint.InputError, match="positive amount in column 'amount'"):
        feint.evaluate(limit, wanting(-5.0, 0.0), [1, 1], threat=SPLITS)
    with pytest.warns(feint.FeintWarning, match=r"no amount in column 'amount' \(1\)"):
        feint.evaluate(limit, wanting(np.nan, 3.0), [1, 1], threat=SPLITS)
    with pytest.warns(feint.FeintWarning, match="takes the place of the attack value"):
        feint.evaluate(limit, wanting(5.0, 3.0), [1, 1], threat=SPLITS, attack_value=[2, 9])


@pytest.mark.slow
def test_parities_refuse_an_amount():
    X, y = simulated(100, 0)
    with pytest.raises(feint.InputError, match="parity basis cannot face"):
        feint.InspectionPolicy(basis="parity", threat=SPLITS).fit(X, y)
    policy = feint.InspectionPolicy(basis="parity", threat=feint.Threat(mutable=[])).fit(X, y)
    with pytest.raises(feint.InputError, match="parity basis cannot face"):
        feint.evaluate(policy, X, y, threat=SPLITS)


def test_the_caps_loss_has_the_slope_that_it_says():
    X, y = simulated(200, 0)
    settings = PolicySettings(budget=0.1, threat=SPLITS, false_alarm_cost=3.0)
    game = prepare(settings, None, X, y, RowValues()).game
    loss, (scores, step) = (
        CapLoss(game.weights, game.moves, 0.7, 0.1),
        np.random.default_rng(0).normal(size=(2, 200)),
    )
    rise = (loss(scores + 1e-3 * step)[0] - loss(scores - 1e-3 * step)[0]) / 2e-3
    assert loss(scores)[1] @ step == pytest.approx(rise, rel=1e-2)


@pytest.mark.slow
def test_the_default_policy_is_trained_for_amounts_and_survives_a_file(tmp_path):
    (X, y), (later, truth) = simulated(4000, 0), simulated(6000, 1)
    threat = replace(SPLITS, mutable=["typed"])
    policy = feint.InspectionPolicy(budget=0.04, threat=threat).fit(X, y)
    unaware = feint.InspectionPolicy(budget=0.04, threat=feint.Threat(mutable=["typed"]))
    unaware.fit(X, y, attack_value=X["amount"])
    ours, theirs = (feint.evaluate(p, later, truth, threat=threat) for p in (policy, unaware))
    assert ours.exact
    assert ours.stopped > theirs.stopped + 0.03
    assert 0.03 < ours.inspected < 0.05

    odd = later[:4].assign(amount=[-50.0, 0.0, 1e12, np.nan])
    assert policy.inspection_probability(odd)[:2].tolist() == [0, 0]
    assert (policy.inspection_probability(odd)[2:] > 0.9).all()
    policy.save(tmp_path / "policy.feint")
    loaded, both = feint.load(tmp_path / "policy.feint"), pd.concat([later, odd])
    np.testing.assert_array_equal(loaded.decision_function(both), policy.decision_function(both))
    assert feint.evaluate(loaded, later, truth).stopped == ours.stopped
    rule = fitted_policy(loaded).rule
    assert reasons(rule.score, rule.schema, rule.schema.rows(odd), 1)[2].to_list() == ["amount"]


@pytest.mark.slow
def test_actions_are_priced_in_money():
    X, y = simulated(1500, 0)
    actions = [feint.Action("block", false_alarm_share=2.0), feint.Action("review", budget=0.02)]
    policy = feint.InspectionPolicy(actions=actions, threat=SPLITS).fit(X, y)
    found, block = feint.evaluate(policy, X, y), policy.action_probabilities(X)[:, 0]
    lost_sales = 2.0 * (X["amount"] * block)[~y].sum() / len(y)
    assert found.by_action["block"].false_alarm_cost == pytest.approx(lost_sales)
    assert sum(own.caught for own in found.by_action.values()) == pytest.approx(found.caught)
    assert found.by_action["review"].inspected <= 0.02 + 1e-9
