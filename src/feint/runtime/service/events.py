"""Events' features, from JSON objects to the rows that a model scores."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from feint.core.types import Floats, Rows
from feint.data.records import read_records
from feint.data.rows import compressed
from feint.data.schema import Schema
from feint.runtime.log_format import Layout, unnamed

EventFeatures = Mapping[str, Any]


class Event(NamedTuple):
    id: str
    unit: str | None
    features: EventFeatures
    time: float | None = None  # its own, in seconds since 1970
    amount: float | None = None


class EventCells(NamedTuple):
    numbers: Floats  # a row for each event
    texts: list[list[str | None]]  # a list for each column


def read_cells(events: Sequence[EventFeatures], layout: Layout) -> EventCells:
    return EventCells(*read_records(events, layout.numbers, layout.texts))


class Encoder:
    """`schema.rows`, without a frame where that is possible: each call of Polars takes 0.1 ms."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self.layout = schema, Layout.of(schema)
        self._names = schema.inputs or unnamed(schema.input_width)
        place = {name: j for j, name in enumerate(self._names)}
        self._numbers = np.array([place[name] for name in self.layout.numbers], np.intp)
        self._texts = [place[name] for name in self.layout.texts]
        self._codes: dict[int, dict[str | None, float]] = {
            j: {None: np.nan} | {label: float(code) for code, label in enumerate(labels)}
            for j, labels in schema.labels.items()
        }

    def rows(self, cells: EventCells) -> Rows:
        values = np.empty((len(cells.numbers), len(self._names)), order="F")
        values[:, self._numbers] = cells.numbers
        try:
            for j, texts in zip(self._texts, cells.texts, strict=True):
                values[:, j] = list(map(self._codes[j].__getitem__, texts))
        except KeyError:  # words, or a category that the fit did not see spelt this way
            return self.schema.rows(self._frame(cells))
        return self.schema.finite(compressed(values))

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
