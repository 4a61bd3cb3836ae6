"""The bounded score: feint's own, trained so that no change pays.

Some best policy lets no change lower `−log(1 − q)` by more than `−log decay(cost)`. For an
additive score that is a box on the weights, so training needs no attacker. The box only finds a
good score: the guarantee comes from the LP and the exact attacker.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from feint.attacks.stakes import Stakes
from feint.columns.bins import quantile_levels
from feint.columns.levels import Levels
from feint.core.progress import track
from feint.core.types import Floats
from feint.inspection.box import Box, build_box
from feint.inspection.folds import crossed_standing, crossed_with_budgets, identities, usable_folds
from feint.inspection.game import Game, Standing
from feint.inspection.logistic import LevelRegression
from feint.inspection.score_basis import CurveSolver
from feint.scores.additive import AdditiveScore
from feint.threat.moves import Moves

_WIDTHS = (1.25, 3.0, 6.0, math.inf)  # κ
_CLEAR_MARGIN = 0.005  # of the attacks' value; a wider box must win by more than noise
_MISLED = 0.02  # likewise, for a curve fitted to cross-fitted scores
_FEW_ATTACKS = 200
_FEW_COLUMNS = 100
_MANY_CELLS = 2_000_000  # past this, a search that seldom pays is not worth ten fits


def train_bounded_score(game: Game) -> tuple[AdditiveScore, Callable[[Game], Standing]]:
    """The score for the game's threat, and its standing in the game under any threat."""
    levels = quantile_levels(game.schema, game.rows, game.counts)
    weight = game.counts * _emphasis(game.stakes)
    regression = LevelRegression(levels, game.rows, game.stakes.malicious, weight)
    widths = _WIDTHS if _box_is_in_doubt(game) else _WIDTHS[:1]
    small = _has_few_attacks(game)
    folds = usable_folds(game) if len(widths) > 1 or small or game.budget_is_thin else None

    box, crossed, models, least = _box(levels, game.moves, widths[0]), None, [], math.inf
    if folds is not None:
        for width in track(widths, "Cross-fitting the score"):
            wider = _box(levels, game.moves, width)
            tried = [regression.fit(wider, folds != fold) for fold in range(folds.max() + 1)]
            standing = crossed_standing(game, folds, tried)
            loss = CurveSolver(game, standing).rough_loss(game.budget)
            if loss < least - _CLEAR_MARGIN:
                box, crossed, models, least = wider, standing, tried, loss
            elif loss > least + _CLEAR_MARGIN:
                break

    score = regression.fit(box)

    def own(against: Game) -> Standing:
        final = against.standing(score)
        if crossed is None:
            return final
        return replace(final, budgeted=game.budgets(final.budgeted[0], crossed))

    if not small or crossed is None or folds is None:
        return score, own
    # The score may have learnt its attacks by heart. Then their own scores mislead the curve.
    if game.loss(crossed, CurveSolver(game, own(game)).rough_curve()) <= least + _MISLED:
        return score, own
    return score, lambda against: crossed_with_budgets(
        against, crossed_standing(against, folds, models), against.budgeted(score)
    )


def _box(levels: Levels, moves: Moves, width: float) -> Box:
    bound = np.full(len(moves.cost), np.inf)
    if math.isfinite(width):
        bound = -width * moves.log_decay(moves.cost)
    return build_box(levels, bound, moves.direction)


def _emphasis(stakes: Stakes) -> Floats:
    """Attacks count by their value. A benign row counts by G only in half: it takes budget too."""
    value = stakes.attack_value / np.average(stakes.attack_value, weights=stakes.attacks)
    mean_cost = np.average(stakes.false_alarm_cost, weights=stakes.benign)
    cost = (1 + stakes.false_alarm_cost / mean_cost) / 2 if mean_cost else 1.0
    return np.where(stakes.attacking, value, cost)


def _has_few_attacks(game: Game) -> bool:
    """By Kish's effective count, in which the copies of a row are one heavy row."""
    attacking = game.stakes.attacking
    value = game.stakes.value[attacking]
    shares = np.bincount(identities(game.rows[attacking], value), value)
    return bool(1 / (shares @ shares) < _FEW_ATTACKS)


def _box_is_in_doubt(game: Game) -> bool:
    """Where the argument for the box is weak, wider ones are tried on cross-fitted scores."""
    threat, mutable = game.moves.threat, game.moves.mutable.sum()
    if not mutable:
        return False
    if threat.adaptive_share < 1 or threat.max_changes is not None or threat.decay != "exponential":
        return True
    return bool(mutable <= _FEW_COLUMNS and game.rows.nnz <= _MANY_CELLS)
