"""Where the steps of a curve may stand."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import isotonic_regression

from feint.attacks.measure import AttackedScores
from feint.core.bisection import steps_reached
from feint.core.types import Floats, Ints
from feint.game.game import Budgeted, LossWeights

_FEW = 128
_STEPS = 64
_ROUNDING = 1e-9  # scores this close, relative to their size, are tied
# A step stands just above the scores that it leaves out, so that attackers have furthest to go.
# The fraction is irrational, so that no evasion's score falls on it when weights are round.
_INTO_GAP = math.pi / 1000


class RowScores(NamedTuple):
    """As in `AttackedScores`, where no attacker is needed."""

    scores: Floats
    budgeted: tuple[Budgeted, ...]


Scored: TypeAlias = RowScores | AttackedScores


class Gaps:
    """The gaps between distinct scores. A step in one parts no tie, whatever the rounding."""

    def __init__(self, scored: Scored) -> None:
        seen = [scored.scores, *(scores for scores, _ in scored.budgeted)]
        ordered = np.sort(np.concatenate(list({id(own): own for own in seen}.values())))
        apart = np.diff(ordered) > _ROUNDING * (1 + np.abs(ordered[1:]))
        self._below, self._above = ordered[:-1][apart], ordered[1:][apart]
        self.thresholds = self._below + _INTO_GAP * (self._above - self._below)

    @property
    def many(self) -> bool:
        """Whether there are too many for a step in each."""
        return len(self.thresholds) > _FEW

    def under(self, scores: Floats) -> Ints:
        """The gap just under each score that has one."""
        gaps = np.searchsorted(self._below + self._above, 2 * scores, "right") - 1
        return gaps[gaps >= 0]

    def around_budget(self, attacked: AttackedScores, budget: float | Floats) -> Ints:
        """The gaps on both sides of the score at which inspecting from the top runs out."""
        last = []
        for scores, shares in attacked.budgeted:
            order = np.argsort(-scores)
            rank = np.searchsorted(np.cumsum(shares[order]), budget)
            last.append(scores[order[np.minimum(rank, len(order) - 1)]])
        upper = np.searchsorted(self.thresholds, np.ravel(last))
        gaps = np.concatenate([upper - 1, upper])
        return gaps[(gaps >= 0) & (gaps < len(self.thresholds))]

    def at(self, score: float) -> tuple[Ints, Floats]:
        """The gap in which scores start to reach `score`, if any, and a step as near as is safe."""
        tolerance = _ROUNDING * (1 + abs(score)) if math.isfinite(score) else 0.0
        gap = np.flatnonzero((self._below < score - tolerance) & (score - tolerance <= self._above))
        margin = _INTO_GAP * np.minimum(self._above[gap] - self._below[gap], tolerance)
        return gap, np.clip(score - margin, self._below[gap] + margin, self._above[gap] - margin)


def choose_thresholds(
    attacked: AttackedScores,
    weights: LossWeights,
    budget: float | Floats,
    break_even: float,
    static: bool,
    gaps: Gaps | None = None,
) -> Floats:
    """Every gap where there are few. Otherwise a spread, with the cuts of Proposition 2.2."""
    gaps = gaps or Gaps(attacked)
    chosen = np.arange(len(gaps.thresholds))
    if gaps.many:
        attacks = np.flatnonzero(weights.value)
        order = attacks[np.argsort(attacked.scores[attacks])]
        shares = (np.arange(_STEPS // 2) + 0.5) / (_STEPS // 2)
        ranks = np.searchsorted(np.cumsum(weights.value[order]), shares)
        quantiles = attacked.scores[order[ranks]]
        even = np.linspace(gaps.thresholds[0], gaps.thresholds[-1], _STEPS // 2)
        chosen = np.union1d(gaps.under(quantiles), np.searchsorted(gaps.thresholds, even))
        chosen = np.union1d(chosen, gaps.around_budget(attacked, budget))
    chosen = np.union1d(chosen, gaps.under(np.array(attacked.steps)))
    gap, cut = gaps.at(break_even)
    if static:  # the LP could not tell two steps in one gap apart, and on new rows the cut is right
        chosen = np.setdiff1d(chosen, gap)
    return np.union1d(gaps.thresholds[chosen], cut)


def pooled(thresholds: Floats, scores: Floats, weights: LossWeights) -> Floats:
    """Those that are left when steps merge until the share of benign rows never rises.

    A step that holds few benign rows by chance would else draw the dearest action, at any score.
    """
    benign, traffic = (
        mass_on_steps(thresholds, scores, m) for m in (weights.benign, weights.traffic)
    )
    held = np.flatnonzero(traffic)
    shares = benign[held] / traffic[held]
    tilt = _ROUNDING * np.arange(len(held))  # keeps steps of equal shares apart
    starts = isotonic_regression(shares - tilt, weights=traffic[held], increasing=False).blocks
    return thresholds[held[starts[1:-1]] - 1]


def mass_on_steps(thresholds: Floats, scores: Floats, mass: Floats) -> Floats:
    """The `mass` of the scores that reach exactly 0, 1, 2, … of the thresholds."""
    return np.bincount(steps_reached(thresholds, scores), mass, len(thresholds) + 1).astype(float)


def mass_reaching(thresholds: Floats, scores: Floats, mass: Floats) -> Floats:
    """`Σ mass · φⱼ(score)` for the constant `φ₀` and for each step."""
    return np.cumsum(mass_on_steps(thresholds, scores, mass)[::-1])[::-1]
