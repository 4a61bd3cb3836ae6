"""feint's own boosted trees, in which a blank cannot lower the score."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import ClassVar

import numpy as np

from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints, Rows
from feint.scores.trees.score import Forest, TreeScore

_MOST_FILLINGS = 256  # that are tried for a row with several blanks


@dataclass(frozen=True, eq=False)
class BoostedScore(TreeScore):
    """A *blank* is a missing cell in a column that the fit saw none of.

    A row with blanks gets the highest score of any way to fill them. Where there are too many
    ways, each tree fills the later blanks by itself, which can only score higher. The trees
    alone send a blank the way of one of the levels, so they never score above this.
    """

    kind: ClassVar[str] = "boosted"

    @classmethod
    def of(cls, trees: TreeScore) -> "BoostedScore":
        return cls(*(getattr(trees, entry.name) for entry in fields(TreeScore)))

    @cached_property
    def plain(self) -> TreeScore:
        return TreeScore(*(getattr(self, entry.name) for entry in fields(TreeScore)))

    def __call__(self, rows: Rows, n_jobs: int | None = None) -> Floats:
        scores = self.plain(rows, n_jobs)
        if len(blanked := self.with_blanks(rows)):
            levels = self.plain.levels(rows[blanked], 0, len(blanked))
            blank = (levels == self.start[1:] - 1) & self._never_missing[self.columns]
            highest = _highest(levels, blank, self.start, self.plain.forest, _MOST_FILLINGS)
            scores[blanked] = highest * self.plain.unit
        return scores

    def with_blanks(self, rows: Rows) -> Ints:
        """The rows that have a blank in a column which the trees test."""
        cells = np.flatnonzero(np.isnan(rows.data))
        if not len(cells):
            return cells
        cells = cells[self._never_missing[rows.indices[cells]]]
        return np.unique(np.searchsorted(rows.indptr, cells, "right") - 1)

    def cuts(self, column: int) -> Floats:
        """The score is constant in this column from just above one of these to the next."""
        return tree_cuts(self, column)

    @cached_property
    def _never_missing(self) -> Bools:
        tested = np.zeros(self.schema.width, bool)
        tested[self.columns] = True
        return tested & ~self.schema.missing


def tree_cuts(score: TreeScore, column: int) -> Floats:
    for c in np.flatnonzero(score.columns == column):
        return score.top[score.start[c] : score.start[c + 1] - 2]
    return np.empty(0)


@kernel
def _highest(levels: Ints, blank: Bools, start: Ints, forest: Forest, most: int) -> Ints:
    """Each row's highest sum over the ways to fill its blank slots."""
    trees, nodes, edge_start, edges, leaf, intercept = forest
    highest, stack = np.empty(len(levels), np.int64), np.empty(len(nodes), np.int64)
    stride = np.empty(levels.shape[1], np.int64)  # a filling's number has a digit for each blank
    for i in range(len(levels)):
        ways = 1
        for c in range(len(stride)):
            size = start[c + 1] - start[c] - 1
            stride[c] = ways if blank[i, c] and (ways == 1 or ways * size <= most) else 0
            ways *= size if stride[c] else 1
        sums, common = np.zeros(ways, np.int64), intercept
        for tree in range(trees):
            for way in range(ways):
                stack[0], pending, best, filled = tree, 1, -(1 << 62), False
                while pending:
                    pending -= 1
                    node = stack[pending]
                    while nodes[node, 1]:
                        c, side = int(nodes[node, 0]), 0
                        level = np.int64(levels[i, c])
                        if stride[c]:
                            level = start[c] + way // stride[c] % (start[c + 1] - start[c] - 1)
                            filled = True
                        for edge in range(edge_start[node], edge_start[node + 1]):
                            side ^= level >= edges[edge]
                        if blank[i, c] and not stride[c]:
                            stack[pending] = nodes[node, 1] + 1 - side
                            pending += 1
                        node = np.int64(nodes[node, 1]) + side
                    best = max(best, leaf[node])
                if not filled:  # then every way gives the same
                    common += best
                    break
                sums[way] += best
        highest[i] = common + sums.max()
    return highest
