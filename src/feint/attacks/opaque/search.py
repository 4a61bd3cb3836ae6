"""Three searches through sets of changes. Each asks the model about many rows' sets at once."""

from typing import NamedTuple

import numpy as np

from feint.attacks.evasions import Points, spans
from feint.attacks.opaque.options import Options, scrambled
from feint.core.types import Bools, Floats, Ints
from feint.scores.rule import Score

_WIDTH = 6  # of the beam
_SHORTLIST, _PER_COLUMN = 20, 2  # of the changes that do best alone
_AT_RANDOM = 6  # more changes for each set, since one may only help beside another
_PATIENCE = 2  # changes in a row that may fail to lower the score
_MOST_ROUNDS = 24


class Sets(NamedTuple):
    owner: Ints
    options: Ints
    cost: Floats
    score: Floats

    def take(self, which: Ints | Bools) -> "Sets":
        return Sets._make(part[which] for part in self)


class Search:
    """Every set that is scored counts toward its row's frontier."""

    def __init__(self, score: Score, options: Options, reach: Floats, most_changes: int) -> None:
        self._score, self._options, self._reach, self._most = score, options, reach, most_changes
        self._found: list[Points] = []
        self._owners: list[Ints] = []
        self.standing = self._try(np.arange(len(reach)), np.empty((len(reach), 0), int))

    def points(self) -> Points:
        return Points.join(self._found).undominated(np.concatenate(self._owners))

    def every(self, sets: Sets, changes: int) -> Sets:
        """Try all sets of up to so many more changes, in later columns. Returns the largest."""
        options = self._options
        later = np.searchsorted(options.cell, options.cell, "right")
        for _ in range(changes):
            size = sets.options.shape[1]
            first = later[sets.options[:, -1]] if size else options.start[sets.owner]
            stop = options.start[sets.owner + 1]
            sets = self._grow(sets, np.arange(len(first)).repeat(stop - first), spans(first, stop))
        return sets

    def beam(self, singles: Sets) -> Bools:
        """Grow each row's best sets, a change at a time. Returns the rows that stop improving."""
        options, count = self._options, len(self._reach)
        cell = options.cell[singles.options[:, 0]]
        varied = singles.take(_ranks(cell, singles.score) < _PER_COLUMN)
        short = np.sort(varied.options[self._merit(varied) < _SHORTLIST, 0])
        start = np.searchsorted(options.row[short], np.arange(count + 1))
        best, idle, sets = self.standing.score.copy(), np.zeros(count, int), varied
        while len(sets.owner):
            before = best.copy()
            np.minimum.at(best, sets.owner, sets.score)
            present = np.unique(sets.owner)
            idle[present] = np.where(best < before, 0, idle + 1)[present]
            sets = sets.take((self._merit(sets) < _WIDTH) & (idle[sets.owner] <= _PATIENCE))
            first, stop, each = start[sets.owner], start[sets.owner + 1], np.arange(len(sets.owner))
            parent = np.append(each.repeat(stop - first), each.repeat(_AT_RANDOM))
            added = np.append(short[spans(first, stop)], self._at_random(sets))
            sets = self._grow(sets, parent, added)
        return idle > _PATIENCE

    def retreat(self, owner: Ints, chosen: Ints) -> None:
        """From many changes that lead far down, take back those that matter least.

        This crosses a plateau of any width, since it starts from the far side.
        """
        sets = self._try(owner, chosen)
        for _ in range(_MOST_ROUNDS):
            size = (sets.options >= 0).sum(axis=1)
            useful = (size > 1) & (sets.score < self.standing.score[sets.owner])
            if not useful.any():
                return
            sets, size = sets.take(useful), size[useful]
            chosen = -np.sort(-sets.options, axis=1)[:, : size.max()]
            parent, place = np.nonzero(chosen >= 0)
            slots, harm = np.arange(size.max()), np.full(chosen.shape, np.inf)
            without = np.where(slots == place[:, None], -1, chosen[parent])
            rise = self._try(sets.owner[parent], without).score - sets.score[parent]
            price = np.maximum(self._options.cost[chosen[parent, place]], 1e-9)
            harm[parent, place] = rise / price
            chosen = np.take_along_axis(chosen, np.argsort(harm, axis=1, kind="stable"), axis=1)
            fewer = np.where(slots <= place[:, None], -1, chosen[parent])
            shrunk = self._try(sets.owner[parent], fewer)
            # Go as far as does no harm, or else take back a quarter of the changes.
            harmless = np.full(len(size), -1)
            same = shrunk.score <= sets.score[parent]
            np.maximum.at(harmless, parent[same], place[same])
            sets = shrunk.take(np.cumsum(size) - size + np.where(harmless < 0, size // 4, harmless))

    def _at_random(self, sets: Sets) -> Ints:
        """Drawn by each set's hash, so that a row's search does not depend on the other rows."""
        start, seeds = self._options.start, self._options.hashes(sets.owner, sets.options)
        bits = scrambled(np.add.outer(seeds, np.arange(_AT_RANDOM, dtype=np.uint64)))
        draws = bits >> np.uint64(1)  # so that none is negative as a signed number
        first, count = start[sets.owner, None], np.diff(start)[sets.owner, None]
        return (first + draws.astype(np.int64) % count).ravel()

    def _merit(self, sets: Sets) -> Ints:
        """Each set's rank in its row: by score, or by the fall for its cost, if that is better."""
        fall = self.standing.score[sets.owner] - sets.score
        by_rate = _ranks(sets.owner, -fall / np.maximum(sets.cost, 1e-9))
        return np.minimum(_ranks(sets.owner, -fall), by_rate)

    def _grow(self, sets: Sets, parent: Ints, added: Ints) -> Sets:
        options, owner = self._options, sets.owner[parent]
        allowed = sets.cost[parent] + options.cost[added] <= self._reach[owner]
        allowed &= ~options.clash(sets.options[parent], added)
        allowed &= sets.options.shape[1] < self._most
        owner, grown = owner[allowed], np.column_stack([sets.options[parent], added])[allowed]
        tags = options.tag
        if len(options.overlapping):  # different moves may lead to the same row
            tags = tags + scrambled(options.column.astype(np.uint64))
        distinct = np.unique(tags[grown].sum(axis=1) + owner.astype(np.uint64), True)[1]
        return self._try(owner[distinct], grown[distinct])

    def _try(self, owner: Ints, chosen: Ints) -> Sets:
        options = self._options
        cost = options.cost[chosen].sum(axis=1)
        sets = Sets(owner, chosen, cost, options.scores(self._score, owner, chosen))
        legal = np.flatnonzero((chosen >= 0).sum(axis=1) <= self._most)
        order = legal[np.lexsort((sets.score[legal], cost[legal], owner[legal]))]
        new = (np.diff(owner[order], prepend=-1) != 0) | (np.diff(cost[order], prepend=-1) != 0)
        best = sets.take(order[new])
        self._found.append(Points(owner[:0], best.cost, best.score, options.edits(best.options)))
        self._owners.append(best.owner)
        return sets


def _ranks(group: Ints, key: Floats) -> Ints:
    order, ranks = np.lexsort((key, group)), np.empty(len(group), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    return ranks
