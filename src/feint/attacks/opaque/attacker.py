"""The attacker of any model: exact where it can try every evasion, and otherwise a search."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from feint.attacks.evasions import COST_ROUNDING, Points
from feint.attacks.opaque.search import Options, Search
from feint.core.progress import track
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.schema import Kind
from feint.game.moves import Moves

if TYPE_CHECKING:  # it imports scikit-learn
    from feint.scores.models.opaque import OpaqueScore

MOST_EVASIONS = 5000  # that are enumerated for one row
_MANY_CHANGES, _FEW_CHANGES = 512, 48  # past the first, a row tries only the second of them
_ANCHORS = 3
_SETS_PER_BATCH = 1 << 19


class OpaqueAttacker:
    slack = 0.0

    def __init__(self, score: "OpaqueScore", moves: Moves) -> None:
        self._score, self._moves, self._schema = score, moves, score.schema
        levels, schema = score.levels, score.schema
        tried = levels.reachable & moves.mutable[levels.column]
        self._columns, self._values = levels.column[tried], levels.typical[tried]
        # No grid holds every value of a number.
        ranges = moves.mutable & (schema.kinds == Kind.NUMBER) & (schema.low < schema.high)
        self.exact = not (ranges.any() and moves.most_changes)
        self._enumerable = self._deepest_enumeration()

    def frontiers(self, rows: Rows, reach: Floats) -> Points:
        """The lowest score found for each row within every cost up to its `reach`."""
        moves, reach = self._moves, reach * COST_ROUNDING
        cheapest = np.sort(moves.cost[moves.mutable])[: moves.most_changes].cumsum()
        depth = int(np.searchsorted(cheapest, reach.max(initial=0), "right"))
        whole = depth <= self._enumerable
        self.exact &= whole
        changes = (self._columns, self._values) if whole else self._promising
        size = _SETS_PER_BATCH // (MOST_EVASIONS if whole else 1024)
        found = []
        for first in track(range(0, max(rows.shape[0], 1), size), "Searching for evasions"):
            own = slice(first, first + size)
            options = Options.of(rows[own], *changes, self._schema, moves)
            search = Search(self._score, options, reach[own], moves.most_changes)
            if whole:
                search.every(search.standing, depth)
            else:
                self._search(search, options, depth)
            found.append(search.points())
        return Points.join(found)

    def lowest(self, rows: Rows) -> Floats:
        return np.full(rows.shape[0], self._score.least)

    def _search(self, search: Search, options: Options, depth: int) -> None:
        singles = search.every(search.standing, 1)
        stalled, standing = search.beam(singles), search.standing.score
        unmoved = np.bincount(
            singles.owner, singles.score == standing[singles.owner], len(standing)
        )
        flat = stalled | (2 * unmoved > np.diff(options.start))
        if flat.any():
            search.every(singles.take(flat[singles.owner]), min(depth, self._enumerable) - 1)
            for anchor in self._anchors:
                search.retreat(*_toward(anchor, options, flat))

    def _deepest_enumeration(self) -> int:
        """The most changes of which a row has no more than `MOST_EVASIONS` sets."""
        ways = np.bincount(self._columns)
        sets = np.append(1.0, np.zeros(min(self._moves.most_changes, 32)))  # by their size
        if ways.sum() > 4 * MOST_EVASIONS:
            return 0
        for count in ways[ways > 1] - 1:
            sets[1:] = np.minimum(sets[1:] + count * sets[:-1], 2 * MOST_EVASIONS)
        within = int((sets.cumsum() <= MOST_EVASIONS).sum()) - 1
        return self._moves.most_changes if within == len(sets) - 1 else within

    @cached_property
    def _anchors(self) -> Floats:
        """Rows to head for: the usual one, and the probes that score least."""
        order = np.argsort(self._score.probe_scores[1:], kind="stable") + 1
        return self._score.probes[np.append(0, order[: _ANCHORS - 1])].toarray()

    @cached_property
    def _promising(self) -> tuple[Ints, Floats]:
        """Of very many changes, such as new words, those that lower a high probe's score most."""
        columns, values, moves = self._columns, self._values, self._moves
        flags = self._schema.kinds == Kind.FLAG
        if (~flags[columns] | (values != 0)).sum() <= _MANY_CHANGES:
            return columns, values
        scores = self._score.probe_scores
        bases = np.argsort(scores, kind="stable")[[len(scores) // 2, -1]]
        options = Options.of(self._score.probes[bases], columns, values, self._schema, moves)
        each = np.arange(len(options.row) - 1)
        owner, column, value = options.row[each], options.column[each], options.value[each]
        rise = options.scores(self._score, owner, each[:, None]) - scores[bases][owner]
        order = np.argsort(rise / np.maximum(options.cost[each], 1e-9), kind="stable")
        order = order[~flags[column[order]] | (value[order] != 0)]  # any flag may be cleared anyway
        best = [order[owner[order] == k][: _FEW_CHANGES // 2] for k in range(len(bases))]
        others = order[~flags[column[order]]]
        first_of_column = np.sort(np.unique(column[others], return_index=True)[1])
        kept = np.concatenate([*best, others[first_of_column[:_MANY_CHANGES]]])
        usual = np.flatnonzero(~flags[columns] & (values == self._anchors[0][columns]))
        usual = usual[np.isin(columns[usual], column[kept])]
        pairs = np.append(column[kept], columns[usual]), np.append(value[kept], values[usual])
        distinct = np.unique(np.nan_to_num(pairs, nan=np.inf), return_index=True, axis=1)[1]
        return pairs[0][distinct], pairs[1][distinct]


def _toward(anchor: Floats, options: Options, wanted: Bools) -> tuple[Ints, Ints]:
    """Each wanted row, and all its options that give a cell the anchor's value."""
    target = anchor[options.column]
    same = (options.value == target) | (np.isnan(options.value) & np.isnan(target))
    taken = np.flatnonzero(same & np.append(wanted, False)[options.row])
    owner, first, which = np.unique(options.row[taken], return_index=True, return_inverse=True)
    place = np.arange(len(taken)) - first[which]
    chosen = np.full((len(owner), place.max(initial=0) + 1), -1)
    chosen[which, place] = taken
    return owner, chosen
