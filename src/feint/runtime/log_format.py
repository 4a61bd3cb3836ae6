"""The decision log's format: its SQLite tables, and its hash of an event's features.

Every stored name is spelt out here. The hash does not depend on how features were written down.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from feint.core.errors import CellError, InputError
from feint.core.types import Floats
from feint.data.cells import as_categories, as_numbers
from feint.data.schema import Schema
from feint.model_file.common import histogram_state
from feint.scores.histogram import ScoreHistogram

_ROWS_AT_ONCE = 16_384
FORMAT_VERSION = 1
_PATIENCE = 60.0  # seconds to wait for another program's write
_APPLICATION_ID = int.from_bytes(b"fein")
_TABLES = (
    """CREATE TABLE models (
        fingerprint TEXT PRIMARY KEY, columns TEXT NOT NULL, profile TEXT)""",
    """CREATE TABLE decisions (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, unit TEXT, time REAL NOT NULL,
        model TEXT NOT NULL, features BLOB NOT NULL, score REAL NOT NULL,
        policy_probability REAL NOT NULL, probability REAL NOT NULL, action TEXT NOT NULL)""",
    """CREATE TABLE verdicts (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL, time REAL NOT NULL,
        malicious INTEGER NOT NULL)""",
    "CREATE INDEX decisions_by_time ON decisions (time)",
    "CREATE INDEX verdicts_by_id ON verdicts (id)",
)


FRAME = pl.Schema(
    dict.fromkeys(("id", "unit"), pl.String())
    | {"time": pl.Float64(), "model": pl.String(), "features": pl.Binary()}
    | dict.fromkeys(("score", "policy_probability", "probability"), pl.Float64())
    | {"action": pl.String(), "verdict": pl.Int8()}
)


# The columns that hold a `Decision`, in its order.
DECISION_COLUMNS = "model", "features", "score", "policy_probability", "probability", "action"


@dataclass(frozen=True)
class Layout:
    """The columns that a model reads. Those of an array are named 1, 2 and so on."""

    numbers: tuple[str, ...]
    texts: tuple[str, ...]

    @classmethod
    def of(cls, schema: Schema) -> "Layout":
        names = schema.inputs or unnamed(schema.input_width)
        textual = {*schema.labels, *(text.column for text in schema.texts)}
        return cls(
            tuple(name for j, name in enumerate(names) if j not in textual),
            tuple(name for j, name in enumerate(names) if j in textual),
        )

    @property
    def names(self) -> tuple[str, ...]:
        return self.numbers + self.texts


def unnamed(width: int) -> tuple[str, ...]:
    return tuple(map(str, range(1, width + 1)))


def digests(numbers: Floats, texts: Sequence[Sequence[str | None]]) -> list[bytes]:
    """`numbers` has a row an event, and `texts` a list a column. Logs hold these: never alter."""
    plain = np.where(np.isnan(numbers), np.nan, numbers + 0.0)  # one NaN, and one zero
    rows = [row.tobytes() for row in plain.astype("<f8", copy=False)]
    for cells in texts:
        rows = [
            row + (cell or "").encode() + b"\xff" for row, cell in zip(rows, cells, strict=True)
        ]
    return [blake2b(row, digest_size=16).digest() for row in rows]


def table_digests(frame: pl.DataFrame, layout: Layout, rows: Sequence[int]) -> list[bytes]:
    """Of these rows of a table. A `CellError` counts among them."""
    if absent := set(layout.names).difference(frame.columns):
        raise CellError(0, min(absent), "the column is missing.")
    frame = frame[:, layout.names][list(rows)]
    numbers = [as_numbers(frame[name], name) for name in layout.numbers]
    texts = [as_categories(frame[name], name) for name in layout.texts]
    found = []
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        block = np.empty((min(_ROWS_AT_ONCE, len(rows) - first), len(numbers)))
        for j, cells in enumerate(numbers):
            block[:, j] = cells.slice(first, len(block)).to_numpy()
        found += digests(block, [cells.slice(first, len(block)).to_list() for cells in texts])
    return found


class Decision(NamedTuple):
    model: str
    features: bytes
    score: float
    policy_probability: float
    probability: float
    action: str


def model_row(fingerprint: str, schema: Schema, scores: ScoreHistogram | None) -> tuple[Any, ...]:
    layout = Layout.of(schema)
    columns = json.dumps({"numbers": layout.numbers, "texts": layout.texts})
    return fingerprint, columns, scores and json.dumps(histogram_state(scores))


def read_layout(stored: str) -> Layout:
    columns = json.loads(stored)
    return Layout(tuple(columns["numbers"]), tuple(columns["texts"]))


class LogError(InputError):
    """The log cannot be read or written."""


class LogBusyError(LogError):
    """Another program is writing to the log."""


class Database:
    def __init__(self, path: Path, create: bool) -> None:
        self.path = path
        if not create and not path.exists():
            raise LogError(f"There is no log {path}.")
        if not path.parent.is_dir():
            raise LogError(f"The log {path} cannot be written: there is no folder {path.parent}.")
        with self.explaining():
            self.connection = sqlite3.connect(
                path.absolute(), timeout=_PATIENCE, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare(create)
        except BaseException:
            self.connection.close()
            raise

    @contextmanager
    def transaction(self, write: bool) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk once the block has ended. Writers take turns."""
        with self.explaining(), self.connection:
            self.connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield self.connection

    def _prepare(self, create: bool) -> None:
        with self.transaction(write=create) as sql:
            (application,) = sql.execute("PRAGMA application_id").fetchone()
            (version,) = sql.execute("PRAGMA user_version").fetchone()
            if create and not sql.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _TABLES:
                    sql.execute(statement)
                sql.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            elif application != _APPLICATION_ID:
                raise LogError(f"{self.path} is not a decision log.")
            elif version > FORMAT_VERSION:
                raise LogError(
                    f"The log {self.path} has format {version}, and this feint reads up to "
                    f"{FORMAT_VERSION}. Upgrade feint."
                )
        with self.explaining():
            if create:
                self.connection.execute("PRAGMA journal_mode = WAL")
            self.connection.execute("PRAGMA synchronous = FULL")
            self.connection.execute("PRAGMA fullfsync = ON")  # macOS flushes its disks only so

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise LogError(f"{self.path} is not a decision log.") from None
            kind = LogBusyError if code == sqlite3.SQLITE_BUSY else LogError
            raise kind(f"The log {self.path} cannot be used: {error}.") from None
