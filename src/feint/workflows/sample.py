"""A table's rows with their labels, weights and values."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from feint.columns.cells import as_numbers
from feint.columns.inputs import positions
from feint.columns.schema import UNSEEN, Schema
from feint.core.errors import InputError, listed, warn
from feint.core.types import Bools, Floats, Rows
from feint.files.cell_types import typed_columns
from feint.files.tables import Table
from feint.inspection.arguments import RowValues, per_row
from feint.workflows.options import Reading


@dataclass(frozen=True)
class Sample:
    features: pl.DataFrame
    labels: Floats  # NaN where a row has none
    values: RowValues

    def take(self, rows: Bools) -> "Sample":
        values = RowValues(*(None if column is None else column[rows] for column in self.values))
        return Sample(self.features.filter(rows), self.labels[rows], values)

    @property
    def labelled(self) -> "Sample":
        return self.take(~np.isnan(self.labels))

    @property
    def traffic(self) -> pl.DataFrame | None:
        """Once some rows have no label, the labelled ones are no fair picture of traffic."""
        return self.features if np.isnan(self.labels).any() else None


def row_values(table: Table, reading: Reading, labels: Floats) -> RowValues:
    def numbers(name: str | None, needed: Bools) -> Floats | None:
        if name is None:
            return None
        cells = as_numbers(table.column(name), name).to_numpy()
        return per_row(name, np.where(needed, cells, 0.0), len(cells))

    return RowValues(
        numbers(reading.weight, ~np.isnan(labels)),
        numbers(reading.attack_value, labels == 1),
        numbers(reading.false_alarm_cost, labels == 0),
    )


def feature_columns(table: Table, reading: Reading) -> pl.DataFrame:
    """The columns to learn from, with their types."""
    others = reading.not_features
    for name in (*others, *reading.category):
        table.column(name)
    names = [name for name in table.frame.columns if name not in others]
    if not names:
        raise InputError(f"No column is left to learn from, beside {listed(others)}.")
    return typed_columns(table, names, reading.category)


def model_columns(table: Table, schema: Schema, others: list[str | None]) -> pl.DataFrame:
    """The columns that a model uses. One fitted to an array takes all but `others`, in order."""
    if schema.names is not None:
        return table.frame[:, positions(table.frame.columns, schema.names)]
    frame = table.frame[:, [name for name in table.frame.columns if name not in others]]
    if frame.width != schema.width:
        raise InputError(
            f"The model was fitted to an array of {schema.width} unnamed columns, but the file "
            f"has {frame.width} besides its id or label. Give just those, in the same order."
        )
    return frame


def warn_of_unseen(features: pl.DataFrame, rows: Rows, schema: Schema) -> None:
    gaps = np.bincount(rows.indices[np.isnan(rows.data)], minlength=schema.width) * ~schema.missing
    if gaps.any():
        warn(
            f"Cells are empty in {listed(map(schema.name, np.flatnonzero(gaps)))} "
            f"({gaps.sum():,} in all). The fit saw none empty there, so they score as neutral."
        )
    for j in schema.labels:
        cells = features.to_series(j)
        unseen = cells.filter(rows[:, [j]].toarray().ravel() == UNSEEN)
        if len(unseen):
            warn(
                f"Column {cells.name!r} holds {listed(unseen.unique().sort(), 3)} in "
                f"{len(unseen):,} of {len(cells):,} rows. The fit saw no such category, so it "
                "scores as neutral."
            )
