"""A hard cap on one action in any window of time, kept by going down the action's rungs.

Demand is the recent rate at which a rung asks for the action. Supply is the highest steady rate
that leaves a reserve free at every moment of the coming window, as old inspections age out of it.
An event gets the mixture of two rungs whose demand equals the supply. That depends only on earlier
events, so weighting by the probability used stays unbiased.

With a daily cycle, rates are measured by a clock that runs faster in the busy hours. Usual demand
is steady by that clock, so a steady supply goes where the demand will be.
"""

import math
from typing import NamedTuple

import numpy as np

from feint.core.kernels import kernel
from feint.core.types import Bools, Floats
from feint.runtime.capacity import Capacity
from feint.runtime.daily_cycle import DAY, HOUR

_MEMORY = 1 / 8  # of the window: demand is averaged over this, and a burst this large passes whole
NO_CYCLE = np.empty(0)


class Paced(NamedTuple):
    probabilities: Floats  # of every action
    taken: Bools  # whether the event got the paced one


class PacerState(NamedTuple):
    """It is replaced and never altered, so putting an earlier one back undoes decisions."""

    times: Floats  # of the inspections; those from `first` to `stop` still count
    first: int
    stop: int
    now: float
    demand: Floats  # of each rung


class Pacer:
    """It reads no clock and draws nothing: times and draws come with the events."""

    def __init__(self, capacity: Capacity) -> None:
        self.capacity, self.cycle = capacity, NO_CYCLE  # the knots of a `DailyCycle`
        self.state = PacerState(np.empty(0), 0, 0, 0.0, np.zeros(3))

    def pace(
        self,
        times: Floats | float,
        rungs: Floats,
        action: int,
        draws: Floats,
        own_draws: Floats | None = None,
        overrides: bool = False,
    ) -> Paced:
        """Decide events in order, given their `Ladder.rungs`. Keep places if there are `overrides`.

        Where a unit's events share a draw, earlier ones move the mixture by way of that very draw,
        which would bias estimates. Such an event needs an independent draw in `own_draws` (NaN for
        the others), or 1 if the policy did not pick it. That draw meets the share of the policy's
        probability that is left, so no rung of the event may be above the first.
        """
        count = len(rungs)
        own = np.full(count, np.nan) if own_draws is None else own_draws
        if not len(draws) == len(own) == count:
            raise ValueError("Each event needs one draw.")
        kept, first, stop, now, _ = self.state
        if stop + count > len(kept):
            kept = np.append(kept[first:stop], np.empty(stop - first + 2 * count))
            first, stop = 0, stop - first
        most, demand = self.capacity.count, self._demand(rungs.shape[1])
        held = min(most // 2, math.ceil(math.sqrt(most) / 3)) if overrides else 0
        events = np.full(count, times, np.float64), rungs, action, draws, own
        limits = most, held, float(self.capacity.seconds), self.cycle
        used, taken, first, stop, now = _pace(*events, kept, first, stop, now, demand, *limits)
        self.state = PacerState(kept, first, stop, now, demand)
        return Paced(used, taken)

    def remember(self, times: Floats, asked: Floats, taken: Bools) -> None:
        """Count events that were decided elsewhere, or before a restart. `asked` is by rung."""
        if not len(times):
            return
        now = max(self.state.now, float(times.max()))
        clock = _demand_clocks(np.append(times, [self.state.now, now]), self.cycle)
        left = np.exp((clock[:-1] - clock[-1]) / (_MEMORY * self.capacity.seconds))
        demand = left[-1] * self._demand(asked.shape[1]) + left[:-1] @ asked
        kept = np.sort(np.append(self._counted, times[taken]))
        self.state = PacerState(kept, 0, len(kept), now, demand)

    def used(self, now: float) -> int:
        """The inspections in the window that ends now."""
        return int((self._counted >= now - self.capacity.seconds).sum())

    @property
    def _counted(self) -> Floats:
        return self.state.times[self.state.first : self.state.stop]

    def _demand(self, rungs: int) -> Floats:
        """A copy. A new model may have another number of rungs above the override's."""
        known = self.state.demand
        if rungs == len(known):
            return known.copy()
        places = np.linspace(0, len(known) - 2, rungs - 1)
        return np.append(np.interp(places, np.arange(len(known)), known), 0.0)


@kernel
def _demand_clock(time: float, cycle: Floats) -> float:
    if not len(cycle):
        return time
    day, hour = divmod(time // HOUR, 24.0)
    before, after = cycle[int(hour)], cycle[int(hour) + 1]
    return DAY * (day + before + (after - before) * (time % HOUR) / HOUR)


@kernel
def _demand_clocks(times: Floats, cycle: Floats) -> Floats:
    clocks = np.empty(len(times))
    for i in range(len(times)):
        clocks[i] = _demand_clock(times[i], cycle)
    return clocks


@kernel
def _supply(counted: Floats, now: float, most: int, window: float, cycle: Floats) -> float:
    """Inspections a second. The k-th oldest must age out before `free + k` more can be made."""
    free, start = most - len(counted), _demand_clock(now, cycle)
    if free <= 0:
        return 0.0
    reserve = min(most / 2, max(8.0, math.sqrt(most)))
    span = _demand_clock(now + window, cycle) - start
    slack = span * reserve / most
    rate, k = most / (span + slack), 0
    while k < len(counted):
        rate = min(rate, (free + k) / (_demand_clock(counted[k] + window, cycle) - start + slack))
        k += 1 + (free + k) // 4  # the horizons in between allow at most a quarter less
    return rate * min(1.0, 2 * free / reserve)  # the last few places go ever more slowly


@kernel
def _mixture(demand: Floats, top: int, supply: float) -> tuple[int, float]:
    """The first rung from `top` down that fits the supply, and the weight of the one above it."""
    if supply <= 0:
        return len(demand) - 1, 0.0
    k = top
    while demand[k] > supply:  # the last rung asks for nothing
        k += 1
    return k, 0.0 if k == top else (supply - demand[k]) / (demand[k - 1] - demand[k])


@kernel
def _pace(
    times: Floats,
    rungs: Floats,
    action: int,
    draws: Floats,
    own_draws: Floats,
    inspections: Floats,
    first: int,
    stop: int,
    now: float,
    demand: Floats,
    most: int,
    held: int,
    window: float,
    cycle: Floats,
) -> tuple[Floats, Bools, int, int, float]:
    count, depth, width = rungs.shape
    used, taken = np.empty((count, width)), np.zeros(count, np.bool_)
    memory = _MEMORY * window
    for i in range(count):
        if times[i] > now:  # a clock that steps back frees nothing
            left = math.exp((_demand_clock(now, cycle) - _demand_clock(times[i], cycle)) / memory)
            for k in range(depth):
                demand[k] *= left
            now = times[i]
        while first < stop and inspections[first] < now - window:
            first += 1

        overridden = rungs[i, depth - 2, action] > 0
        places = most if overridden else most - held
        supply = memory * _supply(inspections[first:stop], now, places, window, cycle)
        if overridden:  # a burst passes whole while it is small beside the free places
            supply = max(supply, (most - (stop - first)) / 2)
        k, weight = _mixture(demand, depth - 2 if overridden else 0, supply)
        start = 0.0
        for a in range(width):
            used[i, a] = rungs[i, k, a] + weight * (rungs[i, max(k - 1, 0), a] - rungs[i, k, a])
            start += used[i, a] if a < action else 0.0

        if np.isnan(own_draws[i]):
            taken[i], scale = start <= draws[i] < start + used[i, action], 1.0
        else:  # a unit that was drawn asks for all of its events
            scale = 1 / rungs[i, 0, action] if own_draws[i] < 1 else 0.0
            taken[i] = own_draws[i] < scale * used[i, action]
        for k in range(depth):
            demand[k] += scale * rungs[i, k, action]
        if taken[i]:
            inspections[stop] = now
            stop += 1
    return used, taken, first, stop, now
