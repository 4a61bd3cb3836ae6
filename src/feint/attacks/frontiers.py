"""Best responses to any rising curve, from each row's frontier.

Against a curve that rises with the score, an attacker only wants a low score. A row's frontier
is its lowest score within each cost. It depends on neither the curve nor the budget, so it is
found once, and extended when some curve makes a deeper evasion worth a look.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from feint.attacks.evasions import TIE, Evasions
from feint.columns.edits import Edits
from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints, Rows
from feint.scores.curve import Curve
from feint.threat.moves import Moves

_FIRST_DEPTH = 4  # in changes of the median cost


class Points(NamedTuple):
    """Frontiers end to end. Each starts with the row as it stands, and falls as its cost rises."""

    counts: Ints  # of each row's points
    cost: Floats
    score: Floats

    @classmethod
    def join(cls, parts: Sequence["Points"]) -> "Points":
        return cls._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


class Attacker(Protocol):
    slack: float  # how far it may overstate a payoff

    @property
    def exact(self) -> bool:
        """Whether every frontier so far is proven."""

    def frontiers(self, rows: Rows, reach: Floats) -> Points:
        """Each row's lowest score within every cost up to its `reach`."""

    def lowest(self, rows: Rows) -> Floats:
        """No evasion of a row scores less, at any cost."""

    def evade(self, rows: Rows, cost: Floats) -> Edits:
        """The changes that take each row to the point of its frontier at `cost`."""


class Choice(NamedTuple):
    """One point of each row's frontier."""

    cost: Floats
    decay: Floats
    score: Floats
    moved: Bools


@dataclass(frozen=True)
class Responses:
    best: Choice  # the highest payoff
    cheapest: Choice  # of those that tie with it; this is what the attacker sends
    stealthiest: Choice  # of the same, the least inspected


class Frontiers:
    """The frontiers of `rows`, where row i faces `attackers[owner[i]]`."""

    def __init__(
        self, rows: Rows, moves: Moves, attackers: Sequence[Attacker], owner: Ints | None = None
    ) -> None:
        count = rows.shape[0]
        self._rows, self._moves, self._attackers = rows, moves, attackers
        self._owner = np.zeros(count, int) if owner is None else owner
        self._first, self._stop = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self._cost = self._score = self._decay = np.empty(0)
        self._lowest = np.full(count, -np.inf)
        self._reach = np.full(count, _FIRST_DEPTH * moves.median_cost)
        self._search(np.ones(count, bool), deepening=False)

    @property
    def slack(self) -> float:
        return max(attacker.slack for attacker in self._attackers)

    @property
    def exact(self) -> bool:
        return all(attacker.exact for attacker in self._attackers)

    def evasions(self, curve: Curve) -> Evasions:
        responses = self.respond(curve)
        sent, least = responses.cheapest, curve(responses.stealthiest.score)
        edits = partial(self._edits, sent)
        return Evasions(sent.decay, curve(sent.score), least, self.exact, edits)

    def ceiling(self, curve: Curve) -> Floats:
        """A proven bound on each row's best payoff."""
        best = self.respond(curve).best
        found = best.decay * (1 - curve(best.score))
        if self.exact or self.slack:
            return found
        cheapest = self._moves.decay(self._moves.cost.min(keepdims=True))
        return np.maximum(found, cheapest * (1 - curve(self._lowest)))

    def respond(self, curve: Curve) -> Responses:
        while True:
            points, unsettled = _choose(
                self._first,
                self._stop,
                self._decay,
                self._score,
                self._lowest,
                self._moves.decay(self._reach),
                curve.thresholds,
                curve.heights,
            )
            if not unsettled.any():
                return Responses(*map(self._choice, points))
            self._reach[unsettled] *= 2
            self._search(unsettled, deepening=True)

    def _edits(self, sent: Choice) -> Edits:
        parts = []
        for index, attacker in enumerate(self._attackers):
            moving = np.flatnonzero(sent.moved & (self._owner == index))
            found = attacker.evade(self._rows[moving], sent.cost[moving])
            parts.append((moving[found.row], found.column, found.value))
        return Edits(*map(np.concatenate, zip(*parts, strict=True)))

    def _choice(self, point: Ints) -> Choice:
        return Choice(
            self._cost[point], self._decay[point], self._score[point], point > self._first
        )

    def _search(self, wanted: Bools, deepening: bool) -> None:
        for index, attacker in enumerate(self._attackers):
            own = np.flatnonzero(wanted & (self._owner == index))
            rows = self._rows if len(own) == len(wanted) else self._rows[own]
            found = attacker.frontiers(rows, self._reach[own])
            ends = np.cumsum(found.counts)
            self._stop[own] = len(self._cost) + ends
            self._first[own] = self._stop[own] - found.counts
            if deepening:  # spares a row that can never cross a step from going all the way
                self._lowest[own] = attacker.lowest(rows)
            complete = self._reach[own] >= self._moves.most_cost
            self._lowest[own[complete]] = found.score[ends[complete] - 1]
            self._cost = np.append(self._cost, found.cost)
            self._score = np.append(self._score, found.score)
            self._decay = np.append(self._decay, self._moves.decay(found.cost))


@kernel
def _choose(
    first: Ints,
    stop: Ints,
    decay: Floats,
    score: Floats,
    lowest: Floats,
    decay_at_reach: Floats,
    thresholds: Floats,
    heights: Floats,
) -> tuple[Ints, Bools]:
    """Each row's three choices, and whether a point beyond its reach could change them."""
    points, unsettled = np.empty((3, len(first)), np.int64), np.empty(len(first), np.bool_)
    payoffs = np.empty(len(score))
    for i in range(len(first)):
        step, best, last = len(thresholds), first[i], first[i]
        for point in range(first[i], stop[i]):
            while step and score[point] < thresholds[step - 1]:
                step -= 1
            payoffs[point], last = decay[point] * (1 - heights[step]), point
            if payoffs[point] > payoffs[best]:
                best = point
            if step == 0 or decay[point] * (1 - heights[0]) < payoffs[best] - TIE:
                break
        tied = payoffs[best] - TIE
        cheapest = first[i]
        while payoffs[cheapest] < tied:
            cheapest += 1
        while payoffs[last] < tied:
            last -= 1
        points[0, i], points[1, i], points[2, i] = best, cheapest, last

        reached = step
        while step and lowest[i] < thresholds[step - 1]:
            step -= 1
        unsettled[i] = step < reached and decay_at_reach[i] * (1 - heights[step]) >= tied
    return points, unsettled
