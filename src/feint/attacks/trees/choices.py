"""The levels that an attacker may give each column of the trees, and the values that they take."""

from typing import NamedTuple

import numpy as np

from feint.core.types import Floats, Ints
from feint.data.decimals import round_values
from feint.data.edits import Edits
from feint.data.schema import Kind
from feint.game.moves import Moves
from feint.scores.trees.score import TreeScore

_UNUSUAL = 1 << 30  # more than any distance between levels


class Prices(NamedTuple):
    """What the kernels need to know of a threat."""

    cost: Floats  # of each slot
    slot: Ints  # of each level
    # −1 where no change leads to a level. Of equally good levels, the attacker takes the one with
    # the least sum of this and the distance.
    reluctance: Ints
    # The level that is closed to a cell at each level, or −1: a word that a text has three times
    # can be dropped, but not left in once.
    closed: Ints
    most_changes: int


class Choices:
    def __init__(self, score: TreeScore, moves: Moves) -> None:
        self._score, self._direction = score, moves.direction[score.columns]
        schema, missing = score.schema, score.start[1:] - 1
        slot = np.repeat(np.arange(len(score.columns), dtype=np.int32), np.diff(score.start))
        column = score.columns[slot]
        bottom = np.nextafter(np.roll(score.top, 1), np.inf)
        bottom[score.start[:-1]] = -np.inf
        low = np.maximum(bottom, schema.low[column])
        high = np.minimum(score.top, schema.high[column])
        self._least, self._most, usual = round_values(low, high, score.decimals[slot])
        flag = schema.kinds[column] == Kind.FLAG
        self._least[flag & ~usual] = np.nan
        for c in np.flatnonzero(schema.kinds[score.columns] == Kind.CATEGORY):
            own = slice(score.start[c], missing[c])
            seen = np.append(schema.categories[int(score.columns[c])], np.nan)
            first = seen[np.searchsorted(seen, bottom[own])]
            self._least[own] = self._most[own] = np.where(first <= score.top[own], first, np.nan)
            usual[own] = True
        reachable = ~np.isnan(self._least)
        reachable[missing] = schema.missing[score.columns] & (self._direction == 0)
        reachable &= score.scorable & moves.mutable[column]
        reluctance = np.where(reachable, np.where(usual, 0, _UNUSUAL), -1)
        levels, once = np.arange(len(slot), dtype=np.int32), np.full(len(missing), -1)
        present = flag & reachable & (self._least == 1)
        once[slot[present]] = levels[present]
        closed = np.where((bottom > 1) & (levels != missing[slot]), once[slot], -1)
        cost = moves.cost[score.columns]
        self.prices = Prices(cost, slot, reluctance, closed, moves.most_changes)

        self._first, self._last = missing.copy(), score.start[:-1].copy()
        np.minimum.at(self._first, slot[reachable], levels[reachable])
        np.maximum.at(self._last, slot[reachable], levels[reachable])

    def ranges(self, levels: Ints) -> tuple[Ints, Ints]:
        """For each cell, the lowest and the highest of its own level and those open to it."""
        missing = levels == self._score.start[1:] - 1
        falls = (self._direction == 0) | ((self._direction < 0) & ~missing)
        low = np.where(falls, np.minimum(self._first, levels), levels)
        return low, np.where(self._direction >= 0, np.maximum(self._last, levels), levels)

    def edits(self, owner: Ints, old: Ints, new: Ints) -> Edits:
        """Changes from the `old` levels to the `new`, each to the nearest round value."""
        values = np.where(new > old, self._least[new], self._most[new])
        return Edits(owner, self._score.columns[self.prices.slot[new]], values)
