"""The loss of a policy that caps what a payment can earn, smoothed so that it has a slope."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from feint.core.types import Floats
from feint.game.game import LossWeights
from feint.game.moves import Moves

_SHARPNESS = 6.0
_NEWTON_STEPS = 5
_MOST_SPLITS = 16  # numbers of pieces that are tried


class CapLoss:
    """The loss under `q = 1 − exp(−max(u, 0))`, with a rounded corner, for `u = log(amount / cap)`.

    No smaller payment earns more under it. So the attacker only chooses a number of pieces, k,
    which takes `log k` off u. The scores are first shifted, so that the curve spends `spend`.
    """

    def __init__(self, weights: LossWeights, moves: Moves, adaptive: float, spend: float) -> None:
        """The loss is in attacks of the mean value. The share `adaptive` of them may split."""
        attacks, self._own = weights.weight @ weights.malicious, weights.attacking
        self._value = attacks * weights.value[self._own]
        self._alarms = attacks * weights.action_alarms.min(axis=1)
        self._traffic, self._adaptive, self._spend = weights.traffic, adaptive, spend
        pieces = np.arange(1.0, min(moves.threat.max_split, _MOST_SPLITS) + 1)
        if moves.threat.max_split > _MOST_SPLITS:
            pieces = np.unique(np.geomspace(1, moves.threat.max_split, _MOST_SPLITS).round())
        self._drops = np.log(pieces)[:, None]
        self._decay = moves.decay(moves.threat.split_cost * (pieces - 1))[:, None]
        self._shift = 0.0

    def __call__(self, scores: Floats) -> tuple[float, Floats]:
        shifted = scores + self.shift(scores)
        passes, fall = _passing(shifted)
        earned, lost = (self._decay * part for part in _passing(shifted[self._own] - self._drops))
        best = earned.argmax(axis=0), np.arange(earned.shape[1])
        earned, lost = (own[0] + self._adaptive * (own[best] - own[0]) for own in (earned, lost))
        slope, spent = self._alarms * fall, self._traffic * fall
        slope[self._own] -= self._value * lost
        price = -slope.sum() / max(spent.sum(), np.finfo(float).tiny)  # the shift keeps the budget
        loss = self._value @ earned + self._alarms @ (1 - passes)
        # The first-order term takes out what is left of the shift's error.
        loss += price * (1 - self._traffic @ passes - self._spend)
        return float(loss), slope + price * spent

    def shift(self, scores: Floats) -> float:
        """By Newton's method from the last shift, or by bracketing where that would go too far."""
        for _ in range(_NEWTON_STEPS):
            passes, fall = _passing(scores + self._shift)
            over, slope = 1 - self._traffic @ passes - self._spend, self._traffic @ fall
            if not abs(over) < slope / 2:
                break
            self._shift -= float(over / slope)
            if abs(over) < 5e-3 * slope:  # the error left is about the square of this step
                return self._shift

        def excess(shift: float) -> float:
            return float(1 - self._traffic @ _passing(scores + shift)[0] - self._spend)

        reach = 0.05
        while excess(self._shift - reach) > 0 or excess(self._shift + reach) < 0:
            reach *= 8
        self._shift = brentq(excess, self._shift - reach, self._shift + reach, xtol=1e-4)
        return self._shift


def _passing(scores: Floats) -> tuple[Floats, Floats]:
    """`1 − q`, and how fast it falls."""
    sharp = _SHARPNESS * scores
    passes = np.exp(-np.logaddexp(0, sharp) / _SHARPNESS)
    return passes, passes * expit(sharp)
