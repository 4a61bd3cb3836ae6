"""The changes open to each row, and the rows that sets of them lead to."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.edits import Edits
from feint.data.levels import Levels
from feint.data.rows import strings_of, with_strings
from feint.data.schema import Kind
from feint.game.joint import overlaps
from feint.game.moves import Moves
from feint.scores.rule import Score

_CELLS_PER_BATCH = 1 << 22

Tags = NDArray[np.uint64]


def all_changes(levels: Levels, moves: Moves) -> tuple[Ints, Floats]:
    """Columns and their new values. Column `width + k` stands for move k, and takes an outcome."""
    tried = levels.reachable & moves.alone[levels.column]
    counts = np.array([move.outcomes.shape[0] for move in moves.joint], int)
    columns = np.append(
        levels.column[tried], len(moves.cost) + np.arange(len(counts)).repeat(counts)
    )
    return columns, np.concatenate([levels.typical[tried], *map(np.arange, counts)])


def flags_among(moves: Moves) -> Bools:
    """Over the columns, and those that stand for moves."""
    return np.pad(moves.schema.kinds == Kind.FLAG, (0, len(moves.joint)))


class _Listed(NamedTuple):
    row: Ints
    column: Ints
    value: Floats
    cost: Floats


@dataclass(frozen=True, eq=False)
class Options:
    """Option k gives `(row[k], column[k])` the `value[k]`, which are as in `all_changes`.

    They ascend by row and column. A set of them is a row of option numbers, padded with −1. So the
    last option is a blank.
    """

    rows: Rows
    row: Ints
    column: Ints
    value: Floats
    cost: Floats
    tag: Tags  # what each adds to a hash of its row
    cell_column: Ints  # the cells that each changes, padded with −1
    cell_value: Floats
    overlapping: Bools  # whether each two moves share a column

    @classmethod
    def of(cls, rows: Rows, columns: Ints, values: Floats, moves: Moves) -> "Options":
        """Those of these changes that each row allows, and the clearing of any of its flags."""
        count, width = rows.shape
        alone = _alone(rows, columns[columns < width], values[columns < width], moves)
        parts = [(alone, Edits(np.arange(len(alone.row)), alone.column, alone.value))]
        parts += [
            _joint(rows, k, values[columns == width + k], moves) for k in range(len(moves.joint))
        ]
        ends = np.cumsum([0, *(len(own.row) for own, _ in parts)])
        listed = _Listed(*map(np.concatenate, zip(*(own for own, _ in parts), strict=True)))
        order = np.lexsort((listed.column, listed.row))
        place = np.argsort(order)
        cells = Edits.joined(
            (place[ends[k] : ends[k + 1]], own) for k, (_, own) in enumerate(parts)
        )
        cells = cells.take(np.argsort(cells.row, kind="stable"))
        row, column, value, cost = (
            np.append(part[order], blank)
            for part, blank in zip(listed, (count, -1, 0.0, 0.0), strict=True)
        )
        at = cells.row, np.arange(len(cells.row)) - np.searchsorted(cells.row, cells.row)
        shape = len(row), at[1].max(initial=0) + 1
        cell_column, cell_value, tags = (
            np.full(shape, -1),
            np.zeros(shape),
            np.zeros(shape, np.uint64),
        )
        if len(cells.row):
            cell_column[at], cell_value[at] = cells.column, cells.value
            old = rows[row[cells.row], cells.column]
            tags[at] = _tags(cells.column, cells.value) - _tags(cells.column, old)
        changes = tags.sum(axis=1), cell_column, cell_value, overlaps(moves.joint)
        return cls(rows, row, column, value, cost, *changes)

    @cached_property
    def cell(self) -> Ints:
        """Equal for the options of one row and column, and ascending."""
        return self.row * (self.rows.shape[1] + len(self.overlapping) + 1) + self.column

    def clash(self, sets: Ints, added: Ints) -> Bools:
        """Whether each added option touches a column that its set does."""
        made, new = self.column[sets], self.column[added, None]
        shared = made == new
        if len(self.overlapping):
            made, new = (np.maximum(own - self.rows.shape[1], -1) for own in (made, new))
            shared |= np.pad(self.overlapping, (0, 1))[made, new]
        return np.asarray(shared.any(axis=1))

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
        longest = (
            int(np.diff(self.rows.indptr).max(initial=0))
            + sets.shape[1] * self.cell_column.shape[1]
            + 1
        )
        batches = np.array_split(distinct, len(distinct) * longest // _CELLS_PER_BATCH + 1)
        return np.concatenate([score(self._changed(owner[k], sets[k])) for k in batches])[which]

    def edits(self, sets: Ints) -> Edits:
        columns, values = self._cells(sets)
        which, place = np.nonzero(columns >= 0)
        return Edits(which, columns[which, place], values[which, place])

    def _cells(self, sets: Ints) -> tuple[Ints, Floats]:
        shape = len(sets), sets.shape[1] * self.cell_column.shape[1]
        return self.cell_column[sets].reshape(shape), self.cell_value[sets].reshape(shape)

    def _changed(self, owner: Ints, sets: Ints) -> Rows:
        rows, (columns, values) = self.rows, self._cells(sets)
        order = np.argsort(columns, axis=1)
        columns, values = (
            np.take_along_axis(columns, order, 1),
            np.take_along_axis(values, order, 1),
        )
        cells = rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data
        changed = sp.csr_array(_merge(*cells, owner, columns, values), (len(owner), rows.shape[1]))
        return with_strings(changed, strings_of(rows))


def _alone(rows: Rows, columns: Ints, values: Floats, moves: Moves) -> _Listed:
    count, stored, flags = rows.shape[0], rows.tocoo(), flags_among(moves)
    listed, lit = ~flags[columns] | (values != 0), flags[stored.col]
    row = np.append(np.arange(count).repeat(listed.sum()), stored.row[lit])
    column = np.append(np.tile(columns[listed], count), stored.col[lit])
    value = np.append(np.tile(values[listed], count), np.zeros(lit.sum()))
    old = np.append(rows[:, columns[listed]].toarray(), stored.data[lit])
    state = np.where(flags[column], np.sign(old), old)  # a word may occur several times
    cost = moves.cost_alone(column, old, value)
    allowed = np.isfinite(cost) & (state != value) & ~(np.isnan(old) & np.isnan(value))
    return _Listed(row[allowed], column[allowed], value[allowed], cost[allowed])


def _joint(rows: Rows, place: int, outcomes: Floats, moves: Moves) -> tuple[_Listed, Edits]:
    """The options that a move gives, and the cells that each changes."""
    move, tried = moves.joint[place], outcomes.astype(int)
    row, which = np.nonzero(moves.open_outcomes(move, rows, move.outcomes[tried]))
    edits = move.edits(rows, row, tried[which])
    changing, option = np.unique(edits.row, return_inverse=True)
    column, cost = np.full(len(changing), rows.shape[1] + place), np.full(len(changing), move.cost)
    listed = _Listed(row[changing], column, outcomes[which[changing]], cost)
    return listed, Edits(option, edits.column, edits.value)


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
