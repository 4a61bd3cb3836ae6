"""Baselines for an audit that has none saved: fitted to one half, and tried on the other."""

import numpy as np

from feint.attacks.measure import Measurement, measure
from feint.evaluation.comparison import affordable, baseline_models, score_name
from feint.evaluation.two_fold import TwoFoldSplit, best_curve
from feint.game.game import Game
from feint.inspection.baselines import BASELINES, Baseline, at_random, boosted_baselines
from feint.inspection.thresholds import evenly, threshold_ladder
from feint.scores.rule import Rule, StepRule


def unsaved_baselines(
    rule: Rule, game: Game, own_score: bool, is_policy: bool
) -> tuple[dict[str, Measurement], dict[str, str]]:
    """Their measurements, and the model of each.

    A user's own threshold is its top scores already, so feint's curve takes that place.
    """
    if not (isinstance(rule, StepRule) and (split := TwoFoldSplit.of(game))):
        if isinstance(rule, StepRule):
            curve = (evenly if game.budget.actions else at_random)(game)
            return {"at_random": measure(StepRule(rule.score, curve), game)}, {}
        flat = at_random(game)
        live = None if game.traffic is None else flat(np.zeros(game.traffic.shape[0]))
        return {"at_random": Measurement(game.weights, flat(game.weights.weight), live)}, {}

    curves: dict[str, Baseline] = BASELINES
    if game.budget.actions:
        curves = {"own_thresholds": threshold_ladder, "at_random": evenly}
    elif not is_policy:
        curves = {"best_curve": best_curve} | {n: c for n, c in curves.items() if n != "top_scores"}
    attacked = split.attacked(rule.score)
    measured = {
        name: split.measure(attacked, split.curves(attacked, c)) for name, c in curves.items()
    }
    models = {name: score_name(own_score) for name in measured if name != "at_random"}

    boosted = [boosted_baselines(half) for half in split.games[::-1]]
    for name in filter(boosted[1].__contains__, boosted[0]):
        tried = split.reweighted(affordable(game, boosted[0][name], rule))
        measured[name] = tried.joined(
            list(map(measure, (own[name] for own in boosted), tried.games))
        )
        models |= baseline_models({name: boosted[0][name]}, rule, own_score=True)
    measured["at_random"] = measured.pop("at_random")  # it comes last
    return measured, models
