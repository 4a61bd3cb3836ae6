"""Best responses to any rising curve, from each row's frontier.

Against a curve that rises with the score, an attacker only wants a low score. A row's frontier
is its lowest score within each cost. It depends on neither the curve nor the budget, so it is
found once, and extended when some curve makes a deeper evasion worth a look.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from feint.attacks.choosing import Searched, choose
from feint.attacks.evasions import TIE, Evasions, Payments, Points, spans
from feint.attacks.proofs import Goals, Proofs, Prover
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.edits import Edits
from feint.game.moves import Moves
from feint.scores.rule import Curve

_FIRST_DEPTH = 4  # in changes of the median cost


class Attacker(Protocol):
    """Its points carry their edits, unless it is a `Retracer`. A heuristic may be a `Prover`.

    One whose search is dear may give `cheapest`, the least cost of any change that alters its
    score. It is then asked for a search only of the rows that some curve tempts.
    """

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
    def evade(self, rows: Rows, cost: Floats, under: Floats | None = None) -> Edits:
        """The changes that take each row to the point of its frontier at `cost`.

        Free changes may stop as soon as the row's score is `under` its entry.
        """


class Choice(NamedTuple):
    """One point of each row's frontier."""

    cost: Floats
    decay: Floats  # the share of the row's value that is kept, of which an amount sent is a factor
    score: Floats
    moved: Bools
    point: Ints
    frontier: Ints  # that the point is on, where a row has several
    payments: Payments | None = None


@dataclass(frozen=True)
class Responses:
    choice: Callable[[int], Choice]  # gathers one of the three, as most callers need only the best
    settled: bool  # whether no further search could change them

    @cached_property
    def best(self) -> Choice:
        """The highest payoff."""
        return self.choice(0)

    @cached_property
    def cheapest(self) -> Choice:
        """Of those that tie with the best. This is what the attacker sends."""
        return self.choice(1)

    @cached_property
    def stealthiest(self) -> Choice:
        """Of the same, the least inspected."""
        return self.choice(2)


class Variants(NamedTuple):
    """The ways to send the points of some frontiers: with an amount, at each of its sizes."""

    frontier: Ints
    row: Ints
    scale: Floats  # the most of the row's value that is kept, before the cost of any change
    shift: Floats  # of the frontier's scores


class Verification(NamedTuple):
    """What is proven of the responses to one curve."""

    missed: Floats  # the most by which each row's best payoff can exceed the one found
    exact: bool
    improved: bool  # whether the proofs found evasions that pay more than those known before


class Frontiers:
    """The frontiers of `rows`, where row i faces `attackers[owner[i]]`."""

    def __init__(
        self,
        rows: Rows,
        moves: Moves,
        attackers: Sequence[Attacker],
        owner: Ints | None = None,
        wanted: Ints | None = None,
    ) -> None:
        """Only the `wanted` frontiers are searched at first: by default, all."""
        self._rows, self._moves, self._attackers = rows, moves, attackers
        self._provers = any(isinstance(attacker, Prover) for attacker in attackers)
        self._owner = np.zeros(rows.shape[0], int) if owner is None else owner
        count = len(self._owner)
        # Row i's frontier runs from `_first[i]` to `_stop[i]` among the points.
        self._first, self._stop = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self._points, self._decay = Points(np.empty(0, int), np.empty(0), np.empty(0)), np.empty(0)
        self._lowest = np.full(count, -np.inf)  # that a deeper search could find
        self._most_cost = moves.most_cost_of(rows)
        depth = _FIRST_DEPTH if moves.threat.adaptive_share else 0.5  # nobody may ever ask
        reach = depth * moves.median_cost
        cheapest = min(getattr(attacker, "cheapest", 0.0) for attacker in attackers)
        self._deferred = reach if cheapest > 0 else 0.0  # the reach of a search that is put off
        self._reach = np.full(count, min(reach, cheapest * (1 - 1e-9)) if cheapest > 0 else reach)
        self._decay_at_reach = np.ones(count)
        self._search(np.arange(count) if wanted is None else wanted, deepening=False)

    @property
    def slack(self) -> float:
        return max(attacker.slack for attacker in self._attackers)

    @property
    def exact(self) -> bool:
        """Whether the responses to every curve are exact. Those to one may be proven even so."""
        return all(attacker.exact for attacker in self._attackers)

    def under(self, moves: Moves) -> Self:
        """A copy with the evasions found so far, for moves that differ only in their decay."""
        other = copy.copy(self)
        other._moves, other._lowest, other._reach = moves, self._lowest.copy(), self._reach.copy()
        other._decay_at_reach = moves.decay(self._reach)
        if moves.decay != self._moves.decay:
            other._decay = moves.decay(self._points.cost)
        if "_proofs" in vars(self):
            other._proofs = self._proofs.under(moves)
        return other

    def evasions(self, curve: Curve, prove: bool = True) -> Evasions:
        responses, exact = self.respond(curve), self.exact or curve.flat
        if prove and not exact:
            exact, responses = self.verify(curve).exact, self.respond(curve)
        sent, least = responses.cheapest, curve(responses.stealthiest.score)
        edits = partial(self._edits, sent, self._points, curve)
        return Evasions(sent.decay, curve(sent.score), least, exact, edits, sent.score)

    def verify(self, curve: Curve) -> Verification:
        """Prove a heuristic's responses, or correct them, as far as the limit on effort allows."""
        before = payoff = self._payoffs(curve)
        if self.exact or self.slack:
            return Verification(np.zeros(len(payoff)), self.exact, False)
        proofs, effort = self._proofs, 0
        frontier, row, scale, shift = self._variants()
        ceiling = np.zeros(len(row))
        doubted = np.flatnonzero(
            (scale > 0) & (scale * (1 - curve.heights[0]) >= payoff[row] - TIE)
        )
        while True:
            # What a variant must pay by itself to tie with its row's best.
            needed = (payoff[row[doubted]] - TIE * (1 - scale[doubted])) / scale[doubted]
            own, found = frontier[doubted], self._of(frontier[doubted], edits=False)
            goals, unproven, hoped = proofs.doubts(curve, own, shift[doubted], found, needed)
            ceiling[doubted], doubted = hoped, doubted[unproven]
            if self._prove(goals, effort):
                payoff = self._payoffs(curve)
            elif not (self._provers and (effort := proofs.raised(effort, len(goals.rows)))):
                missed = np.zeros(len(payoff))
                np.maximum.at(missed, row, scale * ceiling - payoff[row])
                return Verification(missed, not len(doubted), bool((payoff > before + TIE).any()))

    def respond(self, curve: Curve, searches: float = math.inf) -> Responses:
        """After at most so many rounds of search. Until they settle, they may pay too little."""
        while True:
            choice, unsettled = self._choose(curve)
            responses = Responses(choice, settled=not unsettled.any())
            if responses.settled or not searches:
                return responses
            self._extend(unsettled, responses, curve)
            searches -= 1

    def _choose(self, curve: Curve) -> tuple[Callable[[int], Choice], Bools]:
        """From the points so far, and the frontiers whose search could change the choices."""
        searched, cost = self._searched(), self._points.cost
        points, unsettled = choose(searched, curve)

        def choice(which: int) -> Choice:
            point, each = points[which], np.arange(len(unsettled))
            decay, score = searched.decay[point], searched.score[point]
            return Choice(cost[point], decay, score, point > searched.first, point, each)

        return choice, unsettled

    def _searched(self) -> Searched:
        points, bounds = (self._decay, self._points.score), (self._lowest, self._decay_at_reach)
        return Searched(self._first, self._stop, *points, *bounds)

    def _extend(self, unsettled: Bools, responses: Responses, curve: Curve) -> None:
        self._deepen(np.flatnonzero(unsettled))

    def _deepen(self, wanted: Ints) -> None:
        self._reach[wanted] = np.maximum(2 * self._reach[wanted], self._deferred)
        self._search(wanted, deepening=True)

    def _variants(self) -> Variants:
        each = np.arange(len(self._first))
        return Variants(each, each, np.ones(len(each)), np.zeros(len(each)))

    def _rows_of(self, frontiers: Ints) -> Rows:
        """The row from which each of these frontiers starts."""
        return self._rows if len(frontiers) == len(self._owner) else self._rows[frontiers]

    @cached_property
    def _proofs(self) -> Proofs:
        lowest = np.full(len(self._first), -np.inf)
        for attacker, own, rows in self._by_attacker(np.flatnonzero(self._first < self._stop)):
            lowest[own] = attacker.lowest(rows)
        return Proofs(self._moves, lowest, self._most_cost)

    def _prove(self, goals: Goals, effort: int) -> bool:
        """Whether any of the goals was worth a try at this effort."""
        proofs, tried = self._proofs, False
        for index, attacker in enumerate(self._attackers):
            if not isinstance(attacker, Prover):
                continue
            for own in proofs.batches(goals.take(self._owner[goals.rows] == index), effort):
                rows, allowed = self._rows_of(own.rows), proofs.allowed(effort)
                proof = attacker.prove(rows, own.max_cost, own.target, allowed)
                proofs.record(own, proof, effort)
                if (proof.points.counts > 1).any():
                    self._merge(own.rows, proof.points)
                tried = True
        return tried

    def _payoffs(self, curve: Curve) -> Floats:
        best = self.respond(curve).best
        return best.decay * (1 - curve(best.score))

    def _edits(self, sent: Choice, points: Points, curve: Curve) -> Edits:
        above = np.append(curve.thresholds, np.inf)
        under = above[np.searchsorted(curve.thresholds, sent.score, "right")]
        under += points.score[sent.point] - sent.score  # what a smaller amount takes off
        parts = []
        for attacker, own, rows in self._by_attacker(sent.frontier[sent.moved]):
            moving = np.searchsorted(sent.frontier, own)
            if isinstance(attacker, Retracer):
                found: Edits | None = attacker.evade(rows, sent.cost[moving], under[moving])
            else:
                found = points.take(np.ones_like(moving), sent.point[moving]).edits
            assert found is not None
            parts.append((moving, found))
        return Edits.joined(parts)

    def _by_attacker(self, wanted: Ints) -> Iterator[tuple[Attacker, Ints, Rows]]:
        for index, attacker in enumerate(self._attackers):
            if len(own := wanted[self._owner[wanted] == index]):
                yield attacker, own, self._rows_of(own)

    def _search(self, wanted: Ints, deepening: bool) -> None:
        self._decay_at_reach[wanted] = self._moves.decay(self._reach[wanted])
        for attacker, own, rows in self._by_attacker(wanted):
            found = attacker.frontiers(rows, self._reach[own])
            (self._merge if deepening and found.edits is not None else self._replace)(own, found)
            # This spares a row that can never cross a step from going all the way.
            if (deepening or self._deferred) and np.isneginf(self._lowest[own]).any():
                self._lowest[own] = attacker.lowest(rows)
            complete = own[self._reach[own] >= self._most_cost]
            self._lowest[complete] = self._points.score[self._stop[complete] - 1]

    def _of(self, rows: Ints, edits: bool = True) -> Points:
        first, stop = self._first[rows], self._stop[rows]
        points = self._points if edits else self._points._replace(edits=None)
        return points.take(stop - first, spans(first, stop))

    def _merge(self, rows: Ints, found: Points) -> None:
        """A heuristic may not find again what was found before."""
        both = Points.join([self._of(rows), found])
        self._replace(rows, both.undominated(np.tile(np.arange(len(rows)), 2).repeat(both.counts)))

    def _replace(self, rows: Ints, found: Points) -> None:
        # Earlier responses, and copies under another decay, still hold the old arrays.
        self._first, self._stop = self._first.copy(), self._stop.copy()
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
