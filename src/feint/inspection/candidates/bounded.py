"""The bounded score: feint's own, trained so that no change pays.

Some best policy lets no change lower `−log(1 − q)` by more than `−log decay(cost)`. For an
additive score that is a box on the weights, so training needs no attacker. The box only finds a
good score: the guarantee comes from the LP and the exact attacker.
"""

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from feint.attacks.measure import AttackedScores
from feint.core.types import Bools, Floats, Ints
from feint.data.levels import quantile_levels
from feint.game.game import Game, LossWeights
from feint.game.moves import Moves
from feint.inspection.candidates import choice
from feint.inspection.candidates.box import Box, box_for
from feint.inspection.candidates.choice import Candidate, Contender, Learner
from feint.inspection.candidates.logistic import LevelRegression, RegressionSolution
from feint.inspection.candidates.softplus import in_blocks, softplus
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
_LEAST_SEPARATION, _CONCENTRATION = 1e-3, 3
_SHARPNESS = 6.0
_HEADROOM = 1.5  # the curve's top, over the share of attacks that the spending could inspect

# By the width, the rows and whether moves are bounded unevenly.
_Solved: TypeAlias = dict[tuple[float, bytes | None, bool], RegressionSolution]


class BoundedTraining:
    """What training needs of a game's rows and weights. It serves one threat after another."""

    def __init__(self, game: Game) -> None:
        self._game, self.levels = game, quantile_levels(game.schema, game.rows, game.counts)
        weight = game.counts * emphasis(game.weights)
        self.regression = LevelRegression(self.levels, game.rows, game.weights.malicious, weight)
        self.starts: _Solved = {}  # from the first threat, for later ones

    def against(self, game: Game) -> Candidate:
        crossing = _box_is_in_doubt(game) or self._has_few_attacks or game.budget_is_thin
        if crossing and (folds := usable_folds(game)) is not None:
            return bounded_contender(game, folds, self).finish()
        score = _Trainer(game, self).logistic(_widths(game)[0], None)
        return Candidate(score, lambda own: replace(AttackedScores.of(score, own), in_sample=True))

    @cached_property
    def _has_few_attacks(self) -> bool:
        return choice.has_few_attacks(self._game)


def bounded_contender(
    game: Game, folds: Ints, training: BoundedTraining | None = None
) -> Contender:
    trainer, widths = _Trainer(game, training or BoundedTraining(game)), _widths(game)
    learners: list[Learner] = [partial(trainer.logistic, width) for width in widths]
    best = choice.choose(game, folds, learners, margin=_CLEAR_MARGIN)
    width, uneven = widths[learners.index(best.learn)], False
    if math.isfinite(width) and any(not m.one_hot and len(m.columns) > 1 for m in game.moves.joint):
        learn = partial(trainer.logistic, width, uneven=True)
        best = choice.choose(game, folds, [learn], best)
        uneven = best.learn is learn
    if box_is_proven(game.moves):
        curve = CurveSolver(game, best.attacked).rough_curve()
        spend = float(game.weights.traffic @ curve(best.attacked.scores))
        if _SLIVER < spend < 1 - _SLIVER:
            refine = partial(trainer.refined, width, spend, uneven=uneven)
            best = choice.choose(game, folds, [refine], best)
    return Contender("additive", best.loss, partial(choice.trained_on_all, game, folds, best))


def _widths(game: Game) -> tuple[float, ...]:
    return _WIDTHS if _box_is_in_doubt(game) else (_likely_width(game),)


class _Trainer:
    """Where `uneven`, a move's bound goes mostly to its most telling columns."""

    def __init__(self, game: Game, training: BoundedTraining) -> None:
        self._game, self._starts = game, training.starts
        self._levels, self._regression = training.levels, training.regression
        self._solved: _Solved = {}
        self._boxes: dict[tuple[float, bool], Box] = {}

    def logistic(self, width: float, rows: Bools | None, uneven: bool = False) -> AdditiveScore:
        return self._logistic(width, rows, uneven).score

    def refined(
        self, width: float, spend: float, rows: Bools | None, uneven: bool = False
    ) -> AdditiveScore:
        """From the logistic score, shrunk into the box of κ = 1, down the policy's own loss."""
        game, own = self._game, np.ones(len(self._game.counts), bool) if rows is None else rows
        weights = game.weights.take(own)
        loss = OwnLoss(weights, spend, float(game.counts[own] @ weights.malicious))
        start = np.append(self._logistic(width, rows, uneven).theta / min(width, _WIDTHS[-2]), 0)
        box = self._box(1.0, uneven)
        score, _, scores = self._regression.minimize(loss, box, rows, _PENALTY, start, _STEPS)
        return replace(score, intercept=score.intercept + loss.shift(scores))

    def _logistic(self, width: float, rows: Bools | None, uneven: bool) -> RegressionSolution:
        key = width, None if rows is None else rows.tobytes(), uneven
        if key not in self._solved:
            box, start = self._box(width, uneven), self._starts.get(key)
            self._solved[key] = self._regression.fit(box, rows, near=start)
            self._starts.setdefault(key, self._solved[key])
        return self._solved[key]

    def _box(self, width: float, uneven: bool) -> Box:
        if (width, uneven) not in self._boxes:
            worth = self._worth if uneven else None
            self._boxes[width, uneven] = box_for(self._levels, self._game.moves, width, worth)
        return self._boxes[width, uneven]

    @cached_property
    def _worth(self) -> Floats:
        return (self._regression.separation() + _LEAST_SEPARATION) ** _CONCENTRATION


def _likely_width(game: Game) -> float:
    """A low curve needs few of the score's units, so the smaller the budget, the wider the box."""
    height = game.budget.share / game.weights.live_rate
    if not 0 < height < 1:
        return _WIDTHS[0]
    return float(np.clip(_SPAN / -math.log1p(-height), _WIDTHS[0], _WIDEST_UNTRIED))


def emphasis(weights: LossWeights) -> Floats:
    """Attacks count by their value. A benign row counts by G only in half: it takes budget too."""
    value = weights.attack_value / np.average(weights.attack_value, weights=weights.attacks)
    mean_cost = np.average(weights.false_alarm_cost, weights=weights.benign)
    cost = (1 + weights.false_alarm_cost / mean_cost) / 2 if mean_cost else 1.0
    return np.where(weights.attacking, value, cost)


def box_is_proven(moves: Moves) -> bool:
    """Whether the argument for the box holds for this threat."""
    threat = moves.threat
    plain = threat.max_changes is None and threat.decay == "exponential"
    return bool(plain and threat.adaptive_share == 1 and moves.mutable.any())


def _box_is_in_doubt(game: Game) -> bool:
    """Where the argument for the box is weak, wider ones are tried on cross-fitted scores."""
    mutable = game.moves.mutable.sum()
    narrow = mutable <= _FEW_COLUMNS and game.rows.nnz <= _MANY_CELLS
    return bool(mutable and (narrow or not box_is_proven(game.moves)))


class OwnLoss:
    """The policy's own loss, with a smooth curve in the place of the LP's.

    The curve has `−log(1 − q) = clip(s, 0, top)`, with rounded corners. Inside the box of κ = 1 no
    change pays under it, so the loss before evasion is the loss after. The scores are first
    shifted, so that the curve spends `spend`.
    """

    def __init__(self, weights: LossWeights, spend: float, attacks: float) -> None:
        """The loss is in attacks, of which the rows hold so many."""
        self._gain, self._traffic = attacks * (weights.value - weights.alarms), weights.traffic
        self._spend, self._attacks, self._shift = spend, attacks, 0.0
        height = _HEADROOM * spend / weights.live_rate
        self._top = -math.log1p(-height) if height < 1 else math.inf

    def __call__(self, scores: Floats) -> tuple[float, Floats]:
        q, rise = in_blocks(self._curve, scores + self.shift(scores))
        gained, spent = self._gain * rise, self._traffic * rise
        price = gained.sum() / max(spent.sum(), np.finfo(float).tiny)
        # The first-order term takes out what is left of the shift's error.
        loss = self._attacks - self._gain @ q + price * (self._traffic @ q - self._spend)
        return float(loss), price * spent - gained

    def shift(self, scores: Floats) -> float:
        """By Newton's method from the last shift, or by bisection where that would go too far."""
        low, high = -scores.max() - 10, -scores.min() + 20
        shift = min(max(self._shift, low), high)
        for _ in range(100):
            q, rise = in_blocks(self._curve, scores + shift)
            excess, slope = self._traffic @ q - self._spend, self._traffic @ rise
            if abs(excess) < 1e-5 * self._spend:
                break
            low, high = (low, shift) if excess > 0 else (shift, high)
            within = abs(excess) < slope * (high - low)
            shift = shift - excess / slope if within else (low + high) / 2
        self._shift = float(shift)
        return self._shift

    def _curve(self, scores: Floats) -> tuple[Floats, Floats]:
        """q, and its slope."""
        sharp = _SHARPNESS * scores
        hazard, slope = softplus(sharp)
        if math.isfinite(self._top):
            excess, excess_slope = softplus(sharp - _SHARPNESS * self._top)
            hazard, slope = hazard - excess, slope - excess_slope
        passes = np.exp(-hazard / _SHARPNESS)
        return 1 - passes, passes * slope
