"""What a policy was fitted or measured under, as `--json` gives it. Each key is spelt out."""

from collections.abc import Sequence
from typing import Any, TypedDict

from feint.game.actions import Action
from feint.game.game import Game
from feint.game.threat import Threat


class MoveFigures(TypedDict):
    name: str
    cost: float
    set: dict[str | int, Any]
    columns: list[str | int]


class ThreatFigures(TypedDict):
    delta: float
    decay: str
    adaptive_share: float
    costs: dict[str | int, float]
    immutable: list[str | int]
    mutable: list[str | int] | None
    increase_only: list[str | int]
    decrease_only: list[str | int]
    max_changes: int | None
    time_limit: float | None
    moves: list[MoveFigures]
    per_unit: dict[str | int, float]
    amount: str | int | None
    max_split: int
    split_cost: float
    padding_cost: float


class ActionSetting(TypedDict):
    name: str
    budget: float | None
    stops: float
    false_alarm_cost: float
    false_alarm_share: float
    budget_price: float


class Money(TypedDict):
    """Where a threat has an amount, every share of attacks is a share of `wanted`."""

    column: str | int
    wanted: float


def threat_figures(threat: Threat) -> ThreatFigures:
    return {
        "delta": threat.delta,
        "decay": threat.decay,
        "adaptive_share": threat.adaptive_share,
        "costs": dict(threat.costs),
        "immutable": list(threat.immutable),
        "mutable": None if threat.mutable is None else list(threat.mutable),
        "increase_only": list(threat.increase_only),
        "decrease_only": list(threat.decrease_only),
        "max_changes": threat.max_changes,
        "time_limit": threat.time_limit,
        "moves": [
            {"name": own.name, "cost": own.cost, "set": dict(own.set), "columns": list(own.columns)}
            for own in threat.moves
        ],
        "per_unit": dict(threat.per_unit),
        "amount": threat.amount,
        "max_split": threat.max_split,
        "split_cost": threat.split_cost,
        "padding_cost": threat.padding_cost,
    }


def action_settings(
    actions: Sequence[Action] | None, prices: Sequence[float]
) -> list[ActionSetting] | None:
    if not actions:
        return None
    return [
        {
            "name": action.name,
            "budget": action.budget,
            "stops": action.stops,
            "false_alarm_cost": action.false_alarm_cost,
            "false_alarm_share": action.false_alarm_share,
            "budget_price": price,
        }
        for action, price in zip(actions, prices, strict=True)
    ]


def money_of(game: Game) -> Money | None:
    if game.moves.amount is None:
        return None
    return {"column": game.schema.name(game.moves.amount), "wanted": game.weights.money_wanted}
