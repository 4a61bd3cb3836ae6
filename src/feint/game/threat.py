"""The user's description of the attacker."""

import math
import os
import sys
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from feint.core.errors import InputError, number_in, suggestion
from feint.game.toml_files import toml_text

# A threat file's keys are the public arguments of `Threat`.
_FILE_KEYS = ["delta", "decay", "adaptive_share", "costs", "immutable", "mutable"]
_FILE_KEYS += ["increase_only", "decrease_only", "max_changes", "time_limit"]
_FILE_KEYS += ["moves", "per_unit", "amount", "max_split", "split_cost", "padding_cost"]
_MOVE_KEYS = ["name", "cost", "set", "columns"]


@dataclass(frozen=True)
class Move:
    """One step that changes several columns at once, at one cost.

    A column that a move names changes only through moves, and an attack cannot make two moves
    that share a column. Columns are given as in `Threat`.

    Parameters
    ----------
    name
        What evasions call it, such as "new device".
    cost
        Of the whole move.
    set
        The value that each of these columns takes. None leaves the cell blank.
    columns
        These take their values from any one row of the fit, which the attacker chooses.
    """

    name: str
    _: KW_ONLY
    cost: float = 1.0
    set: Mapping[Any, Any] = field(default_factory=dict)
    columns: Sequence[str | int] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise InputError(f"A move needs a name, such as 'new device', not {self.name!r}.")
        own = f"The move {self.name!r}"
        if not isinstance(self.set, Mapping | None):
            raise InputError(f"{own}: set must map columns to values, as in {{'device_age': 0}}.")
        plain = {
            "cost": number_in(f"The cost of the move {self.name!r}", self.cost, 0, math.inf, "[)"),
            "set": {_key(own, key): _cell(own, key, new) for key, new in (self.set or {}).items()},
            "columns": _keys(own, self.columns),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        if not self.set and not self.columns:
            raise InputError(f"{own} changes nothing. Give it set or columns.")


@dataclass(frozen=True, kw_only=True)
class Threat:
    """What the attacker may change, and what that costs.

    Columns are given by name, by a pattern such as "dst_*", or by index.

    Parameters
    ----------
    delta
        δ, how fast an attack loses value as the total cost of its changes grows.
    decay
        An attack keeps `exp(−δ · cost)` of its value if "exponential", and `1 / (1 + δ · cost)`
        if "polynomial".
    adaptive_share
        The share of attackers who adapt. The others never change a row.
    costs
        The cost of changing a column, where it is not 1. A name or an index beats a pattern,
        and a later pattern beats an earlier one.
    immutable, mutable
        Give either: the columns that cannot change, or the only ones that can.
    increase_only, decrease_only
        Numbers and flags that move one way, and so never to or from a missing value.
    max_changes
        The most columns that one attack may change. A move or a one-hot group counts as one.
    time_limit
        Seconds that an exact search of trees or parities may spend on proofs, after which it
        gives a bound. With None, trees get a fixed effort, so that results can be reproduced,
        and parities a minute.
    moves
        Steps that change several columns at one cost. See `Move`.
    per_unit
        What each unit of distance costs, for numbers. Such a change costs that, plus the column's
        entry in `costs` if it has one, and never leads to or from a missing value.
    amount
        The column that an attack is worth. The sender may lower it at no other cost, and earns
        what is sent. It changes in no other way.
    max_split, split_cost
        The most equal payments that an amount may be sent in, and the cost of each after the first.
    padding_cost
        Multiplies the cost of adding a word to a text. By default, that is free.
    """

    delta: float = 1.0
    decay: str = "exponential"
    adaptive_share: float = 1.0
    costs: Mapping[Any, float] = field(default_factory=dict)
    immutable: Sequence[str | int] = field(default_factory=list)
    mutable: Sequence[str | int] | None = None
    increase_only: Sequence[str | int] = field(default_factory=list)
    decrease_only: Sequence[str | int] = field(default_factory=list)
    max_changes: int | None = None
    time_limit: float | None = None
    moves: Sequence[Move] = field(default_factory=list)
    per_unit: Mapping[Any, float] = field(default_factory=dict)
    amount: str | int | None = None
    max_split: int = 1
    split_cost: float = 1.0
    padding_cost: float = 0.0

    def __post_init__(self) -> None:
        if self.decay not in ("exponential", "polynomial"):
            raise InputError(f"decay must be 'exponential' or 'polynomial', not {self.decay!r}.")
        limit, seconds = self.max_changes, self.time_limit
        if limit is not None and not (_is_whole(limit) and limit >= 0):
            raise InputError(f"max_changes must be a whole number of at least 0, not {limit!r}.")
        if not (_is_whole(self.max_split) and self.max_split >= 1):
            raise InputError(
                f"max_split must be a whole number of at least 1, not {self.max_split!r}."
            )
        plain = {
            "delta": number_in("delta", self.delta, 0, math.inf, "()"),
            "adaptive_share": number_in("adaptive_share", self.adaptive_share, 0, 1),
            "costs": _prices("costs", "cost", self.costs),
            "immutable": _keys("immutable", self.immutable),
            "mutable": None if self.mutable is None else _keys("mutable", self.mutable),
            "increase_only": _keys("increase_only", self.increase_only),
            "decrease_only": _keys("decrease_only", self.decrease_only),
            "max_changes": None if limit is None else int(limit),
            "time_limit": None
            if seconds is None
            else number_in("time_limit", seconds, 0, math.inf, "[)"),
            "moves": _moves(self.moves),
            "per_unit": _prices("per_unit", "per_unit cost", self.per_unit),
            "amount": None if self.amount is None else _key("amount", self.amount),
            "max_split": int(self.max_split),
            "split_cost": number_in("split_cost", self.split_cost, 0, math.inf, "[)"),
            "padding_cost": number_in("padding_cost", self.padding_cost, 0, math.inf, "[)"),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        if self.immutable and self.mutable is not None:
            raise InputError("Give immutable or mutable, not both: mutable locks all the others.")

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> "Threat":
        """Read a threat from a TOML file, such as the template that `feint threat` writes."""
        with toml_text(path) as text:
            if not text.strip():
                raise InputError("The file is empty. `feint threat` writes a template.")
            settings = tomllib.loads(text)
            _require_keys("A threat", settings, _FILE_KEYS)
            return cls(**{**settings, "moves": _read_moves(settings.get("moves", []))})


def only_columns(threat: Threat, kept: Callable[[str | int], bool]) -> Threat:
    """The threat without what it says of columns that are not `kept`."""
    moves = []
    for move in threat.moves:
        values = {key: new for key, new in move.set.items() if kept(key)}
        if (columns := list(filter(kept, move.columns))) or values:
            moves.append(replace(move, set=values, columns=columns))
    return replace(
        threat,
        costs={key: cost for key, cost in threat.costs.items() if kept(key)},
        immutable=list(filter(kept, threat.immutable)),
        mutable=None if threat.mutable is None else list(filter(kept, threat.mutable)),
        increase_only=list(filter(kept, threat.increase_only)),
        decrease_only=list(filter(kept, threat.decrease_only)),
        moves=moves,
        per_unit={key: cost for key, cost in threat.per_unit.items() if kept(key)},
    )


def _require_keys(owner: str, table: Mapping[str, Any], known: Sequence[str]) -> None:
    for name in table:
        if name in known:
            continue
        hint = suggestion(name, known)
        if name in _FILE_KEYS:
            hint = "Put that line above the first table, since it belongs to the whole threat."
        raise InputError(f"{owner} has no field {name!r}. {hint}")


def _read_moves(tables: Any) -> list[Move]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError("Start each move with the line [[moves]], in double brackets.")
    for place, table in enumerate(tables, 1):
        _require_keys(f"The move {table.get('name', place)!r}", table, _MOVE_KEYS)
        if "name" not in table:
            raise InputError(f'Move {place} needs a name, as in name = "new device".')
    return [Move(**table) for table in tables]


def _moves(given: Any) -> list[Move]:
    several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    moves = [] if given is None else list(given) if several else [given]
    for place, move in enumerate(moves):
        if not isinstance(move, Move):
            raise InputError(f"moves takes a list of feint.Move, not {move!r}.")
        if any(move.name == earlier.name for earlier in moves[:place]):
            raise InputError(f"Two moves are named {move.name!r}. Give each a name of its own.")
    return moves


def _prices(option: str, noun: str, prices: Any) -> dict[str | int, float]:
    if not isinstance(prices, Mapping | None):
        raise InputError(f"{option} must map columns to numbers, as in {{'account_age': 5}}.")
    return {
        _key(option, key): number_in(f"The {noun} of {key!r}", cost, 0, math.inf, "[)")
        for key, cost in (prices or {}).items()
    }


def _cell(owner: str, key: Any, value: Any) -> str | float | None:
    """As a plain value, which a file can hold. NaN is a blank."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int | float) and not abs(value) > sys.float_info.max:
        return None if math.isnan(value) else value
    raise InputError(f"{owner} sets {key!r} to {value!r}, which is no finite number or category.")


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _key(option: str, key: Any) -> str | int:
    if isinstance(key, str):
        return str(key)
    if _is_whole(key):
        return int(key)
    raise InputError(f"{option} takes column names, patterns or indices, not {key!r}.")


def _keys(option: str, keys: Any) -> list[str | int]:
    if keys is None:
        return []
    several = isinstance(keys, Iterable) and not isinstance(keys, str)
    return [_key(option, key) for key in (keys if several else [keys])]
