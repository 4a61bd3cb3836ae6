"""Whether live traffic still scores as the fit's did. Successful evasion looks like a quiet day."""

from dataclasses import dataclass

import numpy as np

from feint.core.types import Floats, Ints
from feint.scores.histogram import ScoreHistogram

# An alarm needs a change that is both large and past what chance gives once in 1,000 times.
_LARGE_SHIFT, _LARGE_RATIO = 0.05, 1.2
_KOLMOGOROV, _NORMAL = 1.95, 3.29


@dataclass(frozen=True)
class Drift:
    events: int
    shift: float  # the largest gap between the shares above one score, live less fitted
    inspected: float  # the policy's mean probability, before any capacity lowered it
    fit_inspected: float
    scores_alarm: bool
    rate_alarm: bool

    @property
    def alarm(self) -> bool:
        return self.scores_alarm or self.rate_alarm


def drift(histogram: ScoreHistogram, scores: Floats, probability: Floats, units: Ints) -> Drift:
    """Events of one unit count as one observation, since they tend to score alike."""
    independent = len(units) ** 2 / (np.bincount(units).astype(float) ** 2).sum()
    noise = np.sqrt(1 / histogram.rows + 1 / independent)

    bins = np.searchsorted(histogram.edges, scores, "right")
    shares = np.bincount(bins, minlength=len(histogram.shares)) / len(scores)
    gaps = np.cumsum(histogram.shares - shares)
    shift = float(gaps[np.abs(gaps).argmax()])

    live, fitted = float(probability.mean()), histogram.inspected
    pooled = np.average([live, fitted], weights=[independent, histogram.rows])
    spread = np.sqrt(max(pooled * (1 - pooled), 0))  # the most that probabilities can vary
    large = max(live, fitted) > _LARGE_RATIO * min(live, fitted)
    return Drift(
        events=len(scores),
        shift=shift,
        inspected=live,
        fit_inspected=fitted,
        scores_alarm=bool(abs(shift) > max(_LARGE_SHIFT, _KOLMOGOROV * noise)),
        rate_alarm=bool(large and abs(live - fitted) > _NORMAL * spread * noise),
    )
