"""What attackers send against a policy, and the points of the frontiers that they choose from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feint.core.types import Floats, Ints
from feint.data.edits import Edits

COST_ROUNDING = 1 + 1e-12  # sums of costs depend on their order
TIE = 1e-6  # payoffs this close are equal to the attacker


class Payments(NamedTuple):
    """How each row's amount is sent: in so many equal `pieces` of one `size`."""

    size: Floats
    pieces: Ints
    share: Floats  # of the amount, in all the pieces together


@dataclass(frozen=True)
class Evasions:
    """For each row, the cheapest of the evasions that tie for the best payoff.

    With an amount, a tie goes first to the largest amount, and then to the fewest pieces.
    """

    decay: Floats  # the share of what is sent that the attack keeps after its costs
    probability: Floats  # that it, or each of its pieces, is inspected
    least_probability: Floats  # the least `caught` of any of the tied evasions
    exact: bool
    edits: Callable[[], Edits]  # found on demand, since the figures do without them
    score: Floats | None = None  # of what is sent, where the search keeps it
    payments: Payments | None = None  # where the threat has an amount

    @classmethod
    def joined(
        cls,
        places: Sequence[Ints],
        parts: Sequence["Evasions"],
        edits: Callable[[], Edits] | None = None,
    ) -> "Evasions":
        """From those of parts of a table, whose rows have these `places` in the whole."""
        sent_to = np.concatenate(places)
        order = np.empty_like(sent_to)
        order[sent_to] = np.arange(len(order))  # the inverse permutation, without a sort

        def whole(pieces: Iterable[NDArray[Any]]) -> NDArray[Any]:
            return np.concatenate(list(pieces))[order]

        def own_edits() -> Edits:
            return Edits.joined(zip(places, (part.edits() for part in parts), strict=True))

        scores = [part.score for part in parts if part.score is not None]
        payments = [part.payments for part in parts if part.payments is not None]
        return cls(
            whole(part.decay for part in parts),
            whole(part.probability for part in parts),
            whole(part.least_probability for part in parts),
            all(part.exact for part in parts),
            edits or own_edits,
            whole(scores) if len(scores) == len(parts) else None,
            Payments(*map(whole, zip(*payments, strict=True))) if payments else None,
        )

    @property
    def share(self) -> Floats:
        """Of each row's value, how much is sent."""
        return np.ones(len(self.decay)) if self.payments is None else self.payments.share

    @property
    def pieces(self) -> Ints:
        return np.ones(len(self.decay), int) if self.payments is None else self.payments.pieces

    @property
    def kept(self) -> Floats:
        """The share of each row's value that the attack earns if it passes."""
        return self.share * self.decay

    @property
    def caught(self) -> Floats:
        """The share of each row's value that is inspected."""
        return self.share * self.probability

    @property
    def forfeited(self) -> Floats:
        """The share that is never sent, and the share that the changes cost."""
        return 1 - self.share + self.share * (1 - self.decay) * (1 - self.probability)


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
