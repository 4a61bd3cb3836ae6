"""The decision log's format: its SQLite tables, and its hash of an event's features.

Every stored name is spelt out here. The hash does not depend on how features were written down.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from feint.core.errors import CellError, InputError
from feint.core.types import Floats
from feint.data.cells import as_categories, as_numbers
from feint.data.schema import Schema
from feint.model_file.common import histogram_state
from feint.runtime.decide import INSPECT
from feint.scores.histogram import ScoreHistogram

_ROWS_AT_ONCE = 16_384
FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"fein")
TIMES = -62_135_596_800.0, 253_402_300_799.0  # the years 1 to 9999, in seconds since 1970
FORMAT_1 = (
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
# Format 2 only adds, so that a log of any size is migrated at once.
_ADDED = (
    ("models", "actions", "TEXT"),
    ("decisions", "event_time", "REAL"),
    ("decisions", "amount", "REAL"),
    ("decisions", "policy_action_probabilities", "BLOB"),
    ("decisions", "action_probabilities", "BLOB"),
)
NOT_IN_FORMAT_1 = frozenset(column for _, column, _ in _ADDED)
TO_FORMAT_2 = (
    *(f"ALTER TABLE {table} ADD COLUMN {column} {kind}" for table, column, kind in _ADDED),
    """CREATE TABLE outcomes (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL, time REAL NOT NULL,
        malicious INTEGER NOT NULL)""",
)

COLUMN_TYPES: dict[str, pl.DataType] = {
    **dict.fromkeys(("id", "unit", "model", "action"), pl.String()),
    **dict.fromkeys(("time", "event_time", "amount"), pl.Float64()),
    **dict.fromkeys(("score", "policy_probability", "probability"), pl.Float64()),
    **dict.fromkeys(("features", "policy_action_probabilities"), pl.Binary()),
    "action_probabilities": pl.Binary(),
    **dict.fromkeys(("number", "malicious"), pl.Int64()),
}

# The columns that hold a `Decision`, in its order.
DECISION_COLUMNS = (
    *("model", "features", "score", "policy_probability", "probability", "action"),
    *("policy_action_probabilities", "action_probabilities"),
)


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
    plain = numbers + 0.0  # one zero, and then one NaN
    plain[np.isnan(plain)] = np.nan
    whole, size = plain.astype("<f8", copy=False).tobytes(), 8 * plain.shape[1]
    rows = [whole[size * row : size * (row + 1)] for row in range(len(plain))]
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


class LogError(InputError):
    """The log cannot be read or written."""


class LogBusyError(LogError):
    """Another program is writing to the log."""


class LogGoneError(LogError):
    """The open log is no longer at its path."""


class Decision(NamedTuple):
    model: str
    features: bytes
    score: float
    policy_probability: float
    probability: float
    action: str
    policy_action_probabilities: bytes | None = None  # `packed`, if the model has several
    action_probabilities: bytes | None = None

    @property
    def by_action(self) -> list[float]:
        """The probability that each action of the model really had."""
        stored = self.action_probabilities
        return [self.probability] if stored is None else np.frombuffer(stored, "<f8").tolist()


def model_row(
    fingerprint: str,
    schema: Schema,
    scores: ScoreHistogram | None,
    actions: Mapping[str, float] | None,
) -> tuple[Any, ...]:
    layout = Layout.of(schema)
    columns = json.dumps({"numbers": layout.numbers, "texts": layout.texts})
    profile = scores and json.dumps(histogram_state(scores))
    named = [{"name": name, "stops": stops} for name, stops in (actions or {}).items()]
    return fingerprint, columns, profile, json.dumps(named) if named else None


def read_layout(stored: str) -> Layout:
    columns = json.loads(stored)
    return Layout(tuple(columns["numbers"]), tuple(columns["texts"]))


def read_actions(stored: str | None) -> dict[str, float]:
    """What each action of a model stops, in their order."""
    if stored is None:
        return {INSPECT: 1.0}
    actions = {str(one["name"]): float(one["stops"]) for one in json.loads(stored)}
    if not actions or not all(0 < stops <= 1 for stops in actions.values()):
        raise ValueError("actions")
    return actions


def packed(probabilities: Floats) -> Iterable[bytes | None]:
    """For each row, its actions' probabilities as little-endian doubles. One action needs none."""
    if probabilities.shape[1] == 1:
        return repeat(None)
    rows = np.ascontiguousarray(probabilities, "<f8")
    return rows.view(f"V{8 * rows.shape[1]}").ravel().tolist()


def unpacked(cells: pl.Series, actions: int) -> Floats:
    """The reverse of `packed`."""
    rows = cells.bin.reinterpret(dtype=pl.Array(pl.Float64, actions), endianness="little")
    if rows.has_nulls():
        raise ValueError("action_probabilities")
    return rows.to_numpy()
