"""The columns that a fit saw: their kinds, ranges and categories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from feint.columns import inputs
from feint.columns.cells import as_categories, as_numbers
from feint.core.container import State, array, require
from feint.core.errors import CellError, InputError
from feint.core.types import Bools, Floats, Ints, Rows

UNSEEN = -1.0  # the code of a text category that the fit did not see


class Kind(IntEnum):
    FLAG = 0
    NUMBER = 1
    CATEGORY = 2


@dataclass(frozen=True, eq=False)
class Schema:
    """An array for each property, since a table can have a million columns."""

    names: tuple[str, ...] | None
    kinds: Ints
    low: Floats  # the range seen; NaN for a column that was always missing
    high: Floats
    missing: Bools  # whether the fit saw a missing cell
    categories: Mapping[int, Floats]  # the values of each category column, ascending
    labels: Mapping[int, Sequence[str]]  # where categories are text: the text of each code
    left_out: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return len(self.kinds)

    @property
    def inputs(self) -> tuple[str, ...] | None:
        """The user's columns that `rows` reads."""
        return self.names

    def name(self, column: int | np.integer[Any]) -> str | int:
        return int(column) if self.names is None else self.names[column]

    def rows(self, X: Any) -> Rows:
        """A user's table as rows. Frames are matched by name, and anything else by position."""
        source = inputs.read(X, self.names)
        if source.shape[1] != self.width:
            raise InputError(
                f"X has {source.shape[1]} features, but InspectionPolicy is expecting "
                f"{self.width} features as input."
            )
        return encode(source, self.labels, self.names)

    def state(self) -> State:
        return {
            "names": self.names,
            "kinds": self.kinds,
            "low": self.low,
            "high": self.high,
            "missing": self.missing,
            "categories": [
                {"column": column, "labels": self.labels[column]}
                if column in self.labels
                else {"column": column, "values": values}
                for column, values in self.categories.items()
            ],
            "left_out": self.left_out,
        }

    @classmethod
    def restore(cls, state: State) -> "Schema":
        kinds = array(state, "kinds", np.int8)
        width = len(kinds)
        require(width and np.isin(kinds, list(Kind)).all(), "kinds")
        names = None if state["names"] is None else _distinct_texts(state, "names")
        require(names is None or len(names) == width, "names")
        categories, labels = {}, {}
        for entry in state["categories"]:
            column = entry["column"]
            require(type(column) is int, "categories")
            if "labels" in entry:
                labels[column] = _distinct_texts(entry, "labels")
                categories[column] = np.arange(len(labels[column]), dtype=np.float64)
            else:
                categories[column] = array(entry, "values", np.float64)
        require(list(categories) == np.flatnonzero(kinds == Kind.CATEGORY).tolist(), "categories")
        low, high = (array(state, end, np.float64, width) for end in ("low", "high"))
        missing = array(state, "missing", np.bool_, width)
        left_out = _distinct_texts(state, "left_out")
        return cls(names, kinds, low, high, missing, categories, labels, left_out)


def encode(
    source: inputs.Source, labels: Mapping[int, Sequence[str]], names: Sequence[str] | None
) -> Rows:
    """The source as rows, with the columns in `labels` as codes."""
    if isinstance(source.data, list):
        values = np.empty(source.shape, order="F")
        for j, cells in enumerate(source.data):
            name = j if names is None else names[j]
            if j in labels:
                values[:, j] = _codes(as_categories(cells, name), labels[j])
            else:
                values[:, j] = as_numbers(cells, name).to_numpy()
        rows = sp.csr_array(values)
    elif labels:
        raise InputError("The fit saw text categories, so X must be a frame or hold their text.")
    else:
        rows = source.data
    refuse_cells(rows, np.isinf(rows.data), names, "the value is infinite. Cap it, or blank it.")
    return rows


def refuse_cells(rows: Rows, bad: Bools, names: Sequence[str] | None, problem: str) -> None:
    """Raise for the first stored cell that is `bad`."""
    if bad.any():
        cell = int(bad.argmax())
        row, column = int(np.searchsorted(rows.indptr, cell, "right")) - 1, int(rows.indices[cell])
        raise CellError(row, column if names is None else names[column], problem)


def _codes(texts: pl.Series, labels: Sequence[str]) -> Floats:
    codes = texts.cast(pl.Enum(labels), strict=False).to_physical().cast(pl.Float64)
    return np.where(texts.is_null().to_numpy(), np.nan, codes.fill_null(UNSEEN).to_numpy())


def _distinct_texts(state: State, part: str) -> tuple[str, ...]:
    texts = state[part]
    require(isinstance(texts, list) and all(isinstance(text, str) for text in texts), part)
    require(len(set(texts)) == len(texts), part)
    return tuple(texts)
