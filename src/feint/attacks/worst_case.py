"""Frontiers of boosted trees that need no search, since they assume the worst.

The cheapest change is taken to bring any row outside the gate under every step. No real attacker
does better. So where a curve leaves even this one nothing to gain, no change pays.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feint.attacks.boosted import cheapest_change
from feint.attacks.evasions import Evasions, Points
from feint.attacks.frontiers import Frontiers, Verification
from feint.core.types import Floats, Ints, Rows
from feint.game.moves import Moves
from feint.scores.boosted import BoostedScore
from feint.scores.gated import GatedScore
from feint.scores.rule import Curve, Score


class WorstCaseFrontiers(Frontiers):
    """Exact for a curve under which nobody moves. For any other it overstates the payoffs."""

    def __init__(self, scores: Sequence[Score], owner: Ints, rows: Rows, moves: Moves) -> None:
        super().__init__(rows, moves, [_WorstCase(score, moves) for score in scores], owner)

    def nobody_moves(self, curve: Curve) -> bool:
        return not self.respond(curve).cheapest.moved.any()

    def verify(self, curve: Curve) -> Verification:
        return super().verify(curve)._replace(exact=self.nobody_moves(curve))

    def evasions(self, curve: Curve, prove: bool = True) -> Evasions:
        return replace(super().evasions(curve, prove), exact=self.nobody_moves(curve))


class _WorstCase:
    slack = 0.0
    exact = True

    def __init__(self, score: Score, moves: Moves) -> None:
        self._score, self._entry, trees = score, np.inf, score
        if isinstance(score, GatedScore):
            assert not moves.mutable[score.locked.columns].any()
            self._entry, trees = score.entry, score.inner
        assert isinstance(trees, BoostedScore)
        self._cost = cheapest_change(moves, trees.columns)

    def frontiers(self, rows: Rows, reach: Floats) -> Points:
        scores = self._score(rows)
        counts = 1 + self._can_move(scores)
        first = np.cumsum(counts) - counts
        cost, score = np.full(counts.sum(), self._cost), np.full(counts.sum(), -np.inf)
        cost[first], score[first] = 0.0, scores
        return Points(counts, cost, score)

    def lowest(self, rows: Rows) -> Floats:
        scores = self._score(rows)
        return np.where(self._can_move(scores), -np.inf, scores)

    def _can_move(self, scores: Floats) -> Ints:
        return ((scores < self._entry) & np.isfinite(self._cost)).astype(np.int64)
