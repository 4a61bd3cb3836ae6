"""A threat, resolved against the columns of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from feint.core.errors import InputError
from feint.core.types import Bools, Floats, Ints
from feint.data.edits import Edits
from feint.data.schema import Kind, Schema, Selector
from feint.game.decay import Decay
from feint.game.threat import Threat


@dataclass(frozen=True, eq=False)
class Moves:
    threat: Threat
    cost: Floats  # of changing each column; infinite where it is locked
    direction: Ints  # +1 where a column may only rise, −1 where it may only fall, else 0

    @classmethod
    def resolve(cls, threat: Threat, schema: Schema) -> "Moves":
        selector = Selector(schema.inputs, schema.input_width, schema.left_out, schema.texts)

        def mask(option: str, keys: Sequence[str | int]) -> Bools:
            chosen = np.zeros(schema.width, bool)
            chosen[[j for key in keys for j in selector.find(key, option)]] = True
            return chosen

        cost = np.ones(schema.width)
        for key in sorted(threat.costs, key=selector.precedence):
            cost[selector.find(key, "costs")] = threat.costs[key]
        cost[mask("immutable", threat.immutable)] = np.inf
        cost[schema.kinds == Kind.TEXT] = np.inf
        if threat.mutable is not None:
            cost[~mask("mutable", threat.mutable)] = np.inf

        up = mask("increase_only", threat.increase_only)
        down = mask("decrease_only", threat.decrease_only)
        for j in np.flatnonzero(up & down):
            raise InputError(
                f"Column {schema.name(j)!r} is both increase_only and decrease_only. "
                "To lock it, list it under immutable."
            )
        for j in np.flatnonzero((up | down) & (schema.kinds == Kind.CATEGORY)):
            raise InputError(
                f"Column {schema.name(j)!r} is a category, which has no direction. Take it out "
                f"of {'increase_only' if up[j] else 'decrease_only'}."
            )
        return cls(threat, cost, up.astype(np.int8) - down.astype(np.int8))

    @cached_property
    def mutable(self) -> Bools:
        return np.isfinite(self.cost)

    @property
    def most_changes(self) -> int:
        columns, limit = int(self.mutable.sum()), self.threat.max_changes
        return columns if limit is None else min(limit, columns)

    @cached_property
    def median_cost(self) -> float:
        """Of the changes that are not free; 0 if there are none."""
        priced = self.cost[self.mutable & (self.cost > 0)]
        return float(np.median(priced)) if len(priced) else 0.0

    @property
    def most_cost(self) -> float:
        """No evasion costs more."""
        return float(np.sort(self.cost[self.mutable])[::-1][: self.most_changes].sum())

    @cached_property
    def decay(self) -> Decay:
        return Decay(self.threat.delta, self.threat.decay == "exponential")

    def cost_of(self, edits: Edits, rows: int) -> Floats:
        """The total cost of the changes to each of so many rows."""
        return np.bincount(edits.row, self.cost[edits.column], rows).astype(np.float64)

    def altered(self, **changes: Any) -> "Moves":
        """With other values for the parts of the threat that name no column."""
        return replace(self, threat=replace(self.threat, **changes))

    def locking(self, column: int) -> "Moves":
        return replace(self, cost=np.where(np.arange(len(self.cost)) == column, np.inf, self.cost))
