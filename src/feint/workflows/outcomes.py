"""Late outcomes, such as chargebacks and complaints, from a table and from the log."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from feint.core.errors import InputError, listed, warn
from feint.core.types import Floats
from feint.data.cells import as_ids
from feint.data.table_options import TableOptions
from feint.io.options import FileOptions
from feint.io.tables import Table, blaming, read_table
from feint.io.writing import as_typed
from feint.runtime.event_fields import event_seconds
from feint.runtime.log import DecisionLog
from feint.runtime.log_reader import DAY, LogReader
from feint.workflows.labels import meaning_of, read_labels
from feint.workflows.sample import row_values
from feint.workflows.verdicts import unknown_ids

_LIKE_LABELS = "label", "verdict", "outcome", "fraud", "is_fraud", "spam", "attack"


@dataclass(frozen=True)
class OutcomeTable:
    file: str
    rows: pl.DataFrame  # id, time, malicious and weight. Any of them may be null
    others: pl.DataFrame  # the table's further columns


@dataclass(frozen=True)
class OutcomeCounts:
    rows: int
    unknown: int  # rows whose id the log does not have
    repeats: int  # rows after an id's first
    early: int  # rows dated before their event
    later: int  # rows dated after the time of the estimate
    undecided: int  # rows that do not say whether the event was an attack
    attacks: int  # events, by their latest outcome
    benign: int


@dataclass(frozen=True)
class MatchedOutcomes:
    attacks: pl.DataFrame  # number, event_time, delay and weight, once for each reported attack
    counts: OutcomeCounts
    as_of: float | None  # None if nothing has a time


def read_outcomes(
    path: Path, file_options: FileOptions, id_column: str, weight: str | None, form: str | None
) -> OutcomeTable:
    """The ids are in the column `id`, or else in `id_column`. `form` is that of the times."""
    names = ["id", id_column, "time", "malicious", weight]
    table = read_table(path, file_options).spelling(names)
    present, count = table.frame.columns, table.frame.height
    with blaming(table.name):
        id_column = id_column if id_column in present or "id" not in present else "id"
        ids = as_typed(as_ids(table.column(id_column)))
        times, weights, labels = np.full(count, np.nan), np.full(count, np.nan), np.ones(count)
        if "time" in present:
            times = event_seconds(table.column("time"), form, table.notation)
        if "malicious" in present:
            labels = _labels(table)
        if weight in present:
            values = row_values(table, TableOptions(label="", weight=weight), labels)
            weights = np.asarray(values.sample_weight)
    others = [cells for cells in table.frame if cells.name not in (id_column, "time", "malicious")]
    like_labels = [cells.name for cells in others if cells.name.casefold() in _LIKE_LABELS]
    if like_labels and "malicious" not in present:
        warn(
            f"{table.name} has no column 'malicious', so every row counts as an attack. If "
            f"{like_labels[0]!r} says which are attacks, rename it."
        )
    columns = {"id": ids, "time": times, "malicious": labels, "weight": weights}
    rows = pl.DataFrame(columns, nan_to_null=True).with_columns(pl.col("malicious") == 1)
    return OutcomeTable(table.name, rows, pl.DataFrame(others))


def _labels(table: Table) -> Floats:
    cells = table.column("malicious")
    try:
        return read_labels(cells, TableOptions(label="malicious"))[0]
    except InputError:  # its advice is about options that concern the verdicts alone
        values = cells.cast(pl.String).drop_nulls().unique(maintain_order=True)
        unclear = [value for value in values if meaning_of(value, []) is None] or values
        raise InputError(
            f"Column 'malicious' holds {listed(unclear, 3)}. Write true or 1 for an attack, and "
            "false or 0 for an honest event."
        ) from None


def store_outcomes(log: DecisionLog, table: OutcomeTable, as_of: float | None) -> None:
    """Those that the log does not hold yet. One without a time became known `as_of`, or now."""
    rows = table.rows.drop_nulls(["id", "malicious"])
    rows = rows.with_columns(pl.col("time").fill_null(time.time() if as_of is None else as_of))
    rows = rows.join(
        log.labels("outcomes"), ["id", "time", "malicious"], "anti", maintain_order="left"
    )
    log.add_outcomes(*(rows[name].to_list() for name in ("id", "malicious", "time")))


def match_outcomes(
    reader: LogReader, log: Path, rows: pl.DataFrame, as_of: float | None
) -> MatchedOutcomes:
    """An id's latest outcome says what it was, and its first report when that became known."""
    rows = reader.located(rows)
    unknown = rows.filter(pl.col("number").is_null())["id"].fill_null("")
    if len(unknown):
        message = unknown_ids(unknown, rows.height, "the outcomes", log, reader.some_id())
        warn(f"{message} Those outcomes are left out.")
    early = (pl.col("time") < pl.col("event_time")).fill_null(False)
    if as_of is None:
        as_of = rows.filter(~early).select(pl.max("time")).item()
    known = rows.drop_nulls("number")
    later = (pl.col("time") > (np.inf if as_of is None else as_of)).fill_null(False) & ~early
    used = known.filter(~later).drop_nulls("malicious")
    delay = pl.col("time").filter("malicious").min() - pl.col("event_time").first()
    events = (
        used.sort("time", nulls_last=True, maintain_order=True)
        .group_by("number")
        .agg(
            pl.col("malicious", "event_time").last(),
            pl.col("weight").drop_nulls().last(),
            # A date without a time may fall just before its event. Any earlier one is wrong.
            delay=pl.when(delay > -DAY).then(delay.clip(0)),
        )
    )
    attacks = events.filter("malicious").drop("malicious").sort("number")
    counts = OutcomeCounts(
        rows=rows.height,
        unknown=len(unknown),
        repeats=used.height - events.height,
        early=known.filter(early).height,
        later=known.filter(later).height,
        undecided=known.filter(~later)["malicious"].null_count(),
        attacks=attacks.height,
        benign=events.height - attacks.height,
    )
    return MatchedOutcomes(attacks, counts, as_of)
