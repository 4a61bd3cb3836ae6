"""Where the master's variables may lie: what makes them a policy, and what keeps its budgets."""

from typing import NamedTuple

import numpy as np

from feint.core.highs import TOLERANCE
from feint.core.types import Floats, Ints
from feint.game.actions import main_action
from feint.game.game import Game

# Nearer to certainty than this, the payoffs of all amounts are so small that they tie, whatever the
# margin. Stopping short of it costs at most this share of the attacks' value.
_NEARLY_CERTAIN = 1e-3


class Allowance(NamedTuple):
    limits: Floats  # the share of the game's rows that each action may take
    floor: float


class Region:
    """The weights of a mixture, for one action: `Σ α ≤ 1` and `α₀ ≥ floor`.

    Action a takes `committed[a, r] + spend[a, r] · α` of each set r of rows that carry the budget.
    """

    def __init__(self, game: Game, spend: Floats, committed: Floats | None = None) -> None:
        self.budget, self.main = game.budget, main_action(game.budget.actions)
        self.spend, self.size = spend, spend.shape[2]
        self.committed = np.zeros(spend.shape[:2]) if committed is None else committed
        self._rows = game.budget_rows if game.budget.confidence else 0.0
        budget, self._top = game.budget, 1.0  # the highest that the curve may rise
        promised = budget.override is not None or budget.static is not None
        if budget.margin and game.moves.amount is not None and not promised:
            self._top = max(1 - _NEARLY_CERTAIN, budget.floor)

    @property
    def floored(self) -> Ints:
        """The variables that may not fall under the floor."""
        return np.zeros(1, int)

    def constraints(self) -> tuple[Floats, Floats]:
        """`rows · α ≥ at_least`, besides the budgets."""
        return np.full((1, self.size), -1.0), np.array([-self._top])

    def unavoidable(self, floor: float) -> Floats:
        """What the floor and the commitments take, for each action and set of rows."""
        return self.committed + floor * self.spend[..., self.floored].sum(axis=2)

    def taken(self, alpha: Floats) -> Floats:
        return self.committed + self.spend @ alpha

    def allowance(self, share: float) -> Allowance:
        """At any budget. A limit that is too small for the unavoidable is raised to it."""
        limits, floor = self.budget.limits(self._rows, share), self.budget.floor
        return Allowance(np.maximum(limits, self.unavoidable(floor).max(axis=1)), floor)

    @property
    def least_share(self) -> float:
        """The budget under which the floor and the commitments no longer fit."""
        budget, least = self.budget, float(self.unavoidable(self.budget.floor).max())
        if not budget.actions:
            return least
        if budget.actions[self.main].budget is None:  # so no action has a budget to lower
            return budget.share
        return least * budget.share / budget.parts[self.main].share

    def within(self, alpha: Floats, allowance: Allowance) -> Floats:
        """The solver keeps constraints only to its tolerance. A policy must keep them outright."""
        extra = alpha.copy()
        extra[self.floored] -= allowance.floor
        extra[extra < TOLERANCE / 1000] = 0.0
        room = allowance.limits[:, None] - self.unavoidable(allowance.floor)
        extra = self._shrunk(extra, room, allowance.floor)
        extra[self.floored] += allowance.floor
        return extra

    def _shrunk(self, extra: Floats, room: Floats, floor: float) -> Floats:
        used = np.append(self.spend[0] @ extra, extra.sum())
        return extra * _fitting(used, np.append(room[0], self._top - floor)).min()


class ActionRegion(Region):
    """Several actions' probabilities on each step of a curve, one action after another.

    On a step they sum to at most 1, and `Σ stopsₐ · pₐ` never falls from one step to the next, nor
    passes what an override stops. If the budgets have a confidence, as many variables again follow,
    which bound each probability's rise from the step before. `game/budget.py` says why.
    """

    def __init__(self, game: Game, steps: int, spend: Floats, committed: Floats) -> None:
        super().__init__(game, spend, committed)
        self._stops = np.array([action.stops for action in game.budget.actions])
        self._steps, self._count = steps, steps * len(self._stops)
        if game.budget.override is not None:
            self._top = self._stops[self.main]

    @property
    def floored(self) -> Ints:
        return self.main * self._steps + np.arange(self._steps)

    def constraints(self) -> tuple[Floats, Floats]:
        steps, count, actions = self._steps, self._count, self.budget.actions
        to_next = np.eye(steps, k=1) - np.eye(steps)
        rows = np.vstack([np.tile(-np.eye(steps), len(actions)), np.kron(self._stops, to_next)])
        at_least = np.concatenate([np.full(steps, -1.0), np.zeros(steps - 1), [-self._top]])
        if self.size == count:
            return rows, at_least
        limited = np.eye(len(actions))[[action.budget is not None for action in actions]]
        rises = np.hstack([np.kron(limited, to_next.T), np.kron(limited, np.eye(steps))])
        totals = np.kron(np.hstack([0 * limited, -limited]), np.ones(steps))
        return (
            np.vstack([np.pad(rows, ((0, 0), (0, count))), rises, totals]),
            np.concatenate([at_least, np.zeros(len(rises)), np.full(len(totals), -1.0)]),
        )

    def _shrunk(self, extra: Floats, room: Floats, floor: float) -> Floats:
        for spend, left in zip(self.spend, room, strict=True):
            extra[spend.any(axis=0)] *= _fitting(spend @ extra, left).min()
        split = extra[: self._count].reshape(-1, self._steps)  # a view
        split *= _fitting(split.sum(axis=0), np.full(self._steps, 1 - floor))
        heights = self._stops @ split
        ceiling = np.minimum(heights, self._top - floor * self._stops[self.main])
        split *= _fitting(heights, np.minimum.accumulate(ceiling[::-1])[::-1])
        return extra


def _fitting(used: Floats, room: Floats) -> Floats:
    """The factors that bring each `used` within its `room`."""
    room = np.maximum(room, 0.0)
    return np.divide(room, used, out=np.ones(len(used)), where=used > room)
