"""From probabilities to decisions. Python, files and the service all decide here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from feint.core.draws import uniforms
from feint.core.types import Bools, Floats

ALLOW, INSPECT = "allow", "inspect"  # as logs hold them


@dataclass(frozen=True)
class DecisionBatch:
    draws: Floats
    policy_probability: Floats
    probability: Floats  # the one really used, within any limit
    inspect: Bools

    @property
    def actions(self) -> list[str]:
        return [INSPECT if chosen else ALLOW for chosen in self.inspect.tolist()]

    def take(self, rows: list[int]) -> "DecisionBatch":
        figures = self.draws[rows], self.policy_probability[rows], self.probability[rows]
        return DecisionBatch(*figures, self.inspect[rows])


# Fits the policy's own decisions into a capacity: by priority sampling, or by pacing.
Limit: TypeAlias = Callable[[DecisionBatch], DecisionBatch]


def decide(
    probability: Floats, ids: Any, units: Any, key: str | bytes | None, limit: Limit | None = None
) -> DecisionBatch:
    """An event is inspected if its draw, from `uniforms`, is below its probability."""
    draws = uniforms(len(probability), ids, key, units)
    drawn = DecisionBatch(draws, probability, probability, draws < probability)
    return drawn if limit is None else limit(drawn)
