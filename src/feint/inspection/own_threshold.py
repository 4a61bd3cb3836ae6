"""What a team does today: inspect its own model's scores from a cut up. It needs no policy."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.frozen import FrozenEstimator

from feint.attacks.measure import AttackedScores
from feint.core.errors import InputError, number_in
from feint.core.types import Floats
from feint.game.game import Game
from feint.game.moves import Moves
from feint.inspection.baselines import top_scores
from feint.inspection.candidates import user_estimator
from feint.inspection.candidates.user_estimator import UserEstimator
from feint.inspection.preparation import prepare
from feint.inspection.settings import PolicySettings, RowValues, loss_weights
from feint.scores import estimators
from feint.scores.models.pipeline_parts import unwrap
from feint.scores.rule import Curve, StepRule

_SURE = 1e-6  # nearer to 0 or 1, a probability in single precision says little of its score


@dataclass(frozen=True)
class OwnThreshold:
    rule: StepRule
    games: list[Game]  # against each threat, with the budget that the rule spends
    cut: float | None  # as the user gave it; None where a budget placed it
    cut_is_probability: bool


def own_threshold(
    model: Any,
    X: Any,
    y: Any,
    settings: PolicySettings,
    values: RowValues,
    traffic: Any,
    cut: float | None,
    budget: float | None,
) -> OwnThreshold:
    """A `cut` between 0 and 1 is a probability, if the model gives one. Any other is a score."""
    if (cut is None) == (budget is None):
        raise InputError(
            "Say how your own model is used today, in one way: with a cut from which its rows are "
            "inspected, or with a budget that goes to its top scores."
        )
    if y is None:
        raise InputError("Measuring a model needs the rows' labels, y.")
    settings = replace(settings, budget=1.0 if budget is None else budget)
    # A fit leaves out the rows of weight 0, but an audit numbers and segments them all.
    prepared = prepare(settings, _frozen(model), X, y, RowValues(), traffic)
    weights, own = loss_weights(settings, prepared.game.weights.malicious, values), prepared.model
    game = replace(prepared.game, weights=weights)
    assert own is not None
    score, as_probability = own.candidate(game).score, False
    if cut is None:
        curve = top_scores(game, AttackedScores.of(score, game.facing(_static(game.moves))))
    else:
        cut = least = number_in("The cut", cut, -math.inf, math.inf, "()")
        as_probability = 0 < cut < 1 and hasattr(unwrap(own.estimator), "predict_proba")
        if as_probability:
            least = _score_at(cut, score(game.rows), _probabilities(own, game))
        curve = Curve(np.array([least]), np.array([0.0, 1.0]))
        scores, shares = game.budgeted(score)
        game = game.with_budget(share=float(np.clip(shares @ curve(scores), 1 / len(shares), 1.0)))
    games = [
        game.facing(Moves.resolve(threat, game.schema, game.rows)) for threat in settings.threats
    ]
    return OwnThreshold(StepRule(score, curve), games, cut, as_probability)


def _frozen(model: Any) -> Any:
    estimators.require_classifier(model, sparse=False)
    if user_estimator.frozen_model(model) is not None:
        return model
    if not user_estimator.is_fitted(model):
        raise InputError(f"The {type(model).__name__} is not fitted. Fit it, to other rows.")
    return FrozenEstimator(model)


def _static(moves: Moves) -> Moves:
    return moves.altered(adaptive_share=0.0)


def _probabilities(own: UserEstimator, game: Game) -> Floats:
    model = unwrap(own.estimator)
    return estimators.probability(model, own.positive, game.schema, game.rows, own.form)


def _score_at(cut: float, scores: Floats, p: Floats) -> float:
    """The score at which the probability reaches `cut`. Evasions may land between the rows'."""
    below, above = scores[p < cut].max(initial=-np.inf), scores[p >= cut].min(initial=np.inf)
    if below > above + 1e-5 * (1 + abs(above)):
        raise InputError(
            f"The model's probability does not rise with its score, so a cut at {cut:g} is no cut "
            "on that score. Give a budget instead."
        )
    usable, guess = (p > _SURE) & (p < 1 - _SURE), float(logit(cut))
    if np.allclose(scores, p, atol=1e-5):
        guess = cut
    elif len(np.unique(p[usable])) > 1:
        weight = p[usable] * (1 - p[usable])
        guess = float(np.polyval(np.polyfit(logit(p[usable]), scores[usable], 1, w=weight), guess))
    return float(min(max(guess, np.nextafter(below, np.inf)), above))
