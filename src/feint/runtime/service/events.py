"""Events' features, from JSON objects to the rows that a model scores."""

import unicodedata
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp

from feint.core.errors import CellError, listed
from feint.core.types import Floats, Rows
from feint.data.cells import as_numbers
from feint.data.schema import Schema
from feint.runtime.log_format import Layout, unnamed

EventFeatures = Mapping[str, Any]


class EventCells(NamedTuple):
    numbers: Floats  # a row for each event
    texts: list[list[str | None]]  # a list for each column


def read_cells(events: Sequence[EventFeatures], layout: Layout) -> EventCells:
    try:
        numbers = [[event[name] for name in layout.numbers] for event in events]
        texts = [[_text(event[name]) for event in events] for name in layout.texts]
    except KeyError as error:
        raise _absence(events, layout, error.args[0]) from None
    return EventCells(_numbers(numbers, layout.numbers), texts)


class Encoder:
    """`schema.rows`, without a frame where that is possible: each call of Polars takes 0.1 ms."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self.layout = schema, Layout.of(schema)
        self._names = schema.inputs or unnamed(schema.input_width)
        place = {name: j for j, name in enumerate(self._names)}
        self._numbers = [place[name] for name in self.layout.numbers]
        self._texts = [place[name] for name in self.layout.texts]
        self._codes: dict[int, dict[str | None, float]] = {
            j: {None: np.nan} | {label: float(code) for code, label in enumerate(labels)}
            for j, labels in schema.labels.items()
        }

    def rows(self, cells: EventCells) -> Rows:
        values = np.empty((len(cells.numbers), len(self._names)))
        values[:, self._numbers] = cells.numbers
        try:
            for j, texts in zip(self._texts, cells.texts, strict=True):
                values[:, j] = list(map(self._codes[j].__getitem__, texts))
        except KeyError:  # words, or a category that the fit did not see spelt this way
            return self.schema.rows(self._frame(cells))
        stored = values != 0
        indptr = np.append(0, stored.sum(axis=1).cumsum()).astype(np.int32)
        columns = stored.nonzero()[1].astype(np.int32)
        return sp.csr_array((values[stored], columns, indptr), values.shape)

    def example(self) -> dict[str, Any]:
        """The features of an event that the model can score."""
        schema = self.schema
        numbers = {j: None if np.isnan(schema.low[j]) else schema.low[j] for j in self._numbers}
        cells = numbers | {j: next(iter(schema.labels.get(j, ())), "text") for j in self._texts}
        return {name: cells[j] for j, name in enumerate(self._names)}

    def _frame(self, cells: EventCells) -> pl.DataFrame:
        columns = dict(zip(self._numbers, map(pl.Series, cells.numbers.T), strict=True))
        for j, texts in zip(self._texts, cells.texts, strict=True):
            columns[j] = pl.Series(texts, dtype=pl.String)
        return pl.DataFrame({name: columns[j] for j, name in enumerate(self._names)})


def _text(value: object) -> str | None:
    """As `as_categories` reads a column."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value) or None
    if value is None or value != value:
        return None
    return str(value).lower().removesuffix(".0")


def _numbers(rows: list[list[Any]], names: Sequence[str]) -> Floats:
    try:
        spelt = str in set(map(type, chain.from_iterable(rows)))
        numbers = None if spelt else np.array(rows, np.float64)
    except OverflowError:
        numbers = None
    if numbers is None:
        texts = pl.Series(list(map(_text, chain.from_iterable(rows))), dtype=pl.String)
        try:
            numbers = as_numbers(texts, "").to_numpy().reshape(len(rows), len(names))
        except CellError as error:
            row, column = divmod(error.row, len(names))
            raise CellError(row, names[column], error.problem) from None
    if np.isinf(numbers).any():
        row, column = np.argwhere(np.isinf(numbers))[0].tolist()
        raise CellError(row, names[column], "the value is infinite. Cap it, or send null.")
    return numbers


def _absence(events: Sequence[EventFeatures], layout: Layout, name: str) -> CellError:
    row = next(row for row, event in enumerate(events) if name not in event)
    spare = [key[:100] for key in events[row] if key not in layout.names]
    hint = f" The model does not use {listed(spare)}." if spare else ""
    return CellError(row, name, f"the feature is missing. Send null if it has no value.{hint}")
