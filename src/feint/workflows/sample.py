"""A table's rows with their labels, weights and values."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from feint.core.errors import InputError, listed, warn
from feint.core.types import Bools, Floats, Rows
from feint.data.cells import as_numbers, as_text, read_numbers
from feint.data.inputs import positions
from feint.data.numbers import MOSTLY
from feint.data.schema import INFINITE, Kind, Schema
from feint.data.spellings import Leniency
from feint.data.table_options import TableOptions
from feint.data.targets import per_row, require_benign_weight
from feint.game.game import Game
from feint.game.threat import Threat
from feint.inspection.fitted import FittedPolicy
from feint.inspection.settings import RowValues, loss_weights
from feint.io import mail
from feint.io.cell_types import typed_columns
from feint.io.header import is_unnamed
from feint.io.tables import Table

_EXAMPLES = 3
_BLANKS = "as most suspect under a policy's own score, and otherwise as neutral"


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

    def split(self, rows: Rows) -> tuple[Rows, Rows | None]:
        """From the sample's rows as a model reads them: the labelled ones, and the traffic."""
        known = ~np.isnan(self.labels)
        return (rows, None) if known.all() else (rows[known], rows)

    def games(self, fitted: FittedPolicy, rows: Rows, threats: Sequence[Threat]) -> list[Game]:
        """In which to measure the policy on the sample, whose `rows` it has read."""
        (labelled, traffic), known = self.split(rows), self.labelled
        weights = loss_weights(fitted.settings, known.labels, known.values)
        return [fitted.game(labelled, weights, threat, traffic) for threat in threats]


def completed(options: TableOptions, table: Table) -> TableOptions:
    """The options with what the table says of itself: mail has text, and columns to leave out."""
    if not table.mail:
        return options
    named = {name.casefold() for name in options.columns if name is not None}
    text = options.text or tuple(name for name in mail.TEXT if name not in named)
    spare = (name for name in (*mail.NOT_FEATURES, *mail.TEXT) if name not in {*named, *text})
    return replace(options, text=text, ignore=(*options.ignore, *spare))


def row_values(table: Table, options: TableOptions, labels: Floats) -> RowValues:
    def numbers(name: str | None, needed: Bools, money: bool = True) -> Floats | None:
        if name is None:
            return None
        cells = np.where(needed, table.numbers(name).to_numpy(), 0.0)
        if money and (refunds := cells < 0).any():
            warn(
                f"Column {name!r} is negative in {refunds.sum():,} of the rows that it values, as "
                "a refund is. Each counts as 0."
            )
            cells[refunds] = 0.0
        return per_row(name, cells, len(cells))

    weight = numbers(options.weight, ~np.isnan(labels), money=False)
    if weight is not None:
        require_benign_weight(str(options.weight), weight, np.nan_to_num(labels))
    return RowValues(
        weight,
        numbers(options.attack_value, labels == 1),
        numbers(options.false_alarm_cost, labels == 0),
    )


def feature_names(table: Table, options: TableOptions) -> list[str]:
    others = options.not_features
    for name in (*others, *options.category, *options.text):
        table.column(name)
    strays = [
        cells.name
        for cells in table.frame
        if _is_stray(cells) and cells.name not in options.columns
    ]
    if strays:
        warn(f"A few cells stand under no name, so the model leaves out {listed(strays)}.")
    names = [name for name in table.frame.columns if name not in (*others, *strays)]
    if not names:
        raise InputError(f"No column is left to learn from, beside {listed(others)}.")
    return names


def _is_stray(cells: pl.Series) -> bool:
    """As where a separator within a text has spilt it into further cells."""
    return is_unnamed(cells.name) and cells.null_count() >= MOSTLY * len(cells)


def feature_columns(table: Table, options: TableOptions) -> pl.DataFrame:
    """The columns to learn from, with their types."""
    return typed_columns(table, feature_names(table, options), options.category, options.text)


def model_columns(table: Table, schema: Schema, others: list[str | None]) -> pl.DataFrame:
    """The columns that a model uses. One fitted to an array takes all but `others`, in order."""
    frame = _inputs(table, schema, others)
    spelt = (cells for cells in _number_columns(frame, schema) if cells.dtype == pl.String)
    return frame.with_columns(as_numbers(cells, cells.name, table.notation) for cells in spelt)


def row_problems(table: Table, schema: Schema, others: list[str | None]) -> pl.Series:
    """Why the model cannot read each row, or null where it can."""
    found = pl.Series(dtype=pl.String).clear(table.frame.height)
    found = found if table.problems is None else table.problems
    for cells in _number_columns(_inputs(table, schema, others), schema):
        numbers, problems = read_numbers(cells, cells.name, table.notation)
        if problems is not None:
            found = found.fill_null(f"column {cells.name!r}: " + problems)
        if schema.verbatim:
            infinite = numbers.is_infinite().fill_null(False) & found.is_null()
            found = found.set(infinite, f"column {cells.name!r}: {INFINITE}")
    return found


def _inputs(table: Table, schema: Schema, others: list[str | None]) -> pl.DataFrame:
    if schema.inputs is not None:
        return table.frame[:, positions(table.frame.columns, schema.inputs)]
    names = [name for name in table.frame.columns if name not in others]
    if len(names) != schema.input_width:
        names = [name for name in names if name not in table.added]
    if len(names) != schema.input_width:
        raise InputError(
            f"The model was fitted to an array of {schema.input_width} unnamed columns, but "
            f"the file has {len(names)} besides its id or label. Give just those, in the "
            "same order."
        )
    return table.frame[:, names]


def _number_columns(frame: pl.DataFrame, schema: Schema) -> Iterator[pl.Series]:
    for j, cells in enumerate(frame):
        if j not in schema.labels and schema.kinds[j] != Kind.TEXT:
            yield cells


@dataclass
class Unseen:
    """Gaps and categories that the fit never saw, counted over any number of batches."""

    schema: Schema
    rows: int = 0
    gaps: Counter[int] = field(default_factory=Counter)
    strangers: Counter[int] = field(default_factory=Counter)
    examples: dict[int, list[str]] = field(default_factory=dict)

    def add(self, features: pl.DataFrame, rows: Rows) -> None:
        self.rows += rows.shape[0]
        odd = np.flatnonzero(~(rows.data >= 0))  # gaps, and what may be an unseen category
        if not len(odd):
            return
        is_gap = np.isnan(rows.data[odd])
        empty, negative = rows.indices[odd[is_gap]], odd[~is_gap]
        columns, counts = np.unique(empty[~self.schema.missing[empty]], return_counts=True)
        self.gaps.update(dict(zip(columns.tolist(), counts.tolist(), strict=True)))
        if not self.schema.labels:
            return
        coded = np.zeros(self.schema.width, bool)
        coded[list(self.schema.labels)] = True
        negative = negative[coded[rows.indices[negative]]]
        columns = rows.indices[negative]
        for j in np.unique(columns).tolist():
            places = np.searchsorted(rows.indptr, negative[columns == j], "right") - 1
            cells = as_text(features.to_series(j).gather(places), j)
            self._note(j, len(places), cells.unique().sort().head(_EXAMPLES + 1).to_list())

    def merge(self, other: "Unseen") -> None:
        self.rows += other.rows
        self.gaps.update(other.gaps)
        for j, count in other.strangers.items():
            self._note(j, count, other.examples[j])

    def warn(self) -> None:
        how = "as your model has it" if self.schema.verbatim else "as neutral"
        if self.gaps:
            # Models of earlier formats, which are also less lenient, take a blank as neutral.
            neutral = self.schema.verbatim or self.schema.lenient < Leniency.VALUE
            warn(
                f"Cells are empty in {listed(map(self.schema.name, sorted(self.gaps)))} "
                f"({self.gaps.total():,} in all). The fit saw none empty there, so they score "
                f"{how if neutral else _BLANKS}."
            )
        for j, examples in sorted(self.examples.items()):
            more = " and more" if examples[_EXAMPLES:] else ""
            warn(
                f"Column {self.schema.name(j)!r} holds {listed(examples[:_EXAMPLES])}{more} in "
                f"{self.strangers[j]:,} of {self.rows:,} rows. The fit saw no such category, so "
                f"it scores {how}."
            )

    def _note(self, column: int, count: int, examples: list[str]) -> None:
        self.strangers[column] += count
        self.examples[column] = sorted({*self.examples.get(column, ()), *examples})[: _EXAMPLES + 1]


def table_digest(rows: Rows, labels: Floats) -> str:
    """Tells an audit that it was given the fit's own table."""
    parts = rows.indptr, rows.indices, rows.data, labels
    return hashlib.sha256(
        b"".join(np.nan_to_num(part, nan=np.pi).astype("<f8").tobytes() for part in parts)
    ).hexdigest()
