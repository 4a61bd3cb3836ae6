"""Intervals for sums of weighted counts.

A few attacks of large weight carry most of such a sum, so it is skewed like a small Poisson count,
and a normal interval covers it too seldom. The interval here is the gamma interval for weighted
counts (Fay and Feuer, 1997) in its mid-p form.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammainc, gammaincinv

from feint.core.types import Floats, Ints

_TAIL = 0.025


class Interval(NamedTuple):
    """An estimate and its 95% limits. All three are NaN where nothing is known."""

    estimate: float
    low: float
    high: float

    def plus(self, other: "Interval") -> "Interval":
        return Interval(*(one + two for one, two in zip(self, other, strict=True)))

    def at_least(self, bound: float) -> "Interval":
        return Interval(*(max(end, bound) for end in self))

    def share_beside(self, rest: "Interval") -> "Interval":
        """`self / (self + rest)`, with limits from their opposite ends."""
        pairs = (self.estimate, rest.estimate), (self.low, rest.high), (self.high, rest.low)
        return Interval(*(one / (one + other) if one + other else np.nan for one, other in pairs))


UNKNOWN = Interval(np.nan, np.nan, np.nan)


def numbered(keys: Ints) -> Ints:
    """Equal keys get one number, counting from 0."""
    return np.unique(keys, return_inverse=True)[1]


def squared_by_unit(terms: Floats, unit: Ints) -> float:
    """The variance of a sum whose terms come or stay away unit by unit."""
    return float((np.bincount(numbered(unit), terms) ** 2).sum())


def sampling_variance(p: Floats, weight: Floats, unit: Ints) -> float:
    """`Σ wᵢ wⱼ (1/(pᵢ pⱼ) - 1/min(pᵢ, pⱼ))` over the pairs of attacks that share a unit.

    With one draw, both of a pair are inspected with probability `min(pᵢ, pⱼ)`. Where they are
    tied less closely, as after a change of key, this errs on the high side.
    """
    order = np.lexsort((p, unit))
    p, weight, unit = p[order], weight[order], numbered(unit[order])
    likelier = np.cumsum(np.bincount(unit, weight))[unit] - np.cumsum(weight)
    together = (weight * (weight + 2 * likelier) / p).sum()
    return max(float((np.bincount(unit, weight / p) ** 2).sum() - together), 0.0)


def gamma_interval(
    total: float, variance: float, unseen: float, unknown: float = 0.0, most: float = np.inf
) -> Interval:
    """Limits from an even mix of two gammas: of the sum as seen, and with one `unseen` term more.

    The upper limit adds all that is `unknown`, and neither exceeds the `most` that there can be.
    """
    moments = (total, variance), (total + unseen, variance + unseen**2)

    def below(x: float) -> float:
        return sum(gammainc(m * m / v, x * m / v) if m * v else x >= m for m, v in moments) / 2

    def limit(share: float) -> float:
        ends = [gammaincinv(m * m / v, share) * v / m if m * v else m for m, v in moments]
        low, high = min(ends), max(ends)
        if below(low) >= share or below(high) <= share:
            return float(low if below(low) >= share else high)
        return float(brentq(lambda x: below(x) - share, low, high))

    return Interval(
        total, min(limit(_TAIL), total, most), max(min(limit(1 - _TAIL) + unknown, most), total)
    )
