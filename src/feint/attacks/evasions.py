"""What attackers send against a policy, and the points of the frontiers that they choose from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feint.core.types import Floats, Ints
from feint.data.edits import Edits

COST_ROUNDING = 1 + 1e-12  # sums of costs depend on their order
TIE = 1e-6  # payoffs this close are equal to the attacker


@dataclass(frozen=True)
class Evasions:
    """For each row, the cheapest of the evasions that tie for the best payoff."""

    decay: Floats  # the share of its value that the attack keeps
    probability: Floats  # that it is inspected
    least_probability: Floats  # of any of the tied evasions
    exact: bool
    edits: Callable[[], Edits]  # found on demand, since the figures do without them


class Points(NamedTuple):
    """Frontiers end to end. Each starts with the row as it stands, and falls as its cost rises."""

    counts: Ints  # of each row's points
    cost: Floats
    score: Floats
    edits: Edits | None = None  # a heuristic's changes, with the index of a point for each `row`

    @classmethod
    def join(cls, parts: Sequence["Points"]) -> "Points":
        counts, cost, score = map(np.concatenate, zip(*(part[:3] for part in parts), strict=True))
        ends = np.cumsum([0, *(len(part.cost) for part in parts)])
        edits = [(np.arange(*ends[k : k + 2]), p.edits) for k, p in enumerate(parts) if p.edits]
        return cls(counts, cost, score, Edits.joined(edits) if edits else None)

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
