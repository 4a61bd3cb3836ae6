"""Baselines on an ordinary logistic regression, each tuned under attack."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from feint.attacks.utility import assess
from feint.baselines.curves import at_random, constant_rate, top_scores
from feint.columns.bins import quantile_levels
from feint.core.progress import track
from feint.inspection.box import build_box
from feint.inspection.folds import cross_fit, joint_budget, usable_folds
from feint.inspection.game import Game, Standing
from feint.inspection.logistic import LevelRegression
from feint.inspection.rule import Rule
from feint.scores.curve import Curve

PENALTIES = (0.05, 0.5, 5.0, 50.0)  # scikit-learn's C = 10, 1, 0.1 and 0.01
_CURVES: dict[str, Callable[[Game, Standing], Curve]] = {
    "top_scores": top_scores,
    "constant_rate": constant_rate,
}
NAMES = (*_CURVES, "at_random")


def fit_baselines(game: Game) -> dict[str, Rule]:
    """Each baseline, with the policy's columns, rows, budget and attacker."""
    levels = quantile_levels(game.schema, game.rows, game.counts)
    regression = LevelRegression(levels, game.rows, game.stakes.malicious, game.counts)
    width, folds = game.schema.width, usable_folds(game)
    unbounded = build_box(levels, np.full(width, np.inf), np.zeros(width, int))
    adaptive = game.moves.threat.adaptive_share

    best: dict[str, tuple[float, Rule]] = {}
    for penalty in track(PENALTIES, "Tuning the baselines"):
        learn = partial(regression.fit, unbounded, penalty=penalty)
        score = learn(None)
        standing = final = game.standing(score)
        if folds is not None:
            crossed = cross_fit(game, folds, learn)
            standing = replace(crossed, budgeted=joint_budget(game, final, crossed))
        for name, fit_curve in _CURVES.items():
            curve = fit_curve(game, standing)
            result = assess(curve, standing.scores, standing.frontiers, game.stakes, adaptive)
            if name not in best or result.utility > best[name][0]:
                best[name] = result.utility, Rule(score, curve)
    rules = {name: rule for name, (_, rule) in best.items()}
    return rules | {"at_random": Rule(rules["top_scores"].score, at_random(game.budget))}
