"""The attackers of boosted and gated scores, against enumeration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import feint
from boosted_games import LOCKED, game_of, orders, small_trees
from feint.api.policy import fitted_policy
from feint.attacks.choice import evasions_of
from feint.attacks.trees.attacker import TreeAttacker
from feint.attacks.worst_case import WorstCaseFrontiers
from feint.data.levels import quantile_levels
from feint.game.moves import Moves
from feint.scores.additive import AdditiveScore
from feint.scores.gated import GatedScore
from feint.scores.rule import Curve, StepRule
from games import (
    PORTS,
    change_costs,
    decay,
    enumerate_attacks,
    every_row,
    flags,
    linked_space,
    linked_table,
    linked_threat,
    slow_after,
)

KINDS = ["boosted", "gated trees", "gated terms", "leaning terms"]
GATE = ["size", "kind"]


def random_score(kind, game, rng):
    if kind == "boosted":
        return small_trees(game)
    locked, inner, lean = small_trees(game, GATE), small_trees(game), rng.choice([0.0, 0.3])
    if kind != "gated trees":
        levels = quantile_levels(game.schema, game.rows, game.counts)
        inner, lean = AdditiveScore(levels, rng.normal(size=levels.count), 0.0), 0.7
    if kind == "leaning terms":
        return GatedScore(locked, inner, lean)
    ceiling = np.quantile(GatedScore(locked, inner, lean)(game.rows), 0.9)
    return GatedScore(locked, inner, lean, np.quantile(locked(game.rows), 0.7) - 1e-6, ceiling)


def random_curve(scores, rng):
    thresholds = np.unique(np.quantile(scores, rng.random(4), method="higher")) - 1e-7
    return Curve.from_rises(thresholds, rng.dirichlet(np.ones(len(thresholds) + 1)))


def assert_best(rule, threat, X, space, fit, one_hot=()):
    """Whether any row moved."""
    schema, linked = rule.schema, {"fit": fit, "one_hot": one_hot}

    def inspect(table):
        return rule.curve(rule.score(schema.rows(table)))

    found = evasions_of(rule, schema.rows(X), Moves.resolve(threat, schema, schema.rows(fit)))
    best = enumerate_attacks(inspect, threat, X, space, **linked)
    sent = found.edits().of_table(X, schema)
    assert inspect(sent) == pytest.approx(found.probability)
    cost = change_costs(threat, X, sent, **linked).diagonal()
    assert decay(threat, cost) == pytest.approx(found.decay)
    assert found.exact or threat.per_unit  # distances cannot be enumerated
    if found.exact:
        assert found.decay * (1 - found.probability) == pytest.approx(best.payoff, abs=1e-6)
        assert found.least_probability == pytest.approx(best.least_caught)
    return bool((found.probability < inspect(X)).any())


def locking(threat, names):
    moves = [move for move in threat.moves if not {*move.set, *move.columns} & {*names}]
    per_unit = {name: rate for name, rate in threat.per_unit.items() if name not in names}
    if threat.mutable is None:
        return replace(
            threat, moves=moves, per_unit=per_unit, immutable=[*threat.immutable, *names]
        )
    mutable = [name for name in threat.mutable if name not in names]
    return replace(threat, moves=moves, per_unit=per_unit, mutable=mutable)


@pytest.mark.filterwarnings("ignore::feint.FeintWarning")
@pytest.mark.parametrize("seed", slow_after(1, range(3)))
@pytest.mark.parametrize("kind", KINDS)
def test_responses_equal_enumeration_whether_or_not_the_gate_is_locked(kind, seed):
    rng = np.random.default_rng(seed)
    X, y = linked_table(rng, 150)
    score, space, moved = random_score(kind, game_of(X, y), rng), linked_space(X), 0
    for trial in range(6):
        threat = linked_threat(rng, X)
        rule = StepRule(score, random_curve(score(score.schema.rows(X)), rng))
        threat = locking(threat, GATE) if trial % 2 else threat
        moved += assert_best(rule, threat, X[:20], space, X, [PORTS])
    assert moved


@pytest.mark.parametrize("kind", KINDS[:2])
def test_rows_with_a_blank_are_attacked_exactly(kind):
    rng = np.random.default_rng(1)
    X, y = linked_table(rng, 150)
    X = X.drop(columns=PORTS)
    score = random_score(kind, game_of(X, y), rng)
    blanked = X[:20].assign(count=np.nan)
    space = every_row(X, {"size": range(-2, 4), "count": [np.nan]})
    rule = StepRule(score, random_curve(score(score.schema.rows(space)), rng))
    assert assert_best(rule, feint.Threat(delta=0.1, immutable=["count"]), blanked, space, X)
    assert assert_best(rule, feint.Threat(delta=0.1), blanked, space, X)


@pytest.mark.parametrize("immutable", [["0", "1", "2"], []])
def test_a_gate_around_a_linear_model_is_attacked_exactly(immutable):
    X, y = flags(300, 7)
    X = pd.DataFrame(X).rename(columns=str)
    game = game_of(X, y)
    policy = feint.InspectionPolicy(FrozenEstimator(LogisticRegression().fit(X, y))).fit(X, y)
    inner = fitted_policy(policy).rule.score
    locked = small_trees(game, ["0", "1", "2"])
    score = GatedScore(locked, inner, 0.0, np.quantile(locked(game.rows), 0.8) - 1e-6, 1.0)
    rule = StepRule(score, Curve(np.array([-1.0, 1.5]), np.array([0.0, 0.5, 1.0])))
    assert assert_best(rule, feint.Threat(delta=0.2, immutable=immutable), X[:40], every_row(X), X)


def step_rule(height):
    X, y = orders(600)
    game = game_of(X, y, feint.Threat(immutable=LOCKED))
    score = GatedScore(small_trees(game, LOCKED), small_trees(game), 0.0, 0.0, 0.0)
    return game, StepRule(score, Curve(np.array([-2.0, 0.5]), np.array([0.0, height, 1.0])))


def test_no_search_is_made_where_no_change_can_pay(monkeypatch):
    game, rule = step_rule(0.6)  # under 1 − exp(−1)
    monkeypatch.delattr(TreeAttacker, "frontiers")
    monkeypatch.delattr(TreeAttacker, "prove")
    found = evasions_of(rule, game.rows, game.moves)
    assert found.exact
    assert set(found.probability) == {0.0, 0.6, 1.0}
    assert (found.least_probability == rule.curve(rule.score(game.rows))).all()


@pytest.mark.parametrize(("height", "exact"), [(0.6, True), (0.7, False)])
def test_the_worst_case_bounds_the_payoff_and_is_exact_only_if_nobody_moves(height, exact):
    game, rule = step_rule(height)
    worst = WorstCaseFrontiers([rule.score], np.zeros(600, int), game.rows, game.moves)
    bound, found = worst.evasions(rule.curve), evasions_of(rule, game.rows, game.moves)
    assert bound.exact == worst.verify(rule.curve).exact == exact
    assert (bound.decay * (1 - bound.probability) >= found.decay * (1 - found.probability)).all()
    assert (found.decay == 1).all() == exact
