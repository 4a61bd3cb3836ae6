"""What got through, from the verdicts on what was inspected.

An attack that was inspected with probability p stands for `1/p - 1` that were not (Horvitz and
Thompson, 1952). A few verdicts at the floor carry most of that sum, so it is skewed like a small
Poisson count, and a normal interval covers it too seldom. The interval here is the gamma interval
for weighted counts (Fay and Feuer, 1997) in its mid-p form.
"""

from dataclasses import astuple, dataclass
from operator import add

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammainc, gammaincinv

from feint.core.types import Bools, Floats, Ints

_TAIL = 0.025


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95% limits. All three are NaN where nothing is known."""

    estimate: float
    low: float
    high: float

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(*map(add, astuple(self), astuple(other)))


_UNKNOWN = Interval(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Estimate:
    """Events of probability 0 are in `events` and `unseen`, and in no other figure."""

    events: int
    unseen: int
    inspected: int
    pending: int  # inspections without a verdict
    unanswered: int  # those of them in a band of probability that has no verdict at all
    found: int  # malicious verdicts
    caught: Interval  # attacks among the inspections, the pending ones included
    missed: Interval
    recall: Interval
    base_rate: Interval


def pending_weights(probability: Floats, judged: Bools) -> Floats:
    """How many inspections each stands for: 0 without a verdict, NaN if its band has none.

    Reviewers tend to start at the top, so a verdict stands only for the pending inspections whose
    probability lies between the same two powers of 2.
    """
    band = _band(probability)
    inspections, verdicts = np.bincount(band), np.bincount(band, judged)
    return judged * (inspections / np.where(verdicts, verdicts, np.nan))[band]


def _band(probability: Floats) -> Ints:
    return -np.floor(np.log2(probability)).astype(np.int64)


def estimate(
    probability: Floats,
    inspected: Bools,
    verdicts: Floats,
    units: Ints | None = None,
    sizes: Floats | None = None,
) -> Estimate:
    """`probability` and `inspected` are of all events, and the rest of those inspected.

    A verdict is 1, 0, or NaN while it is pending. Events of one unit share their draw. `sizes` say
    how many events each verdict's counts as.
    """
    p, passed = probability[inspected], probability[~inspected & (probability > 0)]
    pending, covered = np.isnan(verdicts), len(p) + len(passed)
    stands_for = pending_weights(p, ~pending)
    sample = _Inspections(
        p, stands_for, np.arange(len(p)) if units is None else units, sizes, passed
    )
    caught = missed = recall = base_rate = _UNKNOWN
    if not pending.all():
        caught, missed = sample.totals(verdicts == 1)
        recall, attacks = _share(caught, missed), caught + missed
        if sizes is None:
            base_rate = Interval(*(min(end / covered, 1.0) for end in astuple(attacks)))
        else:  # the sizes of the events that passed are not known, so their sum is estimated too
            base_rate = _share(attacks, add(*sample.totals(verdicts == 0)))
    return Estimate(
        events=len(probability),
        unseen=len(probability) - covered,
        inspected=len(p),
        pending=int(pending.sum()),
        unanswered=int(np.isnan(stands_for).sum()),
        found=int((verdicts == 1).sum()),
        caught=caught,
        missed=missed,
        recall=recall,
        base_rate=base_rate,
    )


@dataclass(frozen=True)
class _Inspections:
    """The inspections, at least one of them with a verdict."""

    p: Floats
    stands_for: Floats
    units: Ints
    sizes: Floats | None
    passed: Floats  # the probabilities of the events that were not drawn

    def totals(self, chosen: Bools) -> tuple[Interval, Interval]:
        """How many events like the `chosen` verdicts' were inspected, and how many passed."""
        judged, unanswered = self.stands_for > 0, np.isnan(self.stands_for)
        sizes = np.ones(len(judged)) if self.sizes is None else self.sizes
        p, weight, size = self.p[chosen], self.stands_for[chosen], sizes[chosen]
        unit = np.unique(self.units[chosen], return_inverse=True)[1]
        # What no verdict has shown may come in bursts, of one unit and band, like those seen.
        # Each counts as it does in the variance, so the least likely ones count most.
        alike = np.unique(unit + len(unit) * _band(p), return_inverse=True)[1]
        typical = float((size if chosen.any() else sizes[judged]).mean())
        bursts = np.bincount(alike, size)[alike]
        burst = float(np.average(bursts, weights=1 / p**2)) if chosen.any() else typical
        ceiling = 1.0 if self.sizes is None else np.inf

        backlog = np.average(self.stands_for[judged], weights=1 / self.p[judged])
        missed = _gamma_interval(
            total=float((weight * size) @ (1 / p - 1)),
            variance=_sampling_variance(p, weight * size, unit),
            unseen=float(burst * backlog * _typical_weight(self.passed)),
            unknown=typical * float((1 / self.p[unanswered] - 1).sum()),
            most=len(self.passed) and len(self.passed) * ceiling,
        )
        pending = int((~judged).sum())
        waiting = _gamma_interval(
            total=float((weight - 1) @ size),
            variance=float((np.bincount(unit, size * np.sqrt(weight * (weight - 1))) ** 2).sum()),
            unseen=burst * float((self.stands_for == 0).sum() / judged.sum()),
            unknown=typical * float(unanswered.sum()),
            most=pending and pending * ceiling,
        )
        found = float(size.sum())
        return Interval(found, found, found) + waiting, missed


def _typical_weight(passed: Floats) -> float:
    """Of one more verdict. A plain mean would be that of a flood's few least likely events."""
    return float(np.mean(np.sqrt(1 / passed - 1)) ** 2) if len(passed) else 0.0


def _share(part: Interval, rest: Interval) -> Interval:
    """`part / (part + rest)`, with limits from their opposite ends."""
    pairs = (part.estimate, rest.estimate), (part.low, rest.high), (part.high, rest.low)
    return Interval(*(one / (one + other) if one + other else np.nan for one, other in pairs))


def _sampling_variance(p: Floats, weight: Floats, unit: Ints) -> float:
    """`Σ wᵢ wⱼ (1/(pᵢ pⱼ) - 1/min(pᵢ, pⱼ))` over the pairs of attacks that share a unit.

    With one draw, both of a pair are inspected with probability `min(pᵢ, pⱼ)`. Where they are
    tied less closely, as after a change of key, this errs on the high side.
    """
    order = np.lexsort((p, unit))
    p, weight, unit = p[order], weight[order], unit[order]
    likelier = np.cumsum(np.bincount(unit, weight))[unit] - np.cumsum(weight)
    together = (weight * (weight + 2 * likelier) / p).sum()
    return max(float((np.bincount(unit, weight / p) ** 2).sum() - together), 0.0)


def _gamma_interval(
    total: float, variance: float, unseen: float, unknown: float, most: float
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
