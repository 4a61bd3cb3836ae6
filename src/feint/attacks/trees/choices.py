"""The levels that an attacker may give each column of the trees, and the values that they take."""

from typing import NamedTuple

import numpy as np

from feint.attacks.trees.move_slots import move_slots, rewritten
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.decimals import round_values
from feint.data.edits import Edits
from feint.data.schema import Kind
from feint.game.joint import overlaps
from feint.game.moves import Moves
from feint.scores.trees.score import TreeScore

_UNUSUAL = 1 << 30  # more than any distance between levels


class Prices(NamedTuple):
    """What the kernels need to know of a threat. Slots and levels include those of moves."""

    slot: Ints  # of each level
    # −1 where no change leads to a level. Of equally good levels, the attacker takes the one with
    # the least sum of this and the distance.
    reluctance: Ints
    # The level that is closed to a cell at each level, or −1: a word that a text has three times
    # can be dropped, but not left in once.
    closed: Ints
    varying: Ints  # the levels whose price depends on the row
    by_distance: Bools  # whether each slot's levels differ in price
    # The slots that cannot change once slot c has run from `rival_start[c]` to the next.
    rival_start: Ints
    rivals: Ints
    most_changes: int


class Starts(NamedTuple):
    """Where each of some rows stands, and what is open to it."""

    levels: Ints  # of each slot
    low: Ints  # the lowest of each slot's own level and those open to it
    high: Ints
    cost: Floats  # of each slot's cheapest change
    extra: Floats  # what each `varying` level costs on top of that; infinite where it is closed


class Choices:
    def __init__(self, score: TreeScore, moves: Moves) -> None:
        self._score, self._moves, self._added = score, moves, move_slots(score, moves)
        self.forest = rewritten(score, self._added)
        self._direction, width = moves.direction[score.columns], len(score.columns)
        sizes = [*np.diff(score.start), *(1 + len(own.outcomes) for own in self._added)]
        self._start = np.cumsum([0, *sizes]).astype(np.int32)
        slot = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        reluctance, closed = np.zeros(len(slot), np.int64), np.full(len(slot), -1)
        reluctance[: len(score.top)], closed[: len(score.top)] = self._survey(
            slot[: len(score.top)]
        )

        by_distance = np.pad(moves.per_unit[score.columns] > 0, (0, len(self._added)))
        restricted = [False] * width + [len(moves.restricted(own.move)) > 0 for own in self._added]
        self._varied = np.flatnonzero(by_distance | np.array(restricted, bool))
        varying = np.flatnonzero(np.isin(slot, self._varied))
        shared = overlaps([own.move for own in self._added]) ^ np.eye(len(self._added), dtype=bool)
        owner, rivals = width + np.argwhere(shared).T
        rival_start = np.searchsorted(owner, np.arange(len(sizes) + 1))
        rules = varying, by_distance, rival_start, rivals.copy(), moves.most_changes
        self.prices = Prices(slot, reluctance, closed, *rules)

    def starts(self, rows: Rows, first: int, stop: int, reach: Floats) -> Starts:
        """For a run of rows, which each spend no more than their `reach`."""
        score, moves, added = self._score, self._moves, self._added
        levels = score.levels(rows, first, stop)
        low, high = self._ranges(levels)
        cost = np.tile(moves.cost[score.columns], (len(levels), 1))
        if moves.plain:
            return Starts(levels, low, high, cost, cost[:, :0].copy())
        cost = np.where(self._at_zero[levels], moves.cost_from_zero[score.columns], cost)
        unmade, last = (
            self._start[len(score.columns) : -1],
            self._start[len(score.columns) + 1 :] - 1,
        )
        more = unmade, unmade, last, np.array([own.move.cost for own in added])
        levels, low, high, cost = (
            np.hstack([part, np.tile(new, (len(part), 1))])
            for part, new in zip((levels, low, high, cost), more, strict=True)
        )
        extra, cells = [cost[:, :0]], rows[first:stop].tocsc() if len(self._varied) else None
        for c in self._varied.tolist():
            own = np.arange(self._start[c], self._start[c + 1])
            price = self._level_prices(c, own, levels[:, [c]], cells)
            shut = ~(price <= reach[:, None]) | np.isinf(price) | (own == levels[:, [c]])
            cost[:, c] = np.where(shut, np.inf, price).min(axis=1)
            extra.append(np.where(shut, np.inf, np.where(shut, 0, price) - cost[:, [c]]))
            within = np.where(shut, levels[:, [c]], own)
            low[:, c], high[:, c] = within.min(axis=1), within.max(axis=1)
        return Starts(levels, low, high, cost, np.hstack(extra))

    def bounds(self, levels: Ints) -> tuple[Ints, Ints]:
        """For the slots of columns alone, the range of the levels that any changes lead to."""
        low, high = self._ranges(levels)
        for own in self._added:
            low[:, own.slots] = np.minimum(low[:, own.slots], own.levels.min(axis=0))
            high[:, own.slots] = np.maximum(high[:, own.slots], own.levels.max(axis=0))
        return low, high

    def cost_of(self, starts: Starts, row: Ints, new: Ints) -> Floats:
        """Of each change that gives a `row` a `new` level."""
        cost, varying = starts.cost[row, self.prices.slot[new]], self.prices.varying
        own = np.flatnonzero(np.isin(new, varying))
        cost[own] += starts.extra[row[own], np.searchsorted(varying, new[own])]
        return cost

    def edits(self, owner: Ints, old: Ints, new: Ints, rows: Rows, row: Ints) -> Edits:
        """Changes from the `old` levels to the `new`, each to the nearest round value.

        Change k belongs to `owner[k]`, and is made to row `row[k]` of `rows`.
        """
        slot, width = self.prices.slot[new], len(self._score.columns)
        alone = slot < width
        values = np.where(new[alone] > old[alone], self._least[new[alone]], self._most[new[alone]])
        parts = [(owner, Edits(np.flatnonzero(alone), self._score.columns[slot[alone]], values))]
        for c in np.unique(slot[~alone]):
            added, own = self._added[c - width], slot == c
            outcome = added.outcomes[new[own] - self._start[c] - 1]
            parts.append((owner[own], added.move.edits(rows, row[own], outcome)))
        return Edits.joined(parts)

    def _survey(self, slot: Ints) -> tuple[Ints, Ints]:
        """Find the values of the columns' levels. Returns `reluctance` and `closed` for them."""
        score, moves, schema = self._score, self._moves, self._score.schema
        column, missing = score.columns[slot], score.start[1:] - 1
        bottom = np.nextafter(np.roll(score.top, 1), np.inf)
        bottom[score.start[:-1]] = -np.inf
        self._at_zero = (bottom <= 0) & (score.top >= 0)
        low = np.maximum(bottom, schema.low[column])
        high = np.minimum(score.top, schema.high[column])
        decimals, by_distance = score.decimals[slot], moves.per_unit[column] > 0
        decimals[by_distance] = moves.decimals[column[by_distance]]
        self._least, self._most, usual = round_values(low, high, decimals)
        flag = schema.kinds[column] == Kind.FLAG
        self._least[(flag | by_distance) & ~usual] = np.nan
        for c in np.flatnonzero(schema.kinds[score.columns] == Kind.CATEGORY):
            own = slice(score.start[c], missing[c])
            seen = np.append(schema.categories[int(score.columns[c])], np.nan)
            first = seen[np.searchsorted(seen, bottom[own])]
            self._least[own] = self._most[own] = np.where(first <= score.top[own], first, np.nan)
            usual[own] = True
        reachable = ~np.isnan(self._least)
        reachable[missing] = schema.missing[score.columns] & (self._direction == 0)
        reachable[missing] &= ~by_distance[missing]
        reachable &= score.scorable & moves.alone[column]
        levels, once = np.arange(len(slot), dtype=np.int32), np.full(len(missing), -1)
        present = flag & reachable & (self._least == 1)
        once[slot[present]] = levels[present]

        self._first, self._last = missing.copy(), score.start[:-1].copy()
        np.minimum.at(self._first, slot[reachable], levels[reachable])
        np.maximum.at(self._last, slot[reachable], levels[reachable])
        closed = np.where((bottom > 1) & (levels != missing[slot]), once[slot], -1)
        return np.where(reachable, np.where(usual, 0, _UNUSUAL), -1), closed

    def _ranges(self, levels: Ints) -> tuple[Ints, Ints]:
        """For each cell, the lowest and the highest of its own level and those open to it alone."""
        missing = levels == self._score.start[1:] - 1
        falls = (self._direction == 0) | ((self._direction < 0) & ~missing)
        low = np.where(falls, np.minimum(self._first, levels), levels)
        return low, np.where(self._direction >= 0, np.maximum(self._last, levels), levels)

    def _level_prices(self, slot: int, levels: Ints, origin: Ints, cells: Rows) -> Floats:
        """Of these levels of the slot, for each row. `origin` is a column of the rows' own."""
        if slot >= len(self._score.columns):
            move, _, outcomes, _ = self._added[slot - len(self._score.columns)]
            allowed = self._moves.open_outcomes(move, cells, move.outcomes[outcomes])
            return np.where(np.pad(allowed, ((0, 0), (1, 0))), move.cost, np.inf)
        column = self._score.columns[slot]
        values = np.where(levels > origin, self._least[levels], self._most[levels])
        price = self._moves.cost_alone(np.array(column), cells[:, [column]].toarray(), values)
        return np.where(self.prices.reluctance[levels] >= 0, price, np.inf)
