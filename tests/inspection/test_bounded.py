from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import feint
from feint.data import inputs
from feint.data.inference import infer
from feint.data.levels import quantile_levels
from feint.game.joint import with_observed
from feint.game.moves import Moves
from feint.inspection.candidates.box import box_for
from feint.inspection.candidates.logistic import LevelRegression
from games import (
    PORTS,
    change_costs,
    every_row,
    flags,
    linked_space,
    linked_table,
    linked_threat,
    mixed_table,
    random_threat,
)


def regress(X, y, threat, width):
    schema, rows = infer(inputs.read(X))
    schema = with_observed(schema, rows)
    moves, weight = Moves.resolve(threat, schema), np.ones(len(y))
    levels = quantile_levels(schema, rows, weight)
    box = box_for(levels, moves, width)
    score = LevelRegression(levels, rows, y.astype(float), weight).fit(box).score
    return lambda rows: score(schema.rows(rows))


def test_without_a_box_it_is_scikit_learns_regression():
    X, y = flags()
    expected = LogisticRegression(tol=1e-10).fit(X, y, np.full(len(y), 0.5)).decision_function(X)
    np.testing.assert_allclose(regress(X, y, feint.Threat(), np.inf)(X), expected, atol=5e-3)


def test_in_a_box_it_matches_a_generic_solver():
    X, y = flags(width=5)
    threat = feint.Threat(
        delta=0.4, costs={1: 2}, immutable=[2], increase_only=[3], decrease_only=[4]
    )
    bounds = [(-0.5, 0.5), (-1, 1), (None, None), (-0.5, None), (None, 0.5), (None, None)]

    def loss(w):
        return np.logaddexp(0, (1 - 2 * y) * (X @ w[:-1] + w[-1])).sum() + w[:-1] @ w[:-1]

    w = minimize(loss, np.zeros(6), method="SLSQP", bounds=bounds, tol=1e-12).x
    assert np.isclose(np.abs(w), 0.5).any()
    np.testing.assert_allclose(regress(X, y, threat, 1.25)(X), X @ w[:-1] + w[-1], atol=5e-3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_no_allowed_change_lowers_the_score_past_its_bound(seed):
    rng = np.random.default_rng(seed)
    X, y = mixed_table(rng, 300)
    threat = feint.Threat(**vars(random_threat(rng, X)) | {"decay": "exponential"})
    score, space = regress(X, y, threat, 1.25), every_row(X)
    drop = score(X)[:, None] - score(space)
    assert (drop <= 1.25 * threat.delta * change_costs(threat, X, space) + 1e-9).all()


@pytest.mark.parametrize("seed", range(8))
def test_no_move_or_distance_lowers_the_score_past_its_bound(seed):
    rng = np.random.default_rng(seed)
    X, y = linked_table(rng, 300)
    threat = replace(linked_threat(rng, X), decay="exponential", delta=0.2)
    score, rows = regress(X, y, threat, 1.25), X.drop_duplicates()
    # Distances count between the values that the fit saw, which here have a level each.
    space = linked_space(X).query("size not in [-1, 2] and count not in [3, 4]")
    drop = score(rows)[:, None] - score(space)
    assert drop.max() > 0.05
    assert (drop <= 1.25 * 0.2 * change_costs(threat, rows, space, X, [PORTS]) + 1e-9).all()


def test_a_value_that_a_move_only_sets_may_score_as_high_as_it_likes():
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    X = pd.DataFrame({"new": 1 * (rng.random(2000) < 0.1 + 0.8 * y)})
    threats = (feint.Threat(delta=0.2, moves=[feint.Move("m", set={"new": k})]) for k in (0, 1))
    towards_usual, towards_suspect = (np.ptp(regress(X, y, own, 1.0)(X)) for own in threats)
    assert towards_usual == pytest.approx(0.2)
    assert towards_suspect > 3


def test_the_columns_of_a_move_share_its_bound_by_how_far_they_part_the_classes():
    X, y = flags(width=4)
    schema, rows = infer(inputs.read(X))
    threat = feint.Threat(delta=0.3, moves=[feint.Move("all", columns=range(4))])
    moves, weight = Moves.resolve(threat, with_observed(schema, rows)), np.ones(len(y))
    levels = quantile_levels(schema, rows, weight)
    apart = LevelRegression(levels, rows, y.astype(float), weight).separation()
    np.testing.assert_allclose(apart, abs(X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)))
    np.testing.assert_allclose(box_for(levels, moves, 1.0).upper, 0.3 / 4)
    np.testing.assert_allclose(box_for(levels, moves, 1.0, apart).upper, 0.3 * apart / apart.sum())


def test_a_blank_that_the_fit_never_saw_scores_as_the_most_suspect_level():
    X, y = mixed_table(np.random.default_rng(1), 300)
    X = X.dropna()
    score, space = regress(X, y[X.index], feint.Threat(increase_only=["count"]), 3.0), every_row(X)
    for name in X:
        others = space.assign(score=score(space)).groupby([n for n in X if n != name])
        blanked = space.assign(**{name: None if name == "kind" else np.nan})
        assert np.ptp(score(space) - score(blanked)) > 0.01
        np.testing.assert_allclose(score(blanked), others["score"].transform("max"))


def test_one_way_number_may_rise_freely_in_the_attackers_direction():
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    X = pd.DataFrame({"amount": rng.normal(3 * y, 1)})
    spread = {
        way: np.ptp(regress(X, y, feint.Threat(**{way: ["amount"]}), 1.25)(X))
        for way in ("increase_only", "decrease_only")
    }
    assert spread["decrease_only"] <= 1.25 + 1e-9
    assert spread["increase_only"] > 5


@pytest.mark.slow
def test_it_beats_an_ordinary_score_under_attack_on_unseen_rows():
    X, y = flags(6000, 30)
    train, test, threat = slice(4000), slice(4000, None), feint.Threat(delta=0.2)
    ordinary = FrozenEstimator(LogisticRegression().fit(X[train], y[train]))
    ours, theirs = (
        feint.InspectionPolicy(model, budget=0.3, threat=threat).fit(X[train], y[train])
        for model in (None, ordinary)
    )
    assert ours.score(X[test], y[test]) > theirs.score(X[test], y[test]) + 0.02


@pytest.mark.slow
def test_attack_values_steer_the_score():
    rng = np.random.default_rng(0)
    y = (rng.random(6000) < 0.1).astype(int)
    large = rng.random(6000) < np.where(y, 0.05, 0.1)
    X, value = np.column_stack([large, rng.random(6000) < 0.2 + 0.3 * y]), 1 + 500.0 * large
    policy = feint.InspectionPolicy(budget=0.1, threat=feint.Threat(immutable=[0]))
    fit, test = slice(3000), slice(3000, None)
    caught = [
        feint.evaluate(
            policy.fit(X[fit], y[fit], attack_value=V), X[test], y[test], attack_value=value[test]
        ).caught
        for V in (None, value[fit])
    ]
    assert caught[0] < 0.3 < 0.8 < caught[1]


@pytest.mark.slow
def test_a_small_sample_does_not_overspend_on_new_rows():
    spent = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(0, 2, (5400, 60)), (rng.random(5400) < 0.3).astype(int)
        policy = feint.InspectionPolicy(budget=0.05, base_rate=0.01).fit(X[:400], y[:400])
        spent.append(policy.inspection_probability(X[400:]).mean())
    assert 0.03 < np.mean(spent) < 0.06


@pytest.mark.slow
def test_attacks_learnt_by_heart_do_not_shape_the_curve():
    rng = np.random.default_rng(0)
    y = (np.arange(3120) % 2).astype(int)
    X = rng.random((len(y), 150)) < 0.3 + 0.04 * y[:, None]
    policy = feint.InspectionPolicy(budget=0.3).fit(np.tile(X[:120], (20, 1)), np.tile(y[:120], 20))
    assert feint.evaluate(policy, X[120:], y[120:]).stopped > 0.37  # 0.35 on its own scores
    assert policy.inspection_probability(X[:120]).mean() <= 0.3 + 1e-12


@pytest.mark.slow
def test_weights_given_as_shares_do_not_flatten_the_score():
    X, y = flags()
    plain = feint.InspectionPolicy().fit(X, y)
    shares = feint.InspectionPolicy().fit(X, y, np.full(len(y), 1 / 512))
    np.testing.assert_allclose(shares.decision_function(X), plain.decision_function(X))
