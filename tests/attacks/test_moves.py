"""Every attacker under moves, distances and one-hot groups, against enumeration."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import feint
from feint.api.policy import fitted_policy
from feint.attacks.measure import AttackedScores
from feint.inspection.curve_solver import CurveSolver
from feint.inspection.settings import PolicySettings, RowValues
from feint.inspection.training import train
from games import (
    PORTS,
    TIE,
    Formula,
    change_costs,
    decay,
    enumerate_attacks,
    full_lp,
    linked_space,
    linked_table,
    linked_threat,
    slow_after,
    tangle,
)
from tree_models import MODELS


def assert_allowed(policy, threat, X, found):
    """The evasions are ones that the threat allows, at the cost and the payoff that they claim."""
    cost = change_costs(threat, X, found.X, X, [PORTS]).diagonal()
    np.testing.assert_allclose(found.cost, cost, atol=1e-9)
    assert np.isfinite(cost).all()
    escaped = 1 - policy.inspection_probability(found.X)
    np.testing.assert_allclose(decay(threat, cost) * escaped, found.payoff, atol=1e-12)


def assert_best(policy, threat, X, exact=True):
    """Returns whether any row moves."""
    inspect, space = policy.inspection_probability, linked_space(X)
    expected = enumerate_attacks(inspect, threat, X, space, fit=X, one_hot=[PORTS])
    found = feint.best_response(policy, X, threat=threat)
    assert_allowed(policy, threat, X, found)
    assert found.exact or not exact
    if found.exact:
        np.testing.assert_allclose(found.payoff, expected.payoff, atol=TIE)
        np.testing.assert_allclose(found.cost, expected.cost, atol=1e-9)
    return found.cost.any()


def weakly_fitted(X, y, model=None, **options):
    """To a weaker attacker, so that the real one has work to do."""
    threat = feint.Threat(delta=3.0)
    return feint.InspectionPolicy(model, budget=0.3, threat=threat, **options).fit(X, y)


@pytest.mark.parametrize("seed", slow_after(2, range(12)))
def test_the_default_scores_attacker_equals_enumeration(seed):
    rng = np.random.default_rng(seed)
    X, y = linked_table(rng)
    policy = weakly_fitted(X, y)
    assert sum(assert_best(policy, linked_threat(rng, X), X) for _ in range(6))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_policy_with_enough_attacks_for_boosting_is_attacked_exactly(seed):
    rng = np.random.default_rng(seed)
    X, _ = linked_table(rng, 500)
    y = ((X["size"] > 0) ^ (X["port_22"] > 0)) & (X["count"] > 1) | (rng.random(500) < 0.1)
    moves = [
        feint.Move("new device", cost=1.5, set={"word_b": 0}, columns=["kind"]),
        feint.Move("new route", columns=["kind", *PORTS]),
    ]
    rules = {"immutable": ["count"]} if seed else {}
    threat = feint.Threat(
        delta=0.4, moves=moves, per_unit={"size": 0.2}, costs={"size": 1}, **rules
    )
    policy = feint.InspectionPolicy(budget=0.2, threat=threat).fit(X, y)
    assert fitted_policy(policy).choice.chosen != "additive"
    assert policy.certificate_.exact
    assert_best(policy, threat, X)
    assert assert_best(policy, replace(threat, delta=0.02), X)


def with_codes(X):
    return X.assign(kind=X["kind"].astype("category").cat.codes)


@pytest.mark.parametrize("seed", slow_after(2, range(16)))
def test_the_attacker_of_trees_equals_enumeration(seed):
    rng = np.random.default_rng(seed)
    X, y = linked_table(rng)
    X, model = with_codes(X), MODELS[["lightgbm", "forest"][seed % 2]]()
    policy = weakly_fitted(X, y, FrozenEstimator(model.fit(X, y)), columns={"kind": "category"})
    assert sum(assert_best(policy, linked_threat(rng, X), X) for _ in range(6))


def opaque_policy(X, y, kind):
    inner = tangle(X.shape[1], 0).decision_function
    model = Formula(lambda table: inner(np.nan_to_num(np.asarray(table, float), nan=-3)))
    return weakly_fitted(X, y, model, columns=dict.fromkeys(["kind", "size", "count"], kind))


@pytest.mark.parametrize("seed", slow_after(1, range(6)))
def test_any_model_is_attacked_exactly_where_every_evasion_can_be_tried(seed):
    rng = np.random.default_rng(seed)
    X, y = linked_table(rng, 45)
    X = with_codes(X).assign(
        size=rng.permutation(np.arange(45) % 6 - 2.0), count=np.arange(45) % 5 + 1
    )
    policy, threats = opaque_policy(X, y, "category"), [linked_threat(rng, X) for _ in range(3)]
    plain = {"per_unit": {}, "increase_only": [], "decrease_only": [PORTS[1]]}
    assert sum(assert_best(policy, replace(threat, **plain), X) for threat in threats)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_search_of_any_model_makes_only_allowed_evasions(seed, monkeypatch):
    monkeypatch.setattr("feint.attacks.opaque.attacker.MOST_EVASIONS", 20)
    rng = np.random.default_rng(seed)
    X, y = linked_table(rng, 45)
    policy = opaque_policy(X := with_codes(X), y, "number")
    assert sum(assert_best(policy, linked_threat(rng, X), X, exact=False) for _ in range(4))


@pytest.mark.parametrize("seed", slow_after(1, range(6)))
def test_parities_change_a_one_hot_group_as_one_category(seed):
    rng = np.random.default_rng(seed)
    X, y = linked_table(rng)
    policy = weakly_fitted(X, y, basis=feint.ParityBasis(size=12))
    costs = {name: rng.choice([0.5, 1.0, 2.0]) for name in X}
    assert assert_best(policy, feint.Threat(delta=0.05, costs=costs), X)
    assert_best(policy, feint.Threat(delta=0.05, immutable=PORTS[:1]), X, exact=False)
    for threat in {"per_unit": {"count": 1}}, {"moves": [feint.Move("reset", set={"count": 1})]}:
        with pytest.raises(
            feint.InputError, match=r"parity basis cannot face (per_unit|.*'reset')"
        ):
            feint.best_response(policy, X, threat=feint.Threat(**threat))


@pytest.mark.parametrize("seed", slow_after(1, range(8)))
def test_the_certificate_equals_the_fully_written_lp(seed):
    rng = np.random.default_rng(seed)
    X, y = linked_table(rng, 45)
    X = with_codes(X)
    threat, ones = replace(linked_threat(rng, X), adaptive_share=1.0), np.ones(len(y))
    model = FrozenEstimator(MODELS["lightgbm"]().fit(X, y)) if seed % 2 else None
    options = PolicySettings(budget=0.3, threat=threat, margin=0, columns={"kind": "category"})
    training = train(options, model, X, y, RowValues(None, None, None), None)
    game, score = training.games[0], training.fitted.rule.score
    solver = CurveSolver(game, AttackedScores.of(score, game))
    proof = solver.solve(score).certificate

    def basis(rows):
        return 1.0 * (
            score(game.schema.rows(rows))[:, None] >= np.append(-np.inf, solver.thresholds)
        )

    terms = {"budget": 0.3, "weight": ones, "V": ones, "G": 0 * ones, "one_hot": [PORTS]}
    expected = full_lp(basis, threat, X, y, linked_space(X), **terms)
    assert (proof.exact, proof.reason) == (True, "converged")
    assert [proof.lower, proof.upper] == pytest.approx([expected] * 2, abs=1e-6)


@cache
def policy_of(kind):
    X, y = linked_table(np.random.default_rng(3), 60)
    X = with_codes(X).fillna(0)
    if kind == "opaque":
        return opaque_policy(X, y, "number"), X
    model = {"own": None, "linear": LogisticRegression(), "trees": MODELS["forest"]()}[kind]
    return weakly_fitted(X, y, model, columns={"kind": "category"}), X


@pytest.mark.slow
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["own", "linear", "trees", "opaque"]), st.integers(0, 2**32), st.data())
def test_no_evasion_is_one_that_the_threat_forbids(kind, seed, data):
    policy, X = policy_of(kind)
    threat = linked_threat(np.random.default_rng(seed), X)
    prices = st.floats(0, 3, allow_subnormal=False)
    moves = [replace(move, cost=data.draw(prices)) for move in threat.moves]
    threat = replace(threat, moves=moves, delta=data.draw(st.floats(0.001, 1)))
    assert_allowed(policy, threat, X, feint.best_response(policy, X, threat=threat))


def test_a_distance_along_a_users_slope_is_exact_only_among_few_values():
    rng = np.random.default_rng(0)
    X, y = linked_table(rng)
    X = with_codes(X).fillna(0)
    threat = feint.Threat(delta=0.2, per_unit={"size": 0.3, "count": 0.2})
    options = {"columns": {"kind": "category"}}
    assert assert_best(weakly_fitted(X, y, LogisticRegression(), **options), threat, X)
    X["size"] += rng.random(len(X))
    policy = weakly_fitted(X, y, LogisticRegression(), **options)
    found = feint.best_response(policy, X, threat=threat)
    assert found.cost.any()
    assert not found.exact


@pytest.mark.parametrize("model", [None, MODELS["tree"]()])
def test_a_distance_is_paid_in_full_from_beyond_the_fitted_range(model):
    X = np.arange(200.0)[:, None] % 20
    policy = weakly_fitted(X, X[:, 0] >= 14, model)
    found = feint.best_response(policy, [[500.0]], threat=feint.Threat(per_unit={0: 1e-4}))
    assert found.exact
    assert 0 <= found.X[0, 0] == round(found.X[0, 0]) < 14
    assert found.cost == pytest.approx((500 - found.X[0]) * 1e-4)
