"""How a fit's traffic scored, so that live traffic can be compared with it."""

from dataclasses import dataclass

import numpy as np

from feint.core.types import Floats

_BINS = 20


@dataclass(frozen=True)
class ScoreHistogram:
    """`shares[k]` of the traffic had a score that reaches exactly k of the `edges`."""

    edges: tuple[float, ...]
    shares: tuple[float, ...]
    inspected: float
    rows: float  # the effective number behind the shares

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
