"""The master's program over the score basis, `φⱼ(x) = [s(x) ≥ tⱼ]`, against one threat.

An override is the last step, and takes all that the others leave: `q = φₒ + Σ αⱼ (φⱼ − φₒ)`.
"""

from functools import partial

import numpy as np

from feint.attacks.frontiers import Verification
from feint.attacks.measure import AttackedScores
from feint.core.types import Floats
from feint.game.game import Game
from feint.inspection.master import Cuts, MasterProgram
from feint.inspection.steps import mass_reaching
from feint.scores.rule import Curve


class StepProgram:
    def __init__(self, game: Game, attacked: AttackedScores, thresholds: Floats) -> None:
        weights, self._adaptive = game.weights, game.moves.threat.adaptive_share
        self._frontiers, self._overriding = attacked.frontiers, game.budget.override is not None
        if game.budget.override is not None:
            thresholds = np.append(
                thresholds[thresholds < game.budget.override], game.budget.override
            )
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
        verification = self._frontiers.verify(curve)
        return verification._replace(missed=self._adaptive * self._value * verification.missed)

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
