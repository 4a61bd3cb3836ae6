"""Best responses to any rising curve, from each row's frontier.

Against a curve that rises with the score, an attacker only wants a low score. A row's frontier
is its lowest score within each cost. It depends on neither the curve nor the budget, so it is
found once, and extended when some curve makes a deeper evasion worth a look.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from feint.attacks.evasions import TIE, Evasions, Points, spans
from feint.attacks.proofs import Goals, Proofs, Prover
from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.edits import Edits
from feint.game.moves import Moves
from feint.scores.rule import Curve

_FIRST_DEPTH = 4  # in changes of the median cost


class Attacker(Protocol):
    """Its points carry their edits, unless it is a `Retracer`. A heuristic may be a `Prover`."""

    slack: float  # how far it may overstate a payoff

    @property
    def exact(self) -> bool:
        """Whether every frontier so far is proven."""

    def frontiers(self, rows: Rows, reach: Floats) -> Points:
        """Each row's lowest score within every cost up to its `reach`."""

    def lowest(self, rows: Rows) -> Floats:
        """No evasion of a row scores less, at any cost."""


@runtime_checkable
class Retracer(Protocol):
    def evade(self, rows: Rows, cost: Floats) -> Edits:
        """The changes that take each row to the point of its frontier at `cost`."""


class Choice(NamedTuple):
    """One point of each row's frontier."""

    cost: Floats
    decay: Floats
    score: Floats
    moved: Bools
    point: Ints


@dataclass(frozen=True)
class Responses:
    best: Choice  # the highest payoff
    cheapest: Choice  # of those that tie with it; this is what the attacker sends
    stealthiest: Choice  # of the same, the least inspected


class Verification(NamedTuple):
    """What is proven of the responses to one curve."""

    missed: Floats  # the most by which each row's best payoff can exceed the one found
    exact: bool
    improved: bool  # whether the proofs found evasions that pay more than those known before


class Frontiers:
    """The frontiers of `rows`, where row i faces `attackers[owner[i]]`."""

    def __init__(
        self, rows: Rows, moves: Moves, attackers: Sequence[Attacker], owner: Ints | None = None
    ) -> None:
        count = rows.shape[0]
        self._rows, self._moves, self._attackers = rows, moves, attackers
        self._owner = np.zeros(count, int) if owner is None else owner
        # Row i's frontier runs from `_first[i]` to `_stop[i]` among the points.
        self._first, self._stop = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self._points, self._decay = Points(np.empty(0, int), np.empty(0), np.empty(0)), np.empty(0)
        self._lowest = np.full(count, -np.inf)  # that a deeper search could find
        depth = _FIRST_DEPTH if moves.threat.adaptive_share else 0.5  # nobody may ever ask
        self._reach = np.full(count, depth * moves.median_cost)
        self._search(np.arange(count), deepening=False)

    @property
    def slack(self) -> float:
        return max(attacker.slack for attacker in self._attackers)

    @property
    def exact(self) -> bool:
        """Whether the responses to every curve are exact. Those to one may be proven even so."""
        return all(attacker.exact for attacker in self._attackers)

    def under(self, moves: Moves) -> "Frontiers":
        """A copy with the evasions found so far, for moves that differ only in their decay."""
        other = copy.copy(self)
        other._moves, other._decay = moves, moves.decay(self._points.cost)
        other._first, other._stop = self._first.copy(), self._stop.copy()
        other._lowest, other._reach = self._lowest.copy(), self._reach.copy()
        if "_proofs" in vars(self):
            other._proofs = self._proofs.under(moves)
        return other

    def evasions(self, curve: Curve, prove: bool = True) -> Evasions:
        responses, exact = self.respond(curve), self.exact or curve.flat
        if prove and not exact:
            exact, responses = self.verify(curve).exact, self.respond(curve)
        sent, least = responses.cheapest, curve(responses.stealthiest.score)
        edits = partial(self._edits, sent, self._points)
        return Evasions(sent.decay, curve(sent.score), least, exact, edits, sent.score)

    def verify(self, curve: Curve) -> Verification:
        """Prove a heuristic's responses, or correct them, as far as the limit on effort allows."""
        before = payoff = self._payoffs(curve)
        if self.exact or self.slack:
            return Verification(np.zeros(len(payoff)), self.exact, False)
        proofs, effort = self._proofs, 0
        provers = any(isinstance(attacker, Prover) for attacker in self._attackers)
        ceiling = before.copy()
        doubted: Ints = np.arange(len(before))
        while True:
            goals, ceiling[doubted] = proofs.doubts(curve, doubted, self._of(doubted), payoff)
            doubted = goals.rows
            if self._prove(goals, effort):
                payoff = self._payoffs(curve)
            elif not (provers and (effort := proofs.raised(effort, len(doubted)))):
                missed = np.maximum(ceiling - payoff, 0)
                return Verification(missed, not len(doubted), bool((payoff > before + TIE).any()))

    def respond(self, curve: Curve) -> Responses:
        while True:
            points, unsettled = _choose(
                self._first,
                self._stop,
                self._decay,
                self._points.score,
                self._lowest,
                self._moves.decay(self._reach),
                curve.thresholds,
                curve.heights,
            )
            if not unsettled.any():
                return Responses(*map(self._choice, points))
            self._reach[unsettled] *= 2
            self._search(np.flatnonzero(unsettled), deepening=True)

    @cached_property
    def _proofs(self) -> Proofs:
        lowest = np.empty(len(self._first))
        for attacker, own, rows in self._by_attacker(np.arange(len(lowest))):
            lowest[own] = attacker.lowest(rows)
        return Proofs(self._moves, lowest)

    def _prove(self, goals: Goals, effort: int) -> bool:
        """Whether any of the goals was worth a try at this effort."""
        proofs, tried = self._proofs, False
        for index, attacker in enumerate(self._attackers):
            if not isinstance(attacker, Prover):
                continue
            for own in proofs.batches(goals.take(self._owner[goals.rows] == index), effort):
                rows, allowed = self._rows[own.rows], proofs.allowed(effort)
                proof = attacker.prove(rows, own.max_cost, own.target, allowed)
                proofs.record(own, proof, effort)
                if (proof.points.counts > 1).any():
                    self._merge(own.rows, proof.points)
                tried = True
        return tried

    def _payoffs(self, curve: Curve) -> Floats:
        best = self.respond(curve).best
        return best.decay * (1 - curve(best.score))

    def _edits(self, sent: Choice, points: Points) -> Edits:
        parts = []
        for attacker, moving, rows in self._by_attacker(np.flatnonzero(sent.moved)):
            if isinstance(attacker, Retracer):
                found: Edits | None = attacker.evade(rows, sent.cost[moving])
            else:
                found = points.take(np.ones_like(moving), sent.point[moving]).edits
            assert found is not None
            parts.append((moving, found))
        return Edits.joined(parts)

    def _choice(self, point: Ints) -> Choice:
        cost, score = self._points.cost[point], self._points.score[point]
        return Choice(cost, self._decay[point], score, point > self._first, point)

    def _by_attacker(self, wanted: Ints) -> Iterator[tuple[Attacker, Ints, Rows]]:
        for index, attacker in enumerate(self._attackers):
            if len(own := wanted[self._owner[wanted] == index]):
                yield attacker, own, self._rows if len(own) == len(self._owner) else self._rows[own]

    def _search(self, wanted: Ints, deepening: bool) -> None:
        for attacker, own, rows in self._by_attacker(wanted):
            found = attacker.frontiers(rows, self._reach[own])
            (self._merge if deepening and found.edits is not None else self._replace)(own, found)
            # This spares a row that can never cross a step from going all the way.
            if deepening and np.isneginf(self._lowest[own]).any():
                self._lowest[own] = attacker.lowest(rows)
            complete = own[self._reach[own] >= self._moves.most_cost]
            self._lowest[complete] = self._points.score[self._stop[complete] - 1]

    def _of(self, rows: Ints) -> Points:
        first, stop = self._first[rows], self._stop[rows]
        return self._points.take(stop - first, spans(first, stop))

    def _merge(self, rows: Ints, found: Points) -> None:
        """A heuristic may not find again what was found before."""
        both = Points.join([self._of(rows), found])
        self._replace(rows, both.undominated(np.tile(np.arange(len(rows)), 2).repeat(both.counts)))

    def _replace(self, rows: Ints, found: Points) -> None:
        self._stop[rows] = self._first[rows]
        counts = self._stop - self._first
        if counts.sum() < 0.8 * len(self._decay):  # the rest have been replaced
            kept = spans(self._first, self._stop)
            self._points, self._decay = self._points.take(counts, kept), self._decay[kept]
            self._stop = np.cumsum(counts)
            self._first = self._stop - counts
        self._stop[rows] = len(self._decay) + np.cumsum(found.counts)
        self._first[rows] = self._stop[rows] - found.counts
        self._points = Points.join([self._points, found])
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
