"""Rows' frontiers, as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feint.core.types import Floats, Ints
from feint.data.edits import Edits


class Points(NamedTuple):
    """Frontiers end to end. Each starts with the row as it stands, and falls as its cost rises."""

    counts: Ints  # of each row's points
    cost: Floats
    score: Floats
    edits: Edits | None = None  # a heuristic's changes, with the index of a point for each `row`

    @classmethod
    def join(cls, parts: Sequence["Points"]) -> "Points":
        counts, cost, score = map(np.concatenate, zip(*(part[:3] for part in parts), strict=True))
        firsts = np.cumsum([0, *(len(part.cost) for part in parts)])
        edits = [
            (part.edits.row + first, part.edits.column, part.edits.value)
            for part, first in zip(parts, firsts, strict=False)
            if part.edits is not None
        ]
        joined = Edits(*map(np.concatenate, zip(*edits, strict=True))) if edits else None
        return cls(counts, cost, score, joined)

    def take(self, counts: Ints, points: Ints) -> "Points":
        """These distinct `points`, as frontiers of `counts` each."""
        edits = self.edits
        if edits is not None:
            place = np.full(len(self.cost), -1)
            place[points] = np.arange(len(points))
            kept = place[edits.row] >= 0
            edits = Edits(place[edits.row[kept]], edits.column[kept], edits.value[kept])
        return Points(counts, self.cost[points], self.score[points], edits)

    def undominated(self, row: Ints) -> "Points":
        """Frontiers from points in any order, so long as each `row` first comes as it stands."""
        moved = np.ones(len(row), bool)
        moved[np.unique(row, return_index=True)[1]] = False
        order = np.lexsort((self.score, self.cost, moved, row))
        # Each row's ranks lie under all those of the row before, so one running minimum serves.
        rank = (np.unique(self.score, return_inverse=True)[1] - row * len(row))[order]
        kept = order[np.diff(np.minimum.accumulate(rank), prepend=len(row)) < 0]
        return self.take(np.bincount(row[kept]), kept)


def spans(first: Ints, stop: Ints) -> Ints:
    """The ranges from each `first` to its `stop`, end to end."""
    counts = stop - first
    return np.arange(counts.sum()) + (stop - np.cumsum(counts)).repeat(counts)
