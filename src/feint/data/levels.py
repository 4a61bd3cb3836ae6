"""Each column's values, divided into levels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.schema import Kind, Schema

_BINS = 16
_END_HALVINGS = 3  # rare extremes often matter most
_ROWS_PER_BIN = 8  # at least, on average; an end bin may have half as many


@dataclass(frozen=True, eq=False)
class Levels:
    """All columns' levels in one run: column j has those from `start[j]` to `start[j + 1]`.

    A column's last level is for a missing cell. The others ascend, and a value takes the first
    whose `top` it does not exceed. A category must equal that top, or else it takes the level
    whose top is infinite, which is for unseen categories.
    """

    schema: Schema
    start: Ints
    top: Floats
    typical: Floats  # the value that an attacker would give the cell; NaN if there is none

    @classmethod
    def divide(
        cls,
        schema: Schema,
        split_number: Callable[[int], tuple[Floats, Floats]],
        flag_cut: float = 0.0,
    ) -> "Levels":
        """`split_number(j)` gives k cuts for column j, and a value in each of its k + 1 levels."""
        splits = {j: (seen, np.append(seen, np.nan)) for j, seen in schema.categories.items()}
        splits |= {j: split_number(j) for j in np.flatnonzero(schema.kinds == Kind.NUMBER).tolist()}
        sizes = np.full(schema.width, 3)
        sizes[list(splits)] = [len(cuts) + 2 for cuts, _ in splits.values()]
        start = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
        top, typical = np.full(start[-1], np.inf), np.full(start[-1], np.nan)
        flags = start[:-1][schema.kinds == Kind.FLAG]
        top[flags], typical[flags], typical[flags + 1] = flag_cut, 0.0, 1.0
        for j, (cuts, values) in splits.items():
            top[start[j] : start[j + 1] - 2] = cuts
            typical[start[j] : start[j + 1] - 1] = values
        return cls(schema, start, top, typical)

    @property
    def count(self) -> int:
        return len(self.top)

    @cached_property
    def column(self) -> Ints:
        """The column of each level."""
        return np.repeat(np.arange(self.schema.width, dtype=np.int32), np.diff(self.start))

    @cached_property
    def of_zero(self) -> Ints:
        """The level of each column's zero, which sparse rows do not store."""
        return self._of_all(0.0)

    @cached_property
    def zero_beside(self) -> Ints:
        """For each level, that of its column's zero."""
        return self.of_zero[self.column].astype(np.intp)

    @cached_property
    def of_one(self) -> Ints:
        return self._of_all(1.0)

    @cached_property
    def of_missing(self) -> Ints:
        return self.start[1:] - 1

    @cached_property
    def reachable(self) -> Bools:
        """The levels that a change can lead to."""
        reachable = ~np.isnan(self.typical)
        reachable[self.of_missing] = self.schema.missing
        return reachable

    def of(self, columns: Ints, values: Floats) -> Ints:
        """The level of each cell."""
        return self.reader(np.arange(self.count, dtype=np.int32))(columns, values)

    def reader(self, table: NDArray[Any]) -> Callable[[Ints, Floats], NDArray[Any]]:
        """A function from cells to the entries of `table` at their levels."""
        return self._reader(table, table.take(self.of_one))

    def _reader(
        self, table: NDArray[Any], at_one: NDArray[Any]
    ) -> Callable[[Ints, Floats], NDArray[Any]]:
        kinds = self.schema.kinds
        return partial(
            _look_up, table=table, at_one=at_one, start=self.start, top=self.top, kinds=kinds
        )

    def _of_all(self, value: float) -> Ints:
        """The level of this value in each column."""
        levels, width = np.arange(self.count, dtype=np.int32), self.schema.width
        return self._reader(levels, levels[:0])(levels[:width], np.full(width, value))


_CATEGORY = int(Kind.CATEGORY)
_SCANNED = 32  # counting through so few levels is four times as fast as bisecting them
_GLANCE = 32  # cells enough to rule out most tables that are not of words


@kernel
def _look_up(
    columns: Ints,
    values: Floats,
    table: NDArray[Any],
    at_one: NDArray[Any],
    start: Ints,
    top: Floats,
    kinds: Ints,
) -> NDArray[Any]:
    found = np.empty(len(columns), table.dtype)
    if len(at_one) and (values[:_GLANCE] == 1).all():
        # Every stored cell of a table of words is 1, and a loop without branches serves those.
        others = 0
        for cell in range(len(columns)):
            found[cell] = at_one[np.uint32(columns[cell])]  # unsigned: no test for a negative index
            others += values[cell] != 1
        if not others:
            return found
    for cell in range(len(columns)):
        j, value = np.uint32(columns[cell]), values[cell]
        level, unseen = int(start[j]), int(start[j + 1] - 2)
        high = unseen
        while high - level > _SCANNED:
            middle = (level + high) // 2
            if value <= top[middle]:
                high = middle
            else:
                level = middle + 1
        for k in range(np.uint64(level), np.uint64(high)):
            level += value > top[k]
        if np.isnan(value):
            level = unseen + 1
        elif kinds[j] == _CATEGORY and value != top[level]:
            level = unseen
        found[cell] = table[level]
    return found


def quantile_levels(schema: Schema, rows: Rows, weight: Floats) -> Levels:
    """Quantile bins: the levels of a number in feint's own score."""
    by_column = rows.tocsc() if (schema.kinds == Kind.NUMBER).any() else None
    total = weight.sum()

    def split(j: int) -> tuple[Floats, Floats]:
        assert by_column is not None
        cells = slice(by_column.indptr[j], by_column.indptr[j + 1])
        values, weights = by_column.data[cells], weight[by_column.indices[cells]]
        if len(values) < len(weight):
            values, weights = np.append(values, 0.0), np.append(weights, total - weights.sum())
        present = ~np.isnan(values)
        distinct, which = np.unique(values[present], return_inverse=True)
        return _bins(distinct, np.bincount(which, weights[present]).astype(float))

    return Levels.divide(schema, split)


def _bins(values: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """The cuts between bins of ascending `values`, and each bin's median."""
    if not len(values):
        return np.empty(0), np.full(1, np.nan)
    zero_apart = (values == 0) & (mass >= mass.sum() / _BINS)
    # Gap i lies between values i and i + 1.
    gaps = np.flatnonzero(zero_apart[1:] | zero_apart[:-1])
    others = np.flatnonzero(~zero_apart)
    if len(others) > 1:
        gaps = np.union1d(gaps, others[_quantile_gaps(mass[others])])
    below, above = values[gaps], values[gaps + 1]
    cuts = np.minimum(below / 2 + above / 2, np.nextafter(above, -np.inf))
    cuts[zero_apart[gaps]] = 0.0
    cuts[zero_apart[gaps + 1]] = -np.finfo(float).tiny
    cumulative = np.cumsum(mass)
    ends = np.concatenate([[0.0], cumulative[gaps], cumulative[-1:]])
    medians = np.searchsorted(cumulative, (ends[:-1] + ends[1:]) / 2)
    medians = np.clip(medians, np.append(0, gaps + 1), np.append(gaps, len(values) - 1))
    return np.maximum(cuts, below), values[medians]


def _quantile_gaps(mass: Floats) -> Ints:
    """The gap nearest to each quantile, so that a heavy value is cut off on both sides."""
    cumulative = np.cumsum(mass)
    total = cumulative[-1]
    shares = _shares(int(np.clip(total / _ROWS_PER_BIN, 2, _BINS)))
    rows_beyond = np.minimum(shares, 1 - shares) * total
    targets = shares[(rows_beyond >= _ROWS_PER_BIN / 2) | (shares == 0.5)] * total
    return np.searchsorted((cumulative[:-2] + cumulative[1:-1]) / 2, targets)


@cache
def _shares(bins: int) -> Floats:
    ends = 0.5 ** np.arange(1, _END_HALVINGS + 1) / bins
    return np.concatenate([ends, np.arange(1, bins) / bins, 1 - ends])
