"""The gate and terms: outside the gate, a bounded additive score that leans on the locked columns.

The levels keep to the box in which no change pays. The locked columns cannot change, so a multiple
of their boosted score may be added freely. All of it is trained on the policy's own loss.
"""

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from feint.core.types import Bools, Floats
from feint.data.levels import quantile_levels
from feint.game.game import Game, LossWeights
from feint.inspection.boosting.cross_fitting import BoostedFit
from feint.inspection.candidates.bounded import OwnLoss
from feint.inspection.candidates.box import box_for
from feint.inspection.candidates.choice import Contender, contest_loss, cross_fitted, rescaled
from feint.inspection.candidates.gate import Gate, as_live, steadied, worth_spending
from feint.inspection.candidates.logistic import LevelRegression
from feint.scores.additive import AdditiveScore

_GATE_SHARES = (0.95, 0.8, 0.5, 0.0)  # of the most, in the order of the search
_PENALTY, _STEPS = 0.5, 15  # of each descent
_FIRST_LEAN, _MOST_LEAN = 0.1, 2.0
_SLIVER = 1e-6  # of the traffic


class _TermsRecipe(NamedTuple):
    cut: float
    lean: float
    score: AdditiveScore
    theta: Floats
    gain: float  # of the whole policy


def terms_contender(game: Game, gate: Gate, trees: BoostedFit | None) -> Contender | None:
    """The `trees` of all columns steady the labels. None if a gate leaves nothing to decide."""
    spend = worth_spending(game, (trees or gate.locked).scores)
    trainer, folds, best = _TermsTrainer(game, gate, trees, spend), gate.locked.folds, None
    assert folds is not None
    for cut in dict.fromkeys(gate.cut(share * gate.most) for share in _GATE_SHARES):
        if not trainer.has_choice(cut):
            continue
        tried = trainer.tuned(cut, best)
        if best is not None and tried.gain < best.gain:
            break
        best = tried
    if best is None:
        return None
    best = trainer.fit(best.cut, best.lean, None, best.theta)
    models, outside = [], best.lean * gate.locked.scores
    for fold in range(folds.max() + 1):
        models.append(trainer.fit(best.cut, best.lean, fold, None, 2 * _STEPS).score)
        outside[folds == fold] += models[-1](game.rows[folds == fold], game.n_jobs)
    gated, final = gate.around(models, best.score, outside, best.cut, best.lean)
    attacked = cross_fitted(final, folds, gated).attacked(game)
    crossed = replace(attacked, budgeted=attacked.budgeted[-1:])  # as for the other contenders
    loss = contest_loss(game, crossed)
    return Contender("gated additive", loss, partial(rescaled, game, folds, final, gated, attacked))


class _TermsTrainer:
    def __init__(self, game: Game, gate: Gate, trees: BoostedFit | None, spend: float) -> None:
        self._game, self._gate, self._budget = game, gate, spend
        self._weights = cache(partial(steadied, game, trees))
        levels = quantile_levels(game.schema, game.rows, game.counts)
        self._regression = LevelRegression(levels, game.rows, game.weights.malicious, game.counts)
        box = box_for(levels, game.moves, 1.0)
        # The lean speaks for the locked columns, so they get no levels.
        kept = np.flatnonzero(game.moves.mutable[levels.column] @ abs(box.expand))
        self._box = replace(
            box, expand=box.expand[:, kept], lower=box.lower[kept], upper=box.upper[kept]
        )

    def has_choice(self, cut: float) -> bool:
        """Whether outside the gate, in every fold, some but not all can be inspected."""
        outside, folds = self._gate.locked.scores < cut, self._gate.locked.folds
        assert folds is not None
        with_attacks = np.unique(folds[outside & (self._game.weights.value > 0)])
        return len(with_attacks) > 1 and _SLIVER < self._spend(cut) < 1 - _SLIVER

    def tuned(self, cut: float, start: _TermsRecipe | None) -> _TermsRecipe:
        """With the lean too, which takes turns with the levels."""
        lean, theta = (_FIRST_LEAN, None) if start is None else (start.lean, start.theta)
        terms = self.fit(cut, lean, None, theta)
        outside = self._gate.locked.scores < cut
        loss, locked = (
            self._loss(cut, outside, self._weights(None)),
            self._gate.locked.scores[outside],
        )
        own = terms.score(self._game.rows, self._game.n_jobs)[outside]
        found = minimize_scalar(
            lambda lean: loss(own + lean * locked)[0],
            bounds=(0, _MOST_LEAN),
            options={"xatol": 0.02},
        )
        return self.fit(cut, float(found.x), None, terms.theta)

    def fit(
        self, cut: float, lean: float, fold: int | None, theta: Floats | None, steps: int = _STEPS
    ) -> _TermsRecipe:
        """Without the rows of this `fold`."""
        locked, weights = self._gate.locked, self._weights(fold)
        outside = (locked.scores < cut) & (locked.folds != fold)
        loss, offset = self._loss(cut, outside, weights), lean * locked.scores[outside]
        start = np.append(np.zeros(len(self._box.lower)) if theta is None else theta, 0)
        score, theta, scores = self._regression.minimize(
            lambda own: loss(own + offset), self._box, outside, _PENALTY, start, steps
        )
        score = replace(score, intercept=score.intercept + loss.shift(scores + offset))
        attacks = self._game.counts[outside] @ weights.malicious[outside]
        stopped = 1 - loss(scores + offset)[0] / attacks
        gain = (weights.value - weights.alarms) @ ~outside + stopped * (weights.value @ outside)
        return _TermsRecipe(cut, lean, score, theta, float(gain))

    def _loss(self, cut: float, rows: Bools, weights: LossWeights) -> OwnLoss:
        attacks = float(self._game.counts[rows] @ weights.malicious[rows])
        return OwnLoss(as_live(weights).take(rows), self._spend(cut), attacks)

    def _spend(self, cut: float) -> float:
        """The share of the rows outside the gate that is inspected."""
        inside = self._gate.spend(cut)
        return (self._budget - inside) / max(1 - inside, _SLIVER)
