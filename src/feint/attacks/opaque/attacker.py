"""The attacker of any model: exact where it can try every evasion, and otherwise a search."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from feint.attacks.evasions import COST_ROUNDING, Points
from feint.attacks.opaque.options import Options, all_changes, flags_among
from feint.attacks.opaque.search import Search
from feint.core.progress import track
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.levels import Levels
from feint.data.schema import Kind
from feint.game.joint import overlaps
from feint.game.moves import Moves
from feint.scores.rule import Score

if TYPE_CHECKING:  # it imports scikit-learn
    from feint.scores.models.opaque import OpaqueScore

MOST_EVASIONS = 5000  # that are enumerated for one row
_MANY_CHANGES, _FEW_CHANGES = 512, 48  # past the first, a row tries only the second of them
_ANCHORS = 3
_SETS_PER_BATCH = 1 << 19


class Enumeration:
    """Every set of moves, and of changes to the levels' typical values."""

    def __init__(self, score: Score, levels: Levels, moves: Moves) -> None:
        self._score, self._moves = score, moves
        self.changes = all_changes(levels, moves)
        cheapest = np.append(moves.cheapest[moves.alone], [move.cost for move in moves.joint])
        self._least_cost = np.sort(cheapest)[: moves.most_changes].cumsum()

    def depth(self, cost: float) -> int:
        """No evasion within this cost makes more changes."""
        return int(np.searchsorted(self._least_cost, cost * COST_ROUNDING, "right"))

    def count(self, cost: float) -> float:
        """About how many evasions a row has within this cost. Distances make them endless."""
        depth = self.depth(cost)
        return math.inf if depth and self._moves.per_unit.any() else self.sets_within(depth)

    def sets_within(self, depth: int) -> float:
        """How many sets a row has of no more than so many changes."""
        return float(self._sets[: depth + 1].sum())

    def frontiers(self, rows: Rows, reach: Floats) -> Points:
        """Each row's lowest score within every cost up to its `reach`."""
        depth = self.depth(reach.max(initial=0))

        def explore(search: Search, _: Options) -> None:
            search.every(search.standing, depth)

        return _searched(
            self._score, self._moves, self.changes, rows, reach, MOST_EVASIONS, explore
        )

    @cached_property
    def _sets(self) -> Floats:
        """By their size. Far too many count as infinitely many."""
        ways = np.bincount(self.changes[0], minlength=len(self._moves.cost))
        ways[: len(self._moves.cost)] -= 1  # for the cell's own value
        if ways[ways > 0].sum() > 2 * MOST_EVASIONS:
            return np.array([1.0, np.inf])
        sets = np.append(1.0, np.zeros(min(self._moves.most_changes, 32)))
        for count in ways[ways > 0]:
            sets[1:] += count * sets[:-1]
        return sets


class OpaqueAttacker:
    slack = 0.0

    def __init__(self, score: "OpaqueScore", moves: Moves) -> None:
        self._score, self._moves, schema = score, moves, score.schema
        self._every = Enumeration(score, score.levels, moves)
        # No grid holds every value of a number.
        ranges = moves.alone & (schema.kinds == Kind.NUMBER) & (schema.low < schema.high)
        self.exact = not (ranges.any() and moves.most_changes)

    def frontiers(self, rows: Rows, reach: Floats) -> Points:
        """The lowest score found for each row within every cost up to its `reach`."""
        depth = self._every.depth(reach.max(initial=0))
        if self._every.sets_within(depth) <= MOST_EVASIONS:
            return self._every.frontiers(rows, reach)
        self.exact, explore = False, partial(self._search, depth=depth)
        return _searched(self._score, self._moves, self._promising, rows, reach, 1024, explore)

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
            few = [
                k for k in range(min(depth, 32) + 1) if self._every.sets_within(k) <= MOST_EVASIONS
            ]
            search.every(singles.take(flat[singles.owner]), few[-1] - 1)
            for anchor in self._anchors:
                search.retreat(*_toward(anchor, options, flat))

    @cached_property
    def _anchors(self) -> Floats:
        """Rows to head for: the usual one, and the probes that score least.

        After its cells, each has the outcomes that lead to it, of moves that do not overlap.
        """
        order = np.argsort(self._score.probe_scores[1:], kind="stable") + 1
        anchors, joint = self._score.probes[np.append(0, order[: _ANCHORS - 1])], self._moves.joint
        outcomes = np.full((anchors.shape[0], len(joint)), -1)
        for k, (move, rivals) in enumerate(zip(joint, overlaps(joint), strict=True)):
            free = (outcomes[:, rivals] < 0).all(axis=1)
            outcomes[free, k] = move.outcome_of(anchors)[free]
        return np.hstack([anchors.toarray(), outcomes])

    @cached_property
    def _promising(self) -> tuple[Ints, Floats]:
        """Of very many changes, such as new words, those that lower a high probe's score most."""
        (columns, values), moves = self._every.changes, self._moves
        flags = flags_among(moves)
        if (~flags[columns] | (values != 0)).sum() <= _MANY_CHANGES:
            return columns, values
        scores = self._score.probe_scores
        bases = np.argsort(scores, kind="stable")[[len(scores) // 2, -1]]
        options = Options.of(self._score.probes[bases], columns, values, moves)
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


def _searched(
    score: Score,
    moves: Moves,
    changes: tuple[Ints, Floats],
    rows: Rows,
    reach: Floats,
    sets: int,
    explore: Callable[[Search, Options], None],
) -> Points:
    """The frontiers that `explore` finds, which tries about so many `sets` for a row at once."""
    found, size = [], _SETS_PER_BATCH // sets
    for first in track(range(0, max(rows.shape[0], 1), size), "Searching for evasions"):
        own = slice(first, first + size)
        options = Options.of(rows[own], *changes, moves)
        search = Search(score, options, reach[own] * COST_ROUNDING, moves.most_changes)
        explore(search, options)
        found.append(search.points())
    return Points.join(found)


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
