"""The master LP over the score basis, `φⱼ(x) = [s(x) ≥ tⱼ]`."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from feint.core.certificate import Certificate
from feint.core.types import Floats
from feint.inspection.game import Game, Standing
from feint.inspection.master import Cuts, Master, Program
from feint.inspection.steps import choose_thresholds, mass_reaching
from feint.scores.curve import Curve

_ONE_POINT = 0.01
_ROUGH_GAP = 1e-3


@dataclass(frozen=True)
class CurveFit:
    curve: Curve
    certificate: Certificate
    budget_price: float  # in attack value, of one more review
    sufficient_budget: float  # the smallest that does within one point as well


class CurveSolver:
    def __init__(self, game: Game, standing: Standing, break_even: float | None = None) -> None:
        stakes, adaptive = game.stakes, game.moves.threat.adaptive_share
        self._game, self._frontiers = game, standing.frontiers
        cut = stakes.break_even_log_odds if break_even is None else break_even
        self.thresholds = steps = choose_thresholds(
            standing, stakes, game.budget, cut, static=not adaptive
        )
        # Rows that start on the same step respond alike, so little is lost by summing their cuts.
        start = np.searchsorted(steps, standing.scores[stakes.attacking], "right")
        self._group = np.unique(start, return_inverse=True)[1]
        value = stakes.value[stakes.attacking]
        shares = np.bincount(self._group, value).astype(float)
        self._in_group = value / np.maximum(shares, np.finfo(float).tiny)[self._group]
        self._groups = len(shares) if adaptive else 0
        self._master = Master(
            Program(
                constant=1 - adaptive,
                cost=mass_reaching(
                    steps, standing.scores, stakes.alarms - (1 - adaptive) * stakes.value
                ),
                shares=adaptive * shares[: self._groups],
                spend=np.stack([mass_reaching(steps, *rows) for rows in standing.budgeted]),
                budget=game.budget,
                floor=game.floor,
                respond=self._respond,
            )
        )

    def rough_loss(self, budget: float) -> float:
        return self._master.solve(budget, _ROUGH_GAP).upper

    def rough_curve(self) -> Curve:
        optimum = self._master.solve(self._game.budget, _ROUGH_GAP)
        return Curve.from_rises(self.thresholds, optimum.alpha)

    def solve(self) -> CurveFit:
        stakes = self._game.stakes
        optimum = self._master.solve(self._game.budget)
        curve, frontiers = Curve.from_rises(self.thresholds, optimum.alpha), self._frontiers
        lower, upper = max(optimum.lower - frontiers.slack, 0.0), optimum.upper
        exact = frontiers.exact or not self._groups
        if not exact:  # a heuristic may have missed better evasions
            best = frontiers.respond(curve).best
            missed = frontiers.ceiling(curve) - best.decay * (1 - curve(best.score))
            adaptive = self._game.moves.threat.adaptive_share
            upper += adaptive * float(stakes.value[stakes.attacking] @ missed)
        return CurveFit(
            curve,
            Certificate(stakes.normalize(lower), stakes.normalize(upper), exact, optimum.reason),
            optimum.price * stakes.total_value,
            self._smallest_budget(optimum.upper + _ONE_POINT),
        )

    def _smallest_budget(self, loss: float) -> float:
        floor, budget = self._game.floor, self._game.budget
        if self.rough_loss(floor) <= loss:
            return floor
        return float(brentq(lambda b: self.rough_loss(b) - loss, floor, budget, rtol=2e-3))

    def _respond(self, alpha: Floats) -> Cuts:
        size = len(alpha)
        if not self._groups:
            return Cuts(np.empty(0), np.empty((0, size)))
        best = self._frontiers.respond(Curve.from_rises(self.thresholds, alpha)).best
        cell = self._group * size + np.searchsorted(self.thresholds, best.score, "right")
        landed = np.bincount(cell, self._in_group * best.decay, self._groups * size)
        exposure = np.cumsum(landed.reshape(-1, size)[:, ::-1], axis=1, dtype=float)[:, ::-1]
        return Cuts(exposure[:, 0], exposure)
