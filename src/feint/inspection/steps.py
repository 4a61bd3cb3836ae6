"""Where the steps of a curve may stand, and the master's program over them."""

import math
from functools import partial

import numpy as np

from feint.attacks.frontiers import Verification
from feint.attacks.measure import AttackedScores
from feint.core.types import Floats, Ints
from feint.game.game import Game, LossWeights
from feint.inspection.master import Cuts, MasterProgram
from feint.scores.rule import Curve

_FEW = 128
_STEPS = 64
_ROUNDING = 1e-9  # scores this close, relative to their size, are tied
# A step stands just above the scores that it leaves out, so that attackers have furthest to go.
# The fraction is irrational, so that no evasion's score falls on it when weights are round.
_INTO_GAP = math.pi / 1000


class Gaps:
    """The gaps between distinct scores. A step in one parts no tie, whatever the rounding."""

    def __init__(self, attacked: AttackedScores) -> None:
        seen = [attacked.scores, *(scores for scores, _ in attacked.budgeted)]
        ordered = np.unique(np.concatenate(seen))
        apart = np.diff(ordered) > _ROUNDING * (1 + np.abs(ordered[1:]))
        self._below, self._above = ordered[:-1][apart], ordered[1:][apart]
        self.thresholds = self._below + _INTO_GAP * (self._above - self._below)

    def under(self, scores: Floats) -> Ints:
        """The gap just under each score that has one."""
        gaps = np.searchsorted(self._below + self._above, 2 * scores, "right") - 1
        return gaps[gaps >= 0]

    def around_budget(self, attacked: AttackedScores, budget: float) -> Ints:
        """The gaps on both sides of the score at which inspecting from the top runs out."""
        last = []
        for scores, shares in attacked.budgeted:
            order = np.argsort(-scores)
            rank = int(np.searchsorted(np.cumsum(shares[order]), budget))
            last.append(scores[order[min(rank, len(order) - 1)]])
        upper = np.searchsorted(self.thresholds, last)
        gaps = np.concatenate([upper - 1, upper])
        return gaps[(gaps >= 0) & (gaps < len(self.thresholds))]

    def at(self, score: float) -> tuple[Ints, Floats]:
        """The gap in which scores start to reach `score`, if any, and a step as near as is safe."""
        tolerance = _ROUNDING * (1 + abs(score)) if math.isfinite(score) else 0.0
        gap = np.flatnonzero((self._below < score - tolerance) & (score - tolerance <= self._above))
        margin = _INTO_GAP * np.minimum(self._above[gap] - self._below[gap], tolerance)
        return gap, np.clip(score - margin, self._below[gap] + margin, self._above[gap] - margin)


def choose_thresholds(
    attacked: AttackedScores, weights: LossWeights, budget: float, break_even: float, static: bool
) -> Floats:
    """Every gap where there are few. Otherwise a spread, with the cuts of Proposition 2.2."""
    gaps = Gaps(attacked)
    chosen = np.arange(len(gaps.thresholds))
    if len(chosen) > _FEW:
        order = np.argsort(attacked.scores)
        shares = (np.arange(_STEPS // 2) + 0.5) / (_STEPS // 2)
        ranks = np.searchsorted(np.cumsum(weights.value[order]), shares)
        quantiles = attacked.scores[order[ranks]]
        even = np.linspace(gaps.thresholds[0], gaps.thresholds[-1], _STEPS // 2)
        chosen = np.union1d(gaps.under(quantiles), np.searchsorted(gaps.thresholds, even))
        chosen = np.union1d(chosen, gaps.around_budget(attacked, budget))
    gap, cut = gaps.at(break_even)
    if static:  # the LP could not tell two steps in one gap apart, and on new rows the cut is right
        chosen = np.setdiff1d(chosen, gap)
    return np.union1d(gaps.thresholds[chosen], cut)


def has_few_scores(attacked: AttackedScores) -> bool:
    return len(Gaps(attacked).thresholds) <= _FEW


def mass_reaching(thresholds: Floats, scores: Floats, mass: Floats) -> Floats:
    """`Σ mass · φⱼ(score)` for the constant `φ₀` and for each step."""
    steps = np.searchsorted(thresholds, scores, "right")
    return np.cumsum(np.bincount(steps, mass, len(thresholds) + 1)[::-1], dtype=float)[::-1]


class StepProgram:
    """The master's program over the score basis, `φⱼ(x) = [s(x) ≥ tⱼ]`, against one threat.

    An override is the last step, and takes all that the others leave: `q = φₒ + Σ αⱼ (φⱼ − φₒ)`.
    """

    def __init__(self, game: Game, attacked: AttackedScores, thresholds: Floats) -> None:
        weights, self._adaptive = game.weights, game.moves.threat.adaptive_share
        self._frontiers, self._overriding = attacked.frontiers, game.budget.override is not None
        if (override := game.budget.override) is not None:
            thresholds = np.append(thresholds[thresholds < override], override)
        self._thresholds = thresholds
        # Rows that start on the same step respond alike, so little is lost by summing their cuts.
        start = np.searchsorted(thresholds, attacked.scores[weights.attacking], "right")
        self._group = np.unique(start, return_inverse=True)[1]
        self._value = weights.value[weights.attacking]
        shares = np.bincount(self._group, self._value).astype(float)
        self._in_group = self._value / np.maximum(shares, np.finfo(float).tiny)[self._group]
        self._groups = len(shares) if self._adaptive else 0

        net_cost = weights.alarms - (1 - self._adaptive) * weights.value
        cost, fixed_cost = self._split(mass_reaching(thresholds, attacked.scores, net_cost))
        spend, committed = self._split(
            np.stack([mass_reaching(thresholds, *rows) for rows in attacked.budgeted])
        )
        self._program = partial(
            MasterProgram,
            constant=1 - self._adaptive + float(fixed_cost),
            cost=cost,
            shares=self._adaptive * shares[: self._groups],
            spend=spend,
            budget=game.budget.share,
            floor=game.budget.floor,
            committed=committed,
            spendable=game.spendable,
        )

    @property
    def program(self) -> MasterProgram:
        """Not stored: the cycle would keep the frontiers in memory until a full collection."""
        return self._program(respond=self._respond)

    @property
    def slack(self) -> float:
        """How far the attacker may overstate a loss."""
        return self._frontiers.slack

    def verify(self, curve: Curve) -> Verification:
        """Its `missed` sums to how far the attacker may have understated the curve's loss."""
        if not self._groups:
            return Verification(np.empty(0), exact=True, improved=False)
        proven = self._frontiers.verify(curve)
        return proven._replace(missed=self._adaptive * self._value * proven.missed)

    def curve(self, alpha: Floats) -> Curve:
        rises = np.append(alpha, max(1 - alpha.sum(), 0.0)) if self._overriding else alpha
        return Curve.from_rises(self._thresholds, rises)

    def _split(self, totals: Floats) -> tuple[Floats, Floats]:
        """Totals for each step as those above the override's, and the override's own."""
        if not self._overriding:
            return totals, np.zeros(totals.shape[:-1])
        return totals[..., :-1] - totals[..., -1:], totals[..., -1]

    def _respond(self, alpha: Floats) -> Cuts:
        if not self._groups:
            return Cuts(np.empty(0), np.empty((0, len(alpha))))
        size, best = len(self._thresholds) + 1, self._frontiers.respond(self.curve(alpha)).best
        cell = self._group * size + np.searchsorted(self._thresholds, best.score, "right")
        landed = np.bincount(cell, self._in_group * best.decay, self._groups * size)
        reaching = np.cumsum(landed.reshape(-1, size)[:, ::-1], axis=1, dtype=float)[:, ::-1]
        exposure, overridden = self._split(reaching)
        return Cuts(reaching[:, 0] - overridden, exposure)
