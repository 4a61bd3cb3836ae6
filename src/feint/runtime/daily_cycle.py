"""How the policy's demand for inspections is spread over the hours of a day."""

import numpy as np

from feint.core.types import Floats

HOUR, DAY = 3600, 86400
DAYS_KEPT = 7
_LEAST_SPARE = 0.1  # of the demand, so that an hour that has been quiet so far still gets some


class DailyCycle:
    def __init__(self, supply: float) -> None:
        self._supply = supply  # inspections a day
        self._demand: dict[int, float] = {}  # by the hour since the epoch
        self._hour: int | None = None  # for which the knots were worked out
        self._knots = np.empty(0)

    def add(self, time: float, demand: float) -> None:
        hour = int(time // HOUR)
        self._demand[hour] = self._demand.get(hour, 0.0) + demand

    def knots(self, now: float) -> Floats:
        """The share of a day's supply to use by each of 0:00 to 24:00 UTC, once one is known."""
        hour = int(now // HOUR)
        if hour != self._hour:
            self._hour, self._knots = hour, self._learn(hour)
        return self._knots

    def _learn(self, hour: int) -> Floats:
        oldest = hour - 24 * DAYS_KEPT
        self._demand = {kept: demand for kept, demand in self._demand.items() if kept >= oldest}
        first = hour - 24 * ((hour - min(self._demand, default=hour)) // 24)
        days = np.array([self._demand.get(k, 0.0) for k in range(first, hour)]).reshape(-1, 24)
        # The mean of three hours evens out chance. The median of the days ignores a flood.
        days = days[days.any(axis=1)]
        days = (np.roll(days, 1, axis=1) + 2 * days + np.roll(days, -1, axis=1)) / 4
        usual = np.sort(days, axis=0)[(len(days) - 1) // 2] if len(days) else np.zeros(24)
        if not usual.any():
            return np.empty(0)
        # What the usual demand leaves is spread evenly, so a few stray events count for little.
        spare = max(self._supply - usual.sum(), _LEAST_SPARE * usual.sum())
        ends = (np.roll(usual, hour % 24) + spare / 24).cumsum()
        return np.append(0.0, ends / ends[-1])
