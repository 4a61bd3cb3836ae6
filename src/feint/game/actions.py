"""What the defender can do with an event, besides allowing it."""

import math
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from feint.core.errors import InputError, number_in, suggestion
from feint.core.types import Floats
from feint.game.toml_files import toml_text

ALLOW, INSPECT = "allow", "inspect"  # no action, and the one action of a policy that names none
_ONE_LINE = re.compile(r"[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+")
_FILE_KEYS = ["name", "budget", "stops", "false_alarm_cost", "false_alarm_share"]


@dataclass(frozen=True)
class Action:
    """One way to treat an event, such as to block, review or challenge it.

    It needs a budget, a cost for false alarms, or both.

    Parameters
    ----------
    name
        What `act`, `feint decide` and the service call it.
    budget
        The share of traffic that may meet it, in (0, 1]. None sets no limit.
    stops
        The probability that it stops an attack, in (0, 1].
    false_alarm_cost
        The loss from each benign row that meets it, in the unit of the attack value V.
    false_alarm_share
        A further loss from each such row, as a share of that row's own V.
    """

    name: str
    _: KW_ONLY
    budget: float | None = None
    stops: float = 1.0
    false_alarm_cost: float = 0.0
    false_alarm_share: float = 0.0

    def __post_init__(self) -> None:
        name, budget = self.name, self.budget
        if not (isinstance(name, str) and _ONE_LINE.fullmatch(name) and name == name.strip()):
            raise InputError(
                f"An action's name must be one line of text with no space around it, not {name!r}."
            )
        if name.casefold() == ALLOW:
            raise InputError(
                f"An action cannot be named {name!r}, which stands for taking no action. Leave it "
                "out: every event that meets no action is allowed."
            )

        def number(field: str, value: object, high: float, ends: str) -> float:
            return number_in(f"In the action {name!r}, {field}", value, 0, high, ends)

        cost, share = self.false_alarm_cost, self.false_alarm_share
        plain = {
            "name": str(name),
            "budget": None if budget is None else number("budget", budget, 1, "(]"),
            "stops": number("stops", self.stops, 1, "(]"),
            "false_alarm_cost": number("false_alarm_cost", cost, math.inf, "[)"),
            "false_alarm_share": number("false_alarm_share", share, math.inf, "[)"),
        }
        for field, value in plain.items():
            object.__setattr__(self, field, value)
        if budget is None and not (cost or share):
            raise InputError(
                f"The action {name!r} has neither a budget nor a cost, so every event would meet "
                "it. Give it a budget, a false_alarm_cost or a false_alarm_share."
            )

    def cost_of(self, attack_value: Floats) -> Floats:
        """The loss if a benign row meets the action, for rows of these values."""
        return self.false_alarm_cost + self.false_alarm_share * attack_value


def as_actions(actions: object) -> tuple[Action, ...]:
    if not (
        isinstance(actions, list | tuple)
        and actions
        and all(isinstance(action, Action) for action in actions)
    ):
        raise InputError(f"actions must be a list of one or more feint.Action, not {actions!r}.")
    names = [action.name for action in actions]
    for place, name in enumerate(names):
        if name in names[:place]:
            raise InputError(f"Two actions are named {name!r}. Give each a name of its own.")
    return tuple(actions)


def main_action(actions: Sequence[Action]) -> int:
    """The place of the action that owns the floor and the override: the first with a budget."""
    return next((place for place, action in enumerate(actions) if action.budget is not None), 0)


def total_budget(actions: Sequence[Action]) -> float:
    """The sum of the budgets, or all of the traffic if no action has one."""
    total = math.fsum(action.budget or 0.0 for action in actions)
    return min(float(f"{total:.15g}"), 1.0) or 1.0  # 0.1 + 0.2 is shown, so it must be 0.3


def read_actions(path: str | os.PathLike[str]) -> tuple[Action, ...]:
    """From a TOML file with an `[[actions]]` table for each."""
    with toml_text(path) as text:
        document = tomllib.loads(text)
        if unknown := document.keys() - {"actions"}:
            raise InputError(
                f"{min(unknown)!r} is not known here. Start each action with [[actions]]."
            )
        tables = document.get("actions")
        if not (isinstance(tables, list) and tables and all(isinstance(t, dict) for t in tables)):
            raise InputError("It has no [[actions]] table. Start each action with that line.")
        return as_actions([_read_action(table, number) for number, table in enumerate(tables, 1)])


def _read_action(table: Mapping[str, Any], number: int) -> Action:
    if unknown := table.keys() - _FILE_KEYS:
        key = min(unknown)
        called = repr(table["name"]) if "name" in table else f"number {number}"
        raise InputError(f"The action {called} has no field {key!r}. {suggestion(key, _FILE_KEYS)}")
    if "name" not in table:
        raise InputError(f'The action number {number} needs a name, as in name = "review".')
    return Action(**table)
