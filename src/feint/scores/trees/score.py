"""A sum of trees whose tests are on the levels of the user's columns."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from feint.core.kernels import interpreting, kernel, map_row_chunks
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.rows import chunk
from feint.data.schema import Schema, refuse_cells
from feint.scores.additive import MISSING_VALUE, UNKNOWN_VALUE

NO_EDGE = 2**31 - 1
_SCANNED = 64  # once compiled, counting through so few levels beats bisecting them
_MOST_SWEEPS = 256  # edges of a tree that all rows pass together. Further down, few meet each
_FEWEST_SWEPT = 16  # rows; fewer do not fill a vector


class Forest(NamedTuple):
    """The trees as kernels read them."""

    trees: int
    # For each node: its slot, its first child (0 for a leaf), and its first two edges, padded
    # with NO_EDGE. The second is 0 where there are more.
    nodes: Ints
    edge_start: Ints
    edges: Ints
    leaf: Ints  # in units, so that sums are exact in any order
    intercept: int


@dataclass(frozen=True, eq=False)
class TreeScore:
    """`intercept + Σ` the leaf that a row reaches in each tree.

    Each column that the trees test has a slot, and slot c has the levels from `start[c]` to
    `start[c + 1]`. The last is for a missing cell. The others ascend, and a value takes the first
    whose `top` it does not exceed.

    The first `trees` nodes are the roots, and the k-th inner node has the children `trees + 2k`
    and `trees + 2k + 1`. A level goes to the first if an even number of the node's ascending
    edges are at or under it. So a threshold is one edge, and a set of categories is several.
    """

    kind: ClassVar[str] = "trees"

    schema: Schema
    columns: Ints  # of each slot
    decimals: Ints  # that the values of each slot's column are written with
    start: Ints
    top: Floats
    scorable: Bools  # whether the source model takes a cell of each level
    trees: int
    slot: Ints  # that each node tests; −1 for a leaf
    edge_start: Ints
    edges: Ints
    leaf: Floats
    intercept: float

    def __call__(self, rows: Rows, n_jobs: int | None = None) -> Floats:
        self.require_scorable(rows)
        forest = self.forest

        def score(first: int, stop: int) -> Floats:
            levels = self.levels(rows, first, stop)
            sums = self._walked(levels) if interpreting() else _sums(levels.T.copy(), forest)
            return np.multiply(sums, self.unit)

        effort = np.arange(rows.shape[0] + 1) * (len(self.columns) + self.trees)
        return np.concatenate(map_row_chunks(score, effort, n_jobs))

    def require_scorable(self, rows: Rows) -> None:
        if self.scorable.all():
            return
        cells = chunk(rows, 0, rows.shape[0])[1:]
        bad = ~np.append(self.scorable, True)[self._of_cells(*cells)]
        refuse_cells(rows, bad & np.isnan(rows.data), self.schema.names, MISSING_VALUE)
        refuse_cells(rows, bad, self.schema.names, UNKNOWN_VALUE)

    def levels(self, rows: Rows, first: int, stop: int) -> Ints:
        """The level of each slot, for a run of rows."""
        indptr, columns, values = chunk(rows, first, stop)
        found = self._of_cells(columns, values)
        return _spread(indptr, self._slot_of[columns], found, self._of_zero)

    @cached_property
    def unit(self) -> float:
        """A power of two so small that every score is under 2⁵² of it."""
        most = abs(self.intercept) + self.trees * float(np.abs(self.leaf).max(initial=0.0))
        return 2.0 ** (max(math.frexp(most)[1], -900) - 52)

    @cached_property
    def forest(self) -> Forest:
        inner, first, count = self.slot >= 0, self.edge_start[:-1], np.diff(self.edge_start)
        padded = np.append(self.edges, [NO_EDGE, NO_EDGE])
        nodes = np.column_stack(
            [
                np.maximum(self.slot, 0),
                np.where(inner, first_children(self.slot, self.trees), 0),
                np.where(count > 0, padded[first], NO_EDGE),
                np.select([count < 2, count == 2], [NO_EDGE, padded[first + 1]], 0),
            ]
        )
        leaf, intercept = np.rint(self.leaf / self.unit), round(self.intercept / self.unit)
        # Unsigned, so that kernels need no test for a negative index.
        nodes, starts, edges = (p.astype(np.uint32) for p in (nodes, self.edge_start, self.edges))
        return Forest(self.trees, nodes, starts, edges, leaf.astype(np.int64), intercept)

    @cached_property
    def _slot_of(self) -> Ints:
        slots = np.full(self.schema.width, -1, np.int32)
        slots[self.columns] = np.arange(len(self.columns))
        return slots

    @cached_property
    def _of_zero(self) -> Ints:
        return self._of_cells(self.columns, np.zeros(len(self.columns)))

    def _walked(self, levels: Ints) -> Ints:
        """`_sums` in NumPy. For a few rows, that beats loading Numba."""
        inner, first = self.slot >= 0, first_children(self.slot, self.trees)
        keys = (np.repeat(np.arange(len(inner)), np.diff(self.edge_start)) << 32) + self.edges
        nodes = np.tile(np.arange(self.trees), (len(levels), 1))
        while inner[nodes].any():
            level = np.take_along_axis(levels, np.maximum(self.slot[nodes], 0), axis=1)
            passed = np.searchsorted(keys, (nodes << 32) + level, "right") - self.edge_start[nodes]
            nodes = np.where(inner[nodes], first[nodes] + passed % 2, nodes)
        return self.forest.intercept + self.forest.leaf[nodes].sum(axis=1)

    def _of_cells(self, columns: Ints, values: Floats) -> Ints:
        scanned = 0 if interpreting() else _SCANNED
        return _look_up(self._slot_of[columns], values, self.start, self.top, scanned)


def first_children(slot: Ints, trees: int) -> Ints:
    return trees + 2 * (np.cumsum(slot >= 0) - 1)


@kernel
def _look_up(slots: Ints, values: Floats, start: Ints, top: Floats, scanned: int) -> Ints:
    """The level of each cell, or −1 for one without a slot."""
    found = np.full(len(slots), -1, np.int32)
    for cell, c in enumerate(slots):
        if c >= 0:
            level, high, value = int(start[c]), int(start[c + 1] - 2), values[cell]
            while high - level > scanned:
                middle = (level + high) // 2
                if value <= top[middle]:
                    high = middle
                else:
                    level = middle + 1
            for k in range(np.uint64(level), np.uint64(high)):
                level += value > top[k]
            found[cell] = level if value == value else start[c + 1] - 1
    return found


@kernel
def _spread(indptr: Ints, slots: Ints, found: Ints, of_zero: Ints) -> Ints:
    levels = np.empty((len(indptr) - 1, len(of_zero)), np.int32)
    for i in range(len(levels)):
        for c in range(len(of_zero)):
            levels[i, c] = of_zero[c]
        for cell in range(indptr[i], indptr[i + 1]):
            if slots[cell] >= 0:
                levels[i, slots[cell]] = found[cell]
    return levels


@kernel
def _sums(by_slot: Ints, forest: Forest) -> Ints:
    """From the levels, with a row for each slot.

    All rows pass the top of a tree together, an edge at a time. That compiles to vector
    instructions without a branch, and is ten times as fast as a walk. Each row walks what is left.
    """
    trees, nodes, edge_start, edges, leaf, intercept = forest
    count = by_slot.shape[1]
    sums, reached = np.full(count, intercept), np.empty(count, np.uint32)
    queue = np.empty(2 * _MOST_SWEEPS + 1, np.uint32)
    for tree in range(trees):
        for i in range(count):
            reached[i] = tree
        queue[0], head, tail, sweeps = tree, 0, 1, _MOST_SWEEPS if count >= _FEWEST_SWEPT else 0
        while head < tail:
            node, head = queue[head], head + 1
            first, stop = int(edge_start[node]), int(edge_start[node + 1])
            if not (nodes[node, 1] and 0 < stop - first <= sweeps):
                continue
            levels, edge = by_slot[nodes[node, 0]], np.int32(edges[first])
            left, right = nodes[node, 1], np.uint32(nodes[node, 1] + 1)
            for i in range(count):  # products, since a conditional store is four times as slow
                child = right if levels[i] >= edge else left
                reached[i] ^= np.uint32(child ^ node) * np.uint32(reached[i] == node)
            for k in range(first + 1, stop):  # a further edge swaps the children
                edge = np.int32(edges[k])
                for i in range(count):
                    swap = (levels[i] >= edge) & ((reached[i] == left) | (reached[i] == right))
                    reached[i] ^= np.uint32(left ^ right) * np.uint32(swap)
            queue[tail], queue[tail + 1] = left, right
            tail, sweeps = tail + 2, sweeps - (stop - first)
        for i in range(count):
            node = reached[i]
            while nodes[node, 1]:
                level, side = by_slot[nodes[node, 0], i], False
                for k in range(edge_start[node], edge_start[node + 1]):
                    side ^= level >= edges[k]
                node = np.uint32(nodes[node, 1] + side)
            sums[i] += leaf[node]
    return sums
