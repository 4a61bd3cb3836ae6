"""From probabilities to decisions. Python, files and the service all decide here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from feint.core.draws import uniforms
from feint.core.types import Bools, Floats, Ints

ALLOW, INSPECT = "allow", "inspect"  # as logs hold them


@dataclass(frozen=True)
class DecisionBatch:
    """The two tables of probabilities have a row for each event, and a column for each action."""

    draws: Floats
    policy_probabilities: Floats
    probabilities: Floats  # those really used, within any limit
    chosen: Ints  # the action's place among the names. One past the last is "allow"
    names: tuple[str, ...] = (INSPECT,)

    @property
    def policy_probability(self) -> Floats:
        return any_action(self.policy_probabilities)

    @property
    def probability(self) -> Floats:
        return any_action(self.probabilities)

    @property
    def inspect(self) -> Bools:
        return self.chosen < len(self.names)

    @property
    def actions(self) -> list[str]:
        return list(map((*self.names, ALLOW).__getitem__, self.chosen.tolist()))

    def take(self, rows: list[int]) -> "DecisionBatch":
        tables = self.policy_probabilities[rows], self.probabilities[rows]
        return DecisionBatch(self.draws[rows], *tables, self.chosen[rows], self.names)


# Fits the policy's own decisions into a capacity: by priority sampling, or by pacing.
Limit: TypeAlias = Callable[[DecisionBatch], DecisionBatch]


def decide(
    probabilities: Floats,
    ids: Any,
    units: Any,
    key: str | bytes | None,
    limit: Limit | None = None,
    names: Sequence[str] = (INSPECT,),
) -> DecisionBatch:
    """One draw, from `uniforms`, decides each event. A flat array stands for a single action."""
    table = probabilities.reshape(len(probabilities), len(names))
    draws = uniforms(len(table), ids, key, units)
    drawn = DecisionBatch(draws, table, table, choose(table, draws), tuple(names))
    return drawn if limit is None else limit(drawn)


def choose(probabilities: Floats, draws: Floats) -> Ints:
    """The actions take consecutive parts of [0, 1), and "allow" takes the rest."""
    end = probabilities[:, 0]
    chosen = (draws >= end).astype(np.int64)
    for action in range(1, probabilities.shape[1]):
        end = end + probabilities[:, action]
        chosen += draws >= end
    return chosen


def any_action(probabilities: Floats) -> Floats:
    """The probability of any action but "allow"."""
    if probabilities.shape[1] == 1:
        return probabilities[:, 0]
    return np.minimum(probabilities.sum(axis=1), 1.0)
