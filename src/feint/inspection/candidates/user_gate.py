"""The gate around a user's own model: added if it is asked for, or only measured."""

import math
from dataclasses import replace

import numpy as np

from feint.attacks.measure import AttackedScores
from feint.core.errors import InputError
from feint.game.game import Game
from feint.inspection.boosting.cross_fitting import Boosting
from feint.inspection.candidates.choice import Candidate, cross_fitted
from feint.inspection.candidates.gate import Gate, as_live, gate_columns, has_gate, valued
from feint.inspection.candidates.user_estimator import UserEstimator
from feint.inspection.curve_solver import CurveSolver
from feint.inspection.score_choice import ScoreChoice

_GATE_SHARES = (0.3, 0.6, 0.8, 0.9, 0.95, 1.0)  # of the most
_NEGLIGIBLE = 1e-9  # a weight that keeps a row's place among the attacks
_OWN, _GATED = "own", "gated own"


def user_candidate(model: UserEstimator, game: Game, gate: bool | None) -> Candidate:
    """With None the score stays the model's, and the choice says what a gate would save."""
    if gate and not gate_columns(game).any():
        raise InputError(
            "A gate is made of locked columns, and the threat locks none that varies. List under "
            "immutable the columns that a sender cannot change, or leave the gate out."
        )
    own = model.candidate(game)
    # Only the LP knows how several actions would share a gate, so its gain cannot be estimated.
    if gate is False or not has_gate(game) or (gate is None and game.budget.actions):
        return own
    boosting, game = Boosting(game, fold_count=5), game.with_budget(static=None)
    if (folds := boosting.folds) is None:
        if gate:
            raise InputError(
                "A gate is learnt from labels, and needs several rows of each class. Give such "
                "labels, or leave the gate out."
            )
        return own
    locked = Gate(game, boosting.fit(gate_columns(game), weight=valued(game)))
    attacked = own.attacked(game)
    plain = own._replace(attacked=lambda other: _reused(own, attacked, game, other))
    losses = {math.inf: CurveSolver(game, attacked).rough_loss(game.budget.share)}
    for cut in {locked.cut(share * locked.most) for share in _GATE_SHARES} - {math.inf}:
        losses[cut] = _gated_loss(game, attacked, locked, cut)
    cut = min(losses, key=lambda cut: (losses[cut], -cut))
    tried = {_OWN: losses.pop(math.inf)} | ({_GATED: min(losses.values())} if losses else {})
    gain = tried[_OWN] - min(tried.values())
    if not gate or math.isinf(cut):
        return plain._replace(choice=ScoreChoice(_OWN, tried, gate_gain=gain))
    models = own.models or [own.score] * (folds.max() + 1)
    gated, final = locked.around(models, own.score, attacked.scores, cut)
    choice = ScoreChoice(_GATED, tried, gate_gain=gain)
    return cross_fitted(final, folds, gated)._replace(choice=choice, ungated=plain)


def _reused(own: Candidate, attacked: AttackedScores, game: Game, other: Game) -> AttackedScores:
    """A search through a user's model can be slow, so the one already made is kept."""
    return attacked if other.moves is game.moves else own.attacked(other)


def _gated_loss(game: Game, attacked: AttackedScores, gate: Gate, cut: float) -> float:
    """That of the gate, and of the best curve over the other rows with the rest of the budget."""
    weights, outside = game.weights, gate.locked.scores < cut
    alarms, value = weights.alarms[~outside].sum(), weights.value[outside].sum()
    live = as_live(weights)
    rest = replace(
        game, weights=replace(live, weight=live.weight * np.maximum(outside, _NEGLIGIBLE))
    )
    rest = rest.with_budget(share=max(game.spendable(game.budget.share) - gate.spend(cut), 1e-9))
    counted = outside if game.traffic is None else gate.locked.final(game.traffic) < cut
    budgeted = tuple((scores, shares * counted) for scores, shares in attacked.budgeted)
    solver = CurveSolver(
        rest.with_budget(confidence=None, floor=0.0), replace(attacked, budgeted=budgeted)
    )
    return float(alarms + value * solver.rough_loss(rest.budget.share))
