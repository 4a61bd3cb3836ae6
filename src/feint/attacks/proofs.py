"""What is proven of the evasions that a heuristic did not find, and what to prove next.

A whole frontier is far harder to prove than the response to one curve. That needs only that no
step of the curve is crossed at a cost that would pay. So proofs go up a ladder of costs, and stop
where the attack's decay leaves nothing to gain.
"""

import math
import time
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from feint.attacks.evasions import TIE, Points, spans
from feint.core.types import Bools, Floats, Ints, Rows
from feint.game.moves import Moves
from feint.scores.rule import Curve

# Effort is counted in a search's steps, not in seconds, so that results can be reproduced.
_STEPS_IN_ALL = 200_000_000
_FIRST_EFFORT, _MOST_EFFORT = 100_000, 30_000_000  # for one row and one cost
_STEPS_PER_SECOND = 50_000_000  # a low guess, so that a search ends before a time limit
_APART = 1e-9  # costs that differ by this share are not the same sum
_ROUNDING = 1e-14  # of taking a shift off a threshold and adding it again


class Proof(NamedTuple):
    points: Points  # each row as it stands, and the lowest evasion found under its target
    floor: Floats  # no evasion within `max_cost` scores less
    steps: int


@runtime_checkable
class Prover(Protocol):
    def prove(self, rows: Rows, max_cost: Floats, target: Floats, effort: int) -> Proof:
        """Look for scores under `target` within `max_cost`, for about `effort` steps a row."""


class Goals(NamedTuple):
    rows: Ints
    max_cost: Floats
    target: Floats

    def take(self, which: Bools | Ints | slice) -> "Goals":
        return Goals(self.rows[which], self.max_cost[which], self.target[which])

    def merged(self) -> "Goals":
        """One for each run of the same row: its highest target, at its least cost."""
        first = np.flatnonzero(np.diff(self.rows, prepend=-1))
        max_cost = np.minimum.reduceat(self.max_cost, first)
        return Goals(self.rows[first], max_cost, np.maximum.reduceat(self.target, first))


class Proofs:
    def __init__(self, moves: Moves, lowest: Floats, most_cost: float) -> None:
        """No evasion of a row scores under its `lowest`, or costs more than `most_cost`."""
        self._moves, self._most_cost, self._seconds = moves, most_cost, moves.threat.time_limit
        self._count = count = len(lowest)
        self._unit = 0.0 if moves.per_unit.any() else _common_unit(moves.prices)
        self._floors: list[Goals] = [Goals(np.arange(count), np.full(count, np.inf), lowest)]
        self._failed_cost, self._failed_effort = np.full(count, np.inf), np.zeros(count, int)
        self._steps = 0
        self._deadline: float | None = None

    def under(self, moves: Moves) -> "Proofs":
        """A fresh start from the floors proven so far, which hold whatever the decay."""
        other = Proofs(moves, self._floors[0].target, self._most_cost)
        other._floors = self._floors.copy()
        return other

    def above(self, cost: Floats) -> Floats:
        """No evasion costs more than `cost` and less than this."""
        if self._unit:
            return (np.floor(cost / self._unit * (1 + _APART / 100)) + 1) * self._unit
        return np.nextafter(cost * (1 + 1e-13), np.inf)

    def doubts(
        self, curve: Curve, rows: Ints, shift: Floats, found: Points, payoff: Floats
    ) -> tuple[Goals, Bools, Floats]:
        """The next goals, which of `rows` may still tie with their `payoff`, and all ceilings.

        A row may come several times, each with a `shift` of all its scores.
        """
        moves, passes = self._moves, 1 - curve.heights[:-1]
        least = self._least_costs(curve, rows, shift)
        known = np.full((len(rows), len(passes) + 1), np.inf)
        step = np.searchsorted(curve.thresholds, found.score + shift.repeat(found.counts), "right")
        np.minimum.at(known, (np.arange(len(rows)).repeat(found.counts), step), found.cost)
        known = np.minimum.accumulate(known, axis=1)[:, :-1]
        # Getting under a threshold matters if it is cheaper than known, and ties with the best.
        with np.errstate(divide="ignore", invalid="ignore"):
            kept = np.where(payoff[:, None] > TIE, (payoff[:, None] - TIE) / passes, 0.0)
        most = np.minimum(moves.decay.cost_keeping(kept), self._most_cost * (1 + _APART))
        most = np.minimum(most, np.where(known > 0, known * (1 - _APART), -1))
        doubted = least <= most
        hoped = np.where(doubted, moves.decay(least) * passes, 0).max(axis=1, initial=0)
        max_cost = np.where(doubted, np.minimum(most, least + 0.99 * moves.median_cost), np.inf)
        target = np.where(doubted, curve.thresholds, -np.inf).max(axis=1, initial=-np.inf)
        unproven = doubted.sum(axis=1) > 0
        target, shift, max_cost = target[unproven], shift[unproven], max_cost[unproven]
        target += np.where(shift != 0, _ROUNDING * (abs(target) + abs(shift)) - shift, 0)
        goals = Goals(rows[unproven], max_cost.min(axis=1, initial=np.inf), target).merged()
        if self._unit:
            goals = goals._replace(max_cost=self.above(goals.max_cost) - self._unit)
        return goals, unproven, np.maximum(payoff, hoped)

    def batches(self, goals: Goals, effort: int) -> list[Goals]:
        """The goals that have not failed at this effort, in runs short enough to mind a clock."""
        rows = goals.rows
        new = (goals.max_cost < self._failed_cost[rows]) | (effort > self._failed_effort[rows])
        goals, size = goals.take(new), max(2, _STEPS_PER_SECOND // max(effort, 1))
        return [goals.take(slice(first, first + size)) for first in range(0, new.sum(), size)]

    def record(self, goals: Goals, proof: Proof, effort: int) -> None:
        self._floors.append(goals._replace(target=proof.floor))
        reached = proof.points.score[np.cumsum(proof.points.counts) - 1]
        failed = goals.take(proof.floor < np.minimum(goals.target, reached))
        self._failed_cost[failed.rows], self._failed_effort[failed.rows] = failed.max_cost, effort
        self._steps += proof.steps

    def allowed(self, effort: int) -> int:
        """As much of `effort` as there is time for. The clock starts at the first call."""
        if self._seconds is None:
            return effort
        if self._deadline is None:
            self._deadline = time.monotonic() + self._seconds
        return int(np.clip((self._deadline - time.monotonic()) * _STEPS_PER_SECOND, 0, effort))

    def raised(self, effort: int, goals: int) -> int:
        """The next effort to spend on each of so many goals, or 0 if none is left."""
        if not goals:
            return 0
        effort = max(4 * effort, _FIRST_EFFORT)
        if self._seconds is not None:
            return effort if 4 * self.allowed(effort) > effort and effort < 2**58 else 0
        affordable = effort <= _MOST_EFFORT and self._steps + goals * effort <= _STEPS_IN_ALL
        return effort if affordable else 0

    def _least_costs(self, curve: Curve, rows: Ints, shift: Floats) -> Floats:
        """No evasion of each of the ascending rows gets under each threshold for less than this."""
        cheapest = self._moves.prices.min(initial=np.inf)
        least = np.full((len(rows), len(curve.thresholds) + 1), cheapest)
        ends = np.searchsorted(rows, np.arange(self._count + 1))
        for floors in self._floors:
            first, stop = ends[floors.rows], ends[floors.rows + 1]
            place, own = spans(first, stop), floors.take(np.arange(len(first)).repeat(stop - first))
            cells = place, np.searchsorted(curve.thresholds, own.target + shift[place], "right")
            least[cells] = np.maximum(least[cells], self.above(own.max_cost))
        return np.maximum.accumulate(least[:, ::-1], axis=1)[:, ::-1][:, 1:]


def _common_unit(costs: Floats) -> float:
    """The greatest number of thousandths of which every cost is a multiple, or 0."""
    costs = np.unique(costs) * 1000
    if costs.max(initial=0) > 1e9 or not np.allclose(costs, costs.round(), rtol=1e-14, atol=0):
        return 0.0
    return math.gcd(*costs.round().astype(int).tolist()) / 1000
