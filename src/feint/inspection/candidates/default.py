"""feint's own score: the best of several candidates, by cross-fitted loss."""

import numpy as np

from feint.attacks.boosted import cheapest_change
from feint.core.types import Bools
from feint.data.schema import Kind
from feint.game.game import Game
from feint.inspection.boosting.cross_fitting import MOST_COLUMNS, BoostedFit, Boosting
from feint.inspection.boosting.rivals import best_fit
from feint.inspection.candidates.bounded import BoundedTraining, bounded_contender
from feint.inspection.candidates.caps.training import train_capped_score
from feint.inspection.candidates.choice import Candidate, Contender, over_budgets
from feint.inspection.candidates.gate import (
    Gate,
    gate_columns,
    has_gate,
    steadied,
    valued,
    worth_spending,
)
from feint.inspection.candidates.step import step_contender
from feint.inspection.candidates.terms import terms_contender
from feint.inspection.folds import usable_folds
from feint.inspection.score_choice import ScoreChoice

_LEAST_ATTACKS = 100  # with fewer, trees learn little, and the choice would be noise
_NO_ROOM = 0.005  # of the attacks' value
_TIE = 0.001  # of the loss; so near a tie, rounding or one row would decide


def train_score(game: Game, boosting: Boosting, alone: bool = True) -> Candidate:
    """Unless this threat is `alone`, the curve must serve others too."""
    if game.moves.amount is not None:  # lowering it is free, so no free function of it is safe
        return train_capped_score(game, boosting)
    if skipped := _why_not_boost(game, boosting):
        bounded = BoundedTraining(game).against(game)
        return bounded._replace(choice=ScoreChoice("additive", {}, skipped))
    assert boosting.folds is not None
    # Without a gate the additive score is the favourite, and more folds choose its box better.
    folds = None if has_gate(game) else usable_folds(game)
    additive = bounded_contender(game, boosting.folds if folds is None else folds)
    if additive.loss < _least_boosted_loss(game):
        skipped = "no column is locked, and changes are too cheap for one to win"
        return additive.finish()._replace(choice=ScoreChoice("additive", {}, skipped))
    contenders = [additive, *_boosted_contenders(game, boosting, alone)]
    best = min(contenders, key=lambda contender: contender.loss)
    if not has_gate(game) and additive.loss <= (1 + _TIE) * best.loss:
        best = additive
    losses: dict[str, float] = {}
    for name, loss, _ in contenders:
        losses[name] = float(min(loss, losses.get(name, loss)))
    return best.finish()._replace(choice=ScoreChoice(best.name, losses))


def _why_not_boost(game: Game, boosting: Boosting) -> str | None:
    if game.budget.static is None:  # which only the trees may be able to keep
        if np.maximum(game.counts, game.counts > 0) @ game.weights.malicious < _LEAST_ATTACKS:
            return f"there are fewer than {_LEAST_ATTACKS} attacks to learn from"
        if not (_step_columns(game) or has_gate(game)):
            return "the columns are too many, or free to change, and none is locked"
    return None if boosting.folds is not None else "the rows cannot be divided into folds"


def _least_boosted_loss(game: Game) -> float:
    """Without a gate, one change may bring any attack down to the least inspected rows."""
    moves, budget = game.moves, game.budget
    if has_gate(game) or budget.actions or budget.static is not None or not moves.most_changes:
        return 0.0
    costs = [cheapest_change(moves, np.flatnonzero(own)) for own in _step_columns(game)]
    kept = moves.decay(np.array(costs)).min() if np.isfinite(costs).all() else 0.0
    return float(moves.threat.adaptive_share * kept) * over_budgets(game, lambda share: 1 - share)


def _boosted_contenders(game: Game, boosting: Boosting, alone: bool) -> list[Contender]:
    weight = valued(game)
    gate = Gate(game, boosting.fit(gate_columns(game), weight=weight)) if has_gate(game) else None
    fits = [boosting.fit(columns, weight=weight) for columns in _step_columns(game)]
    trees = fits[0] if fits else None
    if game.budget.static is not None:  # a curve over the promise's own reference can keep it
        fits = list(dict.fromkeys([*fits, best_fit(game, boosting, None, weight)]))
    contenders = [step_contender(game, own, gate, steadied(game, trees), alone) for own in fits]
    if gate is not None and _leaves_room(game, trees, contenders):
        contenders += filter(None, [terms_contender(game, gate, trees)])
    return contenders


def _leaves_room(game: Game, trees: BoostedFit | None, steps: list[Contender]) -> bool:
    """Whether attackers cost the step anything that terms could win back."""
    if trees is None or game.budget.actions or not game.moves.cheapest.all():
        return True
    weights, order = game.weights, np.argsort(-trees.scores, kind="stable")
    gains, spend = (
        np.cumsum(own[order]) for own in (weights.value - weights.alarms, weights.traffic)
    )
    most = worth_spending(game, trees.scores)
    unevaded = over_budgets(game, lambda share: 1 - np.interp(min(share, most), spend, gains))
    return bool(min(step.loss for step in steps) > unevaded + _NO_ROOM)


def _step_columns(game: Game) -> list[Bools]:
    """The cheapest change sets the step's height. So trees are also tried without cheap columns."""
    moves, columns = game.moves, game.schema.kinds != Kind.TEXT
    sets = [columns]
    if moves.threat.adaptive_share and moves.most_changes:
        priced = moves.cheapest[moves.mutable & (moves.cheapest > 0)]
        sets = [columns & (moves.cheapest > 0)]
        if len(priced) and np.median(priced) >= 2 * priced.min():
            sets.append(columns & (moves.cheapest >= np.median(priced)))
        if not (len(priced) or has_gate(game)):
            return []
    return [own for own in sets if 0 < own.sum() <= MOST_COLUMNS]
