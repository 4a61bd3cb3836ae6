"""The bounded score: feint's own, trained so that no change pays.

Some best policy lets no change lower `−log(1 − q)` by more than `−log decay(cost)`. For an
additive score that is a box on the weights, so training needs no attacker. The box only finds a
good score: the guarantee comes from the LP and the exact attacker.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from feint.core.progress import track
from feint.core.types import Bools, Floats, Ints
from feint.data.bins import quantile_levels
from feint.data.levels import Levels
from feint.game.moves import Moves
from feint.game.weights import LossWeights
from feint.inspection.candidates.box import Box, build_box
from feint.inspection.candidates.logistic import LevelRegression, Solution
from feint.inspection.candidates.own_loss import OwnLoss
from feint.inspection.folds import crossed_standing, crossed_with_budgets, identities, usable_folds
from feint.inspection.game import Game, Standing
from feint.inspection.score_basis import CurveSolver
from feint.scores.additive import AdditiveScore

_WIDTHS = (1.25, 3.0, 6.0, math.inf)  # κ
_SPAN = 1.75  # κ times the curve's height, as −log(1 − q), where no search is made
_WIDEST_UNTRIED = 4.0
_PENALTY, _STEPS = 0.5, 30  # of the descent on the policy's own loss
_SLIVER = 1e-6  # of the traffic; inspecting this near none or all of it needs no better score
_CLEAR_MARGIN = 0.005  # of the attacks' value; a wider box must win by more than noise
_MISLED = 0.02  # likewise, for a curve fitted to cross-fitted scores
_FEW_ATTACKS = 200
_FEW_COLUMNS = 100
_MANY_CELLS = 2_000_000  # past this, a search that seldom pays is not worth ten fits


class _Trial(NamedTuple):
    """One way to train, judged on folds that each of its models did not see."""

    learn: Callable[[Bools | None], AdditiveScore]
    models: list[AdditiveScore]
    standing: Standing
    loss: float


def train_bounded_score(game: Game) -> tuple[AdditiveScore, Callable[[Game], Standing]]:
    """The score for the game's threat, and its standing in the game under any threat."""
    trainer = _Trainer(game)
    widths = _WIDTHS if _box_is_in_doubt(game) else (_likely_width(game),)
    small = _has_few_attacks(game)
    folds = usable_folds(game) if len(widths) > 1 or small or game.budget_is_thin else None
    if folds is None:
        score = trainer.logistic(widths[0], None)
        return score, lambda against: replace(against.standing(score), flattered=True)

    best = _best_trial(game, trainer, widths, folds)
    score = best.learn(None)

    def own(against: Game) -> Standing:
        final = against.standing(score)
        budgeted = game.budgets(final.budgeted[0], best.standing)
        return replace(final, budgeted=budgeted, flattered=True)

    if not small:
        return score, own
    # The score may have learnt its attacks by heart. Then their own scores mislead the curve.
    if game.loss(best.standing, CurveSolver(game, own(game)).rough_curve()) <= best.loss + _MISLED:
        return score, own
    return score, lambda against: crossed_with_budgets(
        against, crossed_standing(against, folds, best.models), against.budgeted(score)
    )


class _Trainer:
    def __init__(self, game: Game) -> None:
        self._game = game
        self._levels = quantile_levels(game.schema, game.rows, game.counts)
        weight = game.counts * _emphasis(game.weights)
        self._regression = LevelRegression(self._levels, game.rows, game.weights.malicious, weight)
        self._solved: dict[tuple[float, bytes | None], Solution] = {}

    def logistic(self, width: float, rows: Bools | None) -> AdditiveScore:
        return self._logistic(width, rows).score

    def refined(self, width: float, spend: float, rows: Bools | None) -> AdditiveScore:
        """From the logistic score, shrunk into the box of κ = 1, down the policy's own loss."""
        game, own = self._game, np.ones(len(self._game.counts), bool) if rows is None else rows
        weights = game.weights.take(own)
        loss = OwnLoss(weights, spend, float(game.counts[own] @ weights.malicious))
        start = np.append(self._logistic(width, rows).theta / min(width, _WIDTHS[-2]), 0)
        box = _box(self._levels, game.moves, 1.0)
        score, _, scores = self._regression.minimize(loss, box, rows, _PENALTY, start, _STEPS)
        return replace(score, intercept=score.intercept + loss.shift(scores))

    def _logistic(self, width: float, rows: Bools | None) -> Solution:
        key = width, None if rows is None else rows.tobytes()
        if key not in self._solved:
            box = _box(self._levels, self._game.moves, width)
            self._solved[key] = self._regression.logistic(box, rows)
        return self._solved[key]


def _best_trial(game: Game, trainer: _Trainer, widths: Sequence[float], folds: Ints) -> _Trial:
    def trial(learn: Callable[[Bools | None], AdditiveScore]) -> _Trial:
        models = [learn(folds != fold) for fold in range(folds.max() + 1)]
        standing = crossed_standing(game, folds, models)
        return _Trial(
            learn, models, standing, CurveSolver(game, standing).rough_loss(game.budget.share)
        )

    chosen, best = widths[0], trial(partial(trainer.logistic, widths[0]))
    for width in track(widths[1:], "Cross-fitting the score"):
        wider = trial(partial(trainer.logistic, width))
        if wider.loss < best.loss - _CLEAR_MARGIN:
            chosen, best = width, wider
        elif wider.loss > best.loss + _CLEAR_MARGIN:
            break
    if not _box_is_proven(game.moves):
        return best
    curve = CurveSolver(game, best.standing).rough_curve()
    spend = float(game.weights.traffic @ curve(best.standing.scores))
    if not _SLIVER < spend < 1 - _SLIVER:
        return best
    refined = trial(partial(trainer.refined, chosen, spend))
    return refined if refined.loss < best.loss else best


def _likely_width(game: Game) -> float:
    """A low curve needs few of the score's units, so the smaller the budget, the wider the box."""
    height = game.budget.share / game.weights.live_rate
    if not 0 < height < 1:
        return _WIDTHS[0]
    return float(np.clip(_SPAN / -math.log1p(-height), _WIDTHS[0], _WIDEST_UNTRIED))


def _box(levels: Levels, moves: Moves, width: float) -> Box:
    bound = np.full(len(moves.cost), np.inf)
    if math.isfinite(width):
        bound = -width * moves.decay.log(moves.cost)
    return build_box(levels, bound, moves.direction)


def _emphasis(weights: LossWeights) -> Floats:
    """Attacks count by their value. A benign row counts by G only in half: it takes budget too."""
    value = weights.attack_value / np.average(weights.attack_value, weights=weights.attacks)
    mean_cost = np.average(weights.false_alarm_cost, weights=weights.benign)
    cost = (1 + weights.false_alarm_cost / mean_cost) / 2 if mean_cost else 1.0
    return np.where(weights.attacking, value, cost)


def _has_few_attacks(game: Game) -> bool:
    """By Kish's effective count, in which the copies of a row are one heavy row."""
    attacking = game.weights.attacking
    value = game.weights.value[attacking]
    shares = np.bincount(identities(game.rows[attacking], value), value)
    return bool(1 / (shares @ shares) < _FEW_ATTACKS)


def _box_is_proven(moves: Moves) -> bool:
    """Whether the argument for the box holds for this threat."""
    threat = moves.threat
    plain = threat.max_changes is None and threat.decay == "exponential"
    return bool(plain and threat.adaptive_share == 1 and moves.mutable.any())


def _box_is_in_doubt(game: Game) -> bool:
    """Where the argument for the box is weak, wider ones are tried on cross-fitted scores."""
    mutable = game.moves.mutable.sum()
    narrow = mutable <= _FEW_COLUMNS and game.rows.nnz <= _MANY_CELLS
    return bool(mutable and (narrow or not _box_is_proven(game.moves)))
