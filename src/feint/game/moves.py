"""A threat, resolved against the columns of a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from feint.core.errors import InputError
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.decimals import FINE, decimals_parting
from feint.data.schema import Kind, Schema, Selector
from feint.game.decay import Decay
from feint.game.joint import JointMove, change_of_category, resolve_move, selector_of
from feint.game.threat import Threat

_USUAL_DISTANCE = 0.25  # of a number's range; it only sets how deep a search first looks


@dataclass(frozen=True, eq=False)
class Moves:
    """A column changes alone where its `cost` is finite, and otherwise at most by `joint` moves."""

    threat: Threat
    schema: Schema
    cost: Floats  # of changing each column alone, or of dropping a word
    direction: Ints  # +1 where a column may only rise, −1 where it may only fall, else 0
    per_unit: Floats  # what each unit of distance adds to `cost`
    mutable: Bools  # whether each column can change, alone or not; never true of the amount
    joint: tuple[JointMove, ...] = ()
    amount: int | None = None

    @classmethod
    def resolve(cls, threat: Threat, schema: Schema, rows: Rows | None = None) -> "Moves":
        """Moves copy from `rows`, with a warning, where the schema lacks those of the fit."""
        selector = selector_of(schema)
        barred = _mask(selector, schema, "immutable", threat.immutable)
        direction = _directions(threat, selector, schema)
        amount = _amount(threat, selector, schema, barred, direction)
        if threat.mutable is not None:
            barred = ~_mask(selector, schema, "mutable", threat.mutable)
        barred |= (schema.kinds == Kind.TEXT) | (np.arange(schema.width) == amount)

        stated = _prices(selector, schema, "costs", threat.costs)
        cost = np.where(np.isnan(stated), 1.0, stated)
        joint = _joint_moves(threat, schema, rows, barred, amount, cost)
        tied = np.zeros(schema.width, bool)
        for move in joint:
            tied[move.columns] = True

        per_unit = _per_unit(threat, selector, schema, barred, tied, amount)
        cost[~np.isnan(per_unit) & np.isnan(stated)] = 0.0
        per_unit = np.nan_to_num(per_unit)
        flags = schema.kinds == Kind.FLAG  # whose only distance is 1
        cost, per_unit = cost + per_unit * flags, per_unit * ~flags
        cost[barred | tied] = np.inf
        return cls(threat, schema, cost, direction, per_unit, ~barred, joint, amount)

    @cached_property
    def locked(self) -> Bools:
        """The columns that nothing changes."""
        return ~self.mutable & (np.arange(len(self.cost)) != self.amount)

    @cached_property
    def alone(self) -> Bools:
        """The columns that change one at a time."""
        return np.isfinite(self.cost)

    @cached_property
    def words(self) -> Bools:
        """The words that can be added and dropped."""
        words = np.zeros(len(self.cost), bool)
        for text in self.schema.texts:
            words[text.first : text.first + len(text.words)] = True
        return words & self.alone

    @cached_property
    def cost_from_zero(self) -> Floats:
        """As `cost`, for a cell that is 0: adding a word is padding."""
        cost = self.cost.copy()
        cost[self.words] *= self.threat.padding_cost
        # A sender can disguise any harmless word, so the mark of that is always free to add.
        disguises = [text.disguise for text in self.schema.texts if text.disguise is not None]
        cost[[j for j in disguises if self.words[j]]] = 0.0
        return cost

    @cached_property
    def cheapest(self) -> Floats:
        """No change to a column costs less. It is infinite where the column is locked."""
        cheapest = np.minimum(self.cost, self.cost_from_zero)
        for move in self.joint:
            cheapest[move.columns] = np.minimum(cheapest[move.columns], move.cost)
        return np.where(self.mutable, cheapest, np.where(self.locked, np.inf, 0.0))

    @cached_property
    def plain(self) -> bool:
        """Whether every change is to one column, at that column's `cost`."""
        padded = (self.cost_from_zero != self.cost).any()
        return not (self.joint or self.per_unit.any() or padded)

    @cached_property
    def prices(self) -> Floats:
        """Each column's and move's cost, without any distance, and that of adding each word."""
        joint = [move.cost for move in self.joint]
        return np.concatenate([self.cost[self.alone], joint, self.cost_from_zero[self.words]])

    @cached_property
    def decimals(self) -> Ints:
        """Of the values that a distance leads to, so that a count stays whole."""
        decimals = self.schema.observed.decimals
        return decimals_parting(self.schema, FINE) if decimals is None else decimals

    @property
    def most_changes(self) -> int:
        changes, limit = int(self.alone.sum()) + len(self.joint), self.threat.max_changes
        return changes if limit is None else min(limit, changes)

    @cached_property
    def median_cost(self) -> float:
        """Of the changes that are not free; 0 if there are none."""
        costs = self._dearest(_USUAL_DISTANCE * (self.schema.high - self.schema.low))
        return float(np.median(costs[costs > 0])) if costs.any() else 0.0

    @property
    def most_cost(self) -> float:
        """No evasion of a row within the fitted ranges costs more."""
        return self.most_cost_of(None)

    def most_cost_of(self, rows: Rows | None) -> float:
        """No evasion of these rows costs more."""
        low, high = self.schema.low.copy(), self.schema.high.copy()
        if rows is not None and self.per_unit.any():
            low, high = np.fmin(low, 0), np.fmax(high, 0)
            np.fmin.at(low, rows.indices, rows.data)
            np.fmax.at(high, rows.indices, rows.data)
        return float(np.sort(self._dearest(high - low))[::-1][: self.most_changes].sum())

    @cached_property
    def decay(self) -> Decay:
        return Decay(self.threat.delta, self.threat.decay == "exponential")

    def cost_alone(self, columns: Ints, old: Floats, new: Floats) -> Floats:
        """Of changing each of these cells alone; infinite where the threat forbids that."""
        cost = np.where(old == 0, self.cost_from_zero[columns], self.cost[columns])
        rate, direction, step = self.per_unit[columns], self.direction[columns], new - old
        cost = cost + np.where(rate > 0, rate * np.abs(step), 0.0)
        allowed = ~np.isnan(cost) & ((direction == 0) | (direction * step > 0))
        return np.where(allowed, cost, np.inf)

    def restricted(self, move: JointMove) -> Ints:
        """The places among the move's columns of those that are locked, or go one way only."""
        return np.flatnonzero(~self.mutable[move.columns] | (self.direction[move.columns] != 0))

    def open_outcomes(self, move: JointMove, rows: Rows, outcomes: Rows) -> Bools:
        """Whether each row may take each of these outcomes of the move."""
        allowed = np.ones((rows.shape[0], outcomes.shape[0]), bool)
        for place in self.restricted(move):
            j = move.columns[place]
            old, new = rows[:, [j]].toarray(), outcomes[:, [place]].toarray().T
            onward = self.mutable[j] & (self.direction[j] * (new - old) > 0)
            allowed &= onward | (old == new) | (np.isnan(old) & np.isnan(new))
        return allowed

    def altered(self, **changes: Any) -> "Moves":
        """With other values for the parts of the threat that name no column."""
        return replace(self, threat=replace(self.threat, **changes))

    def locking(self, column: int) -> "Moves":
        """A move that names the column is left only the outcomes that keep its cell."""
        own = np.arange(len(self.cost)) == column
        mutable = self.mutable & ~own
        return replace(
            self,
            cost=np.where(own, np.inf, self.cost),
            per_unit=self.per_unit * ~own,
            mutable=mutable,
            joint=tuple(move for move in self.joint if mutable[move.columns].any()),
        )

    def _dearest(self, distance: Floats) -> Floats:
        """The cost of each column's dearest change within the distance, and of each move."""
        cost = np.maximum(self.cost, self.cost_from_zero) + self.per_unit * np.nan_to_num(distance)
        return np.append(cost[self.alone], [move.cost for move in self.joint])


def _mask(selector: Selector, schema: Schema, option: str, keys: Sequence[str | int]) -> Bools:
    chosen = np.zeros(schema.width, bool)
    chosen[[j for key in keys for j in selector.find(key, option)]] = True
    return chosen


def _prices(selector: Selector, schema: Schema, option: str, given: Mapping[Any, float]) -> Floats:
    """NaN for a column without an entry."""
    prices = np.full(schema.width, np.nan)
    for key in sorted(given, key=selector.precedence):
        prices[selector.find(key, option)] = given[key]
    return prices


def _directions(threat: Threat, selector: Selector, schema: Schema) -> Ints:
    up = _mask(selector, schema, "increase_only", threat.increase_only)
    down = _mask(selector, schema, "decrease_only", threat.decrease_only)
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
    return up.astype(np.int8) - down.astype(np.int8)


def _amount(
    threat: Threat, selector: Selector, schema: Schema, immutable: Bools, direction: Ints
) -> int | None:
    if threat.amount is None:
        if threat.max_split > 1:
            raise InputError("max_split needs an amount to split. Name its column with amount.")
        return None
    found, own = selector.find(threat.amount, "amount"), f"The amount {threat.amount!r}"
    if not found:
        raise InputError(f"{own} is not among the model's columns. Do not leave it out.")
    if (schema.kinds[found] != Kind.NUMBER).any():
        raise InputError(f"{own} must be a column of numbers, not a flag, a category or a text.")
    if len(found) > 1:
        raise InputError(f"{own} matches {len(found)} columns. Name one.")
    if immutable[found[0]] or direction[found[0]] > 0:
        option = "immutable" if immutable[found[0]] else "increase_only"
        raise InputError(f"{own} is one that the sender can lower. Take it out of {option}.")
    return found[0]


def _joint_moves(
    threat: Threat,
    schema: Schema,
    rows: Rows | None,
    barred: Bools,
    amount: int | None,
    cost: Floats,
) -> tuple[JointMove, ...]:
    """The threat's moves, and then the one-hot groups that those leave alone."""
    joint = [own for move in threat.moves if (own := resolve_move(move, schema, rows))]
    for move in joint:
        for j in move.columns[barred[move.columns]]:
            said = f"The move {move.name!r} changes {schema.name(j)!r}"
            if j == amount:
                raise InputError(f"{said}, which is the amount. That can only be lowered or split.")
            raise InputError(f"{said}, which is locked. {_unlock(threat)}")
    named = {j for move in joint for j in move.columns.tolist()}
    for group in schema.observed.one_hot:
        free = [j for j in group.columns if not barred[j]]
        if free and named.isdisjoint(group.columns):
            joint.append(change_of_category(group, float(cost[free].max())))
    return tuple(joint)


def _per_unit(
    threat: Threat,
    selector: Selector,
    schema: Schema,
    barred: Bools,
    tied: Bools,
    amount: int | None,
) -> Floats:
    """NaN for a column without an entry. A pattern passes over those that can have none."""
    columns = np.arange(schema.width)
    faults = {
        "is no number": (schema.kinds == Kind.CATEGORY) | (columns >= schema.input_width),
        "is the amount, and costs nothing to lower": columns == amount,
        f"is locked. {_unlock(threat)[:-1]}": barred,
        "changes only through a move, or with its one-hot group": tied,
    }
    for key in filter(selector.precedence, threat.per_unit):
        for fault, unsuited in faults.items():
            if unsuited[selector.find(key, "per_unit")].any():
                raise InputError(f"per_unit names {key!r}, which {fault}.")
    prices = _prices(selector, schema, "per_unit", threat.per_unit)
    prices[np.logical_or.reduce(list(faults.values()))] = np.nan
    return prices


def _unlock(threat: Threat) -> str:
    return "Take it out of immutable." if threat.mutable is None else "Add it to mutable."
