"""A hash of an event's features that does not depend on how they were written down."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import polars as pl

from feint.core.errors import CellError
from feint.core.types import Floats
from feint.data.cells import as_categories, as_numbers
from feint.data.schema import Schema

_ROWS_AT_ONCE = 16_384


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
