"""A decision log as an estimate reads it: in blocks, so that memory does not grow with the log."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from feint.core.types import Floats, Ints
from feint.runtime.decide import ALLOW
from feint.runtime.detection import EventBlock
from feint.runtime.log import DecisionLog, having
from feint.runtime.log_database import ROWS_AT_ONCE
from feint.runtime.log_format import TIMES

DAY = 86_400
_ROUNDING = 1e-12  # of a sum of probabilities that was meant to be 1
_COLUMNS = (
    *("number", "time", "event_time", "model", "score", "amount"),
    *("policy_probability", "probability", "action", "action_probabilities"),
)


class Window(NamedTuple):
    """The events from `since` on and before `until`, by their own time."""

    since: float = -np.inf
    until: float = np.inf


class Span(NamedTuple):
    events: int
    first: float
    last: float
    with_unit: int
    with_amount: int


class Calendar(NamedTuple):
    """Days, or weeks from Monday, in UTC. A period is known by its first day since 1970."""

    days: int
    as_of: float

    def periods(self, times: Floats) -> Ints:
        days = np.floor(times / DAY).astype(np.int64)
        return days - (days + 3) % self.days  # 1970 began on a Thursday


class LogReader:
    """To be used within one reading transaction of the log."""

    def __init__(self, log: DecisionLog) -> None:
        self._log, self._database = log, log.database
        self.models = log.models()
        names = (name for model in self.models.values() for name in model.actions)
        self.actions = [*dict.fromkeys(names), ALLOW]
        self._time = f"coalesce({self._database.stored(['event_time'])}, time)"
        self._within = f"WHERE {self._time} >= ? AND {self._time} < ?"

    def span(self, window: Window) -> Span:
        amount = self._database.stored(["amount"])
        figures = f"count(*), min({self._time}), max({self._time}), count(unit), count({amount})"
        span = Span(*self._query(f"SELECT {figures} FROM decisions {self._within}", *window)[0])
        with self._database.checking("the events' times"):
            if span.events and not TIMES[0] <= span.first <= span.last <= TIMES[1]:
                raise ValueError
        return span

    def some_id(self) -> str:
        return self._query("SELECT id FROM decisions ORDER BY number LIMIT 1")[0][0]

    def located(self, labels: pl.DataFrame) -> pl.DataFrame:
        """The rows, with the `number` and `event_time` of each `id`, or nulls if it is unknown."""
        found, fields = np.empty((labels.height, 2)), ("number", self._time)
        with self._database.explaining():
            for first in range(0, labels.height, ROWS_AT_ONCE):
                ids = labels["id"].slice(first, ROWS_AT_ONCE).to_list()
                known = {row[0]: row[1:] for row in having(self._database.connection, fields, ids)}
                found[first : first + len(ids)] = [known.get(one, (np.nan, np.nan)) for one in ids]
        number, time = (pl.Series(part, nan_to_null=True) for part in found.T)
        return labels.with_columns(number=number.cast(pl.Int64), event_time=time)

    def rows(self, window: Window, acted_on: bool = False) -> Iterator[pl.DataFrame]:
        """Every decision, or those that were not "allow". `time` is the event's own."""
        clauses = f"{self._within} AND action != ?" if acted_on else self._within
        return self._rows(_COLUMNS, clauses, (*window, ALLOW) if acted_on else window)

    def numbered(self, numbers: Ints) -> pl.DataFrame:
        """These decisions, with their `id` and `unit` too."""
        parts = np.array_split(numbers, len(numbers) // ROWS_AT_ONCE + 1)
        lists = (f"WHERE number IN ({','.join(map(str, part.tolist()))})" for part in parts)
        columns = *_COLUMNS, "id", "unit"
        return pl.concat(block for chosen in lists for block in self._rows(columns, chosen, ()))

    def events(self, rows: pl.DataFrame, labels: pl.DataFrame, calendar: Calendar) -> EventBlock:
        """`labels` have `verdict`, `reported` and `weight`. Both are sorted by `number`."""
        probability, stops = np.zeros((2, rows.height, len(self.actions)))
        places = rows["model"].to_numpy()
        for place, model in enumerate(self.models.values()):
            if len(chosen := np.flatnonzero(places == place)):
                cells = chosen[:, None], [self.actions.index(name) for name in model.actions]
                whole, each = rows[chosen, ["probability", "action_probabilities"]]
                probability[cells] = self._log.by_action(model, whole, each)
                stops[cells] = list(model.actions.values())
        allowed = 1 - rows["probability"].to_numpy()
        probability[:, -1] = np.where(np.abs(allowed) < _ROUNDING, 0.0, allowed)
        with self._database.checking("the probabilities"):
            if not ((probability >= 0) & (probability <= 1 + _ROUNDING)).all():
                raise ValueError

        ends = (rows["number"][0], rows["number"][-1] + 1) if rows.height else (0, 0)
        first, stop = np.searchsorted(labels["number"].to_numpy(), ends)
        known = rows[["number"]].join(labels[first:stop], "number", "left", maintain_order="left")
        action, time = rows["action"].to_numpy().astype(np.int64), rows["time"].to_numpy()
        # The log's unit is null where the id drove the draw.
        unit = pl.coalesce("unit", "id").rank("dense") if "id" in rows.columns else pl.col("number")
        return EventBlock(
            probability=probability,
            stops=stops,
            action=action,
            verdict=np.where(action < len(self.actions) - 1, known["verdict"].to_numpy(), np.nan),
            reported=known["reported"].fill_null(False).to_numpy(),
            age=calendar.as_of - time,
            amount=rows["amount"].fill_null(0).clip(0).to_numpy(),
            weight=known["weight"].to_numpy(),
            unit=rows.select(unit).to_series().cast(pl.Int64).to_numpy(),
            score=rows["score"].to_numpy(),
            model=places.astype(np.int64),
            period=calendar.periods(time),
        )

    def unit_sizes(self, window: Window, recent: float) -> tuple[int, dict[str, tuple[int, int]]]:
        """The number of units, and each model's sums of their squared sizes: in all, and lately.

        SQLite sorts them, since it does so on the disk when they are many.
        """
        source = f"FROM decisions {self._within} GROUP BY coalesce(unit, id)"
        found = self._query(
            f"""SELECT model, count(*), sum(size * size), sum(lately * lately) FROM (
                SELECT model, count(*) AS size, sum({self._time} > ?) AS lately {source}, model
            ) GROUP BY model""",
            recent,
            *window,
        )
        units = found[0][1]
        if len(found) > 1:
            units = self._query(f"SELECT count(*) FROM (SELECT 1 {source})", *window)[0][0]
        return units, {model: (whole, lately) for model, _, whole, lately in found}

    def _query(self, text: str, *values: float) -> list[Any]:
        with self._database.explaining():
            return self._database.connection.execute(text, values).fetchall()

    def _rows(
        self, columns: Sequence[str], clauses: str, values: Sequence[object]
    ) -> Iterator[pl.DataFrame]:
        """Models and actions come as their places in this reader's lists."""
        for block in self._database.blocks(
            "decisions", columns, f"{clauses} ORDER BY number", values
        ):
            with self._database.checking("the table of decisions"):
                rows = block.with_columns(
                    pl.col("model").cast(pl.Enum(list(self.models))).to_physical(),
                    pl.col("action").cast(pl.Enum(self.actions)).to_physical(),
                    time=pl.coalesce("event_time", "time"),
                )
            yield rows
