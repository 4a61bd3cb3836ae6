"""The step: boosted trees of all columns, inspected no more than the cheapest change would cost.

With `c` the cost of that change, `q = 1 − decay(c)` above a cut on any score leaves nothing to gain
by evading. So the score is free to be the best that can be learnt, and no attacker is searched.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from feint.attacks.boosted import cheapest_change
from feint.attacks.measure import AttackedScores
from feint.attacks.worst_case import WorstCaseFrontiers
from feint.game.game import Budgeted, Game, LossWeights
from feint.inspection.boosting.cross_fitting import BoostedFit
from feint.inspection.candidates.choice import (
    Candidate,
    Contender,
    contest_loss,
    over_budgets,
    rescaled,
)
from feint.inspection.candidates.gate import Gate
from feint.inspection.curve_solver import CurveSolver
from feint.inspection.folds import cross_fitted_scores
from feint.scores.gated import GatedScore, gate_entry
from feint.scores.rule import Score

_GATE_SHARES = np.append(np.linspace(0, 0.9, 10), [0.95, 0.98, 1.0])  # of the most
_NEARLY_ALL = 0.75
_LEAN = 0.3  # trees of all columns learn the locked ones less well than the gate's trees do


def step_contender(
    game: Game, trees: BoostedFit, gate: Gate | None, weights: LossWeights, alone: bool
) -> Contender:
    """The gate's share of the budget is chosen by the `weights`, which may be steadied."""
    step = _Step(game, trees, gate, alone)
    if gate is None:
        return step.contender(math.inf)

    def gain(share: float) -> float:
        return over_budgets(game, partial(step.gain, gate.cut(share), weights))

    shares = [max(_GATE_SHARES * gate.most, key=gain)]
    if shares[0] >= _NEARLY_ALL * gate.most:
        shares.append(min(2 * gate.most, 0.5 + gate.most / 2))  # the LP may then part tied rows
    budget = game.budget
    if budget.actions or budget.static is not None or game.moves.threat.adaptive_share < 1:
        shares += [shares[0] / 2, 0.0]  # the best curve is then no plain step
    cuts = dict.fromkeys(map(gate.cut, shares))
    return min(map(step.contender, cuts), key=lambda contender: contender.loss)


class _Step:
    def __init__(self, game: Game, trees: BoostedFit, gate: Gate | None, alone: bool) -> None:
        self._game, self._trees, self._gate, self._alone = game, trees, gate, alone
        self._lean, self._scores = 0.0, trees.scores
        if gate is not None and game.budget.static is None:  # whose reference is the trees alone
            self._lean, self._scores = _LEAN, trees.scores + _LEAN * gate.locked.scores
        self._order = np.argsort(-self._scores, kind="stable")
        cheapest = cheapest_change(game.moves, trees.final.columns)
        self._height = 1.0
        if math.isfinite(cheapest):
            self._height -= float(game.moves.decay(np.array(cheapest)))

    def gain(self, cut: float, weights: LossWeights, share: float) -> float:
        """What the gate at this cut and the step beside it stop, less their false alarms."""
        assert self._gate is not None
        budget = self._game.spendable(share)
        cut = max(cut, self._gate.cut(budget))
        outside, left = self._gate.locked.scores < cut, max(budget - self._gate.spend(cut), 0.0)
        worth = weights.value - weights.alarms
        gains, spend = (
            np.append(0, self._height * np.cumsum((own * outside)[self._order]))
            for own in (worth, self._game.weights.traffic)
        )
        return float(
            worth @ ~outside + max(gains[spend <= left].max(), np.interp(left, spend, gains))
        )

    def contender(self, cut: float) -> Contender:
        game, trees, folds = self._game, self._trees, self._trees.folds
        assert folds is not None
        models: Sequence[Score] = trees.models
        final: Score = trees.final
        scores = self._scores
        if self._gate is not None:
            models, final = self._gate.around(models, final, scores, cut, self._lean)
            if isinstance(final, GatedScore):
                scores = final.combined(self._gate.locked.scores, scores)
        owners = folds[game.weights.attack_places]
        frontiers = WorstCaseFrontiers(models, owners, game.attack_rows, game.moves)
        bounded = AttackedScores(scores, frontiers, (game.budgeted(final, scores),))
        bounded = replace(bounded, steps=self._steps(final, bounded.budgeted[0]))
        loss = contest_loss(game, bounded)

        def finish() -> Candidate:
            steps = *bounded.steps, *self._steps(final, game.budgeted(final))
            candidate = rescaled(game, folds, final, models, replace(bounded, steps=steps))
            adaptive, known = game.moves.threat.adaptive_share, candidate.attacked(game)
            if not adaptive or (
                self._alone and frontiers.nobody_moves(CurveSolver(game, known).curve)
            ):
                return candidate
            # The curve may let some change pay, and the worst case would then overstate the loss.
            searched = cross_fitted_scores(game, folds, models).frontiers
            return rescaled(game, folds, final, models, replace(known, frontiers=searched))

        name = "boosted step" if math.isinf(cut) else "gated step"
        evadable = self._height < 1 and game.moves.threat.adaptive_share
        return Contender(name if evadable else "boosted", loss, finish)

    def _steps(self, final: Score, budgeted: Budgeted) -> tuple[float, ...]:
        """The gate's entry, and the scores around which a step of full height spends the budget."""
        entry, (scores, shares) = gate_entry(final), budgeted
        order = np.argsort(-scores, kind="stable")
        spend = np.cumsum((shares * np.where(scores >= entry, 1, self._height))[order])
        last = np.searchsorted(spend, self._game.spendable(self._game.budget.share))
        return *filter(math.isfinite, [entry]), *scores[order[max(last - 1, 0) : last + 1]].tolist()
