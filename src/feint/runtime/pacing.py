"""A hard cap on inspections in any window of time, kept by scaling probabilities.

Each probability is multiplied by `min(1, supply / demand)`. Demand is the recent rate at which the
policy asks for inspections. Supply is the highest steady rate that leaves a reserve free at every
moment of the coming window, as old inspections age out of it. The factor depends only on earlier
events, so weighting by the scaled probability stays unbiased. It is 0 only if the window is full.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from feint.core.draws import uniforms
from feint.core.errors import InputError
from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints
from feint.runtime.decide import DecisionBatch, Limit

_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}
_SPELLING = re.compile(r"(\d{1,12})/(\d{1,6})?([a-z]+?)s?")
_MEMORY = 1 / 8  # of the window: demand is averaged over this, and a burst this large passes whole


@dataclass(frozen=True)
class Capacity:
    """At most `count` inspections in any span of `seconds`."""

    count: int
    seconds: float

    @classmethod
    def parse(cls, text: str) -> "Capacity":
        match = _SPELLING.fullmatch(text.replace(" ", "").lower())
        if match and match[3] in _SECONDS and not text.lower().endswith("ms"):
            capacity = cls(int(match[1]), int(match[2] or 1) * _SECONDS[match[3]])
            if capacity.count and capacity.seconds:
                return capacity
        raise InputError(
            f"--capacity takes a count and a time, such as 100/h, 20/15min or 500/d, not {text!r}."
        )


class Paced(NamedTuple):
    probability: Floats
    inspect: Bools


class Pacer:
    """It reads no clock and draws nothing: times and draws come with the events."""

    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self._times = np.empty(0)  # of the inspections; those from span[0] to span[1] still count
        self._span = np.zeros(2, np.int64)
        self._state = np.array([-np.inf, 0.0])  # the latest time, and the demand then

    def limit(
        self, now: float, ids: Sequence[str], units: Sequence[str | None], key: bytes
    ) -> Limit:
        """For events that arrive together."""

        def paced(drawn: DecisionBatch) -> DecisionBatch:
            own = None
            if any(units):
                own = uniforms(len(ids), ids, key + b"\xffpacing")
                own = np.where([unit is not None for unit in units], own, np.nan)
            probability, inspect = self.pace(now, drawn.policy_probability, drawn.draws, own)
            return replace(drawn, probabilities=probability[:, None], chosen=1 - inspect)

        return paced

    def pace(
        self,
        times: Floats | float,
        probability: Floats,
        draws: Floats,
        own_draws: Floats | None = None,
    ) -> Paced:
        """Decide events in order. An event is inspected if its draw is below the new probability.

        Where a unit's events share a draw, earlier ones move the factor by way of that very draw,
        which would bias estimates. Such an event needs an independent draw in `own_draws` (NaN for
        the others), which then meets the factor while the shared draw meets the policy's `q`.
        """
        count = len(probability)
        self._make_room(count)
        times = np.broadcast_to(times, count)
        own = np.full(count, np.nan) if own_draws is None else own_draws
        if not len(draws) == len(own) == count:
            raise ValueError("Each event needs one draw.")
        when, q, u, v = (np.array(part, np.float64) for part in (times, probability, draws, own))
        most, window = self.capacity.count, float(self.capacity.seconds)
        reserve = min(most / 2, max(8, math.sqrt(most)))
        state = self._times, self._span, self._state
        return Paced(*_pace(when, q, u, v, *state, most, window, reserve))

    def remember(self, times: Floats, probability: Floats, inspected: Bools) -> None:
        """Count events that were decided elsewhere, or before a restart."""
        if not len(times):
            return
        before, demand = self._state
        now, memory = max(before, times.max()), _MEMORY * self.capacity.seconds
        demand *= np.exp((before - now) / memory)
        self._state[:] = now, demand + probability @ np.exp((times - now) / memory)
        self._times = np.sort(np.append(self._counted, times[inspected]))
        self._span[:] = 0, len(self._times)

    def used(self, now: float) -> int:
        """The inspections in the window that ends now."""
        return int((self._counted >= now - self.capacity.seconds).sum())

    @property
    def _counted(self) -> Floats:
        return self._times[self._span[0] : self._span[1]]

    def _make_room(self, events: int) -> None:
        if self._span[1] + events > len(self._times):
            counted = self._counted
            self._times = np.append(counted, np.empty(len(counted) + 2 * events))
            self._span[:] = 0, len(counted)


@kernel
def _supply(counted: Floats, now: float, most: int, window: float, reserve: float) -> float:
    """Inspections a second. The k-th oldest must age out before `free + k` more can be made."""
    free, slack = most - len(counted), window * reserve / most
    if free <= 0:
        return 0.0
    rate, k = most / (window + slack), 0
    while k < len(counted):
        rate = min(rate, (free + k) / (counted[k] + window - now + slack))
        k += 1 + (free + k) // 4  # the horizons in between allow at most a quarter less
    return rate * min(1.0, 2 * free / reserve)  # the last few places go ever more slowly


@kernel
def _pace(
    times: Floats,
    policy: Floats,
    draws: Floats,
    own_draws: Floats,
    inspections: Floats,
    span: Ints,
    state: Floats,
    most: int,
    window: float,
    reserve: float,
) -> tuple[Floats, Bools]:
    used, inspect = np.empty(len(policy)), np.zeros(len(policy), np.bool_)
    (first, stop), (now, demand), memory = span, state, _MEMORY * window
    for i, q in enumerate(policy):
        if times[i] > now:  # a clock that steps back frees nothing
            demand, now = demand * np.exp((now - times[i]) / memory), times[i]
        while first < stop and inspections[first] < now - window:
            first += 1
        supply = memory * _supply(inspections[first:stop], now, most, window, reserve)
        factor = supply / demand if demand > supply else 1.0 if supply else 0.0
        used[i] = q * factor
        if np.isnan(own_draws[i]):
            inspect[i] = draws[i] < used[i]
            demand += q
        else:
            inspect[i] = draws[i] < q and own_draws[i] < factor
            demand += draws[i] < q  # a unit that was drawn asks for all of its events
        if inspect[i]:
            inspections[stop] = now
            stop += 1
    span[0], span[1], state[0], state[1] = first, stop, now, demand
    return used, inspect
