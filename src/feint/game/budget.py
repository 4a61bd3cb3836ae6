"""What the defender may spend, and how much of it a sample may, if it must hold on new traffic.

Let n independent rows reach a step in the share p̂, and all traffic in the share p. For any r in
(0, 1), `(1 − r)^(n p̂) · (1 − r + r / (1 − p))^(n − n p̂)` is a martingale in p. By Ville's
inequality it stays below `1 / (1 − confidence)` at every step at once, which bounds p̂ from below
by a convex function of p. A rising curve is a mixture of steps, so it obeys the same bound, and
the best r gives Chernoff's: `n · KL(spent ‖ budget) = −log(1 − confidence)`. Choosing the curve on
the same rows therefore costs nothing more.

One action among several may rise and fall again. If its rises sum to at most 1, it is a mixture of
bands of scores. Mark off the traffic in cells of equal size: a band loses at most one cell by
starting at a mark, and the bound holds from every mark at once if they share `1 − confidence`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from feint.core.types import Floats
from feint.game.actions import Action, main_action, total_budget

_CELLS = 16  # in one budget; more would lose less at a band's start, and need more marks


@dataclass(frozen=True)
class Budget:
    share: float  # of the traffic that may be inspected; the actions' budgets scale with it
    floor: float = 0.0  # the least probability of inspection
    confidence: float | None = None  # that the share holds on new traffic
    override: float | None = None  # the score from which every row is inspected
    actions: tuple[Action, ...] = ()
    margin: float = 0.0  # curves are fitted against a δ that is lower by this share
    # From each action's limit to the share of attacks' value to be stopped while nobody adapts.
    static: Callable[[Floats], float] | None = None
    banded: bool = False  # whether it is that of one action among several

    @property
    def parts(self) -> tuple["Budget", ...]:
        """Each action's own budget. One that has none may take all of the traffic."""
        if not self.actions:
            return (self,)
        scale, main = self.share / total_budget(self.actions), main_action(self.actions)
        return tuple(
            Budget(
                1.0 if action.budget is None else min(scale * action.budget, 1.0),
                self.floor if place == main else 0.0,
                self.confidence,
                banded=len(self.actions) > 1,
            )
            for place, action in enumerate(self.actions)
        )

    def limits(self, rows: float, share: float | None = None) -> Floats:
        """What each action may spend on a sample of so many rows, at this or another `share`."""
        budget = self if share is None else replace(self, share=share)
        return np.array([part.spendable(rows) for part in budget.parts])

    def spendable(self, rows: float) -> float:
        """The share that may be spent on a sample of so many rows."""
        floor = self.floor
        if self.confidence is None or self.share >= 1 or self.share <= floor:
            return self.share
        from scipy.optimize import brentq  # slow to import, and deciding does without them
        from scipy.special import rel_entr

        above, needed = self._test

        def evidence(spent: float) -> float:
            return rows * (rel_entr(spent, above) + rel_entr(1 - spent, 1 - above)) - needed

        return floor + (1 - floor) * brentq(evidence, 0, above) if evidence(0) > 0 else floor

    @property
    def rows_needed(self) -> int:
        """With fewer, nothing above the floor is spendable."""
        above, needed = self._test
        return math.floor(needed / -math.log1p(-above)) + 1

    @property
    def _test(self) -> tuple[float, float]:
        """The share that a sample must rule out, and the `n · KL` that this takes."""
        above = (self.share - self.floor) / (1 - self.floor)  # the floor has no sampling error
        needed = -math.log1p(-(self.confidence or 0.0))
        if not self.banded:
            return above, needed
        cell = above / _CELLS
        return above - cell, needed + math.log(math.ceil(1 / cell))
