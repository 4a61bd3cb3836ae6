"""The stored form of a threat."""

from feint.game.threat import Move, Threat
from feint.model_file import common
from feint.model_file.container import State


def threat_state(threat: Threat) -> State:
    return {
        "delta": threat.delta,
        "decay": threat.decay,
        "adaptive_share": threat.adaptive_share,
        "costs": common.as_pairs(threat.costs),
        "immutable": threat.immutable,
        "mutable": threat.mutable,
        "increase_only": threat.increase_only,
        "decrease_only": threat.decrease_only,
        "max_changes": threat.max_changes,
        "time_limit": threat.time_limit,
        "moves": [
            {
                "name": move.name,
                "cost": move.cost,
                "set": common.as_pairs(move.set),
                "columns": move.columns,
            }
            for move in threat.moves
        ],
        "per_unit": common.as_pairs(threat.per_unit),
        "amount": threat.amount,
        "max_split": threat.max_split,
        "split_cost": threat.split_cost,
        "padding_cost": threat.padding_cost,
    }


def read_threat(state: State) -> Threat:
    """Before version 3, a threat ends at "time_limit", and adding a word costs as dropping does."""
    return Threat(
        delta=state["delta"],
        decay=state["decay"],
        adaptive_share=state["adaptive_share"],
        costs=dict(state["costs"]),
        immutable=state["immutable"],
        mutable=state["mutable"],
        increase_only=state["increase_only"],
        decrease_only=state["decrease_only"],
        max_changes=state["max_changes"],
        time_limit=state.get("time_limit"),
        moves=[
            Move(move["name"], cost=move["cost"], set=dict(move["set"]), columns=move["columns"])
            for move in state.get("moves", [])
        ],
        per_unit=dict(state.get("per_unit", [])),
        amount=state.get("amount"),
        max_split=state.get("max_split", 1),
        split_cost=state.get("split_cost", 1.0),
        padding_cost=state.get("padding_cost", 1.0),
    )
