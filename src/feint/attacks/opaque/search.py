"""The changes open to each row, and three searches through sets of them.

Each search asks the model about many rows' sets at once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from feint.attacks.evasions import Points, spans
from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.edits import Edits
from feint.data.rows import strings_of, with_strings
from feint.data.schema import Kind, Schema
from feint.game.moves import Moves
from feint.scores.rule import Score

_CELLS_PER_BATCH = 1 << 22

Tags = NDArray[np.uint64]
_WIDTH = 6  # of the beam
_SHORTLIST, _PER_COLUMN = 20, 2  # of the changes that do best alone
_AT_RANDOM = 6  # more changes for each set, since one may only help beside another
_PATIENCE = 2  # changes in a row that may fail to lower the score
_MOST_ROUNDS = 24


@dataclass(frozen=True, eq=False)
class Options:
    """Option k gives cell `(row[k], column[k])` the `value[k]`. They ascend by row and column.

    A set of them is a row of option numbers, padded with −1. So the last option is a blank.
    """

    rows: Rows
    row: Ints
    column: Ints
    value: Floats
    cost: Floats
    tag: Tags  # what each adds to a hash of its row

    @classmethod
    def of(
        cls, rows: Rows, columns: Ints, values: Floats, schema: Schema, moves: Moves
    ) -> "Options":
        """Those of these changes that each row allows, and the clearing of any of its flags."""
        count, stored = rows.shape[0], rows.tocoo()
        flags = schema.kinds == Kind.FLAG
        listed, lit = ~flags[columns] | (values != 0), flags[stored.col]
        row = np.append(np.arange(count).repeat(listed.sum()), stored.row[lit])
        column = np.append(np.tile(columns[listed], count), stored.col[lit])
        value = np.append(np.tile(values[listed], count), np.zeros(lit.sum()))
        old = np.append(rows[:, columns[listed]].toarray(), stored.data[lit])
        state = np.where(flags[column], np.sign(old), old)  # a word may occur several times
        allowed = moves.mutable[column] & (state != value) & ~(np.isnan(old) & np.isnan(value))
        allowed &= (moves.direction[column] == 0) | (moves.direction[column] * (value - old) > 0)
        order = np.flatnonzero(allowed)[np.lexsort((column[allowed], row[allowed]))]
        row, column, value = row[order], column[order], value[order]
        tag = _tags(column, value) - _tags(column, old[order])
        return cls(
            rows,
            np.append(row, count),
            np.append(column, -1),
            np.append(value, 0.0),
            np.append(moves.cost[column], 0.0),
            np.append(tag, np.uint64(0)),
        )

    @cached_property
    def start(self) -> Ints:
        """Row i has the options from `start[i]` to `start[i + 1]`."""
        return np.searchsorted(self.row, np.arange(self.rows.shape[0] + 1))

    @cached_property
    def _row_tags(self) -> Tags:
        running = np.append(np.uint64(0), _tags(self.rows.indices, self.rows.data).cumsum())
        return np.diff(running[self.rows.indptr])

    def hashes(self, owner: Ints, sets: Ints) -> Tags:
        """Equal where the changed rows are equal."""
        return self._row_tags[owner] + self.tag[sets].sum(axis=1)

    def scores(self, score: Score, owner: Ints, sets: Ints) -> Floats:
        _, distinct, which = np.unique(self.hashes(owner, sets), True, True)
        longest = int(np.diff(self.rows.indptr).max(initial=0)) + sets.shape[1] + 1
        batches = np.array_split(distinct, len(distinct) * longest // _CELLS_PER_BATCH + 1)
        return np.concatenate([score(self._changed(owner[k], sets[k])) for k in batches])[which]

    def edits(self, sets: Ints) -> Edits:
        which, place = np.nonzero(sets >= 0)
        return Edits(which, self.column[sets[which, place]], self.value[sets[which, place]])

    def _changed(self, owner: Ints, sets: Ints) -> Rows:
        rows, ordered = self.rows, np.sort(sets, axis=1)
        cells = rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data
        parts = _merge(*cells, owner, self.column[ordered], self.value[ordered])
        changed = sp.csr_array(parts, (len(owner), rows.shape[1]))
        return with_strings(changed, strings_of(rows))


def scrambled(bits: Tags) -> Tags:
    """SplitMix64's finalizer."""
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def _tags(columns: Ints, values: Floats) -> Tags:
    bits = np.where(np.isnan(values), np.inf, values).view(np.uint64)
    return scrambled(scrambled(bits) + columns.astype(np.uint64)) * (values != 0)


@kernel
def _merge(
    indptr: Ints, indices: Ints, data: Floats, owner: Ints, columns: Ints, values: Floats
) -> tuple[Floats, Ints, Ints]:
    """The CSR arrays of the rows `owner`, each with its ascending `columns` set to `values`."""
    size = (indptr[owner + 1] - indptr[owner]).sum() + columns.size
    new_data, new_indices = np.empty(size), np.empty(size, np.int32)
    ends, end = np.zeros(len(owner) + 1, np.int32), 0
    for i, row in enumerate(owner):
        cell, stop = indptr[row], indptr[row + 1]
        for k in range(columns.shape[1] + 1):
            last = k == columns.shape[1]
            while cell < stop and (last or indices[cell] <= columns[i, k]):
                if last or indices[cell] < columns[i, k]:
                    new_indices[end], new_data[end] = indices[cell], data[cell]
                    end += 1
                cell += 1
            if not last and values[i, k] != 0:
                new_indices[end], new_data[end] = columns[i, k], values[i, k]
                end += 1
        ends[i + 1] = end
    return new_data[:end], new_indices[:end], ends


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
        cell = options.row * (options.rows.shape[1] + 1) + options.column
        later = np.searchsorted(cell, cell, "right")
        for _ in range(changes):
            size = sets.options.shape[1]
            first = later[sets.options[:, -1]] if size else options.start[sets.owner]
            stop = options.start[sets.owner + 1]
            sets = self._grow(sets, np.arange(len(first)).repeat(stop - first), spans(first, stop))
        return sets

    def beam(self, singles: Sets) -> Bools:
        """Grow each row's best sets, a change at a time. Returns the rows that stop improving."""
        options, count = self._options, len(self._reach)
        option = singles.options[:, 0]
        cell = singles.owner * options.rows.shape[1] + options.column[option]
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
        draws = scrambled(np.add.outer(seeds, np.arange(_AT_RANDOM, dtype=np.uint64))) >> np.uint64(
            1
        )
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
        allowed &= (options.column[sets.options[parent]] != options.column[added, None]).all(axis=1)
        allowed &= sets.options.shape[1] < self._most
        owner, grown = owner[allowed], np.column_stack([sets.options[parent], added])[allowed]
        distinct = np.unique(options.tag[grown].sum(axis=1) + owner.astype(np.uint64), True)[1]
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
