import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import feint
from boosted_games import LOCKED, game_of, orders
from feint.attacks.measure import AttackedScores, measure
from feint.inspection.baselines import boosted_baselines, constant_rate, fit_baselines, top_scores
from feint.inspection.boosting.cross_fitting import Boosting
from feint.inspection.settings import PolicySettings, RowValues
from feint.inspection.steps import Gaps
from feint.inspection.training import train
from games import every_row, flags, full_lp, random_threat


def play(X, y, **settings):
    model = FrozenEstimator(LogisticRegression().fit(X, y))
    training = train(PolicySettings(**settings), model, X, y, RowValues())
    return (
        model,
        training.games[0],
        AttackedScores.of(training.fitted.rule.score, training.games[0]),
    )


@pytest.mark.parametrize("budget", [0.001, 0.13, 0.6, 1.0])
@pytest.mark.parametrize("G", [0, 1, 3])
def test_top_scores_follow_proposition_2_2(budget, G):
    X, y = flags(width=5)
    model, game, attacked = play(X, y, budget=budget, threat=None, false_alarm_cost=G)
    p = model.predict_proba(X)[:, 1].round(12)
    above, tied = (p[:, None] < p).mean(axis=1), (p[:, None] == p).mean(axis=1)
    expected = np.clip((budget - above) / tied, 0, 1) * (p >= G / (G + 1))
    np.testing.assert_allclose(top_scores(game, attacked)(attacked.scores), expected, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_constant_rate_equals_the_best_lp_with_one_step(seed):
    rng = np.random.default_rng(seed)
    X, y = flags(80, 4, seed)
    X, ones, G = pd.DataFrame(X, columns=list("abcd")), np.ones(80), seed % 2
    threat = random_threat(rng, X)
    model, game, attacked = play(X, y, budget=0.25, threat=threat, false_alarm_cost=G)

    def least_loss(cut):
        def basis(rows):
            return (model.decision_function(rows)[:, None] >= cut).astype(float)

        return full_lp(
            basis, threat, X, y, every_row(X), budget=0.25, weight=ones, V=ones, G=G * ones
        )

    cuts = [-np.inf, *Gaps(attacked).thresholds, *([0.0] if G else [])]
    curve = constant_rate(game, attacked)
    found = attacked.measure(curve, game).after()
    assert len(set(curve.heights) - {0}) <= 1
    assert 1 - found.utility == pytest.approx(min(map(least_loss, cuts)), abs=2e-6)


def test_every_baseline_spends_the_budget_on_an_unbounded_score():
    X, y = flags(3000)
    _, game, _ = play(X, y, budget=0.15, threat=feint.Threat(delta=0.1))
    rules = fit_baselines(game)
    assert list(rules) == ["top_scores", "constant_rate", "at_random"]
    for rule in rules.values():
        assert rule.curve(rule.score(game.rows)).mean() == pytest.approx(0.15)
        assert np.abs(rule.score.weights).max() > 1


@pytest.mark.slow
def test_boosted_trees_see_more_than_the_regression_and_the_locked_ones_cannot_be_evaded():
    threat = feint.Threat(delta=0.2, immutable=LOCKED)
    game = game_of(*orders(), threat, 0.2)
    rules = fit_baselines(game, None, Boosting(game))
    names = "top_scores", "boosted_top_scores", "locked_top_scores"
    unseen = game_of(*orders(seed=1), threat, 0.2)
    unseen = replace(unseen, schema=game.schema, moves=game.moves)
    usual, boosted, locked = (measure(rules[name], unseen) for name in names)
    assert boosted.before().caught > max(usual.before().caught, locked.before().caught) + 0.05
    assert locked.after().caught == locked.before().caught > boosted.after().stopped
    for name, own in zip(names[1:], (boosted, locked), strict=True):
        assert own.after().exact
        assert 0.18 < measure(rules[name], game).after().inspected <= 0.2 + 1e-9


@pytest.mark.slow
def test_with_actions_the_baselines_are_ladders_of_thresholds():
    actions = [feint.Action("review", budget=0.05), feint.Action("ask", budget=0.2, stops=0.5)]
    game = game_of(*orders(600), feint.Threat(immutable=LOCKED), actions=actions)
    rules = fit_baselines(game, None, Boosting(game))
    assert list(rules) == ["thresholds", "locked_thresholds", "at_random"]
    stopped = [measure(rule, game).after().stopped for rule in rules.values()]
    assert min(stopped[:2]) > 2 * stopped[2] == pytest.approx(0.3)


@pytest.mark.slow
def test_with_an_amount_the_boosted_baseline_ranks_by_expected_loss():
    X, y = orders()
    X["amount"] = np.random.default_rng(0).lognormal(4, 1.5, len(y)).round(2)
    game = game_of(X, y, feint.Threat(immutable=LOCKED, amount="amount"), 0.1)
    ranked = measure(boosted_baselines(game)["boosted_top_scores"], game).before().caught
    by_risk = np.argsort(-Boosting(game).fit().final(game.rows))[: len(y) // 10]
    assert ranked > game.weights.value[by_risk].sum() + 0.15


def test_wide_tables_get_no_boosted_baseline():
    assert not boosted_baselines(game_of(*flags(60, 400)))


@pytest.mark.slow
def test_free_padding_does_not_defeat_the_baselines(run, tmp_path):
    rng = np.random.default_rng(0)
    spam = rng.random(800) < 0.3
    words = np.array([["lunch", "agenda", "thanks", "today"], ["prize", "winner", "free", "today"]])
    bodies = [" ".join(rng.choice(words[int(own)], 3)) for own in spam]
    frame = pl.DataFrame(
        {"body": [f"{text} n{k % 97}" for k, text in enumerate(bodies)], "spam": spam}
    )
    frame.write_csv(table := tmp_path / "mail.csv")
    options = "--label", "spam", "--text", "body", "--budget", "15%", "--json"
    results = json.loads(run("fit", table, *options).out)["results"]
    assert results["constant_rate"]["after"]["stopped"] > 0.35
