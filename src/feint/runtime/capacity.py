"""Reading `--capacity`: a count or a rate, for the main action or for one that is named."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from feint.core.errors import InputError, suggestion

Amount = TypeVar("Amount")

_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}
_SPELLING = re.compile(r"(\d{1,12})/(\d{1,6})?([a-z]+?)s?")


@dataclass(frozen=True)
class Capacity:
    """At most `count` inspections in any span of `seconds`."""

    count: int
    seconds: float

    @classmethod
    def parse(cls, text: str) -> "Capacity":
        match = _SPELLING.fullmatch(text.replace(" ", "").lower())
        if match and match[3] in _SECONDS and not text.lower().endswith("ms"):
            capacity = cls(int(match[1]), int(match[2] or 1) * _SECONDS[match[3]])
            if capacity.count and capacity.seconds:
                return capacity
        raise InputError(
            f"--capacity takes a count and a time, such as 100/h, 20/15min or 500/d, not {text!r}."
        )


def read_capacities(
    texts: Iterable[str], read: Callable[[str], Amount]
) -> dict[str | None, Amount]:
    """By the name before `=`, or None where there is none. Of repeats, the last counts."""
    parts = (text.rpartition("=") for text in texts)
    return {name.strip() if sign else None: read(amount.strip()) for name, sign, amount in parts}


def by_action(
    capacities: Mapping[str | None, Amount], names: Sequence[str], main: int
) -> dict[int, Amount]:
    """By the place of each action among the `names`, in order. No name means the `main` one."""
    for name in capacities:
        if name is not None and name not in names:
            hint = suggestion(name, names)
            raise InputError(f"--capacity names {name!r}, but the model has no such action. {hint}")
    if None in capacities and names[main] in capacities:
        raise InputError(
            f"--capacity is given twice for {names[main]!r}: without a name, it means that action."
        )
    placed = {main if name is None else names.index(name): capacities[name] for name in capacities}
    return dict(sorted(placed.items()))
