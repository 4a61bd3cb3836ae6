"""The reviewers' table of ids and labels."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from feint.core.errors import CellError, InputError, listed, warn
from feint.data.cells import as_text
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
    weighted: bool
    judged: pl.DataFrame  # id, label and size, once for each id that has a verdict
    others: pl.DataFrame  # the table's further columns, for the same rows

    def require_known(self, logged: pl.Series, log: Path) -> None:
        ids = self.judged["id"]
        unknown = ids.filter(~ids.is_in(logged.implode()))
        if unknown.is_empty():
            return
        message = (
            f"{len(unknown):,} of the {len(ids):,} ids in {self.file} are not in {log}: "
            f"{listed(unknown, 3)}. The log has ids such as {logged[0]!r}. Check --id, and that no "
            "spreadsheet has dropped their leading zeros or rounded them."
        )
        if len(unknown) == len(ids):
            raise InputError(message)
        warn(f"{message} Those verdicts are left out.")

    def beside(self, weighted: pl.DataFrame) -> pl.DataFrame:
        """The export, with the further columns, which may be the features to retrain on."""
        if clashes := [name for name in self.others.columns if name.lower() in weighted.columns]:
            raise InputError(
                f"--export writes a column {clashes[0].lower()!r} of its own. Rename the column "
                f"{clashes[0]!r} of {self.file}."
            )
        others = self.others.with_columns(map(as_typed, self.others.select(pl.col(pl.String))))
        rows = pl.DataFrame([self.judged["id"], *others])
        return weighted.join(rows, on="id", how="left", maintain_order="left")


def read_verdicts(
    path: Path, options: FileOptions, id_column: str, table_options: TableOptions
) -> VerdictTable:
    """An empty `table_options.label` stands for the column that can only be the label."""
    wanted = [id_column, table_options.label or None, table_options.weight]
    table = read_table(path, options, wanted).spelling(wanted)
    with blaming(table.name):
        ids = as_typed(as_text(table.column(id_column), id_column))
        table_options = replace(
            table_options, label=table_options.label or _label_column(table, wanted)
        )
        labels, label_values = read_labels(table.column(table_options.label), table_options)
        sizes = row_values(table, table_options, labels).sample_weight
        rows = pl.DataFrame({"id": ids, "label": labels, "size": 1.0 if sizes is None else sizes})
        rows = rows.with_row_index("row").filter(~np.isnan(labels))
        _require_one_each(rows, id_column, table_options.label)
    rows = rows.filter(pl.col("id").is_first_distinct())
    spent = {id_column, table_options.label, table_options.weight, *_OF_THE_QUEUE}
    others = [cells.gather(rows["row"]) for cells in table.frame if cells.name not in spent]
    judged, weighted = rows.drop("row"), sizes is not None
    return VerdictTable(
        table.name, table_options.label, label_values, weighted, judged, pl.DataFrame(others)
    )


def _label_column(table: Table, taken: list[str | None]) -> str:
    spare = [name for name in table.frame.columns if name not in (*taken, *_OF_THE_QUEUE)]
    likely = [name for name in spare if name.casefold() in _USUAL_LABELS] or spare
    if not likely:
        raise InputError("There is no column of verdicts. Add one beside the ids.")
    if len(likely) > 1:
        raise InputError(f"Which of {listed(likely)} holds the verdicts? Name it with --label.")
    return likely[0]


def _require_one_each(rows: pl.DataFrame, id_column: str, label: str) -> None:
    for row in rows.filter(pl.col("id").is_null())["row"]:
        raise CellError(row, id_column, "the id of this verdict is empty. Fill it in.")
    for other in rows.filter(pl.col("label") != pl.first("label").over("id")).iter_rows(named=True):
        problem = f"the id {other['id']!r} has the opposite verdict in an earlier row. Keep one."
        raise CellError(other["row"], label, problem)
