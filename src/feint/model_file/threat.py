"""The stored form of a threat."""

from feint.game.threat import Threat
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
    }


def read_threat(state: State) -> Threat:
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
    )
