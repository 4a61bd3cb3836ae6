"""How long reports of attacks take to come.

A young event can show only a short delay, so the plain distribution of the delays seen is too
quick. The product-limit estimate for such truncated data (Lynden-Bell, 1971) compares each delay
only among the events that are old enough to show it.
"""

from dataclasses import dataclass

import numpy as np

from feint.core.types import Floats

_FEWEST_MATURE = 10  # the reports on mature events, which alone can show the longest delays
_VAGUEST = 0.25  # the variance of its logarithm at which a share is too little known to divide by


@dataclass(frozen=True)
class Delays:
    """Times are in seconds. Where the delays are not `known`, no report counts before maturity."""

    maturity: float
    known: bool
    steps: Floats  # the distinct delays, rising
    shares: Floats  # of all reports, those that have come before each step, and after the last
    variances: Floats  # of the logarithm of the rise at each step

    @classmethod
    def of(cls, delays: Floats, ages: Floats, maturity: float) -> "Delays":
        """From the reports' delays, NaN where not known, and the ages of their events."""
        usable = delays <= ages
        delays, ages = np.minimum(delays[usable], maturity), np.sort(ages[usable])
        if (ages >= maturity).sum() < _FEWEST_MATURE:
            return cls(maturity, False, np.array([maturity]), np.array([0.0, 1.0]), np.zeros(1))
        steps, counts = np.unique(delays, return_counts=True)
        # Adding 1 to the quicker reports takes the bias out of dividing by their number.
        quicker = np.cumsum(counts) - counts - np.searchsorted(ages, steps) + 1
        shares = np.append(np.cumprod((quicker / (quicker + counts))[::-1])[::-1], 1.0)
        variances = counts / (quicker * (quicker + counts))
        shares[:-1][np.cumsum(variances[::-1])[::-1] > _VAGUEST] = 0.0
        return cls(maturity, True, steps, shares, variances * (shares[:-1] > 0))

    def arrived(self, ages: Floats) -> Floats:
        """The share of reports that have come for events of each age."""
        return self.shares[np.searchsorted(self.steps, ages, "right")]

    def at_most(self, ages: Floats) -> Floats:
        """Likewise, but all of them where the delays are not known."""
        return self.arrived(ages) if self.known else (ages >= 0).astype(float)

    def variance(self, ages: Floats, slopes: Floats) -> float:
        """Of a sum whose terms have these slopes in the logarithm of `arrived`."""
        places = np.searchsorted(self.steps, ages, "right")
        younger = np.cumsum(np.bincount(places, slopes, len(self.steps) + 1))[:-1]
        return float(self.variances @ younger**2)


def evident_maturity(delays: Floats, ages: Floats) -> float | None:
    """The longest delay, if enough events are old enough to have shown a longer one."""
    usable = delays <= ages
    longest = float(delays[usable].max(initial=0.0))
    return longest if (ages[usable] >= longest).sum() >= _FEWEST_MATURE else None
