"""The stored form of actions, of curves that divide among them, and of ladders of such curves."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from feint.core.errors import require
from feint.game.actions import Action
from feint.model_file import scores
from feint.model_file.container import State, array
from feint.scores.rule import Curve, Rung

_ROUNDING = 1e-9


def action_state(action: Action) -> State:
    return {
        "name": action.name,
        "budget": action.budget,
        "stops": action.stops,
        "false_alarm_cost": action.false_alarm_cost,
        "false_alarm_share": action.false_alarm_share,
    }


def read_action(state: State) -> Action:
    return Action(
        state["name"],
        budget=state["budget"],
        stops=state["stops"],
        false_alarm_cost=state["false_alarm_cost"],
        false_alarm_share=state["false_alarm_share"],
    )


def curve_state(curve: Curve) -> State:
    """The split holds one step after another."""
    state = scores.curve_state(curve)
    return state if curve.split is None else state | {"split": curve.split.ravel()}


def read_curve(state: State, actions: tuple[Action, ...]) -> Curve:
    curve = scores.read_curve(state)
    require(("split" in state) == bool(actions), "split")
    if not actions:
        return curve
    steps, stops = len(curve.heights), np.array([action.stops for action in actions])
    split = array(state, "split", np.float64, steps * len(actions)).reshape(steps, -1)
    require(((split >= 0) & (split <= 1)).all(), "split")
    require((split.sum(axis=1) <= 1 + _ROUNDING).all(), "split")
    require((np.abs(split @ stops - curve.heights) <= _ROUNDING).all(), "split")
    return replace(curve, actions=actions, split=split)


def ladders_state(ladders: Sequence[Sequence[Rung]]) -> list[list[State]]:
    return [
        [{"share": rung.share, "curve": curve_state(rung.curve)} for rung in ladder]
        for ladder in ladders
    ]


def read_ladders(stored: Any, actions: tuple[Action, ...]) -> tuple[tuple[Rung, ...], ...]:
    require(isinstance(stored, list) and len(stored) in (0, max(len(actions), 1)), "ladders")
    ladders = tuple(
        tuple(Rung(float(rung["share"]), read_curve(rung["curve"], actions)) for rung in ladder)
        for ladder in stored
    )
    for ladder in ladders:
        shares = [1 + _ROUNDING, *(rung.share for rung in ladder)]
        require(all(higher > lower >= 0 for higher, lower in pairwise(shares)), "ladders")
    return ladders


def read_shares(stored: Any, actions: int) -> tuple[float, ...]:
    """Each action's share of the fit's traffic. Earlier formats have none."""
    shares = tuple(map(float, stored))
    require(len(shares) in (0, actions), "action_shares")
    require(all(0 <= share <= 1 + _ROUNDING for share in shares), "action_shares")
    return shares
