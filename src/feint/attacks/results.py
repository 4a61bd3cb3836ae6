"""A policy's results under attack, as users get them."""

from collections.abc import Mapping
from dataclasses import InitVar, astuple, dataclass
from typing import Any


@dataclass(frozen=True)
class ActionEvaluation:
    """One action's expected results once attackers have adapted to the policy.

    Attributes
    ----------
    inspected, inspected_after
        The share of all rows that meets the action, before and after evasion.
    caught
        The share of the attacks' value that it stops.
    precision
        The share of the rows that meet it which are attacks. NaN if none meets it.
    false_alarms
        The share of the benign rows that meets it.
    false_alarm_cost
        What that costs, per event of traffic.
    """

    inspected: float
    inspected_after: float
    caught: float
    precision: float
    false_alarms: float
    false_alarm_cost: float


@dataclass(frozen=True)
class Evaluation:
    """A policy's expected results once attackers have adapted to it.

    Attributes
    ----------
    caught
        The share of the attacks' value that is inspected, or with actions, that one of them stops.
    forfeited
        The share that attackers give up in order to evade. It rests wholly on the assumed δ.
    stopped
        The sum of the two.
    utility
        `1 − loss / (ΣG over benign rows + ΣV over malicious rows)`. With actions, that G is the
        cost of the row's dearest one.
    caught_worst
        `caught`, if indifferent attackers choose the least inspected evasion, not the cheapest.
    precision
        The share of inspections that find an attack. NaN if nothing is inspected.
    inspected, inspected_after
        The share of all rows that is inspected, or meets any action, before and after evasion.
    exact
        Whether every attack is a proven best response.
    by_action
        Each action's own figures, by its name. A policy that names none has the one "inspect".
    """

    # `by_action` is no field, so that `vars` and `asdict` give one flat row of figures.
    __slots__ = ("__dict__", "__weakref__", "_by_action")

    caught: float
    forfeited: float
    stopped: float
    utility: float
    caught_worst: float
    precision: float
    inspected: float
    inspected_after: float
    exact: bool
    actions: InitVar[Mapping[str, ActionEvaluation] | None] = None

    def __post_init__(self, actions: Mapping[str, ActionEvaluation] | None) -> None:
        object.__setattr__(self, "_by_action", dict(actions or {}))

    @property
    def by_action(self) -> dict[str, ActionEvaluation]:
        return dict(object.__getattribute__(self, "_by_action"))

    def __reduce__(self) -> tuple[Any, ...]:
        return Evaluation, (*astuple(self), self.by_action)
