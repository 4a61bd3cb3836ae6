"""How much of a budget a sample may spend, if it must hold on new traffic.

Let n independent rows reach a step in the share p̂, and all traffic in the share p. For any r in
(0, 1), `(1 − r)^(n p̂) · (1 − r + r / (1 − p))^(n − n p̂)` is a martingale in p. By Ville's
inequality it stays below `1 / (1 − confidence)` at every step at once, which bounds p̂ from below
by a convex function of p. A rising curve is a mixture of steps, so it obeys the same bound, and
the best r gives Chernoff's: `n · KL(spent ‖ budget) = −log(1 − confidence)`. Choosing the curve on
the same rows therefore costs nothing more.
"""

import math

from scipy.optimize import brentq
from scipy.special import rel_entr


def spendable(budget: float, floor: float, rows: float, confidence: float) -> float:
    if budget >= 1 or budget <= floor:
        return budget
    above = (budget - floor) / (1 - floor)  # the floor has no sampling error

    def evidence(spent: float) -> float:
        divergence = rel_entr(spent, above) + rel_entr(1 - spent, 1 - above)
        return rows * divergence + math.log1p(-confidence)

    return floor + (1 - floor) * brentq(evidence, 0, above) if evidence(0) > 0 else floor


def rows_needed(budget: float, floor: float, confidence: float) -> int:
    """With fewer, nothing above the floor is spendable."""
    return math.floor(math.log1p(-confidence) / math.log((1 - budget) / (1 - floor))) + 1
