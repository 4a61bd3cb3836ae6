"""What a fit's rows show of the cells that a sender could write, beyond each column's range."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from feint.core.types import Ints, Rows


@dataclass(frozen=True, eq=False)
class Observed:
    """Model files before version 3 have none of it, and so keep the game that they had."""

    one_hot: tuple["OneHot", ...] = ()
    decimals: Ints | None = None  # that each of the user's columns is written with
    # For the columns that a move copies: the distinct values that they have together.
    combinations: Mapping[tuple[int, ...], Rows] = field(default_factory=dict)
    rows: Rows | None = None  # of a small fit, for moves that come later; never stored or pickled

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "rows": None}


@dataclass(frozen=True)
class OneHot:
    """Flags that stand for one category."""

    name: str
    columns: tuple[int, ...]
    complete: bool  # whether one is always set; otherwise a category is written as none of them


def row_keys(rows: Rows) -> list[bytes]:
    """Equal for equal rows."""
    rows = rows.sorted_indices()
    cells = np.column_stack([rows.indices, np.where(np.isnan(rows.data), np.inf, rows.data)])
    return [cells[first:stop].tobytes() for first, stop in pairwise(rows.indptr.tolist())]


def distinct_rows(rows: Rows) -> Rows:
    """In an order that does not depend on that of the rows."""
    place = {key: row for row, key in enumerate(row_keys(rows))}
    return rows[np.array([place[key] for key in sorted(place)], int)].sorted_indices()
