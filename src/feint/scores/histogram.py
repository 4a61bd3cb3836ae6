"""How a fit's traffic scored, so that live traffic can be compared with it."""

from dataclasses import dataclass, replace

import numpy as np

from feint.core.types import Floats

_BINS = 20


@dataclass(frozen=True)
class HeldOutMisses:
    """The attacks that got through among rows that the fit did not see, as shares of all events."""

    missed: tuple[float, ...]  # in each of the histogram's bands
    variance: float  # of their sum, from the choice of rows
    weight: float  # what one more held-out attack would have added, had it got through


@dataclass(frozen=True)
class ScoreHistogram:
    """`shares[k]` of the traffic had a score that reaches exactly k of the `edges`."""

    edges: tuple[float, ...]
    shares: tuple[float, ...]
    inspected: float
    rows: float  # the effective number behind the shares
    held_out: HeldOutMisses | None = None

    @classmethod
    def of(cls, scores: Floats, probability: Floats, shares: Floats) -> "ScoreHistogram":
        """`shares` are the rows' shares of traffic. Edges part no tie, whatever the rounding."""
        distinct, place = np.unique(scores.round(9), return_inverse=True)
        below = np.cumsum(np.bincount(place, shares))
        last = np.unique(np.searchsorted(below, np.arange(1, _BINS) / _BINS))
        last = last[last < len(distinct) - 1]
        edges = (distinct[last] + distinct[last + 1]) / 2
        in_bins = np.diff(below[last], prepend=0.0, append=below[-1])
        inspected, rows = float(shares @ probability), float(1 / (shares @ shares))
        return cls(tuple(edges.tolist()), tuple(in_bins.tolist()), inspected, rows)

    def with_held_out(
        self, scores: Floats, traffic: Floats, attacks: Floats, stopping: Floats
    ) -> "ScoreHistogram":
        """From held-out rows, with each one's share of traffic, in all and as an attack.

        `stopping` is the chance that an attack on the row is stopped. The scores may be another
        fit's, on another scale, so a row is put in a band by its rank.
        """
        if not attacks.any():
            return self
        place = np.unique(scores.round(9), return_inverse=True)[1]
        tied = np.bincount(place, traffic / traffic.sum())
        bands = np.searchsorted(np.cumsum(self.shares)[:-1], np.cumsum(tied) - tied / 2)
        missed = attacks * np.clip(1 - stopping, 0, 1)
        in_bands = np.bincount(bands[place], missed, len(self.shares))
        variance, weight = float(missed @ missed), float(attacks @ attacks / attacks.sum())
        return replace(self, held_out=HeldOutMisses(tuple(in_bands.tolist()), variance, weight))
