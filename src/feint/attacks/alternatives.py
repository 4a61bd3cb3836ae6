"""What lowers an additive score, besides changing one column at a fixed cost.

Each class offers every row some alternatives, of which an evasion takes at most one. Different
instances touch different cells, so their gains add up.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from feint.core.errors import InputError, listed
from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.decimals import round_values
from feint.data.edits import Edits
from feint.game.joint import JointMove, overlaps
from feint.game.moves import Moves
from feint.scores.additive import AdditiveScore

_MOST_VALUES, _GRID = 256, 64  # of a smooth term: all that are tried, or else a grid of so many
_MOST_SETS = 1 << 16  # of moves that overlap in a chain, but not with each other
_CELLS_AT_ONCE = 1 << 21
_ROUNDING = 1e-9


class Offers(NamedTuple):
    """With a row for each row, and a column for each alternative."""

    cost: Floats
    gain: Floats  # the drop in the score
    changes: Ints  # that each alternative counts as


class Alternatives(Protocol):
    """`cells` are rows in CSC form, which makes single columns cheap to read."""

    def offers(self, cells: Rows) -> Offers: ...

    def edits(self, cells: Rows, taken: Ints, spare: Floats) -> Edits:
        """Each row takes one alternative, of whose gain it may give up less than `spare`."""


class Distances:
    """The values worth giving a number whose cost grows with the distance: its levels' ends."""

    def __init__(self, score: AdditiveScore, moves: Moves, column: int) -> None:
        self._score, self._moves, self._column = score, moves, column
        levels, schema = score.levels, score.schema
        own = np.arange(levels.start[column], levels.start[column + 1] - 1)
        low, high, decimals = schema.low[column], schema.high[column], moves.decimals[column]
        bottom = np.nextafter(np.append(-np.inf, levels.top[own[:-1]]), np.inf)
        ends = np.maximum(bottom, low), np.minimum(levels.top[own], high)
        least, most, usual = round_values(*ends, np.full(len(own), decimals))
        values, self.exact = np.append(least[usual], most[usual]), True
        if (self._terms(least[usual]) != self._terms(most[usual])).any():
            # Each step along a slope gains more, so no list of ends is enough.
            count = np.ceil((high - low) * 10.0**decimals) + 1
            self.exact = bool(count <= _MOST_VALUES)
            grid = np.linspace(low, high, 2 * int(count) if self.exact else _GRID).round(decimals)
            values = np.append(values, grid[(low <= grid) & (grid <= high)])
        values = np.unique(values)
        self._values = values[score.takes(np.full(len(values), column, np.int32), values)]

    def offers(self, cells: Rows) -> Offers:
        old = cells[:, [self._column]].toarray()
        cost = self._moves.cost_alone(np.array(self._column), old, self._values)
        gain = self._terms(old.ravel())[:, None] - self._terms(self._values)
        return Offers(cost, np.where(np.isfinite(cost), gain, 0.0), np.ones(cost.shape[1], int))

    def edits(self, cells: Rows, taken: Ints, spare: Floats) -> Edits:
        return Edits(np.arange(len(taken)), np.full(len(taken), self._column), self._values[taken])

    def _terms(self, values: Floats) -> Floats:
        return self._score.terms(np.full(len(values), self._column, np.int32), values)


class MoveSets:
    """Of moves that overlaps link, the best set without one, for each total cost and size."""

    def __init__(self, score: AdditiveScore, moves: Moves, linked: Sequence[JointMove]) -> None:
        self._score, self._moves, self._linked = score, moves, linked
        self._totals = [self._outcome_totals(move) for move in linked]
        sets = _sets_without_overlap(linked)
        kinds = np.column_stack([sets @ [move.cost for move in linked], sets.sum(axis=1)])
        kinds, kind = np.unique(kinds, axis=0, return_inverse=True)
        order = np.argsort(kind.ravel(), kind="stable")
        self._sets, self._cost, self._changes = sets[order], kinds[:, 0], kinds[:, 1].astype(int)
        self._start = np.searchsorted(kind.ravel()[order], np.arange(len(kinds) + 1))

    @classmethod
    def all_of(cls, score: AdditiveScore, moves: Moves) -> list["MoveSets"]:
        if not moves.joint:
            return []
        count, part = connected_components(sp.csr_array(overlaps(moves.joint)), directed=False)
        linked = ([moves.joint[k] for k in np.flatnonzero(part == own)] for own in range(count))
        return [cls(score, moves, own) for own in linked]

    def offers(self, cells: Rows) -> Offers:
        gains = self._best_outcomes(cells)[0]
        best = [
            np.maximum.reduceat(gains[own] @ self._sets.T, self._start[:-1], axis=1)
            for own in _batches(len(gains), len(self._sets))
        ]
        gain = np.concatenate(best)
        return Offers(np.broadcast_to(self._cost, gain.shape), gain, self._changes)

    def edits(self, cells: Rows, taken: Ints, spare: Floats) -> Edits:
        gains, outcome = self._best_outcomes(cells)
        made = np.zeros(gains.shape, bool)
        for kind in np.unique(taken):
            sets = self._sets[self._start[kind] : self._start[kind + 1]]
            rows = np.flatnonzero(taken == kind)
            for own in _batches(len(rows), len(sets)):
                made[rows[own]] = sets[(gains[rows[own]] @ sets.T).argmax(axis=1)]
        parts = []
        for k, move in enumerate(self._linked):
            rows = np.flatnonzero(made[:, k] & (gains[:, k] > 0))
            parts.append((rows, move.edits(cells, rows, outcome[rows, k])))
        return Edits.joined(parts)

    def _best_outcomes(self, cells: Rows) -> tuple[Floats, Ints]:
        """What each move gains for each row, or 0, and by which of its outcomes."""
        count = cells.shape[0]
        gains, best = (
            np.empty((count, len(self._linked))),
            np.empty((count, len(self._linked)), int),
        )
        for k, (move, totals) in enumerate(zip(self._linked, self._totals, strict=True)):
            best[:, k], least = totals.argmin(), np.full(count, totals.min())
            for own in _batches(count, len(totals)) if len(self._moves.restricted(move)) else ():
                allowed = self._moves.open_outcomes(move, cells[own], move.outcomes)
                open_totals = np.where(allowed, totals, np.inf)
                best[own, k], least[own] = open_totals.argmin(axis=1), open_totals.min(axis=1)
            gains[:, k] = self._sums(cells[:, move.columns], move) - least
        return np.where(gains > _ROUNDING, gains, 0.0), best

    def _outcome_totals(self, move: JointMove) -> Floats:
        """Infinite for an outcome that the model cannot score."""
        outcomes, score = move.outcomes, self._score
        columns = move.columns.astype(np.int32)
        refused_zero = ~score.takes(columns, np.zeros(len(columns)))
        refused = ~score.takes(columns[outcomes.indices], outcomes.data)
        row = np.arange(outcomes.shape[0]).repeat(np.diff(outcomes.indptr))
        faults = np.bincount(row, 1.0 * refused - refused_zero[outcomes.indices], outcomes.shape[0])
        return np.where(faults + refused_zero.sum() > 0, np.inf, self._sums(outcomes, move))

    def _sums(self, part: Rows, move: JointMove) -> Floats:
        """Of the terms of each row of a table that has only the move's columns."""
        stored = part.tocoo()
        terms = self._score.terms(move.columns[stored.col].astype(np.int32), stored.data)
        return np.bincount(stored.row, terms, part.shape[0]).astype(np.float64)


class FreePadding:
    """Adding every word that lowers the score, which may be thousands, as one alternative."""

    def __init__(self, words: Ints, zero_gain: Floats) -> None:
        self._words = words[np.argsort(-zero_gain[words], kind="stable")]
        self._gain = zero_gain[self._words]

    def offers(self, cells: Rows) -> Offers:
        gain = self._gain.sum() - (cells[:, self._words] != 0) @ self._gain
        gain = np.where(gain > _ROUNDING, gain, 0.0)[:, None]
        return Offers(np.zeros(gain.shape), gain, np.ones(1, int))

    def edits(self, cells: Rows, taken: Ints, spare: Floats) -> Edits:
        own, wanted = cells[:, self._words].tocsr(), self.offers(cells).gain[:, 0] - spare
        parts = own.indptr.astype(np.int64), own.indices.astype(np.int32)
        row, place = _first_absent(*parts, self._gain, wanted + _ROUNDING)
        return Edits(row, self._words[place], np.ones(len(row)))


@kernel
def _first_absent(indptr: Ints, indices: Ints, gain: Floats, wanted: Floats) -> tuple[Ints, Ints]:
    """For each row, the first places that it lacks, until their gains add up to what it wants."""
    rows, places = [0 for _ in range(0)], [0 for _ in range(0)]
    stored_in = np.full(len(gain), -1)
    for i in range(len(wanted)):
        for place in indices[indptr[i] : indptr[i + 1]]:
            stored_in[place] = i
        gained = 0.0
        for place in range(len(gain)):
            if gained > wanted[i]:
                break
            if stored_in[place] != i:
                rows.append(i)
                places.append(place)
                gained += gain[place]
    return np.array(rows), np.array(places)


def _sets_without_overlap(linked: Sequence[JointMove]) -> Bools:
    """A row for each, but the empty one."""
    sets = np.zeros((1, len(linked)), bool)
    for k, rivals in enumerate(overlaps(linked)):
        grown = sets[~sets[:, rivals].any(axis=1)]
        grown[:, k] = True
        sets = np.vstack([sets, grown])
        if len(sets) > _MOST_SETS:
            raise InputError(
                f"The moves {listed(move.name for move in linked)} overlap in a chain, and combine "
                f"in more than {_MOST_SETS:,} ways. Merge some, or let fewer share columns."
            )
    return sets[1:]


def _batches(rows: int, width: int) -> list[slice]:
    size = max(1, _CELLS_AT_ONCE // width)
    return [slice(*ends) for ends in pairwise([*range(0, max(rows, 1), size), rows])]
