"""The user's description of the attacker."""

import math
import os
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Any

from feint.core.errors import InputError, number_in, suggestion

# A threat file's keys are the public arguments of `Threat`.
_FILE_KEYS = ["delta", "decay", "adaptive_share", "costs", "immutable", "mutable"]
_FILE_KEYS += ["increase_only", "decrease_only", "max_changes", "time_limit"]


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
        The most columns that one attack may change.
    time_limit
        Seconds that an exact search of trees or parities may spend on proofs, after which it
        gives a bound. With None, trees get a fixed effort, so that results can be reproduced,
        and parities a minute.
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

    def __post_init__(self) -> None:
        if self.decay not in ("exponential", "polynomial"):
            raise InputError(f"decay must be 'exponential' or 'polynomial', not {self.decay!r}.")
        if not isinstance(self.costs, Mapping | None):
            raise InputError("costs must map columns to numbers, as in {'account_age': 5}.")
        limit, seconds = self.max_changes, self.time_limit
        if limit is not None and not (_is_whole(limit) and limit >= 0):
            raise InputError(f"max_changes must be a whole number of at least 0, not {limit!r}.")
        plain = {
            "delta": number_in("delta", self.delta, 0, math.inf, "()"),
            "adaptive_share": number_in("adaptive_share", self.adaptive_share, 0, 1),
            "costs": {
                _key("costs", key): number_in(f"The cost of {key!r}", cost, 0, math.inf, "[)")
                for key, cost in (self.costs or {}).items()
            },
            "immutable": _keys("immutable", self.immutable),
            "mutable": None if self.mutable is None else _keys("mutable", self.mutable),
            "increase_only": _keys("increase_only", self.increase_only),
            "decrease_only": _keys("decrease_only", self.decrease_only),
            "max_changes": None if limit is None else int(limit),
            "time_limit": None
            if seconds is None
            else number_in("time_limit", seconds, 0, math.inf, "[)"),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        if self.immutable and self.mutable is not None:
            raise InputError("Give immutable or mutable, not both: mutable locks all the others.")

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> "Threat":
        """Read a threat from a TOML file, such as the template that `feint threat` writes."""
        try:
            text = Path(path).read_text(encoding="utf-8-sig")
            if not text.strip():
                raise InputError("The file is empty. `feint threat` writes a template.")
            settings = tomllib.loads(text)
            for name in settings.keys() - _FILE_KEYS:
                raise InputError(f"A threat has no field {name!r}. {suggestion(name, _FILE_KEYS)}")
            return cls(**settings)
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path} is not valid TOML: {error}.") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def only_columns(threat: Threat, kept: Callable[[str | int], bool]) -> Threat:
    """The threat without what it says of columns that are not `kept`."""
    return replace(
        threat,
        costs={key: cost for key, cost in threat.costs.items() if kept(key)},
        immutable=list(filter(kept, threat.immutable)),
        mutable=None if threat.mutable is None else list(filter(kept, threat.mutable)),
        increase_only=list(filter(kept, threat.increase_only)),
        decrease_only=list(filter(kept, threat.decrease_only)),
    )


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
