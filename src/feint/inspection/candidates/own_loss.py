"""The policy's own loss, with a smooth curve in the place of the LP's.

The curve has `−log(1 − q) = clip(s, 0, top)`, with rounded corners. Inside the box of κ = 1 no
change pays under it, so the loss before evasion is the loss after.
"""

import math

import numpy as np
from scipy.special import expit

from feint.core.types import Floats
from feint.game.weights import LossWeights

_SHARPNESS = 6.0
_HEADROOM = 1.5  # the curve's top, over the share of attacks that the spending could inspect


class OwnLoss:
    """Of scores that are first shifted, so that the curve spends `spend`."""

    def __init__(self, weights: LossWeights, spend: float, attacks: float) -> None:
        """The loss is in attacks, of which the rows hold so many."""
        self._gain, self._traffic = attacks * (weights.value - weights.alarms), weights.traffic
        self._spend, self._attacks, self._shift = spend, attacks, 0.0
        height = _HEADROOM * spend / weights.live_rate
        self._top = -math.log1p(-height) if height < 1 else math.inf

    def __call__(self, scores: Floats) -> tuple[float, Floats]:
        q, rise = self._curve(scores + self.shift(scores))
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
            q, rise = self._curve(scores + shift)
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
        hazard, slope = np.logaddexp(0, sharp), expit(sharp)
        if math.isfinite(self._top):
            sharp -= _SHARPNESS * self._top
            hazard, slope = hazard - np.logaddexp(0, sharp), slope - expit(sharp)
        passes = np.exp(-hazard / _SHARPNESS)
        return 1 - passes, passes * slope
