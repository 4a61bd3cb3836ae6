"""The rising step curve from a score to a probability of inspection."""

from dataclasses import dataclass

import numpy as np

from feint.core.types import Floats


@dataclass(frozen=True, eq=False)
class Curve:
    """`q = heights[k]` for a score that reaches exactly k of the ascending `thresholds`."""

    thresholds: Floats
    heights: Floats

    @classmethod
    def from_rises(cls, thresholds: Floats, rises: Floats) -> "Curve":
        """`q = rises[0] + Σ rises[j + 1] · [score ≥ thresholds[j]]`."""
        used = rises[1:] > 0
        heights = np.cumsum(rises)[np.append(True, used)]
        heights[heights > 1 - 1e-12] = 1.0  # rises that sum to 1 mean certainty
        return cls(thresholds[used], heights)

    def __call__(self, scores: Floats) -> Floats:
        return self.heights[np.searchsorted(self.thresholds, scores, "right")]
