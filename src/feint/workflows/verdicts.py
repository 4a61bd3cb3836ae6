"""The reviewers' verdicts, from a table."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from feint.core.errors import CellError, InputError, listed, warn
from feint.data.cells import as_ids, as_text
from feint.data.table_options import LabelValue, TableOptions
from feint.io.options import FileOptions
from feint.io.tables import Table, blaming, read_table
from feint.io.writing import as_typed
from feint.workflows.labels import read_labels
from feint.workflows.sample import row_values

_USUAL_LABELS = "label", "verdict", "malicious"
_OF_THE_QUEUE = "score", "probability", "inspect", "reasons"


@dataclass(frozen=True)
class VerdictTable:
    file: str
    label: str
    label_values: list[LabelValue]
    weight: str | None  # the column that says how much each event counts
    judged: pl.DataFrame  # id, verdict and weight, once for each id that has a verdict
    ids: pl.Series  # of the rows of `others`
    others: pl.DataFrame  # the table's further columns, if they were asked for

    def require_known(self, unknown: pl.Series, log: Path, example: str) -> None:
        if unknown.is_empty():
            return
        message = unknown_ids(unknown, self.judged.height, self.file, log, example)
        if len(unknown) == self.judged.height:
            raise InputError(message)
        warn(f"{message} Those verdicts are left out.")


def unknown_ids(unknown: pl.Series, count: int, source: str, log: Path, example: str) -> str:
    return (
        f"{len(unknown):,} of the {count:,} ids in {source} are not in {log}: "
        f"{listed(unknown, 3)}. The log has ids such as {example!r}. Check --id, and "
        "that no spreadsheet has dropped their leading zeros or rounded them."
    )


def read_verdicts(
    path: Path,
    file_options: FileOptions,
    id_column: str,
    options: TableOptions,
    actions: Collection[str],
    keep_others: bool,
) -> VerdictTable:
    """An empty `options.label` stands for the column that can only be the label."""
    wanted = [id_column, options.label or None, options.weight]
    table = read_table(path, file_options, wanted).spelling(wanted)
    with blaming(table.name):
        ids, queue = as_typed(as_ids(table.column(id_column))), _queue_columns(table, actions)
        options = replace(options, label=options.label or _label_column(table, [*wanted, *queue]))
        labels, label_values = read_labels(table.column(options.label), options)
        weights = row_values(table, options, labels).sample_weight
        rows = pl.DataFrame({"id": ids, "label": labels}).with_row_index("row")
        rows = rows.with_columns(weight=1.0 if weights is None else pl.Series(weights))
        rows = rows.filter(~np.isnan(labels))
        _require_one_each(rows, id_column, options.label)
    judged = rows.filter(pl.col("id").is_first_distinct()).select("id", "weight", verdict="label")
    spent = {id_column, options.label, *queue}
    others = table.frame[:, []]
    if keep_others:
        order = np.argsort(np.isnan(labels), kind="stable")  # the rows with a verdict come first
        others = pl.DataFrame([cells for cells in table.frame if cells.name not in spent])
        ids, others = ids[order], others[order] if others.width else others
    return VerdictTable(
        table.name,
        options.label,
        label_values,
        options.weight,
        judged,
        ids[: others.height],
        others,
    )


def _queue_columns(table: Table, actions: Collection[str]) -> tuple[str, ...]:
    """Those that `decide` wrote. A column `action` may also be the user's own."""
    if "action" in table.frame.columns:
        taken = as_typed(as_text(table.column("action"), "action")).drop_nulls()
        if taken.is_in(list(actions)).all():
            return *_OF_THE_QUEUE, "action"
    return _OF_THE_QUEUE


def _label_column(table: Table, taken: Collection[str | None]) -> str:
    spare = [name for name in table.frame.columns if name not in taken]
    likely = [name for name in spare if name.casefold() in _USUAL_LABELS] or spare
    if not likely:
        raise InputError("There is no column of verdicts. Add one beside the ids.")
    if len(likely) > 1:
        raise InputError(f"Which of {listed(likely)} holds the verdicts? Name it with --label.")
    return likely[0]


def _require_one_each(rows: pl.DataFrame, id_column: str, label: str) -> None:
    if len(empty := rows.filter(pl.col("id").is_null())):
        raise CellError(empty["row"][0], id_column, "the id of this verdict is empty. Fill it in.")
    if len(opposed := rows.filter(pl.col("label") != pl.first("label").over("id"))):
        row, name = opposed["row", "id"].row(0)
        problem = f"the id {name!r} has the opposite verdict in an earlier row. Keep one."
        raise CellError(row, label, problem)
