"""The problem that a policy is fitted to or measured in: rows, attacker and budget."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from feint.core.errors import InputError, warn
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.schema import Schema
from feint.game.actions import Action
from feint.game.budget import Budget
from feint.game.moves import Moves

_FEW_BENIGN_INSPECTED = 200

# The scores of rows on which the budget must hold, and each one's share of traffic.
Budgeted: TypeAlias = tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class LossWeights:
    """How much each row counts in the loss: by its class, its weight and its value."""

    malicious: Floats  # each row's label, or its probability p(x)
    weight: Floats
    attack_value: Floats  # V
    false_alarm_cost: Floats  # G
    base_rate: float | None = None
    actions: tuple[Action, ...] = ()
    amount: int | None = None  # the column that V was read from, if a threat names one
    stated_value: Floats | None = None  # the V that the column stands in for

    def take(self, rows: Bools) -> "LossWeights":
        return replace(
            self,
            malicious=self.malicious[rows],
            weight=self.weight[rows],
            attack_value=self.attack_value[rows],
            false_alarm_cost=self.false_alarm_cost[rows],
            stated_value=None if self.stated_value is None else self.stated_value[rows],
        )

    def as_stated(self) -> "LossWeights":
        """With the user's own V, in place of any amount."""
        if self.stated_value is None:
            return self
        return replace(self, attack_value=self.stated_value, amount=None, stated_value=None)

    @property
    def in_money(self) -> bool:
        return self.amount is not None

    @property
    def money_wanted(self) -> float:
        """The value of all these rows' attacks, of which the figures are shares."""
        return float((self.weight * self.malicious) @ self.attack_value)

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

    @cached_property
    def traffic(self) -> Floats:
        return self.attacks + self.benign

    @cached_property
    def attacking(self) -> Bools:
        return self.attacks > 0

    @cached_property
    def attack_places(self) -> Ints:
        """These index several times faster than the mask."""
        return np.flatnonzero(self.attacking)

    @cached_property
    def total_value(self) -> float:
        """The attacks' value per event. It is the unit of `value` and `alarms`."""
        return float(self.attacks @ self.attack_value)

    @cached_property
    def value(self) -> Floats:
        """Each row's share of all attacks' value."""
        return self.attacks * self.attack_value / self.total_value

    @cached_property
    def action_alarms(self) -> Floats:
        """What each action costs in false alarms on each row: a column for each."""
        costs = [action.cost_of(self.attack_value) for action in self.actions]
        costs = costs or [self.false_alarm_cost]
        return np.column_stack([self.benign * cost / self.total_value for cost in costs])

    @cached_property
    def alarms(self) -> Floats:
        """What inspecting each row costs in false alarms; with actions, under the dearest."""
        return self.action_alarms.max(axis=1)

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


def amounts_of(rows: Rows, column: int) -> Floats:
    """What each row is worth. A refund, a zero or a missing amount is worth nothing."""
    return np.fmax(rows[:, [column]].toarray().ravel(), 0.0)


@dataclass(frozen=True, eq=False)
class Game:
    """If the threat has an amount, that column replaces the V of the `weights` given."""

    schema: Schema
    rows: Rows
    weights: LossWeights
    moves: Moves
    budget: Budget
    traffic: Rows | None = None  # rows without labels, on which alone the budget then counts
    seed: int = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        if self.moves.amount not in (None, self.weights.amount):
            object.__setattr__(self, "weights", self._in_money())

    def _in_money(self) -> LossWeights:
        column, stated = self.moves.amount, self.weights.as_stated()
        assert column is not None
        amounts, own = amounts_of(self.rows, column), stated.attacking
        name = self.schema.name(column)
        if not amounts[own].any():
            raise InputError(
                f"No malicious row has a positive amount in column {name!r}, so nothing is at "
                "stake. If payments are written as negative numbers, turn their sign."
            )
        if gaps := int(
            np.isnan(self.rows[:, [column]].toarray().ravel()[stated.malicious == 1]).sum()
        ):
            warn(f"Malicious rows with no amount in column {name!r} ({gaps:,}) count as worth 0.")
        given = stated.attack_value[own]
        if (given != 1).any() and not np.allclose(given, amounts[own]):
            warn(f"The threat's amount, column {name!r}, takes the place of the attack value.")
        return replace(
            stated, attack_value=amounts, amount=column, stated_value=stated.attack_value
        )

    def with_budget(self, **changes: Any) -> "Game":
        return self._with_same_rows(budget=replace(self.budget, **changes))

    def facing(self, moves: Moves) -> "Game":
        same = moves.amount == self.moves.amount
        weights = self.weights if same else self.weights.as_stated()
        return self._with_same_rows(moves=moves, weights=weights)

    def _with_same_rows(self, **changes: Any) -> "Game":
        other = replace(self, **changes)
        if "attack_rows" in vars(self):
            vars(other)["attack_rows"] = self.attack_rows
        return other

    @cached_property
    def attack_rows(self) -> Rows:
        """Kept, since a sweep attacks the same rows dozens of times."""
        return self.rows[self.weights.attacking]

    def take(self, rows: Bools) -> "Game":
        return replace(self, rows=self.rows[rows], weights=self.weights.take(rows))

    @property
    def budget_is_thin(self) -> bool:
        """Whether a score's fit to the rows that carry the budget could break it on new ones."""
        benign = np.count_nonzero(~self.weights.attacking)
        thin = bool(benign * self.budget.share < _FEW_BENIGN_INSPECTED)
        return self.traffic is None and (thin or self.budget.confidence is not None)

    @property
    def budget_rows(self) -> float:
        """How many rows carry the budget, by Kish's effective count."""
        if self.traffic is not None:
            return self.traffic.shape[0]
        return float(1 / (self.weights.traffic @ self.weights.traffic))

    def spendable(self, share: float) -> float:
        """How much of a budget of this `share` the game's own rows may take."""
        if self.budget.confidence is None:
            return share
        return replace(self.budget, share=share).spendable(self.budget_rows)

    @property
    def counts(self) -> Floats:
        """Weights as numbers of rows. Small ones, such as shares, are scaled up to mean 1."""
        weight = self.weights.weight
        return weight / min(1.0, float(weight.mean()))

    def budgets(self, own: Budgeted, crossed: tuple[Budgeted, ...]) -> tuple[Budgeted, ...]:
        """A thin budget must hold on cross-fitted scores as well as on the score's own."""
        return (own, *crossed) if self.budget_is_thin else (own,)

    def budgeted(
        self, score: Callable[[Rows, int | None], Floats], scores: Floats | None = None
    ) -> Budgeted:
        if self.traffic is None:
            return score(self.rows, self.n_jobs) if scores is None else scores, self.weights.traffic
        count = self.traffic.shape[0]
        return score(self.traffic, self.n_jobs), np.full(count, 1 / count)
