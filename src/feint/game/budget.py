"""What the defender may spend, and how much of it a sample may, if it must hold on new traffic.

Let n independent rows reach a step in the share p̂, and all traffic in the share p. For any r in
(0, 1), `(1 − r)^(n p̂) · (1 − r + r / (1 − p))^(n − n p̂)` is a martingale in p. By Ville's
inequality it stays below `1 / (1 − confidence)` at every step at once, which bounds p̂ from below
by a convex function of p. A rising curve is a mixture of steps, so it obeys the same bound, and
the best r gives Chernoff's: `n · KL(spent ‖ budget) = −log(1 − confidence)`. Choosing the curve on
the same rows therefore costs nothing more.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    share: float  # of the traffic that may be inspected
    floor: float = 0.0  # the least probability of inspection
    confidence: float | None = None  # that the share holds on new traffic
    override: float | None = None  # the score from which every row is inspected

    def spendable(self, rows: float) -> float:
        """The share that may be spent on a sample of so many rows."""
        confidence, floor = self.confidence, self.floor
        if confidence is None or self.share >= 1 or self.share <= floor:
            return self.share
        from scipy.optimize import brentq  # slow to import, and deciding does without them
        from scipy.special import rel_entr

        above = (self.share - floor) / (1 - floor)  # the floor has no sampling error

        def evidence(spent: float) -> float:
            divergence = rel_entr(spent, above) + rel_entr(1 - spent, 1 - above)
            return rows * divergence + math.log1p(-confidence)

        return floor + (1 - floor) * brentq(evidence, 0, above) if evidence(0) > 0 else floor

    @property
    def rows_needed(self) -> int:
        """With fewer, nothing above the floor is spendable."""
        passing = math.log((1 - self.share) / (1 - self.floor))
        return math.floor(math.log1p(-(self.confidence or 0.0)) / passing) + 1
