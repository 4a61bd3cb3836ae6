"""The single changes open to each row, and the scores of sets of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from feint.core.kernels import kernel
from feint.core.types import Floats, Ints, Rows
from feint.data.edits import Edits
from feint.data.schema import Kind, Schema
from feint.data.verbatim import strings_of, with_strings
from feint.game.moves import Moves
from feint.scores.rule import Score

_CELLS_PER_BATCH = 1 << 22

Tags = NDArray[np.uint64]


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
