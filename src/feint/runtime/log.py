"""The decision log. Each id is decided once, and is on disk before anyone hears the answer."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import polars as pl

from feint.core.errors import CellError, counting_among
from feint.core.types import Floats
from feint.data.schema import Schema
from feint.model_file.common import read_histogram
from feint.runtime import log_format
from feint.runtime.decide import ALLOW, DecisionBatch
from feint.runtime.log_database import Database
from feint.runtime.log_format import DECISION_COLUMNS, Decision, Layout, packed
from feint.scores.histogram import ScoreHistogram

_IDS_AT_ONCE = 900


class IdError(CellError):
    """An id that does not agree with the log."""


class LogEvents(NamedTuple):
    """What the log keeps of events, beside their decisions."""

    ids: Sequence[str]
    units: Sequence[str | None] | None
    time: float  # by the clock
    digests: Callable[[Layout, list[int]], list[bytes]]  # hashes the features of some rows
    event_times: Sequence[float | None] | None = None
    amounts: Sequence[float | None] | None = None


class LoggedModel(NamedTuple):
    histogram: ScoreHistogram | None
    actions: dict[str, float]  # what each stops, in the model's order


def as_logged(
    model: str, hashes: Iterable[bytes], scores: Floats, batch: DecisionBatch
) -> list[Decision]:
    figures = (part.tolist() for part in (scores, batch.policy_probability, batch.probability))
    by_action = map(packed, (batch.policy_probabilities, batch.probabilities))
    fields = zip(repeat(model), hashes, *figures, batch.actions, *by_action, strict=False)
    return list(map(tuple.__new__, repeat(Decision), fields))  # a third of the constructor's time


class DecisionLog:
    def __init__(self, path: Path, create: bool = True, wait: bool = True) -> None:
        """Unless `wait`, another program's write raises `LogBusyError` at once."""
        self.database = Database(path, create, wait)
        self._layouts: dict[str, Layout] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def never_wait(self) -> None:
        """From now on, another program's write raises `LogBusyError` at once."""
        self.database.connection.execute("PRAGMA busy_timeout = 0")

    def require_in_place(self) -> None:
        """Raises `LogGoneError` if the file has been moved, deleted, emptied or replaced."""
        self.database.require_in_place()

    def tend(self) -> None:
        """For a program that keeps the log open, about once a second.

        It leaves every decision in the log's main file, which can then be moved without loss.
        """
        self.database.tend()

    def register(
        self,
        fingerprint: str,
        schema: Schema,
        histogram: ScoreHistogram | None,
        actions: Mapping[str, float] | None = None,
    ) -> None:
        """Before a model's first decision. `actions` say what each stops, in the model's order."""
        row = log_format.model_row(fingerprint, schema, histogram, actions)
        with self.database.transaction(write=True) as sql:
            sql.execute("INSERT OR IGNORE INTO models VALUES (?, ?, ?, ?)", row)

    def settle(
        self,
        model: str,
        events: LogEvents,
        decide: Callable[[list[int]], tuple[Floats, DecisionBatch]],
    ) -> list[Decision]:
        """Each row's decision: the logged one, or a new one that is logged by the time of return.

        `decide(rows)` gives scores and decisions. It is called at most once, with the first row of
        each new id, while no other program can write. A `CellError` from it, or from the events'
        `digests`, counts among the `rows` given, and is raised counting among all. An id seen with
        other features raises `IdError`. After any error, nothing has been logged.
        """
        ids, digests = events.ids, events.digests
        with self.database.transaction(write=True) as sql:
            known = {row[0]: Decision(*row[1:]) for row in having(sql, DECISION_COLUMNS, ids)}
            hashes = {name: decision.features for name, decision in known.items()}
            firsts: dict[str, int] = {}
            repeats = defaultdict(list)
            for row, name in enumerate(ids):
                if name in known:
                    repeats[known[name].model].append(row)
                elif firsts.setdefault(name, row) != row:
                    repeats[model].append(row)

            def hashed(decider: str, rows: list[int]) -> list[bytes]:
                with counting_among(rows):
                    return digests(self._layout(decider), rows) if rows else []

            new = list(firsts.values())
            hashes.update(zip(firsts, hashed(model, new), strict=True))
            # A repeat is compared on the columns of the model that decided it.
            for decider, rows in repeats.items():
                for row, features in zip(rows, hashed(decider, rows), strict=True):
                    if features != hashes[ids[row]]:
                        problem = f"the id {ids[row]!r} has been seen with other features."
                        raise IdError(row, "id", f"{problem} Give each event its own id.")
            if new:
                with counting_among(new):
                    made = as_logged(model, map(hashes.__getitem__, firsts), *decide(new))
                known.update(zip(firsts, made, strict=True))
                _insert(sql, events, new, made)
        return [known[name] for name in ids]

    def actions(self, ids: Sequence[str]) -> dict[str, str]:
        """Of those ids that have a decision."""
        with self.database.transaction(write=False) as sql:
            return dict(having(sql, ("action",), ids))

    def add_verdicts(self, ids: Sequence[str], malicious: Sequence[bool], time: float) -> None:
        """All are kept, and an id's latest counts. An id with no decision raises `IdError`."""
        with self.database.transaction(write=True) as sql:
            known = {name for (name,) in having(sql, (), ids)}
            for row, name in enumerate(ids):
                if name not in known:
                    raise IdError(row, "id", f"the log has no decision with the id {name!r}.")
            sql.executemany(
                "INSERT INTO verdicts VALUES (NULL, ?, ?, ?)",
                ((name, time, bool(label)) for name, label in zip(ids, malicious, strict=True)),
            )

    def add_outcomes(
        self, ids: Sequence[str], malicious: Sequence[bool], times: Sequence[float]
    ) -> int:
        """All are kept, with the times they became known. Returns how many have no decision."""
        with self.database.transaction(write=True) as sql:
            known = {name for (name,) in having(sql, (), ids)}
            rows = zip(ids, times, map(int, malicious), strict=True)
            sql.executemany("INSERT INTO outcomes VALUES (NULL, ?, ?, ?)", rows)
        return sum(name not in known for name in ids)

    def require_writable(self) -> None:
        with self.database.transaction(write=True) as sql:
            sql.execute(f"PRAGMA user_version = {log_format.FORMAT_VERSION}")

    def frame(self) -> pl.DataFrame:
        """Every decision in order, with `inspect` and its `verdict`: true, false or null."""
        names = "id", "unit", "time", *DECISION_COLUMNS[:6], "event_time", "amount"
        with self.database.transaction(write=False):
            events = pl.concat(self.database.blocks("decisions", names, "ORDER BY number"))
            latest = self.labels("verdicts").unique("id", keep="last")
        times = (pl.col("time", "event_time") * 1e6).round().cast(pl.Int64)
        events = events.with_columns(times.cast(pl.Datetime("us", "UTC")))
        events = events.join(latest["id", "malicious"], "id", "left", maintain_order="left")
        verdict, inspect = pl.col("malicious").alias("verdict"), pl.col("action") != ALLOW
        return events.select(*names[:-2], verdict, inspect.alias("inspect"), *names[-2:])

    def labels(self, table: Literal["verdicts", "outcomes"]) -> pl.DataFrame:
        """`id`, `time` and `malicious`, in the order of their arrival."""
        absent = table == "outcomes" and self.database.format == 1
        source, rows = ("verdicts", "LIMIT 0") if absent else (table, "ORDER BY number")
        blocks = self.database.blocks(source, ("id", "time", "malicious"), rows)
        return pl.concat(block.with_columns(pl.col("malicious") != 0) for block in blocks)

    def models(self) -> dict[str, LoggedModel]:
        """By fingerprint, in the order of their first use."""
        columns = self.database.stored(("fingerprint", "profile", "actions"))
        with self.database.explaining():
            found = self.database.connection.execute(
                f"SELECT {columns} FROM models ORDER BY rowid"
            ).fetchall()
        with self.database.checking("the table of models"):
            return {
                name: LoggedModel(
                    read_histogram(json.loads(profile)) if profile else None,
                    log_format.read_actions(actions),
                )
                for name, profile, actions in found
            }

    def by_action(self, model: LoggedModel, whole: pl.Series, each: pl.Series) -> Floats:
        """A column for each of the model's actions, from its decisions' logged probabilities."""
        if len(model.actions) == 1:
            return whole.to_numpy()[:, None]
        with self.database.checking("the actions' probabilities"):
            return log_format.unpacked(each, len(model.actions))

    def columns(self) -> list[str]:
        """Those that any model here has read, on which its decisions' repeats are compared."""
        layouts = map(self._layout, self.models())
        return list(dict.fromkeys(name for layout in layouts for name in layout.names))

    def history(self, since: float, after: int, last: int) -> Iterator[pl.DataFrame]:
        """The decisions from the time `since` on, whose number is above `after` and at most `last`.

        A block has `time`, `model`, `score`, `policy_probability` and `action`. A column such as
        `asked:review` has the policy's own probability of that action.
        """
        # A plus keeps SQLite from that column's index.
        number, time = ("number", "+time") if after else ("+number", "time")
        where = f"WHERE {time} >= ? AND {number} BETWEEN ? AND ?"
        names = "time", "model", "score", "policy_probability", "action"
        each, models = "policy_action_probabilities", self.models()
        actions = list(dict.fromkeys(name for model in models.values() for name in model.actions))
        for block in self.database.blocks(
            "decisions", (*names, each), where, (since, after + 1, last)
        ):
            asked = np.zeros((block.height, len(actions)))
            for (name,), own in block.with_row_index().group_by("model"):
                places = (
                    own["index"].to_numpy()[:, None],
                    list(map(actions.index, models[name].actions)),
                )
                asked[places] = self.by_action(models[name], own["policy_probability"], own[each])
            yield block.select(names).with_columns(
                pl.Series(f"asked:{name}", asked[:, j]) for j, name in enumerate(actions)
            )

    def demand(self, since: float, seconds: float) -> Floats:
        """Rows of (start, events, the policy's probabilities summed), for slots of `seconds`."""
        query = """SELECT CAST(time / ?1 AS INTEGER) * ?1, count(*), sum(policy_probability)
            FROM decisions WHERE time >= ?2 GROUP BY 1 ORDER BY 1"""
        with self.database.explaining():
            rows = self.database.connection.execute(query, (seconds, since)).fetchall()
        return np.array(rows, np.float64).reshape(-1, 3)

    def count(self) -> int:
        """The number of the last decision."""
        return self.database.last_number("decisions")

    def _layout(self, model: str) -> Layout:
        if model not in self._layouts:
            query = "SELECT columns FROM models WHERE fingerprint = ?"
            (stored,) = self.database.connection.execute(query, (model,)).fetchone()
            with self.database.checking("the table of models"):
                self._layouts[model] = log_format.read_layout(stored)
        return self._layouts[model]


def _insert(
    sql: sqlite3.Connection, events: LogEvents, rows: list[int], made: list[Decision]
) -> None:
    """Only the columns that have values are named, since Python's sqlite3 binds None slowly."""
    names: tuple[str, ...] = ("time",)
    columns: list[Iterable[Any]] = [repeat(events.time, len(rows))]
    given = events.ids, events.units, events.event_times, events.amounts
    for name, cells in zip(("id", "unit", "event_time", "amount"), given, strict=True):
        if cells is not None and cells.count(None) < len(cells):
            names += (name,)
            columns.append(map(cells.__getitem__, rows))
    # The actions' probabilities come last in a decision, and one model has them for all or none.
    width = len(DECISION_COLUMNS) - 2 * (made[0].action_probabilities is None)
    columns += (map(itemgetter(place), made) for place in range(width))
    sql.executemany(_insertion(names + DECISION_COLUMNS[:width]), zip(*columns, strict=True))


@cache
def _insertion(names: tuple[str, ...]) -> str:
    return f"INSERT INTO decisions ({', '.join(names)}) VALUES ({','.join('?' * len(names))})"


def having(sql: sqlite3.Connection, fields: Sequence[str], ids: Sequence[str]) -> Iterator[Any]:
    """The id and these fields, of the decisions with these ids."""
    for first in range(0, len(ids), _IDS_AT_ONCE):
        some = ids[first : first + _IDS_AT_ONCE]
        columns, marks = ", ".join(("id", *fields)), ",".join("?" * len(some))
        yield from sql.execute(f"SELECT {columns} FROM decisions WHERE id IN ({marks})", some)
