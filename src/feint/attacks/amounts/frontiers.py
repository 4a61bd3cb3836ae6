"""Best responses of an attacker who may also send less, or send the amount in pieces."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from feint.attacks.amounts import choosing
from feint.attacks.amounts.bands import NO_TERM, bands_of
from feint.attacks.evasions import TIE, Evasions, Payments, Points, spans
from feint.attacks.frontiers import Attacker, Choice, Frontiers, Responses, Variants, Verification
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.edits import Edits
from feint.game.game import amounts_of
from feint.game.moves import Moves
from feint.scores.rule import Curve, Score


class AmountFrontiers(Frontiers):
    """A frontier of the other columns for each band of a row's sizes, searched once it could pay.

    Row i faces `scores[owner[i]]`, whose attacker takes the amount as locked.
    """

    def __init__(
        self,
        rows: Rows,
        moves: Moves,
        scores: Sequence[Score],
        attackers: Sequence[Attacker],
        owner: Ints,
    ) -> None:
        assert moves.amount is not None
        self._column, amounts = moves.amount, amounts_of(rows, moves.amount)
        members = [np.flatnonzero(owner == index) for index in range(len(scores))]
        sides = zip(scores, attackers, members, strict=True)
        found = [bands_of(score, attacker, moves, amounts[own]) for score, attacker, own in sides]
        self._bands = choosing.BandTable.of(amounts, members, found)
        self._row = np.arange(len(amounts)).repeat(np.diff(self._bands.start))
        self._complete = all(bands.complete for bands in found)
        self._flat = all(bands.term is NO_TERM for bands in found)
        self._price_pieces(moves)
        super().__init__(rows, moves, attackers, owner[self._row], self._bands.start[:-1])

    @property
    def exact(self) -> bool:
        return self._complete and super().exact

    def under(self, moves: Moves) -> Self:
        other = super().under(moves)
        other._price_pieces(moves)
        return other

    def evasions(self, curve: Curve, prove: bool = True) -> Evasions:
        found = super().evasions(curve, prove)
        responses = self.respond(curve)
        payments, stealthy = responses.cheapest.payments, responses.stealthiest.payments
        assert payments is not None
        assert stealthy is not None
        return replace(
            found,
            decay=found.decay / payments.share,
            least_probability=found.least_probability * stealthy.share,
            payments=payments,
        )

    def verify(self, curve: Curve) -> Verification:
        if self._complete and (self.exact or self.slack or self._provers or self._flat):
            return super().verify(curve)
        # A size that was not tried, or a change at a smaller size, may reach the lowest step.
        missed = np.where(self._bands.amount > 0, 1 - curve.heights[0] - self._payoffs(curve), 0)
        return Verification(missed, bool((missed <= TIE).all()), False)

    def _choose(self, curve: Curve) -> tuple[Callable[[int], Choice], Bools]:
        pieces = self._split_decay, self._moves.decay.exponential, self._ceiling
        stakes = choosing.Stakes(curve.thresholds, curve.heights, *pieces)
        first, cost = self._first, self._points.cost
        picks, unsettled = choosing.choose(self._bands, self._searched(), stakes)

        def choice(which: int) -> Choice:
            own = picks[:, which]
            point, band = own["point"], own["band"]
            sent = Payments(own["size"].copy(), own["pieces"].copy(), own["share"].copy())
            decay, score = sent.share * own["decay"], own["score"].copy()
            return Choice(cost[point], decay, score, point > first[band], point, band, sent)

        return choice, unsettled

    def _extend(self, unsettled: Bools, responses: Responses, curve: Curve) -> None:
        searched_before = self._first < self._stop
        deeper = np.flatnonzero(unsettled & searched_before)
        self._reach[deeper] = np.maximum(self._reach[deeper], self._moves.median_cost / 2)
        self._deepen(deeper)
        self._open(np.flatnonzero(unsettled & ~searched_before), responses.best, curve)

    def _open(self, bands: Ints, best: Choice, curve: Curve) -> None:
        """Search new bands. What a smaller size gives up often leaves too little for any change."""
        payoff = (best.decay * (1 - curve(best.score)))[self._row[bands]] - 2 * TIE
        needed = np.clip(payoff / (self._ceiling[bands] * (1 - curve.heights[0])), 0, 1)
        worthwhile = np.minimum(self._moves.decay.cost_keeping(needed), self._moves.median_cost)
        self._reach[bands] = np.minimum(self._reach[bands], worthwhile)
        self._search(bands, deepening=False)

    def _price_pieces(self, moves: Moves) -> None:
        threat, table = moves.threat, self._bands
        self._split_decay = moves.decay(
            threat.split_cost * np.arange(threat.max_split, dtype=float)
        )
        self._ceiling = choosing.ceilings(table.most, table.amount[self._row], self._split_decay)

    def _rows_of(self, frontiers: Ints) -> Rows:
        row, size = self._row[frontiers], self._bands.most[frontiers]
        return self._resized(size, row).of_rows(self._rows[row])

    def _edits(self, sent: Choice, points: Points, curve: Curve) -> Edits:
        assert sent.payments is not None
        every = np.arange(len(sent.point))
        parts = super()._edits(sent, points, curve), self._resized(sent.payments.size, every)
        return Edits.joined((every, part) for part in parts)

    def _resized(self, size: Floats, row: Ints) -> Edits:
        lowered = np.flatnonzero(size < self._bands.amount[row])
        return Edits(lowered, np.full(len(lowered), self._column), size[lowered])

    def _variants(self) -> Variants:
        table, split_decay = self._bands, self._split_decay
        if not self._moves.decay.exponential:  # pieces then cost less after other changes
            split_decay = np.ones_like(split_decay)
        band = np.flatnonzero((self._first < self._stop) & (table.most > 0))
        # Where anything is proven, the terms are constant between their tops.
        first, last = table.first_part[band], table.last_part[band]
        band, part = band.repeat(last + 1 - first), spans(first, last + 1)
        size = np.minimum(table.top[part], table.most[band])
        shift = table.constant[part] - table.constant[table.last_part[band]]
        row = self._row[band]
        return Variants(band, row, choosing.ceilings(size, table.amount[row], split_decay), shift)
