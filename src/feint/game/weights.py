"""What each row is worth to the defender."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from feint.core.types import Bools, Floats


@dataclass(frozen=True, eq=False)
class LossWeights:
    """How much each row counts in the loss: by its class, its weight and its value."""

    malicious: Floats  # each row's label, or its probability p(x)
    weight: Floats
    attack_value: Floats  # V
    false_alarm_cost: Floats  # G
    base_rate: float | None = None

    def take(self, rows: Bools) -> "LossWeights":
        return replace(
            self,
            malicious=self.malicious[rows],
            weight=self.weight[rows],
            attack_value=self.attack_value[rows],
            false_alarm_cost=self.false_alarm_cost[rows],
        )

    @cached_property
    def sample_rate(self) -> float:
        return float(np.average(self.malicious, weights=self.weight))

    @property
    def live_rate(self) -> float:
        return self.sample_rate if self.base_rate is None else self.base_rate

    @cached_property
    def attacks(self) -> Floats:
        """Each row's share of live traffic as an attack."""
        return _summing_to(self.weight * self.malicious, self.live_rate)

    @cached_property
    def benign(self) -> Floats:
        """Each row's share of live traffic as a benign event."""
        return _summing_to(self.weight * (1 - self.malicious), 1 - self.live_rate)

    @property
    def traffic(self) -> Floats:
        return self.attacks + self.benign

    @cached_property
    def attacking(self) -> Bools:
        return self.attacks > 0

    @cached_property
    def total_value(self) -> float:
        """The attacks' value per event. It is the unit of `value` and `alarms`."""
        return float(self.attacks @ self.attack_value)

    @cached_property
    def value(self) -> Floats:
        """Each row's share of all attacks' value."""
        return self.attacks * self.attack_value / self.total_value

    @cached_property
    def alarms(self) -> Floats:
        """What inspecting each row costs in false alarms."""
        return self.benign * self.false_alarm_cost / self.total_value

    def normalize(self, loss: float) -> float:
        """`1 − utility`, from a loss in units of all attacks' value."""
        return float(loss / (1 + self.alarms.sum()))

    @property
    def break_even_log_odds(self) -> float:
        """A static row is worth inspecting once the sample's log-odds of it reach this.

        It is `log(G / V)`, equation 2 of the paper, shifted by the base rate.
        """
        if not self.alarms.any():
            return -np.inf
        return float(np.log(self.alarms.sum() * self.sample_rate / (1 - self.sample_rate)))


def _summing_to(mass: Floats, total: float) -> Floats:
    return mass * (total / mass.sum()) if mass.any() else mass
