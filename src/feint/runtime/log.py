"""The decision log. Each id is decided once, and is on disk before anyone hears the answer."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from feint.core.errors import CellError, counting_among
from feint.core.types import Floats
from feint.data.schema import Schema
from feint.model_file.common import read_histogram
from feint.runtime import log_format
from feint.runtime.decide import INSPECT, DecisionBatch
from feint.runtime.log_format import DECISION_COLUMNS, FRAME, Database, Decision, Layout
from feint.scores.histogram import ScoreHistogram

_IDS_AT_ONCE, _ROWS_AT_ONCE = 900, 50_000


class IdError(CellError):
    """An id that does not agree with the log."""


class LogEvents(NamedTuple):
    """What the log keeps of events, beside their decisions."""

    ids: Sequence[str]
    units: Sequence[str | None] | None
    time: float
    digests: Callable[[Layout, list[int]], list[bytes]]  # hashes the features of some rows


def as_logged(
    model: str, hashes: Iterable[bytes], scores: Floats, batch: DecisionBatch
) -> list[Decision]:
    figures = (part.tolist() for part in (scores, batch.policy_probability, batch.probability))
    return list(map(Decision, repeat(model), hashes, *figures, batch.actions))


class DecisionLog:
    def __init__(self, path: Path, create: bool = True) -> None:
        self._database = Database(path, create)
        self._layouts: dict[str, Layout] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.connection.close()

    def never_wait(self) -> None:
        """From now on, another program's write raises `LogBusyError` at once."""
        self._database.connection.execute("PRAGMA busy_timeout = 0")

    def register(self, fingerprint: str, schema: Schema, histogram: ScoreHistogram | None) -> None:
        """Before a model's first decision."""
        row = log_format.model_row(fingerprint, schema, histogram)
        with self._database.transaction(write=True) as sql:
            sql.execute("INSERT OR IGNORE INTO models VALUES (?, ?, ?)", row)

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
        ids, units, time, digests = events
        with self._database.transaction(write=True) as sql:
            known = {row[0]: Decision(*row[1:]) for row in _having(sql, DECISION_COLUMNS, ids)}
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
            sql.executemany(
                "INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                ((ids[row], units[row] if units else None, time, *known[ids[row]]) for row in new),
            )
        return [known[name] for name in ids]

    def actions(self, ids: Sequence[str]) -> dict[str, str]:
        """Of those ids that have a decision."""
        with self._database.transaction(write=False) as sql:
            return dict(_having(sql, ("action",), ids))

    def add_verdicts(self, ids: Sequence[str], malicious: Sequence[bool], time: float) -> None:
        """All are kept, and an id's latest counts. An id with no decision raises `IdError`."""
        with self._database.transaction(write=True) as sql:
            known = {name for (name,) in _having(sql, (), ids)}
            for row, name in enumerate(ids):
                if name not in known:
                    raise IdError(row, "id", f"the log has no decision with the id {name!r}.")
            sql.executemany(
                "INSERT INTO verdicts VALUES (NULL, ?, ?, ?)",
                ((name, time, bool(label)) for name, label in zip(ids, malicious, strict=True)),
            )

    def require_writable(self) -> None:
        with self._database.transaction(write=True) as sql:
            sql.execute(f"PRAGMA user_version = {log_format.FORMAT_VERSION}")

    def frame(self) -> pl.DataFrame:
        """Every decision in order, with `inspect` and its `verdict`: true, false or null."""
        query = f"""SELECT {", ".join(FRAME.names()[:-1])}, (SELECT malicious FROM verdicts
            WHERE id = decisions.id ORDER BY number DESC LIMIT 1) FROM decisions ORDER BY number"""
        parts = [FRAME.to_frame()]
        with self._database.transaction(write=False) as sql:
            cursor = sql.execute(query)
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                parts.append(pl.DataFrame(list(zip(*rows, strict=True)), FRAME, orient="col"))
        return pl.concat(parts, rechunk=True).with_columns(
            time=(pl.col("time") * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us", "UTC")),
            verdict=pl.col("verdict").cast(pl.Boolean),
            inspect=pl.col("action") == INSPECT,
        )

    def histograms(self) -> dict[str, ScoreHistogram | None]:
        """By fingerprint, in the order of the models' first use."""
        with self._database.transaction(write=False) as sql:
            found = sql.execute("SELECT fingerprint, profile FROM models ORDER BY rowid").fetchall()
        return {name: read_histogram(json.loads(text)) if text else None for name, text in found}

    def columns(self) -> list[str]:
        """Those that any model here has read, on which its decisions' repeats are compared."""
        layouts = map(self._layout, self.histograms())
        return list(dict.fromkeys(name for layout in layouts for name in layout.names))

    def recent(self, since: float, after: int, last: int) -> Iterator[Floats]:
        """Blocks of (time, the policy's probability, inspected), from the time `since` on.

        They are of the decisions whose number is above `after`, and at most `last`.
        """
        # A plus keeps SQLite from that column's index.
        number, time = ("number", "+time") if after else ("+number", "time")
        query = f"""SELECT time, policy_probability, action = ? FROM decisions
            WHERE {time} >= ? AND {number} BETWEEN ? AND ?"""
        with self._database.explaining():
            cursor = self._database.connection.execute(query, (INSPECT, since, after + 1, last))
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                yield np.array(rows, np.float64)

    def count(self) -> int:
        """The number of the last decision."""
        query = "SELECT coalesce(max(number), 0) FROM decisions"
        with self._database.explaining():
            return self._database.connection.execute(query).fetchone()[0]

    def _layout(self, model: str) -> Layout:
        if model not in self._layouts:
            query = "SELECT columns FROM models WHERE fingerprint = ?"
            (stored,) = self._database.connection.execute(query, (model,)).fetchone()
            self._layouts[model] = log_format.read_layout(stored)
        return self._layouts[model]


def _having(sql: sqlite3.Connection, fields: Sequence[str], ids: Sequence[str]) -> Iterator[Any]:
    for first in range(0, len(ids), _IDS_AT_ONCE):
        some = ids[first : first + _IDS_AT_ONCE]
        columns, marks = ", ".join(("id", *fields)), ",".join("?" * len(some))
        yield from sql.execute(f"SELECT {columns} FROM decisions WHERE id IN ({marks})", some)
