import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import feint
from feint.attacks.measure import AttackedScores
from feint.inspection.baselines import constant_rate, fit_baselines, top_scores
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
