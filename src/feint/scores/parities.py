"""Parity functions over the levels of the columns.

Each level gives a bit. A category's bit, and a missing cell's, says "is at this level". Any other
says "is at this level or above", so a flag's second level gives the flag itself.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from feint.core.kernels import kernel, map_row_chunks
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.levels import Levels
from feint.data.rows import chunk
from feint.data.schema import Kind, Schema

# A row for each event and a column for each of `Parities.columns`. It holds positions in
# `Parities.own_levels`.
Cells: TypeAlias = NDArray[np.int32]


def last_level_of(levels: Levels, bits: Ints) -> Ints:
    """Bit b is set at the levels from b to this one."""
    column = levels.column[bits]
    missing = levels.of_missing[column]
    alone = (levels.schema.kinds[column] == Kind.CATEGORY) | (bits == missing)
    return np.where(alone, bits, missing - 1)


@dataclass(frozen=True, eq=False)
class Parities:
    """φⱼ is 1 where the number set of `bits[start[j] : start[j + 1]]` is odd, or else even.

    The paper's `(χ + 1) / 2` is the even form. The odd one serves a negative coefficient.
    """

    levels: Levels
    start: Ints
    bits: Ints
    odd: Bools

    @classmethod
    def of(cls, levels: Levels, sets: Sequence[Ints], odd: Bools) -> "Parities":
        start = np.cumsum([0, *map(len, sets)]).astype(np.int32)
        bits = np.concatenate([np.empty(0, np.int32), *sets]).astype(np.int32)
        return cls(levels, start, bits, np.array(odd, bool))

    @classmethod
    def singles(cls, levels: Levels, bits: Ints) -> "Parities":
        """The bits themselves."""
        return cls.of(levels, list(bits[:, None]), np.ones(len(bits), bool))

    def __len__(self) -> int:
        return len(self.odd)

    def __getstate__(self) -> dict[str, object]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}  # and no kernel

    def take(self, wanted: Bools) -> "Parities":
        sets = [self.bits[first:stop] for first, stop in pairwise(self.start)]
        return self.of(self.levels, [sets[j] for j in np.flatnonzero(wanted)], self.odd[wanted])

    @cached_property
    def columns(self) -> Ints:
        """The columns that any parity reads."""
        return np.unique(self.levels.column[self.bits])

    @cached_property
    def own_levels(self) -> Ints:
        """All the levels of those columns."""
        return np.flatnonzero(np.isin(self.levels.column, self.columns))

    @cached_property
    def spans(self) -> Ints:
        """For each entry of `bits`: its place in `columns`, and its first and last own level."""
        place = np.searchsorted(self.columns, self.levels.column[self.bits])
        ends = np.searchsorted(self.own_levels, [self.bits, last_level_of(self.levels, self.bits)])
        return np.column_stack([place, *ends]).astype(np.int32)

    def cells(self, rows: Rows) -> Cells:
        return self._cells(rows, 0, rows.shape[0])

    def values(self, cells: Cells) -> Bools:
        """φ, with a column for each parity."""
        return _values(cells, self.start, self.spans, self.odd)

    def mix(self, rows: Rows, weights: Floats, n_jobs: int | None = None) -> Floats:
        """`Σⱼ weights[j] · φⱼ` for each row."""

        def work(first: int, stop: int) -> Floats:
            return weighted_sums(self.values(self._cells(rows, first, stop)), weights)

        return np.concatenate(map_row_chunks(work, rows.indptr, n_jobs))

    def totals(self, rows: Rows, masses: Floats, n_jobs: int | None = None) -> Floats:
        """`Σᵢ mass[i] · φⱼ(row i)` for each row of `masses`, with the constant `φ₀` in front."""

        def work(first: int, stop: int) -> Floats:
            values = self.values(self._cells(rows, first, stop))
            return np.einsum("ki,ij->kj", masses[:, first:stop], values)  # no BLAS threads in ours

        totals = np.sum(map_row_chunks(work, rows.indptr, n_jobs), axis=0)
        return np.column_stack([masses.sum(axis=1), totals])

    def _cells(self, rows: Rows, first: int, stop: int) -> Cells:
        indptr, columns, values = chunk(rows, first, stop)
        place, at_zero, read = self._reading
        used = np.flatnonzero(place[columns] >= 0)
        row, columns = np.searchsorted(indptr, used, "right") - 1, columns[used]
        cells = np.tile(at_zero, (stop - first, 1))
        cells[row, place[columns]] = read(columns, values[used])
        return cells

    @cached_property
    def _reading(self) -> tuple[Ints, Cells, Callable[[Ints, Floats], Cells]]:
        place = np.full(self.levels.schema.width, -1, np.int32)
        place[self.columns] = np.arange(len(self.columns))
        own = np.zeros(self.levels.count, np.int32)
        own[self.own_levels] = np.arange(len(self.own_levels))
        return place, own[self.levels.of_zero[self.columns]], self.levels.reader(own)


@dataclass(frozen=True, eq=False)
class ParityRule:
    """`q = alpha[0] + Σ alpha[j + 1] · φⱼ`. Its score is q itself."""

    parities: Parities
    alpha: Floats

    @property
    def schema(self) -> Schema:
        return self.parities.levels.schema

    def score(self, rows: Rows, n_jobs: int | None = None) -> Floats:
        q = self.alpha[0] + self.parities.mix(rows, self.alpha[1:], n_jobs)
        q[q > 1 - 1e-12] = 1.0  # weights that sum to 1 mean certainty
        return q

    def curve(self, scores: Floats) -> Floats:
        return scores


def distinct(cells: Cells) -> tuple[Cells, Ints]:
    """The distinct rows, with like ones side by side, and each row's place among them."""
    if not cells.shape[1]:
        return cells[:1], np.zeros(len(cells), int)
    whole = np.ascontiguousarray(cells).view(f"V{cells.itemsize * cells.shape[1]}").ravel()
    _, first, which = np.unique(whole, return_index=True, return_inverse=True)
    return cells[first], which


@kernel
def weighted_sums(values: Bools, weights: Floats) -> Floats:
    """Unlike a matrix product, it rounds a row in the same way in any batch."""
    sums = np.zeros(len(values))
    for i in range(len(values)):
        for j in range(len(weights)):
            sums[i] += weights[j] * values[i, j]
    return sums


@kernel
def _values(cells: Cells, start: Ints, spans: Ints, odd: Bools) -> Bools:
    values = np.empty((len(cells), len(odd)), np.bool_)
    for i in range(len(cells)):
        for j in range(len(odd)):
            value = not odd[j]
            for bit in range(start[j], start[j + 1]):
                level = cells[i, spans[bit, 0]]
                value ^= (spans[bit, 1] <= level) & (level <= spans[bit, 2])
            values[i, j] = value
    return values
