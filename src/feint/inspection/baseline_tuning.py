"""Baselines on an ordinary logistic regression, each tuned under attack."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from feint.core.progress import track
from feint.data.bins import quantile_levels
from feint.inspection.baselines import TUNED, at_random
from feint.inspection.candidates.box import build_box
from feint.inspection.candidates.logistic import LevelRegression
from feint.inspection.folds import cross_fit, usable_folds
from feint.inspection.game import Game
from feint.inspection.rule import StepRule

_PENALTIES = (0.05, 0.5, 5.0, 50.0)  # scikit-learn's C = 10, 1, 0.1 and 0.01


def fit_baselines(game: Game) -> dict[str, StepRule]:
    """Each baseline, with the policy's columns, rows, budget and attacker."""
    levels = quantile_levels(game.schema, game.rows, game.counts)
    regression = LevelRegression(levels, game.rows, game.weights.malicious, game.counts)
    width, folds = game.schema.width, usable_folds(game)
    learn = partial(regression.fit, build_box(levels, np.full(width, np.inf), np.zeros(width, int)))
    final_score = cache(lambda penalty: learn(None, penalty))

    validated = {
        penalty: game.standing(final_score(penalty))
        if folds is None
        else cross_fit(game, folds, partial(learn, penalty=penalty))
        for penalty in track(_PENALTIES, "Tuning the baselines")
    }
    rules = {}
    for name, fit_curve in TUNED.items():
        loss = {p: game.loss(tried, fit_curve(game, tried)) for p, tried in validated.items()}
        penalty = min(loss, key=loss.__getitem__)
        score, standing = final_score(penalty), validated[penalty]
        budgeted = game.budgets(game.budgeted(score), standing)
        rules[name] = StepRule(score, fit_curve(game, replace(standing, budgeted=budgeted)))
    return rules | {"at_random": StepRule(rules["top_scores"].score, at_random(game.budget.share))}
