"""The bounded score: feint's own, trained so that no change pays.

Some best policy lets no change lower `−log(1 − q)` by more than `−log decay(cost)`. For an
additive score that is a box on the weights, so training needs no attacker. The box only finds a
good score: the guarantee comes from the LP and the exact attacker.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from feint.attacks.measure import AttackedScores
from feint.core.types import Bools, Floats
from feint.data.bins import quantile_levels
from feint.data.levels import Levels
from feint.game.game import Game
from feint.game.moves import Moves
from feint.game.weights import LossWeights
from feint.inspection.candidates.box import Box, build_box
from feint.inspection.candidates.choice import (
    Candidate,
    Learner,
    choose,
    has_few_attacks,
    trained_on_all,
)
from feint.inspection.candidates.logistic import LevelRegression, RegressionSolution
from feint.inspection.candidates.own_loss import OwnLoss
from feint.inspection.curve_solver import CurveSolver
from feint.inspection.folds import usable_folds
from feint.scores.additive import AdditiveScore

_WIDTHS = (1.25, 3.0, 6.0, math.inf)  # κ
_SPAN = 1.75  # κ times the curve's height, as −log(1 − q), where no search is made
_WIDEST_UNTRIED = 4.0
_PENALTY, _STEPS = 0.5, 30  # of the descent on the policy's own loss
_SLIVER = 1e-6  # of the traffic; inspecting this near none or all of it needs no better score
_CLEAR_MARGIN = 0.005  # of the attacks' value; a wider box must win by more than noise
_FEW_COLUMNS = 100
_MANY_CELLS = 2_000_000  # past this, a search that seldom pays is not worth ten fits


def train_bounded_score(game: Game) -> Candidate:
    trainer = _Trainer(game)
    widths = _WIDTHS if _box_is_in_doubt(game) else (_likely_width(game),)
    crossing = len(widths) > 1 or has_few_attacks(game) or game.budget_is_thin
    if not crossing or (folds := usable_folds(game)) is None:
        score = trainer.logistic(widths[0], None)
        return Candidate(score, lambda own: replace(AttackedScores.of(score, own), in_sample=True))

    learners: list[Learner] = [partial(trainer.logistic, width) for width in widths]
    best = choose(game, folds, learners, margin=_CLEAR_MARGIN)
    if _box_is_proven(game.moves):
        curve = CurveSolver(game, best.attacked).rough_curve()
        spend = float(game.weights.traffic @ curve(best.attacked.scores))
        if _SLIVER < spend < 1 - _SLIVER:
            width = widths[learners.index(best.learn)]
            best = choose(game, folds, [partial(trainer.refined, width, spend)], best)
    return trained_on_all(game, folds, best)


class _Trainer:
    def __init__(self, game: Game) -> None:
        self._game = game
        self._levels = quantile_levels(game.schema, game.rows, game.counts)
        weight = game.counts * _emphasis(game.weights)
        self._regression = LevelRegression(self._levels, game.rows, game.weights.malicious, weight)
        self._solved: dict[tuple[float, bytes | None], RegressionSolution] = {}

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

    def _logistic(self, width: float, rows: Bools | None) -> RegressionSolution:
        key = width, None if rows is None else rows.tobytes()
        if key not in self._solved:
            box = _box(self._levels, self._game.moves, width)
            self._solved[key] = self._regression.logistic(box, rows)
        return self._solved[key]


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
