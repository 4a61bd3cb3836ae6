"""How a table is read. A model file keeps these choices, so an audit need not repeat them."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    label: str
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    unlabelled: tuple[str, ...] = ()
    weight: str | None = None
    attack_value: str | None = None  # the columns that hold V and G, if any
    false_alarm_cost: str | None = None
    ignore: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    time: str | None = None
    group: str | None = None
    text: tuple[str, ...] = ()
    time_format: str | None = None

    @classmethod
    def of(cls, **given: Any) -> "TableOptions":
        """From a command's options, where one that repeats is a list, or None if absent."""
        given |= {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
        return cls(**{name: value for name, value in given.items() if value is not None})

    @property
    def not_features(self) -> list[str]:
        names = self.label, self.weight, self.time, self.group, *self.ignore
        return [name for name in names if name is not None]

    @property
    def columns(self) -> list[str | None]:
        values = self.attack_value, self.false_alarm_cost
        return [*self.not_features, *self.category, *self.text, *values]


@dataclass(frozen=True)
class LabelValue:
    """How one value of the label column was read."""

    value: str
    meaning: str
    rows: int
