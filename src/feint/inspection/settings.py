"""A policy's parameters, and the values and traffic that come with its rows, checked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from feint.core.errors import InputError, number_in
from feint.core.types import Floats, Rows
from feint.data.schema import Schema
from feint.data.targets import as_weights, per_row, require_benign_weight
from feint.game.actions import Action, as_actions, main_action, total_budget
from feint.game.budget import Budget
from feint.game.game import LossWeights
from feint.game.threat import Threat
from feint.inspection.parity.basis import ParityBasis

_MARGIN = 0.1  # by default, on the score basis; it is what a stored null means, too
_COSTS_OF_ACTIONS = (
    "Each action has its own cost for false alarms, so the policy takes none. Give the actions a "
    "false_alarm_cost, or for one that differs by row, a false_alarm_share."
)


@dataclass(frozen=True, kw_only=True)
class PolicySettings:
    budget: float
    threat: Threat | Sequence[Threat]
    basis: str | ParityBasis = "score"
    attack_value: float = 1.0
    false_alarm_cost: float = 0.0
    base_rate: float | None = None
    floor: float = 0.0
    budget_confidence: float | None = None
    override: float | None = None
    columns: Mapping[Any, str] | None = None
    pos_label: Any = None
    random_state: int = 0
    actions: Sequence[Action] | None = None  # the sum of their budgets then replaces `budget`
    margin: float | None = None
    max_static_loss: float | None = None
    gate: bool | None = False  # None takes none, but measures what one would gain

    def __post_init__(self) -> None:
        if not isinstance(self.basis, str | ParityBasis) or not (
            self.parity or self.basis == "score"
        ):
            raise InputError(
                f"basis must be 'score', 'parity' or a ParityBasis, not {self.basis!r}."
            )
        if self.parity:
            self._refuse_on_parities()
        if not isinstance(self.gate, bool | np.bool_ | None):
            raise InputError(f"gate must be True or False, not {self.gate!r}.")
        if not isinstance(self.columns, Mapping | None):
            raise InputError("columns must map a column to its kind, as in {'zip': 'category'}.")
        rate, alarm = self.base_rate, self.false_alarm_cost
        sure, override, threats = self.budget_confidence, self.override, _as_threats(self.threat)
        actions = None if self.actions is None else as_actions(self.actions)
        budget = self.budget if actions is None else total_budget(actions)
        margin, static = self.margin, self.max_static_loss
        plain = {
            "budget": number_in("The budget", budget, 0, 1, "(]"),
            "threat": threats if len(threats) > 1 else threats[0],
            "attack_value": number_in("The attack value", self.attack_value, 0, math.inf, "()"),
            "false_alarm_cost": number_in("The false alarm cost", alarm, 0, math.inf, "[)"),
            "base_rate": None if rate is None else number_in("The base rate", rate, 0, 1, "()"),
            "floor": number_in("The floor", self.floor, 0, 1),
            "budget_confidence": (
                None if sure is None else number_in("The budget's confidence", sure, 0, 1, "()")
            ),
            "override": None if override is None else _as_score(override),
            "columns": None if self.columns is None else dict(self.columns),
            "random_state": _as_seed(self.random_state),
            "actions": actions and list(actions),
            "margin": None if margin is None else number_in("The margin", margin, 0, 1, "[)"),
            "max_static_loss": (
                None if static is None else number_in("The largest static loss", static, 0, 1, "[)")
            ),
            "gate": None if self.gate is None else bool(self.gate),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        if actions and self.false_alarm_cost:
            raise InputError(_COSTS_OF_ACTIONS)
        main = actions[main_action(actions)] if actions else None
        if self.floor > (limit := self.budget if main is None else main.budget or 1.0):
            whose = "" if main is None else f" of {main.name!r}"
            raise InputError(
                f"The floor ({self.floor:g}) is above the budget{whose} ({limit:g}), so it alone "
                "would overspend. Lower the floor, or raise the budget."
            )

    def _refuse_on_parities(self) -> None:
        if not (self.override is None and self.budget_confidence is None):
            raise InputError(
                "An override and a budget's confidence both need a curve that rises with a score, "
                "which the parity basis has not. Leave them out, or use the score basis."
            )
        if self.actions is not None:
            raise InputError(
                "The parity basis has the one action of inspecting. Give it a budget in place of "
                "actions, or use the score basis."
            )
        if self.max_static_loss is not None or self.gate:
            raise InputError(
                f"{'A gate' if self.gate else 'max_static_loss'} needs a curve over a score, which "
                "the parity basis has not. Leave it out, or use the score basis."
            )

    def as_budget(self) -> Budget:
        limits = self.budget, self.floor, self.budget_confidence, self.override
        return Budget(*limits, tuple(self.actions or ()), self.margin_used)

    @property
    def margin_used(self) -> float:
        if self.margin is None:
            return 0.0 if self.parity else _MARGIN
        return self.margin

    @property
    def parity(self) -> ParityBasis | None:
        if isinstance(self.basis, ParityBasis):
            return self.basis
        return ParityBasis() if self.basis == "parity" else None

    @property
    def threats(self) -> tuple[Threat, ...]:
        return (self.threat,) if isinstance(self.threat, Threat) else tuple(self.threat)


def as_threat(threat: object) -> Threat:
    if not isinstance(threat, Threat | None):
        raise InputError(f"threat must be one feint.Threat, not a {type(threat).__name__}.")
    return threat or Threat()


def _as_threats(threats: object) -> list[Threat]:
    if not isinstance(threats, list | tuple):
        return [as_threat(threats)]
    if not threats or not all(isinstance(threat, Threat) for threat in threats):
        raise InputError(f"threat must be a feint.Threat or a list of them, not {threats!r}.")
    return list(threats)


def _as_score(override: Any) -> float:
    if isinstance(override, bool) or not (isinstance(override, Real) and math.isfinite(override)):
        raise InputError(f"The override must be a score, a finite number, not {override!r}.")
    return float(override)


def _as_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    if isinstance(random_state, np.random.RandomState | np.random.Generator | None):
        return int(np.random.default_rng(random_state).integers(2**31))
    raise InputError(f"The seed must be a whole number of at least 0, not {random_state!r}.")


class RowValues(NamedTuple):
    """What a user may give for each row. None stands for the default."""

    sample_weight: Any = None
    attack_value: Any = None
    false_alarm_cost: Any = None


def as_traffic(traffic: Any, schema: Schema) -> Rows | None:
    if traffic is None:
        return None
    try:
        rows = schema.rows(traffic)
    except InputError as error:
        raise InputError(f"In traffic: {error}") from None
    if not rows.shape[0]:
        raise InputError("traffic has no rows.")
    return rows


def loss_weights(settings: PolicySettings, malicious: Floats, values: RowValues) -> LossWeights:
    count = len(malicious)
    if settings.actions and values.false_alarm_cost is not None:
        raise InputError(_COSTS_OF_ACTIONS)

    def each(name: str, given: Any, default: float) -> Floats:
        return per_row(name, default if given is None else given, count)

    weights = LossWeights(
        malicious,
        as_weights(values.sample_weight, count),
        each("attack_value", values.attack_value, settings.attack_value),
        each("false_alarm_cost", values.false_alarm_cost, settings.false_alarm_cost),
        settings.base_rate,
        actions=tuple(settings.actions or ()),
    )
    require_benign_weight("sample_weight", weights.weight, malicious)
    if not weights.attacking.any():
        raise InputError("No row is malicious, so there is no attack to measure.")
    if not weights.total_value > 0:
        raise InputError("Every malicious row has an attack value of 0, so nothing is at stake.")
    if weights.base_rate is not None and weights.sample_rate == 1:
        raise InputError("Every row is malicious, and a base rate needs benign rows as well.")
    return weights
